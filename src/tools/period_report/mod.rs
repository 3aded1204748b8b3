//! The `period_report` tool: a period's headline figures, and what changed them.

mod forecast;
mod outlook;
mod unusual_days;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::outlook::{Outlook, build_outlook, get_history_range};
use super::context::ReportContext;
use super::report::arguments::{DateArguments, ReportOptions, parse_amount};
use super::report::availability::check_metric;
use super::report::figures::{Figure, FigureFormatter, REVENUE_COMPARISON, SUMMARY_METRICS, list_figures, list_units};
use super::report::filters::{FilterArguments, WhereCondition};
use super::report::keys::{PRODUCT_COLUMNS, PRODUCT_DIMENSIONS, format_key, format_product};
use super::report::ranking::{Page, rank_by_score};
use super::report::results::{ComparedResult, Group, Side, Totals};
use super::report::session::{ReportHeader, ReportRequest, ReportSession};
use super::table::ResultTable;
use crate::error::{Result, ToolError};
use crate::model::dimension::{CATEGORY, CHANNEL, KeyExpr, PRODUCT};
use crate::model::measure::{ORDER_COUNT_MEASURE, REVENUE_MEASURE};
use crate::model::metric::{ORDERS_METRIC, REVENUE_METRIC};
use crate::query::aggregate::AggregateQuery;
use crate::types::money::{Currency, Fixed};
use crate::types::time_range::TimeRange;

const DEFAULT_PERIOD: &str = "last_month";
const DEFAULT_TARGET_PERIOD: &str = "this_month";
const LARGEST_CHANGES: Page = Page { offset: 0, limit: 5 };
/// Each is reported where the data and the filters allow it.
const HEADLINE_METRICS: [&str; 5] = ["customers", "new_customers", "refunds", "cancellation_rate", "return_rate"];

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    options: ReportOptions,
    /// The period's revenue goal (売上目標)
    target: Option<f64>,
    channel: Option<String>,
    r#where: Option<Vec<WhereCondition>>,
}

#[derive(Serialize)]
pub struct PeriodReport {
    #[serde(flatten)]
    header: ReportHeader,
    totals: Map<String, Value>,
    change: Map<String, Value>,
    #[serde(flatten)]
    outlook: Outlook,
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<ResultTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    categories: Option<ResultTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    products: Option<ResultTable>,
    units: Map<String, Value>,
    notes: Vec<String>,
}

