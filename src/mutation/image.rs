//! An order's rows exactly as they are stored, with every column. They may hold personal data.

use std::path::Path;

use itertools::Itertools;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Error, ToSql};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::column::orders;
use crate::types::table::Table;

/// Stands for one state of one order in one database.
pub type Fingerprint = String;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub orders: Rows,
    pub order_items: Rows,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    /// Without generated columns, which follow from these.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// Where the table has one that is not among its columns.
    pub rowid: Option<i64>,
    pub values: Vec<Exact>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exact {
    Null,
    Integer(i64),
    /// Its shortest exact spelling. JSON has no number for an infinity.
    Real(String),
    Text(String),
    InvalidText(#[serde(with = "hex")] Vec<u8>),
    Blob(#[serde(with = "hex")] Vec<u8>),
}

impl Image {
    pub fn tables(&self) -> [(Table, &Rows); 2] {
        [(Table::Orders, &self.orders), (Table::OrderItems, &self.order_items)]
    }

    pub fn get_rows(&self, table: Table) -> &Rows {
        if table == Table::Orders { &self.orders } else { &self.order_items }
    }

    pub fn get_rows_mut(&mut self, table: Table) -> &mut Rows {
        if table == Table::Orders { &mut self.orders } else { &mut self.order_items }
    }

    pub fn row_counts(&self) -> [usize; 2] {
        self.tables().map(|(_, table)| table.rows.len())
    }

    pub fn fingerprint(&self, database: &Path) -> Fingerprint {
        let json = serde_json::to_vec(&(database.to_string_lossy(), self)).expect("an image is plain data");
        hex::encode(Sha256::digest(json))
    }

    pub fn has_status(&self) -> bool {
        self.status().is_some()
    }

    pub fn status(&self) -> Option<&Exact> {
        self.orders.rows.first()?.values.get(self.orders.position(orders::STATUS.name)?)
    }

    pub fn with_status(&self, status: &str) -> Self {
        let mut image = self.clone();
        if let Some(at) = self.orders.position(orders::STATUS.name) {
            image.orders.rows.iter_mut().for_each(|row| row.values[at] = Exact::Text(status.to_owned()));
        }
        image
    }

    /// A numeric id stays numeric where `order_id` is an integer, as the shop's application expects.
    pub fn with_order_id(&self, order_id: &str) -> Self {
        let number = order_id.parse::<i64>().ok().filter(|number| number.to_string() == order_id);
        let mut image = self.clone();
        for rows in [&mut image.orders, &mut image.order_items] {
            for value in rows.iter_column_mut(orders::ORDER_ID.name) {
                *value = match (&*value, number) {
                    (Exact::Integer(_), Some(number)) => Exact::Integer(number),
                    (Exact::Real(_), Some(number)) => ValueRef::Real(number as f64).into(),
                    _ => Exact::Text(order_id.to_owned()),
                };
            }
        }
        image
    }

    /// Whether it has the values of `earlier`, whatever columns were added or rows renumbered since.
    pub fn holds(&self, earlier: &Self) -> bool {
        self.orders.holds(&earlier.orders) && self.order_items.holds(&earlier.order_items)
    }
}

impl Rows {
    pub fn get_value(&self, row_index: usize, column: &str) -> Option<&Exact> {
        self.rows.get(row_index)?.values.get(self.position(column)?)
    }

    pub fn set_value(&mut self, row_index: usize, column: &str, new_value: &Exact) {
        if let Some(value) = self.iter_column_mut(column).nth(row_index) {
            value.clone_from(new_value);
        }
    }

    pub fn replace_values(&mut self, column: &str, old_value: &Exact, new_value: &Exact) {
        self.iter_column_mut(column).filter(|value| *value == old_value).for_each(|value| value.clone_from(new_value));
    }

    /// Adds `column` with null in every row, unless it exists.
    pub fn add_missing_column(&mut self, column: &str) {
        if self.position(column).is_none() {
            self.columns.push(column.to_owned());
            self.rows.iter_mut().for_each(|row| row.values.push(Exact::Null));
        }
    }

    pub fn remove_column(&mut self, column: &str) {
        let Some(index) = self.position(column) else { return };
        self.columns.remove(index);
        for row in self.rows.iter_mut().filter(|row| index < row.values.len()) {
            row.values.remove(index);
        }
    }

    fn iter_column_mut(&mut self, column: &str) -> impl Iterator<Item = &mut Exact> {
        let index = self.position(column);
        self.rows.iter_mut().filter_map(move |row| row.values.get_mut(index?))
    }

    fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|own| own.eq_ignore_ascii_case(column))
    }

    fn holds(&self, earlier: &Self) -> bool {
        self.values_of(&earlier.columns) == earlier.values_of(&earlier.columns)
    }

    fn values_of(&self, columns: &[String]) -> Vec<Vec<Option<&Exact>>> {
        let positions = columns.iter().map(|column| self.position(column)).collect_vec();
        self.rows.iter().map(|row| positions.iter().map(|&at| row.values.get(at?)).collect()).sorted().collect()
    }
}

impl Exact {
    pub fn as_integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }
}

impl From<ValueRef<'_>> for Exact {
    fn from(value: ValueRef) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(format!("{number:?}")),
            ValueRef::Text(bytes) => {
                String::from_utf8(bytes.to_vec()).map_or_else(|bad| Self::InvalidText(bad.into_bytes()), Self::Text)
            }
            ValueRef::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl ToSql for Exact {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(text) => {
                ValueRef::Real(text.parse().map_err(|bad| Error::ToSqlConversionFailure(Box::new(bad)))?)
            }
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::InvalidText(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}
