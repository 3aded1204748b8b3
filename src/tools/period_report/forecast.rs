//! Forecasts the revenue of the rest of a period, with a range from the errors that the same method made in the past.

use itertools::Itertools;

/// The share of outcomes that the range is meant to hold.
pub const CONFIDENCE_PERCENT: u32 = 80;
/// The forecast is tried from each of this many earlier days.
pub const MAX_BACKTEST_DAYS: usize = 365;
/// The weekdays' levels are their means over this many weeks.
pub const BASELINE_WEEKS: usize = 6;
/// The weight of the period's own run rate, which it reaches after `RAMP_DAYS`. The baseline has the rest.
const RUN_RATE_WEIGHT: f64 = 0.4;
const RAMP_DAYS: usize = 14;
const MIN_BACKTESTS: usize = 28;
/// Backtests from neighbouring days share their outcome, so only those a whole horizon apart count as independent.
const MIN_INDEPENDENT_BACKTESTS: usize = 2;
/// With `n` independent backtests, each tail is narrowed by this ÷ (n + 1), which widens the range.
const SMALL_SAMPLE_CORRECTION: f64 = 0.4;

/// The revenue of consecutive days, each split at the same time of day.
pub struct DailyHistory {
    /// The revenue up to that time on each day, from the start of the first. The last day is the present one.
    until_cutoff: Vec<f64>,
    /// The revenue before the start of each day.
    until_midnight: Vec<f64>,
}

/// The position of the present day in the period.
#[derive(Clone, Copy)]
pub struct Horizon {
    /// The whole days before it.
    pub elapsed_days: usize,
    /// It and the days after it.
    pub remaining_days: usize,
}

/// The revenue that is still to come.
pub struct Forecast {
    pub low: f64,
    pub expected: f64,
    pub high: f64,
    pub backtest_count: usize,
}

impl DailyHistory {
    /// `days` has each day's revenue before and after the time of the cutoff.
    pub fn new(days: impl Iterator<Item = [f64; 2]>) -> Self {
        let mut total = 0.0;
        let accumulate = |[before, after]: [f64; 2]| {
            let midnight = total;
            total += before + after;
            (midnight + before, midnight)
        };
        let (until_cutoff, until_midnight) = days.map(accumulate).unzip();
        Self { until_cutoff, until_midnight }
    }

    /// Returns `None` if the history is too short, or has too few sales, for the method to have been tried enough.
    pub fn forecast_remainder(&self, horizon: Horizon) -> Option<Forecast> {
        let today = self.until_cutoff.len().checked_sub(1)?;
        let first_origin = (BASELINE_WEEKS * 7).max(horizon.elapsed_days).max(today.saturating_sub(MAX_BACKTEST_DAYS));
        let compute_ratio = |origin: usize| {
            let (predicted, end) = (self.predict_remainder(origin, horizon), origin + horizon.remaining_days);
            (predicted > 0.0).then(|| (self.until_midnight[end] - self.until_cutoff[origin]) / predicted)
        };
        let origins = first_origin..=today.checked_sub(horizon.remaining_days)?;
        let ratios = origins.filter_map(compute_ratio).sorted_by(f64::total_cmp).collect_vec();
        if ratios.len() < MIN_BACKTESTS.max(MIN_INDEPENDENT_BACKTESTS * horizon.remaining_days) {
            return None;
        }
        let independent_count = ratios.len() as f64 / horizon.remaining_days as f64;
        let tail = f64::from(100 - CONFIDENCE_PERCENT) / 200.0 - SMALL_SAMPLE_CORRECTION / (independent_count + 1.0);
        let tail_count = (tail.max(0.0) * (ratios.len() - 1) as f64) as usize;
        let expected = Some(self.predict_remainder(today, horizon)).filter(|&expected| expected > 0.0)?;
        Some(Forecast {
            low: expected * ratios[tail_count].min(1.0),
            expected,
            high: expected * ratios[ratios.len() - 1 - tail_count].max(1.0),
            backtest_count: ratios.len(),
        })
    }

    /// Predicts the revenue from the cutoff on the day `origin` to the end of the horizon, from earlier revenue only.
    fn predict_remainder(&self, origin: usize, Horizon { elapsed_days, remaining_days }: Horizon) -> f64 {
        let (midnights, cutoffs) = (&self.until_midnight, &self.until_cutoff);
        let average_weeks = |get_revenue: &dyn Fn(usize) -> f64| {
            (1..=BASELINE_WEEKS).map(|weeks| get_revenue(origin - weeks * 7)).sum::<f64>() / BASELINE_WEEKS as f64
        };
        let sum_days = |day_count: usize| average_weeks(&|day| midnights[day + day_count] - midnights[day]);
        let whole_days = sum_days(7) * (remaining_days / 7) as f64 + sum_days(remaining_days % 7);
        let baseline = whole_days - average_weeks(&|day| cutoffs[day] - midnights[day]);
        if elapsed_days == 0 || whole_days <= 0.0 {
            return baseline;
        }
        let daily_rate = (midnights[origin] - midnights[origin - elapsed_days]) / elapsed_days as f64;
        let run_rate = daily_rate * remaining_days as f64 * baseline / whole_days;
        let weight = RUN_RATE_WEIGHT * elapsed_days.min(RAMP_DAYS) as f64 / RAMP_DAYS as f64;
        weight * run_rate + (1.0 - weight) * baseline
    }
}
