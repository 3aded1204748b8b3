//! Runs a shop for months, and imports overlapping exports of it in a random order. `IMPORT_SEEDS` is the seed count.

mod layouts;

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use jiff::ToSpan;
use serde_json::{Value, json};

use self::layouts::{ExportLayout, LAYOUTS};
use crate::support::{Client, Shop, get_repeat_count};

const DAY_COUNT: u64 = 90;
const PRICES: [i64; 5] = [300, 1100, 2500, 4000, 9800];
const STATUS_NAMES: [&str; 4] = ["pending", "completed", "cancelled", "returned"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Pending,
    Completed,
    Cancelled,
    Returned,
}

#[derive(Clone, Debug)]
struct Order {
    id: usize,
    day: u64,
    updated_day: u64,
    status: Status,
    /// By index in `PRICES`.
    quantities: BTreeMap<usize, i64>,
    refunded: i64,
}

/// The orders of a range of days, as they were on `day`.
struct Export {
    day: u64,
    orders: Vec<Order>,
}

impl Order {
    fn sum_amounts(&self) -> i64 {
        self.quantities.iter().map(|(&product, quantity)| PRICES[product] * quantity).sum()
    }

    /// Applies an edit, a refund, or a change of status in any direction.
    fn apply_random_event(&mut self, layout: &ExportLayout, rng: &mut Rng) {
        let status = rng.choice([Status::Pending, Status::Completed, Status::Cancelled, Status::Returned]).unwrap();
        match rng.u8(..8) {
            0 => _ = self.quantities.insert(rng.usize(..PRICES.len()), rng.i64(1..5)),
            1 if self.quantities.len() > 1 => _ = self.quantities.pop_first(),
            2 if layout.has_refunds() && self.status == Status::Completed => self.refunded = rng.i64(0..3) * 100,
            3..6 if layout.has_status(status) => (self.status, self.refunded) = (status, 0),
            _ if self.status == Status::Pending => self.status = Status::Completed,
            _ => {}
        }
        if self.status == Status::Returned && layout.has_refunds() {
            self.refunded = self.sum_amounts();
        }
    }

    fn format_state(&self) -> String {
        let lines = self.quantities.iter().map(|(product, quantity)| format!("P{product}x{quantity}")).join(" ");
        format!("{} {} {} {lines}", STATUS_NAMES[self.status as usize], self.sum_amounts(), self.refunded)
    }
}

fn format_day(day: u64) -> String {
    (jiff::civil::date(2025, 1, 1) + (day as i64).days()).to_string()
}

fn simulate_exports(layout: &ExportLayout, rng: &mut Rng) -> Vec<Export> {
    let (mut orders, mut exports) = (Vec::<Order>::new(), Vec::new());
    for day in 0..=DAY_COUNT {
        for order in orders.iter_mut().filter(|order| order.day + 40 > day) {
            if rng.u8(..8) == 0 {
                order.apply_random_event(layout, rng);
                order.updated_day = day;
            }
        }
        for _ in 0..rng.u8(1..3) {
            let quantities = (0..rng.u8(1..4)).map(|_| (rng.usize(..PRICES.len()), rng.i64(1..4))).collect();
            let status = if layout.has_status(Status::Pending) { Status::Pending } else { Status::Completed };
            orders.push(Order { id: 1000 + orders.len(), day, updated_day: day, status, quantities, refunded: 0 });
        }
        let days = match day {
            1.. if day % 10 == 0 => day.saturating_sub(rng.u64(12..35))..=day,
            // A second download of a few past days.
            45 | 85 => day - 20..=day - 16,
            _ => continue,
        };
        exports
            .push(Export { day, orders: orders.iter().filter(|order| days.contains(&order.day)).cloned().collect() });
    }
    exports
}

/// Returns each order's state as `Order::format_state` gives it.
fn read_stored_states(shop: &Shop) -> BTreeMap<usize, String> {
    let query = "SELECT order_id, printf('%s %d %d %s', status, sum(amount), refunded,
            group_concat(product_id || 'x' || quantity, ' ' ORDER BY product_id))
        FROM orders JOIN order_items USING (order_id) GROUP BY 1";
    let connection = shop.connect();
    let mut select = connection.prepare(query).unwrap();
    let rows = select.query_map([], |row| Ok((row.get::<_, String>(0)?.parse().unwrap(), row.get(1)?)));
    rows.unwrap().try_collect().unwrap()
}

