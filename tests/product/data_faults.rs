//! Stored rows that would make a figure silently wrong, or show the model a personal detail.

use serde_json::json;

use crate::support::{Deploy, INDEXES, Shop, TABLES, assert_contains_all, get_column, test_on_every_engine};

const REVENUE: &str = "SELECT sum(amount) FROM order_items JOIN orders USING (order_id) WHERE is_revenue";

test_on_every_engine!(
    a_duplicated_line_is_refused,
    free_sql_refuses_duplicates_and_unknown_statuses,
    a_line_with_a_respelled_order_id_is_refused,
    an_order_without_lines_is_noted,
    an_ambiguous_yen_amount_is_refused,
    another_currency_is_refused,
    contact_details_in_ids_and_labels_get_pseudonyms,
    an_id_is_found_without_its_hash_sign,
);

/// Returns the SQL that takes the keys and the types off a table.
fn build_untyped_copy(table: &str, columns: &str) -> String {
    format!(
        "CREATE TABLE copy ({columns}); INSERT INTO copy SELECT * FROM {table}; DROP TABLE {table}; ALTER TABLE copy RENAME TO {table};"
    )
}

fn a_duplicated_line_is_refused(deploy: Deploy) {
    let shop =
        deploy(Shop::new_small_with("INSERT INTO order_items SELECT * FROM order_items WHERE order_item_id = 'L1'"));
    let mut client = shop.serve();
    for (tool, args) in [
        ("sales_summary", json!({"period": "2025-06-01"})),
        ("top_products", json!({})),
        ("get_order", json!({"order_id": "O1"})),
        ("run_sql", json!({"query": "SELECT sum(amount) FROM order_items"})),
    ] {
        assert_contains_all(&shop.assert_error(&mut client, tool, args, "duplicate_key"), &["O1"]);
    }
    assert_eq!(client.fetch_revenue(json!({"period": "2025-05"})), 2000);
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["duplicate order_items.order_item_id", "O1"]);

    let numbered_by_order =
        deploy(Shop::new_small_with("UPDATE order_items SET order_item_id = iif(order_item_id = 'L2', 2, 1)"));
    assert_eq!(numbered_by_order.serve().fetch_revenue(json!({})), 10_000);
}

fn free_sql_refuses_duplicates_and_unknown_statuses(deploy: Deploy) {
    let duplicate = |table: &str| {
        format!(
            "CREATE TABLE copy AS SELECT * FROM {table} UNION ALL SELECT * FROM {table} WHERE rowid = 1; DROP TABLE {table}; ALTER TABLE copy RENAME TO {table}"
        )
    };
    for (change, query, code) in [
        (duplicate("orders"), "SELECT count(*) FROM orders", "duplicate_key"),
        (
            duplicate("products"),
            "SELECT sum(amount) FROM order_items JOIN products USING (product_id)",
            "duplicate_key",
        ),
        (
            "UPDATE orders SET status = 'done'".to_owned(),
            "SELECT count(*) FROM orders WHERE is_revenue",
            "no_revenue_status",
        ),
    ] {
        let shop = deploy(Shop::new_small_with(&change));
        let mut client = shop.serve();
        shop.assert_error(&mut client, "run_sql", json!({"query": query}), code);
        assert_eq!(client.fetch_sql_rows("SELECT count(*) FROM order_items"), json!([[7]]));
    }
}

fn a_line_with_a_respelled_order_id_is_refused(deploy: Deploy) {
    for (order_id, line_order_id) in [("A-2", "a-2"), ("B", "B "), ("8", "8.0")] {
        let shop = deploy(Shop::new_small_with(&format!(
            "UPDATE orders SET order_id = '{order_id}' WHERE order_id = 'O1';
             UPDATE order_items SET order_id = iif(order_item_id = 'L1', '{order_id}', '{line_order_id}') WHERE order_id = 'O1'"
        )));
        let mut client = shop.serve();
        for (tool, args) in [("sales_summary", json!({"period": "2025-06-01"})), ("run_sql", json!({"query": REVENUE}))]
        {
            assert_contains_all(
                &shop.assert_error(&mut client, tool, args, "unreadable_data"),
                &[order_id, "order_items.order_id"],
            );
        }
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &[order_id, "order_items.order_id"]);
        shop.configure("[shop]\nskip_unreadable = true");
        assert_eq!(shop.serve().fetch_revenue(json!({})), 6000);
    }
}

