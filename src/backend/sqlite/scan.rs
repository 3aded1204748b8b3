//! Reads many rows. SQLite passes values to a function for much less than it costs to return them as a row.

use std::cell::RefCell;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Null, ValueRef};
use rusqlite::{Connection, Error, Params, Row};
use scoped_tls_hkt::scoped_thread_local;

use super::errors::SqliteError;
use super::schema::format_column_list;
use crate::backend::row_source::SourceRow;
use crate::model::cell::Cell;
use crate::model::column::Column;

const FUNCTION_NAME: &str = "visit_row";

/// The arguments of the scan function, which are one row's values.
pub type ScanRow<'a> = Context<'a>;
type RowVisitor<'a> = dyn Fn(&ScanRow) -> bool + 'a;

scoped_thread_local!(static VISITOR: for<'a> &'a RowVisitor<'a>);

pub fn register_scan_function(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function(FUNCTION_NAME, -1, flags, |row| {
        if VISITOR.is_set() && VISITOR.with(|visit| visit(row)) { Ok(Null) } else { Err(Error::InvalidQuery) }
    })
}

/// Passes `columns` of each row of `relation` that meets `condition` to `visit`, and stops at the first error.
pub fn scan_relation(
    connection: &Connection,
    relation: &str,
    columns: &[Column],
    condition: &str,
    params: impl Params,
    visit: impl FnMut(&ScanRow) -> Result<(), SqliteError>,
) -> Result<(), SqliteError> {
    let state = RefCell::new((visit, Ok(())));
    let visit_row = |row: &ScanRow| {
        let (visit, result) = &mut *state.borrow_mut();
        visit(row).map_err(|failure| *result = Err(failure)).is_ok()
    };
    let arguments = format_column_list(columns);
    let keyword = if condition.is_empty() { "" } else { "WHERE" };
    let mut statement = connection
        .prepare_cached(&format!("SELECT count({FUNCTION_NAME}({arguments})) FROM {relation} {keyword} {condition}"))?;
    let result = VISITOR.set(&visit_row, || statement.query_row(params, |_| Ok(())));
    state.into_inner().1.and(result.map_err(SqliteError::from))
}

impl SourceRow for ScanRow<'_> {
    #[inline]
    fn get_cell(&self, index: usize) -> Cell<'_> {
        self.get_raw(index).into()
    }
}

impl SourceRow for Row<'_> {
    #[inline]
    fn get_cell(&self, index: usize) -> Cell<'_> {
        self.get_ref(index).map_or(Cell::Null, Cell::from)
    }
}

impl<'a> From<ValueRef<'a>> for Cell<'a> {
    #[inline]
    fn from(value: ValueRef<'a>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Self::Text(bytes),
        }
    }
}
