//! Argument coercion, driven by the tool's input schema: lenient about representation and strict about meaning.

use rust_decimal::prelude::ToPrimitive;
use serde_json::Value;

use super::json_schema::JsonObject;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::cell::parse_number;
use crate::types::money::Currency;
use crate::types::text::{find_nearest_name, fold_label, format_list, quote_text};

/// This argument is passed through as it is, because `"true"` and `1` are not consent.
const UNCOERCED_ARGUMENT: &str = "confirm";
const DEFAULT_MAX_STRING_CHARS: u64 = 1000;
const MAX_ARRAY_ITEMS: usize = 100;
const MAX_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
/// Bounds the cost of the similarity search for an unknown key.
const MAX_COMPARED_KEY_CHARS: usize = 40;

/// Converts `arguments` to the types in `schema`. Null and blank values count as absent, and unknown keys are errors.
pub fn coerce_arguments(arguments: &Value, schema: &JsonObject) -> Result<JsonObject> {
    match arguments {
        Value::Object(fields) => coerce_object(fields, schema, None),
        Value::Null => coerce_object(&JsonObject::new(), schema, None),
        _ => Err(ToolError::new(ErrorCode::InvalidArgument, "The arguments must be a JSON object.")),
    }
}

/// `path` locates a nested object in error messages, such as `where[0]`.
fn coerce_object(fields: &JsonObject, schema: &JsonObject, path: Option<&str>) -> Result<JsonObject> {
    let no_properties = JsonObject::new();
    let properties = schema.get("properties").and_then(Value::as_object).unwrap_or(&no_properties);
    let build_path = |key: &str| path.map_or_else(|| key.to_owned(), |path| format!("{path}.{key}"));
    let mut coerced = JsonObject::new();
    for (key, value) in fields {
        let property = properties.get(key).ok_or_else(|| build_unknown_key_error(key, properties, path))?;
        if key == UNCOERCED_ARGUMENT {
            coerced.insert(key.clone(), value.clone());
        } else if !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()) {
            coerced.insert(key.clone(), coerce_value(value, property, &build_path(key))?);
        }
    }
    let mut required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    match required.find(|key| !coerced.contains_key(*key)) {
        Some(missing_key) => Err(ToolError::from_invalid_argument(&build_path(missing_key), "it is required.")),
        None => Ok(coerced),
    }
}

fn build_unknown_key_error(key: &str, properties: &JsonObject, path: Option<&str>) -> ToolError {
    let known_keys = || properties.keys().map(String::as_str);
    let hint = find_nearest_name(&key.chars().take(MAX_COMPARED_KEY_CHARS).collect::<String>(), known_keys())
        .map(|nearest| format!(" The nearest is `{nearest}`."))
        .unwrap_or_default();
    let (key, key_list) = (quote_text(key), format_list(known_keys()));
    match path {
        Some(path) => {
            ToolError::from_invalid_argument(path, format!("it has no key {key}.{hint} Its keys are: {key_list}."))
        }
        None => ToolError::new(
            ErrorCode::InvalidArgument,
            format!("This tool has no argument {key}.{hint} Its arguments are: {key_list}."),
        ),
    }
}

fn coerce_value(value: &Value, schema: &Value, path: &str) -> Result<Value> {
    match (schema["type"].as_str(), schema.as_object()) {
        (Some("array"), _) => coerce_array(value, &schema["items"], path),
        (Some("object"), Some(schema)) => match parse_json_text(value).as_ref().unwrap_or(value) {
            // Another tool's schema applies to these.
            Value::Object(fields) if schema.get("additionalProperties") == Some(&Value::Bool(true)) => {
                Ok(fields.clone().into())
            }
            Value::Object(fields) => coerce_object(fields, schema, Some(path)).map(Value::from),
            _ => Err(ToolError::from_invalid_argument(
                path,
                format!("{} is not a JSON object.", quote_text(&to_text(value))),
            )),
        },
        _ => coerce_scalar(value, schema).map_err(|problem| ToolError::from_invalid_argument(path, problem)),
    }
}

/// Some hosts pass an array as its JSON text, and models often pass a single item without the array.
fn coerce_array(value: &Value, item_schema: &Value, path: &str) -> Result<Value> {
    let items = match (parse_json_text(value), value) {
        (Some(Value::Array(items)), _) => items,
        (_, Value::Array(items)) => items.clone(),
        // A name never contains a comma, but a stored value may.
        (_, Value::String(text)) if item_schema["enum"].is_array() => {
            text.split(',').take(MAX_ARRAY_ITEMS + 1).map(Value::from).collect()
        }
        _ => vec![value.clone()],
    };
    if items.len() > MAX_ARRAY_ITEMS {
        return Err(ToolError::from_invalid_argument(
            path,
            format!("it has more than {MAX_ARRAY_ITEMS} items. Send fewer."),
        ));
    }
    let coerce_item = |(index, item)| match item_schema["type"] == "object" {
        true => coerce_value(item, item_schema, &format!("{path}[{index}]")),
        // The message quotes a scalar, which identifies it better than its index.
        false => coerce_value(item, item_schema, path),
    };
    items.iter().enumerate().map(coerce_item).collect()
}

