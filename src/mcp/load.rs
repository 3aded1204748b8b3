//! Counts running requests and unwritten output, which decide whether another request may start.
//!
//! Each count is held by a guard and not by request id, so a cancelled request or a duplicate id cannot leak one.

use tokio::sync::watch;

const MAX_SLOTS: usize = 64;
/// A request takes one slot, and one more for each this many bytes.
const BYTES_PER_SLOT: usize = 64 << 10;
const MAX_UNWRITTEN_BYTES: usize = 256 << 10;

/// A snapshot of the counters.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub used_slots: usize,
    pub unwritten_bytes: usize,
    pub written_messages: u64,
    pub is_output_closed: bool,
}

/// The shared counters, whose changes can be awaited.
#[derive(Clone, Default)]
pub struct LoadTracker(watch::Sender<Load>);

/// Held while a request's handler runs.
pub struct RequestPermit {
    tracker: LoadTracker,
    slot_count: usize,
}

/// Held until a message has been written.
pub struct PendingWrite {
    tracker: LoadTracker,
    byte_count: usize,
}

impl Load {
    pub fn has_capacity(&self) -> bool {
        self.used_slots < MAX_SLOTS && self.unwritten_bytes < MAX_UNWRITTEN_BYTES
    }
}

impl LoadTracker {
    pub fn get_load(&self) -> Load {
        *self.0.borrow()
    }

    pub async fn wait_until(&self, condition: impl FnMut(&Load) -> bool) {
        // It fails only without a sender, and `self` is one.
        drop(self.0.subscribe().wait_for(condition).await);
    }

    pub fn start_request(&self, request_bytes: usize) -> RequestPermit {
        let slot_count = 1 + request_bytes / BYTES_PER_SLOT;
        self.0.send_modify(|load| load.used_slots += slot_count);
        RequestPermit { tracker: self.clone(), slot_count }
    }

    pub fn start_write(&self, byte_count: usize) -> PendingWrite {
        self.0.send_modify(|load| load.unwritten_bytes += byte_count);
        PendingWrite { tracker: self.clone(), byte_count }
    }
}

impl PendingWrite {
    pub fn mark_output_closed(&self) {
        self.tracker.0.send_modify(|load| load.is_output_closed = true);
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        self.tracker.0.send_modify(|load| load.used_slots -= self.slot_count);
    }
}

impl Drop for PendingWrite {
    fn drop(&mut self) {
        self.tracker.0.send_modify(|load| {
            load.unwritten_bytes -= self.byte_count;
            load.written_messages += 1;
        });
    }
}