pub fn report_period(context: &ReportContext, arguments: Arguments) -> Result<PeriodReport> {
    let Arguments { mut dates, options, target, channel, r#where } = arguments;
    let target = parse_amount("target", target)?;
    if target.is_some_and(|target| target <= Fixed::ZERO) {
        return Err(ToolError::from_invalid_argument("target", "it must be above 0."));
    }
    if dates.is_empty() {
        dates.period = Some(if target.is_some() { DEFAULT_TARGET_PERIOD } else { DEFAULT_PERIOD }.to_owned());
    }
    let (model, available) = (context.model, context.backend.fetch_columns(context.query_context)?);
    let filters = FilterArguments { channel, r#where, ..FilterArguments::default() }.into_filters(model, None)?;
    let headline = HEADLINE_METRICS.iter().filter_map(|name| model.find_metric(name));
    let metrics = SUMMARY_METRICS
        .into_iter()
        .chain(
            headline.filter(|metric| check_metric(&available, metric, dates.get_date_column(), &[], &filters).is_ok()),
        )
        .collect_vec();
    let breakdowns = [CHANNEL, CATEGORY, PRODUCT]
        .map(KeyExpr::Label)
        .into_iter()
        .filter(|key| key.find_missing_column(&available).is_none())
        .collect_vec();
    let [start, end] = dates.parse_bounds(context)?;
    let request = ReportRequest {
        extra_range: start.zip(end).map(|(start, end)| get_history_range(TimeRange { start, end }, context.now)),
        dates,
        options: options.with_default_comparison(),
        filters,
        metrics: &metrics,
        extra_dimensions: &[&breakdowns[..], &PRODUCT_DIMENSIONS].concat(),
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &available, request)?;
    let queries = breakdowns
        .iter()
        .map(|&key| AggregateQuery { measures: vec![REVENUE_MEASURE], ..session.build_query(&[key]) })
        .collect_vec();
    let (totals, results) = session.fetch_grouped(&queries)?;

    let revenue =
        (!totals.group.is_unknown[Side::Current as usize]).then(|| totals.get_value(&REVENUE_MEASURE, Side::Current));
    let outlook = build_outlook(&mut session, revenue, target)?;

    let build_table = |source, label_columns: &[&str]| {
        let index = breakdowns.iter().position(|&key| key == KeyExpr::Label(source))?;
        Some(list_largest_changes(&session, &totals, &results[index], breakdowns[index], label_columns))
    };
    Ok(PeriodReport {
        header: session.build_header(),
        totals: FigureFormatter::new(&list_figures(&metrics, true), &totals, model.shop.currency).format_totals(),
        change: decompose_change(&totals, model.shop.currency),
        outlook,
        channels: build_table(CHANNEL, &["channel"]),
        categories: build_table(CATEGORY, &["category"]),
        products: build_table(PRODUCT, &PRODUCT_COLUMNS),
        units: list_units(&metrics),
        notes: session.notes.into_vec(),
    })
}

/// Splits the change in revenue into what the order count would have caused at the previous average, and the rest.
fn decompose_change(totals: &Totals, currency: Currency) -> Map<String, Value> {
    let [revenue, previous_revenue] =
        [Side::Current, Side::Previous].map(|side| totals.get_value(&REVENUE_MEASURE, side));
    let [order_count, previous_order_count] =
        [Side::Current, Side::Previous].map(|side| totals.get_count(&ORDER_COUNT_MEASURE, side));
    let change = revenue - previous_revenue;
    let (from_count, from_value) =
        currency.split_amount(change, previous_revenue, order_count - previous_order_count, previous_order_count);
    let has_order_counts = [Side::Current, Side::Previous]
        .iter()
        .all(|&side| totals.result.evaluate_formula(ORDERS_METRIC.formula, &totals.group, side).is_some());
    let [from_count, from_value] = [from_count, from_value].map(|part| has_order_counts.then_some(part));
    let parts = [
        ("revenue_change", Some(currency.format_amount(change))),
        ("from_order_count", from_count),
        ("from_order_value", from_value),
    ];
    parts
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.filter(|_| !totals.group.has_unknown_change).into()))
        .collect()
}

/// Returns the groups whose revenue changed most, in either direction.
fn list_largest_changes(
    session: &ReportSession,
    totals: &Totals,
    result: &ComparedResult,
    dimension: KeyExpr,
    label_columns: &[&str],
) -> ResultTable {
    let backend_session = &*session.backend_session;
    let [get_current, get_previous] =
        [Side::Current, Side::Previous].map(|side| result.build_score_reader(REVENUE_METRIC.formula, side));
    let get_score = |group: &Group| Some((get_current(group)? - get_previous(group)?).abs());
    let changed = result.iter_groups().filter(|group| get_score(group) > Some(0.0)).collect();
    let mut ranking = rank_by_score(backend_session, &[dimension], changed, LARGEST_CHANGES, get_score);
    session.mark_gaps(&mut ranking.groups, &[dimension], None);

    let figures = [&[Figure::Value(REVENUE_METRIC, Side::Current)][..], &REVENUE_COMPARISON].concat();
    let mut formatter = FigureFormatter::new(&figures, totals, session.context.model.shop.currency);
    let build_row = |group: &Group| {
        let labels = match dimension {
            KeyExpr::Label(PRODUCT) => format_product(backend_session, group.keys[0]),
            _ => vec![format_key(backend_session, dimension, group.keys[0])],
        };
        [labels, formatter.format_row(result, group, 0)].concat()
    };
    let columns =
        label_columns.iter().map(|&name| name.to_owned()).chain(figures.iter().map(Figure::format_name)).collect();
    ResultTable { columns, rows: ranking.groups.iter().map(build_row).collect(), truncated: ranking.truncated }
}
