//! The executor for PostgreSQL and BigQuery. It plans queries as SQL; an engine adds a `SqlDialect` and a `SqlDriver`.

pub mod ast;
mod backend;
mod batch;
mod cache;
mod decoder;
pub mod dialect;
mod dictionaries;
pub mod driver;
pub mod errors;
mod faults;
mod inspect;
mod lookup;
mod planner;
mod reader;
pub mod render;
mod respelling;
pub mod rows;
mod run_sql;
pub mod schema;
mod session;
mod spellings;
mod statistics;
mod statuses;
mod times;
pub mod validator;
mod values;

pub use self::backend::SqlBackend;
