//! Dates, times and calendar units in the shop's time zone.

use std::fmt;
use std::ops::{Add, Sub};

use jiff::civil::{Date, DateTime, date};
use jiff::{SignedDuration, Span};

const EPOCH: Date = date(1970, 1, 1);
/// The length of a civil day, which ignores daylight saving transitions.
pub const SECONDS_PER_DAY: i64 = 24 * 60 * 60;

/// A date, stored as the number of days since 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(i32);

impl Day {
    /// 1970-01-01.
    pub const EPOCH: Self = Self(0);
    /// A sentinel that sorts before every valid date.
    pub const UNKNOWN: Self = Self(i32::MIN / 2);
    /// A lower bound on every date that can be parsed, in any time zone.
    pub const EARLIEST: Self = Self(-26_000);
    /// An upper bound on every date that can be parsed, in any time zone.
    pub const LATEST: Self = Self(85_000);

    /// Returns `None` for an invalid date or a `year` outside 1900 to 2200, such as the placeholder `9999-12-31`.
    #[inline]
    pub fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        let year = i16::try_from(year).ok().filter(|year| (1900..=2200).contains(year))?;
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok().map(Self::from)
    }

    /// Converts to a `jiff` date.
    pub fn to_date(self) -> Date {
        EPOCH.saturating_add(SignedDuration::from_secs(i64::from(self.0) * SECONDS_PER_DAY))
    }

    /// Returns the day of the week, where Monday is 0.
    #[inline]
    pub fn get_weekday(self) -> u32 {
        (self.0 + 3).rem_euclid(7) as u32
    }

    /// Returns the same day `months` earlier, clamped to the last day of that month.
    pub fn subtract_months(self, months: i32) -> Self {
        self.to_date().saturating_sub(Span::new().months(months)).into()
    }
}

impl From<Date> for Day {
    #[inline]
    fn from(date: Date) -> Self {
        Self((date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY) as i32)
    }
}

impl Add<i32> for Day {
    type Output = Self;
    #[inline]
    fn add(self, days: i32) -> Self {
        Self(self.0 + days)
    }
}

impl Sub<i32> for Day {
    type Output = Self;
    #[inline]
    fn sub(self, days: i32) -> Self {
        Self(self.0 - days)
    }
}

impl Sub for Day {
    type Output = i32;
    #[inline]
    fn sub(self, other: Self) -> i32 {
        self.0 - other.0
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_date().fmt(f)
    }
}

/// An inclusive range of dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateRange {
    pub first: Day,
    pub last: Day,
}

impl DateRange {
    /// Returns the number of days, which is 0 if `last` precedes `first`.
    pub fn count_days(self) -> i32 {
        (self.last - self.first + 1).max(0)
    }

    /// Returns whether `day` is in the range.
    #[inline]
    pub fn contains(self, day: Day) -> bool {
        (self.first <= day) & (day <= self.last)
    }

    /// Extends both ends by `days`.
    pub fn widen(self, days: i32) -> Self {
        Self { first: self.first - days, last: self.last + days }
    }

    /// Returns the smallest range that contains this one and `day`.
    pub fn extend_to(self, day: Day) -> Self {
        Self { first: self.first.min(day), last: self.last.max(day) }
    }

    /// Returns the days that are also in `other`.
    pub fn intersect(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), last: self.last.min(other.last) }
    }

    /// Iterates over the days in ascending order.
    pub fn iter(self) -> impl Iterator<Item = Day> {
        (self.first.0..=self.last.0).map(Day)
    }
}

impl fmt::Display for DateRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.first, self.last)
    }
}

/// A date and time with no time zone, to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LocalDateTime {
    pub day: Day,
    /// Seconds since midnight.
    pub second: u32,
}

impl From<Day> for LocalDateTime {
    #[inline]
    fn from(day: Day) -> Self {
        Self { day, second: 0 }
    }
}

/// The difference in seconds.
impl Sub for LocalDateTime {
    type Output = i64;

    fn sub(self, other: Self) -> i64 {
        i64::from(self.day - other.day) * SECONDS_PER_DAY + i64::from(self.second) - i64::from(other.second)
    }
}

