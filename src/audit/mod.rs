//! The audit log: one JSON line for each call, hash-chained, and shared by any number of processes.

mod chain;
mod event;
mod identifiers;
mod log;
mod redact;
mod redact_sql;
mod rotation;

pub use self::chain::{VerificationResult, verify_chain};
pub use self::event::{AuditEvent, INTENT, OK, TERMINAL_CLIENT};
pub use self::log::{AuditLog, Clock};
