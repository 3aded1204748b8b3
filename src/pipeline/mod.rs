//! The single entry point for calls. Every call, from MCP or the terminal, is authorised, run and audited here.

mod allowlist;
mod call;
mod call_pipeline;
mod data_source;
mod rate_limit;

pub use self::allowlist::EnabledTools;
pub use self::call::Call;
pub use self::call_pipeline::CallPipeline;
pub use self::data_source::DataSource;
