//! A shop in a temporary directory, with helpers that run the binary against it.

mod client;
pub mod declarations;
pub mod edge_case_data;
pub mod exports;
pub mod generation;
pub mod reference_impl;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use client::{Client, ProtocolVersion};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ec-orders-mcp");
pub const TABLES: &str = include_str!("../../../data/tables.sql");
pub const INDEXES: &str = include_str!("../../../data/indexes.sql");
pub const PERSONAL_VALUES: [&str; 4] = ["buyer00012@example.com", "090-1234-5678", "佐藤 葵", "1-2-3 Hidden St"];

/// June 2025 has revenue of 8,000 from O1, O2 and O3; May has 2,000.
const SMALL_SHOP_SQL: &str = "
    ALTER TABLE customers ADD COLUMN address TEXT;
    CREATE TABLE shipments (order_id TEXT, address TEXT);
    INSERT INTO shipments VALUES ('O1', '1-2-3 Hidden St');
    INSERT INTO customers VALUES
        ('C00012', '東京都', '2024-01-01', '佐藤 葵', 'buyer00012@example.com', '090-1234-5678', '1-2-3 Hidden St'),
        ('C2', '大阪府', NULL, '林　愛', 'ab@x.jp', '', NULL);
    INSERT INTO products VALUES ('P1', 'Tea', 'Drinks', 1000), ('P2', 'Pot', 'Kitchen', 3000), ('P3', 'Cup', 'Kitchen', 500);
    INSERT INTO orders VALUES
        ('O0', '2025-05-20 09:00', 'C00012', 'web', 'completed', 0, NULL, NULL, 0),
        ('O1', '2025-06-01 10:00', 'C00012', 'web', 'completed', 500, NULL, 100, 0),
        ('O2', '2025-06-15 12:00', 'C2', 'mall', 'completed', 0, NULL, NULL, 0),
        ('O3', '2025-06-30 23:59', NULL, 'web', 'Completed', 300, '北海道', NULL, 0),
        ('O4', '2025-06-10 08:00', 'C2', 'mall', 'cancelled', 0, NULL, NULL, 0),
        ('T1', '2025-06-11 08:00', NULL, 'web', 'completed', 0, NULL, NULL, 1);
    INSERT INTO order_items VALUES
        ('L0', 'O0', 'P1', 2, 1000, NULL), ('L1', 'O1', 'P1', 1, 1000, NULL), ('L2', 'O1', 'P2', 1, 3000, NULL),
        ('L3', 'O2', 'P2', 1, 3000, 2500), ('L4', 'O3', 'GONE', 3, 500, NULL), ('L5', 'O4', 'P1', 9, 1000, NULL),
        ('L6', 'T1', 'P1', 1, 1000, NULL);";

pub struct Shop {
    pub dir: TempDir,
    pub db: Option<PathBuf>,
    /// Ends the config file that `configure` writes.
    pub extra_config: String,
}

impl Shop {
    /// Returns a shop with no database and no config, which is served with demo data.
    pub fn new_demo() -> Self {
        Self { dir: TempDir::new().unwrap(), db: None, extra_config: String::new() }
    }

    pub fn from_sql(sql: &str) -> Self {
        let mut shop = Self::new_demo();
        shop.db = Some(shop.get_path("shop.db"));
        shop.execute_sql(sql);
        shop.configure("");
        shop
    }

    pub fn new_small() -> Self {
        Self::from_sql(&format!("BEGIN; {TABLES}{INDEXES}{SMALL_SHOP_SQL} COMMIT"))
    }

    /// Returns `small` after `sql` has changed it.
    pub fn new_small_with(sql: &str) -> Self {
        let shop = Self::new_small();
        shop.execute_sql(sql);
        shop
    }

    /// Serves an existing file.
    pub fn from_database(db: PathBuf) -> Self {
        let shop = Self { db: Some(db), ..Self::new_demo() };
        shop.configure("");
        shop
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn connect(&self) -> Connection {
        let db = Connection::open(self.db.as_ref().unwrap()).unwrap();
        db.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF").unwrap();
        db
    }

    pub fn execute_sql(&self, sql: &str) {
        self.connect().execute_batch(sql).unwrap();
    }

    pub fn write_home_file(&self, name: &str, text: &str) {
        fs::create_dir_all(self.get_path("home")).unwrap();
        fs::write(self.get_path("home").join(name), text).unwrap();
    }

    /// Writes the config file. `settings` continues a `[limits]` table whose rate limits are too high to be reached.
    pub fn configure(&self, settings: &str) {
        self.write_home_file(
            "config.toml",
            &format!(
                "[limits]\ncalls_per_minute = 100000000\nwrites_per_minute = 100000000\n{settings}{}",
                self.extra_config
            ),
        );
    }

    pub fn allow_tools(&self, tools: &[&str]) {
        self.write_home_file("allowlist.json", &json!({"tools": tools}).to_string());
    }

    pub fn with_write_tools(self) -> Self {
        self.with_extra_tools(&["delete_order", "cancel_test_order"])
    }

    /// Enables `names` in addition to the default tools.
    pub fn with_extra_tools(self, names: &[&str]) -> Self {
        let mut tools: Vec<String> = serde_json::from_value(parse_default_allowlist()["tools"].take()).unwrap();
        tools.extend(names.iter().map(|&name| name.to_owned()));
        self.write_home_file("allowlist.json", &json!({"tools": tools}).to_string());
        self
    }

    /// Returns every table's rows with their types, sorted.
    pub fn dump_tables(&self) -> Vec<String> {
        let db = self.connect();
        let mut names = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
        let mut dump = Vec::new();
        for name in names.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
            let mut select = db.prepare(&format!("SELECT * FROM {name}")).unwrap();
            let width = select.column_count();
            let format_row = |row: &rusqlite::Row| {
                Ok(format!("{name} {:?}", (0..width).map(|index| row.get_ref(index)).collect::<Vec<_>>()))
            };
            dump.extend(select.query_map([], format_row).unwrap().map(Result::unwrap));
        }
        dump.sort();
        dump
    }

