//! What the views have in common.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::error::{ErrorCode, Result, ToolError};
use crate::model::metric::CUSTOMERS_METRIC;
use crate::query::aggregate::AggregateQuery;
use crate::query::cohort::CohortQuery;
use crate::tools::report::results::{Side, Totals};
use crate::tools::report::session::ReportSession;
use crate::tools::table::ResultTable;
use crate::types::calendar::Day;
use crate::types::time_range::TimeRange;

/// The part of a result that depends on the view.
#[derive(Serialize)]
pub struct ViewResult {
    #[serde(flatten)]
    pub table: ResultTable,
    pub totals: Map<String, Value>,
    #[serde(flatten)]
    pub details: Map<String, Value>,
    pub units: Map<String, Value>,
}

/// Fails if the selected orders come from exports that name no buyers, for which every count of customers would be 0.
pub fn check_customers_known(totals: &Totals) -> Result<()> {
    match totals.result.evaluate_formula(CUSTOMERS_METRIC.formula, &totals.group, Side::Current) {
        Some(_) => Ok(()),
        None => Err(ToolError::new(
            ErrorCode::NotAvailable,
            "The exports of these orders do not say who the buyer was, so no figure on customers can be given.",
        )),
    }
}

/// Returns the query for the customers whose first order is among the report's, and adds the notes that cohorts need.
pub fn build_cohort_query(session: &mut ReportSession, query: AggregateQuery) -> Result<CohortQuery> {
    let has_filters = !query.filters.is_empty();
    let query = CohortQuery::new(query);
    let skip_count_query = query.all_orders.skip_unreadable.then(|| query.all_orders.clone());
    let (totals, mut results) = session.fetch_totals(skip_count_query.into_iter().collect())?;
    check_customers_known(&totals)?;
    // The totals count only the skipped orders that the dates and filters select.
    let skipped_count = results.next().map_or(0, |result| result.skipped_order_count);
    if let unnoted_count @ 1.. = skipped_count.saturating_sub(totals.result.current.skipped_order_count) {
        session.notes.add(format!(
            "Orders outside the dates or filters that hold unreadable values, and are left out of any customer's later orders: {unnoted_count}."
        ));
    }
    if has_filters {
        session.notes.add("The filters select customers by their first order. All their later orders count.");
    }
    // Later orders are read too, so a gap after the period matters as well.
    session.extend_reported_gaps(TimeRange { start: session.period.start, end: (get_last_day(session) + 1).into() });
    Ok(query)
}

/// Returns the last day on which a customer can be seen to have ordered.
pub fn get_last_day(session: &ReportSession) -> Day {
    session.covered_days.map_or(session.context.now.day, |covered| covered.last)
}
