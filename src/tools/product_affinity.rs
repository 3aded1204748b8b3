//! The `product_affinity` tool: the products or categories that are bought together.

use itertools::Itertools;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::context::ReportContext;
use super::report::arguments::{DateArguments, ReportOptions};
use super::report::cells::{
    MIN_SAMPLE_SIZE, NumericColumn, describe_small_samples, format_rate, label_values, list_column_names,
    list_column_units,
};
use super::report::filters::FilterArguments;
use super::report::keys::{PRODUCT_DIMENSIONS, compare_keys, format_key};
use super::report::results::Side;
use super::report::session::{ReportHeader, ReportRequest, ReportSession, list_measures};
use super::table::{MAX_EXPORT_ROWS, ResultTable};
use crate::backend::QuerySession;
use crate::config::MetricUnit::{Number, Percent};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::dimension::{CATEGORY, KeyExpr, PRODUCT, PRODUCT_NAME};
use crate::model::measure::ORDER_COUNT_MEASURE;
use crate::model::metric::{ORDERS_METRIC, QUANTITY_METRIC, REVENUE_METRIC};
use crate::query::aggregate::AggregateQuery;
use crate::query::filter::{Condition, Filter, GroupKey, Predicate};
use crate::query::pairs::{ItemPair, PairQuery, PairSort};
use crate::types::money::format_decimal;
use crate::types::statuses::Basis;
use crate::types::text::{fold_label, format_list, quote_text};

const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;
/// The highest lifts are otherwise those of rare products that met once by chance.
const DEFAULT_MIN_ORDERS_FOR_LIFT: u32 = 5;
const LIFT_DECIMALS: u32 = 2;
const COLUMNS: [NumericColumn; 6] = [
    ("orders", Number),
    ("support", Percent),
    ("confidence", Percent),
    ("lift", Number),
    ("item_orders", Number),
    ("other_item_orders", Number),
];

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Level {
    #[default]
    Product,
    Category,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Instead of product_id: the product to start from, by its name or a part of it
    product_name: Option<String>,
    level: Option<Level>,
    /// Default 1, or 5 by lift
    #[schemars(range(min = 1))]
    min_orders: Option<u32>,
    sort: Option<PairSort>,
    basis: Option<Basis>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    filters: FilterArguments,
}

#[derive(Serialize)]
pub struct ProductAffinity {
    #[serde(flatten)]
    header: ReportHeader,
    #[serde(flatten)]
    table: ResultTable,
    totals: Map<String, Value>,
    min_orders: u32,
    units: Map<String, Value>,
    notes: Vec<String>,
}

pub fn rank_pairs(context: &ReportContext, mut arguments: Arguments) -> Result<ProductAffinity> {
    let (level, sort) = (arguments.level.unwrap_or_default(), arguments.sort.unwrap_or_default());
    let (product_id, product_name) = (arguments.filters.product_id.take(), arguments.product_name);
    if [product_id.is_some(), product_name.is_some(), level == Level::Category]
        .iter()
        .filter(|&&is_given| is_given)
        .count()
        > 1
    {
        return Err(ToolError::from_invalid_argument(
            "product_id",
            "give at most one of this, product_name and level category.",
        ));
    }
    let item = if level == Level::Product { PRODUCT } else { CATEGORY };
    let id_filter = product_id.map(|id| Filter::from_label(PRODUCT, id, "product_id"));
    let request = ReportRequest {
        dates: arguments.dates,
        options: ReportOptions { basis: arguments.basis, ..ReportOptions::default() },
        filters: arguments.filters.into_filters(context.model, None)?,
        dimensions: &[KeyExpr::Label(item)],
        metrics: &[ORDERS_METRIC, QUANTITY_METRIC],
        extra_dimensions: &PRODUCT_DIMENSIONS,
        extra_filters: id_filter.as_slice(),
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &context.backend.fetch_columns(context.query_context)?, request)?;
    let first_item = match product_name {
        Some(name) => Some(find_product_by_name(&mut *session.backend_session, name)?),
        None => id_filter,
    };
    let order_count = fetch_order_count(&mut session, first_item.as_ref())?;

    let limit = context.resolve_limit(arguments.limit, DEFAULT_LIMIT, MAX_LIMIT);
    let query = PairQuery {
        lines: AggregateQuery {
            // With revenue, `skip_unreadable` leaves out the same orders as it does from `order_count`.
            measures: list_measures(&[QUANTITY_METRIC, REVENUE_METRIC]),
            ..session.build_query(&[KeyExpr::Label(item)])
        },
        item,
        first_item,
        min_order_count: arguments.min_orders.unwrap_or(if sort == PairSort::Lift {
            DEFAULT_MIN_ORDERS_FOR_LIFT
        } else {
            1
        }),
        sort,
        // An engine breaks ties by some spelling of a category, so all of their pairs are ranked here.
        limit: if level == Level::Product { limit } else { MAX_EXPORT_ROWS } + 1,
    };
    let mut pairs = session.backend_session.find_pairs(&query)?;
    let backend_session = &*session.backend_session;
    sort_pairs(backend_session, &query, &mut pairs);
    let truncated = pairs.len() > limit;
    pairs.truncate(limit);
    if pairs.iter().any(|pair| pair.order_count < MIN_SAMPLE_SIZE) {
        session.notes.add(describe_small_samples("orders"));
    }
    if session.base_query.splits_orders() {
        session.notes.add("Filters on lines apply to both products of a pair. To start from one product, give product_id or product_name.");
    }
    if pairs.is_empty() {
        session.notes.add(format!("No pair is in {} or more orders.", query.min_order_count));
    }
    let labels: &[_] = match level {
        Level::Product => &["product_id", "product_name", "other_product_id", "other_product_name"],
        Level::Category => &["category", "other_category"],
    };
    let rows = pairs.iter().map(|pair| {
        let labels = pair.keys.into_iter().flat_map(|key| {
            let name = (level == Level::Product).then(|| backend_session.describe_product(key)[0].clone().into());
            [format_key(backend_session, KeyExpr::Label(item), key)].into_iter().chain(name)
        });
        labels.chain(format_figures(pair, order_count)).collect()
    });
    Ok(ProductAffinity {
        header: session.build_header(),
        table: context.build_table(list_column_names(labels, &COLUMNS), rows, truncated)?,
        totals: label_values(&COLUMNS, [order_count.into()]),
        min_orders: query.min_order_count,
        units: list_column_units(&COLUMNS),
        notes: session.notes.into_vec(),
    })
}

