//! How the model's tables and columns are stored in one database, and how they are joined.

use itertools::Itertools;

use super::ast::{Alias, JoinKind, Select, SqlExpr, SqlType, TableRef};
use super::dialect::SqlDialect;
use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, is_personal_column_name, order_items, orders};
use crate::types::table::Table;

/// Each column that refers to the key of another table, with that table.
pub const FOREIGN_KEYS: [(Column, Table); 3] = [
    (orders::CUSTOMER_ID, Table::Customers),
    (order_items::ORDER_ID, Table::Orders),
    (order_items::PRODUCT_ID, Table::Products),
];

/// A table, view or mapping as the engine describes it.
#[derive(Default)]
pub struct Relation {
    /// A qualified name, or a mapping in parentheses.
    pub sql: String,
    pub columns: Vec<SourceColumn>,
    /// Whether the engine itself rules out two rows with one identity.
    pub has_unique_key: bool,
    /// Whether rows may be read in an order that the indexed columns do not explain, as those of a view may.
    pub has_opaque_order: bool,
}

/// A column of a `Relation`.
pub struct SourceColumn {
    pub name: String,
    pub sql_type: SqlType,
    pub is_readable: bool,
    pub is_indexed: bool,
}

/// The four tables of one database.
pub struct Schema {
    pub columns: AvailableColumns,
    pub dialect: &'static dyn SqlDialect,
    pub shop: ShopConfig,
    /// The config with which result cells are parsed: their times are in shop time already.
    pub result_config: ShopConfig,
    relations: Vec<Relation>,
}

/// Returns a mapping as the SQL of a `Relation`. It is on lines of its own, as it may end in a comment.
pub fn parenthesize_mapping(mapping: &str) -> String {
    format!("(\n{mapping}\n)")
}

fn get_alias(table: Table) -> Alias {
    match table {
        Table::Customers => "c",
        Table::Products => "p",
        Table::Orders => "o",
        Table::OrderItems => "i",
    }
}

impl Schema {
    /// Takes a relation for each of `Table::ALL`. Fails if they do not fit the model or its declarations.
    pub fn new(
        model: &SemanticModel,
        dialect: &'static dyn SqlDialect,
        relations: Vec<Option<Relation>>,
    ) -> Result<Self> {
        let mut columns = AvailableColumns::new(false);
        for (&table, relation) in Table::ALL.iter().zip(&relations) {
            // A personal column that the account cannot read exists all the same, and is null.
            let exists = |column: &&SourceColumn| column.is_readable || is_personal_column_name(&column.name);
            let names =
                relation.as_ref().map(|it| it.columns.iter().filter(exists).map(|it| it.name.as_str()).collect_vec());
            model.add_source_table(&mut columns, table, names.as_deref())?;
        }
        let schema = Self {
            columns,
            dialect,
            shop: model.shop.clone(),
            result_config: model.shop.with_stored_timezone(None),
            relations: relations.into_iter().map(Option::unwrap_or_default).collect(),
        };
        let is_mistyped = |column: Column| {
            let sql_type = schema.get_type(column);
            column.is_numeric()
                && matches!(sql_type, SqlType::Boolean | SqlType::Date | SqlType::Civil | SqlType::Instant)
        };
        match model.get_declared_columns().iter().find(|(_, column)| is_mistyped(*column)) {
            None => Ok(schema),
            Some((key, column)) => Err(ToolError::new(
                ErrorCode::DatabaseUnavailable,
                format!(
                    "{key} names {column}, which is of type {} and not a number. Ask the operator to name a column \
                     of numbers, or to cast it in [tables].",
                    dialect.get_type_name(schema.get_type(*column))
                ),
            )),
        }
    }

    /// Returns the relation that stores `table`. It has no columns if there is none.
    pub fn get_relation(&self, table: Table) -> &Relation {
        &self.relations[table as usize]
    }

    /// Returns how `column` is stored, if it exists for the model.
    pub fn find_source_column(&self, column: Column) -> Option<&SourceColumn> {
        let mut candidates = self.get_relation(column.table).columns.iter();
        candidates.find(|source| source.name.eq_ignore_ascii_case(column.name)).filter(|_| self.columns.has(column))
    }

    /// Returns whether the order in which the rows of `table` are read could reveal a hidden column.
    pub fn may_leak_through_order(&self, table: Table) -> bool {
        let (relation, exposed) = (self.get_relation(table), self.columns.list_exposed(table));
        let is_exposed = |name: &str| exposed.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        relation.has_opaque_order || relation.columns.iter().any(|it| it.is_indexed && !is_exposed(&it.name))
    }

    /// Returns the stored type of `column`, or `Text` if it is absent.
    pub fn get_type(&self, column: Column) -> SqlType {
        self.find_source_column(column).map_or(SqlType::Text, |source| source.sql_type)
    }

    /// Returns `column` as it is stored, or null if it is absent or cannot be read.
    pub fn build_stored(&self, column: Column) -> SqlExpr {
        let source = self.find_source_column(column).filter(|source| source.is_readable);
        source.map_or(SqlExpr::Null, |source| SqlExpr::Column(get_alias(column.table), source.name.clone()))
    }

    /// Returns `column` as text. A boolean is `1` or `0`, as in SQLite.
    pub fn build_text(&self, column: Column) -> SqlExpr {
        let stored = self.build_stored(column);
        match self.get_type(column) {
            SqlType::Text => stored,
            SqlType::Boolean => SqlExpr::case([(stored.clone(), "1".into()), (!stored, "0".into())], SqlExpr::Null),
            _ => stored.cast(SqlType::Text),
        }
    }

    /// Returns a `SELECT` of no columns from `table`.
    pub fn select_from(&self, table: Table) -> Select {
        Select::new(self.build_table_ref(table))
    }

    /// Returns the two sides of a join. They have no cast, so that an index applies, unless their types differ.
    pub fn build_join_keys(&self, columns: [Column; 2]) -> [SqlExpr; 2] {
        let has_same_type = self.get_type(columns[0]) == self.get_type(columns[1]);
        columns.map(|column| if has_same_type { self.build_stored(column) } else { self.build_text(column) })
    }

    /// Returns `orders.order_id` and `order_items.order_id` as they are joined.
    pub fn build_order_keys(&self) -> [SqlExpr; 2] {
        self.build_join_keys([orders::ORDER_ID, order_items::ORDER_ID])
    }

    /// Joins `table` on its key being equal to `column`.
    pub fn join_table(&self, select: &mut Select, kind: JoinKind, column: Column, table: Table) {
        let [left, right] = self.build_join_keys([column, Column::get_key(table)]);
        select.add_join(kind, self.build_table_ref(table), left.infix("=", right));
    }

    /// Joins each table that `select` reads through a foreign key.
    pub fn join_referenced_tables(&self, select: &mut Select) {
        for (column, table) in FOREIGN_KEYS {
            if select.needs_join(get_alias(table)) {
                self.join_table(select, JoinKind::Left, column, table);
            }
        }
    }

    fn build_table_ref(&self, table: Table) -> TableRef {
        TableRef::Relation(self.get_relation(table).sql.clone(), get_alias(table))
    }
}
