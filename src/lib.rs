//! An MCP server that lets a shop's staff ask Claude about their orders. `docs/architecture.md` is the map.

mod app;
mod audit;
mod backend;
mod cli;
mod config;
mod demo;
#[cfg(test)]
mod documentation_tests;
mod error;
mod export;
mod import;
mod mcp;
#[forbid(clippy::disallowed_types)]
mod model;
mod mutation;
mod pipeline;
mod platform;
#[forbid(clippy::disallowed_types)]
mod query;
#[forbid(clippy::disallowed_types)]
mod tools;
#[forbid(clippy::disallowed_types)]
mod types;

pub use app::run;
