//! Which version of an order wins, and which orders and customers are the same.

use std::fs;

use itertools::Itertools;
use serde_json::json;

use super::build_sheet;
use crate::support::{Shop, assert_contains_all, exports};

const TEA_ORDER: &str = "1,2025-06-01,completed,7,a@example.com,TEA,Tea,1,1000";
const POT_ORDER: &str = "2,2025-06-02,completed,8,b@example.com,POT,Pot,1,3000";
const ORDERS_QUERY: &str = "SELECT order_id, status, amount FROM orders JOIN order_items USING (order_id) ORDER BY 1";

/// Returns a shop for each order in which `exports` can be imported. A later one of `exports` has a newer file.
fn import_permutations(exports: &[String]) -> Vec<(Shop, String)> {
    let import_all = |permutation: Vec<(u64, &String)>| {
        let shop = Shop::new_for_import();
        let output =
            permutation.iter().map(|(day, export)| shop.import_export(export, *day, &[]).assert_success()).join("");
        (shop, output)
    };
    (1..).zip(exports).permutations(exports.len()).map(import_all).collect()
}

#[test]
fn the_same_orders_under_another_channel_name_rename_the_channel() {
    let (shop, path) = (Shop::new_for_import(), exports::get_export_path("woocommerce.csv"));
    shop.run_cli(&["import", &path]).assert_success();
    let expected_totals = shop.fetch_totals();
    for (options, channel) in
        [(&["--channel", "WooCommerce"][..], "WooCommerce"), (&["--channel", "本店"], "本店"), (&[], "本店")]
    {
        shop.run_cli(&[&["import", &path], options].concat()).assert_success();
        assert_eq!(shop.fetch_totals(), expected_totals);
        assert_eq!(shop.query_rows("SELECT DISTINCT channel FROM orders"), json!([[channel]]));
    }
}

#[test]
fn an_order_split_between_two_files_of_one_run_is_refused() {
    let shop = Shop::new_for_import();
    shop.write_export("first.csv", build_sheet(&[POT_ORDER, TEA_ORDER]), 1);
    shop.write_export("second.csv", build_sheet(&[&TEA_ORDER.replace("TEA,Tea", "CUP,Cup")]), 1);
    assert_contains_all(
        &shop.run_cli(&["import", "first.csv", "second.csv"]).assert_failure(),
        &["split", "first.csv"],
    );
    assert!(!shop.get_path("shop.db").exists());
}

#[test]
fn the_newest_export_wins_in_any_order_of_import() {
    let states = ["cancelled,,,TEA,Tea,3", "returned,,,TEA,Tea,2", "completed,,,TEA,Tea,1"];
    let exports = states.map(|state| build_sheet(&[&format!("1,2025-06-01,{state},1000")]));
    for (shop, output) in import_permutations(&exports) {
        assert_eq!(shop.query_rows(ORDERS_QUERY), json!([["1", "completed", 1000]]));
        assert!(!output.contains("old copy"), "{output}");
    }
}

#[test]
fn an_update_column_outranks_the_modification_time() {
    let header = "order id,order date,updated at,status,sku,quantity,unit price";
    let exports = ["2025-06-09 10:00,completed", "2025-06-05 10:00,cancelled"]
        .map(|state| format!("{header}\n1,2025-06-01,{state},TEA,1,1000\n"));
    for (shop, _) in import_permutations(&exports) {
        assert_eq!(shop.query_rows(ORDERS_QUERY), json!([["1", "completed", 1000]]));
    }
}

#[test]
fn a_newer_file_that_ends_earlier_only_moves_orders_forward_and_reports_the_rest() {
    let exports = [
        build_sheet(&[TEA_ORDER, POT_ORDER, "3,2025-06-03,completed,,,TEA,Tea,1,1000"]),
        build_sheet(&[&TEA_ORDER.replace("completed", "pending"), &POT_ORDER.replace("completed", "cancelled")]),
    ];
    for (shop, output) in import_permutations(&exports) {
        assert_eq!(
            shop.query_rows(ORDERS_QUERY),
            json!([["1", "completed", 1000], ["2", "cancelled", 3000], ["3", "completed", 1000]])
        );
        assert_contains_all(&output, &["1 order (", "old copy"]);
    }
}

