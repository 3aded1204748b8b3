//! Maps PostgreSQL's errors to fixed messages by SQLSTATE, because its own messages can quote the data.

use std::error::Error as _;

use deadpool::managed::PoolError;

use crate::backend::context::QueryContext;
use crate::backend::sql::errors::{build_compile_error, build_value_error};
use crate::error::{ErrorCode, ToolError};

const ENGINE_NAME: &str = "PostgreSQL";

/// A failure to connect or to run a statement.
#[derive(Debug)]
pub enum DriverError {
    TlsConfig(rustls::Error),
    Postgres(tokio_postgres::Error),
}

impl From<rustls::Error> for DriverError {
    fn from(error: rustls::Error) -> Self {
        Self::TlsConfig(error)
    }
}

impl From<tokio_postgres::Error> for DriverError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

/// Returns whether `error` is a lost connection, a server that is stopping or starting, or a conflict on a standby.
pub fn is_transient(error: &PoolError<DriverError>) -> bool {
    let PoolError::Backend(DriverError::Postgres(error)) = error else { return false };
    find_certificate_error(error).is_none()
        && error
            .code()
            .is_none_or(|state| ["08", "57P0", "40001", "40P01"].iter().any(|prefix| state.code().starts_with(prefix)))
}

fn find_certificate_error(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    let cause = error.source()?.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref()?;
    matches!(cause, rustls::Error::InvalidCertificate(_)).then_some(cause)
}

/// Converts `error`. The server's message is kept only for errors that are raised before any row is read.
pub fn to_tool_error(error: &PoolError<DriverError>, is_user_query: bool, context: &QueryContext) -> ToolError {
    let error = match error {
        PoolError::Backend(DriverError::Postgres(error)) => error,
        PoolError::Backend(DriverError::TlsConfig(error)) => {
            return ToolError::from_lost_connection(ENGINE_NAME).with_operator_detail(error);
        }
        // The pool has no timeouts or hooks, and is never closed.
        _ => return ToolError::new_internal(),
    };
    if let Some(cause) = find_certificate_error(error) {
        let problem = "PostgreSQL's certificate is not trusted, or is not for this host name. Ask the operator to add \
            sslrootcert=FILE to the URL, with the provider's certificate, and sslmode=verify-ca if that has another name.";
        return ToolError::new(ErrorCode::DatabaseUnavailable, problem).with_operator_detail(cause);
    }
    let Some(server_error) = error.as_db_error() else {
        return ToolError::from_lost_connection(ENGINE_NAME).with_operator_detail(
            error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")),
        );
    };
    let build_unavailable_error = |problem: &str| {
        ToolError::new(
            ErrorCode::DatabaseUnavailable,
            format!("{problem} Ask the operator to run `ec-orders-mcp check`."),
        )
    };
    let state = server_error.code().code();
    match (state, state.get(..2).unwrap_or_default()) {
        ("57014", _) => context.check().err().unwrap_or_else(|| context.build_timeout_error()),
        ("55P03" | "53300", _) | (_, "40") => {
            ToolError::new(ErrorCode::DatabaseBusy, "The database is busy or locked. Try again in a few seconds.")
        }
        ("42501", _) => build_unavailable_error("The database account may not read a table or column that is needed.")
            .with_operator_detail(server_error.message()),
        (_, "28" | "3D") => {
            build_unavailable_error("PostgreSQL refused the account, its password or the database's name.")
        }
        (_, "42" | "0A") if is_user_query => build_compile_error(ENGINE_NAME, server_error.message()),
        (_, "42" | "0A") => build_unavailable_error("The tables are not as expected, or a mapping does not run.")
            .with_operator_detail(server_error.message()),
        (_, "21" | "22") => build_value_error(is_user_query),
        (_, "53" | "54") => ToolError::new(
            ErrorCode::TooLarge,
            "The query exceeds one of PostgreSQL's limits on memory, disk or size. Narrow it.",
        ),
        (_, "08" | "57") => {
            ToolError::from_lost_connection(ENGINE_NAME).with_operator_detail(format!("SQLSTATE {state}"))
        }
        _ => build_unavailable_error("PostgreSQL could not run the query.")
            .with_operator_detail(format!("SQLSTATE {state}")),
    }
}
