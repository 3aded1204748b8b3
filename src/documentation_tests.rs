//! Checks that `docs/` mentions every name that a user can type or be shown.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use clap::CommandFactory;
use serde_json::Value;
use strum::VariantNames;

use crate::cli::Cli;
use crate::config::Config;
use crate::error::ErrorCode;
use crate::model::SemanticModel;
use crate::tools::ToolRegistry;

/// Only words that are formatted as code count, because `check` and `user` are also ordinary words.
#[track_caller]
#[expect(clippy::disallowed_methods, reason = "the documentation is the test's input")]
fn assert_documented(names: Vec<String>) {
    let paths = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let text: String = pages.map(|path| fs::read_to_string(path).unwrap()).collect();
    let code_spans = text.split('`').skip(1).step_by(2);
    let words: HashSet<&str> =
        code_spans.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c))).collect();
    let missing_names: Vec<_> = names.iter().filter(|name| !words.contains(name.as_str())).collect();
    assert!(!names.is_empty() && missing_names.is_empty(), "not in docs/: {missing_names:?}");
}

fn build_model() -> Arc<SemanticModel> {
    Arc::new(SemanticModel::new(&Config::default()).unwrap())
}

fn list_property_names(schema: &Value) -> Vec<String> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .flat_map(|(name, property)| [vec![name.clone()], list_property_names(&property["items"])].concat())
        .collect()
}

/// Serde lists a table's keys in the error for an unknown one. Returns `None` if `header` fails in another way.
fn list_config_keys(header: &str) -> Option<Vec<String>> {
    let message = Config::parse(&format!("{header}\nno_such_key = 1")).err()?.to_string();
    let expected_keys = message.split_once("unknown field")?.1.split_once("expected")?.1;
    Some(expected_keys.split('`').skip(1).step_by(2).map(String::from).collect())
}

fn list_command_line_names(command: &clap::Command) -> Vec<String> {
    let flags = command.get_arguments().filter_map(|argument| Some(format!("--{}", argument.get_long()?)));
    let variables = command.get_arguments().filter_map(|argument| Some(argument.get_env()?.to_str()?.to_owned()));
    let subcommands = command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set());
    let nested_names = subcommands
        .flat_map(|subcommand| [vec![subcommand.get_name().to_owned()], list_command_line_names(subcommand)].concat());
    flags.chain(variables).chain(nested_names).collect()
}

#[test]
fn every_tool_and_argument_is_documented() {
    let registry = ToolRegistry::new(build_model(), &Default::default()).unwrap();
    let mut names = Vec::new();
    for tool in registry.iter() {
        names.push(tool.name.to_owned());
        names.extend(list_property_names(&registry.get_input_schema(tool).as_ref().clone().into()));
    }
    assert_documented(names);
}

#[test]
fn every_built_in_dimension_and_metric_is_documented() {
    let model = build_model();
    let dimensions = model.iter_dimensions().map(|dimension| dimension.name);
    assert_documented(dimensions.chain(model.iter_metrics().map(|metric| metric.name)).map(String::from).collect());
}

#[test]
fn every_setting_is_documented() {
    let list_table_keys = |table: &String| {
        let headers = [format!("[{table}]"), format!("[{table}.example]"), format!("[[{table}]]")];
        headers.iter().find_map(|header| list_config_keys(header)).unwrap_or_else(|| panic!("no keys in [{table}]"))
    };
    let tables = list_config_keys("").unwrap();
    assert_documented(tables.iter().flat_map(list_table_keys).chain(tables.clone()).collect());
}

#[test]
fn every_command_flag_and_variable_is_documented() {
    assert_documented(list_command_line_names(&Cli::command()));
}

#[test]
fn every_error_code_is_documented() {
    assert_documented(ErrorCode::VARIANTS.iter().map(|&code| code.to_owned()).collect());
}
