//! The example configs give the published totals of public data sets.

use std::path::Path;

use serde_json::json;

use crate::support::{Client, ProtocolVersion, Shop, get_column};

fn serve_sample(name: &str) -> (Shop, Client) {
    let shop = Shop::from_database(Path::new(&std::env::var("PUBLIC_DATA").unwrap()).join(format!("{name}.sqlite")));
    let mut command = shop.build_command();
    command.env("EC_MCP_CONFIG", format!("{}/data/configs/{name}.toml", env!("CARGO_MANIFEST_DIR")));
    (shop, Client::start(command, ProtocolVersion::Legacy, json!({})))
}

#[test]
#[ignore = "needs northwind.sqlite in the directory named by PUBLIC_DATA"]
fn northwind_has_its_published_totals() {
    let (_shop, mut client) = serve_sample("northwind");
    let years = client.call("sales_summary", json!({"group_by": "year"}));
    assert_eq!(get_column(&years, "revenue"), json!([208_083.97, 617_085.20, 440_623.87]));
    assert_eq!(years["totals"]["revenue"], 1_265_793.04);
    client.call_expecting_error("sales_summary", json!({"group_by": "hour"}));
}

#[test]
#[ignore = "needs chinook.sqlite in the directory named by PUBLIC_DATA"]
fn chinook_has_its_published_totals() {
    let (_shop, mut client) = serve_sample("chinook");
    let countries = client.call("sales_summary", json!({"group_by": "prefecture", "limit": 2}));
    assert_eq!(
        json!([get_column(&countries, "prefecture"), get_column(&countries, "revenue")]),
        json!([["USA", "Canada"], [523.06, 303.96]])
    );
    assert_eq!(countries["totals"]["revenue"], 2328.60);
}

#[test]
#[ignore = "needs online_retail.csv.gz in the directory named by PUBLIC_DATA, and gzip"]
fn imported_online_retail_has_its_published_totals() {
    let shop = Shop::new_for_import();
    shop.configure("[shop]\ncurrency = 'GBP'\ntimezone = 'Europe/London'");
    std::fs::write(shop.get_path("online_retail.csv"), read_online_retail_csv()).unwrap();
    let layout = concat!(env!("CARGO_MANIFEST_DIR"), "/data/layouts/online_retail.example.toml");
    shop.run_cli(&["import", "online_retail.csv", "--layout", layout]).assert_success();
    let mut client = shop.serve();
    let types = client.call("sales_summary", json!({"group_by": "customer_type"}));
    assert_eq!(types["totals"]["revenue"], 9_747_747.93);
    assert!(types["rows"].as_array().unwrap().iter().any(|row| row[0] == "guest" && row[2] == 1_447_682.12), "{types}");
    assert_eq!(client.fetch_revenue(json!({"period": "2010-12-01"})), 58_635.56);
}

#[test]
#[ignore = "needs online_retail.csv.gz in the directory named by PUBLIC_DATA, and gzip"]
fn online_retail_imports_without_a_layout() {
    let shop = Shop::new_for_import();
    shop.run_import(read_online_retail_csv(), &["--currency", "GBP", "--timezone", "Europe/London"]).assert_success();
    assert_eq!(shop.serve().fetch_revenue(json!({})), 9_747_747.93);
}

fn read_online_retail_csv() -> Vec<u8> {
    let archive = format!("{}/online_retail.csv.gz", std::env::var("PUBLIC_DATA").unwrap());
    let output = std::process::Command::new("gzip").args(["-dc", &archive]).output().unwrap();
    assert!(output.status.success(), "cannot decompress {archive}");
    output.stdout
}

/// Loads the CSV file into one table, with its own column names and every row.
fn load_online_retail() -> Shop {
    let shop = Shop::from_sql(
        "CREATE TABLE retail (InvoiceNo TEXT, StockCode TEXT, Description TEXT, Quantity INTEGER, InvoiceDate TEXT,
                              UnitPrice REAL, CustomerID TEXT, Country TEXT)",
    );
    let db = shop.connect();
    db.execute_batch("BEGIN").unwrap();
    let mut insert = db.prepare("INSERT INTO retail VALUES (?, ?, ?, ?, ?, ?, ?, ?)").unwrap();
    for record in csv::Reader::from_reader(&read_online_retail_csv()[..]).records() {
        insert.execute(rusqlite::params_from_iter(&record.unwrap())).unwrap();
    }
    db.execute_batch("COMMIT").unwrap();
    shop
}

