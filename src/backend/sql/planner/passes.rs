//! Decides which passes over the tables compute the measures of queries that have the same filters.
//!
//! Most measures can be rolled up from finer groups, so the queries share one pass over the lines and one over the
//! orders. Distinct counts and medians cannot, and get a pass for each grouping.

use itertools::Itertools;

use super::context::{PlanContext, PlanMode};
use crate::model::dimension::{Collation, KeyExpr};
use crate::model::expr::Expr;
use crate::model::measure::{Aggregation, Measure, StatusFilter};
use crate::query::aggregate::{AggregateQuery, CountedStatuses, OrderFlags};
use crate::types::statuses::StatusClass;
use crate::types::time_range::TimeRange;

/// A query, with its index among those of the call.
pub type IndexedQuery<'a> = (usize, &'a AggregateQuery);

/// What the rows of a pass are.
#[derive(Clone, Copy, PartialEq)]
pub enum PassKind {
    /// Lines. If it counts orders, it is grouped by exactly the line-level keys of the queries that do.
    Lines {
        counts_orders: bool,
    },
    /// Orders, once for each group of line-level keys that they are in.
    Orders,
    LinelessOrders,
    /// The orders that one measure takes, in the final groups of its query.
    Holistic {
        statuses: StatusFilter,
        counted: CountedStatuses,
        /// It is `None` for counts of customers.
        median_input: Option<&'static Expr>,
    },
}

/// One SELECT that aggregates.
pub struct Pass<'a> {
    pub kind: PassKind,
    /// They do not include `KeyExpr::RangeIndex`.
    pub dimensions: Vec<KeyExpr>,
    /// The queries whose ranges it covers, each with the indexes of the measures that it computes.
    pub queries: Vec<(IndexedQuery<'a>, Vec<usize>)>,
    /// Whether it must keep the orders that have no lines.
    pub keeps_lineless: bool,
    /// Whether it looks for unknown spellings and for the faults of orders, on behalf of all the queries.
    pub checks_orders: bool,
    /// Whether it looks for faulty and unpriced lines, on behalf of all the queries.
    pub checks_lines: bool,
}

impl<'a> Pass<'a> {
    fn new(kind: PassKind) -> Self {
        Self {
            kind,
            dimensions: Vec::new(),
            queries: Vec::new(),
            keeps_lineless: kind != PassKind::Lines { counts_orders: false },
            checks_orders: false,
            checks_lines: false,
        }
    }

    /// Returns the ranges of all its queries.
    pub fn iter_ranges(&self) -> impl Iterator<Item = TimeRange> {
        self.queries.iter().flat_map(|((_, query), _)| query.ranges.iter().copied())
    }

    /// Returns its line-level dimensions.
    pub fn list_line_keys(&self) -> Vec<KeyExpr> {
        list_line_keys(&self.dimensions)
    }

    fn add_query(&mut self, query: IndexedQuery<'a>) -> &mut Vec<usize> {
        let index = self.queries.iter().position(|((index, _), _)| *index == query.0).unwrap_or_else(|| {
            self.queries.push((query, Vec::new()));
            self.queries.len() - 1
        });
        &mut self.queries[index].1
    }

    fn can_compute(&self, context: PlanContext, kind: PassKind, (index, query): IndexedQuery) -> bool {
        let (line_keys, own_line_keys) = (list_line_keys(&query.dimensions), self.list_line_keys());
        let has_line_keys = line_keys.iter().all(|key| own_line_keys.contains(key));
        match (self.kind, kind) {
            (PassKind::Lines { counts_orders }, PassKind::Lines { counts_orders: false }) => {
                !counts_orders || has_line_keys
            }
            (own_kind, _) if own_kind != kind => false,
            (PassKind::Holistic { .. }, _) => {
                // No range may be split, and in an exact plan each query may leave out different orders.
                let is_compatible =
                    |own: TimeRange| query.ranges.iter().all(|&range| range == own || range.intersect(own).is_empty());
                let skips_alike = |((own_index, own), _): &(IndexedQuery, _)| {
                    let may_skip = context.mode == PlanMode::Exact && (own.skip_unreadable || query.skip_unreadable);
                    *own_index == index || !may_skip
                };
                self.dimensions == list_grouping_keys(query).collect_vec()
                    && self.iter_ranges().all(is_compatible)
                    && self.queries.iter().all(skips_alike)
            }
            _ => has_line_keys && own_line_keys.iter().all(|key| line_keys.contains(key)),
        }
    }
}

/// Returns whether an open order counts differently in `query` if it is unpriced.
pub fn depends_on_prices(query: &AggregateQuery, class: StatusClass) -> bool {
    let is_taken =
        |measure: &Measure, extra| query.is_order_taken(measure.statuses, OrderFlags::from_class(class) | extra);
    class.contains(StatusClass::OPEN)
        && query.measures.iter().any(|it| is_taken(it, OrderFlags::UNPRICED) != is_taken(it, OrderFlags::empty()))
}

