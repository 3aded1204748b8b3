//! A SQLite file as a row source. It belongs to the shop's application, whose writes take priority over every read.

mod connection;
mod date_index;
mod errors;
mod file;
mod imported;
mod lock_monitor;
mod order;
mod row_reader;
mod scan;
mod schema;
mod source;
mod transaction;

pub use self::errors::SqliteError;
pub use self::imported::{IMPORT_APPLICATION_ID, IMPORT_FORMAT, query_import_locale, read_import_locale};
pub use self::schema::list_id_forms;

pub(super) use self::source::SqliteSource;
