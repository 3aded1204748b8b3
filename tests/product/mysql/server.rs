//! Runs SQL on the two test servers as root, and copies a SQLite shop to them.

use std::io::Write;
use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::support::{CommandOutput, Shop};
use crate::warehouses::engines::{TABLES, get_column_type, get_env_var, read_table};

/// The types of times, amounts, flags and all else.
pub const NATIVE_TYPES: [&str; 4] = ["DATETIME", "DECIMAL(18,4)", "BOOLEAN", "VARCHAR(191)"];
pub const TEXT_TYPES: [&str; 4] = ["TEXT"; 4];
pub const SERVERS: [Server; 2] = [Server { name: "mariadb" }, Server { name: "mysql" }];

#[derive(Clone, Copy)]
pub struct Server {
    pub name: &'static str,
}

/// A database of its own on one server.
#[derive(Clone)]
pub struct Database {
    pub server: Server,
    pub name: String,
}

impl Server {
    pub fn get_port(self) -> String {
        get_env_var(&format!("TEST_{}_PORT", self.name.to_uppercase()))
    }

    pub fn build_client_command(self) -> Command {
        let mut command = Command::new("mariadb");
        command.args([
            "--no-defaults",
            "--default-character-set=utf8mb4",
            "-BN",
            "-h127.0.0.1",
            "-uroot",
            "-P",
            &self.get_port(),
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run_sql(self, sql: &str) -> String {
        let mut child = self.build_client_command().spawn().unwrap();
        child.stdin.take().unwrap().write_all(sql.as_bytes()).unwrap();
        CommandOutput::from(child.wait_with_output().unwrap()).assert_success().trim().to_owned()
    }

    pub fn create_database(self, sql: &str) -> Database {
        println!("{}", self.name);
        let name = format!("shop_{}", fastrand::u64(..));
        self.run_sql(&format!("CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; SET sql_mode = ''; {sql}"));
        Database { server: self, name }
    }

    pub fn copy_shop(self, source: &Shop, types: [&str; 4]) -> Database {
        let quote = |cell: &Option<String>| {
            cell.as_ref()
                .map_or("NULL".to_owned(), |text| format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''")))
        };
        let copy_table = |table: &str| {
            let (names, rows) = read_table(source, table);
            let columns = names.iter().map(|name| format!("`{name}` {}", get_column_type(name, types))).join(", ");
            let values = rows.iter().map(|row| format!("({})", row.iter().map(quote).join(", "))).join(", ");
            let insert = if rows.is_empty() { String::new() } else { format!("INSERT INTO {table} VALUES {values};") };
            format!("CREATE TABLE {table} ({columns}); {insert}")
        };
        self.create_database(&TABLES.map(copy_table).concat())
    }
}

impl Database {
    pub fn run_sql(&self, sql: &str) -> String {
        self.server.run_sql(&format!("USE {}; SET sql_mode = ''; {sql}", self.name))
    }

    /// `account` is a user, with a password if it needs one.
    pub fn build_url(&self, account: &str) -> String {
        format!("mysql://{account}@127.0.0.1:{}/{}", self.server.get_port(), self.name)
    }

    /// Returns the shop as root sees it. `settings` continues `[limits]`.
    pub fn open_shop(&self, settings: &str) -> Shop {
        let shop = Shop::from_database(self.build_url("root").into());
        shop.configure(settings);
        shop
    }

    /// Returns how many statements that sleep are running in it.
    pub fn count_sleeping_statements(&self) -> usize {
        let sql = format!(
            "SELECT count(*) FROM information_schema.processlist WHERE db = '{}' AND info LIKE '%SLEEP(%'",
            self.name
        );
        self.server.run_sql(&sql).parse().unwrap()
    }
}

/// Returns a copy of the small shop on each server.
pub fn iter_small_shops() -> impl Iterator<Item = Database> {
    SERVERS.into_iter().map(|server| server.copy_shop(&Shop::new_small(), NATIVE_TYPES))
}
