//! The subqueries over each customer's counted orders, which read outside a query's ranges.

use itertools::Itertools;

use super::context::{PlanContext, Selection};
use crate::backend::sql::ast::{Alias, JoinKind, Select, SqlExpr};
use crate::model::column::orders;
use crate::model::dimension::{KeyExpr, LabelSource};
use crate::query::data_quality::Fault;
use crate::types::statuses::{Basis, StatusClass};
use crate::types::table::Table;

const FIRST_ORDERS: Alias = "first_orders";
const SEQUENCE: Alias = "order_numbers";
/// If the ranges cover less than one in this many of the shop's days, selecting their customers first costs less than
/// grouping everyone's orders.
const SHORT_RANGE_RATIO: i32 = 8;

/// The values that an order gets from its customer's history. Each is null for a guest.
pub struct History {
    /// The sortable `ordered_at` of the first counted order.
    pub first_time: SqlExpr,
    pub cohort: SqlExpr,
    /// The predicate that a counted order precedes this one.
    pub is_repeat: SqlExpr,
    pub sequence_number: SqlExpr,
    pub first_labels: Vec<(LabelSource, SqlExpr)>,
    /// Each subquery, with its join condition.
    subqueries: [(Alias, Select, SqlExpr); 2],
}

/// Joins what it needs to `select`, and returns the predicate that an order counts on `basis`, if it has no fault.
pub fn build_purchase_predicate(context: PlanContext, select: &mut Select, basis: Basis) -> SqlExpr {
    let classifier = context.get_classifier();
    let counts_open = |class: StatusClass| class.contains(StatusClass::OPEN) && class.is_counted(basis);
    let is_unpriced = match classifier.build_predicate(&counts_open) {
        SqlExpr::FALSE => SqlExpr::FALSE,
        _ => classifier.join_unpriced_orders(select, Table::Orders),
    };
    let is_not_test = context.schema.build_flag_predicate(orders::IS_TEST).test_not_true();
    SqlExpr::all([classifier.build_predicate(&|class| class.is_counted(basis)), is_not_test, !is_unpriced])
}

