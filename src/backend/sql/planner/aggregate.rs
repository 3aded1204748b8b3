//! Plans `AggregateQuery`s: a SELECT for each pass, and the checks that go with them.

use itertools::Itertools;

use super::checks::{
    Checks, Intervals, build_order_fault_predicate, build_row_fault_predicate, list_faults, needs_exact_plan,
};
use super::context::{PlanContext, PlanMode, Selection};
use super::passes::{IndexedQuery, Pass, PassKind, assign_passes};
use super::scan::OrderScan;
use crate::backend::sql::ast::{Field, JoinKind, Select, SqlExpr};
use crate::backend::sql::batch::{Batch, SelectId};
use crate::error::Result;
use crate::model::column::{Column, order_items, orders};
use crate::model::dimension::{KeyExpr, LabelSource};
use crate::model::measure::{Aggregation, Measure, StatusFilter};
use crate::query::aggregate::AggregateQuery;
use crate::query::data_quality::Fault;
use crate::types::calendar::LocalDateTime;
use crate::types::time_range::TimeRange;

/// The value of `PassLayout::anomaly` for a group with a line that has no price.
pub const UNPRICED_LINE: u32 = 1;
/// The value of `PassLayout::anomaly` for a group with a fault.
pub const FAULTY_ROW: u32 = 2;

/// One statement, and where its result has each value.
#[derive(Default)]
pub struct AggregatePlan {
    pub batch: Batch,
    pub passes: Vec<PassLayout>,
    /// Each comes with the indexes of the queries that it checks.
    pub checks: Vec<(Checks, Vec<usize>)>,
    /// The labels whose spellings the statement merges, and so must all be known.
    pub merged_labels: Vec<LabelSource>,
}

/// The columns of one pass.
pub struct PassLayout {
    pub select: SelectId,
    pub intervals: Intervals,
    /// It is `None` if the SELECT keeps only the orders that its measures take.
    pub status: Option<Field>,
    pub is_unpriced: Field,
    pub has_only_lineless_orders: bool,
    pub keys: Vec<(KeyExpr, Field)>,
    pub outputs: Vec<QueryOutput>,
    /// It is `UNPRICED_LINE` or `FAULTY_ROW` in a group that an optimistic plan may have got wrong.
    pub anomaly: Field,
    pub unknown_spelling_flag: Field,
}

/// What one pass has for one query.
pub struct QueryOutput {
    pub query_index: usize,
    /// It is not null in the groups of orders that the query skips.
    pub is_skipped: Field,
    /// The index of each measure, with its value. A median has two, the lower and the upper middle value.
    pub values: Vec<(usize, [Field; 2])>,
}

/// Returns the cheapest mode in which `queries` can be planned.
pub fn choose_mode(context: PlanContext, queries: &[AggregateQuery]) -> PlanMode {
    let needs_exact = |query: &AggregateQuery| {
        needs_exact_plan(context, &list_query_faults(context, &[query]), &query.filters, query.needs_history())
    };
    if queries.iter().any(needs_exact) { PlanMode::Exact } else { context.mode }
}

/// Plans one statement for all of `queries`.
pub fn plan_aggregates(context: PlanContext, queries: &[AggregateQuery]) -> Result<AggregatePlan> {
    let mut plan = AggregatePlan::default();
    for group in group_queries(context, queries) {
        let members = group.iter().map(|&(_, query)| query).collect_vec();
        let faults = list_query_faults(context, &members);
        let has_line_faults = faults.iter().any(|fault| Column::get_key(fault.get_table()).is_line_level());
        for pass in assign_passes(context, &group, has_line_faults) {
            let layout = plan_pass(context, &mut plan, &pass, &faults)?;
            plan.passes.push(layout);
        }
        let (selection, boundaries) = build_selection(members[0], members.iter().flat_map(|it| it.ranges.clone()));
        let needs_history = members.iter().any(|query| query.needs_history() && !query.skip_unreadable);
        let checks = Checks::new(context, &mut plan.batch, &selection, boundaries, &faults, needs_history)?;
        plan.checks.push((checks, group.iter().map(|&(index, _)| index).collect()));
    }
    Ok(plan)
}

