//! Finds the shop's currency and time zone in a table, where neither the database nor the operator gives them.

use std::fmt;

use anyhow::{Result, bail};
use csv::StringRecord;
use itertools::Itertools;
use jiff::tz::{Offset, TimeZone};

use crate::config::{Locale, NamedTimeZone, TimezoneOrigin};
use crate::import::layout::{Columns, Field};
use crate::import::values::{NumberParser, list_symbol_currencies, split_offset};
use crate::types::money::Currency;
use crate::types::time_parser::parse_local_time;

const JAPAN: &str = "Asia/Tokyo";
/// Hardly any product costs fewer yen.
const MIN_YEN_PRICE: f64 = 100.0;
/// The zones that offsets and labels are matched against, each with its currency and the start of its usual label.
const COMMON_ZONES: [(&str, &str, &str); 27] = [
    (JAPAN, "JPY", "Osaka"),
    ("America/New_York", "USD", "Eastern Time"),
    ("America/Chicago", "USD", "Central Time"),
    ("America/Los_Angeles", "USD", "Pacific Time"),
    ("America/Denver", "USD", "Mountain Time"),
    ("America/Phoenix", "USD", "Arizona"),
    ("America/Anchorage", "USD", "Alaska"),
    ("Pacific/Honolulu", "USD", "Hawaii"),
    ("America/Toronto", "CAD", "Toronto"),
    ("America/Vancouver", "CAD", "Vancouver"),
    ("America/Halifax", "CAD", "Atlantic Time"),
    ("America/Mexico_City", "MXN", "Mexico City"),
    ("America/Sao_Paulo", "BRL", "Brasilia"),
    ("Europe/London", "GBP", "Edinburgh"),
    ("Europe/Berlin", "EUR", "Paris"),
    ("Europe/Dublin", "EUR", "Lisbon"),
    ("Europe/Athens", "EUR", "Helsinki"),
    ("Asia/Dubai", "AED", "Abu Dhabi"),
    ("Asia/Kolkata", "INR", "Mumbai"),
    ("Asia/Bangkok", "THB", "Hanoi"),
    ("Asia/Singapore", "SGD", "Kuala Lumpur"),
    ("Asia/Taipei", "TWD", "Taipei"),
    ("Asia/Seoul", "KRW", "Seoul"),
    ("Australia/Sydney", "AUD", "Melbourne"),
    ("Australia/Brisbane", "AUD", "Brisbane"),
    ("Australia/Perth", "AUD", "Perth"),
    ("Pacific/Auckland", "NZD", "Wellington"),
];

/// What the database, the options or the config file say.
#[derive(Clone, Default)]
pub struct KnownLocale {
    pub currency: Option<Currency>,
    pub timezone: Option<(NamedTimeZone, TimezoneOrigin)>,
}

/// The error for a table that does not show a setting which its figures depend on. Another file of the run may.
#[derive(Debug)]
pub struct UnknownLocale(String);

/// Completes `known` from the `sample` of a table's rows.
pub fn resolve_locale(known: &KnownLocale, columns: &Columns, sample: &[StringRecord]) -> Result<Locale> {
    let table = SampledTable { columns, sample };
    let currency = known.currency.or(columns.layout.currency).map_or_else(|| table.detect_currency(), Ok)?;
    if let Some(own) = columns.layout.currency.filter(|&own| own != currency) {
        bail!(
            "its amounts are in {}, and the shop's in {}; import it into a database of its own",
            own.code(),
            currency.code()
        );
    }
    let (timezone, timezone_origin) = match &known.timezone {
        Some((zone, origin)) if *origin != TimezoneOrigin::Assumed => (zone.clone(), *origin),
        _ => table.detect_timezone(currency)?,
    };
    Ok(Locale { currency, timezone, timezone_origin })
}

struct SampledTable<'a> {
    columns: &'a Columns,
    sample: &'a [StringRecord],
}

