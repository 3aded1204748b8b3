//! The SELECTs that look for faults: cheap probes in an optimistic plan, and a diagnosis in an exact one.

use itertools::Itertools;

use super::context::{PlanContext, PlanMode, Selection};
use super::history::build_purchase_predicate;
use super::scan::OrderScan;
use crate::backend::sql::ast::{Field, JoinKind, Select, SqlExpr};
use crate::backend::sql::batch::{Batch, SelectId};
use crate::error::Result;
use crate::model::column::{Column, order_items, orders};
use crate::model::dimension::KeyExpr;
use crate::query::data_quality::Fault;
use crate::query::filter::Filter;
use crate::types::calendar::LocalDateTime;
use crate::types::table::Table;

/// The faults that leave it unknown whether an order is its customer's first.
const HISTORY_FAULTS: [Fault; 2] = [Fault::InvalidValue(orders::ORDERED_AT), Fault::InvalidValue(orders::IS_TEST)];

/// The SELECTs of one statement that check one selection.
#[derive(Default)]
pub struct Checks {
    /// Each returns a row if a key is duplicated.
    pub duplicate_probes: Vec<SelectId>,
    pub undated_probe: Option<UndatedProbe>,
    pub diagnosis: Option<Diagnosis>,
    /// For each of `HISTORY_FAULTS`, the id of a counted order that has it.
    pub history_faults: Vec<(Fault, SelectId, Field)>,
}

/// The columns of a SELECT that groups the orders with no valid date, which are in no other SELECT.
pub struct UndatedProbe {
    pub select: SelectId,
    pub status: Field,
    pub is_test: Field,
}

/// The columns of a SELECT that groups the faulty orders that may be selected.
pub struct Diagnosis {
    pub select: SelectId,
    pub intervals: Intervals,
    pub status: Field,
    pub is_test: Field,
    pub is_unpriced: Field,
    pub is_lineless: Field,
    pub order_count: Field,
    pub first_time: Field,
    /// It is not null in a group whose values of the date column are invalid, but start with this date.
    pub leading_date: Field,
    /// Each field is null in the groups without that fault, and otherwise a key for the error message.
    pub fault_keys: Vec<(Fault, Field)>,
    pub unknown_spelling_flag: Field,
}

/// The intervals of time by which a SELECT is grouped.
pub struct Intervals {
    /// They ascend. Interval `n` starts at the `n`th, counted from 1.
    pub boundaries: Vec<LocalDateTime>,
    /// It is null if there is only one interval, and for an order with no valid date.
    pub field: Field,
}

impl Intervals {
    /// Groups `scan` by the intervals between `boundaries`.
    pub fn new(scan: &mut OrderScan, boundaries: Vec<LocalDateTime>) -> Self {
        let index = if boundaries.len() > 2 { scan.build_interval_index(&boundaries) } else { SqlExpr::Null };
        Self { field: scan.select.add_group(index), boundaries }
    }
}

/// Returns the faults that may occur and for which `is_relevant` holds.
pub fn list_faults(context: PlanContext, is_relevant: impl Fn(Fault) -> bool) -> Vec<Fault> {
    let may_occur = |fault| fault != Fault::MismatchedLine || !context.statistics.mismatched_orders.is_empty();
    context.schema.list_possible_faults().into_iter().filter(|&it| may_occur(it) && is_relevant(it)).collect()
}

/// Returns whether an optimistic plan could overlook one of `faults`.
pub fn needs_exact_plan(context: PlanContext, faults: &[Fault], filters: &[Filter], needs_history: bool) -> bool {
    let statistics = context.statistics;
    let hides_faults = |filter: &Filter| match filter.key {
        // It would drop the rows in which its own input is invalid.
        KeyExpr::Number(_) | KeyExpr::Band(..) => true,
        key => key.is_line_level() && statistics.has_invalid_lines,
    };
    faults.contains(&Fault::MismatchedLine)
        || statistics.has_duplicate_orders
        || (needs_history && statistics.has_invalid_test_flags)
        || filters.iter().any(hides_faults)
}

/// Returns the predicate that a row has one of `faults` in its own order or customer, or if `of_lines` in its line
/// or product.
pub fn build_row_fault_predicate(scan: &OrderScan, faults: &[Fault], of_lines: bool) -> SqlExpr {
    let schema = scan.context.schema;
    let is_included = |fault: &&Fault| {
        // A row in the ranges has a valid date.
        **fault != Fault::InvalidValue(scan.selection.date_column)
            && Column::get_key(fault.get_table()).is_line_level() == of_lines
    };
    let (amount_faults, others): (Vec<Fault>, Vec<Fault>) =
        faults.iter().filter(is_included).partition(|fault| matches!(fault, Fault::InvalidAmount(_)));
    let lacks_amount = (!amount_faults.is_empty()).then(|| schema.build_fixed(order_items::AMOUNT).test_null());
    SqlExpr::any(lacks_amount.into_iter().chain(others.into_iter().map(|it| schema.build_fault_predicate(it))))
}

