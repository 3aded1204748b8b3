//! Checks the `rfm` and `list` views of `customer_report`.

use std::cmp::Reverse;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use rust_decimal::{Decimal, RoundingStrategy};
use serde_json::{Value, json};

use super::figures::{check_dates, list_rows};
use super::harness::{Harness, TODAY};
use super::queries::Query;
use super::tables::{check_equal, check_rows, select_page};
use crate::support::reference_impl::ReferenceShop;
use crate::support::reference_impl::dimensions::convert_to_json;
use crate::support::reference_impl::rfm::{SEGMENTS, ScoredCustomer};

pub fn check_rfm_view(harness: &mut Harness, shop: &ReferenceShop, query: &Query) -> TestCaseResult {
    let (report, args) = (harness.call_engines(query.tool, &query.args)?, &query.args);
    let range = check_dates(shop, query, &report)?;
    let as_of = range.1.min(TODAY);
    check_equal(&json!([report["as_of"], report["basis"]]), &json!([as_of, args["basis"]]), "as_of and basis")?;
    let customers = shop.score_customers(args, range, as_of);
    check_equal(&report["thresholds"], &compute_thresholds(shop, &customers), "thresholds")?;
    match args["view"].as_str() {
        Some("list") => check_list(shop, args, &report, &customers),
        _ => check_segments(shop, &report, &customers),
    }
}

/// The threshold of a score is the best value among the customers with a lower score.
fn compute_thresholds(shop: &ReferenceShop, customers: &[ScoredCustomer]) -> Value {
    if customers.is_empty() {
        return Value::Null;
    }
    let [recencies, order_counts, revenues] = [0, 1, 2].map(|index| {
        [2, 3, 4, 5].map(|score| {
            let lower = customers.iter().filter(|customer| customer.scores[index] < score);
            lower.map(|customer| customer.list_values()[index]).max().unwrap()
        })
    });
    json!({
        "scores": [2, 3, 4, 5],
        "recency_days_below": recencies.map(|value| convert_to_json(Some(-value))),
        "orders_above": order_counts.map(|value| convert_to_json(Some(value))),
        "revenue_above": revenues.map(|value| convert_to_json(Some(shop.round_money(value)))),
    })
}

fn sum_figures(shop: &ReferenceShop, customers: &[&ScoredCustomer]) -> Value {
    let intervals = customers.iter().flat_map(|customer| &customer.intervals).collect_vec();
    let mean_interval = Decimal::from(intervals.iter().copied().sum::<i32>()).checked_div(intervals.len().into());
    let round_days = |days: Decimal| days.round_dp_with_strategy(1, RoundingStrategy::MidpointAwayFromZero);
    json!({
        "days_between_orders": convert_to_json(mean_interval.map(round_days)),
        "customers": customers.len(),
        "orders": customers.iter().map(|customer| customer.order_count).sum::<usize>(),
        "revenue": convert_to_json(Some(shop.round_money(customers.iter().map(|customer| customer.revenue).sum()))),
    })
}

fn check_segments(shop: &ReferenceShop, report: &Value, customers: &[ScoredCustomer]) -> TestCaseResult {
    check_equal(&report["totals"], &sum_figures(shop, &customers.iter().collect_vec()), "totals")?;
    let (segments, rows) = (customers.iter().into_group_map_by(|customer| customer.get_segment()), list_rows(report));
    prop_assert_eq!(rows.len(), segments.len());
    for (segment, members) in segments {
        let mut expected = sum_figures(shop, &members);
        expected["segment"] = segment.into();
        check_equal(&json!(rows.iter().find(|row| row["segment"] == segment)), &expected, segment)?;
    }
    let cells = (1..=5).rev().cartesian_product(1..=5).map(|cell @ (recency_score, value_score)| {
        json!({
            "recency_score": recency_score,
            "value_score": value_score,
            "segment": SEGMENTS[recency_score - 1][value_score - 1],
            "customers": customers.iter().filter(|customer| customer.get_grid_cell() == cell).count(),
        })
    });
    check_rows(&report["grid"], &cells.collect_vec())
}

fn check_list(shop: &ReferenceShop, args: &Value, report: &Value, customers: &[ScoredCustomer]) -> TestCaseResult {
    let listed = (customers.iter())
        .filter(|customer| args["segment"].as_str().is_none_or(|segment| customer.get_segment() == segment))
        .filter(|customer| args["min_recency_days"].as_i64().is_none_or(|days| days <= customer.recency_days.into()))
        .sorted_by_key(|customer| (Reverse(customer.revenue), &customer.id))
        .collect_vec();
    check_equal(&report["total_count"], &listed.len().into(), "total_count")?;
    check_equal(&report["totals"], &sum_figures(shop, &listed), "totals")?;
    let rows = select_page(report, args, 50, &listed)?.iter().map(|customer| {
        json!({
            "customer_id": customer.id,
            "recency_days": customer.recency_days,
            "orders": customer.order_count,
            "revenue": convert_to_json(Some(shop.round_money(customer.revenue))),
            "segment": customer.get_segment(),
        })
    });
    check_rows(report, &rows.collect_vec())
}
