//! Rolls the groups of each pass up into the groups of each query.

use foldhash::HashMap;
use itertools::Itertools;
use rust_decimal::Decimal;

use super::checks::{find_range, read_flags};
use super::outcome::Outcome;
use crate::backend::sql::ast::Field;
use crate::backend::sql::batch::BatchResult;
use crate::backend::sql::dictionaries::Dictionaries;
use crate::backend::sql::errors::build_value_error;
use crate::backend::sql::planner::aggregate::{AggregatePlan, FAULTY_ROW, PassLayout, QueryOutput, UNPRICED_LINE};
use crate::backend::sql::planner::passes::depends_on_prices;
use crate::backend::sql::planner::scan::is_scaled;
use crate::backend::sql::rows::Row;
use crate::backend::sql::schema::Schema;
use crate::error::Result;
use crate::model::dimension::{KeyExpr, STATUS};
use crate::model::measure::Aggregation;
use crate::query::aggregate::{AggregateQuery, AggregateResult, GroupKeys, OrderFlags};
use crate::query::data_quality::Fault;
use crate::query::filter::{GroupKey, NULL_KEY};
use crate::types::money::Fixed;

/// The groups of one query so far.
#[derive(Default)]
struct Accumulator {
    result: AggregateResult,
    group_indexes: HashMap<GroupKeys, usize>,
}

/// Returns the result of each query, or the error of the first that a fault affects. It adds the labels of the result
/// to `dictionaries`.
pub fn decode_aggregates(
    schema: &Schema,
    dictionaries: &mut Dictionaries,
    queries: &[AggregateQuery],
    plan: &AggregatePlan,
    result: &BatchResult,
) -> Result<Outcome<Vec<AggregateResult>>> {
    let has_unknown_spelling =
        |pass: &PassLayout| result.iter_rows(pass.select).any(|row| row.has_value(pass.unknown_spelling_flag));
    if plan.passes.iter().any(has_unknown_spelling) || plan.checks.iter().any(|(it, _)| it.has_unknown_spelling(result))
    {
        return Ok(Outcome::NeedsSpellings);
    }
    if has_anomaly(schema, queries, plan, result) {
        return Ok(Outcome::NeedsExactPlan);
    }
    let code_counts = dictionaries.count_label_codes();
    let mut accumulators = queries.iter().map(Accumulator::new).collect_vec();
    for pass in &plan.passes {
        roll_up_pass(schema, dictionaries, queries, pass, result, &mut accumulators)?;
    }
    let is_stale = |&(source, count): &(_, u32)| {
        (source == STATUS || plan.merged_labels.contains(&source)) && dictionaries.get(source).count_codes() > count
    };
    if code_counts.iter().any(is_stale) {
        return Ok(Outcome::NeedsNewPlan);
    }
    for (index, (query, accumulator)) in queries.iter().zip(&mut accumulators).enumerate() {
        for (checks, _) in plan.checks.iter().filter(|(_, indexes)| indexes.contains(&index)) {
            let is_relevant = |fault: Fault, flags| fault.affects_query(query, flags);
            accumulator.result.skipped_order_count =
                checks.count_skipped_orders(schema, result, &query.ranges, query.skip_unreadable, is_relevant)?;
            if query.needs_history() && !query.skip_unreadable {
                checks.check_history(result)?;
            }
        }
    }
    Ok(Outcome::Complete(accumulators.into_iter().map(|accumulator| accumulator.result).collect()))
}

/// Returns whether an optimistic plan met something that could change the result of a query.
fn has_anomaly(schema: &Schema, queries: &[AggregateQuery], plan: &AggregatePlan, result: &BatchResult) -> bool {
    let may_take = |query: &AggregateQuery, flags: OrderFlags| {
        depends_on_prices(query, flags.to_class())
            || query.measures.iter().any(|it| query.is_order_taken(it.statuses, flags | OrderFlags::NO_LINES))
    };
    let has_anomalous_group = |pass: &PassLayout| {
        result.iter_rows(pass.select).filter(|row| row.has_value(pass.anomaly)).any(|row| {
            let flags = read_flags(schema, row, pass.status.unwrap_or(Field::NULL), &[]);
            pass.outputs.iter().map(|output| &queries[output.query_index]).any(|query| {
                match row.get_count(pass.anomaly) {
                    _ if find_range(&pass.intervals, row, &query.ranges).is_none() => false,
                    FAULTY_ROW => may_take(query, flags),
                    level => level == UNPRICED_LINE && depends_on_prices(query, flags.to_class()),
                }
            })
        })
    };
    plan.passes.iter().any(has_anomalous_group)
        || plan.checks.iter().any(|(checks, indexes)| {
            checks.has_finding(schema, result, |flags| {
                let mut members = indexes.iter().map(|&index| &queries[index]);
                members.any(|it| may_take(it, flags) || (it.needs_history() && flags.is_purchase(it.basis)))
            })
        })
}

