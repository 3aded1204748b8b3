//! Finds, a batch at a time, the orders and lines that are in a query's ranges and pass its filters.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::column_data::{NumberColumn, TimeColumn};
use super::store::{ColumnStore, KeyColumn, KeyDecoder};
use crate::error::{Result, ToolError};
use crate::model::column::{Column, orders};
use crate::model::dimension::KeyExpr;
use crate::query::aggregate::OrderFlags;
use crate::query::data_quality::Fault;
use crate::query::filter::{Condition, Filter, GroupKey, NULL_KEY, Predicate};
use crate::types::calendar::{Day, LocalDateTime};
use crate::types::statuses::Basis;
use crate::types::time_range::TimeRange;

/// It is small enough that a batch's scratch vectors stay in the processor's cache.
const BATCH_SIZE: usize = 2048;

/// Says, for each combination of `OrderFlags`, whether such an order is taken.
pub type FlagMask = [bool; 256];

/// A filter, resolved against one store.
pub struct CompiledFilter {
    key: KeyExpr,
    test: RowTest,
}

enum RowTest {
    /// `mask` says whether each input of a key column passes. `only_input` is set if exactly one does.
    Mask {
        inputs: Arc<Vec<u32>>,
        mask: Vec<bool>,
        only_input: Option<u32>,
    },
    Numbers(Arc<NumberColumn>, Predicate<GroupKey>),
}

/// The rows of a query.
pub struct Selection<'a> {
    pub store: &'a ColumnStore,
    pub filters: Vec<Arc<CompiledFilter>>,
    pub ranges: &'a [TimeRange],
    pub date_column: Column,
    pub flag_mask: FlagMask,
    /// The orders that are left out for a fault, ascending.
    pub excluded_orders: Vec<u32>,
}

/// Consecutive orders, and the index of their range if they are all in one.
#[derive(Clone)]
pub struct Batch {
    pub orders: Range<usize>,
    pub range_index: Option<u32>,
}

impl CompiledFilter {
    /// Fails if the filter names a label that the store does not have.
    pub fn new(store: &ColumnStore, filter: &Filter, basis: Basis, date_column: Column) -> Result<Self> {
        if let (KeyExpr::Number(input), Condition::OnKeys(predicate)) = (filter.key, &filter.condition) {
            return Ok(Self {
                key: filter.key,
                test: RowTest::Numbers(store.get_numbers(input, input.is_line_level()), predicate.clone()),
            });
        }
        let column = store.get_key_column(filter.key, basis, date_column);
        let mut mask = match (&column.decoder, &filter.condition) {
            (KeyDecoder::Labels(dictionary), _) => dictionary.match_labels(filter, &store.model.shop)?,
            (KeyDecoder::Keys(keys), Condition::OnKeys(predicate)) => {
                keys.iter().map(|&key| predicate.matches_key(key)).collect()
            }
            (KeyDecoder::Keys(_), Condition::OnLabels(_)) => return Err(ToolError::new_internal()),
        };
        if let Some(codes) = &column.code_of_input {
            mask = codes.iter().map(|&code| mask[code as usize]).collect();
        }
        let only_input = mask.iter().positions(|&passes| passes).exactly_one().ok().map(|input| input as u32);
        Ok(Self { key: filter.key, test: RowTest::Mask { inputs: column.inputs.clone(), mask, only_input } })
    }

    /// Returns whether the filter passes each input: for a product's id or column, each product code.
    pub fn get_mask(&self) -> Option<&[bool]> {
        if let RowTest::Mask { mask, .. } = &self.test { Some(mask) } else { None }
    }

    /// Replaces `rows` with the indexes in `span` that pass.
    fn select_rows(&self, span: Range<usize>, rows: &mut Vec<u32>) {
        match &self.test {
            // `contains` is vectorized, and most batches have no row for a given id.
            RowTest::Mask { inputs, only_input: Some(input), .. } if !inputs[span.clone()].contains(input) => {
                rows.clear()
            }
            RowTest::Mask { inputs, mask, .. } => {
                let mask = &mask[..];
                collect_rows(rows, span.start, &inputs[span], |input| mask[input as usize]);
            }
            RowTest::Numbers(..) => {
                rows.clear();
                rows.extend(span.start as u32..span.end as u32);
                self.retain_rows(rows);
            }
        }
    }

