//! The errors that are the same on every SQL engine.

use crate::error::{ErrorCode, ToolError};

const MAX_MESSAGE_CHARS: usize = 300;

/// Returns the error for a statement that failed on a value. The engine's own message would quote the value.
pub fn build_value_error(is_user_query: bool) -> ToolError {
    match is_user_query {
        true => ToolError::new(
            ErrorCode::InvalidSql,
            "The query failed on a value: look for a cast or date that cannot work, a division by zero, an overflow, or a subquery with several rows.",
        ),
        false => ToolError::new(
            ErrorCode::UnreadableData,
            "A stored time or amount cannot be read, so no figure is given. Ask the operator to correct it, or to cast its column in [tables].",
        ),
    }
}

/// Returns the error for a query that did not compile. Such a `message` is safe to show, as no data was read.
pub fn build_compile_error(engine: &str, message: &str) -> ToolError {
    let message: String = message.chars().take(MAX_MESSAGE_CHARS).collect();
    ToolError::new(
        ErrorCode::InvalidSql,
        format!(
            "{engine} says: {message}. Correct the query; describe_schema lists the tables and the dialect's traps."
        ),
    )
}
