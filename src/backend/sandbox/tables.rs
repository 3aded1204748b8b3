//! Layer 2: the query's connection has no data of its own, only these virtual tables of public columns.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use rusqlite::types::{Assign, ToSql};
use rusqlite::vtab::{Context, Filters, IndexInfo, Module, VTab, VTabConnection, VTabCursor};
use rusqlite::{Connection, Error, Result, ffi};

use super::cursor::RowCursor;
use super::plan::{ScanPlan, plan_scan};
use super::prefetch::Prefetcher;
use super::protocol::QueryFailure;
use super::row_list::check_row_list_arguments;
use crate::backend::snapshot::{INVALID_CODE, MappedColumn, MappedTable, NULL_CODE};
use crate::model::cell::Cell;

/// What the tables and the authorizer record about the current query.
#[derive(Default)]
pub struct QueryState {
    /// Whether the query may compare a row value with a list, as in `(a, b) IN (SELECT …)`.
    pub may_have_row_list: bool,
    pub skip_unreadable: bool,
    pub has_skipped_value: bool,
    /// The columns that any plan reads, each as an index into its table.
    pub columns: Vec<(&'static MappedTable, usize)>,
    /// Why the query was stopped. SQLite gets only a generic error.
    pub failure: Option<QueryFailure>,
    /// SQLite refers to a plan by its index.
    pub plans: Vec<Arc<ScanPlan>>,
}

pub type SharedState = Arc<Mutex<QueryState>>;

#[repr(C)]
struct PublicTable {
    base: ffi::sqlite3_vtab,
    table: &'static MappedTable,
    state: SharedState,
}

#[repr(C)]
struct TableCursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    table: &'static MappedTable,
    state: &'a SharedState,
    key: &'static MappedColumn,
    plan: Option<(i32, Arc<ScanPlan>)>,
    rows: RowCursor,
    may_have_row_list: bool,
}

