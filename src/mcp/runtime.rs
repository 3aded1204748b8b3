//! Starts the async runtime, serves one client, and shuts down.

use std::sync::Arc;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::dispatch::Dispatcher;
use super::executor::CallExecutor;
use super::scheduler::Scheduler;
use super::server::Server;
use super::transport::StdioTransport;
use crate::pipeline::CallPipeline;

/// Serves MCP on stdin and stdout until the client disconnects.
pub fn serve_stdio(pipeline: CallPipeline) -> anyhow::Result<()> {
    pipeline.log_allowlist_problem(&pipeline.read_enabled_tools());
    let (scheduler, jobs) = Scheduler::new()?;
    let server = Arc::new(Server::new(Arc::new(CallExecutor::new(pipeline, jobs))));
    // The schemas are built during the handshake, since clients list the tools next.
    scheduler.run_to_completion(serve_client(server.clone()), || _ = server.get_router())?
}

#[expect(clippy::disallowed_methods, reason = "this is the MCP server")]
async fn serve_client(server: Arc<Server>) -> anyhow::Result<()> {
    let transport = StdioTransport::new(server.executor.shutdown.clone());
    let result = match Dispatcher::new(server.clone()).serve(transport).await {
        Ok(service) => service.waiting().await.map(drop).map_err(Into::into),
        // Some clients start the server once only to discover its capabilities.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error.into()),
    };
    server.executor.shut_down().await;
    result
}
