//! What `run_sql` runs, what it refuses, and how it says so.

use std::fs;

use serde_json::json;

use crate::support::{Shop, assert_contains_all, assert_no_personal_data, edge_case_data};

const COUNT_TO: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <";

#[test]
fn values_are_returned_exactly() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    assert_eq!(
        client.fetch_sql_rows("SELECT 9007199254740993, 9007199254740991, -9223372036854775808, 9e999"),
        json!([["9007199254740993", 9_007_199_254_740_991_i64, "-9223372036854775808", "Infinity"]])
    );
    assert_eq!(
        client.fetch_sql_rows("SELECT x'00FF10', '0120', 'null'"),
        json!([[{"type": "blob", "bytes": 3, "hex": "00FF10"}, "0120", "null"]])
    );
    let text = client.run_sql("SELECT '髙﨑 𠮷野家 🍣' AS 商品名, CAST(x'82A0' AS TEXT)").unwrap();
    assert_eq!(
        json!([text["columns"][0], text["rows"][0]]),
        json!(["商品名", ["髙﨑 𠮷野家 🍣", {"type": "invalid_utf8", "bytes": 2, "hex": "82A0"}]])
    );
    let twins = client
        .run_sql("SELECT i.unit_price, p.unit_price FROM order_items i JOIN products p USING (product_id)")
        .unwrap();
    assert_eq!(twins["columns"], json!(["unit_price", "unit_price"]));
    assert_eq!(
        client.run_sql("SELECT order_id FROM orders WHERE 0").unwrap(),
        json!({"columns": ["order_id"], "rows": [], "truncated": false, "row_count": 0})
    );
    assert_eq!(
        client.run_sql("SELECT * FROM customers").unwrap()["columns"],
        json!(["customer_id", "prefecture", "signed_up_on"])
    );
}

#[test]
fn ordinary_sql_is_accepted() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (query, value) in [
        ("-- comment\nSELECT 1", json!(1)),
        ("/* a; b */ SELECT 1; -- done", json!(1)),
        ("SELECT ';' || 'DROP' AS \"delete\"", json!(";DROP")),
        (&format!("{COUNT_TO} 5) SELECT count(*) FROM n"), json!(5)),
        ("WITH x AS MATERIALIZED (SELECT * FROM main.orders) SELECT count(*) FROM x", json!(6)),
        (
            "SELECT sum(amount) OVER (ORDER BY order_item_id) FROM order_items ORDER BY order_item_id LIMIT 1 OFFSET 1",
            json!(3000),
        ),
        ("SELECT sum(value) + ('{\"a\": 4}' ->> 'a') FROM json_each('[1, 2]')", json!(7)),
        ("SELECT sqrt(4) + pow(2, 3) + floor(1.5) + ceil(3) + log(100) + log(2, 8) + mod(7, 4) + ln(1)", json!(22.0)),
        ("SELECT coalesce(sqrt(-1), ln(0), sqrt('x'), median(NULL))", json!(null)),
        ("SELECT median(amount) FROM order_items", json!(2000.0)),
        (
            "SELECT percentile(value, 25) + percentile_disc(value, 0.5) + var_pop(value) FROM json_each('[1, 2, 3, 4]')",
            json!(5.0),
        ),
        ("SELECT stddev(value) FROM json_each('[2, 4, 6]')", json!(2.0)),
        (
            "SELECT median(value) OVER (ORDER BY key ROWS 1 PRECEDING) FROM json_each('[9, 1, 2]') LIMIT 1 OFFSET 2",
            json!(1.5),
        ),
        ("SELECT strftime('%Y-%m', max(ordered_at), '+1 day') FROM orders WHERE channel LIKE 'w%'", json!("2025-07")),
        ("VALUES (3)", json!(3)),
        ("select COUNT(*) n from Orders o;", json!(6)),
        ("SELECT count(*) + 1 FROM orders", json!(7)),
        ("SELECT count(*) FROM orders a, orders b", json!(36)),
        ("SELECT count(*) FROM orders WHERE order_id > 'O3'", json!(2)),
        ("SELECT count(*) FILTER (WHERE 0) FROM orders", json!(0)),
    ] {
        assert_eq!(client.fetch_sql_rows(query), json!([[value]]), "{query}");
    }
}

