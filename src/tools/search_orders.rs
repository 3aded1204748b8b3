//! The `search_orders` tool: one page of the orders that match.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::context::ReportContext;
use super::export_guard::build_too_many_rows_error;
use super::report::arguments::{DateArguments, parse_amount};
use super::report::filters::FilterArguments;
use super::report::session::{ReportHeader, ReportRequest, ReportSession};
use super::table::{MAX_EXPORT_ROWS, ResultTable, to_strings};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::column::orders;
use crate::model::dimension::KeyExpr;
use crate::model::expr::ORDER_AMOUNT;
use crate::query::filter::{Condition, Filter, Predicate};
use crate::query::search::{OrderSort, OrderSummary, SearchQuery};
use crate::types::money::Currency;

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 100;
/// Bounds the memory of an export.
const ORDERS_PER_PAGE: usize = if cfg!(debug_assertions) { 500 } else { 100_000 };
const COLUMNS: [&str; 8] =
    ["order_id", "ordered_at", "channel", "status", "customer_id", "merchandise_amount", "shipping_fee", "is_test"];

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    filters: FilterArguments,
    /// Of the merchandise, inclusive
    min_amount: Option<f64>,
    max_amount: Option<f64>,

    is_test: Option<bool>,
    sort: Option<OrderSort>,
    /// Default 20, at most 100
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    offset: Option<usize>,
}

#[derive(Serialize)]
pub struct OrderList {
    #[serde(flatten)]
    header: ReportHeader,
    #[serde(flatten)]
    table: ResultTable,
    total_count: usize,
    notes: Vec<String>,
}

pub fn search_orders(context: &ReportContext, arguments: Arguments) -> Result<OrderList> {
    let mut filters = arguments.filters.into_filters(context.model, None)?;
    filters.extend(build_amount_filters(arguments.min_amount, arguments.max_amount)?);
    let available = context.backend.fetch_columns(context.query_context)?;
    let request = ReportRequest {
        dates: arguments.dates,
        filters: filters.clone(),
        lists_orders: true,
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &available, request)?;
    let (offset, limit) =
        (arguments.offset.unwrap_or(0), context.resolve_limit(arguments.limit, DEFAULT_LIMIT, MAX_LIMIT));
    let mut query = SearchQuery {
        range: session.period,
        date_column: session.base_query.date_column,
        filters,
        basis: session.base_query.basis,
        is_test: arguments.is_test,
        sort: arguments.sort.unwrap_or_default(),
        offset,
        limit: limit.min(ORDERS_PER_PAGE),
    };
    let mut page = session.backend_session.search_orders(&query)?;
    let (total_count, mut has_null_amount) = (page.total_count, false);
    let end = offset.saturating_add(limit).min(total_count);
    if end.saturating_sub(offset) > MAX_EXPORT_ROWS {
        return Err(build_too_many_rows_error());
    }
    session.notes.add_skipped_orders(page.skipped_order_count);
    // Only an export has more than one page.
    let table = loop {
        let lacks_amount = |order: &OrderSummary| {
            order.amount.is_none() || (order.shipping_fee.is_none() && available.has(orders::SHIPPING_FEE))
        };
        has_null_amount |= page.orders.iter().any(lacks_amount);
        let rows = page.orders.into_iter().map(|order| format_row(order, context.model.shop.currency));
        let table = context.build_table(to_strings(&COLUMNS), rows, end < total_count)?;
        query.offset = query.offset.saturating_add(query.limit);
        query.limit = end.saturating_sub(query.offset).min(ORDERS_PER_PAGE);
        if query.limit == 0 {
            break table;
        }
        context.query_context.check()?;
        page = session.backend_session.search_orders(&query)?;
        if page.total_count != total_count {
            let problem = "The matching orders changed during the export. Try again, or export dates that are over.";
            return Err(ToolError::new(ErrorCode::DatabaseBusy, problem));
        }
    };
    if has_null_amount {
        session.notes.add("An amount shown as null could not be read; get_order names the column.");
    }
    if offset >= total_count && total_count > 0 {
        session.notes.add(format!("The offset is past the last of the {total_count} matches."));
    }
    Ok(OrderList { header: session.build_header(), table, total_count, notes: session.notes.into_vec() })
}

fn build_amount_filters(min_amount: Option<f64>, max_amount: Option<f64>) -> Result<impl Iterator<Item = Filter>> {
    let (min, max) = (parse_amount("min_amount", min_amount)?, parse_amount("max_amount", max_amount)?);
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        return Err(ToolError::from_invalid_argument("min_amount", "it is above max_amount. Swap them."));
    }
    let bounds = [
        min.map(|min| ("min_amount", Predicate::AtLeast(min.to_scaled()))),
        max.map(|max| ("max_amount", Predicate::AtMost(max.to_scaled()))),
    ];
    Ok(bounds.into_iter().flatten().map(|(argument, predicate)| Filter {
        key: KeyExpr::Number(&ORDER_AMOUNT),
        condition: Condition::OnKeys(predicate),
        argument,
    }))
}

fn format_row(order: OrderSummary, currency: Currency) -> Vec<Value> {
    let [amount, shipping_fee] =
        [order.amount, order.shipping_fee].map(|amount| amount.map(|amount| currency.format_amount(amount)).into());
    let [channel, status, customer_id] = [order.channel, order.status, order.customer_id].map(Value::from);
    vec![
        order.id.into(),
        order.ordered_at.to_string().into(),
        channel,
        status,
        customer_id,
        amount,
        shipping_fee,
        order.is_test.into(),
    ]
}
