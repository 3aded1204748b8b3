//! Numbers as spreadsheets and people write them.

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::types::money::{Currency, Fixed};
use crate::types::text::normalize_nfkc;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Parses one table's numbers, which must agree on their decimal mark.
pub struct NumberParser {
    currency: Currency,
    chosen: Option<DecimalMark>,
    /// Semicolons are the separator where the comma is the decimal mark.
    has_semicolons: bool,
    /// Whether a comma has been seen as a decimal mark, and whether one reading has rested on it not being one.
    saw_decimal_comma: bool,
    assumed_point: bool,
}

const NOT_A_NUMBER: &str = "is not a number";
const AMBIGUOUS: &str =
    "could have a decimal mark or a thousands separator; say which with --decimal point or --decimal comma";
const SYMBOLS: [(char, &[&str]); 8] = [
    ('¥', &["JPY", "CNY"]),
    // Where Shift_JIS has its yen sign.
    ('\\', &["JPY"]),
    ('円', &["JPY"]),
    ('€', &["EUR"]),
    ('£', &["GBP"]),
    ('₹', &["INR"]),
    ('₩', &["KRW"]),
    ('$', &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN"]),
];

impl NumberParser {
    /// Without a `chosen` mark, a decimal comma that one of the `sample` cells has for certain applies to them all.
    pub fn new<'a>(
        currency: Currency,
        chosen: Option<DecimalMark>,
        separator: Option<u8>,
        sample: impl Iterator<Item = &'a str>,
    ) -> Self {
        // A workbook's numbers have no separators of their own.
        let chosen = chosen
            .or_else(|| detect_decimal_comma(sample))
            .filter(|&mark| separator.is_some() || mark == DecimalMark::Point);
        Self {
            currency,
            chosen,
            has_semicolons: separator == Some(b';'),
            saw_decimal_comma: false,
            assumed_point: false,
        }
    }

    /// Returns each cell's likeliest value, whatever its currency, for comparing columns. It never gives a stored figure.
    pub fn estimate_values<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Vec<Option<f64>> {
        let mark = if detect_decimal_comma(cells.clone()).is_some() { ',' } else { '.' };
        let estimate_value = |cell: &str| {
            let text = normalize_nfkc(cell);
            let digits: String = text
                .chars()
                .filter(|&c| c.is_ascii_digit() || c == mark)
                .map(|c| if c == mark { '.' } else { c })
                .collect();
            let sign = if text.contains(['-', '−', '▲', '△', '(']) { -1.0 } else { 1.0 };
            let plain = text.parse().ok().filter(|_| mark == '.');
            let value = plain.or_else(|| Some(digits.parse::<f64>().ok()? * sign)).filter(|value| value.is_finite())?;
            Some(if text.ends_with('%') && value.abs() < 1.0 { value / 100.0 } else { value })
        };
        cells.map(estimate_value).collect()
    }

    /// Returns `None` for a blank. The error completes a sentence about the cell's column.
    #[inline]
    pub fn parse_number(&mut self, text: &str) -> Result<Option<Fixed>, &'static str> {
        match text.parse() {
            Ok(integer) => Fixed::from_integer(integer),
            Err(_) if text.is_empty() => return Ok(None),
            Err(_) => Fixed::from_decimal(self.parse_decimal(text)?),
        }
        .filter(|number| number.unsigned_abs() < 10_u64.pow(16))
        .map(Some)
        .ok_or("is too large")
    }

    fn parse_decimal(&mut self, text: &str) -> Result<Decimal, &'static str> {
        if text.contains("E+") || text.contains("E-") || text.contains("e+") || text.contains("e-") {
            return Decimal::from_scientific(&text.replace(',', ".")).or(Err(NOT_A_NUMBER));
        }
        // The usual spelling of cents needs none of the work below.
        if let Some((_, fraction)) = text.split_once('.')
            && fraction.len() <= 2
            && self.chosen != Some(DecimalMark::Comma)
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'))
            && let Ok(number) = text.parse()
        {
            return Ok(number);
        }
        let mut text = normalize_nfkc(text).replace(self.currency.code(), "");
        for (symbol, currencies) in SYMBOLS {
            if text.contains(symbol) && !currencies.contains(&self.currency.code()) {
                return Err("is in another currency than the shop's");
            }
        }
        text.retain(|c| SYMBOLS.iter().all(|(symbol, _)| c != *symbol));
        let is_percentage = text.trim().ends_with('%');
        let text = text.trim().trim_end_matches('%').trim();
        let in_brackets = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        let negated = in_brackets.or(text.strip_prefix(['-', '−', '▲', '△']));
        let digits = negated.unwrap_or(text).trim();
        let (whole, fraction) = match self.find_decimal_mark(digits)? {
            Some(mark) => digits.rsplit_once(mark).unwrap_or((digits, "")),
            None => (digits, ""),
        };
        let mut groups = whole.split([',', '.', ' ', '\'', '’']);
        let first = groups.next().unwrap_or_default();
        let is_grouped = groups.all(|group| group.len() == 3 && (1..=3).contains(&first.len()));
        let plain = format!("{}.{fraction}", whole.replace([',', '.', ' ', '\'', '’'], ""));
        let is_plain = plain.len() > 1 && plain.bytes().filter(|byte| !byte.is_ascii_digit()).count() == 1;
        let number: Decimal = plain.parse().ok().filter(|_| is_grouped && is_plain).ok_or(NOT_A_NUMBER)?;
        // A rate below 1 is read as a fraction, so 0.5% must become 0.005.
        let number = if is_percentage && number < Decimal::ONE { number / Decimal::ONE_HUNDRED } else { number };
        Ok(if negated.is_some() { -number } else { number })
    }

    fn find_decimal_mark(&mut self, digits: &str) -> Result<Option<char>, &'static str> {
        let marks: Vec<(usize, char)> = digits.char_indices().filter(|(_, c)| matches!(c, '.' | ',')).collect();
        let is_whole_currency = self.currency.minor_digits == 0;
        let mark = match (&marks[..], self.chosen) {
            (_, Some(chosen)) => return Ok(Some(if chosen == DecimalMark::Comma { ',' } else { '.' })),
            ([], _) => None,
            (&[(at @ 1..=3, mark)], _) if digits.len() == at + 4 && !digits.starts_with('0') => match mark {
                ',' if is_whole_currency => None,
                _ if is_whole_currency || self.has_semicolons || self.currency.minor_digits > 2 => {
                    return Err(AMBIGUOUS);
                }
                _ => {
                    self.assumed_point = true;
                    Some('.')
                }
            },
            ([.., (_, before), (_, last)], _) if before == last => None,
            ([.., (_, last)], _) => Some(*last),
        };
        self.saw_decimal_comma |= mark == Some(',');
        if self.saw_decimal_comma && self.assumed_point { Err(AMBIGUOUS) } else { Ok(mark) }
    }
}

