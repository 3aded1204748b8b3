//! Maps the server's errors to fixed messages by their number, because its own messages can quote the data.

use mysql_async::{DriverError, Error, IoError};

use crate::backend::context::QueryContext;
use crate::error::{ErrorCode, ToolError};

/// Converts `error`. The operator sees the server's message only if it is raised before any row is read.
pub fn to_tool_error(error: &Error, context: &QueryContext) -> ToolError {
    let build_error = |problem: &str| {
        ToolError::new(
            ErrorCode::DatabaseUnavailable,
            format!("{problem} Ask the operator to run `ec-orders-mcp check`."),
        )
    };
    let server_error = match error {
        Error::Server(error) => error,
        Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            return build_error("MySQL offers no TLS. On a network that is trusted, add ssl-mode=DISABLED to its URL.");
        }
        // rustls reports a rejected certificate as invalid data.
        Error::Io(cause) if !matches!(cause, IoError::Io(it) if it.kind() != std::io::ErrorKind::InvalidData) => {
            let problem = "MySQL's certificate is not trusted, or is not for this host name. Name its authority with ssl-ca=FILE in the URL.";
            return build_error(problem).with_operator_detail(cause);
        }
        // The driver's other errors can quote a packet.
        Error::Io(cause) => return ToolError::from_lost_connection("MySQL").with_operator_detail(cause),
        _ => return ToolError::from_lost_connection("MySQL"),
    };
    let (number, message) = (server_error.code, &server_error.message);
    match number {
        // The time limits of MariaDB and MySQL.
        1969 | 3024 => context.check().err().unwrap_or_else(|| context.build_timeout_error()),
        // Too many connections, a resource limit of the account, a lock's timeout, a deadlock, or a table being altered.
        1040 | 1203 | 1226 | 1205 | 1213 | 1412 => {
            ToolError::new(ErrorCode::DatabaseBusy, "The database is busy or locked. Try again in a few seconds.")
        }
        1044 | 1045 | 1049 | 1130 | 1698 => {
            build_error("MySQL refused the account, its password, this computer or the database's name.")
        }
        3159 => build_error("MySQL requires TLS. Add ssl-mode=VERIFY_IDENTITY to its URL."),
        1142 | 1143 => build_error("The database account may not read a table or column that is needed.")
            .with_operator_detail(message),
        // A shutdown, a killed statement or connection, or the idle timeout.
        1053 | 1317 | 1927 | 4031 => {
            ToolError::from_lost_connection("MySQL").with_operator_detail(format!("error {number}"))
        }
        _ if server_error.state.starts_with("42") => {
            build_error("The tables are not as expected, or a mapping does not run.").with_operator_detail(message)
        }
        _ => build_error("MySQL could not read the tables.").with_operator_detail(format!("error {number}")),
    }
}

/// Returns the error for a scan during which the server raised the warning `number`.
pub fn build_warning_error(number: u32) -> ToolError {
    let problem = format!(
        "MySQL could not convert or hold a stored value for certain (warning {number}), so no figure is given. Ask the operator \
         to correct it, or to select that column in [tables] without a cast or arithmetic, so that its order can be named."
    );
    ToolError::new(ErrorCode::UnreadableData, problem)
}
