//! Where the rows of an export go, so that they need not fit in memory.

use serde_json::Value;

use crate::error::Result;

/// The most rows that a sink is given at once.
pub const ROWS_PER_BATCH: usize = 1024;

/// Receives one table, a batch of rows at a time.
pub trait RowSink {
    /// Appends `rows`. It is called at least once, and always with the same `columns`.
    fn write_rows(&self, columns: &[String], rows: Vec<Vec<Value>>) -> Result<()>;
}
