//! The demo shop's data, and how its file follows the clock.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Client, INDEXES, Shop, TABLES, get_column};

const NOW: &str = "2026-10-15 15:26";

fn get_numbers(table: &Value, name: &str) -> Vec<f64> {
    serde_json::from_value(get_column(table, name)).unwrap()
}

/// Returns the value of `metric` in the row whose first cell is `key`.
#[track_caller]
fn get_metric(table: &Value, key: &str, metric: &str) -> f64 {
    let index = table["rows"].as_array().unwrap().iter().position(|row| row[0] == key).unwrap();
    get_column(table, metric)[index].as_f64().unwrap()
}

#[track_caller]
fn query_number(client: &mut Client, sql: &str) -> f64 {
    client.fetch_sql_rows(sql)[0][0].as_f64().unwrap()
}

/// Returns a shop that has no database setting, and a handle for reading and changing its demo file directly.
fn create_shop_with_file() -> (Shop, Shop) {
    let shop = Shop::new_demo();
    shop.configure("");
    let file = Shop::from_database(shop.get_path("home/demo.db"));
    (shop, file)
}

/// Returns the number of orders at `now`, which also brings the demo file up to that time.
fn count_orders(shop: &Shop, now: &str) -> u64 {
    shop.serve_at(now).call("search_orders", json!({}))["total_count"].as_u64().unwrap()
}

#[test]
fn optional_columns_work_without_configuration() {
    let shop = Shop::new_demo();
    let mut client = shop.serve_at(NOW);
    for (dimension, group_count) in [("payment_method", 5), ("coupon_code", 4), ("country", 6), ("brand", 4)] {
        let report = client.call("sales_summary", json!({"group_by": dimension}));
        assert_eq!(get_numbers(&report, "revenue").len(), group_count, "{report}");
    }

    let taxes = client.call("sales_summary", json!({"group_by": "tax_rate", "metrics": ["tax", "revenue_ex_tax"]}));
    let [rates, amounts, bases] = ["tax_rate", "tax", "revenue_ex_tax"].map(|name| get_numbers(&taxes, name));
    assert_eq!(rates, [8.0, 10.0]);
    for (rate, amount, base) in itertools::izip!(rates, amounts, bases) {
        assert!((100.0 * amount / base - rate).abs() < 0.1, "{taxes}");
    }

    let coupons = client.call("sales_summary", json!({"group_by": "coupon_code", "metrics": ["discount_rate"]}));
    let rates = ["SALE20", "WELCOME10", "THANKS5"].map(|code| get_metric(&coupons, code, "discount_rate"));
    assert_eq!(rates, [20.0, 10.0, 5.0]);

    let metrics = ["gross_margin", "total_charged", "shipping_fees", "days_to_ship"];
    let totals = client.call("sales_summary", json!({"group_by": "year", "metrics": metrics}))["totals"].take();
    let get_total = |name: &str| totals[name].as_f64().unwrap();
    assert_eq!(get_total("total_charged"), get_total("revenue") + get_total("shipping_fees"));
    assert!((30.0..55.0).contains(&get_total("gross_margin")), "{totals}");
    assert!((0.01..0.15).contains(&(get_total("revenue_without_cost") / get_total("revenue"))), "{totals}");
    assert!((0.5..3.0).contains(&get_total("days_to_ship")), "{totals}");
}

#[test]
fn event_times_match_statuses_and_are_never_in_the_future() {
    let shop = Shop::new_demo();
    for now in ["2026-10-15 00:00", NOW, "2026-10-15 16:00"] {
        let mut client = shop.serve_at(now);
        for field in ["ordered_at", "shipped_at", "cancelled_at", "refunded_at"] {
            let sql = format!(
                "SELECT count({field}) > 100, sum({field} < ordered_at), sum(substr({field}, 1, 16) > '{now}') FROM orders"
            );
            assert_eq!(client.fetch_sql_rows(&sql), json!([[1, 0, 0]]), "{field} at {now}");
        }
        let sql = "SELECT count(*) FROM orders WHERE NOT is_test AND (
            (status = 'cancelled') <> (cancelled_at IS NOT NULL) OR (refunded > 0) <> (refunded_at IS NOT NULL)
            OR (status IN ('shipped', 'completed', 'returned')) <> (shipped_at IS NOT NULL))";
        assert_eq!(query_number(&mut client, sql), 0.0, "{now}");
    }
}

#[test]
fn sale_recurs_each_quarter() {
    let shop = Shop::new_demo();
    let mut client = shop.serve_at(NOW);
    let arguments = json!({"period": "2025", "where": [{"field": "coupon_code", "values": ["SALE20"]}]});
    let order_counts = get_numbers(&client.call("sales_summary", arguments), "orders");
    assert_eq!(order_counts.iter().positions(|&count| count > 0.0).collect_vec(), [2, 5, 8, 11]);

    let days = client.call("sales_summary", json!({"group_by": "day_of_month", "channel": "marketplace_a"}));
    let order_counts = get_numbers(&days, "orders");
    assert!(order_counts[4..9].iter().sum::<f64>() > 1.25 * order_counts[18..23].iter().sum::<f64>(), "{days}");
}

