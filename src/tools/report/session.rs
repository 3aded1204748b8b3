//! One report's session on the backend: its ranges of time, its filters and the orders that it counts.

use itertools::Itertools;
use serde::Serialize;

use super::arguments::{DateArguments, ReportOptions};
use super::availability::{check_keys, check_metric};
use super::coverage::{MissingData, ReportCoverage};
use super::filters::selects_statuses;
use super::notes::{Notes, list_note_measures};
use super::results::{ComparedResult, Group};
use super::time_coverage::{check_hour_filters, check_open_bounds, fetch_covered_days, fit_to_date_only_orders};
use crate::backend::QuerySession;
use crate::error::{Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::column::orders;
use crate::model::dimension::{CHANNEL, DatePart, KeyExpr, STATUS};
use crate::model::measure::Measure;
use crate::model::metric::Metric;
use crate::query::aggregate::{AggregateQuery, AggregateResult, CountedStatuses};
use crate::query::filter::Filter;
use crate::query::scope::QueryScope;
use crate::tools::context::ReportContext;
use crate::types::calendar::DateRange;
use crate::types::comparison::Comparison;
use crate::types::statuses::Basis;
use crate::types::time_range::TimeRange;

/// The fields that every report starts with.
#[derive(Serialize)]
pub struct ReportHeader {
    date_from: String,
    date_to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    date_field: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_date_from: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_date_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    basis: Option<Basis>,
    currency: &'static str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing_data: Vec<MissingData>,
}

/// The range of a row, and that of its comparison if it has one.
pub type RowRanges = (TimeRange, Option<TimeRange>);

/// Returns the ranges of a group, if it is a time row.
type GetRowRanges<'a> = dyn Fn(&Group) -> Option<RowRanges> + 'a;

/// What a report asks for.
#[derive(Default)]
pub struct ReportRequest<'a> {
    pub dates: DateArguments,
    pub options: ReportOptions,
    pub filters: Vec<Filter>,
    /// The dimensions that `metrics` are grouped by.
    pub dimensions: &'a [KeyExpr],
    pub metrics: &'a [Metric],
    /// Further dimensions that the report groups revenue by, or looks labels up in.
    pub extra_dimensions: &'a [KeyExpr],
    /// Further filters, on labels among `dimensions`, that only some of the queries have.
    pub extra_filters: &'a [Filter],
    /// Further times that the report reads.
    pub extra_range: Option<TimeRange>,
    pub lists_orders: bool,
}

pub struct ReportSession<'a> {
    pub context: &'a ReportContext<'a>,
    pub backend_session: Box<dyn QuerySession + 'a>,
    /// The requested period, with the data's bounds for any that the call left open.
    pub period: TimeRange,
    pub comparison: Option<Comparison>,
    /// The first and last day of the data in the date column, or `None` if there are no orders.
    pub covered_days: Option<DateRange>,
    /// The query for the current side's totals, from which all others are derived.
    pub base_query: AggregateQuery,
    pub metrics: Vec<Metric>,
    /// Whether neither the call nor the config says which statuses count.
    pub is_basis_implicit: bool,
    pub lists_orders: bool,
    pub notes: Notes,
    coverage: ReportCoverage,
    /// Times outside the period and its comparison whose gaps the header lists too.
    extra_gap_range: Option<TimeRange>,
}

