//! One table of cases gives the same results on SQLite, PostgreSQL and the BigQuery emulator.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::{Value, json};

use super::engines::{
    BIGQUERY_TYPES, EMULATOR_TIMEOUTS, NamedCheck, POSTGRES_TYPES, build_emulator_config, build_postgres_url,
    create_bigquery_dataset, create_postgres_database, get_env_var, post_to_emulator, run_emulator_checks, run_psql,
    runs_all_emulator_cases,
};
use crate::agreement::GROUPINGS;
use crate::support::{Client, Shop, assert_contains_all, get_column};

pub const LARGE_RESULT_LIMIT: &str = "max_result_bytes = 5000000\n";
pub const SKIP_UNREADABLE: &str = "[shop]\nskip_unreadable = true";
const ENGINE_SPECIFIC_FIELDS: [&str; 4] = ["data_as_of", "sql", "bytes_billed", "channel_dates"];
const NOTHING_PERSONAL: &str =
    "ALTER TABLE customers DROP name; ALTER TABLE customers DROP email; ALTER TABLE customers DROP phone";

/// Both servers must compare an unfinished period up to the same minute.
pub static NOW: LazyLock<String> = LazyLock::new(|| jiff::Timestamp::now().to_string());

pub fn on_emulator(source: &Shop, types: [&str; 4]) -> Shop {
    let shop = Shop::from_database(create_bigquery_dataset(source, types).into());
    shop.configure(&format!("{LARGE_RESULT_LIMIT}{EMULATOR_TIMEOUTS}{}", build_emulator_config()));
    shop
}

/// With every column as text, and accounts that are fit for free SQL.
pub fn as_text_on_both(source: &Shop) -> [Shop; 2] {
    let postgres = Shop::from_database(
        build_postgres_url("reader", "PGPORT", &create_postgres_database(source, ["text"; 4])).into(),
    );
    source.execute_sql(NOTHING_PERSONAL);
    [postgres, on_emulator(source, ["STRING"; 4])]
}

pub fn build_demo_source() -> Shop {
    let shop = Shop::new_for_import();
    shop.run_cli(&["demo", "--out", "shop.db", "--orders", "1500"]).assert_success();
    shop.execute_sql(
        "UPDATE orders SET channel = NULL WHERE rowid % 31 = 0; UPDATE orders SET channel = '' WHERE rowid % 37 = 0;
         UPDATE orders SET status = 'Completed' WHERE rowid % 11 = 0; UPDATE orders SET status = NULL WHERE rowid % 41 = 0;
         UPDATE orders SET customer_id = '' WHERE rowid % 43 = 0; UPDATE orders SET prefecture = NULL WHERE rowid % 2 = 0;
         UPDATE order_items SET amount = NULL, quantity = 0.5, unit_price = 99.99 WHERE rowid % 7 = 0;
         DELETE FROM order_items WHERE rowid % 53 = 0; DELETE FROM products WHERE product_id = 'P0003';
         UPDATE products SET category = NULL WHERE product_id = 'P0004'; DELETE FROM customers WHERE customer_id = 'C00002';
         UPDATE products SET category = ' ' WHERE product_id = 'P0005'; PRAGMA application_id = 0;
         UPDATE order_items SET amount = 0 WHERE order_id IN (SELECT order_id FROM orders WHERE rowid % 3 = 0 AND status = 'shipped')",
    );
    shop.configure(LARGE_RESULT_LIMIT);
    shop
}

