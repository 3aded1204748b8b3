//! Keeps each export's version of an order, and puts the one that wins in the base tables.
//!
//! The winner depends only on which versions exist. So exports give the same result in any order of import, and
//! removing one gives the result of never having imported it.

use std::hash::BuildHasher;

use anyhow::{Context, Result};
use foldhash::HashMap;
use itertools::Itertools;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::bulk::{convert_integer, convert_text, insert_rows};

use super::database::Database;
use super::history::{ImportTimes, read_import_times};
use super::orders::{OrderWriter, Store};
use super::products::{ProductResolver, ProductSource};
use crate::import::record::OrderState;

const WRITE_CURRENT_SQL: &str = "REPLACE INTO import_orders VALUES {rows}";
const WRITE_OTHER_SQL: &str = "REPLACE INTO import_versions VALUES {rows}";

/// What one import says of an order.
#[derive(Clone)]
pub struct Version {
    pub import: i64,
    /// From the export's own update column, in nanoseconds since 1970.
    pub updated_at: Option<i64>,
    pub state: OrderState,
}

/// A version with what identifies its order.
pub struct NumberedVersion {
    /// The order's number, normalised.
    pub number: String,
    /// Its number as the export spells it.
    pub preferred_id: String,
    pub version: Version,
    /// The `hash_state` of the version.
    pub hash: i64,
}

/// An order's row of `import_orders`.
pub struct StoredOrder {
    pub order_id: Option<String>,
    pub import: i64,
    pub updated_at: Option<i64>,
    pub hash: i64,
    pub customer_id: Option<String>,
    /// Whether `delete_order` has removed it from the base tables. It then stays as it is until it is restored.
    pub is_removed_by_user: bool,
    is_deleted: bool,
    former_id: Option<String>,
}

/// The result of choosing among an order's versions.
pub struct Resolution {
    /// What the base tables hold: the winner's state, with its missing values taken from other versions.
    pub state: OrderState,
    pub winner: Version,
    /// The import of the newest version, if that has another state than the winner.
    pub overruled_import: Option<i64>,
}

/// The versions of one store's orders.
pub struct VersionTable<'a> {
    database: &'a Database,
    store: &'a Store,
    writer: OrderWriter<'a>,
    /// By import id.
    pub imports: HashMap<i64, ImportTimes>,
}

impl<'a> VersionTable<'a> {
    /// `source` is given while an export is being imported.
    pub fn new(database: &'a Database, store: &'a Store, source: Option<ProductSource<'a>>) -> Result<Self> {
        let writer =
            OrderWriter::new(database, store, ProductResolver::new(database, store.id, &store.channel, source));
        Ok(Self { database, store, writer, imports: read_import_times(database, store.id)? })
    }

    /// Returns the order with this normalised `number`. One that was restored under a former channel name gets the current one.
    pub fn find_order(&self, number: &str) -> Result<Option<StoredOrder>> {
        let stored = find_stored_order(self.database, self.store, number)?;
        let sql =
            "UPDATE orders SET channel = ? WHERE order_id = ? AND channel NOT IN (SELECT channel FROM import_stores)";
        if let Some(StoredOrder { is_removed_by_user: true, order_id, .. }) = &stored
            && self.database.prepare_cached(sql)?.execute((&self.store.channel, order_id))? > 0
        {
            return find_stored_order(self.database, self.store, number);
        }
        Ok(stored)
    }

    /// Records what the export says of the products of `state`, whether or not that version wins.
    pub fn store_products(&mut self, state: &OrderState) -> Result<()> {
        let lines = state.as_record().into_iter().flat_map(|record| &record.lines);
        lines
            .filter_map(|line| line.product_code.as_deref())
            .try_for_each(|code| self.writer.products.resolve_product(code).map(drop))
    }

