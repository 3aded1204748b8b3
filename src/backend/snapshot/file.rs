//! Appends the tables of a column store to a snapshot file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::NoUninit;
use itertools::Itertools;

use super::encoder::{EncodedColumn, sort_rows};
use super::layout::{ColumnLayout, DictionaryLayout, TableLayout};
use crate::backend::columnar::ColumnStore;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Column;
use crate::types::table::Table;

/// A file that only grows, so that what a worker has mapped never changes.
pub struct SnapshotFile {
    writer: File,
    length: usize,
    /// It is replaced whenever a table is written.
    tables: Arc<Vec<TableLayout>>,
}

impl SnapshotFile {
    /// Creates an empty snapshot of these columns, and a read-only handle to it. The file is private to this user, and
    /// is unlinked before it has any data.
    pub fn new(available: &AvailableColumns) -> io::Result<(Self, File)> {
        let file = tempfile::NamedTempFile::new()?;
        let reader = File::open(file.path())?;
        let describe_table = |table| TableLayout {
            table,
            columns: available.list_exposed(table).iter().map(|column| (column.name.to_owned(), None)).collect(),
        };
        let tables = Arc::new(available.iter_tables().map(describe_table).collect());
        Ok((Self { writer: file.into_file(), length: 0, tables }, reader))
    }

    pub fn tables(&self) -> &Arc<Vec<TableLayout>> {
        &self.tables
    }

    /// Writes each column of `table` that `store` has, unless that was done before. Every call must pass the same store.
    pub fn add_table(&mut self, store: &ColumnStore, table: Table) -> io::Result<()> {
        let is_missing = |layout: &TableLayout| layout.table == table && layout.columns[0].1.is_none();
        let Some(table_index) = self.tables.iter().position(is_missing) else { return Ok(()) };
        let encode = |(index, column): (usize, Column)| {
            let public = store.read_public_column(column)?;
            Some(((index, column, public.is_numeric, public.has_respelled_labels), EncodedColumn::new(&public)))
        };
        let (properties, mut columns): (Vec<_>, Vec<_>) =
            store.available.list_exposed(table).into_iter().enumerate().filter_map(encode).unzip();
        sort_rows(&mut columns);
        let mut layout = self.tables[table_index].clone();
        for ((index, column, is_numeric, ignores_case), encoded) in properties.into_iter().zip_eq(columns) {
            let ((offsets, postings), (code_width, codes)) = (encoded.build_postings(), encoded.pack_codes());
            layout.columns[index].1 = Some(ColumnLayout {
                dictionary: self.write_dictionary(column, &encoded, is_numeric)?,
                codes: self.write_slice(&codes)?,
                code_width,
                posting_offsets: self.write_slice(&offsets)?,
                postings: self.write_slice(if encoded.codes.is_sorted() { &[] } else { &postings })?,
                ignores_case,
                distinct_count: offsets.array_windows().filter(|[start, end]| start < end).count() as u32,
                invalid_codes: encoded.invalid_codes,
            });
        }
        Arc::make_mut(&mut self.tables)[table_index] = layout;
        Ok(())
    }

    /// A key shares its dictionary with the column that refers to it, so that a join needs no search.
    fn write_dictionary(
        &mut self,
        column: Column,
        encoded: &EncodedColumn,
        is_numeric: bool,
    ) -> io::Result<DictionaryLayout> {
        let linked_table = column.find_linked_table();
        let linked_columns = self.tables.iter().filter(|it| Some(it.table) == linked_table).flat_map(|it| &it.columns);
        let mut dictionaries = linked_columns.filter(|(name, _)| name == column.name).filter_map(|(_, it)| it.as_ref());
        if let Some(shared) = dictionaries.find(|it| it.dictionary.is_numeric == is_numeric) {
            return Ok(shared.dictionary.clone());
        }
        Ok(DictionaryLayout {
            numbers: self.write_slice(&encoded.numbers)?,
            text_offsets: self.write_slice(&encoded.text_offsets)?,
            text_bytes: self.write_slice(&encoded.text_bytes)?,
            is_numeric,
            has_numeric_text: encoded.has_numeric_text,
        })
    }

    fn write_slice<T: NoUninit>(&mut self, values: &[T]) -> io::Result<Range<usize>> {
        let start = self.length.next_multiple_of(align_of::<i64>());
        self.writer.seek(SeekFrom::Start(start as u64))?;
        self.writer.write_all(bytemuck::cast_slice(values))?;
        self.length = start + size_of_val(values);
        Ok(start..self.length)
    }
}
