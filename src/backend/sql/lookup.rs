//! Finds rows and ids by key.

use itertools::Itertools;

use super::ast::{SqlExpr, SqlType};
use super::batch::Batch;
use super::reader::SourceReader;
use crate::backend::order::KeyLookup;
use crate::config::ShopConfig;
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::Cell;
use crate::model::column::{Column, DataType, orders};
use crate::query::labels::list_id_spellings;
use crate::types::pseudonym::{CONTACT_PATTERN, has_pseudonym};
use crate::types::table::Table;

/// Two similar ids already make a lookup ambiguous. The rest are for the error message.
const MAX_SIMILAR_IDS: usize = 9;

impl SourceReader<'_> {
    /// Returns the values of `column` that have `id` as their pseudonym, or differ from it at most in case or a
    /// leading `#`.
    pub fn find_similar_ids(&self, column: Column, id: &str) -> Result<Vec<String>> {
        if has_pseudonym(id) {
            let mut values = self.find_contact_details(column, None)?;
            values.retain(|value| self.schema.shop.pseudonymizer.matches_pseudonym(value, id));
            return Ok(values);
        }
        let spellings = list_id_spellings(id).map(|spelling| SqlExpr::Parameter(spelling).pass_to("LOWER"));
        let is_similar = self.schema.build_text(column).pass_to("LOWER").test_in(spellings);
        self.find_distinct_values(column, is_similar, Some(MAX_SIMILAR_IDS))
    }

    /// Returns the distinct values of `column` that hold an e-mail address or a phone number.
    pub fn find_contact_details(&self, column: Column, limit: Option<usize>) -> Result<Vec<String>> {
        let has_details = self.schema.dialect.build_regex_match(self.schema.build_text(column), CONTACT_PATTERN);
        self.find_distinct_values(column, has_details, limit)
    }

    /// Returns the distinct values of `column` in the rows for which `condition` holds.
    pub fn find_distinct_values(
        &self,
        column: Column,
        condition: SqlExpr,
        limit: Option<usize>,
    ) -> Result<Vec<String>> {
        let mut select = self.schema.select_from(column.table);
        select.add_group(self.schema.build_text(column));
        select.add_condition(condition);
        select.limit = limit;
        self.fetch_texts(select, self.schema.build_text(column))
    }
}

impl KeyLookup for SourceReader<'_> {
    type Error = ToolError;

    fn get_columns(&self) -> &AvailableColumns {
        &self.schema.columns
    }

    fn get_shop_config(&self) -> &ShopConfig {
        &self.schema.result_config
    }

    fn visit_rows(
        &self,
        table: Table,
        keys: &[&str],
        columns: &[Column],
        visit: &mut dyn FnMut(&[Cell]) -> Result<()>,
    ) -> Result<()> {
        let schema = &*self.schema;
        let build_value = |column: Column| match column.data_type {
            // An invalid time must not pass for a blank one.
            DataType::Time => SqlExpr::coalesce([
                schema.build_time(column).cast(SqlType::Text),
                schema.build_present_predicate(column).then("invalid"),
            ]),
            DataType::Money | DataType::Number => schema.build_number_text(column),
            DataType::Id | DataType::Label | DataType::Flag => schema.build_text(column),
        };
        let (mut select, mut batch) = (schema.select_from(table), Batch::default());
        let fields = columns.iter().map(|&column| select.add_column(build_value(column))).collect_vec();
        select.add_condition(schema.build_id_predicate(Column::get_key(table), keys));
        let select = batch.add_select(select);
        let result = self.run_batch(&batch)?;
        result.iter_rows(select).try_for_each(|row| visit(&fields.iter().map(|&it| row.get_cell(it)).collect_vec()))
    }

    fn find_similar_order_ids(&self, id: &str) -> Result<Vec<String>> {
        self.find_similar_ids(orders::ORDER_ID, id)
    }
}
