//! `run_sql`, behind two independent defence layers: the validator, and an account with no unsafe privilege.

use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use super::ast::{Select, SqlExpr, SqlType};
use super::cache::{Cached, METADATA_TTL};
use super::dictionaries::Dictionaries;
use super::driver::TypedRows;
use super::inspect::{FaultKeys, find_faults, load_statuses};
use super::reader::SourceReader;
use super::respelling::Respelling;
use super::schema::Schema;
use super::statistics::MetadataCache;
use super::statuses::StatusClassifier;
use super::validator::{ValidatedQuery, ValidatedStatement};
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::SemanticModel;
use crate::model::column::{Column, DataType, customers, order_items, orders};
use crate::model::dimension::{LISTED_LABELS, LabelSource, STATUS};
use crate::query::data_quality::Fault;
use crate::query::scope::SourceMetadata;
use crate::query::sql::{
    QueryInputs, SourceFaults, SqlOutput, SqlResult, SqlResultBuilder, SqlStatement, format_integer,
};
use crate::types::table::Table;

/// How soon a new privilege is noticed.
const PRIVILEGE_TTL: Duration = Duration::from_secs(10);

/// The cached results of the checks that precede a query.
pub struct PreflightCache {
    safe_account: Cached<()>,
    duplicates: Cached<FaultKeys>,
    invalid_values: Cached<FaultKeys>,
    /// Whether each id or label column holds contact details.
    contact_details: HashMap<Column, Cached<bool>>,
}

/// One call of `run_sql`.
pub struct UserQueryRunner<'a> {
    pub reader: SourceReader<'a>,
    pub metadata: &'a MetadataCache,
    pub preflight: &'a PreflightCache,
}

impl PreflightCache {
    /// Returns an empty cache for the columns of `model`.
    pub fn new(model: &SemanticModel) -> Self {
        let built_in = Table::ALL.iter().flat_map(|&table| Column::list_built_in(table));
        let columns = built_in.chain(model.get_declared_columns().iter().map(|(_, column)| column));
        Self {
            safe_account: Cached::default(),
            duplicates: Cached::default(),
            invalid_values: Cached::default(),
            contact_details: columns.filter(|it| it.is_text()).map(|&it| (it, Cached::default())).collect(),
        }
    }
}

