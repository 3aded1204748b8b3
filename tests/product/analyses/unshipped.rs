//! The status `unshipped`.

use serde_json::json;

use super::get_notes;
use crate::support::{Deploy, Shop, assert_contains_all, assert_json_eq, get_column, test_on_every_engine};

test_on_every_engine!(
    unshipped_stands_for_open_statuses_before_shipping,
    a_stored_status_of_that_name_is_matched_exactly
);

const OPEN_STATUSES_SQL: &str = "UPDATE orders SET status = CASE order_id
    WHEN 'O0' THEN 'Paid' WHEN 'O1' THEN 'pending' WHEN 'O2' THEN 'shipped' WHEN 'O3' THEN '入金待ち' ELSE status END;";

fn unshipped_stands_for_open_statuses_before_shipping(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(OPEN_STATUSES_SQL));
    let (mut client, args) = (shop.serve(), json!({"status": "unshipped", "sort": "oldest"}));
    let orders = client.call("search_orders", args.clone());
    assert_eq!(get_column(&orders, "order_id"), json!(["O0", "O1"]));
    assert_contains_all(&get_notes(&orders), &["paid, pending", "shipped", "入金待ち"]);
    let products = client.call("top_products", json!({"status": "Unshipped", "metric": "quantity"}));
    assert_json_eq(
        &json!(["product_id", "quantity"].map(|name| get_column(&products, name))),
        json!([["P1", "P2"], [3, 1]]),
    );
    assert_eq!(client.fetch_revenue(json!({"where": [{"field": "status", "values": ["unshipped", "shipped"]}]})), 8500);
    let others = json!({"basis": "ordered", "where": [{"field": "status", "op": "not_in", "values": ["unshipped"]}]});
    assert_eq!(client.fetch_revenue(others), 2500);

    shop.configure("[shop]\nopen_statuses = ['入金待ち', 'shipped']");
    assert_eq!(get_column(&shop.serve().call("search_orders", args), "order_id"), json!(["O0", "O1", "O3"]));
}

fn a_stored_status_of_that_name_is_matched_exactly(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(&format!(
        "{OPEN_STATUSES_SQL} UPDATE orders SET status = 'Unshipped' WHERE order_id = 'O4'"
    )));
    assert_eq!(
        get_column(&shop.serve().call("search_orders", json!({"status": "unshipped"})), "order_id"),
        json!(["O4"])
    );
}

#[test]
fn a_shop_that_has_shipped_everything_has_no_unshipped_orders() {
    let shop = Shop::new_small_with("UPDATE orders SET status = '発送済' WHERE order_id = 'O1'");
    shop.configure("[shop]\nopen_statuses = ['発送済']");
    let mut client = shop.serve();
    assert_eq!(client.call("search_orders", json!({"status": "unshipped"}))["total_count"], 0);
    assert_eq!(client.call("top_products", json!({"status": "unshipped"}))["rows"], json!([]));
}
