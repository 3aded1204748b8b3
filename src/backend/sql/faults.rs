//! The SQL that finds each `Fault` in the stored rows.

use super::ast::{Field, JoinKind, Select, SqlExpr, SqlType};
use super::schema::Schema;
use super::values::fold_text;
use crate::model::column::{Column, DataType, order_items, orders};
use crate::query::data_quality::Fault;
use crate::types::table::Table;

/// The columns in which a blank is a fault.
const REQUIRED_VALUES: [Column; 3] = [orders::ORDER_ID, orders::ORDERED_AT, order_items::QUANTITY];

impl Schema {
    /// Returns the faults that the types and constraints do not rule out, in the order in which they are reported.
    pub fn list_possible_faults(&self) -> Vec<Fault> {
        use order_items::{AMOUNT, QUANTITY, UNIT_PRICE};
        let tables = [Table::Orders, Table::OrderItems, Table::Customers, Table::Products];
        let first_columns = [orders::ORDER_ID, orders::ORDERED_AT, orders::IS_TEST];
        let other_columns = tables.into_iter().flat_map(|table| self.columns.iter_stored(table));
        let other_columns = other_columns.filter(|column| !first_columns.contains(column) && *column != AMOUNT);
        let faults = tables
            .map(Fault::Duplicate)
            .into_iter()
            .chain(first_columns.map(Fault::InvalidValue))
            .chain([Fault::ForeignCurrency, Fault::MismatchedLine])
            .chain([AMOUNT, UNIT_PRICE, QUANTITY].map(Fault::InvalidAmount))
            .chain(other_columns.map(Fault::InvalidValue));
        let is_possible = |fault: &Fault| match *fault {
            Fault::Duplicate(table) => {
                let has_identity = Column::list_identity(table).iter().all(|&column| self.columns.has(column));
                has_identity && !self.get_relation(table).has_unique_key
            }
            Fault::MismatchedLine => true,
            _ => self.build_fault_predicate(*fault) != SqlExpr::FALSE,
        };
        faults.filter(is_possible).collect()
    }

    /// Returns the predicate, never null, that a row of the fault's table has it. It is false for the faults that no
    /// single row shows.
    pub fn build_fault_predicate(&self, fault: Fault) -> SqlExpr {
        use order_items::{AMOUNT, QUANTITY, UNIT_PRICE};
        let lacks_number = |column| self.build_number(column).test_null();
        let lacks_amount = || !self.build_present_predicate(AMOUNT);
        match fault {
            Fault::Duplicate(_) | Fault::MismatchedLine => SqlExpr::FALSE,
            Fault::ForeignCurrency => {
                let spellings = self.shop.currency.list_spellings().into_iter().map(SqlExpr::String);
                let is_own = fold_text(self.build_text(orders::CURRENCY)).test_in(spellings);
                self.build_present_predicate(orders::CURRENCY).and(!is_own)
            }
            Fault::InvalidAmount(QUANTITY) => lacks_amount().and(lacks_number(QUANTITY)),
            Fault::InvalidAmount(UNIT_PRICE) => {
                SqlExpr::all([lacks_number(UNIT_PRICE), lacks_amount(), !lacks_number(QUANTITY)])
            }
            Fault::InvalidValue(column) | Fault::InvalidAmount(column) => self.build_invalid_predicate(column),
        }
    }

    /// Selects the identities that occur twice in `table`. The field is the table's key.
    pub fn select_duplicates(&self, table: Table) -> (Select, Field) {
        let mut select = self.select_from(table);
        for &column in Column::list_identity(table) {
            select.add_group(self.build_stored(column));
            select.add_condition(self.build_present_predicate(column));
        }
        select.having = SqlExpr::count_rows().infix(">", 1);
        let key = select.add_group(self.build_stored(Column::get_key(table)));
        (select, key)
    }

    /// Selects no columns from the rows whose `column` matches no key of `target`.
    pub fn select_unmatched(&self, column: Column, target: Table) -> Select {
        let mut select = self.select_from(column.table);
        self.join_table(&mut select, JoinKind::Left, column, target);
        let [_, target_key] = self.build_join_keys([column, Column::get_key(target)]);
        select.add_condition(target_key.test_null());
        select
    }

    /// Joins the orphan lines to `select`, which reads `orders`, and returns the predicate of `Fault::MismatchedLine`.
    pub fn join_mismatched_lines(&self, select: &mut Select) -> SqlExpr {
        const ALIAS: &str = "orphans";
        let mut orphans = self.select_unmatched(order_items::ORDER_ID, Table::Orders);
        orphans.add_condition(self.build_present_predicate(order_items::ORDER_ID));
        let id = orphans.add_group(self.build_normalized_id(order_items::ORDER_ID)).to_expr(ALIAS);
        let condition = id.clone().infix("=", self.build_normalized_id(orders::ORDER_ID));
        select.add_join(JoinKind::Left, orphans.into_subquery(ALIAS), condition);
        !id.test_null()
    }

    /// Returns the SQL counterpart of `normalize_id`.
    fn build_normalized_id(&self, column: Column) -> SqlExpr {
        let folded = self.build_text(column).pass_to("TRIM").pass_to("UPPER");
        SqlExpr::call("REGEXP_REPLACE", [folded, "^0*([0-9]+)([.]0*)?$".into(), r"\1".into()])
    }

    fn build_invalid_predicate(&self, column: Column) -> SqlExpr {
        let is_present = self.build_present_predicate(column);
        let (value, is_parsed) = match column.data_type {
            DataType::Flag => return self.build_invalid_flag_predicate(column),
            DataType::Id | DataType::Label => {
                return SqlExpr::Boolean(REQUIRED_VALUES.contains(&column)).and(!is_present);
            }
            DataType::Time => (self.build_sortable_time(column), !self.has_time_type(column)),
            DataType::Money | DataType::Number => (self.build_number(column), self.get_type(column) == SqlType::Text),
        };
        match REQUIRED_VALUES.contains(&column) {
            true => value.test_null(),
            false => SqlExpr::all([SqlExpr::Boolean(is_parsed), is_present, value.test_null()]),
        }
    }
}
