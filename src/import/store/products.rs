//! Gives each channel's product codes an id: the master's, that of the same product elsewhere, or one of their own.

use anyhow::Result;

use itertools::Itertools;
use rusqlite::{Connection, OptionalExtension, Row};

use super::history::ImportSource;
use crate::import::parser::ParsedExport;
use crate::import::record::{MasterProduct, ProductDetails};
use crate::types::dictionary::{Dictionary, StringArena};
use crate::types::money::Fixed;
use crate::types::text::fold_label;

/// Two names match if at least this share of their character pairs do.
const MIN_NAME_SIMILARITY: f64 = 0.6;
const BRACKETS: [(char, char); 4] = [('【', '】'), ('[', ']'), ('《', '》'), ('<', '>')];

/// Selects the master's id for the product `?1` of channel `?2` whose own id is `?3`. A more specific name wins.
const MASTER_ID_QUERY: &str = "
    WITH names (name, rank) AS (VALUES (?2 || ':' || ?1, 0), (?3, 2), (?1, 4))
    SELECT product_id FROM (
        SELECT product_id, rank, import FROM names JOIN import_aliases ON alias = names.name
        WHERE import = (SELECT max(import) FROM import_master WHERE import_master.product_id = import_aliases.product_id)
        UNION ALL SELECT product_id, rank + 1, import FROM names JOIN import_master ON product_id = names.name
    ) ORDER BY rank, import DESC LIMIT 1";
/// Writes the row of `products` with the id `?1`. The master's values win, and then those of the first store.
const WRITE_PRODUCT_SQL: &str = "
    WITH known AS NOT MATERIALIZED (SELECT *, own_id <> ?1 AS is_alias FROM import_products WHERE product_id = ?1)
    REPLACE INTO products (product_id, product_name, category, brand, cost)
    SELECT ?1,
        coalesce(name, (SELECT name FROM known WHERE name NOT NULL ORDER BY is_alias, store, code)),
        coalesce(category, (SELECT category FROM known WHERE category NOT NULL ORDER BY is_alias, store, code)),
        coalesce(brand, (SELECT brand FROM known WHERE brand NOT NULL ORDER BY is_alias, store, code)), cost
    FROM (SELECT 1) LEFT JOIN (SELECT * FROM import_master WHERE product_id = ?1 ORDER BY import DESC LIMIT 1)";

/// The export whose products are being stored.
#[derive(Clone, Copy)]
pub struct ProductSource<'a> {
    pub export: &'a ParsedExport,
    pub import: i64,
    /// Whether no other import into the store has a newer file.
    pub is_newest: bool,
}

/// Resolves one store's product codes. A product is stored with its first line, so an order set aside leaves nothing.
pub struct ProductResolver<'a> {
    connection: &'a Connection,
    store_id: i64,
    channel: &'a str,
    source: Option<ProductSource<'a>>,
    codes: Dictionary,
    /// In the order of `codes`.
    ids: StringArena,
}

impl<'a> ProductResolver<'a> {
    pub fn new(connection: &'a Connection, store_id: i64, channel: &'a str, source: Option<ProductSource<'a>>) -> Self {
        Self { connection, store_id, channel, source, codes: Dictionary::default(), ids: StringArena::default() }
    }

    /// Gives `code` a `product_id` with a row in `products`, and returns its index for `get_id`.
    pub fn resolve_product(&mut self, code: &str) -> Result<u32> {
        if let Some(index) = self.codes.find_code(code.as_bytes()) {
            return Ok(index);
        }
        self.ids.push(self.store_product(code)?.as_bytes());
        Ok(self.codes.intern(Some(code.as_bytes())))
    }

    /// Returns the `product_id` at an `index` from `resolve_product`.
    pub fn get_id(&self, index: u32) -> &[u8] {
        self.ids.get_bytes(index - 1)
    }

