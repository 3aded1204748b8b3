//! Refuses a `(a, b) IN (SELECT …)` from which SQLite would drop rows. It passes each column to a scan as a plain equality,
//! and then compares with that column's affinity instead of the list's, so that `'007'` no longer equals 7.

use rusqlite::types::ValueRef;

use super::plan::{ScanPlan, find_codes, is_equality};
use crate::error::{ErrorCode, ToolError};

/// Returns whether `IN`, or a comment that may precede it, follows a closing parenthesis in `sql`.
pub fn may_have_row_list(sql: &str) -> bool {
    let mut prefixes = sql.split(')').skip(1).filter_map(|rest| rest.trim_start().get(..2));
    prefixes.any(|prefix| ["in", "--", "/*"].iter().any(|start| prefix.eq_ignore_ascii_case(start)))
}

/// Fails if a number among `arguments` equals a text of its column that is not that number's own spelling.
pub fn check_row_list_arguments<'a>(
    plan: &ScanPlan,
    arguments: impl Iterator<Item = ValueRef<'a>>,
) -> Result<(), ToolError> {
    for ((column, operator), value) in plan.constraints.iter().zip(arguments) {
        let spelling = match value {
            _ if column.layout.dictionary.is_numeric || !is_equality(operator) => continue,
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => format!("{number:?}"),
            _ => continue,
        };
        let codes = find_codes(column, operator, value);
        if !codes.is_empty() && codes != find_codes(column, operator, ValueRef::Text(spelling.as_bytes())) {
            let problem = "The query compares a text such as '007' with a number, beside an IN that may have several \
                           columns. Write CAST(column AS INTEGER) for the text, or compare it with text.";
            return Err(ToolError::new(ErrorCode::InvalidSql, problem));
        }
    }
    Ok(())
}
