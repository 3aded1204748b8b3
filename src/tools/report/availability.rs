//! Checks that the source can answer a report. A figure that cannot be computed is refused, never given as zero.

use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, Visibility, orders};
use crate::model::dimension::{KeyExpr, STATUS};
use crate::model::measure::Measure;
use crate::model::metric::Metric;
use crate::query::filter::Filter;

/// Fails if the source lacks `date_column`, or a column that one of `dimensions` or `filters` needs.
pub fn check_keys(
    available: &AvailableColumns,
    date_column: Column,
    dimensions: &[KeyExpr],
    filters: &[Filter],
) -> Result<()> {
    let mut keys = dimensions.iter().chain(filters.iter().map(|filter| &filter.key));
    let problem = match keys.find_map(|key| key.find_missing_column(available)) {
        Some(column) => format!(
            "This database has no {column}, so leave out the filter or grouping that needs it.{}",
            format_hint(column)
        ),
        None if !available.has(date_column) => {
            format!("`date_field`: this database has no {date_column}. Leave it out.{}", format_hint(date_column))
        }
        None => return Ok(()),
    };
    Err(ToolError::new(ErrorCode::NotAvailable, problem))
}

/// Fails if the source lacks a column for `metric`, or if `date_column`, `dimensions` or `filters` would distort it.
pub fn check_metric(
    available: &AvailableColumns,
    metric: &Metric,
    date_column: Column,
    dimensions: &[KeyExpr],
    filters: &[Filter],
) -> Result<()> {
    let (measures, filter_keys) = (metric.formula.list_measures(), || filters.iter().map(|filter| filter.key));
    let splits_orders = dimensions.iter().copied().chain(filter_keys()).any(|key| key.is_line_level());
    let problem = if let Some(column) = measures.iter().find_map(|measure| measure.find_missing_column(available)) {
        format!("needs {column}, which this database lacks. Leave it out.{}", format_hint(column))
    } else if splits_orders && measures.iter().any(Measure::has_order_level_input) {
        "belongs to whole orders and cannot be split by category, product or another attribute of lines. Ask for it separately.".to_owned()
    } else if filter_keys().any(|key| key == KeyExpr::Label(STATUS)) && measures.iter().any(Measure::compares_statuses)
    {
        "compares statuses, so a `status` filter would distort it. Drop the filter.".to_owned()
    } else if date_column != orders::ORDERED_AT && measures.iter().any(Measure::needs_order_date) {
        format!(
            "is defined over the orders placed in a period, and {} selects others. Leave out `date_field`.",
            date_column.name
        )
    } else {
        return Ok(());
    };
    Err(ToolError::new(ErrorCode::NotAvailable, format!("`metrics`: {} {problem}", metric.name)))
}

fn format_hint(missing_column: Column) -> &'static str {
    match missing_column.visibility {
        Visibility::Optional => " If the column exists, the operator can list it in shop.extra_columns.",
        _ => "",
    }
}
