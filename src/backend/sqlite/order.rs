//! Finds the rows of one order.

use itertools::Itertools;
use rusqlite::params_from_iter;

use super::errors::SqliteError;
use super::schema::{build_id_predicate, list_id_forms};
use super::transaction::ReadTransaction;
use crate::backend::order::KeyLookup;
use crate::backend::row_source::SourceRow;
use crate::config::ShopConfig;
use crate::error::Result;
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::Cell;
use crate::model::column::{Column, orders};
use crate::query::labels::list_id_spellings;
use crate::types::pseudonym::has_pseudonym;
use crate::types::table::Table;

impl KeyLookup for ReadTransaction<'_> {
    type Error = SqliteError;

    fn get_columns(&self) -> &AvailableColumns {
        &self.get_schema().columns
    }

    fn get_shop_config(&self) -> &ShopConfig {
        &self.model.shop
    }

    fn visit_rows(
        &self,
        table: Table,
        keys: &[&str],
        columns: &[Column],
        visit: &mut dyn FnMut(&[Cell]) -> Result<()>,
    ) -> Result<(), SqliteError> {
        let select = self.get_schema().build_select(columns);
        let mut visit_key = |key: &&str| {
            let forms = list_id_forms(key.as_bytes()).collect_vec();
            let sql = format!("{select} WHERE {}", build_id_predicate(columns[0], forms.len()));
            self.query_rows(&sql, params_from_iter(&forms), |row| match row.get_cell(0).to_label() {
                // Otherwise a row that matches two keys loosely would be visited twice.
                Some(stored) if *stored == *key.as_bytes() => {
                    Ok(visit(&(0..columns.len()).map(|index| row.get_cell(index)).collect_vec())?)
                }
                _ => Ok(()),
            })
        };
        match table {
            Table::Customers => self.personal_column_access.grant_during(|| keys.iter().try_for_each(&mut visit_key)),
            _ => keys.iter().try_for_each(visit_key),
        }
    }

    fn find_similar_order_ids(&self, id: &str) -> Result<Vec<String>, SqliteError> {
        let (is_pseudonym, mut ids) = (has_pseudonym(id), Vec::new());
        let (condition, spellings) = match is_pseudonym {
            true => ("", Vec::new()),
            false => ("CAST(order_id AS TEXT) COLLATE NOCASE IN (?1, ?2)", list_id_spellings(id).to_vec()),
        };
        self.scan_columns(&[orders::ORDER_ID], condition, params_from_iter(spellings), |row| {
            ids.extend(
                row.get_cell(0)
                    .to_text()
                    .filter(|stored| !is_pseudonym || self.model.shop.pseudonymizer.matches_pseudonym(stored, id)),
            );
            Ok::<_, SqliteError>(())
        })?;
        Ok(ids)
    }
}
