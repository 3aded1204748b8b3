//! Checks `period_report`.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::Value;

use super::figures::{ReportChecker, list_rows};
use super::harness::Harness;
use super::products::LABEL_COLUMNS;
use super::queries::Query;
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::{Key, convert_to_json};

pub fn check_period_report(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let report = harness.call_engines(query.tool, &query.args)?;
    let checker = ReportChecker::new(shop, query, &report)?;
    check_change(&checker, &report["change"])?;
    check_largest_changes(&checker, &report["channels"], "channel", &["channel"])?;
    check_largest_changes(&checker, &report["categories"], "category", &["category"])?;
    check_largest_changes(&checker, &report["products"], "product", &LABEL_COLUMNS)
}

fn check_change(checker: &ReportChecker, actual: &Value) -> TestCaseResult {
    let shop = checker.shop;
    let [[revenue, previous_revenue], [orders, previous_orders]] = ["revenue", "orders"].map(|metric| {
        checker.totals.each_ref().map(|groups| shop.compute_metric(metric, groups.get_parts(&[])).unwrap())
    });
    let change = shop.round_money(revenue - previous_revenue);
    let from_count = (previous_revenue * (orders - previous_orders)).checked_div(previous_orders);
    let from_count = from_count.map_or(change, |amount| shop.round_money(amount));
    for (name, expected) in
        [("revenue_change", change), ("from_order_count", from_count), ("from_order_value", change - from_count)]
    {
        prop_assert_eq!(actual[name].as_f64(), convert_to_json(Some(expected)).as_f64(), "{}", name);
    }
    Ok(())
}

fn check_largest_changes(
    checker: &ReportChecker,
    table: &Value,
    dimension: &str,
    label_columns: &[&str],
) -> TestCaseResult {
    let (groups, rows) = (checker.group_orders(&[dimension]), list_rows(table));
    let get_parts = |keys: &[Key]| groups.each_ref().map(|groups| groups.get_parts(keys));
    let compute_change = |keys: &Vec<Key>| {
        let [current, previous] = get_parts(keys).map(|parts| checker.shop.sum_revenue(parts));
        (current - previous).abs()
    };
    let changes = groups.iter().flat_map(|groups| groups.0.keys()).unique().map(compute_change);
    let expected = changes.filter(|change| !change.is_zero()).sorted().rev().take(5).collect_vec();
    let shown = rows.iter().map(|row| vec![Key::from_json(dimension, &row[label_columns[0]])]).collect_vec();
    prop_assert_eq!(shown.iter().map(compute_change).collect_vec(), expected, "by {}", dimension);
    for (row, keys) in rows.iter().zip(&shown) {
        checker.check_figures(row, label_columns, &checker.build_expected_row(get_parts(keys)))?;
    }
    Ok(())
}
