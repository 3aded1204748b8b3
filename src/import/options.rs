//! The arguments of the `import` command.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::dates::DateOrder;
use super::layout::BUILT_IN;
use super::values::DecimalMark;

#[derive(clap::Args)]
pub struct Options {
    /// CSV, TSV or .xlsx exports. Where they overlap, the later one wins
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// [default: recognised by each file's header]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(BUILT_IN.map(|(name, _)| name)))]
    pub(super) format: Option<String>,
    /// A layout of your own
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    pub(super) layout: Option<PathBuf>,
    /// What reports call these orders' channel [default: the format's name]
    #[arg(long, value_name = "NAME")]
    pub(super) channel: Option<String>,
    /// For dates such as 6/1/2025, where the file does not settle it
    #[arg(long, value_name = "ORDER")]
    pub(super) date_order: Option<DateOrder>,
    /// For numbers such as 1.980, where the file does not settle it
    #[arg(long, value_name = "MARK")]
    pub(super) decimal: Option<DecimalMark>,
    /// Set aside orders that cannot be read for certain, instead of stopping
    #[arg(long)]
    pub(super) skip_bad_orders: bool,
    /// Say what would be imported, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}
