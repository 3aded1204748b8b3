//! The value of each dimension for one order or line.

use jiff::ToSpan;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::{Line, Order, ReferenceShop, parse_number};

pub const TIME_BUCKETS: [&str; 7] = ["day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year"];
pub const DATE_PARTS: [&str; 3] = ["weekday", "hour", "day_of_month"];
pub const FILTER_ONLY_FIELDS: [&str; 2] = ["product_name", "order_amount"];
const COMPUTED_DIMENSIONS: [&str; 8] = [
    "prefecture",
    "customer_type",
    "cohort",
    "order_sequence",
    "months_since_first",
    "first_channel",
    "order_value_band",
    "order_amount",
];
const COLUMN_DIMENSIONS: [(&str, &str); 11] = [
    ("channel", "orders.channel"),
    ("status", "orders.status"),
    ("customer", "orders.customer_id"),
    ("payment_method", "orders.payment_method"),
    ("coupon_code", "orders.coupon_code"),
    ("country", "orders.country"),
    ("product", "order_items.product_id"),
    ("tax_rate", "order_items.tax_rate"),
    ("category", "products.category"),
    ("brand", "products.brand"),
    ("product_name", "products.product_name"),
];

/// A dimension's value in the form that decides equality. Null sorts last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Number(Decimal),
    Text(String),
    Null,
}

impl Key {
    pub fn from_json(dimension: &str, value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::String(text) if dimension == "prefecture" && text.chars().count() > 2 => {
                Self::Text(fold_text(text.strip_suffix(['都', '府', '県']).unwrap_or(text)))
            }
            Value::String(text) => Self::Text(fold_text(text)),
            number => Self::Number(number.to_string().parse().unwrap()),
        }
    }
}

pub fn fold_text(text: &str) -> String {
    text.trim().nfkc().collect::<String>().to_lowercase()
}

pub fn convert_to_json(number: Option<Decimal>) -> Value {
    number.map_or(Value::Null, |number| number.normalize().to_string().parse().unwrap())
}

pub fn is_line_column(column: &str) -> bool {
    column.starts_with("order_items.") || column.starts_with("products.")
}

pub fn is_temporal(dimension: &str) -> bool {
    TIME_BUCKETS.contains(&dimension) || DATE_PARTS.contains(&dimension)
}

pub fn get_date_field(args: &Value) -> &str {
    args["date_field"].as_str().unwrap_or("ordered_at")
}

/// Returns `None` if `dimension` is not a time bucket. The fiscal year starts in April.
pub fn format_bucket(dimension: &str, day: Date) -> Option<String> {
    let get_fiscal_month = || day.first_of_month() - 3.months();
    Some(match dimension {
        "day" => day.to_string(),
        "week" => (day - i64::from(day.weekday().to_monday_zero_offset()).days()).to_string(),
        "month" => day.strftime("%Y-%m").to_string(),
        "quarter" => format!("{}-Q{}", day.year(), (day.month() + 2) / 3),
        "year" => day.year().to_string(),
        "fiscal_quarter" => format!("FY{}-Q{}", get_fiscal_month().year(), (get_fiscal_month().month() + 2) / 3),
        "fiscal_year" => format!("FY{}", get_fiscal_month().year()),
        _ => return None,
    })
}

impl ReferenceShop {
    /// Returns every available grouping and filter field.
    pub fn list_dimensions(&self) -> Vec<String> {
        let stored = COLUMN_DIMENSIONS.into_iter().filter(|(_, column)| self.has_column(column)).map(|(name, _)| name);
        let declared = self.declarations.dimensions.iter().map(|(name, _)| name.as_str());
        stored
            .chain(self.has_column("orders.shipped_at").then_some("shipping_days"))
            .chain(TIME_BUCKETS)
            .chain(DATE_PARTS)
            .chain(COMPUTED_DIMENSIONS)
            .chain(declared)
            .map(String::from)
            .collect()
    }

