//! The parts of a period report that come from its daily revenue: the target, the forecast and the unusual days.

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::forecast::{BASELINE_WEEKS, CONFIDENCE_PERCENT, DailyHistory, Horizon, MAX_BACKTEST_DAYS};
use super::unusual_days::{NEIGHBOUR_WEEKS, find_unusual_days};
use crate::error::{ErrorCode, Result};
use crate::model::dimension::KeyExpr;
use crate::model::measure::REVENUE_MEASURE;
use crate::query::aggregate::{AggregateQuery, CountedStatuses};
use crate::tools::report::cells::format_rate;
use crate::tools::report::session::ReportSession;
use crate::tools::table::ResultTable;
use crate::types::calendar::{DateRange, Day, LocalDateTime};
use crate::types::money::{Currency, Fixed};
use crate::types::statuses::StatusClass;
use crate::types::time_range::TimeRange;

const MAX_UNUSUAL_DAYS: usize = 10;
const UNUSUAL_DAY_COLUMNS: [&str; 4] = ["date", "revenue", "usual_revenue", "revenue_change_pct"];
/// The daily figures of a longer period are not read.
const MAX_PERIOD_DAYS: i32 = 1100;
const MAX_PROGRESS_DAYS: i32 = 366;
/// A database with no order for longer than this is taken for an old copy, not for a shop that sold nothing.
const MAX_IDLE_DAYS: i32 = 7;

#[derive(Default, Serialize)]
pub struct Outlook {
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forecast: Option<Value>,
    /// Each day's revenue from the start of the period to the present, for the chart of a target or a forecast.
    #[serde(skip_serializing_if = "Option::is_none")]
    daily_revenue: Option<Vec<Value>>,
    /// It is null if there is too little to compare the days with.
    unusual_days: Option<ResultTable>,
}

/// Revenue by day, each split at the time of day of `cutoff`.
struct DailyRevenue {
    days: DateRange,
    amounts: Vec<[Fixed; 2]>,
    /// The time up to which the data is taken to be complete.
    cutoff: LocalDateTime,
}

/// Returns the times whose revenue the outlook for `period` may read.
pub fn get_history_range(period: TimeRange, now: LocalDateTime) -> TimeRange {
    let lookback_days = match period.contains(now) {
        true => MAX_BACKTEST_DAYS + BASELINE_WEEKS * 7,
        false => NEIGHBOUR_WEEKS * 7,
    };
    let start = (period.start.day - lookback_days as i32).into();
    TimeRange { start, end: period.end }.intersect(TimeRange::ALL)
}

/// `revenue` is that of the report's totals, or `None` if it is unknown.
pub fn build_outlook(session: &mut ReportSession, revenue: Option<Fixed>, target: Option<Fixed>) -> Result<Outlook> {
    let (period, now, currency) = (session.period, session.context.now, session.context.model.shop.currency);
    let mut outlook =
        Outlook { target: target.map(|target| format_target(session, revenue, target)), ..Outlook::default() };
    let daily = if period.to_days().count_days() <= MAX_PERIOD_DAYS { DailyRevenue::fetch(session)? } else { None };
    if period.contains(now) {
        outlook.forecast =
            daily.as_ref().zip(revenue).and_then(|(daily, revenue)| daily.format_forecast(session, revenue));
        if outlook.forecast.is_none() {
            session.notes.add("There is no forecast, because the data is not current or has too little unbroken history to test one on.");
        }
    }
    let Some(daily) = daily else { return Ok(outlook) };
    outlook.unusual_days = daily.format_unusual_days(session);
    if leaves_out_recent_orders(session) {
        session.notes.add(
            "Open orders are not counted, so the last days and any forecast read low. Basis \"ordered\" counts them.",
        );
    }
    if (target.is_some() || outlook.forecast.is_some())
        && period.is_whole_days()
        && period.to_days().count_days() <= MAX_PROGRESS_DAYS
    {
        let format_day = |day| daily.get_known_amount(session, day).map(|amount| currency.format_amount(amount)).into();
        outlook.daily_revenue =
            Some(DateRange { first: period.start.day, last: daily.days.last }.iter().map(format_day).collect());
    }
    Ok(outlook)
}

