//! MySQL and MariaDB as a row source. Only this module's own SELECTs of mapped columns reach the server.

mod connect;
mod errors;
mod mapping_check;
mod reader;
mod row;
mod schema;
mod session;
mod source;

pub use self::source::MysqlSource;
