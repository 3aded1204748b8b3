//! Inserts many rows with each statement, which takes about half the time of a statement for each row.

use itertools::Itertools;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params_from_iter};

use crate::types::money::Fixed;

const ROWS_PER_STATEMENT: usize = 64;

/// Runs `sql`, in which `{rows}` stands for a list of rows. A statement that can abort needs a journal of its own, so `sql`
/// should have another conflict clause, such as `OR FAIL`.
pub fn insert_rows<const N: usize>(connection: &Connection, sql: &str, rows: &[[ValueRef; N]]) -> rusqlite::Result<()> {
    let (full_chunks, remainder) = rows.split_at(rows.len() - rows.len() % ROWS_PER_STATEMENT);
    for (rows, row_count) in [(full_chunks, ROWS_PER_STATEMENT), (remainder, 1)] {
        if !rows.is_empty() {
            let placeholders = std::iter::repeat_n(format!("(?{})", ",?".repeat(N - 1)), row_count).join(",");
            let mut statement = connection.prepare_cached(&sql.replace("{rows}", &placeholders))?;
            for chunk in rows.chunks(row_count) {
                statement.execute(params_from_iter(chunk.as_flattened()))?;
            }
        }
    }
    Ok(())
}

/// Returns `text` as a value for `insert_rows`.
pub fn convert_text(text: &Option<impl AsRef<str>>) -> ValueRef<'_> {
    text.as_ref().map(AsRef::as_ref).into()
}

/// Returns `integer` as a value for `insert_rows`.
pub fn convert_integer(integer: Option<i64>) -> ValueRef<'static> {
    integer.map_or(ValueRef::Null, ValueRef::Integer)
}

/// Returns `amount` as a value for `insert_rows`: an integer if it is whole.
pub fn convert_amount(amount: Option<Fixed>) -> ValueRef<'static> {
    let Some(amount) = amount else { return ValueRef::Null };
    amount.to_integer().map_or_else(|| ValueRef::Real(amount.to_f64()), ValueRef::Integer)
}
