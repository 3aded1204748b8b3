//! Measures: what an executor aggregates for each group. Metrics are formulas over them.

use super::available_columns::AvailableColumns;
use super::column::{Column, orders};
use super::expr::{Expr, LINE_AMOUNT, ORDER_DAY};
use crate::types::capability::Capabilities;

/// How a group's orders or lines become one number.
///
/// An order belongs to every group that one of its matching lines does, and counts once in each. So an order-level
/// input is never multiplied by the order's lines. Null inputs are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aggregation {
    CountOrders,
    /// Distinct customers, without guests.
    CountCustomers,
    /// Distinct customers whose first counted order was placed in the group's range of time.
    CountNewCustomers,
    /// It is 0 if there is no input.
    Sum(&'static Expr),
    /// It is null if there is no input, as are `Max` and `MedianOfOrders`.
    Min(&'static Expr),
    Max(&'static Expr),
    /// The median, over the group's orders, of each order's sum of a line-level input within the group. With an even
    /// count it is the mean of the middle two, rounded half away from zero to ten-thousandths.
    MedianOfOrders(&'static Expr),
}

/// Which orders a measure takes, beside the query's filters. Test orders are in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StatusFilter {
    /// Those whose status the query counts, unless they are unpriced.
    Counted,
    CountedOrReturned,
    Placed,
    Cancelled,
    Returned,
    /// Those whose status is in no list.
    Unclassified,
    /// Open orders that the query would count, if their lines had prices.
    Unpriced,
    /// Counted orders that have no lines.
    Lineless,
}

/// Which channels' orders a measure takes, by what their exports can record. A report turns it into a filter, so
/// executors see only `All`. Every channel of a database that was not imported records everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChannelScope {
    All,
    Recording(Capabilities),
    Lacking(Capabilities),
}

impl ChannelScope {
    pub fn get_capability(self) -> Option<Capabilities> {
        if let Self::Recording(capability) | Self::Lacking(capability) = self { Some(capability) } else { None }
    }
}

/// An aggregation over some of the orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Measure {
    pub aggregation: Aggregation,
    pub statuses: StatusFilter,
    pub channels: ChannelScope,
    /// Whether it only feeds a note. Then an unreadable input is taken for null, and fails no query.
    pub is_advisory: bool,
}

/// The number of counted orders.
pub const ORDER_COUNT_MEASURE: Measure = Measure::new(Aggregation::CountOrders);
/// The value of the counted orders' lines.
pub const REVENUE_MEASURE: Measure = Measure::new(Aggregation::Sum(&LINE_AMOUNT));

/// The dates of the first and of the last counted order.
pub const FIRST_DAY_MEASURE: Measure = Measure::new(Aggregation::Min(&ORDER_DAY));
pub const LAST_DAY_MEASURE: Measure = Measure::new(Aggregation::Max(&ORDER_DAY));

impl Measure {
    /// Returns a measure over the counted orders.
    pub const fn new(aggregation: Aggregation) -> Self {
        Self { aggregation, statuses: StatusFilter::Counted, channels: ChannelScope::All, is_advisory: false }
    }

    pub const fn with_statuses(self, statuses: StatusFilter) -> Self {
        Self { statuses, ..self }
    }

    pub const fn with_channels(self, channels: ChannelScope) -> Self {
        Self { channels, ..self }
    }

    pub const fn to_advisory(self) -> Self {
        Self { is_advisory: true, ..self }
    }

    pub fn get_input(&self) -> Option<&'static Expr> {
        match self.aggregation {
            Aggregation::CountOrders | Aggregation::CountCustomers | Aggregation::CountNewCustomers => None,
            Aggregation::Sum(input)
            | Aggregation::Min(input)
            | Aggregation::Max(input)
            | Aggregation::MedianOfOrders(input) => Some(input),
        }
    }

    /// Returns the columns that its input reads.
    pub fn list_columns(&self) -> Vec<Column> {
        match self.aggregation {
            Aggregation::CountCustomers | Aggregation::CountNewCustomers => vec![orders::CUSTOMER_ID],
            _ => self.get_input().map(Expr::list_columns).unwrap_or_default(),
        }
    }

    /// Returns whether its input belongs to whole orders, so that it cannot be split among products.
    pub fn has_order_level_input(&self) -> bool {
        self.get_input().is_some_and(|input| !input.is_line_level() && *input != ORDER_DAY)
    }

    /// Returns whether it compares statuses, so that a filter on the status would distort it.
    pub fn compares_statuses(&self) -> bool {
        matches!(self.statuses, StatusFilter::Placed | StatusFilter::Cancelled | StatusFilter::Returned)
    }

    /// Returns whether it is meaningful only among orders that are selected by the time they were placed.
    pub fn needs_order_date(&self) -> bool {
        self.compares_statuses() || self.aggregation == Aggregation::CountNewCustomers
    }

    /// Returns a column that it needs and the source lacks.
    pub fn find_missing_column(&self, available: &AvailableColumns) -> Option<Column> {
        match self.get_input() {
            Some(input) => input.find_missing_column(available),
            None => {
                let status = self.compares_statuses().then_some(orders::STATUS);
                self.list_columns().into_iter().chain(status).find(|&column| !available.is_queryable(column))
            }
        }
    }
}
