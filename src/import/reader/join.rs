//! Joins a table of lines to separate tables of orders and products.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use csv::StringRecord;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::contents::{has_customer_column, has_dated_amounts};
use super::files::TableReader;
use super::finder::{TableFinder, TableRole, UnrelatedFile};
use super::rows::{BufferedRows, RowIterator, RowStream, SourceTable};
use crate::import::layout::{ColumnMap, Field, Header, Layout, get_cell};
use crate::import::values::{normalize_order_number, strip_zero_decimals};

/// Tables that are joined are held in memory.
const MAX_LOADED_ROWS: usize = 5_000_000;
const PRODUCT_FIELDS: [Field; 5] = [Field::ProductName, Field::Category, Field::Brand, Field::UnitPrice, Field::Cost];

/// A table that is held in memory until the other files of the run have been read.
pub struct LoadedTable {
    /// Its file and part, for messages.
    pub name: String,
    pub role: TableRole,
    pub header: Header,
    pub map: ColumnMap,
    pub rows: Vec<(u32, StringRecord)>,
    /// Whether its rows replace those of earlier tables that have the same key, instead of conflicting with them.
    pub replaces_earlier: bool,
    separator: Option<u8>,
    encoding: Option<&'static encoding_rs::Encoding>,
}

/// What the files of a run offer to tables of lines that could also be imported alone.
#[derive(Clone, Copy, Default)]
pub struct JoinSources {
    has_orders: bool,
    has_prices: bool,
}

/// The rows of tables of one role, by key.
struct RowIndex<'a> {
    /// The index of the key among the columns of the lines.
    key_index: usize,
    rows: HashMap<String, (&'a LoadedTable, &'a StringRecord)>,
    /// The names of the columns that the join adds.
    column_names: Vec<&'a str>,
}

impl JoinSources {
    /// Reads the headers of the files at `paths`. A file that cannot be read is left for its import to report.
    pub fn scan_files<'p>(reader: &TableReader, paths: impl Iterator<Item = &'p Path>) -> Self {
        let mut tables = Vec::new();
        for path in paths {
            let mut own_tables = Vec::new();
            _ = reader.visit_tables(path, &mut |table| {
                let has_prices = reader.finder.map_columns(&table.header, table.layout).contains_key(&Field::UnitPrice);
                own_tables.push((reader.finder.classify_table(&table.header, table.layout), has_prices));
                Ok(())
            });
            if own_tables.iter().all(|&(role, _)| role != TableRole::OrderLines) {
                tables.extend(own_tables);
            }
        }
        let has_role = |role| tables.iter().any(|&(own, _)| own == role);
        // Otherwise the orders and products belong to those lines.
        let is_unclaimed = !has_role(TableRole::Lines);
        Self {
            has_orders: is_unclaimed && has_role(TableRole::Orders),
            has_prices: is_unclaimed && tables.contains(&(TableRole::Products, true)),
        }
    }

    /// Returns whether a complete `table` without a layout has a key by which it can be joined to these sources.
    pub fn applies_to(self, table: &SourceTable, finder: &TableFinder) -> bool {
        let map = finder.map_columns(&table.header, table.layout);
        let has_all = |fields: &[Field]| fields.iter().all(|field| map.contains_key(field));
        table.layout.is_none()
            && ((self.has_orders && has_all(&[Field::OrderId]))
                || (self.has_prices && has_all(&[Field::ProductId, Field::UnitPrice])))
    }
}

