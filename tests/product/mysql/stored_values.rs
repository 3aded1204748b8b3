//! The ways in which MySQL could be silently wrong.

use serde_json::json;

use super::server::{SERVERS, iter_small_shops};
use crate::presets::PRESET_CASES;
use crate::support::{assert_contains_all, get_column};

fn map_lines(amount: &str) -> String {
    format!("[tables]\norder_items = '''SELECT order_id, product_id, quantity, {amount} AS amount FROM order_items'''")
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn the_servers_own_settings_change_no_figure() {
    for database in iter_small_shops() {
        database.run_sql(
            "ALTER TABLE orders MODIFY ordered_at TIMESTAMP NULL; SET time_zone = '+00:00';
             UPDATE orders SET ordered_at = '2025-05-31 15:00' WHERE order_id = 'O0';
             ALTER TABLE order_items MODIFY unit_price INT UNSIGNED",
        );
        let shop = database.open_shop(
            "[tables]\nproducts = \"SELECT product_id, category || '!' AS category FROM products GROUP BY product_id\"
             order_items = 'SELECT order_id, product_id, quantity, (unit_price - 1001) / 30000 * 30000 AS amount FROM order_items'",
        );
        let mut client = shop.serve_at("2026-01-01");
        let set_globals =
            |settings: &str| database.server.run_sql(&format!("SET GLOBAL {}", settings.replace(", ", ", GLOBAL ")));
        set_globals("time_zone = '-05:00', sql_mode = 'ONLY_FULL_GROUP_BY', sql_select_limit = 2, max_join_size = 1");
        let results = [
            client.try_call("get_order", json!({"order_id": "O0"})),
            client.run_sql("SELECT count(*) FROM order_items"),
        ];
        set_globals("time_zone = DEFAULT, sql_mode = DEFAULT, sql_select_limit = DEFAULT, max_join_size = DEFAULT");
        let [order, count] = results.map(Result::unwrap);
        assert_eq!(
            json!([order["ordered_at"], order["lines"][0]["category"], order["lines"][0]["amount"], count["rows"]]),
            json!(["2025-06-01 00:00", "Drinks!", -1, [[7]]])
        );
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_mapping_that_mysql_would_get_wrong_is_refused() {
    for database in iter_small_shops() {
        database.run_sql("ALTER TABLE order_items ADD price_text VARCHAR(9), ADD long_text TEXT; UPDATE order_items SET price_text = '34xyz', long_text = '34xyz'");
        let converted = "[tables]\norders = \"SELECT order_id, CONVERT_TZ(ordered_at, 'UTC', 'Asia/Tokyo') AS ordered_at FROM orders\"";
        // MySQL gives no warning for a TEXT column.
        let long_text_cause = if database.server.name == "mysql" { "CONCAT(long_text) + 0" } else { "warning 1292" };
        for (mapping, cause) in [
            (map_lines("CAST(price_text AS DECIMAL(10,2))"), "warning 1292"),
            (map_lines("price_text * quantity"), "warning 1292"),
            (map_lines("CAST(NULLIF(order_items.long_text, '') AS DECIMAL(10,2))"), long_text_cause),
            (map_lines("quantity * `long_text`"), long_text_cause),
            (map_lines("CAST(CONCAT(long_text) AS DECIMAL(10,2))"), long_text_cause),
            (map_lines("CAST(CONCAT(long_text) + 0 AS DECIMAL(10,2))"), "warning 1292"),
            (map_lines("long_text"), "order_items.amount"),
            (map_lines("price_text"), "order_items.amount"),
            (map_lines("CAST(unit_price AS DECIMAL)"), "DECIMAL(26,8)"),
            (converted.to_owned(), "stored_timezone"),
        ] {
            let message = database.open_shop(&mapping).serve().call_expecting_error("sales_summary", json!({}));
            assert!(message.contains(cause) && !message.contains("34xyz"), "{message}");
        }
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_preset_takes_no_malformed_amount_for_a_number() {
    for server in SERVERS {
        let database = server.create_database(PRESET_CASES[2].fixture);
        let shop = database.open_shop("snapshot_max_age_seconds = 0\n[shop]\npreset = 'woocommerce'");
        let mut client = shop.serve();
        let metrics = json!({"metrics": ["units", "discounts", "shipping_fees", "refunds", "total_charged"]});
        let line_keys =
            ["_qty", "_line_total", "_line_tax", "_line_subtotal"].map(|key| ("woocommerce_order_itemmeta", key));
        let order_keys =
            ["_order_total", "_order_shipping", "_order_shipping_tax", "_refund_amount"].map(|key| ("postmeta", key));
        for (table, key) in line_keys.into_iter().chain(order_keys) {
            let update = |value| {
                database.run_sql(&format!("UPDATE wp_{table} SET meta_value = {value} WHERE meta_key = '{key}'"))
            };
            println!("{key}");
            update("CONCAT(meta_value, 'abc')");
            shop.assert_error(&mut client, "sales_summary", metrics.clone(), "unreadable_data");
            update("REPLACE(meta_value, 'abc', '')");
            client.call("sales_summary", metrics.clone());
        }
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_zero_date_is_never_a_date() {
    for (database, time) in
        iter_small_shops().flat_map(|it| ["0000-00-00", "2025-06-00"].map(|time| (it.clone(), time)))
    {
        database.run_sql(&format!("UPDATE orders SET ordered_at = '{time}' WHERE order_id = 'O2'"));
        let message =
            database.open_shop("").serve().call_expecting_error("sales_summary", json!({"period": "2025-06"}));
        assert_contains_all(&message, &["O2", "orders.ordered_at"]);
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_collation_merges_no_labels_or_ids() {
    for server in SERVERS {
        let database = server.create_database(
            "CREATE TABLE orders (order_id VARCHAR(9), ordered_at DATE, channel VARCHAR(9)) COLLATE utf8mb4_unicode_ci;
             CREATE TABLE order_items (order_id VARCHAR(9), product_id INT, quantity INT, amount INT) COLLATE utf8mb4_unicode_ci;
             INSERT INTO orders VALUES ('はは', '2025-01-01', 'はは'), ('ぱぱ', '2025-01-01', 'ぱぱ'), ('A', '2025-01-01', '🍣'), ('a', '2025-01-01', '🍺');
             INSERT INTO order_items VALUES ('はは', 1, 1, 8), ('ぱぱ', 1, 1, 4), ('A', 1, 1, 2), ('a', 1, 1, 1)",
        );
        let shop = database.open_shop("");
        let mut client = shop.serve();
        let summary = client.call("sales_summary", json!({"group_by": "channel"}));
        assert_eq!(get_column(&summary, "channel"), json!(["はは", "ぱぱ", "🍣", "🍺"]));
        for (id, amount) in [("ぱぱ", 4), ("A", 2), ("a", 1)] {
            let lines = client.call("get_order", json!({"order_id": id}))["lines"].take();
            assert_eq!(json!([lines.as_array().unwrap().len(), lines[0]["amount"]]), json!([1, amount]));
        }
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn each_numeric_type_keeps_its_value() {
    for server in SERVERS {
        let database = server.create_database(
            "CREATE TABLE orders (order_id BIGINT UNSIGNED, ordered_at DATETIME(6), is_test BIT(1), shipping_fee FLOAT);
             CREATE TABLE order_items (order_id BIGINT UNSIGNED, product_id INT(4) ZEROFILL, quantity DECIMAL(9,3), unit_price DOUBLE);
             INSERT INTO orders VALUES (18446744073709551615, '2025-01-01 23:59:59.999', 0, 19.99), (12, '2025-01-01', 1, 0);
             INSERT INTO order_items VALUES (18446744073709551615, 7, 1.980, 1000), (12, 7, 1, 5)",
        );
        let shop = database.open_shop("");
        let mut client = shop.serve();
        let query = "SELECT ordered_at, shipping_fee, product_id, quantity, amount FROM orders JOIN order_items USING (order_id) WHERE is_revenue";
        assert_eq!(client.fetch_sql_rows(query), json!([["2025-01-01 23:59:59", 19.99, 7, 1.98, 1980.0]]));
        for id in ["18446744073709551615", "#12"] {
            client.call("get_order", json!({"order_id": id}));
        }
        shop.assert_error(&mut client, "get_order", json!({"order_id": "12abc"}), "not_found");
    }
}
