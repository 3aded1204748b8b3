//! The snapshot, direct reads of the database and the reference implementation agree on generated declarations, data
//! and queries. `AGREEMENT_SHOPS` and `AGREEMENT_QUERIES` raise the case counts.

mod abc;
mod affinity;
mod cohorts;
mod figures;
pub mod harness;
mod period;
mod products;
mod queries;
mod rfm;
mod search;
mod summary;
mod tables;

use std::collections::BTreeMap;

use harness::Harness;
use itertools::Itertools;
use serde_json::json;

use crate::support::declarations::Declarations;
use crate::support::edge_case_data::{ORDER_COUNT, build_shop};
use crate::support::{Shop, get_repeat_count};

/// The groupings that need no optional column and no other argument.
pub const GROUPINGS: [&str; 16] = [
    "day",
    "week",
    "month",
    "quarter",
    "year",
    "fiscal_quarter",
    "fiscal_year",
    "weekday",
    "hour",
    "channel",
    "category",
    "prefecture",
    "status",
    "customer",
    "customer_type",
    "cohort",
];

#[test]
fn generated_queries_match_the_reference() {
    for seed in 0..get_repeat_count("AGREEMENT_SHOPS", 4) {
        let mut harness = Harness::new(build_shop(seed), seed).with_direct_reads();
        harness.check_queries(get_repeat_count("AGREEMENT_QUERIES", 220));
        harness.call_engines("describe_schema", &json!({})).unwrap();
    }
}

#[test]
#[ignore = "needs a database in the base schema, named by INDEPENDENT_SHOP"]
fn results_match_on_a_shop_made_elsewhere() {
    let source = Shop::from_database(std::env::var("INDEPENDENT_SHOP").unwrap().into());
    Harness::with_declarations(source, Declarations::default(), 1).with_direct_reads().check_queries(500);
}

#[test]
fn results_match_after_external_commits_and_a_replaced_file() {
    for (seed, journal_mode) in [(10, "DELETE"), (12, "WAL"), (13, "WAL")] {
        let source = build_shop(seed);
        source.execute_sql(&format!("PRAGMA journal_mode = {journal_mode}"));
        let mut harness = Harness::new(source, seed).with_direct_reads();
        let writer = harness.source.connect();
        for remainder in 0..3 {
            harness.load_snapshot();
            writer.execute("UPDATE order_items SET quantity = quantity + 2 WHERE rowid % 3 = ?", [remainder]).unwrap();
            writer.execute("UPDATE orders SET points_used = points_used + 1 WHERE rowid % 3 = ?", [remainder]).unwrap();
            harness.check_queries(10);
        }
        writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        drop(writer);
        harness.load_snapshot();
        std::fs::rename(build_shop(seed + 100).db.as_ref().unwrap(), harness.source.get_path("shop.db")).unwrap();
        harness.check_queries(16);
    }
}

#[test]
fn results_match_after_a_delete_and_a_restore() {
    for (seed, journal_mode) in [(20, "DELETE"), (21, "WAL")] {
        let source = build_shop(seed);
        source.execute_sql(&format!("PRAGMA journal_mode = {journal_mode}"));
        let mut harness = Harness::new(source, seed).with_direct_reads();
        let order_ids = (0..ORDER_COUNT).step_by(25).map(|id| id.to_string()).collect_vec();
        harness.load_snapshot();
        for order_id in &order_ids {
            harness.get_snapshot_server().1.delete_order(order_id).unwrap();
        }
        harness.check_queries(14);
        harness.load_snapshot();
        for order_id in &order_ids {
            harness.get_snapshot_server().0.run_cli(&["restore", order_id]).assert_success();
        }
        harness.check_queries(14);
    }
}

#[test]
fn months_add_up_to_their_year() {
    assert_months_add_up(&build_shop(6));
}

/// Checks the additive metrics of 2025, on both bases and under every second grouping.
pub fn assert_months_add_up(shop: &Shop) {
    shop.configure("max_result_bytes = 50000000");
    let mut client = shop.serve();
    let other_groupings = GROUPINGS.into_iter().filter(|name| !["month", "year"].contains(name));
    for (then_by, basis) in other_groupings.cartesian_product(["completed", "ordered"]) {
        let metrics = &["units", "shipping_fees", "refunds"][..if then_by == "category" { 1 } else { 3 }];
        let [months, year] = ["month", "year"].map(|group_by| {
            let args = json!({
                "period": "2025", "group_by": group_by, "then_by": then_by, "basis": basis, "metrics": metrics, "limit": 500,
            });
            let mut sums = BTreeMap::<(String, &str), f64>::new();
            for row in figures::list_rows(&client.call("sales_summary", args)) {
                for &metric in ["orders", "revenue"].iter().chain(metrics) {
                    *sums.entry((row[then_by].to_string(), metric)).or_default() += row[metric].as_f64().unwrap();
                }
            }
            sums
        });
        assert!(year.values().any(|&sum| sum > 0.0) && months.keys().eq(year.keys()), "{then_by} {basis}");
        for (key, sum) in &months {
            // Each month's money is rounded to the yen.
            let tolerance = if ["orders", "units"].contains(&key.1) { 1e-6 } else { 6.0 };
            assert!((sum - year[key]).abs() <= tolerance, "{key:?} by {then_by} {basis}: {sum} and {}", year[key]);
        }
    }
}
