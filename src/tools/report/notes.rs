//! The notes that tell the model what a report's figures alone would not.

use itertools::Itertools;
use rust_decimal::Decimal;

use super::results::{Side, Totals};
use crate::backend::QuerySession;
use crate::config::ShopConfig;
use crate::error::Result;
use crate::model::column::orders;
use crate::model::dimension::{KeyExpr, STATUS};
use crate::model::expr::Expr;
use crate::model::measure::{Aggregation, Measure, ORDER_COUNT_MEASURE, StatusFilter};
use crate::model::metric::Metric;
use crate::query::aggregate::{AggregateQuery, AggregateResult};
use crate::query::filter::{Condition, Filter, Predicate};
use crate::query::labels::LabelDictionary;
use crate::types::calendar::{DateRange, Day, LocalDateTime, SECONDS_PER_DAY};
use crate::types::comparison::Comparison;
use crate::types::money::{Currency, Fixed};
use crate::types::statuses::StatusClass;
use crate::types::text::format_list;
use crate::types::time_range::TimeRange;

pub const UNPRICED_ORDER_COUNT: Measure = ORDER_COUNT_MEASURE.with_statuses(StatusFilter::Unpriced).to_advisory();
const LINELESS_ORDER_COUNT: Measure = ORDER_COUNT_MEASURE.with_statuses(StatusFilter::Lineless).to_advisory();
const COUNTED_REFUNDS: Measure = Measure::new(Aggregation::Sum(&Expr::Column(orders::REFUNDED))).to_advisory();
/// One for each `date_field` that can be blank.
const DATE_PRESENCE: [&Expr; 3] = [
    &Expr::IsPresent(&Expr::Column(orders::SHIPPED_AT)),
    &Expr::IsPresent(&Expr::Column(orders::CANCELLED_AT)),
    &Expr::IsPresent(&Expr::Column(orders::REFUNDED_AT)),
];

/// The orders of one status that the basis leaves out.
pub struct UncountedStatus {
    pub label: Option<String>,
    pub class: StatusClass,
    pub order_count: Fixed,
    pub amount: Fixed,
    pub unpriced_order_count: Fixed,
}

/// Returns the measures that `Notes::add_totals` reads for a report with these `metrics`.
pub fn list_note_measures(metrics: &[Metric]) -> Vec<Measure> {
    let of_caveats = metrics.iter().filter_map(|metric| metric.caveat).flat_map(|(count, _)| count.list_measures());
    [UNPRICED_ORDER_COUNT, LINELESS_ORDER_COUNT, COUNTED_REFUNDS].into_iter().chain(of_caveats).collect()
}

#[derive(Default)]
pub struct Notes(Vec<String>);

impl Notes {
    pub fn into_vec(self) -> Vec<String> {
        self.0
    }

    pub fn add(&mut self, note: impl Into<String>) {
        self.0.push(note.into());
    }

    pub fn add_skipped_orders(&mut self, order_count: u32) {
        if order_count > 0 {
            self.add(format!("Orders left out because they hold unreadable values: {order_count}."));
        }
    }

    /// Says which statuses a filter on `unshipped` took.
    pub fn add_unshipped_statuses(&mut self, statuses: &LabelDictionary, filters: &[Filter], shop: &ShopConfig) {
        let values = filters.iter().filter(|filter| filter.key == KeyExpr::Label(STATUS)).flat_map(|filter| {
            match &filter.condition {
                Condition::OnLabels(Predicate::In(values) | Predicate::NotIn(values)) => &values[..],
                _ => &[],
            }
        });
        let Some(groups) = values.into_iter().find_map(|value| statuses.list_unshipped_statuses(value, shop)) else {
            return;
        };
        let taken = groups.into_iter().filter_map(|group| statuses.get_label(group.into())).sorted().collect_vec();
        let others = statuses.list_labels().into_iter().filter(|status| !taken.contains(status));
        self.add(format!(
            "Statuses taken for unshipped: {}. The others are: {}.",
            format_list(&taken),
            format_list(others)
        ));
    }

    pub fn add_unfinished_period(&mut self, range: TimeRange, comparison: Option<Comparison>, now: LocalDateTime) {
        if range.contains(now) {
            let compared = comparison.map(|it| format!(" {} is compared with {}.", it.current, it.previous));
            let minute = LocalDateTime { second: now.second / 60 * 60, ..now };
            self.add(format!("The period is not over: it is now {minute}.{}", compared.unwrap_or_default()));
        }
    }

    pub fn add_coverage(
        &mut self,
        covered_days: Option<DateRange>,
        range: TimeRange,
        comparison: Option<Comparison>,
        today: Day,
    ) {
        let Some(covered) = covered_days else { return self.add("The database has no orders.") };
        for (name, range) in [("period", Some(range)), ("comparison period", comparison.map(|it| it.previous))] {
            let extent = match range.map(TimeRange::to_days) {
                Some(days) if days.intersect(covered).count_days() == 0 => "lies",
                Some(days) if days.first < covered.first || days.last.min(today - 1) > covered.last => "lies partly",
                _ => continue,
            };
            self.add(format!("The {name} {extent} outside the data, which covers {covered}."));
        }
        let lengths = comparison.map(|it| [it.current, it.previous].map(TimeRange::count_seconds));
        if let Some(lengths) = lengths.filter(|[current, previous]| current != previous) {
            let [current, previous] =
                lengths.map(|seconds| (seconds as f64 / SECONDS_PER_DAY as f64 * 100.0).round() / 100.0);
            self.add(format!("The period has {current} days, and the comparison period {previous}."));
        }
    }

