//! The proof that a write has been audited.

use jiff::Timestamp;

/// Proves that the intent to change an order is in the audit log. No connection may change rows without one.
pub struct Intent {
    recorded_at: Timestamp,
}

impl Intent {
    /// Creates the proof. `clippy.toml` reserves this for the pipeline, which has just synced the audit line.
    pub fn new(recorded_at: Timestamp) -> Self {
        Self { recorded_at }
    }

    /// Returns the time at which the audit line was written.
    pub fn recorded_at(&self) -> Timestamp {
        self.recorded_at
    }
}