impl UserQueryRunner<'_> {
    /// Validates `statement`, checks the account and the data that it reads, and runs it.
    pub fn run_query(&self, statement: &SqlStatement, output: SqlOutput) -> Result<SqlResult> {
        let schema = &*self.reader.schema;
        let query = ValidatedQuery::new(statement, schema.dialect, &schema.columns)?;
        self.check_account()?;
        self.check_no_contact_details(&query.columns)?;
        let respellings = self.find_respellings(&query)?.into_iter().map(|it| it.format_note()).collect();
        let notes = [self.check_values(&query.columns)?, self.check_source_faults(&query)?, respellings].concat();
        let result = self.run_statement(&self.build_statement(&query)?, output)?;
        Ok(SqlResult { notes: [notes, result.notes].concat(), ..result })
    }

    /// Returns `query` with each table replaced by a SELECT of its exposed columns.
    pub fn build_statement(&self, query: &ValidatedQuery) -> Result<ValidatedStatement> {
        let schema = &*self.reader.schema;
        let has_counted_status = if query.columns.contains(&orders::IS_REVENUE) {
            let (dictionaries, basis) =
                (load_statuses(&self.reader, self.metadata)?, schema.columns.get_default_basis(&schema.shop));
            StatusClassifier { schema, spellings: dictionaries.get(STATUS) }.build_predicate(&|it| it.is_counted(basis))
        } else {
            SqlExpr::FALSE
        };
        let respellings = self.find_respellings(query)?;
        query.to_statement(|table| select_exposed_columns(schema, table, &has_counted_status, &respellings))
    }

    /// Returns the columns of `query` that store a label in another spelling than `describe_schema` lists.
    fn find_respellings(&self, query: &ValidatedQuery) -> Result<Vec<Respelling>> {
        let is_read = |source: &LabelSource| query.columns.contains(&source.columns[0]);
        let (sources, mut dictionaries) =
            (LISTED_LABELS.into_iter().filter(is_read).collect_vec(), Dictionaries::default());
        dictionaries.load_spellings(&self.reader, &self.metadata.spellings, &sources, METADATA_TTL)?;
        Ok(sources
            .into_iter()
            .filter_map(|source| Respelling::new(source.columns[0], dictionaries.get(source)))
            .collect())
    }

    /// Runs `statement` with none of the checks.
    pub fn run_statement(&self, statement: &ValidatedStatement, output: SqlOutput) -> Result<SqlResult> {
        let SourceReader { driver, context, .. } = self.reader;
        let TypedRows { columns, rows } =
            driver.run_user_query(statement, output.max_rows + 1, output.max_bytes, context)?;
        let mut result = SqlResultBuilder::new(columns.iter().map(|(name, _)| name.clone()).collect(), output);
        for row in rows.iter() {
            let cells = row.iter_texts().zip(&columns);
            let values = cells.map(|(cell, (_, it))| cell.map_or(Value::Null, |text| convert_to_json(text, *it)));
            if !result.add_row(row.iter_texts().map(|cell| cell.map_or(0, str::len) + 1).sum(), || values.collect())? {
                break;
            }
        }
        Ok(result.finish())
    }

    fn check_account(&self) -> Result<()> {
        let SourceReader { driver, schema, context, .. } = &self.reader;
        let check = || match driver.find_unsafe_privileges(schema, context)?.first() {
            None => Ok(()),
            Some(_) => Err(ToolError::new(
                ErrorCode::UnsafeAccount,
                "Free SQL is off, because the server's database account could read personal data or write. Use the fixed tools, \
                 and ask the operator to run `ec-orders-mcp check`, which prints how to make a safe account.",
            )),
        };
        self.preflight.safe_account.get_or_load(PRIVILEGE_TTL, context, check).map(drop)
    }

    /// The engine could take such a value apart before the server replaces it with a pseudonym.
    fn check_no_contact_details(&self, columns: &[Column]) -> Result<()> {
        let reader = &self.reader;
        for &column in columns.iter().filter(|&&column| reader.schema.get_type(column) != SqlType::Integer) {
            let Some(cache) = self.preflight.contact_details.get(&column) else { continue };
            let load = || Ok(!reader.find_contact_details(column, Some(1))?.is_empty());
            if *cache.get_or_load(METADATA_TTL, reader.context, load)? {
                let problem = format!(
                    "{column} holds e-mail addresses or phone numbers, so run_sql cannot read it. Use the fixed tools, which show pseudonyms."
                );
                return Err(ToolError::new(ErrorCode::PersonalData, problem));
            }
        }
        Ok(())
    }

    /// An invalid value is null to the engine, and a sum would ignore it. Returns a note if it may be skipped.
    fn check_values(&self, columns: &[Column]) -> Result<Vec<String>> {
        let is_read = |fault: Fault| match fault {
            Fault::InvalidAmount(cause) => columns.contains(&order_items::AMOUNT) || columns.contains(&cause),
            Fault::InvalidValue(orders::IS_TEST) if columns.contains(&orders::IS_REVENUE) => true,
            Fault::InvalidValue(column) => !column.is_text() && columns.contains(&column),
            _ => false,
        };
        let examples = self.find_examples(is_read)?;
        match examples.first() {
            Some((Fault::InvalidValue(column) | Fault::InvalidAmount(column), _))
                if self.reader.schema.shop.skip_unreadable =>
            {
                Ok(vec![format!("Values of {column} that cannot be read were taken as NULL.")])
            }
            Some((fault, key)) => {
                self.preflight.invalid_values.invalidate();
                Err(fault.to_error(key))
            }
            None => Ok(Vec::new()),
        }
    }

    fn check_source_faults(&self, query: &ValidatedQuery) -> Result<Vec<String>> {
        let (reader, schema) = (&self.reader, &*self.reader.schema);
        let keys = query.tables.iter().map(|&table| Column::get_key(table));
        let inputs = QueryInputs::from_columns(&keys.chain(query.columns.iter().copied()).collect_vec());
        let examples = self.find_examples(|fault| fault != Fault::MismatchedLine && inputs.is_affected_by(fault))?;
        let check = |max_age| {
            let mut faults = SourceFaults { examples: examples.clone(), status_error: None };
            if inputs.reads_is_revenue || inputs.is_affected_by(Fault::MismatchedLine) {
                let statistics = self.metadata.get_statistics(reader, max_age)?;
                let dictionaries = load_statuses(reader, self.metadata)?;
                let metadata = SourceMetadata {
                    columns: schema.columns.clone(),
                    covered_days: statistics.get_covered_days(),
                    has_date_only_values: false,
                    statuses: dictionaries.get(STATUS).list_labels().into_iter().map_into().collect(),
                };
                let basis = schema.columns.get_default_basis(&schema.shop);
                faults.status_error = metadata.check_counted_status(&schema.shop, basis).err();
                faults
                    .examples
                    .extend(statistics.mismatched_orders.first().map(|id| (Fault::MismatchedLine, id.clone())));
            }
            Result::Ok(faults.check_inputs(&inputs, schema.shop.skip_unreadable))
        };
        // The cache may be the only reason to fail.
        check(METADATA_TTL)?.or_else(|_| check(reader.driver.get_min_refresh_interval())?)
    }

    /// Returns an example of each fault that occurs and for which `is_relevant` holds. It scans only if one can.
    fn find_examples(&self, is_relevant: impl Fn(Fault) -> bool) -> Result<Vec<(Fault, String)>> {
        let (reader, schema, mut examples) = (&self.reader, &*self.reader.schema, Vec::new());
        let (invalid_values, duplicates): (Vec<_>, Vec<_>) =
            schema.list_possible_faults().into_iter().partition(|fault| fault.is_skippable());
        for (faults, cache) in
            [(duplicates, &self.preflight.duplicates), (invalid_values, &self.preflight.invalid_values)]
        {
            if faults.iter().any(|&fault| is_relevant(fault)) {
                let load = || {
                    let dictionaries = load_statuses(reader, self.metadata)?;
                    find_faults(reader, StatusClassifier { schema, spellings: dictionaries.get(STATUS) }, &faults, 1)
                };
                let found = cache.get_or_load(reader.driver.get_min_refresh_interval(), reader.context, load)?;
                let relevant = found.iter().filter(|(fault, _)| is_relevant(*fault));
                examples.extend(relevant.filter_map(|(fault, keys)| Some((*fault, keys.first()?.clone()))));
            }
        }
        Ok(examples)
    }
}

