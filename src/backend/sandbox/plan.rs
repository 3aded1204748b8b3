//! Chooses how a virtual table is scanned. Its estimates count public values only, so hidden data cannot change a plan.

use std::ops::Range;

use rusqlite::types::ValueRef;
use rusqlite::vtab::IndexConstraintOp::{self, *};
use rusqlite::vtab::IndexInfo;

use crate::backend::snapshot::{INVALID_CODE, MappedColumn, MappedTable, NULL_CODE};
use crate::model::cell::Cell;

/// A row's sort key is the codes of this many columns and its index, in 128 bits.
const MAX_SORT_COLUMNS: usize = 3;
/// Costs are in SQLite's unit, in which scanning a row of a real table costs 3.
const LOOKUP_COST: f64 = 8.0;
const SEQUENTIAL_ROW_COST: f64 = 3.0;
/// A row that is reached through a large dictionary misses the CPU cache, and so do the rows that it joins.
const RANDOM_ROW_COST: f64 = 9.0;
const MAX_SEQUENTIAL_CODES: u32 = 64;
const REJECTED_ROW_COST: f64 = 0.2;
/// The assumptions that SQLite makes for real tables where a value is not known yet.
const RANGE_SELECTIVITY: f64 = 0.25;
const IN_LIST_LENGTH: f64 = 25.0;

