//! Files from release 0.1.0 stay readable. `tests/fixtures/README.md` describes them.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Shop, assert_contains_all, exports, get_column};

const RECORDED_DATABASE_PATH: &str = "/srv/shop/shop.db";
const AUDIT_HEAD: &str = "a3dda8ef2af7ae75168871b86c1b548beedf945a26a8a2c7fc58ad947bb72d5d";

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/0.1.0").join(name)
}

fn copy_fixture(name: &str, destination: &Path) {
    fs::create_dir_all(destination.parent().unwrap()).unwrap();
    fs::write(destination, fs::read(get_fixture_path(name)).unwrap()).unwrap();
}

fn copy_fixture_directory(name: &str, destination: &Path) {
    for entry in fs::read_dir(get_fixture_path(name)).unwrap() {
        let file_name = entry.unwrap().file_name().into_string().unwrap();
        copy_fixture(&format!("{name}/{file_name}"), &destination.join(file_name));
    }
}

fn open_database_fixture(name: &str) -> Shop {
    let shop = Shop::new_for_import();
    copy_fixture(name, &shop.get_path("shop.db"));
    shop
}

#[test]
fn the_imported_database_serves_every_row() {
    let shop = open_database_fixture("imported.db");
    let mut client = shop.serve();
    let expected: Value = serde_json::from_slice(&fs::read(get_fixture_path("imported_rows.json")).unwrap()).unwrap();
    let queries = expected.as_object().unwrap();
    assert_eq!(queries.len(), 4);
    for (query, rows) in queries {
        assert_eq!(&client.fetch_sql_rows(query), rows, "{query}");
    }
    for (order_id, expected) in [
        ("#1001", json!(["佐***", "b***2@example.com", "***-****-5678"])),
        ("#1003", json!([null, "g***3@example.com", null])),
        ("#1005", json!([null, "g***5@example.com", null])),
        ("100000-20250630-0000000004", json!([null, "g***4@example.com", null])),
    ] {
        let customer = client.call("get_order", json!({"order_id": order_id}))["customer"].take();
        assert_eq!(json!([customer["name"], customer["email"], customer["phone"]]), expected);
    }
    for (status, revenue) in [("completed", 8900 + 8100 + 6580), ("pending", 3000 + 1000), ("cancelled", 1000 + 3000)] {
        assert_eq!(client.fetch_revenue(json!({"status": status})), revenue, "{status}");
    }
}

#[test]
fn the_imported_database_recognises_its_orders_and_customers_on_another_import() {
    let shop = open_database_fixture("imported.db");
    let query = "SELECT order_id, customer_id FROM orders ORDER BY 1";
    let expected = shop.serve().fetch_sql_rows(query);
    let [shopify, rakuten, amazon] = ["shopify.csv", "rakuten.csv", "amazon.txt"].map(exports::get_export_path);
    shop.run_cli(&["import", &amazon, &rakuten, &shopify]).assert_success();
    assert_eq!(shop.serve().fetch_sql_rows(query), expected);

    shop.configure("[shop]\ncurrency = 'USD'");
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["JPY", "Asia/Tokyo"]);
}

