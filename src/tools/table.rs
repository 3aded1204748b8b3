//! The tabular part of a result, and its row limit.

use serde::Serialize;
use serde_json::Value;

use super::context::ReportContext;
use crate::error::Result;
use crate::query::row_sink::{ROWS_PER_BATCH, RowSink};

/// The most rows that an export has. With its header, it fills an Excel sheet.
pub const MAX_EXPORT_ROWS: usize = (1 << 20) - 1;
/// Replaces `limits.max_result_bytes` in an export.
const MAX_EXPORT_BYTES: usize = 256 << 20;

#[derive(Serialize)]
pub struct ResultTable {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub truncated: bool,
}

impl ResultTable {
    /// Builds a table that is complete, and is not the one that an export streams.
    pub fn from_rows(columns: &[&str], rows: Vec<Vec<Value>>) -> Self {
        Self { columns: to_strings(columns), rows, truncated: false }
    }
}

impl ReportContext<'_> {
    /// Returns how many rows a call gets. An export has no default and no maximum but its own, which it detects by one row more.
    pub(super) fn resolve_limit(&self, requested: Option<usize>, default: usize, max: usize) -> usize {
        match self.row_sink {
            Some(_) => requested.unwrap_or(usize::MAX).min(MAX_EXPORT_ROWS + 1),
            None => requested.unwrap_or(default).min(max),
        }
    }

    pub(super) fn get_max_result_bytes(&self) -> usize {
        if self.row_sink.is_some() { MAX_EXPORT_BYTES } else { self.config.limits.max_result_bytes }
    }

    /// Builds a result's main table. In an export, the rows go to the sink instead, so it may be called for each part.
    pub(super) fn build_table(
        &self,
        columns: Vec<String>,
        rows: impl IntoIterator<Item = Vec<Value>>,
        truncated: bool,
    ) -> Result<ResultTable> {
        let mut rows = rows.into_iter().fuse();
        while let Some(sink) = self.row_sink {
            let batch: Vec<_> = rows.by_ref().take(ROWS_PER_BATCH).collect();
            let is_last = batch.len() < ROWS_PER_BATCH;
            sink.write_rows(&columns, batch)?;
            if is_last {
                break;
            }
        }
        Ok(ResultTable { columns, rows: rows.collect(), truncated })
    }
}

/// Converts column names.
pub fn to_strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}
