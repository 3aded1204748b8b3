//! Orders and pages the groups of a report.

use std::cmp::Ordering;

use itertools::Itertools;

use super::keys::{compare_keys, is_ordinal};
use super::results::{ComparedResult, Group, Side};
use crate::backend::QuerySession;
use crate::model::dimension::KeyExpr;
use crate::model::metric::{Metric, REVENUE_METRIC};

/// Which of the ordered groups a call shows.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

/// The groups up to the end of a page, in order. Those before its offset are kept for running totals.
pub struct Ranking {
    pub groups: Vec<Group>,
    /// Whether there are further groups.
    pub truncated: bool,
}

impl Page {
    pub fn get_end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

/// Orders the groups of `result` by `sort_by`, descending. Without it, leading ordinal dimensions ascend, and then
/// revenue descends.
pub fn rank_by_metric(
    session: &dyn QuerySession,
    dimensions: &[KeyExpr],
    result: &ComparedResult,
    sort_by: Option<Metric>,
    page: Page,
) -> Ranking {
    let ordinal_count = dimensions.iter().take_while(|&&key| sort_by.is_none() && is_ordinal(key)).count();
    let formula = sort_by.unwrap_or(REVENUE_METRIC).formula;
    let get_score = result.build_score_reader(formula, Side::Current);
    match (ordinal_count == 0).then(|| result.list_leading_groups(formula, page.get_end())).flatten() {
        Some(groups) => Ranking { truncated: true, ..rank_by_score(session, dimensions, groups, page, get_score) },
        None => select_top_n(session, dimensions, ordinal_count, result.iter_groups(), page, get_score),
    }
}

/// Orders `groups` by `get_score`, descending with null last, and then by their labels.
pub fn rank_by_score(
    session: &dyn QuerySession,
    dimensions: &[KeyExpr],
    groups: Vec<Group>,
    page: Page,
    get_score: impl Fn(&Group) -> Option<f64>,
) -> Ranking {
    select_top_n(session, dimensions, 0, groups.into_iter(), page, get_score)
}

/// The first `ordinal_count` of `dimensions` take precedence over the score.
fn select_top_n(
    session: &dyn QuerySession,
    dimensions: &[KeyExpr],
    ordinal_count: usize,
    groups: impl ExactSizeIterator<Item = Group>,
    page: Page,
    get_score: impl Fn(&Group) -> Option<f64>,
) -> Ranking {
    let compare_labels = |dimensions: &[KeyExpr], a: &Group, b: &Group| {
        let mut orderings =
            dimensions.iter().enumerate().map(|(index, &key)| compare_keys(session, key, a.keys[index], b.keys[index]));
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    };
    let compare = |(a_score, a): &(Option<f64>, Group), (b_score, b): &(Option<f64>, Group)| {
        compare_labels(&dimensions[..ordinal_count], a, b)
            .then(b_score.partial_cmp(a_score).unwrap_or(Ordering::Equal))
            .then_with(|| compare_labels(dimensions, a, b))
    };
    let group_count = groups.len();
    let top =
        groups.map(|group| (get_score(&group), group)).k_smallest_relaxed_by(page.get_end().min(group_count), compare);
    Ranking { groups: top.map(|(_, group)| group).collect(), truncated: group_count > page.get_end() }
}
