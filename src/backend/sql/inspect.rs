//! What `check` finds by reading the tables themselves.

use itertools::Itertools;

use super::ast::SqlExpr;
use super::batch::Batch;
use super::cache::METADATA_TTL;
use super::dictionaries::Dictionaries;
use super::reader::SourceReader;
use super::schema::FOREIGN_KEYS;
use super::statistics::MetadataCache;
use super::statuses::StatusClassifier;
use crate::error::Result;
use crate::model::column::{Column, orders};
use crate::model::dimension::STATUS;
use crate::query::data_quality::Fault;
use crate::query::inspection::Inspection;
use crate::types::personal::has_masked_contact_details;
use crate::types::table::Table;

/// The limit on the examples of each finding, and on the rows that are searched for contact details.
const MAX_ROWS: usize = 10_000;

/// Each fault that occurs, with the keys of rows that have it.
pub type FaultKeys = Vec<(Fault, Vec<String>)>;

/// Scans the tables, and asks the driver about the account.
pub fn inspect_source(reader: &SourceReader, cache: &MetadataCache) -> Result<Inspection> {
    let (schema, mut inspection) = (&*reader.schema, Inspection::default());
    let statistics = cache.get_statistics(reader, METADATA_TTL)?;
    let dictionaries = load_statuses(reader, cache)?;
    let classifier = StatusClassifier { schema, spellings: dictionaries.get(STATUS) };
    inspection.faults = find_faults(reader, classifier, &schema.list_possible_faults(), MAX_ROWS)?;
    if !statistics.mismatched_orders.is_empty() {
        inspection.faults.push((Fault::MismatchedLine, statistics.mismatched_orders.clone()));
    }

    let basis = schema.columns.get_default_basis(&schema.shop);
    let mut lineless = schema.select_unmatched(orders::ORDER_ID, Table::OrderItems).with_limit(MAX_ROWS);
    lineless.add_condition(classifier.build_predicate(&|class| class.is_counted(basis)));
    lineless.add_condition(schema.build_flag_predicate(orders::IS_TEST).test_not_true());
    inspection.lineless_orders = reader.fetch_texts(lineless, schema.build_text(orders::ORDER_ID))?;

    for table in schema.columns.iter_tables() {
        let is_listed = |name: &&String| schema.columns.iter_stored(table).any(|it| it.name.eq_ignore_ascii_case(name));
        let names = schema.get_relation(table).columns.iter().map(|column| &column.name);
        inspection.unlisted_columns.push((table, names.filter(|name| !is_listed(name)).cloned().collect()));
        inspection.contact_details.extend(count_contact_details(reader, table)?);
    }
    for (column, target) in FOREIGN_KEYS {
        if schema.columns.has(column) && schema.columns.has_table(target) {
            let mut orphans = schema.select_unmatched(column, target).with_limit(MAX_ROWS);
            orphans.add_condition(schema.build_present_predicate(column));
            let values = reader.fetch_texts(orphans, schema.build_text(column))?;
            inspection.orphans.extend((!values.is_empty()).then_some((column, target, values)));
        }
    }
    let privileges = reader.driver.find_unsafe_privileges(schema, reader.context)?;
    if !privileges.is_empty() {
        let reasons = privileges.iter().map(|privilege| format!("refused, because this account {privilege}"));
        inspection.account_problems = reasons.chain(reader.driver.build_account_script(schema)).collect();
    }
    Ok(inspection)
}

/// Returns dictionaries that have the cached statuses.
pub fn load_statuses(reader: &SourceReader, cache: &MetadataCache) -> Result<Dictionaries> {
    let mut dictionaries = Dictionaries::default();
    dictionaries.load_spellings(reader, &cache.spellings, &[STATUS], METADATA_TTL)?;
    Ok(dictionaries)
}

/// Returns those of `faults` that occur, each with at most `limit` keys. It does not look for `Fault::MismatchedLine`.
pub fn find_faults(
    reader: &SourceReader,
    classifier: StatusClassifier,
    faults: &[Fault],
    limit: usize,
) -> Result<FaultKeys> {
    let (schema, mut batch, mut pending) = (&*reader.schema, Batch::default(), Vec::new());
    for &fault in faults.iter().filter(|&&fault| fault != Fault::MismatchedLine) {
        let table = fault.get_table();
        let (select, key) = if let Fault::Duplicate(_) = fault {
            schema.select_duplicates(table)
        } else {
            let mut select = schema.select_from(table);
            let is_excused = match fault {
                Fault::InvalidAmount(_) => classifier.join_unpriced_orders(&mut select, table),
                _ => SqlExpr::FALSE,
            };
            select.add_condition(schema.build_fault_predicate(fault).and(!is_excused));
            let key = select.add_group(schema.build_text(Column::get_key(table)));
            (select, key)
        };
        pending.push((fault, batch.add_select(select.with_limit(limit)), key));
    }
    let result = reader.run_batch(&batch)?;
    let list_keys = |(fault, select, key)| {
        let keys = result.iter_rows(select).map(|row| row.get_label(key).unwrap_or_default().to_owned());
        result.has_rows(select).then(|| (fault, keys.unique().collect()))
    };
    Ok(pending.into_iter().filter_map(list_keys).collect())
}

fn count_contact_details(reader: &SourceReader, table: Table) -> Result<Vec<(Column, usize)>> {
    let (schema, mut batch) = (&*reader.schema, Batch::default());
    let mut sample = schema.select_from(table).with_limit(MAX_ROWS);
    let columns = schema.columns.iter_stored(table).filter(|column| column.is_public() && column.is_text());
    let fields = columns.map(|column| (column, sample.add_column(schema.build_text(column)))).collect_vec();
    let sample = batch.add_select(sample);
    let result = reader.run_batch(&batch)?;
    let count_values = |(column, field)| {
        let values = result.iter_rows(sample).filter_map(|row| row.get_text(field));
        (column, values.filter(|value| has_masked_contact_details(value)).count())
    };
    Ok(fields.into_iter().map(count_values).filter(|(_, count)| *count > 0).collect())
}
