//! The MCP server, for both the legacy and the stateless protocol versions. No other module uses rmcp.

mod backlog;
mod capabilities;
mod chart;
mod decoding;
mod dispatch;
mod elicitation;
mod envelope;
mod executor;
mod framing;
mod load;
mod prompts;
mod router;
mod runtime;
mod scheduler;
mod server;
mod transport;

pub use self::runtime::serve_stdio;
