//! Results as CSV that Excel opens as it is: in the right encoding, with ids intact, and with no cell taken for a formula.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::io::{self, BufWriter, Write};

use serde_json::Value;

use crate::error::{ErrorCode, Result, ToolError};
use crate::query::row_sink::RowSink;
use crate::types::text::{escape_control_chars, is_terminal_control, normalize_nfkc};

/// Without it, Excel reads the file in the system's legacy encoding.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Excel shows a longer whole number with an exponent, and keeps only 15 digits of it.
const MAX_PLAIN_DIGITS: usize = 11;

/// Writes one result, whose main table may be streamed to it first.
pub struct CsvWriter<W: Write> {
    writer: RefCell<csv::Writer<BufWriter<W>>>,
    /// It is `None` until a table has been streamed.
    streamed_row_count: Cell<Option<usize>>,
}

impl<W: Write> CsvWriter<W> {
    pub fn new(output: W) -> Result<Self> {
        let mut output = BufWriter::new(output);
        output.write_all(BYTE_ORDER_MARK).map_err(build_write_error)?;
        let writer = csv::WriterBuilder::new().flexible(true).terminator(csv::Terminator::CRLF).from_writer(output);
        Ok(Self { writer: writer.into(), streamed_row_count: Cell::new(None) })
    }

    /// Writes the tables of `result` unless one was streamed, and returns the number of rows below the headers. Several
    /// tables follow one another, each under its name.
    pub fn finish(self, result: &Value) -> Result<usize> {
        let mut row_count = self.streamed_row_count.get().unwrap_or(0);
        let tables = match result.as_object() {
            _ if self.streamed_row_count.get().is_some() => Vec::new(),
            Some(fields) if !result["columns"].is_array() => {
                fields.iter().map(|(name, part)| (Some(name), part)).collect()
            }
            _ => vec![(None, result)],
        };
        let tables: Vec<_> = tables.into_iter().filter_map(|(name, part)| Some((name, list_records(part)?))).collect();
        if tables.is_empty() && self.streamed_row_count.get().is_none() {
            return Err(ToolError::new(
                ErrorCode::InvalidArgument,
                "This result has no table. Take it as JSON instead.",
            ));
        }
        for (name, records) in tables {
            name.into_iter().try_for_each(|name| self.write_record(&[name.as_str().into()]))?;
            records.iter().try_for_each(|record| self.write_record(record))?;
            row_count += records.len() - 1;
        }
        self.writer.borrow_mut().flush().map_err(build_write_error)?;
        Ok(row_count)
    }

    fn write_record(&self, values: &[Value]) -> Result<()> {
        let cells = values.iter().map(|value| match format_cell(value) {
            Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
            Cow::Owned(text) => Cow::Owned(text.into_bytes()),
        });
        self.writer.borrow_mut().write_record(cells).map_err(|error| build_write_error(error.into()))
    }
}

impl<W: Write> RowSink for CsvWriter<W> {
    fn write_rows(&self, columns: &[String], rows: Vec<Vec<Value>>) -> Result<()> {
        let earlier_count = self.streamed_row_count.get();
        self.streamed_row_count.set(Some(earlier_count.unwrap_or(0) + rows.len()));
        if earlier_count.is_none() {
            self.write_record(&columns.iter().map(|name| name.as_str().into()).collect::<Vec<_>>())?;
        }
        rows.iter().try_for_each(|row| self.write_record(row))
    }
}

/// Returns the error for an export that cannot be written. It names no path, since that is the operator's.
pub(super) fn build_write_error(error: io::Error) -> ToolError {
    let problem = format!(
        "The CSV cannot be written: {}. Ask the operator to check export.directory and the free space.",
        error.kind()
    );
    ToolError::new(ErrorCode::ExportFailed, problem).with_operator_detail(error)
}

/// Returns the header and the rows of a table, of an object or of an array of objects.
fn list_records(value: &Value) -> Option<Vec<Vec<Value>>> {
    if let Some((columns, rows)) = value["columns"].as_array().zip(value["rows"].as_array()) {
        return Some([columns].into_iter().chain(rows.iter().filter_map(Value::as_array)).cloned().collect());
    }
    let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let names = objects.first()?.as_object()?.keys();
    let fields = objects.iter().map(|object| names.clone().map(|name| object[name].clone()).collect());
    Some([names.clone().map(|name| name.as_str().into()).collect()].into_iter().chain(fields).collect())
}

fn format_cell(value: &Value) -> Cow<'_, str> {
    let text = match value {
        Value::Null => return "".into(),
        Value::String(text) => text,
        other => return escape_control_chars(&other.to_string()).into(),
    };
    // Excel reads full-width signs and digits as it does ASCII ones.
    let normalized = normalize_nfkc(text);
    if normalized.starts_with(['=', '+', '-', '@']) {
        format!("'{}", escape_control_chars(text)).into()
    } else if is_converted_by_excel(&normalized) {
        // Excel keeps a cell that ends in a tab as text, and does not show the tab. `="007"` would be a formula.
        format!("{}\t", escape_control_chars(text)).into()
    } else if text.contains(is_terminal_control) {
        escape_control_chars(text).into()
    } else {
        text.into()
    }
}

/// Returns whether Excel would lose part of `text` by taking it for a number, or take a code such as `1-2` for a date.
fn is_converted_by_excel(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match text.split_once(['-', '/', 'E', 'e']) {
        None => is_digits(text) && (text.len() > MAX_PLAIN_DIGITS || (text.len() > 1 && text.starts_with('0'))),
        Some((first, second)) => {
            is_digits(first) && is_digits(second) && (first.len() <= 2 || text.contains(['E', 'e']))
        }
    }
}
