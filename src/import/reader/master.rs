//! Parses a product master: the operator's own list of products.

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;

use super::join::LoadedTable;
use crate::import::layout::{Field, get_cell};
use crate::import::record::MasterProduct;
use crate::import::values::{NumberParser, parse_id};
use crate::types::money::Currency;
use crate::types::text::quote_text;

/// The headers of a product master, as the template writes them.
pub const MASTER_HEADERS: [&str; 6] = ["product_id", "product_name", "category", "brand", "cost", "aliases"];
const COST_HEADERS: [&str; 5] = ["cost", "原価", "原価(税抜)", "仕入価格", "仕入値"];
const ALIAS_HEADERS: [&str; 5] = ["aliases", "alias", "別名", "エイリアス", "別名コード"];

/// Returns the products of `table`. Fails if an id or alias is given to two of them.
pub fn parse_product_master(table: &LoadedTable, currency: Currency) -> Result<Vec<MasterProduct>> {
    let find_column = |names: &[&str]| names.iter().find_map(|name| table.header.find_column(name));
    let id_index = *table.map.get(&Field::ProductId).context("it has no column product_id or 商品コード")?;
    let (cost_index, alias_index) =
        (table.map.get(&Field::Cost).copied().or(find_column(&COST_HEADERS)), find_column(&ALIAS_HEADERS));
    let costs = table.rows.iter().filter_map(|(_, row)| Some(get_cell(row, cost_index?)));
    let (mut number_parser, mut rows_by_code) =
        (NumberParser::new(currency, None, Some(b','), costs), [(); 2].map(|()| HashMap::default()));
    let mut products = Vec::new();
    for (number, row) in &table.rows {
        let build_error = |index: usize, problem: &str| {
            anyhow!("row {number}: column {} {problem}", quote_text(&table.header.names[index]))
        };
        let get_text = |index: Option<usize>| index.map_or("", |index| get_cell(row, index));
        let id = &*parse_id(get_cell(row, id_index)).map_err(|problem| build_error(id_index, problem))?;
        ensure!(!id.is_empty(), build_error(id_index, "is blank"));
        let aliases: Vec<_> = get_text(alias_index)
            .split(['|', '｜'])
            .map(str::trim)
            .filter(|alias| !alias.is_empty())
            .map(String::from)
            .collect();
        for (kind, code) in [(0, id)].into_iter().chain(aliases.iter().map(|alias| (1, alias.as_str()))) {
            let earlier = rows_by_code[kind].insert(code.to_owned(), *number).filter(|earlier| earlier != number);
            ensure!(
                earlier.is_none(),
                "row {number}: {} is also on row {}; keep it on one",
                quote_text(code),
                earlier.unwrap_or_default()
            );
        }
        let [name, category, brand] = [Field::ProductName, Field::Category, Field::Brand].map(|field| {
            Some(get_text(table.map.get(&field).copied())).filter(|text| !text.is_empty()).map(String::from)
        });
        let cost = number_parser
            .parse_number(get_text(cost_index))
            .map_err(|problem| build_error(cost_index.unwrap_or_default(), problem))?;
        products.push(MasterProduct { id: id.to_owned(), name, category, brand, cost, aliases });
    }
    Ok(products)
}
