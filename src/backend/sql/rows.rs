//! The rows that a driver returns. All values are text in one buffer, as a report can have a row for every customer.

use super::ast::Field;
use crate::model::cell::Cell;

/// A table of nullable strings.
pub struct Rows {
    text: String,
    /// Where each cell starts in `text`, and where the last ends.
    cell_offsets: Vec<usize>,
    null_flags: Vec<bool>,
    /// The index of each row's first cell, and the number of cells.
    row_offsets: Vec<usize>,
}

/// One row of `Rows`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows,
    first_cell: usize,
    width: usize,
}

impl Default for Rows {
    fn default() -> Self {
        Self { text: String::new(), cell_offsets: vec![0], null_flags: Vec::new(), row_offsets: vec![0] }
    }
}

impl Rows {
    /// Appends a row.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Option<impl AsRef<str>>>) {
        for cell in cells {
            self.text.push_str(cell.as_ref().map_or("", AsRef::as_ref));
            self.cell_offsets.push(self.text.len());
            self.null_flags.push(cell.is_none());
        }
        self.row_offsets.push(self.null_flags.len());
    }

    /// Returns the rows in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.row_offsets.len() - 1).map(|index| self.get_row(index))
    }

    /// Returns the row at `index`, which must exist.
    pub fn get_row(&self, index: usize) -> Row<'_> {
        let first_cell = self.row_offsets[index];
        Row { rows: self, first_cell, width: self.row_offsets[index + 1] - first_cell }
    }

    /// Returns the total length of the values.
    pub fn count_bytes(&self) -> usize {
        self.text.len()
    }
}

impl<'a> Row<'a> {
    /// Returns a value, or `None` if it is null.
    pub fn get_text(self, Field(index): Field) -> Option<&'a str> {
        let Rows { text, cell_offsets, null_flags, .. } = self.rows;
        let cell = (index < self.width).then(|| self.first_cell + index)?;
        (!null_flags[cell]).then(|| &text[cell_offsets[cell]..cell_offsets[cell + 1]])
    }

    /// Returns every value in order.
    pub fn iter_texts(self) -> impl DoubleEndedIterator<Item = Option<&'a str>> {
        (0..self.width).map(move |index| self.get_text(Field(index)))
    }

    /// Returns a value for the parsers that every backend shares.
    pub fn get_cell(self, field: Field) -> Cell<'a> {
        self.get_text(field).map_or(Cell::Null, |text| Cell::Text(text.as_bytes()))
    }

    /// Returns an id or a label, or `None` if it is blank.
    pub fn get_label(self, field: Field) -> Option<&'a str> {
        self.get_text(field).filter(|text| !text.trim_ascii_start().is_empty())
    }

    /// Returns a non-negative integer, or 0 if it is null.
    pub fn get_count(self, field: Field) -> u32 {
        self.get_text(field).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// Returns whether a value is not null.
    pub fn has_value(self, field: Field) -> bool {
        self.get_text(field).is_some()
    }
}
