//! The content of one audit line.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::redact::{redact_arguments, redact_name};
use crate::error::ErrorCode;

/// The outcome of a call that succeeded.
pub const OK: &str = "ok";
/// The outcome on the line that precedes a write.
pub const INTENT: &str = "intent";

/// The client name of a command that is run at the terminal.
pub const TERMINAL_CLIENT: &str = "terminal";

/// One call, with personal data already redacted. It never holds a result. The field names are a stored format.
#[derive(Default, Serialize)]
pub struct AuditEvent {
    client: String,
    tool: String,
    args: Value,
    outcome: &'static str,
    rows: usize,
    ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_billed: Option<u64>,
    /// The stored order id, on both lines of a write.
    #[serde(skip_serializing_if = "Option::is_none")]
    order_id: Option<String>,
    /// The hash of the write's first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    intent: Option<String>,
    /// The last hash of the archived log.
    #[serde(skip_serializing_if = "Option::is_none")]
    continues: Option<String>,
}

impl AuditEvent {
    /// Creates the event of a call whose `outcome` is its row count or its error code.
    pub fn new(client_name: &str, tool_name: &str, arguments: &Value, outcome: Result<usize, ErrorCode>) -> Self {
        Self {
            client: redact_name(client_name),
            tool: redact_name(tool_name),
            args: redact_arguments(arguments, outcome.err()),
            outcome: outcome.err().map_or(OK, Into::into),
            rows: outcome.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Creates the first event of a log whose predecessor ends with `archived_hash`.
    pub(super) fn from_rotation(archived_hash: String) -> Self {
        Self { continues: Some(archived_hash), ..Self::new(TERMINAL_CLIENT, "audit rotate", &json!({}), Ok(0)) }
    }

    /// Adds the call's duration and the bytes that it was billed for.
    pub fn with_cost(self, duration: Duration, bytes_billed: Option<u64>) -> Self {
        Self { ms: duration.as_micros() as f64 / 1000.0, bytes_billed, ..self }
    }

    /// Converts the event to the one that precedes a change to `order_id`.
    pub fn into_intent(self, order_id: &str) -> Self {
        Self { outcome: INTENT, order_id: Some(order_id.to_owned()), ..self }
    }

    /// Links the event to the intent line whose hash is `intent_hash`.
    pub fn with_intent(self, order_id: String, intent_hash: String) -> Self {
        Self { order_id: Some(order_id), intent: Some(intent_hash), ..self }
    }

    pub(super) fn is_write(&self) -> bool {
        self.order_id.is_some()
    }
}
