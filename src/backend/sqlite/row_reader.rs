//! Streams rows to the column store, through an index where the selection has one.

use std::iter::zip;
use std::rc::Rc;

use itertools::Itertools;
use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::date_index::{DATE_RANGE_CONDITION, format_date_bounds};
use super::errors::SqliteError;
use super::imported::read_provenance;
use super::scan::{ScanRow, scan_relation};
use super::schema::{build_id_predicate, list_id_forms, list_table_names};
use super::transaction::ReadTransaction;
use crate::backend::row_source::{RowReader, RowSelection};
use crate::error::Result;
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::MAX_ZONE_SHIFT_DAYS;
use crate::model::column::{Column, order_items, orders};
use crate::query::provenance::Provenance;
use crate::types::calendar::DateRange;
use crate::types::table::Table;
use crate::types::time_range::TimeRange;

/// A range of ids is scanned if it holds no more lines than this for each requested order.
const MAX_LINES_PER_ORDER_IN_RANGE: usize = 4;
const ID_RANGE_CONDITION: &str = "order_id COLLATE BINARY BETWEEN ?1 AND ?2";
const ID_LIST_CONDITION: &str = "order_id IN rarray(?1)";

impl RowReader for ReadTransaction<'_> {
    type Error = SqliteError;
    type Row<'r> = ScanRow<'r>;

    fn get_columns(&self) -> &AvailableColumns {
        &self.get_schema().columns
    }

    fn list_column_names(&self, table: Table) -> Vec<&str> {
        self.get_schema().list_column_names(table)
    }

    fn list_other_tables(&self) -> Result<Vec<String>, SqliteError> {
        let schema = self.get_schema();
        let is_served = |name: &String| {
            schema.columns.iter_tables().any(|table| schema.get_relation(table).eq_ignore_ascii_case(name))
        };
        Ok(list_table_names(self.connection)?.into_iter().filter(|name| !is_served(name)).collect())
    }

    fn read_provenance(&self) -> Result<Provenance, SqliteError> {
        Ok(read_provenance(self.connection)?)
    }

    fn has_unique_identity(&self, table: Table) -> Result<bool, SqliteError> {
        Ok(self.get_schema().has_unique_key(self.connection, table)?)
    }

    fn count_orders(&self) -> Result<u64, SqliteError> {
        let sql = format!("SELECT count(*) FROM {}", self.get_schema().get_relation(Table::Orders));
        Ok(self.connection.query_row(&sql, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
    }

    fn get_indexed_days(&self) -> Result<Option<DateRange>, SqliteError> {
        Ok(self.get_date_index()?.map(|index| index.covered_days))
    }

    fn scan_rows(
        &self,
        columns: &[Column],
        selection: RowSelection,
        mut visit: impl for<'r> FnMut(&Self::Row<'r>) -> Result<()>,
    ) -> Result<(), SqliteError> {
        let mut scan = |condition: &str, params: &[&dyn rusqlite::ToSql]| {
            self.scan_columns(columns, condition, params_from_iter(params), &mut visit)
        };
        match selection {
            RowSelection::All => scan("", &[]),
            RowSelection::First(row_count) => {
                let select = format!("{} LIMIT {row_count}", self.get_schema().build_select(columns));
                scan_relation(self.connection, &format!("({select})"), columns, "", [], |row| Ok(visit(row)?))
            }
            RowSelection::PlacedOn(days) => {
                let stored_ranges =
                    TimeRange::merge_all(days.iter().map(|days| days.widen(MAX_ZONE_SHIFT_DAYS).into()));
                let mut bounds = stored_ranges.into_iter().map(|range| format_date_bounds(range.to_days()));
                bounds.try_for_each(|(start, end)| scan(DATE_RANGE_CONDITION, &[&start, &end]))
            }
            RowSelection::OfCustomer(id) => {
                let forms = list_id_forms(id.as_bytes()).collect_vec();
                scan(
                    &build_id_predicate(orders::CUSTOMER_ID, forms.len()),
                    &forms.iter().map(|form| form as _).collect_vec(),
                )
            }
            RowSelection::OfOrders(ids) => match self.find_dense_id_range(ids)? {
                Some([min, max]) => scan(ID_RANGE_CONDITION, &[&min, &max]),
                None => {
                    // rusqlite binds an array only by value, so it cannot go through `scan`.
                    let forms = Rc::new(ids.iter().flat_map(|id| list_id_forms(id)).collect_vec());
                    self.scan_columns(columns, ID_LIST_CONDITION, (forms,), &mut visit)
                }
            },
            // An integer column converts these spellings when they are stored.
            RowSelection::NearOrders(_)
                if self.get_schema().get_declared_type(order_items::ORDER_ID).contains("INT") =>
            {
                Ok(())
            }
            RowSelection::NearOrders(ids) => match self.find_dense_id_range(ids)? {
                Some([min, max]) => zip(list_misspellings(min), list_misspellings(max))
                    .filter(|(misspelled_min, _)| !misspelled_min.starts_with(min))
                    .chain([(max.to_owned(), format!("{max}/"))])
                    .try_for_each(|(min, max)| scan(ID_RANGE_CONDITION, &[&min, &max])),
                None => {
                    let ids = ids.iter().filter_map(|id| str::from_utf8(id).ok());
                    let misspellings =
                        ids.flat_map(|id| list_misspellings(id).into_iter().filter(move |other| other != id));
                    let forms = Rc::new(misspellings.map(Value::Text).collect_vec());
                    self.scan_columns(columns, ID_LIST_CONDITION, (forms,), &mut visit)
                }
            },
        }
    }
}

impl ReadTransaction<'_> {
    /// Returns the least and greatest of `ids` if few other orders' lines lie between them. Ids mostly grow with time,
    /// and an index range scan is much faster than a seek for each id.
    fn find_dense_id_range<'i>(&self, ids: &[&'i [u8]]) -> Result<Option<[&'i str; 2]>, SqliteError> {
        let (schema, bounds) = (self.get_schema(), ids.iter().minmax().into_option());
        let Some((Ok(min), Ok(max))) = bounds.map(|(min, max)| (str::from_utf8(min), str::from_utf8(max))) else {
            return Ok(None);
        };
        let overflow_query = format!(
            "SELECT 1 FROM order_items WHERE {ID_RANGE_CONDITION} LIMIT 1 OFFSET {}",
            ids.len() * MAX_LINES_PER_ORDER_IN_RANGE
        );
        let is_dense = schema.has_text_affinity(self.connection, order_items::ORDER_ID)?
            && schema.can_seek(self.connection, Table::OrderItems, ID_RANGE_CONDITION)?
            && !self.connection.prepare(&overflow_query)?.exists([min, max])?;
        Ok(is_dense.then_some([min, max]))
    }
}

/// Returns the usual misspellings of an id. Each of them keeps the order of two ids, or extends the id.
fn list_misspellings(id: &str) -> [String; 5] {
    let decimal = if id.bytes().all(|byte| byte.is_ascii_digit()) { format!("{id}.0") } else { id.to_owned() };
    [id.to_lowercase(), id.to_uppercase(), format!(" {id}"), format!("{id} "), decimal]
}
