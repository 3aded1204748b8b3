//! The tools, one in each file, with their registry, schemas, argument coercion and response limits.

mod coercion;
mod context;
mod customer_report;
mod definition;
mod describe_schema;
mod export_csv;
mod export_guard;
mod get_order;
mod json_schema;
mod period_report;
mod product_affinity;
mod registry;
mod report;
mod response;
mod run_sql;
mod sales_summary;
mod saved_query;
mod search_orders;
mod table;
mod top_products;

pub use self::context::ReportContext;
pub use self::definition::{Effect, Tool, ToolContext};
pub use self::export_csv::ExportedFile;
pub use self::export_guard::ExportGuard;
pub use self::json_schema::JsonObject;
pub use self::registry::{DESCRIBE_SCHEMA, PERIOD_REPORT, ToolRegistry};
pub use self::response::ToolResponse;
