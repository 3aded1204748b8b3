//! The sections of `check` that list the data exposed to the model and the data hidden from it.

use itertools::Itertools;

use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::{Column, Visibility};
use crate::query::inspection::Inspection;
use crate::types::table::Table;
use crate::types::text::format_list;

/// Lists the stored columns of `table` that satisfy `predicate`.
pub fn format_columns(available: &AvailableColumns, table: Table, predicate: fn(Column) -> bool) -> String {
    format_list(available.iter_stored(table).filter(|&column| predicate(column)).map(|column| column.name))
}

/// Returns one line for each kind of declaration in the config file.
pub fn list_declarations(model: &SemanticModel) -> impl Iterator<Item = String> {
    model
        .list_declared_names()
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| format!("declared {kind}: {}", format_list(names)))
}

/// Returns the lines that list the columns and tables hidden from the model.
pub fn list_hidden_data(available: &AvailableColumns, inspection: &Inspection) -> Vec<String> {
    let unlisted =
        inspection.unlisted_columns.iter().flat_map(|(table, names)| names.iter().map(move |name| (*table, name)));
    let optional = unlisted.clone().filter_map(|(table, name)| {
        Column::list_built_in(table)
            .iter()
            .find(|column| column.visibility == Visibility::Optional && column.name.eq_ignore_ascii_case(name))
    });
    let optional = optional.map(|column| format!("\"{column}\"")).join(", ");
    let mut lines = vec![
        format!(
            "personal columns of customers (masked in get_order): {}",
            format_columns(available, Table::Customers, Column::is_personal)
        ),
        format!("other columns: {}", format_list(unlisted.map(|(table, name)| format!("{}.{name}", table.name())))),
        format!("other tables: {}", format_list(&inspection.other_tables)),
    ];
    lines.extend(
        (!optional.is_empty())
            .then(|| format!("reports can use these if [shop] lists them: extra_columns = [{optional}]")),
    );
    lines
}