impl LoadedTable {
    pub fn load(name: String, mut table: SourceTable, finder: &TableFinder) -> Result<Self> {
        let (mut rows, mut row) = (Vec::new(), StringRecord::new());
        while let Some(number) = table.rows.read_row(&mut row)? {
            ensure!(
                rows.len() < MAX_LOADED_ROWS,
                "a table that is joined has at most {MAX_LOADED_ROWS} rows; import it in parts"
            );
            rows.extend((!row.as_slice().trim().is_empty()).then(|| (number, row.iter().collect())));
        }
        let (role, mut map) =
            (finder.classify_table(&table.header, table.layout), finder.map_columns(&table.header, table.layout));
        // In a table of their own, orders and products are often just called by `id` and `name`.
        let generic_columns: &[_] = match role {
            TableRole::Orders => &[(Field::OrderId, "id")],
            TableRole::Products => {
                &[(Field::ProductId, "id"), (Field::ProductName, "name"), (Field::Cost, "cost"), (Field::Cost, "原価")]
            }
            TableRole::OrderLines | TableRole::Lines => &[],
        };
        // A complete table is loaded only to be joined.
        let role = if role == TableRole::OrderLines { TableRole::Lines } else { role };
        for (field, index) in
            generic_columns.iter().filter_map(|&(field, name)| Some((field, table.header.find_column(name)?)))
        {
            map.entry(field).or_insert(index);
        }
        Ok(Self {
            name,
            role,
            header: table.header,
            map,
            rows,
            replaces_earlier: false,
            separator: table.separator,
            encoding: table.encoding,
        })
    }

    /// Returns whether it has customers and no order number, so that its date is that of their signing up.
    pub fn is_customer_list(&self) -> bool {
        self.role == TableRole::Orders && !self.map.contains_key(&Field::OrderId) && has_customer_column(&self.map)
    }

    /// Returns whether it may be lines of orders, of which a header was not recognised.
    pub fn looks_like_lines(&self) -> bool {
        let has_line_values =
            [Field::Quantity, Field::Amount, Field::Charged].iter().any(|field| self.map.contains_key(field));
        self.role != TableRole::Orders && has_line_values && self.has_dated_amounts()
    }

    /// Returns the error for a table with no order number or date. It is an `UnrelatedFile` unless its cells have dates.
    pub fn build_no_orders_error(&self) -> anyhow::Error {
        let error = UnrelatedFile::NoOrders(self.header.names.clone());
        if self.has_dated_amounts() { anyhow!("its rows have dates and amounts, but {error}") } else { error.into() }
    }

    fn has_dated_amounts(&self) -> bool {
        has_dated_amounts(self.rows.iter().map(|(_, row)| row))
    }

    /// Returns the numbers of the rows of a table of orders whose id is in no table of lines among `tables`.
    pub fn list_rows_without_lines(&self, tables: &[Self]) -> Vec<u32> {
        let lines = tables.iter().filter(|table| table.role == TableRole::Lines);
        let line_keys: HashSet<_> = lines.flat_map(Self::iter_order_keys).map(|(_, key)| key).collect();
        self.iter_order_keys()
            .filter(|(_, key)| !key.is_empty() && !line_keys.contains(key))
            .map(|(row, _)| row)
            .collect()
    }

    /// Iterates over each row's number and normalised order id.
    fn iter_order_keys(&self) -> impl Iterator<Item = (u32, String)> {
        let index = self.map.get(&Field::OrderId).copied();
        self.rows.iter().filter_map(move |(number, row)| Some((*number, normalize_key(get_cell(row, index?)))))
    }
}