    pub fn add_history_start(
        &mut self,
        covered_days: Option<DateRange>,
        range: TimeRange,
        comparison: Option<Comparison>,
    ) {
        let start = comparison.map_or(range.start, |it| it.previous.start.min(range.start));
        if let Some(covered) = covered_days.filter(|covered| start.day < covered.first.subtract_months(-1)) {
            self.add(format!(
                "The order history starts on {}, so customers who had bought before then count as new.",
                covered.first
            ));
        }
    }

    /// Counts the orders that were placed in the range of `base_query` and are blank in its date column.
    pub fn add_orders_without_date(
        &mut self,
        session: &mut dyn QuerySession,
        base_query: &AggregateQuery,
        counts_all_statuses: bool,
    ) -> Result<()> {
        let column = base_query.date_column;
        let Some(has_date) = DATE_PRESENCE.into_iter().find(|input| input.list_columns() == [column]) else {
            return Ok(());
        };
        let statuses = if counts_all_statuses { StatusFilter::Placed } else { StatusFilter::Counted };
        let measures = [ORDER_COUNT_MEASURE, Measure::new(Aggregation::Sum(has_date))]
            .map(|measure| measure.with_statuses(statuses).to_advisory());
        let query = AggregateQuery {
            measures: measures.into(),
            date_column: orders::ORDERED_AT,
            skip_unreadable: true,
            ..base_query.clone()
        };
        for result in session.run_aggregates(&[query])?.iter().filter(|result| !result.keys.is_empty()) {
            self.add_count(
                (result.values[0][0] - result.values[1][0]).to_decimal(),
                &format!("of the orders placed in the period have no {}, and are left out.", column.name),
            );
        }
        Ok(())
    }

    pub fn add_totals(
        &mut self,
        totals: &Totals,
        metrics: &[Metric],
        uncounted: &[UncountedStatus],
        currency: Currency,
    ) {
        let get_value = |measure| totals.get_value(measure, Side::Current);
        self.add_skipped_orders(totals.result.current.skipped_order_count + totals.result.previous.skipped_order_count);
        for (count, text) in metrics.iter().filter_map(|metric| metric.caveat).unique_by(|&(_, text)| text) {
            self.add_count(
                totals.result.evaluate_formula(count, &totals.group, Side::Current).unwrap_or_default(),
                text,
            );
        }
        let unpriced_count =
            get_value(&UNPRICED_ORDER_COUNT) + uncounted.iter().map(|status| status.unpriced_order_count).sum();
        self.add_count(unpriced_count.to_decimal(), "of the open orders have no price yet, and are not counted.");
        self.add_count(
            get_value(&LINELESS_ORDER_COUNT).to_decimal(),
            "of the counted orders have no lines, so their value is taken as 0.",
        );
        if totals.result.measures.contains(&COUNTED_REFUNDS) && get_value(&COUNTED_REFUNDS) != Fixed::ZERO {
            self.add(format!(
                "Refunded on counted orders, and not deducted from revenue: {}.",
                currency.format_amount(get_value(&COUNTED_REFUNDS))
            ));
        }
    }

    pub fn add_uncounted_statuses(
        &mut self,
        statuses: &[UncountedStatus],
        skipped_order_count: u32,
        currency: Currency,
    ) {
        let statuses = statuses
            .iter()
            .filter(|status| status.order_count > Fixed::ZERO)
            .map(|status| (status.label.as_deref().unwrap_or("no status"), status));
        let amounts = statuses.clone().map(|(label, status)| {
            format!("{label} {} (orders: {})", currency.format_amount(status.amount), status.order_count.to_json())
        });
        let unreadable =
            (skipped_order_count > 0).then(|| format!("an unreadable value (orders: {skipped_order_count})"));
        let amounts = amounts.sorted().chain(unreadable).collect_vec();
        if !amounts.is_empty() {
            self.add(format!("Not in revenue because of its status: {}.", format_list(amounts)));
        }
        let unclassified =
            statuses.filter(|(_, status)| status.class.is_empty()).map(|(label, _)| label).sorted().collect_vec();
        if !unclassified.is_empty() {
            self.add(format!(
                "In none of shop.revenue_statuses, open_statuses, cancelled_statuses and returned_statuses, so counted on \
                 neither basis: {}.",
format_list(unclassified)
));
        }
    }

    /// `remainder` counts the orders of the period that are after the compared part.
    pub fn add_future_orders(&mut self, remainder: &AggregateResult) {
        if let Some(order_count) = remainder.values.iter().flatten().find(|&&count| count > Fixed::ZERO) {
            self.add(format!(
                "Orders of the period that are after the compared part, and left out: {}.",
                order_count.to_json()
            ));
        }
    }

    fn add_count(&mut self, count: Decimal, text: &str) {
        if count > Decimal::ZERO {
            self.add(format!("{} {text}", count.normalize()));
        }
    }
}
