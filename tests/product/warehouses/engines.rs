//! Copies a SQLite shop into each engine, with that engine's own types.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Deploy, Shop};

/// A check that runs on any engine, with the name of its function.
pub type NamedCheck = (&'static str, fn(Deploy));

pub const TABLES: [&str; 4] = ["customers", "products", "orders", "order_items"];
pub const PUBLIC_GRANTS: &str = "
    GRANT SELECT (customer_id, prefecture, signed_up_on) ON customers TO reader;
    GRANT SELECT ON products, orders, order_items TO reader;";

/// Runs those of `checks` that have one of `names`, or all of them if `EMULATOR_ALL_CASES` is set. The emulator is too
/// slow for all of them by default.
pub fn run_emulator_checks<'a>(checks: impl Iterator<Item = &'a NamedCheck>, names: &[&str], deploy: Deploy) {
    let checks = checks.filter(|(name, _)| names.contains(name) || runs_all_emulator_cases()).collect_vec();
    assert!(checks.len() >= names.len(), "one of {names:?} is not a check");
    for (name, check) in checks {
        println!("{name}");
        check(deploy);
    }
}

pub fn runs_all_emulator_cases() -> bool {
    std::env::var_os("EMULATOR_ALL_CASES").is_some()
}

pub fn get_env_var(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test through tests/engines/run"))
}

pub fn run_psql(database: &str, sql: &str) -> String {
    let mut command = Command::new("psql");
    command.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-p", &get_env_var("PGPORT"), database]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(sql.as_bytes()).unwrap();
    crate::support::CommandOutput::from(child.wait_with_output().unwrap()).assert_success().trim().to_owned()
}

/// The names of a table's columns, and its rows as text.
pub fn read_table(shop: &Shop, table: &str) -> (Vec<String>, Vec<Vec<Option<String>>>) {
    let db = shop.connect();
    let names = db.prepare(&format!("SELECT * FROM {table}")).unwrap().column_names().map(String::from).collect_vec();
    let mut select = db
        .prepare(&format!("SELECT {} FROM {table}", names.iter().map(|name| format!("{name} || ''")).join(", ")))
        .unwrap();
    let rows = select.query_map([], |row| (0..names.len()).map(|index| row.get(index)).collect()).unwrap();
    let rows = rows.map(Result::unwrap).collect();
    (names, rows)
}

/// The types of times, of amounts and of flags. All else is text.
pub fn get_column_type<'a>(column: &str, [time, amount, flag, text]: [&'a str; 4]) -> &'a str {
    match column {
        "ordered_at" | "shipped_at" | "cancelled_at" | "refunded_at" => time,
        "unit_price" | "amount" | "quantity" | "shipping_fee" | "refunded" | "total" | "discount" | "tax"
        | "tax_rate" | "cost" | "points_used" | "handling_fee" | "age" | "weight" => amount,
        "is_test" => flag,
        _ => text,
    }
}

pub const POSTGRES_TYPES: [&str; 4] = ["timestamptz", "numeric", "boolean", "text"];

/// A new database, which the role `reader` can read but for its personal columns.
pub fn create_postgres_database(shop: &Shop, types: [&str; 4]) -> String {
    let database = format!("shop_{}", fastrand::u64(..));
    run_psql(
        "postgres",
        &format!(
            "DO $$ BEGIN CREATE ROLE reader LOGIN; EXCEPTION WHEN duplicate_object THEN END $$; CREATE DATABASE {database}"
        ),
    );
    let mut sql = "SET TimeZone = 'Asia/Tokyo';".to_owned();
    for table in TABLES {
        let (names, rows) = read_table(shop, table);
        let grants = names.iter().filter(|name| table == "customers" && ["tier", "age"].contains(&name.as_str()));
        let grants = grants.map(|name| format!("GRANT SELECT ({name}) ON customers TO reader;")).join("");
        let literal = |cell: &Option<String>| {
            cell.as_ref().map_or("NULL".to_owned(), |text| format!("'{}'", text.replace('\'', "''")))
        };
        sql += &format!(
            "CREATE TABLE {table} ({}); INSERT INTO {table} VALUES {}; {grants}",
            names.iter().map(|name| format!("{name} {}", get_column_type(name, types))).join(", "),
            rows.iter().map(|row| format!("({})", row.iter().map(literal).join(", "))).join(", ")
        );
    }
    run_psql(&database, &format!("{sql} ANALYZE; {PUBLIC_GRANTS}"));
    database
}

pub fn build_postgres_url(user: &str, port: &str, database: &str) -> String {
    format!("postgres://{user}@127.0.0.1:{}/{database}", get_env_var(port))
}

pub const BIGQUERY_TYPES: [&str; 4] = ["TIMESTAMP", "NUMERIC", "BOOLEAN", "STRING"];

/// Entries of `[limits]`. On a busy machine, the emulator exceeds the default timeouts.
pub const EMULATOR_TIMEOUTS: &str = "report_seconds = 60\nsql_seconds = 60\n";

/// The emulator reports no bytes, so each of its jobs counts as the limit of one query.
pub fn build_emulator_config() -> String {
    format!("\n[bigquery]\nmax_gib_per_day = 1000000\nendpoint = '{}'", get_env_var("TEST_BIGQUERY"))
}

/// Returns the dataset's URL.
pub fn create_bigquery_dataset(shop: &Shop, types: [&str; 4]) -> String {
    let dataset = format!("shop_{}", fastrand::u64(..));
    post_to_emulator("datasets", json!({"datasetReference": {"projectId": "test", "datasetId": dataset}}));
    for table in TABLES {
        let (names, rows) = read_table(shop, table);
        let fields = names.iter().map(|name| json!({"name": name, "type": get_column_type(name, types)}));
        let reference = json!({"projectId": "test", "datasetId": dataset, "tableId": table});
        post_to_emulator(
            &format!("datasets/{dataset}/tables"),
            json!({"tableReference": reference, "schema": {"fields": fields.collect_vec()}}),
        );
        let field = |(name, cell): (&String, &Option<String>)| {
            let value = cell.as_ref().map(|text| match get_column_type(name, types) {
                "TIMESTAMP" => json!(format!("{text}+09:00").parse::<jiff::Timestamp>().unwrap()),
                "BOOLEAN" => json!(text == "1"),
                _ => json!(text),
            });
            (name.clone(), json!(value))
        };
        let rows = rows.iter().map(|row| json!({"json": names.iter().zip(row).map(field).collect::<Value>()}));
        post_to_emulator(&format!("datasets/{dataset}/tables/{table}/insertAll"), json!({"rows": rows.collect_vec()}));
    }
    format!("bigquery://test/{dataset}")
}

pub fn post_to_emulator(path: &str, body: Value) {
    let mut stream = TcpStream::connect(get_env_var("TEST_BIGQUERY").trim_start_matches("http://")).unwrap();
    let (body, mut reply) = (body.to_string(), String::new());
    let head = "HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json";
    write!(stream, "POST /bigquery/v2/projects/test/{path} {head}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200") && !reply.contains("\"errors\""), "{reply}");
}
