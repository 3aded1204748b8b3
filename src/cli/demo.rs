//! `demo`: writes the fictional shop to a new file.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::progress::create_progress_bar;
use crate::audit::Clock;
use crate::config::Settings;
use crate::demo::{self, DemoOptions};
use crate::platform;
use crate::types::calendar::Day;
use crate::types::time_parser::parse_date;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[arg(long, value_name = "N", default_value_t = demo::DEFAULT_ORDER_COUNT, value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    orders: u32,
    #[arg(long, value_name = "N", default_value_t = demo::DEFAULT_SEED)]
    seed: u64,
    /// The last of the three years' days [default: today, up to the present time]
    #[arg(long, value_name = "DATE", value_parser = parse_day)]
    until: Option<Day>,
}

/// Writes the shop and prints a summary.
pub fn run(settings: &Settings, clock: Clock, Args { out, orders, seed, until }: Args) -> Result<()> {
    let (now, out) = (settings.get_shop_time(clock()), platform::expand_tilde(out));
    let end = until.map_or(now.to_minute_end(), |day| (day + 1).into());
    let until = until.unwrap_or(now.day);
    let bar = create_progress_bar(orders.into());
    let written = demo::create_database(&out, DemoOptions { order_count: orders, seed, end }, &|done| {
        bar.set_position(done.into())
    });
    bar.finish_and_clear();
    written.with_context(|| format!("cannot write {}", out.display()))?;
    Ok(writeln!(io::stdout(), "Wrote {orders} fictional orders, up to {until}, to {}", out.display())?)
}

fn parse_day(text: &str) -> Result<Day, &'static str> {
    parse_date(text).ok_or("expected a date that exists, such as 2025-06-30")
}
