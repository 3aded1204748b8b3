//! The `describe_schema` tool: what the model needs to know about this shop before it asks anything else.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::context::ReportContext;
use super::report::availability::check_metric;
use super::table::ResultTable;
use crate::backend::QuerySession;
use crate::error::Result;
use crate::model::SemanticModel;
use crate::model::available_columns::AvailableColumns;
use crate::model::column::orders;
use crate::model::dimension::{CATEGORY, CHANNEL, Dimension, KeyExpr, STATUS};
use crate::model::measure::{FIRST_DAY_MEASURE, LAST_DAY_MEASURE, StatusFilter};
use crate::model::metric::Metric;
use crate::query::aggregate::{AggregateQuery, CountedStatuses};
use crate::query::scope::QueryScope;
use crate::query::sql::DialectName;
use crate::types::calendar::Day;
use crate::types::money::Fixed;
use crate::types::statuses::Basis;
use crate::types::table::Table;
use crate::types::time_range::TimeRange;

const MAX_LISTED_LABELS: usize = 100;
const ABSENT_TOPICS: &str = "Unless a declared column has them: traffic, conversion, advertising, stock, reviews, subscriptions, marketplace fees, payouts, points, delivery dates";
/// The terms that are neither a dimension nor a metric.
const GENERAL_DEFINITIONS: [(&str, &str); 8] = [
    ("repeat_rate", "F2転換率: customers with a second counted order ÷ customers with a first"),
    ("lifetime_value", "LTV: a group's revenue so far ÷ its customers"),
    ("rfm", "Scores 1 to 5 by the shop's own quintiles; segments by the recency score and the mean of the other two"),
    ("lift", "併売: how many times as often two products share an order as chance would have it"),
    ("abc_class", "A while the revenue share before the product is under 80%, B under 95%, else C"),
    ("unshipped", "As a status filter, the open statuses that precede shipment"),
    ("line_value", "amount where given, else quantity × unit_price"),
    (
        "basis",
        "completed counts orders in revenue_statuses; ordered (受注ベース) also those in open_statuses. With no status column every order counts",
    ),
];

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {}

#[derive(Serialize)]
pub struct SchemaDescription {
    today: String,
    timezone: String,
    currency: &'static str,
    fiscal_year_start: u8,
    date_from: Option<String>,
    date_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    tables: Vec<Value>,
    statuses: Vec<String>,
    basis: String,
    revenue_statuses: Vec<String>,
    open_statuses: Vec<String>,
    channels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channel_dates: Option<ResultTable>,
    categories: Vec<String>,
    groupings: Vec<&'static str>,
    metrics: Vec<&'static str>,
    /// What no tool can answer for this shop.
    not_in_data: Vec<&'static str>,
    definitions: Map<String, Value>,
    sql: Map<String, Value>,
    notes: Vec<String>,
}

pub fn describe_schema(context: &ReportContext, _: Arguments) -> Result<SchemaDescription> {
    let (model, shop, dialect) = (context.model, &context.model.shop, context.backend.get_dialect());
    let scope = QueryScope::from_dimensions([CHANNEL, CATEGORY].map(KeyExpr::Label).into());
    let mut session = context.backend.open_session(&scope, context.query_context)?;
    // A warehouse would scan its orders for these, and may bill for it.
    let channel_dates = (dialect == DialectName::Sqlite).then(|| fetch_channel_dates(&mut *session)).flatten();
    let (metadata, mut notes) = (session.get_metadata(), Vec::new());
    let available = &metadata.columns;
    if available.is_imported {
        notes.extend(context.backend.fetch_provenance(context.query_context)?.list_problems(context.now.day));
    }
    let mut list_labels = |source, plural| {
        let labels = session.get_dictionary(source).list_labels();
        if labels.len() > MAX_LISTED_LABELS {
            notes.push(format!("Only the first {MAX_LISTED_LABELS} of {} {plural} are listed.", labels.len()));
        }
        labels.into_iter().take(MAX_LISTED_LABELS).map(String::from).collect()
    };
    let dimensions = model
        .iter_dimensions()
        .filter(|dimension| dimension.to_key(Fixed::ONE).find_missing_column(available).is_none())
        .collect_vec();
    let metrics = model
        .iter_metrics()
        .filter(|metric| check_metric(available, metric, orders::ORDERED_AT, &[], &[]).is_ok())
        .collect_vec();
    let definitions = GENERAL_DEFINITIONS
        .into_iter()
        .chain(metrics.iter().map(|metric| (metric.name, metric.description)))
        .chain(dimensions.iter().map(|dimension| (dimension.name, dimension.description)))
        .filter(|(_, definition)| !definition.is_empty());
    Ok(SchemaDescription {
        today: context.now.day.to_string(),
        timezone: shop.timezone.name().to_owned(),
        currency: shop.currency.code(),
        fiscal_year_start: shop.fiscal_year_start,
        date_from: metadata.covered_days.map(|days| days.first.to_string()),
        date_to: metadata.covered_days.map(|days| days.last.to_string()),
        instructions: shop.instructions.clone(),
        tables: available.iter_tables().map(|table| describe_table(available, table)).collect(),
        statuses: list_labels(STATUS, "statuses"),
        basis: available.get_default_basis(shop).to_string(),
        revenue_statuses: shop.revenue_statuses.iter().map(String::from).collect(),
        open_statuses: shop.open_statuses.iter().map(String::from).collect(),
        channels: list_labels(CHANNEL, "channels"),
        channel_dates,
        categories: list_labels(CATEGORY, "categories"),
        groupings: dimensions
            .iter()
            .filter(|dimension| dimension.is_groupable())
            .map(|dimension| dimension.name)
            .collect(),
        metrics: metrics.iter().map(|metric| metric.name).collect(),
        not_in_data: list_absent_topics(model, &dimensions, &metrics),
        definitions: definitions.map(|(term, definition)| (term.to_owned(), definition.into())).collect(),
        sql: Map::from_iter([
            ("dialect".to_owned(), dialect.to_string().into()),
            ("traps".to_owned(), list_sql_pitfalls(dialect).into()),
        ]),
        notes,
    })
}