pub fn list_cases() -> Vec<(String, Value)> {
    let questions: Vec<(String, String, Value)> = serde_json::from_str(include_str!("../questions.json")).unwrap();
    let mut cases = questions.into_iter().map(|(_, tool, args)| (tool, args)).collect_vec();
    let of_lines = ["units", "customers", "new_customers", "cancellation_rate", "return_rate"];
    let filters = [
        json!({"channel": "OWN_STORE"}),
        json!({"category": "ギフト"}),
        json!({"product_id": "p0003"}),
        json!({"prefecture": "東京"}),
        json!({"customer_id": "c00002"}),
        json!({"status": "cancelled", "metrics": ["customers"]}),
    ];
    let with = |mut args: Value, more: &Value| {
        args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        args
    };
    for (at, by) in GROUPINGS.into_iter().enumerate() {
        let metrics = [&of_lines[..], if by == "category" { &[] } else { &["shipping_fees", "refunds"] }].concat();
        let (other, compare) = (GROUPINGS[(at + 7) % 16], ["previous_period", "previous_year"][at % 2]);
        let basis = ["completed", "ordered"][at / 2 % 2];
        let summaries = [
            json!({"group_by": by, "metrics": metrics, "period": "last_year", "compare": compare}),
            json!({"group_by": by, "then_by": other, "metrics": of_lines, "period": "last_quarter", "compare": "previous_year", "limit": 4}),
            with(json!({"group_by": by, "metrics": of_lines}), &filters[at % 6]),
        ];
        cases.extend(summaries.map(|args| ("sales_summary".to_owned(), with(args, &json!({"basis": basis})))));
    }
    let today = jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date();
    let overlapping = json!({"date_from": today - jiff::Span::new().days(600), "date_to": today, "compare": "previous_year", "metrics": of_lines});
    cases.push(("sales_summary".to_owned(), overlapping));
    for (filter, sort) in filters.iter().zip(["newest", "oldest", "largest"].into_iter().cycle()) {
        let filter = Value::from_iter(filter.as_object().unwrap().clone().into_iter().take(1));
        cases.push(("search_orders".to_owned(), with(json!({"sort": sort, "offset": 2}), &filter)));
        cases.push((
            "top_products".to_owned(),
            with(json!({"period": "last_year", "sort": "decline", "limit": 50}), &filter),
        ));
    }
    let others = [
        ("search_orders", json!({"period": "last_year", "min_amount": 3000, "max_amount": 4000.5, "is_test": false})),
        ("search_orders", json!({"offset": 99999})),
        ("period_report", json!({"period": "this_week", "basis": "ordered"})),
        ("sales_summary", json!({"period": "last_30_days", "group_by": "week", "compare": "previous_period"})),
        ("get_order", json!({"order_id": "ord-10007"})),
        ("get_order", json!({"order_id": "' OR 1=1 --"})),
        ("period_report", json!({"period": "this_year", "channel": "marketplace_a"})),
        ("sales_summary", json!({"period": "last_month", "group_by": "customer_type", "metrics": of_lines})),
        ("sales_summary", json!({"period": "last_month", "group_by": "status", "then_by": "cohort"})),
        ("period_report", json!({"period": "last_month"})),
        ("sales_summary", json!({"period": "1999"})),
        ("sales_summary", json!({"channel": "nowhere"})),
        ("sales_summary", json!({"customer_id": "nobody"})),
    ];
    cases.extend(others.map(|(tool, args)| (tool.to_owned(), args)));
    cases
}

pub fn assert_same_results(source: &Shop, other: &mut Client, cases: Vec<(String, Value)>) {
    let mut sqlite = source.serve_at(&NOW);
    for (tool, args) in cases {
        let [expected, found] = [&mut sqlite, other].map(|client| {
            let mut answer = client.try_call(&tool, args.clone());
            answer.iter_mut().for_each(|answer| {
                answer.as_object_mut().unwrap().retain(|name, _| !ENGINE_SPECIFIC_FIELDS.contains(&name.as_str()))
            });
            answer
        });
        assert_eq!(found, expected, "{tool} {args}");
    }
}