fn leaves_out_recent_orders(session: &ReportSession) -> bool {
    let (shop, query) = (&session.context.model.shop, &session.base_query);
    let mut classes = session.backend_session.get_metadata().statuses.iter().map(|status| shop.classify_status(status));
    session.period.contains(session.context.now)
        && query.counted == CountedStatuses::OnBasis
        && classes.any(|class| class.contains(StatusClass::OPEN) && !class.is_counted(query.basis))
}

fn format_target(session: &ReportSession, revenue: Option<Fixed>, target: Fixed) -> Value {
    let (now, currency) = (session.context.now, session.context.model.shop.currency);
    let remainder = TimeRange { start: now, ..TimeRange::ALL }.intersect(session.period);
    let remaining_days = if remainder.is_empty() { 0 } else { remainder.to_days().count_days() };
    let shortfall = revenue.map(|revenue| (target - revenue).max(Fixed::ZERO));
    let daily_needed =
        shortfall.filter(|_| remaining_days > 0).map(|it| divide_rounding_up(it, remaining_days, currency));
    json!({
        "amount": currency.format_amount(target),
        "attainment": revenue.map(|revenue| format_rate(revenue.to_decimal(), target.to_decimal())),
        "remaining": shortfall.map(|amount| currency.format_amount(amount)),
        "remaining_days": remaining_days,
        "daily_needed": daily_needed.map(|amount| currency.format_amount(amount)),
    })
}

/// A daily amount that was rounded down would miss the target.
fn divide_rounding_up(amount: Fixed, day_count: i32, currency: Currency) -> Fixed {
    let unit = currency.get_minor_unit().unsigned_abs();
    Fixed::from_scaled(
        (amount.unsigned_abs().div_ceil(unit * u64::from(day_count.unsigned_abs())) * unit).cast_signed(),
    )
}

impl DailyRevenue {
    /// Returns `None` if the data has no day of the period or of its history.
    fn fetch(session: &mut ReportSession) -> Result<Option<Self>> {
        let (period, now, metadata) = (session.period, session.context.now, session.backend_session.get_metadata());
        let Some(covered) = session.covered_days else { return Ok(None) };
        // An export's last day may be incomplete, and so may today in a copy that is refreshed at night.
        let cutoff = match now.day - covered.last {
            idle_days if metadata.columns.is_imported || idle_days > MAX_IDLE_DAYS => now.day.min(covered.last).into(),
            idle_days if idle_days > 0 || metadata.has_date_only_values || !period.contains(now) => now.day.into(),
            _ => now.to_minute_end().min(LocalDateTime::from(now.day + 1).add_seconds(-1)),
        };
        let days =
            get_history_range(period, now).to_days().intersect(DateRange { first: covered.first, last: cutoff.day });
        if days.count_days() == 0 {
            return Ok(None);
        }
        let parts = days.iter().flat_map(|day| {
            let split = LocalDateTime { day, ..cutoff };
            [TimeRange { start: day.into(), end: split }, TimeRange { start: split, end: (day + 1).into() }]
        });
        let (indexes, ranges): (Vec<_>, Vec<_>) = parts.enumerate().filter(|(_, range)| !range.is_empty()).unzip();
        // A fault in the period has already failed the report, and one before it should not.
        let query = session.build_query(&[KeyExpr::RangeIndex]);
        let query = AggregateQuery { ranges, measures: vec![REVENUE_MEASURE], skip_unreadable: true, ..query };
        let result = match session.run_queries(&[query]) {
            Err(error) if error.code == ErrorCode::DuplicateKey => return Ok(None),
            results => results?.next().unwrap_or_default(),
        };
        let mut amounts = vec![[Fixed::ZERO; 2]; days.count_days() as usize];
        for (keys, &amount) in result.keys.iter().zip(result.values.iter().flatten()) {
            amounts.as_flattened_mut()[indexes[keys[0] as usize]] = amount;
        }
        Ok(Some(Self { days, amounts, cutoff }))
    }

