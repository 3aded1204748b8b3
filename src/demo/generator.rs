//! Generates the shop's orders in the order of their times.

use fastrand::Rng;

use super::basket::{BasketSampler, OrderLine, sum_amounts};
use super::customers::{Buyer, CustomerPool, Destination};
use super::demand::DemandCurve;
use super::lifecycle::Lifecycle;
use super::profile::{Channel, Coupon, PaymentMethod, ShopProfile};
use super::sampling::{WeightedIndex, interpolate_linear, sample_bool, sample_noise};
use crate::types::calendar::{CalendarUnit, Day, LocalDateTime};

/// The number of orders of the demo shop in the home directory.
pub const DEFAULT_ORDER_COUNT: u32 = 12_000;
/// The seed of the demo shop in the home directory.
pub const DEFAULT_SEED: u64 = 1;

/// Increase this when the same options give other data, so that existing files are regenerated.
const GENERATOR_VERSION: u32 = 2;
const GUEST_RATE: f64 = 0.07;
/// The first order on this day of each month is a test of the checkout.
const TEST_ORDER_DAY: i8 = 12;
const FREE_SHIPPING_THRESHOLD: i64 = 6000;
const DOMESTIC_SHIPPING_FEE: i64 = 550;
const OVERSEAS_SHIPPING_FEE: i64 = 2400;
/// Unit costs at the start of the history, relative to the catalog's.
const INITIAL_COST_FACTOR: f64 = 0.9;

/// The parameters that determine a demo shop.
#[derive(Clone, Copy)]
pub struct DemoOptions {
    pub order_count: u32,
    pub seed: u64,
    /// Every order is placed before this time.
    pub end: LocalDateTime,
}

/// A generated order, with its future events.
pub struct Order<'a> {
    /// The number of earlier orders.
    pub index: u32,
    pub ordered_at: LocalDateTime,
    pub buyer: Buyer<'a>,
    pub channel: &'a Channel,
    pub payment_method: &'a PaymentMethod,
    pub coupon: Option<&'a Coupon>,
    pub lines: Vec<OrderLine<'a>>,
    /// The unit costs at `ordered_at`, relative to the catalog's.
    pub cost_factor: f64,
    pub is_test: bool,
    pub lifecycle: Lifecycle,
}

/// An iterator over all the orders of a demo shop.
pub struct OrderGenerator<'a> {
    profile: &'a ShopProfile,
    rng: Rng,
    order_count: u32,
    next_index: u32,
    previous_day: Day,
    demand: DemandCurve,
    customers: CustomerPool<'a>,
    baskets: BasketSampler<'a>,
    month: MonthParameters,
}

/// The parameters that are sampled again for each calendar month.
struct MonthParameters {
    channels: WeightedIndex,
    sale_channels: WeightedIndex,
    payment_methods: WeightedIndex,
    /// The multiplier of the repeat rate of the month's cohort.
    repeat_factor: f64,
    cost_factor: f64,
}

impl DemoOptions {
    /// Returns text that is equal only for options and generators that give the same data.
    pub(super) fn to_fingerprint(self) -> String {
        let Self { order_count, seed, end } = self;
        format!("version={GENERATOR_VERSION} orders={order_count} seed={seed} end={end}")
    }
}

impl Order<'_> {
    /// Returns the shipping fee, which depends on the destination and the order's value.
    pub fn compute_shipping_fee(&self) -> i64 {
        match self.buyer.destination {
            Destination::Overseas(_) => OVERSEAS_SHIPPING_FEE,
            Destination::Domestic(_) if sum_amounts(&self.lines) >= FREE_SHIPPING_THRESHOLD => 0,
            Destination::Domestic(_) => DOMESTIC_SHIPPING_FEE,
        }
    }
}

impl MonthParameters {
    /// `progress` is the fraction of the shop's history that lies before the month.
    fn new(profile: &ShopProfile, rng: &mut Rng, progress: f64) -> Self {
        let sample_weight = |channel: &Channel| {
            interpolate_linear(channel.initial_weight, channel.final_weight, progress) * sample_noise(rng, 0.15)
        };
        let weights: Vec<f64> = profile.channels.iter().map(sample_weight).collect();
        let sale = &profile.sale;
        let sale_weights = (profile.channels.iter().zip(&weights))
            .map(|(channel, weight)| weight * if channel.name == sale.channel { sale.demand_factor } else { 1.0 });
        let payment_weights = (profile.payment_methods.iter())
            .map(|method| interpolate_linear(method.initial_weight, method.final_weight, progress));
        Self {
            sale_channels: WeightedIndex::new(sale_weights),
            channels: WeightedIndex::new(weights),
            payment_methods: WeightedIndex::new(payment_weights),
            repeat_factor: sample_noise(rng, 0.25),
            cost_factor: interpolate_linear(INITIAL_COST_FACTOR, 1.0, progress),
        }
    }
}

