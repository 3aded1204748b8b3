//! `product_affinity` and ABC classes at their limits.

use serde_json::json;

use super::build_daily_shop;
use crate::support::{Deploy, Shop, assert_json_eq, get_column, test_on_every_engine};

test_on_every_engine!(an_order_of_2000_products_is_answered, a_class_ends_exactly_at_its_share);

fn build_large_order_shop(product_count: u32) -> Shop {
    Shop::new_small_with(&format!(
        "WITH n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < {product_count})
         INSERT INTO order_items (order_id, product_id, quantity, amount) SELECT 'O1', printf('X%05d', i), 1, 10 FROM n;
         INSERT INTO order_items (order_id, product_id, quantity, amount) VALUES ('O3', 'X01999', 1, 10), ('O3', 'X02000', 1, 10)"
    ))
}

fn an_order_of_2000_products_is_answered(deploy: Deploy) {
    let shop = deploy(build_large_order_shop(2000));
    shop.configure("report_seconds = 55");
    let report = shop.serve().call("product_affinity", json!({"limit": 2}));
    assert_json_eq(
        &json!(["product_id", "other_product_id", "orders", "support", "lift"].map(|name| get_column(&report, name))),
        json!([["X01999", "GONE"], ["X02000", "X01999"], [2, 1], [50, 25], [2, 2]]),
    );
    assert_eq!(report["truncated"], true);
}

#[test]
fn a_product_name_selects_one_product_or_is_refused() {
    let shop = Shop::new_small_with(
        "UPDATE products SET product_name = iif(product_id = 'P1', 'Green tea', 'Green tea cup ' || product_id)",
    );
    let mut client = shop.serve();
    for (name, id) in [("ＧＲＥＥＮ TEA", "P1"), ("cup p2", "P2")] {
        let report = client.call("product_affinity", json!({"product_name": name}));
        assert_eq!(report["rows"][0][0], id);
        assert_eq!(report["rows"], client.call("product_affinity", json!({"product_id": id}))["rows"]);
    }
    for args in [
        json!({"product_name": "tea"}),
        json!({"product_name": "coffee"}),
        json!({"product_name": "Green tea", "product_id": "P1"}),
    ] {
        shop.assert_error(&mut client, "product_affinity", args, "invalid_argument");
    }
}

#[test]
fn over_two_billion_pairs_are_refused() {
    let shop = build_large_order_shop(64_000);
    shop.configure("report_seconds = 55");
    let mut client = shop.serve();
    shop.assert_error(&mut client, "product_affinity", json!({}), "too_large");
    assert_eq!(client.call("product_affinity", json!({"channel": "mall"}))["totals"]["orders"], 1);
}

#[test]
fn a_product_that_sold_only_outside_the_period_has_no_pairs() {
    let shop = build_daily_shop("2024-01-01", "2025-06-30", "500");
    shop.execute_sql("UPDATE order_items SET product_id = 'GONE' WHERE order_id = 'O1'");
    // Only the period's orders are read, and `products` does not have the product.
    shop.configure("snapshot_mib = 0");
    let mut client = shop.serve();
    let report = client.call("product_affinity", json!({"period": "2025-03-01", "product_id": "GONE"}));
    assert_eq!(json!([report["rows"], report["totals"]["orders"]]), json!([[], 2]));
    shop.assert_error(
        &mut client,
        "product_affinity",
        json!({"period": "2025-03-01", "product_id": "NONE"}),
        "not_found",
    );
}

fn a_class_ends_exactly_at_its_share(deploy: Deploy) {
    let shop = deploy(Shop::new_small_with(
        "DELETE FROM order_items;
         INSERT INTO order_items (order_id, product_id, quantity, amount)
         VALUES ('O1', 'P1', 1, 8000), ('O1', 'P2', 2, 1500), ('O1', 'P3', 3, 500)",
    ));
    let report = shop.serve().call("top_products", json!({"metric": "quantity"}));
    assert_json_eq(
        &json!(["cumulative_share", "abc_class"].map(|name| get_column(&report, name))),
        json!([[100, 95, 80], ["C", "B", "A"]]),
    );
    assert_eq!(report["abc_counts"], json!({"A": 1, "B": 1, "C": 1}));
}