/// A text of a mapped dictionary.
struct MappedText(&'static [u8]);

/// Registers each of `tables` on `connection`.
pub fn register_tables(connection: &Connection, tables: &[&'static MappedTable], state: &SharedState) -> Result<()> {
    const MODULE: Module<PublicTable> = Module::eponymous_only_module();
    for &table in tables {
        connection.create_module(table.table.name(), &MODULE, Some(AssertUnwindSafe((table, state.clone()))))?;
        // Declares the table before the authorizer is installed, which would deny that as a schema change.
        connection.prepare(&format!("SELECT 1 FROM {}", table.table.name()))?;
    }
    Ok(())
}

fn declare_column((name, column): &(String, Option<MappedColumn>)) -> String {
    let Some(column) = column else { return format!("\"{name}\"") };
    let affinity = if column.layout.dictionary.is_numeric { "NUMERIC" } else { "TEXT" };
    // A filter on a label's stored spelling then matches its shown one too.
    let collation = if column.layout.ignores_case { "NOCASE" } else { "BINARY" };
    // SQLite asks for the order that finds a minimum at once only if the column cannot be null.
    let constraint = if column.find_postings(&(NULL_CODE..INVALID_CODE + 1)).is_empty() { "NOT NULL" } else { "" };
    format!("\"{name}\" {affinity} COLLATE {collation} {constraint}")
}

// SAFETY: the pointers in `base` are SQLite's, which touches them only from the thread that is using the connection.
#[expect(unsafe_code)]
unsafe impl Send for PublicTable {}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
#[expect(unsafe_code)]
unsafe impl VTab for PublicTable {
    type Aux = AssertUnwindSafe<(&'static MappedTable, SharedState)>;
    type Cursor<'a> = TableCursor<'a>;

    fn connect(
        _: &mut VTabConnection,
        aux: Option<&Self::Aux>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let (table, state) = aux.ok_or(Error::InvalidQuery)?.0.clone();
        let sql = format!("CREATE TABLE x({})", table.columns.iter().map(declare_column).join(", "));
        Ok((CString::new(sql)?.into(), Self { base: ffi::sqlite3_vtab::default(), table, state }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let (mut state, used_mask) = (self.state.lock(), info.col_used() | 1);
        // The mask's last bit stands for all further columns.
        for index in (0..self.table.columns.len()).filter(|&index| used_mask >> index.min(63) & 1 == 1) {
            if !state.columns.iter().any(|&(table, own)| table.table == self.table.table && own == index) {
                state.columns.push((self.table, index));
            }
        }
        info.set_idx_num(state.plans.len() as i32);
        state.plans.push(plan_scan(self.table, info)?.into());
        Ok(true)
    }

    fn open(&self) -> Result<TableCursor<'_>> {
        let (Self { table, state, .. }, base) = (self, ffi::sqlite3_vtab_cursor::default());
        let key = table.columns[0].1.as_ref().ok_or(Error::InvalidQuery)?;
        let rows = RowCursor::new(key, Prefetcher::new(table.table, &state.lock().columns, None));
        let may_have_row_list = state.lock().may_have_row_list;
        Ok(TableCursor { base, table, state, key, plan: None, rows, may_have_row_list })
    }
}

impl TableCursor<'_> {
    #[cold]
    fn handle_invalid_value(&self, column_index: usize, row: usize) -> Result<()> {
        let mut state = self.state.lock();
        if state.skip_unreadable {
            state.has_skipped_value = true;
            return Ok(());
        }
        let key = self.key.dictionary.read_value(self.key.codes.get(row)).to_text().unwrap_or_default();
        state.failure.get_or_insert(QueryFailure::InvalidValue((self.table.table, column_index), key));
        Err(Error::InvalidQuery)
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
#[expect(unsafe_code)]
unsafe impl VTabCursor for TableCursor<'_> {
    #[inline]
    fn filter(&mut self, plan_index: i32, _: Option<&CStr>, arguments: &Filters) -> Result<()> {
        let (_, plan) = match &mut self.plan {
            Some(current) if current.0 == plan_index => current,
            other => other.insert((plan_index, self.state.lock().plans[plan_index as usize].clone())),
        };
        if self.may_have_row_list
            && let Err(error) = check_row_list_arguments(plan, arguments.iter())
        {
            self.state.lock().failure.get_or_insert(error.into());
            return Err(Error::InvalidQuery);
        }
        self.rows.start_scan(self.key, plan, arguments.iter())
    }

    #[inline]
    fn next(&mut self) -> Result<()> {
        self.rows.advance()
    }

    #[inline]
    fn eof(&self) -> bool {
        self.rows.get_row().is_none()
    }

    #[inline]
    fn column(&self, context: &mut Context, index: i32) -> Result<()> {
        let (Some(row), (_, Some(column))) = (self.rows.get_row(), &self.table.columns[index as usize]) else {
            return Err(Error::InvalidQuery);
        };
        match column.dictionary.read_value(column.codes.get(row)) {
            Cell::Null if column.codes.get(row) == INVALID_CODE => self.handle_invalid_value(index as usize, row),
            Cell::Null => Ok(()),
            Cell::Integer(number) => context.set_result(number),
            Cell::Real(number) => context.set_result(number),
            Cell::Text(text) => context.set_result(MappedText(text)),
        }
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.rows.get_row().ok_or(Error::InvalidQuery)? as i64)
    }
}

impl ToSql for MappedText {
    #[inline]
    fn to_sql(&self, target: Assign) -> Result<()> {
        let (pointer, length) = (self.0.as_ptr().cast(), self.0.len() as u64);
        // SAFETY: the mapping lasts as long as the process, and has a zero byte after each text.
        #[expect(unsafe_code)]
        unsafe {
            target.assign_raw_text(pointer, length, ffi::SQLITE_STATIC(), ffi::SQLITE_UTF8_ZT as u8)
        }
    }
}