#[test]
#[ignore = "needs online_retail.csv.gz in the directory named by PUBLIC_DATA, and gzip"]
fn mapped_online_retail_has_its_published_figures() {
    let shop = load_online_retail();
    shop.configure(
        "report_seconds = 55
         [shop]
         currency = 'GBP'
         timezone = 'Europe/London'
         extra_columns = ['orders.country']
         [tables]
         orders = '''SELECT InvoiceNo AS order_id, min(InvoiceDate) AS ordered_at, CustomerID AS customer_id,
                     Country AS country FROM retail GROUP BY InvoiceNo'''
         order_items = '''SELECT InvoiceNo AS order_id, StockCode AS product_id, Quantity AS quantity,
                          UnitPrice AS unit_price FROM retail'''
         [dimensions]
         line_quantity.column = 'order_items.quantity'
         line_price.column = 'order_items.unit_price'",
    );
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 9_747_747.93);
    // The published figures keep the lines that have a customer, a positive quantity and a positive price.
    let conditions = json!([
        {"field": "customer", "op": "not_null"},
        {"field": "line_quantity", "op": "gte", "values": [1]},
        {"field": "line_price", "op": "gte", "values": [0.0001]},
    ]);
    let args = json!({"where": conditions, "group_by": "country", "metrics": ["customers", "median_order_value"]});
    let countries = client.call("sales_summary", args);
    assert_eq!(
        countries["totals"],
        json!({
            "orders": 18_532, "revenue": 8_911_407.90, "average_order_value": 480.87, "customers": 4338,
            "median_order_value": 303.04,
        })
    );
    assert_eq!(
        json!([get_column(&countries, "country")[0], get_column(&countries, "revenue")[0]]),
        json!(["United Kingdom", 7_308_391.55])
    );
    let products = client.call("top_products", json!({"where": conditions, "limit": 1}));
    assert_eq!(
        json!([get_column(&products, "product_id"), get_column(&products, "revenue")]),
        json!([["23843"], [168_469.60]])
    );
}

/// Serves the rows of Online Retail that pass `condition_sql`.
fn serve_online_retail_rows(condition_sql: &str) -> (Shop, Client) {
    let shop = load_online_retail();
    shop.execute_sql(&format!(
        "CREATE TABLE orders AS SELECT InvoiceNo AS order_id, min(InvoiceDate) AS ordered_at, CustomerID AS customer_id,
             Country AS country FROM retail WHERE {condition_sql} GROUP BY InvoiceNo;
         CREATE TABLE order_items AS SELECT InvoiceNo AS order_id, StockCode AS product_id, Quantity AS quantity,
             UnitPrice AS unit_price FROM retail WHERE {condition_sql}"
    ));
    shop.configure(
        "report_seconds = 55\n[shop]\ncurrency = 'GBP'\ntimezone = 'Europe/London'\nextra_columns = ['orders.country']",
    );
    let client = shop.serve();
    (shop, client)
}

#[test]
#[ignore = "needs online_retail.csv.gz in the directory named by PUBLIC_DATA, and gzip"]
fn online_retail_has_its_published_repeat_rate_and_retention() {
    let (_shop, mut client) = serve_online_retail_rows("Quantity > 0");
    let cohorts = client.call("customer_report", json!({}));
    let get_total = |name: &str| cohorts["totals"][name].as_f64().unwrap();
    assert_eq!(format!("{:.2}", 100.0 * get_total("repeat_customers") / get_total("customers")), "65.57");
    assert_eq!(get_total("repeat_rate"), 65.6);
    assert_eq!(
        get_column(&cohorts, "customers"),
        json!([885, 417, 380, 452, 300, 284, 242, 188, 169, 299, 358, 324, 41])
    );

    let retention = client.call("customer_report", json!({"view": "retention", "period": "2010-12"}));
    let [counts, rates] = ["customers", "retention_rate"]
        .map(|name| serde_json::from_value::<Vec<f64>>(get_column(&retention, name)).unwrap());
    // The published rates are whole percentages, so they are compared with unrounded ones.
    let exact_rates = counts.iter().map(|count| 100.0 * count / counts[0]);
    assert_eq!(
        exact_rates.clone().map(|rate| rate.round() as u8).collect::<Vec<_>>(),
        [100, 37, 32, 38, 36, 40, 36, 35, 35, 40, 37, 50, 27]
    );
    assert_eq!(rates, exact_rates.map(|rate| (rate * 10.0).round() / 10.0).collect::<Vec<_>>());
    assert_eq!(get_column(&retention, "is_partial"), json!((0..=12).map(|month| month == 12).collect::<Vec<_>>()));
}

#[test]
#[ignore = "needs online_retail.csv.gz in the directory named by PUBLIC_DATA, and gzip"]
fn online_retail_has_its_published_association_rules() {
    let (_shop, mut client) = serve_online_retail_rows("InvoiceNo NOT LIKE 'C%' AND Description NOT IN ('', 'NA')");
    for (country, product_id, expected) in
        [("France", "22726", json!(["22727", 81.6, 8.64])), ("Germany", "20724", json!(["20719", 84.4, 6.65]))]
    {
        let args = json!({"product_id": product_id, "where": [{"field": "country", "values": [country]}]});
        let pairs = client.call("product_affinity", args);
        let columns = ["other_product_id", "confidence", "lift"].map(|name| get_column(&pairs, name));
        assert!((0..20).any(|index| json!(columns.each_ref().map(|column| &column[index])) == expected), "{pairs}");
    }
}
