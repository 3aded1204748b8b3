//! The column store: orders and lines as vectors of integers, sorted by time, with no personal data.
//!
//! A store holds either the whole shop (the snapshot) or just what one call needs. The same executor runs on both.

mod accumulator;
mod aggregate;
mod cache;
mod cohorts;
mod column_data;
mod distinct;
mod faults;
mod grouping;
mod history;
mod keys;
mod line_index;
mod loader;
mod memo;
mod numbers;
mod orphan_rows;
mod pairs;
mod public_column;
mod search;
mod selection;
mod session;
mod store;
mod store_builder;

pub use self::cache::{INITIAL_COLUMNS, StoreCache};
pub use self::public_column::PublicColumn;
pub use self::selection::retain_rows;
pub use self::store::ColumnStore;
