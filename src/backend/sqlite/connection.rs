//! One read-only connection to the source.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags};

use super::errors::{SqliteError, build_unavailable_error};
use super::file::OpenFile;
use super::imported::check_import_settings;
use super::lock_monitor::{LockProbe, ReadMonitor};
use super::scan::register_scan_function;
use super::schema::Schema;
use super::transaction::{PersonalColumnAccess, ReadTransaction, SourceState};
use crate::backend::context::QueryContext;
use crate::backend::row_source::WriterWaitPolicy;
use crate::model::SemanticModel;
use crate::model::column::is_personal_column_name;
use crate::types::table::Table;

const STATEMENT_CACHE_CAPACITY: usize = 48;

pub struct SourceConnection {
    connection: Connection,
    model: Arc<SemanticModel>,
    probe: LockProbe,
    personal_column_access: Arc<PersonalColumnAccess>,
    state: Option<SourceState>,
    /// It is declared after the connection, so that it is closed last.
    file: Arc<OpenFile>,
}

impl SourceConnection {
    #[expect(clippy::disallowed_methods, reason = "the connection is read-only")]
    pub fn open(path: &Path, file: Arc<OpenFile>, model: Arc<SemanticModel>) -> Result<Self, SqliteError> {
        // In a URI, a `?` or `#` in the path is encoded and cannot displace `mode=ro`.
        let uri = url::Url::from_file_path(path)
            .map_err(|()| build_unavailable_error("The database path is not absolute.", "to give a full path"))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(format!("{uri}?mode=ro"), flags)?;
        // Locks are waited for outside SQLite, where a cancellation can end the wait.
        connection.busy_timeout(Duration::ZERO)?;
        connection.set_prepared_statement_cache_capacity(STATEMENT_CACHE_CAPACITY);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        // Otherwise SQLite compiles some statements again for each new parameter value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch("PRAGMA query_only = ON")?;
        rusqlite::vtab::array::load_module(&connection)?;
        register_scan_function(&connection)?;
        // A mapping names its personal columns in every query that uses it, so the authorizer cannot refuse them there.
        let (personal_column_access, is_mapped) =
            (Arc::new(PersonalColumnAccess::default()), !model.mappings.is_empty());
        let access = personal_column_access.clone();
        connection.authorizer(Some(move |context: AuthContext| {
            authorize_action(&context, is_mapped || access.is_granted())
        }))?;
        Ok(Self { probe: LockProbe::new(&connection), connection, model, personal_column_access, state: None, file })
    }

    /// Returns a number that changes when another connection commits. Inside a transaction, it acquires the read lock.
    pub fn fetch_commit_counter(&self) -> rusqlite::Result<i64> {
        self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))
    }

    /// Runs `work` in a read transaction. `active_read_count` is shared by all connections to the file.
    pub fn run_transaction<T>(
        &mut self,
        active_read_count: &AtomicUsize,
        context: &QueryContext,
        wait_policy: WriterWaitPolicy,
        work: &mut impl FnMut(&ReadTransaction) -> Result<T, SqliteError>,
    ) -> Result<T, SqliteError> {
        self.connection.prepare_cached("BEGIN")?.raw_execute()?;
        let has_concurrent_reads = active_read_count.fetch_add(1, Relaxed) > 0;
        let result = self.load_state(has_concurrent_reads).and_then(|state| {
            let monitor = ReadMonitor::new(context, (!state.is_wal).then_some(self.probe), wait_policy);
            monitor.attach_to(&mut self.connection)?;
            let result = work(&ReadTransaction {
                connection: &self.connection,
                state: self.state.insert(state),
                model: &self.model,

                personal_column_access: &self.personal_column_access,
            });
            let has_yielded = monitor.finish();
            result.map_err(|failure| if has_yielded { SqliteError::YieldedToWriter } else { failure })
        });
        active_read_count.fetch_sub(1, Relaxed);
        self.connection.progress_handler(0, None::<fn() -> bool>)?;
        if !self.connection.is_autocommit() {
            self.connection.prepare_cached("ROLLBACK")?.raw_execute()?;
        }
        result
    }

    fn load_state(&mut self, has_concurrent_reads: bool) -> Result<SourceState, SqliteError> {
        let commit_counter = self.fetch_commit_counter()?;
        // One process's connections share a lock, so overlapping reads could starve a writer.
        if has_concurrent_reads && self.probe.has_pending_writer() {
            return Err(SqliteError::WriterPending);
        }
        if let Some(state) = self.state.take().filter(|state| state.commit_counter == commit_counter) {
            return Ok(state);
        }
        let is_wal = self.file.is_wal();
        if is_wal {
            self.file.record_wal_id();
        }

        let schema = self.personal_column_access.grant_during(|| Schema::read(&self.connection, &self.model))?;
        if schema.columns.is_imported {
            check_import_settings(&self.connection, &self.model.shop)?;
        }
        Ok(SourceState { commit_counter, is_wal, schema, date_index: OnceCell::new() })
    }
}

fn authorize_action(context: &AuthContext, allows_personal_columns: bool) -> Authorization {
    let is_allowed = match context.action {
        AuthAction::Select | AuthAction::Recursive | AuthAction::Transaction { .. } => true,
        AuthAction::Function { function_name } => function_name != "load_extension",
        AuthAction::Pragma { pragma_name, pragma_value } => match pragma_name {
            "index_list" | "index_info" | "table_info" => true,
            "application_id" | "user_version" | "data_version" | "encoding" => pragma_value.is_none(),
            _ => false,
        },
        AuthAction::Read { table_name, column_name } => {
            let is_personal =
                table_name.eq_ignore_ascii_case(Table::Customers.name()) && is_personal_column_name(column_name);
            allows_personal_columns || !is_personal || context.accessor.is_some()
        }
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "the test creates and inspects its own database")]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::types::table::BASE_TABLES_SQL;

    #[test]
    fn the_connection_rejects_writes_without_its_authorizer() {
        let directory = tempfile::TempDir::new().unwrap();
        let path = directory.path().join("shop.db");
        Connection::open(&path).unwrap().execute_batch(BASE_TABLES_SQL).unwrap();
        let original_bytes = std::fs::read(&path).unwrap();
        let model = Arc::new(SemanticModel::new(&Config::default()).unwrap());
        let mut source = SourceConnection::open(&path, OpenFile::open_checked(&path, None).unwrap().0, model).unwrap();
        source.connection.authorizer(None::<fn(AuthContext) -> Authorization>).unwrap();
        for query_only in ["ON", "OFF"] {
            source.connection.pragma_update(None, "query_only", query_only).unwrap();
            for sql in [
                "DROP TABLE orders",
                "DELETE FROM orders",
                "UPDATE customers SET prefecture = 'x'",
                "PRAGMA user_version = 7",
            ] {
                let code = source.connection.execute_batch(sql).unwrap_err().sqlite_error_code();
                assert_eq!(code, Some(rusqlite::ErrorCode::ReadOnly), "{sql}");
            }
        }
        assert_eq!(original_bytes, std::fs::read(&path).unwrap());
    }
}