/// Returns the currencies that a symbol in `text` can stand for, the likeliest first.
pub fn list_symbol_currencies(text: &str) -> Option<&'static [&'static str]> {
    let text = normalize_nfkc(text);
    SYMBOLS.iter().find(|(symbol, _)| text.contains(*symbol)).map(|&(_, currencies)| currencies)
}

/// Returns `Comma` if a cell ends in a comma and one or two digits, and none ends in a point and as many.
fn detect_decimal_comma<'a>(cells: impl Iterator<Item = &'a str>) -> Option<DecimalMark> {
    let find_mark = |cell: &str| {
        let number = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
        let integer_part = number.trim_end_matches(|c: char| c.is_ascii_digit());
        integer_part
            .chars()
            .next_back()
            .filter(|mark| matches!(mark, '.' | ',') && number.len() - integer_part.len() <= 2)
    };
    (cells.filter_map(find_mark).all_equal_value() == Ok(',')).then_some(DecimalMark::Comma)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_parsed_exactly_or_rejected() {
        let euro = Currency::try_from("EUR".to_owned()).unwrap();
        let parse = |currency, separator, text| {
            NumberParser::new(currency, None, Some(separator), [].into_iter())
                .parse_number(text)
                .map(|n| n.unwrap().to_f64())
        };
        for text in [
            "1980",
            "1,980",
            "¥1,980",
            "\\1,980",
            "１，９８０円",
            "1980.0",
            "1980,00",
            "1.980,00",
            "1 980",
            "JPY 1,980.00",
        ] {
            assert_eq!(parse(Currency::YEN, b';', text), Ok(1980.0), "{text}");
        }
        for text in ["-1,5", "(1.50)", "▲1.5", "-€1,50"] {
            assert_eq!(parse(euro, b';', text), Ok(-1.5), "{text}");
        }
        assert_eq!(
            [parse(euro, b',', "1,980"), parse(euro, b',', "1.980"), parse(euro, b';', "0,125")],
            [Ok(1980.0), Ok(1.98), Ok(0.125)]
        );
        assert_eq!([parse(Currency::YEN, b',', "1.980"), parse(euro, b';', "1,980")], [Err(AMBIGUOUS); 2]);
        for text in ["TBD", "-", ".", "1,2,3", "12 34", "1e3", "$5", "1.2.3,4,5"] {
            assert!(parse(Currency::YEN, b',', text).is_err(), "{text}");
        }
    }
}