fn roll_up_pass(
    schema: &Schema,
    dictionaries: &mut Dictionaries,
    queries: &[AggregateQuery],
    pass: &PassLayout,
    result: &BatchResult,
    accumulators: &mut [Accumulator],
) -> Result<()> {
    let (mut flags_by_status, mut keys) = (HashMap::default(), Vec::new());
    for row in result.iter_rows(pass.select) {
        let flags = pass.status.map(|status| {
            let mut flags = *flags_by_status.entry(row.get_label(status)).or_insert_with(|| {
                dictionaries.intern(STATUS, row.get_label(status));
                read_flags(schema, row, status, &[])
            });
            flags.set(OrderFlags::UNPRICED, row.has_value(pass.is_unpriced));
            flags.set(OrderFlags::NO_LINES, pass.has_only_lineless_orders);
            flags
        });
        keys.clear();
        for &(key, field) in &pass.keys {
            keys.push((key, read_key(dictionaries, key, row, field)?));
        }
        for output in pass.outputs.iter().filter(|output| !row.has_value(output.is_skipped)) {
            let query = &queries[output.query_index];
            let Some(range_index) = find_range(&pass.intervals, row, &query.ranges) else { continue };
            let mut group_keys = GroupKeys::default();
            for (group_key, dimension) in group_keys.iter_mut().zip(&query.dimensions) {
                // Only `KeyExpr::RangeIndex` is not among the keys of a pass that computes a measure of the query.
                *group_key = keys.iter().find(|(key, _)| key == dimension).map_or(range_index as GroupKey, |it| it.1);
            }
            accumulators[output.query_index].add_row(query, output, group_keys, flags, row)?;
        }
    }
    Ok(())
}

/// Returns the key in `field`, and adds a label to `dictionaries`.
pub fn read_key(dictionaries: &mut Dictionaries, key: KeyExpr, row: Row, field: Field) -> Result<GroupKey> {
    if let Some(source) = key.get_label_source() {
        return Ok(dictionaries.intern(source, row.get_label(field)));
    }
    let scale = if is_scaled(key) { 1 } else { Fixed::ONE.to_scaled() };
    Ok(read_number(row, field)?.map_or(NULL_KEY, |number| number.to_scaled() / scale))
}

/// Fails if the number in `field` is out of range.
pub fn read_number(row: Row, field: Field) -> Result<Option<Fixed>> {
    row.get_text(field).map(|text| Fixed::parse(text).ok_or_else(|| build_value_error(false))).transpose()
}

impl Accumulator {
    fn new(query: &AggregateQuery) -> Self {
        let mut accumulator = Self::default();
        accumulator.result.values = vec![Vec::new(); query.measures.len()];
        accumulator
    }

    /// `flags` is `None` if the pass has only orders that its measures take.
    fn add_row(
        &mut self,
        query: &AggregateQuery,
        output: &QueryOutput,
        keys: GroupKeys,
        flags: Option<OrderFlags>,
        row: Row,
    ) -> Result<()> {
        let mut group_index = None;
        for &(measure_index, [field, upper_field]) in &output.values {
            let measure = &query.measures[measure_index];
            if flags.is_some_and(|flags| !query.is_order_taken(measure.statuses, flags)) {
                continue;
            }
            let group_index = *group_index.get_or_insert_with(|| self.find_or_add_group(query, keys));
            let Some(value) = read_number(row, field)? else { continue };
            let total = &mut self.result.values[measure_index][group_index];
            let combined = match measure.aggregation {
                Aggregation::MedianOfOrders(_) => read_number(row, upper_field)?
                    .and_then(|upper| Fixed::from_decimal((value.to_decimal() + upper.to_decimal()) / Decimal::TWO)),
                _ if *total == Fixed::NULL => Some(value),
                Aggregation::Min(_) => Some(value.min(*total)),
                Aggregation::Max(_) => Some(value.max(*total)),
                _ => total.to_scaled().checked_add(value.to_scaled()).map(Fixed::from_scaled),
            };
            *total = combined.ok_or_else(|| build_value_error(false))?;
        }
        Ok(())
    }

    fn find_or_add_group(&mut self, query: &AggregateQuery, keys: GroupKeys) -> usize {
        *self.group_indexes.entry(keys).or_insert_with(|| {
            for (values, measure) in self.result.values.iter_mut().zip(&query.measures) {
                values.push(AggregateResult::get_empty_value(measure));
            }
            self.result.keys.push(keys);
            self.result.keys.len() - 1
        })
    }
}
