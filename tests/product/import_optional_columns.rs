//! Each layout fills the optional columns that its export has.

use crate::support::Shop;
use crate::support::exports::{format_grid, read_grid};

/// An export, the columns that are added to each of its rows, the selected columns, and their values for its first line.
type Case = (&'static str, &'static [(&'static str, &'static str)], &'static str, &'static str);

#[rustfmt::skip]
const CASES: [Case; 10] = [
    ("shopify.csv",
        &[("Payment Method", "Card"), ("Discount Code", "JUNE"), ("Fulfilled at", "2025-06-14 09:00:00 +0900"),
            ("Shipping Country", "JP"), ("Vendor", "Example Tea")],
        "payment_method, coupon_code, shipped_at, country, brand, total, discount, tax",
        "Card|JUNE|2025-06-14 09:00|JP|Example Tea|4500|400|146"),
    ("amazon.txt", &[("payment-method-details", "CreditCard"), ("promotion-ids", "JUNE"), ("ship-country", "JP")],
        "payment_method, coupon_code, country, discount, tax", "CreditCard|JUNE|JP|200|148"),
    ("rakuten.csv",
        &[("支払方法名", "銀行振込"), ("店舗発行クーポンコード", "JUNE"), ("商品税率", "0.08"), ("発送完了報告日時", "2025/06/14 09:00:00")],
        "payment_method, coupon_code, shipped_at, total, discount, tax_rate, tax", "銀行振込|JUNE|2025-06-14 09:00|4900|40|8|145"),
    ("base.csv", &[("支払い方法", "コンビニ決済")], "payment_method, discount, tax_rate, tax", "コンビニ決済|230|8|153"),
    ("eccube.csv", &[("支払方法(名称)", "代金引換"), ("発送日", "2025-06-14 09:00:00")],
        "payment_method, shipped_at, total, tax_rate, tax", "代金引換|2025-06-14 09:00|5972|8|146"),
    ("woocommerce.csv",
        &[("payment_method", "stripe"), ("coupon_items", "code:june|description:|amount:500;code:vip|amount:0"),
            ("completed_date", "2025-06-14 09:00:00"), ("shipping_country", "JP")],
        "payment_method, coupon_code, shipped_at, country, total, discount, tax", "stripe|june, vip|2025-06-14 09:00|JP|5500|200|180"),
    ("woocommerce_packed.csv", &[], "total, discount, tax", "5500|200|180"),
    ("colorme.csv", &[], "payment_method, total, discount, order_items.cost", "代金引換|5430|200|400"),
    ("etsy.csv", &[], "payment_method, coupon_code, date(shipped_at), country, discount", "online_cc|JUNE|2025-06-15|Japan|200"),
    ("square.csv", &[], "category, discount, tax", "Tea|200|144"),
];

fn import_with_columns(name: &str, added_columns: &[(&str, &str)]) -> Shop {
    let (shop, mut rows) = (Shop::new_for_import(), read_grid(name));
    for (index, row) in rows.iter_mut().enumerate() {
        row.extend(added_columns.iter().map(|&(header, value)| if index == 0 { header } else { value }.to_owned()));
    }
    shop.run_import(format_grid(&rows, b','), &[]).assert_success();
    shop
}

#[test]
fn each_layout_fills_its_optional_columns() {
    for (name, added_columns, selected, expected) in CASES {
        let sql = format!(
            "SELECT {selected} FROM orders JOIN order_items USING (order_id) JOIN products USING (product_id) \
             ORDER BY ordered_at, order_items.rowid LIMIT 1"
        );
        assert_eq!(import_with_columns(name, added_columns).query_text(&sql), expected, "{name}");
    }
}

#[test]
fn a_cancellation_keeps_its_time() {
    let sql = "SELECT order_id, cancelled_at FROM orders WHERE cancelled_at NOT NULL";
    assert_eq!(import_with_columns("shopify.csv", &[]).query_text(sql), "#1003|2025-06-16 09:00");
}