impl<'a> OrderGenerator<'a> {
    /// Returns a generator that starts at the shop's first order.
    pub fn new(profile: &'a ShopProfile, options: DemoOptions) -> Self {
        let mut rng = Rng::with_seed(options.seed);
        Self {
            profile,
            order_count: options.order_count,
            next_index: 0,
            previous_day: Day::EARLIEST,
            demand: DemandCurve::new(profile, options.end, &mut rng),
            customers: CustomerPool::new(profile),
            baskets: BasketSampler::new(profile),
            month: MonthParameters::new(profile, &mut rng, 0.0),
            rng,
        }
    }

    /// Moves to `day`, and returns whether the next order is a test order.
    fn advance_day(&mut self, day: Day) -> bool {
        let previous_day = std::mem::replace(&mut self.previous_day, day);
        if day == previous_day {
            return false;
        }
        if CalendarUnit::Month.get_bucket_index(day) != CalendarUnit::Month.get_bucket_index(previous_day) {
            self.month = MonthParameters::new(self.profile, &mut self.rng, self.demand.get_elapsed_fraction(day));
            self.baskets.set_month(&mut self.rng, day.to_date().month());
        }
        day.to_date().day() == TEST_ORDER_DAY
    }

    fn generate_order(&mut self, index: u32) -> Order<'a> {
        // Stratified sampling gives ascending times, and counts that follow the curve even over a few hours.
        let quantile = (f64::from(index) + self.rng.f64()) / f64::from(self.order_count);
        let (ordered_at, is_sale_time) = self.demand.locate_quantile(quantile);
        let is_test = self.advance_day(ordered_at.day);
        let (profile, month, rng) = (self.profile, &self.month, &mut self.rng);

        let channel_index = if is_sale_time { &month.sale_channels } else { &month.channels }.sample_index(rng);
        let channel = &profile.channels[channel_index];
        let is_sale = is_sale_time && channel.name == profile.sale.channel;
        let buyer = if is_test || sample_bool(rng, GUEST_RATE) {
            self.customers.sample_guest(rng, channel_index)
        } else {
            let repeat_factor = month.repeat_factor * if is_sale { profile.sale.repeat_factor } else { 1.0 };
            self.customers.sample_customer(rng, ordered_at.day, channel_index, repeat_factor)
        };
        let coupon = match buyer {
            _ if is_sale => Some(&profile.sale.coupon),
            Buyer { customer_number: None, .. } => None,
            Buyer { registration: Some(_), .. } => Some(&profile.first_order_coupon),
            _ => Some(&profile.repeat_order_coupon),
        };
        let coupon = coupon.filter(|coupon| sample_bool(rng, coupon.usage_rate));

        let is_overseas = buyer.destination.is_overseas();
        let payment_method =
            &profile.payment_methods[if is_overseas { 0 } else { month.payment_methods.sample_index(rng) }];
        let lifecycle = if is_test {
            Lifecycle::from_test_order(ordered_at)
        } else {
            Lifecycle::sample_events(rng, ordered_at, payment_method.is_deferred, is_overseas)
        };
        let is_revenue = !is_test && lifecycle.cancelled_at.is_none();
        let lines = self.baskets.sample_basket(rng, coupon.map_or(0, |coupon| coupon.percent_off), is_revenue);
        let cost_factor = month.cost_factor;
        Order { index, ordered_at, buyer, channel, payment_method, coupon, lines, cost_factor, is_test, lifecycle }
    }
}

impl<'a> Iterator for OrderGenerator<'a> {
    type Item = Order<'a>;

    fn next(&mut self) -> Option<Order<'a>> {
        let index = self.next_index;
        (index < self.order_count).then(|| {
            self.next_index += 1;
            self.generate_order(index)
        })
    }
}
