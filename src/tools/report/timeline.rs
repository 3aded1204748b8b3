//! Cuts a period into time buckets, and pairs each with its comparison window.

use itertools::{Itertools, iproduct};

use super::results::{Comparability, Totals};
use super::session::ReportSession;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::dimension::{DatePart, KeyExpr};
use crate::query::aggregate::GroupKeys;
use crate::query::filter::{Condition, Filter, GroupKey, NULL_KEY};
use crate::types::calendar::{CalendarUnit, Day};
use crate::types::time_range::TimeRange;

/// The period cut into segments. Without a time bucket among the dimensions, it is one segment.
#[derive(Default)]
pub struct Timeline<'a> {
    pub dimensions: &'a [KeyExpr],
    pub segments: Vec<TimeRange>,
    /// The window that each segment is compared with, if any.
    pub windows: Vec<Option<TimeRange>>,
}

impl<'a> Timeline<'a> {
    /// Cuts the session's counted range wherever one of `units` ends. Fails beyond `max_segments`.
    pub fn new(
        session: &ReportSession,
        dimensions: &'a [KeyExpr],
        units: &[CalendarUnit],
        max_segments: usize,
    ) -> Result<Self> {
        // Future days are not gaps.
        let today = session.context.now.day;
        let (last_day, mut range) =
            (session.covered_days.map_or(today, |covered| covered.last.max(today)), session.get_counted_range());
        if range.start.day <= last_day {
            range.end = range.end.min((last_day + 1).into());
        }
        let segments = range.split_by_units(units).take(max_segments + 1).collect_vec();
        if segments.len() > max_segments {
            return Err(build_series_too_long_error());
        }
        let find_window = |&segment| {
            session
                .comparison
                .and_then(|it| if units.is_empty() { Some(it.previous) } else { it.pair_segment(segment, units) })
        };
        Ok(Self { dimensions, windows: segments.iter().map(find_window).collect(), segments })
    }

    /// Returns the key that a row has for `dimension`, if the rows are grouped by it.
    pub fn find_key(&self, keys: GroupKeys, dimension: KeyExpr) -> Option<GroupKey> {
        self.dimensions.iter().position(|&own| own == dimension).map(|index| keys[index])
    }

    pub fn get_segment_index(&self, keys: GroupKeys) -> usize {
        self.find_key(keys, KeyExpr::RangeIndex).unwrap_or(0) as usize
    }

    /// Partitions the windows, each with its segment's index, into lists that are ascending and disjoint, as the ranges
    /// of a query must be.
    pub fn partition_windows(&self) -> Vec<Vec<(GroupKey, TimeRange)>> {
        let mut partitions: Vec<Vec<(GroupKey, TimeRange)>> = Vec::new();
        for (index, window) in (0..).zip(&self.windows).filter_map(|(index, window)| Some((index, (*window)?))) {
            match partitions
                .iter_mut()
                .find(|partition| partition.last().is_some_and(|(_, last)| last.end <= window.start))
            {
                Some(partition) => partition.push((index, window)),
                None => partitions.push(vec![(index, window)]),
            }
        }
        partitions
    }

    /// Returns each combination of temporal keys that the period has and `filters` allow, with 0 for any other dimension.
    pub fn list_temporal_keys(&self, filters: &[Filter]) -> Vec<GroupKeys> {
        let list_keys = |index: usize| {
            let dimension = self.dimensions.get(index).filter(|dimension| dimension.is_temporal());
            let keys = match dimension {
                Some(KeyExpr::RangeIndex) => 0..self.segments.len() as GroupKey,
                Some(KeyExpr::DatePart(DatePart::Weekday)) => 0..7,
                Some(KeyExpr::DatePart(DatePart::Hour)) => 0..24,
                Some(KeyExpr::DatePart(DatePart::DayOfMonth)) => 1..32,
                _ => 0..1,
            };
            let conditions =
                filters.iter().filter(move |filter| Some(&filter.key) == dimension).map(|filter| &filter.condition);
            keys.filter(move |&key| {
                conditions
                    .clone()
                    .all(|condition| matches!(condition, Condition::OnKeys(predicate) if predicate.matches_key(key)))
            })
        };
        let occurs = |&keys: &GroupKeys| {
            self.iter_daily_seconds(keys, self.segments[self.get_segment_index(keys)]).any(|seconds| seconds > 0)
        };
        iproduct!(list_keys(0), list_keys(1)).map(GroupKeys::from).filter(occurs).collect()
    }

    pub fn get_comparability(&self, session: &ReportSession, totals: &Totals, keys: GroupKeys) -> Comparability {
        let index = self.get_segment_index(keys);
        let (segment, Some(window)) = (self.segments[index], self.windows[index]) else {
            return Comparability::NoWindow;
        };
        let are_whole_months = segment.count_whole_months().and(window.count_whole_months()).is_some();
        // Five Mondays against four would read as a rise of a quarter.
        let selects_days = [DatePart::Weekday, DatePart::DayOfMonth]
            .iter()
            .any(|&part| self.dimensions.contains(&KeyExpr::DatePart(part)));
        let count_seconds = |range| self.iter_daily_seconds(keys, range).sum::<i64>();
        let has_same_length = (are_whole_months && !selects_days) || count_seconds(segment) == count_seconds(window);
        match has_same_length && !session.precedes_data(totals, segment) && !session.precedes_data(totals, window) {
            true => Comparability::Full,
            false => Comparability::NoChange,
        }
    }

    /// Returns the seconds that the row with `keys` covers on each of its days in `range`.
    fn iter_daily_seconds(&self, keys: GroupKeys, range: TimeRange) -> impl Iterator<Item = i64> {
        let [weekday, day_of_month, hour] = [DatePart::Weekday, DatePart::DayOfMonth, DatePart::Hour]
            .map(|part| self.find_key(keys, KeyExpr::DatePart(part)));
        let is_in_row = move |day: &Day| {
            weekday.is_none_or(|key| key == i64::from(day.get_weekday()))
                && day_of_month.is_none_or(|key| key == i64::from(day.to_date().day()))
        };
        range
            .to_days()
            .iter()
            .filter(is_in_row)
            .map(move |day| range.count_seconds_on(day, hour.filter(|&hour| hour != NULL_KEY)))
    }
}

pub fn build_series_too_long_error() -> ToolError {
    ToolError::new(
        ErrorCode::TooLarge,
        "This time series is too long to return whole, and it is never cut. Use a coarser grouping (week, month, quarter), \
         fewer dates or metrics, or a lower `limit` on the other grouping.",
    )
}
