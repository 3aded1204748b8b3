//! rmcp's tool router, built from the registry. Every route has the same handler, which is the pipeline.

use std::sync::Arc;

use rmcp::handler::server::tool::{ToolCallContext, ToolRoute, ToolRouter};
use rmcp::model::{CallToolResponse, CallToolResult, ContentBlock, ErrorData, ToolAnnotations};
use serde_json::json;

use super::executor::CallExecutor;
use super::{chart, elicitation};
use crate::tools::{Effect, JsonObject, Tool, ToolRegistry, ToolResponse};

/// Builds a route for every tool. No route is disabled here: the pipeline reads the allowlist for each call.
pub fn build_router(registry: &ToolRegistry) -> ToolRouter<CallExecutor> {
    let build_route = |tool| ToolRoute::new_dyn(describe_tool(registry, tool), |call| Box::pin(handle_call(call)));
    registry.iter().map(build_route).fold(ToolRouter::new(), ToolRouter::with_route)
}

/// Passes a call to the pipeline, and converts the outcome to a result, a confirmation request or a protocol error.
pub async fn handle_call(call: ToolCallContext<'_, CallExecutor>) -> Result<CallToolResponse, ErrorData> {
    let confirmation = elicitation::build_confirmation_channel(&call);
    let arguments = call.arguments.unwrap_or_default().into();
    let result =
        match call.service.execute_call(call.name.into_owned(), arguments, confirmation, &call.request_context).await {
            Ok(ToolResponse { value, text }) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                result.structured_content = Some(value);
                result
            }
            Err(error) if error.is_tool_not_found() => {
                return Err(ErrorData::invalid_params(error.message().to_owned(), None));
            }
            Err(error) => match &error.token {
                Some(token) => return Ok(elicitation::build_input_request(error.message(), token).into()),
                None => CallToolResult::error(vec![ContentBlock::text(error.message())]),
            },
        };
    Ok(result.into())
}

fn describe_tool(registry: &ToolRegistry, tool: &Tool) -> rmcp::model::Tool {
    let is_read_only = tool.effect == Effect::Reads;
    let mut annotations =
        ToolAnnotations::new().read_only(is_read_only).destructive(tool.effect.is_mutation()).open_world(false);
    // It means something only for a tool that is not read-only.
    annotations.idempotent_hint = tool.effect.is_mutation().then_some(true);
    let mut descriptor = rmcp::model::Tool::new(tool.name, tool.description, registry.get_input_schema(tool).clone())
        .with_title(tool.title)
        .with_raw_output_schema(Arc::new(JsonObject::from_iter([("type".to_owned(), "object".into())])))
        .with_annotations(annotations);
    if tool.effect == Effect::Deletes {
        descriptor.meta.get_or_insert_default().insert("anthropic/requiresUserInteraction".to_owned(), true.into());
    }
    if tool.has_chart {
        descriptor.meta.get_or_insert_default().insert("ui".to_owned(), json!({"resourceUri": chart::URI}));
    }
    descriptor
}
