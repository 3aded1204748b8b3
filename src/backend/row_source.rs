//! A database whose rows can be streamed into the column store.

use std::time::Duration;

use super::context::QueryContext;
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::Cell;
use crate::model::column::Column;
use crate::query::provenance::Provenance;
use crate::types::calendar::DateRange;
use crate::types::table::Table;

/// Two versions are equal only if the data has not changed between them, or for a polled source, not long ago.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SourceVersion {
    /// It changes when the source is replaced.
    pub generation: u64,
    /// It changes with each commit.
    pub commit_counter: i64,
}

/// How long a read may keep the shop's own writer waiting, where reads block writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriterWaitPolicy {
    /// For a read that a call is waiting for.
    Brief,
    /// For a read that the write would make worthless anyway.
    Never,
}

/// Which rows a scan must visit. It may visit others too, but none twice.
#[derive(Clone, Copy)]
pub enum RowSelection<'a> {
    All,
    /// At most this many, whichever come first.
    First(usize),
    /// The orders that may have been placed on these days. Only valid where `get_indexed_days` returns some.
    PlacedOn(&'a [DateRange]),
    /// The orders of this customer.
    OfCustomer(&'a str),
    /// The lines of the orders with these ids.
    OfOrders(&'a [&'a [u8]]),
    /// The lines whose `order_id` is a usual misspelling of one of these. A row may be visited twice.
    NearOrders(&'a [&'a [u8]]),
}

/// One row of a scan.
pub trait SourceRow {
    /// Returns the value of the scan's column at `index`.
    fn get_cell(&self, index: usize) -> Cell<'_>;
}

/// Reads one consistent state of a source.
pub trait RowReader {
    type Error: From<ToolError>;
    type Row<'r>: SourceRow;

    fn get_columns(&self) -> &AvailableColumns;

    /// Returns the names of all the columns that the source has for `table`, whether or not they exist for the model.
    fn list_column_names(&self, table: Table) -> Vec<&str>;

    /// Returns the tables and views that are not served under their own name.
    fn list_other_tables(&self) -> Result<Vec<String>, Self::Error>;

    fn count_orders(&self) -> Result<u64, Self::Error>;

    /// Returns whether the source is known to rule out two rows of `table` with the same identity.
    fn has_unique_identity(&self, _table: Table) -> Result<bool, Self::Error> {
        Ok(false)
    }

    /// Returns the first and last day with an order, if the source can find orders by date without a scan.
    fn get_indexed_days(&self) -> Result<Option<DateRange>, Self::Error> {
        Ok(None)
    }

    /// Reads the coverage of an imported database. Call it only if the columns say that it is one.
    fn read_provenance(&self) -> Result<Provenance, Self::Error> {
        Err(ToolError::new_internal().into())
    }

    /// Visits the selected rows with these stored `columns`, which are of one table, and stops at the first error.
    fn scan_rows(
        &self,
        columns: &[Column],
        selection: RowSelection,
        visit: impl for<'r> FnMut(&Self::Row<'r>) -> Result<()>,
    ) -> Result<(), Self::Error>;
}

/// A source of rows for the column store.
pub trait RowSource: Send + Sync + 'static {
    type Error: From<ToolError>;
    type Reader<'t>: RowReader<Error = Self::Error>;

    /// Whether its version advances with time instead of with each commit, so that a result must say how old it is.
    const IS_POLLED: bool;
    /// How long start-up may wait for it.
    const STARTUP_TIMEOUT: Duration;

    /// Returns whether a failure to read it now should stop the start.
    fn should_check_at_startup(&self, _context: &QueryContext) -> bool {
        true
    }

    fn fetch_version(&self, context: &QueryContext) -> Result<SourceVersion>;

    /// Runs `work` in a read transaction; more than once, if the read has to be retried.
    fn read<T>(
        &self,
        context: &QueryContext,
        wait_policy: WriterWaitPolicy,
        work: impl for<'t> FnMut(&Self::Reader<'t>) -> Result<T, Self::Error>,
    ) -> Result<T>;
}
