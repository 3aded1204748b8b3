//! The error type of every tool call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::personal::mask_contact_details;

/// The cause of a failed call. The names are written to the audit log and never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    UnknownTool,
    NotAllowed,
    RateLimited,
    InvalidArgument,
    NotFound,
    NotAvailable,
    UnreadableData,
    DuplicateKey,
    NoRevenueStatus,
    BasisRequired,
    InvalidSql,
    ForbiddenSql,
    PersonalData,
    UnsafeAccount,
    WorkerFailed,
    TooLarge,
    OverBudget,
    Timeout,
    Cancelled,
    DatabaseBusy,
    DatabaseUnavailable,
    ConfirmationRequired,
    InputRequired,
    NotConfirmed,
    UnsafeChange,
    UndoFailed,
    AuditFailed,
    ExportFailed,
    Internal,
}

/// An error with a stable code for the audit log and a message that tells the model its next step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolError {
    pub code: ErrorCode,
    message: String,
    /// A detail that is shown at the terminal only, because it may name files or parts of the database that are hidden from the model.
    #[serde(skip)]
    operator_detail: Option<String>,
    /// If the message is a confirmation prompt, the token that the response must carry.
    #[serde(skip)]
    pub token: Option<String>,
}

/// A result whose error defaults to `ToolError`.
pub type Result<T, E = ToolError> = std::result::Result<T, E>;

impl ToolError {
    /// Creates an error. Contact details in `message` are masked, because messages often quote the input.
    pub fn new(code: ErrorCode, message: impl AsRef<str>) -> Self {
        Self::from_masked(code, mask_contact_details(message.as_ref()).into_owned())
    }

    /// Creates an error whose message names a stored order id. The caller must mask every other value in it.
    pub fn from_masked(code: ErrorCode, message: String) -> Self {
        Self { code, message, operator_detail: None, token: None }
    }

    /// Creates the error that makes the client ask `question` and repeat the call with `token`.
    pub fn from_confirmation_prompt(question: String, token: String) -> Self {
        Self { token: Some(token), ..Self::from_masked(ErrorCode::InputRequired, question) }
    }

    /// Creates the error for an invalid value of the argument `name`.
    pub fn from_invalid_argument(name: &str, problem: impl fmt::Display) -> Self {
        Self::new(ErrorCode::InvalidArgument, format!("`{name}`: {problem}"))
    }

    /// Creates the error for a result whose first row exceeds `max_bytes`.
    pub fn from_oversized_row(max_bytes: usize) -> Self {
        Self::new(
            ErrorCode::TooLarge,
            format!(
                "Not even one row of this result fits in {max_bytes} bytes (`limits.max_result_bytes`). Ask for fewer or shorter columns."
            ),
        )
    }

    /// Creates the error for a connection to `engine` that failed or was lost.
    #[cfg(feature = "network")]
    pub fn from_lost_connection(engine: &str) -> Self {
        let advice = "Try again in a moment; if it lasts, ask the operator to run `ec-orders-mcp check`.";
        Self::new(
            ErrorCode::DatabaseUnavailable,
            format!("{engine} cannot be reached, or the connection was lost. {advice}"),
        )
    }

    /// Creates the error for a bug in the server.
    pub fn new_internal() -> Self {
        Self::new(ErrorCode::Internal, "The server had an internal error. Try once more, then tell the operator.")
    }

    /// Adds a detail for the terminal, which the model never sees.
    pub fn with_operator_detail(mut self, detail: impl fmt::Display) -> Self {
        self.operator_detail = Some(mask_contact_details(&detail.to_string()).into_owned());
        self
    }

    /// Returns whether the tool is unknown or disabled, which clients must not be able to tell apart.
    pub fn is_tool_not_found(&self) -> bool {
        matches!(self.code, ErrorCode::UnknownTool | ErrorCode::NotAllowed)
    }

    /// Returns the detail for the operator, or the message if there is none.
    pub fn get_detail(&self) -> &str {
        self.operator_detail.as_deref().unwrap_or(&self.message)
    }

    /// Returns the message without the detail for the operator.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// Formats the message with the detail for the operator.
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.operator_detail {
            Some(detail) => write!(f, "{} ({detail})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for ToolError {}
