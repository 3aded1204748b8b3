//! Reads a column of the store as free SQL shows it: normalised, pseudonymised, and with one value for each source row.

use std::io::Write;

use foldhash::HashMap;
use itertools::Itertools;

use super::column_data::{ColumnData, LabelColumn, NumberColumn, TimeColumn};
use super::store::{ColumnStore, find_foreign_key};
use crate::config::ShopConfig;
use crate::model::cell::{Cell, MAX_ZONE_SHIFT_DAYS};
use crate::model::column::{Column, DataType, customers, order_items, orders, products};
use crate::model::dimension::LISTED_LABELS;
use crate::query::aggregate::OrderFlags;
use crate::query::data_quality::Fault;
use crate::types::calendar::{DateRange, Day};
use crate::types::dictionary::StringArena;
use crate::types::pseudonym::may_have_contact_details;
use crate::types::table::Table;

/// The indexes of the values that every column starts with.
const NULL: u32 = 0;
const INVALID: u32 = 1;

/// One value of a `PublicColumn`.
#[derive(Clone, Copy)]
pub enum PublicValue {
    Null,
    /// The stored value is unreadable.
    Invalid,
    Integer(i64),
    Real(f64),
    /// An index into the column's `texts`.
    Text(u32),
}

/// The values of one column. The order of its rows is the same for all columns of a table, and depends on hidden data.
pub struct PublicColumn {
    /// They start with null and invalid. The rest are in no order, may repeat, and need not occur in a row. A key and the
    /// column that refers to it have the same values if they agree in `is_numeric`.
    pub values: Vec<PublicValue>,
    pub texts: StringArena,
    /// Each row's index in `values`.
    pub rows: Vec<u32>,
    /// Whether it compares as SQLite's NUMERIC does, rather than as TEXT.
    pub is_numeric: bool,
    /// Whether a label is shown in another spelling than a stored one.
    pub has_respelled_labels: bool,
    /// The days on which the unreadable times may be, if each of them starts with a date.
    pub invalid_days: Option<DateRange>,
}

impl ColumnStore {
    /// Returns `column`, or `None` if it was not loaded. The store must be complete.
    pub fn read_public_column(&self, column: Column) -> Option<PublicColumn> {
        let has_table = self.requested_columns.iter().any(|requested| requested.table == column.table);
        let mut public = PublicColumn::new(column.is_numeric() || column.data_type == DataType::Flag);
        match column {
            _ if !has_table => return None,
            orders::IS_TEST | orders::IS_REVENUE => self.read_flags(column, &mut public),
            orders::ORDER_ID | order_items::ORDER_ID => self.read_order_ids(column.table, &mut public),
            customers::CUSTOMER_ID | orders::CUSTOMER_ID => self.read_ids(column, Table::Customers, &mut public)?,
            products::PRODUCT_ID | order_items::PRODUCT_ID => self.read_ids(column, Table::Products, &mut public)?,
            _ => self.read_values(column, &mut public)?,
        }
        Some(public)
    }

    /// Keeps those of `rows`, which are indexed as the store's columns of `table` are, that the source has.
    fn retain_source_rows(&self, table: Table, rows: &mut Vec<u32>) {
        let mut orders = self.order_of_line.iter().map(|&order| self.flags[order as usize]);
        match table {
            Table::Orders => {}
            Table::OrderItems => rows.retain(|_| orders.next().is_some_and(|it| !it.contains(OrderFlags::NO_LINES))),
            Table::Customers | Table::Products => {
                *rows = rows.iter().copied().skip(1).take(self.listed_row_counts[table as usize] as usize).collect()
            }
        }
    }

    fn read_values(&self, column: Column, public: &mut PublicColumn) -> Option<()> {
        let (shop, orphan) = (&self.model.shop, self.orphan_columns.get(&column)?);
        let [mut linked_rows, orphan_rows] = [self.columns.get(&column), Some(orphan)].map(|data| match data {
            Some(ColumnData::Labels(labels)) => public.add_labels(column, labels, shop),
            Some(ColumnData::Numbers(numbers)) => public.add_numbers(numbers),
            Some(ColumnData::Times(times)) => public.add_times(times, column == orders::ORDERED_AT),
            None => Vec::new(),
        });
        if column == order_items::AMOUNT {
            // A line of an order that has no price yet is not at fault.
            let lines = linked_rows.iter_mut().zip(&self.order_of_line).filter(|(value, _)| **value == INVALID);
            let unpriced = lines.filter(|(_, order)| self.flags[**order as usize].contains(OrderFlags::UNPRICED));
            unpriced.for_each(|(value, _)| *value = NULL);
        }
        self.retain_source_rows(column.table, &mut linked_rows);
        linked_rows.extend(orphan_rows);
        public.rows = linked_rows;
        let has_numbers = |data: &ColumnData| matches!(data, ColumnData::Labels(labels) if labels.has_numbers);
        if self.columns.get(&column).into_iter().chain([orphan]).any(has_numbers) {
            public.convert_texts_to_numbers();
        }
        Some(())
    }

