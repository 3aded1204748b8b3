//! What the server sees of us under an account with all privileges, and what the shop's writes feel.

use serde_json::json;

use super::server::{Database, SERVERS, iter_small_shops};
use crate::presets::PRESET_CASES;
use crate::support::{assert_contains_all, wait_until};

/// Each of the 6 orders takes 0.3 seconds to read, and the lines are read after them.
const SLOW_ORDERS: &str =
    "[tables]\norders = 'SELECT order_id, ordered_at, status, is_test + SLEEP(0.3) AS is_test FROM orders'";

/// Returns the statements that the server logs for other connections during `operation`, without their line breaks.
fn capture_general_log(database: &Database, operation: impl FnOnce()) -> Vec<String> {
    database.run_sql("TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE'; SET GLOBAL general_log = ON");
    operation();
    let log = database.run_sql(
        "SET GLOBAL general_log = OFF; SELECT CONVERT(argument USING utf8mb4) FROM mysql.general_log
         WHERE command_type IN ('Query', 'Prepare', 'Execute') AND thread_id <> CONNECTION_ID()",
    );
    log.lines().filter(|line| *line != "SET GLOBAL general_log = ON").map(String::from).collect()
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn the_general_log_has_only_reads_and_session_settings() {
    let presets = itertools::iproduct!(SERVERS, &PRESET_CASES)
        .map(|(server, case)| (server.create_database(case.fixture), format!("[shop]\npreset = '{}'", case.preset)));
    for (database, settings) in iter_small_shops().map(|database| (database, String::new())).chain(presets) {
        let shop = database.open_shop(&settings).with_write_tools();
        let mut client = shop.serve();
        let statements = capture_general_log(&database, || {
            for tool in [
                "describe_schema",
                "search_orders",
                "sales_summary",
                "top_products",
                "customer_report",
                "product_affinity",
            ] {
                client.call(tool, json!({}));
            }
            client.fetch_sql_rows("SELECT 'from the model', * FROM customers");
            client.run_sql("DROP TABLE orders -- from the model").unwrap_err();
            assert!(!client.list_tool_names().contains(&"delete_order".to_owned()));
            shop.run_cli(&["check"]).assert_success();
        });
        assert!(statements.len() > 10);
        let allowed = [
            "SELECT ",
            "SET SESSION ",
            "SET NAMES ",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
            "ROLLBACK",
        ];
        let forbidden = ["from the model", "email", "phone", "`name`", "name01", "first_name", "SELECT *"];
        for statement in statements {
            assert!(allowed.iter().any(|start| statement.starts_with(start)), "{statement}");
            assert!(!forbidden.iter().any(|part| statement.contains(part)), "{statement}");
        }
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_mapping_cannot_write() {
    for database in iter_small_shops() {
        database
            .run_sql("\nDELIMITER //\nCREATE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM products; RETURN 0; END//");
        for select in [
            "SELECT order_id, ordered_at, wipe() AS is_test FROM orders",
            "SELECT 1) AS t; DROP TABLE products; SELECT (1",
        ] {
            database
                .open_shop(&format!("[tables]\norders = '{select}'"))
                .serve()
                .call_expecting_error("sales_summary", json!({}));
        }
        assert_eq!(database.run_sql("SELECT count(*) FROM products"), "3");
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_write_during_a_load_is_neither_blocked_nor_partly_seen() {
    for database in iter_small_shops() {
        let shop = database.open_shop(SLOW_ORDERS);
        let mut client = shop.serve();
        let id = client.send_call("sales_summary", json!({}));
        wait_until("the load starts", || database.count_sleeping_statements() == 1);
        database.run_sql("UPDATE orders SET status = 'completed'; UPDATE order_items SET amount = 1");
        assert_eq!(database.count_sleeping_statements(), 1);
        assert_eq!(client.receive_response(id)["result"]["structuredContent"]["totals"]["revenue"], 10_000);
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_table_that_a_scan_would_lock_is_refused() {
    for database in iter_small_shops() {
        database.run_sql("ALTER TABLE order_items ENGINE = MyISAM");
        let message = database.open_shop("").serve().call_expecting_error("sales_summary", json!({}));
        assert_contains_all(&message, &["ALTER TABLE order_items ENGINE = InnoDB"]);
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_timeout_or_a_cancellation_stops_the_statement_in_the_server() {
    for database in iter_small_shops() {
        let endless = SLOW_ORDERS.replace("0.3", "1000");
        let shop = database.open_shop(&format!("report_seconds = 0.5\n{endless}"));
        let mut client = shop.serve();
        shop.assert_error(&mut client, "sales_summary", json!({}), "timeout");
        wait_until("the statement ends", || database.count_sleeping_statements() == 0);

        let shop = database.open_shop(&format!("report_seconds = 3000\n{endless}"));
        let mut client = shop.serve();
        let id = client.send_call("sales_summary", json!({}));
        wait_until("the load starts", || database.count_sleeping_statements() == 1);
        client.cancel(id);
        wait_until("the statement ends", || database.count_sleeping_statements() == 0);
    }
}
