//! Tests each defence layer in isolation. Layer 5 is tested through the binary.
#![expect(clippy::disallowed_methods, reason = "tests create and inspect their own files and databases")]

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use tempfile::TempDir;

use super::query::CheckedQuery;
use super::{authorizer, tables};
use crate::backend::columnar::StoreCache;
use crate::backend::context::QueryContext;
use crate::backend::snapshot::{MappedTable, SnapshotFile, SnapshotMapper};
use crate::backend::sqlite::SqliteSource;
use crate::config::Config;
use crate::model::SemanticModel;
use crate::model::column::customers;
use crate::query::sql::SqlStatement;
use crate::types::table::{BASE_TABLES_SQL, Table};

const WRITES: [&str; 5] = [
    "DROP TABLE orders",
    "DELETE FROM orders",
    "WITH x AS (SELECT 1) DELETE FROM orders RETURNING order_id",
    "UPDATE customers SET prefecture = 'x'",
    "PRAGMA user_version = 7",
];

/// Creates a database and returns an unrestricted, writable connection to it.
fn create_shop_database() -> (TempDir, Connection) {
    let dir = TempDir::new().unwrap();
    let db = Connection::open(dir.path().join("shop.db")).unwrap();
    db.execute_batch(BASE_TABLES_SQL).unwrap();
    db.execute_batch(
        "CREATE TABLE secrets (value); ALTER TABLE customers ADD address;
         INSERT INTO customers (customer_id, email) VALUES ('C1', 'a@example.com'); INSERT INTO orders (order_id, ordered_at) VALUES ('O1', '2025-01-01')",
    )
    .unwrap();
    (dir, db)
}

/// Maps the customers of the database in `directory`, and checks that the worker's handle cannot write (layer 4).
fn map_snapshot(directory: &TempDir) -> Vec<&'static MappedTable> {
    let model = Arc::new(SemanticModel::new(&Config::default()).unwrap());
    let stores = StoreCache::new(SqliteSource::new(&directory.path().join("shop.db"), model.clone()), model, 0);
    let context = QueryContext::without_cancellation(Duration::from_secs(60));
    let store = stores.get_complete_store(&[customers::CUSTOMER_ID], &context).unwrap();
    let (mut file, mut reader) = SnapshotFile::new(&store.available).unwrap();
    file.add_table(&store, Table::Customers).unwrap();
    reader.write_all(b"x").unwrap_err();
    let mut mapper = SnapshotMapper::new(reader);
    file.tables().iter().map(|table| mapper.map_table(table.clone()).unwrap()).collect()
}

#[test]
fn statement_check_alone_rejects_writes_and_multiple_statements() {
    let (_dir, db) = create_shop_database();
    for sql in WRITES.into_iter().chain([
        "SELECT 1; DROP TABLE orders",
        "VACUUM INTO 'copy.db'",
        "ATTACH 'other.db' AS o",
        "BEGIN",
        "EXPLAIN SELECT 1",
        "SELECT ?",
    ]) {
        assert!(CheckedQuery::prepare(&db, &SqlStatement::from_text(sql)).is_err(), "{sql}");
    }
    assert!(CheckedQuery::prepare(&db, &SqlStatement::from_text("SELECT 1")).is_ok());
}

#[test]
fn virtual_tables_alone_reject_writes_and_hidden_columns() {
    let (dir, _db) = create_shop_database();
    let unguarded = Connection::open_in_memory().unwrap();
    tables::register_tables(&unguarded, &map_snapshot(&dir), &Arc::default()).unwrap();
    let reads = [
        "SELECT email FROM customers",
        "SELECT address FROM customers",
        "SELECT * FROM secrets",
        "SELECT customer_id FROM customers JOIN (SELECT 'a@example.com' AS email) USING (email)",
    ];
    for sql in WRITES[..4].iter().chain(&reads) {
        assert!(unguarded.execute_batch(sql).is_err(), "{sql}");
    }
    let query_text = |sql| unguarded.query_row(sql, [], |row| row.get::<_, Option<String>>(0)).unwrap();
    assert_eq!(query_text("SELECT max(name) FROM sqlite_schema"), None);
    assert_eq!(query_text("SELECT file FROM pragma_database_list").as_deref(), Some(""));
    assert_eq!(query_text("SELECT customer_id FROM customers").as_deref(), Some("C1"));
}

#[test]
fn authorizer_alone_rejects_writes_and_hidden_columns() {
    let (dir, mut db) = create_shop_database();
    authorizer::install_authorizer(&mut db, map_snapshot(&dir), Arc::default()).unwrap();
    let reads = [
        "SELECT email FROM customers",
        "SELECT address FROM customers",
        "SELECT * FROM secrets",
        "SELECT count(*) FROM sqlite_schema",
    ];
    let others = [
        "ATTACH ':memory:' AS o",
        "SELECT load_extension('x')",
        "WITH orders AS (SELECT phone AS order_id FROM customers) SELECT order_id FROM orders",
    ];
    for sql in WRITES.into_iter().chain(reads).chain(others) {
        assert!(db.prepare(sql).is_err(), "{sql}");
    }
    assert!(db.prepare("WITH x AS MATERIALIZED (SELECT customer_id FROM customers) SELECT count(*) FROM x").is_ok());
}
