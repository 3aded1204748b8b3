//! Checks `search_orders`, and `get_order` for the first match.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::json;

use super::figures::{check_dates, list_rows};
use super::harness::Harness;
use super::queries::Query;
use crate::support::get_column;
use crate::support::reference_impl::dimensions::convert_to_json;
use crate::support::reference_impl::{Order, ReferenceShop, parse_number};

pub fn check_search(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let (result, args) = (harness.call_engines(query.tool, &query.args)?, &query.args);
    let range = check_dates(shop, query, &result)?;
    let mut orders = shop.filter_orders(args, range).into_iter().map(|(order, _)| order).collect_vec();
    orders.sort_by_key(|order| ((args["sort"] == "largest").then(|| order.sum_amounts()), order.get_sort_key()));
    if args["sort"] != "oldest" {
        orders.reverse();
    }
    prop_assert_eq!(&result["total_count"], orders.len());
    let page = orders.into_iter().skip(args["offset"].as_u64().unwrap_or(0) as usize).take(20).collect_vec();
    prop_assert_eq!(get_column(&result, "order_id"), json!(page.iter().map(|order| &order.id).collect_vec()));
    for (row, order) in list_rows(&result).iter().zip(&page) {
        let expected = convert_to_json(Some(shop.round_money(order.sum_amounts())));
        prop_assert_eq!(row["merchandise_amount"].as_f64(), expected.as_f64(), "order {}", order.id);
    }
    page.first().map_or(Ok(()), |order| check_order_detail(harness, shop, order))
}

fn check_order_detail(harness: &mut Harness, shop: &ReferenceShop, order: &Order) -> TestCaseResult {
    let detail = harness.call_engines("get_order", &json!({"order_id": order.id}))?;
    let total = order.sum_amounts() + parse_number(&order.row, "orders.shipping_fee").unwrap_or_default();
    for (name, amount) in [("total", Some(total)), ("total_charged", parse_number(&order.row, "orders.total"))] {
        let expected = convert_to_json(amount.map(|amount| shop.round_money(amount)));
        prop_assert_eq!(detail[name].as_f64(), expected.as_f64(), "{} in {}", name, detail);
    }
    for name in ["prefecture", "payment_method", "coupon_code", "country"] {
        prop_assert_eq!(
            &detail[name],
            &shop.evaluate_dimension(name, &json!({}), order, None),
            "{} in {}",
            name,
            detail
        );
    }
    prop_assert_eq!(detail["lines"].as_array().unwrap().len(), order.lines.len());
    Ok(())
}
