//! How free SQL shows values that are stored in unusual ways, and which data it sees.

use serde_json::json;

use crate::support::{Deploy, Shop, assert_contains_all, test_on_every_engine};

test_on_every_engine!(listed_labels_match_every_spelling, sign_up_dates_are_normalised);

fn listed_labels_match_every_spelling(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "UPDATE orders SET channel = 'Web ' WHERE order_id = 'O1'; UPDATE products SET category = 'KITCHEN' WHERE product_id = 'P3'",
    ));
    let mut client = shop.serve();
    let schema = client.call("describe_schema", json!({}));
    for (list, table, column, label, count) in [
        ("statuses", "orders", "status", "completed", 5),
        ("channels", "orders", "channel", "Web", 4),
        ("categories", "products", "category", "KITCHEN", 2),
    ] {
        assert!(schema[list].as_array().unwrap().contains(&label.into()), "{label}");
        let query = format!("SELECT {column}, count(*) FROM {table} WHERE {column} = '{label}' GROUP BY 1");
        assert_eq!(client.fetch_sql_rows(&query), json!([[label, count]]));
    }
}

fn sign_up_dates_are_normalised(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with("UPDATE customers SET signed_up_on = '2025/6/1' WHERE customer_id = 'C2'"));
    let query =
        "SELECT customer_id, signed_up_on FROM customers WHERE signed_up_on BETWEEN '2025-06-01' AND '2025-06-30'";
    assert_eq!(shop.serve().fetch_sql_rows(query), json!([["C2", "2025-06-01"]]));
}

#[test]
fn a_filter_by_a_stored_spelling_still_matches() {
    let query = "SELECT count(*) FROM orders WHERE status = 'Completed'";
    assert_eq!(Shop::new_small().serve().fetch_sql_rows(query), json!([[5]]));
}

#[test]
fn integer_ids_compare_as_numbers_whatever_their_declared_type() {
    for id_type in ["", "NUMERIC", "INTEGER", "ANY"] {
        let shop = Shop::from_sql(&format!(
            "CREATE TABLE orders (order_id {id_type}, ordered_at, customer_id {id_type});
             CREATE TABLE order_items (order_id {id_type}, product_id, quantity, amount);
             INSERT INTO orders VALUES (999, '2025-01-01', 9), (1000, '2025-01-02', 10), (20, '2025-01-03', NULL);
             INSERT INTO order_items SELECT order_id, 1, 1, 5 FROM orders"
        ));
        let query = "SELECT max(order_id), max(customer_id), sum(amount) FROM orders JOIN order_items USING (order_id)
            WHERE order_id BETWEEN 100 AND 2000";
        assert_eq!(shop.serve().fetch_sql_rows(query), json!([[1000, 10, 10]]), "{id_type}");
    }
}

#[test]
fn a_columns_type_does_not_depend_on_the_tables_that_were_read_before() {
    let shop = Shop::from_sql(
        "CREATE TABLE orders AS SELECT 1 AS order_id, '2025-01-01' AS ordered_at, '007' AS customer_id;
         CREATE TABLE order_items (order_id, product_id, quantity, amount);
         CREATE TABLE customers (customer_id INTEGER); INSERT INTO customers VALUES (7), (9), (10)",
    );
    let mut client = shop.serve();
    for _ in 0..2 {
        assert_eq!(client.fetch_sql_rows("SELECT max(customer_id) FROM customers"), json!([[10]]));
        let query = "SELECT o.customer_id, c.customer_id FROM orders o JOIN customers c USING (customer_id)";
        assert_eq!(client.fetch_sql_rows(query), json!([["007", 7]]));
    }
}

#[test]
fn amounts_from_real_columns_stay_floats() {
    let shop = Shop::from_sql(
        "CREATE TABLE orders AS SELECT 1 AS order_id, '2025-01-01' AS ordered_at;
         CREATE TABLE order_items (order_id, product_id, quantity, unit_price REAL, amount REAL)",
    );
    for (values, expected) in [("NULL, 5", 2.5), ("5, NULL", 2.5), ("NULL, 0.000002", 0.000_001)] {
        shop.execute_sql(&format!("DELETE FROM order_items; INSERT INTO order_items VALUES (1, 1, 1, {values})"));
        assert_eq!(shop.serve().fetch_sql_rows("SELECT amount / 2 FROM order_items"), json!([[expected]]));
    }
}

#[test]
fn a_skipped_time_is_null_to_a_filter_too() {
    let shop = Shop::new_small_with("UPDATE orders SET ordered_at = '2025-06-20 25:00' WHERE order_id = 'O2'");
    shop.configure("[shop]\nskip_unreadable = true");
    assert_eq!(shop.serve().fetch_sql_rows("SELECT order_id FROM orders WHERE ordered_at IS NULL"), json!([["O2"]]));
}

