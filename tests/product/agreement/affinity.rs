//! Checks `product_affinity`.

use std::cmp::Reverse;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::json;

use super::figures::{check_dates, list_rows};
use super::harness::Harness;
use super::queries::Query;
use super::tables::{check_equal, select_page};
use crate::support::reference_impl::baskets::list_pairs;
use crate::support::reference_impl::dimensions::{Key, convert_to_json, get_date_field};
use crate::support::reference_impl::grouping::list_conditions;
use crate::support::reference_impl::metrics::format_percentage;
use crate::support::reference_impl::{ReferenceShop, round_half_away};

pub fn check_affinity(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let args = &query.args;
    let (level, is_by_lift) = (args["level"].as_str().unwrap_or("product"), args["sort"] == "lift");
    let first_item = args.get("product_id").map(|id| Key::from_json("product", id));
    if first_item.is_some()
        && filters_out_product(shop, query)
        && harness.check_error(query, "invalid_argument").is_ok()
    {
        return Ok(());
    }
    let report = harness.call_engines(query.tool, args)?;
    let baskets = shop.list_baskets(args, check_dates(shop, query, &report)?, level);
    check_equal(&report["totals"], &json!({"orders": baskets.len()}), "totals")?;
    let min_orders = args["min_orders"].as_u64().unwrap_or(if is_by_lift { 5 } else { 1 }) as usize;
    let shown_labels = harness.fetch_shown_labels(level);
    let pairs = (list_pairs(&baskets, first_item.as_ref(), &shown_labels).into_iter())
        .filter(|pair| pair.shared_order_count >= min_orders)
        .sorted_by_key(|pair| {
            (
                Reverse((is_by_lift.then_some(pair.lift), pair.shared_order_count)),
                pair.items.each_ref().map(|item| &shown_labels[item]),
            )
        })
        .collect_vec();
    let page = select_page(&report, args, 20, &pairs)?;
    let label_columns =
        if level == "product" { ["product_id", "other_product_id"] } else { ["category", "other_category"] };
    let mut rows = list_rows(&report);
    let labels = rows.iter_mut().map(|row| label_columns.map(|name| row.remove(name).unwrap())).collect_vec();
    prop_assert_eq!(
        labels.iter().map(|labels| labels.each_ref().map(|label| Key::from_json(level, label))).collect_vec(),
        page.iter().map(|pair| pair.items.clone()).collect_vec()
    );
    for ((row, labels), pair) in rows.into_iter().zip(labels).zip(page) {
        let mut expected = json!({
            "orders": pair.shared_order_count,
            "item_orders": pair.item_order_counts[0],
            "other_item_orders": pair.item_order_counts[1],
            "support": format_percentage(pair.shared_order_count, baskets.len()),
            "confidence": format_percentage(pair.shared_order_count, pair.item_order_counts[0]),
            "lift": convert_to_json(Some(round_half_away(pair.lift, 2))),
        });
        if level == "product" {
            for (column, id) in ["product_name", "other_product_name"].into_iter().zip(&labels) {
                expected[column] = json!(shop.find_product_name(id.as_str().unwrap()));
            }
        }
        check_equal(&row.into(), &expected, &format!("the row of {labels:?}"))?;
    }
    Ok(())
}

/// Returns whether there is a filter on lines besides `product_id`, and no counted line of that product passes the filters.
fn filters_out_product(shop: &ReferenceShop, query: &Query) -> bool {
    let range = query.range.unwrap_or_else(|| shop.find_covered_range(get_date_field(&query.args)));
    list_conditions(&query.args).iter().filter(|condition| shop.is_line_dimension(&condition.field)).count() > 1
        && !shop.group_orders(&query.args, Some(range), &[]).has_counted_order(&[])
}
