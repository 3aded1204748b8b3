//! The sheets of an .xlsx or .xls workbook, as rows of text.

use std::io::{self, BufReader, Read, Seek};

use anyhow::{Context, Result, ensure};
use calamine::{Cell, Data, DataRef, ExcelDateTime, Reader, Sheet, SheetType, SheetVisible, Xls, Xlsx, XlsxError};
use csv::StringRecord;
use zip::ZipArchive;

use super::rows::{MAX_COLUMNS, MAX_ROW_BYTES, RowIterator, RowStream};

/// Sheets and text files are streamed, and the other parts of a workbook are held in memory.
const MAX_STREAMED_BYTES: u64 = 2 << 30;
const MAX_BUFFERED_BYTES: u64 = 128 << 20;
const MAX_ARCHIVE_ENTRIES: usize = 10_000;
/// The sheets of an .xls file are all held in memory, with their empty cells.
const MAX_XLS_CELLS: u64 = 10_000_000;
/// A spreadsheet keeps 15 digits of a number.
const MIN_ROUNDED_NUMBER: f64 = 1e15;

/// Takes the name and the rows of a sheet.
pub type SheetVisitor<'a> = dyn FnMut(&str, &mut dyn RowStream) -> Result<()> + 'a;

/// Visits each visible worksheet of an .xlsx file.
pub fn visit_xlsx_sheets(file: impl Read + Seek, visit: &mut SheetVisitor) -> Result<()> {
    let mut workbook = Xlsx::new(BufReader::new(file))
        .context("it is not a readable .xlsx workbook; save it again as .xlsx or CSV")?;
    for name in list_visible_sheets(workbook.sheets_metadata()) {
        let mut cells = workbook.worksheet_cells_reader(&name)?;
        visit(
            &name,
            &mut SheetRows { cells: std::iter::from_fn(|| cells.next_cell().transpose()).fuse(), next_cell: None },
        )?;
    }
    Ok(())
}

/// Visits each visible worksheet of an .xls file.
pub fn visit_xls_sheets(mut file: impl Read + Seek, visit: &mut SheetVisitor) -> Result<()> {
    ensure!(
        file.seek(io::SeekFrom::End(0))? <= MAX_BUFFERED_BYTES,
        "it is an .xls workbook of more than 128 MiB; save it as CSV"
    );
    file.rewind()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    ensure!(
        count_xls_cells(&bytes) <= MAX_XLS_CELLS,
        "its sheets span more than {MAX_XLS_CELLS} cells; delete stray cells far from the table, or save it as .xlsx or CSV"
    );
    let mut workbook = Xls::new(io::Cursor::new(bytes))
        .context("it is a damaged .xls or a password-protected workbook; save it again as .xlsx or CSV")?;
    for name in list_visible_sheets(workbook.sheets_metadata()) {
        let range = workbook.worksheet_range(&name)?;
        let format_cell = |value: &Data| match value {
            Data::Float(number) => format_number(*number),
            Data::DateTime(time) => format_time(time),
            other => other.to_string(),
        };
        let rows = range.rows().map(|cells| cells.iter().map(format_cell).collect());
        visit(&name, &mut RowIterator((range.start().map_or(1, |(row, _)| row + 1)..).zip(rows)))?;
    }
    Ok(())
}

/// Fails if `archive` unpacks to too much: first by the sizes that it states, and then by unpacking, as they can be false.
pub fn check_unpacked_size(archive: &mut ZipArchive<impl Read + Seek>, is_workbook: bool) -> Result<()> {
    const TOO_LARGE: &str =
        "it unpacks to more than 2 GiB of tables, 128 MiB of other parts or 10,000 files; unpack it, or save it as CSV";
    ensure!(archive.len() <= MAX_ARCHIVE_ENTRIES, TOO_LARGE);
    for verifies in [false, true] {
        let mut remaining_bytes = [MAX_BUFFERED_BYTES, MAX_STREAMED_BYTES];
        for index in 0..archive.len() {
            let entry = archive
                .by_index(index)
                .context("it is password-protected, or compressed by an unknown method; unpack it")?;
            let (is_streamed, stated_size) =
                (!is_workbook || entry.name_raw().starts_with(b"xl/worksheets/"), entry.size());
            let remaining = &mut remaining_bytes[usize::from(is_streamed)];
            *remaining = remaining.checked_sub(stated_size).context(TOO_LARGE)?;
            ensure!(
                !verifies || io::copy(&mut entry.take(stated_size + 1), &mut io::sink()).ok() == Some(stated_size),
                "it is damaged; download it again"
            );
        }
    }
    Ok(())
}

