//! The `sales_summary` tool: metrics grouped by one or two dimensions.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::context::ReportContext;
use super::report::arguments::{DateArguments, ReportOptions, parse_amount};
use super::report::figures::{Figure, FigureFormatter, SUMMARY_METRICS, list_figures, list_units, resolve_metrics};
use super::report::filters::{FilterArguments, get_default_band_width};
use super::report::keys::{format_key, is_ordinal};
use super::report::ranking::{Page, Ranking, rank_by_metric, rank_by_score};
use super::report::results::{Comparability, ComparedResult, Group, Side, Totals};
use super::report::series::{SeriesOptions, fetch_series};
use super::report::session::{ReportHeader, ReportRequest, ReportSession};
use super::report::timeline::{Timeline, build_series_too_long_error};
use super::response::OverflowPolicy;
use super::table::{MAX_EXPORT_ROWS, ResultTable};
use crate::error::{Result, ToolError};
use crate::model::dimension::{DatePart, Dimension, KeyExpr, STATUS};
use crate::model::metric::{Metric, Window};
use crate::query::aggregate::AggregateQuery;
use crate::query::filter::NULL_KEY;
use crate::types::calendar::CalendarUnit;
use crate::types::money::Fixed;
use crate::types::time_range::TimeRange;

const DEFAULT_GROUPING: &str = "month";
const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
/// The length of `[0,0,0,null],`, which bounds the rows that fit in a result.
const MIN_ROW_BYTES: usize = 13;
/// A series that is ranked, and so not returned whole, may have this many rows: ten years of hours.
const MAX_RANKED_ROWS: usize = 90_000;
/// The last columns of each compared time row.
const WINDOW_COLUMNS: [&str; 2] = ["previous_date_from", "previous_date_to"];

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Default month
    #[schemars(extend("x-names" = "groupings"))]
    group_by: Option<String>,
    #[schemars(extend("x-names" = "groupings"))]
    then_by: Option<String>,
    /// Added to orders, revenue and average_order_value
    #[schemars(extend("x-names" = "metrics"))]
    metrics: Option<Vec<String>>,
    /// Ranks the groups, largest first
    #[schemars(extend("x-names" = "metrics"))]
    sort_by: Option<String>,
    /// Of order_value_band
    band_width: Option<f64>,
    #[serde(flatten)]
    options: ReportOptions,
    /// Default 50, at most 500
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    offset: Option<usize>,
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    filters: FilterArguments,
}

#[derive(Serialize)]
pub struct SalesSummary {
    #[serde(flatten)]
    header: ReportHeader,
    #[serde(flatten)]
    table: ResultTable,
    totals: Map<String, Value>,
    units: Map<String, Value>,
    notes: Vec<String>,
    #[serde(skip)]
    is_series: bool,
}

/// The groups of a summary in the order of its rows.
struct SummaryRows<'a> {
    totals: Totals,
    result: ComparedResult,
    ranking: Ranking,
    /// It has no segments unless a dimension is temporal.
    timeline: Timeline<'a>,
    /// The index of the dimension whose groups each have a whole series.
    series_index: Option<usize>,
}

impl SalesSummary {
    /// A time series with its end cut off would read as complete, so it is refused.
    pub fn get_overflow_policy(&self) -> OverflowPolicy {
        if self.is_series { OverflowPolicy::Reject(build_series_too_long_error) } else { OverflowPolicy::Truncate }
    }
}

