//! The `get_order` tool: one order with its lines and its masked customer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::ReportContext;
use crate::error::Result;
use crate::model::column::{DataType, order_items, orders, products};
use crate::query::order::{CustomerDetail, FieldValue, LineDetail, OptionalFields};
use crate::types::money::{Currency, Fixed};

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    order_id: String,
}

/// An `OrderFields` object with the order's optional and declared columns added.
#[derive(Serialize)]
#[serde(transparent)]
pub struct OrderResult(Value);

#[derive(Serialize)]
struct OrderFields {
    order_id: String,
    ordered_at: String,
    channel: Option<String>,
    status: Option<String>,
    prefecture: Option<String>,
    is_test: bool,
    currency: &'static str,
    merchandise_amount: Value,
    shipping_fee: Option<Value>,
    total: Value,
    refunded: Option<Value>,
    customer: Option<Value>,
    lines: Vec<Value>,
    truncated: bool,
}

pub fn get_order(context: &ReportContext, arguments: Arguments) -> Result<OrderResult> {
    let (order, currency) =
        (context.backend.fetch_order(&arguments.order_id, context.query_context)?, context.model.shop.currency);
    let fields = OrderFields {
        order_id: order.id,
        ordered_at: order.ordered_at.to_string(),
        channel: order.channel,
        status: order.status,
        prefecture: order.prefecture,
        is_test: order.is_test,
        currency: currency.code(),
        merchandise_amount: currency.format_amount(order.amount),
        shipping_fee: order.shipping_fee.map(|fee| currency.format_amount(fee)),
        total: currency.format_amount(order.amount + order.shipping_fee.unwrap_or_default()),
        refunded: order.refunded.map(|refunded| currency.format_amount(refunded)),
        customer: order.customer.map(|customer| format_customer(customer, currency)),
        lines: order.lines.into_iter().map(|line| format_line(line, currency)).collect(),
        truncated: false,
    };
    Ok(OrderResult(add_optional_fields(json!(fields), order.optional_fields, currency)))
}

fn format_line(line: LineDetail, currency: Currency) -> Value {
    let fields = json!({
        "product_id": line.product_id,
        "product_name": line.product_name,
        "category": line.category,
        "quantity": line.quantity.to_json(),
        "unit_price": line.unit_price.map(Fixed::to_json),
        "amount": currency.format_amount(line.amount),
    });
    add_optional_fields(fields, line.optional_fields, currency)
}

fn format_customer(customer: CustomerDetail, currency: Currency) -> Value {
    let fields = json!({
        "customer_id": customer.customer_id,
        "name": customer.name,
        "email": customer.email,
        "phone": customer.phone,
        "prefecture": customer.prefecture,
    });
    add_optional_fields(fields, customer.optional_fields, currency)
}

/// Adds each field under its column's name, or under `table.column` if `object` already has that name.
fn add_optional_fields(mut object: Value, fields: OptionalFields, currency: Currency) -> Value {
    for (column, value) in fields {
        let name = match (column, object.get(column.name)) {
            (orders::TOTAL, _) => "total_charged".to_owned(),
            // A product's cost applies only where the line has none.
            (_, None) | (products::COST, Some(Value::Null)) => column.name.to_owned(),
            (products::COST, Some(_)) => continue,
            (_, Some(_)) => column.to_string(),
        };
        // A cost is that of one unit, so it stays exact, as `unit_price` does.
        let is_amount = column.data_type == DataType::Money && ![order_items::COST, products::COST].contains(&column);
        object[name] = match value {
            FieldValue::Null => Value::Null,
            FieldValue::Text(text) => text.into(),
            FieldValue::Number(amount) if is_amount => currency.format_amount(amount),
            FieldValue::Number(number) => number.to_json(),
            FieldValue::Time(time) => time.to_string().into(),
        };
    }
    object
}
