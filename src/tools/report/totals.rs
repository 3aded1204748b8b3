//! Fetches a report's totals, and checks what its basis leaves out.

use itertools::Itertools;

use super::notes::{UNPRICED_ORDER_COUNT, UncountedStatus, list_note_measures};
use super::results::{Comparability, ComparedResult, Side, Totals};
use super::session::ReportSession;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::dimension::{KeyExpr, STATUS};
use crate::model::measure::{ORDER_COUNT_MEASURE, REVENUE_MEASURE};
use crate::query::aggregate::{AggregateQuery, AggregateResult, CountedStatuses};
use crate::types::calendar::{LocalDateTime, SECONDS_PER_DAY};
use crate::types::money::Fixed;
use crate::types::statuses::{Basis, StatusClass};
use crate::types::time_range::TimeRange;

/// Open orders this recent are still being processed; older ones may never complete.
const RECENT_DAYS: i32 = 14;
/// Above this share of the ordered revenue, leaving recent open orders out would read as a fall in sales.
const MAX_OPEN_PERCENT: i128 = 10;
/// Days before the first order are taken for missing data if the shop's usual rate would put this many orders there.
const MIN_MISSING_ORDERS: i64 = 10;

impl ReportSession<'_> {
    /// Returns the totals and the result of each of `other_queries`, and adds notes on what the totals leave out. The
    /// backend gets all queries at once, so that it can share work among them.
    pub fn fetch_totals(
        &mut self,
        other_queries: Vec<AggregateQuery>,
    ) -> Result<(Totals, std::vec::IntoIter<AggregateResult>)> {
        let available = &self.backend_session.get_metadata().columns;
        let mut query = self.build_query(&[]);
        query.measures = query.measures.into_iter().chain([ORDER_COUNT_MEASURE, REVENUE_MEASURE]).unique().collect();
        let mut queries = self.build_both_sides(&query);
        let note_measures = list_note_measures(&self.metrics)
            .into_iter()
            .filter(|measure| !measure.is_advisory || measure.find_missing_column(available).is_none());
        query.measures = query.measures.into_iter().chain(note_measures).unique().collect();
        // Only the current side has notes.
        queries.last_mut().into_iter().for_each(|current| current.measures.clone_from(&query.measures));

        let uses_basis = query.counted == CountedStatuses::OnBasis;
        let remainder =
            Some(TimeRange { start: self.get_counted_range().end, ..self.period }).filter(|range| !range.is_empty());
        queries.extend(uses_basis.then(|| self.build_uncounted_query(self.get_counted_range())));
        queries.extend(remainder.map(|range| AggregateQuery {
            ranges: vec![range],
            measures: vec![ORDER_COUNT_MEASURE],
            skip_unreadable: true,
            ..query.clone()
        }));
        queries.extend(other_queries);
        let mut results = self.run_queries(&queries)?;
        let mut totals = Totals::new(self.take_both_sides(&query, &mut results));
        let [uncounted, remainder] = [uses_basis, remainder.is_some()]
            .map(|is_queried| is_queried.then(|| results.next()).flatten().unwrap_or_default());
        totals.group.comparability = self.get_comparability(&totals);
        self.mark_gaps(std::slice::from_mut(&mut totals.group), &[], None);

        let (shop, statuses) = (&self.context.model.shop, self.list_uncounted_statuses(&uncounted));
        if uses_basis && query.basis == Basis::Completed {
            self.check_recent_open_orders(totals.get_value(&REVENUE_MEASURE, Side::Current), &statuses)?;
            self.backend_session.get_metadata().check_counted_status(shop, Basis::Completed)?;
        }
        self.notes.add_totals(&totals, &self.metrics, &statuses, shop.currency);
        self.notes.add_uncounted_statuses(&statuses, uncounted.skipped_order_count, shop.currency);
        self.notes.add_future_orders(&remainder);
        Ok((totals, results))
    }

    /// Returns the totals, and both sides of each of `queries`.
    pub fn fetch_grouped(&mut self, queries: &[AggregateQuery]) -> Result<(Totals, Vec<ComparedResult>)> {
        let (totals, mut results) =
            self.fetch_totals(queries.iter().flat_map(|query| self.build_both_sides(query)).collect())?;
        Ok((totals, queries.iter().map(|query| self.take_both_sides(query, &mut results)).collect()))
    }

    /// Returns whether `range` starts so long before the first order that its figures are plainly incomplete.
    pub fn precedes_data(&self, totals: &Totals, range: TimeRange) -> bool {
        let (Some(covered), Some(comparison)) = (self.covered_days, self.comparison) else { return false };
        let missing_seconds = TimeRange { end: range.end.min(covered.first.into()), ..range }.count_seconds();
        let observed_seconds: i64 = [comparison.current, comparison.previous]
            .map(|side| side.intersect(covered.into()).count_seconds())
            .iter()
            .sum();
        let count_orders = |side| totals.get_count(&ORDER_COUNT_MEASURE, side);
        missing_seconds > 0
            && missing_seconds.max(SECONDS_PER_DAY) * (count_orders(Side::Current) + count_orders(Side::Previous))
                >= MIN_MISSING_ORDERS * observed_seconds.max(1)
    }

    fn get_comparability(&self, totals: &Totals) -> Comparability {
        let is_future = |range: TimeRange| {
            range.start > self.context.now && self.covered_days.is_none_or(|covered| covered.last < range.start.day)
        };
        let mut ranges = self.comparison.iter().flat_map(|comparison| [comparison.current, comparison.previous]);
        match ranges.any(|range| self.precedes_data(totals, range) || is_future(range)) {
            true => Comparability::NoPercentage,
            false => Comparability::Full,
        }
    }

    fn build_uncounted_query(&self, range: TimeRange) -> AggregateQuery {
        AggregateQuery {
            ranges: vec![range],
            counted: CountedStatuses::OffBasis,
            measures: vec![ORDER_COUNT_MEASURE, REVENUE_MEASURE, UNPRICED_ORDER_COUNT],
            skip_unreadable: true,
            ..self.build_query(&[KeyExpr::Label(STATUS)])
        }
    }

    /// Decodes the result of `build_uncounted_query`.
    fn list_uncounted_statuses(&self, result: &AggregateResult) -> Vec<UncountedStatus> {
        let decode_group = |(index, &[key, _]): (usize, &[i64; 2])| {
            let label = self.backend_session.get_dictionary(STATUS).get_label(key).map(String::from);
            let class =
                self.backend_session.get_metadata().columns.classify_status(&self.context.model.shop, label.as_deref());
            let [order_count, amount, unpriced_order_count] =
                std::array::from_fn(|measure| result.values[measure][index]);
            UncountedStatus { label, class, order_count, amount, unpriced_order_count }
        };
        result.keys.iter().enumerate().map(decode_group).collect()
    }

    /// Fails if nobody chose the `completed` basis, and recent orders that have not shipped make it misleading.
    fn check_recent_open_orders(&mut self, completed_revenue: Fixed, uncounted: &[UncountedStatus]) -> Result<()> {
        let sum_open = |statuses: &[UncountedStatus]| {
            statuses.iter().filter(|status| status.class.contains(StatusClass::OPEN)).map(|status| status.amount).sum()
        };
        let open_revenue = sum_open(uncounted);
        let is_large = |part: Fixed| {
            part > Fixed::ZERO && part.exceeds_percent_of(completed_revenue + open_revenue, MAX_OPEN_PERCENT)
        };
        let recent =
            TimeRange { start: LocalDateTime::from(self.context.now.day - (RECENT_DAYS - 1)), ..TimeRange::ALL }
                .intersect(self.get_counted_range());
        if !self.is_basis_implicit || recent.is_empty() || !is_large(open_revenue) {
            return Ok(());
        }
        let recent_result = self.run_queries(&[self.build_uncounted_query(recent)])?.next().unwrap_or_default();
        if !is_large(sum_open(&self.list_uncounted_statuses(&recent_result))) {
            return Ok(());
        }
        let currency = self.context.model.shop.currency;
        let [completed, ordered] = [completed_revenue, completed_revenue + open_revenue]
            .map(|amount| format!("{} {}", currency.format_amount(amount), currency.code()));
        Err(ToolError::new(
            ErrorCode::BasisRequired,
            format!(
                "Many recent orders are still open, so revenue depends on `basis`: {ordered} with \"ordered\" (受注ベース, as \
                 shop admin screens count) and {completed} with \"completed\". Call again with `basis`; the operator can set \
                 a default in shop.basis."
            ),
        ))
    }
}
