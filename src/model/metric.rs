//! Metrics: the named figures of a report, each a formula over measures.

use rust_decimal::Decimal;

use super::column::{order_items, orders, products};
use super::expr::{DAYS_TO_SHIP, Expr, LINE_AMOUNT};
use super::measure::{
    Aggregation, ChannelScope, FIRST_DAY_MEASURE, LAST_DAY_MEASURE, Measure, ORDER_COUNT_MEASURE, REVENUE_MEASURE,
    StatusFilter,
};
use crate::config::MetricUnit::{self, Date, Money, Number, Percent};
use crate::types::capability::Capabilities;
use crate::types::money::Fixed;

/// A number computed from one group's measures. An operation on a null gives null, as does a division by zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Measure(Measure),
    Add(&'static Self, &'static Self),
    Subtract(&'static Self, &'static Self),
    Divide(&'static Self, &'static Self),
    /// The first as a percentage of the second.
    Percentage(&'static Self, &'static Self),
    /// `value`, but null if `evidence` is zero while `candidates` is not: the figure cannot be known, and is not 0.
    RequireEvidence {
        value: &'static Self,
        evidence: &'static Self,
        candidates: &'static Self,
    },
    /// The first, but null unless the second is zero.
    NullIfAny(&'static Self, &'static Self),
}

/// How a row's figure depends on the other rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    /// The row's value as a percentage of the total's.
    ShareOfTotal,
    /// The sum of the values of this row and those before it.
    RunningTotal,
}

/// A named figure, built in or declared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Metric {
    pub name: &'static str,
    pub unit: MetricUnit,
    pub formula: &'static Formula,
    /// What `describe_schema` says of it. It is empty where the name says everything.
    pub description: &'static str,
    pub window: Option<Window>,
    /// Another metric that is always shown with it.
    pub companion: Option<&'static str>,
    /// A count, and the words that follow it in a note where it is not zero in the totals.
    pub caveat: Option<(&'static Formula, &'static str)>,
}

const fn build_sum(input: &'static Expr) -> Formula {
    Formula::Measure(Measure::new(Aggregation::Sum(input)))
}

const fn build_count(statuses: StatusFilter) -> Formula {
    Formula::Measure(ORDER_COUNT_MEASURE.with_statuses(statuses))
}

/// Counts only the orders of the channels whose exports record `capability`.
const fn build_recorded_count(statuses: StatusFilter, capability: Capabilities) -> Formula {
    Formula::Measure(ORDER_COUNT_MEASURE.with_statuses(statuses).with_channels(ChannelScope::Recording(capability)))
}

/// Builds the formula `$value`, which is null if none of the orders with `$statuses` comes from a channel that records it.
macro_rules! require_recorded {
    ($value:expr, $statuses:ident, $capability:ident) => {
        Formula::RequireEvidence {
            value: &$value,
            evidence: &build_recorded_count(StatusFilter::$statuses, Capabilities::$capability),
            candidates: &build_count(StatusFilter::$statuses),
        }
    };
}

const ORDER_COUNT: Formula = build_count(StatusFilter::Counted);
/// The rows of an export without order numbers, each of which is stored as an order.
const UNNUMBERED_COUNT: Formula =
    Formula::Measure(ORDER_COUNT_MEASURE.with_channels(ChannelScope::Lacking(Capabilities::ORDER_IDS)));
const KNOWN_ORDER_COUNT: Formula = Formula::NullIfAny(&ORDER_COUNT, &UNNUMBERED_COUNT);
const REVENUE: Formula = Formula::Measure(REVENUE_MEASURE);
const UNITS: Formula = build_sum(&Expr::Column(order_items::QUANTITY));
const CANCELLED: Formula = build_recorded_count(StatusFilter::Cancelled, Capabilities::CANCELLATIONS);
const RETURNED: Formula = build_recorded_count(StatusFilter::Returned, Capabilities::RETURNS);
const NOT_CANCELLED: Formula = Formula::Subtract(
    &build_recorded_count(StatusFilter::Placed, Capabilities::RETURNS),
    &build_recorded_count(StatusFilter::Cancelled, Capabilities::RETURNS),
);
const UNCLASSIFIED: Formula = build_count(StatusFilter::Unclassified);
const REFUNDED: Expr = Expr::Column(orders::REFUNDED);
const DISCOUNTS: Formula = require_recorded!(build_sum(&Expr::Column(order_items::DISCOUNT)), Counted, DISCOUNTS);
const DISCOUNTABLE_SALES: Formula = Formula::Add(
    &Formula::Measure(REVENUE_MEASURE.with_channels(ChannelScope::Recording(Capabilities::DISCOUNTS))),
    &DISCOUNTS,
);
const REFUNDS: Formula =
    Formula::Measure(Measure::new(Aggregation::Sum(&REFUNDED)).with_statuses(StatusFilter::CountedOrReturned));
