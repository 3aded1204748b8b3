//! What `run_sql` returns, and the rules and errors that are the same on every engine.

use std::time::Duration;

use itertools::Itertools;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::data_quality::Fault;
use super::row_sink::{ROWS_PER_BATCH, RowSink};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, DataType, orders};
use crate::types::calendar::LocalDateTime;
use crate::types::table::Table;
use crate::types::text::quote_text;

/// The default of `limits.sql_seconds` on a warehouse, and its highest default elsewhere.
pub const MAX_DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// JavaScript clients round integers beyond this.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// The SQL that a backend's `run_sql` takes.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[cfg_attr(not(all(feature = "postgres", feature = "bigquery")), allow(dead_code))]
pub enum DialectName {
    #[strum(to_string = "SQLite")]
    Sqlite,
    #[strum(to_string = "PostgreSQL")]
    Postgres,
    #[strum(to_string = "GoogleSQL (BigQuery)")]
    BigQuery,
}

/// One SELECT, with a value for each of its named parameters.
#[derive(Clone, Serialize, Deserialize)]
pub struct SqlStatement {
    pub text: String,
    /// A name has no leading colon. Only a saved query has any.
    pub parameters: Vec<(String, SqlParameter)>,
}

/// The value of a saved query's parameter.
#[derive(Clone, Serialize, Deserialize)]
pub enum SqlParameter {
    Text(String),
    Integer(i64),
    Number(f64),
    /// It is spelled `YYYY-MM-DD`.
    Date(String),
}

/// A statement to run, with its limits.
pub struct SqlRequest<'a> {
    pub statement: &'a SqlStatement,
    pub output: SqlOutput<'a>,
    /// The time in the shop.
    pub now: LocalDateTime,
    /// The value of `limits.sql_seconds`, if it is set.
    pub timeout: Option<Duration>,
}

impl SqlStatement {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: Vec::new() }
    }

    /// Returns the value of each of the text's `placeholders`. Fails unless they are exactly the parameters.
    pub fn resolve_parameters(&self, placeholders: &[String]) -> Result<Vec<&SqlParameter>> {
        let is_named = |placeholder: &str, name: &str| placeholder.strip_prefix(':') == Some(name);
        let build_error = |problem: String| ToolError::new(ErrorCode::InvalidSql, problem);
        let find_value = |placeholder: &String| {
            let value = self.parameters.iter().find_map(|(name, value)| is_named(placeholder, name).then_some(value));
            value.ok_or_else(|| {
                build_error(format!(
                    "Parameters such as {} are not supported, except those that a saved query declares and writes as :name. Write the value into the query.",
                    quote_text(placeholder)
                ))
            })
        };
        let values = placeholders.iter().map(find_value).try_collect()?;
        match self.parameters.iter().find(|(name, _)| !placeholders.iter().any(|it| is_named(it, name))) {
            Some((name, _)) => {
                Err(build_error(format!("The query does not use :{name}. Use it, or remove the parameter.")))
            }
            None => Ok(values),
        }
    }
}

/// Returns the default of `limits.sql_seconds` on a column store: 2 seconds for each 200,000 orders, rounded up.
pub fn compute_default_timeout(order_count: u64) -> Duration {
    Duration::from_secs(2 * order_count.div_ceil(200_000).max(1)).min(MAX_DEFAULT_TIMEOUT)
}

/// The rows of one SELECT.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SqlResult {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    pub truncated: bool,
    pub notes: Vec<String>,
}

/// How much of a query's result is kept, and where it goes.
#[derive(Clone, Copy, Default)]
pub struct SqlOutput<'a> {
    pub max_rows: usize,
    pub max_bytes: usize,
    /// It gets each full batch of rows, and the `SqlResult` then has only the last rows.
    pub sink: Option<&'a dyn RowSink>,
}

/// Builds a `SqlResult` within the limits of a `SqlOutput`.
pub struct SqlResultBuilder<'a> {
    output: SqlOutput<'a>,
    result: SqlResult,
    row_count: usize,
    byte_count: usize,
}

impl<'a> SqlResultBuilder<'a> {
    pub fn new(columns: Vec<String>, output: SqlOutput<'a>) -> Self {
        Self { output, result: SqlResult { columns, ..SqlResult::default() }, row_count: 0, byte_count: 0 }
    }

