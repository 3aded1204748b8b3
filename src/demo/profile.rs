//! The shop's catalog and the parameters of its distributions, as `data/demo.toml` gives them.

use anyhow::Result;
use serde::Deserialize;

/// The contents of `data/demo.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShopProfile {
    pub family_names: Vec<String>,
    pub given_names: Vec<String>,
    pub prefectures: Vec<(String, f64)>,
    pub overseas_countries: Vec<(String, f64)>,
    pub month_weights: [f64; 12],
    pub weekday_weights: [f64; 7],
    pub hour_weights: [f64; 24],
    pub channels: Vec<Channel>,
    pub payment_methods: Vec<PaymentMethod>,
    pub first_order_coupon: Coupon,
    pub repeat_order_coupon: Coupon,
    pub products: Vec<Product>,
    pub sale: Sale,
}

/// A sales channel, whose weight changes linearly over the shop's history.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub name: String,
    pub initial_weight: f64,
    pub final_weight: f64,
    /// The probability that a customer who first orders here orders again.
    pub repeat_rate: f64,
    /// The probability that a new customer lives overseas.
    pub overseas_rate: f64,
}

/// A payment method, whose weight changes linearly over the shop's history.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaymentMethod {
    pub name: String,
    pub initial_weight: f64,
    pub final_weight: f64,
    /// Whether the customer pays between ordering and shipping.
    pub is_deferred: bool,
}

/// A discount on every line of an order.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coupon {
    pub code: String,
    pub percent_off: i64,
    /// The probability that an eligible order uses it.
    pub usage_rate: f64,
}

/// An entry of the catalog.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Product {
    pub name: String,
    pub category: String,
    pub brand: String,
    pub price: i64,
    pub cost: Option<i64>,
    /// The percentage of tax that `price` contains.
    pub tax_rate: i64,
    pub weight: f64,
    pub peak_month: Option<i8>,
    /// The name of a product that is often ordered with this one.
    pub bought_with: Option<String>,
}

/// A sale on one channel that recurs in each of `months`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sale {
    pub channel: String,
    pub months: Vec<i8>,
    pub start_day: i8,
    pub start_hour: i32,
    pub duration_hours: i32,
    /// The multiplier of the channel's demand.
    pub demand_factor: f64,
    /// The multiplier of the repeat rate of the customers who first order during the sale.
    pub repeat_factor: f64,
    pub coupon: Coupon,
}

impl ShopProfile {
    /// Parses the profile that is compiled into the program.
    pub fn load() -> Result<Self> {
        Ok(toml::from_str(include_str!("../../data/demo.toml"))?)
    }
}
