//! What one call is going to ask, and what is known of the source as a whole.

use itertools::Itertools;

use super::filter::Filter;
use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, orders};
use crate::model::dimension::{DatePart, KeyExpr};
use crate::model::measure::{Aggregation, Measure};
use crate::types::calendar::DateRange;
use crate::types::statuses::Basis;
use crate::types::text::format_list;
use crate::types::time_range::TimeRange;

/// All that the queries of one session may use, so that a backend can read it from one state of the data.
#[derive(Clone, Debug)]
pub struct QueryScope {
    /// It is empty if the queries cover all the data.
    pub ranges: Vec<TimeRange>,
    /// Queries use this or `orders.ordered_at`.
    pub date_column: Column,
    /// Every query has these filters, and perhaps more.
    pub filters: Vec<Filter>,
    /// Filters on labels that only some queries have. Their values must be resolved against the whole shop too.
    pub extra_filters: Vec<Filter>,
    /// What queries group by, and the labels that the call looks up. Queries may also use the status and the date parts.
    pub dimensions: Vec<KeyExpr>,
    pub measures: Vec<Measure>,
    /// Whether the call runs a `SearchQuery`.
    pub lists_orders: bool,
}

/// What a session knows of its source.
#[derive(Clone, Debug)]
pub struct SourceMetadata {
    pub columns: AvailableColumns,
    /// The first and last day of `ordered_at`, or `None` if there are no orders.
    pub covered_days: Option<DateRange>,
    /// Whether any value of the scope's date column has only a date. In a channel whose values are all at midnight,
    /// each is taken for one.
    pub has_date_only_values: bool,
    /// The label of each status that occurs, sorted.
    pub statuses: Vec<String>,
}

impl QueryScope {
    /// Returns a scope over all the data that looks up the labels of `dimensions`.
    pub fn from_dimensions(dimensions: Vec<KeyExpr>) -> Self {
        Self {
            ranges: Vec::new(),
            date_column: orders::ORDERED_AT,
            filters: Vec::new(),
            extra_filters: Vec::new(),
            dimensions,
            measures: Vec::new(),
            lists_orders: false,
        }
    }

    /// Returns its dimensions and the keys of its filters.
    pub fn iter_keys(&self) -> impl Iterator<Item = KeyExpr> {
        self.dimensions.iter().copied().chain(self.filters.iter().map(|filter| filter.key))
    }

    /// Returns the columns that its keys, measures and searches read.
    pub fn list_columns(&self) -> Vec<Column> {
        let of_keys = self.iter_keys().flat_map(|key| key.list_columns());
        let of_search =
            [orders::CHANNEL, orders::CUSTOMER_ID, orders::SHIPPING_FEE].into_iter().filter(|_| self.lists_orders);
        of_keys
            .chain(self.measures.iter().flat_map(Measure::list_columns))
            .chain(of_search)
            .chain([self.date_column])
            .unique()
            .collect()
    }

    /// Returns whether an answer depends on orders outside its ranges.
    pub fn needs_history(&self) -> bool {
        self.iter_keys().any(|key| key.needs_history())
            || self.measures.iter().any(|measure| measure.aggregation == Aggregation::CountNewCustomers)
    }

    /// Returns whether an answer depends on the time of day of an order.
    pub fn needs_time_of_day(&self) -> bool {
        self.iter_keys().any(|key| key == KeyExpr::DatePart(DatePart::Hour))
            || self.ranges.iter().any(|range| range.iter_partial_days().next().is_some())
    }
}

impl SourceMetadata {
    /// Returns whether `basis` counts any status that occurs.
    pub fn has_counted_status(&self, shop: &ShopConfig, basis: Basis) -> bool {
        !self.columns.has(orders::STATUS)
            || self.statuses.iter().any(|status| shop.classify_status(status).is_counted(basis))
    }

    /// Fails if there are orders and `basis` counts none of their statuses.
    pub fn check_counted_status(&self, shop: &ShopConfig, basis: Basis) -> Result<()> {
        if self.covered_days.is_none() || self.has_counted_status(shop, basis) {
            return Ok(());
        }
        let hint = if self.has_counted_status(shop, Basis::Ordered) { ", or use basis \"ordered\"" } else { "" };
        Err(ToolError::new(
            ErrorCode::NoRevenueStatus,
            format!(
                "No order has a revenue status ({}), so revenue would be zero. The statuses found are: {}. Ask the \
                 operator to set shop.revenue_statuses in the config file{hint}.",
                format_list(shop.list_statuses(|class| class.is_counted(basis))),
                format_list(&self.statuses),
            ),
        ))
    }
}
