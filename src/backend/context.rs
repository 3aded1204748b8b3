//! The timeout, cancellation token and billing counter of one call.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
pub use tokio_util::sync::CancellationToken;

use crate::error::{ErrorCode, Result, ToolError};

/// The bytes that a call has been billed for, on an engine that bills.
#[derive(Clone, Default)]
pub struct BytesBilledCounter(Arc<Mutex<Option<u64>>>);

impl BytesBilledCounter {
    /// Adds `bytes` to the total.
    #[cfg(feature = "bigquery")]
    pub fn add(&self, bytes: u64) {
        *self.0.lock().get_or_insert_default() += bytes;
    }

    /// Returns the bytes billed, or `None` if `add` was never called.
    pub fn get_total(&self) -> Option<u64> {
        *self.0.lock()
    }
}

/// The deadline and cancellation token of a call. Every read requires one, so no read is unbounded.
#[derive(Clone)]
pub struct QueryContext {
    start_time: Instant,
    timeout: Duration,
    cancellation: CancellationToken,
    /// The config key that sets the timeout.
    timeout_key: &'static str,
    timeout_hint: &'static str,
    pub bytes_billed: BytesBilledCounter,
    /// When the data was read that the call has used, if it may since have changed.
    read_time: Arc<OnceLock<Instant>>,
}

impl QueryContext {
    /// Creates a context that times out after `timeout`, reported as `limits.report_seconds`.
    pub fn new(timeout: Duration, cancellation: CancellationToken) -> Self {
        Self {
            start_time: Instant::now(),
            timeout,
            cancellation,
            timeout_key: "limits.report_seconds",
            timeout_hint: "Narrow the dates and try again.",
            bytes_billed: BytesBilledCounter::default(),
            read_time: Arc::default(),
        }
    }

    /// Returns a context for work that no call can cancel.
    pub fn without_cancellation(timeout: Duration) -> Self {
        Self::new(timeout, CancellationToken::default())
    }

    /// Returns a context that adds its billed bytes to `bytes_billed`.
    pub fn with_bytes_billed(self, bytes_billed: BytesBilledCounter) -> Self {
        Self { bytes_billed, ..self }
    }

    /// Returns a context for the same call that times out `timeout` from now, reported as `limits.sql_seconds`.
    pub fn restart_as_sql(&self, timeout: Duration) -> Self {
        let timeout_hint = "Narrow `ordered_at`, aggregate, or use a fixed tool such as sales_summary.";
        Self { start_time: Instant::now(), timeout, timeout_key: "limits.sql_seconds", timeout_hint, ..self.clone() }
    }

    /// Returns whether the call is cancelled or has exceeded its timeout by more than `grace_period`.
    pub fn is_overdue_by(&self, grace_period: Duration) -> bool {
        self.cancellation.is_cancelled() || self.start_time.elapsed() > self.timeout + grace_period
    }

    /// Records that the call uses data that was read at `time`. The first record stays, which is the oldest.
    pub fn record_read_time(&self, time: Instant) {
        self.read_time.get_or_init(|| time);
    }

    /// Returns how long before the call its data was read, if that was recorded.
    pub fn get_data_age(&self) -> Option<Duration> {
        self.read_time.get().map(|&time| self.start_time.saturating_duration_since(time))
    }

    /// Returns when the call started, or was last restarted.
    pub fn get_start_time(&self) -> Instant {
        self.start_time
    }

    /// Returns the time until the deadline, or zero if it has passed.
    pub fn get_remaining_time(&self) -> Duration {
        self.timeout.saturating_sub(self.start_time.elapsed())
    }

    /// Fails if the call is cancelled or has timed out.
    pub fn check(&self) -> Result<()> {
        self.check_not_cancelled()?;
        if self.get_remaining_time().is_zero() { Err(self.build_timeout_error()) } else { Ok(()) }
    }

    /// Fails if the call is cancelled.
    pub fn check_not_cancelled(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            Err(ToolError::new(ErrorCode::Cancelled, "The call was cancelled."))
        } else {
            Ok(())
        }
    }

    /// Returns the timeout error, which names the config key of the timeout.
    pub fn build_timeout_error(&self) -> ToolError {
        let (seconds, Self { timeout_key, timeout_hint, .. }) = (self.timeout.as_secs_f64(), self);
        ToolError::new(
            ErrorCode::Timeout,
            format!("Query timed out after {seconds} s (`{timeout_key}`). {timeout_hint}"),
        )
    }

    /// Waits until the call is cancelled or times out, and returns the matching error.
    #[cfg(feature = "network")]
    pub async fn wait_for_interruption(&self) -> ToolError {
        self.cancellation.run_until_cancelled(tokio::time::sleep(self.get_remaining_time())).await;
        self.check_not_cancelled().err().unwrap_or_else(|| self.build_timeout_error())
    }

    /// Sleeps for one iteration of a polling loop, then fails if the call is cancelled or has timed out.
    pub fn sleep_poll_interval(&self) -> Result<()> {
        std::thread::sleep(Duration::from_millis(2));
        self.check()
    }
}
