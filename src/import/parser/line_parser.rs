//! Parses the fields of one line.

use std::borrow::Cow;

use csv::StringRecord;

use super::batch::{OrderBatch, PackedLine, Problem};
use crate::import::layout::{Columns, Field, LineKind, VALUE_SEPARATOR};
use crate::import::values::{NumberParser, check_legible, parse_id};
use crate::types::dictionary::NONE;
use crate::types::money::{Currency, Fixed};

/// Rakuten's and WooCommerce's variant ids of a product that has no variants.
const NO_VARIANT: [&str; 3] = ["", "0", "normal-inventory"];

/// One row, and which of its lines is being read.
#[derive(Clone, Copy)]
pub struct RowView<'a> {
    pub columns: &'a Columns,
    pub cells: &'a StringRecord,
    pub number: u32,
    pub line: usize,
}

impl<'a> RowView<'a> {
    #[inline]
    pub fn get_text(self, field: Field) -> Cow<'a, str> {
        self.columns.get_text(self.cells, self.line, field)
    }

    /// Returns whether the table has a column for the product, and this row names neither a product nor an order.
    pub fn lacks_order_and_product(self) -> bool {
        let fields = self.columns.filter_present(&[Field::Sku, Field::ProductId, Field::ProductName, Field::Category]);
        !fields.is_empty() && fields.into_iter().chain([Field::OrderId]).all(|field| self.get_text(field).is_empty())
    }

    /// Returns the field's number, or the sum of its several numbers.
    #[inline]
    pub fn parse_number(self, parser: &mut NumberParser, field: Field) -> Result<Option<Fixed>, Problem> {
        let text = self.get_text(field);
        parser
            .parse_number(&text)
            .or_else(|problem| match text.contains(VALUE_SEPARATOR) {
                true => text.split(VALUE_SEPARATOR).map(|part| parser.parse_number(part)).sum(),
                false => Err(problem),
            })
            .map_err(|problem| self.build_problem(field, problem))
    }

    /// `predicate` completes a sentence about the field's column.
    pub fn build_problem(self, field: Field, predicate: &str) -> Problem {
        Problem::new(
            self.number,
            format!("column {} {predicate}", self.columns.format_column_name(Some(self.cells), self.line, field)),
        )
    }
}