    fn retain_rows(&self, rows: &mut Vec<u32>) {
        match &self.test {
            RowTest::Mask { inputs, mask, .. } => {
                let (inputs, mask) = (&inputs[..], &mask[..]);
                retain_rows(rows, |row| mask[inputs[row] as usize]);
            }
            RowTest::Numbers(numbers, predicate) => {
                retain_rows(rows, |row| {
                    predicate.matches_key(numbers.get(row).map_or(NULL_KEY, |number| number.to_scaled()))
                });
            }
        }
    }
}

impl Selection<'_> {
    /// Returns the batches in ascending order of `ordered_at`.
    pub fn list_batches(&self) -> Vec<Batch> {
        let spans: Vec<_> = match self.date_column {
            orders::ORDERED_AT => {
                (0..).zip(self.ranges).map(|(index, &range)| (self.store.find_orders_in(range), Some(index))).collect()
            }
            _ => vec![(0..self.store.count_orders(), None)],
        };
        let split = |(orders, range_index): (Range<usize>, _)| {
            orders
                .clone()
                .step_by(BATCH_SIZE)
                .map(move |start| Batch { orders: start..orders.end.min(start + BATCH_SIZE), range_index })
        };
        spans.into_iter().flat_map(split).collect()
    }

    /// Leaves in `selected` the batch's orders that are in range, are taken, and pass the order-level filters.
    pub fn select_orders(&self, batch: &Batch, selected: &mut Vec<u32>) {
        let (flags, is_taken) = (&self.store.flags[..], |flags: OrderFlags| self.flag_mask[usize::from(flags.bits())]);
        let mut filters = self.filters.iter().filter(|filter| !filter.key.is_line_level());
        // A filter usually rejects more orders than the flags do, so the filters run first.
        if let Some(first_filter) = filters.next() {
            first_filter.select_rows(batch.orders.clone(), selected);
            filters.for_each(|filter| filter.retain_rows(selected));
            retain_rows(selected, |order| is_taken(flags[order]));
        } else {
            collect_rows(selected, batch.orders.start, &flags[batch.orders.clone()], is_taken);
        }
        if batch.range_index.is_none() {
            let times = self.get_times();
            selected.retain(|&order| times.and_then(|times| self.find_range(times.get(order as usize))).is_some());
        }
        if !self.excluded_orders.is_empty() {
            selected.retain(|order| self.excluded_orders.binary_search(order).is_err());
        }
    }

    /// Leaves in `lines` those of the batch's `orders` that pass the line-level filters.
    pub fn select_lines(&self, batch: &Batch, orders: &[u32], lines: &mut Vec<u32>) {
        // A batch's orders are consecutive, so they all differ modulo its size.
        let mut is_selected = [false; BATCH_SIZE];
        orders.iter().for_each(|&order| is_selected[order as usize % BATCH_SIZE] = true);
        let span = self.store.find_lines_of(if orders.is_empty() { 0..0 } else { batch.orders.clone() });
        collect_rows(lines, span.start, &self.store.order_of_line[span], |order| {
            is_selected[order as usize % BATCH_SIZE]
        });
        self.filters.iter().filter(|filter| filter.key.is_line_level()).for_each(|filter| filter.retain_rows(lines));
    }

    /// Visits each selected order, ascending, with the distinct codes that `column` has for it or for its matching lines.
    /// Without a column, the one code is 0.
    #[inline]
    pub fn visit_orders(&self, column: Option<&KeyColumn>, mut visit: impl FnMut(usize, &[u32])) {
        let line_column = column.filter(|column| column.is_line_level);
        let (mut orders, mut lines, mut codes) = (Vec::new(), Vec::new(), Vec::new());
        let mut last_orders = vec![u32::MAX; line_column.map_or(0, |column| column.count_codes() as usize)];
        let get_order = |line: u32| self.store.order_of_line[line as usize];
        for batch in &self.list_batches() {
            self.select_orders(batch, &mut orders);
            if let Some(column) = line_column {
                self.select_lines(batch, &orders, &mut lines);
                for lines in lines.chunk_by(|&a, &b| get_order(a) == get_order(b)) {
                    let (order, all_codes) =
                        (get_order(lines[0]), lines.iter().map(|&line| column.get_code(line as usize)));
                    codes.clear();
                    codes.extend(
                        all_codes.filter(|&code| std::mem::replace(&mut last_orders[code as usize], order) != order),
                    );
                    visit(order as usize, &codes);
                }
            } else {
                self.retain_orders_with_lines(batch, &mut orders, &mut lines);
                orders
                    .iter()
                    .for_each(|&order| visit(order as usize, &[column.map_or(0, |it| it.get_code(order as usize))]));
            }
        }
    }

    /// Keeps those of the batch's `orders` of which a line passes the line-level filters. `lines` is a scratch buffer.
    pub fn retain_orders_with_lines(&self, batch: &Batch, orders: &mut Vec<u32>, lines: &mut Vec<u32>) {
        if self.filters.iter().any(|filter| filter.key.is_line_level()) {
            self.select_lines(batch, orders, lines);
            orders.clear();
            orders.extend(lines.iter().map(|&line| self.store.order_of_line[line as usize]).dedup());
        }
    }

    pub fn get_times(&self) -> Option<&TimeColumn> {
        self.store.get_times(self.date_column).map(Arc::as_ref)
    }

    #[inline]
    pub fn find_range(&self, time: LocalDateTime) -> Option<u32> {
        let index = self.ranges.partition_point(|range| range.end <= time);
        self.ranges.get(index)?.contains(time).then_some(index as u32)
    }

    /// Returns whether an order with these `faults` may be in range and pass the filters, whatever its flags.
    pub fn may_select(&self, order: u32, faults: &[Fault]) -> bool {
        let is_invalid = |column: Column| {
            faults.iter().any(|fault| matches!(fault, Fault::InvalidValue(_)) && fault.invalidates_column(column))
        };
        let Some(time) = self.get_times().map(|times| times.get(order as usize)) else { return false };
        // An unreadable time that starts with a date is on that day in some zone.
        let may_be_in_range = match is_invalid(self.date_column) {
            true => {
                time.day == Day::UNKNOWN || self.ranges.iter().any(|range| range.to_days().widen(1).contains(time.day))
            }
            false => self.find_range(time).is_some(),
        };
        let lines = self.store.find_lines_of(order as usize..order as usize + 1);
        let (mut orders, mut lines) = (vec![order], (lines.start as u32..lines.end as u32).collect());
        for filter in self.filters.iter().filter(|_| may_be_in_range) {
            let reads_invalid_column = filter
                .key
                .list_columns()
                .into_iter()
                .any(|column| faults.iter().any(|fault| fault.invalidates_column(column)));
            // A duplicated row or line has the same labels as its twin, as far as a filter can tell.
            let is_unknown = reads_invalid_column && !matches!(filter.key, KeyExpr::Label(_));
            if !is_unknown
                && !(is_invalid(self.date_column) && (filter.key.is_temporal() || filter.key.needs_history()))
            {
                filter.retain_rows(if filter.key.is_line_level() { &mut lines } else { &mut orders });
            }
        }
        may_be_in_range && !orders.is_empty() && !lines.is_empty()
    }
}

