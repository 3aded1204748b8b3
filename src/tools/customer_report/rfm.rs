//! The `rfm` and `list` views: each customer's recency, frequency and monetary value.

use std::cmp::Reverse;

use itertools::{Itertools, iproduct, izip};
use rust_decimal::Decimal;
use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::segments::{MAX_SCORE, Quintiles, Segment};
use super::view::{ViewResult, check_customers_known};
use crate::config::MetricUnit::{Money, Number};
use crate::error::Result;
use crate::model::dimension::{CUSTOMER, KeyExpr};
use crate::model::measure::{FIRST_DAY_MEASURE, LAST_DAY_MEASURE, ORDER_COUNT_MEASURE, REVENUE_MEASURE};
use crate::query::aggregate::AggregateQuery;
use crate::query::filter::{GroupKey, NULL_KEY};
use crate::tools::report::cells::{NumericColumn, format_rate, label_values, list_column_names, list_column_units};
use crate::tools::report::keys::{compare_keys, format_key};
use crate::tools::report::ranking::Page;
use crate::tools::report::session::ReportSession;
use crate::tools::table::ResultTable;
use crate::types::calendar::Day;
use crate::types::money::{Currency, Fixed, format_decimal};

const SUM_COLUMNS: [NumericColumn; 4] =
    [("customers", Number), ("orders", Number), ("revenue", Money), ("days_between_orders", Number)];
const LIST_COLUMNS: [NumericColumn; 3] = [("recency_days", Number), ("orders", Number), ("revenue", Money)];
const GRID_COLUMNS: [&str; 4] = ["recency_score", "value_score", "segment", "customers"];
const KEY: KeyExpr = KeyExpr::Label(CUSTOMER);
/// Below either of these, a segment's name says little about the customers in it.
const MIN_CUSTOMERS: usize = 50;
const MIN_DAYS: i32 = 180;

/// Which customers a list has.
pub struct CustomerFilter {
    pub segment: Option<Segment>,
    pub min_recency_days: Option<i32>,
    pub min_orders: Option<u32>,
}

struct Customer {
    key: GroupKey,
    recency_days: i32,
    /// From the first order to the last.
    active_days: i32,
    order_count: u32,
    revenue: Fixed,
}

/// The customers of a report, and the thresholds of their scores if there are any customers.
struct ScoredCustomers {
    customers: Vec<Customer>,
    thresholds: Option<Thresholds>,
    as_of: Day,
}

struct Thresholds {
    recency: Quintiles<Reverse<i32>>,
    frequency: Quintiles<u32>,
    monetary: Quintiles<Fixed>,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    customer_count: u32,
    active_days: i64,
    order_count: u32,
    revenue: Fixed,
}

pub fn report_segments(session: &mut ReportSession) -> Result<ViewResult> {
    let (context, scored) = (session.context, fetch_customers(session)?);
    let (mut grid, mut by_segment) = ([[0_u32; MAX_SCORE]; MAX_SCORE], [Sums::default(); Segment::VARIANTS.len()]);
    let (mut total, currency) = (Sums::default(), context.model.shop.currency);
    for (customer, [recency_score, value_score]) in scored.iter_scores() {
        grid[recency_score - 1][value_score - 1] += 1;
        by_segment[Segment::from_scores(recency_score, value_score) as usize].add_customer(customer);
        total.add_customer(customer);
    }
    let segments = Segment::VARIANTS.iter().zip(by_segment).filter(|(_, sums)| sums.customer_count > 0);
    let rows =
        segments.map(|(&segment, sums)| [format_segment(segment)].into_iter().chain(sums.format(currency)).collect());
    let cells = iproduct!((1..=MAX_SCORE).rev(), 1..=MAX_SCORE).map(|(recency, value)| {
        vec![
            recency.into(),
            value.into(),
            format_segment(Segment::from_scores(recency, value)),
            grid[recency - 1][value - 1].into(),
        ]
    });
    let mut details = scored.format_details(currency);
    details.insert("top_decile".to_owned(), describe_top_decile(&scored.customers, total.revenue, currency));
    details.insert("grid".to_owned(), json!(ResultTable::from_rows(&GRID_COLUMNS, cells.collect())));
    Ok(ViewResult {
        table: context.build_table(list_column_names(&["segment"], &SUM_COLUMNS), rows, false)?,
        totals: label_values(&SUM_COLUMNS, total.format(currency)),
        details,
        units: list_column_units(&SUM_COLUMNS),
    })
}

/// Lists the customers who pass `filter`, by revenue, descending. Scores are among all customers.
pub fn list_customers(session: &mut ReportSession, filter: CustomerFilter, page: Page) -> Result<ViewResult> {
    let (context, scored, mut total) = (session.context, fetch_customers(session)?, Sums::default());
    let (backend_session, currency) = (&*session.backend_session, context.model.shop.currency);
    let matches = scored
        .iter_scores()
        .map(|(customer, [recency, value])| (customer, Segment::from_scores(recency, value)))
        .filter(|&(customer, segment)| {
            filter.segment.is_none_or(|it| it == segment)
                && Some(customer.recency_days) >= filter.min_recency_days
                && Some(customer.order_count) >= filter.min_orders
        })
        .inspect(|(customer, _)| total.add_customer(customer));
    // With a count of 0, nothing would be consumed.
    let top = matches.k_smallest_relaxed_by(page.get_end().min(scored.customers.len() + 1), |(a, _), (b, _)| {
        b.revenue.cmp(&a.revenue).then_with(|| compare_keys(backend_session, KEY, a.key, b.key))
    });
    let rows = top.skip(page.offset).map(|(customer, segment)| {
        let figures =
            [customer.recency_days.into(), customer.order_count.into(), currency.format_amount(customer.revenue)];
        [format_key(backend_session, KEY, customer.key)]
            .into_iter()
            .chain(figures)
            .chain([format_segment(segment)])
            .collect()
    });
    let mut columns = list_column_names(&["customer_id"], &LIST_COLUMNS);
    columns.push("segment".to_owned());
    let mut details = scored.format_details(currency);
    details.insert("total_count".to_owned(), total.customer_count.into());
    Ok(ViewResult {
        table: context.build_table(columns, rows, total.customer_count as usize > page.get_end())?,
        totals: label_values(&SUM_COLUMNS, total.format(currency)),
        details,
        units: list_column_units(&[&SUM_COLUMNS[..], &LIST_COLUMNS].concat()),
    })
}

