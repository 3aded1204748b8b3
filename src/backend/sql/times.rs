//! The SQL that parses times into shop time and compares them with ranges.

use jiff::tz::TimeZone;

use super::ast::{SqlExpr, SqlType};
use super::schema::Schema;
use crate::model::column::Column;
use crate::types::calendar::LocalDateTime;
use crate::types::time_range::TimeRange;

/// It matches only dates that exist: casting another would fail the whole statement, and name no order.
const DATE_PATTERN: &str = concat!(
    "^((19|20|21)[0-9]{2}[-/]((0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-9]|2[0-8])|(0?[13-9]|1[0-2])[-/](29|30)|(0?[13578]|1[02])[-/]31)",
    "|((19|20|21)(0[48]|[2468][048]|[13579][26])|2000)[-/]0?2[-/]29)"
);
const CLOCK_PATTERN: &str = "[ T]([01]?[0-9]|2[0-3]):[0-5][0-9]";
const SECONDS_PATTERN: &str = ":[0-5][0-9]([.][0-9]{1,6})?";
const OFFSET_PATTERN: &str = " ?(Z|UTC|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)$";

impl Schema {
    /// Returns whether `column` is stored in a date or time type, and so needs no parsing.
    pub fn has_time_type(&self, column: Column) -> bool {
        matches!(self.get_type(column), SqlType::Instant | SqlType::Civil | SqlType::Date)
    }

    /// Returns a time in a form that sorts, or null where it is blank or invalid. Where its type allows, that is the
    /// bare column, so that an index applies and partitions are pruned.
    pub fn build_sortable_time(&self, column: Column) -> SqlExpr {
        if self.has_time_type(column) { self.build_stored(column) } else { self.parse_time(self.build_text(column)) }
    }

    /// Returns `build_sortable_time`, except that an invalid time has its `build_leading_date`.
    pub fn build_approximate_time(&self, column: Column) -> SqlExpr {
        let time = self.build_sortable_time(column);
        if self.has_time_type(column) { time } else { SqlExpr::coalesce([time, self.build_leading_date(column)]) }
    }

    /// Returns the SQL counterpart of `Cell::parse_leading_date`, as midnight. It is null for a column of a time type.
    pub fn build_leading_date(&self, column: Column) -> SqlExpr {
        if self.has_time_type(column) {
            return SqlExpr::Null;
        }
        let prefix = SqlExpr::call("SUBSTR", [self.build_text(column), 1.into(), 10.into()]);
        let is_date = self.dialect.build_regex_match(prefix.clone(), &format!("{DATE_PATTERN}$"));
        prefix.clone().infix("LIKE", "____-__-__").and(is_date).then(prefix.cast(SqlType::Civil))
    }

    /// Returns a time in the shop's zone, or null where it is blank or invalid.
    pub fn build_time(&self, column: Column) -> SqlExpr {
        self.convert_to_shop_time(column, self.build_sortable_time(column))
    }

    /// Returns a text column's time as `YYYY-MM-DD[ HH:MM:SS]` in the shop's zone, or as it is stored if it is invalid.
    pub fn build_normalized_time_text(&self, column: Column) -> SqlExpr {
        let text = SqlExpr::call("REPLACE", [self.build_time(column).cast(SqlType::Text), "T".into(), " ".into()]);
        let length = SqlExpr::case([(self.build_bare_date_predicate(column), 10.into())], 19.into());
        let stored = self.build_present_predicate(column).then(self.build_stored(column));
        SqlExpr::coalesce([SqlExpr::call("SUBSTR", [text, 1.into(), length]), stored])
    }

    /// Converts a value that has the type of `build_sortable_time(column)` to the shop's zone.
    pub fn convert_to_shop_time(&self, column: Column, sortable: SqlExpr) -> SqlExpr {
        match self.get_type(column) {
            SqlType::Instant => self.dialect.build_shop_time(sortable, self.shop.timezone.name()),
            SqlType::Civil => self.convert_from_stored_zone(sortable),
            SqlType::Date => sortable.cast(SqlType::Civil),
            _ => sortable,
        }
    }

    /// Returns the `CalendarUnit::Month` number of a time in the shop's zone.
    pub fn build_month_number(&self, time: SqlExpr) -> SqlExpr {
        let [year, month] = ["YEAR", "MONTH"].map(|part| self.dialect.build_date_part(part, time.clone()));
        year.infix("*", 12).infix("+", month).infix("-", 1).cast(SqlType::Integer)
    }

