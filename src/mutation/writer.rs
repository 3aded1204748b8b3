//! A connection that is opened for one change and can make no other. Dropping it rolls back.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::Value;
use rusqlite::{Connection, Error, ErrorCode as SqliteErrorCode, OpenFlags, Params, ToSql, params_from_iter};

use super::image::{Exact, Image, Row, Rows};
use super::intent::Intent;
use crate::backend::{SqliteError, list_id_forms};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::column::orders;
use crate::types::table::Table;

const LOCK_WAIT: Duration = Duration::from_secs(3);

/// Picks out one order's rows by `forms`. The column's own type or collation could match loosely.
pub(super) const OF_ORDER: &str =
    "order_id IN (?1, ?2) AND (typeof(order_id) = 'real' OR CAST(order_id AS TEXT) = ?1 COLLATE BINARY)";

#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    Look,
    /// Looks too, after SQLite has rolled back what a crashed change left behind.
    Recover,
    Delete(#[expect(dead_code, reason = "a proof")] &'a Intent),
    Cancel(#[expect(dead_code, reason = "a proof")] &'a Intent),
    Restore(#[expect(dead_code, reason = "a proof")] &'a Intent),
}

pub struct Writer {
    connection: Connection,
    /// What the authorizer stopped.
    denied: Arc<Mutex<Option<String>>>,
}

/// Another order's id and time, by which a database is known again.
pub type Witness = [Exact; 2];

impl Writer {
    pub fn open(path: &Path, purpose: Purpose) -> Result<Self> {
        let [deletes, inserts, sets_status] = match purpose {
            Purpose::Look | Purpose::Recover => [false; 3],
            Purpose::Delete(_) => [true, false, false],
            Purpose::Cancel(_) => [false, false, true],
            Purpose::Restore(_) => [false, true, true],
        };
        let denied = Arc::<Mutex<Option<String>>>::default();
        let noted = denied.clone();
        let authorize = move |context: AuthContext| {
            let is = |table: Table, name: &str| context.accessor.is_none() && table.name().eq_ignore_ascii_case(name);
            let is_ours = |name| is(Table::Orders, name) || is(Table::OrderItems, name);
            let allowed = match context.action {
                AuthAction::Select | AuthAction::Read { .. } | AuthAction::Recursive => true,
                AuthAction::Function { .. } | AuthAction::Transaction { .. } => true,
                AuthAction::Pragma { pragma_name, .. } => {
                    ["table_list", "table_xinfo", "foreign_key_list", "index_list", "index_xinfo"]
                        .contains(&pragma_name)
                }
                AuthAction::Delete { table_name } => deletes && is_ours(table_name),
                AuthAction::Insert { table_name } => inserts && is_ours(table_name),
                AuthAction::Update { table_name, column_name } => {
                    sets_status
                        && is(Table::Orders, table_name)
                        && orders::STATUS.name.eq_ignore_ascii_case(column_name)
                }
                _ => false,
            };
            if allowed {
                return Authorization::Allow;
            }
            noted.lock().get_or_insert(format!(
                "{}: {:?}",
                context.accessor.unwrap_or("a foreign key"),
                context.action
            ));
            Authorization::Deny
        };
        let open = || {
            let is_look = matches!(purpose, Purpose::Look);
            let access = if is_look { OpenFlags::SQLITE_OPEN_READ_ONLY } else { OpenFlags::SQLITE_OPEN_READ_WRITE };
            #[expect(clippy::disallowed_methods, reason = "a change requires an `Intent`")]
            let mut connection = Connection::open_with_flags(path, access)?;
            connection.busy_timeout(LOCK_WAIT)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
            // No cascade ever runs on a delete: `reach` refuses it instead. A restore puts back orphans as they were.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, matches!(purpose, Purpose::Cancel(_)))?;
            // No trigger wrote anything when the order was changed, so none may when that is undone.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, !inserts)?;
            connection.execute_batch("PRAGMA synchronous = EXTRA")?;
            // These declare themselves on first use, which the authorizer would take for a change to the schema.
            connection
                .prepare("SELECT 1 FROM pragma_table_list, pragma_table_xinfo(''), pragma_foreign_key_list('')")?;
            connection.prepare("SELECT 1 FROM pragma_index_list(''), pragma_index_xinfo('')")?;
            connection.authorizer(Some(authorize))?;
            Ok(connection)
        };
        Ok(Self { connection: open().map_err(|error| explain(error, None))?, denied })
    }

    pub fn begin(&self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", []).map(drop)
    }

    pub fn commit(self) -> Result<()> {
        self.execute("COMMIT", []).map(drop)
    }

    pub fn image(&self, id: &str) -> Result<Image> {
        Ok(Image { orders: self.rows(Table::Orders, id)?, order_items: self.rows(Table::OrderItems, id)? })
    }

    pub fn delete(&self, id: &str, image: &Image) -> Result<()> {
        image.tables().into_iter().rev().try_for_each(|(table, stored)| {
            self.change_rows(stored.rows.len(), &format!("DELETE FROM {} WHERE {OF_ORDER}", table.name()), forms(id))
        })
    }

    /// `OR ABORT`, here and below, overrides a table's own `ON CONFLICT REPLACE`, which would remove other rows.
    pub fn set_status(&self, id: &str, status: &(impl ToSql + ?Sized)) -> Result<()> {
        let (text, other) = forms(id);
        self.change_rows(1, &format!("UPDATE OR ABORT orders SET status = ?3 WHERE {OF_ORDER}"), (text, other, status))
    }

    /// Each row gets its old rowid, unless that has been given to another.
    pub fn insert(&self, image: &Image) -> Result<()> {
        for (table, stored) in image.tables() {
            let (table, columns) = (table.name(), stored.columns.iter().map(|name| quote(name)).join(", "));
            let values = vec!["?"; stored.columns.len()].join(", ");
            for row in &stored.rows {
                let free = |rowid| format!("nullif({rowid}, (SELECT _rowid_ FROM {table} WHERE _rowid_ = {rowid})), ");
                let (name, rowid) = row.rowid.map(|rowid| ("_rowid_, ", free(rowid))).unwrap_or_default();
                let sql = format!("INSERT OR ABORT INTO {table} ({name}{columns}) VALUES ({rowid}{values})");
                self.change_rows(1, &sql, params_from_iter(&row.values))?;
            }
        }
        Ok(())
    }

    /// Some of the oldest orders and some of the newest, as either may be archived later.
    pub fn witnesses(&self, id: &str) -> Result<Vec<Witness>> {
        let some = |end| {
            format!(
                "SELECT * FROM (SELECT order_id, ordered_at FROM orders WHERE NOT ({OF_ORDER}) ORDER BY 1 {end} LIMIT 4)"
            )
        };
        let sql = format!("{} UNION {}", some("ASC"), some("DESC"));
        self.query(&sql, forms(id), |row| Ok([row.get_ref(0)?.into(), row.get_ref(1)?.into()]))
    }

    /// `None` if there is no order with its id.
    pub fn recognises(&self, [id, time]: &Witness) -> Result<Option<bool>> {
        Ok(self.query("SELECT ordered_at IS ?2 FROM orders WHERE order_id = ?1", (id, time), |row| row.get(0))?.pop())
    }

    fn rows(&self, table: Table, id: &str) -> Result<Rows> {
        let table = table.name();
        let kind = "SELECT wr FROM pragma_table_list WHERE name = ?1 COLLATE NOCASE AND type = 'table'";
        let Some(without_rowid) = self.query(kind, [table], |row| row.get::<_, bool>(0))?.pop() else {
            return Err(unsafe_change(&format!("`{table}` is not an ordinary table")));
        };
        let declared: Vec<(String, bool, bool)> = self.query(
            "SELECT name, pk > 0, type = 'INTEGER' COLLATE NOCASE FROM pragma_table_xinfo(?1) WHERE NOT hidden",
            [table],
            |row| row.try_into(),
        )?;
        let key_is_rowid = matches!(declared.iter().filter(|column| column.1).collect_vec()[..], [(_, _, true)]);
        let columns = declared.into_iter().map(|column| column.0).collect_vec();
        let is_shadowed = columns.iter().any(|name| name.eq_ignore_ascii_case("_rowid_"));
        let rowid = if without_rowid || key_is_rowid || is_shadowed { "NULL" } else { "_rowid_" };
        let names = columns.iter().map(|name| quote(name)).join(", ");
        let rows = self.query(
            &format!("SELECT {rowid}, {names} FROM {table} WHERE {OF_ORDER} ORDER BY 1"),
            forms(id),
            |row| {
                let values = (1..=columns.len()).map(|at| row.get_ref(at).map(Exact::from)).try_collect()?;
                Ok(Row { rowid: row.get(0)?, values })
            },
        )?;
        Ok(Rows { columns, rows })
    }

    fn change_rows(&self, expected: usize, sql: &str, params: impl Params) -> Result<()> {
        let before = self.connection.total_changes();
        self.execute(sql, params)?;
        if self.connection.total_changes() - before == expected as u64 {
            Ok(())
        } else {
            Err(unsafe_change("A trigger in the database altered which rows the change would touch"))
        }
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.connection.execute(sql, params).map_err(|error| explain(error, self.denied.lock().take()))
    }

    pub(super) fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let rows = self.connection.prepare(sql).and_then(|mut statement| statement.query_map(params, read)?.collect());
        rows.map_err(|error| explain(error, None))
    }
}

/// The parameters of `OF_ORDER`.
pub(super) fn forms(id: &str) -> (String, Option<Value>) {
    (id.to_owned(), list_id_forms(id.as_bytes()).nth(1))
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `reason` is not masked, so that it can name an order.
pub fn unsafe_change(reason: &str) -> ToolError {
    ToolError::from_masked(
        ErrorCode::UnsafeChange,
        format!("{reason}, so nothing was changed. Use the shop's own application for it."),
    )
}

/// Only the operator hears SQLite's own words, which can name what is hidden from the model.
fn explain(error: Error, denied: Option<String>) -> ToolError {
    let unwritable = "The database cannot be written to. Ask the operator to check its permissions and free space.";
    match (denied, error.sqlite_error_code()) {
        (Some(denied), _) => {
            unsafe_change("A trigger or cascade in the database would change other rows").with_operator_detail(denied)
        }
        (_, Some(SqliteErrorCode::ConstraintViolation)) => {
            unsafe_change("A constraint or trigger in the database forbids it").with_operator_detail(error)
        }
        (_, Some(SqliteErrorCode::ReadOnly | SqliteErrorCode::DiskFull)) => {
            ToolError::new(ErrorCode::DatabaseUnavailable, unwritable).with_operator_detail(error)
        }
        (_, Some(SqliteErrorCode::Unknown | SqliteErrorCode::TypeMismatch) | None) => {
            unsafe_change("The tables' definitions do not allow it").with_operator_detail(error)
        }
        _ => SqliteError::from(error).into_tool_error_without_context(),
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "the test creates its own database and intent")]
mod tests {
    use super::*;

    #[test]
    fn each_purpose_allows_its_own_change_and_no_other() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Connection::open(file.path()).unwrap().execute_batch(crate::types::table::BASE_TABLES_SQL).unwrap();
        let intent = Intent::new(jiff::Timestamp::UNIX_EPOCH);
        let statements = [
            "DELETE FROM orders",
            "UPDATE orders SET status = 'x'",
            "INSERT INTO order_items (order_id, quantity) VALUES ('x', 1)",
            "UPDATE orders SET channel = 'x'",
            "DELETE FROM customers",
            "DROP TABLE orders",
            "ATTACH ':memory:' AS other",
            "PRAGMA user_version = 1",
        ];
        for (purpose, allowed) in [
            (Purpose::Look, &[][..]),
            (Purpose::Recover, &[]),
            (Purpose::Delete(&intent), &[0]),
            (Purpose::Cancel(&intent), &[1]),
            (Purpose::Restore(&intent), &[1, 2]),
        ] {
            let writer = Writer::open(file.path(), purpose).unwrap();
            assert_eq!(statements.iter().positions(|sql| writer.execute(sql, []).is_ok()).collect_vec(), allowed);
        }
    }
}
