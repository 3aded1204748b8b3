//! The `customer_report` tool: repeat rates, retention and RFM segments.

mod repeat;
mod retention;
mod rfm;
mod segments;
mod view;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::repeat::RepeatGrouping;
use self::rfm::CustomerFilter;
use self::segments::Segment;
use self::view::ViewResult;
use super::context::ReportContext;
use super::report::arguments::{DateArguments, ReportOptions};
use super::report::filters::{FilterArguments, selects_statuses};
use super::report::ranking::Page;
use super::report::session::{ReportHeader, ReportRequest, ReportSession};
use super::response::OverflowPolicy;
use crate::error::{Result, ToolError};
use crate::model::column::orders;
use crate::model::dimension::{CUSTOMER, KeyExpr};
use crate::model::metric::{CUSTOMERS_METRIC, REVENUE_METRIC};
use crate::types::statuses::Basis;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 500;
/// A century, which keeps date arithmetic in range.
const MAX_DAYS: u32 = 36_500;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum View {
    #[default]
    Repeat,
    Retention,
    Rfm,
    List,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    view: Option<View>,
    /// repeat; default cohort
    group_by: Option<RepeatGrouping>,
    /// repeat: counts only this long after the first order, so cohorts compare fairly
    #[schemars(range(min = 1))]
    within_days: Option<u32>,
    /// list
    segment: Option<Segment>,
    /// list
    min_recency_days: Option<u32>,
    /// list
    min_orders: Option<u32>,
    basis: Option<Basis>,
    #[schemars(range(min = 1))]
    limit: Option<usize>,
    offset: Option<usize>,
    #[serde(flatten)]
    dates: DateArguments,
    #[serde(flatten)]
    filters: FilterArguments,
}

#[derive(Serialize)]
pub struct CustomerReport {
    #[serde(flatten)]
    header: ReportHeader,
    view: View,
    #[serde(flatten)]
    result: ViewResult,
    notes: Vec<String>,
}

impl CustomerReport {
    pub fn get_overflow_policy(&self) -> OverflowPolicy {
        match self.view {
            View::Retention => OverflowPolicy::Reject(retention::build_too_many_cohorts_error),
            _ => OverflowPolicy::Truncate,
        }
    }
}

pub fn report_customers(context: &ReportContext, arguments: Arguments) -> Result<CustomerReport> {
    let has_list_filter = arguments.segment.is_some() || arguments.min_recency_days.or(arguments.min_orders).is_some();
    let view = arguments.view.unwrap_or(if has_list_filter { View::List } else { View::Repeat });
    check_arguments(view, &arguments)?;
    let Arguments {
        group_by,
        within_days,
        segment,
        min_recency_days,
        min_orders,
        basis,
        limit,
        offset,
        dates,
        filters,
        ..
    } = arguments;
    let (filters, grouping) = (filters.into_filters(context.model, None)?, group_by.unwrap_or_default());
    let follows_first_orders = matches!(view, View::Repeat | View::Retention);
    if follows_first_orders && (selects_statuses(&filters) || dates.get_date_column() != orders::ORDERED_AT) {
        let problem = "repeat and retention follow the orders that `basis` counts by ordered_at. Leave out status and date_field.";
        return Err(ToolError::from_invalid_argument("view", problem));
    }
    let dimension = if follows_first_orders { grouping.to_key() } else { KeyExpr::Label(CUSTOMER) };
    let request = ReportRequest {
        dates,
        options: ReportOptions { basis, ..ReportOptions::default() },
        filters,
        dimensions: &[dimension],
        metrics: &[CUSTOMERS_METRIC, REVENUE_METRIC],
        extra_dimensions: if follows_first_orders { grouping.list_lookups() } else { &[] },
        ..ReportRequest::default()
    };
    let mut session = ReportSession::open(context, &context.backend.fetch_columns(context.query_context)?, request)?;
    // Cutting cohorts would hide the newest.
    let default_limit = if dimension == KeyExpr::Cohort { MAX_LIMIT } else { DEFAULT_LIMIT };
    let page = Page { offset: offset.unwrap_or(0), limit: context.resolve_limit(limit, default_limit, MAX_LIMIT) };
    let to_days = |days: Option<u32>| days.map(|days| days.min(MAX_DAYS).cast_signed());
    let result = match view {
        View::Repeat => repeat::report_repeats(&mut session, grouping, to_days(within_days), page),
        View::Retention => retention::report_retention(&mut session, page),
        View::Rfm => rfm::report_segments(&mut session),
        View::List => {
            let filter = CustomerFilter { segment, min_recency_days: to_days(min_recency_days), min_orders };
            rfm::list_customers(&mut session, filter, page)
        }
    }?;
    Ok(CustomerReport { header: session.build_header(), view, result, notes: session.notes.into_vec() })
}

/// Fails if an argument belongs to another view, since ignoring it would answer another question.
fn check_arguments(view: View, arguments: &Arguments) -> Result<()> {
    let groups_by_cohort = view == View::Retention && arguments.group_by == Some(RepeatGrouping::Cohort);
    let owners = [
        ("group_by", arguments.group_by.is_some() && !groups_by_cohort, View::Repeat, "repeat"),
        ("within_days", arguments.within_days.is_some(), View::Repeat, "repeat"),
        ("segment", arguments.segment.is_some(), View::List, "list"),
        ("min_recency_days", arguments.min_recency_days.is_some(), View::List, "list"),
        ("min_orders", arguments.min_orders.is_some(), View::List, "list"),
    ];
    match owners.into_iter().find(|&(_, is_given, owner, _)| is_given && owner != view) {
        Some((name, .., owner)) => Err(ToolError::from_invalid_argument(
            name,
            format!("it belongs to the view {owner}. Use that, or leave it out."),
        )),
        None => Ok(()),
    }
}
