//! The questions that a backend answers, their results, and the data-quality rules that every executor applies.

pub mod aggregate;
pub mod cohort;
pub mod data_quality;
pub mod filter;
pub mod inspection;
pub mod labels;
pub mod order;
pub mod pairs;
pub mod provenance;
pub mod row_sink;
pub mod scope;
pub mod search;
pub mod sql;
