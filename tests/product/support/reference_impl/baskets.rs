//! The pairs of products or categories that share an order.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::dimensions::Key;
use super::{DateRange, ReferenceShop, parse_number};

pub struct Pair {
    pub items: [Key; 2],
    pub shared_order_count: usize,
    pub item_order_counts: [usize; 2],
    pub lift: Decimal,
}

impl ReferenceShop {
    /// Returns the items of each counted order. `product_id` in `args` is not a filter.
    pub fn list_baskets(&self, args: &Value, range: DateRange, level: &str) -> Vec<BTreeSet<Key>> {
        let mut args = args.clone();
        args["product_id"] = json!(null);
        let groups = self.group_orders(&args, Some(range), &[]);
        let counted = groups.get_parts(&[]).iter().filter(|part| part.is_counted);
        counted
            .map(|part| {
                (part.lines.iter())
                    .filter(|line| parse_number(&line.row, "order_items.quantity") > Some(Decimal::ZERO))
                    .map(|line| Key::from_json(level, &self.evaluate_dimension(level, &args, part.order, Some(line))))
                    .filter(|item| *item != Key::Null)
                    .collect()
            })
            .collect()
    }
}

/// Returns each pair once, with `first_item` first if it is given, and otherwise the item that is in fewer orders.
/// `shown_labels` breaks ties.
pub fn list_pairs(baskets: &[BTreeSet<Key>], first_item: Option<&Key>, shown_labels: &BTreeMap<Key, Key>) -> Vec<Pair> {
    let count_orders =
        |items: &[&Key]| baskets.iter().filter(|basket| items.iter().all(|item| basket.contains(item))).count();
    let items = baskets.iter().flatten().unique().map(|item| (count_orders(&[item]), item)).collect_vec();
    let mut pairs = Vec::new();
    for (&(count, item), &(other_count, other)) in items.iter().cartesian_product(&items) {
        let is_oriented = first_item
            .map_or((count, &shown_labels[item]) < (other_count, &shown_labels[other]), |first| {
                item == first && other != first
            });
        let shared_order_count = if is_oriented { count_orders(&[item, other]) } else { 0 };
        if shared_order_count > 0 {
            pairs.push(Pair {
                items: [item.clone(), other.clone()],
                shared_order_count,
                item_order_counts: [count, other_count],
                lift: Decimal::from(shared_order_count * baskets.len()) / Decimal::from(count * other_count),
            });
        }
    }
    pairs
}
