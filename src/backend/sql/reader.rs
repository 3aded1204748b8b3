//! One call's access to the database.

use std::sync::Arc;

use super::ast::{Select, SqlExpr};
use super::batch::{Batch, BatchResult};
use super::cache::Cached;
use super::driver::SqlDriver;
use super::schema::Schema;
use crate::backend::context::QueryContext;
use crate::error::{ErrorCode, Result};

/// Runs generated SQL within the deadline of one call.
pub struct SourceReader<'a> {
    pub driver: &'a dyn SqlDriver,
    pub schema: Arc<Schema>,
    pub schema_cache: &'a Cached<Schema>,
    pub context: &'a QueryContext,
}

impl SourceReader<'_> {
    /// Runs the SELECTs of `batch` as one statement.
    pub fn run_batch(&self, batch: &Batch) -> Result<BatchResult> {
        let Some(statement) = batch.to_statement(self.schema.dialect) else { return Ok(BatchResult::default()) };
        let rows = self.driver.run_statement(&statement, self.context).inspect_err(|error| {
            // The tables may have been altered.
            if error.code == ErrorCode::DatabaseUnavailable {
                self.schema_cache.invalidate();
            }
        })?;
        Ok(batch.split_rows(rows))
    }

    /// Returns `value` for each row of `select`. A blank is an empty string.
    pub fn fetch_texts(&self, mut select: Select, value: SqlExpr) -> Result<Vec<String>> {
        let (field, mut batch) = (select.add_column(value), Batch::default());
        let select = batch.add_select(select);
        let result = self.run_batch(&batch)?;
        Ok(result.iter_rows(select).map(|row| row.get_label(field).unwrap_or_default().to_owned()).collect())
    }
}
