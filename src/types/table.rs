//! The four tables of a shop.

use strum::VariantArray;

/// The base schema, for the databases that this program creates itself.
pub const BASE_TABLES_SQL: &str = include_str!("../../data/tables.sql");
/// The indexes of the base schema.
pub const BASE_INDEXES_SQL: &str = include_str!("../../data/indexes.sql");
/// SQLite's `application_id` of a demo shop: "ECdm".
pub const DEMO_APPLICATION_ID: i32 = 0x4543_646D;

/// A table that exists for the model. Each comes after the tables that it refers to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, VariantArray, serde::Serialize, serde::Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum Table {
    Customers,
    Products,
    Orders,
    OrderItems,
}

impl Table {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Returns the table's name in the base schema.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns whether every source must have this table.
    pub fn is_required(self) -> bool {
        matches!(self, Self::Orders | Self::OrderItems)
    }
}
