//! Dimensions: what reports group and filter by.

use super::available_columns::AvailableColumns;
use super::column::{Column, customers, order_items, orders, products};
use super::expr::{DAYS_TO_SHIP, Expr, ORDER_AMOUNT};
use crate::types::calendar::CalendarUnit;
use crate::types::money::Fixed;

/// Which spellings of a label are one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collation {
    Exact,
    /// Ignores case, width and surrounding spaces.
    Folded,
    /// As `Folded`, and shown in lower case.
    Lowercase,
    /// As `Folded`, and also ignores the suffixes 都, 府 and 県.
    Prefecture,
}

/// Text from the first of `columns` that is not blank. They are all order-level or all line-level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelSource {
    pub columns: &'static [Column],
    pub collation: Collation,
}

/// A part of the time in the query's date column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DatePart {
    /// Monday is 0.
    Weekday,
    /// It is null for a value that has only a date.
    Hour,
    DayOfMonth,
}

/// The value of a dimension for one order or line. Results give it as a `GroupKey`, an integer.
///
/// A customer's orders are ordered by `ordered_at`, then by the length of `order_id`, then by its bytes. Guests have
/// null for all that depends on that order, apart from `CustomerType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyExpr {
    /// The index of the query's range that holds the order.
    RangeIndex,
    /// The label's group code in the session's dictionary for that source.
    Label(LabelSource),
    /// The number, in ten-thousandths.
    Number(&'static Expr),
    /// The number rounded down to a multiple of the width, in ten-thousandths.
    Band(&'static Expr, Fixed),
    DatePart(DatePart),
    /// One more than the number of the customer's earlier counted orders.
    OrderSequence,
    /// 0 for a guest, 1 where `OrderSequence` is 1, and otherwise 2.
    CustomerType,
    /// The `CalendarUnit::Month` number of the customer's first counted order.
    Cohort,
    /// The `CalendarUnit::Month` number of `ordered_at`, less `Cohort`.
    MonthsSinceFirst,
    /// An order-level label of the customer's first counted order, coded as `Label` codes it.
    FirstOrderLabel(LabelSource),
}

/// How a dimension gets its `KeyExpr`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DimensionSource {
    /// A calendar unit, given the month in which the fiscal year starts. The report cuts its period into ranges.
    TimeBucket(TimeBucket),
    /// Bands of the width that the call gives.
    Bands(&'static Expr),
    Key(KeyExpr),
    /// It can be filtered on, but not grouped by.
    FilterOnly(KeyExpr),
}

/// A calendar unit, of which the fiscal ones depend on `shop.fiscal_year_start`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeBucket {
    Calendar(CalendarUnit),
    FiscalQuarter,
    FiscalYear,
}

/// A named grouping or filter field, built in or declared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension {
    pub name: &'static str,
    pub source: DimensionSource,
    /// What `describe_schema` says of it. It is empty where the name says everything.
    pub description: &'static str,
    /// The note that a report grouped by it gets, if not empty.
    pub note: &'static str,
}

/// The labels that `describe_schema` lists. Free SQL shows each of their values as it is listed.
pub const LISTED_LABELS: [LabelSource; 3] = [STATUS, CHANNEL, CATEGORY];

pub const CHANNEL: LabelSource = build_folded(&[orders::CHANNEL]);
pub const CATEGORY: LabelSource = build_folded(&[products::CATEGORY]);
pub const PRODUCT_NAME: LabelSource = build_folded(&[products::PRODUCT_NAME]);
pub const STATUS: LabelSource = LabelSource { columns: &[orders::STATUS], collation: Collation::Lowercase };
pub const CUSTOMER: LabelSource = LabelSource { columns: &[orders::CUSTOMER_ID], collation: Collation::Exact };
pub const PRODUCT: LabelSource = LabelSource { columns: &[order_items::PRODUCT_ID], collation: Collation::Exact };
pub const PREFECTURE: LabelSource =
    LabelSource { columns: &[orders::PREFECTURE, customers::PREFECTURE], collation: Collation::Prefecture };