impl<'a> ReportSession<'a> {
    /// Validates `request` against the `available` columns, and opens a session for it.
    pub fn open(context: &'a ReportContext, available: &AvailableColumns, request: ReportRequest) -> Result<Self> {
        let ReportRequest { dates, options, filters, dimensions, metrics, lists_orders, .. } = &request;
        let (shop, date_column) = (&context.model.shop, dates.get_date_column());
        let ([start, end], baseline) = (dates.parse_bounds(context)?, options.parse_baseline(context)?);
        if baseline.is_some() && start.and(end).is_none() {
            return Err(ToolError::from_invalid_argument(
                "compare",
                "it needs a period, or both date_from and date_to.",
            ));
        }
        check_keys(available, date_column, dimensions, filters)?;
        metrics.iter().try_for_each(|metric| check_metric(available, metric, date_column, dimensions, filters))?;

        let requested =
            TimeRange { start: start.unwrap_or(TimeRange::ALL.start), end: end.unwrap_or(TimeRange::ALL.end) };
        let comparison = baseline.map(|baseline| Comparison::new(requested, baseline, context.now.to_minute_end()));
        let has_dates = start.or(end).is_some();
        let ranges = has_dates.then_some(requested).into_iter().chain(comparison.map(|it| it.get_extent()));
        let ranges = TimeRange::merge_all(ranges.chain(request.extra_range.filter(|_| has_dates)));
        let mut scope = build_scope(&request, ranges.into_iter());
        let mut coverage = ReportCoverage::default();
        if available.is_imported {
            scope.dimensions.push(KeyExpr::Label(CHANNEL));
            let sides = [requested].into_iter().chain(comparison.map(|it| it.previous));
            let days = sides
                .map(|range| if date_column == orders::ORDERED_AT { range } else { TimeRange::ALL }.to_days())
                .collect();
            coverage =
                ReportCoverage::new(context.backend.fetch_provenance(context.query_context)?, filters, days, shop);
        }
        let mut backend_session = context.backend.open_session(&scope, context.query_context)?;
        let counts_all_statuses = selects_statuses(filters) || !available.has(orders::STATUS);
        if !lists_orders && !counts_all_statuses {
            backend_session.get_metadata().check_counted_status(shop, Basis::Ordered)?;
        }
        let mut base_query = AggregateQuery {
            dimensions: Vec::new(),
            measures: list_measures(metrics),
            filters: filters.clone(),
            ranges: Vec::new(),
            date_column,
            counted: if counts_all_statuses { CountedStatuses::All } else { CountedStatuses::OnBasis },
            basis: options.basis.unwrap_or_else(|| available.get_default_basis(shop)),
            skip_unreadable: shop.skip_unreadable,
        };

        let covered_days = fetch_covered_days(&mut *backend_session, &base_query)?;
        let covered =
            TimeRange::from(covered_days.unwrap_or(DateRange { first: context.now.day, last: context.now.day }));
        let start = start.unwrap_or(covered.start.min(requested.to_days().last.into()));
        let period = TimeRange { start, end: end.unwrap_or(covered.end.max((start.day + 1).into())) };
        check_open_bounds(&mut *backend_session, &base_query, requested, period, *lists_orders)?;
        let comparison = fit_to_date_only_orders(&mut *backend_session, &base_query, period, comparison, context.now)?;
        check_hour_filters(&mut *backend_session, &base_query, period, comparison)?;
        base_query.ranges = vec![comparison.map_or(period, |comparison| comparison.current)];

        let mut notes = Notes::default();
        if let Some(caveat) = backend_session.get_caveat() {
            notes.add(caveat);
        }
        notes.add_unshipped_statuses(backend_session.get_dictionary(STATUS), filters, shop);
        if has_dates {
            notes.add_unfinished_period(period, comparison, context.now);
        }
        notes.add_coverage(covered_days, period, comparison, context.now.day);
        if scope.needs_history() {
            notes.add_history_start(covered_days, period, comparison);
        }
        notes.add_orders_without_date(&mut *backend_session, &base_query, *lists_orders)?;
        coverage.find_gaps(period, comparison, context.now.day);
        coverage.add_notes(&mut notes, metrics, shop);
        let is_basis_implicit = options.basis.or(shop.basis).is_none() && !shop.revenue_statuses.is_configured;
        Ok(Self {
            context,
            backend_session,
            period,
            comparison,
            covered_days,
            base_query,
            metrics: metrics.to_vec(),
            is_basis_implicit,
            lists_orders: *lists_orders,
            notes,
            coverage,
            extra_gap_range: None,
        })
    }

    /// Returns the part of the period that is counted: all of it, or what has elapsed if it is compared.
    pub fn get_counted_range(&self) -> TimeRange {
        self.base_query.ranges[0]
    }

    /// Returns the query for the current side, grouped by `dimensions`. A grouping by status shows every status.
    pub fn build_query(&self, dimensions: &[KeyExpr]) -> AggregateQuery {
        let counted =
            if dimensions.contains(&KeyExpr::Label(STATUS)) { CountedStatuses::All } else { self.base_query.counted };
        AggregateQuery { dimensions: dimensions.to_vec(), counted, ..self.base_query.clone() }
    }

    /// Returns `query` for the comparison window, if there is one, followed by `query` itself.
    pub fn build_both_sides(&self, query: &AggregateQuery) -> Vec<AggregateQuery> {
        let previous =
            self.comparison.map(|comparison| AggregateQuery { ranges: vec![comparison.previous], ..query.clone() });
        previous.into_iter().chain([query.clone()]).collect()
    }