/// Returns the passes for `queries`. `has_line_faults` says whether a fault in a line could affect one of them.
pub fn assign_passes<'a>(context: PlanContext, queries: &[IndexedQuery<'a>], has_line_faults: bool) -> Vec<Pass<'a>> {
    let iter_queries = || queries.iter().map(|&(_, query)| query);
    // Counting distinct orders in the join is slow, but faster than sending each id, or reading the history, twice.
    let has_expensive_key = iter_queries().any(|query| {
        let is_id = |key: &KeyExpr| key.get_label_source().is_some_and(|it| it.collation == Collation::Exact);
        query.iter_keys().any(|key| key.needs_history()) || query.dimensions.iter().any(is_id)
    });
    let counts_in_join = has_expensive_key && iter_queries().all(|query| list_line_keys(&query.dimensions).is_empty());

    let mut demands = Vec::new();
    for &(index, query) in queries {
        for (measure_index, measure) in query.measures.iter().enumerate() {
            let kind = choose_kind(context, query, measure, counts_in_join);
            demands.extend(kind.map(|kind| (kind, (index, query), measure_index)));
        }
    }
    // A pass that counts orders has fixed line-level keys, so it comes before the sums that may share it.
    demands.sort_by_key(|(kind, ..)| *kind != PassKind::Lines { counts_orders: true });
    let mut passes: Vec<Pass> = Vec::new();
    for (kind, query, measure_index) in demands {
        let pass = find_or_add(&mut passes, kind, |pass| pass.can_compute(context, kind, query));
        pass.dimensions = pass.dimensions.iter().copied().chain(list_grouping_keys(query.1)).unique().collect();
        pass.add_query(query).push(measure_index);
    }
    if context.statistics.has_lineless_orders {
        keep_lineless_groups(&mut passes);
    }
    // A check of the orders costs least where there is one row for each.
    let has_orders_pass = passes.iter().any(|pass| pass.kind == PassKind::Orders);
    let pass = find_or_add(&mut passes, PassKind::Orders, |pass| match pass.kind {
        PassKind::Lines { .. } => pass.keeps_lineless && !has_orders_pass,
        kind => kind == PassKind::Orders,
    });
    pass.checks_orders = true;
    queries.iter().for_each(|&query| _ = pass.add_query(query));
    let reads_lines = has_line_faults || iter_queries().any(|query| depends_on_prices(query, StatusClass::OPEN));
    if reads_lines && context.mode == PlanMode::Optimistic {
        let kind = PassKind::Lines { counts_orders: false };
        let pass = find_or_add(&mut passes, kind, |pass| matches!(pass.kind, PassKind::Lines { .. }));
        pass.checks_lines = true;
        queries.iter().for_each(|&query| _ = pass.add_query(query));
    }
    passes
}

/// Returns the kind of pass that computes `measure`, or `None` if it is advisory and known to be zero.
fn choose_kind(
    context: PlanContext,
    query: &AggregateQuery,
    measure: &Measure,
    counts_in_join: bool,
) -> Option<PassKind> {
    let build_holistic =
        |median_input| PassKind::Holistic { statuses: measure.statuses, counted: query.counted, median_input };
    Some(match measure.aggregation {
        Aggregation::Sum(&Expr::Column(it)) if measure.is_advisory && !context.schema.columns.is_queryable(it) => {
            return None;
        }
        Aggregation::CountCustomers | Aggregation::CountNewCustomers => build_holistic(None),
        Aggregation::MedianOfOrders(input) => build_holistic(Some(input)),
        _ if measure.statuses == StatusFilter::Lineless => {
            return (!measure.is_advisory || context.statistics.has_lineless_orders)
                .then_some(PassKind::LinelessOrders);
        }
        Aggregation::CountOrders if counts_in_join || !list_line_keys(&query.dimensions).is_empty() => {
            PassKind::Lines { counts_orders: true }
        }
        _ if measure.get_input().is_some_and(Expr::is_line_level) => PassKind::Lines { counts_orders: false },
        _ => PassKind::Orders,
    })
}

/// A group that has only orders with no lines exists too, so one of each query's passes must keep them.
fn keep_lineless_groups(passes: &mut [Pass]) {
    let list_served = |pass: &Pass| pass.queries.iter().map(|((index, _), _)| *index).collect_vec();
    let complete = passes.iter().filter(|pass| pass.keeps_lineless && pass.kind != PassKind::LinelessOrders);
    let complete_queries = complete.flat_map(list_served).collect_vec();
    for pass in passes {
        pass.keeps_lineless |= list_served(pass).iter().any(|index| !complete_queries.contains(index));
    }
}

fn find_or_add<'p, 'a>(
    passes: &'p mut Vec<Pass<'a>>,
    kind: PassKind,
    is_suitable: impl Fn(&Pass) -> bool,
) -> &'p mut Pass<'a> {
    let index = passes.iter().position(is_suitable).unwrap_or_else(|| {
        passes.push(Pass::new(kind));
        passes.len() - 1
    });
    &mut passes[index]
}

fn list_grouping_keys(query: &AggregateQuery) -> impl Iterator<Item = KeyExpr> {
    query.dimensions.iter().copied().filter(|&key| key != KeyExpr::RangeIndex).unique()
}

fn list_line_keys(dimensions: &[KeyExpr]) -> Vec<KeyExpr> {
    dimensions.iter().copied().filter(KeyExpr::is_line_level).collect()
}
