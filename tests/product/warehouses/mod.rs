//! PostgreSQL and BigQuery. The ignored tests need the servers that `tests/engines/run` starts.

mod analyses;
mod billing;
pub mod engines;
mod faults;
mod google_cloud;
mod mock;
pub mod parity;
mod postgres;
mod providers;
mod semantic_model;
