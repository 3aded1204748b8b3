//! The prompts: a shop's routines, each a list of calls and of what to say about their results.

use itertools::Itertools;
use rmcp::model::{JsonObject, Prompt, PromptArgument};

use crate::error::{ErrorCode, Result, ToolError};
use crate::pipeline::CallPipeline;
use crate::tools::PERIOD_REPORT;
use crate::types::calendar::CalendarUnit;
use crate::types::period::Period;

/// In a prompt's text, it stands for the `month` argument.
const MONTH_PLACEHOLDER: &str = "{month}";
const CLOSING: &str = "Use only figures from the results, and pass on their notes.";

/// A prompt, which is offered while `period_report` is enabled.
struct Routine {
    name: &'static str,
    description: &'static str,
    opening: &'static str,
    /// Each step with the tool that it calls. It is left out while any tool that it names is disabled.
    steps: &'static [(&'static str, &'static str)],
}

const ROUTINES: [Routine; 4] = [
    Routine {
        name: "monthly_report",
        description: "Write the report for one month",
        opening: "Write the shop's report for {month}, in my language.",
        steps: &[(
            PERIOD_REPORT,
            "with period \"{month}\", once with compare \"previous_period\" and once with \"previous_year\". Open with revenue, orders \
             and average order value and their changes. Then say whether order count or order value drove the change, and which \
             channels, categories and products moved most. End with up to three things worth looking into.",
        )],
    },
    Routine {
        name: "morning_check",
        description: "朝のチェック: yesterday, the month's forecast and unshipped orders",
        opening: "Give me the shop's morning check, in my language and in at most ten lines. Start with any missing data.",
        steps: &[
            (
                "sales_summary",
                "with period \"yesterday\", group_by \"channel\" and basis \"ordered\", compared with the same weekday a week earlier.",
            ),
            (
                PERIOD_REPORT,
                "with period \"this_month\" and basis \"ordered\", and my target if I have named one. Give the forecast with its range.",
            ),
            (
                "search_orders",
                "with status \"unshipped\", sort \"oldest\" and limit 5. Give the count and the oldest order's date.",
            ),
        ],
    },
    Routine {
        name: "weekly_meeting",
        description: "週次会議: last week, what moved it, and what to discuss",
        opening: "Prepare the shop's weekly meeting, in my language. End with up to three points to discuss.",
        steps: &[
            (
                PERIOD_REPORT,
                "with period \"last_week\". Give the changes, whether order count or order value drove them, and any unusual day.",
            ),
            ("sales_summary", "with period \"last_week\", group_by \"customer_type\" and compare \"previous_period\"."),
            ("top_products", "with period \"last_week\", once with sort \"growth\" and once with \"decline\"."),
        ],
    },
    Routine {
        name: "month_close",
        description: "月次締め: one month's figures for the books",
        opening: "Prepare the close of {month}, in my language. Say first whether the data is complete, and which basis was used.",
        steps: &[
            ("describe_schema", "to see that each channel's data reaches the month's end, and which metrics exist."),
            (PERIOD_REPORT, "with period \"{month}\" and compare \"previous_year\"."),
            (
                "sales_summary",
                "with period \"{month}\", group_by \"channel\", and those of the metrics discounts, tax, shipping_fees, refunds, \
                 total_charged and gross_profit that exist. Repeat it by payment_method, and by tax_rate with tax, if those exist.",
            ),
            ("search_orders", "with period \"{month}\" and status \"unshipped\", for the orders that are still open."),
            ("export_csv", "for search_orders of that month, if I ask for a file."),
        ],
    },
];

/// Returns the list entry of each prompt that is offered.
pub fn list_prompts(pipeline: &CallPipeline) -> Vec<Prompt> {
    let is_enabled = pipeline.read_enabled_tools().contains(PERIOD_REPORT);
    let build_entry = |routine: &Routine| {
        let month =
            PromptArgument::new("month").with_description("Such as 2025-06; default: last month").with_required(false);
        Prompt::new(
            routine.name,
            Some(routine.description),
            routine.opening.contains(MONTH_PLACEHOLDER).then(|| vec![month]),
        )
    };
    ROUTINES.iter().filter(|_| is_enabled).map(build_entry).collect()
}

/// Returns the text of the prompt called `name`. Fails unless any `month` argument names exactly one month.
pub fn render_prompt(pipeline: &CallPipeline, name: &str, arguments: &JsonObject) -> Result<String> {
    let enabled = pipeline.read_enabled_tools();
    let routine = ROUTINES.iter().find(|routine| routine.name == name && enabled.contains(PERIOD_REPORT));
    let routine = routine.ok_or_else(|| ToolError::new(ErrorCode::NotFound, "prompt not found"))?;
    let disabled_tools = pipeline.registry.iter().filter(|tool| !enabled.contains(tool.name)).collect_vec();
    let steps = routine.steps.iter().map(|(tool, text)| format!("Call {tool} {text}"));
    let steps = steps.filter(|step| !disabled_tools.iter().any(|tool| step.contains(tool.name)));
    let text = [routine.opening.to_owned()].into_iter().chain(steps).chain([CLOSING.to_owned()]).join("\n");
    Ok(text.replace(MONTH_PLACEHOLDER, &parse_month(pipeline, arguments)?))
}

fn parse_month(pipeline: &CallPipeline, arguments: &JsonObject) -> Result<String> {
    let month = arguments.get("month").and_then(|month| month.as_str()).filter(|month| !month.trim().is_empty());
    let (today, fiscal_year_start) = (pipeline.get_shop_time().day, pipeline.settings.config.shop.fiscal_year_start);
    let days = Period::parse(month.unwrap_or("last_month"), today, fiscal_year_start).ok().map(|period| period.days);
    let days = days.filter(|days| CalendarUnit::Month.get_containing_bucket(days.first) == *days);
    let days = days
        .ok_or_else(|| ToolError::from_invalid_argument("month", "give one month, such as 2025-06 or last_month."))?;
    Ok(CalendarUnit::Month.format_bucket(CalendarUnit::Month.get_bucket_index(days.first)))
}
