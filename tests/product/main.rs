//! Tests of the real binary, over stdio and the command line.
#![expect(clippy::disallowed_methods, reason = "tests create and inspect their own files and databases")]

mod agreement;
mod analyses;
mod audit;
#[cfg(target_os = "linux")]
mod back_pressure;
mod commands;
mod comparisons;
#[cfg(target_os = "linux")]
mod concurrency;
mod consent;
mod data_faults;
mod definitions;
mod demo;
mod export;
mod fixed_tools;
mod free_sql;
mod gate;
mod guest;
mod import;
mod import_amounts;
mod import_containers;
mod import_inference;
mod import_joins;
mod import_optional_columns;
mod import_sequences;
mod import_variants;
#[cfg(all(feature = "mysql", feature = "postgres", feature = "bigquery"))]
mod mysql;
mod presets;
mod privacy;
mod protocol;
mod public_data;
mod redaction;
mod restore;
mod semantic_model;
mod setup;
mod stored_formats;
mod support;
mod undo;
#[cfg(all(feature = "postgres", feature = "bigquery"))]
mod warehouses;
