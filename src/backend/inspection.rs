//! Scans any `RowSource` for `check` and at start-up: what looks personal, what does not join, and what is no number.

use foldhash::HashSet;

use super::row_source::{RowReader, RowSelection, SourceRow};
use crate::error::{ErrorCode, ToolError};
use crate::model::SemanticModel;
use crate::model::column::Column;
use crate::query::inspection::Inspection;
use crate::types::personal::has_masked_contact_details;
use crate::types::table::Table;

const MAX_SAMPLE_ROWS: usize = 1000;
/// Fewer values than this may all be typing errors, which the reports name one by one.
const MIN_SAMPLE_VALUES: usize = 3;

/// Fails if the config declares a numeric column whose first values are all something else. Declared types say nothing,
/// since numbers are often stored as text.
pub fn check_declared_numbers<R: RowReader>(reader: &R, model: &SemanticModel) -> Result<(), R::Error> {
    for (key, column) in model.get_declared_columns().iter().filter(|(_, column)| column.is_numeric()) {
        let (mut value_count, mut has_number) = (0, false);
        reader.scan_rows(&[*column], RowSelection::First(MAX_SAMPLE_ROWS), |row| {
            value_count += usize::from(!row.get_cell(0).is_blank());
            has_number |= row.get_cell(0).parse_number(model.shop.currency).is_ok();
            Ok(())
        })?;
        if value_count >= MIN_SAMPLE_VALUES && !has_number {
            let problem = format!(
                "{key} names {column}, whose first {value_count} values are not numbers. Ask the operator to name a column of numbers, or to convert it in [tables]."
            );
            return Err(ToolError::new(ErrorCode::DatabaseUnavailable, problem).into());
        }
    }
    Ok(())
}

/// Returns the findings that a column store does not have.
pub fn inspect_tables<R: RowReader>(reader: &R) -> Result<Inspection, R::Error> {
    let mut inspection = Inspection { other_tables: reader.list_other_tables()?, ..Inspection::default() };
    // Each table comes after those that it refers to.
    let (available, mut keys_by_table) = (reader.get_columns(), Vec::<(Table, HashSet<Box<str>>)>::new());
    for table in available.iter_tables() {
        let is_listed = |name: &&str| available.iter_stored(table).any(|column| column.name.eq_ignore_ascii_case(name));
        let unlisted = reader.list_column_names(table).into_iter().filter(|name| !is_listed(name));
        inspection.unlisted_columns.push((table, unlisted.map(String::from).collect()));
        for column in available.iter_stored(table).filter(|column| column.is_public() && column.is_text()) {
            let is_primary_key = Column::list_identity(table) == [column];
            let parent = keys_by_table.iter().find(|(parent, _)| Column::get_key(*parent).name == column.name);
            let (mut keys, mut contact_count, mut orphans) = (HashSet::default(), 0, Vec::new());
            reader.scan_rows(&[column], RowSelection::All, |row| {
                let Some(value) = row.get_cell(0).to_text() else { return Ok(()) };
                contact_count += usize::from(has_masked_contact_details(&value));
                if parent.is_some_and(|(_, parent_keys)| !parent_keys.contains(&*value)) {
                    orphans.push(value);
                } else if is_primary_key {
                    keys.insert(value.into());
                }
                Ok(())
            })?;
            inspection.contact_details.extend((contact_count > 0).then_some((column, contact_count)));
            inspection
                .orphans
                .extend(parent.filter(|_| !orphans.is_empty()).map(|(parent, _)| (column, *parent, orphans)));
            keys_by_table.extend(is_primary_key.then_some((table, keys)));
        }
    }
    Ok(inspection)
}
