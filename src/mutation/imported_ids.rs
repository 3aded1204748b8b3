//! Brings a saved order's references up to date in an imported database. Since it was saved, imports may have merged its
//! customer, renamed its channel or given its products other ids.

use super::image::{Exact, Image, Rows};
use super::writer::Writer;
use crate::error::Result;
use crate::model::column::{order_items, orders};

const SOURCE_CODE_COLUMN: &str = "source_code";
const IS_IMPORTED_QUERY: &str = "SELECT 1 FROM pragma_table_list WHERE name = 'import_merged_customers'";
/// Follows the merges of the customer `?1` to the one that remains.
const CUSTOMER_QUERY: &str = "
    WITH RECURSIVE chain (id) AS (SELECT ?1 UNION SELECT new_id FROM import_merged_customers JOIN chain ON old_id = id)
    SELECT customer_id FROM chain JOIN customers ON customer_id = id";
/// Two stores can have had the order id `?1`, so the one that is or was called `?2` comes first.
const STORE_QUERY: &str = "
    SELECT id, channel FROM import_stores WHERE id IN (SELECT store FROM import_orders WHERE order_id = ?1)
    ORDER BY channel IS ?2 DESC, id IN (SELECT store FROM imports WHERE requested_channel = ?2) DESC LIMIT 1";
const PRODUCT_QUERY: &str = "SELECT product_id FROM import_products WHERE code = ? AND store = ?";

/// Returns the saved `image` of the order `order_id` with the ids that it would have now. In any other database it is
/// unchanged.
pub fn update_imported_ids(writer: &Writer, mut image: Image, order_id: &str) -> Result<Image> {
    if writer.query(IS_IMPORTED_QUERY, [], |_| Ok(()))?.is_empty() {
        return Ok(image);
    }
    let customer_id = image.orders.get_value(0, orders::CUSTOMER_ID.name);
    if let Some(id) = writer.query(CUSTOMER_QUERY, [customer_id], |row| row.get(0))?.pop() {
        image.orders.set_value(0, orders::CUSTOMER_ID.name, &Exact::Text(id));
    }
    let channel = image.orders.get_value(0, orders::CHANNEL.name);
    if let Some((store_id, channel)) = writer.query(STORE_QUERY, (order_id, channel), |row| row.try_into())?.pop() {
        image.orders.set_value(0, orders::CHANNEL.name, &Exact::Text(channel));
        update_product_ids(writer, &mut image.order_items, store_id)?;
    }
    Ok(image)
}

fn update_product_ids(writer: &Writer, lines: &mut Rows, store_id: i64) -> Result<()> {
    for index in 0..lines.rows.len() {
        let get_value = |column| lines.get_value(index, column).filter(|value| **value != Exact::Null).cloned();
        let saved_id = get_value(order_items::PRODUCT_ID.name);
        let Some(code) = get_value(SOURCE_CODE_COLUMN).or(saved_id.clone()) else { continue };
        let id = writer.query(PRODUCT_QUERY, (&code, store_id), |row| row.get(0))?.pop().map(Exact::Text);
        if let Some(id) = id.filter(|id| Some(id) != saved_id.as_ref()) {
            // A record of format 1 lacks the column.
            lines.add_missing_column(SOURCE_CODE_COLUMN);
            lines.set_value(index, SOURCE_CODE_COLUMN, if code == id { &Exact::Null } else { &code });
            lines.set_value(index, order_items::PRODUCT_ID.name, &id);
        }
    }
    Ok(())
}
