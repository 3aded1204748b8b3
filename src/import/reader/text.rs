//! The rows of delimited text.

use std::io::{self, BufReader, Read, Seek};

use anyhow::{Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use csv::{ReaderBuilder, StringRecord, Terminator};
use encoding_rs::{Encoding, SHIFT_JIS};
use itertools::Itertools;

use super::rows::{MAX_COLUMNS, MAX_ROW_BYTES, RowStream};

pub const SEPARATORS: [u8; 4] = *b",\t;|";
const PREFIX_BYTES: u64 = 256 << 10;

/// Parses rows from decoded text.
pub struct TextRows<R> {
    reader: csv::Reader<io::Take<BufReader<R>>>,
    is_quoted: bool,
    row_number: u32,
    /// The cell counts of the last two rows, the later one second.
    previous_widths: [usize; 2],
    has_unterminated_row: bool,
}

/// Returns the next bytes of `reader`, enough to find a header in.
pub fn read_prefix(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(PREFIX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// Detects the encoding from the first text that is not ASCII, however far down that is, and rewinds `file`.
pub fn detect_encoding(file: &mut (impl Read + Seek)) -> io::Result<&'static Encoding> {
    let bom_encoding = Encoding::for_bom(&read_prefix(file.take(3))?);
    file.rewind()?;
    if let Some((encoding, _)) = bom_encoding {
        return Ok(encoding);
    }
    let (mut detector, mut is_japanese) = (EncodingDetector::new(Iso2022JpDetection::Deny), false);
    let chunks =
        std::iter::repeat_with(|| read_prefix(&mut *file)).take_while(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty));
    chunks.process_results(|chunks| {
        for chunk in chunks.skip_while(|chunk| chunk.is_ascii()).take(2) {
            is_japanese |= has_shift_jis_word(&chunk);
            detector.feed(&chunk, false);
        }
    })?;
    file.rewind()?;
    // A few characters are too few for the detector, which then guesses a European encoding.
    let guess = detector.guess(None, Utf8Detection::Allow);
    Ok(if is_japanese && guess.is_single_byte() { SHIFT_JIS } else { guess })
}

/// Returns whether `bytes` are valid Shift_JIS with a wholly Japanese word. Accented Latin words keep ASCII letters.
fn has_shift_jis_word(bytes: &[u8]) -> bool {
    // No byte below `@` is part of a two-byte character.
    let words = bytes.split(|&byte| byte < b'@').filter(|word| word.len() > 1 && !word.is_ascii());
    let decoded: Option<Vec<_>> =
        words.map(|word| SHIFT_JIS.decode_without_bom_handling_and_without_replacement(word)).collect();
    decoded.is_some_and(|words| words.iter().any(|word| !word.contains(|c: char| c.is_ascii_alphabetic())))
}

impl<R: Read> TextRows<R> {
    /// `prefix` is the start of `text`.
    pub fn new(text: R, prefix: &[u8], separator: u8, is_quoted: bool) -> Self {
        // With one terminator the reader's line count is exact. A CR before it is trimmed off with the spaces.
        let first_line_end = prefix.windows(2).find(|pair| b"\r\n".contains(&pair[0]));
        let terminator = Terminator::Any(if matches!(first_line_end, Some(&[b'\r', next]) if next != b'\n') {
            b'\r'
        } else {
            b'\n'
        });
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).quoting(is_quoted).terminator(terminator);
        Self {
            reader: builder.from_reader(BufReader::with_capacity(1 << 16, text).take(0)),
            is_quoted,
            row_number: 0,
            previous_widths: [0; 2],
            has_unterminated_row: false,
        }
    }
}

impl<R: Read> RowStream for TextRows<R> {
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>> {
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let (start_line, has_row) = (self.reader.position().line(), self.reader.read_record(row));
        let line_count = (self.reader.position().line() - start_line) as u32;
        let newlines_in_cells = if line_count > 1 { row.as_slice().matches('\n').count() as u32 } else { 0 };
        self.row_number += line_count.saturating_sub(newlines_in_cells).max(1);
        let number = self.row_number;
        ensure!(
            self.reader.get_ref().limit() > 0 && row.len() <= MAX_COLUMNS,
            "row {number} is over 1 MiB or {MAX_COLUMNS} columns; look for a quote that is not closed"
        );
        if !has_row? {
            return Ok(None);
        }
        // Exports write every cell of every row, so a short last row without a line end was cut off.
        let [before_last, last] = self.previous_widths;
        self.has_unterminated_row = line_count == 0 && start_line > 1;
        let is_cut_off =
            self.has_unterminated_row && (2..last).contains(&row.len()) && [0, last].contains(&before_last);
        ensure!(
            !is_cut_off,
            "row {number} has fewer cells than the one above and no line end, so the file seems to be cut off; download it again, or add the line end"
        );
        self.previous_widths = [last, row.len()];
        if !self.is_quoted && row.as_slice().contains('"') {
            *row = row.iter().map(unquote_cell).collect();
        }
        Ok(Some(number))
    }

    fn is_last_row_unterminated(&self) -> bool {
        self.has_unterminated_row
    }
}

/// A spreadsheet that saves an unquoted file again does quote its cells.
fn unquote_cell(cell: &str) -> String {
    match cell.trim_end().strip_prefix('"').and_then(|cell| cell.strip_suffix('"')) {
        Some(inner) if !inner.replace("\"\"", "").contains('"') => inner.replace("\"\"", "\""),
        _ => cell.to_owned(),
    }
}