    fn read_flags(&self, column: Column, public: &mut PublicColumn) {
        let (basis, is_revenue) = (self.available.get_default_basis(&self.model.shop), column == orders::IS_REVENUE);
        let values = [0, 1].map(|flag| public.add_value(PublicValue::Integer(flag)));
        let get_flag = |flags: &OrderFlags| match is_revenue {
            true => flags.to_class().is_counted(basis) && !flags.contains(OrderFlags::TEST),
            false => flags.contains(OrderFlags::TEST),
        };
        public.rows = self.flags.iter().map(|flags| values[usize::from(get_flag(flags))]).collect();
        for found in &self.order_faults {
            let row = &mut public.rows[found.order as usize];
            match found.fault {
                Fault::InvalidValue(orders::IS_TEST) => *row = INVALID,
                Fault::ForeignCurrency if is_revenue && *row != INVALID => *row = values[0],
                _ => {}
            }
        }
    }

    fn read_order_ids(&self, table: Table, public: &mut PublicColumn) {
        let shop = &self.model.shop;
        let orders = (0..self.count_orders()).map(|order| public.add_text(self.order_ids.get_bytes(order), shop));
        public.rows = orders.collect();
        let orphan_rows = self.read_orphan_ids(order_items::ORDER_ID, public);
        if table == Table::OrderItems {
            let mut rows = self.order_of_line.iter().map(|&order| public.rows[order as usize]).collect();
            self.retain_source_rows(table, &mut rows);
            rows.extend(orphan_rows);
            public.rows = rows;
        }
        if self.has_numeric_keys[table as usize] {
            public.convert_texts_to_numbers();
        }
    }

    /// Reads the key of `parent`, which is `customers` or `products`, or the column that refers to it.
    fn read_ids(&self, column: Column, parent: Table, public: &mut PublicColumn) -> Option<()> {
        let (key, foreign_key) = (Column::get_key(parent), find_foreign_key(parent)?);
        let ids = self.get_labels(foreign_key);
        let values = ids.map_or_else(Vec::new, |ids| public.add_spellings(foreign_key, ids, &self.model.shop));
        let [orphan_keys, orphan_references] = [key, foreign_key].map(|it| self.read_orphan_ids(it, public));
        let (mut rows, orphan_rows, has_numbers) = match column == key {
            true => (values, orphan_keys, self.has_numeric_keys[parent as usize]),
            false => {
                (ids?.codes.iter().map(|&code| values[code as usize]).collect(), orphan_references, ids?.has_numbers)
            }
        };
        self.retain_source_rows(column.table, &mut rows);
        rows.extend(orphan_rows);
        public.rows = rows;
        if has_numbers {
            public.convert_texts_to_numbers();
        }
        Some(())
    }

    fn read_orphan_ids(&self, column: Column, public: &mut PublicColumn) -> Vec<u32> {
        match self.orphan_columns.get(&column) {
            Some(ColumnData::Labels(ids)) => public.add_labels(column, ids, &self.model.shop),
            _ => Vec::new(),
        }
    }
}

impl PublicColumn {
    fn new(is_numeric: bool) -> Self {
        let (values, texts, rows) = (vec![PublicValue::Null, PublicValue::Invalid], StringArena::default(), Vec::new());
        Self { values, texts, rows, is_numeric, has_respelled_labels: false, invalid_days: None }
    }

