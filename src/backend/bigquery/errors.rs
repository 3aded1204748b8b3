//! Classifies BigQuery's errors, retries the transient ones, and maps the rest to fixed messages.

use std::fmt::Display;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder, Retryable};

use super::resources::ErrorDetail;
use crate::backend::context::QueryContext;
use crate::backend::sql::errors::{build_compile_error, build_value_error};
use crate::error::{ErrorCode, ToolError};

const ENGINE_NAME: &str = "BigQuery";
const MAX_RETRIES: usize = 5;
/// Google's service level agreement asks for a backoff that starts at one second and doubles.
const INITIAL_BACKOFF: Duration = Duration::from_secs(1);
const MAX_JITTER_MS: u64 = 250;

/// Where a request failed.
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorSource {
    /// No usable response arrived.
    Transport,
    /// The response had this HTTP status.
    Http(u16),
    /// The request succeeded, and reported that the job had failed.
    Job,
}

/// A failed request or job.
pub struct ApiError {
    pub source: ErrorSource,
    pub detail: ErrorDetail,
}

/// Repeats `attempt` with exponential backoff while `is_retryable` accepts its error. The caller enforces the timeout.
pub async fn retry_with_backoff<T, F: Future<Output = Result<T, ApiError>>>(
    attempt: impl FnMut() -> F,
    is_retryable: fn(&ApiError) -> bool,
) -> Result<T, ApiError> {
    let backoff = ExponentialBuilder::new().with_min_delay(INITIAL_BACKOFF).with_max_times(MAX_RETRIES).build();
    // backon's own jitter can double a delay, which would use up the call's timeout sooner.
    let delays = backoff.map(|delay| delay + Duration::from_millis(fastrand::u64(..MAX_JITTER_MS)));
    let mut failure_count = 0;
    let should_retry = |error: &ApiError| {
        failure_count += 1;
        // If the service does not respond at all, a long wait rarely helps.
        is_retryable(error) && (error.source != ErrorSource::Transport || failure_count == 1)
    };
    attempt.retry(delays).when(should_retry).await
}

impl ApiError {
    /// Creates the error of a request that got no usable response.
    pub fn from_transport(cause: impl Display) -> Self {
        Self {
            source: ErrorSource::Transport,
            detail: ErrorDetail { message: cause.to_string(), reason: String::new() },
        }
    }

    /// Returns whether sending the same request again may succeed.
    pub fn is_transient_request_error(&self) -> bool {
        match self.source {
            ErrorSource::Transport | ErrorSource::Http(500 | 502..=504) => true,
            ErrorSource::Http(429) if self.detail.reason.is_empty() => true,
            ErrorSource::Http(_) => self.has_transient_reason(),
            ErrorSource::Job => false,
        }
    }

    /// Returns whether a new job with the same query may succeed.
    pub fn is_transient_job_error(&self) -> bool {
        self.source == ErrorSource::Job && self.has_transient_reason()
    }

    fn has_transient_reason(&self) -> bool {
        let reason = self.detail.reason.strip_prefix("job").unwrap_or(&self.detail.reason);
        ["backendError", "internalError", "rateLimitExceeded"].iter().any(|known| known.eq_ignore_ascii_case(reason))
    }

    /// Converts the error. BigQuery's own message is kept only if `is_dry_run`, because otherwise it can quote data.
    pub fn into_tool_error(self, is_dry_run: bool, is_user_query: bool, context: &QueryContext) -> ToolError {
        let build_unavailable_error = |problem: &str| {
            ToolError::new(
                ErrorCode::DatabaseUnavailable,
                format!("{problem} Ask the operator to run `ec-orders-mcp check`."),
            )
        };
        let ErrorDetail { reason, message } = &self.detail;
        let error = match reason.as_str() {
            "invalidQuery" | "invalid" if !is_dry_run => return build_value_error(is_user_query),
            "invalidQuery" | "invalid" if is_user_query => return build_compile_error(ENGINE_NAME, message),
            "invalidQuery" | "invalid" | "notFound" => {
                build_unavailable_error("The dataset or its tables are not as expected, or a mapping does not run.")
            }
            "accessDenied" => {
                build_unavailable_error("The account may not run queries, or read a table or column that is needed.")
            }
            "bytesBilledLimitExceeded" | "billingTierLimitExceeded" | "quotaExceeded" => ToolError::new(
                ErrorCode::OverBudget,
                "BigQuery stopped the query at a billing limit or quota. Narrow the dates, or tell the operator.",
            ),
            "resourcesExceeded" | "responseTooLarge" => {
                ToolError::new(ErrorCode::TooLarge, "The query exceeds one of BigQuery's limits. Narrow it.")
            }
            "timeout" | "stopped" => return context.check().err().unwrap_or_else(|| context.build_timeout_error()),
            _ if self.source == ErrorSource::Http(401) => {
                let advice = "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS or bigquery.use_metadata_server";
                return build_unavailable_error("There are no valid Google credentials.").with_operator_detail(advice);
            }
            _ if self.is_transient_request_error() || self.is_transient_job_error() => {
                ToolError::from_lost_connection(ENGINE_NAME)
            }
            _ => build_unavailable_error("BigQuery could not run the query."),
        };
        match self.source {
            ErrorSource::Http(status) if !is_dry_run => error.with_operator_detail(format!("HTTP {status} {reason}")),
            ErrorSource::Job if !is_dry_run => error.with_operator_detail(format!("job error {reason}")),
            _ => error.with_operator_detail(message),
        }
    }
}
