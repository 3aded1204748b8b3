//! Plans a `PairQuery`: a self-join of each order's distinct items, ranked and limited in the engine.

use super::aggregate::scan_counted_orders;
use super::context::PlanContext;
use crate::backend::sql::ast::{Alias, Field, JoinKind, Select, SqlExpr, SqlType};
use crate::error::Result;
use crate::model::column::orders;
use crate::model::dimension::KeyExpr;
use crate::query::pairs::{PairQuery, PairSort};

const DISTINCT_ITEMS: Alias = "distinct_items";
const SIDES: [Alias; 2] = ["first_items", "second_items"];
const PAIRS: Alias = "pairs";
const LIFT_SCALE: i64 = 10_i64.pow(18);

/// The columns of a SELECT of pairs.
pub struct PairLayout {
    pub labels: [Field; 2],
    pub item_order_counts: [Field; 2],
    pub order_count: Field,
}

/// Plans the first `query.limit` pairs.
pub fn plan_pairs(context: PlanContext, query: &PairQuery) -> Result<(Select, PairLayout)> {
    let (schema, mut scan) = (context.schema, scan_counted_orders(context, &query.lines)?);
    scan.join_lines(JoinKind::Inner)?;
    let label = scan.build_key(KeyExpr::Label(query.item), true);
    scan.select.add_condition(!label.clone().test_null());
    let is_sold = scan.build_filter(&PairQuery::build_quantity_filter())?;
    scan.select.add_condition(is_sold);
    let is_first = query.first_item.as_ref().map(|filter| scan.build_filter(filter)).transpose()?;
    let values =
        [schema.build_comparable(orders::ORDER_ID), label, is_first.map_or(SqlExpr::Null, |it| it.to_indicator())];
    let [order, label, is_first] = values.map(|value| scan.select.add_group(value).to_expr(DISTINCT_ITEMS));

    let mut items = Select::new(scan.finish().into_subquery(DISTINCT_ITEMS));
    let item_order_count = SqlExpr::count_rows().over(vec![label.clone()], Vec::new());
    let [orders, labels, is_first, counts] = [order, label, is_first, item_order_count].map(|value| {
        let field = items.add_column(value);
        SIDES.map(|alias| field.to_expr(alias))
    });
    let compare = |[first, second]: [SqlExpr; 2], operator| first.infix(operator, second);
    let to_bytes = |label: SqlExpr| schema.dialect.build_binary_collation(label);
    let min_order_count = i64::from(query.min_order_count);
    let mut pairs = Select::new(items.clone().into_subquery(SIDES[0]));
    pairs.add_join(JoinKind::Inner, items.into_subquery(SIDES[1]), compare(orders, "="));
    pairs.add_condition(SqlExpr::all(counts.clone().map(|count| count.infix(">=", min_order_count))));
    pairs.add_condition(match query.first_item {
        Some(_) => is_first[0].clone().infix("=", 1).and(is_first[1].clone().infix("=", 0)),
        None => compare(counts.clone(), "<")
            .or(compare(counts.clone(), "=").and(compare(labels.clone().map(to_bytes), "<"))),
    });
    let [labels, counts] = [labels, counts].map(|values| values.map(|value| pairs.add_group(value).to_expr(PAIRS)));
    let order_count = pairs.add_column(SqlExpr::count_rows()).to_expr(PAIRS);
    pairs.having = SqlExpr::count_rows().infix(">=", min_order_count);

    let mut select = Select::new(pairs.into_subquery(PAIRS)).with_limit(query.limit);
    let negated_count = SqlExpr::from(0).infix("-", order_count.clone());
    // A plain division rounds to a scale that depends on its operands, which would break ties between equal lifts.
    let to_decimal = |count: SqlExpr| count.cast(SqlType::Decimal);
    let scaled_count = to_decimal(negated_count.clone()).infix("*", LIFT_SCALE);
    let negated_lift = SqlExpr::call("DIV", [scaled_count, compare(counts.clone().map(to_decimal), "*")]);
    select.sort_keys.extend((query.sort == PairSort::Lift).then_some(negated_lift));
    select.sort_keys.extend([negated_count].into_iter().chain(labels.clone().map(to_bytes)));
    let [labels, item_order_counts] = [labels, counts].map(|values| values.map(|value| select.add_column(value)));
    let order_count = select.add_column(order_count);
    Ok((select, PairLayout { labels, item_order_counts, order_count }))
}
