//! `call`: one tool call from the terminal.

use std::io::{self, IsTerminal, Seek, Write};

use anyhow::{Result, bail};
use serde_json::Value;

use super::progress::with_spinner;
use super::render;
use crate::audit::TERMINAL_CLIENT;
use crate::error::ErrorCode;
use crate::export::CsvWriter;
use crate::mutation::ConfirmationChannel;
use crate::pipeline::{Call, CallPipeline};
use crate::query::row_sink::RowSink;

use crate::types::text::{escape_control_chars, fold_label, format_list, quote_text};

#[derive(clap::Args)]
pub struct Args {
    tool: String,
    /// The arguments, as a JSON object
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Print the structured result instead of a table
    #[arg(long)]
    json: bool,
    /// Print the table as CSV for Excel
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// With --csv, print every row instead of one page
    #[arg(long, requires = "csv")]
    all: bool,
}

pub fn run(pipeline: &CallPipeline, args: Args) -> Result<()> {
    let enabled = pipeline.read_enabled_tools();
    pipeline.log_allowlist_problem(&enabled);
    // Invalid JSON still goes to the pipeline, so that its rejection is audited.
    let parsed = serde_json::from_str(&args.arguments);
    let arguments = parsed.as_ref().map_or_else(|_| Value::from(args.arguments.as_str()), Value::clone);
    // The rows are held back in a file, so that none is printed unless the call succeeds and is audited.
    let spool = args.all.then(tempfile::tempfile).transpose()?;
    let csv_writer = spool.as_ref().map(CsvWriter::new).transpose()?;
    let call = || {
        pipeline.execute_call(Call {
            row_sink: csv_writer.as_ref().map(|writer| writer as &dyn RowSink),
            confirmation: build_confirmation_channel(),
            ..Call::new(TERMINAL_CLIENT, &args.tool, &arguments)
        })
    };
    // A spinner would draw over a question.
    let only_reads = pipeline.registry.find_tool(&args.tool).is_some_and(|tool| !tool.effect.is_mutation());
    let reply = match (if only_reads { with_spinner(call) } else { call() }, parsed) {
        (Ok(reply), _) => reply,
        (Err(tool_error), _) if tool_error.is_tool_not_found() => {
            bail!(
                "{tool_error}: {}. The allowlist enables: {}.",
                quote_text(&args.tool),
                format_list(enabled.list_names())
            )
        }
        (Err(tool_error), Err(syntax)) if tool_error.code == ErrorCode::InvalidArgument => {
            bail!("{tool_error} These are not JSON: {syntax}.")
        }
        (Err(tool_error), _) => return Err(tool_error.into()),
    };
    if args.csv {
        if let Some((writer, mut spool)) = csv_writer.zip(spool.as_ref()) {
            writer.finish(&reply.value)?;
            spool.rewind()?;
            io::copy(&mut spool, &mut io::stdout())?;
        } else {
            let mut text = Vec::new();
            CsvWriter::new(&mut text)?.finish(&reply.value)?;
            io::stdout().write_all(&text)?;
        }
        return Ok(write!(io::stderr(), "{}", render::caveats(&reply.value))?);
    }
    let text = if args.json { render::json(&reply.text) } else { render::result(&reply.value) };
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}

/// Confirmation needs a terminal, so a script cannot give it.
fn build_confirmation_channel() -> ConfirmationChannel {
    if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return ConfirmationChannel::Nobody;
    }
    ConfirmationChannel::Now(Box::new(|question, _| {
        let mut answer = String::new();
        let asked = write!(io::stderr(), "{} [y/N] ", escape_control_chars(question))
            .and_then(|()| io::stdin().read_line(&mut answer));
        asked.is_ok() && ["y", "yes", "はい"].contains(&fold_label(&answer).as_str())
    }))
}
