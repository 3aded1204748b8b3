//! The command line, with one file for each command.

mod arguments;
pub mod audit;
pub mod call;
pub mod check;
pub mod demo;
pub mod import;
mod progress;
mod render;
pub mod restore;
pub mod setup;

pub use self::arguments::{Cli, Command};
