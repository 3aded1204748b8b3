//! Checks the `repeat` and `retention` views of `customer_report`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::{Value, json};

use super::figures::{check_dates, list_rows};
use super::harness::Harness;
use super::queries::Query;
use super::tables::{check_equal, check_rows, select_page};
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::customers::CustomerHistory;
use crate::support::reference_impl::dimensions::Key;

pub fn check_cohort_view(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let args = &query.args;
    let report = harness.call_engines(query.tool, args)?;
    let histories = shop.select_histories(args, check_dates(shop, query, &report)?);
    prop_assert_eq!(&report["basis"], &args["basis"]);
    match args["view"].as_str() {
        Some("retention") => check_retention(shop, args, &report, &histories),
        _ => check_repeat(harness, shop, args, &report, &histories),
    }
}

fn check_repeat(
    harness: &mut Harness,
    shop: &ReferenceShop,
    args: &Value,
    report: &Value,
    histories: &[CustomerHistory],
) -> TestCaseResult {
    check_equal(&report["totals"], &shop.compute_repeat_figures(&histories.iter().collect_vec()), "totals")?;
    let group_by = args["group_by"].as_str().unwrap_or("cohort");
    let dimension = group_by.trim_start_matches("first_");
    let mut groups = BTreeMap::<Key, Vec<_>>::new();
    for history in histories {
        let values =
            history.first_lines.iter().map(|&line| shop.evaluate_dimension(dimension, args, history.orders[0], line));
        for key in values.map(|value| Key::from_json(dimension, &value)).unique() {
            groups.entry(key).or_default().push(history);
        }
    }
    let is_by_size = group_by != "cohort";
    let shown_labels = if is_by_size { harness.fetch_shown_labels(dimension) } else { BTreeMap::new() };
    let groups = (groups.into_iter())
        .sorted_by_key(|(key, members)| is_by_size.then(|| (Reverse(members.len()), &shown_labels[key])))
        .collect_vec();
    let page = select_page(report, args, if is_by_size { 50 } else { 500 }, &groups)?;
    let mut rows = list_rows(report);
    let labels = rows.iter_mut().map(|row| row.remove(group_by).unwrap()).collect_vec();
    prop_assert_eq!(
        labels.iter().map(|label| Key::from_json(dimension, label)).collect_vec(),
        page.iter().map(|(key, _)| key.clone()).collect_vec()
    );
    for ((row, label), (_, members)) in rows.into_iter().zip(labels).zip(page) {
        let mut expected = shop.compute_repeat_figures(members);
        if group_by == "first_product" {
            expected["product_name"] = json!(label.as_str().and_then(|id| shop.find_product_name(id)));
        }
        check_equal(&row.into(), &expected, &format!("the row of {label}"))?;
    }
    Ok(())
}

fn check_retention(
    shop: &ReferenceShop,
    args: &Value,
    report: &Value,
    histories: &[CustomerHistory],
) -> TestCaseResult {
    check_equal(&report["totals"], &json!({"customers": histories.len()}), "totals")?;
    let cohorts = histories.iter().into_group_map_by(|history| history.get_cohort());
    let cohorts = cohorts.into_iter().sorted_by_key(|(month, _)| *month).collect_vec();
    let page = select_page(report, args, 500, &cohorts)?;
    check_rows(report, &page.iter().flat_map(|(_, members)| shop.compute_retention_rows(members)).collect_vec())
}
