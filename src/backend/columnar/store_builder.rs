//! Fills a column store from the source's rows: customers and products, then orders, then lines.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::Itertools;

use super::column_data::{ColumnBuilder, ColumnData, NumberColumn, TimeColumn, permute};
use super::line_index::OrderIndex;
use super::orphan_rows::OrphanRows;
use super::store::{ColumnStore, OrderFault, OrderIds, find_foreign_key};
use crate::backend::row_source::SourceRow;
use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::{Cell, InvalidValue};
use crate::model::column::{Column, order_items, orders};
use crate::query::aggregate::OrderFlags;
use crate::query::data_quality::Fault;
use crate::types::calendar::{DateRange, Day};
use crate::types::dictionary::NONE;
use crate::types::money::Fixed;
use crate::types::statuses::StatusClass;
use crate::types::table::Table;

/// The columns of one scan. Those that are stored come first, after the key.
pub struct ScanLayout {
    pub columns: Vec<Column>,
    /// The indexes of the columns that are read for another purpose too, where the source has them.
    extra_indexes: [Option<usize>; 4],
}

/// Collects rows in the source's order.
pub struct StoreBuilder {
    model: Arc<SemanticModel>,
    available: AvailableColumns,
    requested_columns: Vec<Column>,
    /// By table: the columns that are stored as they are.
    tables: [Vec<(Column, ColumnBuilder)>; 4],
    order_ids: OrderIds,
    order_index: OrderIndex,
    /// Each order's index after sorting. It is empty if none moved.
    sorted_indexes: Vec<u32>,
    flags: Vec<OrderFlags>,
    order_faults: Vec<OrderFault>,
    row_faults: Vec<(Fault, u32)>,
    listed_row_counts: [u32; 2],
    has_numeric_keys: [bool; 4],
    orphan_rows: OrphanRows,
    line_amounts: NumberColumn,
    order_of_line: Vec<u32>,
    /// A hash of each line's id, or 0 if it has none. It is shorter than the lines if the last have none.
    line_id_hashes: Vec<u64>,
}

impl ScanLayout {
    #[inline]
    fn get_extra_cells<'a>(&self, row: &'a impl SourceRow) -> [Cell<'a>; 4] {
        self.extra_indexes.map(|index| index.map_or(Cell::Null, |index| row.get_cell(index)))
    }
}

impl StoreBuilder {
    /// `is_complete` says whether every row of each requested table will be added.
    pub fn new(
        model: Arc<SemanticModel>,
        available: AvailableColumns,
        requested_columns: Vec<Column>,
        is_complete: bool,
    ) -> Self {
        let foreign_keys = requested_columns.iter().filter_map(|column| find_foreign_key(column.table));
        let columns = [orders::ORDERED_AT, orders::STATUS]
            .into_iter()
            .chain(foreign_keys)
            .chain(requested_columns.iter().copied());
        let mut tables: [Vec<_>; 4] = Default::default();
        for column in columns.unique().filter(|&column| {
            available.has(column) && column != order_items::AMOUNT && column != Column::get_key(column.table)
        }) {
            let mut builder = ColumnBuilder::new(column);
            // The code of a blank id is 0, so row 0 is all null.
            builder.pad_with_nulls(usize::from(!column.table.is_required()));
            tables[column.table as usize].push((column, builder));
        }
        let (order_ids, order_index, sorted_indexes, flags, order_faults, row_faults) = Default::default();
        let (listed_row_counts, has_numeric_keys, line_amounts, order_of_line, line_id_hashes) = Default::default();
        let stored_columns = tables.iter().flatten().map(|&(column, _)| column);
        Self {
            orphan_rows: if is_complete { OrphanRows::new(stored_columns) } else { OrphanRows::default() },
            model,
            available,
            requested_columns,
            tables,
            order_ids,
            order_index,
            sorted_indexes,
            flags,
            order_faults,
            row_faults,
            listed_row_counts,
            has_numeric_keys,
            line_amounts,
            order_of_line,
            line_id_hashes,
        }
    }

