//! Parses stored values. An ambiguous or malformed value is an error, never a default.

use std::borrow::Cow;
use std::cmp::Ordering;

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use super::column::{Column, order_items};
use crate::config::ShopConfig;
use crate::types::calendar::{Day, LocalDateTime};
use crate::types::money::{Currency, Fixed};
use crate::types::text::{fold_label, normalize_nfkc};
use crate::types::time_parser::{parse_date, parse_local_time};

/// One value as a database engine returns it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
}

/// The error for a stored value that cannot be parsed as its column's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvalidValue;

/// The maximum number of days by which time zone conversion can change a stored date.
pub const MAX_ZONE_SHIFT_DAYS: i32 = 2;

impl<'a> Cell<'a> {
    /// Returns the value as an id or label, or `None` if it is blank. `7`, `7.0` and `'7'` give the same bytes.
    #[inline]
    pub fn to_label(self) -> Option<Cow<'a, [u8]>> {
        match self {
            Self::Null => None,
            Self::Integer(number) => Some(number.to_string().into_bytes().into()),
            Self::Real(number) => Some(number.to_string().into_bytes().into()),
            Self::Text(text) => (!text.trim_ascii_start().is_empty()).then_some(text.into()),
        }
    }

    /// Returns `to_label` as a string, with invalid UTF-8 replaced.
    pub fn to_text(self) -> Option<String> {
        self.to_label().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns whether the value is NULL or only whitespace.
    #[inline]
    pub fn is_blank(self) -> bool {
        matches!(self, Self::Null) || matches!(self, Self::Text(text) if text.trim_ascii_start().is_empty())
    }

    /// Returns the number that SQLite's numeric affinity makes of `text`, if it makes one.
    #[inline]
    pub fn parse_sql_number(text: &[u8]) -> Option<Self> {
        let text = Some(text.trim_ascii()).filter(|text| text.iter().all(|byte| b"0123456789+-.eE".contains(byte)))?;
        let text = str::from_utf8(text).ok()?;
        text.parse().map(Self::Integer).or_else(|_| text.parse().map(Self::Real)).ok()
    }

    /// Compares as SQLite does under its binary collation: null, then numbers, then text.
    #[inline]
    pub fn compare_as_sql(self, other: Self) -> Ordering {
        let compare_floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(Ordering::Equal);
        // A large integer may round to the float that it is compared with.
        let compare_mixed = |a: i64, b: f64| compare_floats(a as f64, b).then(i128::from(a).cmp(&(b as i128)));
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            (Self::Real(a), Self::Real(b)) => compare_floats(a, b),
            (Self::Integer(a), Self::Real(b)) => compare_mixed(a, b),
            (Self::Real(a), Self::Integer(b)) => compare_mixed(b, a).reverse(),
            (Self::Null, Self::Null) => Ordering::Equal,
            (Self::Null, _) | (_, Self::Text(_)) => Ordering::Less,
            (_, Self::Null) | (Self::Text(_), _) => Ordering::Greater,
        }
    }

    #[inline]
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer(_) | Self::Real(_))
    }

    /// Parses an amount or a quantity. A blank is invalid.
    #[inline]
    pub fn parse_number(self, currency: Currency) -> Result<Fixed, InvalidValue> {
        match self {
            Self::Integer(units) => Fixed::from_integer(units),
            _ => self.parse_decimal(currency).and_then(Fixed::from_decimal),
        }
        .ok_or(InvalidValue)
    }

    /// Parses a number that may be blank.
    #[inline]
    pub fn parse_optional_number(self, currency: Currency) -> Result<Option<Fixed>, InvalidValue> {
        if self.is_blank() { Ok(None) } else { self.parse_number(currency).map(Some) }
    }

    fn parse_decimal(self, currency: Currency) -> Option<Decimal> {
        match self {
            Self::Null => None,
            Self::Integer(number) => Some(number.into()),
            Self::Real(number) => Decimal::from_f64(number),
            Self::Text(text) => {
                let text = str::from_utf8(text).ok()?;
                parse_number(text, currency).filter(|&number| !has_ambiguous_point(number, text, currency))
            }
        }
    }

    /// Checks a currency code or sign against the shop's. A blank is the shop's own.
    #[inline]
    pub fn check_currency(self, currency: Currency) -> Result<(), InvalidValue> {
        let is_shop_currency = |label: &[u8]| {
            label == currency.code().as_bytes()
                || currency.list_spellings().contains(&fold_label(&String::from_utf8_lossy(label)))
        };
        self.to_label().is_none_or(|label| is_shop_currency(&label)).then_some(()).ok_or(InvalidValue)
    }

    /// Returns whether a readable time is a bare date.
    #[inline]
    pub fn is_date_only(self) -> bool {
        matches!(self, Self::Text(text) if !text.contains(&b':') && !String::from_utf8_lossy(text).contains('：'))
    }

    /// Parses a boolean. A blank is false.
    #[inline]
    pub fn parse_flag(self) -> Result<bool, InvalidValue> {
        match self {
            Self::Null | Self::Integer(0) | Self::Real(0.0) => Ok(false),
            Self::Integer(1) | Self::Real(1.0) => Ok(true),
            Self::Text(text) => match fold_label(&String::from_utf8_lossy(text)).as_str() {
                "" | "0" | "false" | "f" | "no" | "n" => Ok(false),
                "1" | "true" | "t" | "yes" | "y" => Ok(true),
                _ => Err(InvalidValue),
            },
            _ => Err(InvalidValue),
        }
    }

    /// Parses a time and converts it to the shop's time zone. A date without a time is not converted.
    #[inline]
    pub fn parse_time(self, shop: &ShopConfig) -> Result<LocalDateTime, InvalidValue> {
        let Self::Text(bytes) = self else { return Err(InvalidValue) };
        parse_local_time(bytes, &shop.timezone.0, shop.stored_timezone().map(|zone| &zone.0)).ok_or(InvalidValue)
    }

    /// Returns the date of a value that starts with `YYYY-MM-DD`, ignoring the rest.
    pub fn parse_leading_date(self) -> Option<Day> {
        let Self::Text(bytes) = self else { return None };
        let start = bytes.get(..10).filter(|start| start[4] == b'-' && start[7] == b'-')?;
        parse_date(str::from_utf8(start).ok()?)
    }
}

