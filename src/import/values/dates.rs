//! Dates as spreadsheets respell them. Which part is the day is decided for a whole table at once.

use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::types::calendar::LocalDateTime;
use crate::types::text::fold_label;
use crate::types::time_parser::parse_local_time;

/// The order of the parts of a date such as `6/1/25`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Ymd,
    Dmy,
    Mdy,
}

impl DateOrder {
    pub const ALL: [Self; 3] = [Self::Ymd, Self::Dmy, Self::Mdy];
}

/// A time whose day and month may not be known yet.
#[derive(Clone, PartialEq)]
pub enum ParsedTime {
    Certain(LocalDateTime),
    /// Its value in each `DateOrder`.
    Ambiguous(Box<[Option<LocalDateTime>; 3]>),
}

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Converts one table's times to the shop's time zone.
pub struct TimeParser {
    pub shop_zone: TimeZone,
    /// The zone of times that have no offset, if it is not the shop's.
    pub file_zone: Option<TimeZone>,
    /// Whether a time is taken as it is written, because its offset is the shop's own.
    pub ignores_offsets: bool,
}

impl TimeParser {
    /// Returns `None` if `text` is no time in any order of day, month and year.
    #[inline]
    pub fn parse_time(&self, text: &str) -> Option<ParsedTime> {
        let text = if self.ignores_offsets { split_offset(text).map_or(text, |(local, _)| local) } else { text };
        self.parse_year_first(text).map(ParsedTime::Certain).or_else(|| parse_respelled(&fold_label(text), self))
    }

    #[inline]
    fn parse_year_first(&self, text: &str) -> Option<LocalDateTime> {
        parse_local_time(text.as_bytes(), &self.shop_zone, self.file_zone.as_ref())
    }
}

/// Splits a time such as `2025-06-01 10:00 -0700` into the local time and its offset in seconds, if it has one.
pub fn split_offset(text: &str) -> Option<(&str, i32)> {
    let time_start = text.find(':')?;
    if let Some(local) = text.strip_suffix('Z').or(text.strip_suffix("UTC")) {
        return Some((local.trim_end(), 0));
    }
    let (local, offset) = text.split_at(time_start + text[time_start..].find(['+', '-'])?);
    let digits = format!("{:0<4}", offset[1..].replace(':', "")).parse::<u16>().ok().map(i32::from)?;
    Some((local.trim_end(), (digits / 100 * 3600 + digits % 100 * 60) * if offset.starts_with('-') { -1 } else { 1 }))
}

impl ParsedTime {
    /// Returns the time if the table's dates are in `order`.
    pub fn resolve_in(&self, order: DateOrder) -> Option<LocalDateTime> {
        match self {
            Self::Certain(time) => Some(*time),
            Self::Ambiguous(readings) => readings[order as usize],
        }
    }

    pub fn may_share_day_with(&self, other: &Self) -> bool {
        DateOrder::ALL
            .iter()
            .any(|&order| self.resolve_in(order).zip(other.resolve_in(order)).is_some_and(|(a, b)| a.day == b.day))
    }
}

fn parse_respelled(text: &str, parser: &TimeParser) -> Option<ParsedTime> {
    let text = text.replace(['時', '分'], ":").replace('秒', "");
    let time_index =
        text.find(':').map_or(text.len(), |colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (date, time_of_day) = text.split_at(time_index);
    let time_of_day = convert_to_24_hours(time_of_day.trim_end_matches(':'), &text)?;
    let mut parts = date.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).collect_vec();
    if let [digits] = parts[..]
        && digits.len() == 8
    {
        parts = vec![&digits[..4], &digits[4..6], &digits[6..]];
    }
    let build_time = |year: &str, month: &str, day: &str| {
        let century = if year.len() == 2 { "20" } else { "" };
        parser.parse_year_first(&format!("{century}{year}-{month}-{day} {time_of_day}"))
    };
    let named_month = date
        .split(|c: char| !c.is_ascii_alphabetic())
        .find_map(|word| MONTHS.iter().position(|month| word.starts_with(month)));
    match (&parts[..], named_month.map(|month| (month + 1).to_string())) {
        (&[year, day], Some(month)) if year.len() == 4 => build_time(year, &month, day).map(ParsedTime::Certain),
        (&[day, year], Some(month)) => build_time(year, &month, day).map(ParsedTime::Certain),
        (&[year, month, day], None) if year.len() == 4 => build_time(year, month, day).map(ParsedTime::Certain),
        // A date such as 令和7年 counts its year from another epoch, so it is rejected.
        (&[first, second, third], None) if date.is_ascii() && !date.starts_with(char::is_alphabetic) => {
            let readings =
                [build_time(first, second, third), build_time(third, second, first), build_time(third, first, second)];
            readings.iter().any(Option::is_some).then(|| ParsedTime::Ambiguous(readings.into()))
        }
        _ => None,
    }
}

fn convert_to_24_hours(time_of_day: &str, full_text: &str) -> Option<String> {
    let is_afternoon = time_of_day.contains("pm") || full_text.contains("午後");
    if !is_afternoon && !time_of_day.contains("am") && !full_text.contains("午前") {
        return Some(time_of_day.to_owned());
    }
    let (hour, rest) = time_of_day.split_once(':')?;
    let hour = hour.parse::<u8>().ok().filter(|hour| *hour <= 12)? % 12 + 12 * u8::from(is_afternoon);
    Some(format!("{hour}:{}", rest.replace("am", "").replace("pm", "").replace(' ', "")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn respelled_dates_keep_their_meaning() {
        let parser = TimeParser { shop_zone: TimeZone::UTC, file_zone: None, ignores_offsets: false };
        let parse = |text, order| parser.parse_time(text)?.resolve_in(order).map(|at| at.to_string());
        for text in [
            "6/1/2025 1:05 PM",
            "06/01/25 13:05",
            "Jun 1, 2025 13:05",
            "1-Jun-25 1:05:00 pm",
            "2025年6月1日(日) 午後1時05分",
            "20250601 13:05",
        ] {
            assert_eq!(parse(text, DateOrder::Mdy).as_deref(), Some("2025-06-01 13:05"), "{text}");
        }
        assert_eq!(parse("01.06.2025 12:10 AM", DateOrder::Dmy).as_deref(), Some("2025-06-01 00:10"));
        assert_eq!(parse("25/6/1", DateOrder::Ymd).as_deref(), Some("2025-06-01 00:00"));
        for text in ["45809.5", "13/13/2025", "令和7年6月1日", "R7.6.1", "6/1", "########", "6/1/2025 13:05 PM"] {
            assert!(parser.parse_time(text).is_none(), "{text}");
        }
    }
}
