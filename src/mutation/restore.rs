//! Undoing a change. Only the terminal reaches this.

use std::path::Path;

use jiff::Timestamp;

use super::image::Exact;
use super::intent::Intent;
use super::plan::{KeyChange, RestorePlan, plan_restore};
use super::service::MutationService;
use super::undo::{Record, Saved, list_path_spellings, true_name};
use super::writer::{Purpose, Writer};
use crate::error::{ErrorCode, Result, ToolError};
use crate::types::text::quote_text;

pub enum RecordState {
    Applicable(RestorePlan),
    /// From this shop's database, under another path.
    Moved,
    Foreign,
}

pub struct ListedRecord {
    pub order_id: String,
    pub edit: &'static str,
    pub at: Timestamp,
    pub database: String,
    pub state: RecordState,
}

/// Selects one order's undo records.
pub struct RecordSelector<'a> {
    pub order_id: &'a str,
    /// The database's path when the order was changed, if it has moved since.
    pub previous_path: Option<&'a Path>,
}

pub struct Restored {
    /// `None` if the order was already as it had been before the change.
    pub edit: Option<&'static str>,
    pub line_count: usize,
    pub key_changes: Vec<KeyChange>,
    /// The database at `previous_path` is still there, and may need the record too.
    pub is_record_kept: bool,
}

impl MutationService {
    /// A record that cannot be read does not hide the others.
    pub fn list_records(&self, previous_path: Option<&Path>) -> Result<Vec<Result<ListedRecord>>> {
        let writer = Writer::open(&self.database, Purpose::Recover)?;
        let paths = self.resolve_record_paths(previous_path)?;
        let list_record = |saved: Saved| {
            let record = saved.read()?;
            let state = match (self.is_same_shop(&writer, &record)?, paths.contains(&record.database)) {
                (true, true) => RecordState::Applicable(plan_restore(&writer, &record, &record.order_id)?),
                (true, false) => RecordState::Moved,
                (false, _) => RecordState::Foreign,
            };
            let Record { order_id, edit, at, database, .. } = record;
            Ok(ListedRecord { order_id, edit: edit.into(), at, database, state })
        };
        Ok(self.undo.all()?.into_iter().map(list_record).collect())
    }

    /// Undoes the order's last change. The restored order has the id `target_id`.
    pub fn restore_order(
        &self,
        selector: &RecordSelector,
        target_id: &str,
        intend: &dyn Fn(&str) -> Result<Intent>,
    ) -> Result<Restored> {
        self.find_records(selector)?;
        let writer = Writer::open(&self.database, Purpose::Restore(&intend(selector.order_id)?))?;
        writer.begin()?;
        // Looked up again under the lock: the order may have been changed once more meanwhile.
        let saved = self.find_records(selector)?.pop().ok_or_else(ToolError::new_internal)?;
        let record = saved.read()?;
        let refuse = |reason: &str| {
            let tool_error = ToolError::new(ErrorCode::UnsafeChange, format!("Nothing was restored: {reason}."));
            tool_error.with_operator_detail(format!("the saved rows stay in {}", saved.0.display()))
        };
        let refuse_conflict =
            |conflict: &str| refuse(&format!("its rows conflict with the current tables ({conflict})"));
        if !self.is_same_shop(&writer, &record)? {
            return Err(refuse("the file at this path is no longer the database that it came from"));
        }
        let (written, key_changes) = match plan_restore(&writer, &record, target_id)? {
            RestorePlan::Insert { image, key_changes } => (Some((writer.insert(&image), image)), key_changes),
            RestorePlan::ResetStatus { image } => {
                (Some((writer.set_status(target_id, &image.status()), image)), vec![])
            }
            RestorePlan::AlreadyRestored => (None, vec![]),
            RestorePlan::OrderIdTaken => {
                return Err(refuse(
                    "other rows have this order id, and newer data is never overwritten. Give an unused id with `--as NEW_ID`",
                ));
            }
            RestorePlan::OrderModified => {
                return Err(refuse("the order has changed since, and newer data is never overwritten"));
            }
            RestorePlan::Conflict(conflict) => return Err(refuse_conflict(&conflict)),
        };
        let edit = written.is_some().then(|| (&record.edit).into());
        if let Some((result, expected)) = written {
            result.map_err(|cause| {
                if cause.code == ErrorCode::UnsafeChange { refuse_conflict(cause.get_detail()) } else { cause }
            })?;
            if !writer.image(target_id)?.holds(&expected) {
                return Err(refuse("the tables would no longer store its values exactly"));
            }
        }
        writer.commit()?;
        let is_record_kept = self.has_original_elsewhere(&record);
        if !is_record_kept {
            saved.erase()?;
        }
        Ok(Restored { edit, line_count: record.before.order_items.rows.len(), key_changes, is_record_kept })
    }

    /// Returns the number of records erased.
    pub fn erase_records(&self, selector: &RecordSelector, intend: &dyn Fn(&str) -> Result<Intent>) -> Result<usize> {
        let records = self.find_records(selector)?;
        intend(selector.order_id)?;
        records.into_iter().map(|saved| saved.erase().map(|()| 1)).sum()
    }

    /// Returns the values of `Record::database` that are accepted, the most literal first.
    fn resolve_record_paths(&self, previous_path: Option<&Path>) -> Result<Vec<String>> {
        previous_path.map_or_else(|| Ok(vec![true_name(&self.database)?]), |path| Ok(list_path_spellings(path)))
    }

    /// Returns at least one record, the oldest first.
    fn find_records(&self, selector: &RecordSelector) -> Result<Vec<Saved>> {
        for path in self.resolve_record_paths(selector.previous_path)? {
            let records = self.undo.of_order(&path, selector.order_id)?;
            if !records.is_empty() {
                return Ok(records);
            }
        }
        let problem = format!(
            "Order {} has no undo record for this database path. `restore` alone lists the records; if the file was \
             moved, give its previous path with `--from`.",
            quote_text(selector.order_id)
        );
        Err(ToolError::new(ErrorCode::NotFound, problem))
    }

    /// Whether `self.database` is a copy, with the same shop's file still at the record's path.
    fn has_original_elsewhere(&self, record: &Record) -> bool {
        let original = Path::new(&record.database);
        true_name(original).is_ok_and(|path| true_name(&self.database).is_ok_and(|own_path| own_path != path))
            && Writer::open(original, Purpose::Look)
                .and_then(|writer| self.is_same_shop(&writer, record))
                .unwrap_or(false)
    }

    /// A path can be given to another shop's file, and a file's identity does not survive a backup. Its orders do.
    fn is_same_shop(&self, writer: &Writer, record: &Record) -> Result<bool> {
        let has_record = |id: &str| self.undo.of_order(&record.database, id).is_ok_and(|records| !records.is_empty());
        let mut all_deleted_here = true;
        for witness in &record.witnesses {
            all_deleted_here &= match (writer.recognises(witness)?, &witness[0]) {
                (Some(true), _) => return Ok(true),
                (None, Exact::Text(id)) => has_record(id),
                (None, Exact::Integer(id)) => has_record(&id.to_string()),
                _ => false,
            };
        }
        Ok(all_deleted_here)
    }
}