pub fn summarize_sales(context: &ReportContext, arguments: Arguments) -> Result<SalesSummary> {
    let (model, shop) = (context.model, &context.model.shop);
    let names =
        [arguments.group_by.as_deref().unwrap_or(DEFAULT_GROUPING)].into_iter().chain(arguments.then_by.as_deref());
    if !names.clone().all_unique() {
        return Err(ToolError::from_invalid_argument(
            "then_by",
            "it repeats group_by. Choose another grouping or leave it out.",
        ));
    }
    let groupings: Vec<Dimension> =
        names.map(|name| model.find_dimension(name).ok_or_else(ToolError::new_internal)).try_collect()?;
    let band_width =
        parse_amount("band_width", arguments.band_width)?.unwrap_or_else(|| get_default_band_width(shop.currency));
    if band_width <= Fixed::ZERO {
        return Err(ToolError::from_invalid_argument("band_width", "it must be above 0."));
    }
    let dimensions = groupings.iter().map(|grouping| grouping.to_key(band_width)).collect_vec();
    // Two time buckets share one range index.
    let dimensions = dimensions.into_iter().dedup_by(|a, b| [*a, *b] == [KeyExpr::RangeIndex; 2]).collect_vec();
    let units = groupings.iter().filter_map(|grouping| grouping.get_unit(shop.fiscal_year_start)).collect_vec();
    let metrics =
        resolve_metrics(model, &SUMMARY_METRICS, arguments.metrics.iter().flatten().chain(&arguments.sort_by))?;
    let sort_by = arguments.sort_by.and_then(|name| model.find_metric(&name));
    let request = ReportRequest {
        dates: arguments.dates,
        options: arguments.options,
        filters: arguments.filters.into_filters(model, Some(band_width))?,
        dimensions: &dimensions,
        metrics: &metrics,
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &context.backend.fetch_columns(context.query_context)?, request)?;

    // Cutting a scale such as cohorts or bands would hide its newest or highest end.
    let has_scale = dimensions.iter().any(|&key| is_ordinal(key) && !key.is_temporal());
    let default_limit = if has_scale && sort_by.is_none() { MAX_LIMIT } else { DEFAULT_LIMIT };
    let limit = context.resolve_limit(arguments.limit, default_limit, MAX_LIMIT);
    let page = Page { offset: arguments.offset.unwrap_or(0), limit };
    let SummaryRows { totals, result, mut ranking, timeline, series_index } =
        fetch_rows(&mut session, &dimensions, &units, sort_by, page)?;
    let get_ranges = |group: &Group| {
        let index = timeline.get_segment_index(group.keys);
        Some((*timeline.segments.get(index)?, timeline.windows[index]))
    };
    session.mark_gaps(&mut ranking.groups, &dimensions, Some(&get_ranges));
    add_grouping_notes(&mut session, &groupings, &dimensions, &result);
    add_time_notes(&mut session, &units, &timeline, &ranking.groups);

    let figures = list_figures(&metrics, session.comparison.is_some());
    let share_totals = fetch_totals_of_all_statuses(&mut session, &dimensions)?;
    let mut formatter = FigureFormatter::new(&figures, &totals, shop.currency)
        .with_share_totals(share_totals.as_ref().unwrap_or(&totals));
    let window_columns = if session.comparison.is_some() && !units.is_empty() { &WINDOW_COLUMNS[..] } else { &[] };
    let build_row = |group: &Group| {
        let segment_index = timeline.get_segment_index(group.keys);
        let labels =
            groupings.iter().zip(group.keys).map(|(grouping, key)| match grouping.get_unit(shop.fiscal_year_start) {
                Some(unit) => {
                    unit.format_bucket(unit.get_bucket_index(timeline.segments[segment_index].start.day)).into()
                }
                None => format_key(&*session.backend_session, grouping.to_key(band_width), key),
            });
        let window = timeline.windows.get(segment_index).copied().flatten().map(TimeRange::format_bounds);
        let window = (0..window_columns.len()).map(|index| window.as_ref().map(|bounds| bounds[index].as_str()).into());
        labels
            .chain(formatter.format_row(&result, group, series_index.map_or(0, |index| group.keys[index])))
            .chain(window)
            .collect_vec()
    };
    // Rows before the offset are built too, since running totals include them.
    let rows = ranking.groups.iter().map(build_row).skip(if series_index.is_some() { 0 } else { page.offset });
    let columns =
        groupings.iter().map(|grouping| grouping.name.to_owned()).chain(figures.iter().map(Figure::format_name));
    let columns = columns.chain(window_columns.iter().map(|&name| name.to_owned())).collect();
    Ok(SalesSummary {
        header: session.build_header(),
        table: context.build_table(columns, rows, ranking.truncated)?,
        totals: formatter.format_totals(),
        units: list_units(&metrics),
        notes: session.notes.into_vec(),
        is_series: !timeline.segments.is_empty() && (sort_by.is_none() || series_index.is_some()),
    })
}

