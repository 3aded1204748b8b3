//! Finds a table's header among the first rows of a sheet or file, and what the table holds.

use std::fmt;

use csv::StringRecord;

use crate::import::layout::{ColumnMap, ColumnOverride, Field, Header, Layout, map_columns};
use crate::types::personal::has_masked_contact_details;
use crate::types::text::{format_list, quote_text};

const MAX_TITLE_ROWS: usize = 50;
/// A row with fewer recognised names than this is not taken for a header.
const MIN_RECOGNIZED_FIELDS: usize = 2;
/// The score of a header that fits a layout, which no inferred one reaches.
const LAYOUT_SCORE: usize = 1000;
/// The fields that tell a table of orders or products from other documents.
const KEY_FIELDS: [Field; 10] = [
    Field::OrderId,
    Field::OrderedAt,
    Field::Sku,
    Field::ProductId,
    Field::ProductName,
    Field::Category,
    Field::Quantity,
    Field::UnitPrice,
    Field::Amount,
    Field::Charged,
];

/// Beside one of these, a column called `id` is the key of a table of orders or products.
const PLAIN_ID_CONTEXT_FIELDS: [Field; 4] = [Field::Status, Field::CustomerId, Field::UnitPrice, Field::Category];

/// The layouts that a table may have, and the operator's corrections.
pub struct TableFinder {
    pub layouts: Vec<Layout>,
    /// Whether the operator named the one layout, so that it need not be recognised.
    pub is_layout_named: bool,
    pub overrides: Vec<ColumnOverride>,
}

/// A row that looks like a header.
pub struct HeaderMatch<'a> {
    pub row_index: usize,
    pub header: Header,
    pub layout: Option<&'a Layout>,
    /// It is higher for a likelier header.
    pub score: usize,
}

/// What a table holds.
#[derive(Clone, Copy, PartialEq)]
pub enum TableRole {
    /// Lines with their order's date and their value.
    OrderLines,
    /// Lines that lack the date or the value.
    Lines,
    /// One row for each order.
    Orders,
    Products,
}

/// The error for a file in which no table of orders was found.
#[derive(Debug)]
pub enum UnrelatedFile {
    Empty,
    NoHeader,
    Customers,
    /// It has a header, with these names, but no order number or date.
    NoOrders(Vec<String>),
}

impl TableFinder {
    /// Returns the likeliest header among the first of `rows`.
    pub fn find_header(&self, rows: &[StringRecord]) -> Option<HeaderMatch<'_>> {
        let mut best: Option<HeaderMatch> = None;
        for (row_index, row) in
            rows.iter().enumerate().take(MAX_TITLE_ROWS + 1).filter(|(_, row)| row.len() >= MIN_RECOGNIZED_FIELDS)
        {
            // A row of data below a header ends the search. Above one, it is a title or a summary.
            if best.as_ref().is_some_and(|best| best.score > MIN_RECOGNIZED_FIELDS) && looks_like_data(row) {
                break;
            }
            let header = Header::new(row);
            let recognized = self.layouts.iter().find(|layout| !self.is_layout_named && layout.recognizes(&header));
            let layout = recognized.or(self.layouts.first().filter(|_| self.is_layout_named));
            let fields = self.list_fields(&header, layout);
            let has_plain_id = layout.is_none()
                && header.find_column("id").is_some()
                && fields.iter().any(|field| PLAIN_ID_CONTEXT_FIELDS.contains(field))
                && !fields.contains(&Field::Email);
            let field_count =
                fields.iter().filter(|field| KEY_FIELDS.contains(field)).count() + usize::from(has_plain_id);
            let is_plausible = field_count >= MIN_RECOGNIZED_FIELDS && (layout.is_some() || !looks_like_data(row));
            let score = if recognized.is_some() { LAYOUT_SCORE } else { field_count };
            if is_plausible && best.as_ref().is_none_or(|best| score > best.score) {
                best = Some(HeaderMatch { row_index, header, layout, score });
            }
        }
        best
    }

    /// Returns what the table with `header` holds.
    pub fn classify_table(&self, header: &Header, layout: Option<&Layout>) -> TableRole {
        let fields = self.list_fields(header, layout);
        let has_any = |candidates: &[Field]| candidates.iter().any(|field| fields.contains(field));
        let has_lines = has_any(&[Field::Sku, Field::ProductId, Field::ProductName, Field::Quantity]);
        match (has_any(&[Field::OrderedAt]), has_any(&[Field::OrderId])) {
            _ if layout.is_some() && !self.is_layout_named => TableRole::OrderLines,
            (true, _) if has_lines && has_any(&[Field::UnitPrice, Field::Amount, Field::Charged]) => {
                TableRole::OrderLines
            }
            (true, _) | (_, true) if has_lines => TableRole::Lines,
            (true, _) | (_, true) => TableRole::Orders,
            _ => TableRole::Products,
        }
    }

    /// Returns the column of each field that `header` has, for a table whose layout is inferred or that is joined.
    pub fn map_columns(&self, header: &Header, layout: Option<&Layout>) -> ColumnMap {
        let Some(layout) = layout else { return map_columns(header, &self.overrides) };
        let find_column = |field| layout.columns[&field].as_slice().iter().find_map(|name| header.find_column(name));
        layout.columns.keys().filter_map(|&field| Some((field, find_column(field)?))).collect()
    }

    fn list_fields(&self, header: &Header, layout: Option<&Layout>) -> Vec<Field> {
        let Some(layout) = layout else { return map_columns(header, &self.overrides).into_keys().collect() };
        let overridden = self.overrides.iter().filter(|it| header.find_column(&it.header).is_some()).map(|it| it.field);
        KEY_FIELDS.into_iter().filter(|&field| layout.has_source(header, field)).chain(overridden).collect()
    }
}

/// Returns whether `row` has contact details or several numbers. Such a row is never printed.
pub fn looks_like_data(row: &StringRecord) -> bool {
    let is_number = |cell: &&str| cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic);
    row.iter().filter(is_number).count() * 8 > row.len() || row.iter().any(has_masked_contact_details)
}

impl fmt::Display for UnrelatedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("it is empty"),
            Self::Customers => f.write_str("it lists customers, whose details are taken only from the files of orders"),
            Self::NoHeader => write!(
                f,
                "no header was recognised in its first {MAX_TITLE_ROWS} rows. It must be a table with a header row, saved as CSV, .xlsx or .xls. \
             If it has one, name its columns, such as --column ordered_at=HEADER --column amount=HEADER; if its text is garbled, give --encoding"
            ),
            Self::NoOrders(names) => write!(
                f,
                "no column was recognised for order_id or ordered_at. Name them with --column FIELD=HEADER, or give a product master with --products. The headers are: {}",
                format_list(names.iter().filter(|name| !name.is_empty()).map(|name| quote_text(name)))
            ),
        }
    }
}

impl std::error::Error for UnrelatedFile {}
