//! Converts a row of the binary protocol into the cells that SQLite would give for the same data.

use mysql_async::consts::ColumnType::*;
use mysql_async::{Column, Value};

use crate::backend::row_source::SourceRow;
use crate::model::cell::Cell;

/// A row whose values are null, integers, doubles or bytes.
pub struct MysqlRow(Vec<Value>);

impl MysqlRow {
    pub fn new(mut values: Vec<Value>, columns: &[Column]) -> Self {
        values.iter_mut().zip(columns).for_each(|(value, column)| normalize_value(value, column));
        Self(values)
    }
}

fn normalize_value(value: &mut Value, column: &Column) {
    *value = match (&*value, column.column_type()) {
        (Value::Bytes(text), MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL) => {
            parse_decimal(&String::from_utf8_lossy(text))
        }
        (Value::Bytes(bits), MYSQL_TYPE_BIT) => {
            Value::Int(bits.iter().fold(0, |number, &byte| number << 8 | i64::from(byte)))
        }
        (&Value::UInt(number), _) => i64::try_from(number).map_or_else(|_| number.to_string().into(), Value::Int),
        // Widening the float itself would turn 19.99 into 19.9899997.
        (Value::Float(number), _) => number.to_string().parse().map_or(Value::NULL, Value::Double),
        // Applications store the zero date for "none". One that is only partly zero stays, and is unreadable.
        (Value::Date(0, 0, 0, 0, 0, 0, 0), _) => Value::NULL,
        (Value::Date(year, month, day, ..), MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE) => {
            format!("{year:04}-{month:02}-{day:02}").into()
        }
        (Value::Date(year, month, day, hour, minute, second, _), column_type) => {
            // A TIMESTAMP is an instant, which the session gives in UTC.
            let offset = if matches!(column_type, MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2) { "Z" } else { "" };
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{offset}").into()
        }
        (Value::Time(..), _) => value.as_sql(true).trim_matches('\'').into(),
        _ => return,
    }
}

/// As text, a DECIMAL such as `1.980` would be refused as ambiguous in yen.
fn parse_decimal(text: &str) -> Value {
    let trimmed = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    match trimmed.contains('.') {
        true => trimmed.parse().map(Value::Double).ok(),
        false => trimmed.parse().map(Value::Int).ok(),
    }
    .unwrap_or_else(|| trimmed.into())
}

impl SourceRow for MysqlRow {
    #[inline]
    fn get_cell(&self, index: usize) -> Cell<'_> {
        match self.0.get(index) {
            Some(&Value::Int(number)) => Cell::Integer(number),
            Some(&Value::Double(number)) => Cell::Real(number),
            Some(Value::Bytes(text)) => Cell::Text(text),
            _ => Cell::Null,
        }
    }
}
