//! The agreement property and the examples of the semantic model, on PostgreSQL and the BigQuery emulator.

use super::engines::{
    BIGQUERY_TYPES, EMULATOR_TIMEOUTS, POSTGRES_TYPES, build_emulator_config, build_postgres_url,
    create_bigquery_dataset, create_postgres_database, run_emulator_checks,
};
use crate::agreement::assert_months_add_up;
use crate::agreement::harness::Harness;
use crate::free_sql::{saved_queries, stored_values};
use crate::semantic_model::iter_checks;
use crate::support::edge_case_data::{Storage, build_shop_with_storage};
use crate::support::{Shop, get_repeat_count};

pub const TEXT: [&str; 4] = ["text"; 4];

pub fn copy_to_postgres(source: &Shop, types: [&str; 4]) -> Shop {
    Shop::from_database(build_postgres_url("reader", "PGPORT", &create_postgres_database(source, types)).into())
}

/// Drops the personal columns of `source` first, since `run_sql` is off for an account that can read them.
pub fn copy_to_emulator(source: &Shop, types: [&str; 4]) -> Shop {
    source.execute_sql(
        "ALTER TABLE customers DROP name; ALTER TABLE customers DROP email; ALTER TABLE customers DROP phone",
    );
    let mut shop = Shop::from_database(create_bigquery_dataset(source, types).into());
    shop.extra_config = build_emulator_config();
    shop.configure("");
    shop
}

#[test]
#[ignore = "needs tests/engines/run"]
fn generated_queries_match_the_reference_on_postgres() {
    let variants = [(Storage::Typed, POSTGRES_TYPES), (Storage::Indexed, TEXT), (Storage::Untyped, TEXT)];
    for (seed, (storage, types)) in (30..30 + get_repeat_count("AGREEMENT_SHOPS", 3)).zip(variants.into_iter().cycle())
    {
        let source = build_shop_with_storage(seed, storage);
        // `get_order` is compared too, so the account must be able to read the personal columns.
        let postgres = Shop::from_database(
            build_postgres_url("postgres", "PGPORT", &create_postgres_database(&source, types)).into(),
        );
        assert_months_add_up(&postgres);
        let mut harness = Harness::new(source, seed).add_engine("PostgreSQL", postgres, "");
        harness.check_queries(get_repeat_count("AGREEMENT_QUERIES", 220));
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn generated_queries_match_the_reference_on_bigquery() {
    let source = build_shop_with_storage(40, Storage::Typed);
    let emulator = copy_to_emulator(&source, BIGQUERY_TYPES);
    Harness::new(source, 40)
        .add_engine("BigQuery", emulator, EMULATOR_TIMEOUTS)
        .check_queries(get_repeat_count("EMULATOR_QUERIES", 6));
}

#[test]
#[ignore = "needs tests/engines/run"]
fn examples_hold_on_postgres() {
    for (_, check) in iter_checks() {
        check(&|source| copy_to_postgres(&source, POSTGRES_TYPES));
        check(&|source| copy_to_postgres(&source, TEXT));
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn free_sql_examples_hold_on_both_engines() {
    for (name, check) in saved_queries::CHECKS.iter().chain(stored_values::CHECKS) {
        println!("{name}");
        check(&|source| copy_to_postgres(&source, POSTGRES_TYPES));
        check(&|source| copy_to_emulator(&source, BIGQUERY_TYPES));
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn examples_hold_on_bigquery() {
    let names = [
        "dimensions_of_each_table_group_and_filter",
        "metrics_of_each_kind_aggregate_and_sort",
        "declarations_appear_in_schemas_and_check",
        "declared_columns_appear_in_get_order_and_run_sql",
    ];
    run_emulator_checks(iter_checks(), &names, &|source| copy_to_emulator(&source, BIGQUERY_TYPES));
}
