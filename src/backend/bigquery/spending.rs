//! The daily budget of bytes billed, shared by every server that uses the same home directory.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{Config, ShopConfig};
use crate::error::{ErrorCode, Result, ToolError};
use crate::platform;

const GIB: f64 = (1_u64 << 30) as f64;
/// BigQuery bills at least 10 MB for each table that a query reads.
pub const MIN_BYTES_BILLED: u64 = 4 * (10 << 20);

/// Enforces `bigquery.max_gib_per_query` and `bigquery.max_gib_per_day`.
pub struct SpendingTracker {
    path: PathBuf,
    shop: ShopConfig,
    max_bytes_per_query: u64,
    max_bytes_per_day: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct DailyTotal {
    day: String,
    bytes: u64,
}

/// Bytes that count as spent until they are settled, so that a crash or a lost job cannot exceed the budget.
#[must_use]
pub struct Reservation {
    bytes: u64,
    /// The job's billing limit, which is needed because an estimate can be too low.
    pub max_bytes_billed: u64,
}

impl SpendingTracker {
    pub fn new(home: &Path, config: &Config) -> Self {
        let [max_bytes_per_query, max_bytes_per_day] =
            [config.bigquery.max_gib_per_query, config.bigquery.max_gib_per_day].map(|gib| (gib * GIB) as u64);
        Self {
            path: home.join("bigquery-spent.json"),
            shop: config.shop.clone(),
            max_bytes_per_query,
            max_bytes_per_day,
        }
    }

    /// Reserves `estimate` bytes, or fails if that exceeds either limit. Without one, it reserves all that the job may bill.
    pub fn reserve_bytes(&self, estimate: Option<u64>) -> Result<Reservation> {
        let (is_unknown, estimate) = (estimate.is_none(), estimate.unwrap_or_default());
        let build_error = |limit_name: &str, limit: u64, advice: &str| {
            let [estimate, limit] = [estimate, limit].map(|bytes| bytes as f64 / GIB);
            ToolError::new(
                ErrorCode::OverBudget,
                format!("This would read {estimate:.2} GiB, and {limit_name} is {limit:.2} GiB. {advice}"),
            )
        };
        if estimate > self.max_bytes_per_query {
            return Err(build_error(
                "the limit for one query",
                self.max_bytes_per_query,
                "Narrow the dates or read fewer columns, or ask the operator to raise bigquery.max_gib_per_query.",
            ));
        }
        self.update_total(|spent| {
            let (remaining_bytes, bytes) =
                (self.max_bytes_per_day.saturating_sub(*spent), estimate.max(MIN_BYTES_BILLED));
            if bytes > remaining_bytes {
                return Err(build_error(
                    "what is left of today's budget",
                    remaining_bytes,
                    "Try tomorrow, or ask the operator to raise bigquery.max_gib_per_day.",
                ));
            }
            let max_bytes_billed = self.max_bytes_per_query.min(remaining_bytes).max(1);
            let bytes = if is_unknown { bytes.max(max_bytes_billed) } else { bytes };
            *spent += bytes;
            Ok(Reservation { bytes, max_bytes_billed })
        })?
    }

    /// Replaces the reserved bytes with the `billed` bytes.
    pub fn settle_reservation(&self, reservation: Reservation, billed: u64) -> Result<()> {
        self.update_total(|spent| *spent = spent.saturating_sub(reservation.bytes).saturating_add(billed))
    }

    #[expect(clippy::disallowed_methods, reason = "the budget follows the real date, even with `--now`")]
    fn update_total<T>(&self, change: impl FnOnce(&mut u64) -> T) -> Result<T> {
        let update_file = || -> io::Result<T> {
            let mut file = platform::build_private_file_options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&self.path)?;
            file.lock()?;
            let (mut text, day) = (String::new(), self.shop.to_shop_time(Timestamp::now()).day.to_string());
            file.read_to_string(&mut text)?;
            let stored: DailyTotal = if text.is_empty() { DailyTotal::default() } else { serde_json::from_str(&text)? };
            let mut spent = DailyTotal { bytes: if stored.day == day { stored.bytes } else { 0 }, day };
            let result = change(&mut spent.bytes);
            // A single fixed-length write, so that a crash cannot leave a partial record.
            file.rewind()?;
            file.write_all(format!("{:64}", serde_json::to_string(&spent)?).as_bytes())?;
            Ok(result)
        };
        update_file().map_err(|error| {
            let tool_error = ToolError::new(
                ErrorCode::OverBudget,
                "The day's spending cannot be recorded, so nothing is run. Tell the operator.",
            );
            tool_error.with_operator_detail(format!("{}: {error}", self.path.display()))
        })
    }
}
