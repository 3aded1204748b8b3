//! Groups a table's rows into orders. An order's rows need not be next to each other.

use std::borrow::Cow;

use anyhow::Result;
use csv::StringRecord;

use super::batch::{OrderBatch, OrderStatus, Problem, Severity};
use super::buyers::{BuyerCollector, IdentityKind};
use super::line_parser::{RowView, add_line};
use super::refunds::REFUND_MARKER;
use crate::import::layout::{Columns, Field, LineKind, Status, VALUE_SEPARATOR, get_cell};
use crate::import::reader::RowStream;
use crate::import::values::{NumberParser, ParsedTime, TimeParser, parse_id};
use crate::model::cell::Cell;
use crate::types::dictionary::NONE;
use crate::types::money::{Currency, Fixed};
use crate::types::personal::has_masked_contact_details;
use crate::types::text::{fold_label, normalize_nfkc, quote_text};

/// The first cell of a spreadsheet's own closing row.
const SUM_LABELS: [&str; 8] = ["total", "totals", "grand total", "sum", "合計", "総計", "総合計", "計"];
const SPREADSHEET_ERRORS: [&str; 8] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "NaN"];
/// No date is shorter.
const MIN_DATE_BYTES: usize = 6;
/// A longer text is no status, and may be anything.
const MAX_STATUS_CHARS: usize = 40;
/// A customer column has one of these for a buyer who is not known.
const GUEST_MARKERS: [&str; 9] = ["", "0", "-", "na", "n/a", "null", "guest", "ゲスト", "非会員"];

/// Collects one table's rows into a batch.
pub struct OrderParser<'a> {
    pub batch: OrderBatch,
    pub buyers: &'a mut BuyerCollector,
    pub number_parser: NumberParser,
    pub time_parser: &'a TimeParser,
    pub currency: Currency,
    /// Whether an order in another currency is set aside rather than invalid.
    pub sets_aside_currencies: bool,
    pub separator: Option<u8>,
    /// The orders before this index were above a repeated header.
    pub section_start: usize,
    /// The last time parsed, with its text. An order's rows repeat it.
    pub last_time: (String, Option<ParsedTime>),
}

/// What a row does with an order-level value that an earlier row has given.
#[derive(Clone, Copy, PartialEq)]
enum MergeMode {
    /// The values must agree.
    Check,
    /// The row is one that the layout ignores, so it only fills blanks.
    Keep,
    /// The earlier rows were all ignored.
    Replace,
}

