//! Groupings, metrics, filters and declarations, on one small shop whose figures are computed by hand.

mod built_in;
mod declared;
mod filters;
mod optional_columns;
mod startup;

use serde_json::{Value, json};

use crate::support::declarations::OPTIONAL_COLUMNS;
use crate::support::{Client, Deploy, Shop};

/// The counted orders are A1 (2,160) in May, and A2 (4,380), A3 (3,300) and A4 (1,100) in June: 10,940 in all.
const SHOP_SQL: &str = "
    CREATE TABLE customers (customer_id, prefecture, signed_up_on, name, email, phone, tier, age);
    INSERT INTO customers VALUES
        ('C1', '東京都', NULL, '佐藤 葵', 'buyer00012@example.com', '090-1234-5678', 'Gold', 30),
        ('C2', '大阪府', NULL, NULL, NULL, NULL, 'silver', 50);
    CREATE TABLE products (product_id, product_name, category, brand, cost, supplier, weight);
    INSERT INTO products VALUES
        ('P1', 'Green Tea', 'Drinks',  'Kiku', 400,  'North', 0.1),
        ('P2', 'Teapot',    'Kitchen', 'Acme', NULL, 'South', 2),
        ('P3', 'Cup',       'Kitchen', 'Acme', 200,  'South', 0.3);
    CREATE TABLE orders (order_id, ordered_at, customer_id, channel, status, shipping_fee, refunded, total,
        payment_method, coupon_code, country, gift_wrap, points_used, shipped_at, cancelled_at, refunded_at);
    INSERT INTO orders VALUES
        ('A1', '2025-05-20 09:00', 'C1', 'Amazon',  'completed', 0,   NULL, 2160,
         'card', NULL,     'JP', 'Ribbon', 100,  '2025-05-22 08:00', NULL, NULL),
        ('A2', '2025-06-01 10:00', 'C1', 'web',     'completed', 500, 300,  4880,
         'card', 'SALE10', 'JP', 'Ribbon', 400,  '2025-06-02 15:00', NULL, '2025-07-05 11:00'),
        ('A3', '2025-06-15 12:00', 'C2', 'amazon ', 'completed', 0,   NULL, 3300,
         'cod',  NULL,     'US', 'Box',    NULL, NULL,               NULL, NULL),
        ('A4', '2025-06-20 23:00', NULL, 'web',     'completed', 300, NULL, 1400,
         'card', 'SALE10', NULL, NULL,     0,    '2025-07-01 01:00', NULL, NULL),
        ('A5', '2025-06-10 08:00', 'C2', 'web',     'cancelled', 0,   NULL, 9720,
         'card', NULL,     'US', 'Box',    900,  NULL, '2025-07-02 09:00', NULL),
        ('A6', '2025-06-05 08:00', 'C2', 'mall',    'returned',  0,   1080, 1080,
         'cod',  NULL,     'US', NULL,     NULL, NULL, NULL, '2025-06-25 09:00');
    CREATE TABLE order_items (order_id, product_id, quantity, amount, discount, tax, tax_rate, cost, size, handling_fee);
    INSERT INTO order_items VALUES
        ('A1', 'P1', 2, 2160, 0,    160,  8,    NULL, 'S', 10),
        ('A2', 'P1', 1, 1080, 120,  80,   8,    500,  'S', 20),
        ('A2', 'P2', 1, 3300, 300,  300,  10,   NULL, 'L', 30),
        ('A3', 'P2', 1, 3300, NULL, 300,  10,   2000, 'L', NULL),
        ('A4', 'P3', 2, 1100, 100,  NULL, NULL, NULL, 'S', 40),
        ('A5', 'P1', 9, 9720, 0,    720,  8,    NULL, 'L', 99),
        ('A6', 'P1', 1, 1080, 0,    80,   8,    NULL, 'S', 99)";

/// Returns the checks that run on every engine.
#[cfg(all(feature = "postgres", feature = "bigquery"))]
pub fn iter_checks() -> impl Iterator<Item = &'static crate::warehouses::engines::NamedCheck> {
    [built_in::CHECKS, filters::CHECKS, declared::CHECKS, optional_columns::CHECKS].into_iter().flatten()
}

fn build_shop() -> Shop {
    Shop::from_sql(SHOP_SQL)
}

/// Serves the shop with every optional column. `config` continues its `[shop]` table.
fn serve_shop(deploy: Deploy, config: &str) -> (Shop, Client) {
    let shop = deploy(build_shop());
    shop.configure(&format!("[shop]\nextra_columns = {OPTIONAL_COLUMNS:?}\n{config}"));
    let client = shop.serve();
    (shop, client)
}

/// Returns the rows of `table` with only the columns `names`.
#[track_caller]
fn select_columns(table: &Value, names: &[&str]) -> Value {
    let columns: Vec<_> = names.iter().map(|name| crate::support::get_column(table, name)).collect();
    (0..table["rows"].as_array().unwrap().len())
        .map(|row| Value::from_iter(columns.iter().map(|column| column[row].clone())))
        .collect()
}

#[track_caller]
fn fetch_summary_rows(client: &mut Client, args: Value, names: &[&str]) -> Value {
    select_columns(&client.call("sales_summary", args), names)
}

/// Checks the total of each metric in the object `expected`, one at a time and all together.
#[track_caller]
fn assert_totals(client: &mut Client, expected: Value) {
    let expected = expected.as_object().unwrap();
    let names: Vec<_> = expected.keys().collect();
    for metrics in names.chunks(1).chain([&names[..]]) {
        let report = client.call("sales_summary", json!({"group_by": "year", "metrics": metrics}));
        for &name in metrics {
            assert_eq!(report["totals"][name].as_f64(), expected[name].as_f64(), "total {name}");
            assert_eq!(
                crate::support::get_column(&report, name)[0].as_f64(),
                expected[name].as_f64(),
                "{name} in 2025"
            );
        }
    }
}

/// Returns the input schema of `tool` as text.
fn fetch_input_schema(client: &mut Client, tool: &str) -> String {
    let list = client.fetch_result("tools/list", json!({}));
    list["tools"].as_array().unwrap().iter().find(|entry| entry["name"] == tool).unwrap()["inputSchema"].to_string()
}
