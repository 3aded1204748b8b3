//! What takes a scan of the tables to know: the dates covered, and which irregularities occur at all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;

use super::ast::{Field, Select, SqlExpr};
use super::batch::Batch;
use super::cache::{Cached, METADATA_TTL};
use super::reader::SourceReader;
use super::rows::Row;
use super::schema::Schema;
use super::spellings::SpellingCache;
use crate::error::Result;
use crate::model::column::{Column, DataType, order_items, orders};
use crate::query::data_quality::Fault;
use crate::types::calendar::{DateRange, Day};
use crate::types::table::Table;

const MAX_MISMATCHED_ORDERS: usize = 1000;
/// With more orders, a scan after every write would take far longer than the report that waits for it.
const MAX_RESCANNED_ORDERS: u64 = 100_000;

/// The cached metadata of one database.
#[derive(Default)]
pub struct MetadataCache {
    pub statistics: Cached<Statistics>,
    pub spellings: SpellingCache,
}

/// The result of one scan. The planner uses it to leave out checks for what does not occur.
pub struct Statistics {
    pub has_duplicate_orders: bool,
    pub has_invalid_test_flags: bool,
    pub has_invalid_lines: bool,
    pub has_lineless_orders: bool,
    /// Some of the orders that have `Fault::MismatchedLine`.
    pub mismatched_orders: Vec<String>,
    /// For each time column, the channels whose values are all at midnight, as those of an export of dates are.
    midnight_channels: Vec<(Column, Option<String>)>,
    /// The time columns in which some value has no time of day.
    bare_date_columns: Vec<Column>,
    covered_days: Mutex<Option<DateRange>>,
    order_count: u64,
    /// The result of `SqlDriver::fetch_data_version` just before the scan.
    data_version: Option<String>,
    scanned_at: Instant,
}

impl MetadataCache {
    /// Returns the statistics, after scanning the tables if they are older than `max_age`.
    pub fn get_statistics(&self, reader: &SourceReader, max_age: Duration) -> Result<Arc<Statistics>> {
        self.statistics.get_or_load(max_age, reader.context, || Statistics::load(reader, &self.spellings))
    }

    /// Returns the statistics, after scanning the tables again if the data has changed and they are small enough. The
    /// flag is true if the data has changed and they are not.
    pub fn refresh_statistics(&self, reader: &SourceReader) -> Result<(Arc<Statistics>, bool)> {
        let requested_at = Instant::now();
        let statistics = self.get_statistics(reader, METADATA_TTL)?;
        let is_stale = statistics.scanned_at < requested_at
            && statistics.data_version != reader.driver.fetch_data_version(reader.context)?;
        if is_stale && statistics.order_count <= MAX_RESCANNED_ORDERS {
            return Ok((self.get_statistics(reader, Duration::ZERO)?, false));
        }
        Ok((statistics, is_stale))
    }
}

impl Statistics {
    /// Returns the first and last day of `ordered_at`.
    pub fn get_covered_days(&self) -> Option<DateRange> {
        *self.covered_days.lock()
    }

    /// Returns the channels whose values of `column` are all at midnight. `None` stands for a blank channel.
    pub fn iter_midnight_channels(&self, column: Column) -> impl Iterator<Item = Option<&str>> {
        self.midnight_channels.iter().filter(move |(own, _)| *own == column).map(|(_, channel)| channel.as_deref())
    }

    /// Returns whether any value of `column` has only a date.
    pub fn has_date_only_values(&self, column: Column) -> bool {
        self.bare_date_columns.contains(&column) || self.iter_midnight_channels(column).next().is_some()
    }

    /// Extends the covered days. It reads only outside them, which an index or partitions make cheap.
    pub fn update_covered_days(&self, reader: &SourceReader) -> Result<()> {
        let (schema, known_days) = (&*reader.schema, self.get_covered_days());
        let (mut select, mut batch) = (schema.select_from(Table::Orders), Batch::default());
        let bounds = add_time_bounds(schema, &mut select);
        if let Some(days) = known_days {
            let compare = |operator, day: Day| {
                let literal = schema.build_time_literal(orders::ORDERED_AT, day.into());
                schema.build_approximate_time(orders::ORDERED_AT).infix(operator, literal)
            };
            select.add_condition(compare("<", days.first).or(compare(">=", days.last + 1)));
        }
        let select = batch.add_select(select);
        let days = extend_days(known_days, reader.run_batch(&batch)?.iter_rows(select), bounds);
        *self.covered_days.lock() = days;
        Ok(())
    }