fn fetch_customers(session: &mut ReportSession) -> Result<ScoredCustomers> {
    let measures = vec![FIRST_DAY_MEASURE, LAST_DAY_MEASURE, ORDER_COUNT_MEASURE, REVENUE_MEASURE];
    let (totals, mut results) =
        session.fetch_totals(vec![AggregateQuery { measures, ..session.build_query(&[KEY]) }])?;
    check_customers_known(&totals)?;
    let (result, days) = (results.next().unwrap_or_default(), session.period.to_days());
    // Nobody has stayed away on days that are still to come.
    let today = session.context.now.day;
    let as_of = days.last.min(session.covered_days.map_or(today, |covered| covered.last.max(today)));
    let get_values = |index: usize| result.values.get(index).into_iter().flatten();
    let to_integer = |number: &Fixed| number.to_integer().unwrap_or_default() as i32;
    let customers = izip!(&result.keys, get_values(0), get_values(1), get_values(2), get_values(3))
        .filter(|(keys, ..)| keys[0] != NULL_KEY)
        .map(|(keys, first_day, last_day, order_count, &revenue)| Customer {
            key: keys[0],
            recency_days: as_of - (Day::EPOCH + to_integer(last_day)),
            active_days: to_integer(last_day) - to_integer(first_day),
            order_count: to_integer(order_count).cast_unsigned(),
            revenue,
        })
        .collect_vec();
    if !customers.is_empty() && (customers.len() < MIN_CUSTOMERS || days.count_days() < MIN_DAYS) {
        session.notes.add(format!(
            "Scores rank these {} customers against each other over {} days, which is too little for the segments' names to hold.",
            customers.len(),
            days.count_days()
        ));
    }
    Ok(ScoredCustomers { thresholds: Thresholds::new(&customers), customers, as_of })
}

/// Returns the tenth of `customers` with the highest revenue, rounded up, and its share of `total_revenue`.
fn describe_top_decile(customers: &[Customer], total_revenue: Fixed, currency: Currency) -> Value {
    let mut revenues = customers.iter().map(|it| Reverse(it.revenue)).collect_vec();
    let count = revenues.len().div_ceil(10);
    let Some(last_index) = count.checked_sub(1) else { return Value::Null };
    revenues.select_nth_unstable(last_index);
    let revenue: Fixed = revenues[..count].iter().map(|it| it.0).sum();
    json!({
        "customers": count,
        "revenue": currency.format_amount(revenue),
        "revenue_share_percent": format_rate(revenue.to_decimal(), total_revenue.to_decimal()),
    })
}

fn format_segment(segment: Segment) -> Value {
    <&str>::from(segment).into()
}

impl Thresholds {
    fn new(customers: &[Customer]) -> Option<Self> {
        Some(Self {
            recency: Quintiles::new(customers.iter().map(|it| Reverse(it.recency_days)).collect())?,
            frequency: Quintiles::new(customers.iter().map(|it| it.order_count).collect())?,
            monetary: Quintiles::new(customers.iter().map(|it| it.revenue).collect())?,
        })
    }
}

impl ScoredCustomers {
    /// Iterates over each customer with the two scores that `Segment::from_scores` takes.
    fn iter_scores(&self) -> impl Iterator<Item = (&Customer, [usize; 2])> {
        self.thresholds.iter().flat_map(|Thresholds { recency, frequency, monetary }| {
            self.customers.iter().map(|it| {
                let value_score = (frequency.compute_score(it.order_count) + monetary.compute_score(it.revenue)) / 2;
                (it, [recency.compute_score(Reverse(it.recency_days)), value_score])
            })
        })
    }

    fn format_details(&self, currency: Currency) -> Map<String, Value> {
        let thresholds = self.thresholds.as_ref().map(|it| {
            json!({
                "scores": [2, 3, 4, 5],
                "recency_days_below": it.recency.0.map(|Reverse(days)| days),
                "orders_above": it.frequency.0,
                "revenue_above": it.monetary.0.map(|amount| currency.format_amount(amount)),
            })
        });
        Map::from_iter([
            ("as_of".to_owned(), self.as_of.to_string().into()),
            ("thresholds".to_owned(), thresholds.into()),
        ])
    }
}

impl Sums {
    #[inline]
    fn add_customer(&mut self, customer: &Customer) {
        self.customer_count += 1;
        self.active_days += i64::from(customer.active_days);
        self.order_count += customer.order_count;
        self.revenue += customer.revenue;
    }

    fn format(self, currency: Currency) -> [Value; SUM_COLUMNS.len()] {
        let interval = Decimal::from(self.active_days).checked_div((self.order_count - self.customer_count).into());
        [
            self.customer_count.into(),
            self.order_count.into(),
            currency.format_amount(self.revenue),
            interval.map(|days| format_decimal(days, 1)).into(),
        ]
    }
}
