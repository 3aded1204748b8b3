//! Finds the model's tables and columns in a database, and what its indexes can do.

use itertools::Itertools;
use rusqlite::types::Value;
use rusqlite::{Connection, Row, Statement};

use super::errors::SqliteError;
use super::imported::IMPORT_APPLICATION_ID;
use crate::config::{Mapping, TypeNames};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::Column;
use crate::model::{SemanticModel, add_preset_suggestion, build_schema_error};
use crate::types::table::{DEMO_APPLICATION_ID, Table};

const TYPE_NAMES: TypeNames = TypeNames { decimal: "REAL", text: "TEXT" };

pub struct Schema {
    pub columns: AvailableColumns,
    relations: [Relation; 4],
}

#[derive(Default)]
struct Relation {
    /// A table's name, or a mapping in parentheses.
    sql: String,
    /// Each column's name and its declared type in upper case.
    columns: Vec<(String, String)>,
}

impl Schema {
    pub(super) fn read(connection: &Connection, model: &SemanticModel) -> Result<Self, SqliteError> {
        Self::resolve_tables(connection, model).map_err(|error| match (error, list_table_names(connection)) {
            (SqliteError::Tool(error), Ok(names)) => add_preset_suggestion(error, model, &names).into(),
            (error, _) => error,
        })
    }

    fn resolve_tables(connection: &Connection, model: &SemanticModel) -> Result<Self, SqliteError> {
        let has_row =
            |select: &str| prepare_mapping(connection, Table::Orders, select)?.exists([]).map_err(SqliteError::from);
        let application_id: i32 = connection.pragma_query_value(None, "application_id", |row| row.get(0))?;
        let columns = AvailableColumns::new([IMPORT_APPLICATION_ID, DEMO_APPLICATION_ID].contains(&application_id));
        let mut schema = Self { columns, relations: Default::default() };
        schema.columns.is_imported = application_id == IMPORT_APPLICATION_ID;
        let mut table_lookup = connection
            .prepare("SELECT 1 FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ?1 COLLATE NOCASE")?;
        for (&table, mapping) in Table::ALL.iter().zip(model.mappings.resolve(TYPE_NAMES, has_row)?) {
            let sql = match mapping.as_ref().map(Mapping::to_select) {
                // The line breaks keep a trailing comment in the mapping from hiding the parenthesis.
                Some(select) => Some(format!("(\n{select}\n)")),
                None => table_lookup.exists([table.name()])?.then(|| table.name().to_owned()),
            };
            let relation = sql.map(|sql| Relation::read(connection, table, sql)).transpose()?;
            let names =
                relation.as_ref().map(|relation| relation.columns.iter().map(|(name, _)| name.as_str()).collect_vec());
            model.add_source_table(&mut schema.columns, table, names.as_deref())?;
            schema.relations[table as usize] = relation.unwrap_or_default();
        }
        Ok(schema)
    }

    /// Returns the SQL that follows `FROM` in a query on `table`.
    pub fn get_relation(&self, table: Table) -> &str {
        &self.relations[table as usize].sql
    }

    /// Returns a SELECT of `columns`, which are stored in one table.
    pub fn build_select(&self, columns: &[Column]) -> String {
        format!("SELECT {} FROM {}", format_column_list(columns), self.get_relation(columns[0].table))
    }