    fn store_product(&self, code: &str) -> Result<String> {
        let mut select = self
            .connection
            .prepare_cached("SELECT name, category, brand, own_id, store FROM import_products WHERE code = ?")?;
        let namesakes: Vec<(ProductDetails, String, i64)> =
            select.query_map([code], |row| Ok((read_details(row)?, row.get(3)?, row.get(4)?)))?.try_collect()?;
        let exported = self.source.and_then(|source| source.export.find_product(code)).cloned().unwrap_or_default();
        if let Some(ProductSource { import, .. }) = self.source {
            let mut insert =
                self.connection.prepare_cached("INSERT INTO import_product_versions VALUES (?, ?, ?, ?, ?, ?)")?;
            insert.execute((code, self.store_id, import, &exported.name, &exported.category, &exported.brand))?;
        }
        let (details, own_id) = match namesakes.iter().find(|(.., store_id)| *store_id == self.store_id) {
            Some((_, own_id, _)) if self.source.is_some_and(|source| !source.is_newest) => {
                (combine_versions(self.connection, code, self.store_id)?.unwrap_or(exported), own_id.clone())
            }
            Some((stored, own_id, _)) => (stored.clone().merge_newer(exported), own_id.clone()),
            None => {
                let same_product = namesakes.iter().find(|(other, ..)| have_matching_names(other, &exported));
                (exported, same_product.map_or_else(|| self.find_unused_id(code), |(_, own_id, _)| Ok(own_id.clone()))?)
            }
        };
        let product_id = find_master_id(self.connection, code, self.channel, &own_id)?;
        let mut upsert = self.connection.prepare_cached("REPLACE INTO import_products VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        upsert.execute((
            code,
            self.store_id,
            &own_id,
            &product_id,
            &details.name,
            &details.category,
            &details.brand,
        ))?;
        write_product(self.connection, &product_id)?;
        Ok(product_id)
    }

    fn find_unused_id(&self, code: &str) -> Result<String> {
        let (mut select, mut id) =
            (self.connection.prepare_cached("SELECT 1 FROM import_products WHERE own_id = ?")?, code.to_owned());
        while select.exists([&id])? {
            id = format!("{}:{id}", self.channel);
        }
        Ok(id)
    }
}

/// Removes what `import` said of the products of the store `store_id`, and the products that only it had.
pub(super) fn remove_product_versions(connection: &Connection, store_id: i64, import: i64) -> Result<()> {
    let mut delete = connection.prepare("DELETE FROM import_product_versions WHERE import = ? RETURNING code")?;
    let codes: Vec<String> = delete.query_map([import], |row| row.get(0))?.try_collect()?;
    let mut update = connection.prepare("UPDATE import_products SET (name, category, brand) = (?, ?, ?) WHERE code = ? AND store = ? RETURNING product_id")?;
    let mut delete =
        connection.prepare("DELETE FROM import_products WHERE code = ? AND store = ? RETURNING product_id")?;
    let mut select_references = connection.prepare("SELECT 1 FROM import_products WHERE product_id = ?1 UNION ALL SELECT 1 FROM import_master WHERE product_id = ?1")?;
    for code in codes {
        let product_id: String = match combine_versions(connection, &code, store_id)? {
            Some(ProductDetails { name, category, brand }) => {
                update.query_row((name, category, brand, code, store_id), |row| row.get(0))?
            }
            None => delete.query_row((code, store_id), |row| row.get(0))?,
        };
        if select_references.exists([&product_id])? {
            write_product(connection, &product_id)?;
        } else {
            connection.prepare_cached("DELETE FROM products WHERE product_id = ?")?.execute([product_id])?;
        }
    }
    Ok(())
}

/// Returns what the imports together say of a product, or `None` if none has it.
fn combine_versions(connection: &Connection, code: &str, store_id: i64) -> Result<Option<ProductDetails>> {
    let mut select = connection.prepare_cached(
        "SELECT name, category, brand FROM import_product_versions AS version CROSS JOIN imports ON id = import
         WHERE code = ? AND version.store = ? ORDER BY modified_at, id",
    )?;
    Ok(select
        .query_map((code, store_id), read_details)?
        .process_results(|versions| versions.reduce(ProductDetails::merge_newer))?)
}

/// Stores a product master, and applies it to every stored line.
pub fn store_product_master(connection: &Connection, source: &ImportSource, products: &[MasterProduct]) -> Result<()> {
    let import = source.insert_import(connection, products.len())?;
    for MasterProduct { id, name, category, brand, cost, aliases } in products {
        connection.prepare_cached("INSERT INTO import_master VALUES (?, ?, ?, ?, ?, ?)")?.execute((
            id,
            import,
            name,
            category,
            brand,
            cost.map(Fixed::to_f64),
        ))?;
        for alias in aliases {
            connection
                .prepare_cached("INSERT OR IGNORE INTO import_aliases VALUES (?, ?, ?)")?
                .execute((alias, id, import))?;
        }
    }
    apply_product_master(connection)
}

