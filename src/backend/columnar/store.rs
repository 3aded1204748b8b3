//! The loaded columns of a shop, and the caches of what is derived from them.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::column_data::{ColumnData, LabelColumn, NumberColumn, TimeColumn};
use super::memo::Memo;
use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, order_items, orders};
use crate::model::dimension::KeyExpr;
use crate::model::expr::Expr;
use crate::query::aggregate::OrderFlags;
use crate::query::data_quality::Fault;
use crate::query::filter::{GroupKey, NULL_KEY};
use crate::query::labels::LabelDictionary;
use crate::query::scope::SourceMetadata;
use crate::types::calendar::{DateRange, Day};
use crate::types::dictionary::StringArena;
use crate::types::money::Fixed;
use crate::types::statuses::Basis;
use crate::types::table::Table;
use crate::types::time_range::TimeRange;

/// Orders are sorted by `ordered_at`, and lines by order. An order without lines has one line of nulls. The rows of
/// `customers` and `products` are indexed by the code of their id.
pub struct ColumnStore {
    pub model: Arc<SemanticModel>,
    pub available: AvailableColumns,
    /// The columns that the load was asked for, including those that the source lacks.
    pub requested_columns: Vec<Column>,
    /// Of the whole shop, even if the store holds only some of its orders.
    pub covered_days: Option<DateRange>,
    pub(super) columns: HashMap<Column, ColumnData>,
    pub(super) order_ids: OrderIds,
    pub(super) ordered_at: Arc<TimeColumn>,
    pub(super) flags: Vec<OrderFlags>,
    /// Each combination of flags that an order has.
    pub(super) distinct_flags: Vec<OrderFlags>,
    /// The index of each order's first line, and then the number of lines.
    pub(super) first_lines: Vec<u32>,
    pub(super) order_of_line: Vec<u32>,
    /// For `customers` and `products`: the codes from 1 up to this are the rows of that table.
    pub(super) listed_row_counts: [u32; 2],
    /// By table: whether any key was stored as a number.
    pub(super) has_numeric_keys: [bool; 4],
    /// The rows that no order refers to by a key of their own, which only free SQL reads. See `OrphanRows`.
    pub(super) orphan_columns: HashMap<Column, ColumnData>,
    /// It is sorted by order.
    pub(super) order_faults: Vec<OrderFault>,
    /// The faults of rows of `customers` and `products`, each with the row's code.
    pub(super) row_faults: Vec<(Fault, u32)>,
    /// The time columns that have a value with only a date.
    pub(super) date_only_columns: Vec<Column>,
    /// Whether the values of some channel were taken for dates only because they are all at midnight.
    pub(super) has_midnight_channel: bool,
    /// The flag says whether the numbers are for lines.
    pub(super) derived_numbers: Memo<(Expr, bool), NumberColumn>,
    pub(super) derived_keys: Memo<(KeyExpr, Option<Basis>, Option<Column>), KeyColumn>,
    /// For each basis and customer code, the index of the first counted order.
    pub(super) first_orders: Memo<Basis, Vec<u32>>,
    pub(super) customer_orders: Memo<Basis, CustomerOrders>,
}

/// The counted orders of every customer, laid out so that a cohort's are read sequentially.
#[derive(Default)]
pub struct CustomerOrders {
    /// The index in the store of each customer's first order, ascending.
    pub first_orders: Vec<u32>,
    /// Where each customer's orders start in `days` and `amounts`, and where the last end.
    pub offsets: Vec<u32>,
    pub days: Vec<Day>,
    pub amounts: Vec<Fixed>,
}

/// A fault that an order has, or that the row with the code `row` has and the order refers to.
#[derive(Clone, Copy)]
pub struct OrderFault {
    pub order: u32,
    pub fault: Fault,
    pub row: u32,
}

/// The orders' ids, kept in the source's order.
#[derive(Default)]
pub struct OrderIds {
    pub ids: StringArena,
    /// Each order's index in `ids`. It is empty if the source had the orders sorted by time.
    pub source_indexes: Vec<u32>,
}

/// A dimension's value for each order or line, as a small code.
pub struct KeyColumn {
    pub is_line_level: bool,
    pub inputs: Arc<Vec<u32>>,
    /// The code of each input. It is `None` if the inputs are the codes.
    pub code_of_input: Option<Vec<u32>>,
    pub decoder: KeyDecoder,
}