const SEPARATELY_REFUNDED: Measure =
    Measure::new(Aggregation::Sum(&REFUNDED)).with_channels(ChannelScope::Lacking(Capabilities::REFUNDS_IN_ORDERS));
/// The refunds that are stored as returned orders, while the orders that they refund are counted.
const SEPARATE_REFUNDS: Formula = Formula::Subtract(
    &Formula::Measure(SEPARATELY_REFUNDED.with_statuses(StatusFilter::CountedOrReturned)),
    &Formula::Measure(SEPARATELY_REFUNDED),
);
const COUNTED_REFUNDS: Formula =
    Formula::Add(&require_recorded!(build_sum(&REFUNDED), Counted, REFUNDS), &SEPARATE_REFUNDS);
const GROSS_SALES: Formula = Formula::Add(&REVENUE, &DISCOUNTS);

const GUEST_CAVEAT: (&Formula, &str) = (
    &Formula::Subtract(&ORDER_COUNT, &Formula::Measure(Measure::new(Aggregation::Sum(&HAS_CUSTOMER)).to_advisory())),
    "of the orders are guests', who are not counted as customers.",
);
const HAS_CUSTOMER: Expr = Expr::IsPresent(&Expr::Column(orders::CUSTOMER_ID));

const LINE_COUNT: Formula = build_sum(&Expr::IsPresent(&LINE_AMOUNT));
const LINE_TAX: Expr = Expr::Column(order_items::TAX);
const TAXED_LINE_COUNT: Formula = build_sum(&Expr::IsPresent(&LINE_TAX));
const TAX: Formula =
    Formula::RequireEvidence { value: &build_sum(&LINE_TAX), evidence: &TAXED_LINE_COUNT, candidates: &LINE_COUNT };
const TAX_CAVEAT: (&Formula, &str) = (
    &Formula::Subtract(&LINE_COUNT, &TAXED_LINE_COUNT),
    "of the lines have no tax on record, so none is counted for them.",
);

const TOTAL: Expr = Expr::Column(orders::TOTAL);
const TOTAL_COUNT: Formula = build_sum(&Expr::IsPresent(&TOTAL));

const UNIT_COST: Expr = Expr::Coalesce(&Expr::Column(order_items::COST), &Expr::Column(products::COST));
const HAS_COST: Expr = Expr::IsPresent(&UNIT_COST);
const AMOUNT_EX_TAX: Expr = Expr::Subtract(&LINE_AMOUNT, &Expr::Coalesce(&LINE_TAX, &Expr::Constant(Fixed::ZERO)));
const LINE_PROFIT: Expr =
    Expr::Subtract(&AMOUNT_EX_TAX, &Expr::Multiply(&Expr::Column(order_items::QUANTITY), &UNIT_COST));
const GROSS_PROFIT: Formula = Formula::RequireEvidence {
    value: &build_sum(&LINE_PROFIT),
    evidence: &build_sum(&HAS_COST),
    candidates: &ORDER_COUNT,
};

/// The number of counted orders. Every sales summary has it, as it has the next two.
pub const ORDERS_METRIC: Metric = Metric::new("orders", Number, &KNOWN_ORDER_COUNT);
pub const REVENUE_METRIC: Metric = Metric::new("revenue", Money, &REVENUE)
    .with_description("Sum of line values of the orders that the basis counts. Shipping and test orders are not in it, and refunds are not deducted");
pub const AVERAGE_ORDER_VALUE_METRIC: Metric =
    Metric::new("average_order_value", Money, &Formula::Divide(&REVENUE, &KNOWN_ORDER_COUNT))
        .with_description("revenue ÷ the orders counted in it");
