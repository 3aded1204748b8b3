//! Converts between a dimension's keys and the values that calls and results use.

use std::cmp::Ordering;

use serde_json::Value;

use crate::backend::QuerySession;
use crate::model::cell::parse_number;
use crate::model::dimension::{CATEGORY, DatePart, KeyExpr, PRODUCT, PRODUCT_NAME};
use crate::query::filter::{GroupKey, NULL_KEY};
use crate::types::calendar::CalendarUnit;
use crate::types::money::{Currency, Fixed};
use crate::types::text::{fold_label, format_list, quote_text};
use crate::types::time_parser::parse_date;

pub const PRODUCT_COLUMNS: [&str; 3] = ["product_id", "product_name", "category"];
pub const PRODUCT_DIMENSIONS: [KeyExpr; 3] =
    [KeyExpr::Label(PRODUCT), KeyExpr::Label(PRODUCT_NAME), KeyExpr::Label(CATEGORY)];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const JAPANESE_WEEKDAYS: [&str; 7] = ["月", "火", "水", "木", "金", "土", "日"];
const CUSTOMER_TYPES: [&str; 3] = ["guest", "new", "returning"];

/// Returns the value that a result shows for `key`.
pub fn format_key(session: &dyn QuerySession, expr: KeyExpr, key: GroupKey) -> Value {
    match expr {
        _ if key == NULL_KEY => Value::Null,
        KeyExpr::Label(source) | KeyExpr::FirstOrderLabel(source) => {
            session.get_dictionary(source).get_label(key).into()
        }
        KeyExpr::Number(_) | KeyExpr::Band(..) => Fixed::from_scaled(key).to_json(),
        KeyExpr::DatePart(DatePart::Weekday) => WEEKDAYS[key as usize].into(),
        KeyExpr::CustomerType => CUSTOMER_TYPES[key as usize].into(),
        KeyExpr::Cohort => CalendarUnit::Month.format_bucket(key as i32).into(),
        KeyExpr::DatePart(_) | KeyExpr::RangeIndex | KeyExpr::OrderSequence | KeyExpr::MonthsSinceFirst => key.into(),
    }
}

/// Returns a product's values for `PRODUCT_COLUMNS`. The session's scope must have `PRODUCT_DIMENSIONS`.
pub fn format_product(session: &dyn QuerySession, product: GroupKey) -> Vec<Value> {
    [format_key(session, KeyExpr::Label(PRODUCT), product)]
        .into_iter()
        .chain(session.describe_product(product).map(Value::from))
        .collect()
}

/// Returns the key that `text` names, for an expression that is not a label. The error says what is expected.
pub fn parse_key(expr: KeyExpr, text: &str, currency: Currency) -> Result<GroupKey, String> {
    let (name, number) = (fold_label(text), parse_number(text, currency).and_then(Fixed::from_decimal));
    let parse_integer = |min: i64, max: i64| number?.to_integer().filter(|integer| (min..=max).contains(integer));
    let find_name = |names: &[&str], name: &str| {
        names.iter().position(|own| own.eq_ignore_ascii_case(name)).map(|index| index as GroupKey)
    };
    let (key, expected) = match expr {
        KeyExpr::Band(_, width) => (
            number.map(Fixed::to_scaled).filter(|bound| bound % width.to_scaled() == 0),
            format!("a multiple of the band width, {}; use order_amount for other bounds", width.to_json()),
        ),
        KeyExpr::DatePart(DatePart::Weekday) => {
            let stem = name.strip_suffix("曜日").or(name.strip_suffix('曜')).unwrap_or(&name);
            let key = [WEEKDAYS, WEEKDAYS.map(|name| &name[..3]), JAPANESE_WEEKDAYS]
                .iter()
                .find_map(|names| find_name(names, stem));
            (key, format!("one of: {}", format_list(WEEKDAYS)))
        }
        KeyExpr::CustomerType => {
            (find_name(&CUSTOMER_TYPES, &name), format!("one of: {}", format_list(CUSTOMER_TYPES)))
        }
        KeyExpr::Cohort => {
            let first_day = parse_date(&format!("{}-1", name.trim_end_matches('月')));
            (
                first_day.map(|day| CalendarUnit::Month.get_bucket_index(day).into()),
                "a month such as 2025-06".to_owned(),
            )
        }
        KeyExpr::DatePart(DatePart::Hour) => (parse_integer(0, 23), "a whole number from 0 to 23".to_owned()),
        KeyExpr::DatePart(DatePart::DayOfMonth) => (parse_integer(1, 31), "a whole number from 1 to 31".to_owned()),
        KeyExpr::OrderSequence => (parse_integer(1, i64::MAX), "a whole number of at least 1".to_owned()),
        KeyExpr::MonthsSinceFirst => (number.and_then(Fixed::to_integer), "a whole number".to_owned()),
        _ => (number.map(Fixed::to_scaled), "a number".to_owned()),
    };
    key.ok_or_else(|| format!("{} is not {expected}.", quote_text(text)))
}

/// Orders keys by their label or number, with null last.
pub fn compare_keys(session: &dyn QuerySession, expr: KeyExpr, a: GroupKey, b: GroupKey) -> Ordering {
    match expr.get_label_source() {
        Some(source) => session.get_dictionary(source).compare_groups(a, b),
        None => to_null_last_order(a).cmp(&to_null_last_order(b)),
    }
}

/// Maps `NULL_KEY`, the least integer, to the greatest, and keeps the order of all others.
#[inline]
pub fn to_null_last_order(key: GroupKey) -> i64 {
    key.wrapping_sub(1)
}

/// Returns whether the keys form a scale, so that groups are listed in key order by default.
pub fn is_ordinal(expr: KeyExpr) -> bool {
    expr.get_label_source().is_none() && expr != KeyExpr::CustomerType
}