    /// Returns the names of all the columns of `table`, whether or not they exist for the model.
    pub fn list_column_names(&self, table: Table) -> Vec<&str> {
        self.relations[table as usize].columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Returns the type of `column` in upper case, which is empty if it has none.
    pub fn get_declared_type(&self, column: Column) -> &str {
        let mut columns = self.relations[column.table as usize].columns.iter();
        columns.find(|(name, _)| name.eq_ignore_ascii_case(column.name)).map_or("", |(_, declared_type)| declared_type)
    }

    /// Returns whether `column` stores numbers as text too, and sorts its text as Rust does.
    pub fn has_text_affinity(&self, connection: &Connection, column: Column) -> rusqlite::Result<bool> {
        let declared_type = self.get_declared_type(column);
        Ok(!declared_type.contains("INT")
            && ["CHAR", "CLOB", "TEXT"].iter().any(|name| declared_type.contains(name))
            && self.get_relation(column.table) == column.table.name()
            && connection.pragma_query_value(None, "encoding", |row| row.get::<_, String>(0))? == "UTF-8")
    }

    /// Returns whether a constraint rules out two rows of `table` with the same identity.
    pub fn has_unique_key(&self, connection: &Connection, table: Table) -> rusqlite::Result<bool> {
        let identity = Column::list_identity(table);
        if !identity.iter().all(|&column| self.has_type_affinity(column)) {
            return Ok(false);
        }
        let list_names = |pragma: &str, subject: &str, predicate: fn(&Row) -> rusqlite::Result<bool>| {
            let mut names = Vec::new();
            connection.pragma(None, pragma, subject, |row| {
                names.extend(predicate(row)?.then_some(row.get::<_, Option<String>>("name")?.unwrap_or_default()));
                Ok(())
            })?;
            Ok::<_, rusqlite::Error>(names)
        };
        let mut keys = vec![list_names("table_info", table.name(), |column| Ok(column.get::<_, i64>("pk")? > 0))?];
        for index in list_names("index_list", table.name(), |index| {
            Ok(index.get("unique")? && !index.get::<_, bool>("partial")?)
        })? {
            keys.push(list_names("index_info", &index, |_| Ok(true))?);
        }
        let is_in_identity = |name: &String| identity.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        Ok(keys.iter().any(|key| !key.is_empty() && key.iter().all(is_in_identity)))
    }

    /// Returns whether SQLite can evaluate `condition` through an index. It depends on the wording of the bundled
    /// version's query plans, and a wrong answer costs only time.
    pub fn can_seek(&self, connection: &Connection, table: Table, condition: &str) -> rusqlite::Result<bool> {
        let mut explain = connection
            .prepare(&format!("EXPLAIN QUERY PLAN SELECT 1 FROM {} WHERE {condition}", self.get_relation(table)))?;
        let steps: Vec<String> = explain.raw_query().mapped(|step| step.get(3)).try_collect()?;
        Ok(steps
            .iter()
            .all(|step| !["SCAN ", "AUTOMATIC", "TEMP B-TREE", "MATERIALIZE"].iter().any(|slow| step.contains(slow))))
    }

    /// Returns whether `column` converts ids to one type. Otherwise `7` and `'7'` may both occur, and are one id.
    fn has_type_affinity(&self, column: Column) -> bool {
        let declared_type = self.get_declared_type(column);
        !self.get_relation(column.table).starts_with('(')
            && !["", "ANY"].contains(&declared_type)
            && !declared_type.contains("BLOB")
    }
}

impl Relation {
    fn read(connection: &Connection, table: Table, sql: String) -> Result<Self, SqliteError> {
        let statement = prepare_mapping(connection, table, &format!("SELECT * FROM {sql}"))?;
        let columns = statement
            .columns()
            .map(|column| (column.name().to_owned(), column.decl_type().unwrap_or_default().to_uppercase()));
        Ok(Self { columns: columns.collect(), sql })
    }
}

fn prepare_mapping<'a>(connection: &'a Connection, table: Table, select: &str) -> Result<Statement<'a>, SqliteError> {
    connection.prepare(select).map_err(|error| {
        let cause = match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        };
        build_schema_error(&format!("the SELECT for `{}` does not run", table.name()))
            .with_operator_detail(cause)
            .into()
    })
}

pub fn list_table_names(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1";
    connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

/// Returns the quoted names of `columns`, since a declared one may be a keyword.
pub fn format_column_list(columns: &[Column]) -> String {
    columns.iter().flat_map(|column| [",\"", column.name, "\""]).collect::<String>().split_off(1)
}

/// Returns the values as which an id may be stored: its text, and the number that it spells if it is one.
pub fn list_id_forms(id: &[u8]) -> impl Iterator<Item = Value> + use<> {
    let text = String::from_utf8_lossy(id).into_owned();
    let number = text.parse::<i64>().ok().filter(|number| number.to_string() == text);
    std::iter::once(Value::Text(text)).chain(number.map(Value::Integer))
}

/// Returns the condition that takes the result of `list_id_forms` as its parameters.
pub fn build_id_predicate(column: Column, form_count: usize) -> String {
    format!("{} {}", column.name, if form_count == 1 { "= ?1" } else { "IN (?1, ?2)" })
}
