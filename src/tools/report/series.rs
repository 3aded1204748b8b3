//! Rows in time order, with a row of zeros for each gap.

use std::cmp::Ordering;

use foldhash::HashMap;
use itertools::{Itertools, iproduct};

use super::keys::{is_ordinal, to_null_last_order};
use super::ranking::{Page, Ranking, rank_by_metric};
use super::results::{ComparedResult, Group, Side, Totals};
use super::session::{ReportSession, list_measures};
use super::timeline::{Timeline, build_series_too_long_error};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::dimension::{Collation, DatePart, KeyExpr};
use crate::model::metric::{Metric, REVENUE_METRIC};
use crate::query::aggregate::{AggregateQuery, AggregateResult, GroupKeys};
use crate::query::filter::{Condition, Filter, GroupKey, NULL_KEY, Predicate};
use crate::types::calendar::CalendarUnit;

const HOUR: KeyExpr = KeyExpr::DatePart(DatePart::Hour);

/// Which groups of the dimension that is not temporal get a series, if there is such a dimension.
#[derive(Clone, Copy)]
pub struct SeriesOptions {
    pub sort_by: Option<Metric>,
    pub page: Page,
    /// More rows than this fail the call.
    pub max_rows: usize,
}

/// Returns the totals, the grouped result and its rows. The ranking is truncated if some groups got no series.
pub fn fetch_series(
    session: &mut ReportSession,
    timeline: &Timeline,
    options: SeriesOptions,
) -> Result<(Totals, ComparedResult, Ranking)> {
    let dimensions = timeline.dimensions;
    let other_index = dimensions.iter().position(|dimension| !dimension.is_temporal());
    let (totals, result, shown) =
        fetch_results(session, timeline, other_index.map(|index| dimensions[index]), options)?;
    if result.current.keys.iter().map(|&keys| timeline.find_key(keys, HOUR)).all_equal_value() == Ok(Some(NULL_KEY)) {
        let problem =
            "These orders have dates but no times of day, so they cannot be grouped by hour. Group by weekday or day.";
        return Err(ToolError::new(ErrorCode::NotAvailable, problem));
    }

    let groups_by_keys: HashMap<GroupKeys, Group> = result.iter_groups().map(|group| (group.keys, group)).collect();
    let mut temporal_keys = timeline.list_temporal_keys(&session.base_query.filters);
    let date_only_keys = groups_by_keys.keys().filter(|&&keys| timeline.find_key(keys, HOUR) == Some(NULL_KEY));
    temporal_keys.extend(
        date_only_keys
            .map(|keys| [0, 1].map(|index| if other_index == Some(index) { 0 } else { keys[index] }))
            .unique(),
    );
    temporal_keys.sort_by_key(|keys| keys.map(to_null_last_order));
    let shown_keys = shown.groups.iter().skip(options.page.offset).map(|group| group.keys[0]);
    let grid: Box<dyn Iterator<Item = GroupKeys>> = match other_index {
        None => Box::new(temporal_keys.iter().copied()),
        Some(0) => Box::new(iproduct!(shown_keys, &temporal_keys).map(|(other, temporal)| [other, temporal[1]])),
        Some(_) => Box::new(iproduct!(&temporal_keys, shown_keys).map(|(temporal, other)| [temporal[0], other])),
    };
    let find_group = |keys| {
        groups_by_keys
            .get(&keys)
            .copied()
            .or_else(|| (!precedes_cohort(timeline, keys)).then(|| Group::from_keys(keys)))
    };
    let mut groups = grid.filter_map(find_group).take(options.max_rows + 1).collect_vec();
    if groups.len() > options.max_rows {
        return Err(build_series_too_long_error());
    }
    if other_index == Some(1) && (options.sort_by.is_some() || !is_ordinal(dimensions[1])) {
        let get_score = result.build_score_reader(options.sort_by.unwrap_or(REVENUE_METRIC).formula, Side::Current);
        for bucket in groups.chunk_by_mut(|a, b| a.keys[0] == b.keys[0]) {
            bucket.sort_by(|a, b| get_score(b).partial_cmp(&get_score(a)).unwrap_or(Ordering::Equal));
        }
    }
    if session.comparison.is_some() {
        groups
            .iter_mut()
            .for_each(|group| group.comparability = timeline.get_comparability(session, &totals, group.keys));
    }
    Ok((totals, result, Ranking { groups, truncated: shown.truncated }))
}

