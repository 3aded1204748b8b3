//! Reads a snapshot in a worker. A worker serves one snapshot, so its mappings last until the process ends.

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::AnyBitPattern;
use itertools::Itertools;

use super::layout::{
    CODE_PADDING, ColumnLayout, DictionaryLayout, EncodedNumber, FIRST_VALUE_CODE, INVALID_CODE, NULL_CODE, TableLayout,
};
use crate::model::cell::Cell;
use crate::types::table::Table;

const MAX_CACHED_VALUES: u32 = 20_000;

/// Maps the parts of one snapshot file.
pub struct SnapshotMapper {
    file: File,
    dictionaries: Vec<&'static MappedDictionary>,
}

/// A table's exposed columns, each with its data if that has been written.
pub struct MappedTable {
    pub table: Table,
    pub columns: Vec<(String, Option<MappedColumn>)>,
}

pub struct MappedColumn {
    pub layout: ColumnLayout,
    pub dictionary: &'static MappedDictionary,
    pub codes: MappedCodes,
    pub posting_offsets: &'static [u32],
    pub postings: &'static [u32],
}

/// The code of each row.
pub struct MappedCodes {
    bytes: &'static [u8],
    width: usize,
    mask: u32,
    row_count: usize,
}

pub struct MappedDictionary {
    layout: DictionaryLayout,
    numbers: &'static [EncodedNumber],
    text_offsets: &'static [u32],
    text_bytes: &'static [u8],
    /// The code that was last read or found. A join nearly always searches for that value next.
    last_code: AtomicU32,
    /// The texts that SQLite could take for numbers, sorted by number.
    numeric_texts: OnceLock<Vec<(Cell<'static>, u32)>>,
}

impl SnapshotMapper {
    pub fn new(file: File) -> Self {
        Self { file, dictionaries: Vec::new() }
    }

    pub fn map_table(&mut self, layout: TableLayout) -> io::Result<&'static MappedTable> {
        let mut columns = Vec::new();
        for (name, column) in layout.columns {
            columns.push((name, column.map(|column| self.map_column(column)).transpose()?));
        }
        Ok(Box::leak(Box::new(MappedTable { table: layout.table, columns })))
    }

    fn map_column(&mut self, layout: ColumnLayout) -> io::Result<MappedColumn> {
        let (bytes, width) = (self.map_slice(&layout.codes)?, layout.code_width);
        Ok(MappedColumn {
            dictionary: self.map_dictionary(&layout.dictionary)?,
            codes: MappedCodes {
                bytes,
                width,
                mask: u32::MAX >> (32 - 8 * width),
                row_count: (bytes.len() - CODE_PADDING) / width,
            },
            posting_offsets: self.map_slice(&layout.posting_offsets)?,
            postings: self.map_slice(&layout.postings)?,
            layout,
        })
    }

    fn map_dictionary(&mut self, layout: &DictionaryLayout) -> io::Result<&'static MappedDictionary> {
        if let Some(dictionary) = self.dictionaries.iter().find(|dictionary| dictionary.layout == *layout) {
            return Ok(dictionary);
        }
        let dictionary = Box::leak(Box::new(MappedDictionary {
            layout: layout.clone(),
            numbers: self.map_slice(&layout.numbers)?,
            text_offsets: self.map_slice(&layout.text_offsets)?,
            text_bytes: self.map_slice(&layout.text_bytes)?,
            last_code: AtomicU32::new(FIRST_VALUE_CODE),
            numeric_texts: OnceLock::new(),
        }));
        self.dictionaries.push(dictionary);
        Ok(dictionary)
    }

    fn map_slice<T: AnyBitPattern>(&self, bytes: &Range<usize>) -> io::Result<&'static [T]> {
        if bytes.is_empty() {
            return Ok(&[]);
        }
        // SAFETY: the file has no name, and the server only appends to it.
        #[expect(unsafe_code)]
        let mapping =
            unsafe { memmap2::MmapOptions::new().offset(bytes.start as u64).len(bytes.len()).map(&self.file)? };
        Ok(bytemuck::cast_slice(Box::leak(Box::new(mapping))))
    }
}

impl MappedCodes {
    #[inline]
    pub fn len(&self) -> usize {
        self.row_count
    }

    #[inline]
    pub fn get(&self, row: usize) -> u32 {
        u32::from_le(bytemuck::pod_read_unaligned(&self.bytes[row * self.width..][..4])) & self.mask
    }
}

impl MappedColumn {
    /// Returns the positions in the postings of the rows that have one of `codes`.
    #[inline]
    pub fn find_postings(&self, codes: &Range<u32>) -> Range<u32> {
        self.posting_offsets[codes.start as usize]..self.posting_offsets[codes.end.max(codes.start) as usize]
    }

    /// Returns the row at `position` in the postings.
    #[inline]
    pub fn get_row(&self, position: u32) -> u32 {
        self.postings.get(position as usize).copied().unwrap_or(position)
    }

