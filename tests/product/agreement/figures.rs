//! Compares the figures in a report's rows and totals with the reference.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

use super::queries::Query;
use crate::support::reference_impl::dimensions::{convert_to_json, get_date_field};
use crate::support::reference_impl::grouping::{Groups, OrderPart};
use crate::support::reference_impl::metrics::{compute_percentage, encode_date};
use crate::support::reference_impl::{DateRange, ReferenceShop, round_half_away};

/// One report, with its resolved dates.
pub struct ReportChecker<'a> {
    pub shop: &'a ReferenceShop,
    pub query: &'a Query,
    pub range: DateRange,
    /// The ungrouped orders of the period and of the comparison window.
    pub totals: [Groups<'a>; 2],
    total_revenues: [Decimal; 2],
    first_covered_day: jiff::civil::Date,
}

/// The inputs of one row's figures. Each pair holds the period's value and the comparison window's.
pub struct ExpectedRow<'a> {
    pub parts: [&'a [OrderPart<'a>]; 2],
    pub window: Option<DateRange>,
    /// The revenue of the rows that precede it in its running total.
    pub preceding_revenues: [Decimal; 2],
    /// Whether its two sides may differ in length, as five Mondays and four do.
    pub may_differ_in_length: bool,
}

/// Returns the rows of `table` as objects.
pub fn list_rows(table: &Value) -> Vec<Map<String, Value>> {
    let names = table["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap().to_owned());
    let rows = table["rows"].as_array().unwrap().iter();
    rows.map(|row| names.clone().zip_eq(row.as_array().unwrap().clone()).collect()).collect()
}

/// Returns the dates in `result`, after checking them against `query`.
pub fn check_dates(shop: &ReferenceShop, query: &Query, result: &Value) -> Result<DateRange, TestCaseError> {
    let range: DateRange = serde_json::from_value(json!([result["date_from"], result["date_to"]]))?;
    let date_field = get_date_field(&query.args);
    let covered = shop.find_covered_range(date_field);
    match query.range {
        Some(expected) => prop_assert_eq!(range, expected),
        None if date_field == "ordered_at" => prop_assert_eq!(range, covered),
        None => {
            // Test orders and unpriced ones, which no report counts, do not extend the dates.
            let groups = shop.group_orders(&json!({"date_field": date_field}), Some(covered), &["status"]);
            let counted = groups.0.values().flatten().filter(|part| part.is_counted);
            let missing = counted
                .filter_map(|part| part.order.get_date(date_field))
                .find(|day| !(range.0..=range.1).contains(day));
            prop_assert!(missing.is_none(), "{range:?} does not include {missing:?}");
        }
    }
    prop_assert_eq!(
        json!([result["previous_date_from"], result["previous_date_to"]]),
        json!(query.previous_range.unzip())
    );
    Ok(range)
}

impl<'a> ReportChecker<'a> {
    /// Checks the heading and the totals of `report`.
    pub fn new(shop: &'a ReferenceShop, query: &'a Query, report: &Value) -> Result<Self, TestCaseError> {
        let range = check_dates(shop, query, report)?;
        prop_assert_eq!(&report["basis"], &query.args["basis"]);
        let totals = [Some(range), query.previous_range].map(|range| shop.group_orders(&query.args, range, &[]));
        let total_revenues = totals.each_ref().map(|groups| shop.sum_revenue(groups.get_parts(&[])));
        let first_covered_day = shop.find_covered_range("ordered_at").0;
        let mut checker = Self { shop, query, range, totals, total_revenues, first_covered_day };
        let parts = checker.totals.each_ref().map(|groups| groups.get_parts(&[]));
        checker.check_figures(report["totals"].as_object().unwrap(), &[], &checker.build_expected_row(parts))?;
        if query.list_groupings().contains(&"status") {
            let sum_rows = |groups: Groups| groups.0.values().map(|parts| shop.sum_revenue(parts)).sum();
            checker.total_revenues = checker.group_orders(&["status"]).map(sum_rows);
        }
        Ok(checker)
    }

    /// Returns the groups of the period and of the comparison window.
    pub fn group_orders(&self, dimensions: &[&str]) -> [Groups<'a>; 2] {
        [Some(self.range), self.query.previous_range]
            .map(|range| self.shop.group_orders(&self.query.args, range, dimensions))
    }

    pub fn build_expected_row<'b>(&self, parts: [&'b [OrderPart<'b>]; 2]) -> ExpectedRow<'b> {
        let window = self.query.previous_range;
        ExpectedRow { parts, window, preceding_revenues: Default::default(), may_differ_in_length: false }
    }

    /// Checks every value of `row` apart from those in `label_columns`.
    pub fn check_figures(
        &self,
        row: &Map<String, Value>,
        label_columns: &[&str],
        expected: &ExpectedRow,
    ) -> TestCaseResult {
        let [precedes_data, report_precedes_data] = [expected.window, self.query.previous_range]
            .map(|window| window.is_some_and(|window| window.0.min(self.range.0) < self.first_covered_day));
        for (name, value) in row.iter().filter(|(name, _)| !label_columns.contains(&name.as_str())) {
            // If the data starts inside the report's window, no row has a percentage.
            let may_be_null = precedes_data
                || expected.may_differ_in_length
                || (report_precedes_data && name == "revenue_change_pct");
            if value.is_null() && name.starts_with("revenue_change") && may_be_null {
                continue;
            }
            let expected_value = convert_to_json(self.compute_figure(name, expected));
            let value = match value.as_str() {
                Some(date) if name.ends_with("_order_date") => &convert_to_json(Some(encode_date(date))),
                _ => value,
            };
            prop_assert_eq!(value.as_f64(), expected_value.as_f64(), "{} in {}", name, json!(row));
        }
        Ok(())
    }

    fn compute_figure(&self, name: &str, row: &ExpectedRow) -> Option<Decimal> {
        let compute_metric = |metric, side: usize| self.shop.compute_metric(metric, row.parts[side]);
        let compute_change = |metric| row.window.and(Some(compute_metric(metric, 0)? - compute_metric(metric, 1)?));
        if name == "revenue_change_pct" {
            return Some(round_half_away(
                compute_percentage(compute_change("revenue")?, compute_metric("revenue", 1)?.abs())?,
                1,
            ));
        }
        if let Some(metric) = name.strip_suffix("_change") {
            return Some(self.shop.round_metric(metric, compute_change(metric)?));
        }
        let (metric, side) = match name.strip_prefix("previous_") {
            Some(metric) => (row.window.and(Some(metric))?, 1),
            None => (name, 0),
        };
        let value = compute_metric(metric, side)?;
        let value = match metric {
            "share" => compute_percentage(value, self.total_revenues[side])?,
            "cumulative_revenue" => value + row.preceding_revenues[side],
            _ => value,
        };
        Some(self.shop.round_metric(metric, value))
    }
}
