//! Checks `sales_summary`: its columns, its figures, and which rows it has in which order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::ToSpan;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

use super::figures::{ExpectedRow, ReportChecker, list_rows};
use super::harness::Harness;
use super::queries::Query;
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::{
    DATE_PARTS, Key, TIME_BUCKETS, format_bucket, get_date_field, is_temporal,
};

type Row = Map<String, Value>;

pub fn check_summary(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    if has_only_unknown_hours(shop, query) && harness.check_error(query, "not_available").is_ok() {
        return Ok(());
    }
    // A page is compared with the same query from its first row, and that one with the reference.
    let [offset, limit] = ["offset", "limit"].map(|name| query.args[name].as_u64().unwrap_or(0) as usize);
    let unpaged = query.clone().with_argument("offset", ()).with_argument("limit", (offset + limit).min(500));
    let report = harness.call_engines(query.tool, &unpaged.args)?;
    let (checker, rows) = (ReportChecker::new(shop, query, &report)?, list_rows(&report));
    check_columns(query, &report)?;
    check_rows(&checker, &rows, report["truncated"] == true)?;
    let ranked_keys = check_order(&checker, &rows)?;
    if offset > 0 {
        let page = harness.call_engines(query.tool, &query.args)?;
        prop_assert_eq!(&page["totals"], &report["totals"]);
        check_page(query, &rows, &list_rows(&page), &ranked_keys, offset)?;
    }
    Ok(())
}

fn has_only_unknown_hours(shop: &ReferenceShop, query: &Query) -> bool {
    let range = query.range.unwrap_or_else(|| shop.find_covered_range(get_date_field(&query.args)));
    query.list_groupings().contains(&"hour") && {
        let groups = shop.group_orders(&query.args, Some(range), &["hour"]);
        groups.0.contains_key(&vec![Key::Null]) && groups.iter_counted_keys().all(|keys| keys[0] == Key::Null)
    }
}

fn read_keys(row: &Row, dimensions: &[&str]) -> Vec<Key> {
    dimensions.iter().map(|&name| Key::from_json(name, &row[name])).collect()
}

/// Returns the groupings that `limit` and `offset` apply to.
fn list_ranked_groupings(query: &Query) -> Vec<&str> {
    query.list_groupings().into_iter().filter(|name| !is_temporal(name)).collect()
}

