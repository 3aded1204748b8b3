//! Reads one order with its lines and its masked customer, from any source that finds rows by key.

use itertools::Itertools;

use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::available_columns::AvailableColumns;
use crate::model::cell::{Cell, InvalidValue, compute_line_amount};
use crate::model::column::{Column, DataType, Visibility, customers, order_items, orders, products};
use crate::query::data_quality::Fault;
use crate::query::order::{CustomerDetail, FieldValue, LineDetail, OptionalFields, OrderDetail};
use crate::types::money::Fixed;
use crate::types::personal::Personal;
use crate::types::table::Table;
use crate::types::text::{format_list, normalize_nfkc, quote_text};

/// A source that finds rows by their table's key.
pub trait KeyLookup {
    type Error: From<ToolError>;

    fn get_columns(&self) -> &AvailableColumns;

    /// Returns the settings by which its cells are parsed.
    fn get_shop_config(&self) -> &ShopConfig;

    /// Visits at least the rows with these `keys`. The source stores each of `columns`, and the key is first.
    fn visit_rows(
        &self,
        table: Table,
        keys: &[&str],
        columns: &[Column],
        visit: &mut dyn FnMut(&[Cell]) -> Result<()>,
    ) -> Result<(), Self::Error>;

    /// Returns the order ids that have `id` as their pseudonym, or differ from it at most in case or a leading `#`.
    fn find_similar_order_ids(&self, id: &str) -> Result<Vec<String>, Self::Error>;
}

/// One row, whose cells are addressed by column.
struct NamedRow<'a> {
    columns: &'a [Column],
    cells: &'a [Cell<'a>],
    shop: &'a ShopConfig,
}

/// Reads the order whose id is `id`, or else the only one with a similar id.
pub fn read_order<S: KeyLookup>(source: &S, id: &str) -> Result<OrderDetail, S::Error> {
    let mut order = match read_unique_row(source, Table::Orders, id, parse_order)? {
        Some(order) => order,
        None => read_unique_row(source, Table::Orders, &resolve_order_id(source, id)?, parse_order)?
            .ok_or_else(|| Fault::InvalidValue(orders::ORDER_ID).to_error(id))?,
    };
    order.lines = read_lines(source, &order.id)?;
    order.amount = order.lines.iter().map(|line| line.amount).sum();
    if !Fixed::can_sum(&order.lines.iter().map(|line| line.amount).chain(order.shipping_fee).collect_vec()) {
        return Err(Fault::InvalidAmount(order_items::AMOUNT).to_error(&order.id).into());
    }
    if let Some(reference) = &order.customer
        && let Some(customer) = read_unique_row(source, Table::Customers, &reference.customer_id, parse_customer)?
    {
        order.prefecture = order.prefecture.or(customer.prefecture.clone());
        order.customer = Some(customer);
    }
    Ok(order)
}

fn resolve_order_id<S: KeyLookup>(source: &S, id: &str) -> Result<String, S::Error> {
    let problem =
        match &source.find_similar_order_ids(&normalize_nfkc(id))?.into_iter().sorted().dedup().collect_vec()[..] {
            [only] => return Ok(only.clone()),
            [] => format!("There is no order {}. Find its id with search_orders.", quote_text(id)),
            several => format!(
                "Several orders differ from {} only in case or a leading #: {}. Give one exactly.",
                quote_text(id),
                format_list(several)
            ),
        };
    Err(ToolError::new(ErrorCode::NotFound, problem).into())
}

fn read_lines<S: KeyLookup>(source: &S, order_id: &str) -> Result<Vec<LineDetail>, S::Error> {
    let parse_with_id =
        |row: &NamedRow| Ok((row.get_text(order_items::ORDER_ITEM_ID).map(|id| (id.len(), id)), parse_line(row)?));
    let mut lines = read_rows(source, Table::OrderItems, &[order_id], parse_with_id)?;
    // The storage order can follow a hidden column, so lines are sorted by what is shown.
    lines.sort_by_cached_key(|(id, line)| {
        let optional_values = line.optional_fields.iter().map(|(_, value)| value.clone()).collect_vec();
        (id.clone(), line.product_id.clone(), line.quantity, line.amount, line.unit_price, optional_values)
    });
    if !lines.iter().filter_map(|(id, _)| id.as_ref()).all_unique() {
        return Err(Fault::Duplicate(Table::OrderItems).to_error(order_id).into());
    }
    let product_ids = lines.iter().filter_map(|(_, line)| line.product_id.as_deref()).unique().collect_vec();
    let parse_product = |row: &NamedRow| {
        let labels = [products::PRODUCT_NAME, products::CATEGORY].map(|column| row.get_text(column));
        Ok((row.get_key(), (labels, row.parse_optional_fields()?)))
    };
    let products_by_id = read_rows(source, Table::Products, &product_ids, parse_product)?.into_iter().into_group_map();
    let null_fields = source.get_columns().iter_optional(Table::Products).map(|column| (column, FieldValue::Null));
    let missing_product = ([None, None], null_fields.collect_vec());
    let join_product = |(_, mut line): (_, LineDetail)| {
        let id = line.product_id.as_deref().unwrap_or_default();
        let (labels, fields) = match products_by_id.get(id).map(Vec::as_slice) {
            None => missing_product.clone(),
            Some([product]) => product.clone(),
            Some(_) => return Err(Fault::Duplicate(Table::Products).to_error(id).into()),
        };
        [line.product_name, line.category] = labels;
        line.optional_fields.extend(fields);
        Ok(line)
    };
    lines.into_iter().map(join_product).collect()
}

