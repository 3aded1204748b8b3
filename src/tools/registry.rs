//! The list of tools. The allowlist, the MCP router and `check` all iterate over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::definition::{Effect, Tool};
use super::json_schema::JsonObject;
use super::saved_query::SavedQuery;
use super::{
    customer_report, describe_schema, export_csv, get_order, period_report, product_affinity, run_sql, sales_summary,
    search_orders, top_products,
};
use crate::config::QueryDeclaration;
use crate::error::ToolError;
use crate::model::SemanticModel;

/// The name of the tool behind the schema resource.
pub const DESCRIBE_SCHEMA: &str = "describe_schema";
/// The name of the tool that the prompts call.
pub const PERIOD_REPORT: &str = "period_report";

/// Every tool, with input schemas that list one installation's dimensions and metrics.
pub struct ToolRegistry {
    model: Arc<SemanticModel>,
    tools: Vec<Tool>,
    saved_queries: Vec<Arc<SavedQuery>>,
}

impl ToolRegistry {
    /// Creates the registry of the built-in tools and `queries`. Fails, naming the config key, if one of those is invalid.
    pub fn new(model: Arc<SemanticModel>, queries: &BTreeMap<String, QueryDeclaration>) -> anyhow::Result<Self> {
        let mut registry = Self { model, tools: define_tools(), saved_queries: Vec::new() };
        for (name, declaration) in queries {
            ensure!(registry.find_tool(name).is_none(), "queries.{name}: a built-in tool has this name; rename it");
            let query = Arc::new(SavedQuery::new(name, declaration).with_context(|| format!("queries.{name}"))?);
            registry.tools.push(Tool::from_saved_query(query.clone()));
            registry.saved_queries.push(query);
        }
        Ok(registry)
    }

    pub fn saved_queries(&self) -> &[Arc<SavedQuery>] {
        &self.saved_queries
    }

    /// Iterates over the tools in the order in which clients list them.
    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter()
    }

    /// Returns the tool called `name`, whether or not it is enabled.
    pub fn find_tool(&self, name: &str) -> Option<&Tool> {
        self.iter().find(|tool| tool.name == name)
    }

    /// Returns the input schema of `tool`.
    pub fn get_input_schema<'a>(&self, tool: &'a Tool) -> &'a Arc<JsonObject> {
        tool.get_input_schema(&self.model)
    }
}

fn define_tools() -> Vec<Tool> {
    vec![
        Tool::new(
            DESCRIBE_SCHEMA,
            "Describe the shop's data",
            "Today's date, the dates that each channel's data reaches and any gaps, valid statuses, channels and categories, \
             definitions, tables, and what this data lacks.",
            |context, args| describe_schema::describe_schema(&context.report, args),
        ),
        Tool::new(
            "search_orders",
            "Search orders",
            r#"Lists orders of any status, with total_count. 未発送: {"status":"unshipped","sort":"oldest"}"#,
            |context, args| search_orders::search_orders(&context.report, args),
        ),
        Tool::new("get_order", "Show one order", "One order with its lines, amounts and masked customer.", |context, args| {
            get_order::get_order(&context.report, args)
        }),
        Tool::with_overflow_policy(
            "sales_summary",
            "Summarise sales",
            concat!(
                "Orders, revenue and average order value (客単価), grouped one or two ways, with totals, more metrics and a ",
                r#"comparison. 粗利: {"period":"last_month","group_by":"channel","metrics":["gross_profit"]}. "#,
                r#"新規/リピーター, by each order: {"group_by":"customer_type"}. "#,
                "refunds are those of the period's orders, unless date_field is refunded_at."
            ),
            |context, args| sales_summary::summarize_sales(&context.report, args),
            sales_summary::SalesSummary::get_overflow_policy,
        )
        .with_chart(),
        Tool::new(
            "top_products",
            "Rank products",
            concat!(
                r#"Ranks products by any metric or its change, with names and ABC分析 classes. 返品率: {"sort_by":"return_rate","min_orders":30}. "#,
                r#"ピッキング: {"status":"unshipped","metric":"quantity","limit":50}"#
            ),
            |context, args| top_products::rank_products(&context.report, args),
        )
        .with_chart(),
        Tool::new(
            PERIOD_REPORT,
            "Report on a period",
            concat!(
                "How did we do, and why? Headline figures against previous_period, the change split into order count and value, the ",
                "channels, categories and products behind it, and unusual days. An unfinished period gets a forecast (着地見込み): ",
                r#"{"period":"this_month","target":5000000}. Default last_month."#
            ),
            |context, args| period_report::report_period(&context.report, args),
        )
        .with_chart(),
        Tool::with_overflow_policy(
            "customer_report",
            "Analyse customers",
            concat!(
                "repeat (default): F2転換率, median days to the second order, LTV. retention: monthly cohorts. In both, dates and filters select ",
                "customers by their first order, and all later orders count. rfm: segments, the mean days between orders (購入間隔) and the top 10% of customers' share; list: customer ids by revenue. In these two, dates and filters select orders. ",
                r#"休眠客: {"view":"list","min_recency_days":180}. {"group_by":"first_product","within_days":90}"#
            ),
            |context, args| customer_report::report_customers(&context.report, args),
            customer_report::CustomerReport::get_overflow_policy,
        )
        .with_chart(),
        Tool::new(
            "product_affinity",
            "Find what is bought together",
            r#"併売: pairs of products or categories in the same order, with support, confidence and lift. What goes with one product: {"product_id":"P1"} or {"product_name":"抹茶"}. Filters on lines apply to both products."#,
            |context, args| product_affinity::rank_pairs(&context.report, args),
        )
        .with_chart(),
        Tool::new(
            "run_sql",
            "Run free SQL",
            "Last resort: one SELECT; describe_schema has the dialect and every column. Revenue is SUM(order_items.amount) over orders WHERE \
             is_revenue. Aggregate, and filter on a range of ordered_at. orders(order_id, ordered_at, customer_id, channel, status), \
             order_items(order_id, product_id, quantity, amount), products(product_id, product_name, category).",
            |context, args| run_sql::run_sql(&context.report, args),
        ),
        Tool::new(
            "export_csv",
            "Export to CSV",
            r#"Writes all of a read tool's rows to a new CSV file for Excel: {"tool":"search_orders","arguments":{"period":"last_month"}}"#,
            |context, args| export_csv::export_rows(context.exporter.ok_or_else(ToolError::new_internal)?, args),
        )
        .with_effect(Effect::Exports),
        Tool::new(
            "delete_order",
            "Delete an order",
            "Deletes one order and its lines. Call it without confirm, show the user the preview, and only if they agree \
             call it again with confirm: true.",
            |context, args| context.get_mutation_service()?.delete_order(&context.mutation, args),
        )
        .with_effect(Effect::Deletes),
        Tool::new(
            "cancel_test_order",
            "Cancel a test order",
            "Sets the status of an order marked is_test to cancelled. Refuses any other order.",
            |context, args| context.get_mutation_service()?.cancel_test_order(&context.mutation, args),
        )
        .with_effect(Effect::Updates),
    ]
}
