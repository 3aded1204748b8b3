//! The `repeat` view: how many customers ordered again, how soon, and for how much.

use std::cmp::Reverse;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::view::{ViewResult, build_cohort_query, get_last_day};
use crate::config::MetricUnit::{Money, Number, Percent};
use crate::error::Result;
use crate::model::dimension::{CATEGORY, CHANNEL, KeyExpr, PRODUCT, PRODUCT_NAME};
use crate::model::measure::ORDER_COUNT_MEASURE;
use crate::query::aggregate::AggregateQuery;
use crate::query::cohort::{CohortQuery, RepeatStatistics};
use crate::tools::report::cells::{
    MIN_SAMPLE_SIZE, NumericColumn, describe_small_samples, format_mean, format_rate, label_values, list_column_names,
    list_column_units,
};
use crate::tools::report::keys::{compare_keys, format_key};
use crate::tools::report::ranking::Page;
use crate::tools::report::session::ReportSession;
use crate::types::money::{Currency, Fixed, compute_median};
use crate::types::time_range::TimeRange;

const COLUMNS: [NumericColumn; 6] = [
    ("customers", Number),
    ("repeat_customers", Number),
    ("repeat_rate", Percent),
    ("third_order_rate", Percent),
    ("median_days_to_second_order", Number),
    ("lifetime_value", Money),
];

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RepeatGrouping {
    #[default]
    Cohort,
    FirstChannel,
    FirstProduct,
    FirstCategory,
}

impl RepeatGrouping {
    /// Returns the dimension of the first orders.
    pub fn to_key(self) -> KeyExpr {
        match self {
            Self::Cohort => KeyExpr::Cohort,
            Self::FirstChannel => KeyExpr::Label(CHANNEL),
            Self::FirstProduct => KeyExpr::Label(PRODUCT),
            Self::FirstCategory => KeyExpr::Label(CATEGORY),
        }
    }

    /// Returns the other dimensions that the session's scope needs.
    pub fn list_lookups(self) -> &'static [KeyExpr] {
        match self {
            Self::FirstProduct => &[KeyExpr::CustomerType, KeyExpr::Label(PRODUCT_NAME), KeyExpr::Label(CATEGORY)],
            _ => &[KeyExpr::CustomerType],
        }
    }
}

pub fn report_repeats(
    session: &mut ReportSession,
    grouping: RepeatGrouping,
    within_days: Option<i32>,
    page: Page,
) -> Result<ViewResult> {
    let (context, key) = (session.context, grouping.to_key());
    let mut query = build_cohort_query(session, session.build_query(&[key]))?;
    match within_days {
        Some(days) => exclude_open_windows(session, &mut query, days)?,
        None => session
            .notes
            .add("Recent customers have had less time to order again. within_days makes groups comparable."),
    }
    let mut groups = session.backend_session.compute_repeats(&query, within_days)?;
    let mut total = RepeatStatistics::default();
    if key.is_line_level() {
        session.notes.add("A customer counts in each group that the first order touches; totals counts each once.");
        query.first_orders.dimensions.clear();
        session.backend_session.compute_repeats(&query, within_days)?.iter().for_each(|(_, group)| total.merge(group));
    } else {
        groups.iter().for_each(|(_, group)| total.merge(group));
    }

    let (backend_session, currency) = (&*session.backend_session, context.model.shop.currency);
    let get_rank = |group: &RepeatStatistics| Reverse((key != KeyExpr::Cohort).then_some(group.customer_count));
    let truncated = groups.len() > page.get_end();
    let end = page.get_end().min(groups.len());
    let shown = groups.iter_mut().k_smallest_relaxed_by(end, |(a_key, a), (b_key, b)| {
        get_rank(a).cmp(&get_rank(b)).then_with(|| compare_keys(backend_session, key, *a_key, *b_key))
    });
    let shown = shown.skip(page.offset).collect_vec();
    if shown.iter().any(|(_, group)| group.customer_count < MIN_SAMPLE_SIZE) {
        session.notes.add(describe_small_samples("customers"));
    }
    let has_names = grouping == RepeatGrouping::FirstProduct;
    let rows = shown.into_iter().map(|(group_key, group)| {
        let name = has_names.then(|| backend_session.describe_product(*group_key)[0].clone().into());
        [format_key(backend_session, key, *group_key)]
            .into_iter()
            .chain(name)
            .chain(format_figures(group, currency))
            .collect()
    });
    let labels = &[grouping.into(), "product_name"][..=usize::from(has_names)];
    Ok(ViewResult {
        table: context.build_table(list_column_names(labels, &COLUMNS), rows, truncated)?,
        totals: label_values(&COLUMNS, format_figures(&mut total, currency)),
        details: within_days.map(|days| ("within_days".to_owned(), days.into())).into_iter().collect::<Map<_, _>>(),
        units: list_column_units(&COLUMNS),
    })
}

/// Leaves out the customers whose window of `days` passes the data's last day, and counts them in a note.
fn exclude_open_windows(session: &mut ReportSession, query: &mut CohortQuery, days: i32) -> Result<()> {
    let (range, last_day) = (session.get_counted_range(), get_last_day(session));
    let end = TimeRange::ALL.start.max((last_day - days + 1).into()).clamp(range.start, range.end);
    let excluded = AggregateQuery {
        dimensions: Vec::new(),
        measures: vec![ORDER_COUNT_MEASURE],
        ranges: vec![TimeRange { start: end, ..range }],
        ..query.first_orders.clone()
    };
    let result = if end < range.end { session.run_queries(&[excluded])?.next() } else { None };
    if let Some(count) = result.iter().flat_map(|result| result.values.iter().flatten()).next() {
        session.notes.add(format!(
            "Customers left out because their {days} days pass the data's last date, {last_day}: {}.",
            count.to_json()
        ));
    }
    query.first_orders.ranges = vec![TimeRange { end, ..range }];
    Ok(())
}

fn format_figures(group: &mut RepeatStatistics, currency: Currency) -> [Value; COLUMNS.len()] {
    let (customer_count, repeat_count) = (group.customer_count, group.days_to_second_order.len());
    let median_days = compute_median(&mut group.days_to_second_order, |days| Fixed::from_count(days.unsigned_abs()));
    [
        customer_count.into(),
        repeat_count.into(),
        format_rate(repeat_count, customer_count),
        format_rate(group.third_order_count, customer_count),
        median_days.map(Fixed::to_json).into(),
        format_mean(group.revenue, customer_count, currency),
    ]
}