#[test]
fn an_export_with_fewer_columns_erases_nothing_in_either_order_of_import() {
    let exports = [
        "order id,order date,email,payment method,refund amount,sku,quantity,unit price\n1,2025-06-01,a@example.com,card,100,TEA,1,1000\n",
        "order id,order date,sku,quantity,unit price\n1,2025-06-01,TEA,2,1000\n",
    ];
    let query = "SELECT customer_id, payment_method, refunded, amount FROM orders JOIN order_items USING (order_id)";
    for (shop, _) in import_permutations(&exports.map(String::from)) {
        assert_eq!(shop.query_rows(query), json!([["C000001", "card", 100, 2000]]));
    }
}

#[test]
fn another_stores_order_with_the_same_number_is_refused_until_it_has_its_own_channel() {
    let (shop, other_order) = (Shop::new_for_import(), "1,2025-06-01,completed,9,z@example.com,POT,Pot,1,3000");
    shop.import_rows(&[TEA_ORDER], 1, &[]).assert_success();
    let expected = shop.dump_tables();
    assert_contains_all(&shop.import_rows(&[other_order], 2, &[]).assert_failure(), &["another store", "--channel"]);
    assert_eq!(shop.dump_tables(), expected);
    shop.import_rows(&[other_order], 2, &["--channel", "mall"]).assert_success();
    assert_eq!(shop.query_rows(ORDERS_QUERY), json!([["1", "completed", 1000], ["mall:1", "completed", 3000]]));
}

#[test]
fn one_member_number_in_two_stores_is_two_customers() {
    let shop = Shop::new_for_import();
    shop.import_rows(&["A1,2025-06-01,completed,0000012345,,TEA,Tea,1,1000"], 1, &["--channel", "web"])
        .assert_success();
    shop.import_rows(&["B1,2025-06-02,completed,0000012345,,TEA,Tea,1,1000"], 2, &["--channel", "mall"])
        .assert_success();
    assert_eq!(shop.query_rows("SELECT count(DISTINCT customer_id) FROM orders"), json!([[2]]));
}

#[test]
fn a_member_who_also_orders_as_a_guest_is_one_customer_in_any_order_of_import() {
    let rows =
        [TEA_ORDER, "2,2025-06-02,completed,,A@Example.com,TEA,Tea,1,1000", "3,2025-06-03,completed,7,,TEA,Tea,1,1000"];
    let query = "SELECT count(customer_id), count(DISTINCT customer_id), (SELECT count(customer_id) FROM customers) FROM orders";
    for (shop, _) in import_permutations(&rows.map(|row| build_sheet(&[row]))) {
        assert_eq!(shop.query_rows(query), json!([[3, 1, 1]]));
    }
}

#[test]
fn a_trashed_order_is_removed_in_either_order_of_import() {
    let exports =
        ["completed", "trash"].map(|status| build_sheet(&[&TEA_ORDER.replace("completed", status), POT_ORDER]));
    for (shop, _) in import_permutations(&exports) {
        assert_eq!(shop.query_rows(ORDERS_QUERY), json!([["2", "completed", 3000]]));
    }
}

#[test]
fn a_table_without_order_ids_replaces_the_rows_of_its_days() {
    let build_table = |prices: &[u32]| {
        let rows = prices.iter().map(|price| format!("2025-06-01,Tea,1,{price}\n")).join("");
        format!("date,product name,quantity,unit price\n{rows}2025-06-02,Pot,1,3000\n")
    };
    let exports = [build_table(&[100, 100, 200, 400]), build_table(&[100, 100]), build_table(&[100, 100])];
    for (shop, _) in import_permutations(&exports) {
        assert_eq!(shop.query_rows("SELECT count(*), sum(amount) FROM order_items"), json!([[3, 3200]]));
    }
}

#[test]
fn an_order_removed_by_delete_order_stays_removed_until_it_is_restored() {
    let shop = Shop::new_for_import().with_write_tools();
    shop.import_rows(&[TEA_ORDER, POT_ORDER], 1, &[]).assert_success();
    shop.serve().delete_order("1").unwrap();
    let output = shop.import_rows(&[TEA_ORDER, POT_ORDER], 2, &["--channel", "web"]).assert_success();
    assert_contains_all(&output, &["1 order (removed by delete_order"]);
    assert!(!shop.has_order("1"));

    shop.run_cli(&["restore", "1"]).assert_success();
    shop.import_rows(&[&TEA_ORDER.replace("completed", "returned"), POT_ORDER], 3, &[]).assert_success();
    assert_eq!(
        shop.query_rows("SELECT order_id, channel, status FROM orders ORDER BY 1"),
        json!([["1", "web", "returned"], ["2", "web", "completed"]])
    );
}

