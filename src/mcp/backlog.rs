//! Requests that were read but may not start yet. Reading ahead lets a cancellation, an elicitation response or the end
//! of input overtake them. They are kept undecoded, which is several times smaller.

use std::collections::VecDeque;

use rmcp::model::RequestId;

use super::framing::Frame;

const MAX_BACKLOG_BYTES: usize = 16 << 20;

/// A request that is waiting for capacity.
pub struct QueuedRequest {
    pub frame: Frame,
    /// `None` for an invalid line, which is answered without an id.
    pub id: Option<RequestId>,
    pub is_cancelled: bool,
}

/// A first-in, first-out queue that tracks its size in bytes.
#[derive(Default)]
pub struct Backlog {
    requests: VecDeque<QueuedRequest>,
    byte_count: usize,
}

impl QueuedRequest {
    fn count_bytes(&self) -> usize {
        size_of::<Self>() + self.frame.count_retained_bytes()
    }
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.byte_count >= MAX_BACKLOG_BYTES
    }

    pub fn push_request(&mut self, frame: Frame, id: Option<RequestId>) {
        let request = QueuedRequest { frame, id, is_cancelled: false };
        self.byte_count += request.count_bytes();
        self.requests.push_back(request);
    }

    pub fn pop_request(&mut self) -> Option<QueuedRequest> {
        self.requests.pop_front().inspect(|request| self.byte_count -= request.count_bytes())
    }

    /// Marks the request as cancelled. It stays queued, so that it is still audited.
    pub fn cancel_request(&mut self, id: &RequestId) {
        // From the back, because a cancellation usually follows its request closely.
        if let Some(request) = self.requests.iter_mut().rfind(|request| request.id.as_ref() == Some(id)) {
            request.is_cancelled = true;
        }
    }
}
