//! The value of each metric for one group.

use itertools::Itertools;
use rust_decimal::Decimal;
use serde_json::Value;

use super::dimensions::{convert_to_json, is_line_column};
use super::grouping::OrderPart;
use super::{CANCELLED, COMPLETED, Line, OPEN, RETURNED, ReferenceShop, parse_number, round_half_away};
use crate::support::declarations::DeclaredMetric;

/// Each metric with its unit, and the columns of which it needs at least one.
const BUILT_IN_METRICS: [(&str, &str, &[&str]); 26] = [
    ("revenue", "money", &[]),
    ("orders", "number", &[]),
    ("average_order_value", "money", &[]),
    ("units", "number", &[]),
    ("customers", "number", &[]),
    ("new_customers", "number", &[]),
    ("shipping_fees", "money", &["orders.shipping_fee"]),
    ("refunds", "money", &["orders.refunded"]),
    ("cancellation_rate", "percent", &[]),
    ("return_rate", "percent", &[]),
    ("share", "percent", &[]),
    ("cumulative_revenue", "money", &[]),
    ("median_order_value", "money", &[]),
    ("discounts", "money", &["order_items.discount"]),
    ("gross_sales", "money", &["order_items.discount"]),
    ("discount_rate", "percent", &["order_items.discount"]),
    ("tax", "money", &["order_items.tax"]),
    ("revenue_ex_tax", "money", &["order_items.tax"]),
    ("net_revenue", "money", &["orders.refunded"]),
    ("total_charged", "money", &["orders.total"]),
    ("gross_profit", "money", &["order_items.cost", "products.cost"]),
    ("gross_margin", "percent", &["order_items.cost", "products.cost"]),
    ("revenue_without_cost", "money", &["order_items.cost", "products.cost"]),
    ("days_to_ship", "number", &["orders.shipped_at"]),
    ("first_order_date", "date", &[]),
    ("last_order_date", "date", &[]),
];

pub fn compute_percentage(part: Decimal, whole: Decimal) -> Option<Decimal> {
    (part * Decimal::ONE_HUNDRED).checked_div(whole)
}

/// Returns the percentage as a result shows it.
pub fn format_percentage(part: impl Into<Decimal>, whole: impl Into<Decimal>) -> Value {
    convert_to_json(compute_percentage(part.into(), whole.into()).map(|percentage| round_half_away(percentage, 1)))
}

/// Returns `YYYY-MM-DD` as the number YYYYMMDD, so that dates are compared and sorted as other metrics are.
pub fn encode_date(date: &str) -> Decimal {
    date.replace('-', "").parse().unwrap()
}

pub fn compute_median(mut values: Vec<Decimal>) -> Option<Decimal> {
    values.sort();
    compute_mean(&values[values.len().checked_sub(1)? / 2..=values.len() / 2])
}

fn compute_mean(values: &[Decimal]) -> Option<Decimal> {
    values.iter().sum::<Decimal>().checked_div(values.len().into())
}

/// Returns `None` if there are `candidate_count` rows that could have had a value, and none has.
fn sum_known_values(values: Vec<Decimal>, candidate_count: usize) -> Option<Decimal> {
    (!values.is_empty() || candidate_count == 0).then(|| values.iter().sum())
}

/// Returns the values of `column` in the counted orders, or in their lines, without nulls.
fn list_values(parts: &[OrderPart], column: &str) -> Vec<Decimal> {
    let counted = parts.iter().filter(|part| part.is_counted);
    match is_line_column(column) {
        true => counted.flat_map(|part| &part.lines).filter_map(|line| parse_number(&line.row, column)).collect(),
        false => counted.filter_map(|part| parse_number(&part.order.row, column)).collect(),
    }
}

fn compute_line_cost(line: &Line) -> Option<Decimal> {
    let unit_cost = parse_number(&line.row, "order_items.cost").or(parse_number(&line.row, "products.cost"))?;
    Some(round_half_away(unit_cost * parse_number(&line.row, "order_items.quantity")?, 4))
}

fn subtract_tax(line: &Line) -> Decimal {
    line.amount - parse_number(&line.row, "order_items.tax").unwrap_or_default()
}

fn compute_status_rate(name: &str, parts: &[OrderPart]) -> Option<Decimal> {
    let count_orders = |statuses| parts.iter().filter(|part| part.order.has_status(statuses)).count();
    let has_unclassified = [COMPLETED, OPEN, CANCELLED, RETURNED].map(count_orders).iter().sum::<usize>() < parts.len();
    let (matching_count, order_count) = match name {
        "cancellation_rate" => (count_orders(CANCELLED), parts.len()),
        _ => (count_orders(RETURNED), parts.len() - count_orders(CANCELLED)),
    };
    compute_percentage(matching_count.into(), order_count.into()).filter(|_| matching_count > 0 || !has_unclassified)
}

impl ReferenceShop {
    /// Returns every available metric.
    pub fn list_metrics(&self) -> Vec<String> {
        let is_available =
            |columns: &[&str]| columns.is_empty() || columns.iter().any(|column| self.has_column(column));
        let built_in =
            BUILT_IN_METRICS.iter().filter(|(.., columns)| is_available(columns)).map(|&(name, ..)| name.into());
        built_in.chain(self.declarations.metrics.iter().map(|metric| metric.name.clone())).collect()
    }

