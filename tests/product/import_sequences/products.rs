//! The identity of products, and the product master.

use std::fs;

use serde_json::json;

use crate::support::{Shop, assert_contains_all};

const SALES_QUERY: &str =
    "SELECT product_id, product_name, sum(amount) FROM order_items JOIN products USING (product_id)
    GROUP BY 1, 2 ORDER BY 1";

fn import_two_channels() -> Shop {
    let shop = Shop::new_for_import();
    let web_rows = ["W1,2025-06-01,completed,,,001,Green tea,1,1000", "W2,2025-06-02,completed,,,POT,Clay pot,1,3000"];
    let mall_rows =
        ["M1,2025-06-01,completed,,,001,Kettle,1,5000", "M2,2025-06-02,completed,,,POT,[Sale] Clay pot,1,2500"];
    shop.import_rows(&web_rows, 1, &["--channel", "web"]).assert_success();
    shop.import_rows(&mall_rows, 2, &["--channel", "mall"]).assert_success();
    shop
}

#[test]
fn one_code_on_two_channels_is_one_product_only_if_the_names_match() {
    assert_eq!(
        import_two_channels().query_rows(SALES_QUERY),
        json!([["001", "Green tea", 1000], ["POT", "Clay pot", 5500], ["mall:001", "Kettle", 5000]])
    );
}

#[test]
fn one_platform_id_in_two_stores_is_two_products() {
    let shop = Shop::new_for_import();
    for (channel, name) in [("east", "Green tea"), ("west", "Kettle")] {
        let export = format!(
            "order_id,order_date,status,order_total,item_product_id,item_name,item_quantity,item_total,shipping_total,tax_total\n\
             1,2025-06-01 10:00,completed,1000,51,{name},1,1000,0,0\n"
        );
        shop.import_export(&export, 1, &["--channel", channel]).assert_success();
    }
    assert_eq!(shop.query_rows(SALES_QUERY), json!([["51", "Green tea", 1000], ["west:51", "Kettle", 1000]]));
}

#[test]
fn variants_get_a_neutral_name_and_a_product_that_of_its_newest_export() {
    let shop = Shop::new_for_import();
    for (modified_day, size, name) in [(1, "S", "Tea"), (3, "L", "Green tea"), (2, "M", "Sencha")] {
        let shirt_row = format!("{size},2025-06-01,completed,,,SHIRT,Shirt - {size},1,1000");
        let tea_row = format!("{size},2025-06-01,completed,,,TEA,{name},1,100");
        shop.import_rows(&[&shirt_row, &tea_row], modified_day, &[]).assert_success();
    }
    assert_eq!(shop.query_rows(SALES_QUERY), json!([["SHIRT", "Shirt", 3000], ["TEA", "Green tea", 300]]));
}

#[test]
fn the_master_merges_past_and_later_orders_by_alias_and_gives_gross_profit() {
    let shop = import_two_channels();
    let master = "商品コード,商品名,カテゴリ,原価,別名\nWARE,Ware,Kitchen,2000,POT|mall:001\n001,Tea,Drinks,400,\n";
    shop.write_export("master.csv", master, 3);
    shop.run_cli(&["import", "--products", "master.csv"]).assert_success();
    shop.import_rows(&["M3,2025-06-03,completed,,,001,Kettle,1,5000"], 4, &["--channel", "mall"]).assert_success();
    shop.run_cli(&["import", "day2.csv", "--channel", "mall"]).assert_success();
    assert_eq!(shop.query_rows(SALES_QUERY), json!([["001", "Tea", 1000], ["WARE", "Ware", 15_500]]));
    let summary = shop.serve().call("sales_summary", json!({"metrics": ["gross_profit"]}));
    assert_eq!(summary["totals"]["gross_profit"], 16_500 - 400 - 4 * 2000, "{summary}");

    shop.write_export("master.csv", "product_id,product_name,aliases\nA,First,POT\nB,Second,POT\n", 5);
    assert_contains_all(&shop.run_cli(&["import", "--products", "master.csv"]).assert_failure(), &["row 3", "row 2"]);
}

#[test]
fn loading_an_unedited_template_changes_nothing() {
    let shop = import_two_channels();
    shop.import_rows(&["W3,2025-06-03,completed,,,-A|B,\"=Cup, \"\"tall\"\"\",1,500"], 3, &["--channel", "web"])
        .assert_success();
    shop.write_export("master.csv", "product_id,product_name,cost,aliases\nWARE,Ware,2000.5,POT|001\n", 4);
    for template in ["first.csv", "second.csv"] {
        let expected = shop.dump_base_tables();
        shop.run_cli(&["import", "--products-template", template]).assert_success();
        let text = fs::read_to_string(shop.get_path(template)).unwrap();
        assert_contains_all(&text, &["product_id,product_name,category,brand,cost,aliases"]);
        shop.run_cli(&["import", "--products", template]).assert_success();
        assert_eq!(shop.dump_base_tables(), expected, "{text}");
        shop.run_cli(&["import", "--undo"]).assert_success();
        shop.run_cli(&["import", "--products", "master.csv"]).assert_success();
    }
    assert_contains_all(
        &shop.run_cli(&["import", "--products-template", "first.csv"]).assert_failure(),
        &["never overwritten"],
    );
}