impl History {
    /// Plans the history that `keys` need for the orders of `selection`.
    pub fn new(context: PlanContext, selection: &Selection, keys: &[KeyExpr]) -> Self {
        let schema = context.schema;
        let (customer, time) =
            (schema.build_stored(orders::CUSTOMER_ID), schema.build_sortable_time(orders::ORDERED_AT));
        let id = schema.dialect.build_binary_collation(schema.build_text(orders::ORDER_ID));
        let over_history = |function: SqlExpr| {
            let sort_keys = vec![time.clone(), id.clone().pass_to("LENGTH"), id.clone()];
            function.over(vec![schema.build_comparable(orders::CUSTOMER_ID)], sort_keys)
        };
        // As a condition of the subquery, this would be tested for every order rather than for every customer.
        let unless_guest = |value: SqlExpr| schema.build_present_predicate(orders::CUSTOMER_ID).then(value);

        let mut sequence = select_candidates(context, selection, keys);
        let is_valid =
            [orders::ORDER_ID, orders::IS_TEST].map(|it| !schema.build_fault_predicate(Fault::InvalidValue(it)));
        let is_purchase = build_purchase_predicate(context, &mut sequence, selection.basis).and(SqlExpr::all(is_valid));
        let mut purchases = sequence.clone();
        purchases.add_condition(is_purchase.clone());

        let own_count = is_purchase.to_indicator();
        let number = over_history(own_count.clone().pass_to("SUM")).infix("-", own_count).infix("+", 1);
        let sequence_number = sequence.add_column(unless_guest(number)).to_expr(SEQUENCE);
        let order_key = schema.build_stored(orders::ORDER_ID);
        let sequence_condition = sequence.add_column(order_key.clone()).to_expr(SEQUENCE).infix("=", order_key);

        let get_source = |key: &KeyExpr| if let KeyExpr::FirstOrderLabel(source) = *key { Some(source) } else { None };
        let sources = keys.iter().filter_map(get_source).unique().collect_vec();
        let (mut first_orders, key, first_time, first_id, labels);
        if sources.is_empty() && !keys.contains(&KeyExpr::CustomerType) {
            first_orders = purchases;
            key = first_orders.add_group(customer.clone());
            (first_time, first_id, labels) = (unless_guest(time.clone().pass_to("MIN")), SqlExpr::Null, Vec::new());
        } else {
            let mut add_column = |value| purchases.add_column(value).to_expr("numbered");
            let build_label = |&source| unless_guest(schema.build_first_label(&schema.list_label_columns(source)));
            labels = sources.iter().map(build_label).map(&mut add_column).collect_vec();
            (first_time, first_id) = (add_column(unless_guest(time.clone())), add_column(id.clone()));
            let [own_key, row_number] =
                [customer.clone(), over_history(SqlExpr::call("ROW_NUMBER", []))].map(add_column);
            schema.join_referenced_tables(&mut purchases);
            first_orders = Select::new(purchases.into_subquery("numbered"));
            first_orders.add_condition(row_number.infix("=", 1));
            key = first_orders.add_column(own_key);
        }
        let mut add_column = |value| first_orders.add_column(value).to_expr(FIRST_ORDERS);
        let cohort = schema.build_month_number(schema.convert_to_shop_time(orders::ORDERED_AT, first_time.clone()));
        let [first_time, first_id, cohort] = [first_time, first_id, cohort].map(&mut add_column);
        let first_labels = sources.into_iter().zip(labels.into_iter().map(add_column)).collect();

        let [length, first_length] = [&id, &first_id].map(|id| id.clone().pass_to("LENGTH"));
        let build_after = |own: SqlExpr, first: SqlExpr, tie_breaker: SqlExpr| {
            own.clone().infix(">", first.clone()).or(own.infix("=", first).and(tie_breaker))
        };
        let has_later_id = build_after(length, first_length, id.infix(">", first_id));
        Self {
            is_repeat: build_after(time, first_time.clone(), has_later_id),
            first_time,
            cohort,
            sequence_number,
            first_labels,
            subqueries: [
                (FIRST_ORDERS, first_orders, key.to_expr(FIRST_ORDERS).infix("=", customer)),
                (SEQUENCE, sequence, sequence_condition),
            ],
        }
    }

    /// Joins the subqueries that `select` reads.
    pub fn join_subqueries(self, select: &mut Select) {
        for (alias, subquery, condition) in self.subqueries {
            if select.needs_join(alias) {
                select.add_join(JoinKind::Left, subquery.into_subquery(alias), condition);
            }
        }
    }
}

/// Selects no columns from at least the dated orders that can matter to the history of an order of `selection`.
fn select_candidates(context: PlanContext, selection: &Selection, keys: &[KeyExpr]) -> Select {
    let schema = context.schema;
    let (mut select, time) = (schema.select_from(Table::Orders), schema.build_sortable_time(orders::ORDERED_AT));
    // An order that does not count can precede the first that does.
    let reads_later_orders = selection.date_column != orders::ORDERED_AT
        || keys
            .iter()
            .any(|it| matches!(it, KeyExpr::Cohort | KeyExpr::MonthsSinceFirst | KeyExpr::FirstOrderLabel(_)));
    select.add_condition(match selection.ranges.last().filter(|_| !reads_later_orders) {
        Some(range) => time.infix("<", schema.build_time_literal(orders::ORDERED_AT, range.end)),
        None => !time.test_null(),
    });
    let is_short = context.statistics.get_covered_days().is_some_and(|covered| {
        let day_count: i32 = selection.ranges.iter().map(|range| range.to_days().intersect(covered).count_days()).sum();
        day_count * SHORT_RANGE_RATIO < covered.count_days()
    });
    if is_short {
        let (mut customers, customer) = (schema.select_from(Table::Orders), schema.build_stored(orders::CUSTOMER_ID));
        customers.add_column(customer.clone());
        customers.add_condition(schema.build_range_predicate(selection.date_column, &selection.ranges));
        select.add_condition(customer.test_in_subquery(customers));
    }
    select
}
