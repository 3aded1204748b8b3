//! The SQL of PostgreSQL.

use sqlparser::dialect::PostgreSqlDialect;

use crate::backend::sql::ast::{Operator, SqlExpr, SqlType};
use crate::backend::sql::dialect::{Grammar, SqlDialect};
use crate::query::sql::DialectName;

/// The dialect of PostgreSQL 13 and later.
pub struct PostgresDialect;

static GRAMMAR: Grammar = Grammar {
    parser: &PostgreSqlDialect {},
    functions: "age bool_and bool_or btrim concat_ws date_part make_date make_interval mode now regr_intercept regr_slope split_part \
                to_char to_date to_timestamp width_bucket",
    operators: "% ^ ~ ~* !~ !~*",
    types: "CHAR DOUBLE_PRECISION FLOAT FLOAT4 FLOAT8 INT4 INT8 REAL TEXT TIMESTAMPTZ VARCHAR",
    quotes_keep_case: true,
    has_bare_date_parts: false,
};

impl SqlDialect for PostgresDialect {
    fn get_name(&self) -> DialectName {
        DialectName::Postgres
    }

    fn get_grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn get_type_name(&self, sql_type: SqlType) -> &'static str {
        match sql_type {
            SqlType::Integer => "BIGINT",
            SqlType::Decimal | SqlType::Float | SqlType::Single => "NUMERIC",
            SqlType::Boolean => "BOOLEAN",
            SqlType::Date => "DATE",
            SqlType::Civil => "TIMESTAMP",
            SqlType::Instant => "TIMESTAMPTZ",
            SqlType::Text | SqlType::Other => "TEXT",
        }
    }

    fn has_session_zone(&self) -> bool {
        true
    }

    fn quote_identifier(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// The literal means the same whether or not `standard_conforming_strings` is on.
    fn quote_string(&self, text: &str) -> String {
        format!("{}'{}'", if text.contains('\\') { "E" } else { "" }, text.replace('\\', "\\\\").replace('\'', "''"))
    }

    fn format_placeholder(&self, number: usize) -> String {
        format!("${number}")
    }

    fn build_regex_match(&self, text: SqlExpr, pattern: &str) -> SqlExpr {
        text.infix("~", SqlExpr::String(pattern.to_owned()))
    }

    fn build_split_match(&self, text: SqlExpr, list: SqlExpr, separator: SqlExpr) -> SqlExpr {
        text.infix("=", SqlExpr::call("string_to_array", [list, separator]).pass_to("ANY"))
    }

    fn build_binary_collation(&self, text: SqlExpr) -> SqlExpr {
        SqlExpr::apply(Operator::Postfix("COLLATE \"C\""), [text])
    }

    fn build_instant(&self, civil: SqlExpr, zone: &str) -> SqlExpr {
        civil.infix("AT TIME ZONE", SqlExpr::String(zone.to_owned()))
    }

    /// Every transaction is in the shop's zone, which saves looking the zone up for each row.
    fn build_shop_time(&self, instant: SqlExpr, _: &str) -> SqlExpr {
        instant.cast(SqlType::Civil)
    }

    fn build_bucket_index(&self, time: SqlExpr, boundaries: Vec<SqlExpr>) -> SqlExpr {
        SqlExpr::call("width_bucket", [time, SqlExpr::apply(Operator::Array("ARRAY"), boundaries)])
    }

    /// `EXTRACT` returns a `numeric`, which is slower.
    fn build_date_part(&self, part: &'static str, time: SqlExpr) -> SqlExpr {
        SqlExpr::call("date_part", [part.into(), time])
    }

    fn build_weekday(&self, time: SqlExpr) -> SqlExpr {
        self.build_date_part("ISODOW", time).infix("-", 1)
    }

    fn build_day_difference(&self, start: SqlExpr, end: SqlExpr) -> SqlExpr {
        end.infix("-", start)
    }
}
