//! Several SELECTs sent as one statement, so that they read one state of the data and cost one round trip.

use super::ast::Select;
use super::dialect::SqlDialect;
use super::render::{Renderer, Statement};
use super::rows::{Row, Rows};

/// A handle to one `Select` of a `Batch`.
#[derive(Clone, Copy)]
pub struct SelectId(usize);

/// The SELECTs of one statement.
#[derive(Default)]
pub struct Batch(Vec<Select>);

/// The rows of each `Select` of a `Batch`.
#[derive(Default)]
pub struct BatchResult {
    rows: Rows,
    row_indexes: Vec<Vec<usize>>,
}

impl Batch {
    /// Appends `select`.
    pub fn add_select(&mut self, select: Select) -> SelectId {
        self.0.push(select);
        SelectId(self.0.len() - 1)
    }

    /// Returns the statement, or `None` if there is nothing to run.
    pub fn to_statement(&self, dialect: &dyn SqlDialect) -> Option<Statement> {
        let mut renderer = Renderer::new(dialect);
        let text = renderer.render_union(&self.0);
        (!self.0.is_empty()).then(|| renderer.into_statement(text))
    }

    /// Assigns the rows of the statement to their SELECTs.
    pub fn split_rows(&self, rows: Rows) -> BatchResult {
        let mut row_indexes = vec![Vec::new(); self.0.len()];
        for (row_index, row) in rows.iter().enumerate() {
            let select_index = row.iter_texts().next_back().flatten().and_then(|text| text.parse::<usize>().ok());
            if let Some(indexes) = select_index.and_then(|index| row_indexes.get_mut(index)) {
                indexes.push(row_index);
            }
        }
        BatchResult { rows, row_indexes }
    }
}

impl BatchResult {
    /// Returns the rows of one `Select`, in no particular order.
    pub fn iter_rows(&self, SelectId(index): SelectId) -> impl Iterator<Item = Row<'_>> {
        self.row_indexes[index].iter().map(|&row_index| self.rows.get_row(row_index))
    }

    /// Returns whether a `Select` returned any row.
    pub fn has_rows(&self, select: SelectId) -> bool {
        self.iter_rows(select).next().is_some()
    }
}