/// The constraints and the order of a scan.
#[derive(Default)]
pub struct ScanPlan {
    /// One for each argument of the scan. Those on one column are adjacent.
    pub constraints: Vec<(&'static MappedColumn, IndexConstraintOp)>,
    /// Each column comes with whether it descends.
    pub order: Vec<(&'static MappedColumn, bool)>,
}

/// Returns the plan for the constraints and order in `info`, and reports its cost there.
pub fn plan_scan(table: &'static MappedTable, info: &mut IndexInfo) -> rusqlite::Result<ScanPlan> {
    let get_column = |index: i32| table.columns.get(usize::try_from(index).ok()?)?.1.as_ref();
    let total_rows = get_column(0).map_or(0, |key| key.codes.len()).max(1) as f64;
    let (mut plan, mut rows, mut scanned_rows) = (ScanPlan::default(), total_rows, total_rows);
    let (mut usages, mut best_list) = (Vec::new(), None);
    for (column_index, column) in (0..table.columns.len() as i32).filter_map(|index| Some((index, get_column(index)?)))
    {
        let (mut codes, mut selectivity) = (NULL_CODE..column.dictionary.count_codes(), 1.0_f64);
        let rows_per_value = total_rows / f64::from(column.layout.distinct_count.max(1));
        for (index, constraint) in info.constraints().enumerate() {
            let operator = constraint.operator();
            let is_candidate = constraint.column() == column_index && constraint.is_usable() && is_supported(&operator);
            if !is_candidate || !info.collation(index)?.eq_ignore_ascii_case("BINARY") {
                continue;
            }
            let (value, is_equality) = (info.rhs_value(index)?, is_equality(&operator));
            // A scan cannot see the affinity of the other operand, which decides how SQLite compares text with numbers.
            let dictionary = &column.layout.dictionary;
            let is_exact = dictionary.is_numeric
                || matches!(value, Some(ValueRef::Text(_)))
                || (is_equality && !dictionary.has_numeric_text);
            let usage = (index, column, constraint.operator(), is_exact && column.layout.invalid_codes.is_none());
            if info.is_in_constraint(index)? {
                // SQLite would check a list's values again with this column's affinity, which is not that of the IN.
                if is_exact && best_list.as_ref().is_none_or(|&(rows, _)| rows_per_value < rows) {
                    best_list = Some((rows_per_value, usage));
                }
            } else if is_exact || is_equality || !dictionary.has_numeric_text {
                match value.or((operator == SQLITE_INDEX_CONSTRAINT_ISNULL).then_some(ValueRef::Null)) {
                    Some(value) => codes = intersect_ranges(codes, find_codes(column, &operator, value)),
                    None if is_equality => selectivity = selectivity.min(rows_per_value / total_rows),
                    None => selectivity *= RANGE_SELECTIVITY,
                }
                usages.push(usage);
            }
        }
        let column_rows = column.find_postings(&codes).len() as f64 * selectivity;
        (rows, scanned_rows) = (rows * column_rows / total_rows, scanned_rows.min(column_rows));
    }
    // SQLite starts a scan for each value of a list, which is cheaper only if nothing else is as selective.
    let mut lookup_count = 1.0;
    if let Some((rows_per_value, usage)) = best_list.filter(|(rows, _)| rows * IN_LIST_LENGTH < scanned_rows) {
        (lookup_count, scanned_rows) = (IN_LIST_LENGTH, rows_per_value * IN_LIST_LENGTH);
        rows *= scanned_rows / total_rows;
        usages.push(usage);
    } else {
        // An unreadable value has no position in the order, and a case-insensitive order is not that of the codes.
        let is_sortable = |column: &&MappedColumn| column.layout.invalid_codes.is_none() && !column.layout.ignores_case;
        let terms =
            info.order_bys().map(|it| Some((get_column(it.column()).filter(is_sortable)?, it.is_order_by_desc())));
        plan.order = terms.collect::<Option<Vec<_>>>().filter(|it| it.len() <= MAX_SORT_COLUMNS).unwrap_or_default();
    }
    for (argument, (index, column, operator, can_omit)) in (1..).zip(usages) {
        info.constraint_usage(index).set_argv_index(argument);
        info.constraint_usage(index).set_omit(can_omit);
        plan.constraints.push((column, operator));
    }
    let equalities = plan.constraints.iter().filter(|(_, operator)| is_equality(operator)).map(|&(column, _)| column);
    let is_random = equalities
        .chain(plan.order.first().map(|&(column, _)| column))
        .next()
        .is_some_and(|column| !column.postings.is_empty() && column.layout.distinct_count > MAX_SEQUENTIAL_CODES);
    let row_cost = if is_random { RANDOM_ROW_COST } else { SEQUENTIAL_ROW_COST };
    info.set_order_by_consumed(!plan.order.is_empty());
    info.set_estimated_rows(rows.round().max(1.0) as i64);
    info.set_estimated_cost(lookup_count * LOOKUP_COST + rows * row_cost + scanned_rows * REJECTED_ROW_COST);
    Ok(plan)
}

pub fn is_equality(operator: &IndexConstraintOp) -> bool {
    matches!(operator, SQLITE_INDEX_CONSTRAINT_EQ | SQLITE_INDEX_CONSTRAINT_IS | SQLITE_INDEX_CONSTRAINT_ISNULL)
}

fn is_supported(operator: &IndexConstraintOp) -> bool {
    let lower = [SQLITE_INDEX_CONSTRAINT_GT, SQLITE_INDEX_CONSTRAINT_GE];
    is_equality(operator)
        || lower.contains(operator)
        || matches!(operator, SQLITE_INDEX_CONSTRAINT_LT | SQLITE_INDEX_CONSTRAINT_LE)
}

/// Returns the codes for which `column operator value` may hold. Only a number compared with text gives a superset.
#[inline]
pub fn find_codes(column: &MappedColumn, operator: &IndexConstraintOp, value: ValueRef) -> Range<u32> {
    let (dictionary, is_numeric) = (column.dictionary, column.layout.dictionary.is_numeric);
    let all = dictionary.list_value_codes();
    let equal = match value {
        ValueRef::Null if matches!(operator, SQLITE_INDEX_CONSTRAINT_IS | SQLITE_INDEX_CONSTRAINT_ISNULL) => {
            return NULL_CODE..INVALID_CODE;
        }
        ValueRef::Null => return all.start..all.start,
        ValueRef::Blob(_) => all.end..all.end,
        ValueRef::Text(text) if is_numeric => {
            dictionary.find_value(Cell::parse_sql_number(text).unwrap_or(Cell::Text(text)))
        }
        ValueRef::Text(text) => dictionary.find_value(Cell::Text(text)),
        _ if is_numeric => dictionary.find_value(value.into()),
        _ if is_equality(operator) => dictionary.find_numeric_texts(value.into()),
        _ => return all,
    };
    match operator {
        SQLITE_INDEX_CONSTRAINT_GT => equal.end..all.end,
        SQLITE_INDEX_CONSTRAINT_GE => equal.start..all.end,
        SQLITE_INDEX_CONSTRAINT_LT => all.start..equal.start,
        SQLITE_INDEX_CONSTRAINT_LE => all.start..equal.end,
        _ => equal,
    }
}

#[inline]
pub fn intersect_ranges(a: Range<u32>, b: Range<u32>) -> Range<u32> {
    a.start.max(b.start)..a.end.min(b.end)
}
