//! Invalid data, and data that changes after it was checked, give the same outcomes on PostgreSQL as on SQLite.

use serde_json::{Value, json};

use super::engines::{POSTGRES_TYPES, build_postgres_url, create_postgres_database, run_psql};
use super::parity::{NOW, SKIP_UNREADABLE, as_text_on_both, assert_same_results};
use crate::support::{Shop, assert_contains_all};

/// Serves `source` from PostgreSQL with the same `config`, and compares the outcomes. Returns which cases succeeded.
fn compare_on_postgres(source: &Shop, database: &str, config: &str, cases: &[(&str, Value)]) -> Vec<bool> {
    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", database).into());
    [source, &shop].iter().for_each(|shop| shop.configure(config));
    let mut client = shop.serve_at(&NOW);
    assert_same_results(
        source,
        &mut client,
        cases.iter().map(|(tool, args)| (tool.to_string(), args.clone())).collect(),
    );
    cases.iter().map(|(tool, args)| client.try_call(tool, args.clone()).is_ok()).collect()
}

#[test]
#[ignore = "needs tests/engines/run"]
fn an_undated_cancelled_order_fails_only_the_queries_that_take_it() {
    let source = Shop::new_small();
    let databases = [POSTGRES_TYPES, ["text"; 4]].map(|types| create_postgres_database(&source, types));
    source.execute_sql("UPDATE orders SET ordered_at = '' WHERE order_id = 'O4'");
    let cases = [
        ("sales_summary", json!({"period": "2025-06", "status": "completed", "metrics": ["new_customers"]})),
        ("sales_summary", json!({"period": "2025-06", "channel": "web", "group_by": "customer_type"})),
        ("sales_summary", json!({"period": "2025-06", "metrics": ["cancellation_rate"]})),
        ("search_orders", json!({"period": "2025-06"})),
    ];
    for database in databases {
        run_psql(&database, "UPDATE orders SET ordered_at = NULL WHERE order_id = 'O4'");
        assert_eq!(compare_on_postgres(&source, &database, "", &cases), [true, true, false, false]);
        assert_eq!(compare_on_postgres(&source, &database, SKIP_UNREADABLE, &cases), [true; 4]);
        compare_on_postgres(&source, &database, "", &[("sales_summary", json!({"group_by": "cohort"}))]);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_blank_order_id_is_a_fault() {
    for blank in ["", " ", "\t"] {
        let source = Shop::new_small_with(&format!("UPDATE orders SET order_id = '{blank}' WHERE order_id = 'O2'"));
        let database = create_postgres_database(&source, POSTGRES_TYPES);
        let cases = [
            ("sales_summary", json!({"period": "2025-05"})),
            ("sales_summary", json!({"period": "2025-06", "metrics": ["customers"]})),
            ("top_products", json!({"period": "2025-06"})),
            ("search_orders", json!({"period": "2025-06"})),
        ];
        assert_eq!(compare_on_postgres(&source, &database, "", &cases), [true, false, false, false]);
        assert_eq!(compare_on_postgres(&source, &database, SKIP_UNREADABLE, &cases), [true; 4]);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn yen_text_is_parsed_only_in_a_yen_shop() {
    let changes = [
        "UPDATE order_items SET unit_price = '¥1,980' WHERE order_item_id = 'L1'",
        "UPDATE order_items SET amount = '1,980円' WHERE order_item_id = 'L2'",
        "UPDATE orders SET shipping_fee = '￥１，９８０' WHERE order_id = 'O1'",
    ];
    let cases = [
        ("sales_summary", json!({"period": "2025-06-01", "metrics": ["shipping_fees"]})),
        ("search_orders", json!({"sort": "largest"})),
        ("get_order", json!({"order_id": "O1"})),
    ];
    // Each is tested alone, since an error may name any of an order's invalid columns. A search reads no shipping fee
    // to sort.
    for (change, is_searchable) in changes.into_iter().zip([false, false, true]) {
        let source = Shop::new_small_with(change);
        let database = create_postgres_database(&source, ["text"; 4]);
        let outcomes = compare_on_postgres(&source, &database, "[shop]\ncurrency = 'USD'", &cases);
        assert_eq!(outcomes, [false, is_searchable, false], "{change}");
    }
    let source = Shop::new_small_with(&changes.join(";"));
    let database = create_postgres_database(&source, ["text"; 4]);
    assert_eq!(compare_on_postgres(&source, &database, "", &cases), [true; 3]);
    for shop in as_text_on_both(&source) {
        assert_eq!(shop.serve().fetch_revenue(json!({"period": "2025-06-01"})), 3960);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn spellings_that_appear_after_the_metadata_was_cached_are_not_missed() {
    let insert = "INSERT INTO products VALUES ('P4', 'Mug', 'ＫＩＴＣＨＥＮ', 1);
        INSERT INTO orders (order_id, ordered_at, customer_id, channel, status)
        VALUES ('N1', '2025-06-02 10:00', 'C00012', 'ＷＥＢ ', 'completed'), ('N2', '2025-06-03 10:00', 'C9', 'webshop', 'ＣＯＭＰＬＥＴＥＤ');
        INSERT INTO order_items VALUES ('M1', 'N1', 'P4', 1, 7, NULL), ('M2', 'N1', 'P3', 1, 9, NULL), ('M3', 'N2', 'P1', 1, 5, NULL)";
    let metrics = ["customers", "median_order_value"];
    for args in [
        json!({"channel": "web"}),
        json!({"category": "kitchen"}),
        json!({"where": [{"field": "channel", "op": "contains", "values": ["web"]}]}),
        json!({"where": [{"field": "channel", "op": "not_in", "values": ["web"]}]}),
        json!({"group_by": "channel", "metrics": metrics}),
        json!({"group_by": "category", "metrics": metrics}),
    ] {
        let source = Shop::new_small();
        let database = create_postgres_database(&source, POSTGRES_TYPES);
        let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
        let mut client = shop.serve_at(&NOW);
        let before = client.call("sales_summary", args.clone());
        source.execute_sql(insert);
        run_psql(&database, insert);
        assert_same_results(&source, &mut client, vec![("sales_summary".to_owned(), args.clone())]);
        assert_ne!(client.call("sales_summary", args)["totals"], before["totals"]);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_boolean_column_is_a_label_but_not_a_number() {
    let source = Shop::new_small_with("ALTER TABLE orders ADD gift INTEGER; UPDATE orders SET gift = channel = 'web'");
    let database = create_postgres_database(&source, POSTGRES_TYPES);
    run_psql(&database, "ALTER TABLE orders ALTER gift TYPE boolean USING gift = '1'");
    let cases = [
        ("sales_summary", json!({"group_by": "gift", "metrics": ["customers"]})),
        ("search_orders", json!({"where": [{"field": "gift", "values": ["1"]}]})),
    ];
    assert_eq!(compare_on_postgres(&source, &database, "[dimensions.gift]\ncolumn = 'orders.gift'", &cases), [true; 2]);

    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
    for column in ["orders.gift", "orders.absent"] {
        shop.configure(&format!("[metrics.gifts]\nsum = '{column}'\nunit = 'number'"));
        assert_contains_all(&shop.run_cli(&[]).assert_failure(), &["metrics.gifts", column]);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn an_invalid_time_with_a_leading_date_affects_only_the_days_around_it() {
    // The second date is after every other order.
    for (date, next_day, later_day) in
        [("2025-06-15", "2025-06-16", "2025-06-17"), ("2025-11-15", "2025-11-16", "2025-11-17")]
    {
        let source =
            Shop::new_small_with(&format!("UPDATE orders SET ordered_at = '{date} 25:61' WHERE order_id = 'O2'"));
        let database = create_postgres_database(&source, ["text"; 4]);
        let cases = [
            ("sales_summary", json!({"period": "2025-05"})),
            ("sales_summary", json!({"period": later_day})),
            ("search_orders", json!({"period": "2025-05"})),
            ("sales_summary", json!({"period": next_day})),
            ("search_orders", json!({"period": date})),
            ("sales_summary", json!({"group_by": "month"})),
        ];
        assert_eq!(compare_on_postgres(&source, &database, "", &cases), [true, true, true, false, false, false]);
        assert_eq!(compare_on_postgres(&source, &database, SKIP_UNREADABLE, &cases), [true; 6]);
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn faults_that_appear_after_the_metadata_was_cached_are_not_missed() {
    let june = json!({"period": "2025-06"});
    for (change, args) in [
        ("INSERT INTO orders (order_id, ordered_at, status) VALUES ('O1', '2025-05-21 10:00', 'completed')", &june),
        ("UPDATE order_items SET order_id = 'o1' WHERE order_item_id = 'L1'", &june),
        ("DELETE FROM order_items WHERE order_id = 'O2'", &june),
        (
            "INSERT INTO order_items (order_item_id, order_id, product_id, quantity) VALUES ('M1', 'O1', 'P9', 1)",
            &json!({"product_id": "P1", "group_by": "order_value_band", "band_width": 1000}),
        ),
    ] {
        let source = Shop::new_small_with(
            "CREATE TABLE copy AS SELECT * FROM orders; DROP TABLE orders; ALTER TABLE copy RENAME TO orders",
        );
        let database = create_postgres_database(&source, POSTGRES_TYPES);
        let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
        let mut client = shop.serve_at(&NOW);
        let before = client.call("sales_summary", args.clone());
        source.execute_sql(change);
        run_psql(&database, change);
        assert_same_results(&source, &mut client, vec![("sales_summary".to_owned(), args.clone())]);
        assert_ne!(client.try_call("sales_summary", args.clone()), Ok(before), "{change}");
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_large_database_notes_stale_checks_and_still_finds_new_spellings() {
    let database = create_postgres_database(&Shop::new_small(), POSTGRES_TYPES);
    run_psql(
        &database,
        "INSERT INTO orders (order_id, ordered_at, status)
         SELECT 'X' || n, '2024-01-01 10:00', 'cancelled' FROM generate_series(1, 100000) AS n; ANALYZE",
    );
    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
    let (mut client, args) = (shop.serve(), json!({"period": "2025-06", "channel": "web"}));
    let before = client.call("sales_summary", args.clone());
    assert!(!before["notes"].to_string().contains("has changed since"), "{before}");
    run_psql(&database, "UPDATE orders SET channel = 'ＷＥＢ ', status = 'ＣＯＭＰＬＥＴＥＤ' WHERE order_id = 'O1'");
    let after = client.call("sales_summary", args);
    assert_eq!(after["totals"], before["totals"]);
    assert_contains_all(&after["notes"].to_string(), &["has changed since"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn an_invalid_date_field_after_the_last_order_fails_an_open_period() {
    let source = Shop::new_small_with(
        "ALTER TABLE orders ADD shipped_at TEXT;
         UPDATE orders SET shipped_at = iif(order_id = 'O2', '2025-11-15 25:61', ordered_at)",
    );
    let database = create_postgres_database(&source, ["text"; 4]);
    let cases = [
        ("sales_summary", json!({"date_field": "shipped_at", "period": "2025-06"})),
        ("sales_summary", json!({"date_field": "shipped_at", "date_to": "2025-10-31"})),
        ("sales_summary", json!({"date_field": "shipped_at"})),
        ("search_orders", json!({"date_field": "shipped_at", "date_from": "2025-06-01"})),
    ];
    let config = "[shop]\nextra_columns = ['orders.shipped_at']";
    assert_eq!(compare_on_postgres(&source, &database, config, &cases), [true, true, false, false]);
}
