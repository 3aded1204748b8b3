//! Decodes a frame. rmcp's own decoder drops a request that it cannot parse, with no reply and no audit line.

use rmcp::model::*;
use serde_json::json;

use super::envelope::Envelope;
use super::framing::{Frame, MAX_LINE_BYTES};
use crate::error::{ErrorCode, ToolError};

/// A decoded value takes some hundred bytes, however short its text. No valid message has more than a few dozen.
const MAX_VALUES: usize = 2000;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Replaces `tools/call`, which rmcp would answer by itself where the parameters are invalid.
pub const MALFORMED_CALL: &str = "tools/call (malformed)";

/// The result of decoding one line.
pub enum Decoded {
    Message(Box<ClientJsonRpcMessage>),
    /// The line gets this error, without an id.
    Invalid(ErrorData),
    Ignored,
}

/// An extension on a request that must be answered with an error instead of being run.
#[derive(Clone)]
pub struct Rejection {
    pub error_code: rmcp::model::ErrorCode,
    pub tool_error: ToolError,
}

impl Rejection {
    pub fn new(error_code: rmcp::model::ErrorCode, code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self { error_code, tool_error: ToolError::new(code, message) }
    }

    /// Converts the rejection to a JSON-RPC error.
    pub fn to_error(&self) -> ErrorData {
        ErrorData::new(self.error_code, self.tool_error.message().to_owned(), None)
    }
}

/// Decodes `frame`. An invalid request with a readable id becomes a request that carries a `Rejection`.
pub fn decode_frame(frame: &Frame) -> Decoded {
    let reject_as_too_large = |envelope| {
        let message = format!("The message exceeds {MAX_LINE_BYTES} bytes or {MAX_VALUES} JSON values. Send less.");
        reject_envelope(envelope, Rejection::new(rmcp::model::ErrorCode::INVALID_REQUEST, ErrorCode::TooLarge, message))
    };
    let line = match frame {
        Frame::Line(line) => line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line),
        Frame::Oversized(envelope) => return reject_as_too_large(envelope),
    };
    // A short line cannot have too many values, so an ordinary call is not scanned.
    let envelope = (line.len() > MAX_VALUES).then(|| Envelope::from_line(line));
    if let Some(envelope) = envelope.as_ref().filter(|envelope| envelope.value_count > MAX_VALUES) {
        return reject_as_too_large(envelope);
    }
    let error = match serde_json::from_slice::<ClientJsonRpcMessage>(line) {
        Ok(mut message) => {
            if let JsonRpcMessage::Request(request) = &mut message {
                reroute_malformed_call(&mut request.request);
            }
            return Decoded::Message(message.into());
        }
        Err(error) => error,
    };
    let envelope = envelope.unwrap_or_else(|| Envelope::from_line(line));
    let (error_code, message) = if error.is_data() {
        (rmcp::model::ErrorCode::INVALID_REQUEST, "The message is not a valid JSON-RPC 2.0 request.".to_owned())
    } else if envelope.has_field("id") {
        // A syntax error names a position and never quotes the input.
        (rmcp::model::ErrorCode::PARSE_ERROR, format!("The message cannot be parsed as JSON: {error}."))
    } else {
        // Not a message at all. Answering it could start a loop with a peer that echoes its input.
        return Decoded::Ignored;
    };
    reject_envelope(&envelope, Rejection::new(error_code, ErrorCode::InvalidArgument, message))
}

fn reject_envelope(envelope: &Envelope, rejection: Rejection) -> Decoded {
    let is_response = envelope.has_field("result") || envelope.has_field("error");
    let message = match (envelope.parse_field("id"), envelope.has_field("method")) {
        (Some(id), true) => JsonRpcMessage::request(build_rejected_request(envelope, rejection), id),
        // Fails the server's own request at once, rather than at its timeout.
        (Some(id), false) if is_response => JsonRpcMessage::error(rejection.to_error(), Some(id)),
        // A notification gets no reply.
        (None, true) if !envelope.has_field("id") => return Decoded::Ignored,
        _ => return Decoded::Invalid(rejection.to_error()),
    };
    Decoded::Message(message.into())
}

fn build_rejected_request(envelope: &Envelope, rejection: Rejection) -> ClientRequest {
    let is_call = envelope.parse_field::<String>("method").is_some_and(|method| method == "tools/call");
    let params = json!({
        "name": envelope.parse_field::<String>("name"),
        "arguments": format!("({} bytes)", envelope.byte_count),
    });
    let method = if is_call { MALFORMED_CALL } else { "(malformed)" };
    let mut request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
    *request.get_meta_mut() = envelope.parse_field("_meta").unwrap_or_default();
    request.extensions_mut().insert(rejection);
    request
}

fn reroute_malformed_call(request: &mut ClientRequest) {
    let ClientRequest::CustomRequest(unparsed) = request else { return };
    if unparsed.method != "tools/call" {
        return;
    }
    if let Some(params) = unparsed.params.as_mut().and_then(|params| params.as_object_mut()) {
        params.retain(|_, value| !value.is_null());
    }
    match unparsed.params_as() {
        Ok(Some(params)) => {
            let mut call = CallToolRequest::new(params);
            call.extensions = std::mem::take(&mut unparsed.extensions);
            *request = ClientRequest::CallToolRequest(call);
        }
        _ => unparsed.method = MALFORMED_CALL.to_owned(),
    }
}