/// Removes the product master of `import`, so that the earlier ones apply again.
pub(super) fn remove_product_master(connection: &Connection, import: i64) -> Result<()> {
    connection.execute_batch(&format!(
        "DELETE FROM import_master WHERE import = {import}; DELETE FROM import_aliases WHERE import = {import}"
    ))?;
    apply_product_master(connection)
}

/// Makes `products` and every line agree with the master as it now is.
fn apply_product_master(connection: &Connection) -> Result<()> {
    let mut select = connection
        .prepare("SELECT code, channel, own_id, store FROM import_products JOIN import_stores ON id = store")?;
    let known: Vec<(String, String, String, i64)> = select.query_map([], |row| row.try_into())?.try_collect()?;
    let mut update = connection.prepare("UPDATE import_products SET product_id = ? WHERE code = ? AND store = ?")?;
    for (code, channel, own_id, store_id) in known {
        update.execute((find_master_id(connection, &code, &channel, &own_id)?, code, store_id))?;
    }
    connection.execute("DELETE FROM products", [])?;
    // A product of the master that has become another's alias is not listed.
    let mut select = connection.prepare(
        "SELECT product_id FROM import_products UNION SELECT product_id FROM import_master
         WHERE NOT EXISTS (SELECT 1 FROM import_products WHERE own_id = import_master.product_id)",
    )?;
    for id in select.query_map([], |row| row.get::<_, String>(0))? {
        write_product(connection, &id?)?;
    }
    Ok(connection.execute_batch(
        "UPDATE order_items SET product_id = known.product_id, source_code = nullif(code, known.product_id)
         FROM orders CROSS JOIN import_stores USING (channel) CROSS JOIN import_products AS known
         WHERE orders.order_id = order_items.order_id AND store = import_stores.id AND code = coalesce(source_code, order_items.product_id)
           AND known.product_id <> order_items.product_id",
    )?)
}

/// Returns every product as a row of a master that would change nothing.
pub fn list_known_products(connection: &Connection) -> Result<Vec<MasterProduct>> {
    let mut select = connection.prepare(
        "SELECT product_name, category, brand, product_id, cost, aliases FROM products LEFT JOIN (
             SELECT product_id, json_group_array(DISTINCT alias) AS aliases FROM (
                 SELECT product_id, own_id AS alias FROM import_products
                 UNION SELECT product_id, alias FROM import_aliases AS listed
                 WHERE import = (SELECT max(import) FROM import_master WHERE product_id = listed.product_id)
             ) WHERE alias <> product_id GROUP BY 1
         ) USING (product_id) ORDER BY product_id",
    )?;
    let products = select.query_map([], |row| {
        let ProductDetails { name, category, brand } = read_details(row)?;
        let cost = row.get::<_, Option<f64>>(4)?.and_then(Fixed::from_f64);
        let aliases =
            row.get::<_, Option<String>>(5)?.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        Ok(MasterProduct { id: row.get(3)?, name, category, brand, cost, aliases })
    })?;
    Ok(products.try_collect()?)
}

/// Returns whether two products with one code are the same, as far as their names show. A mall's title may have
/// advertising in brackets.
pub(super) fn have_matching_names(first: &ProductDetails, second: &ProductDetails) -> bool {
    let simplify_name = |name: &String| {
        let mut name = fold_label(name);
        while let Some(span) = BRACKETS.iter().find_map(|&(open, close)| {
            let start = name.find(open)?;
            Some(start..start + name[start..].find(close)? + close.len_utf8())
        }) {
            name.replace_range(span, "");
        }
        name
    };
    first
        .name
        .as_ref()
        .zip(second.name.as_ref())
        .is_none_or(|(a, b)| strsim::sorensen_dice(&simplify_name(a), &simplify_name(b)) >= MIN_NAME_SIMILARITY)
}

fn find_master_id(connection: &Connection, code: &str, channel: &str, own_id: &str) -> Result<String> {
    let id =
        connection.prepare_cached(MASTER_ID_QUERY)?.query_row([code, channel, own_id], |row| row.get(0)).optional()?;
    Ok(id.unwrap_or_else(|| own_id.to_owned()))
}

fn write_product(connection: &Connection, id: &str) -> Result<()> {
    connection.prepare_cached(WRITE_PRODUCT_SQL)?.execute([id])?;
    Ok(())
}

/// Reads the first three columns of `row`.
pub(super) fn read_details(row: &Row) -> rusqlite::Result<ProductDetails> {
    Ok(ProductDetails { name: row.get(0)?, category: row.get(1)?, brand: row.get(2)? })
}
