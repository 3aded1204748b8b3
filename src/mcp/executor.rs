//! Runs the synchronous pipeline from async handlers.
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::Value;
use tokio::sync::Semaphore;

use tokio_util::sync::CancellationToken;

use super::scheduler::JobQueue;
use crate::error::{Result, ToolError};
use crate::mutation::ConfirmationChannel;
use crate::pipeline::{Call, CallPipeline};
use crate::tools::ToolResponse;

const MAX_CONCURRENT_CALLS: u32 = 16;
/// How long cancelled calls have to write their audit lines before the process exits.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// The pipeline, with a concurrency limit and cancellation.
pub struct CallExecutor {
    pub pipeline: Arc<CallPipeline>,
    /// The transport cancels this token shortly after stdin ends.
    pub shutdown: CancellationToken,
    permits: Arc<Semaphore>,
    jobs: JobQueue,
}

impl CallExecutor {
    pub fn new(pipeline: CallPipeline, jobs: JobQueue) -> Self {
        let permits = Arc::new(Semaphore::new(MAX_CONCURRENT_CALLS as usize));
        Self { pipeline: Arc::new(pipeline), shutdown: CancellationToken::new(), permits, jobs }
    }

    /// Runs a call through the pipeline, and cancels it if the client cancels the request or disconnects.
    pub async fn execute_call(
        &self,
        tool_name: String,
        arguments: Value,
        confirmation: ConfirmationChannel,
        context: &RequestContext<RoleServer>,
    ) -> Result<ToolResponse> {
        let cancellation = self.link_cancellation(&context.ct);
        let _stop_forwarding = cancellation.clone().drop_guard();
        let client_name = get_client_name(context);
        self.run_with_permit(move |pipeline| {
            pipeline.execute_call(Call {
                cancellation,
                confirmation,
                ..Call::new(&client_name, &tool_name, &arguments)
            })
        })
        .await
    }

    /// Writes the audit line of a call that is not run. Returns `error`, or the failure to write the line.
    pub async fn reject_call(
        &self,
        tool_name: String,
        arguments: Value,
        error: ToolError,
        context: &RequestContext<RoleServer>,
    ) -> ToolError {
        let client_name = get_client_name(context);
        self.run_with_permit(move |pipeline| {
            pipeline.reject_call(&Call::new(&client_name, &tool_name, &arguments), error)
        })
        .await
    }

    /// Cancels the running and queued calls, and waits up to `SHUTDOWN_TIMEOUT` for them to finish.
    pub async fn shut_down(&self) {
        self.shutdown.cancel();
        // The semaphore is fair, so this is granted after every queued call.
        let all_permits = self.permits.acquire_many(MAX_CONCURRENT_CALLS);
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, all_permits).await.is_err() {
            tracing::warn!("calls were still running {SHUTDOWN_TIMEOUT:?} after the client disconnected");
        }
    }

    /// The job holds the permit, so that shutdown waits for it even if the handler has been dropped.
    async fn run_with_permit<T: Send + 'static>(&self, work: impl FnOnce(&CallPipeline) -> T + Send + 'static) -> T {
        let (permit, pipeline) = (self.permits.clone().acquire_owned().await, self.pipeline.clone());
        self.jobs.run_blocking(move || (work(&pipeline), permit).0).await
    }

    /// Returns a token that is cancelled with `request_token` or at shutdown.
    fn link_cancellation(&self, request_token: &CancellationToken) -> CancellationToken {
        let linked_token = self.shutdown.child_token();
        if request_token.is_cancelled() {
            linked_token.cancel();
        } else {
            // A token has only one parent.
            let (source, target) = (request_token.clone(), linked_token.clone());
            tokio::spawn(async move {
                target.run_until_cancelled(source.cancelled()).await;
                target.cancel();
            });
        }
        linked_token
    }
}

fn get_client_name(context: &RequestContext<RoleServer>) -> String {
    context.client_info().map_or_else(|| "unknown".to_owned(), |client| client.name)
}
