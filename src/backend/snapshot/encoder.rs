//! Encodes the columns of one table. The result depends on public values only, not on the order in which they were read.

use std::ops::Range;

use itertools::Itertools;

use super::layout::{CODE_PADDING, EncodedNumber, FIRST_VALUE_CODE, INVALID_CODE, NULL_CODE};
use crate::backend::columnar::PublicColumn;
use crate::model::cell::Cell;
use crate::types::calendar::Day;

/// A column whose codes are in the order of its values.
#[derive(Default)]
pub struct EncodedColumn {
    pub numbers: Vec<EncodedNumber>,
    pub text_offsets: Vec<u32>,
    pub text_bytes: Vec<u8>,
    pub has_numeric_text: bool,
    pub codes: Vec<u32>,
    pub invalid_codes: Option<Range<u32>>,
}

impl EncodedColumn {
    pub fn new(column: &PublicColumn) -> Self {
        let compare = |a: u32, b: u32| column.get_cell(a).compare_as_sql(column.get_cell(b));
        let mut sorted = (FIRST_VALUE_CODE..column.values.len() as u32).collect_vec();
        // The stable sort is linear on the long ascending runs that ids and times have.
        sorted.sort_by(|&a, &b| compare(a, b));
        let mut code_of_value = vec![NULL_CODE; column.values.len()];
        code_of_value[INVALID_CODE as usize] = INVALID_CODE;
        let mut encoded = Self { text_offsets: vec![0], ..Self::default() };
        for (code, equal_values) in (FIRST_VALUE_CODE..).zip(sorted.chunk_by(|&a, &b| compare(a, b).is_eq())) {
            equal_values.iter().for_each(|&value| code_of_value[value as usize] = code);
            encoded.push_value(column.get_cell(equal_values[0]));
        }
        encoded.codes = column.rows.iter().map(|&value| code_of_value[value as usize]).collect();
        let find_code = |day: Day| {
            let text = day.to_string();
            let is_before = |&value: &u32| column.get_cell(value).compare_as_sql(Cell::Text(text.as_bytes())).is_lt();
            sorted.get(sorted.partition_point(is_before)).map_or(u32::MAX, |&value| code_of_value[value as usize])
        };
        encoded.invalid_codes = encoded.codes.contains(&INVALID_CODE).then(|| {
            column.invalid_days.map_or(NULL_CODE..u32::MAX, |days| find_code(days.first)..find_code(days.last + 1))
        });
        encoded
    }

    fn push_value(&mut self, value: Cell) {
        match value {
            Cell::Null => {}
            Cell::Integer(number) => self.numbers.push([0, number]),
            Cell::Real(number) => self.numbers.push([1, number.to_bits().cast_signed()]),
            Cell::Text(text) => {
                self.has_numeric_text = self.has_numeric_text || Cell::parse_sql_number(text).is_some();
                self.text_bytes.extend_from_slice(text);
                self.text_bytes.push(0);
                self.text_offsets.push(self.text_bytes.len() as u32);
            }
        }
    }

    fn count_codes(&self) -> usize {
        FIRST_VALUE_CODE as usize + self.numbers.len() + self.text_offsets.len() - 1
    }

    /// Returns the fewest bytes that hold every code, and the codes in that width.
    pub fn pack_codes(&self) -> (usize, Vec<u8>) {
        let width = self.count_codes().ilog2() as usize / 8 + 1;
        let mut bytes = vec![0; self.codes.len() * width + CODE_PADDING];
        for (row, code) in self.codes.iter().enumerate() {
            bytes[row * width..][..4].copy_from_slice(&code.to_le_bytes());
        }
        (width, bytes)
    }

    /// Sorts the rows by counting. Returns where each code's rows start, and the rows.
    pub fn build_postings(&self) -> (Vec<u32>, Vec<u32>) {
        let mut offsets = vec![0; self.count_codes() + 1];
        self.codes.iter().for_each(|&code| offsets[code as usize] += 1);
        (1..offsets.len()).for_each(|code| offsets[code] += offsets[code - 1]);
        let mut rows = vec![0; self.codes.len()];
        for (row, &code) in self.codes.iter().enumerate().rev() {
            offsets[code as usize] -= 1;
            rows[offsets[code as usize] as usize] = row as u32;
        }
        (offsets, rows)
    }
}

/// Sorts the rows of a table by all of its `columns`, the first of which is its key.
pub fn sort_rows(columns: &mut [EncodedColumn]) {
    let Some((key, others)) = columns.split_first() else { return };
    let (offsets, mut rows) = key.build_postings();
    let list_codes = |row: u32| others.iter().map(move |column| column.codes[row as usize]);
    for &[start, end] in offsets.array_windows() {
        rows[start as usize..end as usize].sort_unstable_by(|&a, &b| list_codes(a).cmp(list_codes(b)));
    }
    for column in columns {
        column.codes = rows.iter().map(|&row| column.codes[row as usize]).collect();
    }
}
