//! Plans the one statement that answers a call's queries, and records where each value is in its result.

pub mod aggregate;
pub mod checks;
pub mod cohorts;
pub mod context;
mod history;
pub mod pairs;
pub mod passes;
pub mod scan;
pub mod search;
