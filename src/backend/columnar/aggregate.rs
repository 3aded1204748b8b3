//! Runs an `AggregateQuery`: a few tight passes over each batch of orders.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::accumulator::{Accumulator, GroupedRows};
use super::grouping::GroupTable;
use super::selection::{Batch, CompiledFilter, FlagMask, Selection, build_flag_mask};
use super::store::{ColumnStore, KeyColumn};
use crate::error::Result;
use crate::model::dimension::KeyExpr;
use crate::model::measure::{Aggregation, Measure};
use crate::query::aggregate::{AggregateQuery, AggregateResult};

/// A smaller partition does not repay waking a thread. Debug builds use a low value so that tests cover the merge.
const MIN_PARTITION_ORDERS: usize = if cfg!(debug_assertions) { 16 } else { 75_000 };
/// Each partition allocates and merges every slot, so it needs this many orders for each.
const MIN_PARTITION_ORDERS_PER_SLOT: usize = 4;
/// Each partition has its own accumulators, so this bounds a query's memory.
const MAX_PARTITIONS: usize = 4;

/// The measures that take the same orders.
#[derive(Clone)]
struct MeasureGroup {
    flag_mask: FlagMask,
    /// Each comes with the index of its measure.
    accumulators: Vec<(usize, Accumulator)>,
    /// For each slot, the last order that it got, so that an order with two lines there counts once.
    last_orders: Vec<u32>,
}

/// Rows and their slots.
#[derive(Default)]
struct RowBuffer {
    rows: Vec<u32>,
    slots: Vec<u32>,
}

#[derive(Clone)]
struct Execution<'a> {
    selection: &'a Selection<'a>,
    uses_lines: bool,
    /// It has `None` for the index of the range.
    dimensions: Vec<Option<Arc<KeyColumn>>>,
    groups: GroupTable,
    measure_groups: Vec<MeasureGroup>,
}

pub fn run_aggregate(
    store: &ColumnStore,
    query: &AggregateQuery,
    filters: Vec<Arc<CompiledFilter>>,
) -> Result<AggregateResult> {
    let selection = Selection::from_query(store, query, filters)?;
    let batches = if selection.flag_mask.contains(&true) { selection.list_batches() } else { Vec::new() };
    let order_count = batches.iter().map(|batch| batch.orders.len()).sum();
    Ok(Execution::new(&selection, query, order_count).run_partitions(&batches, order_count).finish(query))
}

impl<'a> Execution<'a> {
    fn new(selection: &'a Selection<'a>, query: &AggregateQuery, order_count: usize) -> Self {
        let store = selection.store;
        let needs_each_line = |measure: &Measure| matches!(measure.aggregation, Aggregation::Min(input) | Aggregation::Max(input) if input.is_line_level());
        let uses_lines = query.splits_orders() || query.measures.iter().any(needs_each_line);
        let get_column = |&key: &KeyExpr| {
            (key != KeyExpr::RangeIndex).then(|| store.get_key_column(key, query.basis, query.date_column))
        };
        let dimensions = query.dimensions.iter().map(get_column).collect_vec();
        let code_counts = std::array::from_fn(|index| {
            dimensions
                .get(index)
                .map_or(1, |column| column.as_ref().map_or(query.ranges.len() as u32, |column| column.count_codes()))
        });
        let max_slot_count = code_counts.iter().map(|&count| count as usize).product();

        let mut measure_groups: Vec<MeasureGroup> = Vec::new();
        for (index, measure) in query.measures.iter().enumerate() {
            let flag_mask = build_flag_mask(store, |flags| query.is_order_taken(measure.statuses, flags));
            let accumulator =
                (index, Accumulator::new(store, measure.aggregation, uses_lines, query.basis, max_slot_count));
            match measure_groups.iter_mut().find(|group| group.flag_mask == flag_mask) {
                Some(group) => group.accumulators.push(accumulator),
                None => measure_groups.push(MeasureGroup {
                    flag_mask,
                    accumulators: vec![accumulator],
                    last_orders: Vec::new(),
                }),
            }
        }
        Self { selection, uses_lines, dimensions, groups: GroupTable::new(code_counts, order_count), measure_groups }
    }

    /// Runs `batches`, which hold `order_count` orders, in parallel partitions if they are large enough.
    fn run_partitions(mut self, batches: &[Batch], order_count: usize) -> Self {
        let min_orders = MIN_PARTITION_ORDERS.max(self.groups.count_slots() * MIN_PARTITION_ORDERS_PER_SLOT);
        let partition_count = (order_count / min_orders).min(MAX_PARTITIONS);
        if partition_count < 2 || matches!(self.groups, GroupTable::Sparse { .. }) {
            self.run_batches(batches);
            return self;
        }
        let run_partition = |batches| {
            let mut execution = self.clone();
            execution.run_batches(batches);
            execution
        };
        let partitions = batches.par_chunks(batches.len().div_ceil(partition_count));
        partitions.map(run_partition).reduce_with(Self::merge).unwrap_or(self)
    }

    fn merge(mut self, other: Self) -> Self {
        self.groups.merge(other.groups);
        let accumulators = self.measure_groups.iter_mut().flat_map(|group| &mut group.accumulators);
        let other_accumulators = other.measure_groups.into_iter().flat_map(|group| group.accumulators);
        for ((_, accumulator), (_, other)) in accumulators.zip(other_accumulators) {
            accumulator.merge(other, self.groups.count_slots());
        }
        self
    }

