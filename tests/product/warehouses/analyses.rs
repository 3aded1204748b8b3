//! The analyses and CSV export on PostgreSQL and the BigQuery emulator.

use serde_json::json;

use super::engines::{BIGQUERY_TYPES, EMULATOR_TIMEOUTS};
use super::semantic_model::{TEXT, copy_to_emulator, copy_to_postgres};
use crate::agreement::harness::Harness;
use crate::support::edge_case_data::{Storage, build_shop_with_storage};

#[test]
#[ignore = "needs tests/engines/run"]
fn analyses_match_the_reference_on_bigquery() {
    let source = build_shop_with_storage(41, Storage::Typed);
    let emulator = copy_to_emulator(&source, BIGQUERY_TYPES);
    // The emulator takes about ten seconds for a call, so there is one for each kind of statement.
    Harness::new(source, 41).add_engine("BigQuery", emulator, EMULATOR_TIMEOUTS).check_calls([
        ("customer_report", json!({"basis": "ordered", "group_by": "first_channel", "within_days": 90})),
        ("customer_report", json!({"basis": "completed", "view": "retention", "channel": "web"})),
        ("customer_report", json!({"basis": "ordered", "view": "list", "min_recency_days": 30})),
        ("product_affinity", json!({"basis": "ordered", "sort": "lift", "min_orders": 2})),
    ]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn examples_hold_on_postgres() {
    for (name, check) in crate::analyses::iter_checks().chain(crate::export::rows::CHECKS) {
        println!("{name}");
        check(&|source| copy_to_postgres(&source, TEXT));
    }
}
