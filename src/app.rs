//! The program's entry point: sets up logging, assembles what the command needs, and reports its failure.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use jiff::Timestamp;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::backend::{RunMode, serve_as_worker};
use crate::cli::{self, Cli, Command};
use crate::config::Settings;
use crate::mcp;
use crate::pipeline::CallPipeline;
use crate::platform;
use crate::types::text::escape_control_chars;

/// Runs the command in the process's arguments, or the MCP server if there is none.
pub fn run() -> ExitCode {
    platform::configure_allocator();
    let arguments = Cli::parse();
    // Only this crate logs, because rmcp's log lines can quote a request's arguments.
    let log_filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO);
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).finish().with(log_filter).init();
    let Err(error) = run_command(arguments) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        let lines: Vec<String> = format!("{error:#}").lines().map(escape_control_chars).collect();
        let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
    }
    ExitCode::FAILURE
}

fn run_command(Cli { command, flags }: Cli) -> Result<()> {
    #[expect(clippy::disallowed_methods, reason = "the clock is injected from here")]
    let clock = Timestamp::now;
    let create_pipeline = |flags, run_mode| CallPipeline::new(Settings::resolve(flags)?, run_mode, clock);
    let open_pipeline = |flags, run_mode| create_pipeline(flags, run_mode)?.validate_database();
    match command {
        None => mcp::serve_stdio(open_pipeline(flags, RunMode::Session)?),
        Some(Command::Call(args)) => cli::call::run(&open_pipeline(flags, RunMode::OneCall)?, args),
        Some(Command::Check) => cli::check::run(&open_pipeline(flags, RunMode::OneCall)?),
        Some(Command::Import(args)) => cli::import::run(&Settings::resolve(flags)?, clock, &args),
        Some(Command::Audit(args)) => cli::audit::run(&Settings::resolve(flags)?, clock, args),
        // The database is not validated, because after a crash during a write it is unreadable until `restore` runs.
        Some(Command::Restore(args)) => cli::restore::run(&create_pipeline(flags, RunMode::OneCall)?, args),
        Some(Command::Setup(args)) => cli::setup::run(&open_pipeline(flags, RunMode::OneCall)?.settings, args),
        Some(Command::Demo(args)) => cli::demo::run(&Settings::resolve(flags)?, clock, args),
        Some(Command::Worker) => serve_as_worker(),
    }
}
