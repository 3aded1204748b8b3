//! Runs a `PairQuery`. It counts one item's partners at a time, so memory grows with the lines and not with the pairs.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;

use super::distinct::visit_by_slot;
use super::selection::{CompiledFilter, Selection};
use super::store::{ColumnStore, KeyColumn};
use crate::error::{ErrorCode, Result, ToolError};
use crate::query::labels::LabelDictionary;
use crate::query::pairs::{ItemPair, PairQuery};
use crate::types::dictionary::NONE;

/// Counting this many takes a few seconds. An order of 2,000 products has two million.
const MAX_PAIR_OCCURRENCES: usize = 2_000_000_000;

/// The items of the orders that have at least two.
struct Baskets {
    items: Vec<u32>,
    /// Where each basket ends in `items`.
    ends: Vec<u32>,
    /// By item, over all orders.
    order_counts: Vec<u32>,
}

/// A pair of item codes that may be among the best.
struct Candidate {
    score: f64,
    order_count: u32,
    items: [u32; 2],
}

/// Returns the first pairs in the order of `query.sort`. `filters` include that on the quantity.
pub fn find_pairs(
    store: &ColumnStore,
    query: &PairQuery,
    filters: Vec<Arc<CompiledFilter>>,
    dictionary: &LabelDictionary,
) -> Result<Vec<ItemPair>> {
    let matches =
        query.first_item.as_ref().map(|filter| dictionary.match_labels(filter, &store.model.shop)).transpose()?;
    let first_item = matches.and_then(|matches| matches.iter().position(|&is_match| is_match)).map(|code| code as u32);
    let mut baskets =
        Baskets::new(&Selection::from_query(store, &query.lines, filters)?, &store.get_label_column(query.item));
    let order_counts = std::mem::take(&mut baskets.order_counts);

    // An item's rank by label breaks ties, and is `None` if it is too rare to be in any pair.
    let mut label_ranks = vec![None; order_counts.len()];
    let frequent = (1..order_counts.len() as u32).filter(|&item| order_counts[item as usize] >= query.min_order_count);
    let frequent = frequent.sorted_unstable_by(|&a, &b| dictionary.compare_groups(a.into(), b.into()));
    frequent.zip(0_u32..).for_each(|(item, rank)| label_ranks[item as usize] = Some(rank));
    let get_position =
        |item: u32| Some((Some(item) != first_item, order_counts[item as usize], label_ranks[item as usize]?));
    let postings = baskets.list_postings(get_position, first_item)?;

    let compare = |a: &Candidate, b: &Candidate| -> Ordering {
        let get_ranks = |pair: &Candidate| pair.items.map(|item| label_ranks[item as usize]);
        b.score
            .total_cmp(&a.score)
            .then(b.order_count.cmp(&a.order_count))
            .then_with(|| get_ranks(a).cmp(&get_ranks(b)))
    };
    let (mut pair_counts, mut partners) = (vec![0_u32; order_counts.len()], Vec::new());
    let (mut best, mut min_score) = (Vec::new(), 0.0);
    visit_by_slot(&postings, order_counts.len(), |item, spans| {
        for &partner in spans.iter().flat_map(|&[start, end]| &baskets.items[start as usize..end as usize]) {
            partners.extend((pair_counts[partner as usize] == 0).then_some(partner));
            pair_counts[partner as usize] += 1;
        }
        for partner in partners.drain(..) {
            let order_count = std::mem::take(&mut pair_counts[partner as usize]);
            let score = query.sort.compute_score(order_count, [order_counts[item], order_counts[partner as usize]]);
            if order_count >= query.min_order_count && score >= min_score {
                best.push(Candidate { score, order_count, items: [item as u32, partner] });
            }
        }
        if best.len() > query.limit.saturating_mul(2) {
            min_score = best.select_nth_unstable_by(query.limit, compare).1.score;
            best.truncate(query.limit);
        }
    });
    best.sort_unstable_by(compare);
    let decode = |Candidate { order_count, items, .. }| ItemPair {
        keys: items.map(Into::into),
        item_order_counts: items.map(|item| order_counts[item as usize]),
        order_count,
    };
    Ok(best.into_iter().take(query.limit).map(decode).collect())
}

impl Baskets {
    fn new(selection: &Selection, column: &KeyColumn) -> Self {
        let mut baskets =
            Self { items: Vec::new(), ends: Vec::new(), order_counts: vec![0; column.count_codes() as usize] };
        selection.visit_orders(Some(column), |_, items| {
            items.iter().for_each(|&item| baskets.order_counts[item as usize] += 1);
            if items.len() > 1 {
                baskets.items.extend(items.iter().filter(|&&item| item != NONE));
                baskets.ends.push(baskets.items.len() as u32);
            }
        });
        baskets
    }

    /// Sorts each basket by `get_position`, without the items that have none. Returns each item, or only `first_item`, with
    /// the span of those that follow it in a basket.
    fn list_postings<P: Ord>(
        &mut self,
        get_position: impl Fn(u32) -> Option<P>,
        first_item: Option<u32>,
    ) -> Result<Vec<(u32, [u32; 2])>> {
        let (mut postings, mut start, mut occurrence_count) = (Vec::new(), 0, 0);
        for &end in &self.ends {
            let basket = &mut self.items[std::mem::replace(&mut start, end) as usize..end as usize];
            if first_item.is_some_and(|item| !basket.contains(&item)) {
                continue;
            }
            basket.sort_unstable_by_key(|&item| get_position(item));
            let frequent = basket.iter().rev().take_while(|&&item| get_position(item).is_some());
            for (partner_count, &item) in (0..).zip(frequent).skip(1) {
                if first_item.is_none_or(|first| first == item) {
                    postings.push((item, [end - partner_count, end]));
                    occurrence_count += partner_count as usize;
                }
            }
        }
        if occurrence_count > MAX_PAIR_OCCURRENCES {
            let problem = format!(
                "These orders hold more than {MAX_PAIR_OCCURRENCES} pairs. Narrow the dates, raise min_orders or give a product_id."
            );
            return Err(ToolError::new(ErrorCode::TooLarge, problem));
        }
        Ok(postings)
    }
}