    /// Returns the predicate that a valid time is stored with no time of day.
    pub fn build_bare_date_predicate(&self, column: Column) -> SqlExpr {
        match self.get_type(column) {
            SqlType::Date => SqlExpr::TRUE,
            SqlType::Instant | SqlType::Civil => SqlExpr::FALSE,
            _ => self.build_text(column).infix("NOT LIKE", "%:%"),
        }
    }

    /// Returns the predicate that a time is midnight in the shop's zone.
    pub fn build_midnight_predicate(&self, column: Column) -> SqlExpr {
        self.build_time(column).infix("=", self.build_time(column).cast(SqlType::Date).cast(SqlType::Civil))
    }

    /// Returns the literal that `build_sortable_time(column)` has at `time` in the shop.
    pub fn build_time_literal(&self, column: Column, time: LocalDateTime) -> SqlExpr {
        let civil = time.to_civil();
        let convert_to =
            |zone: &TimeZone| self.shop.timezone.0.to_timestamp(civil).map_or(civil, |at| zone.to_datetime(at));
        let (sql_type, text) = match (self.get_type(column), self.shop.stored_timezone()) {
            (SqlType::Date, _) => (SqlType::Date, (time.day + i32::from(time.second > 0)).to_string()),
            (SqlType::Instant, _) => (SqlType::Instant, convert_to(&TimeZone::UTC).strftime("%F %T+00").to_string()),
            (SqlType::Civil, Some(zone)) => (SqlType::Civil, convert_to(&zone.0).strftime("%F %T").to_string()),
            _ => (SqlType::Civil, civil.strftime("%F %T").to_string()),
        };
        SqlExpr::TypedLiteral(sql_type, text)
    }

    /// Returns the predicate that `column` lies in one of `ranges`.
    pub fn build_range_predicate(&self, column: Column, ranges: &[TimeRange]) -> SqlExpr {
        let compare =
            |operator, time| self.build_sortable_time(column).infix(operator, self.build_time_literal(column, time));
        SqlExpr::any(ranges.iter().map(|range| compare(">=", range.start).and(compare("<", range.end))))
    }

    /// Returns the number of `boundaries` that are not after `time`, which has the type of
    /// `build_sortable_time(column)`.
    pub fn build_interval_index(&self, column: Column, time: SqlExpr, boundaries: &[LocalDateTime]) -> SqlExpr {
        if boundaries.is_empty() {
            return SqlExpr::Null;
        }
        let literals = boundaries.iter().map(|&boundary| self.build_time_literal(column, boundary)).collect();
        self.dialect.build_bucket_index(time, literals)
    }

    fn convert_from_stored_zone(&self, civil: SqlExpr) -> SqlExpr {
        let Some(zone) = self.shop.stored_timezone() else { return civil };
        self.dialect.build_shop_time(self.dialect.build_instant(civil, zone.name()), self.shop.timezone.name())
    }

    fn parse_time(&self, text: SqlExpr) -> SqlExpr {
        let dashed = SqlExpr::call("REPLACE", [text.clone(), "/".into(), "-".into()]);
        // BigQuery casts only a time that has seconds, and an offset that has no space before it.
        let parse_instant = |seconds: &str| {
            let with_zone = SqlExpr::call("REPLACE", [dashed.clone(), "UTC".into(), "Z".into()]);
            let replacement = SqlExpr::String(format!(r"{seconds}\1"));
            let canonical = SqlExpr::call("REGEXP_REPLACE", [with_zone, OFFSET_PATTERN.into(), replacement]);
            self.dialect.build_shop_time(canonical.cast(SqlType::Instant), self.shop.timezone.name())
        };
        let parse_civil = |text: SqlExpr| self.convert_from_stored_zone(text.cast(SqlType::Civil));
        let formats = [
            (format!("{CLOCK_PATTERN}$"), parse_civil(dashed.clone().infix("||", ":00"))),
            (format!("{CLOCK_PATTERN}{SECONDS_PATTERN}$"), parse_civil(dashed.clone())),
            ("$".to_owned(), dashed.clone().cast(SqlType::Civil)),
            (format!("{CLOCK_PATTERN}{SECONDS_PATTERN}{OFFSET_PATTERN}"), parse_instant("")),
            (format!("{CLOCK_PATTERN}{OFFSET_PATTERN}"), parse_instant(":00")),
        ];
        let build_match = |suffix| self.dialect.build_regex_match(text.clone(), &format!("{DATE_PATTERN}{suffix}"));
        SqlExpr::case(formats.map(|(suffix, time)| (build_match(suffix), time)), SqlExpr::Null)
    }
}
