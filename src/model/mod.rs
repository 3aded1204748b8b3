//! The semantic model: every column, dimension and metric that exists for the model, as data.
//!
//! The built-in entries are the lists in `column`, `dimension` and `metric`. `SemanticModel` adds the operator's
//! declarations to them. Nothing outside this module knows a metric by name, and what it does not list is invisible.

pub mod available_columns;
pub mod cell;
pub mod column;
mod declarations;
pub mod dimension;
pub mod expr;

pub mod measure;
pub mod metric;
mod semantic_model;

pub use self::declarations::check_identifier;
pub use self::semantic_model::{SemanticModel, add_preset_suggestion, build_schema_error};
