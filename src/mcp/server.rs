//! The handler of each MCP method.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::handler::server::tool::{ToolCallContext, ToolRouter};
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde_json::json;

use super::executor::CallExecutor;
use super::{capabilities, chart, decoding, prompts, router};
use crate::error::ToolError;
use crate::mutation::ConfirmationChannel;
use crate::pipeline::CallPipeline;
use crate::tools::DESCRIBE_SCHEMA;

const ALLOWLIST_POLL_INTERVAL: Duration = Duration::from_millis(400);

/// The server's side of one client connection.
pub struct Server {
    pub executor: Arc<CallExecutor>,
    /// It holds every schema, so it is built during the handshake and not before.
    router: OnceLock<ToolRouter<CallExecutor>>,
    is_initialized: AtomicBool,
}

impl Server {
    pub fn new(executor: Arc<CallExecutor>) -> Self {
        Self { executor, router: OnceLock::new(), is_initialized: AtomicBool::new(false) }
    }

    fn get_pipeline(&self) -> &CallPipeline {
        &self.executor.pipeline
    }

    pub fn get_router(&self) -> &ToolRouter<CallExecutor> {
        self.router.get_or_init(|| router::build_router(&self.get_pipeline().registry))
    }
}

/// Calls `notify` each time the set of enabled tools changes, until shutdown.
async fn watch_allowlist<F: Future>(executor: &CallExecutor, notify: impl Fn() -> F) {
    let CallExecutor { pipeline, shutdown, .. } = executor;
    let mut previous = pipeline.read_enabled_tools();
    while shutdown.run_until_cancelled(tokio::time::sleep(ALLOWLIST_POLL_INTERVAL)).await.is_some() {
        let current = pipeline.read_enabled_tools();
        if current.problem != previous.problem {
            pipeline.log_allowlist_problem(&current);
        }
        if current.list_names() != previous.list_names() {
            notify().await;
        }
        previous = current;
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
            .with_instructions(capabilities::build_instructions(self.get_pipeline()))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (router, enabled) = (self.get_router(), self.get_pipeline().read_enabled_tools());
        let tools = enabled.tools.iter().filter_map(|tool| router.get(tool.name)).cloned();
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (router, call) = (self.get_router(), ToolCallContext::new(&*self.executor, request, context));
        // The router would reject an unknown tool by itself, without an audit line.
        if router.has_route(call.name()) { router.call(call).await } else { router::handle_call(call).await }
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        if request.method != decoding::MALFORMED_CALL {
            return Err(ErrorData::new(rmcp::model::ErrorCode::METHOD_NOT_FOUND, "method not found", None));
        }
        // No tool accepts an array as its arguments, so the pipeline audits the call and runs nothing.
        let arguments = json!([request.params]);
        let tool_name = arguments[0]["name"].as_str().unwrap_or_default().to_owned();
        let result = self.executor.execute_call(tool_name, arguments, ConfirmationChannel::default(), &context).await;
        let error = result.err().unwrap_or_else(ToolError::new_internal);
        Err(ErrorData::invalid_params(error.message().to_owned(), None))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let enabled = self.get_pipeline().read_enabled_tools();
        let chart = chart::build_resource(context.client_capabilities()).filter(|_| chart::is_enabled(&enabled));
        let schema = enabled.contains(DESCRIBE_SCHEMA).then(capabilities::build_schema_resource);
        Ok(ListResourcesResult::with_all_items(schema.into_iter().chain(chart).collect()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let not_found = || ErrorData::resource_not_found("resource not found", None);
        if request.uri == chart::URI && chart::is_enabled(&self.get_pipeline().read_enabled_tools()) {
            return Ok(ReadResourceResult::new(vec![chart::render_page()]).into());
        }
        if request.uri != capabilities::SCHEMA_URI {
            return Err(not_found());
        }
        match self
            .executor
            .execute_call(DESCRIBE_SCHEMA.to_owned(), json!({}), ConfirmationChannel::default(), &context)
            .await
        {
            Ok(response) => Ok(ReadResourceResult::new(vec![
                ResourceContents::text(response.text, request.uri).with_mime_type(capabilities::JSON_MIME_TYPE),
            ])
            .into()),
            Err(error) if error.is_tool_not_found() => Err(not_found()),
            Err(error) => Err(ErrorData::internal_error(error.message().to_owned(), None)),
        }
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(prompts::list_prompts(self.get_pipeline())))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let text = prompts::render_prompt(self.get_pipeline(), &request.name, &request.arguments.unwrap_or_default());
        let text = text.map_err(|error| ErrorData::invalid_params(error.message().to_owned(), None))?;
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]).into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        // A repeated notification must not start another watcher.
        if self.is_initialized.swap(true, Ordering::Relaxed) {
            return;
        }
        let (executor, peer) = (self.executor.clone(), context.peer);
        // A send fails only if the client has disconnected, so errors are ignored here and in `listen`.
        let notify = move || {
            let peer = peer.clone();
            async move {
                drop((
                    peer.notify_tool_list_changed().await,
                    peer.notify_resource_list_changed().await,
                    peer.notify_prompt_list_changed().await,
                ))
            }
        };
        tokio::spawn(async move { watch_allowlist(&executor, notify).await });
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let sink = context.sink();
        let notify = || async {
            drop((
                sink.notify_tool_list_changed().await,
                sink.notify_resource_list_changed().await,
                sink.notify_prompt_list_changed().await,
            ))
        };
        tokio::select! {
            () = watch_allowlist(&self.executor, notify) => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }
}
