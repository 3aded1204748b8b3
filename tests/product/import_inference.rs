//! A table without a layout gives the right revenue, or the import asks for the option that decides it.

use serde_json::json;

use crate::support::{Shop, assert_contains_all};

/// Builds a table from `columns` and `rows` separated by ` / `. Each row starts with its order id, and gets a date and a
/// product of its own.
fn build_table(columns: &str, rows: &str) -> String {
    let prefix = if columns.is_ascii() { "Date,Item,Order ID" } else { "注文日,商品名,注文番号" };
    let rows = rows.split(" / ").enumerate().map(|(index, row)| format!("2025-06-13,Item {index},{row}\n"));
    format!("{prefix},{columns}\n{}", rows.collect::<String>())
}

/// Returns the stored revenue, or the error message. A table with English headers is in dollars.
fn import_revenue(columns: &str, rows: &str, overrides: &[&str]) -> Result<f64, String> {
    let (shop, currency) = (Shop::new_for_import(), if columns.is_ascii() { "USD" } else { "JPY" });
    let options = overrides.iter().flat_map(|it| ["--column", it]).chain(["--currency", currency]);
    let output = shop.run_import(build_table(columns, rows), &options.collect::<Vec<_>>());
    if !output.succeeded {
        return Err(output.assert_failure());
    }
    Ok(shop.connect().query_row("SELECT round(sum(amount), 2) FROM order_items", [], |row| row.get(0)).unwrap())
}