/// Passes `lines` to `visit` with the columns of their orders and products in `others`, and the joined table's column map.
pub fn join_tables<T>(
    lines: &LoadedTable,
    others: &[LoadedTable],
    layout: Option<&Layout>,
    visit: impl FnOnce(SourceTable, ColumnMap) -> Result<T>,
) -> Result<T> {
    let (mut names, mut map, mut indexes) =
        (lines.header.names.iter().map(String::as_str).collect_vec(), lines.map.clone(), Vec::new());
    for role in [TableRole::Orders, TableRole::Products].into_iter().filter(|&role| role != lines.role) {
        let tables = others.iter().filter(|table| table.role == role).collect_vec();
        let Some(first) = tables.first() else { continue };
        let mut index = RowIndex::new(lines, &tables)?;
        // A layout names its own columns, so it gets them all.
        let fields = first.map.iter().filter_map(|(&field, &column)| Some((convert_field(role, field)?, column)));
        let fields =
            fields.filter(|(field, _)| !lines.map.contains_key(field) || *field == Field::UnitPrice).collect_vec();
        for (column, name) in first.header.names.iter().enumerate() {
            let field = fields.iter().find(|(_, own)| *own == column).map(|&(field, _)| field);
            if field.is_some() || layout.is_some() {
                field.map(|field| *map.entry(field).or_insert(names.len()));
                names.push(name);
                index.column_names.push(name);
            }
        }
        indexes.push((
            index,
            first
                .map
                .get(&Field::UnitPrice)
                .filter(|_| role == TableRole::Products)
                .map(|&column| first.header.names[column].as_str()),
        ));
    }
    let (width, price_index) = (lines.header.names.len(), lines.map.get(&Field::UnitPrice).copied());
    let join_row = |(number, row): &(u32, StringRecord)| {
        let mut cells = (0..width).map(|column| row.get(column).unwrap_or_default()).collect_vec();
        for (index, price_name) in &indexes {
            let found = index.rows.get(&normalize_key(get_cell(row, index.key_index)));
            let get_value =
                |name| found.and_then(|(table, row)| row.get(table.header.find_column(name)?)).unwrap_or_default();
            cells.extend(index.column_names.iter().map(|name| get_value(name)));
            if let Some((column, name)) =
                price_index.zip(*price_name).filter(|&(column, _)| cells[column].trim().is_empty())
            {
                cells[column] = get_value(name);
            }
        }
        (*number, cells.into_iter().collect())
    };
    let mut rows = RowIterator(lines.rows.iter().map(join_row));
    let rows = BufferedRows::new(&mut rows)?;
    visit(
        SourceTable {
            part_name: None,
            header: Header::new(names).number_duplicates(),
            layout,
            rows,
            separator: lines.separator,
            encoding: lines.encoding,
        },
        map,
    )
}

impl<'a> RowIndex<'a> {
    fn new(lines: &LoadedTable, tables: &[&'a LoadedTable]) -> Result<Self> {
        let candidates: &[_] = if tables[0].role == TableRole::Orders {
            &[Field::OrderId]
        } else {
            &[Field::Sku, Field::ProductId, Field::ProductName]
        };
        let key_field = candidates
            .iter()
            .find(|field| tables.iter().copied().chain([lines]).all(|table| table.map.contains_key(field)));
        let key_field = key_field.with_context(|| {
            format!(
                "it shares no {} column with {}; name it with --column",
                candidates.iter().join(" or "),
                tables[0].name
            )
        })?;
        let mut rows = HashMap::default();
        for &table in tables {
            for (number, row) in &table.rows {
                let key = normalize_key(get_cell(row, table.map[key_field]));
                let earlier = (!key.is_empty()).then(|| rows.insert(key, (table, row))).flatten();
                ensure!(
                    earlier
                        .is_none_or(|(other, earlier)| earlier == row
                            || (table.replaces_earlier && !std::ptr::eq(other, table))),
                    "{}, row {number}: its {key_field} is also on another row with other values; remove one of them",
                    table.name
                );
            }
        }
        Ok(Self { key_index: lines.map[key_field], rows, column_names: Vec::new() })
    }
}

/// Returns what a column that is recognised as `field` means in a table of orders or products, if it is used.
fn convert_field(role: TableRole, field: Field) -> Option<Field> {
    match (role, field) {
        (TableRole::Products, _) => PRODUCT_FIELDS.contains(&field).then_some(field),
        (_, Field::LineDiscount) => Some(Field::Discount),
        (_, Field::LineTax) => Some(Field::Tax),
        (_, Field::Charged) => Some(Field::Total),
        (_, Field::DiscountRate) => Some(field),
        _ => (!Field::LINE_FIELDS.contains(&field)).then_some(field),
    }
}

fn normalize_key(key: &str) -> String {
    let number = normalize_order_number(strip_zero_decimals(key));
    if number.is_empty() { key.to_owned() } else { number.into_owned() }
}