    /// Returns the value at `index` in `values`. An invalid one is null.
    #[inline]
    pub fn get_cell(&self, index: u32) -> Cell<'_> {
        match self.values[index as usize] {
            PublicValue::Null | PublicValue::Invalid => Cell::Null,
            PublicValue::Integer(number) => Cell::Integer(number),
            PublicValue::Real(number) => Cell::Real(number),
            PublicValue::Text(text) => Cell::Text(self.texts.get_bytes(text)),
        }
    }

    fn add_value(&mut self, value: PublicValue) -> u32 {
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    /// Adds `text` with its contact details pseudonymised. An empty one is null.
    fn add_text(&mut self, text: &[u8], shop: &ShopConfig) -> u32 {
        let index = match text {
            [] => return NULL,
            _ if may_have_contact_details(text) => {
                self.texts.push(shop.pseudonymizer.replace_contacts(&String::from_utf8_lossy(text)).as_bytes())
            }
            _ => self.texts.push(text),
        };
        self.add_value(PublicValue::Text(index))
    }

    /// Adds the dictionary of `labels`, and returns the value of each of its codes.
    fn add_spellings(&mut self, column: Column, labels: &LabelColumn, shop: &ShopConfig) -> Vec<u32> {
        let (dictionary, is_listed) = (&labels.dictionary, LISTED_LABELS.iter().any(|it| it.columns == [column]));
        let is_date = column == customers::SIGNED_UP_ON;
        let add_spelling = |code| match dictionary.get_spelling_bytes(code) {
            spelling if is_listed => {
                let label = dictionary.get_label(dictionary.get_group_key(code)).unwrap_or_default();
                self.has_respelled_labels |= label.as_bytes() != spelling;
                self.add_text(label.as_bytes(), shop)
            }
            spelling @ [_, ..] if is_date => match Cell::Text(spelling).parse_time(shop) {
                Ok(time) if Cell::Text(spelling).is_date_only() => self.add_text(time.day.to_string().as_bytes(), shop),
                Ok(time) => self.add_text(time.to_string().as_bytes(), shop),
                Err(_) => INVALID,
            },
            spelling => self.add_text(spelling, shop),
        };
        (0..dictionary.count_codes()).map(add_spelling).collect()
    }

    fn add_labels(&mut self, column: Column, labels: &LabelColumn, shop: &ShopConfig) -> Vec<u32> {
        let values = self.add_spellings(column, labels, shop);
        labels.codes.iter().map(|&code| values[code as usize]).collect()
    }

    fn add_numbers(&mut self, numbers: &NumberColumn) -> Vec<u32> {
        let mut values = HashMap::default();
        let add_row = |row| {
            let Some(number) = numbers.get(row) else { return NULL };
            *values.entry(number).or_insert_with(|| {
                let integer = number.to_integer().filter(|_| !numbers.has_whole_floats);
                self.add_value(integer.map_or(PublicValue::Real(number.to_f64()), PublicValue::Integer))
            })
        };
        let mut rows = (0..numbers.values.len()).map(add_row).collect_vec();
        for &(row, stored) in &numbers.exceptions {
            rows[row as usize] = stored.map_or(INVALID, |stored| self.add_value(PublicValue::Real(stored)));
        }
        rows
    }

    /// A blank is invalid if the column `is_required`.
    fn add_times(&mut self, times: &TimeColumn, is_required: bool) -> Vec<u32> {
        let (mut text, mut last_day, mut day_length) = (Vec::new(), Day::UNKNOWN, 0);
        let add_row = |row| {
            let time = times.get(row);
            if time.day == Day::UNKNOWN {
                return if is_required { INVALID } else { NULL };
            }
            if std::mem::replace(&mut last_day, time.day) != time.day {
                text.clear();
                _ = write!(text, "{} ", time.day);
                day_length = text.len();
            }
            text.truncate(day_length);
            text.extend(time.format_time_of_day());
            let index = self.texts.push(&text);
            self.add_value(PublicValue::Text(index))
        };
        let mut rows = (0..times.days.len()).map(add_row).collect_vec();
        times.invalid_rows.iter().for_each(|&row| rows[row as usize] = INVALID);
        let invalid_days = rows.iter().zip(&times.days).filter(|(value, _)| **value == INVALID).map(|(_, &day)| day);
        if let Some((first, last)) = invalid_days.minmax().into_option().filter(|&(first, _)| first != Day::UNKNOWN) {
            self.invalid_days = Some(DateRange { first, last }.widen(MAX_ZONE_SHIFT_DAYS));
        }
        rows
    }

    /// Turns each text that a stored number gave back into that number, so that ids and labels sort as they do at the
    /// source. It does nothing if SQLite would then take two different texts, such as `7` and `007`, for one number.
    fn convert_texts_to_numbers(&mut self) {
        // It is `None` for a text that SQLite would take for a number that is spelled differently.
        let convert = |value: PublicValue| {
            let PublicValue::Text(index) = value else { return Some(value) };
            let text = self.texts.get_bytes(index);
            let Some(number) = Cell::parse_sql_number(text) else { return Some(value) };
            (number.to_label().as_deref() == Some(text)).then_some(match number {
                Cell::Integer(number) => PublicValue::Integer(number),
                Cell::Real(number) => PublicValue::Real(number),
                _ => value,
            })
        };
        let converted = self.values.iter().copied().map(convert).collect_vec();
        // Only this column's own rows decide, since the other values depend on which tables were loaded.
        if self.rows.iter().all(|&value| converted[value as usize].is_some()) {
            self.values.iter_mut().zip(converted).for_each(|(value, converted)| *value = converted.unwrap_or(*value));
            self.is_numeric = true;
        }
    }
}