pub const CUSTOMERS_METRIC: Metric = Metric::new(
    "customers",
    Number,
    &require_recorded!(Formula::Measure(Measure::new(Aggregation::CountCustomers)), Counted, CUSTOMERS),
)
.with_caveat(GUEST_CAVEAT);
/// The orders behind a rate of statuses, which `top_products` shows with it.
pub const PLACED_ORDERS_METRIC: Metric = Metric::new("placed_orders", Number, &build_count(StatusFilter::Placed));
/// What `top_products` calls `units`.
pub const QUANTITY_METRIC: Metric = Metric::new("quantity", Number, &UNITS);

/// The built-in metrics. A new one needs only an entry here.
pub const BUILT_IN_METRICS: &[Metric] = &[
    ORDERS_METRIC,
    REVENUE_METRIC,
    AVERAGE_ORDER_VALUE_METRIC,
    Metric::new("units", Number, &UNITS),
    CUSTOMERS_METRIC,
    Metric::new("new_customers", Number, &require_recorded!(Formula::Measure(Measure::new(Aggregation::CountNewCustomers)), Counted, CUSTOMERS))
        .with_description("Customers whose first counted order lies in the period or time bucket")
        .with_caveat(GUEST_CAVEAT),
    Metric::new("shipping_fees", Money, &require_recorded!(build_sum(&Expr::Column(orders::SHIPPING_FEE)), Counted, SHIPPING)),
    Metric::new("refunds", Money, &require_recorded!(REFUNDS, CountedOrReturned, REFUNDS))
        .with_description("All money refunded on the period's counted and returned orders")
        .with_caveat((
            &Formula::Measure(
                Measure::new(Aggregation::Sum(&Expr::Subtract(&Expr::Constant(Fixed::ONE), &Expr::IsPresent(&REFUNDED))))
                    .with_statuses(StatusFilter::Returned)
                    .to_advisory(),
            ),
            "of the returned orders have no amount in orders.refunded, so refunds may be too low.",
        )),
    Metric::new(
        "cancellation_rate",
        Percent,
        &Formula::RequireEvidence { value: &Formula::Percentage(&CANCELLED, &build_recorded_count(StatusFilter::Placed, Capabilities::CANCELLATIONS)), evidence: &CANCELLED, candidates: &UNCLASSIFIED },
    )
    .with_description("cancelled ÷ all orders placed")
    .with_caveat((&UNCLASSIFIED, "of the orders have a status in no list. If none has one in shop.cancelled_statuses, cancellation_rate is null.")),
    Metric::new(
        "return_rate",
        Percent,
        &Formula::RequireEvidence {
            value: &Formula::Percentage(&RETURNED, &NOT_CANCELLED),
            evidence: &RETURNED,
            candidates: &UNCLASSIFIED,
        },
    )
    .with_description("returned ÷ orders not cancelled")
    .with_caveat((&UNCLASSIFIED, "of the orders have a status in no list. If none has one in shop.returned_statuses, return_rate is null.")),
    Metric::new("share", Percent, &REVENUE).with_window(Window::ShareOfTotal).with_description("Of total revenue"),
    Metric::new("cumulative_revenue", Money, &REVENUE).with_window(Window::RunningTotal),
    Metric::new("median_order_value", Money, &Formula::NullIfAny(&Formula::Measure(Measure::new(Aggregation::MedianOfOrders(&LINE_AMOUNT))), &UNNUMBERED_COUNT)),
    Metric::new("discounts", Money, &DISCOUNTS),
    Metric::new("gross_sales", Money, &GROSS_SALES).with_description("revenue + discounts"),
    Metric::new("discount_rate", Percent, &Formula::Percentage(&DISCOUNTS, &DISCOUNTABLE_SALES)).with_description("Of gross_sales"),
    Metric::new("tax", Money, &TAX).with_description("Contained in revenue").with_caveat(TAX_CAVEAT),
    Metric::new("revenue_ex_tax", Money, &Formula::Subtract(&REVENUE, &TAX)).with_caveat(TAX_CAVEAT),
    Metric::new("net_revenue", Money, &Formula::Subtract(&REVENUE, &COUNTED_REFUNDS))
        .with_description("revenue − the refunds of counted orders"),
    Metric::new("total_charged", Money, &Formula::RequireEvidence { value: &build_sum(&TOTAL), evidence: &TOTAL_COUNT, candidates: &ORDER_COUNT })
        .with_description("Sum of orders.total, what the customers were charged")
        .with_caveat((&Formula::Subtract(&ORDER_COUNT, &TOTAL_COUNT), "of the orders have no orders.total, and are not in total_charged.")),
    Metric::new("gross_profit", Money, &GROSS_PROFIT)
        .with_description("粗利: revenue less tax, where known, less cost, over the lines that have a cost")
        .with_companion("revenue_without_cost"),
    Metric::new("gross_margin", Percent, &Formula::Percentage(&GROSS_PROFIT, &build_sum(&Expr::Multiply(&HAS_COST, &AMOUNT_EX_TAX))))
        .with_description("gross_profit ÷ the revenue less tax of the lines that have a cost")
        .with_companion("revenue_without_cost"),
    Metric::new("revenue_without_cost", Money, &Formula::Subtract(&REVENUE, &build_sum(&Expr::Multiply(&HAS_COST, &LINE_AMOUNT))))
        .with_description("Revenue of the lines that have no cost, which gross_profit leaves out"),
    Metric::new("days_to_ship", Number, &Formula::Divide(&build_sum(&DAYS_TO_SHIP), &build_sum(&Expr::IsPresent(&DAYS_TO_SHIP))))
        .with_description("Mean calendar days from ordered_at to shipped_at, over the orders that have shipped"),
    Metric::new("first_order_date", Date, &Formula::Measure(FIRST_DAY_MEASURE)),
    Metric::new("last_order_date", Date, &Formula::Measure(LAST_DAY_MEASURE)),
];

