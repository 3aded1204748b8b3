//! Runs the async network drivers from synchronous calls.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use super::context::QueryContext;
use crate::error::Result;

/// Separate from the MCP server's runtime, because terminal commands have none and pooled connections outlive a call.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a worker thread can be started")
});

/// Blocks until `future` completes. Drops it and fails as soon as the call is cancelled or times out.
pub fn block_on_query<T>(context: &QueryContext, future: impl Future<Output = T>) -> Result<T> {
    context.check()?;
    RUNTIME.block_on(async {
        tokio::select! {
            biased;
            output = future => Ok(output),
            error = context.wait_for_interruption() => Err(error),
        }
    })
}

/// Blocks on a best-effort request that must be sent even after the call has ended, for at most `timeout`.
pub fn block_on_cleanup(timeout: Duration, future: impl Future) {
    RUNTIME.block_on(async { drop(tokio::time::timeout(timeout, future).await) });
}
