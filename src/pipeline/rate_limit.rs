//! A per-process limit on operations per minute.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

use crate::error::{ErrorCode, Result, ToolError};

/// A token bucket that holds one minute's quota.
pub struct RateLimit {
    limiter: DefaultDirectRateLimiter,
    max_per_minute: NonZeroU32,
    unit: &'static str,
}

impl RateLimit {
    /// Creates the limit of the setting `limits.{unit}_per_minute`.
    pub fn new(max_per_minute: NonZeroU32, unit: &'static str) -> Self {
        Self { limiter: RateLimiter::direct(Quota::per_minute(max_per_minute)), max_per_minute, unit }
    }

    /// Counts one operation, or fails with the time until the next is allowed.
    pub fn acquire_permit(&self) -> Result<()> {
        let Self { limiter, max_per_minute, unit } = self;
        limiter.check().map_err(|denial| {
            let seconds = denial.wait_time_from(limiter.clock().now()).as_secs_f64().ceil().max(1.0);
            let message = format!(
                "The rate limit of {max_per_minute} {unit} a minute (`limits.{unit}_per_minute`) is exceeded. Retry in {seconds} s."
            );
            ToolError::new(ErrorCode::RateLimited, message)
        })
    }
}
