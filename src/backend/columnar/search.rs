//! Runs a `SearchQuery`: one page of the orders that match, and how many do.

use std::sync::Arc;

use super::column_data::ColumnData;
use super::selection::{CompiledFilter, Selection, build_flag_mask};
use super::store::ColumnStore;
use crate::error::Result;
use crate::model::column::{Column, order_items, orders};
use crate::model::expr::{LINE_AMOUNT, ORDER_AMOUNT};
use crate::query::aggregate::OrderFlags;
use crate::query::search::{OrderSort, OrderSummary, SearchQuery, SearchResult};
use crate::types::money::Fixed;

pub fn run_search(store: &ColumnStore, query: &SearchQuery, filters: Vec<Arc<CompiledFilter>>) -> Result<SearchResult> {
    let flag_mask =
        build_flag_mask(store, |flags| query.is_test.is_none_or(|is_test| flags.contains(OrderFlags::TEST) == is_test));
    let (ranges, skip_unreadable) = (std::slice::from_ref(&query.range), store.model.shop.skip_unreadable);
    let mut selection =
        Selection { store, filters, ranges, date_column: query.date_column, flag_mask, excluded_orders: Vec::new() };
    selection.exclude_faulty_orders(skip_unreadable, |fault, _| query.is_affected_by(fault))?;
    if !skip_unreadable && query.filters.iter().any(|filter| filter.key.needs_history()) {
        store.check_history(query.basis)?;
    }

    let amounts = store.get_numbers(&ORDER_AMOUNT, false);
    let (amounts, days) = (&amounts.values[..], &store.ordered_at.days[..]);
    // It is a total order, so that pages never overlap.
    let compare = |&a: &u32, &b: &u32| {
        let (a, b) = (a as usize, b as usize);
        match query.sort {
            OrderSort::Oldest => store.compare_orders(a, b),
            OrderSort::Newest => store.compare_orders(b, a),
            OrderSort::Largest => amounts[b].cmp(&amounts[a]).then_with(|| store.compare_orders(b, a)),
        }
    };
    let mut batches = selection.list_batches();
    if query.sort != OrderSort::Oldest {
        batches.reverse();
    }
    let page_end = query.offset.saturating_add(query.limit);
    let (mut best, mut matches, mut lines, mut total_count) = (Vec::new(), Vec::new(), Vec::new(), 0);
    // The order just past the page, once there is one. Batches come in the order asked for, so few later ones beat it.
    let mut threshold: Option<usize> = None;
    for batch in &batches {
        selection.select_orders(batch, &mut matches);
        selection.retain_orders_with_lines(batch, &mut matches, &mut lines);
        total_count += matches.len();
        match (threshold, query.sort) {
            (None, _) => {}
            (Some(threshold), OrderSort::Largest) => {
                matches.retain(|&order| amounts[order as usize] >= amounts[threshold])
            }
            (Some(threshold), OrderSort::Newest) => {
                drop(matches.drain(..matches.partition_point(|&order| days[order as usize] < days[threshold])))
            }
            (Some(threshold), OrderSort::Oldest) => {
                matches.truncate(matches.partition_point(|&order| days[order as usize] <= days[threshold]))
            }
        }
        best.extend(&matches);
        if best.len() > page_end.saturating_mul(2) {
            threshold = Some(*best.select_nth_unstable_by(page_end, compare).1 as usize);
            best.truncate(page_end);
        }
    }
    // Only the page is sorted, because an export asks for many pages.
    if page_end < best.len() {
        best.select_nth_unstable_by(page_end, compare);
        best.truncate(page_end);
    }
    if query.offset < best.len() {
        best.select_nth_unstable_by(query.offset, compare);
    }
    let mut page = best.split_off(query.offset.min(best.len()));
    page.sort_unstable_by(compare);
    let page = page.iter().map(|&order| summarize_order(store, order as usize, amounts[order as usize]));
    Ok(SearchResult {
        orders: page.collect(),
        total_count,
        skipped_order_count: selection.excluded_orders.len() as u32,
    })
}

fn summarize_order(store: &ColumnStore, order: usize, amount: Fixed) -> OrderSummary {
    let get_label = |column| {
        store
            .get_labels(column)
            .and_then(|labels| labels.dictionary.get_spelling(labels.codes[order]))
            .map(String::from)
    };
    let is_valid = |column: Column| !store.has_fault(order, |fault| fault.invalidates_column(column));
    let has_blank_price =
        || store.find_lines_of(order..order + 1).any(|line| store.get_numbers(&LINE_AMOUNT, true).get(line).is_none());
    let shipping_fee = match store.columns.get(&orders::SHIPPING_FEE) {
        Some(ColumnData::Numbers(fees)) if is_valid(orders::SHIPPING_FEE) => Some(fees.values[order]),
        _ => None,
    };
    OrderSummary {
        id: store.get_order_id(order).into_owned(),
        ordered_at: store.ordered_at.get(order),
        channel: get_label(orders::CHANNEL),
        status: get_label(orders::STATUS),
        customer_id: get_label(orders::CUSTOMER_ID),
        amount: (is_valid(order_items::AMOUNT)
            && !(store.flags[order].contains(OrderFlags::UNPRICED) && has_blank_price()))
        .then_some(amount),
        shipping_fee,
        is_test: store.flags[order].contains(OrderFlags::TEST),
    }
}
