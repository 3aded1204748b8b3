//! The command-line arguments and their help text.

use clap::{Parser, Subcommand};

use super::{audit, call, demo, restore, setup};
use crate::backend::WORKER_COMMAND;
use crate::config::SettingsFlags;

const EXAMPLES: &str = r#"Examples:
  claude mcp add ec-orders -- ec-orders-mcp
  ec-orders-mcp call sales_summary '{"period": "last_month", "group_by": "channel"}'
  ec-orders-mcp import rakuten.csv amazon.txt --db shop.db
  ec-orders-mcp --db shop.db check
  ec-orders-mcp --db shop.db setup"#;
const CALL_EXAMPLES: &str = r#"Examples:
  ec-orders-mcp call describe_schema
  ec-orders-mcp call period_report '{"period": "last_month"}'
  ec-orders-mcp call top_products '{"period": "2025", "limit": 50}' --csv > products.csv"#;
const IMPORT_EXAMPLES: &str = "Examples:
  ec-orders-mcp import rakuten.csv amazon.txt shopify.csv --db shop.db
  ec-orders-mcp import orders.xlsx --column amount=\"Line total\" --channel outlet --db shop.db --dry-run
  ec-orders-mcp import --undo --db shop.db";
const AUDIT_EXAMPLES: &str = "Examples:
  ec-orders-mcp audit --since yesterday --outcome refused
  ec-orders-mcp audit --order ORD-10042
  ec-orders-mcp audit verify";

/// Lets a shop's staff ask Claude about their orders. With no command, serves MCP over stdio.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub flags: SettingsFlags,
}

// Only the command that is run builds its arguments, which shortens start-up.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make one tool call, through the same pipeline as the model's
    #[command(after_help = CALL_EXAMPLES)]
    Call(call::Args),
    /// Show what the model can see, and faults in the data
    Check,
    #[command(about = super::import::ABOUT, after_help = IMPORT_EXAMPLES)]
    Import(Box<super::import::Args>),
    /// Search, verify or rotate the audit log
    #[command(after_help = AUDIT_EXAMPLES)]
    Audit(audit::Args),
    /// List the changes that can be undone, or undo the last change to one order
    Restore(restore::Args),
    /// Print, or write, the entry for Claude Code and Claude Desktop
    Setup(setup::Args),
    /// Write a fictional shop to a new SQLite file
    Demo(demo::Args),
    #[command(name = WORKER_COMMAND, hide = true)]
    Worker,
}