#[test]
fn results_are_truncated_at_the_row_and_byte_limits() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (count, max_rows, rows, truncated) in
        [(200, None, 200, false), (201, None, 200, true), (201, Some(9999), 200, true), (9, Some(3), 3, true)]
    {
        let answer = client
            .call("run_sql", json!({"query": format!("{COUNT_TO} {count}) SELECT i FROM n"), "max_rows": max_rows}));
        assert_eq!(json!([answer["row_count"], answer["truncated"]]), json!([rows, truncated]));
    }
    assert_contains_all(
        &client.run_sql("SELECT order_id, hex(zeroblob(500000)) FROM orders").unwrap_err(),
        &["40000 bytes"],
    );
    let cut = client.run_sql("SELECT order_id, zeroblob(5000) FROM orders").unwrap();
    assert!(
        cut.to_string().len() <= 40_000 && cut["truncated"] == true && cut["row_count"] == 3,
        "{}",
        cut["row_count"]
    );
    assert_contains_all(&cut["notes"].to_string(), &["cut"]);
    assert_contains_all(
        &client.run_sql(&format!("SELECT 1{}", " ".repeat(20_000) + "+ 1")).unwrap_err(),
        &["20000 characters"],
    );
    assert_contains_all(&client.run_sql(&format!("SELECT 1{}", "+1".repeat(9000))).unwrap_err(), &["too large"]);
    client.run_sql(&format!("SELECT {}1{}", "(".repeat(9000), ")".repeat(9000))).unwrap_err();
}

#[test]
fn nothing_is_written_and_no_setting_is_kept() {
    let shop = Shop::new_small();
    let before = fs::read(shop.get_path("shop.db")).unwrap();
    let mut client = shop.serve();
    assert_contains_all(&client.run_sql("SELECT 1; SELECT 2").unwrap_err(), &["One statement only"]);
    for query in [
        "WITH x AS (SELECT 1) DELETE FROM orders",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS o",
        "DROP TABLE orders",
        "INSERT INTO orders (order_id) VALUES ('x') RETURNING order_id",
        "CREATE TEMP TABLE orders AS SELECT 1",
        "SELECT 1; PRAGMA case_sensitive_like = 1",
        "PRAGMA hard_heap_limit = 0",
        "BEGIN",
        "EXPLAIN SELECT * FROM orders",
    ] {
        assert_contains_all(&client.run_sql(query).unwrap_err(), &["read-only"]);
    }
    assert_eq!(shop.read_audit_outcomes(), ["forbidden_sql"; 11]);
    assert_eq!(client.fetch_sql_rows("SELECT 'a' LIKE 'A', count(*) FROM orders"), json!([[1, 6]]));
    assert_eq!(before, fs::read(shop.get_path("shop.db")).unwrap());
    assert_eq!(fs::read_dir(shop.get_path("")).unwrap().count(), 2);
}

#[test]
fn personal_data_is_refused_however_it_is_reached() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for query in [
        "SELECT phone AS memo FROM customers",
        "SELECT customer_id FROM customers WHERE email LIKE 'a%'",
        "SELECT customer_id FROM customers c WHERE c.\"NAME\" = '佐藤 葵'",
        "SELECT customer_id FROM customers JOIN (SELECT 'buyer00012@example.com' AS email) USING (email)",
        &format!(
            "{COUNT_TO} 9999) SELECT i FROM customers JOIN (SELECT i, printf('090-%04d-5678', i) AS phone FROM n) USING (phone)"
        ),
    ] {
        assert_contains_all(&client.run_sql(query).unwrap_err(), &["personal data", "customer_id"]);
    }
    // With no column in common, this is a cross join: a right guess and a wrong one look alike.
    assert_eq!(
        client.fetch_sql_rows("SELECT count(*) FROM customers NATURAL JOIN (SELECT '090-1234-5678' AS phone)"),
        json!([[2]])
    );
    assert_no_personal_data(&shop.read_audit_text());
    assert!(!shop.read_audit_text().contains("5678"));
}

