//! Checks the ABC analysis in `top_products`.

use std::cmp::Reverse;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::figures::list_rows;
use super::tables::check_equal;
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::Key;
use crate::support::reference_impl::grouping::Groups;
use crate::support::reference_impl::metrics::format_percentage;

pub const ABC_COLUMNS: [&str; 3] = ["share", "cumulative_share", "abc_class"];

/// `groups` has the period's orders by product.
pub fn check_abc(shop: &ReferenceShop, groups: &Groups, report: &Value) -> TestCaseResult {
    // A product whose quantity and revenue both net to zero was not sold.
    let is_nonzero = |keys: &[Key], metric| shop.compute_metric(metric, groups.get_parts(keys)) != Some(Decimal::ZERO);
    let sold = groups.iter_counted_keys().filter(|keys| is_nonzero(keys, "quantity") || is_nonzero(keys, "revenue"));
    let (keys, revenues): (Vec<_>, Vec<_>) = sold
        .map(|keys| (&keys[0], shop.sum_revenue(groups.get_parts(keys))))
        .sorted_by_key(|&(_, revenue)| Reverse(revenue))
        .unzip();
    let sum_first = |count: usize| revenues[..count].iter().sum::<Decimal>();
    let total = sum_first(revenues.len());
    let classify_product = |index: usize| match sum_first(index) * Decimal::ONE_HUNDRED {
        _ if revenues[index] <= Decimal::ZERO => "C",
        preceding if preceding < total * Decimal::from(80) => "A",
        preceding if preceding < total * Decimal::from(95) => "B",
        _ => "C",
    };
    for row in list_rows(report) {
        let expected = match keys.iter().position(|&key| *key == Key::from_json("product", &row["product_id"])) {
            _ if total <= Decimal::ZERO => json!([null, null, null]),
            Some(index) => json!([
                format_percentage(revenues[index], total),
                format_percentage(sum_first(index + 1), total),
                classify_product(index),
            ]),
            None => json!([0, 100, "C"]),
        };
        check_equal(&json!(ABC_COLUMNS.map(|name| &row[name])), &expected, &format!("ABC of {}", row["product_id"]))?;
    }
    let points: Vec<(usize, Value)> =
        serde_json::from_value::<Option<_>>(report["pareto"].clone())?.unwrap_or_default();
    if total <= Decimal::ZERO {
        prop_assert!(report["abc_counts"].is_null() && points.is_empty(), "{report}");
        return Ok(());
    }
    let [a, b, c] =
        ["A", "B", "C"].map(|class| (0..keys.len()).filter(|&index| classify_product(index) == class).count());
    check_equal(&report["abc_counts"], &json!({"A": a, "B": b, "C": c}), "abc_counts")?;
    prop_assert!(points.is_sorted_by(|a, b| a.0 < b.0) && points.last().unwrap().0 == keys.len(), "{points:?}");
    points
        .iter()
        .try_for_each(|(count, share)| check_equal(share, &format_percentage(sum_first(*count), total), "pareto"))
}