/// Returns the first and last date of each channel's orders, or `None` if a fault in the data hides them.
fn fetch_channel_dates(session: &mut dyn QuerySession) -> Option<ResultTable> {
    let query = AggregateQuery {
        dimensions: vec![KeyExpr::Label(CHANNEL)],
        measures: [FIRST_DAY_MEASURE, LAST_DAY_MEASURE]
            .map(|measure| measure.with_statuses(StatusFilter::Placed))
            .into(),
        filters: Vec::new(),
        ranges: vec![TimeRange::ALL],
        date_column: orders::ORDERED_AT,
        counted: CountedStatuses::All,
        basis: Basis::Ordered,
        skip_unreadable: true,
    };
    let result = session.run_aggregates(&[query]).ok()?.pop()?;
    let channels = session.get_dictionary(CHANNEL);
    let format_day =
        |number: Fixed| number.to_option()?.to_integer().map(|days| (Day::EPOCH + days as i32).to_string());
    let groups = result.keys.iter().enumerate().sorted_by(|(_, a), (_, b)| channels.compare_groups(a[0], b[0]));
    let rows = groups.take(MAX_LISTED_LABELS).map(|(index, keys)| {
        let dates = result.values.iter().map(|values| format_day(values[index]).into());
        [channels.get_label(keys[0]).into()].into_iter().chain(dates).collect()
    });
    let table = ResultTable::from_rows(&["channel", "first_order_date", "last_order_date"], rows.collect());
    Some(ResultTable { truncated: result.keys.len() > MAX_LISTED_LABELS, ..table })
}

/// Returns what orders never hold, and then the groupings and metrics that are not among the available ones.
fn list_absent_topics(model: &SemanticModel, dimensions: &[&Dimension], metrics: &[&Metric]) -> Vec<&'static str> {
    let absent_dimensions = model.iter_dimensions().filter(|it| !dimensions.contains(it)).map(|it| it.name);
    let absent_metrics = model.iter_metrics().filter(|it| !metrics.contains(it)).map(|it| it.name);
    [ABSENT_TOPICS].into_iter().chain(absent_dimensions).chain(absent_metrics).collect()
}

fn describe_table(available: &AvailableColumns, table: Table) -> Value {
    let public = available
        .list_exposed(table)
        .into_iter()
        .map(|column| json!({"name": column.name, "type": <&str>::from(column.data_type)}));
    let personal = available.iter_stored(table).filter(|column| column.is_personal());
    let personal = personal.map(|column| json!({"name": column.name, "type": "text", "restricted": true}));
    json!({"name": table.name(), "columns": public.chain(personal).collect_vec()})
}

/// Returns the mistakes that are easy to make in free SQL.
fn list_sql_pitfalls(dialect: DialectName) -> Vec<&'static str> {
    let common = [
        "Revenue is SUM(order_items.amount) over orders WHERE is_revenue; do not multiply quantity by unit_price",
        "For June write ordered_at >= '2025-06-01' AND ordered_at < '2025-07-01': BETWEEN loses the last day, and a function around the column uses no index",
        "Joining lines repeats each order: use COUNT(DISTINCT order_id), and sum shipping_fee without that join",
        "Guests have no customer and some products are deleted: use LEFT JOIN. An order's prefecture is coalesce(orders.prefecture, customers.prefecture)",
        "Strings take single quotes, and = is case-sensitive. status, channel and category are spelled as they are listed here",
    ];
    let specific: &[&str] = match dialect {
        DialectName::Sqlite => &[
            "ordered_at is text in shop time, YYYY-MM-DD HH:MM",
            "date('now') is in shop time too, so add neither 'localtime' nor an offset",
            "Dividing integers truncates: multiply by 1.0 first",
        ],
        DialectName::Postgres => &[
            "ordered_at is a timestamp in shop time",
            "Dividing integers truncates: multiply by 1.0 first",
            "Name tables without a schema, and list every selected column in GROUP BY. Arrays and table functions are not available",
        ],
        DialectName::BigQuery => &[
            "ordered_at is a DATETIME in shop time. CURRENT_DATE() may be in UTC; write today's date instead",
            "Every query is billed by the columns that it reads, and LIMIT saves nothing",
            "Name tables without a dataset. Arrays, structs and table functions are not available",
        ],
    };
    [&common, specific].concat()
}