/// The built-in dimensions. A new one needs only an entry here.
pub const BUILT_IN_DIMENSIONS: &[Dimension] = &[
    Dimension::from_unit("day", CalendarUnit::Day),
    Dimension::from_unit("week", CalendarUnit::Week).with_description("Runs from Monday and is labelled by that date"),
    Dimension::from_unit("month", CalendarUnit::Month),
    Dimension::from_unit("quarter", CalendarUnit::Quarter),
    Dimension::from_unit("year", CalendarUnit::Year),
    Dimension::new("fiscal_quarter", DimensionSource::TimeBucket(TimeBucket::FiscalQuarter)),
    Dimension::new("fiscal_year", DimensionSource::TimeBucket(TimeBucket::FiscalYear)),
    Dimension::from_key("weekday", KeyExpr::DatePart(DatePart::Weekday)),
    Dimension::from_key("hour", KeyExpr::DatePart(DatePart::Hour)),
    Dimension::from_key("day_of_month", KeyExpr::DatePart(DatePart::DayOfMonth)),
    Dimension::from_label("channel", CHANNEL),
    Dimension::from_label("category", CATEGORY),
    Dimension::from_label("product", PRODUCT).with_description("The product_id"),
    Dimension::from_label("prefecture", PREFECTURE).with_description("The order's own, else its customer's"),
    Dimension::from_label("status", STATUS).with_note(
        "Each status shows its orders' value under revenue; totals keeps to the statuses counted as revenue.",
    ),
    Dimension::from_label("customer", CUSTOMER).with_note("A null customer stands for all guests."),
    Dimension::from_key("customer_type", KeyExpr::CustomerType)
        .with_description("A customer's first counted order is new and every later one returning; otherwise guest"),
    Dimension::from_key("cohort", KeyExpr::Cohort)
        .with_description("The month of the customer's first counted order")
        .with_note("A null cohort holds guests, and customers who have no revenue order."),
    Dimension::from_key("order_sequence", KeyExpr::OrderSequence)
        .with_description("1 for a customer's first counted order, 2 for the second; null for guests"),
    Dimension::from_key("months_since_first", KeyExpr::MonthsSinceFirst)
        .with_description("Calendar months since the customer's first counted order, from 0"),
    Dimension::from_key("first_channel", KeyExpr::FirstOrderLabel(CHANNEL))
        .with_description("The channel of the customer's first counted order"),
    Dimension::new("order_value_band", DimensionSource::Bands(&ORDER_AMOUNT))
        .with_description("The whole order's value, rounded down to a multiple of band_width"),
    Dimension::from_label("payment_method", build_folded(&[orders::PAYMENT_METHOD])),
    Dimension::from_label("coupon_code", build_folded(&[orders::COUPON_CODE])),
    Dimension::from_label("country", build_folded(&[orders::COUNTRY])),
    Dimension::from_label("brand", build_folded(&[products::BRAND])),
    Dimension::from_key("tax_rate", KeyExpr::Number(&Expr::Column(order_items::TAX_RATE))),
    Dimension::from_key("shipping_days", KeyExpr::Number(&DAYS_TO_SHIP))
        .with_description("Calendar days from order to shipment; null until it ships"),
    Dimension::new("product_name", DimensionSource::FilterOnly(KeyExpr::Label(PRODUCT_NAME))),
    Dimension::new("order_amount", DimensionSource::FilterOnly(KeyExpr::Number(&ORDER_AMOUNT)))
        .with_description("The whole order's value"),
];

pub(super) const fn build_folded(columns: &'static [Column]) -> LabelSource {
    LabelSource { columns, collation: Collation::Folded }
}

impl Dimension {
    const fn new(name: &'static str, source: DimensionSource) -> Self {
        Self { name, source, description: "", note: "" }
    }

