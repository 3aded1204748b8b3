//! The `top_products` tool: products ranked by a metric or by its change.

use foldhash::HashSet;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::context::ReportContext;
use super::report::abc::{AbcAnalysis, CLASS_COLUMN, SHARE_COLUMNS};
use super::report::arguments::{DateArguments, ReportOptions};
use super::report::cells::{MIN_SAMPLE_SIZE, describe_small_samples, list_column_names, list_column_units};
use super::report::figures::{Figure, FigureFormatter, list_figures, list_units, resolve_metrics};
use super::report::filters::FilterArguments;
use super::report::keys::{PRODUCT_COLUMNS, PRODUCT_DIMENSIONS, format_product};
use super::report::ranking::{Page, rank_by_score};
use super::report::results::{ComparedResult, Group, Side};
use super::report::session::{ReportHeader, ReportRequest, ReportSession};
use super::table::{ResultTable, to_strings};
use crate::config::MetricUnit;
use crate::error::{Result, ToolError};
use crate::model::measure::{Measure, REVENUE_MEASURE};
use crate::model::metric::{Metric, ORDERS_METRIC, PLACED_ORDERS_METRIC, QUANTITY_METRIC, REVENUE_METRIC, Window};
use crate::query::filter::NULL_KEY;

const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;
const BASE_METRICS: [Metric; 2] = [QUANTITY_METRIC, REVENUE_METRIC];

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BaseMetric {
    #[default]
    Revenue,
    Quantity,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SortOrder {
    #[default]
    Top,
    Bottom,
    Growth,
    Decline,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    metric: Option<BaseMetric>,
    #[schemars(extend("x-names" = "metrics"))]
    metrics: Option<Vec<String>>,
    /// Instead of metric
    #[schemars(extend("x-names" = "metrics"))]
    sort_by: Option<String>,
    /// growth and decline need dates; bottom includes unsold products
    sort: Option<SortOrder>,
    /// Leaves out products in fewer orders, as when ranking by a rate
    min_orders: Option<u32>,
    #[serde(flatten)]
    options: ReportOptions,
    /// Default 10, at most 50
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    offset: Option<usize>,
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    filters: FilterArguments,
}

#[derive(Serialize)]
pub struct ProductRanking {
    #[serde(flatten)]
    header: ReportHeader,
    #[serde(flatten)]
    table: ResultTable,
    totals: Map<String, Value>,
    /// The number of products in each class.
    abc_counts: Option<Map<String, Value>>,
    /// Points of the Pareto curve, each a number of products and their cumulative share.
    pareto: Vec<(usize, Value)>,
    units: Map<String, Value>,
    notes: Vec<String>,
}

pub fn rank_products(context: &ReportContext, arguments: Arguments) -> Result<ProductRanking> {
    let (model, sort) = (context.model, arguments.sort.unwrap_or_default());
    let ranks_by_change = matches!(sort, SortOrder::Growth | SortOrder::Decline);
    if ranks_by_change && arguments.dates.is_empty() {
        return Err(ToolError::from_invalid_argument(
            "sort",
            "growth and decline compare two periods, so give a period or both dates.",
        ));
    }
    let sort_by = match (arguments.metric, arguments.sort_by.as_ref().and_then(|name| model.find_metric(name))) {
        (Some(_), Some(_)) => {
            return Err(ToolError::from_invalid_argument("sort_by", "give either this or metric, not both."));
        }
        (Some(BaseMetric::Quantity), None) => QUANTITY_METRIC,
        (_, metric) => metric.unwrap_or(REVENUE_METRIC),
    };
    let mut metrics =
        resolve_metrics(model, &BASE_METRICS, arguments.metrics.iter().flatten().chain(&arguments.sort_by))?;
    // Every result has the share, beside the cumulative one.
    metrics.retain(|metric| metric.window != Some(Window::ShareOfTotal));
    let sample_size = choose_sample_size(&metrics, arguments.min_orders);
    metrics.extend(sample_size.filter(|size| !metrics.contains(size)));
    let dimensions = &PRODUCT_DIMENSIONS[..1];
    let request = ReportRequest {
        dates: arguments.dates,
        options: if ranks_by_change { arguments.options.with_default_comparison() } else { arguments.options },
        filters: arguments.filters.into_filters(model, None)?,
        dimensions,
        metrics: &metrics,
        extra_dimensions: &PRODUCT_DIMENSIONS,
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &context.backend.fetch_columns(context.query_context)?, request)?;
    let (totals, mut results) = session.fetch_grouped(&[session.build_query(dimensions)])?;
    let result = results.pop().unwrap_or_default();
    let mut candidates = list_candidates(&mut session, &result, sort)?;
    let get_revenue = result.build_measure_reader(&REVENUE_MEASURE, Side::Current);
    let sold = candidates
        .iter()
        .filter(|group| is_sold(&result, group))
        .map(|group| (group.keys[0], get_revenue(group).unwrap_or_default()));
    let abc = AbcAnalysis::new(&*session.backend_session, sold.collect());
    let has_fewer_orders = |group: &Group, count: u32| {
        sample_size
            .and_then(|size| result.evaluate_formula(size.formula, group, Side::Current))
            .is_some_and(|size| size < count.into())
    };
    if let Some(min_orders) = arguments.min_orders {
        candidates.retain(|group| !has_fewer_orders(group, min_orders));
    }

    let [get_current, get_previous] =
        [Side::Current, Side::Previous].map(|side| result.build_score_reader(sort_by.formula, side));
    let get_score = |group: &Group| {
        let score = get_current(group)? - if ranks_by_change { get_previous(group)? } else { 0.0 };
        Some(if matches!(sort, SortOrder::Top | SortOrder::Growth) { score } else { -score })
    };
    let page = Page {
        offset: arguments.offset.unwrap_or(0),
        limit: context.resolve_limit(arguments.limit, DEFAULT_LIMIT, MAX_LIMIT),
    };
    let mut ranking = rank_by_score(&*session.backend_session, dimensions, candidates, page, get_score);
    session.mark_gaps(&mut ranking.groups, dimensions, None);
    let has_rate = metrics.iter().any(|metric| metric.unit == MetricUnit::Percent);
    if has_rate && ranking.groups.iter().skip(page.offset).any(|group| has_fewer_orders(group, MIN_SAMPLE_SIZE)) {
        session.notes.add(describe_small_samples("orders"));
    }

    let mut figures = list_figures(&metrics, session.comparison.is_some());
    figures.extend(session.comparison.map(|_| Figure::Change(QUANTITY_METRIC)));
    let mut formatter = FigureFormatter::new(&figures, &totals, model.shop.currency);
    let build_row = |group: &Group| {
        let classes = if group.is_unknown[Side::Current as usize] {
            Default::default()
        } else {
            abc.format_product(group.keys[0])
        };
        [
            format_product(&*session.backend_session, group.keys[0]),
            formatter.format_row(&result, group, 0),
            classes.into(),
        ]
        .concat()
    };
    let rows = ranking.groups.iter().map(build_row).skip(page.offset);
    let mut columns = to_strings(&PRODUCT_COLUMNS);
    columns.extend(
        figures
            .iter()
            .map(Figure::format_name)
            .chain(list_column_names(&[], &SHARE_COLUMNS))
            .chain([CLASS_COLUMN.to_owned()]),
    );
    Ok(ProductRanking {
        header: session.build_header(),
        table: context.build_table(columns, rows, ranking.truncated)?,
        totals: formatter.format_totals(),
        abc_counts: abc.format_class_counts(),
        pareto: abc.list_curve_points(),
        units: list_units(&metrics).into_iter().chain(list_column_units(&SHARE_COLUMNS)).collect(),
        notes: session.notes.into_vec(),
    })
}

/// Returns the count of orders that stands behind the rates among `metrics`, if there are any or `min_orders` needs one.
fn choose_sample_size(metrics: &[Metric], min_orders: Option<u32>) -> Option<Metric> {
    let compares_statuses = |metric: &Metric| metric.formula.list_measures().iter().any(Measure::compares_statuses);
    let is_needed = min_orders.is_some() || metrics.iter().any(|metric| metric.unit == MetricUnit::Percent);
    is_needed.then(|| if metrics.iter().any(compares_statuses) { PLACED_ORDERS_METRIC } else { ORDERS_METRIC })
}

/// A group of only uncounted orders, which a rate of statuses brings in, has neither a quantity nor a revenue.
fn is_sold(result: &ComparedResult, group: &Group) -> bool {
    BASE_METRICS
        .iter()
        .rev()
        .any(|metric| result.evaluate_formula(metric.formula, group, Side::Current).is_some_and(|it| !it.is_zero()))
}

/// Returns the products that `sort` ranks.
fn list_candidates(session: &mut ReportSession, result: &ComparedResult, sort: SortOrder) -> Result<Vec<Group>> {
    let mut groups = result.iter_groups().collect_vec();
    // An order with no lines has a null product, and sold nothing.
    let has_sales = |group: &Group| {
        let mut figures = BASE_METRICS.iter().cartesian_product([Side::Current, Side::Previous]);
        figures.any(|(metric, side)| {
            result.evaluate_formula(metric.formula, group, side).is_some_and(|value| !value.is_zero())
        })
    };
    groups.retain(|group| group.keys[0] != NULL_KEY || has_sales(group));
    match sort {
        SortOrder::Top => groups.retain(|group| group.has_orders(Side::Current)),
        SortOrder::Growth => {}
        SortOrder::Bottom | SortOrder::Decline => {
            let sold: HashSet<_> = groups.iter().map(|group| group.keys[0]).collect();
            let listed = session.backend_session.list_products(&session.base_query.filters)?;
            groups.extend(
                listed
                    .into_iter()
                    .filter(|product| !sold.contains(product))
                    .map(|product| Group::from_keys([product, 0])),
            );
        }
    }
    Ok(groups)
}
