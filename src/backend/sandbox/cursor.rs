//! Scans a virtual table through a posting list, a batch of rows at a time.

use std::ops::Range;

use itertools::Itertools;
use rusqlite::Result;
use rusqlite::types::ValueRef;

use super::memory::MemoryReservation;
use super::plan::{ScanPlan, find_codes, intersect_ranges};
use super::prefetch::Prefetcher;
use crate::backend::columnar::retain_rows;
use crate::backend::snapshot::MappedColumn;

const BATCH_ROWS: u32 = 256;
/// What this many rows need still fits in the CPU cache.
const PREFETCH_ROWS: usize = 64;
const MIN_PREFETCH_ROWS: usize = 8;
/// Sorting a row costs about as much as testing this many in the order that is needed.
const SORT_COST: usize = 8;

/// The rows that meet a plan's constraints, in its order.
pub struct RowCursor {
    /// A row passes if its code in each of these columns is in the range.
    filters: Vec<(&'static MappedColumn, Range<u32>)>,
    /// The column whose postings are read, and the positions in them that remain.
    index: &'static MappedColumn,
    positions: Range<u32>,
    is_descending: bool,
    /// The columns by which each batch is sorted, if the index alone does not give the order.
    order: Vec<(&'static MappedColumn, bool)>,
    /// The batch, with its next row last.
    rows: Vec<u32>,
    reservation: MemoryReservation,
    prefetcher: Prefetcher,
    /// The rows from this index on have been prefetched.
    prefetched_start: usize,
}

impl RowCursor {
    pub fn new(key: &'static MappedColumn, prefetcher: Prefetcher) -> Self {
        let (filters, order, rows, reservation) = Default::default();
        Self {
            filters,
            index: key,
            positions: 0..0,
            is_descending: false,
            order,
            rows,
            reservation,
            prefetcher,
            prefetched_start: 0,
        }
    }

    /// Starts a scan of the table with this `key`. There is one of `arguments` for each constraint of `plan`.
    #[inline]
    pub fn start_scan<'a>(
        &mut self,
        key: &'static MappedColumn,
        plan: &ScanPlan,
        arguments: impl Iterator<Item = ValueRef<'a>>,
    ) -> Result<()> {
        self.filters.clear();
        for (&(column, ref operator), value) in plan.constraints.iter().zip(arguments) {
            let codes = find_codes(column, operator, value);
            match self.filters.last_mut() {
                Some((last, range)) if std::ptr::eq(*last, column) => *range = intersect_ranges(range.clone(), codes),
                _ => self.filters.push((column, codes)),
            }
        }
        let all_rows = 0..key.codes.len() as u32;
        (self.index, self.positions, self.is_descending) = (key, all_rows.clone(), false);
        for (column, codes) in &mut self.filters {
            *codes = column.add_invalid_codes(codes.clone());
            // For most of a table, the key's order is faster, because the rows that it joins are in that order too.
            let positions = column.find_postings(codes);
            if positions.len() < self.positions.len().min(all_rows.len() / 2 + 1) {
                (self.index, self.positions) = (column, positions);
            }
        }
        self.order.clear();
        if let Some(&(first, is_descending)) = plan.order.first().filter(|_| self.positions.len() > 1) {
            let own_filter = self.filters.iter().find(|(column, _)| std::ptr::eq(*column, first));
            let positions = own_filter.map_or(all_rows, |(_, codes)| first.find_postings(codes));
            let reads_in_order = positions.len() <= self.positions.len() * SORT_COST;
            if reads_in_order {
                (self.index, self.positions, self.is_descending) = (first, positions, is_descending);
            }
            self.order.extend(plan.order.iter().filter(|_| !reads_in_order || plan.order.len() > 1));
        }
        self.rows.clear();
        self.fill_batch()
    }

    #[inline]
    pub fn get_row(&self) -> Option<usize> {
        self.rows.last().map(|&row| row as usize)
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        self.rows.pop();
        if self.rows.is_empty() && !self.positions.is_empty() {
            return self.fill_batch();
        } else if self.rows.len() <= self.prefetched_start {
            self.prefetch_rows();
        }
        Ok(())
    }

    #[inline]
    fn prefetch_rows(&mut self) {
        self.prefetched_start = self.rows.len().saturating_sub(PREFETCH_ROWS);
        // A join's few rows were prefetched with the row that they join.
        if self.rows.len() >= MIN_PREFETCH_ROWS {
            self.prefetcher.prefetch_rows(&self.rows[self.prefetched_start..]);
        }
    }

    fn fill_batch(&mut self) -> Result<()> {
        while self.rows.is_empty() && !self.positions.is_empty() {
            let (positions, index) = (self.take_positions(), self.index);
            self.rows.extend(positions.map(|position| index.get_row(position)));
            for (column, codes) in &self.filters {
                retain_rows(&mut self.rows, |row| codes.contains(&column.codes.get(row)));
            }
        }
        if !self.order.is_empty() {
            let build_key = |&row: &u32| {
                let codes = self.order.iter().map(|&(column, is_descending)| match column.codes.get(row as usize) {
                    code if is_descending => !code,
                    code => code,
                });
                codes.chain([row]).fold(0, |key, part| key << 32 | u128::from(part))
            };
            self.reservation.cover_buffer(&self.rows)?;
            let keys = self.rows.iter().map(build_key).sorted_unstable();
            self.rows.iter_mut().rev().zip(keys).for_each(|(row, key)| *row = key as u32);
        } else if !self.is_descending {
            self.rows.reverse();
        }
        self.prefetch_rows();
        Ok(())
    }

    /// Returns the positions of the next batch. Rows that are sorted together are never split between batches.
    #[inline]
    fn take_positions(&mut self) -> Range<u32> {
        let (Range { start, end }, index) = (self.positions.clone(), self.index);
        let count = BATCH_ROWS.min(end - start);
        let mut batch = if self.is_descending { end - count..end } else { start..start + count };
        if let Some(&(first, _)) = self.order.first() {
            let [low, high] = [batch.start, batch.end - 1].map(|it| index.codes.get(index.get_row(it) as usize));
            batch = if std::ptr::eq(first, index) { index.find_postings(&(low..high + 1)) } else { start..end };
        }
        self.positions = if self.is_descending { start..batch.start } else { batch.end..end };
        batch
    }
}
