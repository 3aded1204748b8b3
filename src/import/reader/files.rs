//! Opens a file, whatever its container, and visits the tables in it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use encoding_rs::{Encoding, SHIFT_JIS};
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::ProgressBar;
use itertools::Itertools;
use zip::ZipArchive;

use super::contents::{Contents, classify_contents};
use super::finder::{TableFinder, UnrelatedFile, looks_like_data};
use super::rows::{BufferedRows, RowStream, SourceTable};
use super::text::{SEPARATORS, TextRows, detect_encoding, read_prefix};
use super::workbook::{check_unpacked_size, visit_xls_sheets, visit_xlsx_sheets};
use crate::types::text::{fold_label, format_list, quote_text};

const TABLE_EXTENSIONS: [&str; 6] = ["csv", "tsv", "txt", "xlsx", "xls", "zip"];
/// The rows that are parsed with each separator to find the one that gives a header.
const PROBED_ROWS: usize = 60;

/// How files are opened.
#[derive(Default, clap::Args)]
pub struct ReadOptions {
    /// Read only this sheet of a workbook; repeat it for several [default: every visible sheet that has orders]
    #[arg(long = "sheet", value_name = "NAME")]
    sheets: Vec<String>,
    /// The encoding of text files, such as shift_jis or windows-1252 [default: detected]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
}

/// Visits the tables of files.
pub struct TableReader<'a> {
    pub finder: &'a TableFinder,
    pub options: &'a ReadOptions,
    pub progress: &'a ProgressBar,
}

/// The state of reading one file.
struct FileScan<'a> {
    reader: &'a TableReader<'a>,
    visit: &'a mut dyn FnMut(SourceTable) -> Result<()>,
    /// The column count of each table so far.
    table_widths: Vec<usize>,
    skipped_parts: Vec<SkippedPart>,
    /// What the parts without a header seem to hold.
    contents: Contents,
}

/// A sheet or archive entry in which no header was found.
pub struct SkippedPart {
    pub name: String,
    pub looks_like_orders: bool,
    /// The width of its first row, if that looks like data.
    data_width: Option<usize>,
}

impl TableReader<'_> {
    /// Returns whether a file with this name may hold a table, and is not hidden or a spreadsheet's lock file.
    pub fn is_table_file_name(name: &str) -> bool {
        let has_extension = name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| TABLE_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension)));
        has_extension && !name.starts_with(['.', '~'])
    }

    /// Visits each table of the file at `path`, and returns its sheets or entries that hold none.
    pub fn visit_tables(
        &self,
        path: &Path,
        visit: &mut dyn FnMut(SourceTable) -> Result<()>,
    ) -> Result<Vec<SkippedPart>> {
        let file = File::open(path).context("cannot open it")?;
        ensure!(file.metadata()?.is_file(), "it is not a file");
        let mut scan = FileScan {
            reader: self,
            visit,
            table_widths: Vec::new(),
            skipped_parts: Vec::new(),
            contents: Contents::Other,
        };
        scan.read_file(file, None)?;
        let is_continuation =
            |part: &&SkippedPart| part.data_width.is_some_and(|width| scan.table_widths.contains(&width));
        if let Some(SkippedPart { name, .. }) = scan.skipped_parts.iter().find(is_continuation) {
            bail!(
                "sheet {} has rows like those of another, but no header; add the header, or name the sheets to read with --sheet",
                quote_text(name)
            );
        }
        match scan.contents {
            _ if !scan.table_widths.is_empty() => Ok(scan.skipped_parts),
            Contents::Orders => bail!("its rows have dates and amounts, but {}", UnrelatedFile::NoHeader),
            Contents::Customers => Err(UnrelatedFile::Customers.into()),
            Contents::Other => Err(UnrelatedFile::NoHeader.into()),
        }
    }
}