fn assert_reports_match(client: &mut Client, layout: &ExportLayout, orders: &[&Order], label: &str) {
    for (status, orders) in orders.iter().into_group_map_by(|order| STATUS_NAMES[order.status as usize]) {
        let summary = client.call("sales_summary", json!({"status": status, "metrics": ["refunds"]}));
        let revenue: i64 = orders.iter().map(|order| order.sum_amounts()).sum();
        let totals = &summary["totals"];
        assert_eq!(json!([totals["orders"], totals["revenue"]]), json!([orders.len(), revenue]), "{label} {status}");
        if status == "completed" {
            let refunds = layout.has_refunds().then(|| orders.iter().map(|order| order.refunded).sum::<i64>());
            assert_eq!(totals["refunds"], json!(refunds), "{label}");
        }
    }
}

fn fetch_reports(client: &mut Client) -> [Value; 3] {
    let range = json!({"date_from": "2025-03-01", "date_to": "2025-03-31"});
    let monthly = json!({"group_by": "month", "metrics": ["customers", "refunds"]});
    [("sales_summary", monthly), ("top_products", json!({})), ("period_report", range)]
        .map(|(tool, args)| client.call(tool, args))
}

fn run_simulation(layout: &ExportLayout, seed: u64) {
    let (mut rng, label) = (Rng::with_seed(seed), format!("{} with seed {seed}", layout.name));
    let exports = simulate_exports(layout, &mut rng);
    let mut sequence = exports.iter().chain(rng.choose_multiple(&exports, 3)).collect_vec();
    rng.shuffle(&mut sequence);
    let (shop, directory) = (Shop::new_for_import(), Shop::for_directory());
    let (mut directory_client, mut output) = (directory.serve(), String::new());
    for export in &sequence {
        let text = layout.format_export(&export.orders);
        output += &shop.import_export(&text, export.day, &[]).assert_success();
        directory.write_export(&format!("exports/{}.csv", export.day), text, export.day);
        if rng.bool() {
            directory_client.call("sales_summary", json!({}));
        }
    }

    let reported = output.lines().filter(|line| line.contains("old copy")).filter_map(|line| line.rsplit("): ").next());
    let (reported, stored_states) = (reported.collect::<String>(), read_stored_states(&shop));
    let versions_by_id = exports.iter().flat_map(|export| &export.orders).into_group_map_by(|order| order.id);
    let expected = versions_by_id.into_iter().map(|(id, versions)| {
        let accepted_count = if reported.contains(&id.to_string()) { versions.len() } else { 1 };
        let mut accepted = versions.iter().rev().take(accepted_count);
        let found = accepted.find(|order| Some(&order.format_state()) == stored_states.get(&id));
        *found.unwrap_or_else(|| panic!("{label}: {:?} is not the last of {versions:?}", stored_states.get(&id)))
    });
    let (expected, mut client) = (expected.collect_vec(), shop.serve());
    assert_eq!(stored_states.len(), expected.len(), "{label}");
    assert_reports_match(&mut client, layout, &expected, &label);
    assert_eq!(fetch_reports(&mut directory_client), fetch_reports(&mut client), "{label}");

    // Removing the file of the last new import equals taking that import back.
    let last_index = sequence
        .iter()
        .positions(|export| sequence.iter().filter(|it| it.day == export.day).count() == 1)
        .next_back()
        .unwrap();
    (last_index..sequence.len()).for_each(|_| _ = shop.run_cli(&["import", "--undo"]).assert_success());
    for export in &sequence[last_index + 1..] {
        shop.run_cli(&["import", &format!("day{}.csv", export.day)]).assert_success();
    }
    std::fs::remove_file(directory.get_path(&format!("exports/{}.csv", sequence[last_index].day))).unwrap();
    let query = "SELECT status, count(*), sum(amount), sum(refunded) FROM orders JOIN order_items USING (order_id) GROUP BY 1 ORDER BY 1";
    assert_eq!(directory_client.fetch_sql_rows(query), client.fetch_sql_rows(query), "{label}");
}

#[test]
fn overlapping_exports_in_any_order_give_the_simulated_figures() {
    for round in 0..get_repeat_count("IMPORT_SEEDS", 1) {
        (0..).zip(&LAYOUTS).for_each(|(index, layout)| run_simulation(layout, round * 100 + index));
    }
}
