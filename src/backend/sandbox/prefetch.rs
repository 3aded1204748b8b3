//! Loads what the next rows need into the CPU cache, including the rows that they will probably join.
//!
//! SQLite asks for one value at a time, so each cache miss waits for the last. In these tight loops the misses overlap.

use std::hint::black_box;

use crate::backend::snapshot::{MappedColumn, MappedTable};
use crate::types::table::Table;

/// A smaller table stays in the cache anyway.
const MIN_TABLE_ROWS: usize = if cfg!(debug_assertions) { 16 } else { 50_000 };
const MAX_JOINED_ROWS: usize = 4;

/// The columns that a query reads from one table, and from those linked to it.
#[derive(Default)]
pub struct Prefetcher {
    /// Each comes with the column that shares its dictionary, and the prefetcher of that column's table.
    columns: Vec<(&'static MappedColumn, Option<(&'static MappedColumn, Self)>)>,
    codes: Vec<u32>,
    joined_rows: Vec<u32>,
}

impl Prefetcher {
    /// `used` is the query's columns. No link is followed back to `parent`.
    pub fn new(table: Table, used: &[(&'static MappedTable, usize)], parent: Option<Table>) -> Self {
        let get_column =
            |&(table, index): &(&'static MappedTable, usize)| Some((table.table, table.columns[index].1.as_ref()?));
        let large = used.iter().filter_map(get_column).filter(|(_, column)| column.codes.len() >= MIN_TABLE_ROWS);
        let find_link = |column: &MappedColumn| {
            let mut others = large.clone().filter(|&(other, _)| other != table && Some(other) != parent);
            let (other, linked) = others.find(|(_, other)| std::ptr::eq(other.dictionary, column.dictionary))?;
            Some((linked, Self::new(other, used, Some(table))))
        };
        let columns = large.clone().filter(|&(own, _)| own == table).map(|(_, column)| (column, find_link(column)));
        Self { columns: columns.collect(), ..Self::default() }
    }

    pub fn prefetch_rows(&mut self, rows: &[u32]) {
        let Self { columns, codes, joined_rows } = self;
        let is_sequential =
            rows.first().zip(rows.last()).is_some_and(|(first, last)| first.abs_diff(*last) as usize <= rows.len() * 4);
        for (column, link) in columns {
            // The CPU prefetches for itself what is read in the order in which it is stored.
            let is_local = match link {
                Some((linked, _)) => column.postings.is_empty() && linked.postings.is_empty(),
                None => column.postings.is_empty() || !column.dictionary.is_large(),
            };
            if is_sequential && is_local {
                continue;
            }
            codes.clear();
            codes.extend(rows.iter().map(|&row| column.codes.get(row as usize)));
            column.dictionary.prefetch_values(black_box(codes));
            if let Some((linked, prefetcher)) = link {
                black_box(codes.iter().fold(0, |sum, &code| sum ^ linked.posting_offsets[code as usize]));
                let positions =
                    codes.iter().flat_map(|&code| linked.find_postings(&(code..code + 1)).take(MAX_JOINED_ROWS));
                joined_rows.clear();
                positions.for_each(|position| joined_rows.push(position));
                joined_rows.iter_mut().for_each(|position| *position = linked.get_row(*position));
                prefetcher.prefetch_rows(joined_rows);
            }
        }
    }
}