impl Metric {
    pub(super) const fn new(name: &'static str, unit: MetricUnit, formula: &'static Formula) -> Self {
        Self { name, unit, formula, description: "", window: None, companion: None, caveat: None }
    }

    pub(super) const fn with_description(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    const fn with_window(self, window: Window) -> Self {
        Self { window: Some(window), ..self }
    }

    const fn with_companion(self, name: &'static str) -> Self {
        Self { companion: Some(name), ..self }
    }

    const fn with_caveat(self, caveat: (&'static Formula, &'static str)) -> Self {
        Self { caveat: Some(caveat), ..self }
    }
}

impl Formula {
    /// Returns every measure that the formula reads.
    pub fn list_measures(&self) -> Vec<Measure> {
        let operands = match *self {
            Self::Measure(measure) => return vec![measure],
            Self::Add(a, b)
            | Self::Subtract(a, b)
            | Self::Divide(a, b)
            | Self::Percentage(a, b)
            | Self::NullIfAny(a, b) => vec![a, b],
            Self::RequireEvidence { value, evidence, candidates } => vec![value, evidence, candidates],
        };
        operands.into_iter().flat_map(Self::list_measures).collect()
    }

    /// Computes the formula, without rounding, from the group whose measures `get_value` gives.
    pub fn evaluate(&self, get_value: &impl Fn(&Measure) -> Option<Fixed>) -> Option<Decimal> {
        match *self {
            Self::Measure(ref measure) => get_value(measure).map(Fixed::to_decimal),
            Self::Add(a, b) => a.evaluate(get_value)?.checked_add(b.evaluate(get_value)?),
            Self::Subtract(a, b) => a.evaluate(get_value)?.checked_sub(b.evaluate(get_value)?),
            Self::Divide(a, b) => a.evaluate(get_value)?.checked_div(b.evaluate(get_value)?),
            Self::Percentage(a, b) => Self::Divide(a, b).evaluate(get_value)?.checked_mul(Decimal::ONE_HUNDRED),
            Self::NullIfAny(value, count) => count.evaluate(get_value)?.is_zero().then(|| value.evaluate(get_value))?,
            Self::RequireEvidence { value, evidence, candidates } => {
                let is_unknown = evidence.evaluate(get_value)?.is_zero() && !candidates.evaluate(get_value)?.is_zero();
                value.evaluate(get_value).filter(|_| !is_unknown)
            }
        }
    }
}
