//! Keeps the rows that reports cannot reach, so that free SQL still sees each table whole.

use foldhash::HashMap;

use super::column_data::{ColumnBuilder, ColumnData, NumberColumn};
use crate::backend::row_source::SourceRow;
use crate::config::ShopConfig;
use crate::model::cell::Cell;
use crate::model::column::{Column, order_items};

use crate::types::table::Table;

/// Lines without an order, and customers and products whose id is blank or repeated or that no column refers to. The
/// default value discards its rows.
#[derive(Default)]
pub struct OrphanRows {
    /// By table: the key, and then the other columns in the order of the scan.
    tables: [Vec<(Column, ColumnBuilder)>; 4],
    line_amounts: NumberColumn,
}

impl OrphanRows {
    /// Keeps each table's key and `columns`.
    pub fn new(columns: impl Iterator<Item = Column>) -> Self {
        let mut rows = Self::default();
        for column in Table::ALL.iter().copied().map(Column::get_key).chain(columns) {
            rows.tables[column.table as usize].push((column, ColumnBuilder::new(column)));
        }
        rows
    }

    /// Adds a row of `table`. For a line, `amount_inputs` is its quantity, unit price and amount.
    #[cold]
    pub fn add_row(&mut self, table: Table, row: &impl SourceRow, amount_inputs: Option<[Cell; 3]>, shop: &ShopConfig) {
        let builders = &mut self.tables[table as usize];
        // Each column records its unreadable values itself, and they affect no report.
        for (index, (_, builder)) in builders.iter_mut().enumerate() {
            _ = builder.push_cell(row.get_cell(index), shop);
        }
        if let Some(inputs) = amount_inputs.filter(|_| !builders.is_empty()) {
            _ = self.line_amounts.push_line_amount(inputs, shop);
        }
    }

    pub fn count_bytes(&self) -> usize {
        self.tables.iter().flatten().map(|(_, builder)| builder.count_bytes()).sum()
    }

    pub fn finish(self) -> HashMap<Column, ColumnData> {
        let amounts = (order_items::AMOUNT, ColumnBuilder::Numbers(self.line_amounts));
        let builders = self.tables.into_iter().flatten().chain([amounts]);
        builders.map(|(column, builder)| (column, builder.finish())).collect()
    }
}
