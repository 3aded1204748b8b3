//! Finds the store that an export belongs to, by its orders and by the channel's name.

use anyhow::Result;
use itertools::Itertools;
use rusqlite::{Connection, OptionalExtension};

use super::customers::find_customer_id;
use super::database::Database;
use super::orders::{Store, read_order};
use super::products::{have_matching_names, read_details};
use super::versions::find_stored_order;
use crate::import::parser::{ParsedExport, ParsedOrder};
use crate::import::record::OrderRecord;
use crate::import::values::normalize_order_number;
use crate::types::text::fold_label;

/// This many orders from each end of an export, and this many from between, are looked for in each store.
const SAMPLE_SIZE: usize = 32;

/// The channel that an import asks for.
#[derive(Clone)]
pub struct ChannelRequest {
    pub name: String,
    /// Whether the operator gave the name, which then replaces the store's.
    pub is_named: bool,
}

/// Returns the store that already has the orders of `export`, or else the one that `request` names, which may be new.
/// The request comes back as it is to be recorded.
pub fn resolve_store(
    database: &Database,
    export: &ParsedExport,
    request: ChannelRequest,
) -> Result<(Store, ChannelRequest)> {
    let stores = list_stores(database)?;
    let mut select =
        database.prepare_cached("SELECT DISTINCT requested_channel, store FROM imports WHERE store NOT NULL")?;
    let earlier_names: Vec<(String, i64)> = select.query_map([], |row| row.try_into())?.try_collect()?;
    let names =
        stores.iter().map(|store| (&store.channel, store.id)).chain(earlier_names.iter().map(|(name, id)| (name, *id)));
    let named_id = names
        .filter(|(name, _)| fold_label(name) == fold_label(&request.name))
        .min_by_key(|(name, _)| **name != request.name)
        .map(|(_, id)| id);

    if stores.iter().any(|store| Some(store.id) != named_id) {
        let (indexes, mut sample) = (export.list_order_indexes(), Vec::new());
        let step = indexes.len() / SAMPLE_SIZE + 1;
        let sampled = indexes
            .iter()
            .take(SAMPLE_SIZE)
            .chain(indexes.iter().rev().take(SAMPLE_SIZE))
            .chain(indexes.iter().step_by(step));
        sample.extend(sampled.unique().map(|&index| export.build_order(index)));
        for store in stores.iter().sorted_by_key(|store| Some(store.id) != named_id) {
            if has_same_orders(database, store, export, &sample)? {
                // A default name, or one that another store has, does not rename the store.
                let renames = named_id.map_or(request.is_named, |id| id == store.id);
                return Ok((
                    store.clone(),
                    if renames { request } else { ChannelRequest { name: store.channel.clone(), is_named: false } },
                ));
            }
        }
    }
    if let Some(store) = stores.into_iter().find(|store| Some(store.id) == named_id) {
        return Ok((store, request));
    }
    database.execute("INSERT INTO import_stores (channel) VALUES (?)", [&request.name])?;
    Ok((Store { id: database.last_insert_rowid(), channel: request.name.clone() }, request))
}

/// Gives `store` the last name that an import gave it, or else its first.
pub(super) fn refresh_channel(connection: &Connection, store: &mut Store) -> Result<()> {
    let mut select = connection.prepare_cached(
        "SELECT requested_channel FROM imports WHERE store = ? ORDER BY iif(is_channel_named, -id, id) LIMIT 1",
    )?;
    let name =
        select.query_row([store.id], |row| row.get::<_, String>(0)).optional()?.filter(|name| *name != store.channel);
    if let Some(name) = name
        && connection.execute("UPDATE OR IGNORE import_stores SET channel = ? WHERE id = ?", (&name, store.id))? > 0
    {
        connection.execute("UPDATE orders SET channel = ? WHERE channel = ?", [&name, &store.channel])?;
        store.channel = name;
    }
    Ok(())
}

pub(super) fn list_stores(connection: &Connection) -> Result<Vec<Store>> {
    let mut select = connection.prepare_cached("SELECT id, channel FROM import_stores")?;
    Ok(select.query_map([], |row| Ok(Store { id: row.get(0)?, channel: row.get(1)? }))?.try_collect()?)
}

/// Returns whether most of the orders of `sample` whose number `store` has are the same order.
fn has_same_orders(database: &Database, store: &Store, export: &ParsedExport, sample: &[ParsedOrder]) -> Result<bool> {
    let mut votes = 0;
    for order in sample {
        let Some(record) = order.state.as_ref().ok().and_then(|state| state.as_record()) else { continue };
        let Some(id) = find_stored_order(database, store, &normalize_order_number(&order.number))?
            .and_then(|stored| stored.order_id)
        else {
            continue;
        };
        database.create_indexes()?;
        let Some(stored) = read_order(database, store, &id)? else { continue };
        let customer_id = order
            .buyer
            .map(|buyer| find_customer_id(database, &export.buyers, export.buyers.get_code(buyer), store.id))
            .transpose()?;
        let has_same_buyer = stored.customer_id.is_none() || customer_id.is_none_or(|id| id == stored.customer_id);
        votes += if has_same_buyer && has_same_contents(database, store, export, record, &stored)? { 1 } else { -1 };
    }
    Ok(votes > 0)
}

fn has_same_contents(
    database: &Database,
    store: &Store,
    export: &ParsedExport,
    record: &OrderRecord,
    stored: &OrderRecord,
) -> Result<bool> {
    // A spreadsheet drops the seconds.
    let summarize_order = |order: &OrderRecord| {
        let lines = order.lines.iter().map(|line| (line.product_code.clone(), line.quantity)).sorted().collect_vec();
        (order.ordered_at.chars().take("YYYY-MM-DD HH:MM".len()).collect::<String>(), order.sum_amounts(), lines)
    };
    let mut select =
        database.prepare_cached("SELECT name, category, brand FROM import_products WHERE code = ? AND store = ?")?;
    for code in record.lines.iter().filter_map(|line| line.product_code.as_deref()) {
        let stored_details = select.query_row((code, store.id), read_details).optional()?;
        if stored_details
            .zip(export.find_product(code))
            .is_some_and(|(stored, exported)| !have_matching_names(&stored, exported))
        {
            return Ok(false);
        }
    }
    Ok(summarize_order(record) == summarize_order(stored))
}