/// Returns the filter for the one product that is called `name`, or else the one whose name contains it.
fn find_product_by_name(session: &mut dyn QuerySession, name: String) -> Result<Filter> {
    const ARGUMENT: &str = "product_name";
    let condition = Condition::OnLabels(Predicate::Contains(vec![name.clone()]));
    let mut products =
        session.list_products(&[Filter { key: KeyExpr::Label(PRODUCT_NAME), condition, argument: ARGUMENT }])?;
    let get_name = |product| session.describe_product(product)[0].clone().unwrap_or_default();
    let is_exact = |&product: &GroupKey| fold_label(&get_name(product)) == fold_label(&name);
    if products.iter().any(is_exact) {
        products.retain(is_exact);
    }
    let problem = match products[..] {
        [product] => {
            let condition = Condition::OnKeys(Predicate::In(vec![product]));
            return Ok(Filter { key: KeyExpr::Label(PRODUCT), condition, argument: ARGUMENT });
        }
        [] => format!("no product's name contains {}. Try a shorter part.", quote_text(&name)),
        _ => {
            let get_id = |product| session.get_dictionary(PRODUCT).get_label(product).unwrap_or_default();
            let candidates =
                products.iter().map(|&it| format!("{} {}", quote_text(&get_id(it)), quote_text(&get_name(it))));
            format!("several products match. Give the product_id of one of: {}.", format_list(candidates.sorted()))
        }
    };
    Err(ToolError::from_invalid_argument(ARGUMENT, problem))
}

/// Returns the number of counted orders. Fails if orders cannot be told apart, or if the filters drop `first_item`.
fn fetch_order_count(session: &mut ReportSession, first_item: Option<&Filter>) -> Result<i64> {
    let base_query = AggregateQuery { measures: vec![ORDER_COUNT_MEASURE], ..session.build_query(&[]) };
    let has_line_filter = base_query.splits_orders();
    let probe = first_item.filter(|_| has_line_filter).map(|filter| AggregateQuery {
        filters: base_query.filters.iter().chain([filter]).cloned().collect(),
        ..base_query.clone()
    });
    let (totals, mut results) = session.fetch_totals(probe.into_iter().collect())?;
    if totals.result.evaluate_formula(ORDERS_METRIC.formula, &totals.group, Side::Current).is_none() {
        let problem = "Some of these exports have no order numbers, so it is unknown what was bought together. Filter by another channel.";
        return Err(ToolError::new(ErrorCode::NotAvailable, problem));
    }
    if results.next().is_some_and(|result| result.keys.is_empty()) {
        let problem = "none of its lines passes the filters, which apply to both products of a pair. Include it in them, or drop them.";
        return Err(ToolError::from_invalid_argument("product_id", problem));
    }
    Ok(totals.get_count(&ORDER_COUNT_MEASURE, Side::Current))
}

/// Puts `pairs`, and the two items of each, in the order that `PairQuery` defines.
fn sort_pairs(session: &dyn QuerySession, query: &PairQuery, pairs: &mut [ItemPair]) {
    let compare_labels = |a, b| compare_keys(session, KeyExpr::Label(query.item), a, b);
    for ItemPair { keys, item_order_counts: [first, second], .. } in
        pairs.iter_mut().filter(|_| query.first_item.is_none())
    {
        if first == second && compare_labels(keys[0], keys[1]).is_gt() {
            keys.reverse();
        }
    }
    let get_score = |pair: &ItemPair| query.sort.compute_score(pair.order_count, pair.item_order_counts);
    pairs.sort_by(|a, b| {
        (get_score(b).total_cmp(&get_score(a)).then(b.order_count.cmp(&a.order_count)))
            .then_with(|| compare_labels(a.keys[0], b.keys[0]))
            .then_with(|| compare_labels(a.keys[1], b.keys[1]))
    });
}

fn format_figures(pair: &ItemPair, total_order_count: i64) -> [Value; COLUMNS.len()] {
    let [both, first, second] =
        [pair.order_count, pair.item_order_counts[0], pair.item_order_counts[1]].map(Decimal::from);
    let lift = (both * Decimal::from(total_order_count)).checked_div(first * second);
    [
        pair.order_count.into(),
        format_rate(both, total_order_count),
        format_rate(both, first),
        lift.map(|lift| format_decimal(lift, LIFT_DECIMALS)).into(),
        pair.item_order_counts[0].into(),
        pair.item_order_counts[1].into(),
    ]
}
