//! Writes results as CSV, for `export_csv` and for `call --csv`.

mod csv_writer;
mod file;

pub use self::csv_writer::CsvWriter;
pub use self::file::{ExportFile, resolve_export_directory};
