//! The public columns of a column store in a file without a name, which the server writes and a worker maps read-only.
//!
//! Every column is a sorted dictionary, a code for each row, and a posting list for each code. Codes compare as their
//! values do in SQL, so a constraint is a range of codes and a sort compares integers.

mod encoder;
mod file;
mod layout;
mod mapped;

pub use self::file::SnapshotFile;
pub use self::layout::{INVALID_CODE, NULL_CODE, TableLayout};
pub use self::mapped::{MappedColumn, MappedTable, SnapshotMapper};