    /// Returns the columns to scan `table` for, or `None` if nothing needs it.
    pub fn plan_scan(&self, table: Table, has_unique_identity: bool) -> Option<ScanLayout> {
        let stored = &self.tables[table as usize];
        // A report's products are those of the table, and a line cannot be stored without its order.
        let is_needed = |column: &Column| match table {
            Table::Products => column.table == table || *column == order_items::PRODUCT_ID,
            Table::Orders => column.table.is_required(),
            Table::Customers | Table::OrderItems => column.table == table,
        };
        if !self.available.has_table(table) || !self.requested_columns.iter().any(is_needed) {
            return None;
        }
        let mut columns =
            [Column::get_key(table)].into_iter().chain(stored.iter().map(|(column, _)| *column)).collect_vec();
        let line_id = (!has_unique_identity).then_some(order_items::ORDER_ITEM_ID);
        let extra = match table {
            Table::Orders => [Some(orders::IS_TEST), Some(orders::CURRENCY), None, None],
            Table::OrderItems => {
                [Some(order_items::QUANTITY), Some(order_items::UNIT_PRICE), Some(order_items::AMOUNT), line_id]
            }
            Table::Customers | Table::Products => [None; 4],
        };
        let extra_indexes = extra.map(|column| {
            let column = column.filter(|&column| self.available.has(column))?;
            Some(columns.iter().position(|&own| own == column).unwrap_or_else(|| {
                columns.push(column);
                columns.len() - 1
            }))
        });
        Some(ScanLayout { columns, extra_indexes })
    }

    /// Adds a row of `customers` or `products`, before any order or line refers to it.
    pub fn add_reference_row(&mut self, table: Table, row: &impl SourceRow) {
        let foreign_key = find_foreign_key(table).and_then(|column| find_builder(&mut self.tables, column));
        self.has_numeric_keys[table as usize] |= row.get_cell(0).is_number();
        let Some(ColumnBuilder::Labels { dictionary: ids, .. }) = foreign_key else {
            return self.orphan_rows.add_row(table, row, None, &self.model.shop);
        };
        let next_code = ids.count_codes();
        match ids.intern(row.get_cell(0).to_label().as_deref()) {
            code if code < next_code => {
                self.row_faults.extend((code != NONE).then_some((Fault::Duplicate(table), code)));
                self.orphan_rows.add_row(table, row, None, &self.model.shop);
            }
            code => {
                let on_invalid = |column| self.row_faults.push((Fault::InvalidValue(column), code));
                push_cells(&mut self.tables[table as usize], row, &self.model.shop, on_invalid);
                self.listed_row_counts[table as usize] += 1;
            }
        }
    }

    #[inline]
    pub fn add_order(&mut self, layout: &ScanLayout, row: &impl SourceRow) {
        let (shop, order) = (&self.model.shop, self.flags.len() as u32);
        let mut add_fault = |fault| self.order_faults.push(OrderFault { order, fault, row: NONE });
        let (id, [is_test, currency, ..]) = (row.get_cell(0).to_label(), layout.get_extra_cells(row));
        if id.is_none() {
            add_fault(Fault::InvalidValue(orders::ORDER_ID));
        }
        self.order_ids.ids.push(&id.unwrap_or_default());
        self.has_numeric_keys[Table::Orders as usize] |= row.get_cell(0).is_number();
        push_cells(&mut self.tables[Table::Orders as usize], row, shop, |column| {
            add_fault(Fault::InvalidValue(column))
        });
        if row.get_cell(1).is_blank() {
            add_fault(Fault::InvalidValue(orders::ORDERED_AT));
        }
        if currency.check_currency(shop.currency).is_err() {
            add_fault(Fault::ForeignCurrency);
        }
        let is_test = is_test.parse_flag().inspect_err(|InvalidValue| add_fault(Fault::InvalidValue(orders::IS_TEST)));
        // Each line removes the flags that it disproves.
        let flags = OrderFlags::NO_LINES | OrderFlags::UNPRICED;
        self.flags.push(if is_test == Ok(true) { flags | OrderFlags::TEST } else { flags });
    }

    /// Sorts the orders by time. It must be called before any line is added.
    pub fn finish_orders(&mut self, has_unique_identity: bool) {
        let duplicates =
            if has_unique_identity { Vec::new() } else { self.order_index.find_duplicates(&self.order_ids.ids) };
        self.order_faults.extend(duplicates.into_iter().map(|order| OrderFault {
            order,
            fault: Fault::Duplicate(Table::Orders),
            row: NONE,
        }));
        let times = self.get_ordered_at();
        if times.days.iter().zip(&times.seconds).is_sorted() {
            return;
        }
        let get_sort_key =
            |order: usize| i64::from(times.days[order] - Day::UNKNOWN) << 17 | i64::from(times.seconds[order]);
        let mut keyed = (0..self.flags.len()).map(|order| (get_sort_key(order), order as u32)).collect_vec();
        keyed.sort_unstable_by_key(|&(key, _)| key);
        self.order_ids.source_indexes = keyed.iter().map(|&(_, source_index)| source_index).collect();
        drop(keyed);
        self.sorted_indexes = (0..self.flags.len() as u32).collect();
        permute(&mut self.sorted_indexes, &self.order_ids.source_indexes);
        permute(&mut self.flags, &self.sorted_indexes);
        self.tables[Table::Orders as usize]
            .iter_mut()
            .for_each(|(_, builder)| builder.permute_rows(&self.sorted_indexes));
        self.order_faults.iter_mut().for_each(|fault| fault.order = self.sorted_indexes[fault.order as usize]);
    }