    /// Returns the state that the base tables hold for the order with this `number`, and all of its versions.
    pub fn read_versions(&mut self, number: &str, stored: &StoredOrder) -> Result<(OrderState, Vec<Version>)> {
        let current = match &stored.order_id {
            Some(id) => OrderState::Placed(self.writer.read_order(id)?.context("an order is missing")?.into()),
            None if stored.is_deleted => OrderState::Deleted,
            None => OrderState::Ignored,
        };
        let mut versions = Vec::new();
        let mut select = self.database.prepare_cached(
            "SELECT import, updated_at, customer_id, state FROM import_versions WHERE store = ? AND number = ?",
        )?;
        for row in select.query_map((self.store.id, number), |row| row.try_into())? {
            let (import, updated_at, customer_id, json): (_, _, _, Option<String>) = row?;
            let mut state = json.map_or_else(|| Ok(current.clone()), |json| serde_json::from_str(&json))?;
            if let OrderState::Placed(record) = &mut state {
                record.customer_id = customer_id;
            }
            versions.push(Version { import, updated_at, state });
        }
        if versions.iter().all(|version| version.import != stored.import) {
            versions.push(Version { import: stored.import, updated_at: stored.updated_at, state: current.clone() });
        }
        Ok((current, versions))
    }

    /// Stores the first version of each of some orders.
    pub fn insert_orders(&mut self, orders: &[NumberedVersion]) -> Result<()> {
        let records = orders.iter().filter_map(|it| Some((it.preferred_id.as_str(), it.version.state.as_record()?)));
        let ids = self.writer.insert_orders(&records.collect_vec())?;
        let mut ids = ids.iter().map(|id| &**id);
        let rows = orders.iter().map(|NumberedVersion { number, preferred_id, version, hash }| {
            self.build_current_row(
                number,
                version.state.as_record().and_then(|_| ids.next()),
                preferred_id,
                version,
                *hash,
            )
        });
        Ok(insert_rows(self.database, WRITE_CURRENT_SQL, &rows.collect_vec())?)
    }

    /// Records versions that are not their orders' current ones, and have the same states as those.
    pub fn insert_repetitions(&self, orders: &[NumberedVersion]) -> Result<()> {
        let rows = orders.iter().map(|it| self.build_other_row(&it.number, &it.version, &None));
        Ok(insert_rows(self.database, WRITE_OTHER_SQL, &rows.collect_vec())?)
    }

    /// Replaces all versions of an order whose base rows hold `current`. Returns `None` if `versions` is empty.
    pub fn replace_versions(
        &mut self,
        number: &str,
        stored: &StoredOrder,
        current: &OrderState,
        preferred_id: &str,
        mut versions: Vec<Version>,
    ) -> Result<Option<Resolution>> {
        let winner_index = self.select_winner(&mut versions);
        let mut state = winner_index.map_or(OrderState::Ignored, |index| versions[index].state.clone());
        if let OrderState::Placed(record) = &mut state {
            versions
                .iter()
                .rev()
                .filter_map(|version| version.state.as_record())
                .for_each(|other| record.fill_missing_values(other));
        }
        let mut order_id = stored.order_id.clone();
        let preferred_id = stored.order_id.as_deref().or(stored.former_id.as_deref()).unwrap_or(preferred_id);
        if state != *current {
            stored.order_id.iter().try_for_each(|id| self.writer.delete_order(id))?;
            order_id = state
                .as_record()
                .map(|record| self.writer.insert_order(preferred_id, record))
                .transpose()?
                .map(String::from);
        }
        self.database
            .prepare_cached("DELETE FROM import_versions WHERE store = ? AND number = ?")?
            .execute((self.store.id, number))?;
        let Some(winner) = winner_index.map(|index| &versions[index]) else {
            self.database
                .prepare_cached("DELETE FROM import_orders WHERE store = ? AND number = ?")?
                .execute((self.store.id, number))?;
            return Ok(None);
        };
        for version in versions.iter().filter(|version| version.import != winner.import || version.state != state) {
            let json = (version.state != state).then(|| serde_json::to_string(&version.state)).transpose()?;
            insert_rows(self.database, WRITE_OTHER_SQL, &[self.build_other_row(number, version, &json)])?;
        }
        let mut anonymous_state = state.clone();
        if let OrderState::Placed(record) = &mut anonymous_state {
            record.customer_id = None;
        }
        let row =
            self.build_current_row(number, order_id.as_deref(), preferred_id, winner, hash_state(&anonymous_state));
        insert_rows(self.database, WRITE_CURRENT_SQL, &[row])?;
        let overruled_import =
            versions.last().filter(|newest| newest.state != winner.state).map(|newest| newest.import);
        Ok(Some(Resolution { state, winner: winner.clone(), overruled_import }))
    }

