//! Accounts, TLS, and connections that fail.

use std::process::Command;

use serde_json::json;

use super::server::{SERVERS, iter_small_shops};
use crate::support::{CommandOutput, Shop, assert_contains_all, wait_until};
use crate::warehouses::engines::get_env_var;

const GET_ORDER: [&str; 3] = ["call", "get_order", r#"{"order_id": "O1"}"#];

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_password_works_and_shows_nowhere() {
    for database in iter_small_shops() {
        let (name, user) = (&database.name, &database.name[..16]);
        database.run_sql(&format!(
            "CREATE USER {user}@localhost IDENTIFIED BY 'p@ss/hunter2'; GRANT SELECT ON {name}.* TO {user}@localhost"
        ));
        for (password, is_valid) in
            [("p%40ss%2Fhunter2", true), ("wrong-hunter2", false), ("p@ss/hunter2", false), ("1?hunter2", false)]
        {
            let shop = Shop::from_database(database.build_url(&format!("{user}:{password}")).into());
            let outputs = [&GET_ORDER[..], &["check"], &["setup"]].map(|args| shop.run_cli(args));
            assert_eq!(outputs.each_ref().map(|output| output.succeeded), [is_valid, is_valid, false], "{password}");
            let text = outputs.map(|output| output.stdout + &output.stderr).concat() + &shop.read_audit_text();
            assert!(!text.contains("hunter2") && text.contains("MYSQL_PWD"), "{text}");
        }
        let shop = Shop::from_database(database.build_url(user).into());
        let run = |args: &[&str]| {
            CommandOutput::from(shop.build_command().env("MYSQL_PWD", "p@ss/hunter2").args(args).output().unwrap())
        };
        let text = run(&GET_ORDER).assert_success() + &run(&["setup", "--desktop-config", "x"]).assert_success();
        assert!(!text.contains("hunter2") && text.contains("MYSQL_PWD=YOUR_PASSWORD"), "{text}");
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn tls_checks_the_certificate_and_its_name() {
    let authority = get_env_var("TEST_MYSQL_DIRECTORY") + "/ca.crt";
    for database in iter_small_shops() {
        let (name, user) = (&database.name, &database.name[..16]);
        database.run_sql(&format!(
            "CREATE USER {user}@localhost REQUIRE SSL; GRANT SELECT ON {name}.* TO {user}@localhost"
        ));
        let by_address = database.build_url(user);
        let (by_name, call) = (by_address.replace("127.0.0.1", "localhost"), |url: String| {
            Shop::from_database(url.into()).run_cli(&GET_ORDER)
        });
        call(format!("{by_name}?ssl-mode=VERIFY_IDENTITY&ssl-ca={authority}")).assert_success();
        assert_contains_all(&call(by_name.clone()).assert_failure(), &["refused the account"]);
        for url in [format!("{by_name}?ssl-mode=REQUIRED"), format!("{by_address}?ssl-ca={authority}")] {
            assert_contains_all(&call(url).assert_failure(), &["certificate", "ssl-ca"]);
        }
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_connection_that_timed_out_while_idle_is_replaced() {
    for database in iter_small_shops() {
        let shop = database.open_shop("");
        let mut client = shop.serve();
        database.server.run_sql("SET GLOBAL wait_timeout = 1");
        let first_result = client.try_call("get_order", json!({"order_id": "O1"}));
        database.server.run_sql("SET GLOBAL wait_timeout = DEFAULT");
        let sql = format!("SELECT count(*) FROM information_schema.processlist WHERE db = '{}'", database.name);
        wait_until("the server closes the connection", || database.server.run_sql(&sql) == "0");
        assert_eq!(client.call("get_order", json!({"order_id": "O1"})), first_result.unwrap());
    }
}

#[test]
#[ignore = "needs tests/engines/run-mysql"]
fn a_server_or_statement_that_is_killed_during_a_load_gives_no_total() {
    let directory = get_env_var("TEST_MYSQL_DIRECTORY");
    for (server, kills_server) in itertools::iproduct!(SERVERS, [false, true]) {
        // Thousands of lines have been sent when the statement reaches the one at which it sleeps.
        let database = server.create_database(
            "CREATE TABLE orders AS SELECT 1 AS order_id, '2025-01-01' AS ordered_at;
             CREATE TABLE stored_lines (id INT PRIMARY KEY, delay INT);
             INSERT INTO stored_lines WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
             SELECT a.i * 100 + b.i, IF(a.i = 90, 1000, 0) FROM n a, n b",
        );
        let shop = database.open_shop(
            "[tables]\norder_items = 'SELECT 1 AS order_id, 1 AS product_id, 1 AS quantity, 1 + IF(delay, SLEEP(delay), 0) AS amount FROM stored_lines'",
        );
        let mut client = shop.serve();
        let id = client.send_call("sales_summary", json!({}));
        let find_sleeper =
            || server.run_sql("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'");
        wait_until("the statement sleeps", || !find_sleeper().is_empty());
        if kills_server {
            let name = server.name;
            let restart = format!(
                "pid=$(cat {name}.pid); kill -9 $pid; while [ -e /proc/$pid/exe ]; do sleep 0.1; done; sh start-{name}"
            );
            assert!(Command::new("sh").args(["-c", &restart]).current_dir(&directory).status().unwrap().success());
        } else {
            server.run_sql(&format!("KILL QUERY {}", find_sleeper()));
        }
        assert_contains_all(&client.receive_response(id).to_string(), &["\"isError\":true", "connection was lost"]);
        database.run_sql("UPDATE stored_lines SET delay = 0");
        assert_eq!(client.fetch_revenue(json!({})), 10_000);
    }
}
