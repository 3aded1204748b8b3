//! Keeps the demo shop in the home directory in step with the clock.

use std::path::PathBuf;

use parking_lot::Mutex;

use super::database::update_database;
use super::generator::{DEFAULT_ORDER_COUNT, DEFAULT_SEED, DemoOptions};
use crate::error::{ErrorCode, ToolError};
use crate::platform;
use crate::types::calendar::LocalDateTime;
use crate::types::time_range::TimeRange;

/// The demo shop that is served when no database is configured. It is regenerated each day, and gets each of the
/// day's orders, shipments, cancellations and refunds at its time.
pub struct DemoShop {
    path: PathBuf,
    /// The times at which the file needs no update.
    valid_range: Mutex<Option<TimeRange>>,
}

impl DemoShop {
    /// Returns the shop that is stored at `path`, without creating the file.
    pub fn new(path: PathBuf) -> Self {
        Self { path, valid_range: Mutex::default() }
    }

    /// Creates or updates the file, so that it holds every event up to `now` and none after it.
    pub fn advance_to(&self, now: LocalDateTime) -> Result<(), ToolError> {
        let mut valid_range = self.valid_range.lock();
        if !valid_range.is_some_and(|range| range.contains(now)) || !self.path.exists() {
            let message = "The demo database could not be written. Ask the operator to run `ec-orders-mcp check`.";
            let end = self.update_file(now).map_err(|error| {
                ToolError::new(ErrorCode::DatabaseUnavailable, message).with_operator_detail(format!("{error:#}"))
            })?;
            *valid_range = Some(TimeRange { start: now, end });
        }
        Ok(())
    }

    /// Returns the time of the next event, or else the end of the day.
    fn update_file(&self, now: LocalDateTime) -> anyhow::Result<LocalDateTime> {
        // Several servers can share one home directory.
        let lock_file =
            platform::build_private_file_options().create(true).append(true).open(self.path.with_extension("lock"))?;
        lock_file.lock()?;
        let options = DemoOptions { order_count: DEFAULT_ORDER_COUNT, seed: DEFAULT_SEED, end: (now.day + 1).into() };
        update_database(&self.path, options, now.to_minute_end())
    }
}
