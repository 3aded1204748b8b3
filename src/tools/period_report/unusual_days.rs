//! Finds the days whose revenue is far from the level of their weekday.

use itertools::Itertools;

/// A day's level is the median of the same weekday in this many other weeks, the nearest ones.
pub const NEIGHBOUR_WEEKS: usize = 8;
const MIN_NEIGHBOURS: usize = 4;
/// In robust standard deviations. The levels are estimates too, so the usual 3.5 would list a day in most quiet quarters.
const MIN_DEVIATION: f64 = 4.0;
/// In a large and steady shop, a smaller change can be significant and still not worth a look.
const MIN_RELATIVE_CHANGE: f64 = 0.25;
/// The ratio of a normal distribution's standard deviation to its median absolute deviation.
const MAD_SCALE: f64 = 1.4826;

/// A day that stands out.
pub struct UnusualDay {
    pub index: usize,
    pub usual_revenue: f64,
    pub deviation: f64,
}

/// Returns the unusual days among those from `first_index` on, or `None` if there is too little to compare them with.
/// `revenues` has consecutive days, with `None` for one that is not wholly known.
pub fn find_unusual_days(revenues: &[Option<f64>], first_index: usize) -> Option<Vec<UnusualDay>> {
    let compare_day = |index: usize| {
        let distances = (1..=NEIGHBOUR_WEEKS).map(|weeks| weeks * 7);
        let neighbours = distances.flat_map(|days| [index.wrapping_sub(days), index + days]);
        let neighbours = neighbours.filter_map(|index| *revenues.get(index)?).take(NEIGHBOUR_WEEKS).collect_vec();
        let level = compute_median(Some(neighbours).filter(|it| it.len() >= MIN_NEIGHBOURS)?)?;
        // Revenue is a sum over orders, so its square root varies about equally at every level.
        let stabilize = |revenue: f64| revenue.abs().sqrt().copysign(revenue);
        Some(UnusualDay { index, usual_revenue: level, deviation: stabilize(revenues[index]?) - stabilize(level) })
    };
    let mut days = (0..revenues.len()).filter_map(compare_day).collect_vec();
    // A weekday on which the shop is closed would make every other day look irregular.
    let deviations = days.iter().filter(|day| day.usual_revenue > 0.0).map(|day| day.deviation.abs());
    let spread = MAD_SCALE * compute_median(deviations.collect())?;
    days.retain(|day| day.index >= first_index);
    let is_unusual = |day: &UnusualDay| {
        let change = revenues[day.index].unwrap_or_default() - day.usual_revenue;
        day.deviation.abs() > MIN_DEVIATION * spread && change.abs() > MIN_RELATIVE_CHANGE * day.usual_revenue.abs()
    };
    (!days.is_empty()).then(|| days.into_iter().filter(is_unusual).collect())
}

fn compute_median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}
