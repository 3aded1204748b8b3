//! A result as JSON, within `limits.max_result_bytes`.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::{Result, ToolError};
use crate::model::column::is_personal_column_name;
use crate::types::pseudonym::Pseudonymizer;

/// The keys of the arrays that grow with the data.
const ROW_ARRAY_KEYS: [&str; 2] = ["rows", "lines"];

/// The result of a successful call.
pub struct ToolResponse {
    pub value: Value,
    /// `value`, serialised as compact JSON.
    pub text: String,
}

/// What happens to a result that exceeds the size limit.
#[derive(Clone, Copy)]
pub enum OverflowPolicy {
    /// Trailing rows are dropped.
    Truncate,
    /// The call fails with this error, because a partial result would mislead.
    Reject(fn() -> ToolError),
}

impl ToolResponse {
    pub(super) fn new(mut value: Value, max_bytes: usize, overflow_policy: OverflowPolicy) -> Result<Self> {
        let text = serialize_json(&value);
        if text.len() <= max_bytes {
            return Ok(Self { value, text });
        }
        if let OverflowPolicy::Reject(build_error) = overflow_policy {
            return Err(build_error());
        }
        let build_size_error = || ToolError::from_oversized_row(max_bytes);
        let name = ROW_ARRAY_KEYS.into_iter().find(|name| value[name].is_array()).ok_or_else(build_size_error)?;
        let Value::Array(mut items) = std::mem::replace(&mut value[name], Value::Array(Vec::new())) else {
            return Err(build_size_error());
        };
        value["truncated"] = true.into();
        let note = format!("The {name} were cut to fit {max_bytes} bytes.");
        match &mut value["notes"] {
            Value::Array(notes) => notes.push(note.into()),
            notes => *notes = [note].into(),
        }
        let mut remaining_bytes = Some(max_bytes.saturating_sub(serialize_json(&value).len()));
        items.retain(|item| {
            remaining_bytes =
                remaining_bytes.and_then(|remaining_bytes| remaining_bytes.checked_sub(serialize_json(item).len() + 1));
            remaining_bytes.is_some()
        });
        if items.is_empty() {
            return Err(build_size_error());
        }
        if let Some(count) = value.get_mut("row_count") {
            *count = items.len().into();
        }
        value[name] = items.into();
        Ok(Self { text: serialize_json(&value), value })
    }

    /// Returns the row count for the audit log, which is 1 for a result without rows.
    pub fn count_rows(&self) -> usize {
        ROW_ARRAY_KEYS.iter().find_map(|name| self.value[name].as_array()).map_or(1, Vec::len)
    }
}

/// Replaces the e-mail addresses and phone numbers in a result with pseudonyms, whichever backend and column they are from.
pub(super) fn replace_contact_details(value: &mut Value, pseudonymizer: &Pseudonymizer) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(replaced) = pseudonymizer.replace_contacts(text) {
                *text = replaced;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| replace_contact_details(item, pseudonymizer)),
        Value::Object(fields) => {
            // The personal columns are masked already, and a mask can look like an address.
            let unmasked = fields.iter_mut().filter(|(name, _)| !is_personal_column_name(name));
            unmasked.for_each(|(_, field)| replace_contact_details(field, pseudonymizer));
        }
        _ => {}
    }
}

/// Faster than `Value::to_string`, which goes through a formatter.
fn serialize_json(value: &Value) -> String {
    serde_json::to_string(value).expect("a JSON value is serialisable")
}