/// Returns the total area that the sheets of an .xls file state in their `Dimensions` records.
fn count_xls_cells(bytes: &[u8]) -> u64 {
    let parse_area = |record: &[u8; 18]| {
        let &[0x00, 0x02, 14, 0, r0, r1, 0, 0, r2, r3, r4 @ 0..=1, 0, c0, 0, c1, c2 @ 0..=1, 0, 0] = record else {
            return None;
        };
        let row_count = u32::from_le_bytes([r2, r3, r4, 0]).checked_sub(u16::from_le_bytes([r0, r1]).into())?;
        Some(u64::from(row_count) * u64::from(u16::from_le_bytes([c1, c2]).checked_sub(c0.into())?))
    };
    bytes.array_windows().filter_map(parse_area).sum()
}

fn list_visible_sheets(sheets: &[Sheet]) -> Vec<String> {
    sheets
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible)
        .map(|sheet| sheet.name.clone())
        .collect()
}

struct SheetRows<'a, I> {
    cells: I,
    /// The first cell of the next row, once it has been read.
    next_cell: Option<Cell<DataRef<'a>>>,
}

impl<'a, I: Iterator<Item = Result<Cell<DataRef<'a>>, XlsxError>>> RowStream for SheetRows<'a, I> {
    fn read_row(&mut self, row: &mut StringRecord) -> Result<Option<u32>> {
        let mut row_number = None;
        row.clear();
        while let Some(cell) = self.next_cell.take().map(Ok).or_else(|| self.cells.next()).transpose()? {
            let (row_index, column_index) = cell.get_position();
            if *row_number.get_or_insert(row_index + 1) != row_index + 1 {
                self.next_cell = Some(cell);
                break;
            }
            if *cell.get_value() != DataRef::Empty {
                let is_within_limits =
                    (column_index as usize) < MAX_COLUMNS && (row.as_slice().len() as u64) < MAX_ROW_BYTES;
                ensure!(is_within_limits, "row {} is over 1 MiB or {MAX_COLUMNS} columns", row_index + 1);
                (row.len()..column_index as usize).for_each(|_| row.push_field(""));
                push_cell(row, cell.get_value());
            }
        }
        ensure!(row.as_slice().len() as u64 <= MAX_ROW_BYTES, "row {} is over 1 MiB", row_number.unwrap_or_default());
        Ok(row_number)
    }
}

fn push_cell(row: &mut StringRecord, value: &DataRef) {
    match value {
        DataRef::SharedString(text) => row.push_field(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => row.push_field(text),
        DataRef::Float(number) => row.push_field(&format_number(*number)),
        DataRef::Int(number) => row.push_field(&number.to_string()),
        DataRef::Bool(flag) => row.push_field(&flag.to_string()),
        DataRef::DateTime(time) => row.push_field(&format_time(time)),
        DataRef::Error(error) => row.push_field(&error.to_string()),
        DataRef::Empty => row.push_field(""),
    }
}

fn format_number(number: f64) -> String {
    let text = if number.abs() >= MIN_ROUNDED_NUMBER { format!("{number:E}") } else { number.to_string() };
    // Exactly three decimals would look like a thousands separator.
    if text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3) { text + "0" } else { text }
}

fn format_time(time: &ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let (date, time_of_day) = (format!("{year}-{month}-{day}"), format!("{hour}:{minute:02}:{second:02}"));
    match time.as_f64() {
        ..1.0 => time_of_day,
        serial if serial.fract() == 0.0 => date,
        _ => format!("{date} {time_of_day}"),
    }
}