/// Turns the codes of a `KeyColumn` into keys.
#[derive(Clone)]
pub enum KeyDecoder {
    Labels(Arc<LabelDictionary>),
    Keys(Vec<GroupKey>),
}

impl ColumnStore {
    pub(super) fn build_metadata(&self, date_column: Column) -> SourceMetadata {
        let statuses = self.get_labels(orders::STATUS).into_iter().flat_map(|labels| labels.dictionary.list_labels());
        SourceMetadata {
            columns: self.available.clone(),
            covered_days: self.covered_days,
            has_date_only_values: self.date_only_columns.contains(&date_column),
            statuses: statuses.map(Cow::into_owned).collect(),
        }
    }

    pub fn count_orders(&self) -> usize {
        self.flags.len()
    }

    pub(super) fn count_rows(&self, is_line_level: bool) -> usize {
        if is_line_level { self.order_of_line.len() } else { self.count_orders() }
    }

    pub(super) fn find_orders_in(&self, range: TimeRange) -> Range<usize> {
        let start = self.ordered_at.count_before(range.start);
        start..start.max(self.ordered_at.count_before(range.end))
    }

    #[inline]
    pub(super) fn find_lines_of(&self, orders: Range<usize>) -> Range<usize> {
        self.first_lines[orders.start] as usize..self.first_lines[orders.end] as usize
    }

    pub(super) fn get_order_id(&self, order: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.order_ids.get_bytes(order))
    }

    /// Compares by time and then by id, shorter ids first so that numbers sort as numbers.
    pub(super) fn compare_orders(&self, a: usize, b: usize) -> Ordering {
        let get_id = |order| (self.order_ids.get_bytes(order).len(), self.order_ids.get_bytes(order));
        self.ordered_at.get(a).cmp(&self.ordered_at.get(b)).then_with(|| get_id(a).cmp(&get_id(b)))
    }

    pub(super) fn get_labels(&self, column: Column) -> Option<&LabelColumn> {
        if let Some(ColumnData::Labels(labels)) = self.columns.get(&column) { Some(labels) } else { None }
    }

    pub(super) fn get_times(&self, column: Column) -> Option<&Arc<TimeColumn>> {
        if let Some(ColumnData::Times(times)) = self.columns.get(&column) { Some(times) } else { None }
    }

    /// Returns a stored number as a key. `row` is an index into the column's own table.
    pub(super) fn get_number_key(&self, column: Column, row: usize) -> GroupKey {
        let Some(ColumnData::Numbers(numbers)) = self.columns.get(&column) else { return NULL_KEY };
        numbers.get(row).map_or(NULL_KEY, |number| number.to_scaled())
    }

    /// Returns the ids by which orders or lines refer to the rows of `table`, if it is `customers` or `products`.
    pub(super) fn get_foreign_key(&self, table: Table) -> Option<&LabelColumn> {
        self.get_labels(find_foreign_key(table)?)
    }
}

/// Returns the column that refers to `table`, if it is `customers` or `products`.
pub fn find_foreign_key(table: Table) -> Option<Column> {
    match table {
        Table::Customers => Some(orders::CUSTOMER_ID),
        Table::Products => Some(order_items::PRODUCT_ID),
        Table::Orders | Table::OrderItems => None,
    }
}

impl OrderIds {
    #[inline]
    pub fn get_bytes(&self, order: usize) -> &[u8] {
        self.ids.get_bytes(self.source_indexes.get(order).copied().unwrap_or(order as u32))
    }
}

impl KeyColumn {
    #[inline]
    pub fn get_code(&self, row: usize) -> u32 {
        let input = self.inputs[row];
        self.code_of_input.as_ref().map_or(input, |codes| codes[input as usize])
    }

    pub fn count_codes(&self) -> u32 {
        match &self.decoder {
            KeyDecoder::Labels(dictionary) => dictionary.count_codes(),
            KeyDecoder::Keys(keys) => keys.len() as u32,
        }
    }

    #[inline]
    pub fn decode_key(&self, code: u32) -> GroupKey {
        match &self.decoder {
            KeyDecoder::Labels(dictionary) => dictionary.get_group_key(code),
            KeyDecoder::Keys(keys) => keys[code as usize],
        }
    }
}
