//! Loads shops' order exports into a database of our own.
//!
//! `reader` finds the tables in a file, `layout` says which column holds what, `parser` turns rows into orders, and
//! `store` merges them with what earlier exports said. `importer` joins those steps, for a command or a `directory`.

mod directory;
mod importer;
mod layout;
mod options;
mod parser;
mod reader;
mod record;
mod store;
mod values;

pub use self::directory::{ExportDirectory, adapt_advice};
pub use self::importer::{FileReport, Importer};
pub use self::options::ImportOptions;
pub use self::reader::MASTER_HEADERS;
pub use self::store::{Database, OpenMode, list_imports, list_known_products, undo_last_run};