    fn run_batches(&mut self, batches: &[Batch]) {
        let (store, mut orders, mut second_codes) = (self.selection.store, Vec::new(), Vec::new());
        let [mut selected, mut taken, mut distinct] = <[RowBuffer; 3]>::default();
        for batch in batches {
            self.selection.select_orders(batch, if self.uses_lines { &mut orders } else { &mut selected.rows });
            if self.uses_lines {
                self.selection.select_lines(batch, &orders, &mut selected.rows);
            }
            // If no dimension varies within the batch, its first row stands for all.
            let is_uniform = self.dimensions.iter().all(|column| column.is_none() && batch.range_index.is_some());
            let rows = &selected.rows[..if is_uniform { selected.rows.len().min(1) } else { selected.rows.len() }];
            self.encode_dimension(0, batch, rows, &mut selected.slots);
            self.encode_dimension(
                1,
                batch,
                &rows[..if self.dimensions.len() > 1 { rows.len() } else { 0 }],
                &mut second_codes,
            );
            self.groups.assign_slots(&mut selected.slots, &second_codes);

            let (slot_count, range) =
                (self.groups.count_slots(), batch.range_index.map(|index| self.selection.ranges[index as usize]));
            let get_order = |row: u32| if self.uses_lines { store.order_of_line[row as usize] } else { row };
            for MeasureGroup { flag_mask, accumulators, last_orders } in
                self.measure_groups.iter_mut().filter(|group| group.flag_mask.contains(&true))
            {
                let mut rows = selected.as_rows();
                if *flag_mask != self.selection.flag_mask {
                    rows = taken.fill(rows, |row, _| {
                        (row, flag_mask[usize::from(store.flags[get_order(row) as usize].bits())])
                    });
                }
                let mut order_rows = rows;
                if self.uses_lines && accumulators.iter().any(|(_, accumulator)| !accumulator.takes_lines) {
                    last_orders.resize(slot_count, u32::MAX);
                    order_rows = distinct.fill(rows, |line, slot| {
                        let order = store.order_of_line[line as usize];
                        (order, std::mem::replace(&mut last_orders[slot as usize], order) != order)
                    });
                }
                for (_, accumulator) in accumulators {
                    accumulator.resize(slot_count);
                    accumulator.update(self.selection, range, if accumulator.takes_lines { rows } else { order_rows });
                }
            }
        }
    }

    fn encode_dimension(&self, index: usize, batch: &Batch, rows: &[u32], codes: &mut Vec<u32>) {
        let order_of_line = if self.uses_lines { &self.selection.store.order_of_line[..] } else { &[] };
        let get_order = |&row: &u32| order_of_line.get(row as usize).copied().unwrap_or(row) as usize;
        codes.clear();
        match (self.dimensions.get(index), batch.range_index) {
            (None, _) => codes.resize(rows.len(), 0),
            (Some(None), Some(range_index)) => codes.resize(rows.len(), range_index),
            (Some(None), None) => {
                let times = self.selection.get_times();
                codes.extend(rows.iter().map(|row| {
                    times.and_then(|times| self.selection.find_range(times.get(get_order(row)))).unwrap_or(0)
                }));
            }
            (Some(Some(column)), _) => {
                let inputs = &column.inputs[..];
                match column.is_line_level == self.uses_lines {
                    true => codes.extend(rows.iter().map(|&row| inputs[row as usize])),
                    false => codes.extend(rows.iter().map(|row| inputs[get_order(row)])),
                }
                if let Some(code_of_input) = column.code_of_input.as_deref() {
                    codes.iter_mut().for_each(|code| *code = code_of_input[*code as usize]);
                }
            }
        }
    }

    fn finish(self, query: &AggregateQuery) -> AggregateResult {
        let (used_slots, mut values) = (self.groups.list_used_slots(), vec![Vec::new(); query.measures.len()]);
        for (index, accumulator) in self.measure_groups.into_iter().flat_map(|group| group.accumulators) {
            values[index] = accumulator.finish(&used_slots, self.groups.count_slots());
        }
        let columns = [0, 1].map(|index| self.dimensions.get(index).and_then(Option::as_deref));
        let decode = |&slot: &u32| {
            let codes = self.groups.get_codes(slot);
            [0, 1].map(|index| columns[index].map_or(codes[index].into(), |column| column.decode_key(codes[index])))
        };
        AggregateResult {
            keys: used_slots.iter().map(decode).collect(),
            values,
            skipped_order_count: self.selection.excluded_orders.len() as u32,
        }
    }
}

impl RowBuffer {
    fn as_rows(&self) -> GroupedRows<'_> {
        GroupedRows { rows: &self.rows, slots: &self.slots }
    }

    /// Fills the buffer from `source`. `convert` gives a row's new index and whether to keep it.
    #[inline]
    fn fill(&mut self, source: GroupedRows, mut convert: impl FnMut(u32, u32) -> (u32, bool)) -> GroupedRows<'_> {
        self.rows.resize(source.rows.len(), 0);
        self.slots.resize(source.slots.len(), 0);
        let (rows, slots, mut kept_count) = (&mut self.rows[..], &mut self.slots[..], 0);
        let mut keep_row = |row, slot, index: usize| {
            let (row, is_kept) = convert(row, slot);
            rows[index] = row;
            usize::from(is_kept)
        };
        if let &[slot] = source.slots {
            slots[0] = slot;
            source.rows.iter().for_each(|&row| kept_count += keep_row(row, slot, kept_count));
        } else {
            for (&row, &slot) in source.rows.iter().zip(source.slots) {
                slots[kept_count] = slot;
                kept_count += keep_row(row, slot, kept_count);
            }
            self.slots.truncate(kept_count);
        }
        self.rows.truncate(kept_count);
        self.as_rows()
    }
}