#[test]
fn ordinary_tables_import_without_a_question() {
    let cases = [
        ("Qty,Unit Price", "1,2,4.50 / 1,1,3", 12.0),
        // Discounts.
        ("Qty,Price,Discount", "1,2,10,0.1 / 2,1,10,0", 28.0),
        ("Qty,Price,Discount", "1,2,10,25% / 2,1,200,0.5%", 214.0),
        ("Qty,Price,Discount", "1,2,10,3 / 2,1,10,", 27.0),
        ("Qty,Price,Discount Amount", "1,2,10,0.10", 19.9),
        ("Qty,Price,Discount,Total", "1,2,10,0.10,19.90", 19.9),
        ("Qty,Price,Discount,Total", "1,2,20,10,36", 36.0),
        ("Qty,Price,Discount,Total", "1,3,10,2,24", 24.0),
        ("Qty,Price,Discount %,Discount Amount", "1,2,20,10,4", 36.0),
        ("Qty,Sales,Discount", "1,2,16,0.2", 16.0),
        ("Gross Sales,Discount,Net Sales", "1,20,3,17", 17.0),
        ("Amount,Discount", "1,20,2 / 1,30,2 / 2,20,2 / 2,30,2 / 3,20,2 / 3,30,2", 144.0),
        ("Amount,Discount", "1,20,2 / 1,30,2 / 2,20,2 / 2,30,2 / 3,20,2 / 3,30,2 / 4,20,0 / 4,30,2", 186.0),
        // Tax.
        ("Amount,Tax", "1,8.00,0.62 / 1,8.00,0.62", 17.24),
        ("Qty,Price,VAT", "1,1,12,2 / 2,2,15,5", 42.0),
        ("Qty,Price,VAT", "1,1,10,2 / 2,2,15,6", 48.0),
        ("Qty,Price,Discount,VAT", "1,1,12,3,2 / 2,2,15,0,5", 39.0),
        ("Qty,Price,Tax 5%,Total", "1,2,10,1,21", 21.0),
        ("Qty,Price,Tax Rate,Total", "1,2,10,5%,21", 21.0),
        ("Subtotal,Tax,Amount", "1,20,1.55,21.55", 21.55),
        ("Gross Amount,Net Amount,Tax Amount", "1,40,35,5", 40.0),
        ("Qty,Price (excl. VAT),VAT rate", "1,2,10,20", 24.0),
        ("Total,Tax", "1,21.55,1.55", 21.55),
        ("数量,単価(税込),消費税", "1,2,550,100", 1100.0),
        ("数量,単価,消費税", "1,2,550,100 / 2,1,1080,80", 2180.0),
        ("数量,単価,消費税", "1,2,500,100 / 2,1,1000,80", 2180.0),
        ("数量,税抜単価,金額,税率", "1,2,500,1000,10% / 2,1,1000,1000,8%", 2180.0),
        ("数量,単価,金額(税込)", "1,2,500,1100", 1100.0),
        ("売上金額(税抜),売上金額(税込)", "1,1000,1100", 1100.0),
        ("数量,単価,値引き,消費税,合計", "1,2,500,100,90,990", 990.0),
        // Amounts of the order, repeated on its rows.
        ("Qty,Price,Shipping,Total", "1,1,10,5,35 / 1,1,20,5,35", 30.0),
        ("Qty,Price,Discount,Total", "1,1,10,3,27 / 1,1,20,3,27", 27.0),
        ("Qty,Price,Discount,Total", "1,1,10,3,24 / 1,1,20,3,24", 24.0),
        ("Qty,Price,Subtotal,Tax,Total", "1,1,10,30,2.10,32.10 / 1,1,20,30,2.10,32.10", 32.1),
        ("Qty,Price,Tax,Total", "1,1,10,2.10,30 / 1,1,20,2.10,30", 30.0),
        ("数量,単価,消費税", "1,1,1100,300 / 1,1,2200,300", 3300.0),
        ("Subtotal,Discount,Tax,Shipping,Total", "1,30,3,2,5,34", 29.0),
    ];
    let results = cases.map(|(columns, rows, expected)| (columns, rows, expected, import_revenue(columns, rows, &[])));
    let failures: Vec<_> = results.iter().filter(|(.., expected, actual)| *actual != Ok(*expected)).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn ambiguous_tables_ask_and_each_answer_gives_its_revenue() {
    /// The values of `--column`, and the revenue that they give.
    type Answer = (&'static [&'static str], f64);
    let cases: [(_, _, &[Answer]); 12] = [
        (
            "Qty,Price,Discount,Total",
            "1,2,10,3,20",
            &[(&["line_discount=Discount"], 17.0), (&["line_discount="], 20.0)],
        ),
        (
            "Qty,Price,Discount,Total",
            "1,2,10,10%,20",
            &[(&["discount_rate=Discount"], 18.0), (&["discount_rate="], 20.0)],
        ),
        ("Sales,Discount", "1,10,3 / 1,20,3", &[(&["discount=Discount"], 27.0)]),
        ("Qty,Price,Sales", "1,2,10,27", &[(&["amount=Sales"], 27.0), (&["amount=", "charged="], 20.0)]),
        ("Sales,Revenue", "1,20,27", &[(&["amount=Sales"], 20.0), (&["amount=Revenue"], 27.0)]),
        ("Amount,Discount", "1,10,3 / 1,20,3", &[(&["line_discount=Discount"], 24.0), (&["discount=Discount"], 27.0)]),
        ("Amount,Discount", "1,10,0.50", &[(&["line_discount=Discount"], 9.5), (&["discount_rate=Discount"], 5.0)]),
        ("Amount,Discount", "1,200,5 / 2,200,10 / 3,200,15", &[(&["discount_rate=Discount"], 540.0)]),
        ("金額,税率", "1,1000,10%", &[(&["tax_rate=税率"], 1000.0), (&["tax_percent=税率"], 1100.0)]),
        ("金額,消費税(8%),消費税(10%)", "1,1000,0,100", &[(&["line_tax=消費税(8%)"], 1000.0)]),
        ("Qty,Total", "1,1,30 / 1,2,30", &[(&["amount=Total"], 60.0)]),
        ("Shipping,Total", "1,5,30", &[(&["amount=Total"], 30.0)]),
    ];
    for (columns, rows, answers) in cases {
        let question = import_revenue(columns, rows, &[]).expect_err(columns).replace('"', "");
        for (overrides, expected) in answers {
            assert_contains_all(&question, overrides);
            assert_eq!(import_revenue(columns, rows, overrides), Ok(*expected), "{columns}: {overrides:?}");
        }
    }
}

