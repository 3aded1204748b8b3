//! Stdio with back-pressure. rmcp starts a task for every request that it receives, so the limit is applied here.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::*;
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, StdioWriter, stdio_pipes};
use tokio::io::AsyncWriteExt;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, QueuedRequest};
use super::decoding::{Decoded, Rejection, decode_frame};
use super::framing::{Frame, FrameReader};
use super::load::{Load, LoadTracker};
use crate::error::ErrorCode;

/// After the end of input, calls are cancelled once no reply has been ready for this long. A script that pipes in its
/// requests and closes stdin still gets its replies.
const IDLE_TIMEOUT: Duration = Duration::from_millis(400);

/// The transport over stdin and stdout.
pub struct StdioTransport {
    /// `None` after the end of input.
    reader: Option<FrameReader<StdioReader>>,
    writer: Arc<Mutex<StdioWriter>>,
    tracker: LoadTracker,
    backlog: Backlog,
    /// The request just delivered, if it was cancelled in the backlog. rmcp is told next, so that it drops the reply.
    cancelled_id: Option<RequestId>,
    shutdown: CancellationToken,
    has_sent_request: bool,
}

impl StdioTransport {
    /// Creates the transport, which cancels `shutdown` once the client has disconnected.
    pub fn new(shutdown: CancellationToken) -> Self {
        #[expect(clippy::disallowed_methods, reason = "this is the MCP transport")]
        let (input, output) = stdio_pipes();
        Self {
            reader: Some(FrameReader::new(input)),
            writer: Arc::new(Mutex::new(output)),
            tracker: LoadTracker::default(),
            backlog: Backlog::default(),
            cancelled_id: None,
            shutdown,
            has_sent_request: false,
        }
    }

    /// Returns the message if it is to be delivered now.
    fn accept_frame(&mut self, frame: Frame) -> Option<ClientJsonRpcMessage> {
        let decoded = decode_frame(&frame);
        let id = match decoded {
            Decoded::Ignored => return None,
            Decoded::Invalid(_) => None,
            Decoded::Message(ref message) if let JsonRpcMessage::Request(request) = &**message => {
                Some(request.id.clone())
            }
            Decoded::Message(message) => return self.accept_control_message(*message),
        };
        if self.backlog.is_empty() && self.tracker.get_load().has_capacity() {
            return self.start_request(decoded, &frame);
        }
        self.backlog.push_request(frame, id);
        None
    }

    /// Notifications and responses bypass the backlog, because running requests may be waiting for them.
    fn accept_control_message(&mut self, message: ClientJsonRpcMessage) -> Option<ClientJsonRpcMessage> {
        let JsonRpcMessage::Notification(notification) = &message else {
            // Before the handshake, an unsolicited response would end the server.
            return self.has_sent_request.then_some(message);
        };
        if let ClientNotification::CancelledNotification(cancellation) = &notification.notification
            && let Some(id) = &cancellation.params.request_id
        {
            self.backlog.cancel_request(id);
        }
        Some(message)
    }

    fn start_request(&mut self, decoded: Decoded, frame: &Frame) -> Option<ClientJsonRpcMessage> {
        match decoded {
            Decoded::Message(mut message) => {
                if let JsonRpcMessage::Request(request) = &mut *message {
                    let permit = self.tracker.start_request(frame.count_retained_bytes());
                    request.request.extensions_mut().insert(Arc::new(permit));
                }
                return Some(*message);
            }
            Decoded::Invalid(error) => drop(tokio::spawn(self.send(JsonRpcMessage::error(error, None)))),
            Decoded::Ignored => {}
        }
        None
    }

    fn start_queued_request(&mut self) -> Option<ClientJsonRpcMessage> {
        let QueuedRequest { frame, id, is_cancelled } = self.backlog.pop_request()?;
        let mut message = self.start_request(decode_frame(&frame), &frame)?;
        // It is still delivered, so that a call gets its audit line.
        if is_cancelled && let JsonRpcMessage::Request(request) = &mut message {
            let rejection = Rejection::new(
                rmcp::model::ErrorCode::INVALID_REQUEST,
                ErrorCode::Cancelled,
                "The request was cancelled.",
            );
            request.request.extensions_mut().insert(rejection);
            self.cancelled_id = id;
        }
        Some(message)
    }

    fn end_input(&mut self) {
        self.reader = None;
        tokio::spawn(close_when_idle(self.tracker.clone(), self.shutdown.clone()));
    }
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_sent_request |= matches!(message, JsonRpcMessage::Request(_));
        // Serialised before it waits for the writer: the text is far smaller than the tree of values.
        let encoded = serde_json::to_vec(&message).map(|mut line| {
            line.push(b'\n');
            (self.tracker.start_write(line.len()), line)
        });
        let writer = self.writer.clone();
        async move {
            let (pending_write, line) = encoded?;
            let mut writer = writer.lock().await;
            let write_line = async {
                writer.write_all(&line).await?;
                writer.flush().await
            };
            write_line.await.inspect_err(|_| pending_write.mark_output_closed())
        }
    }

    /// Cancel-safe, as rmcp requires: no message is held in a local variable across an `await`.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if let Some(id) = self.cancelled_id.take() {
            let cancellation = CancelledNotification::new(CancelledNotificationParam::new(Some(id), None));
            return Some(JsonRpcMessage::notification(cancellation.into()));
        }
        loop {
            // Lets handlers run during a burst of lines that are already buffered.
            tokio::task::coop::consume_budget().await;
            let (has_backlog, has_input) = (!self.backlog.is_empty(), self.reader.is_some());
            let is_shutting_down = self.shutdown.is_cancelled();
            let can_start = move |load: &Load| has_backlog && load.has_capacity();
            // rmcp drops the replies that are unwritten 5 s after it sees the end of input, so it sees that last.
            let is_finished = move |load: &Load| {
                let is_drained = load.unwritten_bytes == 0 && (load.used_slots == 0 || is_shutting_down);
                load.is_output_closed || (!has_input && !has_backlog && is_drained)
            };
            let load = self.tracker.get_load();
            if is_finished(&load) {
                self.shutdown.cancel();
                return None;
            }
            let message = if can_start(&load) {
                self.start_queued_request()
            } else {
                let reader = self.reader.as_mut().filter(|_| !self.backlog.is_full());
                let may_read = reader.is_some();
                let frame = tokio::select! {
                    biased;
                    frame = async { reader?.read_frame().await.ok()? }, if may_read => frame,
                    () = self.tracker.wait_until(|load| can_start(load) || is_finished(load)), if has_backlog || !has_input => continue,
                    () = self.shutdown.cancelled(), if !has_input && !is_shutting_down => continue,
                };
                match frame {
                    Some(frame) => self.accept_frame(frame),
                    None => {
                        self.end_input();
                        continue;
                    }
                }
            };
            if message.is_some() {
                return message;
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        // Every message is flushed as it is written.
        Ok(())
    }
}

/// Time spent waiting for the client to read does not count as idle.
async fn close_when_idle(tracker: LoadTracker, shutdown: CancellationToken) {
    loop {
        let written_before = tracker.get_load().written_messages;
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let load = tracker.get_load();
        if load.unwritten_bytes == 0 && load.written_messages == written_before {
            return shutdown.cancel();
        }
    }
}
