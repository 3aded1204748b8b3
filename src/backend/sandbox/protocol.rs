//! The messages between the server and a worker process, each one line of JSON.

use std::io::{self, Write};
use std::time::Duration;

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::snapshot::TableLayout;
use crate::error::ToolError;
use crate::query::sql::{SqlResult, SqlStatement};
use crate::types::table::Table;

/// The hidden subcommand that starts a worker.
pub const WORKER_COMMAND: &str = "sql-worker";

/// A table, and the index of one of its exposed columns.
pub type ColumnId = (Table, usize);

/// A query to run, with its limits.
#[derive(Serialize, Deserialize)]
pub struct WorkerRequest {
    pub statement: SqlStatement,
    /// The snapshot's tables. It is empty if the worker has them already.
    pub tables: Vec<TableLayout>,
    /// The time in the shop. Without it, the statement is only compiled.
    pub now: Option<ZonedDateTime>,
    /// Whether the snapshot's data is current for this call. If not, only a query that reads no table runs.
    pub may_read_tables: bool,
    pub max_rows: usize,
    pub max_bytes: usize,
    /// Whether rows are sent ahead of the reply, in batches.
    pub is_streamed: bool,
    pub skip_unreadable: bool,
    pub timeout: Duration,
}

/// What a worker sends for a request: any number of batches, and then one reply.
#[derive(Serialize, Deserialize)]
pub enum WorkerMessage {
    Batch { columns: Vec<String>, rows: Vec<Vec<Value>> },
    Reply(Result<WorkerReply, QueryFailure>),
}

#[derive(Serialize, Deserialize)]
pub struct WorkerReply {
    /// The columns that the query reads, and the key of each table.
    pub columns: Vec<ColumnId>,
    /// It is `None` if the query did not run, as when the snapshot lacks one of `columns`.
    pub result: Option<SqlResult>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum QueryFailure {
    Tool(ToolError),
    /// SQLite's message about a table or column that does not exist.
    UnknownName(String),
    /// The query read an unreadable value in the row with this key.
    InvalidValue(ColumnId, String),
    Timeout,
}

impl From<ToolError> for QueryFailure {
    fn from(error: ToolError) -> Self {
        Self::Tool(error)
    }
}

pub fn write_message(mut output: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    output.write_all(&line)
}