    pub fn find_dimension_column(&self, dimension: &str) -> Option<&'static str> {
        let declared = self.declarations.dimensions.iter().map(|(name, column)| (name.as_str(), *column));
        declared.chain(COLUMN_DIMENSIONS).find(|(name, _)| *name == dimension).map(|(_, column)| column)
    }

    pub fn is_line_dimension(&self, dimension: &str) -> bool {
        self.find_dimension_column(dimension).is_some_and(is_line_column)
    }

    /// A column of the operator's own is numeric only if a metric aggregates it.
    pub fn is_numeric_dimension(&self, dimension: &str) -> bool {
        match self.find_dimension_column(dimension) {
            Some("order_items.tax_rate" | "orders.shipping_fee") => true,
            Some(column) => self.declarations.metrics.iter().any(|metric| metric.operands[0] == column),
            None => [
                "hour",
                "day_of_month",
                "order_sequence",
                "months_since_first",
                "order_value_band",
                "order_amount",
                "shipping_days",
            ]
            .contains(&dimension),
        }
    }

    /// Returns the customer's counted orders on the basis in `args`, oldest first.
    pub(super) fn iter_history<'a>(
        &'a self,
        args: &Value,
        order: &'a Order,
    ) -> impl Iterator<Item = &'a Order> + use<'a> {
        order.histories[usize::from(args["basis"] == "ordered")].iter().map(|&index| &self.orders[index])
    }

    /// Returns the value of `dimension`, with labels spelled as they are stored.
    pub fn evaluate_dimension(&self, dimension: &str, args: &Value, order: &Order, line: Option<&Line>) -> Value {
        if let Some(column) = self.find_dimension_column(dimension) {
            let row = if is_line_column(column) { line.map(|line| &line.row) } else { Some(&order.row) };
            return match self.is_numeric_dimension(dimension) {
                true => convert_to_json(row.and_then(|row| parse_number(row, column))),
                false => json!(row.and_then(|row| row.get(column))),
            };
        }
        let time = order.times.get(get_date_field(args));
        let first_order = self.iter_history(args, order).next();
        let count_months =
            |order: &Order| order.get_sort_key().0.year() * 12 + i16::from(order.get_sort_key().0.month());
        let find_sequence = || {
            let earlier = self.iter_history(args, order).filter(|other| other.get_sort_key() < order.get_sort_key());
            order.row.get("orders.customer_id").map(|_| earlier.count() + 1)
        };
        match dimension {
            "weekday" => json!(time.map(|(time, _)| time.strftime("%A").to_string())),
            "hour" => json!(time.filter(|(_, has_time_of_day)| *has_time_of_day).map(|(time, _)| time.hour())),
            "day_of_month" => json!(time.map(|(time, _)| time.day())),
            "prefecture" => json!(order.row.get("orders.prefecture").or(order.row.get("customers.prefecture"))),
            "customer_type" => {
                json!(find_sequence().map_or("guest", |sequence| if sequence == 1 { "new" } else { "returning" }))
            }
            "order_sequence" => json!(find_sequence()),
            "cohort" => json!(first_order.and_then(|first| format_bucket("month", first.get_date("ordered_at")?))),
            "months_since_first" => json!(first_order.map(|first| count_months(order) - count_months(first))),
            "first_channel" => json!(first_order.and_then(|first| first.row.get("orders.channel"))),
            "order_amount" => convert_to_json(Some(order.sum_amounts())),
            "shipping_days" => {
                json!(
                    order
                        .get_date("shipped_at")
                        .zip(order.get_date("ordered_at"))
                        .map(|(end, start)| (end - start).get_days())
                )
            }
            "order_value_band" => {
                let width: Decimal = args["band_width"].to_string().parse().unwrap();
                convert_to_json(Some((order.sum_amounts() / width).floor() * width))
            }
            bucket => json!(time.map(|(time, _)| format_bucket(bucket, time.date()).unwrap())),
        }
    }
}