    /// Takes the results of `build_both_sides(query)` from the front of `results`.
    pub fn take_both_sides(
        &self,
        query: &AggregateQuery,
        results: &mut impl Iterator<Item = AggregateResult>,
    ) -> ComparedResult {
        let previous = self.comparison.and_then(|_| results.next()).unwrap_or_default();
        ComparedResult { measures: query.measures.clone(), previous, current: results.next().unwrap_or_default() }
    }

    pub fn run_queries(&mut self, queries: &[AggregateQuery]) -> Result<std::vec::IntoIter<AggregateResult>> {
        self.context.query_context.check()?;
        Ok(self.coverage.run_scoped_queries(&mut *self.backend_session, queries)?.into_iter())
    }

    /// Marks the figures of `groups`, which are grouped by `dimensions`, that missing days make unknown. `get_ranges` gives
    /// a time row's own range and comparison window.
    pub fn mark_gaps(&self, groups: &mut [Group], dimensions: &[KeyExpr], get_ranges: Option<&GetRowRanges<'_>>) {
        let channel_index = dimensions.iter().position(|&key| key == KeyExpr::Label(CHANNEL));
        for group in groups.iter_mut().take_while(|_| self.coverage.has_gaps()) {
            let ranges = get_ranges.and_then(|get_ranges| get_ranges(group));
            let (current, previous) =
                ranges.unwrap_or((self.get_counted_range(), self.comparison.map(|it| it.previous)));
            let channel = channel_index
                .and_then(|index| self.backend_session.get_dictionary(CHANNEL).get_label(group.keys[index]));
            self.coverage.mark_gaps(group, channel.as_deref(), current, previous);
        }
    }

    /// Returns the first and last of `days` that the exports miss.
    pub fn find_gap_days(&self, days: DateRange) -> Option<DateRange> {
        self.coverage.find_gap_days(days)
    }

    /// Makes the header list the gaps in `range` too.
    pub fn extend_reported_gaps(&mut self, range: TimeRange) {
        self.extra_gap_range = Some(range);
    }

    pub fn is_imported(&self) -> bool {
        self.backend_session.get_metadata().columns.is_imported
    }

    pub fn build_header(&self) -> ReportHeader {
        let [date_from, date_to] = self.period.format_bounds();
        let previous_bounds = self.comparison.map(|comparison| comparison.previous.format_bounds());
        let (previous_date_from, previous_date_to) = previous_bounds.map(<(_, _)>::from).unzip();
        let date_column = self.base_query.date_column;
        ReportHeader {
            date_from,
            date_to,
            date_field: (date_column != orders::ORDERED_AT).then_some(date_column.name),
            previous_date_from,
            previous_date_to,
            basis: (!self.lists_orders).then_some(self.base_query.basis),
            currency: self.context.model.shop.currency.code(),
            missing_data: self.coverage.list_missing_data(
                &[self.period]
                    .into_iter()
                    .chain(self.comparison.map(|it| it.previous))
                    .chain(self.extra_gap_range)
                    .collect_vec(),
            ),
        }
    }
}

/// Returns the distinct measures that `metrics` are computed from.
pub fn list_measures(metrics: &[Metric]) -> Vec<Measure> {
    metrics.iter().flat_map(|metric| metric.formula.list_measures()).unique().collect()
}

fn build_scope(request: &ReportRequest, ranges: impl Iterator<Item = TimeRange>) -> QueryScope {
    let date_column = request.dates.get_date_column();
    // `check_hour_filters` runs a query without the filters on the hour, and `fetch_covered_days` one without any.
    let is_in_every_query =
        |filter: &Filter| date_column == orders::ORDERED_AT && filter.key != KeyExpr::DatePart(DatePart::Hour);
    let (filters, other_filters): (Vec<_>, Vec<_>) = request.filters.iter().cloned().partition(is_in_every_query);
    let note_measures = list_note_measures(request.metrics).into_iter().filter(|_| !request.lists_orders);
    QueryScope {
        extra_filters: request.extra_filters.to_vec(),
        // `fetch_covered_days` searches all times of any other date column.
        ranges: ranges.chain((date_column != orders::ORDERED_AT).then_some(TimeRange::ALL)).collect(),
        date_column,
        filters,
        dimensions: request
            .dimensions
            .iter()
            .chain(request.extra_dimensions)
            .copied()
            .chain(other_filters.iter().map(|filter| filter.key))
            .collect(),
        measures: list_measures(request.metrics).into_iter().chain(note_measures).collect(),
        lists_orders: request.lists_orders,
    }
}