    /// Returns the orders placed on `days`, and those with an unreadable time.
    pub fn list_orders_on(&self, days: &[DateRange]) -> Vec<usize> {
        let times = self.get_ordered_at();
        let dated = days
            .iter()
            .flat_map(|days| times.count_before(days.first.into())..times.count_before((days.last + 1).into()));
        let undated = self.order_faults.iter().filter(|it| it.fault == Fault::InvalidValue(orders::ORDERED_AT));
        dated.chain(undated.map(|fault| fault.order as usize)).sorted_unstable().dedup().collect()
    }

    pub fn get_order_id(&self, order: usize) -> &[u8] {
        self.order_ids.get_bytes(order)
    }

    pub fn has_lines(&self, order: usize) -> bool {
        !self.flags[order].contains(OrderFlags::NO_LINES)
    }

    pub fn count_orders(&self) -> usize {
        self.flags.len()
    }

    /// Returns the order that has `order_id`. An order that has nearly that id gets a fault.
    #[inline]
    pub fn find_order(&mut self, order_id: Cell) -> Option<u32> {
        let (id, ids) = (order_id.to_label()?, &self.order_ids.ids);
        let get_sorted_index = |index: u32| self.sorted_indexes.get(index as usize).copied().unwrap_or(index);
        let found = self.order_index.find_exact(ids, &id);
        if found.is_none()
            && let Some(similar) = self.order_index.find_similar(ids, &id)
        {
            self.order_faults.push(OrderFault {
                order: get_sorted_index(similar),
                fault: Fault::MismatchedLine,
                row: NONE,
            });
        }
        found.map(get_sorted_index)
    }

    #[inline]
    pub fn add_line(&mut self, layout: &ScanLayout, row: &impl SourceRow) {
        let order_id = row.get_cell(0);
        self.has_numeric_keys[Table::OrderItems as usize] |= order_id.is_number();
        let (order, shop) = (self.find_order(order_id), &self.model.shop);
        let [quantity, price, amount, id] = layout.get_extra_cells(row);

        let Some(order) = order else {
            return self.orphan_rows.add_row(Table::OrderItems, row, Some([quantity, price, amount]), shop);
        };
        let mut add_fault = |fault| self.order_faults.push(OrderFault { order, fault, row: NONE });
        push_cells(&mut self.tables[Table::OrderItems as usize], row, shop, |column| {
            add_fault(Fault::InvalidValue(column))
        });
        if quantity.is_blank() {
            add_fault(Fault::InvalidValue(order_items::QUANTITY));
        }
        let value = self.line_amounts.push_line_amount([quantity, price, amount], shop);
        if let Err(cause) = value {
            add_fault(Fault::InvalidAmount(cause));
        }
        let is_unpriced = value == Ok(Fixed::ZERO) || (price.is_blank() && amount.is_blank());
        self.flags[order as usize].remove(if is_unpriced {
            OrderFlags::NO_LINES
        } else {
            OrderFlags::NO_LINES | OrderFlags::UNPRICED
        });

        if let Some(id) = id.to_label() {
            self.line_id_hashes.resize(self.order_of_line.len(), 0);
            self.line_id_hashes.push(FixedState::default().hash_one(&*id) | 1);
        }
        self.order_of_line.push(order);
    }

    /// Returns roughly the memory that the store will take.
    pub fn estimate_bytes(&self) -> usize {
        let of_columns: usize = self.tables.iter().flatten().map(|(_, builder)| builder.count_bytes()).sum();
        of_columns
            + self.orphan_rows.count_bytes()
            + self.order_ids.ids.count_bytes()
            + self.flags.len() * 17
            + self.order_of_line.len() * 12
    }