/// Returns a line's value: its `amount` where given, else `quantity × unit_price`. The error is the column at fault.
#[inline]
pub fn compute_line_amount(
    quantity: Cell,
    unit_price: Cell,
    amount: Cell,
    currency: Currency,
) -> Result<Fixed, Column> {
    if !amount.is_blank() {
        return amount.parse_number(currency).or(Err(order_items::AMOUNT));
    }
    let multiply = || quantity.parse_decimal(currency)?.checked_mul(unit_price.parse_decimal(currency)?);
    match (quantity, unit_price) {
        (Cell::Integer(quantity), Cell::Integer(price)) => quantity.checked_mul(price).and_then(Fixed::from_integer),
        _ => multiply().and_then(Fixed::from_decimal),
    }
    .ok_or_else(|| {
        if quantity.parse_number(currency).is_ok() { order_items::UNIT_PRICE } else { order_items::QUANTITY }
    })
}

/// Parses `1980`, `1,980.5`, and for yen `¥1,980` or `1980円`. A comma is valid only as a thousands separator.
pub fn parse_number(text: &str, currency: Currency) -> Option<Decimal> {
    let text = normalize_nfkc(text);
    let (is_negative, mut digits) = text.strip_prefix(['-', '−']).map_or((false, &*text), |rest| (true, rest));
    if currency == Currency::YEN {
        digits = digits.trim_start_matches('¥').trim_end_matches('円').trim();
    }
    let (integer_part, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if let Some((first, groups)) = integer_part.split_once(',') {
        // With three decimals in the currency, `1,980` could as well be a decimal comma.
        let grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && currency.minor_digits < 3;
        (grouped && groups.split(',').all(|group| group.len() == 3)).then_some(())?;
    }
    let is_numeric =
        integer_part.bytes().filter(|&byte| byte != b',').chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let number: Decimal = is_numeric.then(|| digits.replace(',', ""))?.parse().ok()?;
    Some(if is_negative { -number } else { number })
}

/// Returns whether the point could be a thousands separator, as in `1.980` in a currency with no minor unit.
fn has_ambiguous_point(number: Decimal, text: &str, currency: Currency) -> bool {
    let has_three_decimals = || {
        normalize_nfkc(text)
            .split_once('.')
            .is_some_and(|(_, rest)| rest.bytes().filter(u8::is_ascii_digit).count() == 3)
    };
    currency.minor_digits == 0 && (Decimal::ONE..Decimal::ONE_THOUSAND).contains(&number.abs()) && has_three_decimals()
}

/// Returns the form in which ids that a database or a spreadsheet may take for one are equal: `A-2` and `a-2`, `B`
/// with and without a trailing space, `8`, `08` and `8.0`.
#[inline]
pub fn normalize_id(id: &[u8]) -> Cow<'_, [u8]> {
    let is_canonical = |byte: &u8| matches!(byte, b'!'..=b'`') && *byte != b'.';
    if id.first() != Some(&b'0') && id.iter().all(is_canonical) {
        return id.into();
    }
    let folded = normalize_nfkc(&String::from_utf8_lossy(id)).to_uppercase();
    let (integer_part, fraction) = folded.split_once('.').unwrap_or((&folded, "0"));
    let is_integer =
        integer_part.bytes().all(|byte| byte.is_ascii_digit()) && fraction.bytes().all(|byte| byte == b'0');
    Vec::from(if is_integer { integer_part.trim_start_matches('0') } else { &folded }).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_parse_into_shop_time_or_fail() {
        let parse = |text: &str| {
            Cell::Text(text.as_bytes()).parse_time(&ShopConfig::default()).map(|time| time.to_string()).ok()
        };
        for (stored, expected) in [
            ("2025-06-15 10:00", "2025-06-15 10:00"),
            ("2025/6/15 9:05:07", "2025-06-15 09:05:07"),
            (" ２０２５年６月１５日 ", "2025-06-15 00:00"),
            ("2026-06-30T16:30:00.123Z", "2026-07-01 01:30"),
            ("2025-05-11 09:55:16 -0400", "2025-05-11 22:55:16"),
            ("2025-05-11 09:55+09", "2025-05-11 09:55"),
        ] {
            assert_eq!(parse(stored).as_deref(), Some(expected));
        }
        for stored in [
            "6/1/25",
            "25/6/1",
            "2025-06-31",
            "2025-06-15 25:00",
            "2025-06-15 1:00 PM",
            "0000-00-00",
            "",
            "2025-06-151",
        ] {
            assert_eq!(parse(stored), None, "{stored}");
        }
    }

    #[test]
    fn numbers_parse_exactly_or_fail() {
        let parse = |text: &str| Cell::Text(text.as_bytes()).parse_number(Currency::YEN).map(Fixed::to_json).ok();
        for (stored, expected) in
            [("1,980", 1980.0), ("￥１，９８０", 1980.0), ("-1,234,567.5円", -1_234_567.5), (" 0.1 ", 0.1)]
        {
            assert_eq!(parse(stored).and_then(|number| number.as_f64()), Some(expected));
        }
        for stored in ["TBD", "1,98", "0,980", "1.980,5", "$5", "1e3", "1_000", "", "-", ".", "--1"] {
            assert_eq!(parse(stored), None, "{stored}");
        }
    }
}
