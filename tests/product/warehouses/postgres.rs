//! What can go wrong between the server and PostgreSQL.

use std::process::Command;

use serde_json::{Value, json};

use super::engines::{POSTGRES_TYPES, build_postgres_url, create_postgres_database, get_env_var, run_psql};
use crate::support::{Shop, assert_contains_all, assert_no_personal_data, wait_until};

const SLOW: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 0 FROM n) SELECT count(*) FROM n";

fn small() -> String {
    create_postgres_database(&Shop::new_small(), POSTGRES_TYPES)
}

fn as_role(role: &str, database: &str) -> Shop {
    Shop::from_database(build_postgres_url(role, "PGPORT", database).into())
}

fn june() -> Value {
    json!({"period": "2025-06"})
}

fn running(database: &str) -> usize {
    run_psql(
        database,
        "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'ec-orders-mcp' AND state <> 'idle'",
    )
    .parse()
    .unwrap()
}

#[test]
fn an_unreachable_server_is_a_tool_error_and_the_password_shows_nowhere() {
    // It accepts connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let shop = Shop::from_database(format!("postgres://reader:hunter2@{}/shop", silent.local_addr().unwrap()).into());
    shop.configure("report_seconds = 1");
    let mut client = shop.serve();
    assert_eq!(client.list_tool_names().len(), 9);
    let mut seen = client.call_expecting_error("sales_summary", june());
    drop(silent);
    seen += &client.call_expecting_error("sales_summary", june());
    assert_contains_all(&seen, &["timed out", "cannot be reached", "Try again"]);
    seen += &(client.shut_down()
        + &shop.run_cli(&["check"]).assert_failure()
        + &shop.read_audit_text()
        + &shop.run_cli(&["--help"]).assert_success());
    for url in ["postgres://u:hunter2@h:x/db", "mysql://u:hunter2@h/db", "postgres://h/db?password=hunter2&bad=1"] {
        seen += &shop.run_cli(&["--db", url, "check"]).assert_failure();
    }
    assert!(!seen.contains("hunter2"), "{seen}");
}