#[test]
#[cfg(unix)]
fn a_running_server_reads_a_database_that_was_removed_and_imported_again() {
    let shop = Shop::new_for_import();
    shop.import_rows(&[TEA_ORDER], 1, &[]).assert_success();
    let mut client = shop.serve();
    assert_eq!(client.fetch_revenue(json!({})), 1000);
    shop.import_rows(&[POT_ORDER], 2, &[]).assert_success();
    assert_eq!(client.fetch_revenue(json!({})), 4000);
    assert_eq!(client.fetch_sql_rows("SELECT sum(amount) FROM order_items"), json!([[4000]]));

    fs::remove_file(shop.get_path("shop.db")).unwrap();
    shop.import_rows(&[POT_ORDER], 3, &[]).assert_success();
    assert_eq!(client.fetch_revenue(json!({})), 3000);
    assert_eq!(client.fetch_sql_rows("SELECT sum(amount) FROM order_items"), json!([[3000]]));
    shop.import_rows(&[TEA_ORDER], 4, &[]).assert_success();
    assert_eq!(client.fetch_revenue(json!({})), 4000);
}

#[test]
fn a_refund_row_is_a_refund_and_no_order() {
    let (shop, export) = (Shop::new_for_import(), include_str!("../../exports/square.csv"));
    let fetch_totals = || {
        let summary = shop.serve().call("sales_summary", json!({"metrics": ["refunds", "net_revenue", "units"]}));
        json!(
            ["orders", "revenue", "average_order_value", "units", "refunds", "net_revenue"]
                .map(|name| &summary["totals"][name])
        )
    };
    shop.import_export(export, 1, &[]).assert_success();
    assert_eq!(fetch_totals(), json!([2, 9644, 4822, 5, 2200, 7444]));

    // A later file has two more refunds of the same order, and not the order itself.
    let (header, refund) = (export.lines().next().unwrap(), export.lines().last().unwrap());
    let refunds = ["07-01,12", "07-01,13"]
        .map(|time| refund.replace("06-20,12", time).replace("2,000", "500").replace("¥200", "¥50"));
    for modified_day in [2, 3] {
        shop.import_export(&format!("{header}\n{}\n", refunds.join("\n")), modified_day, &[]).assert_success();
        assert_eq!(fetch_totals(), json!([2, 9644, 4822, 5, 3300, 6344]));
    }
    assert_eq!(
        shop.query_text("SELECT order_id, refunded FROM orders WHERE status = 'returned' ORDER BY 1"),
        "sqAAAA0002-refund-20250620|2200; sqAAAA0002-refund-20250701|550; sqAAAA0002-refund-20250701-2|550"
    );
}

#[test]
fn a_restored_order_gets_the_ids_that_later_imports_gave() {
    let shop = Shop::new_for_import().with_write_tools();
    let rows = [
        "1,2025-06-01,completed,,aoi@example.com,TEA,Tea,1,1000",
        "2,2025-06-02,completed,7,,TEA,Tea,1,1000",
        "3,2025-06-03,completed,,,TEA,Tea,1,1000",
    ];
    shop.import_rows(&rows, 1, &[]).assert_success();
    for id in ["1", "2"] {
        shop.serve().delete_order(id).unwrap();
    }
    shop.write_export("master.csv", "product_id,product_name,aliases\nT1,Sencha,TEA\n", 2);
    let linking_row = "4,2025-06-04,completed,7,aoi@example.com,TEA,Tea,1,1000";
    shop.import_rows(&[rows[2], linking_row], 2, &["--channel", "web", "--products", "master.csv"]).assert_success();
    for id in ["1", "2"] {
        shop.run_cli(&["restore", id]).assert_success();
    }
    let query = "SELECT customer_id, channel, product_id, source_code, count(*) \
        FROM orders JOIN order_items USING (order_id) WHERE order_id <> '3' GROUP BY 1, 2, 3, 4";
    assert_eq!(shop.query_text(query), "shop:7|web|T1|TEA|3");
}
