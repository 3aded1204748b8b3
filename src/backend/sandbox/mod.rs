//! Runs SQL behind five defence layers, each of which assumes that the others have failed.
//!
//! 1. `query`: one read-only statement, as SQLite's own parser determines.
//! 2. `tables`: it runs on an empty database with virtual tables of public columns.
//! 3. `authorizer`: an allowlist of actions, functions and columns.
//! 4. `super::snapshot`: those tables read a read-only copy of the public values. The source is never opened.
//! 5. `pool` and `worker`: all of it runs in another process, with limits on its time, memory and disk.

mod authorizer;
mod cursor;
mod date_functions;
mod functions;
#[cfg(test)]
mod layer_tests;
mod memory;
mod plan;
mod pool;
mod prefetch;
mod protocol;
mod query;
mod row_list;
mod runner;
mod tables;
mod worker;

pub use self::protocol::WORKER_COMMAND;
pub use self::runner::Sandbox;
pub use self::worker::serve_as_worker;