#[test]
#[ignore = "needs tests/engines/run"]
fn free_sql_needs_a_harmless_account_and_check_prints_how_to_make_one() {
    let database = small();
    let owner = as_role("postgres", &database);
    assert_contains_all(&owner.serve().run_sql("SELECT 1").unwrap_err(), &["Free SQL is off"]);
    assert_eq!(owner.serve().call("get_order", json!({"order_id": "O1"}))["customer"]["phone"], "***-****-5678");

    let role = format!("role_{database}");
    let printed = owner.run_cli(&["check"]).assert_success();
    let statements =
        printed.lines().skip_while(|line| !line.contains("CREATE ROLE")).take_while(|line| !line.is_empty());
    run_psql(&database, &statements.collect::<Vec<_>>().join("\n").replace("ec_orders", &role));
    let shop = as_role(&role, &database);
    assert_eq!(
        shop.serve().fetch_sql_rows(
            "SELECT sum(amount), min(ordered_at) FROM orders JOIN order_items USING (order_id) WHERE is_revenue"
        ),
        json!([[10_000, "2025-05-20 09:00:00"]])
    );
    let customer = shop.serve().call("get_order", json!({"order_id": "O1"}))["customer"].take();
    assert_eq!(
        customer,
        json!({"customer_id": "C00012", "name": null, "email": null, "phone": null, "prefecture": "東京都"})
    );

    for grant in [
        "SELECT (phone) ON customers",
        "SELECT (name) ON customers",
        "UPDATE (status) ON orders",
        "DELETE ON products",
        "pg_read_server_files",
    ] {
        run_psql(&database, &format!("GRANT {grant} TO {role}"));
        assert_contains_all(&shop.serve().run_sql("SELECT 1").unwrap_err(), &["Free SQL is off"]);
        run_psql(&database, &format!("REVOKE {grant} FROM {role}"));
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_mapped_schema_is_served_and_its_remedy_works_too() {
    let database = small();
    run_psql(
        &database,
        "ALTER TABLE orders RENAME TO sales; ALTER TABLE sales ALTER ordered_at TYPE date USING (ordered_at AT TIME ZONE 'Asia/Tokyo')",
    );
    let mapping = "[tables]\norders = 'SELECT * FROM sales -- all'";
    let shop = as_role("reader", &database);
    shop.configure(mapping);
    assert_eq!(shop.serve().fetch_revenue(june()), 8000);
    assert_eq!(
        shop.serve().fetch_sql_rows("WITH sales AS (SELECT 1) SELECT count(*) FROM orders, sales"),
        json!([[6]])
    );

    // The search path cannot be pinned here, so whatever on it could stand in for a built-in switches free SQL off.
    run_psql(
        &database,
        "CREATE FUNCTION f(text, text) RETURNS text RETURN ''; CREATE OPERATOR + (FUNCTION = f, LEFTARG = text, RIGHTARG = text)",
    );
    shop.serve().run_sql("SELECT 1").unwrap_err();
    let (printed, role) = (shop.run_cli(&["check"]).assert_success(), format!("role_{database}"));
    let statements =
        printed.lines().skip_while(|line| !line.contains("CREATE ROLE")).take_while(|line| !line.is_empty());
    run_psql(&database, &statements.collect::<Vec<_>>().join("\n").replace("ec_orders", &role));
    assert_eq!(as_role(&role, &database).serve().fetch_sql_rows("SELECT count(*) FROM orders"), json!([[6]]));
}

#[test]
#[ignore = "needs tests/engines/run"]
fn answers_are_current_and_faults_in_the_data_are_refused_by_name() {
    let database = small();
    let shop = as_role("reader", &database);
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 10_000);
    run_psql(
        &database,
        "INSERT INTO orders VALUES ('N', '2025-09-01', 'C9', 'app', 'COMPLETED '); INSERT INTO order_items VALUES ('L', 'N', 'P9', 1, 7)",
    );
    assert_eq!(
        client.call("sales_summary", json!({"metrics": ["customers"]}))["totals"],
        json!({"orders": 5, "revenue": 10_007, "average_order_value": 2001, "customers": 3})
    );
    wait_until("the new channel is known", || client.try_call("sales_summary", json!({"channel": "app"})).is_ok());

    for (fault, mend, parts) in [
        (
            "INSERT INTO orders SELECT * FROM orders WHERE order_id = 'O2'",
            "DELETE FROM orders WHERE ctid = (SELECT max(ctid) FROM orders)",
            ["O2", "duplicated"],
        ),
        (
            "UPDATE orders SET ordered_at = NULL WHERE order_id = 'N'",
            "UPDATE orders SET ordered_at = '2025-09-01' WHERE order_id = 'N'",
            ["\"N\"", "orders.ordered_at"],
        ),
        ("UPDATE order_items SET unit_price = NULL WHERE order_item_id = 'L1'", "", ["O1", "order_items.unit_price"]),
    ] {
        run_psql(&database, fault);
        assert_contains_all(&client.call_expecting_error("sales_summary", june()), &parts);
        assert_contains_all(
            &client.call_expecting_error("search_orders", json!({"period": "2025-06", "sort": "largest"})),
            &parts,
        );
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &parts[..1]);
        run_psql(&database, mend);
    }
    assert_contains_all(&client.run_sql("SELECT sum(amount) FROM order_items").unwrap_err(), &["O1"]);
    shop.configure("[shop]\nskip_unreadable = true");
    let summary = shop.serve().call("sales_summary", json!({"period": "2025-06", "metrics": ["customers"]}));
    assert_eq!(json!([summary["totals"]["revenue"], summary["totals"]["customers"]]), json!([4000, 1]));
    assert_contains_all(&summary["notes"].to_string(), &["unreadable values: 1"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn an_error_never_quotes_the_data() {
    let database = small();
    let shop = as_role("postgres", &database);
    shop.configure("[tables]\ncustomers = 'SELECT customer_id, email::int::text AS prefecture FROM customers'");
    let mut client = shop.serve();
    let seen = client.call_expecting_error("get_order", json!({"order_id": "O1"}))
        + &client.shut_down()
        + &shop.run_cli(&["check"]).assert_failure();
    assert!(!seen.contains("example.com") && !seen.contains("x.jp"), "{seen}");
    assert_no_personal_data(&shop.read_audit_text());
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_timeout_and_a_cancellation_stop_the_query_in_the_server() {
    let database = small();
    let shop = as_role("reader", &database);
    let mut client = shop.serve();
    let call = client.send_call("run_sql", json!({"query": SLOW}));
    wait_until("it runs", || {
        run_psql(&database, "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'SELECT left%RECURSIVE%'") == "1"
    });
    client.cancel(call);
    wait_until("it has stopped", || running(&database) == 0 && shop.read_audit_outcomes() == ["cancelled"]);

    shop.configure("sql_seconds = 1");
    let mut client = shop.serve();
    assert_contains_all(&client.run_sql(SLOW).unwrap_err(), &["timed out"]);
    wait_until("it has stopped", || running(&database) == 0);
    assert_eq!(client.fetch_sql_rows("SELECT 1"), json!([[1]]));
}

/// Reports on it wait for as long as the table `gate` has a row.
fn gated(database: &str, port: &str) -> Shop {
    run_psql(
        database,
        "CREATE TABLE gate AS SELECT 1; GRANT SELECT ON gate TO reader;
         CREATE FUNCTION passes() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN true; END $$",
    );
    let shop = Shop::from_database(build_postgres_url("reader", port, database).into());
    shop.configure("[tables]\norders = 'SELECT * FROM orders WHERE (SELECT passes())'");
    shop
}

fn psql_on_standby(sql: &str) -> String {
    run_psql(&format!("port={} dbname=postgres", get_env_var("TEST_STANDBY_PORT")), sql)
}

fn standby_catches_up() {
    let position = run_psql("postgres", "SELECT pg_current_wal_lsn()");
    wait_until("the standby has caught up", || {
        psql_on_standby(&format!("SELECT pg_last_wal_replay_lsn() >= '{position}'")) == "t"
    });
}

const WAITING: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

#[test]
#[ignore = "needs tests/engines/run"]
fn a_restart_in_mid_query_is_survived() {
    let database = small();
    let shop = gated(&database, "PGPORT");
    let mut client = shop.serve();
    let call = client.send_call("sales_summary", june());
    wait_until("it runs", || run_psql(&database, WAITING) == "1");
    assert!(Command::new("sh").args(["-c", &get_env_var("TEST_RESTART")]).status().unwrap().success());
    run_psql(&database, "DELETE FROM gate");
    // It is tried again for a moment; a slower restart is an error that says to try again.
    match crate::support::Client::parse_tool_result(client.receive_response(call)["result"].take()) {
        Ok(summary) => assert_eq!(summary["totals"]["revenue"], 8000),
        Err(refusal) => assert_contains_all(&refusal, &["Try again"]),
    }
    assert_eq!(client.fetch_revenue(june()), 8000);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn a_standby_serves_and_a_conflict_with_recovery_is_retried() {
    let database = small();
    run_psql(&database, &format!("ALTER DATABASE {database} SET default_transaction_isolation = serializable"));
    let shop = gated(&database, "TEST_STANDBY_PORT");
    standby_catches_up();
    let mut client = shop.serve();
    let call = client.send_call("sales_summary", june());
    wait_until("it runs", || psql_on_standby(WAITING) == "1");
    run_psql(&database, "TRUNCATE gate");
    assert_eq!(client.receive_response(call)["result"]["structuredContent"]["totals"]["revenue"], 8000);
    client.shut_down();
    let conflicts = format!("SELECT confl_lock FROM pg_stat_database_conflicts WHERE datname = '{database}'");
    wait_until("the conflict is counted", || psql_on_standby(&conflicts) != "0");
}

#[test]
#[ignore = "needs tests/engines/run"]
fn two_servers_share_one_pooled_connection_and_leave_nothing_on_it() {
    let database = small();
    let shop = Shop::from_database(build_postgres_url("reader", "TEST_POOLER_PORT", &database).into());
    let mut clients = [shop.serve(), shop.serve()];
    for turn in 0..4 {
        assert_eq!(clients[turn % 2].fetch_revenue(june()), 8000);
        assert_eq!(clients[turn % 2].fetch_sql_rows("SELECT count(*) FROM orders WHERE is_revenue"), json!([[4]]));
    }
    let pooled = format!("port={} user=reader dbname={database}", get_env_var("TEST_POOLER_PORT"));
    let left = "SELECT current_setting('statement_timeout'), current_setting('search_path') LIKE '%public', count(*) FROM pg_prepared_statements";
    assert_eq!(run_psql(&pooled, left), "0|t|0");
}

#[test]
#[ignore = "needs tests/engines/run"]
fn tls_checks_the_certificate_and_its_name() {
    let database = small();
    run_psql(
        &database,
        "DROP ROLE IF EXISTS with_password; CREATE ROLE with_password LOGIN PASSWORD 'p@ss' IN ROLE reader",
    );
    let (port, authority) = (get_env_var("PGPORT"), get_env_var("TEST_CA"));
    let call = |url: String| Shop::from_database(url.into()).run_cli(&["call", "get_order", r#"{"order_id": "O1"}"#]);
    call(format!(
        "postgres://with_password:p%40ss@localhost:{port}/{database}?sslmode=verify-full&sslrootcert={authority}"
    ))
    .assert_success();
    assert_contains_all(
        &call(format!("postgres://reader@127.0.0.1:{port}/{database}?sslrootcert={authority}")).assert_failure(),
        &["certificate"],
    );
    assert_contains_all(
        &call(format!("postgres://reader@localhost:{port}/{database}?sslmode=require")).assert_failure(),
        &["certificate"],
    );
    let refused = call(format!("postgres://with_password:wrong-one@127.0.0.1:{port}/{database}")).assert_failure();
    assert!(refused.contains("password") && !refused.contains("wrong-one"));
}

#[test]
#[ignore = "needs tests/engines/run"]
fn odd_types_and_renamed_columns_lose_nothing() {
    let database = create_postgres_database(&Shop::new_small(), ["text", "real", "boolean", "text"]);
    run_psql(
        &database,
        "UPDATE order_items SET amount = 1234567 WHERE order_id = 'O0'; UPDATE orders SET ordered_at = '2024/2/29 9:00' WHERE order_id = 'O0'",
    );
    let shop = as_role("reader", &database);
    assert_eq!(shop.serve().fetch_revenue(json!({"period": "2024-02"})), 1_234_567);
    assert_eq!(
        shop.serve().fetch_sql_rows("SELECT count(*) FROM orders o (a, b, c, d, e, f, g, h, i, counts) WHERE counts"),
        json!([[4]])
    );
    for impossible in ["2025-06-31", "2025-02-29 10:00", "0000-00-00 00:00:00"] {
        run_psql(&database, &format!("UPDATE orders SET ordered_at = '{impossible}' WHERE order_id = 'O2'"));
        assert_contains_all(&shop.serve().call_expecting_error("sales_summary", june()), &["O2", "orders.ordered_at"]);
    }
}