    /// Returns whether `metric` reads a value of whole orders, which cannot be split among lines.
    pub fn has_order_level_input(&self, metric: &str) -> bool {
        match self.declarations.find_metric(metric).map(|metric| &metric.operands[..]) {
            Some([column]) => !is_line_column(column),
            Some(operands) => operands.iter().any(|operand| self.has_order_level_input(operand)),
            None => ["shipping_fees", "refunds", "net_revenue", "total_charged", "days_to_ship"].contains(&metric),
        }
    }

    pub fn round_metric(&self, metric: &str, value: Decimal) -> Decimal {
        let built_in_unit = BUILT_IN_METRICS.iter().find(|(name, ..)| *name == metric).map(|&(_, unit, _)| unit);
        match built_in_unit.or(self.declarations.find_metric(metric).map(|metric| metric.unit)) {
            Some("money") => self.round_money(value),
            Some("percent") => round_half_away(value, 1),
            _ => round_half_away(value, 4),
        }
    }

    pub fn sum_revenue(&self, parts: &[OrderPart]) -> Decimal {
        parts.iter().filter(|part| part.is_counted).flat_map(|part| &part.lines).map(|line| line.amount).sum()
    }

    /// Returns the unrounded value. `share` and `cumulative_revenue` give the revenue that they are computed from.
    pub fn compute_metric(&self, name: &str, parts: &[OrderPart]) -> Option<Decimal> {
        let iter_counted = || parts.iter().filter(|part| part.is_counted);
        let iter_lines = || iter_counted().flat_map(|part| part.lines.iter().copied());
        let sum_column = |column| list_values(parts, column).iter().sum::<Decimal>();
        let (revenue, order_count) = (self.sum_revenue(parts), iter_counted().count());
        Some(match name {
            "revenue" | "share" | "cumulative_revenue" => revenue,
            "orders" => order_count.into(),
            "placed_orders" => parts.len().into(),
            "average_order_value" => revenue.checked_div(order_count.into())?,
            "units" | "quantity" => sum_column("order_items.quantity"),
            "customers" | "new_customers" => {
                let matching = iter_counted().filter(|part| name == "customers" || part.is_from_new_customer);
                matching.filter_map(|part| part.order.row.get("orders.customer_id")).unique().count().into()
            }
            "shipping_fees" => sum_column("orders.shipping_fee"),
            "refunds" => {
                let matching = parts.iter().filter(|part| part.is_counted || part.order.has_status(RETURNED));
                matching.filter_map(|part| parse_number(&part.order.row, "orders.refunded")).sum()
            }
            "cancellation_rate" | "return_rate" => compute_status_rate(name, parts)?,
            "median_order_value" => {
                let values = iter_counted().map(|part| part.lines.iter().map(|line| line.amount).sum::<Decimal>());
                round_half_away(compute_median(values.collect())?, 4)
            }
            "first_order_date" | "last_order_date" => {
                let dates = iter_counted().filter_map(|part| part.order.get_date("ordered_at"));
                encode_date(&if name == "first_order_date" { dates.min() } else { dates.max() }?.to_string())
            }
            "discounts" => sum_column("order_items.discount"),
            "gross_sales" => revenue + sum_column("order_items.discount"),
            "discount_rate" => {
                compute_percentage(sum_column("order_items.discount"), self.compute_metric("gross_sales", parts)?)?
            }
            "tax" => sum_known_values(list_values(parts, "order_items.tax"), iter_lines().count())?,
            "revenue_ex_tax" => revenue - self.compute_metric("tax", parts)?,
            "net_revenue" => revenue - sum_column("orders.refunded"),
            "total_charged" => sum_known_values(list_values(parts, "orders.total"), order_count)?,
            "gross_profit" => {
                let profits = iter_lines().filter_map(|line| Some(subtract_tax(line) - compute_line_cost(line)?));
                sum_known_values(profits.collect(), order_count)?
            }
            "gross_margin" => {
                let costed_revenue =
                    iter_lines().filter(|line| compute_line_cost(line).is_some()).map(subtract_tax).sum();
                compute_percentage(self.compute_metric("gross_profit", parts)?, costed_revenue)?
            }
            "revenue_without_cost" => {
                iter_lines().filter(|line| compute_line_cost(line).is_none()).map(|line| line.amount).sum()
            }
            "days_to_ship" => {
                let spans = iter_counted()
                    .filter_map(|part| Some(part.order.get_date("shipped_at")? - part.order.get_date("ordered_at")?));
                compute_mean(&spans.map(|span| span.get_days().into()).collect_vec())?
            }
            _ => {
                let metric = self.declarations.find_metric(name).unwrap_or_else(|| panic!("unknown metric {name:?}"));
                self.compute_declared_metric(metric, parts)?
            }
        })
    }

    fn compute_declared_metric(&self, metric: &DeclaredMetric, parts: &[OrderPart]) -> Option<Decimal> {
        let compute_operand = |index: usize| self.compute_metric(&metric.operands[index], parts);
        let list_inputs = || list_values(parts, &metric.operands[0]);
        match (metric.operation, metric.unit) {
            ("sum", _) => Some(list_inputs().iter().sum()),
            ("avg", _) => compute_mean(&list_inputs()),
            ("min", _) => list_inputs().into_iter().min(),
            ("max", _) => list_inputs().into_iter().max(),
            ("ratio", "percent") => compute_percentage(compute_operand(0)?, compute_operand(1)?),
            ("ratio", _) => compute_operand(0)?.checked_div(compute_operand(1)?),
            _ => Some(compute_operand(0)? - compute_operand(1)?),
        }
    }
}