    /// The scan also yields the statuses and the channels, which it stores in `spellings`.
    fn load(reader: &SourceReader, spellings: &SpellingCache) -> Result<Self> {
        let (schema, mut batch) = (&*reader.schema, Batch::default());
        let (scanned_at, data_version) = (Instant::now(), reader.driver.fetch_data_version(reader.context)?);
        let mut summary = schema.select_from(Table::Orders);
        let order_count = summary.add_column(SqlExpr::count_rows());
        let [status, channel] = [orders::STATUS, orders::CHANNEL].map(|it| summary.add_group(schema.build_text(it)));
        let bounds = add_time_bounds(schema, &mut summary);
        let mut add_any = |condition: SqlExpr| summary.add_column(condition.then(1).pass_to("MAX"));
        let has_invalid_flag = add_any(schema.build_invalid_flag_predicate(orders::IS_TEST));
        let time_columns = schema.columns.iter_stored(Table::Orders).filter(|it| it.data_type == DataType::Time);
        let add_time_fields = |column| {
            let is_midnight = schema.build_midnight_predicate(column);
            let is_bare_date = schema.build_bare_date_predicate(column).and(!schema.build_time(column).test_null());
            (column, [is_midnight.clone(), !is_midnight, is_bare_date].map(&mut add_any))
        };
        let time_fields = time_columns.map(add_time_fields).collect_vec();
        let summary = batch.add_select(summary);

        let faults = schema.list_possible_faults();
        let mut invalid_lines = schema.select_from(Table::OrderItems);
        let line_faults = faults.iter().filter(|&&fault| fault.get_table() == Table::OrderItems);
        invalid_lines.add_condition(SqlExpr::any(line_faults.map(|&fault| schema.build_fault_predicate(fault))));
        let mut add_probe = |select: Select| batch.add_select(select.with_limit(1));
        let invalid_lines = add_probe(invalid_lines);
        let lineless_orders = add_probe(schema.select_unmatched(orders::ORDER_ID, Table::OrderItems));
        let orphan_lines = add_probe(schema.select_unmatched(order_items::ORDER_ID, Table::Orders));
        let duplicate_orders = faults
            .contains(&Fault::Duplicate(Table::Orders))
            .then(|| add_probe(schema.select_duplicates(Table::Orders).0));

        let result = reader.run_batch(&batch)?;
        let iter_summary = || result.iter_rows(summary);
        for (column, field) in [(orders::STATUS, status), (orders::CHANNEL, channel)] {
            spellings.insert(column, iter_summary().filter_map(|row| row.get_label(field)).unique());
        }
        let (mut midnight_channels, mut bare_date_columns) = (Vec::new(), Vec::new());
        for (column, [has_midnight, has_time_of_day, has_bare_date]) in time_fields {
            let list_channels = |field| {
                let rows = iter_summary().filter(|row| row.has_value(field));
                rows.map(|row| row.get_label(channel)).unique().collect_vec()
            };
            let timed_channels = list_channels(has_time_of_day);
            let untimed = list_channels(has_midnight).into_iter().filter(|it| !timed_channels.contains(it));
            midnight_channels.extend(untimed.map(|channel| (column, channel.map(String::from))));
            bare_date_columns.extend(iter_summary().any(|row| row.has_value(has_bare_date)).then_some(column));
        }
        Ok(Self {
            has_duplicate_orders: duplicate_orders.is_some_and(|select| result.has_rows(select)),
            has_invalid_test_flags: iter_summary().any(|row| row.has_value(has_invalid_flag)),
            has_invalid_lines: result.has_rows(invalid_lines),
            has_lineless_orders: result.has_rows(lineless_orders),
            mismatched_orders: if result.has_rows(orphan_lines) { find_mismatched_orders(reader)? } else { Vec::new() },
            midnight_channels,
            bare_date_columns,
            covered_days: extend_days(None, iter_summary(), bounds).into(),
            order_count: iter_summary().map(|row| u64::from(row.get_count(order_count))).sum(),
            data_version,
            scanned_at,
        })
    }
}

fn add_time_bounds(schema: &Schema, select: &mut Select) -> [Field; 2] {
    let time = schema.convert_to_shop_time(orders::ORDERED_AT, schema.build_approximate_time(orders::ORDERED_AT));
    ["MIN", "MAX"].map(|function| select.add_column(time.clone().pass_to(function)))
}

fn extend_days<'a>(
    known_days: Option<DateRange>,
    rows: impl Iterator<Item = Row<'a>>,
    bounds: [Field; 2],
) -> Option<DateRange> {
    let days = rows.flat_map(|row| bounds.map(|field| row.get_cell(field).parse_leading_date())).flatten();
    days.fold(known_days, |range, day| Some(range.map_or(DateRange { first: day, last: day }, |it| it.extend_to(day))))
}

fn find_mismatched_orders(reader: &SourceReader) -> Result<Vec<String>> {
    let mut select = reader.schema.select_from(Table::Orders).with_limit(MAX_MISMATCHED_ORDERS);
    let is_mismatched = reader.schema.join_mismatched_lines(&mut select);
    select.add_condition(is_mismatched);
    reader.fetch_texts(select, reader.schema.build_text(orders::ORDER_ID))
}
