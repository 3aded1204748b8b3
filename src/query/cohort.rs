//! What customers did after their first order.

use super::aggregate::AggregateQuery;
use super::filter::{Condition, Filter, GroupKey, Predicate};
use crate::model::dimension::KeyExpr;
use crate::model::measure::REVENUE_MEASURE;
use crate::types::money::Fixed;
use crate::types::time_range::TimeRange;

/// The key of `KeyExpr::CustomerType` for a first order.
const NEW_CUSTOMER: GroupKey = 1;

/// Selects customers by their first counted order, and follows all their counted orders, whatever the filters.
pub struct CohortQuery {
    /// It has at most one dimension. A customer is in each group that the first order is in.
    pub first_orders: AggregateQuery,
    /// It takes at least every order of those customers, so it has every fault that could affect the result.
    pub all_orders: AggregateQuery,
}

/// The orders of one group of customers.
#[derive(Clone, Default)]
pub struct RepeatStatistics {
    pub customer_count: u32,
    /// The customers with three orders or more.
    pub third_order_count: u32,
    pub revenue: Fixed,
    /// For each customer with two orders or more, the calendar days from the first to the second.
    pub days_to_second_order: Vec<i32>,
}

/// What the customers whose first order was in the month `cohort` ordered in `month`. Both are `CalendarUnit::Month` numbers.
pub struct CohortMonth {
    pub cohort: i32,
    pub month: i32,
    pub customer_count: u32,
    pub revenue: Fixed,
}

impl CohortQuery {
    /// Selects the customers whose first order is among the orders of `query`, which has one range of `ordered_at`.
    pub fn new(query: AggregateQuery) -> Self {
        let mut first_orders = AggregateQuery { measures: vec![REVENUE_MEASURE], ..query };
        let all_orders = AggregateQuery {
            dimensions: Vec::new(),
            filters: Vec::new(),
            ranges: first_orders
                .ranges
                .iter()
                .map(|range| TimeRange { start: range.start, ..TimeRange::ALL })
                .collect(),
            ..first_orders.clone()
        };
        let condition = Condition::OnKeys(Predicate::In(vec![NEW_CUSTOMER]));
        first_orders.filters.push(Filter { key: KeyExpr::CustomerType, condition, argument: "view" });
        Self { first_orders, all_orders }
    }
}

impl RepeatStatistics {
    /// Adds `customer_count` customers who have the same history, and `revenue` among them.
    #[inline]
    pub fn add_customers(
        &mut self,
        customer_count: u32,
        days_to_second_order: Option<i32>,
        has_third_order: bool,
        revenue: Fixed,
    ) {
        self.customer_count += customer_count;
        self.third_order_count += customer_count * u32::from(has_third_order);
        self.revenue += revenue;
        if let Some(days) = days_to_second_order {
            self.days_to_second_order.extend(std::iter::repeat_n(days, customer_count as usize));
        }
    }

    /// Adds the customers of `other`, of whom this has none.
    pub fn merge(&mut self, other: &Self) {
        self.customer_count += other.customer_count;
        self.third_order_count += other.third_order_count;
        self.revenue += other.revenue;
        self.days_to_second_order.extend(&other.days_to_second_order);
    }
}
