//! JSON schemas in the subset that every host accepts: no references, no boolean schemas, one type for each input.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::model::SemanticModel;

/// A JSON object that keeps its keys in insertion order.
pub type JsonObject = Map<String, Value>;

/// Marks a string, or an array of strings, as one of the model's `groupings`, `filter_fields` or `metrics`.
const NAMES_KEYWORD: &str = "x-names";

/// Builds the input schema of `T`, with the names in `model` as the `enum` of each marked property.
pub fn build_input_schema<T: JsonSchema>(model: &SemanticModel) -> JsonObject {
    generate_schema::<T>(SchemaSettings::draft2020_12(), &|node| {
        // `required` alone says what is optional.
        for keyword in ["type", "enum"] {
            if let Some(Value::Array(variants)) = node.get_mut(keyword) {
                variants.retain(|variant| !variant.is_null() && variant != "null");
            }
        }
        if let Some(single_type) = node.get("type").and_then(|types| types.get(0)).cloned() {
            node["type"] = single_type;
        }
        if node.get("type").is_some_and(|node_type| node_type == "object") {
            node.entry("properties").or_insert_with(|| json!({}));
            node.entry("additionalProperties").or_insert(false.into());
        }
        if let Some(marker) = node.shift_remove(NAMES_KEYWORD) {
            let names = list_names(model, &marker);
            match node.get_mut("items") {
                Some(Value::Object(items)) => items.insert("enum".to_owned(), names),
                _ => node.insert("enum".to_owned(), names),
            };
        }
    })
}

fn list_names(model: &SemanticModel, marker: &Value) -> Value {
    let dimensions = model.iter_dimensions();
    match marker.as_str() {
        Some("groupings") => dimensions.filter(|entry| entry.is_groupable()).map(|entry| entry.name).collect(),
        Some("filter_fields") => dimensions.filter(|entry| entry.is_filterable()).map(|entry| entry.name).collect(),
        Some("metrics") => model.iter_metrics().map(|metric| metric.name).collect(),
        _ => unreachable!("an argument type has the unknown {NAMES_KEYWORD} value {marker}"),
    }
}

fn generate_schema<T: JsonSchema>(settings: SchemaSettings, transform: &dyn Fn(&mut JsonObject)) -> JsonObject {
    let mut generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = T::json_schema(&mut generator).to_value();
    simplify_node(&mut schema, transform);
    let mut schema = schema.as_object_mut().map(std::mem::take).unwrap_or_default();
    schema.shift_remove("description");
    schema
}

fn simplify_node(node: &mut Value, transform: &dyn Fn(&mut JsonObject)) {
    let Value::Object(node) = node else { return };
    node.shift_remove("format");
    node.shift_remove("default");
    transform(node);
    for (keyword, child) in node {
        match (keyword.as_str(), child) {
            ("properties", Value::Object(properties)) => {
                properties.values_mut().for_each(|property| simplify_node(property, transform))
            }
            ("items", items) => simplify_node(items, transform),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only the schema is used")]
    struct Arguments {
        #[schemars(extend("x-names" = "groupings"))]
        group_by: Option<String>,
        #[schemars(extend("x-names" = "metrics"))]
        metrics: Option<Vec<String>>,
        r#where: Option<Vec<Condition>>,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only the schema is used")]
    struct Condition {
        #[schemars(extend("x-names" = "filter_fields"))]
        field: String,
    }

    #[test]
    fn name_markers_become_enums_at_every_depth() {
        let schema = Value::from(build_input_schema::<Arguments>(&SemanticModel::new(&Config::default()).unwrap()));
        let has_name = |node: &Value, name: &str| node["enum"].as_array().unwrap().contains(&name.into());
        let (properties, condition) = (&schema["properties"], &schema["properties"]["where"]["items"]);
        assert!(has_name(&properties["group_by"], "month"));
        assert!(has_name(&properties["metrics"]["items"], "revenue"));
        assert!(has_name(&condition["properties"]["field"], "channel"));
        assert!(!has_name(&condition["properties"]["field"], "revenue"));
        assert_eq!(condition["additionalProperties"], false);
        assert!(!schema.to_string().contains(NAMES_KEYWORD));
    }
}
