//! Applies a result's privacy rule, and an export's row limit, to rows that are streamed past the result.

use std::cell::Cell;

use serde_json::Value;

use super::response::replace_contact_details;
use super::table::MAX_EXPORT_ROWS;
use crate::error::{ErrorCode, Result, ToolError};
use crate::query::row_sink::RowSink;
use crate::types::pseudonym::Pseudonymizer;

/// The only sink that a tool is given.
pub struct ExportGuard<'a> {
    sink: &'a dyn RowSink,
    pseudonymizer: &'a Pseudonymizer,
    row_count: Cell<usize>,
}

impl<'a> ExportGuard<'a> {
    pub fn new(sink: &'a dyn RowSink, pseudonymizer: &'a Pseudonymizer) -> Self {
        Self { sink, pseudonymizer, row_count: Cell::new(0) }
    }

    /// Returns the number of rows that have passed.
    pub fn count_rows(&self) -> usize {
        self.row_count.get()
    }
}

impl RowSink for ExportGuard<'_> {
    fn write_rows(&self, columns: &[String], mut rows: Vec<Vec<Value>>) -> Result<()> {
        self.row_count.update(|count| count + rows.len());
        if self.count_rows() > MAX_EXPORT_ROWS {
            return Err(build_too_many_rows_error());
        }
        rows.iter_mut().flatten().for_each(|value| replace_contact_details(value, self.pseudonymizer));
        let columns: Vec<_> =
            columns.iter().map(|name| self.pseudonymizer.replace_contacts(name).into_owned()).collect();
        self.sink.write_rows(&columns, rows)
    }
}

/// A file that lacks its last rows would be taken for complete, so none is written.
pub fn build_too_many_rows_error() -> ToolError {
    ToolError::new(
        ErrorCode::TooLarge,
        format!("An export has at most {MAX_EXPORT_ROWS} rows. Export a shorter period at a time."),
    )
}
