//! A cached value with a time to live.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::backend::context::QueryContext;
use crate::error::Result;

/// How long columns, labels and statistics are cached. No figure of a report ever is.
pub const METADATA_TTL: Duration = Duration::from_secs(600);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A value that is expensive to load, with the time at which it was loaded.
pub struct Cached<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cached<T> {
    /// Returns the value, after loading it if it is older than `max_age`. Concurrent callers share one load, and an
    /// error is not cached.
    pub fn get_or_load(
        &self,
        max_age: Duration,
        context: &QueryContext,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut entry = loop {
            match self.0.try_lock_for(LOCK_POLL_INTERVAL) {
                Some(entry) => break entry,
                None => context.check()?,
            }
        };
        match &*entry {
            Some((loaded_at, value)) if loaded_at.elapsed() <= max_age => Ok(value.clone()),
            _ => {
                let value = Arc::new(load()?);
                Ok(entry.insert((Instant::now(), value)).1.clone())
            }
        }
    }

    /// Drops the value, unless it is being loaded.
    pub fn invalidate(&self) {
        self.0.try_lock().and_then(|mut entry| entry.take());
    }
}
