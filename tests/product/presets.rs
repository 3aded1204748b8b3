//! The presets, on fixtures in the shop systems' own schemas. The other engines run the same checks.

use serde_json::json;

use crate::support::{Shop, assert_contains_all, assert_no_personal_data, get_column};

/// A shop in one product's schema, with figures that were worked out from its rows.
pub struct PresetCase {
    pub preset: &'static str,
    pub fixture: &'static str,
    /// It computes what the product's admin screen shows for all dates.
    pub sales_sql: &'static str,
    sales_metric: &'static str,
    /// Those of May and June 2025 in Tokyo, between which two orders fall within minutes of each other.
    monthly_sales: [i64; 2],
    refunds: i64,
    revenue_by_category: [(Option<&'static str>, i64); 5],
    /// The order that has three lines and a customer with personal values.
    order_id: u32,
}

pub const ECCUBE: PresetCase = PresetCase {
    preset: "eccube",
    fixture: include_str!("../fixtures/presets/eccube.sql"),
    sales_sql: include_str!("../fixtures/presets/eccube_sales.sql"),
    sales_metric: "total_charged",
    monthly_sales: [18_404, 32_002],
    refunds: 7150,
    revenue_by_category: [
        (Some("緑茶"), 19_116),
        (Some("茶器"), 12_117),
        (Some("セール"), 5500),
        (Some("和菓子"), 4451),
        (None, 792),
    ],
    order_id: 12,
};
const WOOCOMMERCE: PresetCase = PresetCase {
    preset: "woocommerce",
    fixture: include_str!("../fixtures/presets/woocommerce.sql"),
    sales_sql: include_str!("../fixtures/presets/woocommerce_sales.sql"),
    sales_metric: "revenue_ex_tax",
    monthly_sales: [20_100, 22_650],
    refunds: 8770,
    revenue_by_category: [
        (Some("Pots & Cups"), 19_470),
        (Some("緑茶"), 15_444),
        (Some("和菓子"), 5778),
        (Some("Sale"), 5000),
        (None, 440),
    ],
    order_id: 112,
};
pub const PRESET_CASES: [PresetCase; 3] = [
    ECCUBE,
    WOOCOMMERCE,
    PresetCase { fixture: include_str!("../fixtures/presets/woocommerce_posts.sql"), ..WOOCOMMERCE },
];

/// `admin_sales` is the result of the case's `sales_sql` on the database of `shop`.
pub fn assert_preset_figures(shop: &Shop, case: &PresetCase, admin_sales: f64) {
    let setting = format!("preset = \"{}\"", case.preset);
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &[&setting, "table_prefix"]);
    shop.configure(&format!("[shop]\n{setting}"));
    // PostgreSQL's owner gets a warning about free SQL.
    let report = shop.run_cli(&["check"]).assert_success().replace("warning: run_sql", "");
    assert!(!report.contains("warning:"), "{report}");
    let mut client = shop.serve();
    let summary = client.call("sales_summary", json!({"metrics": [case.sales_metric, "refunds"]}));
    assert_eq!(summary["totals"][case.sales_metric].as_f64(), Some(admin_sales));
    assert_eq!(get_column(&summary, case.sales_metric), json!(case.monthly_sales));
    assert_eq!(json!([summary["basis"], summary["totals"]["refunds"]]), json!(["ordered", case.refunds]));
    let by_category = client.call("sales_summary", json!({"group_by": "category"}));
    assert_eq!(get_column(&by_category, "category"), json!(case.revenue_by_category.map(|(category, _)| category)));
    assert_eq!(get_column(&by_category, "revenue"), json!(case.revenue_by_category.map(|(_, revenue)| revenue)));
    let order = client.call("get_order", json!({"order_id": case.order_id}));
    assert_eq!(
        json!([order["lines"].as_array().unwrap().len(), order["customer"]["phone"]]),
        json!([3, "***-****-5678"])
    );
    assert_no_personal_data(&order.to_string());
}

#[test]
fn each_preset_agrees_with_its_admin_screen_on_sqlite() {
    for case in &PRESET_CASES {
        let shop = Shop::from_sql(&format!("BEGIN; {}\nCOMMIT", case.fixture));
        assert_preset_figures(&shop, case, shop.connect().query_row(case.sales_sql, [], |row| row.get(0)).unwrap());
        assert_no_personal_data(&shop.serve().fetch_sql_rows("SELECT * FROM customers").to_string());
    }
}

#[test]
fn the_prefix_is_suggested_and_the_operators_settings_replace_the_presets() {
    let shop = Shop::from_sql(&format!("BEGIN; {}\nCOMMIT", WOOCOMMERCE.fixture.replace("wp_", "shop2_")));
    shop.configure("[shop]\npreset = 'woocommerce'");
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["table_prefix = \"shop2_\""]);
    shop.configure(
        "[shop]\npreset = 'woocommerce'\ntable_prefix = 'shop2_'\nbasis = 'completed'
         [tables]\nproducts = \"SELECT ID AS product_id, 'All' AS category, 'x' AS brand FROM shop2_posts\"",
    );
    let schema = shop.serve().call("describe_schema", json!({}));
    assert_eq!(json!([schema["basis"], schema["categories"]]), json!(["completed", ["All"]]));
    // The operator's own table reveals no optional column by itself.
    assert!(!schema["tables"].to_string().contains("brand"));
    for (settings, cause) in
        [("table_prefix = 'wp_'", "shop.preset"), ("preset = 'eccube'\ntable_prefix = 'a; --'", "table_prefix")]
    {
        shop.configure(&format!("[shop]\n{settings}"));
        assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &[cause]);
    }
}