fn fetch_rows<'a>(
    session: &mut ReportSession,
    dimensions: &'a [KeyExpr],
    units: &[CalendarUnit],
    sort_by: Option<Metric>,
    page: Page,
) -> Result<SummaryRows<'a>> {
    if !dimensions.iter().any(KeyExpr::is_temporal) {
        let (totals, mut results) = session.fetch_grouped(&[session.build_query(dimensions)])?;
        let result = results.pop().unwrap_or_default();
        let ranking = rank_by_metric(&*session.backend_session, dimensions, &result, sort_by, page);
        return Ok(SummaryRows { totals, result, ranking, timeline: Timeline::default(), series_index: None });
    }
    let series_index = dimensions.iter().position(|dimension| !dimension.is_temporal());
    let (max_rows, rank_rows_by) = (
        (session.context.get_max_result_bytes() / MIN_ROW_BYTES).min(MAX_EXPORT_ROWS),
        sort_by.filter(|_| series_index.is_none()),
    );
    let timeline = Timeline::new(session, dimensions, units, max_rows)?;
    let options =
        SeriesOptions { sort_by, page, max_rows: if rank_rows_by.is_some() { MAX_RANKED_ROWS } else { max_rows } };
    let (totals, result, mut ranking) = fetch_series(session, &timeline, options)?;
    if let Some(metric) = rank_rows_by {
        ranking = rank_by_score(
            &*session.backend_session,
            dimensions,
            ranking.groups,
            page,
            result.build_score_reader(metric.formula, Side::Current),
        );
    }
    Ok(SummaryRows { totals, result, ranking, timeline, series_index })
}

/// Rows by status show every status, so their shares add up to 100% only of these totals.
fn fetch_totals_of_all_statuses(session: &mut ReportSession, dimensions: &[KeyExpr]) -> Result<Option<Totals>> {
    let has_share = session.metrics.iter().any(|metric| metric.window == Some(Window::ShareOfTotal));
    if !has_share || !dimensions.contains(&KeyExpr::Label(STATUS)) {
        return Ok(None);
    }
    session.notes.add("Each row's share is of the value of all statuses.");
    let query = AggregateQuery { dimensions: Vec::new(), ..session.build_query(dimensions) };
    let mut results = session.run_queries(&session.build_both_sides(&query))?;
    Ok(Some(Totals::new(session.take_both_sides(&query, &mut results))))
}

fn add_time_notes(session: &mut ReportSession, units: &[CalendarUnit], timeline: &Timeline, groups: &[Group]) {
    let has_partial_bucket = |unit: &CalendarUnit| {
        let (period, get_bucket) = (session.period, |day| TimeRange::from(unit.get_containing_bucket(day)));
        get_bucket(period.start.day).start != period.start || get_bucket(period.to_days().last).end != period.end
    };
    let windows = TimeRange::merge_all(timeline.windows.iter().flatten().copied());
    for (applies, note) in [
        (units.iter().any(has_partial_bucket), "The first or last time bucket is only partly within the dates."),
        (
            !units.is_empty() && session.comparison.is_some_and(|comparison| windows != [comparison.previous]),
            "Each row is compared with its own dates, so the rows' previous figures need not add up to those in totals.",
        ),
        (
            groups.iter().any(|group| group.comparability != Comparability::Full),
            "A row's change is null where it has no comparison window of the same length within the data.",
        ),
    ] {
        if applies {
            session.notes.add(note);
        }
    }
}

fn add_grouping_notes(
    session: &mut ReportSession,
    groupings: &[Dimension],
    dimensions: &[KeyExpr],
    result: &ComparedResult,
) {
    let current = &result.current;
    for (index, (grouping, &key)) in groupings.iter().zip(dimensions).enumerate() {
        if !grouping.note.is_empty() {
            session.notes.add(grouping.note);
        }
        if key.is_line_level() {
            session
                .notes
                .add(format!("An order counts in each {} that it touches; totals counts it once.", grouping.name));
        } else if key == KeyExpr::DatePart(DatePart::Hour) && current.keys.iter().any(|keys| keys[index] == NULL_KEY) {
            session.notes.add("A null hour holds the orders that have only a date.");
        } else if key == KeyExpr::Label(STATUS) && current.skipped_order_count > 0 {
            session.notes.add(format!(
                "Orders of any status left out of the rows as unreadable: {}.",
                current.skipped_order_count
            ));
        }
    }
}