/// Returns the totals, each segment's groups beside those of its window, and the ranking of the groups of `other`.
fn fetch_results(
    session: &mut ReportSession,
    timeline: &Timeline,
    other: Option<KeyExpr>,
    options: SeriesOptions,
) -> Result<(Totals, ComparedResult, Ranking)> {
    let measures = list_measures(&[options.sort_by.unwrap_or(REVENUE_METRIC)]);
    let mut query = session.build_query(timeline.dimensions);
    // The other measures decide which groups exist only if they take other orders.
    let other_statuses = query.measures.iter().unique_by(|measure| measure.statuses).skip(1).copied();
    let mut ranking_query = other.map(|other| AggregateQuery {
        measures: measures.into_iter().chain(other_statuses).unique().collect(),
        ..session.build_query(&[other])
    });
    let rank_groups =
        |session: &ReportSession, query: &AggregateQuery, results: &mut std::vec::IntoIter<AggregateResult>| {
            let result = session.take_both_sides(query, results);
            rank_by_metric(&*session.backend_session, &query.dimensions, &result, options.sort_by, options.page)
        };
    let mut ranking = Ranking { groups: Vec::new(), truncated: false };
    // Ids are too many to group by time as well, so those that will be shown are found first.
    let is_id = |query: &mut AggregateQuery| {
        query.dimensions[0].get_label_source().is_some_and(|source| source.collation == Collation::Exact)
    };
    if let Some(id_query) = ranking_query.take_if(is_id) {
        let mut results = session.run_queries(&session.build_both_sides(&id_query))?;
        ranking = rank_groups(session, &id_query, &mut results);
        let keys = ranking.groups.iter().skip(options.page.offset).map(|group| group.keys[0]).collect();
        query.filters.push(Filter {
            key: id_query.dimensions[0],
            condition: Condition::OnKeys(Predicate::In(keys)),
            argument: "limit",
        });
    }

    let partitions = timeline.partition_windows();
    let window_lists = partitions.iter().map(|partition| partition.iter().map(|&(_, window)| window).collect());
    let series_queries =
        window_lists.chain([timeline.segments.clone()]).map(|ranges| AggregateQuery { ranges, ..query.clone() });
    let (totals, mut results) = session.fetch_totals(
        ranking_query.iter().flat_map(|query| session.build_both_sides(query)).chain(series_queries).collect(),
    )?;
    if let Some(ranking_query) = &ranking_query {
        ranking = rank_groups(session, ranking_query, &mut results);
    }
    let mut previous = AggregateResult::default();
    for (partition, mut result) in partitions.iter().zip(results.by_ref()) {
        if let Some(index) = timeline.dimensions.iter().position(|&dimension| dimension == KeyExpr::RangeIndex) {
            result.keys.iter_mut().for_each(|keys| keys[index] = partition[keys[index] as usize].0);
        }
        previous.append_groups(result);
    }
    Ok((
        totals,
        ComparedResult { measures: query.measures, current: results.next().unwrap_or_default(), previous },
        ranking,
    ))
}

/// Returns whether the row is for a time before its cohort existed, which is not a gap.
fn precedes_cohort(timeline: &Timeline, keys: GroupKeys) -> bool {
    let cohort: Option<GroupKey> = timeline.find_key(keys, KeyExpr::Cohort).filter(|&cohort| cohort != NULL_KEY);
    cohort.zip(timeline.find_key(keys, KeyExpr::RangeIndex)).is_some_and(|(cohort, index)| {
        timeline.segments[index as usize].end <= CalendarUnit::Month.get_bucket_days(cohort as i32).first.into()
    })
}
