//! The SQL that parses labels, numbers and flags as `Cell` does, whatever type they are stored in.

use itertools::Itertools;

use super::ast::{SqlExpr, SqlType};
use super::schema::Schema;
use crate::model::column::{Column, order_items};
use crate::model::dimension::LabelSource;
use crate::types::money::{Currency, Fixed};

const ASCII_WHITESPACE: &str = " \t\n\r\x0c";
const FULL_WIDTH_CHARS: &str = "０１２３４５６７８９，．－−￥\u{3000}\u{a0}\t\n\r";
const HALF_WIDTH_CHARS: &str = "0123456789,.--¥     ";
const PLAIN_DIGITS: &str = "[0-9]+([.][0-9]+)?";
const GROUPED_DIGITS: &str = "([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)([.][0-9]+)?";
/// In a currency with no minor unit, `1.980` is as likely 1,980 as 1.98.
const AMBIGUOUS_DIGITS: &str = "0*[1-9][0-9]{0,2}[.][0-9]{3}";
const TRUE_LITERALS: [&str; 5] = ["1", "true", "t", "yes", "y"];
const FALSE_LITERALS: [&str; 6] = ["", "0", "false", "f", "no", "n"];
/// A longer list is bound as one parameter, as engines limit the number of parameters.
const MAX_LIST_PARAMETERS: usize = 500;
const LIST_SEPARATOR: &str = "\x1f";

/// Returns `number` as an exact literal.
pub fn build_number_literal(number: Fixed) -> SqlExpr {
    let build_decimal = || SqlExpr::String(number.to_decimal().to_string()).cast(SqlType::Decimal);
    number.to_integer().map_or_else(build_decimal, SqlExpr::Integer)
}

/// Rounds a decimal to ten-thousandths, the precision of `Fixed`.
pub fn round_to_fixed(value: SqlExpr) -> SqlExpr {
    SqlExpr::call("ROUND", [value, 4.into()])
}

/// Returns `text` trimmed and in lower case.
pub fn fold_text(text: SqlExpr) -> SqlExpr {
    text.pass_to("TRIM").pass_to("LOWER")
}

impl Schema {
    /// Returns `column` for grouping and counting. Bytes sort much faster than the letters of a language.
    pub fn build_comparable(&self, column: Column) -> SqlExpr {
        match self.get_type(column) {
            SqlType::Text | SqlType::Boolean | SqlType::Other => {
                self.dialect.build_binary_collation(self.build_text(column))
            }
            _ => self.build_stored(column),
        }
    }

    /// Returns the predicate that `column` is neither null nor only white space. It is never null.
    pub fn build_present_predicate(&self, column: Column) -> SqlExpr {
        let is_not_null = !self.build_stored(column).test_null();
        if !matches!(self.get_type(column), SqlType::Text | SqlType::Other) {
            return is_not_null;
        }
        // The comparison decides nearly every row, and is much cheaper than trimming.
        let trimmed = SqlExpr::call("LTRIM", [self.build_text(column), ASCII_WHITESPACE.into()]);
        is_not_null.and(self.build_comparable(column).infix(">=", "!").or(trimmed.infix("<>", "")))
    }

    /// Returns `build_comparable`, but null where the value is blank.
    pub fn build_label(&self, column: Column) -> SqlExpr {
        match self.get_type(column) {
            SqlType::Text | SqlType::Other => self.build_present_predicate(column).then(self.build_comparable(column)),
            _ => self.build_comparable(column),
        }
    }

    /// Returns the columns of `source` that have a value for orders or lines.
    pub fn list_label_columns(&self, source: LabelSource) -> Vec<Column> {
        source.columns.iter().copied().filter(|&column| self.columns.is_queryable(column)).collect()
    }

    /// Returns the text of the first of `columns` that is not blank, or null.
    pub fn build_first_label(&self, columns: &[Column]) -> SqlExpr {
        let build_label = |&column: &Column| self.build_present_predicate(column).then(self.build_text(column));
        self.dialect.build_binary_collation(SqlExpr::coalesce(columns.iter().map(build_label)))
    }

    /// Returns the predicate that `text` is one of `values`, which are bound as parameters.
    pub fn build_list_predicate(&self, text: SqlExpr, values: &[impl AsRef<str>]) -> SqlExpr {
        let mut texts = values.iter().map(AsRef::as_ref);
        if values.len() > MAX_LIST_PARAMETERS && !texts.clone().any(|value| value.contains(LIST_SEPARATOR)) {
            let list = SqlExpr::Parameter(texts.join(LIST_SEPARATOR));
            return self.dialect.build_split_match(text, list, LIST_SEPARATOR.into());
        }
        text.test_in(texts.map(|value| SqlExpr::Parameter(value.to_owned())))
    }

    /// Returns the predicate that `column` is one of `values`, in a form that can use an index.
    pub fn build_id_predicate(&self, column: Column, values: &[impl AsRef<str>]) -> SqlExpr {
        if self.get_type(column) != SqlType::Integer {
            return self.build_list_predicate(self.build_text(column), values);
        }
        let numbers = values.iter().filter_map(|value| value.as_ref().parse().ok());
        self.build_stored(column).test_in(numbers.map(SqlExpr::Integer))
    }

