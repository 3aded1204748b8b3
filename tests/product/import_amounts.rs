//! The amounts, statuses and products that `import` takes from rows which real exports contain.

use std::fs;

use serde_json::json;

use crate::support::{Shop, assert_contains_all, assert_no_personal_data};

const SHOPIFY: &str = "Name,Created at,Financial Status,Fulfillment Status,Cancelled at,Currency,Subtotal,Shipping,Taxes,\
    Duties,Total,Discount Amount,Refunded Amount,Lineitem name,Lineitem sku,Lineitem quantity,Lineitem price,\
    Lineitem discount,Lineitem requires shipping,Lineitem taxable";
const WOOCOMMERCE: &str = "order_id,order_date,status,order_currency,customer_id,billing_email,shipping_total,fee_total,\
    tax_total,order_total,item_product_id,item_name,item_quantity,item_total";
const WOOCOMMERCE_PACKED: &str = "order_id,order_date,status,order_currency,shipping_total,shipping_tax_total,tax_total,order_total,refund_items,line_item_1";
const AMAZON: &str = "amazon-order-id,purchase-date,order-status,sales-channel,ship-state,sku,currency,shipping-price,\
    item-promotion-discount,vat-exclusive-item-price,quantity,item-price";
const RAKUTEN: &str = "注文番号,注文日時,ステータス,送料合計,消費税合計,クーポン利用総額,店舗発行クーポン利用額,楽天発行クーポン利用額,\
    商品管理番号,SKU管理番号,単価,個数,税込別";
const PLAIN: &str = "Order,Date,Item,Qty,Amount";

/// Each order's id, status, goods, shipping fee and stated total.
const ORDERS: &str = "SELECT order_id, status, round(sum(amount), 3), shipping_fee, total \
    FROM orders LEFT JOIN order_items USING (order_id) GROUP BY 1";
const LINES: &str = "SELECT product_id, quantity, amount FROM order_items ORDER BY 1";

/// Returns a file of `header` and `rows`, in which `@T` stands for a time.
fn build_export(header: &str, rows: &[&str]) -> String {
    let text = format!("{header}\n{}\n", rows.join("\n")).replace("@T", "2025-06-13 10:00:00");
    if header == AMAZON { text.replace(',', "\t") } else { text }
}

/// Imports `rows` into a new database, and returns its shop and the summary.
#[track_caller]
fn import_rows(header: &str, rows: &[&str], options: &[&str]) -> (Shop, String) {
    let shop = Shop::new_for_import();
    let summary = shop.run_import(build_export(header, rows), options).assert_success();
    (shop, summary)
}

#[test]
fn each_order_gets_its_goods_shipping_and_stated_total() {
    #[rustfmt::skip]
    let cases: [(&str, &str, &[&str], &str); 16] = [
        ("a sum without a label", PLAIN, &["1,@T,Bowl,1,400", "1,@T,Cup,1,900", ",,,2,1300"], "1|completed|1300|null|null"),
        ("a tip", SHOPIFY, &["#1,@T -0700,paid,fulfilled,,USD,30,0,0,,33,0,0,Bowl,B,1,30,0,true,true",
            "#1,@T -0700,,,,,,,,,,,,Tip,,1,3,0,false,false"], "#1|completed|30|0|33"),
        ("duties", SHOPIFY, &["#1,@T -0700,paid,fulfilled,,USD,200,15,20,7,242,0,0,Bowl,B,1,200,0,true,true"],
            "#1|completed|220|15|242"),
        ("an edited order", SHOPIFY, &["#1,@T -0700,paid,fulfilled,,USD,50,0,4,,61.5,0,0,Bowl,B,1,50,0,true,true"],
            "#1|completed|54|0|61.5"),
        ("a gift card", SHOPIFY, &["#1,@T +0900,paid,fulfilled,,JPY,3000,0,0,,3000,0,0,Gift Card,,1,3000,0,false,false",
            "#2,@T +0900,paid,fulfilled,,JPY,3000,0,0,,3000,0,0,Bowl,B,1,3000,0,true,true"],
            "#1|completed|null|0|3000; #2|completed|3000|0|3000"),
        ("shipping taxed at 13%", SHOPIFY, &["#1,@T -0700,paid,fulfilled,,USD,200,10,27.30,,237.30,0,0,Bowl,B,1,200,0,true,true"],
            "#1|completed|226|11.3|237.3"),
        ("a stated shipping tax", WOOCOMMERCE_PACKED,
            &["1,@T,completed,JPY,500,50,450,5950,,name:Tea|product_id:1|quantity:1|total:5000|tax:400"], "1|completed|5400|550|5950"),
        ("payment by gift card", WOOCOMMERCE, &["1,@T,completed,JPY,0,,0,0,0,1500,9,Tea,1,4000"], "1|completed|4000|0|1500"),
        ("a negative fee", WOOCOMMERCE, &["1,@T,completed,JPY,0,,0,-1000,0,3000,9,Tea,1,4000"], "1|completed|3000|0|3000"),
        ("a returned parcel", AMAZON, &["1,@T,Shipped - Delivered to Buyer,Amazon.co.jp,,T,JPY,,,,1,700",
            "2,@T,Shipped - Returned to Seller,Amazon.co.jp,,T,JPY,,,,1,900"], "1|completed|700|0|null; 2|returned|900|0|null"),
        ("a promotion before VAT", AMAZON, &["1,@T,Shipped,Amazon.co.uk,,T,GBP,,5.00,50.00,1,60.00"], "1|completed|54|0|null"),
        ("only Rakuten's coupon", RAKUTEN, &["1,@T,500,0,0,500,,500,tea,,2000,1,1"], "1|completed|2000|0|null"),
        ("both coupons", RAKUTEN, &["1,@T,500,0,0,800,300,500,tea,,2000,1,1"], "1|completed|1700|0|null"),
        ("an exponent", PLAIN, &["1,@T,Bowl,1,2.50E+03"], "1|completed|2500|null|null"),
        ("shipping on the first row", "Order,Date,Item,Qty,Amount,Shipping", &["1,@T,Bowl,1,400,300", "1,@T,Cup,1,900,0"],
            "1|completed|1300|300|null"),
        ("an equal tax on each line", "Order,Date,Item,Qty,Amount,Tax,Currency", &["1,@T,Tea,1,6.00,0.47,USD", "1,@T,Pie,1,6.00,0.47,USD"],
            "1|completed|12.94|null|null"),
    ];
    for (case, header, rows, expected) in cases {
        assert_eq!(import_rows(header, rows, &[]).0.query_text(ORDERS), expected, "{case}");
    }
}

