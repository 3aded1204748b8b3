//! The `retention` view: the share of each monthly cohort that ordered in each later month.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::view::{ViewResult, build_cohort_query, get_last_day};
use crate::config::MetricUnit::{Money, Number, Percent};
use crate::error::{ErrorCode, Result, ToolError};
use crate::tools::report::cells::{
    MIN_SAMPLE_SIZE, NumericColumn, describe_small_samples, format_mean, format_rate, label_values, list_column_names,
    list_column_units,
};
use crate::tools::report::ranking::Page;
use crate::tools::report::session::ReportSession;
use crate::types::calendar::CalendarUnit::Month;
use crate::types::money::Fixed;

const COLUMNS: [NumericColumn; 3] = [("customers", Number), ("retention_rate", Percent), ("cumulative_ltv", Money)];
const PARTIAL_COLUMN: &str = "is_partial";

/// `page` selects among the cohorts.
pub fn report_retention(session: &mut ReportSession, page: Page) -> Result<ViewResult> {
    let (context, last_day) = (session.context, get_last_day(session));
    let query = build_cohort_query(session, session.build_query(&[]))?;
    let cells = session.backend_session.compute_retention(&query)?;
    let cohorts =
        cells.iter().filter(|it| it.month == it.cohort).map(|it| (it.cohort, it.customer_count)).sorted().collect_vec();
    let cells: HashMap<_, _> =
        cells.iter().map(|it| ((it.cohort, it.month), (it.customer_count, it.revenue))).collect();
    let shown = cohorts.iter().take(page.get_end()).skip(page.offset);
    if shown.clone().any(|&(_, size)| size < MIN_SAMPLE_SIZE) {
        session.notes.add(describe_small_samples("customers"));
    }

    let mut rows = Vec::new();
    for &(cohort, size) in shown {
        let mut cumulative_revenue = Fixed::ZERO;
        for month in cohort..=Month.get_bucket_index(last_day) {
            let (days, (customer_count, revenue)) =
                (Month.get_bucket_days(month), cells.get(&(cohort, month)).copied().unwrap_or_default());
            let has_gap = session.find_gap_days(days).is_some();
            let known_count = (customer_count > 0 || !has_gap).then_some(customer_count);
            cumulative_revenue += revenue;
            rows.push(vec![
                Month.format_bucket(cohort).into(),
                (month - cohort).into(),
                known_count.into(),
                known_count.map_or(Value::Null, |count| format_rate(count, size)),
                format_mean(cumulative_revenue, size, context.model.shop.currency),
                (has_gap || days.last > last_day || days.contains(context.now.day)).into(),
            ]);
        }
    }
    let mut columns = list_column_names(&["cohort", "months_since_first"], &COLUMNS);
    columns.push(PARTIAL_COLUMN.to_owned());
    Ok(ViewResult {
        table: context.build_table(columns, rows, cohorts.len() > page.get_end())?,
        totals: label_values(&COLUMNS, [cohorts.iter().map(|&(_, size)| size).sum::<u32>().into()]),
        details: Map::new(),
        units: list_column_units(&COLUMNS),
    })
}

/// A table with its last rows cut would hide the newest cohorts.
pub fn build_too_many_cohorts_error() -> ToolError {
    ToolError::new(
        ErrorCode::TooLarge,
        "These cohorts have too many months to return whole. Give a later date_from, or a `limit`.",
    )
}