    /// Returns the revenue of `day`, or `None` if it has none and the exports miss it.
    fn get_known_amount(&self, session: &ReportSession, day: Day) -> Option<Fixed> {
        let amounts = usize::try_from(day - self.days.first).ok().and_then(|index| self.amounts.get(index));
        let amount = amounts.map_or(Fixed::ZERO, |&[before, after]| before + after);
        (amount != Fixed::ZERO || session.find_gap_days(DateRange { first: day, last: day }).is_none())
            .then_some(amount)
    }

    /// `revenue` is what the period has so far, including any after the cutoff.
    fn format_forecast(&self, session: &mut ReportSession, revenue: Fixed) -> Option<Value> {
        let (period, today, currency) = (session.period, session.context.now.day, session.context.model.shop.currency);
        let period_days = period.to_days();
        // The day before a gap is the last of an export.
        let before_gap = session.find_gap_days(period_days).map(|gap| (gap.first - 1).max(period_days.first));
        let origin = before_gap.map_or(self.cutoff.day, |day| day.min(self.cutoff.day));
        let is_current = period_days.contains(origin) && (today - origin <= MAX_IDLE_DAYS || session.is_imported());
        let first_day = session
            .find_gap_days(DateRange { last: origin - 1, ..self.days })
            .map_or(self.days.first, |gap| gap.last + 1);
        if !is_current || !period.is_whole_days() || first_day > period_days.first {
            return None;
        }
        let amounts = &self.amounts[(first_day - self.days.first) as usize..=(origin - self.days.first) as usize];
        let horizon = Horizon {
            elapsed_days: (origin - period_days.first) as usize,
            remaining_days: (period_days.last - origin) as usize + 1,
        };
        let forecast =
            DailyHistory::new(amounts.iter().map(|day| day.map(Fixed::to_f64))).forecast_remainder(horizon)?;
        let parts = amounts[(period_days.first - first_day) as usize..].as_flattened();
        let until_cutoff: Fixed = parts[..parts.len() - 1].iter().copied().sum();
        let add_remainder =
            |remainder: f64| Some(currency.format_amount((until_cutoff + Fixed::from_f64(remainder)?).max(revenue)));
        session.notes.add(format!(
            "The forecast's range held {CONFIDENCE_PERCENT}% of outcomes in this shop's past. It cannot foresee a sale event or a seasonal peak."
        ));
        Some(json!({
            "low": add_remainder(forecast.low)?,
            "expected": add_remainder(forecast.expected)?,
            "high": add_remainder(forecast.high)?,
            "confidence": CONFIDENCE_PERCENT,
            "as_of": LocalDateTime { day: origin, ..self.cutoff }.to_string(),
            "backtests": forecast.backtest_count,
        }))
    }

    fn format_unusual_days(&self, session: &mut ReportSession) -> Option<ResultTable> {
        let (period, currency) = (session.period, session.context.model.shop.currency);
        let get_revenue = |day: Day| {
            let is_whole = day < self.cutoff.day && LocalDateTime::from(day + 1) <= period.end;
            let is_known = is_whole && session.find_gap_days(DateRange { first: day, last: day }).is_none();
            self.get_known_amount(session, day).filter(|_| is_known)
        };
        let revenues = self.days.iter().map(get_revenue).collect_vec();
        let first_index = (period.start.day + i32::from(period.start.second > 0) - self.days.first).max(0) as usize;
        let days = find_unusual_days(&revenues.iter().map(|it| it.map(Fixed::to_f64)).collect_vec(), first_index)?;
        let truncated = days.len() > MAX_UNUSUAL_DAYS;
        let largest =
            days.into_iter().k_largest_by(MAX_UNUSUAL_DAYS, |a, b| a.deviation.abs().total_cmp(&b.deviation.abs()));
        let rows = largest.sorted_by_key(|day| day.index).filter_map(|day| {
            let (revenue, usual) = (revenues[day.index]?, Fixed::from_f64(day.usual_revenue)?);
            let change = format_rate((revenue - usual).to_decimal(), usual.abs().to_decimal());
            let date = (self.days.first + day.index as i32).to_string();
            Some(vec![date.into(), currency.format_amount(revenue), currency.format_amount(usual), change])
        });
        Some(ResultTable { truncated, ..ResultTable::from_rows(&UNUSUAL_DAY_COLUMNS, rows.collect()) })
    }
}