fn coerce_scalar(value: &Value, schema: &Value) -> Result<Value, String> {
    let text = to_text(value);
    let describe_mismatch = |expected: &str| format!("{} is not {expected}.", quote_text(&text));
    let max_chars = schema["maxLength"].as_u64().unwrap_or(DEFAULT_MAX_STRING_CHARS);
    if text.chars().count() as u64 > max_chars {
        return Err(format!("it is longer than {max_chars} characters. Shorten it."));
    }
    if let Some(variants) = schema["enum"].as_array() {
        let find_variant = |name: &str| variants.iter().find(|&variant| variant == name);
        return find_variant(&text)
            .or_else(|| find_variant(&fold_label(&text).replace([' ', '-'], "_")))
            .cloned()
            .ok_or_else(|| {
                describe_mismatch(&format!("one of: {}", format_list(variants.iter().filter_map(Value::as_str))))
            });
    }
    let to_number = || value.as_f64().or_else(|| parse_number(&text, Currency::YEN)?.to_f64());
    match schema["type"].as_str() {
        Some("string") if value.is_string() || value.is_number() || value.is_boolean() => Ok(text.into()),
        Some("number") => to_number().map(Value::from).ok_or_else(|| describe_mismatch("a number")),
        Some("integer") => {
            let integer = to_number().filter(|number| number.fract() == 0.0);
            match schema["minimum"].as_f64() {
                // A count or a limit saturates, since the tool lowers it anyway.
                Some(minimum) => (integer.filter(|&integer| integer >= minimum).map(|integer| (integer as u32).into()))
                    .ok_or_else(|| describe_mismatch(&format!("a whole number of at least {minimum}"))),
                None => (text.parse::<i64>().ok())
                    .or(integer.filter(|integer| integer.abs() < MAX_EXACT_FLOAT).map(|integer| integer as i64))
                    .map(Value::from)
                    .ok_or_else(|| describe_mismatch("a whole number of at most 18 digits")),
            }
        }
        Some("boolean") => {
            fold_label(&text).parse::<bool>().map(Value::from).map_err(|_| describe_mismatch("true or false"))
        }
        _ => Err(describe_mismatch("a text string")),
    }
}

fn parse_json_text(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?).ok()
}

fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn coerce(arguments: Value) -> Result<Value> {
        let condition = json!({"type": "object", "required": ["field"], "properties": {
            "field": {"type": "string", "enum": ["channel", "payment_method"]},
            "values": {"type": "array", "items": {"type": "string"}},
        }});
        let schema = json!({"properties": {
            "where": {"type": "array", "items": condition},
            "metrics": {"type": "array", "items": {"type": "string", "enum": ["orders", "revenue"]}},
        }});
        coerce_arguments(&arguments, schema.as_object().unwrap()).map(Value::from)
    }

    #[test]
    fn an_array_of_objects_is_accepted_in_every_representation() {
        let condition = json!({"field": "Payment Method", "values": "cash, on delivery"});
        let expected = json!({"where": [{"field": "payment_method", "values": ["cash, on delivery"]}]});
        let (array, text) = (json!([condition]), json!(condition.to_string()));
        for conditions in [json!(array.to_string()), json!([text]), array, text, condition] {
            assert_eq!(coerce(json!({"where": conditions})).unwrap(), expected, "{conditions}");
        }
    }

    #[test]
    fn scalars_become_strings_and_only_names_are_split_at_commas() {
        for (values, expected) in [
            (json!([1, true, " a "]), json!(["1", "true", "a"])),
            (json!(1.5), json!(["1.5"])),
            (json!("1.50"), json!(["1.50"])),
            (json!("[\"a,b\", 2]"), json!(["a,b", "2"])),
            (json!("[sale] shoes"), json!(["[sale] shoes"])),
        ] {
            let coerced = coerce(json!({"where": {"field": "channel", "values": values}})).unwrap();
            assert_eq!(coerced["where"][0]["values"], expected);
        }
        assert_eq!(coerce(json!({"metrics": "Orders, revenue"})).unwrap()["metrics"], json!(["orders", "revenue"]));
    }

    #[test]
    fn nested_errors_name_their_path() {
        for (conditions, expected) in [
            (json!([{"field": "channel"}, {"field": "channel", "value": 1}]), ["`where[1]`", "nearest is `values`"]),
            (json!({"values": "web"}), ["`where[0].field`", "required"]),
            (json!({"field": "email"}), ["`where[0].field`", "channel, payment_method"]),
            (json!({"field": "channel", "values": [null]}), ["`where[0].values`", "null"]),
            (json!({"field": "channel", "values": vec!["web"; 101]}), ["`where[0].values`", "100 items"]),
            (json!("channel = web"), ["`where[0]`", "JSON object"]),
        ] {
            let error = coerce(json!({"where": conditions})).unwrap_err();
            assert_eq!(error.code, ErrorCode::InvalidArgument);
            assert!(expected.iter().all(|part| error.message().contains(part)), "{error}");
        }
        assert!(coerce(json!({"where": {"field": "channel", "values": vec!["web"; 100]}})).is_ok());
    }
}
