//! The constraints of `orders` and `order_items` that can be checked without writing.

use itertools::Itertools;

use super::foreign_keys::KEYS_TO_ORDERS;
use super::writer::Writer;
use crate::error::Result;
use crate::model::column::{Column, order_items, orders};
use crate::types::table::Table;

const COLUMNS_SQL: &str =
    r#"SELECT name, pk > 0, "notnull" AND dflt_value IS NULL FROM pragma_table_xinfo(?1) WHERE NOT hidden"#;
/// An indexed expression has no name, so its key matches no saved column and is not checked.
const UNIQUE_KEYS_SQL: &str = r#"
    SELECT list.name, coalesce(info.name, ''), info.coll
    FROM pragma_index_list(?1) AS list, pragma_index_xinfo(list.name) AS info
    WHERE list."unique" AND NOT list.partial AND info.key"#;

pub struct KeyColumn {
    pub name: String,
    pub collation: String,
}

/// One column of a foreign key from `orders` or `order_items` to either of them.
pub struct Reference {
    pub table: Table,
    pub column: String,
    pub parent_column: String,
}

pub struct Constraints {
    pub table: Table,
    pub columns: Vec<String>,
    /// `NOT NULL` without a default.
    pub required_columns: Vec<String>,
    pub unique_keys: Vec<Vec<KeyColumn>>,
    /// The foreign keys that refer to this table, except through `order_id`.
    pub references: Vec<Reference>,
    single_primary_key: Option<String>,
}

impl Constraints {
    pub fn read_table(writer: &Writer, table: Table) -> Result<Self> {
        let columns: Vec<(String, bool, bool)> = writer.query(COLUMNS_SQL, [table.name()], |row| row.try_into())?;
        let primary_key = columns.iter().filter(|column| column.1).map(|column| column.0.clone());
        let single_primary_key = primary_key.exactly_one().ok();

        let key_columns: Vec<(String, KeyColumn)> = writer.query(UNIQUE_KEYS_SQL, [table.name()], |row| {
            Ok((row.get(0)?, KeyColumn { name: row.get(1)?, collation: row.get(2)? }))
        })?;
        // An INTEGER PRIMARY KEY is the rowid, and has no index.
        let rowid_key = single_primary_key.clone().map(|name| vec![KeyColumn { name, collation: "BINARY".into() }]);
        let indexed_keys = key_columns.into_iter().into_group_map().into_iter().sorted_by(|a, b| a.0.cmp(&b.0));

        let foreign_keys: Vec<(String, i64, String, String, String)> =
            writer.query(KEYS_TO_ORDERS, [], |row| row.try_into())?;
        let references = foreign_keys.into_iter().filter_map(|(child, _, parent, column, parent_column)| {
            let child =
                [Table::Orders, Table::OrderItems].into_iter().find(|it| it.name().eq_ignore_ascii_case(&child))?;
            (table.name().eq_ignore_ascii_case(&parent) && !orders::ORDER_ID.name.eq_ignore_ascii_case(&column))
                .then_some(Reference { table: child, column, parent_column })
        });
        Ok(Self {
            table,
            required_columns: columns.iter().filter(|column| column.2).map(|column| column.0.clone()).collect(),
            columns: columns.into_iter().map(|column| column.0).collect(),
            unique_keys: rowid_key.into_iter().chain(indexed_keys.map(|(_, key)| key)).collect(),
            references: references.collect(),
            single_primary_key,
        })
    }

    /// Returns the column of `key` that only identifies a row, and so may get another value: `order_item_id`, or a
    /// primary key that is none of the catalogue's columns.
    pub fn find_surrogate_column<'a>(&self, key: &'a [KeyColumn]) -> Option<&'a str> {
        key.iter().map(|column| column.name.as_str()).find(|&name| {
            match Column::list_built_in(self.table).iter().find(|column| column.name.eq_ignore_ascii_case(name)) {
                Some(&column) => column == order_items::ORDER_ITEM_ID,
                None => self.single_primary_key.as_deref() == Some(name),
            }
        })
    }

    /// Returns the columns that hold a reference to `column`.
    pub fn find_references<'a>(&'a self, column: &'a str) -> impl Iterator<Item = &'a Reference> {
        self.references.iter().filter(move |reference| reference.parent_column.eq_ignore_ascii_case(column))
    }
}