/// Adds the line that `row` holds, if any, to the order at index `order`.
pub fn add_line(
    batch: &mut OrderBatch,
    order: usize,
    row: RowView,
    kind: LineKind,
    parser: &mut NumberParser,
    currency: Currency,
) -> Result<(), Problem> {
    if Field::LINE_FIELDS.iter().all(|&field| row.get_text(field).is_empty()) {
        return Ok(());
    }
    let (layout, mut numbers) = (&row.columns.layout, [None; Field::LINE_NUMBERS.len()]);
    for (number, &field) in numbers.iter_mut().zip(Field::LINE_NUMBERS).filter(|(_, field)| row.columns.has(**field)) {
        *number = row.parse_number(parser, field)?;
    }
    let get_number = |field: Field| numbers[field as usize - Field::Quantity as usize];
    // Exports differ on the sign of a discount.
    let get_magnitude = |field| get_number(field).unwrap_or_default().abs();
    let has_product = kind.is_item() || kind == LineKind::Option;
    let default_quantity = Some(Fixed::ONE).filter(|_| !kind.is_item() || !row.columns.has(Field::Quantity));
    let quantity = get_number(Field::Quantity)
        .or(default_quantity)
        .ok_or_else(|| row.build_problem(Field::Quantity, "is blank"))?;

    let value_field = if row.columns.has(Field::Amount) { Field::Amount } else { Field::UnitPrice };
    let added_rate = get_number(Field::TaxPercent).filter(|_| has_product).map(convert_to_percent);
    let add_tax = |amount: Fixed| added_rate.map_or(Some(amount), |rate| currency.add_percent(amount, rate));
    let unit_price = get_number(Field::UnitPrice).and_then(add_tax);
    let gross = match (get_number(Field::Amount), unit_price) {
        (Some(amount), _) => add_tax(amount),
        (None, Some(price)) => price.checked_mul(quantity),
        (None, None) if layout.blank_amount_is_zero || layout.blank_amount_is_unpriced => {
            batch.orders[order].has_blank_price |= layout.blank_amount_is_unpriced;
            Some(Fixed::ZERO)
        }
        (None, None) => return Err(row.build_problem(value_field, "is blank")),
    };
    let gross = gross.ok_or_else(|| row.build_problem(value_field, "is too large"))?;

    let mut discount = get_magnitude(Field::LineDiscount);
    // Where a price before tax is stated beside the price, the discount is before tax too.
    if let Some(net) = get_number(Field::AmountBeforeTax).filter(|&net| net > Fixed::ZERO) {
        discount = currency.scale_amount(discount, gross, net);
    }
    if gross >= Fixed::ZERO && discount > gross && kind.is_item() {
        batch.add_line(order, PackedLine::from_amount(kind, gross));
        return Err(row.build_problem(Field::LineDiscount, "is more than the line's value").into_unusable());
    }
    // A discount on a returned line reduces what is paid back.
    discount = if gross < Fixed::ZERO { Fixed::ZERO - discount } else { discount };
    discount +=
        currency.scale_amount(gross, convert_to_percent(get_magnitude(Field::DiscountRate)), Fixed::from_count(100));
    let included_tax = get_number(Field::IncludedTax);
    let added_tax =
        get_number(Field::LineTax).or(included_tax.filter(|_| layout.included_tax_is_added_in.contains(&currency)));
    let line = PackedLine {
        kind,
        product: if has_product { intern_product(batch, row)? } else { NONE },
        quantity,
        unit_price: unit_price.unwrap_or(Fixed::NULL),
        amount: gross - discount + added_tax.unwrap_or_default(),
        discount: discount + get_magnitude(Field::IncludedLineDiscount),
        tax: added_tax.or(included_tax).unwrap_or(Fixed::NULL),
        tax_rate: added_rate.or(get_number(Field::TaxRate).map(convert_to_percent)).unwrap_or(Fixed::NULL),
        cost: get_number(Field::Cost).unwrap_or(Fixed::NULL),
    };
    batch.add_line(order, line);
    let shipping_fee =
        get_number(Field::LineShippingFee).unwrap_or_default() - get_magnitude(Field::LineShippingDiscount);
    if shipping_fee != Fixed::ZERO {
        batch.add_line(order, PackedLine::from_amount(LineKind::Shipping, shipping_fee));
    }
    Ok(())
}

/// A product's code is its SKU, or else its id with that of its variant.
fn intern_product(batch: &mut OrderBatch, row: RowView) -> Result<u32, Problem> {
    let [sku, id, variant, name, category, brand] =
        [Field::Sku, Field::ProductId, Field::Variant, Field::ProductName, Field::Category, Field::Brand]
            .map(|field| row.get_text(field));
    let (field, text) = if sku.is_empty() { (Field::ProductId, &id) } else { (Field::Sku, &sku) };
    let code = parse_id(text).map_err(|problem| row.build_problem(field, problem))?;
    let has_variant = sku.is_empty() && !NO_VARIANT.contains(&&*variant) && variant != code;
    let code = if has_variant { Cow::from(format!("{code}-{variant}")) } else { code.into() };
    let name = check_legible(&name).map_err(|problem| row.build_problem(Field::ProductName, problem))?;
    Ok(batch.intern_product(&code, [name, &category, &brand]))
}

/// Returns 8 for a rate that is written as `8` or as `0.08`.
fn convert_to_percent(rate: Fixed) -> Fixed {
    if rate.abs() < Fixed::ONE { Fixed::from_scaled(rate.to_scaled() * 100) } else { rate }
}
