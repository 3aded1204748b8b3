//! Serves a directory of exports, by keeping a private database in step with its files. The directory is only read.

mod advice;
mod cleanup;
mod join;
mod listing;
mod loader;
mod sync;

pub use self::advice::adapt_advice;
pub use self::sync::ExportDirectory;