    /// `covered_days` is given if the orders here are not all that the shop has.
    pub fn finish(mut self, covered_days: Option<DateRange>) -> Result<ColumnStore> {
        (self.order_index, self.sorted_indexes) = Default::default();
        let amounts = ColumnBuilder::Numbers(std::mem::take(&mut self.line_amounts));
        self.tables[Table::OrderItems as usize].push((order_items::AMOUNT, amounts));
        let first_lines = self.sort_lines();
        self.find_duplicate_lines(&first_lines);
        self.classify_orders();
        self.resolve_reference_rows();
        let (date_only_columns, has_midnight_channel) = self.mark_date_only_values();
        self.order_faults.sort_by_key(|fault| fault.order);
        let order_faults = self.order_faults.into_iter().unique_by(|it| (it.order, it.fault)).collect();

        let builders = self.tables.into_iter().flatten().filter(|&(column, _)| self.available.is_queryable(column));
        let columns: HashMap<_, _> = builders.map(|(column, builder)| (column, builder.finish())).collect();
        if columns.values().any(|data| matches!(data, ColumnData::Numbers(numbers) if !Fixed::can_sum(&numbers.values)))
        {
            let problem =
                "The stored amounts are too large to add up exactly. Ask the operator to look for a mistyped one.";
            return Err(ToolError::new(ErrorCode::UnreadableData, problem));
        }
        let Some(ColumnData::Times(ordered_at)) = columns.get(&orders::ORDERED_AT) else {
            return Err(ToolError::new_internal());
        };
        let days = &ordered_at.days[ordered_at.days.partition_point(|&day| day == Day::UNKNOWN)..];
        let mut is_present = [false; 256];
        self.flags.iter().for_each(|flags| is_present[usize::from(flags.bits())] = true);
        let (derived_numbers, derived_keys, first_orders, customer_orders) = Default::default();
        Ok(ColumnStore {
            model: self.model,
            available: self.available,
            requested_columns: self.requested_columns,
            covered_days: covered_days
                .or(days.first().zip(days.last()).map(|(&first, &last)| DateRange { first, last })),
            ordered_at: ordered_at.clone(),
            columns,
            order_ids: self.order_ids,
            distinct_flags: (0..=u8::MAX)
                .filter(|&bits| is_present[usize::from(bits)])
                .map(OrderFlags::from_bits_retain)
                .collect(),
            flags: self.flags,
            first_lines,
            order_of_line: self.order_of_line,
            listed_row_counts: self.listed_row_counts,
            has_numeric_keys: self.has_numeric_keys,
            orphan_columns: self.orphan_rows.finish(),
            order_faults,
            row_faults: self.row_faults,
            date_only_columns,
            has_midnight_channel,
            derived_numbers,
            derived_keys,
            first_orders,
            customer_orders,
        })
    }

    fn get_ordered_at(&self) -> &TimeColumn {
        let ColumnBuilder::Times(times) = &self.tables[Table::Orders as usize][0].1 else {
            unreachable!("ordered_at is required, and is the first column")
        };
        times
    }

    /// Gives each order without lines a line of nulls, and sorts the lines by counting. Returns where each order's start.
    fn sort_lines(&mut self) -> Vec<u32> {
        let lineless = self.flags.iter().positions(|flags| flags.contains(OrderFlags::NO_LINES));
        self.order_of_line.extend(lineless.map(|order| order as u32));
        let (line_count, builders) = (self.order_of_line.len(), &mut self.tables[Table::OrderItems as usize]);
        builders.iter_mut().for_each(|(_, builder)| builder.pad_with_nulls(line_count));
        self.line_id_hashes.resize(if self.line_id_hashes.is_empty() { 0 } else { line_count }, 0);

        let mut first_lines = vec![0; self.flags.len() + 1];
        self.order_of_line.iter().for_each(|&order| first_lines[order as usize + 1] += 1);
        (1..first_lines.len()).for_each(|order| first_lines[order] += first_lines[order - 1]);
        if !self.order_of_line.is_sorted() {
            let mut next_lines = first_lines.clone();
            let take_line = |&order: &u32| {
                next_lines[order as usize] += 1;
                next_lines[order as usize] - 1
            };
            let destinations = self.order_of_line.iter().map(take_line).collect_vec();
            builders.iter_mut().for_each(|(_, builder)| builder.permute_rows(&destinations));
            permute(&mut self.line_id_hashes, &destinations);
            permute(&mut self.order_of_line, &destinations);
        }
        first_lines
    }

    fn find_duplicate_lines(&mut self, first_lines: &[u32]) {
        let mut hashes = std::mem::take(&mut self.line_id_hashes);
        for (order, &[start, end]) in (0..).zip(first_lines.array_windows()) {
            if let Some(hashes @ [_, _, ..]) = hashes.get_mut(start as usize..end as usize) {
                hashes.sort_unstable();
                if hashes.array_windows().any(|&[a, b]| a == b && a != 0) {
                    self.order_faults.push(OrderFault { order, fault: Fault::Duplicate(Table::OrderItems), row: NONE });
                }
            }
        }
    }

