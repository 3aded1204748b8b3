//! Uses the source's index on `ordered_at`, but only where every stored time sorts by its date.

use rusqlite::Connection;

use super::schema::Schema;
use crate::config::ShopConfig;
use crate::model::cell::{Cell, MAX_ZONE_SHIFT_DAYS};
use crate::types::calendar::{DateRange, Day};
use crate::types::table::Table;

/// Selects orders by the date that their time is written with. `format_date_bounds` gives its parameters.
pub const DATE_RANGE_CONDITION: &str = "ordered_at COLLATE BINARY >= ?1 AND ordered_at COLLATE BINARY < ?2";

pub struct DateIndex {
    /// The first and last day in shop time.
    pub covered_days: DateRange,
}

/// Returns the parameters of `DATE_RANGE_CONDITION` for `days`.
pub fn format_date_bounds(days: DateRange) -> (String, String) {
    (days.first.to_string(), (days.last + 1).to_string())
}

impl DateIndex {
    /// Seeks from one date to the next, so it costs one lookup for each day and none for each order.
    pub(super) fn build(connection: &Connection, schema: &Schema, shop: &ShopConfig) -> rusqlite::Result<Option<Self>> {
        let relation = schema.get_relation(Table::Orders);
        let next_time_condition = "ordered_at COLLATE BINARY >= ?1 ORDER BY ordered_at COLLATE BINARY LIMIT 1";
        let non_text_query = format!(
            "SELECT 1 FROM {relation} WHERE ordered_at IS NULL UNION ALL SELECT 1 FROM {relation} WHERE ordered_at COLLATE BINARY < ''"
        );
        if !schema.can_seek(connection, Table::Orders, next_time_condition)?
            || connection.prepare(&non_text_query)?.exists([])?
        {
            return Ok(None);
        }
        let mut next_time =
            connection.prepare(&format!("SELECT ordered_at FROM {relation} WHERE {next_time_condition}"))?;
        let (mut stored_days, mut lower_bound) = (Vec::<Day>::new(), String::new());
        while let Some(row) = next_time.query([&lower_bound])?.next()? {
            let Some(day) =
                Cell::from(row.get_ref(0)?).parse_leading_date().filter(|day| stored_days.last() < Some(day))
            else {
                return Ok(None);
            };
            stored_days.push(day);
            lower_bound = format!("{day}{}", char::MAX);
        }
        let (Some(&first), Some(&last)) = (stored_days.first(), stored_days.last()) else { return Ok(None) };
        let mut covered_days = DateRange { first: last + MAX_ZONE_SHIFT_DAYS, last: first - MAX_ZONE_SHIFT_DAYS };
        let mut times =
            connection.prepare(&format!("SELECT ordered_at FROM {relation} WHERE {DATE_RANGE_CONDITION}"))?;
        for edge in [
            DateRange { first, last: first + MAX_ZONE_SHIFT_DAYS },
            DateRange { first: last - MAX_ZONE_SHIFT_DAYS, last },
        ] {
            let mut rows = times.query(format_date_bounds(edge))?;
            while let Some(row) = rows.next()? {
                let cell = Cell::from(row.get_ref(0)?);
                if let Some(day) = cell.parse_time(shop).ok().map(|time| time.day).or(cell.parse_leading_date()) {
                    covered_days = covered_days.extend_to(day);
                }
            }
        }
        Ok(Some(Self { covered_days }))
    }
}
