//! Maps SQLite's errors to fixed messages, because its own messages can quote stored data.

use std::time::Duration;

use rusqlite::{Error, ErrorCode as SqliteErrorCode, ffi};

use crate::backend::context::QueryContext;
use crate::error::{ErrorCode, ToolError};

/// The error of an operation on a SQLite database.
#[derive(Debug)]
pub enum SqliteError {
    Sqlite(Error),
    /// The shop's writer is waiting for this process's other reads to end.
    WriterPending,
    /// The read was aborted to release its lock for the shop's writer.
    YieldedToWriter,
    /// An error that already has its code and message.
    Tool(ToolError),
}

impl From<Error> for SqliteError {
    fn from(error: Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<ToolError> for SqliteError {
    fn from(tool_error: ToolError) -> Self {
        Self::Tool(tool_error)
    }
}

/// Returns a `DatabaseUnavailable` error. `remedy` completes the sentence "Ask the operator".
pub fn build_unavailable_error(cause: &str, remedy: &str) -> SqliteError {
    ToolError::new(ErrorCode::DatabaseUnavailable, format!("{cause} Ask the operator {remedy}.")).into()
}

impl SqliteError {
    /// Returns whether another connection holds or awaits a conflicting lock.
    pub fn is_lock_contention(&self) -> bool {
        match self {
            Self::Sqlite(error) => {
                matches!(
                    error.sqlite_error_code(),
                    Some(SqliteErrorCode::DatabaseBusy | SqliteErrorCode::DatabaseLocked)
                )
            }
            Self::WriterPending => true,
            Self::YieldedToWriter | Self::Tool(_) => false,
        }
    }

    /// Returns whether the connection must be reopened before the next call.
    pub(super) fn invalidates_connection(&self) -> bool {
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() != Some(SqliteErrorCode::OperationInterrupted))
            && !self.is_lock_contention()
    }

    /// Converts the error of an operation that has no `QueryContext`.
    pub fn into_tool_error_without_context(self) -> ToolError {
        self.into_tool_error(&QueryContext::without_cancellation(Duration::ZERO))
    }

    /// Converts the error. `query_context` determines whether an interrupt was a cancellation or a timeout.
    pub fn into_tool_error(self, query_context: &QueryContext) -> ToolError {
        let error = match self {
            Self::Tool(tool_error) => return tool_error,
            Self::YieldedToWriter => {
                return ToolError::new(
                    ErrorCode::DatabaseBusy,
                    "This read takes longer than the shop's own writes can be kept waiting. Narrow the dates, or ask the \
                     operator to switch the database to WAL mode (PRAGMA journal_mode=WAL), where reads block nothing.",
                );
            }
            Self::Sqlite(ref error) if !self.is_lock_contention() => error.sqlite_error().copied(),
            Self::Sqlite(_) | Self::WriterPending => {
                return ToolError::new(
                    ErrorCode::DatabaseBusy,
                    "The database is locked by another program. Try again in a few seconds.",
                );
            }
        };
        let (cause, remedy) = match error.map(|error| (error.code, error.extended_code.get())) {
            Some((SqliteErrorCode::OperationInterrupted, _)) => {
                return query_context.check().err().unwrap_or_else(|| query_context.build_timeout_error());
            }
            Some((SqliteErrorCode::NotADatabase, _)) => {
                ("The file is not a SQLite database.", "to check the path in EC_MCP_DB or --db")
            }
            Some((SqliteErrorCode::DatabaseCorrupt, _)) => {
                ("The database file is corrupt.", "to restore it from a backup")
            }
            Some((_, ffi::SQLITE_READONLY_ROLLBACK)) => (
                "A program crashed while writing to the database and left a hot journal.",
                "to open the database once in the shop's application or with `ec-orders-mcp restore`, which rolls it back",
            ),
            Some((SqliteErrorCode::ReadOnly | SqliteErrorCode::CannotOpen, _)) => (
                "The database cannot be opened for reading.",
                "to check its permissions; in WAL mode and a read-only folder, the shop's application must keep it open",
            ),
            _ => ("The database could not be read.", "to run `ec-orders-mcp check`"),
        };
        let tool_error = build_unavailable_error(cause, remedy).into_tool_error(query_context);
        match error {
            Some(error) => tool_error.with_operator_detail(error),
            None => tool_error,
        }
    }
}
