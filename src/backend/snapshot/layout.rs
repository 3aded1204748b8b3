//! Describes where each table is in a snapshot file.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::types::table::Table;

pub const NULL_CODE: u32 = 0;
/// The code of a stored value that is unreadable.
pub const INVALID_CODE: u32 = 1;
/// The numbers of a dictionary start here, and its texts follow them.
pub const FIRST_VALUE_CODE: u32 = 2;

/// It lets every code be read as four bytes.
pub const CODE_PADDING: usize = 3;

/// A number as `[is_float, bits]`.
pub type EncodedNumber = [i64; 2];

/// A table's exposed columns, each with its layout if it has been written. The key is first, and sorts the rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableLayout {
    pub table: Table,
    pub columns: Vec<(String, Option<ColumnLayout>)>,
}

/// Each range is one of bytes in the file.
#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnLayout {
    pub dictionary: DictionaryLayout,
    /// Each row's code in `code_width` little-endian bytes, followed by `CODE_PADDING` more.
    pub codes: Range<usize>,
    pub code_width: usize,
    /// Where each code's rows start in `postings`, and where the last end.
    pub posting_offsets: Range<usize>,
    /// The rows in the order of their codes. It is empty if that is their own order.
    pub postings: Range<usize>,
    pub ignores_case: bool,
    /// The number of codes that some row has.
    pub distinct_count: u32,
    /// The codes among which the unreadable values might fall. It is `None` if there are none.
    pub invalid_codes: Option<Range<u32>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DictionaryLayout {
    pub numbers: Range<usize>,
    pub text_offsets: Range<usize>,
    /// Each text is followed by a zero byte, which lets SQLite use it without a copy.
    pub text_bytes: Range<usize>,
    /// Whether values compare as SQLite's NUMERIC does, rather than as TEXT.
    pub is_numeric: bool,
    /// Whether SQLite could take one of the texts for a number.
    pub has_numeric_text: bool,
}
