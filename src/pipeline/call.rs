//! One request to run a tool.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::backend::BytesBilledCounter;
use crate::mutation::ConfirmationChannel;
use crate::query::row_sink::RowSink;

/// A call as the client sent it. Nothing in it has been validated.
pub struct Call<'a> {
    pub client_name: &'a str,
    pub tool_name: &'a str,
    pub arguments: &'a Value,
    pub cancellation: CancellationToken,
    pub confirmation: ConfirmationChannel,
    pub bytes_billed: BytesBilledCounter,
    /// It gets the rows of the result's main table, which then has no row limit. Only the terminal gives one.
    pub row_sink: Option<&'a dyn RowSink>,
}

impl<'a> Call<'a> {
    /// Creates a call that is never cancelled and cannot ask for confirmation.
    pub fn new(client_name: &'a str, tool_name: &'a str, arguments: &'a Value) -> Self {
        Self {
            client_name,
            tool_name,
            arguments,
            cancellation: CancellationToken::new(),
            confirmation: ConfirmationChannel::default(),
            bytes_billed: BytesBilledCounter::default(),
            row_sink: None,
        }
    }
}
