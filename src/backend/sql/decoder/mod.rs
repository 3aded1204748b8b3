//! Turns the rows of a planned statement into results, or says why it must be planned again.

pub mod aggregate;
mod checks;
pub mod cohorts;
pub mod outcome;
pub mod search;
