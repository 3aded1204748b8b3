//! Several imports into one database, and a served directory of exports.

mod coverage;
mod directory;
mod history;
mod interruptions;
mod orders;
mod products;
mod simulation;

use std::fs::{self, File};
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Shop};

const SHEET_HEADER: &str = "order id,order date,status,customer id,email,sku,product name,quantity,unit price";
const BASE_TABLES: [&str; 4] = ["customers", "products", "orders", "order_items"];
/// 2025-01-01 00:00 UTC.
const YEAR_START_SECONDS: u64 = 1_735_689_600;

/// Returns a table without a layout that has `rows` under `SHEET_HEADER`.
fn build_sheet(rows: &[&str]) -> String {
    format!("{SHEET_HEADER}\n{}\n", rows.join("\n"))
}

/// Returns a table with two orders of 1,000 on each of the `days` of June 2025.
fn build_daily_sheet(prefix: &str, days: impl Iterator<Item = u32>) -> String {
    let build_row = |(day, index)| format!("{prefix}{day}-{index},2025-06-{day:02},completed,,,TEA,Tea,1,1000\n");
    format!("{SHEET_HEADER}\n{}", days.flat_map(|day| [(day, 1), (day, 2)]).map(build_row).join(""))
}

fn build_june_range(first_day: u32, last_day: u32) -> Value {
    json!({"date_from": format!("2025-06-{first_day:02}"), "date_to": format!("2025-06-{last_day:02}")})
}

impl Shop {
    /// Writes the file `name`, with a modification time of `modified_day` days after the start of 2025.
    fn write_export(&self, name: &str, content: impl AsRef<[u8]>, modified_day: u64) {
        let path = self.get_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        let modified_at = UNIX_EPOCH + Duration::from_secs(YEAR_START_SECONDS + modified_day * 86_400);
        File::options().write(true).open(path).unwrap().set_modified(modified_at).unwrap();
    }

    fn import_export(&self, content: &str, modified_day: u64, options: &[&str]) -> CommandOutput {
        let name = format!("day{modified_day}.csv");
        self.write_export(&name, content, modified_day);
        self.run_cli(&[&["import", &name], options].concat())
    }

    fn import_rows(&self, rows: &[&str], modified_day: u64, options: &[&str]) -> CommandOutput {
        self.import_export(&build_sheet(rows), modified_day, options)
    }

    fn dump_base_tables(&self) -> Vec<String> {
        let (connection, mut rows) = (self.connect(), Vec::new());
        for table in BASE_TABLES {
            let mut select = connection.prepare(&format!("SELECT * FROM {table}")).unwrap();
            let column_count = select.column_count();
            let format_row = |row: &rusqlite::Row| {
                Ok((0..column_count)
                    .map(|index| format!("{:?}", row.get_unwrap::<_, rusqlite::types::Value>(index)))
                    .join(" "))
            };
            rows.extend(select.query_map([], format_row).unwrap().map(|row| format!("{table} {}", row.unwrap())));
        }
        rows.into_iter().sorted().collect()
    }

    fn query_rows(&self, query: &str) -> Value {
        self.serve().fetch_sql_rows(query)
    }
}