#[test]
fn a_stated_total_that_differs_is_reported() {
    let (_, summary) = import_rows(WOOCOMMERCE, &["71,@T,completed,JPY,0,,0,0,0,1500,9,Tea,1,4000"], &[]);
    assert_contains_all(&summary, &["stated total differs", "\"71\""]);
}

#[test]
fn currency_and_time_zone_come_from_the_file() {
    let row = "#1,2025-05-31 13:00:00 -0700,paid,fulfilled,,USD,30,0,0,,30,0,0,Bowl,B,1,30,0,true,true";
    let (shop, summary) = import_rows(SHOPIFY, &[row], &[]);
    assert_contains_all(&summary, &["30 USD"]);
    assert_eq!(shop.serve().fetch_revenue(json!({"period": "2025-05"})).as_f64(), Some(30.0));

    let (_, summary) = import_rows(&format!("{PLAIN},Currency"), &["1,@T,Bowl,1,2.25,USD", "2,@T,Cup,1,4.50,USD"], &[]);
    assert_contains_all(&summary, &["6.75 USD"]);
}

#[test]
fn decimal_commas_apply_to_the_whole_file() {
    let rows = ["1;13.06.2025;Bowl;1;10,50", "2;14.06.2025;Cup;1;3,125"];
    let (shop, _) = import_rows(&PLAIN.replace(',', ";"), &rows, &["--currency", "EUR"]);
    assert_eq!(shop.query_text(LINES), "Bowl|1|10.5; Cup|1|3.125");
}

#[test]
fn respelled_order_numbers_quantities_and_markers_keep_their_meaning() {
    let (shop, _) = import_rows(PLAIN, &["７１,@T,Bowl,1,400", "7.10E+01,@T,Cup,1,900"], &[]);
    assert_eq!(shop.query_text(ORDERS), "71|completed|1300|null|null");

    let (shop, _) = import_rows(&PLAIN.replace(',', ";"), &["1;@T;Bowl;2,0;¥3,000"], &[]);
    assert_eq!(shop.query_text(LINES), "Bowl|2|3000");

    for marker in ["-9999", "-9999.0", "\"-9,999\"", "(9999)"] {
        let (shop, _) = import_rows(RAKUTEN, &[&format!("1,@T,1.00E+02,{marker},{marker},0,0,0,tea,,2000,1,1")], &[]);
        assert_eq!(shop.query_text(ORDERS), "1|pending|2000|0|null", "{marker}");
    }
}

