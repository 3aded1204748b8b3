//! Reads what a database that `import` created says of itself: its currency and time zone, and what its exports cover.

use std::path::Path;

use itertools::Itertools;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};

use super::errors::{SqliteError, build_unavailable_error};
use super::file::OpenFile;
use crate::config::{Locale, NamedTimeZone, ShopConfig, TimezoneOrigin};
use crate::query::provenance::{ImportedRange, Provenance, SetAsideDetail, SetAsideOrders, UnreadableFile};
use crate::types::calendar::DateRange;
use crate::types::capability::Capabilities;
use crate::types::money::{Currency, Fixed};
use crate::types::time_parser::parse_date;

/// SQLite's `application_id` of such a database: "ECom".
pub const IMPORT_APPLICATION_ID: i32 = 0x4543_6F6D;
/// The newest format of such a database, which is its `user_version`.
pub const IMPORT_FORMAT: i32 = 2;

const IMPORTS_QUERY: &str = "SELECT channel, file, first_day, last_day, row_count, capabilities, is_removed
    FROM imports JOIN import_stores ON import_stores.id = store WHERE first_day NOT NULL";
/// Format 1 stored 0 where an export had no refunds, so a channel records refunds (2), returns (4) or customers (64)
/// only if it has some.
const FORMAT_1_IMPORTS_QUERY: &str =
    "SELECT coalesce(channel, ''), '', substr(min(ordered_at), 1, 10), substr(max(ordered_at), 1, 10), 0,
    169 + 2 * (total(refunded) > 0) + 4 * (total(status = 'returned') > 0) + 64 * (count(customer_id) > 0), 0
    FROM orders GROUP BY channel";
/// An order counts once however many files had it, and not at all if a file at least as new has brought it since.
const SET_ASIDE_SOURCE: &str = "(
        SELECT channel, file, day, amount, problem, store, number, max(modified_at) AS newest
        FROM import_set_aside JOIN imports ON imports.id = import JOIN import_stores ON import_stores.id = store GROUP BY store, number
    ) AS aside WHERE NOT EXISTS (
        SELECT 1 FROM import_orders AS known JOIN imports ON id = import
        WHERE (known.store, known.number) = (aside.store, aside.number) AND modified_at >= newest
        UNION ALL SELECT 1 FROM import_versions AS known JOIN imports ON id = import
        WHERE (known.store, known.number) = (aside.store, aside.number) AND modified_at >= newest
    )";
const MAX_LISTED_ORDERS: usize = 100;

/// Returns the locale of the database at `path`, if `import` created it and it can be read.
#[expect(clippy::disallowed_methods, reason = "the connection is read-only")]
pub fn read_import_locale(path: &Path) -> Option<Locale> {
    let (file, _) = OpenFile::open_checked(path, None).ok()?;
    (file.read_application_id()? == IMPORT_APPLICATION_ID).then_some(())?;
    query_import_locale(&Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?).ok()?
}

/// Returns the locale of an imported database, or `None` if it has no orders yet.
pub fn query_import_locale(connection: &Connection) -> rusqlite::Result<Option<Locale>> {
    let read_locale = |row: &Row| {
        let timezone_origin =
            row.get::<_, String>(2).ok().and_then(|origin| origin.parse().ok()).unwrap_or(TimezoneOrigin::Stated);
        let settings = Currency::try_from(row.get::<_, String>(0)?)
            .ok()
            .zip(NamedTimeZone::try_from(row.get::<_, String>(1)?).ok());
        settings
            .map(|(currency, timezone)| Locale { currency, timezone, timezone_origin })
            .ok_or(rusqlite::Error::InvalidQuery)
    };
    connection.prepare_cached("SELECT * FROM import_settings")?.query_row([], read_locale).optional()
}

/// Fails if an imported database is of a later format, or would be served in another currency or time zone.
pub fn check_import_settings(connection: &Connection, shop: &ShopConfig) -> Result<(), SqliteError> {
    if read_format(connection)? > IMPORT_FORMAT {
        return Err(build_unavailable_error(
            "The database was imported by a later version of this program.",
            "to upgrade",
        ));
    }
    match query_import_locale(connection)? {
        Some(locale)
            if !locale
                .is_compatible_with(Some(shop.currency), Some(shop.stored_timezone().unwrap_or(&shop.timezone))) =>
        {
            Err(build_unavailable_error(
                &locale.to_string(),
                "to remove other values from [shop] in the config file, and to restart the server",
            ))
        }
        _ => Ok(()),
    }
}

/// Reads the coverage of an imported database.
pub fn read_provenance(connection: &Connection) -> rusqlite::Result<Provenance> {
    fn query_all<T>(
        connection: &Connection,
        sql: &str,
        read_row: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        connection.prepare(sql)?.query_map([], read_row)?.try_collect()
    }
    let get_day = |row: &Row, index| parse_date(&row.get::<_, String>(index).ok()?);
    let read_import = |row: &Row| {
        let (channel, file, order_count, is_removed) = (row.get(0)?, row.get(1)?, row.get(4)?, row.get(6)?);
        let (days, capabilities) =
            (get_day(row, 2).zip(get_day(row, 3)), Capabilities::from_bits_truncate(row.get(5)?));
        Ok(days.map(|(first, last)| ImportedRange {
            channel,
            file,
            days: DateRange { first, last },
            order_count,
            capabilities,
            is_removed,
        }))
    };
    let is_format_1 = read_format(connection)? == 1;
    let imports = query_all(connection, if is_format_1 { FORMAT_1_IMPORTS_QUERY } else { IMPORTS_QUERY }, read_import)?
        .into_iter()
        .flatten()
        .collect();
    if is_format_1 {
        return Ok(Provenance::new(imports, Vec::new(), Vec::new()));
    }
    let sql = format!("SELECT channel, file, day, count(*), total(amount) FROM {SET_ASIDE_SOURCE} GROUP BY 1, 2, 3");
    let set_aside = query_all(connection, &sql, |row| {
        let amount = Fixed::from_f64(row.get(4)?).unwrap_or_default();
        Ok(SetAsideOrders {
            channel: row.get(0)?,
            file: row.get(1)?,
            day: get_day(row, 2),
            order_count: row.get(3)?,
            amount,
        })
    })?;
    let unreadable_files =
        query_all(connection, "SELECT file, channel, problem FROM import_files WHERE problem NOT NULL", |row| {
            Ok(UnreadableFile { file: row.get(0)?, channel: row.get(1)?, problem: row.get(2)? })
        })?;
    let sql = format!(
        "SELECT file, number, problem FROM {SET_ASIDE_SOURCE} ORDER BY file, day, number LIMIT {MAX_LISTED_ORDERS}"
    );
    let set_aside_details = query_all(connection, &sql, |row| {
        Ok(SetAsideDetail { file: row.get(0)?, number: row.get(1)?, problem: row.get(2)? })
    })?;
    Ok(Provenance { set_aside_details, ..Provenance::new(imports, set_aside, unreadable_files) })
}

fn read_format(connection: &Connection) -> rusqlite::Result<i32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}
