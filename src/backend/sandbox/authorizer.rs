//! Layer 3: an allowlist of actions, functions and columns.

use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::date_functions::DATE_FUNCTIONS;
use super::functions;
use super::tables::SharedState;
use crate::backend::snapshot::MappedTable;
use crate::error::{ErrorCode, ToolError};
use crate::model::column::is_personal_column_name;
use crate::query::sql::{build_not_select_error, build_personal_data_error};
use crate::types::text::quote_text;

const JSON_TABLES: [&str; 2] = ["json_each", "json_tree"];

const BUILT_IN_FUNCTIONS: &str = "
    abs char coalesce concat concat_ws format glob hex if ifnull iif instr length like likelihood likely lower ltrim max min
    nullif octet_length printf quote random randomblob replace round rtrim sign substr substring trim typeof unhex unicode
    unistr unlikely upper zeroblob
    avg count group_concat string_agg sum total
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    
    -> ->> json json_array json_array_length json_error_position json_extract json_group_array json_group_object json_insert
    json_object json_patch json_pretty json_quote json_remove json_replace json_set json_type json_valid";

/// Lets statements on `connection` read the columns of `tables` and nothing else. A denial is recorded in `state`.
pub fn install_authorizer(
    connection: &mut Connection,
    tables: Vec<&'static MappedTable>,
    state: SharedState,
) -> rusqlite::Result<()> {
    // A virtual table declares itself on first use, which looks like a change to the schema.
    for table in JSON_TABLES {
        connection.prepare(&format!("SELECT 1 FROM {table}('[]')"))?;
    }
    connection.authorizer(Some(move |context: AuthContext| match authorize_action(context.action, &tables) {
        Ok(()) => Authorization::Allow,
        Err(tool_error) => {
            state.lock().failure.get_or_insert(tool_error.into());
            Authorization::Deny
        }
    }))
}

/// Checks `action` against the allowlist. The accessor's view name is ignored, because a CTE can forge it.
fn authorize_action(action: AuthAction, tables: &[&MappedTable]) -> Result<(), ToolError> {
    let deny = |kind: &str, name: &str, hint: &str| {
        Err(ToolError::new(
            ErrorCode::ForbiddenSql,
            format!("The {kind} {} is not available. {hint}", quote_text(name)),
        ))
    };
    match action {
        AuthAction::Select | AuthAction::Recursive => Ok(()),
        AuthAction::Function { function_name } => {
            let own_names = functions::list_names().chain(DATE_FUNCTIONS.map(|(name, ..)| name));
            let mut allowed = BUILT_IN_FUNCTIONS.split_ascii_whitespace().chain(own_names);
            if allowed.any(|name| name.eq_ignore_ascii_case(function_name)) {
                return Ok(());
            }
            deny("function", function_name, "Text, date, JSON, maths, statistics and window functions are.")
        }
        AuthAction::Read { table_name, column_name } => {
            let table_name = table_name.to_ascii_lowercase();
            let is_public = if JSON_TABLES.contains(&table_name.as_str()) {
                true
            } else if column_name.is_empty() {
                // A count over a CTE is reported as a read of no column, as a count over a table is.
                !["sqlite_", "pragma_", "dbstat"].iter().any(|prefix| table_name.starts_with(prefix))
            } else {
                let mut columns = tables.iter().filter(|it| it.table.name() == table_name).flat_map(|it| &it.columns);
                columns.any(|(name, _)| name.eq_ignore_ascii_case(column_name))
            };
            match is_public {
                true => Ok(()),
                false if is_personal_column_name(column_name) => Err(build_personal_data_error()),
                false => deny(
                    "table or column",
                    format!("{table_name}.{column_name}").trim_end_matches('.'),
                    "describe_schema lists those that are.",
                ),
            }
        }
        _ => Err(build_not_select_error()),
    }
}
