//! Confirmation through elicitation, which differs between protocol versions.

use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::*;
use tokio::runtime::Handle;

use super::executor::CallExecutor;
use crate::mutation::{Answer, ConfirmationChannel};

/// The key of the input request, and the name of its only field.
const FIELD: &str = "confirm";

/// Returns the means by which `call` can ask the user for confirmation.
pub fn build_confirmation_channel(call: &ToolCallContext<CallExecutor>) -> ConfirmationChannel {
    let context = &call.request_context;
    let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    if !elicitation.is_some_and(|elicitation| elicitation.supports_form()) {
        return ConfirmationChannel::Nobody;
    }
    if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
        // A response without a token is rejected like one with an invalid token.
        let response = call.input_responses.as_ref().and_then(|responses| responses.get(FIELD));
        return ConfirmationChannel::Later((response.is_some() || call.request_state.is_some()).then(|| Answer {
            token: call.request_state.clone().unwrap_or_default(),
            agreed:
                response.and_then(|response| serde_json::from_value(response.clone()).ok()).is_some_and(is_accepted),
        }));
    }
    let (runtime, peer, cancellation, shutdown) =
        (Handle::current(), context.peer.clone(), context.ct.clone(), call.service.shutdown.clone());
    ConfirmationChannel::Now(Box::new(move |question, timeout| {
        let request = peer.create_elicitation_with_timeout(build_form(question), Some(timeout));
        let answer = runtime.block_on(shutdown.run_until_cancelled(cancellation.run_until_cancelled(request)));
        answer.flatten().and_then(Result::ok).is_some_and(is_accepted)
    }))
}

/// Builds the result that makes the client ask `question` and repeat the call with `token`.
pub fn build_input_request(question: &str, token: &str) -> InputRequiredResult {
    let request = InputRequest::Elicitation(ElicitRequest::new(build_form(question)));
    InputRequiredResult::new(Some([(FIELD.to_owned(), request)].into()), Some(token.to_owned()))
}

fn build_form(question: &str) -> ElicitRequestParams {
    let field = |field: BooleanSchema| field.title("Delete this order / この注文を削除する").with_default(false);
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.to_owned(),
        requested_schema: ElicitationSchema::builder().required_bool_property(FIELD, field).build_unchecked(),
    }
}

fn is_accepted(answer: ElicitResult) -> bool {
    answer.action == ElicitationAction::Accept && answer.content.is_some_and(|content| content[FIELD] == true)
}
