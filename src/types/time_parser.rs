//! Parses dates and times whose year comes first. No other order is unambiguous.

use jiff::tz::{Offset, TimeZone};

use super::calendar::{Day, LocalDateTime};
use super::text::normalize_nfkc;

/// Parses a date with its year first: `2025-06-01`, `2025/6/1`, `2025年6月1日`.
pub fn parse_date(text: &str) -> Option<Day> {
    let text = normalize_nfkc(text);
    let mut scanner = Scanner(text.as_bytes());
    scanner.scan_date().filter(|_| scanner.0.is_empty())
}

/// Parses a date with an optional time and offset into the time in `shop_zone`. A time without an offset is in
/// `stored_zone`, if there is one. A bare date is that day in the shop.
#[inline]
pub fn parse_local_time(text: &[u8], shop_zone: &TimeZone, stored_zone: Option<&TimeZone>) -> Option<LocalDateTime> {
    let parsed = Scanner(text)
        .scan_time()
        .or_else(|| Scanner(normalize_nfkc(str::from_utf8(text).ok()?).as_bytes()).scan_time())?;
    let time = LocalDateTime { day: parsed.day, second: parsed.second.unwrap_or(0) };
    let convert_from = |zone: &TimeZone| Some(shop_zone.to_datetime(zone.to_timestamp(time.to_civil()).ok()?).into());
    match (parsed.offset, stored_zone) {
        (Some(offset), _) => convert_from(&TimeZone::fixed(offset)),
        (None, Some(zone)) if parsed.second.is_some() => convert_from(zone),
        _ => Some(time),
    }
}

struct ParsedTime {
    day: Day,
    second: Option<u32>,
    offset: Option<Offset>,
}

/// Consumes the parts of a time. It works on bytes because it runs once for every order.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    #[inline]
    fn scan_time(mut self) -> Option<ParsedTime> {
        let day = self.scan_date()?;
        if self.0.is_empty() {
            return Some(ParsedTime { day, second: None, offset: None });
        }
        self.scan_any(&[" ", "T", "t"])?;
        let hour = self.scan_digits(1, 2)?;
        self.scan_any(&[":"])?;
        let minute = self.scan_digits(2, 2)?;
        let second = if self.scan_any(&[":"]).is_some() { self.scan_digits(2, 2)? } else { 0 };
        if self.scan_any(&["."]).is_some() {
            self.scan_digits(1, 9)?;
        }
        let offset = if self.0.is_empty() { None } else { Some(self.scan_offset()?) };
        (hour < 24 && minute < 60 && second < 60 && self.0.is_empty()).then_some(ParsedTime {
            day,
            second: Some(hour * 3600 + minute * 60 + second),
            offset,
        })
    }

    #[inline]
    fn scan_date(&mut self) -> Option<Day> {
        let year = self.scan_digits(4, 4)?;
        self.scan_any(&["-", "/", ".", "年"])?;
        let month = self.scan_digits(1, 2)?;
        self.scan_any(&["-", "/", ".", "月"])?;
        let day = self.scan_digits(1, 2)?;
        self.scan_any(&["日"]);
        Day::new(year, month, day)
    }

    fn scan_offset(&mut self) -> Option<Offset> {
        self.scan_any(&[" "]);
        if self.scan_any(&["Z", "z", "UTC"]).is_some() {
            return Some(Offset::UTC);
        }
        let sign = if self.scan_any(&["+", "-"])? == 0 { 1 } else { -1 };
        let hours = self.scan_digits(2, 2).filter(|&hours| hours <= 14)?;
        self.scan_any(&[":"]);
        let minutes = if self.0.is_empty() { 0 } else { self.scan_digits(2, 2).filter(|&minutes| minutes < 60)? };
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60) as i32).ok()
    }

    #[inline]
    fn scan_digits(&mut self, min_count: usize, max_count: usize) -> Option<u32> {
        let count = self.0.iter().take(max_count).take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        (count >= min_count).then(|| digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    /// Consumes the first of `options` that comes next, and returns its index.
    #[inline(always)]
    fn scan_any(&mut self, options: &[&str]) -> Option<usize> {
        let index = options.iter().position(|option| self.0.starts_with(option.as_bytes()))?;
        self.0 = &self.0[options[index].len()..];
        Some(index)
    }
}
