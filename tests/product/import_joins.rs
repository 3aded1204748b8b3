//! Separate files of orders, lines and products, and columns that `--column` names.

use std::fs;

use itertools::Itertools;

use crate::support::{CommandOutput, Shop, assert_contains_all};

const ORDERS: &str = "Order ID,Order Date,Customer ID,Shipping\n1,2025-06-13,C1,300\n2,2025-06-14,C2,0\n";
const LINES: &str = "Order ID,Product ID,Qty,Unit Price\n1,B,2,400\n1,C,1,\n2,,1,250\n";
const PRODUCTS: &str = "Product ID,Product Name,Category,Price\nB,Bowl,Kitchen,450\nC,Cup,Kitchen,900\n";
const STORED_LINES: &str = "SELECT order_id, date(ordered_at), product_name, amount \
    FROM orders JOIN order_items USING (order_id) LEFT JOIN products USING (product_id) ORDER BY 1, 3";

fn import_tables(shop: &Shop, tables: &[&str]) -> CommandOutput {
    let names = (0..tables.len()).map(|index| format!("{index}.csv")).collect_vec();
    names.iter().zip(tables).for_each(|(name, table)| fs::write(shop.get_path(name), table).unwrap());
    shop.run_cli(&["import"].into_iter().chain(names.iter().map(String::as_str)).collect_vec())
}

#[test]
fn tables_are_joined_in_any_order_and_a_missing_price_comes_from_the_products() {
    for tables in [ORDERS, LINES, PRODUCTS].into_iter().permutations(3) {
        let shop = Shop::new_for_import();
        import_tables(&shop, &tables).assert_success();
        assert_eq!(shop.query_text(STORED_LINES), "1|2025-06-13|Bowl|800; 1|2025-06-13|Cup|900; 2|2025-06-14|null|250");
        assert_eq!(shop.query_text("SELECT sum(shipping_fee), count(DISTINCT customer_id) FROM orders"), "300|2");
    }
}

#[test]
fn lines_may_lack_the_price_column_or_the_product_column() {
    for (tables, expected) in [
        (
            &[ORDERS, "Order ID,Product ID,Qty\n1,B,2\n2,C,1\n", PRODUCTS][..],
            "1|2025-06-13|Bowl|900; 2|2025-06-14|Cup|900",
        ),
        (&["Order,Date\n1,2025-06-13\n", "Order,Item,Qty,Amount\n1,Bowl,1,400\n"], "1|2025-06-13|Bowl|400"),
        (&["Order,Date\n1,2025-06-13\n", "Order,Qty,Amount\n1,1,400\n"], "1|2025-06-13|null|400"),
        (&["Order,Date,Total\n1,2025-06-13,400\n"], "1|2025-06-13|null|400"),
        (
            &[
                "id,order_id,product_id,quantity\n9,1,7,2\n",
                "id,user_id,created_at\n1,5,2025-06-13\n",
                "id,name,price\n7,Bowl,400\n",
            ],
            "1|2025-06-13|Bowl|800",
        ),
    ] {
        let shop = Shop::new_for_import();
        import_tables(&shop, tables).assert_success();
        assert_eq!(shop.query_text(STORED_LINES), expected);
    }
}

#[test]
fn lines_that_have_their_own_dates_and_prices_are_joined_too() {
    let lines = "Order ID,Date,Product ID,Qty,Unit Price\n1,2025-06-13,B,2,400\n2,2025-06-14,C,1,\n";
    let orders = "Order ID,Date,Status,Total\n1,2025-06-13,Shipped,800\n2,2025-06-14,Cancelled,900\n";
    for (tables, statuses) in
        [(&[lines, PRODUCTS][..], "completed; completed"), (&[lines, orders, PRODUCTS], "completed; cancelled")]
    {
        let shop = Shop::new_for_import();
        import_tables(&shop, tables).assert_success();
        assert_eq!(shop.query_text(STORED_LINES), "1|2025-06-13|Bowl|800; 2|2025-06-14|Cup|900");
        assert_eq!(shop.query_text("SELECT status FROM orders ORDER BY order_id"), statuses);
    }
}

#[test]
fn orders_without_lines_are_reported() {
    let summary =
        import_tables(&Shop::new_for_import(), &[ORDERS, "Order ID,Item,Amount\n1,Bowl,400\n"]).assert_success();
    assert_contains_all(&summary, &["0.csv", "orders without lines, which were not imported: 1 (rows 3)"]);
}

#[test]
fn a_join_that_lacks_a_value_or_has_a_conflict_is_refused() {
    for (tables, parts) in [
        (&[LINES][..], &["ordered_at", "same run"][..]),
        (&[ORDERS, LINES], &["1.csv", "row 3", "Unit Price", "blank"]),
        (&[ORDERS, "Order ID,Item,Amount\n9,Bowl,400\n"], &["1.csv", "row 2", "Order Date"]),
        (&[ORDERS, LINES, &format!("{PRODUCTS}C,Cup,Kitchen,950\n")], &["2.csv, row 4", "another row"]),
    ] {
        assert_contains_all(&import_tables(&Shop::new_for_import(), tables).assert_failure(), parts);
    }
}

#[test]
fn the_column_option_names_corrects_and_removes_columns() {
    let (shop, export) =
        (Shop::new_for_import(), "Ref,Booked,Item,Amount,Billed,Discount\n1,2025-06-13,Bowl,400,440,40\n");
    assert_contains_all(&shop.run_import(export, &[]).assert_failure(), &["ordered_at", "--column", "\"Booked\""]);
    let options =
        ["--column=order_id=Ref", "--column=ordered_at=Booked", "--column=amount=Billed", "--column=line_discount="];
    assert_contains_all(&shop.run_import(export, &options).assert_success(), &["amount=\"Billed\""]);
    assert_eq!(shop.query_text(STORED_LINES), "1|2025-06-13|Bowl|440");
    assert_contains_all(
        &shop.run_import(export, &[options[1], "--column=brand=Maker"]).assert_failure(),
        &["no column \"Maker\""],
    );
    assert_contains_all(&shop.run_import(export, &["--column=amout=Billed"]).assert_failure(), &["nearest is amount"]);
}

#[test]
fn the_column_option_corrects_a_built_in_layout() {
    let export = crate::support::exports::format_grid(&crate::support::exports::read_grid("rakuten.csv"), b',');
    let shop = Shop::new_for_import();
    shop.run_import(export.replace("送料合計", "配送費"), &["--column", "shipping_fee=配送費"]).assert_success();
    assert_eq!(shop.fetch_totals()[..3], [2, 8100, 600]);
}

#[test]
fn a_file_of_customers_is_named_and_does_not_stop_the_join() {
    for customers in [
        "Customer ID,Name,Email\nC1,Aoi,aoi@example.com\n",
        "id,name,email,age,created_at\n1,Aoi,aoi@example.com,30,2024-01-05\n",
        "Customer ID,Created At,Total Spent\nC1,2024-01-05,1700\n",
    ] {
        let shop = Shop::new_for_import();
        let summary = import_tables(&shop, &[customers, ORDERS, LINES, PRODUCTS]).assert_success();
        assert_contains_all(&summary, &["0.csv: it was not read, because it lists customers"]);
        assert_eq!(shop.query_text(STORED_LINES), "1|2025-06-13|Bowl|800; 1|2025-06-13|Cup|900; 2|2025-06-14|null|250");
    }
    let customers = "Customer ID,Name\nC1,Aoi\n";
    assert_contains_all(
        &import_tables(&Shop::new_for_import(), &[customers, customers]).assert_failure(),
        &["only customers"],
    );
}
