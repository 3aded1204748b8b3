//! Reads a page of orders.

use itertools::Itertools;

use super::outcome::Outcome;
use crate::backend::sql::batch::BatchResult;
use crate::backend::sql::errors::build_value_error;
use crate::backend::sql::planner::search::{PageLayout, SearchPlan};
use crate::backend::sql::rows::Row;
use crate::backend::sql::schema::Schema;
use crate::backend::sql::statistics::Statistics;
use crate::error::Result;
use crate::model::column::orders;
use crate::query::search::{OrderSort, OrderSummary, SearchQuery, SearchResult};
use crate::types::money::Fixed;

/// Returns the page that `plan` selected, or the error for a fault that affects `query`.
pub fn decode_search(
    schema: &Schema,
    statistics: &Statistics,
    query: &SearchQuery,
    plan: &SearchPlan,
    result: &BatchResult,
) -> Result<Outcome<SearchResult>> {
    let totals = result.iter_rows(plan.totals).next();
    let has_value = |field| totals.is_some_and(|row| row.has_value(field));
    if has_value(plan.unknown_spelling_flag) || plan.checks.has_unknown_spelling(result) {
        return Ok(Outcome::NeedsSpellings);
    }
    if has_value(plan.has_fault) || plan.checks.has_finding(schema, result, |_| true) {
        return Ok(Outcome::NeedsExactPlan);
    }
    let is_relevant = |fault, _| query.is_affected_by(fault);
    let skipped_order_count =
        plan.checks.count_skipped_orders(schema, result, &[query.range], schema.shop.skip_unreadable, is_relevant)?;
    plan.checks.check_history(result)?;

    let rows = result.iter_rows(plan.page.select);
    let mut orders: Vec<_> = rows.map(|row| read_order(schema, statistics, &plan.page, row)).try_collect()?;
    // The union does not keep the order of its branches.
    orders.sort_by_cached_key(|(order, sum)| {
        (sum.filter(|_| query.sort == OrderSort::Largest), order.ordered_at, order.id.len(), order.id.clone())
    });
    if query.sort != OrderSort::Oldest {
        orders.reverse();
    }
    Ok(Outcome::Complete(SearchResult {
        orders: orders.into_iter().map(|(order, _)| order).collect(),
        total_count: totals.map_or(0, |row| row.get_count(plan.match_count) as usize),
        skipped_order_count,
    }))
}

/// Returns an order, and the sum of those of its lines that have a value.
fn read_order(
    schema: &Schema,
    statistics: &Statistics,
    page: &PageLayout,
    row: Row,
) -> Result<(OrderSummary, Option<Fixed>)> {
    let get_label = |field| row.get_label(field).map(String::from);
    let (id, config) = (get_label(page.id).unwrap_or_default(), &schema.result_config);
    let is_own_currency = !row.has_value(page.is_foreign_currency);
    let has_amount =
        is_own_currency && !row.has_value(page.has_invalid_line) && !statistics.mismatched_orders.contains(&id);
    let sum = row.get_text(page.amount).map_or(Some(Fixed::ZERO), Fixed::parse);
    let shipping_fee = row.get_cell(page.shipping_fee).parse_optional_number(config.currency).ok();
    let order = OrderSummary {
        id,
        ordered_at: row.get_cell(page.ordered_at).parse_time(config).map_err(|_| build_value_error(false))?,
        channel: get_label(page.channel),
        status: get_label(page.status),
        customer_id: get_label(page.customer_id),
        amount: sum.filter(|_| has_amount),
        shipping_fee: shipping_fee
            .map(Option::unwrap_or_default)
            .filter(|_| is_own_currency && schema.columns.has(orders::SHIPPING_FEE)),
        is_test: row.has_value(page.is_test),
    };
    Ok((order, sum))
}