#[test]
fn a_respelled_order_id_is_noticed_when_only_a_few_orders_are_read() {
    for (prefix, respelled) in
        [("A", "lower(order_id)"), ("A", "order_id || ' '"), ("A", "' ' || order_id"), ("", "order_id || '.0'")]
    {
        for scatter in [1, 389] {
            let shop = Shop::from_sql(&format!(
                "{}{INDEXES}
                 WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
                 INSERT INTO orders (order_id, ordered_at, status)
                 SELECT '{prefix}' || (1000 + i * {scatter} % 1000), date('2024-01-01', (i / 3) || ' days') || ' 10:00', 'completed' FROM n;
                 INSERT INTO order_items (order_id, quantity, amount) SELECT order_id, 1, 100 FROM orders;
                 INSERT INTO order_items (order_id, quantity, amount) SELECT {respelled}, 1, 100 FROM orders WHERE rowid = 3",
                TABLES.replace("order_id     TEXT PRIMARY KEY", "order_id TEXT COLLATE NOCASE PRIMARY KEY")
            ));
            shop.assert_error(&mut shop.serve(), "sales_summary", json!({"period": "2024-01-01"}), "unreadable_data");
            assert_eq!(shop.serve().fetch_revenue(json!({"period": "2024-03-01"})), 300);
        }
    }
}

fn an_order_without_lines_is_noted(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with("DELETE FROM order_items WHERE order_id IN ('O2', 'O4')"));
    let report = shop.serve().call("sales_summary", json!({"period": "2025-06"}));
    assert_contains_all(&report["notes"].to_string(), &["1 of the counted orders have no lines"]);
    assert_contains_all(&shop.run_cli(&["check"]).assert_success(), &["no lines, and so no value: 1, such as \"O2\""]);
}

fn an_ambiguous_yen_amount_is_refused(deploy: Deploy) {
    let untyped =
        build_untyped_copy("order_items", "order_item_id, order_id, product_id, quantity, unit_price, amount");
    let shop = deploy(Shop::new_small_with(&format!(
        "{untyped} UPDATE order_items SET unit_price = '1.980' WHERE order_item_id = 'L1'"
    )));
    let mut client = shop.serve();
    for (tool, args) in
        [("sales_summary", json!({})), ("get_order", json!({"order_id": "O1"})), ("run_sql", json!({"query": REVENUE}))]
    {
        assert_contains_all(&shop.assert_error(&mut client, tool, args, "unreadable_data"), &["O1"]);
    }
    shop.configure("[shop]\ncurrency = 'USD'");
    assert_eq!(shop.serve().fetch_revenue(json!({})), 9001.98);
}

fn another_currency_is_refused(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "ALTER TABLE orders ADD COLUMN currency TEXT;
         UPDATE orders SET currency = CASE order_id WHEN 'O0' THEN 'jpy' WHEN 'O1' THEN 'KRW' WHEN 'O2' THEN '円' END",
    ));
    let mut client = shop.serve();
    for (tool, args) in [
        ("sales_summary", json!({"period": "2025-06"})),
        ("search_orders", json!({"sort": "largest"})),
        ("get_order", json!({"order_id": "O1"})),
        ("run_sql", json!({"query": REVENUE})),
    ] {
        assert_contains_all(&shop.assert_error(&mut client, tool, args, "unreadable_data"), &["O1", "orders.currency"]);
    }
    assert_eq!(client.fetch_revenue(json!({"channel": "mall"})), 2500);
    assert_eq!(
        get_column(&client.call("search_orders", json!({"period": "2025-06-01"})), "merchandise_amount"),
        json!([null])
    );
    // The column itself was hidden before it was checked, and stays so.
    shop.assert_error(&mut client, "run_sql", json!({"query": "SELECT currency FROM orders"}), "invalid_sql");
    shop.configure("[shop]\nskip_unreadable = true");
    assert_eq!(
        json!([shop.serve().fetch_revenue(json!({})), shop.serve().fetch_sql_rows(REVENUE)]),
        json!([6000, [[6000]]])
    );
}