impl OrderParser<'_> {
    /// Fails on a problem that cannot be attributed to one order.
    pub fn parse_rows(mut self, columns: &Columns, rows: &mut dyn RowStream) -> Result<OrderBatch> {
        let (mut cells, mut last_row) = (StringRecord::new(), None);
        while let Some(number) = rows.read_row(&mut cells)? {
            let order = self.add_row(RowView { columns, cells: &cells, number, line: 0 })?;
            let last_index = cells.len().saturating_sub(1);
            let is_last_cell_filled = cells.get(last_index).is_some_and(|cell| !cell.is_empty());
            last_row = order.filter(|_| is_last_cell_filled).map(|order| (order, number, last_index));
        }
        self.batch.unterminated_row = last_row
            .filter(|&(.., index)| rows.is_last_row_unterminated() && columns.is_number_column(index))
            .map(|(order, number, _)| (order, number));
        Ok(self.batch)
    }

    /// Returns the index of the row's order, if it has one.
    fn add_row(&mut self, row: RowView) -> Result<Option<usize>, Problem> {
        let mut filled_cells = row.cells.iter().map(str::trim).filter(|cell| !cell.is_empty());
        let Some(first_cell) = filled_cells.next() else { return Ok(None) };
        if row.columns.is_header(row.cells) {
            self.section_start = self.batch.orders.len();
            return Ok(None);
        }
        let has_ids = row.columns.has(Field::OrderId);
        let number = if has_ids { row.get_text(Field::OrderId) } else { row.number.to_string().into() };
        let is_note = filled_cells.next().is_none() && self.batch.numbers.find_code(number.as_bytes()).is_none();
        let is_sum = || SUM_LABELS.contains(&fold_label(first_cell).trim_end_matches(':'));
        let date = row.get_text(Field::OrderedAt);
        if is_note
            || ((date.len() < MIN_DATE_BYTES || !date.contains(char::is_numeric)) && is_sum())
            || is_unlabelled_sum(row, &date)
        {
            self.batch.other_row_count += 1;
            return Ok(None);
        }
        self.check_row_shape(row)?;
        let mut number = parse_order_number(&number).map_err(|problem| row.build_problem(Field::OrderId, problem))?;
        let kind = row.columns.classify_line(row.cells);
        if kind == LineKind::Credit {
            number = format!("{number}{REFUND_MARKER}{date}").into();
        }
        let order = self.batch.intern_order(&number, row.number);
        self.batch.orders[order].row_count += 1;
        if let Err(problem) = self.add_to_order(order, row, kind) {
            self.batch.orders[order].problem.get_or_insert(problem.into());
        }
        Ok(Some(order))
    }

    fn check_row_shape(&self, row: RowView) -> Result<(), Problem> {
        let (width, separator) = (row.columns.header.names.len(), self.separator.map(char::from));
        let contains_rows = |cell: &str| {
            separator.is_some_and(|it| cell.contains(['\n', '\r']) && cell.matches(it).count() + 1 >= width.max(4))
        };
        // A CR before the line end is in the last cell.
        let bytes = row.cells.as_slice().trim_ascii_end().as_bytes();
        let has_line_break = bytes.contains(&b'\n') || bytes.contains(&b'\r');
        if separator.is_some()
            && row.cells.len() > width
            && row.cells.iter().skip(width).any(|cell| !cell.trim().is_empty())
        {
            Err(Problem::new(
                row.number,
                "it has more cells than the header; a cell with a separator in it needs quotes",
            ))
        } else if has_line_break && row.cells.iter().any(contains_rows) {
            Err(Problem::new(row.number, "a quote is not closed, so the rows after it run into one cell"))
        } else {
            Ok(())
        }
    }

    fn add_to_order(&mut self, order: usize, row: RowView, kind: LineKind) -> Result<(), Problem> {
        if order < self.section_start {
            return Err(Problem::new(
                row.number,
                "its order is also above a repeated header; import each export as a file of its own",
            ));
        }
        let status = self.parse_status(row)?;
        let is_excluded = |status| matches!(status, Some(OrderStatus::Known(Status::Ignored | Status::Deleted)));
        let packed = &mut self.batch.orders[order];
        let mode = match kind == LineKind::Ignored || is_excluded(status) {
            true => MergeMode::Keep,
            false if std::mem::replace(&mut packed.has_counted_row, true) => MergeMode::Check,
            false => MergeMode::Replace,
        };
        let has_same_status = mode.merge_value(&mut packed.status, status, OrderStatus::eq);
        let result = self.add_times(order, row, mode).and_then(|()| self.add_order_fields(order, row, mode));
        if mode == MergeMode::Keep {
            return Ok(());
        } else if !has_same_status {
            return Err(Problem::new(row.number, "its status differs from that on an earlier row of the same order"));
        }
        let add_one_line = |line| {
            add_line(&mut self.batch, order, RowView { line, ..row }, kind, &mut self.number_parser, self.currency)
        };
        // The lines are read even of an invalid order, so that its value can be reported.
        let is_foreign = result.as_ref().is_err_and(|problem| problem.severity == Severity::Unusable);
        result.and((0..row.columns.count_lines_per_row()).filter(|_| !is_foreign).try_for_each(add_one_line))
    }

    fn parse_status(&mut self, row: RowView) -> Result<Option<OrderStatus>, Problem> {
        row.columns.classify_status(row.cells).map(|status| status.map(OrderStatus::Known)).or_else(|index| {
            let name = fold_label(get_cell(row.cells, index));
            if name.chars().count() > MAX_STATUS_CHARS || has_masked_contact_details(&name) {
                return Err(Problem::new(
                    row.number,
                    format!("column {} is not a status", quote_text(&row.columns.header.names[index])),
                ));
            }
            Ok(Some(OrderStatus::Unknown(self.batch.label_texts.intern(Some(name.as_bytes())))))
        })
    }

    fn add_times(&mut self, order: usize, row: RowView, mode: MergeMode) -> Result<(), Problem> {
        for index in 0..self.batch.times.fields.len() {
            let field = self.batch.times.fields[index];
            for text in row.get_text(field).split(VALUE_SEPARATOR).filter(|text| !text.is_empty()) {
                if text != self.last_time.0 {
                    self.last_time.0.replace_range(.., text);
                    self.last_time.1 = self.time_parser.parse_time(text);
                }
                let (known, time) = (self.batch.times.get_mut(order, index), self.last_time.1.clone());
                match (field, &*known, &time) {
                    (Field::OrderedAt, _, None) => {
                        return Err(row.build_problem(
                            field,
                            "is not a date; in a spreadsheet, give the column a date format such as 2025-06-01 10:00",
                        ));
                    }
                    (Field::OrderedAt, ..) => {
                        let predicate = "differs from an earlier row with the same order number; if these are two stores' orders, each needs a file and a --channel of its own";
                        mode.merge_value(known, time, ParsedTime::may_share_day_with)
                            .then_some(())
                            .ok_or_else(|| row.build_problem(field, predicate))?;
                    }
                    // Of several shipments or refunds, the latest is kept.
                    (_, Some(ParsedTime::Certain(kept)), Some(ParsedTime::Certain(next))) if kept >= next => {}
                    (_, _, Some(_)) => *known = time,
                    (_, _, None) => {}
                }
            }
        }
        Ok(())
    }

    fn add_order_fields(&mut self, order: usize, row: RowView, mode: MergeMode) -> Result<(), Problem> {
        if Cell::Text(row.get_text(Field::Currency).as_bytes()).check_currency(self.currency).is_err() {
            let code = Currency::try_from(row.get_text(Field::Currency).into_owned())
                .map_or("not a currency code", Currency::code);
            let predicate = format!("is {code}, and the shop's currency is {}", self.currency.code());
            return Err(match self.sets_aside_currencies {
                true => row.build_problem(Field::Currency, &predicate).into_unusable(),
                false => row.build_problem(
                    Field::Currency,
                    &format!("{predicate}; with --currency {}, other orders are set aside", self.currency.code()),
                ),
            });
        }
        for index in 0..self.batch.labels.fields.len() {
            if *self.batch.labels.get_mut(order, index) == NONE {
                let text = row.get_text(self.batch.labels.fields[index]);
                *self.batch.labels.get_mut(order, index) =
                    self.batch.label_texts.intern((!text.is_empty()).then_some(text.as_bytes()));
            }
        }
        self.add_buyer(order, row)?;
        for index in 0..self.batch.amounts.fields.len() {
            let field = self.batch.amounts.fields[index];
            if self.is_undetermined(row, field) {
                self.batch.orders[order].has_undetermined_amount |= field != Field::Charged;
            } else if let Some(amount) = row.parse_number(&mut self.number_parser, field)? {
                let known = self.batch.amounts.get_mut(order, index);
                // Some exports state an order's amount on one row, and 0 on the others.
                let mut stated = known.to_option().filter(|&known| known != Fixed::ZERO);
                if amount != Fixed::ZERO && !mode.merge_value(&mut stated, Some(amount), Fixed::eq) {
                    return Err(row.build_problem(field, "differs from an earlier row of the same order"));
                }
                *known = stated.unwrap_or_default();
            }
        }
        Ok(())
    }

    /// Returns whether `field` holds the layout's `undetermined` marker, which a spreadsheet may have reformatted.
    fn is_undetermined(&mut self, row: RowView, field: Field) -> bool {
        let Some(marker) = row.columns.layout.undetermined.as_deref() else { return false };
        let text = row.get_text(field);
        let mut parse_number = |text| self.number_parser.parse_number(text).ok().flatten();
        marker == text || parse_number(marker).is_some_and(|marker| parse_number(&text) == Some(marker))
    }

    fn add_buyer(&mut self, order: usize, row: RowView) -> Result<(), Problem> {
        if self.batch.orders[order].buyer.is_some() {
            return Ok(());
        }
        let [member, customer, name, email, phone] =
            [Field::CustomerId, Field::Customer, Field::Name, Field::Email, Field::Phone]
                .map(|field| row.get_text(field));
        let member = parse_id(&member).map_err(|problem| row.build_problem(Field::CustomerId, problem))?;
        let [member, customer] = [&*member, &*customer]
            .map(|text| if GUEST_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text)) { "" } else { text });
        let (kind, member) = match (member, email.contains(['@', '＠'])) {
            ("", true) => (IdentityKind::Member, ""),
            ("", false) if customer.is_empty() => return Ok(()),
            ("", false) => (IdentityKind::PrivateMember, customer),
            _ => {
                (if is_private_member_id(member) { IdentityKind::PrivateMember } else { IdentityKind::Member }, member)
            }
        };
        let name = if name.is_empty() { customer } else { &name };
        self.batch.orders[order].buyer = Some(self.buyers.add_mention(kind, member, [name, &email, &phone]));
        Ok(())
    }
}

