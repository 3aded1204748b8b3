//! Numeric expressions over columns. Each executor evaluates these primitives and nothing else.

use super::available_columns::AvailableColumns;
use super::column::{Column, order_items, orders};
use crate::types::money::Fixed;

/// A number for each order or for each line. As in SQL, an operation on a null gives null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A numeric column. It is null where the value is blank, or the source lacks the column or the row.
    Column(Column),
    Constant(Fixed),
    /// 1 where the operand is not null, otherwise 0. The operand may also be a `Column` of any other type.
    IsPresent(&'static Self),
    Coalesce(&'static Self, &'static Self),
    Subtract(&'static Self, &'static Self),
    /// The product, rounded half away from zero to ten-thousandths.
    Multiply(&'static Self, &'static Self),
    /// The calendar days in shop time from one time column of `orders` to another.
    DaysBetween(Column, Column),
    /// The calendar days in shop time from `Day::EPOCH` to a time column of `orders`.
    DayNumber(Column),
    /// The sum of a line-level expression over all of an order's lines, whatever the filters. It is never null.
    SumOverLines(&'static Self),
}

/// A line's value.
pub const LINE_AMOUNT: Expr = Expr::Column(order_items::AMOUNT);
/// An order's value.
pub const ORDER_AMOUNT: Expr = Expr::SumOverLines(&LINE_AMOUNT);
/// Calendar days from order to shipment.
pub const DAYS_TO_SHIP: Expr = Expr::DaysBetween(orders::ORDERED_AT, orders::SHIPPED_AT);

/// The date on which an order was placed.
pub const ORDER_DAY: Expr = Expr::DayNumber(orders::ORDERED_AT);

impl Expr {
    /// Returns every column that the expression reads.
    pub fn list_columns(&self) -> Vec<Column> {
        match *self {
            Self::Column(column) | Self::DayNumber(column) => vec![column],
            Self::DaysBetween(start, end) => vec![start, end],
            _ => self.iter_operands().flat_map(Self::list_columns).collect(),
        }
    }

    /// Returns whether it has a value for each line rather than for each order.
    pub fn is_line_level(&self) -> bool {
        match self {
            Self::Column(column) => column.is_line_level(),
            Self::SumOverLines(_) => false,
            _ => self.iter_operands().any(Self::is_line_level),
        }
    }

    /// Returns a column that it needs and the source lacks. `Coalesce` needs only one of its operands.
    pub fn find_missing_column(&self, available: &AvailableColumns) -> Option<Column> {
        match *self {
            Self::Column(_) | Self::DaysBetween(..) | Self::DayNumber(_) => {
                self.list_columns().into_iter().find(|&column| !available.is_queryable(column))
            }
            Self::Coalesce(first, second) => {
                second.find_missing_column(available).and(first.find_missing_column(available))
            }
            _ => self.iter_operands().find_map(|operand| operand.find_missing_column(available)),
        }
    }

    fn iter_operands(&self) -> impl Iterator<Item = &'static Self> {
        let operands = match *self {
            Self::Column(_) | Self::Constant(_) | Self::DaysBetween(..) | Self::DayNumber(_) => [None, None],
            Self::IsPresent(operand) | Self::SumOverLines(operand) => [Some(operand), None],
            Self::Coalesce(first, second) | Self::Subtract(first, second) | Self::Multiply(first, second) => {
                [Some(first), Some(second)]
            }
        };
        operands.into_iter().flatten()
    }
}
