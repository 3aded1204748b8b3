//! Compares a result's rows with expected JSON values.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::{Value, json};

use super::figures::list_rows;
use crate::support::normalize_numbers;

pub fn check_equal(actual: &Value, expected: &Value, name: &str) -> TestCaseResult {
    let [actual, expected] = [actual, expected].map(normalize_numbers);
    prop_assert!(actual == expected, "{name} is {actual}, not {expected}");
    Ok(())
}

/// Checks that the rows of `table` are the objects in `expected`, in that order.
pub fn check_rows(table: &Value, expected: &[Value]) -> TestCaseResult {
    for (index, rows) in list_rows(table).into_iter().map(Value::from).zip_longest(expected).enumerate() {
        let (actual, expected) = rows.left_and_right();
        check_equal(&json!(actual), &json!(expected), &format!("row {index}"))?;
    }
    Ok(())
}

/// Returns the `items` that `offset` and `limit` in `args` select, after checking `truncated` in `table`.
pub fn select_page<'a, T>(
    table: &Value,
    args: &Value,
    default_limit: u64,
    items: &'a [T],
) -> Result<&'a [T], TestCaseError> {
    let start = items.len().min(args["offset"].as_u64().unwrap_or(0) as usize);
    let end = items.len().min(start + args["limit"].as_u64().unwrap_or(default_limit) as usize);
    prop_assert_eq!(&table["truncated"], &json!(end < items.len()), "truncated");
    Ok(&items[start..end])
}