/// Returns the mask of the store's flag combinations for which `is_taken` holds.
pub fn build_flag_mask(store: &ColumnStore, is_taken: impl Fn(OrderFlags) -> bool) -> FlagMask {
    let mut mask = [false; 256];
    store.distinct_flags.iter().for_each(|&flags| mask[usize::from(flags.bits())] = is_taken(flags));
    mask
}

/// `Vec::retain` without a branch on the predicate, whose outcome is as good as random.
#[inline]
pub fn retain_rows(rows: &mut Vec<u32>, predicate: impl Fn(usize) -> bool) {
    let (buffer, mut kept_count) = (&mut rows[..], 0);
    for index in 0..buffer.len() {
        let row = buffer[index];
        buffer[kept_count] = row;
        kept_count += usize::from(predicate(row as usize));
    }
    rows.truncate(kept_count);
}

/// Replaces `rows` with the indexes, counted from `first_row`, of the `values` for which `predicate` holds.
#[inline]
fn collect_rows<T: Copy>(rows: &mut Vec<u32>, first_row: usize, values: &[T], predicate: impl Fn(T) -> bool) {
    rows.resize(values.len(), 0);
    let (buffer, mut kept_count) = (&mut rows[..], 0);
    for (row, &value) in (first_row as u32..).zip(values) {
        buffer[kept_count] = row;
        kept_count += usize::from(predicate(value));
    }
    rows.truncate(kept_count);
}
