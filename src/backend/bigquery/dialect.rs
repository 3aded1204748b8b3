//! The SQL of BigQuery.

use crate::backend::sql::ast::{Operator, SqlExpr, SqlType};
use crate::backend::sql::dialect::{Grammar, SqlDialect};
use crate::query::sql::DialectName;

/// The GoogleSQL dialect.
pub struct BigQueryDialect;

static GRAMMAR: Grammar = Grammar {
    parser: &sqlparser::dialect::BigQueryDialect,
    functions: "any_value approx_count_distinct countif current_datetime date_add date_diff date_sub datetime datetime_add datetime_diff \
                datetime_sub datetime_trunc ends_with format_date format_datetime if ifnull last_day logical_and logical_or parse_date \
                regexp_contains regexp_extract safe_divide",
    operators: "",
    types: "BIGNUMERIC DATETIME FLOAT64 INT64 STRING",
    quotes_keep_case: false,
    has_bare_date_parts: true,
};

impl SqlDialect for BigQueryDialect {
    fn get_name(&self) -> DialectName {
        DialectName::BigQuery
    }

    fn get_grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn get_type_name(&self, sql_type: SqlType) -> &'static str {
        match sql_type {
            SqlType::Integer => "INT64",
            SqlType::Decimal | SqlType::Float | SqlType::Single => "NUMERIC",
            SqlType::Boolean => "BOOL",
            SqlType::Date => "DATE",
            SqlType::Civil => "DATETIME",
            SqlType::Instant => "TIMESTAMP",
            SqlType::Text | SqlType::Other => "STRING",
        }
    }

    fn has_session_zone(&self) -> bool {
        false
    }

    fn supports_group_by_all(&self) -> bool {
        true
    }

    fn quote_identifier(&self, name: &str) -> String {
        format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
    }

    fn quote_string(&self, text: &str) -> String {
        format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r"))
    }

    fn format_placeholder(&self, number: usize) -> String {
        format!("@p{number}")
    }

    fn build_regex_match(&self, text: SqlExpr, pattern: &str) -> SqlExpr {
        SqlExpr::call("REGEXP_CONTAINS", [text, SqlExpr::String(pattern.to_owned())])
    }

    fn build_split_match(&self, text: SqlExpr, list: SqlExpr, separator: SqlExpr) -> SqlExpr {
        text.infix("IN", SqlExpr::call("SPLIT", [list, separator]).pass_to("UNNEST"))
    }

    fn build_instant(&self, civil: SqlExpr, zone: &str) -> SqlExpr {
        SqlExpr::call("TIMESTAMP", [civil, SqlExpr::String(zone.to_owned())])
    }

    fn build_shop_time(&self, instant: SqlExpr, shop_zone: &str) -> SqlExpr {
        SqlExpr::call("DATETIME", [instant, SqlExpr::String(shop_zone.to_owned())])
    }

    /// The explicit null check keeps the result independent of how `RANGE_BUCKET` treats a null.
    fn build_bucket_index(&self, time: SqlExpr, boundaries: Vec<SqlExpr>) -> SqlExpr {
        let index = SqlExpr::call("RANGE_BUCKET", [time.clone(), SqlExpr::apply(Operator::Array(""), boundaries)]);
        (!time.test_null()).then(index)
    }

    fn build_date_part(&self, part: &'static str, time: SqlExpr) -> SqlExpr {
        SqlExpr::apply(Operator::Extract(part), [time])
    }

    fn build_weekday(&self, time: SqlExpr) -> SqlExpr {
        SqlExpr::call("MOD", [self.build_date_part("DAYOFWEEK", time).infix("+", 5), 7.into()])
    }

    fn build_day_difference(&self, start: SqlExpr, end: SqlExpr) -> SqlExpr {
        SqlExpr::call("DATE_DIFF", [end, start, SqlExpr::Keyword("DAY")])
    }
}
