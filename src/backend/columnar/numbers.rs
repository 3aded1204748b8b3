//! Evaluates numeric expressions over whole columns.

use std::sync::Arc;

use super::column_data::{ColumnData, NumberColumn};
use super::store::ColumnStore;
use crate::model::column::Column;
use crate::model::expr::Expr;
use crate::types::calendar::Day;
use crate::types::dictionary::NONE;
use crate::types::money::Fixed;

impl ColumnStore {
    /// Returns the value of `expr` for each line or each order. For orders, a line-level one is summed over their lines.
    pub(super) fn get_numbers(&self, expr: &Expr, for_lines: bool) -> Arc<NumberColumn> {
        match expr {
            Expr::SumOverLines(operand) => self.get_numbers(operand, false),
            _ => self.derived_numbers.get_or_compute((*expr, for_lines), || match (expr.is_line_level(), for_lines) {
                (true, false) => self.sum_over_lines(&self.evaluate_expr(expr, true)),
                _ => self.evaluate_expr(expr, for_lines),
            }),
        }
    }

    /// Intermediate results are not cached, as each takes as much memory as a stored column.
    fn evaluate_expr(&self, expr: &Expr, for_lines: bool) -> Arc<NumberColumn> {
        let rows = 0..self.count_rows(for_lines);
        let combine = |first, second, operation: fn(Option<Fixed>, Option<Fixed>) -> Option<Fixed>| {
            let [first, second] = [first, second].map(|operand| self.evaluate_expr(operand, for_lines));
            rows.clone().map(|row| operation(first.get(row), second.get(row))).collect()
        };
        let to_number = |is_present: bool| Some(Fixed::from_count(is_present.into()));
        Arc::new(match *expr {
            Expr::Constant(value) => rows.map(|_| Some(value)).collect(),
            Expr::Column(column) => match (self.columns.get(&column), self.get_foreign_key(column.table)) {
                (Some(ColumnData::Numbers(numbers)), None) => return numbers.clone(),
                (Some(ColumnData::Numbers(numbers)), Some(ids)) => {
                    ids.codes.iter().map(|&code| numbers.get(code as usize)).collect()
                }
                _ => rows.map(|_| None).collect(),
            },
            Expr::IsPresent(&Expr::Column(column)) if !column.is_numeric() => match self.columns.get(&column) {
                Some(ColumnData::Labels(labels)) => labels.codes.iter().map(|&code| to_number(code != NONE)).collect(),
                _ => rows.map(|row| to_number(self.get_day(column, row).is_some())).collect(),
            },
            Expr::IsPresent(operand) => {
                let operand = self.evaluate_expr(operand, for_lines);
                rows.map(|row| to_number(operand.get(row).is_some())).collect()
            }
            Expr::Coalesce(first, second) => combine(first, second, Option::or),
            Expr::Subtract(first, second) => combine(first, second, |first, second| Some(first? - second?)),
            Expr::Multiply(first, second) => combine(first, second, |first, second| first?.checked_mul(second?)),
            Expr::DaysBetween(start, end) => rows
                .map(|row| Fixed::from_integer((self.get_day(end, row)? - self.get_day(start, row)?).into()))
                .collect(),
            Expr::DayNumber(column) => {
                let days = self.get_times(column).map_or(&[][..], |times| &times.days);
                let get_day = |row: usize| days.get(row).filter(|&&day| day != Day::UNKNOWN);
                rows.map(|row| Fixed::from_integer((*get_day(row)? - Day::EPOCH).into())).collect()
            }
            Expr::SumOverLines(operand) => return self.get_numbers(operand, false),
        })
    }

    fn get_day(&self, column: Column, order: usize) -> Option<Day> {
        Some(self.get_times(column)?.days[order]).filter(|&day| day != Day::UNKNOWN)
    }

    fn sum_over_lines(&self, lines: &NumberColumn) -> Arc<NumberColumn> {
        let mut sums: NumberColumn = (0..self.count_orders()).map(|_| Some(Fixed::ZERO)).collect();
        lines.values.iter().zip(&self.order_of_line).for_each(|(&value, &order)| sums.values[order as usize] += value);
        Arc::new(sums)
    }
}
