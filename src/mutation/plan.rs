//! Works out, without writing, how an undo record applies to the tables as they are now.

use std::fmt;

use itertools::Itertools;
use rusqlite::params_from_iter;

use super::constraints::{Constraints, KeyColumn};
use super::image::{Exact, Image};
use super::imported_ids::update_imported_ids;
use super::undo::{Edit, Record};
use super::writer::{Writer, quote};
use crate::error::Result;
use crate::model::column::orders;
use crate::types::table::Table;

pub enum RestorePlan {
    Insert {
        image: Image,
        key_changes: Vec<KeyChange>,
    },
    ResetStatus {
        image: Image,
    },
    /// The change never committed, or was undone just before a crash.
    AlreadyRestored,
    OrderIdTaken,
    OrderModified,
    /// The constraint that the saved rows would violate.
    Conflict(String),
}

pub struct KeyChange {
    table: Table,
    column: String,
    old_value: Exact,
    new_value: Exact,
}

/// Plans to restore `record` as the order `order_id`, which need not be its original id.
pub fn plan_restore(writer: &Writer, record: &Record, order_id: &str) -> Result<RestorePlan> {
    let tables = [Constraints::read_table(writer, Table::Orders)?, Constraints::read_table(writer, Table::OrderItems)?];
    let saved = update_imported_ids(writer, record.before.clone(), &record.order_id)?;
    let saved = if order_id == record.order_id { saved } else { saved.with_order_id(order_id) };
    let current = writer.image(order_id)?;
    // An earlier restore may have given the rows new keys.
    let expected = remove_surrogate_columns(saved.clone(), &tables);
    Ok(match &record.edit {
        _ if current.holds(&expected) => RestorePlan::AlreadyRestored,
        Edit::Cancelled(status) if current.holds(&expected.with_status(status)) => {
            RestorePlan::ResetStatus { image: expected }
        }
        Edit::Cancelled(_) => RestorePlan::OrderModified,
        Edit::Deleted if current.row_counts() != [0, 0] => RestorePlan::OrderIdTaken,
        Edit::Deleted => plan_insert(writer, saved, &tables)?,
    })
}

fn remove_surrogate_columns(mut image: Image, tables: &[Constraints]) -> Image {
    for constraints in tables {
        for column in constraints.unique_keys.iter().filter_map(|key| constraints.find_surrogate_column(key)) {
            image.get_rows_mut(constraints.table).remove_column(column);
            for reference in constraints.find_references(column) {
                image.get_rows_mut(reference.table).remove_column(&reference.column);
            }
        }
    }
    image
}

fn plan_insert(writer: &Writer, mut image: Image, tables: &[Constraints]) -> Result<RestorePlan> {
    let mut key_changes = Vec::new();
    for constraints in tables {
        let table = constraints.table;
        if let Some(conflict) = find_column_conflict(&image, constraints) {
            return Ok(RestorePlan::Conflict(conflict));
        }
        for (key, row_index) in constraints.unique_keys.iter().cartesian_product(0..image.get_rows(table).rows.len()) {
            let rows = image.get_rows(table);
            let values: Option<Vec<_>> = key.iter().map(|column| rows.get_value(row_index, &column.name)).collect();
            if !values.map_or(Ok(false), |values| is_key_taken(writer, table, key, &values))? {
                continue;
            }
            let change = match constraints.find_surrogate_column(key) {
                Some(column) => generate_key(writer, &image, table, row_index, column)?,
                None => None,
            };
            let Some(change) = change else { return Ok(describe_key_conflict(table, key)) };
            image.get_rows_mut(table).set_value(row_index, &change.column, &change.new_value);
            for reference in constraints.find_references(&change.column) {
                image.get_rows_mut(reference.table).replace_values(
                    &reference.column,
                    &change.old_value,
                    &change.new_value,
                );
            }
            key_changes.push(change);
        }
    }
    Ok(RestorePlan::Insert { image, key_changes })
}

fn find_column_conflict(image: &Image, constraints: &Constraints) -> Option<String> {
    let (table, saved) = (constraints.table.name(), image.get_rows(constraints.table));
    let find_missing = |names: &[String], among: &[String]| {
        names.iter().find(|name| !among.iter().any(|other| other.eq_ignore_ascii_case(name))).cloned()
    };
    let dropped = find_missing(&saved.columns, &constraints.columns).map(|name| format!("{table}.{name} was dropped"));
    let added = find_missing(&constraints.required_columns, &saved.columns)
        .map(|name| format!("the new column {table}.{name} is NOT NULL without a default"));
    dropped.or(added).filter(|_| !saved.rows.is_empty())
}

fn describe_key_conflict(table: Table, key: &[KeyColumn]) -> RestorePlan {
    if key.iter().any(|column| orders::ORDER_ID.name.eq_ignore_ascii_case(&column.name)) {
        return RestorePlan::OrderIdTaken;
    }
    let columns = key.iter().map(|column| format!("{}.{}", table.name(), column.name)).join(", ");
    RestorePlan::Conflict(format!("another row has the same value in the UNIQUE key {columns}"))
}

fn is_key_taken(writer: &Writer, table: Table, key: &[KeyColumn], values: &[&Exact]) -> Result<bool> {
    let mut conditions =
        key.iter().map(|column| format!("{} = ? COLLATE {}", quote(&column.name), quote(&column.collation)));
    let sql = format!("SELECT 1 FROM {} WHERE {} LIMIT 1", table.name(), conditions.join(" AND "));
    Ok(!writer.query(&sql, params_from_iter(values), |_| Ok(()))?.is_empty())
}

/// An integer key becomes the next above all others, and a text key gets a suffix. Other types are not replaced.
fn generate_key(
    writer: &Writer,
    image: &Image,
    table: Table,
    row_index: usize,
    column: &str,
) -> Result<Option<KeyChange>> {
    let rows = image.get_rows(table);
    let saved_values = (0..rows.rows.len()).filter_map(|index| rows.get_value(index, column)).collect_vec();
    let Some(old_value) = rows.get_value(row_index, column).cloned() else { return Ok(None) };
    let new_value = match &old_value {
        Exact::Integer(_) => {
            let sql = format!("SELECT max({0}) FROM {1} WHERE typeof({0}) = 'integer'", quote(column), table.name());
            let stored_max = writer.query(&sql, [], |row| row.get::<_, Option<i64>>(0))?.into_iter().flatten();
            let saved_keys = saved_values.iter().filter_map(|value| value.as_integer());
            stored_max.chain(saved_keys).max().and_then(|max| max.checked_add(1)).map(Exact::Integer)
        }
        Exact::Text(text) => {
            let key = [KeyColumn { name: column.to_owned(), collation: "BINARY".to_owned() }];
            let candidates = (1_u64..).map(|number| Exact::Text(format!("{text}-restored-{number}")));
            let mut free_keys =
                candidates.filter(|candidate| !saved_values.contains(&candidate)).filter_map(|candidate| {
                    is_key_taken(writer, table, &key, &[&candidate])
                        .map(|is_taken| (!is_taken).then_some(candidate))
                        .transpose()
                });
            free_keys.next().transpose()?
        }
        _ => None,
    };
    Ok(new_value.map(|new_value| KeyChange { table, column: column.to_owned(), old_value, new_value }))
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old_value, new_value] = [&self.old_value, &self.new_value].map(|value| match value {
            Exact::Text(text) => format!("{text:?}"),
            other => other.as_integer().unwrap_or_default().to_string(),
        });
        write!(f, "{}.{} {old_value} is now {new_value}", self.table.name(), self.column)
    }
}