pub fn assert_same_sql_rows(source: &Shop, other: &mut Client) {
    let mut sqlite = source.serve();
    for query in [
        "SELECT CAST(round(sum(amount)) AS BIGINT) FROM order_items JOIN orders USING (order_id) WHERE is_revenue -- revenue",
        "SELECT count(*), count(DISTINCT o.channel), 'it;s' AS note FROM orders o WHERE ordered_at >= '2026-01-01' AND NOT is_test;",
        "WITH t AS (SELECT c.prefecture AS name, count(*) AS n FROM customers c GROUP BY 1)
         SELECT name, n, rank() OVER (ORDER BY n DESC) FROM t WHERE name IN (SELECT prefecture FROM orders) ORDER BY n DESC, name LIMIT 3",
        "SELECT count(*) FROM orders o WHERE o.is_revenue",
        "SELECT count(*) FROM (SELECT * FROM orders) t WHERE t.is_revenue",
        "SELECT order_id FROM orders WHERE order_id = 'none'",
    ] {
        assert_eq!(other.fetch_sql_rows(query), sqlite.fetch_sql_rows(query), "{query}");
    }
    let cut = other.call("run_sql", json!({"query": "SELECT * FROM customers ORDER BY customer_id"}));
    assert_eq!(
        json!([cut["columns"], cut["row_count"], cut["truncated"]]),
        json!([["customer_id", "prefecture", "signed_up_on"], 200, true])
    );
    assert_contains_all(&other.run_sql("SELECT email FROM customers").unwrap_err(), &["personal data"]);
    assert_contains_all(&other.run_sql("SELECT chanel FROM orders").unwrap_err(), &["channel"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn on_postgres_with_native_types_and_with_text() {
    let source = build_demo_source();
    for (types, stored_zone) in
        [(POSTGRES_TYPES, false), (["timestamp", "float8", "integer", "varchar"], true), (["text"; 4], false)]
    {
        let database = create_postgres_database(&source, types);
        let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
        shop.configure(&format!(
            "{LARGE_RESULT_LIMIT}{}",
            if stored_zone { "[shop]\nstored_timezone = 'UTC'" } else { "" }
        ));
        if stored_zone {
            run_psql(&database, "UPDATE orders SET ordered_at = ordered_at - interval '9 hours'");
        }
        assert_same_results(&source, &mut shop.serve_at(&NOW), list_cases());
        assert_contains_all(
            &shop.run_cli(&["check"]).assert_success(),
            &["orphan rows", "completed", "delete_order (MySQL, PostgreSQL and BigQuery are only ever read)"],
        );
        let restricted = Shop { db: Some(build_postgres_url("reader", "PGPORT", &database).into()), ..shop };
        assert_same_sql_rows(&source, &mut restricted.serve());
    }
}

pub fn iter_definition_checks() -> impl Iterator<Item = &'static NamedCheck> {
    crate::definitions::CHECKS.iter().chain(crate::data_faults::CHECKS)
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_definitions_and_data_faults_hold_on_postgres() {
    let copy_to_postgres = |source: Shop| {
        let database = create_postgres_database(&source, ["text"; 4]);
        Shop::from_database(build_postgres_url("reader", "PGPORT", &database).into())
    };
    iter_definition_checks().for_each(|(_, check)| check(&copy_to_postgres));
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_definitions_and_data_faults_hold_on_bigquery() {
    let copy_to_emulator = |source: Shop| {
        source.execute_sql(NOTHING_PERSONAL);
        // Parsing text makes the statements that attribute faults too long for the emulator to translate quickly.
        let types = if runs_all_emulator_cases() { ["STRING"; 4] } else { BIGQUERY_TYPES };
        let mut shop = on_emulator(&source, types);
        shop.extra_config = build_emulator_config();
        shop
    };
    let names = ["unpriced_open_orders_are_left_out_and_noted"];
    run_emulator_checks(iter_definition_checks(), &names, &copy_to_emulator);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_blank_customer_id_is_a_guests_in_a_type_that_an_extension_adds() {
    let source = build_demo_source();
    let database = create_postgres_database(&source, POSTGRES_TYPES);
    run_psql(&database, "CREATE EXTENSION citext; ALTER TABLE orders ALTER customer_id TYPE citext");
    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
    shop.configure(LARGE_RESULT_LIMIT);
    let case = |by| ("sales_summary".to_owned(), json!({"group_by": by, "metrics": ["customers", "new_customers"]}));
    assert_same_results(&source, &mut shop.serve_at(&NOW), ["year", "cohort", "customer_type"].map(case).into());
}

#[test]
#[ignore = "needs tests/engines/run"]
fn an_order_with_no_time_is_refused_or_left_out_alike_by_every_kind_of_statement() {
    let (source, id) =
        (build_demo_source(), "(SELECT min(order_id) FROM orders WHERE status = 'completed' AND NOT is_test)");
    let database = create_postgres_database(&source, POSTGRES_TYPES);
    source.execute_sql(&format!("UPDATE orders SET ordered_at = '' WHERE order_id = {id}"));
    run_psql(&database, &format!("UPDATE orders SET ordered_at = NULL WHERE order_id = {id}"));
    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
    let cases = [
        ("top_products", json!({"period": "last_month"})),
        ("period_report", json!({"period": "last_month"})),
        ("sales_summary", json!({"period": "last_month", "group_by": "channel", "metrics": ["customers"]})),
        ("sales_summary", json!({"period": "last_month", "group_by": "category"})),
        ("sales_summary", json!({"period": "last_month", "group_by": "customer", "then_by": "week"})),
        ("search_orders", json!({"period": "last_month"})),
    ];
    for skips in [false, true] {
        [&source, &shop]
            .iter()
            .for_each(|shop| shop.configure(&format!("{LARGE_RESULT_LIMIT}[shop]\nskip_unreadable = {skips}")));
        let mut client = shop.serve_at(&NOW);
        for (tool, args) in &cases {
            assert_eq!(client.try_call(tool, args.clone()).is_ok(), skips, "{tool} {args}");
        }
        assert_same_results(
            &source,
            &mut client,
            cases.iter().map(|(tool, args)| (tool.to_string(), args.clone())).collect(),
        );
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn each_spelling_of_a_time_is_the_same_moment() {
    let source = Shop::new_small();
    let clocks = ["T14:05", " 14:05:00", "T14:05:00.000"];
    let zones = ["Z", " Z", "UTC", " UTC", "+00", " +0000", "-00:00"];
    let of_utc = clocks.iter().cartesian_product(zones).map(|(clock, zone)| format!("2024-03-09{clock}{zone}"));
    let others = ["2024/3/9 23:05", "2024-03-09 23:05:00 +0900", "2024/03/09 9:05 -05:00", "2024-03-09T19:35+0530"];
    let times = of_utc.chain(others.map(String::from)).collect_vec();
    for time in &times {
        source.execute_sql(&format!("INSERT INTO orders (order_id, ordered_at) VALUES ('at {time}', '{time}')"));
    }
    for shop in as_text_on_both(&source) {
        let page = shop.serve().call("search_orders", json!({"period": "2024", "limit": 50}));
        assert_eq!(get_column(&page, "ordered_at"), json!(vec!["2024-03-09 23:05"; times.len()]));
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_products_unreadable_price_refuses_the_free_sql_that_reads_it_and_no_other() {
    let source = Shop::new_small();
    source.execute_sql("INSERT INTO products (product_id, unit_price) VALUES ('OPEN', 'オープン価格')");
    let [postgres, bigquery] = as_text_on_both(&source);
    for shop in [&source, &postgres, &bigquery] {
        let mut client = shop.serve();
        for query in [
            "SELECT avg(unit_price) FROM products",
            "SELECT * FROM products",
            "SELECT sum(t.price) FROM (SELECT p.unit_price AS price FROM products p) t",
        ] {
            assert_contains_all(&client.run_sql(query).unwrap_err(), &["products.unit_price", "OPEN"]);
        }
        for query in [
            "SELECT count(unit_price) FROM order_items",
            "SELECT count(i.unit_price), count(amount) FROM order_items i JOIN products p USING (product_id)",
        ] {
            assert_eq!(client.fetch_sql_rows(query), source.serve().fetch_sql_rows(query), "{query}");
        }
    }
    for query in
        ["SELECT sum(p.d) FROM products p (a, b, c, d)", "SELECT count(*) FROM order_items NATURAL JOIN products"]
    {
        assert_contains_all(&postgres.serve().run_sql(query).unwrap_err(), &["products.unit_price"]);
    }
    postgres.configure("[shop]\nskip_unreadable = true");
    let answer = postgres.serve().call("run_sql", json!({"query": "SELECT avg(unit_price) FROM products"}));
    assert_contains_all(&answer["notes"].to_string(), &["products.unit_price", "NULL"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn on_the_bigquery_emulator() {
    let source = build_demo_source();
    let shop = on_emulator(&source, BIGQUERY_TYPES);
    // The stride shares no factor with the cycles in `cases`.
    let stride = if runs_all_emulator_cases() { 1 } else { 7 };
    assert_same_results(&source, &mut shop.serve_at(&NOW), list_cases().into_iter().step_by(stride).collect());
    assert_contains_all(&shop.serve().run_sql("SELECT 1").unwrap_err(), &["Free SQL is off"]);
    assert_contains_all(
        &shop.run_cli(&["check"]).assert_success(),
        &["can read customers.email", "CREATE VIEW", "orphan rows"],
    );

    source.execute_sql(NOTHING_PERSONAL);
    let shop = on_emulator(&source, BIGQUERY_TYPES);
    let mut client = shop.serve();
    assert_same_sql_rows(&source, &mut client);
    // The emulator would carry this out even in a dry run.
    client.run_sql("SELECT 1; DELETE FROM orders WHERE TRUE").unwrap_err();
    assert_eq!(
        client.fetch_sql_rows(
            r"SELECT count(*), 'a\', b --', DATE_TRUNC(DATE '2025-06-15', MONTH) = DATE '2025-06-01' FROM orders"
        ),
        json!([[1500, "a', b --", true]])
    );
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_thelook_example_runs_on_tables_of_its_shape() {
    let dataset = format!("look_{}", fastrand::u64(..));
    post_to_emulator("datasets", json!({"datasetReference": {"projectId": "test", "datasetId": dataset}}));
    for (table, select) in [
        (
            "orders",
            "1 AS order_id, 7 AS user_id, 'Complete' AS status, TIMESTAMP '2025-06-01 10:00:00+00' AS created_at",
        ),
        (
            "order_items",
            "1 AS id, 1 AS order_id, 5 AS product_id, CAST(19.99 AS FLOAT64) AS sale_price UNION ALL SELECT 2, 1, 5, 19.99",
        ),
        (
            "users",
            "7 AS id, 'Ohio' AS state, 'Search' AS traffic_source, TIMESTAMP '2025-01-01 10:00:00+00' AS created_at",
        ),
        ("products", "5 AS id, 'Cap' AS name, 'Hats' AS category, CAST(19.99 AS FLOAT64) AS retail_price"),
    ] {
        post_to_emulator(
            "queries",
            json!({"useLegacySql": false, "query": format!("CREATE TABLE `test.{dataset}.{table}` AS SELECT {select}")}),
        );
    }
    let shop = Shop::from_database(format!("bigquery://test/{dataset}").into());
    let config = include_str!("../../../data/configs/thelook_ecommerce.toml")
        .replace("bigquery-public-data.thelook_ecommerce", &format!("test.{dataset}"));
    shop.write_home_file(
        "config.toml",
        &format!("{config}\nmax_gib_per_day = 1000000\nendpoint = '{}'", get_env_var("TEST_BIGQUERY")),
    );
    let summary = shop
        .serve()
        .call("sales_summary", json!({"group_by": "category", "then_by": "prefecture", "metrics": ["units"]}));
    assert_eq!(summary["rows"], json!([["Hats", "Ohio", 1, 39.98, 39.98, 2]]));
}
