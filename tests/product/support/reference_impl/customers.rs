//! Customers' order histories, and the repeat and retention figures of a group of them.

use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::dimensions::{convert_to_json, format_bucket};
use super::metrics::{compute_median, format_percentage};
use super::{DateRange, Line, Order, ReferenceShop};

pub struct CustomerHistory<'a> {
    /// The counted orders within `within_days`, oldest first.
    pub orders: Vec<&'a Order>,
    /// The first order's lines that pass the filters.
    pub first_lines: Vec<Option<&'a Line>>,
}

fn get_order_date(order: &Order) -> Date {
    order.get_date("ordered_at").unwrap()
}

impl CustomerHistory<'_> {
    pub fn get_cohort(&self) -> Date {
        get_order_date(self.orders[0]).first_of_month()
    }
}

impl ReferenceShop {
    /// Returns the customers whose first counted order is in `range` and passes the filters in `args`.
    pub fn select_histories(&self, args: &Value, range: DateRange) -> Vec<CustomerHistory<'_>> {
        let last_date = self.find_covered_range("ordered_at").1;
        let mut histories = Vec::new();
        for (order, first_lines) in self.filter_orders(args, range) {
            let mut orders = self.iter_history(args, order).collect_vec();
            let window_end = args["within_days"].as_i64().map(|day_count| get_order_date(order) + day_count.days());
            if orders.first().is_some_and(|first| first.id == order.id) && window_end.is_none_or(|end| end <= last_date)
            {
                orders.retain(|order| window_end.is_none_or(|end| get_order_date(order) <= end));
                histories.push(CustomerHistory { orders, first_lines });
            }
        }
        histories
    }

    pub fn compute_repeat_figures(&self, histories: &[&CustomerHistory]) -> Value {
        let count_customers =
            |order_count| histories.iter().filter(|history| history.orders.len() >= order_count).count();
        let intervals = histories.iter().filter_map(|history| {
            Some(Decimal::from((get_order_date(history.orders.get(1)?) - get_order_date(history.orders[0])).get_days()))
        });
        let orders = histories.iter().flat_map(|history| history.orders.iter().copied());
        json!({
            "customers": histories.len(),
            "repeat_customers": count_customers(2),
            "repeat_rate": format_percentage(count_customers(2), histories.len()),
            "third_order_rate": format_percentage(count_customers(3), histories.len()),
            "median_days_to_second_order": convert_to_json(compute_median(intervals.collect())),
            "lifetime_value": self.compute_lifetime_value(orders, histories.len()),
        })
    }

    /// Returns the rows of the cohort whose customers are `histories`.
    pub fn compute_retention_rows(&self, histories: &[&CustomerHistory]) -> Vec<Value> {
        let (cohort, last_date) = (histories[0].get_cohort(), self.find_covered_range("ordered_at").1);
        let build_row = |(index, month): (usize, Date)| {
            let is_in_month = |order: &&Order| get_order_date(order).first_of_month() == month;
            let active_count = histories.iter().filter(|history| history.orders.iter().any(is_in_month)).count();
            let orders = histories.iter().flat_map(|history| history.orders.iter().copied());
            let orders_so_far = orders.filter(|order| get_order_date(order) <= month.last_of_month());
            json!({
                "cohort": format_bucket("month", cohort),
                "months_since_first": index,
                "customers": active_count,
                "retention_rate": format_percentage(active_count, histories.len()),
                "cumulative_ltv": self.compute_lifetime_value(orders_so_far, histories.len()),
                "is_partial": last_date < month.last_of_month(),
            })
        };
        cohort.series(1.month()).take_while(|&month| month <= last_date).enumerate().map(build_row).collect()
    }

    fn compute_lifetime_value<'a>(&self, orders: impl Iterator<Item = &'a Order>, customer_count: usize) -> Value {
        let revenue: Decimal = orders.map(Order::sum_amounts).sum();
        convert_to_json(revenue.checked_div(customer_count.into()).map(|value| self.round_money(value)))
    }
}
