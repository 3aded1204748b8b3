//! Listing orders a page at a time.

use super::data_quality::Fault;
use super::filter::Filter;
use crate::model::column::{Column, order_items, orders};
use crate::types::calendar::LocalDateTime;
use crate::types::money::Fixed;
use crate::types::statuses::Basis;
use crate::types::time_range::TimeRange;

// Ties go by `ordered_at`, then by the length of `order_id`, then by its bytes; descending unless `Oldest`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OrderSort {
    #[default]
    Newest,
    Oldest,
    Largest,
}

/// Finds orders of any status, test orders included. One line of an order must pass all the line-level filters.
pub struct SearchQuery {
    pub range: TimeRange,
    /// The time column of `orders` that `range` and date parts apply to.
    pub date_column: Column,
    pub filters: Vec<Filter>,
    /// It decides which orders make up a customer's history.
    pub basis: Basis,
    pub is_test: Option<bool>,
    pub sort: OrderSort,
    pub offset: usize,
    pub limit: usize,
}

/// One page of the matches.
pub struct SearchResult {
    pub orders: Vec<OrderSummary>,
    pub total_count: usize,
    pub skipped_order_count: u32,
}

/// An order in a list, with its labels as they are stored.
pub struct OrderSummary {
    pub id: String,
    pub ordered_at: LocalDateTime,
    pub channel: Option<String>,
    pub status: Option<String>,
    pub customer_id: Option<String>,
    /// It is `None` where it is unreadable, or a line's price is blank.
    pub amount: Option<Fixed>,
    /// It is `None` where it is unreadable or the source has no such column; a blank is zero.
    pub shipping_fee: Option<Fixed>,
    pub is_test: bool,
}

impl SearchQuery {
    /// Returns whether `fault` could change which orders are listed, for an order that may be in range and may pass the
    /// filters.
    pub fn is_affected_by(&self, fault: Fault) -> bool {
        let sorted_by =
            [orders::ORDERED_AT].into_iter().chain((self.sort == OrderSort::Largest).then_some(order_items::AMOUNT));
        let mut columns = self.filters.iter().flat_map(|filter| filter.key.list_columns()).chain(sorted_by);
        fault.invalidates_order(self.date_column) || columns.any(|column| fault.invalidates_column(column))
    }
}
