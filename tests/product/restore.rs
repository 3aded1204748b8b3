//! `restore` after keys were reused, the order id was taken or the file was moved.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Shop, assert_contains_all};

const ORDERS: &str = "order_id TEXT PRIMARY KEY, ordered_at, status, is_test)";
const LINE_COLUMNS: &str = "order_id, product_id, quantity, amount";

/// Order 2 is the newest, and has the lines with keys 2 and 3.
fn create_shop(orders_definition: &str, line_key: &str, line_options: &str) -> Shop {
    Shop::from_sql(&format!(
        "CREATE TABLE orders ({orders_definition}; CREATE TABLE order_items ({line_key}, {LINE_COLUMNS}) {line_options};
         INSERT INTO orders (order_id, ordered_at, status, is_test)
             VALUES (1, '2025-06-01', 'completed', 0), (2, '2025-06-02', 'completed', 1);
         INSERT INTO order_items VALUES (1, 1, 'P1', 1, 100), (2, 2, 'P2', 1, 200), (3, 2, 'P3', 1, 300)"
    ))
    .with_write_tools()
}

fn select_rows(shop: &Shop, columns: &str, table: &str) -> Value {
    let sql = format!("SELECT json_group_array(json_array({columns}) ORDER BY {columns}) FROM {table}");
    serde_json::from_str(&shop.connect().query_row(&sql, [], |row| row.get::<_, String>(0)).unwrap()).unwrap()
}

#[test]
fn reused_line_keys_are_replaced_and_reported() {
    for (line_key, line_options, keys, report) in [
        ("order_item_id INTEGER PRIMARY KEY", "", json!([1, 4, 3, 2]), "order_items.order_item_id 2 is now 4"),
        ("id INT PRIMARY KEY", "WITHOUT ROWID", json!([1, 4, 3, 2]), "order_items.id 2 is now 4"),
        ("order_item_id TEXT UNIQUE", "", json!(["1", "2-restored-1", "3", "2"]), r#""2" is now "2-restored-1""#),
    ] {
        let shop = create_shop(ORDERS, line_key, line_options);
        shop.serve().delete_order("2").unwrap();
        shop.execute_sql("INSERT INTO order_items VALUES (2, 1, 'P4', 1, 400)");

        let listing = shop.run_cli(&["restore"]).assert_success();
        assert_contains_all(&shop.run_cli(&["restore", "2"]).assert_success(), &["lines: 2", "new keys", report]);
        assert_contains_all(&listing, &["can be restored, with new keys"]);
        let key_column = line_key.split(' ').next().unwrap();
        assert_eq!(
            select_rows(&shop, &format!("amount, order_id, {key_column}"), "order_items"),
            json!([[100, 1, keys[0]], [200, 2, keys[1]], [300, 2, keys[2]], [400, 1, keys[3]]])
        );
        assert_eq!(shop.read_audit_outcomes()[3..], ["intent", "ok"]);
        assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["nothing to restore"]);
    }
}

#[test]
fn foreign_keys_within_the_order_follow_replaced_keys() {
    let orders = "id INTEGER PRIMARY KEY, order_id TEXT UNIQUE, ordered_at, status, is_test)";
    let shop = create_shop(orders, "order_item_id INTEGER PRIMARY KEY", "");
    shop.execute_sql(
        "ALTER TABLE order_items ADD order_key REFERENCES orders; ALTER TABLE order_items ADD parent REFERENCES order_items;
         UPDATE order_items SET order_key = order_id, parent = CASE order_item_id WHEN 3 THEN 2 END",
    );
    let mut client = shop.serve();
    client.call("cancel_test_order", json!({"order_id": "2"}));
    client.delete_order("2").unwrap();
    shop.execute_sql(
        "INSERT INTO orders VALUES (NULL, '9', '2025-06-09', 'completed', 0);
         INSERT INTO order_items VALUES (NULL, 9, 'P4', 1, 400, 2, NULL)",
    );
    assert_contains_all(
        &shop.run_cli(&["restore", "2"]).assert_success(),
        &["orders.id 2 is now 3", "order_item_id 2 is now 4"],
    );
    assert_eq!(
        select_rows(&shop, "amount, order_item_id, order_key, parent", "order_items"),
        json!([[100, 1, 1, null], [200, 4, 3, null], [300, 3, 3, 4], [400, 2, 2, null]])
    );
    // The older record still applies, although it holds the old keys.
    assert_contains_all(&shop.run_cli(&["restore", "2"]).assert_success(), &["before it was cancelled"]);
    assert_eq!(
        select_rows(&shop, "id, order_id, status", "orders"),
        json!([[1, "1", "completed"], [2, "9", "completed"], [3, "2", "completed"]])
    );
}

