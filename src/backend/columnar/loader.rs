//! Reads a column store from a source: all of it, or no more than one call needs.

use std::sync::Arc;

use itertools::Itertools;

use super::store::ColumnStore;
use super::store_builder::StoreBuilder;
use crate::backend::row_source::{RowReader, RowSelection, SourceRow};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;
use crate::model::column::{Column, orders};
use crate::model::dimension::{CUSTOMER, KeyExpr};
use crate::query::filter::{Condition, Filter, Predicate};
use crate::query::scope::QueryScope;
use crate::types::calendar::DateRange;
use crate::types::dictionary::StringArena;
use crate::types::table::Table;

/// Looking up one order's lines costs about as much as scanning past this many orders' lines.
const LOOKUP_COST: usize = 7;
const ROWS_PER_SIZE_CHECK: usize = 1024;

/// Which rows a load reads.
#[derive(Clone, Copy)]
pub enum LoadExtent<'a> {
    /// All of them. The load fails with `too_large` beyond this many bytes.
    Complete { max_bytes: usize },
    /// Every order, and at least the lines that the scope needs.
    AllOrders(&'a QueryScope),
    /// At least the scope's orders and lines. It is valid only where `can_load_subset` says so.
    Subset(&'a QueryScope),
}

/// Returns whether the scope's orders are worth finding, and can be found, without reading the others.
pub fn can_load_subset<R: RowReader>(reader: &R, scope: &QueryScope) -> Result<bool, R::Error> {
    if scope.needs_history() || scope.date_column != orders::ORDERED_AT || !reader.has_unique_identity(Table::Orders)? {
        return Ok(false);
    }
    let Some(covered) = reader.get_indexed_days()? else { return Ok(false) };
    let is_short =
        !scope.ranges.is_empty() && count_days_within(scope, covered) * 4 <= covered.count_days() as usize * 3;
    Ok(is_short || find_customer_id(scope).is_some())
}

/// Loads `columns`, and the time, status and value that every order has. A table with none of `columns` stays empty.
pub fn load_store<R: RowReader>(
    reader: &R,
    model: &Arc<SemanticModel>,
    columns: &[Column],
    extent: LoadExtent,
) -> Result<ColumnStore, R::Error> {
    let is_complete = matches!(extent, LoadExtent::Complete { .. });
    let mut builder = StoreBuilder::new(model.clone(), reader.get_columns().clone(), columns.to_vec(), is_complete);
    let (scope, max_bytes, covered) = match extent {
        LoadExtent::Complete { max_bytes } => (None, max_bytes, None),
        LoadExtent::AllOrders(scope) => (Some(scope), usize::MAX, None),
        LoadExtent::Subset(scope) => (Some(scope), usize::MAX, reader.get_indexed_days()?),
    };
    let mut row_count = 0;
    let mut check_size = |builder: &StoreBuilder| {
        row_count += 1;
        match row_count % ROWS_PER_SIZE_CHECK == 0 && builder.estimate_bytes() > max_bytes.min(StringArena::MAX_BYTES) {
            true => {
                Err(ToolError::new(ErrorCode::TooLarge, "That is more data than one call can read. Narrow the dates."))
            }
            false => Ok(()),
        }
    };
    for table in [Table::Customers, Table::Products] {
        if let Some(layout) = builder.plan_scan(table, false) {
            reader.scan_rows(&layout.columns, RowSelection::All, |row| {
                builder.add_reference_row(table, row);
                check_size(&builder)
            })?;
        }
    }

    let days = scope.iter().flat_map(|scope| &scope.ranges).map(|range| range.to_days()).collect_vec();
    let customer_id = covered.and(scope).and_then(find_customer_id);
    let selection = match customer_id {
        Some(id) => RowSelection::OfCustomer(id),
        None if covered.is_some() => RowSelection::PlacedOn(&days),
        None => RowSelection::All,
    };
    let Some(layout) = builder.plan_scan(Table::Orders, false) else { return Ok(builder.finish(covered)?) };
    reader.scan_rows(&layout.columns, selection, |row| {
        builder.add_order(&layout, row);
        check_size(&builder)
    })?;
    builder.finish_orders(reader.has_unique_identity(Table::Orders)?);

    let needed_orders = match customer_id {
        Some(_) => Some((0..builder.count_orders()).collect()),
        None => scope.and_then(|scope| list_few_orders(&builder, scope, &days, covered)),
    };
    let ids = needed_orders.iter().flatten().map(|&order| builder.get_order_id(order).to_vec()).collect_vec();
    let ids = ids.iter().map(Vec::as_slice).collect_vec();
    let Some(layout) = builder.plan_scan(Table::OrderItems, reader.has_unique_identity(Table::OrderItems)?) else {
        return Ok(builder.finish(covered)?);
    };
    let selection = if needed_orders.is_some() { RowSelection::OfOrders(&ids) } else { RowSelection::All };
    reader.scan_rows(&layout.columns, selection, |row| {
        builder.add_line(&layout, row);
        check_size(&builder)
    })?;
    // A lookup misses the lines that misspell their order's id. An order that has no line is worth a full scan for them.
    if let Some(needed_orders) = needed_orders {
        let all_have_lines = needed_orders.iter().all(|&order| builder.has_lines(order));
        let selection = if all_have_lines { RowSelection::NearOrders(&ids) } else { RowSelection::All };
        reader.scan_rows(&layout.columns[..1], selection, |row| {
            builder.find_order(row.get_cell(0));
            Ok(())
        })?;
    }
    Ok(builder.finish(covered)?)
}

/// Returns the orders whose lines the scope needs, if they are few enough to look up.
fn list_few_orders(
    builder: &StoreBuilder,
    scope: &QueryScope,
    days: &[DateRange],
    covered: Option<DateRange>,
) -> Option<Vec<usize>> {
    // Whether an order is priced decides its customer's history, and a line filter must know every label.
    let mut filters = scope.filters.iter().chain(&scope.extra_filters);
    let filters_lines = covered.is_none() && filters.any(|filter| filter.key.is_line_level());
    if days.is_empty() || scope.needs_history() || scope.date_column != orders::ORDERED_AT || filters_lines {
        return None;
    }
    let orders = builder.list_orders_on(days);
    let (part, whole) = match covered {
        Some(covered) => (count_days_within(scope, covered), covered.count_days() as usize),
        None => (orders.len(), builder.count_orders()),
    };
    (part * LOOKUP_COST <= whole).then_some(orders)
}

fn count_days_within(scope: &QueryScope, covered: DateRange) -> usize {
    scope.ranges.iter().map(|range| range.to_days().intersect(covered).count_days() as usize).sum()
}

/// Returns the id of the one customer that the scope is about, if there is one.
fn find_customer_id(scope: &QueryScope) -> Option<&str> {
    scope.filters.iter().find_map(|filter| match filter {
        Filter { key: KeyExpr::Label(CUSTOMER), condition: Condition::OnLabels(Predicate::In(ids)), .. } => {
            ids.iter().exactly_one().ok().map(String::as_str)
        }
        _ => None,
    })
}
