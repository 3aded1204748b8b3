//! Checks `top_products`.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::{Value, json};

use super::abc::{ABC_COLUMNS, check_abc};
use super::figures::{ExpectedRow, ReportChecker, list_rows};
use super::harness::Harness;
use super::queries::Query;
use crate::support::get_column;
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::Key;
use crate::support::reference_impl::grouping::list_conditions;

pub const LABEL_COLUMNS: [&str; 3] = ["product_id", "product_name", "category"];

pub fn check_ranking(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let (report, args) = (harness.call_engines(query.tool, &query.args)?, &query.args);
    let checker = ReportChecker::new(shop, query, &report)?;
    let (sort, metric) =
        (args["sort"].as_str().unwrap(), args["sort_by"].as_str().or(args["metric"].as_str()).unwrap());
    let is_ascending = ["bottom", "decline"].contains(&sort);
    let groups = checker.group_orders(&["product"]);
    let build_keys = |id: &str| [Key::from_json("product", &json!(id))];
    let get_parts = |id: &str| groups.each_ref().map(|groups| groups.get_parts(&build_keys(id)));
    let metrics = query.list_metrics();
    let has_status_rate = metrics.iter().any(|name| ["cancellation_rate", "return_rate"].contains(name));
    let sample_metric = if has_status_rate { "placed_orders" } else { "orders" };
    let min_orders = args["min_orders"].as_u64().unwrap_or(0);
    // A rate of statuses is also defined for a product that has only uncounted orders.
    let has_order = |id: &str, side: usize| get_parts(id)[side].iter().any(|part| part.is_counted || has_status_rate);
    let is_ranked = |id: &&String| {
        (has_order(id, 0) || (sort != "top" && has_order(id, 1)) || (is_ascending && is_in_catalog(shop, args, id)))
            && shop.compute_metric(sample_metric, get_parts(id)[0]) >= Some(min_orders.into())
    };
    let compute_score = |id: &str| {
        let [current, previous] = get_parts(id).map(|parts| shop.compute_metric(metric, parts));
        let score = if ["growth", "decline"].contains(&sort) { current? - previous? } else { current? };
        Some(if is_ascending { score } else { -score })
    };
    let sold_ids = shop.orders.iter().flat_map(|order| &order.lines).map(|line| &line.row["order_items.product_id"]);
    let offset = args["offset"].as_u64().unwrap_or(0) as usize;
    let ranked_ids = (shop.products.keys().chain(sold_ids).unique().filter(is_ranked))
        .sorted_by_cached_key(|id| (compute_score(id).is_none(), compute_score(id), *id))
        .collect_vec();
    let expected_ids = ranked_ids.iter().skip(offset).take(args["limit"].as_u64().unwrap() as usize).collect_vec();
    prop_assert_eq!(get_column(&report, "product_id"), json!(expected_ids));
    let has_percentage = metrics.iter().any(|&name| name != "share" && report["units"][name] == "percent");
    for (index, (row, id)) in list_rows(&report).iter().zip(expected_ids).enumerate() {
        for name in metrics.iter().chain([&metric]).chain(has_percentage.then_some(&sample_metric)) {
            prop_assert!(row.contains_key(*name), "there is no column {name}");
        }
        let preceding_revenues = [0, 1]
            .map(|side| ranked_ids[..offset + index].iter().map(|id| shop.sum_revenue(get_parts(id)[side])).sum());
        let expected = ExpectedRow { preceding_revenues, ..checker.build_expected_row(get_parts(id)) };
        checker.check_figures(row, &[LABEL_COLUMNS, ABC_COLUMNS].concat(), &expected)?;
    }
    check_abc(shop, &groups[0], &report)
}

/// Returns whether `products` has `product_id`, and its row passes the filters on that table.
fn is_in_catalog(shop: &ReferenceShop, args: &Value, product_id: &str) -> bool {
    let Some(row) = shop.products.get(product_id) else { return false };
    list_conditions(args).iter().all(|condition| match shop.find_dimension_column(&condition.field) {
        Some("order_items.product_id") => condition.matches_value(&json!(product_id)),
        Some(column) if column.starts_with("products.") => condition.matches_value(&json!(row.get(column))),
        _ => true,
    })
}