impl FileScan<'_> {
    /// `entry_name` is given for a file that was unpacked from an archive.
    fn read_file(&mut self, mut file: File, entry_name: Option<&str>) -> Result<()> {
        file.rewind()?;
        let prefix = read_prefix(&mut file)?;
        file.rewind()?;
        let is_xls = prefix.starts_with(b"\xD0\xCF\x11\xE0");
        if prefix.is_empty() && entry_name.is_none() {
            return Err(UnrelatedFile::Empty.into());
        } else if !is_xls && !prefix.starts_with(b"PK\x03\x04") {
            return self.read_text(file, entry_name);
        } else if !is_xls {
            let mut archive = ZipArchive::new(BufReader::new(&file))
                .context("it is a damaged or incomplete ZIP or .xlsx file; download it again")?;
            let is_workbook = (0..archive.len()).any(|index| {
                archive.name_for_index(index).is_some_and(|name| name.is_ok_and(|name| name.starts_with("xl/")))
            });
            check_unpacked_size(&mut archive, is_workbook)?;
            if !is_workbook {
                ensure!(entry_name.is_none(), "it is a ZIP file within a ZIP file; unpack it");
                return self.read_archive(archive);
            }
        }
        let (selected, file, mut names) =
            (&self.reader.options.sheets, self.reader.progress.wrap_read(file), Vec::new());
        let mut visit_sheet = |name: &str, rows: &mut dyn RowStream| {
            names.push(name.to_owned());
            if !selected.is_empty() && !selected.iter().any(|own| fold_label(own) == fold_label(name)) {
                return Ok(());
            }
            self.read_table(rows, Some(entry_name.into_iter().chain([name]).join("/")), None)
                .with_context(|| format!("sheet {name}"))
        };
        if is_xls {
            visit_xls_sheets(file, &mut visit_sheet)?
        } else {
            visit_xlsx_sheets(file, &mut visit_sheet)?
        };
        if let Some(missing) = selected.iter().find(|own| !names.iter().any(|name| fold_label(own) == fold_label(name)))
        {
            bail!("it has no sheet {}; its sheets are: {}", quote_text(missing), format_list(&names));
        }
        Ok(())
    }

    fn read_archive(&mut self, mut archive: ZipArchive<impl Read + Seek>) -> Result<()> {
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            // Windows writes the names of entries in the system's encoding.
            let name = String::from_utf8(entry.name_raw().to_vec())
                .unwrap_or_else(|_| SHIFT_JIS.decode(entry.name_raw()).0.into_owned());
            if entry.is_file() && TableReader::is_table_file_name(name.rsplit('/').next().unwrap_or_default()) {
                // It has no name on disk, so no crash leaves customers' details behind.
                let mut unpacked = tempfile::tempfile()?;
                io::copy(&mut entry, &mut unpacked)?;
                self.read_file(unpacked, Some(&name)).with_context(|| format!("entry {name}"))?;
            }
        }
        Ok(())
    }

    fn read_text(&mut self, mut file: File, entry_name: Option<&str>) -> Result<()> {
        let encoding = self.reader.options.encoding.map_or_else(|| detect_encoding(&mut file), Ok)?;
        let mut text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding))
            .bom_override(true)
            .build(self.reader.progress.wrap_read(file));
        let prefix = read_prefix(&mut text)?;
        let read_first_rows = |separator| {
            let (mut rows, mut row) = (TextRows::new(&prefix[..], &prefix, separator, true), StringRecord::new());
            std::iter::from_fn(|| rows.read_row(&mut row).ok()?.map(|_| row.clone())).take(PROBED_ROWS).collect_vec()
        };
        let probe_separator = |separator| {
            let found = self.reader.finder.find_header(&read_first_rows(separator))?;
            Some((
                found.score,
                separator,
                !(separator == b'\t' && found.layout.is_some_and(|layout| layout.tabs_are_unquoted)),
            ))
        };
        let Some((_, separator, is_quoted)) =
            SEPARATORS.into_iter().rev().filter_map(probe_separator).max_by_key(|&(score, ..)| score)
        else {
            let contents = SEPARATORS.into_iter().map(|separator| classify_contents(&read_first_rows(separator))).max();
            self.skip_part(entry_name.map(String::from), contents.unwrap_or_default(), None);
            return Ok(());
        };
        let mut rows = TextRows::new(prefix.chain(text), &prefix, separator, is_quoted);
        self.read_table(&mut rows, entry_name.map(String::from), Some((separator, encoding)))
    }

    fn skip_part(&mut self, name: Option<String>, contents: Contents, data_width: Option<usize>) {
        self.contents = self.contents.max(contents);
        let looks_like_orders = contents == Contents::Orders;
        self.skipped_parts.extend(name.map(|name| SkippedPart { name, looks_like_orders, data_width }));
    }

    /// `text_format` is the separator and the encoding of a text file.
    fn read_table(
        &mut self,
        rows: &mut dyn RowStream,
        part_name: Option<String>,
        text_format: Option<(u8, &'static Encoding)>,
    ) -> Result<()> {
        let mut rows = BufferedRows::new(rows)?;
        let Some(found) = self.reader.finder.find_header(rows.get_sample()) else {
            let first_row = rows.get_sample().iter().find(|row| !row.as_slice().is_empty());
            let data_width = first_row.filter(|row| looks_like_data(row)).map(StringRecord::len);
            self.skip_part(first_row.and(part_name), classify_contents(rows.get_sample()), data_width);
            return Ok(());
        };
        rows.skip_rows(found.row_index + 1);
        self.table_widths.push(found.header.names.len());
        let (separator, encoding) = text_format.unzip();
        (self.visit)(SourceTable { part_name, header: found.header, layout: found.layout, rows, separator, encoding })
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let label = if label.eq_ignore_ascii_case("cp932") { "shift_jis" } else { label };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as utf-8, shift_jis, euc-jp or windows-1252")
}