#[test]
fn rows_that_no_report_reaches_are_still_there() {
    let shop = Shop::new_small_with(
        "INSERT INTO order_items VALUES ('L7', 'NONE', 'P9', 2, 50, NULL); DELETE FROM order_items WHERE order_id = 'O0';
         CREATE TABLE copies AS SELECT * FROM customers; DROP TABLE customers; ALTER TABLE copies RENAME TO customers;
         INSERT INTO customers (customer_id, prefecture) VALUES ('C2', '京都府'), (NULL, '沖縄県')",
    );
    let mut client = shop.serve();
    let orphans =
        "SELECT order_id, product_id, amount FROM order_items WHERE order_id NOT IN (SELECT order_id FROM orders)";
    assert_eq!(client.fetch_sql_rows(orphans), json!([["NONE", "P9", 100]]));
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM order_items"), json!([[7]]));
    assert_eq!(
        client.fetch_sql_rows("SELECT customer_id, prefecture FROM customers"),
        json!([[null, "沖縄県"], ["C00012", "東京都"], ["C2", "京都府"], ["C2", "大阪府"]])
    );
}

#[test]
fn customers_are_readable_when_orders_do_not_refer_to_them() {
    let shop = Shop::from_sql(
        "CREATE TABLE orders (order_id, ordered_at); CREATE TABLE order_items (order_id, product_id, quantity, amount);
         CREATE TABLE customers AS SELECT 'C1' AS customer_id, '東京都' AS prefecture",
    );
    assert_eq!(shop.serve().fetch_sql_rows("SELECT * FROM customers"), json!([["C1", "東京都"]]));
}

#[test]
fn an_unreadable_value_refuses_only_the_queries_that_it_could_change() {
    let shop = Shop::new_small_with(
        "UPDATE orders SET ordered_at = '2025-05-20 25:00' WHERE order_id = 'O0';
         UPDATE customers SET signed_up_on = '6/1/25' WHERE customer_id = 'C2';
         UPDATE orders SET status = 'pending' WHERE order_id = 'O4'; UPDATE order_items SET unit_price = NULL WHERE order_id = 'O4'",
    );
    let mut client = shop.serve();
    assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM orders WHERE ordered_at >= '2025-06-05'"), json!([[4]]));
    assert_eq!(client.fetch_sql_rows("SELECT amount FROM order_items WHERE order_id = 'O4'"), json!([[null]]));
    for (query, key) in [
        ("SELECT count(*) FROM orders WHERE ordered_at BETWEEN '2025-05-20' AND '2025-05-21'", "O0"),
        ("SELECT min(ordered_at) FROM orders", "O0"),
        ("SELECT order_id FROM orders ORDER BY ordered_at DESC LIMIT 1", "O0"),
        ("SELECT count(*) FROM customers WHERE signed_up_on >= '2025'", "C2"),
    ] {
        assert_contains_all(
            &shop.assert_error(&mut client, "run_sql", json!({"query": query}), "unreadable_data"),
            &[key],
        );
    }
}

#[test]
fn a_query_sees_the_latest_commit_with_or_without_a_kept_snapshot() {
    for limits in ["", "snapshot_mib = 0"] {
        let shop = Shop::new_small();
        shop.configure(limits);
        let mut client = shop.serve();
        for quantity in 1..4 {
            shop.execute_sql(&format!("UPDATE order_items SET quantity = {quantity}"));
            assert_eq!(client.fetch_sql_rows("SELECT sum(quantity) FROM order_items"), json!([[7 * quantity]]));
            client.fetch_revenue(json!({}));
            assert_eq!(client.fetch_sql_rows("SELECT max(order_item_id) FROM order_items"), json!([["L6"]]));
        }
    }
}

#[test]
fn the_first_query_reads_only_the_tables_and_columns_that_it_needs() {
    let shop = Shop::new_small();
    // Reading either of these fails.
    shop.configure(
        "[tables]\norders = \"SELECT order_id, ordered_at, channel, json_extract('{}', order_id) AS prefecture FROM orders\"
         order_items = \"SELECT json_extract('{}', order_id) AS order_id, product_id, quantity, amount FROM order_items\"",
    );
    assert_eq!(shop.serve().fetch_sql_rows("SELECT count(DISTINCT channel) FROM orders"), json!([[2]]));
    shop.serve().run_sql("SELECT count(prefecture) FROM orders").unwrap_err();
    shop.serve().run_sql("SELECT count(*) FROM order_items").unwrap_err();
}

#[test]
fn a_row_value_list_never_drops_a_zero_padded_text() {
    let shop = Shop::from_sql(
        "CREATE TABLE orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
             SELECT i AS order_id, '2025-01-01' AS ordered_at, printf('%03d', i) AS customer_id, 'web' AS channel FROM n;
         CREATE TABLE order_items (order_id, product_id, quantity, amount);",
    );
    let mut client = shop.serve();
    let build_query = |left: &str, right: &str| {
        format!(
            "SELECT count(*) FROM orders WHERE ({left}, channel) IN (SELECT {right}, channel FROM orders WHERE order_id < 9)"
        )
    };
    assert!(client.run_sql(&build_query("customer_id", "order_id")).unwrap_err().contains("CAST(column AS INTEGER)"));
    for (left, right) in [("CAST(customer_id AS INTEGER)", "order_id"), ("customer_id", "customer_id")] {
        assert_eq!(client.fetch_sql_rows(&build_query(left, right)), json!([[8]]));
    }
}
