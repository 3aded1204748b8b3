//! The first rows of a table, as columns of numbers and as orders.

use csv::StringRecord;
use itertools::Itertools;

use super::field::Field;
use super::formula::Values;
use super::header::get_cell;
use super::inference::ColumnMap;
use crate::import::values::NumberParser;

pub struct Sample<'a> {
    rows: &'a [StringRecord],
    /// The indexes of the rows that have a date or an order id, each in a group of its own.
    pub lines: Vec<Vec<usize>>,
    /// The same indexes, grouped by order.
    pub orders: Vec<Vec<usize>>,
}

/// How a column's values vary among the rows of one order.
#[derive(PartialEq)]
pub enum Variation {
    ByLine,
    /// This many orders repeat one value on lines that differ.
    Repeated(usize),
    /// The sample does not show.
    Unknown,
}

impl<'a> Sample<'a> {
    pub fn new(rows: &'a [StringRecord], map: &ColumnMap) -> Self {
        let get_text = |row: usize, field| map.get(&field).map(|&index| get_cell(&rows[row], index));
        // A closing row of sums has neither an id nor a date.
        let is_line = |&row: &usize| {
            [Field::OrderId, Field::OrderedAt]
                .iter()
                .filter_map(|&it| get_text(row, it))
                .any(|it| it.contains(char::is_numeric))
        };
        let indexes = (0..rows.len()).filter(is_line).collect_vec();
        let orders = indexes.iter().copied().into_group_map_by(|&row| get_text(row, Field::OrderId).ok_or(row));
        Self { rows, lines: indexes.iter().map(|&row| vec![row]).collect(), orders: orders.into_values().collect() }
    }

    /// Returns the cells of the column at `index`, which are blank if there is none.
    pub fn list_cells(&self, index: Option<usize>) -> Vec<&'a str> {
        self.rows.iter().map(|row| index.map_or("", |index| get_cell(row, index))).collect()
    }

    pub fn list_values(&self, index: Option<usize>) -> Values {
        NumberParser::estimate_values(self.list_cells(index).into_iter())
    }

    /// `line_keys` has a value for each row, by which the lines of an order differ.
    pub fn find_variation(&self, index: Option<usize>, line_keys: &[impl PartialEq]) -> Variation {
        let (values, mut repeat_count, mut has_partial_order) = (self.list_values(index), 0, false);
        for rows in &self.orders {
            let filled = rows.iter().copied().filter(|&row| values[row].is_some_and(|it| it != 0.0)).collect_vec();
            if !filled.iter().map(|&row| values[row]).all_equal() {
                return Variation::ByLine;
            }
            repeat_count += usize::from(!filled.iter().map(|&row| &line_keys[row]).all_equal());
            has_partial_order |= (1..rows.len()).contains(&filled.len());
        }
        match repeat_count {
            0 => Variation::Unknown,
            // An order's amount is on all of its rows or on one, never both ways in one table.
            _ if has_partial_order => Variation::ByLine,
            _ => Variation::Repeated(repeat_count),
        }
    }
}
