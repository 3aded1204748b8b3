//! What each order contains.

use fastrand::Rng;

use super::profile::{Product, ShopProfile};
use super::sampling::{WeightedIndex, sample_bool, sample_noise};

/// The probability that a product's `bought_with` is added to the order.
const CROSS_SELL_RATE: f64 = 0.35;
/// The probability of a bulk order. These keep a long tail of values, which `sample_basket` otherwise shortens.
const BULK_ORDER_RATE: f64 = 0.003;
const BULK_PACK_SIZE: i64 = 5;
/// The number of orders that the moving average of their values spans.
const AVERAGE_WINDOW: f64 = 200.0;

/// One product of an order.
pub struct OrderLine<'a> {
    pub product_index: usize,
    pub product: &'a Product,
    pub quantity: i64,
    pub discount: i64,
}

/// Samples the lines of successive orders.
pub struct BasketSampler<'a> {
    profile: &'a ShopProfile,
    products: WeightedIndex,
    /// For each product, the index of its `bought_with`.
    cross_sell_indexes: Vec<Option<usize>>,
    line_counts: WeightedIndex,
    quantities: WeightedIndex,
    sample_count: f64,
    average_value: f64,
    /// The revenue so far, less what orders of `average_value` would have brought.
    cumulative_error: f64,
}

impl OrderLine<'_> {
    /// Returns the line's value after its discount.
    pub fn compute_amount(&self) -> i64 {
        self.product.price * self.quantity - self.discount
    }

    /// Returns the tax that the line's value contains, rounded down.
    pub fn compute_tax(&self) -> i64 {
        self.compute_amount() * self.product.tax_rate / (100 + self.product.tax_rate)
    }
}

/// Returns the value of `lines` after their discounts.
pub fn sum_amounts(lines: &[OrderLine]) -> i64 {
    lines.iter().map(OrderLine::compute_amount).sum()
}

impl<'a> BasketSampler<'a> {
    /// Returns a sampler with no product in season.
    pub fn new(profile: &'a ShopProfile) -> Self {
        let find_index = |name: &String| profile.products.iter().position(|product| product.name == *name);
        Self {
            profile,
            products: WeightedIndex::new(profile.products.iter().map(|product| product.weight)),
            cross_sell_indexes: profile
                .products
                .iter()
                .map(|product| find_index(product.bought_with.as_ref()?))
                .collect(),
            line_counts: WeightedIndex::new([64.0, 25.0, 8.0, 3.0]),
            quantities: WeightedIndex::new([76.0, 18.0, 6.0]),
            sample_count: 0.0,
            average_value: 0.0,
            cumulative_error: 0.0,
        }
    }

    /// Weights the products for the calendar month `month`.
    pub fn set_month(&mut self, rng: &mut Rng, month: i8) {
        self.products = WeightedIndex::new(self.profile.products.iter().map(|product| {
            let season_factor = match product.peak_month.map(|peak| (month - peak).rem_euclid(12)) {
                None => 1.0,
                Some(0) => 3.0,
                Some(1 | 11) => 1.8,
                Some(_) => 0.4,
            };
            product.weight * season_factor * sample_noise(rng, 0.3)
        }));
    }

    /// Returns the lines of the next order. `is_revenue` says whether its value will count as revenue.
    ///
    /// With a dozen orders a day, independent samples would often double or halve a day's revenue. So this keeps
    /// whichever of two candidates leaves the cumulative revenue nearer to its trend.
    pub fn sample_basket(&mut self, rng: &mut Rng, percent_off: i64, is_revenue: bool) -> Vec<OrderLine<'a>> {
        let is_bulk = sample_bool(rng, BULK_ORDER_RATE);
        let first = self.sample_lines(rng, percent_off, if is_bulk { BULK_PACK_SIZE } else { 1 });
        if is_bulk || !is_revenue {
            return first;
        }
        let second = self.sample_lines(rng, percent_off, 1);
        let values = [&first, &second].map(|lines| sum_amounts(lines) as f64);
        self.sample_count = (self.sample_count + 1.0).min(AVERAGE_WINDOW);
        self.average_value += (values[0].midpoint(values[1]) - self.average_value) / self.sample_count;
        let [first_error, second_error] = values.map(|value| self.cumulative_error + value - self.average_value);
        let (lines, error) =
            if first_error.abs() <= second_error.abs() { (first, first_error) } else { (second, second_error) };
        // Without the limit, one large order would be followed by a day of small ones.
        self.cumulative_error = error.clamp(-2.0 * self.average_value, 2.0 * self.average_value);
        lines
    }

    fn sample_lines(&self, rng: &mut Rng, percent_off: i64, pack_size: i64) -> Vec<OrderLine<'a>> {
        let mut lines: Vec<OrderLine> = Vec::new();
        for _ in 0..=self.line_counts.sample_index(rng) {
            let index = self.products.sample_index(rng);
            let cross_sell_index = self.cross_sell_indexes[index].filter(|_| sample_bool(rng, CROSS_SELL_RATE));
            for product_index in [Some(index), cross_sell_index].into_iter().flatten() {
                if lines.iter().all(|line| line.product_index != product_index) {
                    let product = &self.profile.products[product_index];
                    let quantity = pack_size * (1 + self.quantities.sample_index(rng) as i64);
                    let discount = product.price * quantity * percent_off / 100;
                    lines.push(OrderLine { product_index, product, quantity, discount });
                }
            }
        }
        lines
    }
}
