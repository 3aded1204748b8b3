//! Finds the model's tables and columns in a database, and builds the SELECTs that read them.

use itertools::Itertools;

use super::mapping_check::{check_mapping, contains_word};
use super::session::Session;
use crate::backend::context::QueryContext;
use crate::config::{Mapping, TypeNames};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Column;
use crate::model::{SemanticModel, add_preset_suggestion};
use crate::types::table::Table;

const TYPE_NAMES: TypeNames = TypeNames { decimal: "DECIMAL(26,8)", text: "CHAR" };
/// Each table, and whether its engine lacks transactions. A view has no engine.
const TABLES_SQL: &str = "SELECT t.table_name, coalesce(e.transactions = 'NO', 0) FROM information_schema.tables t
    LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE t.table_schema = DATABASE() ORDER BY 1";
/// Unlike `SELECT *`, it works for an account that may read only some columns.
const COLUMNS_SQL: &str =
    "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE()
    AND table_name IN ('customers', 'products', 'orders', 'order_items') ORDER BY ordinal_position";
pub struct Schema {
    pub columns: AvailableColumns,
    pub table_names: Vec<String>,
    /// By table. Without a mapping, a table is read under its own name.
    pub mappings: [Option<Mapping>; 4],
    /// By table: every column that the source has.
    pub column_names: [Vec<String>; 4],
}

impl Schema {
    pub fn read(session: &mut Session, model: &SemanticModel, context: &QueryContext) -> Result<Self> {
        let tables: Vec<(String, bool)> = session.fetch_rows(TABLES_SQL, context)?;
        let table_names = tables.iter().map(|(name, _)| name.clone()).collect_vec();
        let schema = Self::resolve_tables(session, model, table_names.clone(), context)
            .map_err(|error| add_preset_suggestion(error, model, &table_names))?;
        for table in schema.columns.iter_tables() {
            let sql = schema.mappings[table as usize].as_ref().map_or(table.name().to_owned(), Mapping::to_select);

            if let Some((name, _)) =
                tables.iter().find(|(name, lacks_transactions)| *lacks_transactions && contains_word(&sql, name))
            {
                let problem = format!(
                    "Reading the table {name} would block the shop's writes, because its engine has no transactions. Ask the operator to run ALTER TABLE {name} ENGINE = InnoDB."
                );
                return Err(ToolError::new(ErrorCode::DatabaseUnavailable, problem));
            }
        }
        Ok(schema)
    }

    fn resolve_tables(
        session: &mut Session,
        model: &SemanticModel,
        table_names: Vec<String>,
        context: &QueryContext,
    ) -> Result<Self> {
        let has_row =
            |select: &str| session.fetch_rows::<mysql_async::Row>(select, context).map(|rows| !rows.is_empty());
        let (mappings, columns) = (model.mappings.resolve(TYPE_NAMES, has_row)?, AvailableColumns::new(false));
        let mut schema = Self { columns, table_names, mappings, column_names: Default::default() };
        let base_columns: Vec<(String, String)> = session.fetch_rows(COLUMNS_SQL, context)?;
        for &table in Table::ALL {
            let names = match &schema.mappings[table as usize] {
                None => {
                    base_columns.iter().filter(|(own, _)| own == table.name()).map(|(_, name)| name.clone()).collect()
                }
                Some(Mapping::Preset(preset)) => preset.columns.keys().cloned().collect(),
                Some(Mapping::Select(select)) => {
                    check_mapping(session, table, select, context)?;
                    let columns = session.describe_select(&format!("SELECT * FROM (\n{select}\n) AS t"), context)?;
                    columns.iter().map(|column| column.name_str().into_owned()).collect_vec()
                }
            };
            let borrowed = names.iter().map(String::as_str).collect_vec();
            model.add_source_table(&mut schema.columns, table, Some(&borrowed[..]).filter(|it| !it.is_empty()))?;
            schema.column_names[table as usize] = names;
            if model.mappings.is_from_preset(table) {
                let columns = schema.columns.iter_stored(table).filter(|column| !column.is_personal()).collect_vec();
                session.describe_select(&schema.build_select(&columns, 0), context)?;
            }
        }
        Ok(schema)
    }

    /// Returns a SELECT of `columns`, which are of one table. With a `key_count`, it takes that many values of the first.
    pub fn build_select(&self, columns: &[Column], key_count: usize) -> String {
        let table = columns[0].table;
        let quoted = || columns.iter().map(|column| format!("`{}`", column.name)).collect_vec();
        let (expressions, from, condition) = match &self.mappings[table as usize] {
            None => (quoted(), table.name().to_owned(), None),
            // The line breaks keep a trailing comment in the mapping from hiding the parenthesis.
            Some(Mapping::Select(select)) => (quoted(), format!("(\n{select}\n) AS t"), None),
            Some(Mapping::Preset(preset)) => {
                let expressions = columns.iter().map(|column| preset.columns[column.name].clone());
                (expressions.collect(), preset.from.clone(), preset.condition.as_ref())
            }
        };
        let key_condition =
            (key_count > 0).then(|| format!("({}) IN (?{})", expressions[0], ", ?".repeat(key_count - 1)));
        let condition = condition.into_iter().chain(&key_condition).map(|it| format!("({it})")).join(" AND ");
        format!(
            "SELECT {} FROM {from}{}{condition}",
            expressions.join(", "),
            if condition.is_empty() { "" } else { " WHERE " }
        )
    }
}
