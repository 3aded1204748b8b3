//! Which column of a table holds what: by a built-in layout, the operator's own, or one inferred from the header.

mod columns;
mod definition;
mod field;
mod formula;
mod header;
mod inference;
mod reconciliation;
mod sample;
mod synonyms;

pub use self::columns::{Columns, VALUE_SEPARATOR};
pub use self::definition::{BUILT_IN_LAYOUTS, Layout, LineKind, Status};
pub use self::field::Field;
pub use self::header::{Header, get_cell};
pub use self::inference::{ColumnMap, ColumnOverride, infer_layout, map_columns};
