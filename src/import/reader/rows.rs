//! A table as a stream of rows, of which the first are buffered.

use anyhow::Result;
use csv::StringRecord;

use crate::import::layout::{Header, Layout};

pub const MAX_ROW_BYTES: u64 = 1 << 20;
pub const MAX_COLUMNS: usize = 4096;
/// The rows that are buffered to find the header, and to infer the layout, the currency and the decimal mark.
const MAX_SAMPLE_ROWS: usize = 2000;
const MAX_SAMPLE_BYTES: usize = 16 << 20;

/// A source of rows.
pub trait RowStream {
    /// Reads the next row into `row`. Returns its number as a spreadsheet shows it, or `None` at the end.
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>>;

    /// Returns, once every row has been read, whether the last one had no line end.
    fn is_last_row_unterminated(&self) -> bool {
        false
    }
}

/// A stream whose first rows can be inspected before they are read.
pub struct BufferedRows<'a> {
    rows: Vec<StringRecord>,
    numbers: Vec<u32>,
    next_index: usize,
    rest: &'a mut dyn RowStream,
}

/// The rows below a header.
pub struct SourceTable<'a> {
    /// The name of its sheet or archive entry, if the file can hold several tables.
    pub part_name: Option<String>,
    pub header: Header,
    /// The layout that was named or recognised. `None` means that one is to be inferred.
    pub layout: Option<&'a Layout>,
    pub rows: BufferedRows<'a>,
    /// It is `None` in a workbook.
    pub separator: Option<u8>,
    pub encoding: Option<&'static encoding_rs::Encoding>,
}

impl<'a> BufferedRows<'a> {
    pub fn new(rest: &'a mut dyn RowStream) -> Result<Self> {
        let (mut rows, mut numbers, mut byte_count, mut row) = (Vec::new(), Vec::new(), 0, StringRecord::new());
        while rows.len() < MAX_SAMPLE_ROWS
            && byte_count < MAX_SAMPLE_BYTES
            && let Some(number) = rest.read_row(&mut row)?
        {
            byte_count += row.as_slice().len() + row.len() * size_of::<usize>();
            rows.push(row.iter().collect());
            numbers.push(number);
        }
        Ok(Self { rows, numbers, next_index: 0, rest })
    }

    /// Returns the buffered rows that have not been read.
    pub fn get_sample(&self) -> &[StringRecord] {
        &self.rows[self.next_index..]
    }

    /// Skips `count` of the buffered rows.
    pub fn skip_rows(&mut self, count: usize) {
        self.next_index += count;
    }
}

impl RowStream for BufferedRows<'_> {
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>> {
        let Some(buffered) = self.rows.get_mut(self.next_index) else { return self.rest.read_row(row) };
        std::mem::swap(row, buffered);
        self.next_index += 1;
        Ok(Some(self.numbers[self.next_index - 1]))
    }

    fn is_last_row_unterminated(&self) -> bool {
        self.rest.is_last_row_unterminated()
    }
}

/// Rows that are in memory, each with its number.
pub struct RowIterator<I>(pub I);

impl<I: Iterator<Item = (u32, StringRecord)>> RowStream for RowIterator<I> {
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>> {
        Ok(self.0.next().map(|(number, next)| {
            *row = next;
            number
        }))
    }
}
