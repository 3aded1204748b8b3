//! The `run_sql` tool: one SELECT, for what the other tools cannot answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::ReportContext;
use super::table::ResultTable;
use crate::error::Result;
use crate::query::row_sink::RowSink;
use crate::query::sql::{DialectName, SqlOutput, SqlRequest, SqlStatement};

pub const MAX_QUERY_CHARS: usize = 20_000;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// One SELECT
    #[schemars(length(max = MAX_QUERY_CHARS))]
    query: String,
    /// Lowers the row limit
    #[schemars(range(min = 1))]
    max_rows: Option<usize>,
}

#[derive(Serialize)]
pub struct SqlRows {
    #[serde(flatten)]
    table: ResultTable,
    row_count: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

pub fn run_sql(context: &ReportContext, arguments: Arguments) -> Result<SqlRows> {
    run_statement(context, &SqlStatement::from_text(arguments.query), arguments.max_rows)
}

/// Runs `statement` within the limits of free SQL. `requested_rows` can only lower the row limit.
pub fn run_statement(
    context: &ReportContext,
    statement: &SqlStatement,
    requested_rows: Option<usize>,
) -> Result<SqlRows> {
    let limits = &context.config.limits;
    let max_rows = limits.max_rows.get() as usize;
    let output = SqlOutput {
        max_rows: context.resolve_limit(requested_rows, max_rows, max_rows),
        max_bytes: context.get_max_result_bytes(),
        sink: context.row_sink.map(|sink| sink as &dyn RowSink),
    };
    let request = SqlRequest { statement, output, now: context.now, timeout: limits.sql_seconds };
    let mut result = context.backend.run_sql(&request, context.query_context)?;
    // Only a SQLite file can have been imported, and asking a warehouse for its columns may cost a request.
    if matches!(context.backend.get_dialect(), DialectName::Sqlite)
        && context.backend.fetch_columns(context.query_context)?.is_imported
    {
        result.notes.extend(context.backend.fetch_provenance(context.query_context)?.format_summary(context.now.day));
    }
    Ok(SqlRows {
        row_count: result.rows.len(),
        table: context.build_table(result.columns, result.rows, result.truncated)?,
        notes: result.notes,
    })
}