impl SampledTable<'_> {
    fn detect_currency(&self) -> Result<Currency, UnknownLocale> {
        let parse_code = |code: &str| Currency::try_from(code.to_owned()).ok();
        let stated = self
            .list_values(Field::Currency)
            .iter()
            .filter_map(|text| parse_code(text))
            .unique_by(|it| it.code())
            .collect_vec();
        if let [_, _, ..] = stated[..] {
            let (column, codes) = (
                self.columns.format_column_name(None, 0, Field::Currency),
                stated.iter().map(|it| it.code()).join(" and "),
            );
            return Err(UnknownLocale(format!(
                "column {column} has {codes}; choose the shop's with --currency, and the other orders are set aside"
            )));
        }
        let amounts = [self.list_values(Field::UnitPrice), self.list_values(Field::Amount)].concat();
        let names = [Field::UnitPrice, Field::Amount].map(|field| self.columns.format_column_name(None, 0, field));
        let find_code = |text: &String| {
            let words = text.split(|c: char| !c.is_ascii_alphabetic()).map(str::to_ascii_uppercase);
            words.filter(|word| COMMON_ZONES.iter().any(|(_, code, _)| code == word)).find_map(|word| parse_code(&word))
        };
        let in_parentheses = |name: &String| parse_code(name.trim_end_matches(['"', ')']).rsplit_once('(')?.1);
        let by_code =
            names.iter().chain(&amounts).find_map(find_code).or_else(|| names.iter().find_map(in_parentheses));
        let by_symbol = amounts
            .iter()
            .chain(&names)
            .filter(|text| !text.starts_with('"') || !text.contains('\\'))
            .find_map(|text| list_symbol_currencies(&text.replace("ドル", "$")));
        let has_japanese_header =
            self.columns.header.names.iter().any(|name| name.contains(|c| matches!(c, '\u{3040}'..='\u{9fff}')));
        let of_zone = self.find_labelled_zone().map(|(_, currency, _)| currency);
        let code = match by_symbol {
            // A dollar sign stands for many currencies.
            Some(codes) if codes[0] == "USD" => of_zone.filter(|code| codes.contains(code)),
            // The yuan has the same sign as the yen.
            Some(codes) if codes.contains(&"CNY") && !has_japanese_header && self.has_fractions() => None,
            Some(codes) => Some(codes[0]),
            None if has_japanese_header || (of_zone.is_none() && self.has_yen_amounts()) => Some("JPY"),
            None => of_zone,
        };
        let question = || {
            UnknownLocale(
                "it does not say which currency its amounts are in; give that with --currency, such as --currency USD"
                    .to_owned(),
            )
        };
        stated.first().copied().or(by_code).or(code.and_then(parse_code)).ok_or_else(question)
    }

    /// Returns whether all money is in whole numbers, and three quarters of the prices are as large as prices in yen.
    fn has_yen_amounts(&self) -> bool {
        let field = if self.columns.has(Field::UnitPrice) { Field::UnitPrice } else { Field::Amount };
        let prices = self.list_numbers(field).into_iter().filter(|&price| price != 0.0).collect_vec();
        !self.has_fractions() && prices.iter().filter(|price| price.abs() < MIN_YEN_PRICE).count() * 4 <= prices.len()
    }

    fn has_fractions(&self) -> bool {
        let non_money_fields = [Field::Quantity, Field::TaxPercent, Field::TaxRate, Field::DiscountRate, Field::Cost];
        let fields = Field::ORDER_AMOUNTS.iter().chain(Field::LINE_NUMBERS).filter(|it| !non_money_fields.contains(it));
        fields.flat_map(|&field| self.list_numbers(field)).any(|value| value.fract() != 0.0)
    }

    fn list_numbers(&self, field: Field) -> Vec<f64> {
        NumberParser::estimate_values(self.list_values(field).iter().map(String::as_str))
            .into_iter()
            .flatten()
            .collect()
    }

    fn detect_timezone(&self, currency: Currency) -> Result<(NamedTimeZone, TimezoneOrigin), UnknownLocale> {
        let parse_offset = |text: &String| {
            let (local, seconds) = split_offset(text)?;
            let (offset, time) =
                (Offset::from_seconds(seconds).ok()?, parse_local_time(local.as_bytes(), &TimeZone::UTC, None)?);
            Some((offset.to_timestamp(time.to_civil()).ok()?, offset))
        };
        let times = self.list_values(Field::OrderedAt);
        let offsets =
            times.iter().filter_map(parse_offset).filter(|_| self.columns.layout.offsets_are_local).collect_vec();
        let has_offsets = |name: &&str| {
            TimeZone::get(name)
                .is_ok_and(|zone| offsets.iter().all(|&(instant, offset)| zone.to_offset(instant) == offset))
        };
        let mut candidates =
            COMMON_ZONES.iter().sorted_by_key(|(_, code, _)| *code != currency.code()).map(|&(name, ..)| name);
        let detected = self
            .find_labelled_zone()
            .map(|(name, ..)| name)
            .or_else(|| candidates.find(has_offsets).filter(|_| !offsets.is_empty()));
        let needs_conversion =
            self.columns.layout.timezone.is_some() || times.iter().any(|text| split_offset(text).is_some());
        let (name, origin) = match detected {
            None | Some(JAPAN) if currency == Currency::YEN => (JAPAN, TimezoneOrigin::Stated),
            Some(name) => (name, TimezoneOrigin::Inferred),
            None if !needs_conversion => ("UTC", TimezoneOrigin::Assumed),
            None => {
                let question = "the day of each order depends on the shop's time zone; give that with --timezone, such as --timezone Europe/London";
                return Err(UnknownLocale(question.to_owned()));
            }
        };
        Ok((NamedTimeZone::try_from(name.to_owned()).map_err(UnknownLocale)?, origin))
    }

    /// Returns the zone that the table's time zone column names, by its label or its city.
    fn find_labelled_zone(&self) -> Option<(&'static str, &'static str, &'static str)> {
        let label = self.list_values(Field::Timezone).into_iter().next()?;
        COMMON_ZONES
            .into_iter()
            .find(|(name, _, prefix)| label.starts_with(prefix) || name.ends_with(&label.replace(' ', "_")))
    }

    fn list_values(&self, field: Field) -> Vec<String> {
        self.sample
            .iter()
            .map(|row| self.columns.get_text(row, 0, field).into_owned())
            .filter(|text| !text.is_empty())
            .collect()
    }
}

impl fmt::Display for UnknownLocale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UnknownLocale {}
