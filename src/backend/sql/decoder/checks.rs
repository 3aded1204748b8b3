//! Reads the probes and the diagnosis of a statement, and applies the data-quality rules to them.

use crate::backend::sql::ast::Field;
use crate::backend::sql::batch::BatchResult;
use crate::backend::sql::planner::checks::{Checks, Intervals};
use crate::backend::sql::rows::Row;
use crate::backend::sql::schema::Schema;
use crate::error::Result;
use crate::query::aggregate::OrderFlags;
use crate::query::data_quality::Fault;
use crate::types::time_range::TimeRange;

/// Returns the index of the range that holds a group. A group of orders with no valid date may be in any.
pub fn find_range(intervals: &Intervals, row: Row, ranges: &[TimeRange]) -> Option<usize> {
    if !row.has_value(intervals.field) {
        return ranges.iter().position(|range| !range.is_empty());
    }
    let start = *intervals.boundaries.get((row.get_count(intervals.field) as usize).checked_sub(1)?)?;
    let index = ranges.partition_point(|range| range.end <= start);
    ranges.get(index)?.contains(start).then_some(index)
}

/// Returns the flags of a group from its status, and from the fields that are not null where a flag is set.
pub fn read_flags(schema: &Schema, row: Row, status: Field, flag_fields: &[(Field, OrderFlags)]) -> OrderFlags {
    let class = schema.columns.classify_status(&schema.shop, row.get_label(status));
    let flags = flag_fields.iter().filter(|(field, _)| row.has_value(*field));
    flags.fold(OrderFlags::from_class(class), |all, (_, flag)| all | *flag)
}

impl Checks {
    /// Returns whether a probe found a duplicate, or an undated order for whose flags `is_relevant` holds.
    pub fn has_finding(&self, schema: &Schema, result: &BatchResult, is_relevant: impl Fn(OrderFlags) -> bool) -> bool {
        let has_undated = self.undated_probe.as_ref().is_some_and(|probe| {
            let get_flags = |row| read_flags(schema, row, probe.status, &[(probe.is_test, OrderFlags::TEST)]);
            result.iter_rows(probe.select).map(get_flags).any(is_relevant)
        });
        has_undated || self.duplicate_probes.iter().any(|&probe| result.has_rows(probe))
    }

    /// Returns whether the diagnosis has an order that passed a filter only because its spelling is unknown.
    pub fn has_unknown_spelling(&self, result: &BatchResult) -> bool {
        self.diagnosis
            .as_ref()
            .is_some_and(|it| result.iter_rows(it.select).any(|row| row.has_value(it.unknown_spelling_flag)))
    }

    /// Fails if an order in `ranges` has a fault for which `is_relevant` holds. With `skip_unreadable`, it returns the
    /// number of such orders instead.
    pub fn count_skipped_orders(
        &self,
        schema: &Schema,
        result: &BatchResult,
        ranges: &[TimeRange],
        skip_unreadable: bool,
        is_relevant: impl Fn(Fault, OrderFlags) -> bool,
    ) -> Result<u32> {
        let Some(diagnosis) = &self.diagnosis else { return Ok(0) };
        let flag_fields = [
            (diagnosis.is_test, OrderFlags::TEST),
            (diagnosis.is_unpriced, OrderFlags::UNPRICED),
            (diagnosis.is_lineless, OrderFlags::NO_LINES),
        ];
        let (mut skipped_count, mut failures) = (0, Vec::new());
        let may_be_in_ranges = |row: &Row| match row.get_cell(diagnosis.leading_date).parse_leading_date() {
            // An invalid time that starts with a date is on that day in some zone.
            Some(day) => ranges.iter().any(|range| range.to_days().widen(1).contains(day)),
            None => find_range(&diagnosis.intervals, *row, ranges).is_some(),
        };
        for row in result.iter_rows(diagnosis.select).filter(may_be_in_ranges) {
            let flags = read_flags(schema, row, diagnosis.status, &flag_fields);
            let mut faults = diagnosis.fault_keys.iter().filter_map(|&(fault, it)| Some((fault, row.get_text(it)?)));
            // Duplicates are listed first.
            match faults.find(|&(fault, _)| is_relevant(fault, flags)) {
                None => {}
                Some((fault, _)) if skip_unreadable && fault.is_skippable() => {
                    skipped_count += row.get_count(diagnosis.order_count);
                }
                Some((fault, key)) => failures.push((row.get_text(diagnosis.first_time), key, fault)),
            }
        }
        // The column store also names the earliest order.
        let failure = failures.into_iter().min_by_key(|&(time, key, _)| (time, key));
        failure.map_or(Ok(skipped_count), |(_, key, fault)| Err(fault.to_error(key.trim_ascii_start())))
    }

    /// Fails if an order could be its customer's first, had it a valid time and test flag.
    pub fn check_history(&self, result: &BatchResult) -> Result<()> {
        let mut failures = self.history_faults.iter().filter_map(|&(fault, select, id)| {
            result.iter_rows(select).find_map(|row| row.get_text(id)).map(|id| fault.to_error(id))
        });
        failures.next().map_or(Ok(()), Err)
    }
}