#[test]
fn an_error_message_names_the_fix() {
    let shop = Shop::new_small();
    let mut client = shop.serve();
    for (query, parts) in [
        ("SELECT \"chanel\" FROM orders", &["chanel", "channel, status"][..]),
        ("SELECT address FROM customers", &["no such column", "signed_up_on"]),
        ("SELECT * FROM shipments", &["no such table", "order_items("]),
        ("SELECT order_id FROM orders) --", &["syntax error"]),
        ("SELECT ?", &["Parameters"]),
        ("-- nothing", &["empty"]),
        ("SELECT 1\0; DROP TABLE orders", &["NUL"]),
        ("SELECT * FROM sqlite_master", &["not available"]),
        ("SELECT count(*) FROM sqlite_schema", &["not available"]),
        ("SELECT rowid FROM customers", &["not available"]),
        ("SELECT load_extension('x')", &["not available"]),
    ] {
        assert_contains_all(&client.run_sql(query).unwrap_err(), parts);
    }
    for query in ["SELECT file FROM pragma_database_list", "SELECT * FROM dbstat", "SELECT * FROM sqlite_stat4"] {
        assert!(!client.run_sql(query).unwrap_err().contains("shop.db"));
    }
}

#[test]
fn free_sql_agrees_with_the_reports() {
    for seed in 0..2 {
        let shop = edge_case_data::build_shop(seed);
        let mut client = shop.serve();
        let rows = client.fetch_sql_rows(
            "SELECT CAST(round(sum(amount)) AS INT) FROM orders JOIN order_items USING (order_id)
             WHERE is_revenue AND ordered_at >= '2025-03-01' AND ordered_at < '2025-06'",
        );
        assert_eq!(rows[0][0], client.fetch_revenue(json!({"date_from": "2025-03-01", "date_to": "2025-05-31"})));
    }
}

#[test]
fn an_unreadable_value_is_never_taken_as_zero() {
    let shop = Shop::new_small();
    shop.execute_sql("UPDATE order_items SET unit_price = 'TBD' WHERE order_item_id = 'L1'; UPDATE orders SET ordered_at = '6/1/25' WHERE order_id = 'O2'");
    let mut client = shop.serve();
    assert_contains_all(&client.run_sql("SELECT sum(amount) FROM order_items").unwrap_err(), &["O1", "amount"]);
    assert_contains_all(
        &client.run_sql("SELECT count(*) FROM orders WHERE ordered_at < '2025-05-30'").unwrap_err(),
        &["O2", "ordered_at"],
    );
    assert_eq!(client.fetch_sql_rows("SELECT sum(quantity) FROM order_items"), json!([[18]]));
    shop.configure("[shop]\nskip_unreadable = true");
    assert_contains_all(
        &shop.serve().run_sql("SELECT sum(amount) FROM order_items").unwrap().to_string(),
        &["19000", "NULL"],
    );
}

#[test]
fn an_error_at_the_source_never_quotes_it() {
    let shop = Shop::new_small();
    shop.configure(
        "[tables]\ncustomers = \"SELECT customer_id, json_extract('{}', phone) AS prefecture FROM customers\"",
    );
    let mut client = shop.serve();
    let refusals = client.run_sql("SELECT * FROM customers").unwrap_err()
        + &client.call_expecting_error("sales_summary", json!({"group_by": "prefecture"}));
    assert!(!(refusals + &client.shut_down()).contains("5678"));
}

#[test]
fn tables_and_columns_that_appear_later_stay_hidden() {
    let shop = Shop::new_small();
    shop.execute_sql("DROP TABLE customers");
    let mut client = shop.serve();
    assert_contains_all(&client.run_sql("SELECT * FROM customers").unwrap_err(), &["no such table"]);
    shop.execute_sql("CREATE TABLE notes AS SELECT 1; CREATE TABLE customers AS SELECT 'C1' AS customer_id, 'x' AS email, 'y' AS memo");
    assert_contains_all(&client.run_sql("SELECT * FROM notes").unwrap_err(), &["no such table"]);
    assert_eq!(client.fetch_sql_rows("SELECT * FROM customers"), json!([["C1"]]));
}

#[test]
fn joins_without_indexes_are_not_quadratic() {
    let shop = Shop::from_sql(&format!(
        "CREATE TABLE orders AS {COUNT_TO} 30000) SELECT 'O' || i AS order_id, '2025-01-01' AS ordered_at FROM n;
         CREATE TABLE order_items AS SELECT order_id, 'P' AS product_id, 1 AS quantity, 2 AS amount FROM orders"
    ));
    // Nine hundred million comparisons would not fit in this.
    shop.configure("sql_seconds = 30");
    assert_eq!(
        shop.serve().fetch_sql_rows("SELECT sum(amount) FROM orders LEFT JOIN order_items USING (order_id)"),
        json!([[60_000]])
    );
}