impl LocalDateTime {
    /// Returns the bytes of `HH:MM`, followed by the seconds unless they are 0.
    #[inline]
    pub fn format_time_of_day(self) -> impl Iterator<Item = u8> {
        let [[h1, h2], [m1, m2], [s1, s2]] = [self.second / 3600, self.second / 60 % 60, self.second % 60]
            .map(|part| [part / 10, part % 10].map(|digit| b'0' + digit as u8));
        [h1, h2, b':', m1, m2, b':', s1, s2].into_iter().take(if self.second.is_multiple_of(60) { 5 } else { 8 })
    }
    /// Returns the time `seconds` later, or earlier if it is negative.
    pub fn add_seconds(self, seconds: i64) -> Self {
        let total = i64::from(self.second) + seconds;
        Self {
            day: self.day + total.div_euclid(SECONDS_PER_DAY) as i32,
            second: total.rem_euclid(SECONDS_PER_DAY) as u32,
        }
    }

    /// Keeps the time of day, and the day of the month unless the other month is shorter.
    pub fn subtract_months(self, months: i32) -> Self {
        Self { day: self.day.subtract_months(months), ..self }
    }

    /// Returns the start of the next minute.
    pub fn to_minute_end(self) -> Self {
        self.add_seconds(i64::from(60 - self.second % 60))
    }
    /// Converts to a `jiff` civil datetime.
    pub fn to_civil(self) -> DateTime {
        self.day.to_date().at(0, 0, 0, 0).saturating_add(SignedDuration::from_secs(self.second.into()))
    }
}

impl From<DateTime> for LocalDateTime {
    fn from(time: DateTime) -> Self {
        let second = time.hour() as u32 * 3600 + time.minute() as u32 * 60 + time.second() as u32;
        Self { day: time.date().into(), second }
    }
}

/// Formats as `YYYY-MM-DD HH:MM`, followed by the seconds unless they are 0.
impl fmt::Display for LocalDateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.day)?;
        self.format_time_of_day().try_for_each(|byte| fmt::Write::write_char(f, byte.into()))
    }
}

/// A partition of the calendar into indexed buckets. The fiscal variants hold the first month of the fiscal year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CalendarUnit {
    Day,
    Week,
    Month,
    Quarter,
    Year,
    FiscalQuarter(u8),
    FiscalYear(u8),
}

impl CalendarUnit {
    /// Returns the bucket length and the offset from January, both in months, or `None` for days and weeks.
    pub fn get_month_layout(self) -> Option<(i32, i32)> {
        match self {
            Self::Day | Self::Week => None,
            Self::Month => Some((1, 0)),
            Self::Quarter => Some((3, 0)),
            Self::Year => Some((12, 0)),
            Self::FiscalQuarter(start) => Some((3, i32::from(start) - 1)),
            Self::FiscalYear(start) => Some((12, i32::from(start) - 1)),
        }
    }

    /// Returns the index of the bucket that contains `day`. A year's index is the calendar year in which it starts.
    pub fn get_bucket_index(self, day: Day) -> i32 {
        match self.get_month_layout() {
            Some((length, offset)) => {
                let date = day.to_date();
                (i32::from(date.year()) * 12 + i32::from(date.month()) - 1 - offset).div_euclid(length)
            }
            None if self == Self::Week => (day.0 + 3).div_euclid(7),
            None => day.0,
        }
    }

    /// Returns the dates of the bucket at `index`.
    pub fn get_bucket_days(self, index: i32) -> DateRange {
        DateRange { first: self.get_bucket_start(index), last: self.get_bucket_start(index + 1) - 1 }
    }

    /// Returns the dates of the bucket that contains `day`.
    pub fn get_containing_bucket(self, day: Day) -> DateRange {
        self.get_bucket_days(self.get_bucket_index(day))
    }

    fn get_bucket_start(self, index: i32) -> Day {
        match self.get_month_layout() {
            Some((length, offset)) => Day(0).subtract_months(1970 * 12 - (index * length + offset)),
            None if self == Self::Week => Day(index * 7 - 3),
            None => Day(index),
        }
    }

    /// Returns the label of the bucket at `index`, such as `2025-06` or `FY2025-Q1`.
    pub fn format_bucket(self, index: i32) -> String {
        match self {
            Self::Day | Self::Week => self.get_bucket_start(index).to_string(),
            Self::Month => format!("{}-{:02}", index / 12, index % 12 + 1),
            Self::Quarter => format!("{}-Q{}", index / 4, index % 4 + 1),
            Self::Year => index.to_string(),
            Self::FiscalQuarter(_) => format!("FY{}-Q{}", index / 4, index % 4 + 1),
            Self::FiscalYear(_) => format!("FY{index}"),
        }
    }
}