    /// Adds the row that `build_row` returns, whose values take `byte_count` bytes. Returns false if it is past a limit.
    pub fn add_row(&mut self, byte_count: usize, build_row: impl FnOnce() -> Vec<Value>) -> Result<bool> {
        let (SqlOutput { max_rows, max_bytes, sink }, result) = (self.output, &mut self.result);
        self.byte_count += byte_count;
        if self.row_count == max_rows {
            result.truncated = true;
        } else if self.byte_count > max_bytes && self.row_count == 0 {
            return Err(ToolError::from_oversized_row(max_bytes));
        } else if self.byte_count > max_bytes {
            result.truncated = true;
            result.notes.push(format!("The query was stopped at {max_bytes} bytes of values."));
        } else {
            self.row_count += 1;
            result.rows.push(build_row());
            if let Some(sink) = sink.filter(|_| result.rows.len() == ROWS_PER_BATCH) {
                sink.write_rows(&result.columns, std::mem::take(&mut result.rows))?;
            }
        }
        Ok(!result.truncated)
    }

    pub fn finish(self) -> SqlResult {
        self.result
    }
}

/// What a query reads.
pub struct QueryInputs {
    /// Each table is listed once.
    tables: Vec<Table>,
    pub reads_is_revenue: bool,
    reads_order_amounts: bool,
}

/// The faults of a source that no single row shows.
#[derive(Default)]
pub struct SourceFaults {
    /// Duplicates, mismatched lines and other currencies, each with the key of an example.
    pub examples: Vec<(Fault, String)>,
    /// It is set if the default basis counts no order.
    pub status_error: Option<ToolError>,
}

impl QueryInputs {
    /// `columns` must include one of each table that the query reads.
    pub fn from_columns(columns: &[Column]) -> Self {
        Self {
            tables: columns.iter().map(|column| column.table).unique().collect(),
            reads_is_revenue: columns.contains(&orders::IS_REVENUE),
            reads_order_amounts: columns.iter().any(|it| it.table.is_required() && it.data_type == DataType::Money),
        }
    }

    /// Returns whether `fault` could make the query's answer wrong. Invalid values are checked where they are read.
    pub fn is_affected_by(&self, fault: Fault) -> bool {
        match fault {
            Fault::Duplicate(table) => self.tables.contains(&table) && (table.is_required() || self.tables.len() > 1),
            Fault::MismatchedLine => self.tables.contains(&Table::Orders) && self.tables.contains(&Table::OrderItems),
            Fault::ForeignCurrency => self.reads_order_amounts,
            Fault::InvalidValue(_) | Fault::InvalidAmount(_) => false,
        }
    }
}

impl SourceFaults {
    /// Fails as a report would if a fault could affect a query with these inputs. Returns notes on skipped faults.
    pub fn check_inputs(&self, inputs: &QueryInputs, skip_unreadable: bool) -> Result<Vec<String>> {
        let relevant = self.examples.iter().filter(|(fault, _)| inputs.is_affected_by(*fault));
        if let Some((fault, key)) = relevant.clone().find(|(fault, _)| !(skip_unreadable && fault.is_skippable())) {
            return Err(fault.to_error(key));
        }
        if let Some(error) = self.status_error.as_ref().filter(|_| inputs.reads_is_revenue) {
            return Err(error.clone());
        }
        let get_note = |(fault, _): &(Fault, _)| match fault {
            Fault::ForeignCurrency => {
                "Some orders are in another currency. Filter on is_revenue, which leaves them out."
            }
            _ => "Some lines spell their order_id differently from their order, and do not join to it.",
        };
        Ok(relevant.map(get_note).map(String::from).collect())
    }
}

/// Returns an integer as JSON: a string if a client would round it.
pub fn format_integer(number: i64) -> Value {
    if number.unsigned_abs() > MAX_SAFE_INTEGER { number.to_string().into() } else { number.into() }
}

pub fn build_multiple_statements_error() -> ToolError {
    ToolError::new(ErrorCode::ForbiddenSql, "One statement only. Send each query in a call of its own.")
}

pub fn build_not_select_error() -> ToolError {
    ToolError::new(
        ErrorCode::ForbiddenSql,
        "run_sql is read-only: it runs one SELECT, and no change, PRAGMA, EXPLAIN, ATTACH or transaction.",
    )
}

pub fn build_personal_data_error() -> ToolError {
    ToolError::new(
        ErrorCode::PersonalData,
        "Names, e-mail addresses and phone numbers are personal data, which is unavailable by design: not in results, \
         filters or joins. Use customer_id, prefecture or signed_up_on instead; get_order shows one customer, masked.",
    )
}

/// Returns the error for a name that is no table or column, with those that are.
pub fn build_unknown_name_error(problem: &str, available: &AvailableColumns) -> ToolError {
    let format_table = |table: Table| {
        format!("{}({})", table.name(), available.list_exposed(table).iter().map(|column| column.name).join(", "))
    };
    ToolError::new(
        ErrorCode::InvalidSql,
        format!("{problem}. The tables are: {}.", available.iter_tables().map(format_table).join("; ")),
    )
}
