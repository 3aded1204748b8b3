//! Grouped aggregation: the one query behind every report.

use super::filter::{Filter, GroupKey};
use crate::model::column::Column;
use crate::model::dimension::KeyExpr;
use crate::model::measure::{Aggregation, Measure, StatusFilter};
use crate::types::money::Fixed;
use crate::types::statuses::{Basis, StatusClass};
use crate::types::time_range::TimeRange;

/// The most dimensions that a query has.
pub const MAX_DIMENSIONS: usize = 2;

/// A group's key for each dimension, padded with zeros.
pub type GroupKeys = [GroupKey; MAX_DIMENSIONS];

bitflags::bitflags! {
    /// All that decides which measures take an order. The low four bits are its `StatusClass`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct OrderFlags: u8 {
        const TEST = 1 << 4;
        /// The order is open and has lines, and each of them has a blank or zero price.
        const UNPRICED = 1 << 5;
        const NO_LINES = 1 << 6;
        const _ = !0;
    }
}

/// Which statuses a query counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CountedStatuses {
    All,
    OnBasis,
    /// Those that the basis leaves out.
    OffBasis,
}

/// Aggregates `measures` over the orders in `ranges` that pass `filters`, grouped by `dimensions`.
///
/// With a line-level dimension or filter, the rows are the matching lines, and an order with no lines has one whose
/// columns are all null.
#[derive(Clone, Debug)]
pub struct AggregateQuery {
    pub dimensions: Vec<KeyExpr>,
    pub measures: Vec<Measure>,
    pub filters: Vec<Filter>,
    /// They are ascending and disjoint. There is one, unless `dimensions` has `KeyExpr::RangeIndex`.
    pub ranges: Vec<TimeRange>,
    /// The time column of `orders` that `ranges` and date parts apply to. Orders in which it is blank are in no range.
    pub date_column: Column,
    pub counted: CountedStatuses,
    /// It also decides which orders make up a customer's history.
    pub basis: Basis,
    /// Whether orders with unreadable values are left out and counted, instead of failing the query.
    pub skip_unreadable: bool,
}

/// The groups in which any measure takes an order, in no particular order.
#[derive(Debug, Default)]
pub struct AggregateResult {
    pub keys: Vec<GroupKeys>,
    /// For each measure of the query, its value in each group; `Fixed::NULL` where it is null.
    pub values: Vec<Vec<Fixed>>,
    pub skipped_order_count: u32,
}

impl OrderFlags {
    pub fn from_class(class: StatusClass) -> Self {
        Self::from_bits_retain(class.bits())
    }

    pub fn to_class(self) -> StatusClass {
        StatusClass::from_bits_truncate(self.bits())
    }

    /// Returns whether such an order belongs to its customer's history on `basis`.
    pub fn is_purchase(self, basis: Basis) -> bool {
        self.to_class().is_counted(basis) && !self.intersects(Self::TEST | Self::UNPRICED)
    }
}

impl AggregateQuery {
    /// Returns whether a measure with the filter `statuses` takes an order with these `flags`.
    pub fn is_order_taken(&self, statuses: StatusFilter, flags: OrderFlags) -> bool {
        let class = flags.to_class();
        let has_counted_status = match self.counted {
            CountedStatuses::All => true,
            CountedStatuses::OnBasis => class.is_counted(self.basis),
            CountedStatuses::OffBasis => !class.is_counted(self.basis),
        };
        let is_counted = has_counted_status && !flags.contains(OrderFlags::UNPRICED);
        !flags.contains(OrderFlags::TEST)
            && match statuses {
                StatusFilter::Counted => is_counted,
                StatusFilter::CountedOrReturned => is_counted || class.contains(StatusClass::RETURNED),
                StatusFilter::Placed => true,
                StatusFilter::Cancelled => class.contains(StatusClass::CANCELLED),
                StatusFilter::Returned => class.contains(StatusClass::RETURNED),
                StatusFilter::Unclassified => class.is_empty(),
                StatusFilter::Unpriced => has_counted_status && !is_counted,
                StatusFilter::Lineless => is_counted && flags.contains(OrderFlags::NO_LINES),
            }
    }

    /// Returns its dimensions and the keys of its filters.
    pub fn iter_keys(&self) -> impl Iterator<Item = KeyExpr> + Clone {
        self.dimensions.iter().copied().chain(self.filters.iter().map(|filter| filter.key))
    }

    /// Returns whether its rows are lines rather than whole orders.
    pub fn splits_orders(&self) -> bool {
        self.iter_keys().any(|key| key.is_line_level())
    }

    /// Returns whether it depends on orders outside its ranges.
    pub fn needs_history(&self) -> bool {
        self.iter_keys().any(|key| key.needs_history())
            || self.measures.iter().any(|measure| measure.aggregation == Aggregation::CountNewCustomers)
    }
}

impl AggregateResult {
    /// Returns what `measure` is in a group that has no order for it.
    pub fn get_empty_value(measure: &Measure) -> Fixed {
        match measure.aggregation {
            Aggregation::Min(_) | Aggregation::Max(_) | Aggregation::MedianOfOrders(_) => Fixed::NULL,
            _ => Fixed::ZERO,
        }
    }

    /// Appends the groups of `other`, which has the same measures and none of the same keys.
    pub fn append_groups(&mut self, other: Self) {
        self.keys.extend(other.keys);
        self.values.resize_with(other.values.len(), Vec::new);
        self.values.iter_mut().zip(other.values).for_each(|(own, other)| own.extend(other));
    }
}
