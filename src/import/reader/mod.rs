//! Finds the tables in a user's files: delimited text, workbooks and ZIP archives.

mod contents;
mod files;
mod finder;
mod join;
mod master;
mod read_ahead;
mod rows;
mod text;
mod workbook;

pub use self::files::{ReadOptions, TableReader};
pub use self::finder::{TableFinder, TableRole, UnrelatedFile};
pub use self::join::{JoinSources, LoadedTable, join_tables};
pub use self::master::{MASTER_HEADERS, parse_product_master};
pub use self::read_ahead::read_ahead;
pub use self::rows::{RowStream, SourceTable};