impl MergeMode {
    /// Merges a row's `value` into the order's `known` one, and returns false if they conflict.
    fn merge_value<T>(self, known: &mut Option<T>, value: Option<T>, agree: impl Fn(&T, &T) -> bool) -> bool {
        match (&*known, value) {
            (Some(known), Some(value)) if self != Self::Replace => return self == Self::Keep || agree(known, &value),
            (_, Some(value)) => *known = Some(value),
            (_, None) => {}
        }
        true
    }
}

/// Returns whether `row` has only numbers, and no order number, `date` or product, in a table that names its products.
fn is_unlabelled_sum(row: RowView, date: &str) -> bool {
    const PRODUCT_FIELDS: [Field; 3] = [Field::Sku, Field::ProductId, Field::ProductName];
    date.is_empty()
        && row.get_text(Field::OrderId).is_empty()
        && PRODUCT_FIELDS.iter().any(|&field| row.columns.has(field))
        && PRODUCT_FIELDS.iter().all(|&field| row.get_text(field).is_empty())
        && !row.cells.as_slice().contains(|c: char| c.is_alphabetic() && c != '円')
}

/// Returns the order number in `text`, with full-width digits as ASCII. The error completes a sentence about its column.
fn parse_order_number(text: &str) -> Result<Cow<'_, str>, &'static str> {
    match parse_id(text)? {
        id if id.is_empty() => Err("is blank"),
        id if SPREADSHEET_ERRORS.contains(&&*id) => Err("has a spreadsheet's error value; correct that cell"),
        id if !id.is_ascii() && id.chars().all(|c| matches!(c, '0'..='9' | '０'..='９')) => {
            Ok(normalize_nfkc(&id).into_owned().into())
        }
        id => Ok(id),
    }
}

/// Returns whether a member's `id` could be a phone number or an e-mail address, and so is replaced by a serial number.
fn is_private_member_id(id: &str) -> bool {
    let is_numeric = id.bytes().all(|byte| byte.is_ascii_digit());
    if is_numeric { id.starts_with('0') && (10..=11).contains(&id.len()) } else { has_masked_contact_details(id) }
}