    /// Widens `codes` to the unreadable values if one of them might be among those codes, or be taken for null.
    #[inline]
    pub fn add_invalid_codes(&self, codes: Range<u32>) -> Range<u32> {
        match &self.layout.invalid_codes {
            Some(invalid) if codes.start == NULL_CODE || (codes.start <= invalid.end && invalid.start <= codes.end) => {
                codes.start.min(INVALID_CODE)..codes.end.max(FIRST_VALUE_CODE)
            }
            _ => codes,
        }
    }
}

impl MappedDictionary {
    #[inline]
    pub fn count_codes(&self) -> u32 {
        FIRST_VALUE_CODE + (self.numbers.len() + self.text_offsets.len() - 1) as u32
    }

    /// Returns the codes of all values that are neither null nor unreadable.
    #[inline]
    pub fn list_value_codes(&self) -> Range<u32> {
        FIRST_VALUE_CODE..self.count_codes()
    }

    /// Returns the value of `code`, and makes the next search for it immediate. A text is followed by a zero byte.
    #[inline]
    pub fn read_value(&self, code: u32) -> Cell<'static> {
        self.last_code.store(code, Relaxed);
        self.get_value(code)
    }

    #[inline]
    fn get_value(&self, code: u32) -> Cell<'static> {
        let Some(index) = code.checked_sub(FIRST_VALUE_CODE) else { return Cell::Null };
        match self.numbers.get(index as usize) {
            Some(&[0, bits]) => Cell::Integer(bits),
            Some(&[_, bits]) => Cell::Real(f64::from_bits(bits.cast_unsigned())),
            None => match self.text_offsets[index as usize - self.numbers.len()..] {
                [start, end, ..] => Cell::Text(&self.text_bytes[start as usize..end as usize - 1]),
                _ => Cell::Null,
            },
        }
    }

    /// Returns whether it is too large to stay in the CPU cache.
    pub fn is_large(&self) -> bool {
        self.count_codes() > MAX_CACHED_VALUES
    }

    /// Loads the values of `codes` into the CPU cache.
    pub fn prefetch_values(&self, codes: &[u32]) {
        let indexes = codes.iter().map(|code| code.wrapping_sub(FIRST_VALUE_CODE) as usize);
        if self.is_large() && self.numbers.len() > self.text_offsets.len() {
            black_box(indexes.filter_map(|index| self.numbers.get(index)).fold(0, |sum, [_, bits]| sum ^ bits));
        } else if self.is_large() {
            let offsets = indexes.filter_map(|index| self.text_offsets.get(index.wrapping_sub(self.numbers.len())));
            black_box(offsets.clone().fold(0, |sum, offset| sum ^ offset));
            black_box(
                offsets.filter_map(|&offset| self.text_bytes.get(offset as usize)).fold(0, |sum, byte| sum ^ byte),
            );
        }
    }

    /// Returns the code of `value`, which is not null, or else the empty range where it would be.
    #[inline]
    pub fn find_value(&self, value: Cell) -> Range<u32> {
        let is_equal = |code| match (self.get_value(code), value) {
            (Cell::Text(own), Cell::Text(other)) => std::ptr::eq(own, other) || own == other,
            (own, _) => own.compare_as_sql(value).is_eq(),
        };
        let mut code = self.last_code.load(Relaxed);
        if !is_equal(code) {
            code = if is_equal(code + 1) { code + 1 } else { self.find_lower_bound(value) };
            if !is_equal(code) {
                return code..code;
            }
            self.last_code.store(code, Relaxed);
        }
        code..code + 1
    }

    fn find_lower_bound(&self, value: Cell) -> u32 {
        let Range { mut start, mut end } = self.list_value_codes();
        while start < end {
            let middle = start.midpoint(end);
            if self.get_value(middle).compare_as_sql(value).is_lt() { start = middle + 1 } else { end = middle }
        }
        start
    }

    /// Returns a range that holds each text that SQLite could take for `number`.
    pub fn find_numeric_texts(&self, number: Cell) -> Range<u32> {
        let parse = |code| match self.get_value(code) {
            Cell::Text(text) => Some((Cell::parse_sql_number(text)?, code)),
            _ => None,
        };
        let codes = self.list_value_codes().take_while(|_| self.layout.has_numeric_text);
        let texts = self
            .numeric_texts
            .get_or_init(|| codes.filter_map(parse).sorted_by(|a, b| a.0.compare_as_sql(b.0)).collect());
        let [start, end] = [false, true].map(|is_end| {
            texts.partition_point(|(own, _)| {
                own.compare_as_sql(number).is_lt() || (is_end && own.compare_as_sql(number).is_eq())
            })
        });
        if start < end { texts[start].1..texts[end - 1].1 + 1 } else { FIRST_VALUE_CODE..FIRST_VALUE_CODE }
    }
}
