//! Which of the model's columns one source has.

use super::column::{Column, IMPLIED_COLUMNS, Visibility, orders};
use crate::config::ShopConfig;
use crate::types::statuses::{Basis, StatusClass};
use crate::types::table::Table;

/// The columns of one source that exist for the model. `SemanticModel::add_source_table` fills it.
#[derive(Clone, Debug, PartialEq)]
pub struct AvailableColumns {
    /// In the model's order within each table.
    pub(super) stored: Vec<Column>,
    /// Whether `import` or `demo` created the database.
    pub(super) is_managed: bool,
    /// Whether `import` created it. A null amount is then unknown rather than zero.
    pub is_imported: bool,
}

impl AvailableColumns {
    /// Returns a set with no tables. `is_managed` says whether `import` or `demo` created the database.
    pub fn new(is_managed: bool) -> Self {
        Self { stored: Vec::new(), is_managed, is_imported: false }
    }

    /// Returns whether the source stores `column`.
    pub fn has(&self, column: Column) -> bool {
        self.stored.contains(&column)
    }

    /// Returns whether `column` has a value for orders or lines: it is stored or implied, and its table can be joined.
    pub fn is_queryable(&self, column: Column) -> bool {
        let is_joinable = column.table != Table::Customers || self.has(orders::CUSTOMER_ID);
        is_joinable && (self.has(column) || IMPLIED_COLUMNS.contains(&column))
    }

    pub fn has_table(&self, table: Table) -> bool {
        self.has(Column::get_key(table))
    }

    pub fn iter_tables(&self) -> impl Iterator<Item = Table> {
        Table::ALL.iter().copied().filter(|&table| self.has_table(table))
    }

    /// Returns the stored columns of `table`, personal and internal ones included. The key is first.
    pub fn iter_stored(&self, table: Table) -> impl Iterator<Item = Column> {
        self.stored.iter().copied().filter(move |column| column.table == table)
    }

    /// Returns the columns of `table` that `run_sql` exposes, including implied ones. The key is first.
    pub fn list_exposed(&self, table: Table) -> Vec<Column> {
        let is_base = |column: &Column| matches!(column.visibility, Visibility::Public | Visibility::Derived);
        let base = Column::list_built_in(table).iter().copied().filter(is_base);
        let base = base.filter(|column| self.has(*column) || IMPLIED_COLUMNS.contains(column));
        base.chain(self.iter_optional(table)).collect()
    }

    /// Returns the optional and declared columns of `table`.
    pub fn iter_optional(&self, table: Table) -> impl Iterator<Item = Column> {
        self.iter_stored(table).filter(|column| column.visibility == Visibility::Optional)
    }

    /// Returns the basis of a call that names none.
    pub fn get_default_basis(&self, shop: &ShopConfig) -> Basis {
        shop.get_default_basis(self.is_managed)
    }

    /// Returns the lists that `status` is in. With no `status` column, every order has a revenue status.
    pub fn classify_status(&self, shop: &ShopConfig, status: Option<&str>) -> StatusClass {
        match status {
            _ if !self.has(orders::STATUS) => StatusClass::REVENUE,
            Some(status) => shop.classify_status(status),
            None => StatusClass::empty(),
        }
    }
}
