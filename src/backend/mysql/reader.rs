//! Reads rows within one transaction: whole tables for the column store, and single rows for `get_order`.

use std::cell::RefCell;

use itertools::Itertools;
use mysql_async::Value;

use super::row::MysqlRow;
use super::schema::Schema;
use super::session::Session;
use crate::backend::context::QueryContext;
use crate::backend::order::KeyLookup;
use crate::backend::row_source::{RowReader, RowSelection, SourceRow};
use crate::config::ShopConfig;
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::Cell;
use crate::model::column::{Column, orders};
use crate::query::labels::list_id_spellings;
use crate::types::pseudonym::has_pseudonym;
use crate::types::table::Table;

/// Everything that is read through it comes from one state of the data.
pub struct MysqlReader<'t> {
    pub session: RefCell<&'t mut Session>,
    pub schema: &'t Schema,
    pub shop: &'t ShopConfig,
    pub context: &'t QueryContext,
}

impl RowReader for MysqlReader<'_> {
    type Error = ToolError;
    type Row<'r> = MysqlRow;

    fn get_columns(&self) -> &AvailableColumns {
        &self.schema.columns
    }

    fn list_column_names(&self, table: Table) -> Vec<&str> {
        self.schema.column_names[table as usize].iter().map(String::as_str).collect()
    }

    fn list_other_tables(&self) -> Result<Vec<String>> {
        let served = self.schema.columns.iter_tables().filter(|&table| self.schema.mappings[table as usize].is_none());
        let served = served.map(Table::name).collect_vec();
        Ok(self.schema.table_names.iter().filter(|name| !served.contains(&name.as_str())).cloned().collect())
    }

    fn count_orders(&self) -> Result<u64> {
        let select = format!("SELECT count(*) FROM ({}) AS q", self.schema.build_select(&[orders::ORDER_ID], 0));
        Ok(self.session.borrow_mut().fetch_rows::<u64>(&select, self.context)?.into_iter().sum())
    }

    /// A table is read whole, because the snapshot serves many calls.
    fn scan_rows(
        &self,
        columns: &[Column],
        selection: RowSelection,
        visit: impl FnMut(&MysqlRow) -> Result<()>,
    ) -> Result<()> {
        let limit = match selection {
            // The scan before it has visited every line.
            RowSelection::NearOrders(_) => return Ok(()),
            RowSelection::First(row_count) => format!(" LIMIT {row_count}"),
            _ => String::new(),
        };
        self.session.borrow_mut().visit_rows(
            &(self.schema.build_select(columns, 0) + &limit),
            Vec::new(),
            self.context,
            visit,
        )
    }
}

impl KeyLookup for MysqlReader<'_> {
    type Error = ToolError;

    fn get_columns(&self) -> &AvailableColumns {
        &self.schema.columns
    }

    fn get_shop_config(&self) -> &ShopConfig {
        self.shop
    }

    fn visit_rows(
        &self,
        _: Table,
        keys: &[&str],
        columns: &[Column],
        visit: &mut dyn FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let mut session = self.session.borrow_mut();
        let key_column = session.describe_select(&self.schema.build_select(&columns[..1], 0), self.context)?;
        // MySQL would compare text with a numeric key as a float, and warn about text that is no number.
        let is_numeric = key_column.iter().all(|column| column.column_type().is_numeric_type());
        let to_value = |key: &&str| match is_numeric {
            true => key.parse().map(Value::Int).or_else(|_| key.parse().map(Value::UInt)).ok(),
            false => Some(key.into()),
        };
        let values = keys.iter().filter_map(to_value).collect_vec();
        if values.is_empty() {
            return Ok(());
        }
        session.visit_rows(&self.schema.build_select(columns, values.len()), values, self.context, |row| {
            visit(&(0..columns.len()).map(|index| row.get_cell(index)).collect_vec())
        })
    }

    fn find_similar_order_ids(&self, id: &str) -> Result<Vec<String>> {
        let (spellings, mut ids) = (list_id_spellings(id), Vec::new());
        let is_similar = |stored: &String| {
            spellings.iter().any(|it| it.eq_ignore_ascii_case(stored))
                || self.shop.pseudonymizer.matches_pseudonym(stored, id)
        };
        let mut add_id = |cell: Cell| {
            ids.extend(cell.to_text().filter(is_similar));
            Ok(())
        };
        if has_pseudonym(id) {
            self.scan_rows(&[orders::ORDER_ID], RowSelection::All, |row| add_id(row.get_cell(0)))?;
        } else {
            // Most collations ignore case. For the others, these are the usual spellings.
            let keys = spellings.iter().flat_map(|it| [it.clone(), it.to_uppercase(), it.to_lowercase()]).collect_vec();
            let keys = keys.iter().map(String::as_str).unique().collect_vec();
            self.visit_rows(Table::Orders, &keys, &[orders::ORDER_ID], &mut |cells| add_id(cells[0]))?;
        }
        Ok(ids)
    }
}
