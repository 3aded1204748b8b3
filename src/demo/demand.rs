//! When orders are placed: growth, seasons, weekdays, hours and the sale.

use fastrand::Rng;

use super::profile::ShopProfile;
use super::sampling::{WeightedIndex, interpolate_linear, sample_noise};
use crate::types::calendar::{DateRange, Day, LocalDateTime};

const HISTORY_MONTHS: i32 = 36;
/// The demand at the end of the history, relative to its start.
const GROWTH_FACTOR: f64 = 1.8;
const HOUR_SECONDS: i64 = 3600;

/// The distribution of order times over the three years before `end`.
pub struct DemandCurve {
    days: DateRange,
    end: LocalDateTime,
    hours: WeightedIndex,
    is_sale_hour: Vec<bool>,
}

impl DemandCurve {
    /// Builds the curve, with some noise in each day's level.
    pub fn new(profile: &ShopProfile, end: LocalDateTime, rng: &mut Rng) -> Self {
        let last = end.add_seconds(-1).day;
        let days = DateRange { first: last.subtract_months(HISTORY_MONTHS) + 1, last };
        let sale = &profile.sale;
        let (mut weights, mut is_sale_hour) = (Vec::new(), Vec::new());
        for day in days.iter() {
            let (date, progress) = (day.to_date(), compute_progress(days, day));
            let level = interpolate_linear(1.0, GROWTH_FACTOR, progress)
                * compute_seasonality(profile, day)
                * profile.weekday_weights[day.get_weekday() as usize]
                * sample_noise(rng, 0.08);
            let has_sale = sale.months.contains(&date.month());
            let sale_factor = if has_sale { compute_sale_factor(profile, progress) } else { 1.0 };
            let hours_into_sale = i32::from(date.day() - sale.start_day) * 24 - sale.start_hour;
            let remaining_seconds = end - LocalDateTime::from(day);
            for (hour, hour_weight) in (0..).zip(profile.hour_weights) {
                let seconds = (remaining_seconds - i64::from(hour) * HOUR_SECONDS).min(HOUR_SECONDS);
                if seconds <= 0 {
                    break;
                }
                let is_sale = has_sale && (0..sale.duration_hours).contains(&(hours_into_sale + hour));
                weights.push(level * hour_weight * seconds as f64 * if is_sale { sale_factor } else { 1.0 });
                is_sale_hour.push(is_sale);
            }
        }
        Self { days, end, hours: WeightedIndex::new(weights), is_sale_hour }
    }

    /// Returns the minute at `quantile` of the distribution, and whether the sale is running then.
    pub fn locate_quantile(&self, quantile: f64) -> (LocalDateTime, bool) {
        let (hour_index, fraction) = self.hours.locate_quantile(quantile);
        let hour_start = LocalDateTime::from(self.days.first).add_seconds(hour_index as i64 * HOUR_SECONDS);
        let seconds = (self.end - hour_start).min(HOUR_SECONDS);
        let minute = ((fraction * seconds as f64) as i64).min(seconds - 1) / 60;
        (hour_start.add_seconds(minute * 60), self.is_sale_hour[hour_index])
    }

    /// Returns the fraction of the history that lies before `day`.
    pub fn get_elapsed_fraction(&self, day: Day) -> f64 {
        compute_progress(self.days, day)
    }
}

fn compute_progress(days: DateRange, day: Day) -> f64 {
    f64::from(day - days.first) / f64::from(days.count_days())
}

/// Interpolates between the middles of months, so that demand has no step on the 1st.
fn compute_seasonality(profile: &ShopProfile, day: Day) -> f64 {
    let date = day.to_date();
    let month_index = date.month() as usize - 1;
    let offset = f64::from(date.day()) / f64::from(date.days_in_month()) - 0.5;
    let adjacent_index = (month_index + if offset < 0.0 { 11 } else { 1 }) % 12;
    interpolate_linear(profile.month_weights[month_index], profile.month_weights[adjacent_index], offset.abs())
}

/// Returns the multiplier of the whole shop's demand during the sale.
fn compute_sale_factor(profile: &ShopProfile, progress: f64) -> f64 {
    let (mut usual_weight, mut sale_weight) = (0.0, 0.0);
    for channel in &profile.channels {
        let weight = interpolate_linear(channel.initial_weight, channel.final_weight, progress);
        usual_weight += weight;
        sale_weight += weight * if channel.name == profile.sale.channel { profile.sale.demand_factor } else { 1.0 };
    }
    sale_weight / usual_weight
}
