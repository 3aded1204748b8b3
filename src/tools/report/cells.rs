//! Formats the figures of the reports whose columns are not metrics of the model.

use rust_decimal::Decimal;
use serde_json::{Map, Value};

use crate::config::MetricUnit;
use crate::types::money::{Currency, Fixed, format_decimal, format_percentage};

/// The name and the unit of a numeric column.
pub type NumericColumn = (&'static str, MetricUnit);

/// With fewer customers or orders than this behind it, a rate may be off by 20 percentage points.
pub const MIN_SAMPLE_SIZE: u32 = 30;

/// Returns `part` as a percentage of `whole`, or null if that is zero.
pub fn format_rate(part: impl Into<Decimal>, whole: impl Into<Decimal>) -> Value {
    (part.into() * Decimal::ONE_HUNDRED).checked_div(whole.into()).map(format_percentage).into()
}

/// Returns `total` divided by `count`, or null if that is zero.
pub fn format_mean(total: Fixed, count: u32, currency: Currency) -> Value {
    total.to_decimal().checked_div(count.into()).map(|mean| format_decimal(mean, currency.minor_digits)).into()
}

/// Returns `labels`, followed by the names of `columns`.
pub fn list_column_names(labels: &[&str], columns: &[NumericColumn]) -> Vec<String> {
    labels.iter().copied().chain(columns.iter().map(|&(name, _)| name)).map(String::from).collect()
}

/// Returns the unit of each of `columns` by name.
pub fn list_column_units(columns: &[NumericColumn]) -> Map<String, Value> {
    label_values(columns, columns.iter().map(|&(_, unit)| <&str>::from(unit).into()))
}

/// Returns `values` by the names of `columns`.
pub fn label_values(columns: &[NumericColumn], values: impl IntoIterator<Item = Value>) -> Map<String, Value> {
    columns.iter().map(|&(name, _)| name.to_owned()).zip(values).collect()
}

/// Returns the note for a table in which some rows have fewer than `MIN_SAMPLE_SIZE` of `subjects` behind their rates.
pub fn describe_small_samples(subjects: &str) -> String {
    format!("A rate with fewer than {MIN_SAMPLE_SIZE} {subjects} behind it may be chance. Give the count with it.")
}