    /// Adds each order's status class to its flags. Only an open order can be unpriced, and then that is no fault.
    fn classify_orders(&mut self) {
        let classify =
            |status: Option<&str>| OrderFlags::from_class(self.available.classify_status(&self.model.shop, status));
        match find_builder(&mut self.tables, orders::STATUS) {
            Some(ColumnBuilder::Labels { codes, dictionary: statuses, .. }) => {
                let classes = (0..statuses.count_codes())
                    .map(|code| classify(statuses.get_spelling(code).as_deref()))
                    .collect_vec();
                self.flags.iter_mut().zip(codes).for_each(|(flags, code)| *flags |= classes[*code as usize]);
            }
            _ => self.flags.iter_mut().for_each(|flags| *flags |= classify(None)),
        }
        for flags in &mut self.flags {
            if !flags.to_class().contains(StatusClass::OPEN) || flags.contains(OrderFlags::NO_LINES) {
                flags.remove(OrderFlags::UNPRICED);
            }
        }
        let is_unpriced = |it: &OrderFault| {
            matches!(it.fault, Fault::InvalidAmount(_)) && self.flags[it.order as usize].contains(OrderFlags::UNPRICED)
        };
        self.order_faults.retain(|fault| !is_unpriced(fault));
    }

    /// Gives every customer and product code a row, and passes the faults of rows on to the orders that refer to them.
    fn resolve_reference_rows(&mut self) {
        for table in [Table::Customers, Table::Products] {
            let foreign_key = find_foreign_key(table).and_then(|column| find_builder(&mut self.tables, column));
            let Some(ColumnBuilder::Labels { codes, dictionary: ids, .. }) = foreign_key else { continue };
            let of_table = self.row_faults.iter().filter(|(fault, _)| fault.get_table() == table);
            let faults_by_code = of_table.map(|&(fault, code)| (code, fault)).into_group_map();
            for (index, &row) in codes.iter().enumerate().take_while(|_| !faults_by_code.is_empty()) {
                let order = if table == Table::Products { self.order_of_line[index] } else { index as u32 };
                self.order_faults.extend(faults_by_code.get(&row).into_iter().flatten().map(|&fault| OrderFault {
                    order,
                    fault,
                    row,
                }));
            }
            let row_count = ids.count_codes() as usize;
            self.tables[table as usize].iter_mut().for_each(|(_, builder)| builder.pad_with_nulls(row_count));
        }
    }

    /// An export with only dates is stored with every time at midnight. Returns the columns that have dates without
    /// times, and whether any were found that way.
    fn mark_date_only_values(&mut self) -> (Vec<Column>, bool) {
        let (mut time_columns, mut channels, mut channel_count) = (Vec::new(), &[][..], 1);
        for (column, builder) in &mut self.tables[Table::Orders as usize] {
            match builder {
                ColumnBuilder::Times(times) => time_columns.push((*column, times)),
                ColumnBuilder::Labels { codes, dictionary: labels, .. } if *column == orders::CHANNEL => {
                    (channels, channel_count) = (codes, labels.count_codes())
                }
                _ => {}
            }
        }
        let get_channel = |order: usize| channels.get(order).map_or(0, |&code| code as usize);
        let (mut date_only_columns, mut has_midnight_channel) = (Vec::new(), false);
        for (column, times) in time_columns {
            let mut has_times = vec![false; channel_count as usize];
            times.seconds.iter().enumerate().for_each(|(order, &second)| has_times[get_channel(order)] |= second != 0);
            for (order, is_date_only) in times.is_date_only.iter_mut().enumerate() {
                if !has_times[get_channel(order)] && !*is_date_only && times.days[order] != Day::UNKNOWN {
                    (*is_date_only, has_midnight_channel) = (true, true);
                }
            }
            date_only_columns.extend(times.is_date_only.contains(&true).then_some(column));
        }
        (date_only_columns, has_midnight_channel)
    }
}

fn find_builder(tables: &mut [Vec<(Column, ColumnBuilder)>; 4], column: Column) -> Option<&mut ColumnBuilder> {
    tables[column.table as usize].iter_mut().find(|(own, _)| *own == column).map(|(_, builder)| builder)
}

#[inline]
fn push_cells(
    builders: &mut [(Column, ColumnBuilder)],
    row: &impl SourceRow,
    shop: &ShopConfig,
    mut on_invalid: impl FnMut(Column),
) {
    for (index, (column, builder)) in builders.iter_mut().enumerate() {
        if builder.push_cell(row.get_cell(index + 1), shop).is_err() {
            on_invalid(*column);
        }
    }
}
