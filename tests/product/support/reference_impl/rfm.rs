//! Each customer's RFM values, scores and segment.

use itertools::Itertools;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde_json::Value;

use super::{DateRange, ReferenceShop};

/// By recency score and then by value score, both from 1.
pub const SEGMENTS: [[&str; 5]; 5] = [
    ["dormant", "dormant", "at_risk", "at_risk", "previously_loyal"],
    ["dormant", "dormant", "at_risk", "at_risk", "previously_loyal"],
    ["almost_lost", "almost_lost", "needs_attention", "loyal", "loyal"],
    ["promising", "active", "active", "loyal", "loyal"],
    ["new", "active", "active", "champions", "champions"],
];

pub struct ScoredCustomer {
    pub id: String,
    pub recency_days: i32,
    /// The days between each order and the next.
    pub intervals: Vec<i32>,
    pub order_count: usize,
    pub revenue: Decimal,
    /// The scores of recency, orders and revenue.
    pub scores: [usize; 3],
}

impl ScoredCustomer {
    /// Returns recency, orders and revenue, each signed so that more is better.
    pub fn list_values(&self) -> [Decimal; 3] {
        [(-self.recency_days).into(), self.order_count.into(), self.revenue]
    }

    /// Returns the recency score and the value score.
    pub fn get_grid_cell(&self) -> (usize, usize) {
        (self.scores[0], (self.scores[1] + self.scores[2]) / 2)
    }

    pub fn get_segment(&self) -> &'static str {
        let (recency_score, value_score) = self.get_grid_cell();
        SEGMENTS[recency_score - 1][value_score - 1]
    }
}

impl ReferenceShop {
    /// Returns the customers that have a counted order in `range` that passes the filters in `args`.
    pub fn score_customers(&self, args: &Value, range: DateRange, as_of: Date) -> Vec<ScoredCustomer> {
        let mut customers = Vec::new();
        for parts in self.group_orders(args, Some(range), &["customer"]).0.values() {
            let counted = parts.iter().filter(|part| part.is_counted).collect_vec();
            let Some(id) = counted.first().and_then(|part| part.order.row.get("orders.customer_id")) else { continue };
            let dates = counted.iter().filter_map(|part| part.order.get_date("ordered_at")).sorted().collect_vec();
            customers.push(ScoredCustomer {
                id: id.clone(),
                recency_days: (as_of - *dates.last().unwrap()).get_days(),
                intervals: dates.windows(2).map(|pair| (pair[1] - pair[0]).get_days()).collect(),
                order_count: counted.len(),
                revenue: self.sum_revenue(parts),
                scores: [0; 3],
            });
        }
        let all_values = customers.iter().map(ScoredCustomer::list_values).collect_vec();
        for (customer, values) in customers.iter_mut().zip(&all_values) {
            let count_worse = |index: usize| all_values.iter().filter(|other| other[index] < values[index]).count();
            customer.scores = [0, 1, 2].map(|index| 1 + 5 * count_worse(index) / all_values.len());
        }
        customers
    }
}