    /// Returns a stored number unrounded, or null where it is blank or invalid.
    pub fn build_number(&self, column: Column) -> SqlExpr {
        let stored = self.build_stored(column);
        match self.get_type(column) {
            SqlType::Integer => stored.cast(SqlType::Integer),
            SqlType::Decimal => stored,
            // A direct cast would keep only six digits.
            SqlType::Single => stored.cast(SqlType::Text).cast(SqlType::Decimal),
            SqlType::Text => self.parse_number(stored),
            _ => stored.cast(SqlType::Decimal),
        }
    }

    /// Returns the value of a numeric column as the model defines it, rounded to ten-thousandths.
    pub fn build_fixed(&self, column: Column) -> SqlExpr {
        use order_items::{AMOUNT, QUANTITY, UNIT_PRICE};
        let round = |value, inputs: &[Column]| match inputs.iter().all(|&it| self.get_type(it) == SqlType::Integer) {
            true => value,
            false => round_to_fixed(value),
        };
        let stored = round(self.build_number(column), &[column]);
        if column != AMOUNT {
            return stored;
        }
        let product = self.build_number(QUANTITY).infix("*", self.build_number(UNIT_PRICE));
        match round(product, &[QUANTITY, UNIT_PRICE]) {
            SqlExpr::Null => stored,
            product => SqlExpr::case([(self.build_present_predicate(AMOUNT), stored)], product),
        }
    }

    /// Returns the predicate that a line's price is blank or zero.
    pub fn build_unpriced_line_predicate(&self) -> SqlExpr {
        let has_price = [order_items::AMOUNT, order_items::UNIT_PRICE].map(|it| self.build_present_predicate(it));
        self.build_fixed(order_items::AMOUNT).infix("=", 0).or(!SqlExpr::any(has_price))
    }

    /// Returns the predicate that a flag is set. It may be null where the flag is not set.
    pub fn build_flag_predicate(&self, column: Column) -> SqlExpr {
        match self.get_type(column) {
            SqlType::Boolean => self.build_stored(column),
            SqlType::Text | SqlType::Other => {
                fold_text(self.build_text(column)).test_in(TRUE_LITERALS.map(SqlExpr::from))
            }
            _ => self.build_stored(column).infix("=", 1),
        }
    }

    /// Returns the predicate that a flag is neither set, unset nor blank. It is never null.
    pub fn build_invalid_flag_predicate(&self, column: Column) -> SqlExpr {
        let is_valid = match self.get_type(column) {
            SqlType::Boolean => SqlExpr::TRUE,
            SqlType::Text | SqlType::Other => fold_text(self.build_text(column))
                .test_in(TRUE_LITERALS.into_iter().chain(FALSE_LITERALS).map(SqlExpr::from)),
            _ => self.build_stored(column).test_in([0.into(), 1.into()]),
        };
        self.build_present_predicate(column).and(!is_valid)
    }

    /// Returns a number as text that `Cell` parses to the same value.
    pub fn build_number_text(&self, column: Column) -> SqlExpr {
        let text = self.build_text(column);
        if !matches!(self.get_type(column), SqlType::Decimal | SqlType::Float | SqlType::Single) {
            return text;
        }
        // The three decimals of a true number must not be taken for a thousands group.
        let is_ambiguous = self.dialect.build_regex_match(text.clone(), &format!("^-?{AMBIGUOUS_DIGITS}$"));
        SqlExpr::case([(is_ambiguous, text.clone().infix("||", "0"))], text)
    }

    fn parse_number(&self, text: SqlExpr) -> SqlExpr {
        let currency = self.shop.currency;
        let normalized = SqlExpr::call("TRANSLATE", [text.clone(), FULL_WIDTH_CHARS.into(), HALF_WIDTH_CHARS.into()]);
        let (prefix, suffix) = if currency == Currency::YEN { ("(¥)* *", " *(円)*") } else { ("", "") };
        let build_match = |digits: &str| {
            self.dialect.build_regex_match(normalized.clone(), &format!("^ *-?{prefix}{digits}{suffix} *$"))
        };
        let is_ambiguous = if currency.minor_digits == 0 { build_match(AMBIGUOUS_DIGITS) } else { SqlExpr::FALSE };
        // With three decimals in the currency, `1,980` could as well have a decimal comma.
        let is_valid = build_match(if currency.minor_digits < 3 { GROUPED_DIGITS } else { PLAIN_DIGITS });
        let digits = SqlExpr::call("TRANSLATE", [normalized.clone(), " ,¥円".into(), "".into()]);
        let is_plain = self.dialect.build_regex_match(text.clone(), "^-?[0-9]+([.][0-9]{1,2})?$");
        SqlExpr::case([(is_plain, text), (is_ambiguous, SqlExpr::Null), (is_valid, digits)], SqlExpr::Null)
            .cast(SqlType::Decimal)
    }
}
