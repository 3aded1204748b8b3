//! Removes personal data in the arguments of a call before they are logged.

use serde_json::Value;

use super::identifiers::is_personal_identifier;
use super::redact_sql::redact_sql;
use crate::error::ErrorCode;
use crate::types::personal::{MASK, mask_contact_details};

/// Larger arguments are logged as their size only.
const MAX_ARGUMENT_BYTES: usize = 100_000;
const MAX_NAME_BYTES: usize = 200;

/// Masks contact details in a client, tool or argument name, and replaces an oversized name with its size.
pub fn redact_name(name: &str) -> String {
    if name.len() > MAX_NAME_BYTES {
        format!("({} bytes)", name.len())
    } else {
        mask_contact_details(name).into_owned()
    }
}

/// Returns `arguments` as they may be logged. `error_code` is `None` for a call that succeeded.
pub fn redact_arguments(arguments: &Value, error_code: Option<ErrorCode>) -> Value {
    let byte_count = serde_json::to_vec(arguments).map_or(usize::MAX, |json| json.len());
    if byte_count > MAX_ARGUMENT_BYTES {
        return format!("({byte_count} bytes)").into();
    }
    let mut redacted = redact_value("", arguments);
    // These outcomes prove that the order exists, so its id is public even if it looks like a phone number.
    let is_stored_order = error_code.is_none_or(|code| {
        matches!(
            code,
            ErrorCode::ConfirmationRequired
                | ErrorCode::InputRequired
                | ErrorCode::NotConfirmed
                | ErrorCode::UnsafeChange
        )
    });
    // `as` is the new order id of `restore`.
    for key in ["order_id", "as"].into_iter().filter(|_| is_stored_order) {
        if let (Some(logged), Some(order_id)) = (redacted.get_mut(key), arguments.get(key)) {
            logged.clone_from(order_id);
        }
    }
    redacted
}

fn redact_value(key: &str, value: &Value) -> Value {
    match value {
        Value::String(text) if key == "customer_id" && resembles_person_name(text) => MASK.into(),
        // Other text is taken for SQL or JSON only by its punctuation, so a category such as "Phone 15" stays whole.
        Value::String(text) if key == "query" || text.contains(['\'', '"', '=', ':']) => {
            mask_contact_details(&redact_sql(text)).into()
        }
        Value::String(text) => mask_contact_details(text).into(),
        Value::Number(number) => {
            let digits = number.to_string();
            let masked = mask_contact_details(&digits);
            if masked == digits { value.clone() } else { masked.into() }
        }
        Value::Array(items) => items.iter().map(|item| redact_value(key, item)).collect(),
        Value::Object(fields) => {
            // In a `where` condition, `field` says what the other values are.
            let subject = fields.get("field").and_then(Value::as_str);
            fields.iter().map(|(key, value)| redact_field(key, subject.filter(|_| key != "field"), value)).collect()
        }
        Value::Null | Value::Bool(_) => value.clone(),
    }
}

fn redact_field(key: &str, subject: Option<&str>, value: &Value) -> (String, Value) {
    let is_personal = is_personal_identifier(key) || subject.is_some_and(is_personal_identifier);
    let value_key = subject.filter(|&subject| subject == "customer_id").unwrap_or(key);
    let value = if is_personal { MASK.into() } else { redact_value(value_key, value) };
    // A key named `hash` could make a torn line look complete.
    (if key == "hash" { "hash_".to_owned() } else { redact_name(key) }, value)
}

/// A model that is asked about a person by name tends to pass that name as the id.
fn resembles_person_name(customer_id: &str) -> bool {
    let has_name_characters = !customer_id.is_ascii() || customer_id.trim().contains(' ');
    has_name_characters && !customer_id.chars().any(char::is_numeric)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_values_of_a_condition_are_redacted_by_its_field() {
        for (field, expected) in [
            ("customer_name", json!(MASK)),
            ("customer_id", json!([MASK, "C1"])),
            ("product_name", json!(["Aoi Sato", "C1"])),
        ] {
            let arguments = json!({"where": [{"field": field, "values": ["Aoi Sato", "C1"]}]});
            assert_eq!(redact_arguments(&arguments, None), json!({"where": [{"field": field, "values": expected}]}));
        }
    }
}
