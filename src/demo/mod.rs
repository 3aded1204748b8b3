//! A fictional Japanese shop, for trying the server out and for tests.
//!
//! `generator` produces every order with its whole lifecycle, from the options alone. `database` stores what has
//! happened by a given time, so a file that is updated during the day equals one that is written at once.

mod basket;
mod customers;
mod database;
mod demand;
mod generator;
mod lifecycle;
mod profile;
mod sampling;
mod shop;

pub use database::create_database;
pub use generator::{DEFAULT_ORDER_COUNT, DEFAULT_SEED, DemoOptions};
pub use shop::DemoShop;
