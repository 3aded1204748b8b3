//! What happens to an order after it is placed: payment, shipping, cancellation and refunds.

use std::ops::Range;

use fastrand::Rng;

use super::sampling::sample_bool;
use crate::types::calendar::LocalDateTime;

const CANCELLATION_RATE: f64 = 0.035;
/// Some customers who choose a deferred payment never pay.
const DEFERRED_CANCELLATION_RATE: f64 = 0.1;
const RETURN_RATE: f64 = 0.03;
const PARTIAL_REFUND_RATE: f64 = 0.01;
/// An order that is paid before this second of the day can ship on the same day.
const SHIPPING_CUTOFF_SECOND: u32 = 12 * 3600;
const SHIPPING_SECOND: u32 = 16 * 3600;
const SUNDAY: u32 = 6;

/// The times of an order's events, past and future. An event that never happens has none.
#[derive(Clone, Copy, Default)]
pub struct Lifecycle {
    pub paid_at: Option<LocalDateTime>,
    pub shipped_at: Option<LocalDateTime>,
    pub delivered_at: Option<LocalDateTime>,
    pub cancelled_at: Option<LocalDateTime>,
    pub refunded_at: Option<LocalDateTime>,
    /// Whether the refund is for a return of the whole order.
    pub is_return: bool,
}

impl Lifecycle {
    /// Returns the lifecycle of a test order, which is complete at once and never ships.
    pub fn from_test_order(ordered_at: LocalDateTime) -> Self {
        Self { paid_at: Some(ordered_at), delivered_at: Some(ordered_at), ..Self::default() }
    }

    /// Samples the events of an order. `is_deferred` says whether it is paid later than `ordered_at`.
    pub fn sample_events(rng: &mut Rng, ordered_at: LocalDateTime, is_deferred: bool, is_overseas: bool) -> Self {
        if sample_bool(rng, if is_deferred { DEFERRED_CANCELLATION_RATE } else { CANCELLATION_RATE }) {
            let cancelled_at = add_delay(rng, ordered_at, if is_deferred { 72..120 } else { 1..20 });
            return Self {
                paid_at: (!is_deferred).then_some(ordered_at),
                cancelled_at: Some(cancelled_at),
                ..Self::default()
            };
        }
        let paid_at = if is_deferred { add_delay(rng, ordered_at, 1..60) } else { ordered_at };
        let backorder_days = if sample_bool(rng, 0.15) { rng.i32(1..5) } else { 0 };
        let day = paid_at.day + i32::from(paid_at.second >= SHIPPING_CUTOFF_SECOND) + backorder_days;
        let shipped_at = LocalDateTime { day: day + i32::from(day.get_weekday() == SUNDAY), second: SHIPPING_SECOND };
        let delivered_at = add_delay(rng, shipped_at, if is_overseas { 120..240 } else { 40..76 });
        let is_return = sample_bool(rng, RETURN_RATE);
        let has_refund = is_return || sample_bool(rng, PARTIAL_REFUND_RATE);
        Self {
            paid_at: Some(paid_at),
            shipped_at: Some(shipped_at),
            delivered_at: Some(delivered_at),
            cancelled_at: None,
            refunded_at: has_refund.then(|| add_delay(rng, delivered_at, 48..288)),
            is_return,
        }
    }

    /// Returns the lifecycle without the events at or after `end`.
    pub fn truncate_at(self, end: LocalDateTime) -> Self {
        let [paid_at, shipped_at, delivered_at, cancelled_at, refunded_at] =
            self.list_events().map(|event| event.filter(|&time| time < end));
        let is_return = self.is_return && refunded_at.is_some();
        Self { paid_at, shipped_at, delivered_at, cancelled_at, refunded_at, is_return }
    }

    /// Returns the time of the first event at or after `start`.
    pub fn find_next_event(self, start: LocalDateTime) -> Option<LocalDateTime> {
        self.list_events().into_iter().flatten().filter(|&time| time >= start).min()
    }

    /// Returns the order's status after its last event.
    pub fn get_status(self) -> &'static str {
        match self {
            Self { cancelled_at: Some(_), .. } => "cancelled",
            Self { is_return: true, .. } => "returned",
            Self { delivered_at: Some(_), .. } => "completed",
            Self { shipped_at: Some(_), .. } => "shipped",
            Self { paid_at: Some(_), .. } => "pending",
            _ => "unpaid",
        }
    }

    /// Returns the amount refunded on an order whose lines are worth `order_value`.
    pub fn compute_refund(self, order_value: i64) -> i64 {
        self.refunded_at.map_or(0, |_| if self.is_return { order_value } else { order_value / 5 })
    }

    fn list_events(self) -> [Option<LocalDateTime>; 5] {
        [self.paid_at, self.shipped_at, self.delivered_at, self.cancelled_at, self.refunded_at]
    }
}

/// Adds a random number of whole minutes within `hours` to `time`.
fn add_delay(rng: &mut Rng, time: LocalDateTime, hours: Range<i64>) -> LocalDateTime {
    time.add_seconds(rng.i64(hours.start * 60..hours.end * 60) * 60)
}