fn read_format(shop: &Shop) -> i32 {
    shop.connect().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

#[test]
fn the_imported_database_is_migrated_only_by_an_import_that_is_stored() {
    let shop = open_database_fixture("imported.db");
    let (expected, mut client) = (shop.dump_tables(), shop.serve());
    let mut fetch_refunds = || {
        ["shopify", "rakuten"].map(|channel| {
            client.call("sales_summary", json!({"channel": channel, "metrics": ["refunds"]}))["totals"]["refunds"]
                .take()
        })
    };
    assert_eq!(fetch_refunds(), [json!(300), Value::Null]);
    assert_contains_all(&shop.run_cli(&["import", "--list"]).assert_success(), &["(earlier imports)", "rakuten"]);
    shop.run_cli(&["import", &exports::get_export_path("base.csv"), "--dry-run"]).assert_success();
    shop.run_cli(&["import", "--undo"]).assert_failure();
    shop.run_import("no table", &[]).assert_failure();
    assert_eq!((read_format(&shop), shop.dump_tables()), (1, expected));

    shop.run_cli(&["import", &exports::get_export_path("base.csv")]).assert_success();
    assert_eq!(read_format(&shop), 2);
    assert_eq!(fetch_refunds(), [json!(300), Value::Null]);
}

#[test]
fn an_export_that_ends_earlier_reverses_no_migrated_order() {
    let shop = open_database_fixture("imported.db");
    let export = "order id,order date,updated at,status,sku,quantity,unit price\n\
                  250-0000001-0000001,2025-06-13 18:18:18,2025-06-13 19:00,pending,TEA-1,2,900\n";
    assert_contains_all(&shop.run_import(export, &["--channel", "amazon"]).assert_success(), &["left unchanged"]);
    assert_eq!(shop.serve().call("get_order", json!({"order_id": "250-0000001-0000001"}))["status"], "completed");
}

#[test]
fn the_migration_keeps_every_id_and_undo_record() {
    let shop = open_database_fixture("imported.db").with_write_tools();
    let fetch_ids = || {
        let mut client = shop.serve();
        [
            "SELECT order_id, customer_id, product_id, amount FROM orders JOIN order_items USING (order_id) ORDER BY 1, 3",
            "SELECT customer_id FROM customers ORDER BY 1",
            "SELECT product_id FROM products ORDER BY 1",
        ]
        .map(|query| client.fetch_sql_rows(query))
    };
    let expected = fetch_ids();
    // It has the only line of its product.
    shop.serve().delete_order("#1002").unwrap();
    let [shopify, rakuten, amazon] = ["shopify.csv", "rakuten.csv", "amazon.txt"].map(exports::get_export_path);
    assert_contains_all(
        &shop.run_cli(&["import", &amazon, &rakuten, &shopify]).assert_success(),
        &["removed by delete_order"],
    );
    shop.run_cli(&["restore", "#1002"]).assert_success();
    assert_eq!(fetch_ids(), expected);
    shop.run_cli(&["import", &shopify]).assert_success();
    assert_eq!(fetch_ids(), expected);
    for _ in 0..2 {
        shop.run_cli(&["import", "--undo"]).assert_success();
        assert_eq!(fetch_ids(), expected);
    }
}

#[test]
fn the_undo_records_restore_every_value() {
    let shop = open_database_fixture("undo.db");
    copy_fixture_directory("undo", &shop.get_path("home/undo"));
    assert_eq!(
        shop.run_cli(&["restore", "--from", RECORDED_DATABASE_PATH])
            .assert_success()
            .matches("can be restored")
            .count(),
        2
    );
    for order_id in ["A-2", "T-1"] {
        shop.run_cli(&["restore", order_id, "--from", RECORDED_DATABASE_PATH]).assert_success();
    }
    let expected = Shop::from_sql(
        "CREATE TABLE orders (order_id, ordered_at, status, is_test, memo);
         CREATE TABLE order_items (order_item_id, order_id, product_id, quantity, unit_price, memo);
         INSERT INTO orders VALUES
             ('A-1', '2025-06-01 10:00', 'completed', 0, NULL), ('A-2', '2025-06-02 11:00', 'completed', 0, 'のし'),
             ('T-1', '2025-06-03 12:00', 'pending', 1, NULL), ('A-3', '2025-06-04 13:00', 'completed', 0, NULL);
         INSERT INTO order_items VALUES
             (1, 'A-1', 'P1', 1, 1000, NULL), (2, 'A-2', 'P1', 2, 1000, x'00ff'),
             (3, 'A-2', 'P2', 0.5, 3000, CAST(x'82a0' AS TEXT)), (4, 'A-2', 'P3', 1, 500, NULL),
             (5, 'T-1', 'P1', 1, 1000, NULL), (6, 'A-3', 'P2', 1, 3000, NULL)",
    );
    assert_eq!(shop.dump_tables(), expected.dump_tables());
    assert_contains_all(&shop.run_cli(&["restore"]).assert_success(), &["nothing to restore"]);
}

#[test]
fn the_rotated_audit_log_is_verified_searched_and_continued() {
    let shop = Shop::new_small();
    copy_fixture_directory("audit", &shop.get_path("home"));
    assert_contains_all(
        &shop.run_cli(&["audit", "verify"]).assert_success(),
        &["intact, 4 lines", "intact, 5 lines", AUDIT_HEAD],
    );
    let output = shop.run_cli(&["audit", "--user", "back-office", "--json"]).assert_success();
    let lines = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(
        lines.map(|line| json!([line["tool"], line["outcome"], line["args"]])).collect::<Value>(),
        json!([
            ["get_order", "ok", {"order_id": "A-1"}],
            ["run_sql", "forbidden_sql", {"query": "DROP TABLE orders"}],
            ["cancel_test_order", "intent", {"order_id": "T-1"}],
            ["cancel_test_order", "ok", {"order_id": "T-1"}],
            ["audit rotate", "ok", {}],
            ["delete_order", "confirmation_required", {"order_id": "A-2"}],
            ["delete_order", "intent", {"order_id": "A-2", "confirm": true}],
            ["delete_order", "ok", {"order_id": "A-2", "confirm": true}],
            ["search_orders", "not_available", {"customer_id": "b***2@example.com"}],
        ])
    );
    assert_eq!(shop.run_cli(&["audit", "--order", "A-2", "--json"]).assert_success().lines().count(), 3);

    shop.run_cli(&["call", "describe_schema"]).assert_success();
    assert_eq!(shop.read_audit_entries()[5]["prev"], AUDIT_HEAD);
    assert_contains_all(
        &shop.run_cli(&["audit", "verify", "--head", AUDIT_HEAD]).assert_success(),
        &["intact, 6 lines"],
    );
}

#[test]
fn the_config_applies_its_keys() {
    let shop = Shop::from_sql(
        "CREATE TABLE member (id, region); INSERT INTO member VALUES ('M1', 'Ohio');
         CREATE TABLE article (id, title); INSERT INTO article VALUES ('A1', 'Tea');
         CREATE TABLE sale (id, created, member, state); CREATE TABLE sale_line (sale, article, units, price);
         INSERT INTO sale VALUES ('S1', '2025-06-01 02:00', 'M1', 'paid'), ('S2', '2025-06-02 12:00', 'M1', 'sent'),
             ('S3', '2025-06-03 12:00', 'M1', 'void');
         INSERT INTO sale_line VALUES ('S1', 'A1', 2, 1.25), ('S2', 'A1', 1, 4), ('S3', 'A1', 1, 8)",
    );
    copy_fixture("config.toml", &shop.get_path("home/config.toml"));
    assert_contains_all(
        &shop.run_cli(&["check"]).assert_success(),
        &[
            "currency: USD; fiscal year starts in month 10",
            "time zone: America/New_York; stored times are in UTC",
            "revenue statuses: paid, sent",
            "cancelled statuses: void",
            "returned statuses: sent_back",
            "unreadable values: left out",
            "45.5s for reports, 20s for free SQL",
            "2 rows of free SQL, 30000 bytes a result, 64 MiB for the snapshot",
            "1200 calls and 7 writes a minute",
            "own answer: true",
            "mapped tables: customers, products, orders, order_items",
        ],
    );
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 6.5);
    let order = client.call("get_order", json!({"order_id": "S1"}));
    assert_eq!(json!([order["ordered_at"], order["customer"]["prefecture"]]), json!(["2025-05-31 22:00", "Ohio"]));
    assert_eq!(get_column(&client.call("top_products", json!({})), "product_name"), json!(["Tea"]));
    assert_eq!(client.fetch_sql_rows("SELECT order_id FROM orders ORDER BY 1"), json!([["S1"], ["S2"]]));
    assert_eq!(shop.read_audit_entries()[0]["user"], "accounts");
}

