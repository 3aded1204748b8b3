//! The fictional exports in `tests/exports`, and what each comes to, worked out from its rows.

use encoding_rs::{SHIFT_JIS, UTF_8};
use itertools::Itertools;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};

use super::{CommandOutput, Shop};

pub type Grid = Vec<Vec<String>>;

/// Stands in `EXPORTS` for a total that is null, because the export cannot record it.
pub const UNKNOWN: i64 = -1;

/// Completed orders, then their revenue, shipping fees and refunds.
pub const EXPORTS: [(&str, [i64; 4]); 11] = [
    // 5,000 − 1,000; 2,000 + 200 tax, with 500 + 50 shipping; 3,000 − 300 with free shipping.
    ("shopify.csv", [3, 4000 + 2200 + 2700, 500 + 550, 300]),
    ("amazon.txt", [2, 1800 + 3000 + 1780, 250 + 150, UNKNOWN]),
    // Only the shop's own coupon comes off; one line is before tax.
    ("rakuten.csv", [2, 4900 + 3200, 600, UNKNOWN]),
    ("base.csv", [2, 2300 + 3000 - 530 + 2000, 500, UNKNOWN]),
    // The second order's shop rounds tax down.
    ("eccube.csv", [2, 5472 - 500 + 3315, 1000, UNKNOWN]),
    // The first order's shipping is taxed, and the second's is not.
    ("woocommerce.csv", [2, 4950 + 2200, 550 + 500, 400]),
    ("woocommerce_packed.csv", [2, 4950 + 2200, 550 + 500, 400]),
    ("woocommerce_numbered.csv", [2, 4950 + 2200, 550 + 500, 400]),
    // Points and the discount come off, and the payment fee is not revenue.
    ("colorme.csv", [2, 5000 - 500 + 2000, 600, UNKNOWN]),
    ("etsy.csv", [2, 5000 - 500 + 2200, 600 - 100, UNKNOWN]),
    // The refund is a returned order of its own, and so not among the completed ones.
    ("square.csv", [2, 1944 + 3300 + 4400, UNKNOWN, 0]),
];

pub fn get_export_path(name: &str) -> String {
    format!("{}/tests/exports/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_grid(name: &str) -> Grid {
    let bytes = std::fs::read(get_export_path(name)).unwrap();
    let text = if str::from_utf8(&bytes).is_ok() { UTF_8 } else { SHIFT_JIS }.decode(&bytes).0;
    let (mut reader, is_tsv) = (csv::ReaderBuilder::new(), name.ends_with(".txt"));
    reader.has_headers(false).quoting(!is_tsv).delimiter(if is_tsv { b'\t' } else { b',' });
    reader.from_reader(text.as_bytes()).records().map(|row| row.unwrap().iter().map(String::from).collect()).collect()
}

pub fn format_grid(grid: &Grid, separator: u8) -> String {
    let mut builder = csv::WriterBuilder::new();
    let mut writer =
        builder.flexible(true).delimiter(separator).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    grid.iter().for_each(|row| writer.write_record(row).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

impl Shop {
    /// Names a database that does not exist yet.
    pub fn new_for_import() -> Self {
        let mut shop = Self::new_demo();
        shop.db = Some(shop.get_path("shop.db"));
        shop
    }

    pub fn run_import(&self, content: impl AsRef<[u8]>, options: &[&str]) -> CommandOutput {
        std::fs::write(self.get_path("export"), content).unwrap();
        self.run_cli(&[&["import", "export"], options].concat())
    }

    pub fn fetch_totals(&self) -> [i64; 4] {
        let get_total = |metric: &str| {
            let args = json!({"status": "completed", "metrics": [metric]}).to_string();
            let summary: Value =
                serde_json::from_str(&self.run_cli(&["call", "sales_summary", &args, "--json"]).assert_success())
                    .unwrap();
            summary["totals"][metric].as_i64().unwrap_or(UNKNOWN)
        };
        ["orders", "revenue", "shipping_fees", "refunds"].map(get_total)
    }

    /// Returns the rows of `dump` that belong to the four base tables.
    pub fn dump_order_data(&self) -> Vec<String> {
        self.dump_tables().into_iter().filter(|row| !row.starts_with("import") && !row.starts_with("sqlite_")).collect()
    }

    /// Returns the result of `sql` with `|` between values and `; ` between rows.
    pub fn query_text(&self, sql: &str) -> String {
        let connection = self.connect();
        let mut select = connection.prepare(sql).unwrap();
        let column_count = select.column_count();
        let format_value = |value: ValueRef| match value {
            ValueRef::Null => "null".to_owned(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => number.to_string(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        let rows = select
            .query_map([], |row| Ok((0..column_count).map(|index| format_value(row.get_ref_unwrap(index))).join("|")));
        rows.unwrap().map(Result::unwrap).join("; ")
    }
}