/// Selects `AvailableColumns::list_exposed` from `table`, in that order.
fn select_exposed_columns(
    schema: &Schema,
    table: Table,
    has_counted_status: &SqlExpr,
    respellings: &[Respelling],
) -> Select {
    let is_test = || schema.build_flag_predicate(orders::IS_TEST);
    let has_invalid_flag = || schema.build_invalid_flag_predicate(orders::IS_TEST);
    let build_value = |column: Column| match (column, column.data_type, schema.get_type(column)) {
        (orders::IS_REVENUE, ..) => SqlExpr::all([
            !has_counted_status.clone().test_not_true(),
            is_test().test_not_true(),
            !has_invalid_flag(),
            !schema.build_fault_predicate(Fault::ForeignCurrency),
        ]),
        (orders::IS_TEST, ..) => SqlExpr::case([(has_invalid_flag(), SqlExpr::Null)], !is_test().test_not_true()),
        (order_items::AMOUNT, ..) => schema.build_fixed(column),
        (customers::SIGNED_UP_ON, _, SqlType::Text) => schema.build_normalized_time_text(column),
        (_, DataType::Time, SqlType::Instant) if schema.dialect.has_session_zone() => schema.build_stored(column),
        (_, DataType::Time, _) => schema.build_time(column),
        (_, DataType::Money | DataType::Number, _) => schema.build_number(column),
        (_, DataType::Label, SqlType::Boolean | SqlType::Other) => schema.build_text(column),
        // A blank is null, as in reports. Ids stay bare, for the sake of their indexes.
        (_, DataType::Label, SqlType::Text) => schema.build_present_predicate(column).then(schema.build_stored(column)),
        _ => schema.build_stored(column),
    };
    let mut select = schema.select_from(table);
    let build_shown_value = |column| match respellings.iter().find(|respelling| respelling.column == column) {
        Some(respelling) => respelling.build_label(schema, build_value(column)),
        None => build_value(column),
    };
    select.columns = schema.columns.list_exposed(table).into_iter().map(build_shown_value).collect();
    if schema.may_leak_through_order(table) {
        select.sort_keys = (1..=select.columns.len() as i64).map(SqlExpr::Integer).collect();
    }
    select
}

fn convert_to_json(text: &str, sql_type: SqlType) -> Value {
    let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    let whole = whole.map_or(text, |(whole, _)| whole);
    match sql_type {
        SqlType::Boolean => (text == "true").into(),
        SqlType::Integer | SqlType::Decimal | SqlType::Float | SqlType::Single => {
            match (whole.parse(), text.parse::<f64>()) {
                (Ok(number), _) => format_integer(number),
                (_, Ok(it)) if it.is_finite() && (sql_type != SqlType::Decimal || it.abs() < 1e15) => it.into(),
                _ => text.into(),
            }
        }
        _ => text.into(),
    }
}
