//! Half-open ranges of time on the shop's clock.

use std::fmt;

use itertools::Itertools;

use super::calendar::{CalendarUnit, DateRange, Day, LocalDateTime, SECONDS_PER_DAY};

/// The times from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub start: LocalDateTime,
    pub end: LocalDateTime,
}

impl From<DateRange> for TimeRange {
    fn from(days: DateRange) -> Self {
        Self { start: days.first.into(), end: (days.last + 1).into() }
    }
}

impl TimeRange {
    /// Every time that can be stored.
    pub const ALL: Self = Self {
        start: LocalDateTime { day: Day::EARLIEST, second: 0 },
        end: LocalDateTime { day: Day::LATEST, second: 0 },
    };

    /// Returns the days that the range touches.
    pub fn to_days(self) -> DateRange {
        DateRange { first: self.start.day, last: self.end.add_seconds(-1).day }
    }

    /// Returns the length in seconds of the shop's clock, on which every day has 24 hours.
    pub fn count_seconds(self) -> i64 {
        (self.end - self.start).max(0)
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    #[inline]
    pub fn contains(self, time: LocalDateTime) -> bool {
        self.start <= time && time < self.end
    }

    pub fn contains_range(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn intersect(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    pub fn add_seconds(self, seconds: i64) -> Self {
        Self { start: self.start.add_seconds(seconds), end: self.end.add_seconds(seconds) }
    }

    /// Returns the days on which the range starts or ends at another time than midnight.
    pub fn iter_partial_days(self) -> impl Iterator<Item = Day> {
        [self.start, self.end].into_iter().filter(|time| time.second != 0).map(|time| time.day)
    }

    /// Returns whether the range starts and ends at midnight.
    pub fn is_whole_days(self) -> bool {
        self.iter_partial_days().next().is_none()
    }

    /// Returns the number of calendar months in the range, if it consists of whole ones.
    pub fn count_whole_months(self) -> Option<i32> {
        let is_month_start =
            |time: LocalDateTime| time == CalendarUnit::Month.get_containing_bucket(time.day).first.into();
        (is_month_start(self.start) && is_month_start(self.end)).then(|| {
            CalendarUnit::Month.get_bucket_index(self.end.day) - CalendarUnit::Month.get_bucket_index(self.start.day)
        })
    }

    /// Splits the range wherever a bucket of one of `units` ends.
    pub fn split_by_units(self, units: &[CalendarUnit]) -> impl Iterator<Item = Self> {
        let build_segment = move |start: LocalDateTime| {
            let bucket_ends =
                units.iter().map(|unit| LocalDateTime::from(unit.get_containing_bucket(start.day).last + 1));
            Some(Self { start, end: bucket_ends.fold(self.end, LocalDateTime::min) })
                .filter(|segment| !segment.is_empty())
        };
        std::iter::successors(build_segment(self.start), move |segment| build_segment(segment.end))
    }

    /// Returns the seconds of the range that fall on `day`, and in `hour` if one is given.
    pub fn count_seconds_on(self, day: Day, hour: Option<i64>) -> i64 {
        let (offset, length) = hour.map_or((0, SECONDS_PER_DAY), |hour| (hour * 3600, 3600));
        let start = LocalDateTime::from(day).add_seconds(offset);
        self.intersect(Self { start, end: start.add_seconds(length) }).count_seconds()
    }

    /// Returns the inclusive bounds as `date_from` and `date_to` take them: dates, with a time unless it is midnight.
    pub fn format_bounds(self) -> [String; 2] {
        let start = if self.start.second == 0 { self.start.day.to_string() } else { self.start.to_string() };
        let end = match self.end.second {
            0 => (self.end.day - 1).to_string(),
            second => self.end.add_seconds(if second.is_multiple_of(60) { -60 } else { -1 }).to_string(),
        };
        [start, end]
    }

    /// Returns the union of `ranges` as ascending ranges that neither overlap nor touch.
    pub fn merge_all(ranges: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let sorted = ranges.into_iter().sorted_by_key(|range| range.start);
        sorted
            .coalesce(|a, b| if b.start <= a.end { Ok(Self { end: a.end.max(b.end), ..a }) } else { Err((a, b)) })
            .collect()
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.format_bounds().join(" to "))
    }
}
