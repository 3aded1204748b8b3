//! What can be wrong with stored rows, which queries it affects, and the errors that say so.

use super::aggregate::{AggregateQuery, OrderFlags};
use crate::error::{ErrorCode, ToolError};
use crate::model::column::{Column, DataType, customers, order_items, orders};
use crate::types::table::Table;
use crate::types::text::{quote_order_id, quote_text};

/// Something wrong with one order, its lines, or the product or customer that it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// Two rows of the table have the same identity. For `order_items`, the key named is the order's.
    Duplicate(Table),
    /// A line's `order_id` differs from the order's only in case, spaces or number format.
    MismatchedLine,
    ForeignCurrency,
    /// A value cannot be parsed, or a required one is blank.
    InvalidValue(Column),
    /// A line's value cannot be computed, because of this one of the three columns that it comes from.
    InvalidAmount(Column),
}

impl Fault {
    /// Returns the table of the row that has it.
    pub fn get_table(self) -> Table {
        match self {
            Self::Duplicate(table) => table,
            Self::InvalidValue(column) | Self::InvalidAmount(column) => column.table,
            Self::MismatchedLine => Table::OrderItems,
            Self::ForeignCurrency => Table::Orders,
        }
    }

    /// Returns whether it makes the values of `column` unreliable for the order.
    pub fn invalidates_column(self, column: Column) -> bool {
        match self {
            Self::Duplicate(Table::OrderItems) | Self::MismatchedLine => column.is_line_level(),
            Self::Duplicate(table) => column.table == table,
            Self::ForeignCurrency => column.data_type == DataType::Money,
            Self::InvalidValue(invalid) => column == invalid,
            Self::InvalidAmount(_) => column == order_items::AMOUNT,
        }
    }

    /// Returns whether it is unknown if, when or how often the order counts in a query on `date_column`.
    pub fn invalidates_order(self, date_column: Column) -> bool {
        [orders::ORDER_ID, orders::IS_TEST, date_column].into_iter().any(|column| self.invalidates_column(column))
    }

    /// Returns whether it could change the result of `query`, for an order with these `flags` that may be in its ranges
    /// and may pass its filters. A filter that reads an invalid column may pass.
    pub fn affects_query(self, query: &AggregateQuery, flags: OrderFlags) -> bool {
        let invalidates_any = |columns: Vec<Column>| columns.into_iter().any(|column| self.invalidates_column(column));
        let mut measures = query
            .measures
            .iter()
            .filter(|measure| !measure.is_advisory && query.is_order_taken(measure.statuses, flags));
        let invalidates_row = self.invalidates_order(query.date_column)
            || query.iter_keys().any(|key| invalidates_any(key.list_columns()));
        measures.any(|measure| invalidates_row || invalidates_any(measure.list_columns()))
    }

    /// Returns whether `shop.skip_unreadable` may leave such an order out. A duplicate never is.
    pub fn is_skippable(self) -> bool {
        !matches!(self, Self::Duplicate(_))
    }

    /// Returns the error for the row with this `key`. The value itself is left out: a misplaced cell may hold anything.
    pub fn to_error(self, key: &str) -> ToolError {
        let subject = match self {
            Self::InvalidValue(column) if !column.table.is_required() => {
                format!("The row {} of {}", quote_text(key), column.table.name())
            }
            _ if key.is_empty() => "An order with no id".to_owned(),
            _ => format!("Order {}", quote_order_id(key)),
        };
        let problem = match self {
            Self::Duplicate(table) => return build_duplicate_error(table, key),
            Self::MismatchedLine => format!(
                "has a line whose {} differs from its own in case, spaces or number format",
                order_items::ORDER_ID
            ),
            Self::ForeignCurrency => format!("has another currency in {} than shop.currency", orders::CURRENCY),
            Self::InvalidValue(column) | Self::InvalidAmount(column) => {
                format!("has a value in {column} that cannot be read for certain")
            }
        };
        // `check` inspects the columns that reports read.
        let listing = if self == Self::InvalidValue(customers::SIGNED_UP_ON) {
            ""
        } else {
            " (`ec-orders-mcp check` lists them)"
        };
        ToolError::from_masked(
            ErrorCode::UnreadableData,
            format!(
                "{subject} {problem}, so no figure is given. Ask the operator to correct it{listing}, or to set \
                 shop.skip_unreadable = true to leave such orders out of reports."
            ),
        )
    }
}

fn build_duplicate_error(table: Table, key: &str) -> ToolError {
    let subject = if table == Table::OrderItems { "An order_item_id of order" } else { Column::get_key(table).name };
    ToolError::from_masked(
        ErrorCode::DuplicateKey,
        format!(
            "{subject} {} is duplicated in {}, which could multiply figures, so none is given. Ask the operator to \
             remove the duplicate or correct the mapping (`ec-orders-mcp check` lists them).",
            if table.is_required() { quote_order_id(key) } else { quote_text(key) },
            table.name()
        ),
    )
}
