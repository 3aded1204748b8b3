//! `restore`: lists what can be undone, and undoes it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::{Value, json};

use super::render;
use crate::audit::TERMINAL_CLIENT;
use crate::error::{ErrorCode, ToolError};
use crate::mutation::{ListedRecord, MutationService, RecordSelector, RecordState, RestorePlan, Restored};
use crate::pipeline::{Call, CallPipeline};
use crate::types::text::escape_control_chars;

#[derive(clap::Args)]
pub struct Args {
    /// The order whose last change to undo [default: list them]
    order_id: Option<String>,
    /// Restore the order under this id, if another order has taken its own
    #[arg(long = "as", value_name = "NEW_ID", requires = "order_id", conflicts_with = "erase")]
    new_order_id: Option<String>,
    /// The database's path when the order was changed, if the file was renamed or moved since
    #[arg(long = "from", value_name = "OLD_PATH")]
    previous_path: Option<PathBuf>,
    /// Erase the order's undo records instead, for good
    #[arg(long, requires = "order_id")]
    erase: bool,
}

pub fn run(pipeline: &CallPipeline, Args { order_id, new_order_id, previous_path, erase }: Args) -> Result<()> {
    let changes =
        pipeline.mutation_service.as_ref().map_err(|reason| format!("Nothing can be restored, because {reason}."));
    let previous_path = previous_path.as_deref();
    let Some(order_id) = order_id else {
        return print_records(pipeline, changes.map_err(|problem| anyhow!(problem))?, previous_path);
    };
    let options = [
        ("order_id", json!(order_id)),
        ("as", json!(new_order_id)),
        ("from", json!(previous_path.map(Path::to_string_lossy))),
        ("erase", json!(erase.then_some(true))),
    ];
    let args: Value = options.into_iter().filter(|(_, value)| !value.is_null()).collect();
    let selector = RecordSelector { order_id: &order_id, previous_path };
    let summary = pipeline.run_audited(&Call::new(TERMINAL_CLIENT, "restore", &args), |intend| {
        let changes = changes.map_err(|problem| ToolError::new(ErrorCode::NotAllowed, problem))?;
        if erase {
            return Ok((format!("undo records erased: {}.", changes.erase_records(&selector, intend)?), 0));
        }
        // The tools trim their arguments, so they could never name such an order.
        if new_order_id.as_ref().is_some_and(|id| id.is_empty() || id.trim() != id) {
            return Err(ToolError::from_invalid_argument(
                "--as",
                "the id must not be empty, or start or end with whitespace.",
            ));
        }
        let restored = changes.restore_order(&selector, new_order_id.as_ref().unwrap_or(&order_id), intend)?;
        Ok((describe_restore(&restored, new_order_id.as_deref()), restored.edit.is_some().into()))
    })?;
    Ok(writeln!(io::stdout(), "{}", escape_control_chars(&format!("Order {order_id}: {summary}")))?)
}

fn describe_restore(restored: &Restored, new_order_id: Option<&str>) -> String {
    let Restored { edit, line_count, key_changes, is_record_kept } = restored;
    let sentences = [
        Some(match edit {
            Some(edit) => format!("restored as it was before it was {edit} (lines: {line_count})."),
            None if *is_record_kept => "already as it was before that change.".to_owned(),
            None => "already as it was before that change; the undo record is cleared.".to_owned(),
        }),
        new_order_id.map(|id| format!("Its id is now {id}.")),
        (!key_changes.is_empty())
            .then(|| format!("Rows whose keys were reused got new keys: {}.", key_changes.iter().join(", "))),
        is_record_kept.then(|| "The undo record is kept, because the database at --from still exists.".to_owned()),
    ];
    sentences.into_iter().flatten().join(" ")
}

fn describe_state(record: &ListedRecord) -> String {
    let plan = match &record.state {
        RecordState::Applicable(plan) => plan,
        RecordState::Moved => return format!("from another path; use --from {}", record.database),
        RecordState::Foreign => return format!("from another database: {}", record.database),
    };
    match plan {
        RestorePlan::Insert { key_changes, .. } if !key_changes.is_empty() => "can be restored, with new keys".into(),
        RestorePlan::Insert { .. } | RestorePlan::ResetStatus { .. } => "can be restored".into(),
        RestorePlan::AlreadyRestored => "already as it was".into(),
        RestorePlan::OrderIdTaken => "its id is taken; use --as NEW_ID".into(),
        RestorePlan::OrderModified => "the order has changed since".into(),
        RestorePlan::Conflict(conflict) => format!("blocked: {conflict}"),
    }
}

fn print_records(pipeline: &CallPipeline, changes: &MutationService, previous_path: Option<&Path>) -> Result<()> {
    let (records, unreadable): (Vec<_>, Vec<_>) = changes.list_records(previous_path)?.into_iter().partition_result();
    let rows = records.into_iter().sorted_by_key(|record| record.at).map(|record| {
        let (state, at) = (describe_state(&record), pipeline.settings.config.shop.to_shop_time(record.at).to_string());
        [record.order_id, record.edit.to_owned(), at, state].map(Value::from)
    });
    match rows.collect_vec() {
        rows if rows.is_empty() => writeln!(io::stdout(), "There is nothing to restore.")?,
        rows => {
            writeln!(io::stdout(), "{}", render::table(["order", "change", "when", "state"].map(String::from), &rows))?
        }
    }
    unreadable.into_iter().next().map_or(Ok(()), |tool_error| Err(tool_error.into()))
}
