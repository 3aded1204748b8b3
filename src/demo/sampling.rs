//! Random sampling that gives the same results on every platform.

use fastrand::Rng;

/// A distribution of indexes in proportion to their weights.
pub struct WeightedIndex {
    cumulative_weights: Vec<f64>,
}

impl WeightedIndex {
    /// Builds the distribution from weights that are not negative.
    pub fn new(weights: impl IntoIterator<Item = f64>) -> Self {
        let accumulate = |sum: &mut f64, weight: f64| {
            *sum += weight;
            Some(*sum)
        };
        Self { cumulative_weights: weights.into_iter().scan(0.0, accumulate).collect() }
    }

    /// Returns the index at `quantile`, and the position within that index's weight. Both numbers are in `0..1`.
    pub fn locate_quantile(&self, quantile: f64) -> (usize, f64) {
        let [sums @ .., total] = &self.cumulative_weights[..] else { return (0, 0.0) };
        let target = quantile * total;
        let index = sums.partition_point(|&sum| sum <= target);
        let lower = index.checked_sub(1).map_or(0.0, |previous| sums[previous]);
        (index, (target - lower) / (self.cumulative_weights[index] - lower))
    }

    /// Returns a random index.
    pub fn sample_index(&self, rng: &mut Rng) -> usize {
        self.locate_quantile(rng.f64()).0
    }
}

/// Returns true with the given `probability`.
pub fn sample_bool(rng: &mut Rng, probability: f64) -> bool {
    rng.f64() < probability
}

/// Returns a uniform multiplier within `spread` of 1.
pub fn sample_noise(rng: &mut Rng, spread: f64) -> f64 {
    1.0 + spread * (2.0 * rng.f64() - 1.0)
}

/// Returns a uniform index below `length`. `Rng::usize` would depend on the platform's pointer width.
pub fn sample_uniform_index(rng: &mut Rng, length: usize) -> usize {
    rng.u32(..length as u32) as usize
}

/// Returns the value at `fraction` of the way from `start` to `end`.
pub fn interpolate_linear(start: f64, end: f64, fraction: f64) -> f64 {
    start + (end - start) * fraction
}
