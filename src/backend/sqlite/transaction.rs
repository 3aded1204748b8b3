//! One read transaction on the source.

use std::cell::OnceCell;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rusqlite::{Connection, Params, Row};

use super::date_index::DateIndex;
use super::errors::SqliteError;

use super::scan::{ScanRow, scan_relation};
use super::schema::Schema;
use crate::model::SemanticModel;
use crate::model::column::Column;

/// What a connection knows of the source until the next commit.
pub struct SourceState {
    pub schema: Schema,
    pub(super) commit_counter: i64,
    pub(super) is_wal: bool,
    pub(super) date_index: OnceCell<Option<DateIndex>>,
}

/// Everything that is read through it comes from one state of the data.
pub struct ReadTransaction<'a> {
    pub(in crate::backend) connection: &'a Connection,
    pub state: &'a SourceState,
    pub model: &'a SemanticModel,

    pub(super) personal_column_access: &'a PersonalColumnAccess,
}

/// Whether the connection's authorizer lets statements read the personal columns.
#[derive(Default)]
pub struct PersonalColumnAccess(AtomicBool);

impl PersonalColumnAccess {
    pub fn is_granted(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Grants access while `work` runs, which must mask the values that it reads.
    pub fn grant_during<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.store(true, Relaxed);
        let result = work();
        self.0.store(false, Relaxed);
        result
    }
}

impl ReadTransaction<'_> {
    pub fn get_schema(&self) -> &Schema {
        &self.state.schema
    }

    /// Returns `None` if there is no index or no order, or a time that a range would miss, such as `2025/6/15 10:00`.
    pub fn get_date_index(&self) -> Result<Option<&DateIndex>, SqliteError> {
        if self.state.date_index.get().is_none() {
            let _ = self.state.date_index.set(DateIndex::build(self.connection, self.get_schema(), &self.model.shop)?);
        }
        Ok(self.state.date_index.get().and_then(Option::as_ref))
    }

    /// Visits each row of `sql`. It suits a few rows; `scan_columns` is faster for many.
    #[inline]
    pub fn query_rows(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<(), SqliteError>,
    ) -> Result<(), SqliteError> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    /// Visits `columns`, which are of one table, in the rows that meet `condition`. An empty one selects every row.
    #[inline]
    pub fn scan_columns<E: Into<SqliteError>>(
        &self,
        columns: &[Column],
        condition: &str,
        params: impl Params,
        mut visit: impl FnMut(&ScanRow) -> Result<(), E>,
    ) -> Result<(), SqliteError> {
        scan_relation(
            self.connection,
            self.get_schema().get_relation(columns[0].table),
            columns,
            condition,
            params,
            |row| visit(row).map_err(E::into),
        )
    }
}
