//! Plans a `SearchQuery`: one page of orders with their amounts, and the number of matches.

use super::checks::{Checks, build_order_fault_predicate, build_row_fault_predicate, list_faults, needs_exact_plan};
use super::context::{PlanContext, PlanMode, Selection};
use super::scan::OrderScan;
use crate::backend::sql::ast::{Field, JoinKind, Select, SqlExpr};
use crate::backend::sql::batch::{Batch, SelectId};
use crate::error::Result;
use crate::model::column::{order_items, orders};
use crate::model::expr::ORDER_AMOUNT;
use crate::query::data_quality::Fault;
use crate::query::search::{OrderSort, SearchQuery};
use crate::types::table::Table;

/// One statement, and where its result has each value.
pub struct SearchPlan {
    pub batch: Batch,
    pub checks: Checks,
    pub page: PageLayout,
    /// It has one row, with the next three fields.
    pub totals: SelectId,
    pub match_count: Field,
    /// It is not null if an optimistic plan met a fault.
    pub has_fault: Field,
    pub unknown_spelling_flag: Field,
}

/// The columns of the page.
pub struct PageLayout {
    pub select: SelectId,
    pub id: Field,
    pub ordered_at: Field,
    pub channel: Field,
    pub status: Field,
    pub customer_id: Field,
    pub shipping_fee: Field,
    pub is_test: Field,
    pub is_foreign_currency: Field,
    pub amount: Field,
    /// It is not null if a line has no value, or is duplicated.
    pub has_invalid_line: Field,
}

/// Returns the cheapest mode in which `query` can be planned.
pub fn choose_mode(context: PlanContext, query: &SearchQuery) -> PlanMode {
    let faults = list_faults(context, |fault| query.is_affected_by(fault));
    // Sorting by amount needs the totals of the lines anyway.
    let needs_exact =
        query.sort == OrderSort::Largest || needs_exact_plan(context, &faults, &query.filters, needs_history(query));
    if needs_exact { PlanMode::Exact } else { context.mode }
}

/// Plans one statement for `query`.
pub fn plan_search(context: PlanContext, query: &SearchQuery) -> Result<SearchPlan> {
    let (schema, mut batch) = (context.schema, Batch::default());
    let faults = list_faults(context, |fault| query.is_affected_by(fault));
    let selection = Selection {
        ranges: vec![query.range],
        date_column: query.date_column,
        filters: &query.filters,
        basis: query.basis,
    };
    let build_scan = || {
        let mut scan = OrderScan::new(context, selection.clone(), &[]);
        scan.apply_order_filters()?;
        scan.apply_line_filters()?;
        if context.mode == PlanMode::Exact && schema.shop.skip_unreadable {
            let has_fault = build_order_fault_predicate(&mut scan, &faults);
            scan.select.add_condition(has_fault.test_not_true());
        }
        Result::Ok(scan)
    };
    let is_test = schema.build_flag_predicate(orders::IS_TEST);
    let has_test_flag = match query.is_test {
        None => SqlExpr::TRUE,
        Some(true) => is_test,
        Some(false) => is_test.test_not_true(),
    };
    let mut page = build_scan()?;
    page.select.add_condition(has_test_flag.clone());
    let page = plan_page(page, &mut batch, query);

    // A fault counts whatever the test flag, so this SELECT reads orders with either.
    let mut totals = build_scan()?;
    let has_fault = match context.mode {
        PlanMode::Optimistic => build_row_fault_predicate(&totals, &faults, false),
        PlanMode::Exact => SqlExpr::FALSE,
    };
    let checks_history = needs_history(query) && !schema.shop.skip_unreadable;
    Ok(SearchPlan {
        checks: Checks::new(context, &mut batch, &selection, Vec::new(), &faults, checks_history)?,
        page,
        match_count: totals.select.add_column(has_test_flag.to_indicator().pass_to("SUM")),
        has_fault: totals.select.add_column(has_fault.then(1).pass_to("MAX")),
        unknown_spelling_flag: totals.add_unknown_spelling_flag(),
        totals: batch.add_select(totals.finish()),
        batch,
    })
}

fn needs_history(query: &SearchQuery) -> bool {
    query.filters.iter().any(|filter| filter.key.needs_history())
}

/// The lines are joined after the `LIMIT`, so only those of the page are read.
fn plan_page(mut scan: OrderScan, batch: &mut Batch, query: &SearchQuery) -> PageLayout {
    const ALIAS: &str = "page";
    let schema = scan.context.schema;
    let ([order_key, line_key], id) = (schema.build_order_keys(), schema.build_text(orders::ORDER_ID));
    let amount = (query.sort == OrderSort::Largest).then(|| scan.build_value(&ORDER_AMOUNT));
    let tie_breakers = [id.clone().pass_to("LENGTH"), schema.dialect.build_binary_collation(id.clone())];
    let page = &mut scan.select;
    page.sort_keys =
        amount.into_iter().chain([schema.build_sortable_time(orders::ORDERED_AT)]).chain(tie_breakers).collect();
    (page.is_descending, page.limit, page.offset) = (query.sort != OrderSort::Oldest, Some(query.limit), query.offset);
    let order_key = page.add_column(order_key).to_expr(ALIAS);
    let values = [
        id,
        schema.build_time(orders::ORDERED_AT),
        schema.build_text(orders::CHANNEL),
        schema.build_text(orders::STATUS),
        schema.build_text(orders::CUSTOMER_ID),
        schema.build_number_text(orders::SHIPPING_FEE),
        schema.build_flag_predicate(orders::IS_TEST).then(1),
        schema.build_fault_predicate(Fault::ForeignCurrency).then(1),
    ];
    let values = values.map(|value| page.add_column(value).to_expr(ALIAS));

    let mut select = Select::new(scan.finish().into_subquery(ALIAS));
    select.add_join(JoinKind::Left, schema.select_from(Table::OrderItems).from, line_key.clone().infix("=", order_key));
    let [id, ordered_at, channel, status, customer_id, shipping_fee, is_test, is_foreign_currency] =
        values.map(|value| select.add_group(value));
    let (amount, line_id) = (schema.build_fixed(order_items::AMOUNT), schema.build_label(order_items::ORDER_ITEM_ID));
    let has_invalid_line = line_key
        .pass_to("COUNT")
        .infix(">", amount.clone().pass_to("COUNT"))
        .or(line_id.clone().pass_to("COUNT").infix(">", line_id.count_distinct()));
    PageLayout {
        id,
        ordered_at,
        channel,
        status,
        customer_id,
        shipping_fee,
        is_test,
        is_foreign_currency,
        amount: select.add_column(amount.pass_to("SUM")),
        has_invalid_line: select.add_column(has_invalid_line.then(1)),
        select: batch.add_select(select),
    }
}