    const fn from_unit(name: &'static str, unit: CalendarUnit) -> Self {
        Self::new(name, DimensionSource::TimeBucket(TimeBucket::Calendar(unit)))
    }

    pub(super) const fn from_key(name: &'static str, key: KeyExpr) -> Self {
        Self::new(name, DimensionSource::Key(key))
    }

    const fn from_label(name: &'static str, source: LabelSource) -> Self {
        Self::from_key(name, KeyExpr::Label(source))
    }

    pub(super) const fn with_description(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    const fn with_note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    pub fn is_groupable(&self) -> bool {
        !matches!(self.source, DimensionSource::FilterOnly(_))
    }

    pub fn is_filterable(&self) -> bool {
        !matches!(self.source, DimensionSource::TimeBucket(_))
    }

    /// Returns what an executor groups or filters by. Only bands use `band_width`.
    pub fn to_key(self, band_width: Fixed) -> KeyExpr {
        match self.source {
            DimensionSource::TimeBucket(_) => KeyExpr::RangeIndex,
            DimensionSource::Bands(input) => KeyExpr::Band(input, band_width),
            DimensionSource::Key(key) | DimensionSource::FilterOnly(key) => key,
        }
    }

    /// Returns its calendar unit, if it is a time bucket.
    pub fn get_unit(&self, fiscal_year_start: u8) -> Option<CalendarUnit> {
        match self.source {
            DimensionSource::TimeBucket(TimeBucket::Calendar(unit)) => Some(unit),
            DimensionSource::TimeBucket(TimeBucket::FiscalQuarter) => {
                Some(CalendarUnit::FiscalQuarter(fiscal_year_start))
            }
            DimensionSource::TimeBucket(TimeBucket::FiscalYear) => Some(CalendarUnit::FiscalYear(fiscal_year_start)),
            _ => None,
        }
    }
}

impl KeyExpr {
    /// Returns every column that it reads, apart from the query's date column.
    pub fn list_columns(&self) -> Vec<Column> {
        match self {
            Self::RangeIndex | Self::DatePart(_) => Vec::new(),
            Self::Label(source) => source.columns.to_vec(),
            Self::Number(input) | Self::Band(input, _) => input.list_columns(),
            Self::OrderSequence | Self::CustomerType | Self::Cohort | Self::MonthsSinceFirst => {
                vec![orders::CUSTOMER_ID]
            }
            Self::FirstOrderLabel(source) => [source.columns, &[orders::CUSTOMER_ID]].concat(),
        }
    }

    /// Returns the source whose dictionary decodes it, if it is a label.
    pub fn get_label_source(&self) -> Option<LabelSource> {
        if let Self::Label(source) | Self::FirstOrderLabel(source) = *self { Some(source) } else { None }
    }

    /// Returns whether it has a value for each line, and so splits orders.
    pub fn is_line_level(&self) -> bool {
        match self {
            Self::Label(source) => source.columns.iter().any(|column| column.is_line_level()),
            Self::Number(input) | Self::Band(input, _) => input.is_line_level(),
            _ => false,
        }
    }

    /// Returns whether it follows from the query's date column alone.
    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::RangeIndex | Self::DatePart(_))
    }

    /// Returns whether it depends on the customer's other orders.
    pub fn needs_history(&self) -> bool {
        matches!(
            self,
            Self::OrderSequence | Self::CustomerType | Self::Cohort | Self::MonthsSinceFirst | Self::FirstOrderLabel(_)
        )
    }

    /// Returns a column that it needs and the source lacks.
    pub fn find_missing_column(&self, available: &AvailableColumns) -> Option<Column> {
        match self {
            Self::Label(source) if source.columns.iter().any(|&column| available.is_queryable(column)) => None,
            _ => self.list_columns().into_iter().find(|&column| !available.is_queryable(column)),
        }
    }
}