fn check_columns(query: &Query, report: &Value) -> TestCaseResult {
    let mut metrics = [vec!["orders", "revenue", "average_order_value"], query.list_metrics()].concat();
    if metrics.iter().any(|name| ["gross_profit", "gross_margin"].contains(name)) {
        metrics.push("revenue_without_cost");
    }
    let columns = report["columns"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect_vec();
    prop_assert!(columns.iter().all_unique() && columns.starts_with(&query.list_groupings()), "{columns:?}");
    let own_columns = columns.iter().filter(|name| !name.starts_with("previous_") && !name.contains("_change"));
    let own_metrics = own_columns.skip(query.list_groupings().len()).collect::<BTreeSet<_>>();
    prop_assert_eq!(own_metrics, metrics.iter().collect());
    prop_assert_eq!(columns.contains(&"revenue_change_pct"), query.previous_range.is_some());
    Ok(())
}

fn check_rows(checker: &ReportChecker, rows: &[Row], is_truncated: bool) -> TestCaseResult {
    let ReportChecker { shop, query, range, .. } = *checker;
    let (groupings, ranked_groupings) = (query.list_groupings(), list_ranked_groupings(query));
    let (buckets, other_groupings): (Vec<_>, Vec<_>) = groupings.iter().partition(|name| TIME_BUCKETS.contains(name));
    let label_columns = [&groupings[..], &["previous_date_from", "previous_date_to"]].concat();
    let groups = shop.group_orders(&query.args, Some(range), &groupings);
    let (mut groups_by_window, mut running_totals) = (BTreeMap::new(), BTreeMap::<_, [Decimal; 2]>::new());
    for row in rows {
        // A time row is checked against the dates that it says it was compared with.
        let window = match query.previous_range {
            Some(_) if !buckets.is_empty() => {
                serde_json::from_value(json!([row["previous_date_from"], row["previous_date_to"]])).ok()
            }
            window => window,
        };
        let previous =
            groups_by_window.entry(window).or_insert_with(|| shop.group_orders(&query.args, window, &other_groupings));
        let parts =
            [groups.get_parts(&read_keys(row, &groupings)), previous.get_parts(&read_keys(row, &other_groupings))];
        let is_series = ranked_groupings.len() < groupings.len();
        let running_total = running_totals.entry(is_series.then(|| read_keys(row, &ranked_groupings))).or_default();
        let may_differ_in_length = groupings.iter().any(|name| DATE_PARTS.contains(name));
        let expected = ExpectedRow { parts, window, preceding_revenues: *running_total, may_differ_in_length };
        checker.check_figures(row, &label_columns, &expected)?;
        *running_total = [0, 1].map(|side| running_total[side] + shop.sum_revenue(parts[side]));
    }
    let shown: BTreeSet<_> = rows.iter().map(|row| read_keys(row, &groupings)).collect();
    prop_assert_eq!(shown.len(), rows.len(), "a group has two rows");
    let missing = groups.iter_counted_keys().find(|keys| !shown.contains(*keys));
    prop_assert!(is_truncated || missing.is_none(), "{missing:?} has no row");
    if let ([bucket], []) = (&buckets[..], &other_groupings[..]) {
        let days = range.0.series(1.day()).take_while(|&day| day <= range.1);
        let expected = days.map(|day| json!(format_bucket(bucket, day))).dedup().collect_vec();
        prop_assert_eq!(rows.iter().map(|row| row[*bucket].clone()).collect_vec(), expected);
    }
    Ok(())
}

/// The position of a group: its leading numeric keys unless `sort_by` is given, then its metric, descending with null last.
type Rank = (Vec<Key>, Reverse<Option<Decimal>>);

/// Checks that the groups other than time are sorted, and that none that is left out precedes one that is shown.
/// Returns their ranks.
fn check_order(checker: &ReportChecker, rows: &[Row]) -> Result<BTreeMap<Vec<Key>, Rank>, TestCaseError> {
    let ReportChecker { shop, query, range, .. } = *checker;
    let (groupings, metric) = (list_ranked_groupings(query), query.args["sort_by"].as_str().unwrap_or("revenue"));
    let groups = shop.group_orders(&query.args, Some(range), &groupings);
    let compute_rank = |keys: &Vec<Key>| -> Rank {
        let is_ascending =
            |name: &str| query.args["sort_by"].is_null() && (name == "cohort" || shop.is_numeric_dimension(name));
        let ascending = groupings.iter().zip(keys).take_while(|(name, _)| is_ascending(name));
        (ascending.map(|(_, key)| key.clone()).collect(), Reverse(shop.compute_metric(metric, groups.get_parts(keys))))
    };
    let shown = rows.iter().map(|row| read_keys(row, &groupings)).unique().collect_vec();
    let ranks = shown.iter().map(compute_rank).collect_vec();
    // Where time comes first, the other groups are sorted within each time row.
    if !is_temporal(query.list_groupings()[0]) {
        prop_assert!(ranks.is_sorted(), "not sorted: {:?}", ranks.iter().tuple_windows().find(|(a, b)| a > b));
    }
    let mut omitted = groups.iter_counted_keys().filter(|keys| !shown.contains(keys));
    let last_rank = ranks.iter().max();
    let misranked = omitted.find(|keys| last_rank.is_none_or(|last| compute_rank(keys) < *last));
    prop_assert!(misranked.is_none(), "{misranked:?} is left out, but precedes {last_rank:?}");
    Ok(shown.into_iter().zip(ranks).collect())
}

/// Checks that `page` is `rows` without their first `offset` groups.
fn check_page(
    query: &Query,
    rows: &[Row],
    page: &[Row],
    ranks: &BTreeMap<Vec<Key>, Rank>,
    offset: usize,
) -> TestCaseResult {
    let groupings = list_ranked_groupings(query);
    let page_keys: BTreeSet<_> = page.iter().map(|row| read_keys(row, &groupings)).collect();
    let (kept, skipped): (Vec<_>, Vec<_>) = ranks.iter().partition(|(keys, _)| page_keys.contains(*keys));
    prop_assert_eq!(skipped.len(), offset.min(ranks.len()));
    prop_assert!(skipped.iter().cartesian_product(kept).all(|(skipped, kept)| skipped.1 <= kept.1));
    let convert_row = |row: &Row| {
        (
            read_keys(row, &query.list_groupings()),
            row.values().skip(query.list_groupings().len()).cloned().collect_vec(),
        )
    };
    let expected = rows.iter().filter(|row| page_keys.contains(&read_keys(row, &groupings)));
    let actual = page.iter().filter(|row| ranks.contains_key(&read_keys(row, &groupings)));
    prop_assert_eq!(actual.map(convert_row).collect_vec(), expected.map(convert_row).collect_vec());
    Ok(())
}