    pub fn has_order(&self, id: &str) -> bool {
        self.connect().prepare("SELECT 1 FROM orders WHERE CAST(order_id AS TEXT) = ?").unwrap().exists([id]).unwrap()
    }

    pub fn build_command(&self) -> Command {
        // Another build can be tested, such as a release that a regression test has to fail on.
        let mut command = Command::new(std::env::var_os("TEST_BINARY").unwrap_or(BINARY.into()));
        command.env_clear().env("EC_MCP_HOME", self.get_path("home")).current_dir(self.dir.path());
        command.envs(self.db.iter().map(|db| ("EC_MCP_DB", db)));
        command
    }

    pub fn serve(&self) -> Client {
        Client::start(self.build_command(), ProtocolVersion::Legacy, json!({}))
    }

    /// Serves the shop with its clock fixed at `now`.
    pub fn serve_at(&self, now: &str) -> Client {
        let mut command = self.build_command();
        command.env("EC_MCP_NOW", now);
        Client::start(command, ProtocolVersion::Legacy, json!({}))
    }

    /// Asserts that a call is refused with the error `code`, and returns the message.
    #[track_caller]
    pub fn assert_error(&self, client: &mut Client, tool: &str, args: Value, code: &str) -> String {
        let message = client.call_expecting_error(tool, args.clone());
        assert_eq!(self.read_audit_outcomes().last().unwrap(), code, "{tool} {args}: {message}");
        message
    }

    pub fn run_cli(&self, args: &[&str]) -> CommandOutput {
        self.build_command().args(args).stdin(Stdio::null()).output().unwrap().into()
    }

    pub fn read_audit_text(&self) -> String {
        fs::read_to_string(self.get_path("home/audit.jsonl")).unwrap_or_default()
    }

    pub fn read_audit_entries(&self) -> Vec<Value> {
        self.read_audit_text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn read_audit_outcomes(&self) -> Vec<String> {
        self.read_audit_entries().iter().map(|line| line["outcome"].as_str().unwrap().to_owned()).collect()
    }
}

/// Moves a SQLite shop to the engine under test.
pub type Deploy<'a> = &'a dyn Fn(Shop) -> Shop;

/// Declares each check as a test on SQLite, and lists them as `CHECKS` for the other engines.
macro_rules! test_on_every_engine {
    ($($check:ident),* $(,)?) => {
        #[cfg(all(feature = "postgres", feature = "bigquery"))]
        pub const CHECKS: &[crate::warehouses::engines::NamedCheck] = &[$((stringify!($check), $check)),*];

        mod sqlite {
            $(#[test]
            fn $check() {
                super::$check(&|shop| shop)
            })*
        }
    };
}
pub(crate) use test_on_every_engine;

fn parse_default_allowlist() -> Value {
    serde_json::from_str(include_str!("../../../allowlist.json")).unwrap()
}

pub struct CommandOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { succeeded: output.status.success(), stdout, stderr }
    }
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_success(self) -> String {
        assert!(self.succeeded, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn assert_failure(self) -> String {
        assert!(!self.succeeded, "succeeded: {}", self.stdout);
        self.stdout + &self.stderr
    }
}

#[track_caller]
pub fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

#[track_caller]
pub fn assert_no_personal_data(text: &str) {
    for value in PERSONAL_VALUES {
        assert!(!text.contains(value), "{value:?} is in: {text}");
    }
}

pub fn get_column(table: &Value, name: &str) -> Value {
    let position = table["columns"].as_array().unwrap().iter().position(|column| column == name).unwrap();
    table["rows"].as_array().unwrap().iter().map(|row| row[position].clone()).collect()
}

/// Returns `value` with every number as a float, so that 1 equals 1.0.
pub fn normalize_numbers(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(normalize_numbers).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, normalize_numbers(field))).collect(),
        other => other.clone(),
    }
}

#[track_caller]
pub fn assert_json_eq(actual: &Value, expected: Value) {
    let [actual, expected] = [actual, &expected].map(normalize_numbers);
    assert!(actual == expected, "{actual} is not {expected}");
}

/// Polls `condition` until it is true, and panics after a timeout of 30 seconds.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(30), "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Returns the number in the environment variable `variable`, or `default_count` if it is unset.
pub fn get_repeat_count(variable: &str, default_count: u64) -> u64 {
    std::env::var(variable).map_or(default_count, |count| count.parse().unwrap())
}
