//! Layer 1: one read-only query. SQLite's parser decides; the text is never inspected or rewritten.

use itertools::Itertools;
use rusqlite::types::{Value as SqlValue, ValueRef};
use rusqlite::{Connection, Error, ErrorCode as SqliteErrorCode, Row, Statement};
use serde_json::{Value, json};

use super::protocol::QueryFailure;
use crate::error::{ErrorCode, ToolError};

use crate::model::column::is_personal_column_name;
use crate::query::sql::{
    SqlOutput, SqlParameter, SqlResult, SqlResultBuilder, SqlStatement, build_multiple_statements_error,
    build_not_select_error, build_personal_data_error, format_integer,
};

/// A single read-only statement with all of its parameters bound. The sandbox runs nothing else.
pub struct CheckedQuery<'a>(Statement<'a>);

impl<'a> CheckedQuery<'a> {
    /// Prepares `statement`, and fails unless it is one read-only query.
    pub fn prepare(connection: &'a Connection, statement: &SqlStatement) -> Result<Self, QueryFailure> {
        let reject = |problem| Err(ToolError::new(ErrorCode::InvalidSql, problem).into());
        // SQLite treats NUL as the end of the text, and would run only a prefix of the audited query.
        if statement.text.contains('\0') {
            return reject("The query holds a NUL character. Remove it.");
        }
        let mut prepared = match connection.prepare(&statement.text) {
            Err(Error::MultipleStatement) => return Err(build_multiple_statements_error().into()),
            Err(Error::Empty) => return reject("The query is empty. Send one SELECT."),
            prepared => prepared?,
        };
        if !prepared.readonly() || prepared.is_explain() != 0 || prepared.column_count() == 0 {
            return Err(build_not_select_error().into());
        }
        let names =
            (1..=prepared.parameter_count()).map(|index| prepared.parameter_name(index).unwrap_or("?").to_owned());
        for (index, value) in (1..).zip(statement.resolve_parameters(&names.collect_vec())?) {
            match value {
                SqlParameter::Text(text) | SqlParameter::Date(text) => {
                    prepared.raw_bind_parameter(index, text.as_str())
                }
                SqlParameter::Integer(number) => prepared.raw_bind_parameter(index, *number),
                SqlParameter::Number(number) => prepared.raw_bind_parameter(index, *number),
            }?;
        }
        Ok(Self(prepared))
    }

    /// Returns the result if the query only counts the `row_count` rows of `table`. SQLite answers that without a scan for
    /// a real table, but not for a virtual one. The compiled programs are compared, so the spelling does not matter.
    pub fn try_count_rows(&self, connection: &Connection, table: &str, row_count: usize) -> Option<SqlResult> {
        let explain = |sql: &str| {
            let mut program = connection.prepare(&format!("EXPLAIN {sql}")).ok()?;
            let read_instruction = |row: &Row| (1..=6).map(|index| row.get::<_, SqlValue>(index)).try_collect();
            program.query_map([], read_instruction).ok()?.collect::<Result<Vec<Vec<_>>, _>>().ok()
        };
        let columns = self.0.column_names().map(String::from).collect_vec();
        let is_count = columns.len() == 1
            && explain(&self.0.expanded_sql()?)? == explain(&format!("SELECT count(*) FROM {table}"))?;
        is_count.then(|| SqlResult { columns, rows: vec![vec![row_count.into()]], ..SqlResult::default() })
    }

    /// Returns the rows that `output` allows. It reads one extra row to detect truncation.
    pub fn run(mut self, output: SqlOutput) -> Result<SqlResult, QueryFailure> {
        let column_count = self.0.column_count();
        let mut result = SqlResultBuilder::new(self.0.column_names().map(String::from).collect(), output);
        let mut rows = self.0.raw_query();
        while let Some(row) = rows.next()? {
            let cells: Vec<ValueRef> = (0..column_count).map(|column| row.get_ref(column)).try_collect()?;
            let byte_count = cells.iter().map(|cell| cell.as_bytes().map_or(1, <[u8]>::len) + 1).sum();
            if !result.add_row(byte_count, || cells.into_iter().map(to_json).collect())? {
                break;
            }
        }
        Ok(result.finish())
    }
}

fn to_json(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => format_integer(number),
        ValueRef::Real(number) if number.is_infinite() => if number > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => {
            str::from_utf8(bytes).map_or_else(|_| format_binary("invalid_utf8", bytes), Value::from)
        }
        ValueRef::Blob(bytes) => format_binary("blob", bytes),
    }
}

fn format_binary(kind: &str, bytes: &[u8]) -> Value {
    json!({"type": kind, "bytes": bytes.len(), "hex": hex::encode_upper(bytes)})
}

/// SQLite's message is safe to quote, as this connection has only public columns.
impl From<Error> for QueryFailure {
    fn from(error: Error) -> Self {
        let (code, message) = match error {
            Error::SqlInputError { error, msg, .. } => (error.code, msg),
            Error::SqliteFailure(error, msg) => (error.code, msg.unwrap_or_default()),
            _ => return ToolError::new_internal().into(),
        };
        let build_limit_error = |resource| {
            ToolError::new(
                ErrorCode::TooLarge,
                format!("The query is over the limit on {resource}. Narrow the dates, aggregate, or use a fixed tool."),
            )
        };
        let message: String = message.chars().take(300).collect();
        let is_unknown_column =
            ["no such column", "cannot join using column"].iter().any(|start| message.starts_with(start));
        let tool_error = match code {
            SqliteErrorCode::OperationInterrupted => return Self::Timeout,
            SqliteErrorCode::OutOfMemory => build_limit_error("memory"),
            SqliteErrorCode::TooBig => build_limit_error("the size of one value"),
            SqliteErrorCode::DiskFull | SqliteErrorCode::SystemIoFailure | SqliteErrorCode::CannotOpen => {
                build_limit_error("temporary disk space")
            }
            _ if message.contains("may not be") || message.starts_with("cannot create") => build_not_select_error(),
            _ if is_unknown_column
                && message.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_personal_column_name) =>
            {
                build_personal_data_error()
            }
            _ if is_unknown_column || message.starts_with("no such table") => return Self::UnknownName(message),
            _ => ToolError::new(
                ErrorCode::InvalidSql,
                format!(
                    "SQLite says: {message}. Correct the query; describe_schema lists the tables and the dialect's traps."
                ),
            ),
        };
        tool_error.into()
    }
}