/// Returns, for an order that has `fault`, the key that its error names, and otherwise null.
pub fn build_fault_key(scan: &mut OrderScan, fault: Fault) -> SqlExpr {
    let (schema, table) = (scan.context.schema, fault.get_table());
    let build_key = |column| SqlExpr::coalesce([schema.build_text(column), "".into()]);
    let order_id = build_key(orders::ORDER_ID);
    match (fault, table) {
        (Fault::MismatchedLine, _) => schema.join_mismatched_lines(&mut scan.select).then(order_id),
        (Fault::Duplicate(_), Table::Orders | Table::OrderItems) => {
            join_duplicates(scan, table, orders::ORDER_ID).then(order_id)
        }
        (Fault::Duplicate(_), Table::Customers) => {
            join_duplicates(scan, table, orders::CUSTOMER_ID).then(build_key(orders::CUSTOMER_ID))
        }
        (_, Table::Orders) => schema.build_fault_predicate(fault).then(order_id),
        (_, Table::Customers) => schema.build_fault_predicate(fault).then(build_key(orders::CUSTOMER_ID)),
        (_, Table::Products) => {
            let has_fault = match fault {
                Fault::Duplicate(_) => join_duplicates(scan, table, order_items::PRODUCT_ID),
                _ => schema.build_fault_predicate(fault),
            };
            scan.add_line_total(has_fault.then(build_key(order_items::PRODUCT_ID)).pass_to("MIN"))
        }
        (_, Table::OrderItems) => {
            let flag = scan.add_line_total(schema.build_fault_predicate(fault).then(1).pass_to("MAX"));
            let is_excused = match fault {
                Fault::InvalidAmount(_) => scan.build_unpriced_predicate(),
                _ => SqlExpr::FALSE,
            };
            (!flag.test_null()).and(is_excused.test_not_true()).then(order_id)
        }
    }
}

/// Returns the predicate that the order has one of `faults`.
pub fn build_order_fault_predicate(scan: &mut OrderScan, faults: &[Fault]) -> SqlExpr {
    SqlExpr::any(faults.iter().map(|&fault| !build_fault_key(scan, fault).test_null()))
}

impl Checks {
    /// Adds to `batch` the checks of `selection` for `faults` that the plan's mode calls for.
    pub fn new(
        context: PlanContext,
        batch: &mut Batch,
        selection: &Selection,
        boundaries: Vec<LocalDateTime>,
        faults: &[Fault],
        needs_history: bool,
    ) -> Result<Self> {
        let (schema, mut checks) = (context.schema, Self::default());
        if context.mode == PlanMode::Exact {
            checks.diagnosis = Some(plan_diagnosis(context, batch, selection, boundaries, faults)?);
            for fault in HISTORY_FAULTS.into_iter().filter(|_| needs_history) {
                let mut select = schema.select_from(Table::Orders);
                let is_purchase = build_purchase_predicate(context, &mut select, selection.basis);
                let has_customer = schema.build_present_predicate(orders::CUSTOMER_ID);
                select.add_condition(SqlExpr::all([schema.build_fault_predicate(fault), has_customer, is_purchase]));
                let id = SqlExpr::coalesce([schema.build_text(orders::ORDER_ID), "".into()]);
                let id = select.add_column(id.pass_to("MIN"));
                checks.history_faults.push((fault, batch.add_select(select), id));
            }
            return Ok(checks);
        }
        let in_ranges = schema.build_range_predicate(selection.date_column, &selection.ranges);
        for fault in faults.iter().filter(|fault| matches!(fault, Fault::Duplicate(_))) {
            let (mut select, _) = schema.select_duplicates(fault.get_table());
            restrict_to_orders(context, &mut select, fault.get_table(), in_ranges.clone());
            checks.duplicate_probes.push(batch.add_select(select.with_limit(1)));
        }
        // Beside the ranges, this condition would keep the other SELECTs from using an index.
        let date_columns = [selection.date_column].into_iter().chain(needs_history.then_some(orders::ORDERED_AT));
        let mut undated = schema.select_from(Table::Orders);
        undated.condition =
            SqlExpr::any(date_columns.unique().map(|column| schema.build_fault_predicate(Fault::InvalidValue(column))));
        let is_test = undated.add_group(schema.build_flag_predicate(orders::IS_TEST).then(1));
        let status = undated.add_group(schema.build_comparable(orders::STATUS));
        undated.limit = undated.groups.is_empty().then_some(1);
        checks.undated_probe = Some(UndatedProbe { select: batch.add_select(undated), status, is_test });
        Ok(checks)
    }
}