    /// Returns the time by which `version` is ordered: that of its update column, or else of its file.
    fn get_export_time(&self, version: &Version) -> (i64, i64) {
        let modified_at = self.imports.get(&version.import).map_or(0, |import| import.modified_at);
        (version.updated_at.unwrap_or(modified_at), version.import)
    }

    /// Sorts `versions` by time, and returns the index of the newest that may replace those before it. Copying a file
    /// changes its time, so one that ends on an earlier date than its predecessor may only move an order forward.
    fn select_winner(&self, versions: &mut [Version]) -> Option<usize> {
        versions.sort_by_key(|version| self.get_export_time(version));
        let get_last_day =
            |version: &Version| self.imports.get(&version.import).and_then(|import| import.last_day.as_ref());
        let (mut winner, mut last_day) = (0, get_last_day(versions.first()?));
        for (index, version) in versions.iter().enumerate().skip(1) {
            // Format 1, which is run 0, has no time that an update column could be compared with.
            let has_export_time = self.imports.get(&versions[winner].import).is_none_or(|import| import.run > 0);
            if (version.updated_at.is_some() && has_export_time)
                || get_last_day(version) >= last_day
                || version.state.is_forward_of(&versions[winner].state)
            {
                (winner, last_day) = (index, last_day.max(get_last_day(version)));
            }
        }
        Some(winner)
    }

    fn build_current_row<'r>(
        &self,
        number: &'r str,
        order_id: Option<&'r str>,
        preferred_id: &'r str,
        version: &Version,
        hash: i64,
    ) -> [ValueRef<'r>; 8] {
        let [store, import, hash, is_deleted] =
            [self.store.id, version.import, hash, (version.state == OrderState::Deleted).into()].map(ValueRef::Integer);
        let (updated_at, former_id) = (convert_integer(version.updated_at), order_id.is_none().then_some(preferred_id));
        [store, number.into(), order_id.into(), import, updated_at, hash, is_deleted, former_id.into()]
    }

    /// `json` is `None` if the version has the current state.
    fn build_other_row<'r>(
        &self,
        number: &'r str,
        version: &'r Version,
        json: &'r Option<String>,
    ) -> [ValueRef<'r>; 6] {
        let [store, import] = [self.store.id, version.import].map(ValueRef::Integer);
        let customer_id = version.state.as_record().map_or(ValueRef::Null, |record| convert_text(&record.customer_id));
        [store, number.into(), import, convert_integer(version.updated_at), customer_id, convert_text(json)]
    }
}

/// Returns the order of `store` that has this normalised `number`.
pub fn find_stored_order(connection: &Connection, store: &Store, number: &str) -> Result<Option<StoredOrder>> {
    let mut select = connection.prepare_cached(
        "SELECT known.order_id, import, updated_at, hash, customer_id, known.order_id NOT NULL AND orders.order_id IS NULL, is_deleted, former_id
         FROM import_orders AS known LEFT JOIN orders ON orders.order_id = known.order_id AND channel = ?1 WHERE store = ?2 AND number = ?3",
    )?;
    let stored = select.query_row((&store.channel, store.id, number), |row| {
        let (order_id, import, updated_at, hash, customer_id, is_removed_by_user, is_deleted, former_id) =
            row.try_into()?;
        Ok(StoredOrder { order_id, import, updated_at, hash, customer_id, is_removed_by_user, is_deleted, former_id })
    });
    Ok(stored.optional()?)
}

/// Hashes a state that has no `customer_id`. An equal hash only saves reading the order, so it may change by release.
pub fn hash_state(state: &OrderState) -> i64 {
    foldhash::quality::FixedState::default().hash_one(state).cast_signed()
}