#[test]
fn refunds_are_summed_and_dated() {
    let row = "#1,@T +0900,partially_refunded,fulfilled,,JPY,1000,0,0,,1000,0,800,Bowl,B,1,1000,0,true,true";
    let summary =
        import_rows(SHOPIFY, &[row], &[]).0.serve().call("sales_summary", json!({"metrics": ["net_revenue"]}));
    assert_eq!([&summary["totals"]["revenue"], &summary["totals"]["net_revenue"]], [1000, 200]);

    let refunds = "amount:300|reason:chipped|date:2025-06-20 09:00:00;amount:150.00|reason:|date:2025-06-15 09:00:00";
    let row = format!("1,@T,completed,JPY,0,0,0,5000,{refunds},name:Tea|product_id:1|quantity:1|total:5000");
    let (shop, _) = import_rows(WOOCOMMERCE_PACKED, &[&row], &[]);
    assert_eq!(shop.query_text("SELECT refunded, refunded_at FROM orders"), "450|2025-06-20 09:00");
}

#[test]
fn an_unknown_status_is_kept_uncounted_and_noted() {
    let rows = ["1,@T,completed,JPY,0,,0,0,0,700,9,Tea,1,700", "2,@T,deposit-paid,JPY,0,,0,0,0,900,9,Tea,1,900"];
    let (shop, summary) = import_rows(WOOCOMMERCE, &rows, &[]);
    let report = shop.serve().call("sales_summary", json!({}));
    assert_eq!(report["totals"]["revenue"], 700);
    assert!(summary.contains("deposit-paid") && report.to_string().contains("deposit-paid"), "{summary}{report}");
}

#[test]
fn a_trashed_order_is_removed() {
    let rows = ["1,@T,completed,JPY,0,,0,0,0,700,9,Tea,1,700", "2,@T,completed,JPY,0,,0,0,0,900,9,Tea,1,900"];
    let (shop, _) = import_rows(WOOCOMMERCE, &rows, &[]);
    shop.run_import(build_export(WOOCOMMERCE, &[rows[0], &rows[1].replace("completed", "trash")]), &[])
        .assert_success();
    assert_eq!(shop.query_text(ORDERS), "1|completed|700|0|700");
}

#[test]
fn a_member_who_later_orders_as_a_guest_is_one_customer() {
    let rows = [
        "1,@T,completed,JPY,4,a@example.com,0,0,0,700,9,Tea,1,700",
        "2,@T,completed,JPY,0,a@example.com,0,0,0,700,9,Tea,1,700",
    ];
    let (shop, _) = import_rows(WOOCOMMERCE, &rows, &[]);
    assert_eq!(shop.query_text("SELECT count(customer_id), count(DISTINCT customer_id) FROM orders"), "2|1");
}

#[test]
fn variants_are_separate_products_or_one_with_a_neutral_name() {
    let rows =
        ["1,@T,completed,JPY,0,,0,0,0,700,9,Apron - S,1,700", "2,@T,completed,JPY,0,,0,0,0,1400,9,Apron - L,2,1400"];
    assert_eq!(import_rows(WOOCOMMERCE, &rows, &[]).0.query_text("SELECT product_name FROM products"), "Apron");

    let rows = [
        "1,@T,500,0,0,0,0,0,tea,100g,1000,1,1",
        "2,@T,500,0,0,0,0,0,tea,500g,4000,1,1",
        "3,@T,500,0,0,0,0,0,pot,pot,900,1,1",
    ];
    assert_eq!(import_rows(RAKUTEN, &rows, &[]).0.query_text(LINES), "pot|1|900; tea-100g|1|1000; tea-500g|1|4000");
}

#[test]
fn orders_without_a_usable_value_are_set_aside_by_number_and_noted() {
    #[rustfmt::skip]
    let cases: [(&str, [&str; 2], &[&str]); 3] = [
        (AMAZON, ["K1,@T,Shipped,Amazon.co.jp,,T,JPY,,,,1,70", "X2,@T,Shipped,Amazon.co.jp,,T,JPY,,,,2,"], &[]),
        (AMAZON, ["K1,@T,Shipped,Amazon.co.uk,,T,GBP,,,,1,70", "X2,@T,Shipped,Amazon.it,,T,EUR,,,,1,80"], &["--currency", "GBP"]),
        ("Order,Date,Item,Qty,Amount,Discount", ["K1,@T,Bowl,1,70,0", "X2,@T,Bowl,1,400,600"], &["--currency", "JPY"]),
    ];
    for (header, rows, options) in cases {
        let (shop, summary) = import_rows(header, &rows, options);
        assert_contains_all(&summary, &["orders set aside: 1", "\"X2\", row 3"]);
        assert_eq!(shop.query_text("SELECT order_id, amount FROM order_items"), "K1|70");
        assert_contains_all(&shop.serve().call("sales_summary", json!({})).to_string(), &["set aside"]);
    }
}