#[test]
fn a_record_that_violates_a_constraint_is_listed_as_blocked() {
    for (change, reason) in [
        (
            "CREATE UNIQUE INDEX one_product ON order_items (product_id COLLATE NOCASE); UPDATE order_items SET product_id = 'p2'",
            "UNIQUE key order_items.product_id",
        ),
        ("ALTER TABLE orders DROP is_test", "orders.is_test was dropped"),
        ("DELETE FROM order_items; ALTER TABLE order_items ADD tax NOT NULL", "order_items.tax is NOT NULL"),
    ] {
        let shop = create_shop(ORDERS, "order_item_id", "");
        shop.serve().delete_order("2").unwrap();
        shop.execute_sql(change);
        let expected = shop.dump_tables();
        assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["blocked", reason]);
        assert_contains_all(&shop.run_cli(&["restore", "2"]).assert_failure(), &[reason]);
        assert_eq!(shop.dump_tables(), expected);
        assert_eq!(shop.read_audit_outcomes()[3..], ["intent", "unsafe_change"]);
    }
}

#[test]
fn an_order_whose_id_was_taken_is_restored_under_another() {
    let shop = create_shop("order_id INTEGER PRIMARY KEY, ordered_at, status, is_test)", "id INTEGER PRIMARY KEY", "");
    let mut client = shop.serve();
    client.call("cancel_test_order", json!({"order_id": "2"}));
    client.delete_order("2").unwrap();
    shop.execute_sql(
        "INSERT INTO orders VALUES (NULL, '2025-06-09', 'pending', 0); INSERT INTO order_items VALUES (NULL, 2, 'P4', 1, 400)",
    );
    let before = shop.dump_tables();
    for (options, outcome) in [
        (&[][..], "unsafe_change"),
        (&["--as", "1"], "unsafe_change"),
        (&["--as", "text"], "unsafe_change"),
        (&["--as", "007"], "unsafe_change"),
        (&["--as", " "], "invalid_argument"),
    ] {
        shop.run_cli(&[&["restore", "2"], options].concat()).assert_failure();
        assert_eq!(
            (shop.read_audit_outcomes().last().unwrap().as_str(), &shop.dump_tables()),
            (outcome, &before),
            "{options:?}"
        );
    }
    assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["its id is taken; use --as"]);

    assert_contains_all(
        &shop.run_cli(&["restore", "2", "--as", "77"]).assert_success(),
        &["Its id is now 77", "order_items.id 2 is now 4"],
    );
    assert_contains_all(&shop.run_cli(&["restore", "2", "--as", "77"]).assert_success(), &["before it was cancelled"]);
    assert_eq!(
        select_rows(&shop, "order_id, ordered_at, status", "orders"),
        json!([[1, "2025-06-01", "completed"], [2, "2025-06-09", "pending"], [77, "2025-06-02", "completed"]])
    );
    assert_eq!(
        select_rows(&shop, "amount, order_id", "order_items"),
        json!([[100, 1], [200, 77], [300, 77], [400, 2]])
    );
    assert_eq!(
        shop.run_cli(&["audit", "--order", "77", "--outcome", "ok", "--json"]).assert_success().lines().count(),
        2
    );
    assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["nothing to restore"]);
}

#[test]
fn records_of_a_moved_file_are_selected_by_its_previous_path() {
    let mut shop = Shop::new_small().with_write_tools();
    shop.serve().delete_order("O2").unwrap();
    let expected = shop.dump_tables();
    shop.serve().delete_order("O1").unwrap();
    fs::create_dir(shop.get_path("moved")).unwrap();
    fs::rename(shop.get_path("shop.db"), shop.get_path("moved/renamed.db")).unwrap();
    shop.db = Some(shop.get_path("moved/renamed.db"));

    assert_contains_all(&shop.run_cli(&["restore", "O1"]).assert_failure(), &["--from"]);
    assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["use --from", "shop.db"]);
    assert_contains_all(&shop.run_cli(&["restore", "--from", "shop.db"]).assert_success(), &["can be restored"]);
    shop.run_cli(&["restore", "O1", "--from", "shop.db"]).assert_success();
    assert_eq!(shop.dump_tables(), expected);

    shop.execute_sql("UPDATE orders SET ordered_at = '2020-01-01'");
    assert_contains_all(
        &shop.run_cli(&["restore", "O2", "--from", "shop.db"]).assert_failure(),
        &["no longer the database"],
    );
    assert_contains_all(
        &shop.run_cli(&["restore", "O2", "--from", "shop.db", "--erase"]).assert_success(),
        &["erased: 1"],
    );
    assert!(!shop.has_order("O2"));
    assert_eq!(
        shop.read_audit_outcomes()[6..],
        ["not_found", "intent", "ok", "intent", "unsafe_change", "intent", "ok"]
    );
}

#[test]
fn restoring_into_a_copy_keeps_the_record_for_the_original() {
    let mut shop = Shop::new_small().with_write_tools();
    let expected = shop.dump_tables();
    shop.serve().delete_order("O1").unwrap();
    fs::copy(shop.get_path("shop.db"), shop.get_path("copy.db")).unwrap();

    assert_contains_all(
        &shop.run_cli(&["--db", "copy.db", "restore", "O1", "--from", "shop.db"]).assert_success(),
        &["record is kept"],
    );
    assert!(!shop.has_order("O1"));
    shop.run_cli(&["restore", "O1"]).assert_success();
    assert_eq!(shop.dump_tables(), expected);
    shop.db = Some(shop.get_path("copy.db"));
    assert_eq!(shop.dump_tables(), expected);
}