fn plan_diagnosis(
    context: PlanContext,
    batch: &mut Batch,
    selection: &Selection,
    boundaries: Vec<LocalDateTime>,
    faults: &[Fault],
) -> Result<Diagnosis> {
    let (schema, mut scan) = (context.schema, OrderScan::new(context, selection.clone(), &[]));
    let is_undated = schema.build_fault_predicate(Fault::InvalidValue(selection.date_column));
    let leading_date = is_undated.clone().then(schema.build_leading_date(selection.date_column));
    scan.time_predicate = scan.time_predicate.clone().or(is_undated);
    let has_fault = build_order_fault_predicate(&mut scan, faults);
    scan.select.add_condition(has_fault);

    // A filter that reads an invalid number or time may pass. A label is valid even in a duplicated row.
    let build_excuse = |scan: &mut OrderScan, filters: &[&Filter]| {
        let keys = filters.iter().map(|filter| filter.key).filter(|key| !matches!(key, KeyExpr::Label(_)));
        let reads_time = keys.clone().any(|key| key.is_temporal() || key.needs_history());
        let columns = keys.flat_map(|key| key.list_columns()).collect_vec();
        let is_read = |fault: &Fault| {
            columns.iter().any(|&column| fault.invalidates_column(column))
                || (reads_time && *fault == Fault::InvalidValue(selection.date_column))
        };
        build_order_fault_predicate(scan, &faults.iter().copied().filter(is_read).collect_vec())
    };
    let (line_filters, order_filters): (Vec<_>, Vec<_>) =
        selection.filters.iter().partition(|it| it.key.is_line_level());
    for filter in order_filters {
        let may_pass = scan.build_filter(filter)?.or(build_excuse(&mut scan, &[filter]));
        scan.select.add_condition(may_pass);
    }
    if !line_filters.is_empty() {
        let has_match = scan.join_line_groups(JoinKind::Left, &[], None)?.exists;
        let may_pass = has_match.or(build_excuse(&mut scan, &line_filters));
        scan.select.add_condition(may_pass);
    }

    let intervals = Intervals::new(&mut scan, boundaries);
    let is_test = schema.build_flag_predicate(orders::IS_TEST).then(1);
    let flags = [scan.build_unpriced_predicate(), scan.build_lineless_predicate()].map(|flag| flag.then(1));
    let [is_unpriced, is_lineless] = flags.map(|flag| scan.select.add_group(flag));
    let ordered_at = schema.convert_to_shop_time(orders::ORDERED_AT, schema.build_approximate_time(orders::ORDERED_AT));
    let mut add_fault_key = |&fault: &Fault| {
        let key = build_fault_key(&mut scan, fault);
        scan.select.add_group(key.clone().test_null());
        (fault, scan.select.add_column(key.pass_to("MIN")))
    };
    Ok(Diagnosis {
        fault_keys: faults.iter().map(&mut add_fault_key).collect(),
        intervals,
        status: scan.select.add_group(schema.build_comparable(orders::STATUS)),
        is_test: scan.select.add_group(is_test),
        is_unpriced,
        is_lineless,
        order_count: scan.select.add_column(SqlExpr::count_rows()),
        first_time: scan.select.add_column(ordered_at.pass_to("MIN")),
        leading_date: scan.select.add_group(leading_date),
        unknown_spelling_flag: scan.add_unknown_spelling_flag(),
        select: batch.add_select(scan.finish()),
    })
}

/// Joins the duplicated keys of `table` on `column`, and returns the predicate that a row has one.
fn join_duplicates(scan: &mut OrderScan, table: Table, column: Column) -> SqlExpr {
    let schema = scan.context.schema;
    let alias = match table {
        Table::Customers => "duplicate_customers",
        Table::Products => "duplicate_products",
        Table::Orders => "duplicate_orders",
        Table::OrderItems => "duplicate_lines",
    };
    let (mut duplicates, _) = schema.select_duplicates(table);
    if table == Table::OrderItems {
        restrict_to_orders(scan.context, &mut duplicates, table, scan.time_predicate.clone());
    }
    let [own_key, key] = schema.build_join_keys([column, Column::get_key(table)]);
    let key = duplicates.add_group(key).to_expr("duplicates");
    let mut keys = Select::new(duplicates.into_subquery("duplicates"));
    let key = keys.add_group(key).to_expr(alias);
    let select = if column.is_line_level() { &mut scan.line_totals } else { &mut scan.select };
    select.add_join(JoinKind::Left, keys.into_subquery(alias), key.clone().infix("=", own_key));
    !key.test_null()
}

/// Restricts a SELECT from `orders` or `order_items` to the orders for which `condition` holds.
fn restrict_to_orders(context: PlanContext, select: &mut Select, table: Table, condition: SqlExpr) {
    match table {
        Table::Orders => select.add_condition(condition),
        Table::OrderItems => {
            let [order_key, line_key] = context.schema.build_order_keys();
            let mut order_ids = context.schema.select_from(Table::Orders);
            order_ids.add_column(order_key);
            order_ids.add_condition(condition);
            select.add_condition(line_key.test_in_subquery(order_ids));
        }
        Table::Customers | Table::Products => {}
    }
}