#[test]
fn a_table_without_order_numbers_has_revenue_and_no_order_count() {
    let (shop, _) = import_rows("売上日,商品名,単価,数量", &["2025/6/13,急須,1500,2", "2025/6/13,煎茶,800,1"], &[]);
    let report = shop.serve().call("sales_summary", json!({}));
    assert_eq!([&report["totals"]["revenue"], &report["totals"]["orders"]], [&json!(3800), &json!(null)]);
}

#[test]
fn a_table_without_a_customer_column_has_no_customer_count() {
    for (header, expected_count) in [("備考", json!(null)), ("顧客ID", json!(1))] {
        let (shop, _) = import_rows(&format!("注文番号,注文日,金額,{header}"), &["1,2025/6/13,1500,K1"], &[]);
        let report = shop.serve().call("sales_summary", json!({"metrics": ["customers", "new_customers"]}));
        assert_eq!([&report["totals"]["customers"], &report["totals"]["new_customers"]], [&expected_count; 2]);
    }
}

#[test]
fn a_row_that_a_rule_ignores_may_have_another_date() {
    let shop = Shop::new_for_import();
    let columns =
        "[columns]\norder_id = 'Order'\nordered_at = 'Date'\nproduct_id = 'Item'\nquantity = 'Qty'\namount = 'Amount'";
    let rows = ["1,2025-06-13,Bowl,1,400,Sale", "1,2025-06-15,--,--,--,Label"];
    for rule in [
        "[[lines]]\nkind = 'ignored'\nwhen.Type = 'Label'",
        "[[statuses]]\nstatus = 'ignored'\nwhen.Type = 'Label'\n[[statuses]]\nstatus = 'completed'\nwhen.Type = '*'",
    ] {
        fs::write(shop.get_path("ledger.toml"), format!("{columns}\n{rule}")).unwrap();
        for rows in [rows, [rows[1], rows[0]]] {
            shop.run_import(build_export(&format!("{PLAIN},Type"), &rows), &["--layout", "ledger.toml"])
                .assert_success();
            assert_eq!(shop.query_text("SELECT ordered_at, amount FROM orders, order_items"), "2025-06-13 00:00|400");
        }
    }
}

#[test]
fn an_export_that_is_truncated_in_its_last_price_is_refused() {
    let rows = ["1,@T,Shipped,Amazon.co.jp,,T,JPY,,,,1,700", "2,@T,Shipped,Amazon.co.jp,,T,JPY,,,,1,39800"];
    let price_last = build_export(AMAZON, &rows);
    for export in [price_last.replace('\n', "\tnote\n"), price_last] {
        let shop = Shop::new_for_import();
        shop.run_import(&export, &[]).assert_success();
        let truncated = &export[..export.rfind("800").unwrap()];
        assert_contains_all(&shop.run_import(truncated, &[]).assert_failure(), &["row 3", "cut off"]);
        assert_eq!(shop.query_text("SELECT sum(amount) FROM order_items"), "40500");
    }
}

#[test]
fn a_missing_last_line_end_is_accepted_in_a_plain_table_and_where_the_total_matches() {
    let summary =
        Shop::new_for_import().run_import(build_export(PLAIN, &["1,@T,Bowl,1,400"]).trim_end(), &[]).assert_success();
    assert_contains_all(&summary, &["400 JPY", "row 2 ends in a number without a line end"]);
    let export = build_export(WOOCOMMERCE, &["1,@T,completed,JPY,0,,0,0,0,700,9,Tea,1,700"]);
    assert!(!Shop::new_for_import().run_import(export.trim_end(), &[]).assert_success().contains("line end"));
}

#[test]
fn a_name_or_address_is_neither_stored_as_a_region_nor_printed_as_a_header() {
    let rows = ["佐藤 葵", "1-2-3 Hidden St", "Aoi Sato", "東京都 1-2-3 Hidden St"]
        .map(|state| format!("{},@T,Shipped,Amazon.co.jp,{state},T,JPY,,,,1,700", state.len()));
    let (shop, _) = import_rows(AMAZON, &rows.each_ref().map(String::as_str), &[]);
    assert_eq!(shop.query_text("SELECT count(*), group_concat(prefecture) FROM orders"), "4|東京都");

    for row in [
        "7,@T,佐藤 葵,1-2-3 Hidden St,Tea,1,700",
        "Order,Item,佐藤 葵,090-1234-5678,700",
        "佐藤 葵,1-2-3 Hidden St,Tea",
    ] {
        for options in [&[][..], &["--format", "shopify"]] {
            let error = Shop::new_for_import().run_import(build_export(row, &[row]), options).assert_failure();
            assert_contains_all(&error, &["no header"]);
            assert_no_personal_data(&error);
        }
    }
}
