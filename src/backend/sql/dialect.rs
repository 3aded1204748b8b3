//! The places in which the SQL of one engine differs from another's.

use super::ast::{SqlExpr, SqlType};
use crate::query::sql::DialectName;

/// What the validator accepts for one engine. Each list is separated by spaces, and adds to the common one.
pub struct Grammar {
    pub parser: &'static (dyn sqlparser::dialect::Dialect + Sync),
    pub functions: &'static str,
    pub operators: &'static str,
    /// A space within a type's name is written as `_`.
    pub types: &'static str,
    /// Whether a quoted identifier is case-sensitive.
    pub quotes_keep_case: bool,
    /// Whether functions take date parts such as `MONTH` as bare words.
    pub has_bare_date_parts: bool,
}

/// An engine's lexical rules, and its expressions for what standard SQL does not cover.
pub trait SqlDialect: Send + Sync {
    /// Returns the name under which the dialect is described to the model.
    fn get_name(&self) -> DialectName;

    /// Returns what `run_sql` accepts.
    fn get_grammar(&self) -> &'static Grammar;

    /// Returns the name of `sql_type` in a cast or a typed literal.
    fn get_type_name(&self, sql_type: SqlType) -> &'static str;

    /// Returns whether an instant is already shown, and compared with text, in shop time.
    fn has_session_zone(&self) -> bool;

    /// Returns whether the engine has `GROUP BY ALL`.
    fn supports_group_by_all(&self) -> bool {
        false
    }

    /// Returns `name` as a quoted identifier.
    fn quote_identifier(&self, name: &str) -> String;

    /// Returns `text` as a string literal.
    fn quote_string(&self, text: &str) -> String;

    /// Returns the placeholder of a parameter, counted from 1.
    fn format_placeholder(&self, number: usize) -> String;

    /// Returns the predicate that `text` contains a match of the regular expression `pattern`.
    fn build_regex_match(&self, text: SqlExpr, pattern: &str) -> SqlExpr;

    /// Returns the predicate that `text` is one of the parts of `list` between occurrences of `separator`.
    fn build_split_match(&self, text: SqlExpr, list: SqlExpr, separator: SqlExpr) -> SqlExpr;

    /// Returns `text` with a collation that compares bytes, whatever the database's default.
    fn build_binary_collation(&self, text: SqlExpr) -> SqlExpr {
        text
    }

    /// Returns the instant at which the clocks of `zone` show `civil`.
    fn build_instant(&self, civil: SqlExpr, zone: &str) -> SqlExpr;

    /// Returns the civil time of `instant` in `shop_zone`.
    fn build_shop_time(&self, instant: SqlExpr, shop_zone: &str) -> SqlExpr;

    /// Returns the number of `boundaries`, which ascend, that are not after `time`.
    fn build_bucket_index(&self, time: SqlExpr, boundaries: Vec<SqlExpr>) -> SqlExpr;

    /// Returns the `YEAR`, `MONTH`, `DAY` or `HOUR` of a civil time.
    fn build_date_part(&self, part: &'static str, time: SqlExpr) -> SqlExpr;

    /// Returns the weekday of a civil time. Monday is 0.
    fn build_weekday(&self, time: SqlExpr) -> SqlExpr;

    /// Returns the number of days from the date `start` to the date `end`.
    fn build_day_difference(&self, start: SqlExpr, end: SqlExpr) -> SqlExpr;
}
