//! What the data knows about time: which days it covers, and whether its orders have a time of day.

use itertools::Itertools;

use crate::backend::QuerySession;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::column::orders;
use crate::model::dimension::{DatePart, KeyExpr};
use crate::model::measure::ORDER_COUNT_MEASURE;
use crate::query::aggregate::{AggregateQuery, CountedStatuses, GroupKeys};
use crate::query::filter::{Condition, Filter, NULL_KEY, Predicate};
use crate::types::calendar::{CalendarUnit, DateRange, LocalDateTime};
use crate::types::comparison::Comparison;
use crate::types::time_range::TimeRange;

const HOUR: KeyExpr = KeyExpr::DatePart(DatePart::Hour);
/// For this long after the last order, the data's end is found to the day. Later, it is found to the year.
const MAX_USUAL_DELAY_DAYS: i32 = 92;

/// Returns the days from the first order to the last, extended to every value of the date column of `base_query`.
pub fn fetch_covered_days(session: &mut dyn QuerySession, base_query: &AggregateQuery) -> Result<Option<DateRange>> {
    let order_days = session.get_metadata().covered_days;
    let Some(days) = order_days.filter(|_| base_query.date_column != orders::ORDERED_AT) else { return Ok(order_days) };
    let following = TimeRange::from(DateRange { first: days.last + 1, last: days.last + MAX_USUAL_DELAY_DAYS })
        .intersect(TimeRange::ALL);
    let ranges = (TimeRange { end: days.first.into(), ..TimeRange::ALL }.split_by_units(&[CalendarUnit::Year]))
        .chain(following.split_by_units(&[CalendarUnit::Day]))
        .chain(TimeRange { start: following.end, ..TimeRange::ALL }.split_by_units(&[CalendarUnit::Year]))
        .collect_vec();
    let unfiltered_query = AggregateQuery { filters: Vec::new(), ..base_query.clone() };
    let keys = fetch_keys(session, &unfiltered_query, vec![KeyExpr::RangeIndex], ranges.clone())?;
    let occupied = keys.iter().map(|keys| ranges[keys[0] as usize].to_days());
    Ok(Some(occupied.fold(days, |days, range| days.extend_to(range.first).extend_to(range.last))))
}

/// Fails if an order has an invalid time in `requested` but outside `period`. Except in `ordered_at`, the covered days
/// that close an open bound come only from valid times.
pub fn check_open_bounds(
    session: &mut dyn QuerySession,
    base_query: &AggregateQuery,
    requested: TimeRange,
    period: TimeRange,
    lists_orders: bool,
) -> Result<()> {
    let mut ranges = vec![TimeRange { end: period.start, ..requested }, TimeRange { start: period.end, ..requested }];
    ranges.retain(|range| !range.is_empty());
    if base_query.date_column == orders::ORDERED_AT || base_query.skip_unreadable || ranges.is_empty() {
        return Ok(());
    }
    let counted = if lists_orders { CountedStatuses::All } else { base_query.counted };
    let query = AggregateQuery { ranges, counted, measures: vec![ORDER_COUNT_MEASURE], ..base_query.clone() };
    session.run_aggregates(&[query]).map(drop)
}

/// An order that has only a date is neither before nor after a time on that date. This fails if the call cut a range
/// there, and returns a comparison that ends at midnight if it was cut at the current time.
pub fn fit_to_date_only_orders(
    session: &mut dyn QuerySession,
    base_query: &AggregateQuery,
    period: TimeRange,
    comparison: Option<Comparison>,
    now: LocalDateTime,
) -> Result<Option<Comparison>> {
    let mut splits_date_only_orders = |comparison| {
        let days = iter_ranges(period, comparison).flat_map(TimeRange::iter_partial_days);
        has_date_only_orders(session, base_query, days.map(|day| DateRange { first: day, last: day }.into()))
    };
    if !splits_date_only_orders(comparison)? {
        return Ok(comparison);
    }
    let midnight = LocalDateTime::from(now.day);
    let comparison = comparison.map(|comparison| Comparison::new(period, comparison.baseline, midnight));
    if comparison.is_some() && period.start >= midnight {
        Err(build_date_only_error(
            "today cannot be compared up to the same time. Compare yesterday, or use sales_summary without `compare`",
        ))
    } else if splits_date_only_orders(comparison)? {
        Err(build_date_only_error("a time cannot select among them. Give dates without times"))
    } else {
        Ok(comparison)
    }
}

/// Fails if a condition on the hour would have to decide on an order that has only a date.
pub fn check_hour_filters(
    session: &mut dyn QuerySession,
    base_query: &AggregateQuery,
    period: TimeRange,
    comparison: Option<Comparison>,
) -> Result<()> {
    let tests_hour = |filter: &Filter| {
        filter.key == HOUR && !matches!(filter.condition, Condition::OnKeys(Predicate::IsNull | Predicate::NotNull))
    };
    let excludes_date_only =
        |filter: &Filter| filter.key == HOUR && filter.condition == Condition::OnKeys(Predicate::NotNull);
    let filters = &base_query.filters;
    if filters.iter().any(tests_hour)
        && !filters.iter().any(excludes_date_only)
        && has_date_only_orders(session, base_query, iter_ranges(period, comparison))?
    {
        return Err(build_date_only_error(
            "`where` cannot select them by hour. Add the condition hour not_null to leave them out",
        ));
    }
    Ok(())
}

fn iter_ranges(period: TimeRange, comparison: Option<Comparison>) -> impl Iterator<Item = TimeRange> {
    comparison.into_iter().flat_map(|comparison| [comparison.current, comparison.previous]).chain([period])
}

fn has_date_only_orders(
    session: &mut dyn QuerySession,
    base_query: &AggregateQuery,
    ranges: impl Iterator<Item = TimeRange>,
) -> Result<bool> {
    if !session.get_metadata().has_date_only_values {
        return Ok(false);
    }
    let ranges = TimeRange::merge_all(ranges);
    Ok(!ranges.is_empty()
        && fetch_keys(session, base_query, vec![HOUR, KeyExpr::RangeIndex], ranges)?
            .iter()
            .any(|keys| keys[0] == NULL_KEY))
}

/// Returns the groups that have an order of any status, at any hour.
fn fetch_keys(
    session: &mut dyn QuerySession,
    base_query: &AggregateQuery,
    dimensions: Vec<KeyExpr>,
    ranges: Vec<TimeRange>,
) -> Result<Vec<GroupKeys>> {
    let query = AggregateQuery {
        dimensions,
        ranges,
        measures: vec![ORDER_COUNT_MEASURE],
        filters: base_query.filters.iter().filter(|filter| filter.key != HOUR).cloned().collect(),
        counted: CountedStatuses::All,
        skip_unreadable: true,
        ..*base_query
    };
    Ok(session.run_aggregates(&[query])?.into_iter().flat_map(|result| result.keys).collect())
}

fn build_date_only_error(consequence: &str) -> ToolError {
    ToolError::new(
        ErrorCode::NotAvailable,
        format!("Orders of these days have a date but no time of day, so {consequence}."),
    )
}