#[test]
fn named_amount_is_not_discounted_twice() {
    assert_eq!(import_revenue("Qty,Price,Discount,Due", "1,2,10,3,17", &["amount=Due"]), Ok(17.0));
}

#[test]
fn rare_discount_is_deducted_once() {
    let rows: String = (2..100).map(|id| format!(" / {id},1,10,0,10")).collect();
    assert_eq!(import_revenue("Qty,Price,Discount,Amount", &format!("1,1,10,3,7{rows}"), &[]), Ok(987.0));
}

#[test]
fn currency_is_detected_or_asked_for() {
    for (columns, rows, expected) in [
        ("金額", "1,80", "currency is JPY"),
        ("Amount", "1,£8", "currency is GBP"),
        ("Amount", "1,8 EUR", "currency is EUR"),
        ("amount_usd", "1,800", "currency is USD"),
        ("Amount", "1,25", "--currency"),
        ("Amount,Tax", "1,800,0.62", "--currency"),
        ("Amount", "1,$800", "--currency"),
        ("Amount", "1,¥12.50", "--currency"),
        ("金額(ドル)", "1,800", "--currency"),
        ("金額(千円)", "1,800", "no column was recognised"),
    ] {
        let output = Shop::new_for_import().run_import(build_table(columns, rows), &[]);
        assert_contains_all(
            &if expected.starts_with("currency") { output.assert_success() } else { output.assert_failure() },
            &[expected],
        );
    }
}

#[test]
fn summary_names_unused_columns_and_missing_tax() {
    let summary = Shop::new_for_import()
        .run_import(build_table("金額(税抜),手数料,販路", "1,1000,330,楽天"), &[])
        .assert_success();
    assert_contains_all(&summary, &["not used: \"手数料\"", "not used: \"販路\"", "revenue excludes it"]);
}

#[test]
fn joined_tables_may_share_header_names() {
    let shop = Shop::new_for_import();
    std::fs::write(shop.get_path("orders.csv"), "Order ID,Date,Discount\n1,2025-06-13,100\n").unwrap();
    std::fs::write(shop.get_path("lines.csv"), "Order ID,Item,Amount,Discount\n1,Mug,1000,30\n1,Cup,500,0\n").unwrap();
    shop.run_cli(&["import", "orders.csv", "lines.csv", "--currency", "JPY"]).assert_success();
    assert_eq!(shop.serve().fetch_revenue(json!({})), 1370.0);
}

#[test]
fn customer_name_is_personal_and_gets_a_serial_id() {
    let shop = Shop::new_for_import();
    shop.run_import(build_table("顧客名,金額", "1,架空 花子,500 / 2,架空 花子,700"), &[]).assert_success();
    let sql = "SELECT customer_id, name, count(*) FROM orders JOIN customers USING (customer_id) GROUP BY 1";
    let (id, name, order_count): (String, String, i64) =
        shop.connect().query_row(sql, [], |row| row.try_into()).unwrap();
    assert!(id.is_ascii() && id.ends_with('1'), "{id}");
    assert_eq!((name.as_str(), order_count), ("架空 花子", 2));
}

#[test]
fn row_of_data_is_not_quoted_as_a_header() {
    let table = "Order,Item,Hanako Kaku,Jun 13 2025\nOrder,Mug,Taro Kaku,Jun 14 2025\n";
    assert!(!Shop::new_for_import().run_import(table, &[]).assert_failure().contains("Kaku"));
}

#[test]
fn a_state_column_holds_statuses_or_regions_by_its_values() {
    for (rows, expected_revenue) in [("1,2400,Delivered / 2,2400,Cancelled", 2400), ("1,2400,Ohio / 2,2400,CA", 4800)] {
        let shop = Shop::new_for_import();
        shop.run_import(build_table("Amount,State", rows), &["--currency", "JPY"]).assert_success();
        assert_eq!(shop.serve().fetch_revenue(json!({})), expected_revenue, "{rows}");
    }
}
