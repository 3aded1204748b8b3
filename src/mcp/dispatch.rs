//! Runs before rmcp's routing: holds each request's permit, limits subscriptions and answers rejected requests.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{RoleServer, Service};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::decoding::{MALFORMED_CALL, Rejection};
use super::load::RequestPermit;
use super::server::Server;

const MAX_SUBSCRIPTIONS: usize = 64;

/// The service that rmcp runs, which wraps `Server`.
pub struct Dispatcher {
    server: Arc<Server>,
    subscriptions: Semaphore,
}

impl Dispatcher {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, subscriptions: Semaphore::new(MAX_SUBSCRIPTIONS) }
    }
}

impl Service<RoleServer> for Dispatcher {
    async fn handle_request(
        &self,
        request: ClientRequest,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let mut permit = context.extensions.remove::<Arc<RequestPermit>>();
        if let Some(mut rejection) = context.extensions.remove::<Rejection>() {
            if let Some((tool_name, arguments)) = extract_call(request) {
                rejection.tool_error =
                    self.server.executor.reject_call(tool_name, arguments, rejection.tool_error, &context).await;
            }
            return Err(rejection.to_error());
        }
        let _subscription = if matches!(request, ClientRequest::SubscriptionsListenRequest(_)) {
            // A subscription lasts until it is cancelled, so it must not occupy a slot that calls wait for.
            drop(permit.take());
            Some(self.subscriptions.try_acquire().map_err(|_| {
                ErrorData::invalid_request(format!("{MAX_SUBSCRIPTIONS} subscriptions are open. Cancel one."), None)
            })?)
        } else {
            None
        };
        self.server.handle_request(request, context).await
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.server.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        Service::get_info(&*self.server)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Service::supported_protocol_versions(&*self.server)
    }
}

/// Returns the tool name and the arguments, if `request` is a tool call.
fn extract_call(request: ClientRequest) -> Option<(String, Value)> {
    match request {
        ClientRequest::CallToolRequest(call) => {
            Some((call.params.name.into_owned(), call.params.arguments.unwrap_or_default().into()))
        }
        ClientRequest::CustomRequest(call) if call.method == MALFORMED_CALL => {
            let params = call.params.unwrap_or_default();
            Some((params["name"].as_str().unwrap_or_default().to_owned(), params["arguments"].clone()))
        }
        _ => None,
    }
}
