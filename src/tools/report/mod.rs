//! What the reports share: turning arguments into aggregate queries, and their results into rows and notes.

pub mod abc;
pub mod arguments;
pub mod availability;
pub mod cells;
mod coverage;
pub mod figures;
pub mod filters;
pub mod keys;
mod notes;
pub mod ranking;
pub mod results;
pub mod series;
pub mod session;
mod time_coverage;
pub mod timeline;
pub mod totals;
