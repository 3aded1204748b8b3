//! Every tool gives SQLite's answers on the same data.

use serde_json::json;

use super::server::{NATIVE_TYPES, SERVERS, TEXT_TYPES, iter_small_shops};
use crate::agreement::harness::Harness;
use crate::free_sql::{saved_queries, stored_values};
use crate::presets::{PRESET_CASES, assert_preset_figures};
use crate::support::edge_case_data::{Storage, build_shop_with_storage};
use crate::support::{assert_contains_all, get_repeat_count};
use crate::warehouses::parity::{
    LARGE_RESULT_LIMIT, NOW, assert_same_results, assert_same_sql_rows, build_demo_source, iter_definition_checks,
    list_cases,
};

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn the_demo_shop_gives_the_same_results_in_native_types() {
    let source = build_demo_source();
    for server in SERVERS {
        let shop = server.copy_shop(&source, NATIVE_TYPES).open_shop(LARGE_RESULT_LIMIT);
        assert_same_results(&source, &mut shop.serve_at(&NOW), list_cases());
        assert_same_sql_rows(&source, &mut shop.serve());
        assert_contains_all(
            &shop.run_cli(&["check"]).assert_success(),
            &["orphan rows", "only ever read", "at most 60 s old"],
        );
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn generated_queries_match_the_reference() {
    for (seed, storage) in (50..).zip([Storage::Indexed, Storage::Untyped]) {
        let source = build_shop_with_storage(seed, storage);
        let [mariadb, mysql] = SERVERS.map(|server| server.copy_shop(&source, TEXT_TYPES).open_shop(""));
        let harness = Harness::new(source, seed).add_engine("MariaDB", mariadb, "");
        harness
            .add_engine("MySQL", mysql, "snapshot_mib = 0\n")
            .check_queries(get_repeat_count("AGREEMENT_QUERIES", 150));
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn the_examples_hold() {
    let checks =
        iter_definition_checks().chain(crate::semantic_model::iter_checks()).chain(crate::analyses::iter_checks());
    for (name, check) in
        checks.chain(crate::export::rows::CHECKS).chain(saved_queries::CHECKS).chain(stored_values::CHECKS)
    {
        println!("{name}");
        SERVERS.into_iter().for_each(|server| check(&|source| server.copy_shop(&source, TEXT_TYPES).open_shop("")));
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn each_preset_agrees_with_its_admin_screen() {
    for (server, case) in itertools::iproduct!(SERVERS, &PRESET_CASES) {
        let database = server.create_database(&case.fixture.replace("/*unsigned*/", " UNSIGNED"));
        assert_preset_figures(&database.open_shop(""), case, database.run_sql(case.sales_sql).parse().unwrap());
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_result_says_how_old_its_snapshot_is() {
    for database in iter_small_shops() {
        let shops =
            ["", "snapshot_max_age_seconds = 0", "snapshot_max_age_seconds = 2"].map(|it| database.open_shop(it));
        let [mut cached, mut fresh, mut expiring] = shops.each_ref().map(|shop| shop.serve_at("2026-01-01 12:00"));
        for client in [&mut cached, &mut fresh, &mut expiring] {
            assert_eq!(client.call("sales_summary", json!({}))["data_as_of"], "2026-01-01 12:00");
        }
        database.run_sql("UPDATE order_items SET amount = 1 WHERE order_id = 'O0'");
        let query = "SELECT sum(amount) FROM order_items WHERE order_id = 'O0'";
        assert_eq!(json!([fresh.fetch_revenue(json!({})), fresh.fetch_sql_rows(query)]), json!([8001, [[1]]]));
        crate::support::wait_until("the snapshot expires", || expiring.fetch_revenue(json!({})) == 8001);
        for result in [cached.call("sales_summary", json!({})), cached.run_sql(query).unwrap()] {
            assert!(result["data_as_of"].as_str().unwrap().starts_with("2026-01-01 11:59:"), "{result}");
        }
        assert_eq!(cached.fetch_revenue(json!({})), 10_000);
        assert_eq!(cached.call("get_order", json!({"order_id": "O0"}))["lines"][0]["amount"], 1);
    }
}
