//! Items, which are products or categories, that occur in the same order.

use super::aggregate::AggregateQuery;
use super::filter::{Condition, Filter, GroupKey, Predicate};

use crate::model::column::order_items;
use crate::model::dimension::{KeyExpr, LabelSource};
use crate::model::expr::Expr;

// Both descend. Ties go by the number of orders, descending, and then by the two labels.
#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PairSort {
    #[default]
    Orders,
    Lift,
}

/// Counts the orders that hold each pair of items. An order holds an item if one of its matching lines has it in a
/// positive quantity. A null is no item.
pub struct PairQuery {
    /// Its only dimension is `item`, and its measures read the columns whose faults could affect the result.
    pub lines: AggregateQuery,
    pub item: LabelSource,
    /// A filter that one item passes, which is then the first of every pair. Without it each pair occurs once, and its
    /// first item is the one in fewer orders, or else the one with the lesser label.
    pub first_item: Option<Filter>,
    pub min_order_count: u32,
    pub sort: PairSort,
    pub limit: usize,
}

/// Two items, and how many orders hold them.
#[derive(Clone, Copy)]
pub struct ItemPair {
    pub keys: [GroupKey; 2],
    pub item_order_counts: [u32; 2],
    /// The orders that hold both.
    pub order_count: u32,
}

impl PairQuery {
    /// Returns the filter that leaves out the lines of returned goods.
    pub fn build_quantity_filter() -> Filter {
        let (key, is_positive) = (KeyExpr::Number(&Expr::Column(order_items::QUANTITY)), Predicate::AtLeast(1));
        Filter { key, condition: Condition::OnKeys(is_positive), argument: "level" }
    }
}

impl PairSort {
    /// Returns a number that is higher for a pair that comes earlier.
    #[inline]
    pub fn compute_score(self, order_count: u32, [first, second]: [u32; 2]) -> f64 {
        match self {
            Self::Orders => order_count.into(),
            Self::Lift => f64::from(order_count) / (f64::from(first) * f64::from(second)),
        }
    }
}