fn contact_details_in_ids_and_labels_get_pseudonyms(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "UPDATE orders SET customer_id = 'taro@mail.example' WHERE customer_id = 'C2';
         UPDATE customers SET customer_id = 'taro@mail.example' WHERE customer_id = 'C2';
         UPDATE orders SET channel = '080-9876-5432' WHERE order_id = 'O3'",
    ));
    let mut client = shop.serve();
    let pseudonym = client.call("get_order", json!({"order_id": "O2"}))["customer"]["customer_id"].take();
    assert!(pseudonym.as_str().unwrap().starts_with("anon_"));
    assert_eq!(shop.serve().fetch_revenue(json!({"customer_id": pseudonym})), 2500);
    shop.assert_error(&mut client, "search_orders", json!({"customer_id": "taro@mail.example"}), "personal_data");
    let mut shown = String::new();
    for (tool, args) in [
        ("describe_schema", json!({})),
        ("search_orders", json!({})),
        ("sales_summary", json!({"group_by": "customer", "then_by": "channel"})),
        ("sales_summary", json!({"channel": "none"})),
        ("run_sql", json!({"query": "SELECT substr(customer_id, 1, 6), replace(channel, '-', 'x') FROM orders"})),
        ("run_sql", json!({"query": "SELECT replace(customer_id, '@', ' ') FROM customers"})),
    ] {
        shown += &format!("{:?}", client.try_call(tool, args));
    }
    assert!(
        shown.contains(pseudonym.as_str().unwrap()) && !shown.contains("taro") && !shown.contains("9876"),
        "{shown}"
    );
}

#[test]
fn free_sql_on_sqlite_joins_and_filters_by_pseudonym() {
    let shop = Shop::new_small_with(
        "UPDATE orders SET customer_id = customer_id || '@mail.example'; UPDATE customers SET customer_id = customer_id || '@mail.example'",
    );
    let mut client = shop.serve();
    let pseudonym = client.call("get_order", json!({"order_id": "O2"}))["customer"]["customer_id"].take();
    let count =
        "SELECT count(*), min(customers.prefecture) FROM orders JOIN customers USING (customer_id) WHERE customer_id =";
    assert_eq!(client.fetch_sql_rows(&format!("{count} '{}'", pseudonym.as_str().unwrap())), json!([[2, "大阪府"]]));
    assert_eq!(client.fetch_sql_rows(&format!("{count} 'C2@mail.example'")), json!([[0, null]]));
}

fn an_id_is_found_without_its_hash_sign(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "UPDATE orders SET order_id = '#2353', customer_id = '#77' WHERE order_id = 'O2';
         UPDATE order_items SET order_id = '#2353' WHERE order_id = 'O2'",
    ));
    let mut client = shop.serve();
    assert_eq!(client.call("get_order", json!({"order_id": 2353}))["order_id"], "#2353");
    assert_eq!(client.call("get_order", json!({"order_id": "#O1"}))["order_id"], "O1");
    assert_eq!(client.fetch_revenue(json!({"customer_id": "77"})), 2500);
}

#[cfg(all(feature = "postgres", feature = "bigquery"))]
#[test]
#[ignore = "needs tests/engines/run"]
fn check_fails_when_the_warehouse_rejects_its_report() {
    use crate::warehouses::engines::{POSTGRES_TYPES, build_postgres_url, create_postgres_database};

    let shop = Shop::from_database(
        build_postgres_url("postgres", "PGPORT", &create_postgres_database(&Shop::new_small(), POSTGRES_TYPES)).into(),
    );
    shop.configure("[tables]\norder_items = 'SELECT order_id, product_id, quantity, 1e17 AS amount FROM order_items'");
    shop.assert_error(&mut shop.serve(), "sales_summary", json!({}), "unreadable_data");
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["a report on all orders fails"]);
}
