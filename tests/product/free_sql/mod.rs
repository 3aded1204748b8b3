//! Tests of `run_sql` and saved queries.

mod dates;
mod generator;
mod plain_sqlite;
pub mod saved_queries;
mod statements;
pub mod stored_values;
#[cfg(target_os = "linux")]
mod workers;
