//! The window that a period, and each of its time buckets, is compared with.

use schemars::JsonSchema;
use serde::Deserialize;

use super::calendar::{CalendarUnit, LocalDateTime, SECONDS_PER_DAY};
use super::time_range::TimeRange;

/// Fifty-two weeks, so that a week keeps its weekdays.
const SECONDS_PER_52_WEEKS: i64 = 364 * SECONDS_PER_DAY;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Compare")]
pub enum RelativeBaseline {
    PreviousPeriod,
    PreviousYear,
}

/// What a call asks to compare with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Baseline {
    Relative(RelativeBaseline),
    /// The window from `compare_from` to `compare_to`.
    Explicit(TimeRange),
}

/// A period and its comparison window, both cut to the part that has elapsed.
#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub current: TimeRange,
    pub previous: TimeRange,
    pub baseline: Baseline,
    /// The comparison window of the whole period.
    window: TimeRange,
    /// How many months before the period the window starts, if the two are aligned by the calendar.
    month_offset: Option<i32>,
    /// The end of what has elapsed.
    cutoff: LocalDateTime,
}

impl Comparison {
    /// Compares `period` with `baseline`. If `cutoff` is inside the period, both sides end at the same elapsed time.
    pub fn new(period: TimeRange, baseline: Baseline, cutoff: LocalDateTime) -> Self {
        let month_count = period.count_whole_months();
        let (window, month_offset) = match (baseline, month_count) {
            (Baseline::Relative(RelativeBaseline::PreviousYear), None) => (subtract_year(period), Some(12)),
            (Baseline::Relative(RelativeBaseline::PreviousYear), Some(_)) => (subtract_months(period, 12), Some(12)),
            (Baseline::Relative(RelativeBaseline::PreviousPeriod), Some(count)) => {
                (subtract_months(period, count), Some(count))
            }
            (Baseline::Relative(RelativeBaseline::PreviousPeriod), None) => {
                (period.add_seconds(-round_up_to_days(period.count_seconds())), None)
            }
            (Baseline::Explicit(window), _) => {
                let offset = CalendarUnit::Month.get_bucket_index(period.start.day)
                    - CalendarUnit::Month.get_bucket_index(window.start.day);
                (window, month_count.and(window.count_whole_months()).map(|_| offset))
            }
        };
        let mut comparison = Self { current: period, previous: window, baseline, window, month_offset, cutoff };
        if period.start < cutoff && cutoff < period.end {
            comparison.current.end = cutoff;
            let same_length = comparison.build_same_length(comparison.current, window.start);
            comparison.previous = match baseline {
                Baseline::Relative(RelativeBaseline::PreviousYear) => subtract_year(comparison.current),
                Baseline::Relative(RelativeBaseline::PreviousPeriod) => same_length,
                Baseline::Explicit(_) => same_length.intersect(window),
            };
        }
        comparison
    }

    /// Returns the window for `segment`, a part of the current range inside one bucket of each of `units`. It has the
    /// segment's length, unless both are whole months. `None` means that the segment has no counterpart.
    pub fn pair_segment(&self, segment: TimeRange, units: &[CalendarUnit]) -> Option<TimeRange> {
        let shifted = segment.add_seconds(self.window.start - self.current.start);
        let paired = match self.month_offset {
            None => shifted,
            Some(months) if units.contains(&CalendarUnit::Day) => {
                let start = segment.start.subtract_months(months);
                let has_same_date = start.day.to_date().day() == segment.start.day.to_date().day();
                has_same_date.then(|| segment.add_seconds(start - segment.start))?
            }
            Some(_) if units.contains(&CalendarUnit::Week) => match self.baseline {
                Baseline::Relative(RelativeBaseline::PreviousYear) => segment.add_seconds(-SECONDS_PER_52_WEEKS),
                _ => self.window.contains(shifted.start).then_some(shifted)?,
            },
            Some(months)
                if units.iter().any(|unit| segment == unit.get_containing_bucket(segment.start.day).into()) =>
            {
                subtract_months(segment, months)
            }
            Some(months) => self.build_same_length(segment, segment.start.subtract_months(months)),
        };
        match self.baseline {
            Baseline::Explicit(window) if !window.contains_range(paired) || paired.end > self.cutoff => None,
            _ => Some(paired),
        }
    }

    /// Returns every time that `previous` or a paired window can hold.
    pub fn get_extent(&self) -> TimeRange {
        const MARGIN_SECONDS: i64 = 7 * SECONDS_PER_DAY;
        let margin = if self.month_offset.is_some() { MARGIN_SECONDS } else { 0 };
        TimeRange { start: self.previous.start.add_seconds(-margin), end: self.previous.end.add_seconds(margin) }
    }

    /// Returns a window as long as `range` from `start`, moved back by whole days if it would overlap the period.
    fn build_same_length(&self, range: TimeRange, start: LocalDateTime) -> TimeRange {
        let window = range.add_seconds(start - range.start);
        match self.baseline {
            Baseline::Relative(RelativeBaseline::PreviousPeriod) => {
                window.add_seconds(-round_up_to_days((window.end - self.current.start).max(0)))
            }
            _ => window,
        }
    }
}

fn subtract_months(range: TimeRange, months: i32) -> TimeRange {
    TimeRange { start: range.start.subtract_months(months), end: range.end.subtract_months(months) }
}

/// Returns the same dates and times a year earlier, with 28 February for the 29th.
fn subtract_year(range: TimeRange) -> TimeRange {
    let last_second = range.end.add_seconds(-1).subtract_months(12);
    TimeRange { start: range.start.subtract_months(12), end: last_second.add_seconds(1) }
}

fn round_up_to_days(seconds: i64) -> i64 {
    (seconds + SECONDS_PER_DAY - 1) / SECONDS_PER_DAY * SECONDS_PER_DAY
}
