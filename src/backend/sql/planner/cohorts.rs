//! Plans a `CohortQuery`: the first orders that it selects, joined to all of their customers' orders.

use super::aggregate::scan_counted_orders;
use super::context::PlanContext;
use crate::backend::sql::ast::{Alias, Field, JoinKind, Select, SqlExpr};
use crate::error::Result;
use crate::model::column::orders;
use crate::model::expr::{ORDER_AMOUNT, ORDER_DAY};
use crate::query::cohort::CohortQuery;

const FIRST: Alias = "cohort_members";
const ALL: Alias = "member_orders";
const CUSTOMERS: Alias = "member_totals";

/// The columns of a SELECT that groups customers whose histories are alike.
pub struct RepeatLayout {
    pub key: Field,
    pub days_to_second_order: Field,
    /// It is not null for customers with three orders or more.
    pub has_third_order: Field,
    pub customer_count: Field,
    pub revenue: Field,
}

/// The columns of a SELECT that groups orders by their customer's cohort and their own month.
pub struct RetentionLayout {
    pub cohort: Field,
    pub month: Field,
    pub customer_count: Field,
    pub revenue: Field,
}

/// A row for each order of each selected customer, in each of that customer's groups.
struct CohortJoin {
    select: Select,
    customer: SqlExpr,
    key: SqlExpr,
    amount: SqlExpr,
    /// Each pair has the value of the first order, and that of the row's order.
    ids: [SqlExpr; 2],
    days: [SqlExpr; 2],
    months: [SqlExpr; 2],
}

/// Plans the statistics of each group. Only orders at most `within_days` after the first count.
pub fn plan_repeats(
    context: PlanContext,
    query: &CohortQuery,
    within_days: Option<i32>,
) -> Result<(Select, RepeatLayout)> {
    let CohortJoin {
        select: mut customers, customer, key, amount, ids: [first_id, id], days: [first_day, day], ..
    } = join_orders(context, query)?;
    let elapsed_days = day.infix("-", first_day);
    customers
        .add_condition(within_days.map_or(SqlExpr::TRUE, |days| elapsed_days.clone().infix("<=", i64::from(days))));
    let key = customers.add_group(key).to_expr(CUSTOMERS);
    customers.add_group(customer);
    let aggregates =
        [SqlExpr::count_rows(), id.infix("<>", first_id).then(elapsed_days).pass_to("MIN"), amount.pass_to("SUM")];
    let [order_count, days_to_second_order, revenue] = aggregates.map(|it| customers.add_column(it).to_expr(CUSTOMERS));

    let mut select = Select::new(customers.into_subquery(CUSTOMERS));
    let layout = RepeatLayout {
        key: select.add_group(key),
        days_to_second_order: select.add_group(days_to_second_order),
        has_third_order: select.add_group(order_count.infix(">", 2).then(1)),
        customer_count: select.add_column(SqlExpr::count_rows()),
        revenue: select.add_column(revenue.pass_to("SUM")),
    };
    Ok((select, layout))
}

/// Plans each month in which a cohort ordered.
pub fn plan_retention(context: PlanContext, query: &CohortQuery) -> Result<(Select, RetentionLayout)> {
    let CohortJoin { mut select, customer, amount, months: [cohort, month], .. } = join_orders(context, query)?;
    let layout = RetentionLayout {
        cohort: select.add_group(cohort),
        month: select.add_group(month),
        customer_count: select.add_column(customer.count_distinct()),
        revenue: select.add_column(amount.pass_to("SUM")),
    };
    Ok((select, layout))
}

fn join_orders(context: PlanContext, query: &CohortQuery) -> Result<CohortJoin> {
    let (schema, dimension) = (context.schema, query.first_orders.dimensions.first().copied());
    let (mut first, mut all) =
        (scan_counted_orders(context, &query.first_orders)?, scan_counted_orders(context, &query.all_orders)?);
    match dimension {
        Some(key) if key.is_line_level() => first.join_lines(JoinKind::Left)?,
        _ => first.apply_line_filters()?,
    }
    let values = [
        schema.build_comparable(orders::CUSTOMER_ID),
        schema.build_comparable(orders::ORDER_ID),
        all.build_value(&ORDER_DAY),
        schema.build_month_number(schema.build_time(orders::ORDERED_AT)),
    ];
    let [[customer, own_customer], ids, days, months] = values
        .map(|value| [first.select.add_group(value.clone()).to_expr(FIRST), all.select.add_column(value).to_expr(ALL)]);
    let key = dimension.map_or(SqlExpr::Null, |key| first.add_key(key, true).to_expr(FIRST));
    let amount = all.build_value(&ORDER_AMOUNT);
    let amount = all.select.add_column(amount).to_expr(ALL);
    let mut select = Select::new(first.finish().into_subquery(FIRST));
    select.add_join(JoinKind::Inner, all.finish().into_subquery(ALL), own_customer.infix("=", customer.clone()));
    Ok(CohortJoin { select, customer, key, amount, ids, days, months })
}