#[test]
fn the_allowlist_enables_exactly_its_tools() {
    let shop = Shop::new_small();
    copy_fixture("allowlist.json", &shop.get_path("home/allowlist.json"));
    let mut client = shop.serve();
    assert_eq!(
        client.list_tool_names().iter().sorted().join(" "),
        "cancel_test_order delete_order describe_schema get_order period_report run_sql sales_summary search_orders \
         top_products"
    );
    assert_eq!(client.shut_down(), "");
}

#[test]
fn the_layout_applies_every_column_and_rule() {
    let shop = Shop::new_for_import();
    let [layout, export] =
        ["layout.toml", "layout_export.tsv"].map(|name| get_fixture_path(name).display().to_string());
    shop.run_cli(&["import", &export, "--layout", &layout]).assert_success();
    let mut client = shop.serve();
    assert_eq!(
        client.fetch_sql_rows(
            "SELECT order_id, substr(ordered_at, 1, 16), channel, status, customer_id, prefecture, shipping_fee, refunded
             FROM orders ORDER BY 1"
        ),
        json!([
            ["M1", "2025-06-01 10:00", "market", "completed", "market:7", "東京都", 500, 50],
            ["M2", "2025-06-02 01:00", "market", "completed", null, null, 0, 0],
            ["M3", "2025-06-03 10:00", "market", "pending", null, null, 0, 0],
            ["M4", "2025-06-04 10:00", "market", "cancelled", null, null, 0, 0],
            ["M5", "2025-06-05 10:00", "market", "returned", null, null, 0, 1000],
        ])
    );
    assert_eq!(
        client.fetch_sql_rows(
            "SELECT order_id, product_id, product_name, category, quantity, amount
             FROM order_items JOIN products USING (product_id) ORDER BY 1"
        ),
        json!([
            // Plus an option, minus the line's discount and the order's coupon.
            ["M1", "P1", "Tea", "Drinks", 2, 2000 + 300 - 100 - 200],
            ["M2", "\"Pot", "\"Pot", "Kitchen", 1, 3000 - 400],
            ["M3", "P1", "Tea", "Drinks", 1, 1000],
            ["M4", "P1", "Tea", "Drinks", 1, 0],
            ["M5", "P1", "Tea", "Drinks", 1, 1000],
        ])
    );
    let customer = client.call("get_order", json!({"order_id": "M1"}))["customer"].take();
    assert_eq!(
        json!([customer["name"], customer["email"], customer["phone"]]),
        json!(["佐***", "b***2@example.com", "***-****-5678"])
    );
}
