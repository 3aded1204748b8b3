//! Who places each order: a guest, a new customer, or one whose next order is due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;

use super::profile::ShopProfile;
use super::sampling::{WeightedIndex, sample_bool, sample_uniform_index};
use crate::types::calendar::Day;

/// The probability of another order after the second or a later one.
const LATER_REPEAT_RATE: f64 = 0.76;
/// Leaves room for new customers when many repeat orders are due at once.
const MAX_REPEAT_SHARE: f64 = 0.8;
const CHANNEL_SWITCH_RATE: f64 = 0.15;

/// Where an order is shipped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destination<'a> {
    /// A prefecture of Japan.
    Domestic(&'a str),
    /// A country code.
    Overseas(&'a str),
}

/// The personal data of a new customer.
pub struct Registration<'a> {
    pub family_name: &'a str,
    pub given_name: &'a str,
    /// Seven digits of the phone number.
    pub phone_digits: u32,
}

/// The person who places an order.
pub struct Buyer<'a> {
    /// The customer's serial number. A guest has none.
    pub customer_number: Option<u32>,
    pub destination: Destination<'a>,
    /// It is present on the customer's first order.
    pub registration: Option<Registration<'a>>,
}

/// The day on which a customer's next order is due, the customer's number and the destination.
type ScheduledOrder<'a> = (Day, u32, Destination<'a>);

/// The customers so far, and the repeat orders that they will place.
pub struct CustomerPool<'a> {
    profile: &'a ShopProfile,
    prefectures: WeightedIndex,
    countries: WeightedIndex,
    customer_count: u32,
    /// One queue for each channel, earliest first.
    queues: Vec<BinaryHeap<Reverse<ScheduledOrder<'a>>>>,
}

impl<'a> Destination<'a> {
    /// Returns the prefecture of a domestic destination.
    pub fn get_prefecture(self) -> Option<&'a str> {
        if let Self::Domestic(prefecture) = self { Some(prefecture) } else { None }
    }

    /// Returns the country code.
    pub fn get_country(self) -> &'a str {
        if let Self::Overseas(country) = self { country } else { "JP" }
    }

    /// Returns whether the destination is outside Japan.
    pub fn is_overseas(self) -> bool {
        matches!(self, Self::Overseas(_))
    }
}

impl<'a> CustomerPool<'a> {
    /// Returns a pool with no customers.
    pub fn new(profile: &'a ShopProfile) -> Self {
        Self {
            profile,
            prefectures: WeightedIndex::new(profile.prefectures.iter().map(|&(_, weight)| weight)),
            countries: WeightedIndex::new(profile.overseas_countries.iter().map(|&(_, weight)| weight)),
            customer_count: 0,
            queues: vec![BinaryHeap::new(); profile.channels.len()],
        }
    }

    /// Returns a buyer who has no account.
    pub fn sample_guest(&self, rng: &mut Rng, channel_index: usize) -> Buyer<'a> {
        Buyer { customer_number: None, destination: self.sample_destination(rng, channel_index), registration: None }
    }

    /// Returns a customer whose next order is due on `day`, or else a new one. `repeat_factor` multiplies the
    /// probability that a new one orders again.
    pub fn sample_customer(&mut self, rng: &mut Rng, day: Day, channel_index: usize, repeat_factor: f64) -> Buyer<'a> {
        let (profile, queue) = (self.profile, &mut self.queues[channel_index]);
        let due = queue.peek().map(|&Reverse(scheduled)| scheduled).filter(|&(due_day, ..)| due_day <= day);
        let (number, destination, registration, repeat_rate) = match due {
            Some((_, number, destination)) if sample_bool(rng, MAX_REPEAT_SHARE) => {
                queue.pop();
                (number, destination, None, LATER_REPEAT_RATE)
            }
            _ => {
                self.customer_count += 1;
                let [family_name, given_name] = [&profile.family_names, &profile.given_names]
                    .map(|names| names[sample_uniform_index(rng, names.len())].as_str());
                let registration = Registration { family_name, given_name, phone_digits: rng.u32(..10_000_000) };
                let repeat_rate = profile.channels[channel_index].repeat_rate * repeat_factor;
                (self.customer_count, self.sample_destination(rng, channel_index), Some(registration), repeat_rate)
            }
        };
        if sample_bool(rng, repeat_rate) {
            let switches_channel = !destination.is_overseas() && sample_bool(rng, CHANNEL_SWITCH_RATE);
            let next_index =
                if switches_channel { sample_uniform_index(rng, self.queues.len()) } else { channel_index };
            // The product of two uniform numbers gives mostly short intervals and a long tail.
            let interval_days = 7 + (200.0 * rng.f64() * rng.f64()) as i32;
            self.queues[next_index].push(Reverse((day + interval_days, number, destination)));
        }
        Buyer { customer_number: Some(number), destination, registration }
    }

    fn sample_destination(&self, rng: &mut Rng, channel_index: usize) -> Destination<'a> {
        if sample_bool(rng, self.profile.channels[channel_index].overseas_rate) {
            Destination::Overseas(&self.profile.overseas_countries[self.countries.sample_index(rng)].0)
        } else {
            Destination::Domestic(&self.profile.prefectures[self.prefectures.sample_index(rng)].0)
        }
    }
}
