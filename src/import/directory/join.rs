//! Decides which files of a directory are joined. `import` joins the files of a run, and a directory those of a channel.

use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::listing::ListedFile;
use crate::import::layout::{Field, get_cell};
use crate::import::reader::{SourceTable, TableFinder, TableReader, TableRole};

bitflags::bitflags! {
    /// What a file can be in a join. It is stored, so that an unchanged file is not opened again.
    #[derive(Clone, Copy, PartialEq)]
    pub struct JoinTraits: u8 {
        /// Lines that lack the date or the value.
        const LINES = 1;
        /// Complete lines with an order number.
        const NUMBERED_LINES = 1 << 1;
        /// Complete lines of which some have a blank price.
        const UNPRICED_LINES = 1 << 2;
        const ORDERS = 1 << 3;
        /// Products without prices.
        const PRODUCTS = 1 << 4;
        const PRICES = 1 << 5;
    }
}

/// Files that are imported together, and again whenever one of them changes.
pub struct JoinGroup<'a> {
    /// The oldest first. A product master among them is also imported by itself.
    pub files: Vec<&'a ListedFile>,
    pub stamp: String,
}

impl JoinTraits {
    /// Reads the headers of `file`. It has no traits if it cannot be read, or has tables of several roles, which are
    /// joined among themselves.
    pub fn scan_file(reader: &TableReader, file: &ListedFile) -> Self {
        let mut tables = Vec::new();
        let result = reader.visit_tables(&file.path, &mut |table| {
            let role = reader.finder.classify_table(&table.header, table.layout);
            tables.push((role, Self::from_table(&table, role, reader.finder)));
            Ok(())
        });
        let has_unread_orders = result.map_or(true, |parts| parts.iter().any(|part| part.looks_like_orders));
        if has_unread_orders || !tables.iter().map(|&(role, traits)| (role, traits.is_empty())).all_equal() {
            return Self::empty();
        }
        tables.into_iter().map(|(_, traits)| traits).collect()
    }

    fn from_table(table: &SourceTable, role: TableRole, finder: &TableFinder) -> Self {
        let map = finder.map_columns(&table.header, table.layout);
        let has = |field| map.contains_key(&field);
        let mut rows = table.rows.get_sample().iter().filter(|row| !row.as_slice().trim().is_empty());
        match role {
            _ if table.layout.is_some() => Self::empty(),
            TableRole::Lines => Self::LINES,
            TableRole::OrderLines => {
                let columns = map.get(&Field::ProductId).zip(map.get(&Field::UnitPrice));
                let has_blank_price = columns.is_some_and(|(&product, &price)| {
                    rows.any(|row| !get_cell(row, product).is_empty() && get_cell(row, price).is_empty())
                });
                let mut traits = Self::empty();
                traits.set(Self::NUMBERED_LINES, has(Field::OrderId));
                traits.set(Self::UNPRICED_LINES, has_blank_price);
                traits
            }
            TableRole::Orders if has(Field::OrderId) || table.header.find_column("id").is_some() => Self::ORDERS,
            // With a quantity or an amount, it is a stock list or sales whose date was not recognised.
            TableRole::Products if [Field::Quantity, Field::Amount, Field::Charged].into_iter().any(has) => {
                Self::empty()
            }
            TableRole::Products if has(Field::UnitPrice) => Self::PRICES,
            TableRole::Products => Self::PRODUCTS,
            TableRole::Orders => Self::empty(),
        }
    }
}

/// Returns the group of each channel that has both lines and something to join them to.
pub fn plan_joins<'a>(files: &[(&'a ListedFile, JoinTraits)]) -> Vec<JoinGroup<'a>> {
    let candidates = files.iter().filter(|(_, traits)| !traits.is_empty()).collect_vec();
    let channels = candidates.iter().map(|(file, _)| file.find_channel()).unique();
    let plan_channel = |channel| {
        // A master applies its names and categories by itself, so it is joined only for its prices.
        let is_visible = |(file, traits): &&(&ListedFile, JoinTraits)| match file.is_product_master() {
            true => *traits == JoinTraits::PRICES && [None, channel].contains(&file.find_channel()),
            false => file.find_channel() == channel,
        };
        let visible = candidates.iter().copied().filter(is_visible).collect_vec();
        let selected = select_traits(visible.iter().map(|(_, traits)| *traits).collect())?;
        let members = visible.iter().filter(|(_, traits)| traits.intersects(selected)).map(|(file, _)| *file);
        let files = members.sorted_by_key(|file| (file.modified, &file.name)).collect_vec();
        let stamps = files.iter().map(|file| format!("{}\0{}", file.name, file.format_stamp())).join("\0");
        Some(JoinGroup { files, stamp: hex::encode(Sha256::digest(stamps)) })
    };
    channels.filter_map(plan_channel).collect()
}

/// Returns the traits of the files that are joined, among files that together have the traits `present`.
fn select_traits(present: JoinTraits) -> Option<JoinTraits> {
    let products = if present.contains(JoinTraits::PRICES) { JoinTraits::PRICES } else { JoinTraits::PRODUCTS };
    let sources = present & (JoinTraits::ORDERS | products);
    let mut lines = JoinTraits::LINES;
    // Otherwise the orders and products belong to the incomplete lines.
    if !present.contains(JoinTraits::LINES) {
        lines.set(JoinTraits::NUMBERED_LINES, present.contains(JoinTraits::ORDERS));
        lines.set(JoinTraits::UNPRICED_LINES, present.contains(JoinTraits::PRICES));
    }
    (present.intersects(lines) && !sources.is_empty()).then_some(lines | sources)
}