/// Starts a SELECT of the orders that `query` counts, with its order-level filters. It has no checks, so the statement must
/// also have the plan of `query`.
pub fn scan_counted_orders<'a>(context: PlanContext<'a>, query: &'a AggregateQuery) -> Result<OrderScan<'a>> {
    let mut scan = OrderScan::new(context, build_selection(query, query.ranges.iter().copied()).0, &query.dimensions);
    scan.apply_order_filters()?;
    scan.select.add_condition(context.schema.build_flag_predicate(orders::IS_TEST).test_not_true());
    keep_taken_orders(&mut scan, query, StatusFilter::Counted);
    Ok(scan)
}

fn keep_taken_orders(scan: &mut OrderScan, query: &AggregateQuery, statuses: StatusFilter) {
    let is_taken = scan.build_flags_predicate(&|flags| query.is_order_taken(statuses, flags));
    let is_skipped = build_skip_predicate(scan, query);
    scan.select.add_condition(is_taken.and(is_skipped.test_not_true()));
}

/// Partitions the queries into those that may share passes.
fn group_queries<'a>(context: PlanContext, queries: &'a [AggregateQuery]) -> Vec<Vec<IndexedQuery<'a>>> {
    // A join to a duplicated key would multiply the rows of a query that does not read that table.
    let list_joined_duplicates = |query| {
        let mut faults = list_query_faults(context, &[query]);
        faults.retain(|it| context.mode == PlanMode::Exact && !it.is_skippable() && !it.get_table().is_required());
        faults
    };
    let get_signature =
        |query: &'a AggregateQuery| (&query.filters, query.date_column, query.basis, list_joined_duplicates(query));
    let mut groups: Vec<(_, Vec<IndexedQuery>)> = Vec::new();
    for (index, query) in queries.iter().enumerate() {
        let signature = get_signature(query);
        match groups.iter_mut().find(|(own, _)| *own == signature) {
            Some((_, group)) => group.push((index, query)),
            None => groups.push((signature, vec![(index, query)])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// Returns the faults that could affect one of `queries` for an order of some status.
fn list_query_faults(context: PlanContext, queries: &[&AggregateQuery]) -> Vec<Fault> {
    let list_columns = |query: &&AggregateQuery| {
        let measures = query.measures.iter().filter(|measure| !measure.is_advisory);
        measures.flat_map(Measure::list_columns).chain(query.iter_keys().flat_map(|it| it.list_columns())).collect_vec()
    };
    let columns = queries.iter().flat_map(list_columns).collect_vec();
    list_faults(context, |fault| {
        queries.iter().any(|query| fault.invalidates_order(query.date_column))
            || columns.iter().any(|&column| fault.invalidates_column(column))
    })
}

/// Returns the orders in `ranges` that pass the filters of `query`, and the times at which those ranges start or end.
fn build_selection(
    query: &AggregateQuery,
    ranges: impl Iterator<Item = TimeRange>,
) -> (Selection<'_>, Vec<LocalDateTime>) {
    let ranges = ranges.filter(|range| !range.is_empty()).collect_vec();
    let boundaries = ranges.iter().flat_map(|range| [range.start, range.end]).sorted().dedup().collect();
    let ranges = TimeRange::merge_all(ranges);
    (Selection { ranges, date_column: query.date_column, filters: &query.filters, basis: query.basis }, boundaries)
}

fn plan_pass(context: PlanContext, plan: &mut AggregatePlan, pass: &Pass, faults: &[Fault]) -> Result<PassLayout> {
    let (schema, first_query) = (context.schema, pass.queries[0].0.1);
    let (selection, boundaries) = build_selection(first_query, pass.iter_ranges());
    let mut scan = OrderScan::new(context, selection, &pass.dimensions);
    scan.apply_order_filters()?;
    scan.select.add_condition(schema.build_flag_predicate(orders::IS_TEST).test_not_true());
    let (mut line_keys, order_sum) = join_rows(&mut scan, pass)?;
    let intervals = Intervals::new(&mut scan, boundaries);

    let (mut status, mut is_unpriced) = (None, Field::NULL);
    if let PassKind::Holistic { statuses, .. } = pass.kind {
        keep_taken_orders(&mut scan, first_query, statuses);
    } else {
        status = Some(scan.select.add_group(schema.build_comparable(orders::STATUS)));
        let flag = scan.build_unpriced_predicate().then(1);
        is_unpriced = scan.select.add_group(flag);
    }
    let mut keys = Vec::new();
    for &key in &pass.dimensions {
        let is_canonical = match pass.kind {
            PassKind::Holistic { .. } => true,
            kind => key.is_line_level() && kind != PassKind::Lines { counts_orders: false },
        };
        plan.merged_labels.extend(key.get_label_source().filter(|_| is_canonical));
        let joined = if key.is_line_level() { line_keys.next() } else { None };
        let value = joined.unwrap_or_else(|| scan.build_key(key, is_canonical));
        keys.push((key, scan.select.add_group(value)));
    }

    let mut outputs = Vec::new();
    for &((query_index, query), ref measure_indexes) in &pass.queries {
        let is_skipped = if status.is_some() { build_skip_predicate(&mut scan, query) } else { SqlExpr::FALSE };
        let is_skipped = scan.select.add_group(is_skipped.then(1));
        let mut add_value = |&index: &usize| {
            let aggregate = build_aggregate(&mut scan, pass.kind, &query.measures[index], &intervals.boundaries);
            (index, [scan.select.add_column(aggregate), Field::NULL])
        };
        outputs.push(QueryOutput {
            query_index,
            is_skipped,
            values: measure_indexes.iter().map(&mut add_value).collect(),
        });
    }
    let anomaly = if context.mode == PlanMode::Exact { SqlExpr::Null } else { build_anomaly(&scan, pass, faults) };
    let anomaly = scan.select.add_column(anomaly);
    let is_median = matches!(pass.kind, PassKind::Holistic { median_input: Some(_), .. });
    let unknown_spelling_flag = if pass.checks_orders { scan.add_unknown_spelling_flag() } else { Field::NULL };

    let select = if is_median {
        let (select, middle_values) = select_middle_values(scan, order_sum);
        outputs.iter_mut().flat_map(|output| &mut output.values).for_each(|(_, fields)| *fields = middle_values);
        select
    } else {
        // With no groups, an aggregate has a row even if it has no input.
        if scan.select.groups.is_empty() {
            scan.select.add_column(SqlExpr::count_rows());
            scan.select.having = SqlExpr::count_rows().infix(">", 0);
        }
        scan.finish()
    };
    Ok(PassLayout {
        select: plan.batch.add_select(select),
        has_only_lineless_orders: pass.kind == PassKind::LinelessOrders,
        intervals,
        status,
        is_unpriced,
        keys,
        outputs,
        anomaly,
        unknown_spelling_flag,
    })
}

/// Gives `scan` the rows of `pass`. If they are groups of lines, it returns their keys and their sum for a median.
fn join_rows(scan: &mut OrderScan, pass: &Pass) -> Result<(std::vec::IntoIter<SqlExpr>, SqlExpr)> {
    let line_keys = pass.list_line_keys();
    let median_input = if let PassKind::Holistic { median_input, .. } = pass.kind { median_input } else { None };
    match pass.kind {
        PassKind::Lines { .. } => {
            scan.join_lines(if pass.keeps_lineless { JoinKind::Left } else { JoinKind::Inner })?
        }
        PassKind::LinelessOrders => {
            scan.join_lines(JoinKind::Left)?;
            let [_, line_key] = scan.context.schema.build_order_keys();
            scan.select.add_condition(line_key.test_null());
        }
        _ if line_keys.is_empty() && median_input.is_none() => scan.apply_line_filters()?,
        PassKind::Holistic { median_input: None, .. } => scan.join_lines(JoinKind::Left)?,
        _ => {
            let groups = scan.join_line_groups(JoinKind::Inner, &line_keys, median_input)?;
            return Ok((groups.keys.into_iter(), groups.sum));
        }
    }
    Ok((Vec::new().into_iter(), SqlExpr::Null))
}

/// Returns the aggregate of `measure`. That of a median is null, as it takes a SELECT of its own.
fn build_aggregate(scan: &mut OrderScan, kind: PassKind, measure: &Measure, boundaries: &[LocalDateTime]) -> SqlExpr {
    let schema = scan.context.schema;
    let customer = schema.build_label(orders::CUSTOMER_ID);
    match measure.aggregation {
        Aggregation::CountOrders if matches!(kind, PassKind::Lines { .. }) => {
            schema.build_comparable(orders::ORDER_ID).count_distinct()
        }
        Aggregation::CountOrders => SqlExpr::count_rows(),
        Aggregation::CountCustomers => customer.count_distinct(),
        Aggregation::CountNewCustomers => scan.build_new_customer_predicate(boundaries).then(customer).count_distinct(),
        Aggregation::Sum(input) => scan.build_summand(input).pass_to("SUM"),
        Aggregation::Min(input) => scan.build_value(input).pass_to("MIN"),
        Aggregation::Max(input) => scan.build_value(input).pass_to("MAX"),
        Aggregation::MedianOfOrders(_) => SqlExpr::Null,
    }
}

/// Returns the predicate that `query` leaves an order out because of a fault.
fn build_skip_predicate(scan: &mut OrderScan, query: &AggregateQuery) -> SqlExpr {
    if scan.context.mode == PlanMode::Optimistic || !query.skip_unreadable {
        return SqlExpr::FALSE;
    }
    // Grouping the faults by the statuses that they affect keeps the predicate short.
    let mut faults_by_statuses: Vec<(SqlExpr, Vec<Fault>)> = Vec::new();
    for fault in list_query_faults(scan.context, &[query]).into_iter().filter(|fault| fault.is_skippable()) {
        let is_affected = scan.build_flags_predicate(&|flags| fault.affects_query(query, flags));
        match faults_by_statuses.iter_mut().find(|(own, _)| *own == is_affected) {
            Some((_, faults)) => faults.push(fault),
            None => faults_by_statuses.push((is_affected, vec![fault])),
        }
    }
    let build_term = |(is_affected, faults): (_, Vec<_>)| build_order_fault_predicate(scan, &faults).and(is_affected);
    SqlExpr::any(faults_by_statuses.into_iter().map(build_term))
}

/// Returns the aggregate for `PassLayout::anomaly`. Detecting a fault is much cheaper than grouping by it.
fn build_anomaly(scan: &OrderScan, pass: &Pass, faults: &[Fault]) -> SqlExpr {
    let schema = scan.context.schema;
    let has_line =
        if pass.keeps_lineless { !schema.build_stored(order_items::ORDER_ID).test_null() } else { SqlExpr::TRUE };
    let on_lines =
        |condition: SqlExpr| SqlExpr::all([SqlExpr::Boolean(pass.checks_lines), condition, has_line.clone()]);
    let is_faulty = SqlExpr::Boolean(pass.checks_orders)
        .and(build_row_fault_predicate(scan, faults, false))
        .or(on_lines(build_row_fault_predicate(scan, faults, true)));
    let branches = [(is_faulty, FAULTY_ROW), (on_lines(schema.build_unpriced_line_predicate()), UNPRICED_LINE)];
    SqlExpr::case(branches.map(|(condition, level)| (condition, i64::from(level).into())), SqlExpr::Null).pass_to("MAX")
}

/// Selects the groups of `scan` under the same fields, with the lower and the upper middle of each one's `value`s.
fn select_middle_values(mut scan: OrderScan, value: SqlExpr) -> (Select, [Field; 2]) {
    const ALIAS: &str = "ranked";
    scan.select.groups.clear();
    let keys = scan.select.columns.clone();
    let key_count = keys.len();
    let rank = SqlExpr::call("ROW_NUMBER", []).over(keys.clone(), vec![value.clone()]);
    let count = SqlExpr::count_rows().over(keys, Vec::new());
    let [value, rank, count] = [value, rank, count].map(|column| scan.select.add_column(column).to_expr(ALIAS));

    let mut select = Select::new(scan.finish().into_subquery(ALIAS));
    (0..key_count).for_each(|index| _ = select.add_group(Field(index).to_expr(ALIAS)));
    let offset = rank.infix("*", 2).infix("-", count);
    select.add_condition(offset.clone().infix(">=", 0).and(offset.infix("<=", 2)));
    select.having = SqlExpr::count_rows().infix(">", 0);
    let middle_values = ["MIN", "MAX"].map(|function| select.add_column(value.clone().pass_to(function)));
    (select, middle_values)
}