fn parse_order(row: &NamedRow) -> Result<OrderDetail> {
    let currency = row.shop.currency;
    row.get_cell(orders::CURRENCY)
        .check_currency(currency)
        .map_err(|InvalidValue| Fault::ForeignCurrency.to_error(&row.get_key()))?;
    let parse_amount = |column| {
        let amount = row.parse_cell(column, |cell| cell.parse_optional_number(currency))?;
        Result::Ok(row.columns.contains(&column).then_some(amount.unwrap_or_default()))
    };
    Ok(OrderDetail {
        id: row.get_key(),
        ordered_at: row.parse_cell(orders::ORDERED_AT, |cell| cell.parse_time(row.shop))?,
        channel: row.get_text(orders::CHANNEL),
        status: row.get_text(orders::STATUS),
        prefecture: row.get_text(orders::PREFECTURE),
        shipping_fee: parse_amount(orders::SHIPPING_FEE)?,
        refunded: parse_amount(orders::REFUNDED)?,
        is_test: row.parse_cell(orders::IS_TEST, |cell| cell.parse_flag())?,
        lines: Vec::new(),
        amount: Fixed::ZERO,
        customer: row
            .get_text(orders::CUSTOMER_ID)
            .map(|customer_id| CustomerDetail { customer_id, ..CustomerDetail::default() }),
        optional_fields: row.parse_optional_fields()?,
    })
}

fn parse_line(row: &NamedRow) -> Result<LineDetail> {
    let currency = row.shop.currency;
    let [quantity, price, amount] =
        [order_items::QUANTITY, order_items::UNIT_PRICE, order_items::AMOUNT].map(|column| row.get_cell(column));
    Ok(LineDetail {
        product_id: row.get_text(order_items::PRODUCT_ID),
        product_name: None,
        category: None,
        quantity: row.parse_cell(order_items::QUANTITY, |cell| cell.parse_number(currency))?,
        amount: compute_line_amount(quantity, price, amount, currency)
            .map_err(|cause| Fault::InvalidAmount(cause).to_error(&row.get_key()))?,
        unit_price: price.parse_number(currency).ok(),
        optional_fields: row.parse_optional_fields()?,
    })
}

fn parse_customer(row: &NamedRow) -> Result<CustomerDetail> {
    let [name, email, phone] = [customers::NAME, customers::EMAIL, customers::PHONE]
        .map(|column| Personal::new(row.get_cell(column).to_text()));
    Ok(CustomerDetail {
        customer_id: row.get_key(),
        name: name.into_masked_name(),
        email: email.into_masked_email(),
        phone: phone.into_masked_phone(),
        prefecture: row.get_text(customers::PREFECTURE),
        optional_fields: row.parse_optional_fields()?,
    })
}

fn read_unique_row<S: KeyLookup, T>(
    source: &S,
    table: Table,
    key: &str,
    parse: fn(&NamedRow) -> Result<T>,
) -> Result<Option<T>, S::Error> {
    read_rows(source, table, &[key], parse)?
        .into_iter()
        .at_most_one()
        .map_err(|_| Fault::Duplicate(table).to_error(key).into())
}

fn read_rows<S: KeyLookup, T>(
    source: &S,
    table: Table,
    keys: &[&str],
    parse: impl Fn(&NamedRow) -> Result<T>,
) -> Result<Vec<T>, S::Error> {
    // A product's list price and a customer's sign-up date are not shown.
    let is_used = |column: &Column| ![products::UNIT_PRICE, customers::SIGNED_UP_ON].contains(column);
    let (columns, mut rows) = (source.get_columns().iter_stored(table).filter(is_used).collect_vec(), Vec::new());
    if !columns.is_empty() && !keys.is_empty() {
        source.visit_rows(table, keys, &columns, &mut |cells| {
            // The key is compared again, because the column's type or collation may match loosely.
            if cells[0].to_label().is_some_and(|stored| keys.iter().any(|key| key.as_bytes() == &*stored)) {
                rows.push(parse(&NamedRow { columns: &columns, cells, shop: source.get_shop_config() })?);
            }
            Ok(())
        })?;
    }
    Ok(rows)
}

impl NamedRow<'_> {
    /// Returns null for a column that the source lacks.
    fn get_cell(&self, column: Column) -> Cell<'_> {
        self.columns.iter().position(|&own| own == column).map_or(Cell::Null, |index| self.cells[index])
    }

    fn get_text(&self, column: Column) -> Option<String> {
        self.get_cell(column).to_text()
    }

    fn get_key(&self) -> String {
        self.cells[0].to_text().unwrap_or_default()
    }

    fn parse_cell<T>(&self, column: Column, parse: impl FnOnce(Cell) -> Result<T, InvalidValue>) -> Result<T> {
        parse(self.get_cell(column)).map_err(|InvalidValue| Fault::InvalidValue(column).to_error(&self.get_key()))
    }

    fn parse_optional_fields(&self) -> Result<OptionalFields> {
        let parse_field = |&column: &Column| {
            let value = self.parse_cell(column, |cell| match column.data_type {
                _ if cell.is_blank() => Ok(FieldValue::Null),
                DataType::Time => cell.parse_time(self.shop).map(FieldValue::Time),
                DataType::Money | DataType::Number => cell.parse_number(self.shop.currency).map(FieldValue::Number),
                DataType::Id | DataType::Label | DataType::Flag => {
                    Ok(cell.to_text().map_or(FieldValue::Null, FieldValue::Text))
                }
            })?;
            Ok((column, value))
        };
        self.columns.iter().filter(|column| column.visibility == Visibility::Optional).map(parse_field).collect()
    }
}