#[test]
fn teapots_are_bought_with_cups() {
    let shop = Shop::new_demo();
    let mut client = shop.serve_at(NOW);
    let [cups, teapots] =
        ["P0013", "P0012"].map(|id| format!("SELECT order_id FROM order_items WHERE product_id = '{id}'"));
    let [support, confidence] = ["orders".to_owned(), format!("({teapots})")]
        .map(|source| query_number(&mut client, &format!("SELECT avg(order_id IN ({cups})) FROM {source}")));
    assert!(confidence > 3.0 * support, "confidence {confidence}, support {support}");
}

#[test]
fn repeat_rates_differ_by_first_channel_and_cohort() {
    let shop = Shop::new_demo();
    let mut client = shop.serve_at(NOW);
    let mut compute_repeat_rates = |dimension: &str, keys: [&str; 2]| {
        let [first, second] = [1, 2].map(|sequence| {
            let filter = json!([{"field": "order_sequence", "values": [sequence]}]);
            client.call("sales_summary", json!({"group_by": dimension, "where": filter}))
        });
        keys.map(|key| get_metric(&second, key, "orders") / get_metric(&first, key, "orders"))
    };
    let [own_store, marketplace] = compute_repeat_rates("first_channel", ["own_store", "marketplace_c"]);
    assert!(own_store > 1.4 * marketplace, "{own_store}, {marketplace}");

    let sql = "SELECT max(rate) - min(rate) FROM (SELECT avg(order_count > 1) AS rate FROM (
        SELECT substr(min(ordered_at), 1, 7) AS cohort, count(*) AS order_count FROM orders GROUP BY customer_id)
        WHERE cohort LIKE '2025%' GROUP BY cohort)";
    assert!(query_number(&mut client, sql) > 0.15);
}

#[test]
fn this_week_is_plausible_on_every_weekday() {
    let shop = Shop::new_demo();
    // The weeks of a sale and of the new year change most.
    let dates = "2026-10-12 2026-12-08 2026-12-16 2026-12-31 2027-01-01 2027-03-06 2027-05-09";
    for date in dates.split(' ') {
        let report = shop.serve_at(&format!("{date} 18:00")).call("period_report", json!({"period": "this_week"}));
        assert!(report["totals"]["revenue_change_pct"].as_f64().unwrap().abs() < 50.0, "{report}");
    }
}

#[test]
fn file_updated_during_the_day_equals_one_written_at_once() {
    let [(updated, updated_file), (fresh, fresh_file)] = [create_shop_with_file(), create_shop_with_file()];
    let order_counts =
        ["00:10", "15:59", "16:00", "23:59"].map(|time| count_orders(&updated, &format!("2026-10-15 {time}")));
    assert!(order_counts[0] < order_counts[3] && order_counts[3] == count_orders(&fresh, "2026-10-15 23:59"));
    assert!(updated_file.dump_tables() == fresh_file.dump_tables());
}

#[test]
fn deleted_order_stays_deleted_when_it_would_ship() {
    let (shop, file) = create_shop_with_file();
    count_orders(&shop, NOW);
    let sql = "SELECT min(order_id) FROM orders WHERE status = 'pending'";
    let order_id: String = file.connect().query_row(sql, [], |row| row.get(0)).unwrap();
    file.execute_sql("DELETE FROM orders WHERE status = 'pending'");
    count_orders(&shop, "2026-10-15 23:00");
    assert!(!file.has_order(&order_id));
}

#[test]
fn file_of_an_earlier_version_is_regenerated() {
    let (shop, file) = create_shop_with_file();
    file.execute_sql(&format!(
        "{TABLES}{INDEXES} PRAGMA application_id = 0x4543646D;
         CREATE TABLE demo (until TEXT, written_second INTEGER, next_second INTEGER);
         INSERT INTO demo VALUES ('2026-10-15', 0, 86400)"
    ));
    let order_count = count_orders(&shop, NOW);
    assert!(order_count > 11_900);

    file.execute_sql(
        "DELETE FROM orders; UPDATE demo_state SET fingerprint = replace(fingerprint, 'version=', 'version=-')",
    );
    assert_eq!(count_orders(&shop, NOW), order_count);
}

#[test]
fn line_key_has_a_unique_index() {
    let (shop, file) = create_shop_with_file();
    count_orders(&shop, NOW);
    let error = file.connect().execute("INSERT INTO order_items SELECT * FROM order_items LIMIT 1", []).unwrap_err();
    assert_eq!(error.sqlite_error_code(), Some(rusqlite::ErrorCode::ConstraintViolation));
}
