//! Like is compared with like: a shop that sells the same every hour is never told of a change.

use itertools::Itertools;
use jiff::civil::{Date, DateTime, date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::support::generation::{Sampler, check_property};
use crate::support::reference_impl::dimensions::format_bucket;
use crate::support::{INDEXES, Shop, TABLES, get_column, get_repeat_count};

const TIME_GROUPINGS: [&str; 9] =
    ["day", "week", "month", "quarter", "year", "fiscal_quarter", "fiscal_year", "weekday", "hour"];

/// Returns a shop that sells 100 yen at the start of every hour from 2022 until `end`.
fn build_flat_shop(zone: &str, end: Timestamp) -> Shop {
    let start = date(2022, 1, 1).in_tz(zone).unwrap().timestamp().as_second();
    let shop = Shop::from_sql(&format!(
        "{TABLES}{INDEXES}
         WITH n(i) AS (SELECT {start} UNION ALL SELECT i + 3600 FROM n WHERE i + 3600 <= {})
         INSERT INTO orders (order_id, ordered_at, status) SELECT i, strftime('%FT%TZ', i, 'unixepoch'), 'completed' FROM n;
         INSERT INTO order_items (order_id, quantity, amount) SELECT order_id, 1, 100 FROM orders",
        end.as_second()
    ));
    shop.configure(&format!("max_result_bytes = 5000000\n[shop]\ntimezone = '{zone}'"));
    shop
}

fn build_tokyo_shop() -> Shop {
    build_flat_shop("Asia/Tokyo", "2025-12-10T15:26+09:00".parse().unwrap())
}

#[test]
fn whole_months_are_compared_with_as_many_preceding_months() {
    let args = json!({"date_from": "2024-07-01", "date_to": "2024-12-31", "compare": "previous_period"});
    let report = build_tokyo_shop().serve().call("sales_summary", args);
    assert_eq!([&report["previous_date_from"], &report["previous_date_to"]], ["2024-01-01", "2024-06-30"]);
    assert_eq!(get_column(&report, "revenue_change_pct"), json!([0.0, 6.9, -3.2, 3.3, -3.2, 3.3]));
    assert_eq!(get_column(&report, "previous_date_to")[1], "2024-02-29");
}

#[test]
fn weeks_are_compared_with_windows_of_the_same_length() {
    let shop = build_tokyo_shop();
    let mut client = shop.serve_at("2025-12-10 15:26");
    for (period, compare) in
        ["2025-06", "2025-07", "last_30_days"].into_iter().cartesian_product(["previous_period", "previous_year"])
    {
        let report = client.call("sales_summary", json!({"period": period, "group_by": "week", "compare": compare}));
        assert!(
            get_column(&report, "revenue_change_pct").as_array().unwrap().iter().all(|change| *change == 0.0),
            "{report}"
        );
        if (period, compare) == ("2025-06", "previous_year") {
            assert_eq!(
                json!([report["rows"][1][0], get_column(&report, "previous_date_from")[1]]),
                json!(["2025-06-02", "2024-06-03"])
            );
        }
    }
}

#[test]
fn days_are_compared_with_the_same_date_a_year_earlier() {
    let report = build_tokyo_shop()
        .serve()
        .call("sales_summary", json!({"period": "2024-Q1", "group_by": "day", "compare": "previous_year"}));
    let [days, windows, revenues] =
        ["day", "previous_date_from", "previous_revenue"].map(|name| get_column(&report, name));
    for index in 0..91 {
        let day = days[index].as_str().unwrap();
        let expected =
            if day == "2024-02-29" { json!([null, null]) } else { json!([day.replace("2024", "2023"), 2400]) };
        assert_eq!(json!([windows[index], revenues[index]]), expected);
    }
}

#[test]
fn an_unfinished_period_is_compared_up_to_the_same_time() {
    // With the real clock: nothing here depends on the time of day.
    let shop = build_flat_shop("Asia/Tokyo", Timestamp::now() + 1.hour());
    assert_eq!(shop.serve().call("period_report", json!({"period": "today"}))["totals"]["revenue_change_pct"], 0.0);
    for (now, period, window) in [
        ("2025-12-10 15:26", "today", ["2025-12-09", "2025-12-09 15:26"]),
        ("2025-12-10 15:26", "this_month", ["2025-11-01", "2025-11-10 15:26"]),
        ("2025-03-30 15:26", "this_month", ["2025-01-30", "2025-02-28 15:26"]),
        ("2025-05-10 15:26", "this_quarter", ["2025-01-01", "2025-02-09 15:26"]),
    ] {
        let report = shop.serve_at(now).call("period_report", json!({"period": period}));
        assert_eq!([&report["previous_date_from"], &report["previous_date_to"]], window);
        assert_eq!(report["totals"]["revenue_change_pct"], 0.0);
    }
}

#[test]
fn no_percentage_is_given_against_a_period_that_the_data_does_not_cover() {
    let args = json!({"period": "FY2022", "group_by": "quarter", "compare": "previous_year"});
    let report = build_flat_shop("UTC", "2023-05-01T00:00Z".parse().unwrap()).serve().call("sales_summary", args);
    assert_eq!(
        json!([report["totals"]["revenue_change_pct"], get_column(&report, "revenue_change")]),
        json!([null, [null, null, null, 0]])
    );
}

fn build_time_strategy(first: Date, day_count: i32) -> impl Strategy<Value = DateTime> {
    (0..day_count, 0..24_i8, 0..60_i8)
        .prop_map(move |(days, hour, minute)| (first + days.days()).at(hour, minute, 0, 0))
}

/// Generates the first and last date or time of a range. Times are on the hour, as the shop's orders are.
fn build_bounds_strategy(now: DateTime) -> impl Strategy<Value = [String; 2]> {
    let (start, day_count) = (build_time_strategy(now.date() - 500.days(), 480), select(&[0, 3, 9, 40, 100, 400][..]));
    (0..3, start, day_count, 0..14, 0..24).prop_map(|(kind, start, day_count, month_count, last_hour)| {
        let (month, last) = (start.date().first_of_month(), start.date() + i32::days(day_count));
        match kind {
            0 => [month, (month + i32::months(month_count)).last_of_month()].map(|day| day.to_string()),
            1 => [start.date(), last].map(|day| day.to_string()),
            _ => [start.strftime("%F %H:00").to_string(), format!("{} {last_hour:02}:59", last + 1.day())],
        }
    })
}

fn build_arguments_strategy(now: DateTime) -> impl Strategy<Value = Value> {
    let units = select(&["week", "month", "quarter", "year", "fiscal_year"][..]);
    let period = prop_oneof![
        1 => select(&["today", "yesterday", "last_30_days", "last_90_days"][..]).prop_map(|period| json!({"period": period})),
        3 => (select(&["this", "this", "last"][..]), units).prop_map(|(prefix, unit)| json!({"period": format!("{prefix}_{unit}")})),
        2 => build_bounds_strategy(now).prop_map(|[first, last]| json!({"date_from": first, "date_to": last})),
    ];
    let comparison = (weighted(0.2, build_bounds_strategy(now)), select(&["previous_period", "previous_year"][..]));
    let groupings = (select(&TIME_GROUPINGS[..]), weighted(0.2, select(&["month", "week", "weekday"][..])));
    (period, comparison, groupings).prop_map(|(mut args, (window, compare), (group_by, then_by))| {
        match window {
            Some(bounds) => [args["compare_from"], args["compare_to"]] = bounds.map(Value::from),
            None => args["compare"] = compare.into(),
        }
        (args["group_by"], args["then_by"]) = (json!(group_by), json!(then_by.filter(|&name| name != group_by)));
        args
    })
}

/// Returns the dates of a row: those of the period that lie in each of its buckets.
fn list_row_days(report: &Value, row: &Value, [first, last]: [Date; 2]) -> Vec<Date> {
    let labels = report["columns"].as_array().unwrap().iter().zip(row.as_array().unwrap()).take(2).collect_vec();
    let is_in_row = |day: &Date| {
        let buckets = labels.iter().filter(|(name, _)| TIME_GROUPINGS[..7].contains(&name.as_str().unwrap()));
        buckets.into_iter().all(|(name, label)| json!(format_bucket(name.as_str().unwrap(), *day)) == **label)
    };
    first.series(1.day()).take_while(|&day| day <= last).filter(is_in_row).collect()
}

#[test]
fn a_flat_shop_shows_no_change_in_any_time_row() {
    let (mut sampler, mut zero_count) = (Sampler::new(12), 0);
    for zone_name in ["Asia/Tokyo", "America/New_York", "Asia/Kathmandu", "Europe/London"] {
        let zone = TimeZone::get(zone_name).unwrap();
        let shop = build_flat_shop(zone_name, "2026-01-01T00:00Z".parse().unwrap());
        for _ in 0..get_repeat_count("FLAT_SHOP_TIMES", 3) {
            let now = sampler.draw(build_time_strategy(date(2024, 1, 1), 700));
            let mut client = shop.serve_at(&now.strftime("%F %R").to_string());
            check_property(sampler.draw(any::<u64>()), 30, build_arguments_strategy(now), |args| {
                let report = client.call("sales_summary", args.clone());
                let [changes, percentages] =
                    ["revenue_change", "revenue_change_pct"].map(|name| get_column(&report, name));
                let parse_day = |text: &Value| text.as_str().unwrap()[..10].parse::<Date>().unwrap();
                for (index, row) in report["rows"].as_array().unwrap().iter().enumerate() {
                    if changes[index].is_null() || changes[index] == 0 {
                        prop_assert!(percentages[index].is_null() || percentages[index] == 0.0, "at {now}: {row}");
                        zero_count += usize::from(changes[index] == 0);
                        continue;
                    }
                    let days = list_row_days(&report, row, [&report["date_from"], &report["date_to"]].map(parse_day));
                    let heading_window = [report["previous_date_from"].clone(), report["previous_date_to"].clone()];
                    let window = row.as_array().unwrap().last_chunk().filter(|[first, _]| first.is_string());
                    let sides =
                        [[days[0], days[days.len() - 1]], window.unwrap_or(&heading_window).each_ref().map(parse_day)];
                    // A weekday has a change only where both sides have it equally often, whatever their lengths.
                    let is_weekday_row = args["group_by"] == "weekday" || args["then_by"] == "weekday";
                    let is_cut_at_a_time =
                        window.unwrap_or(&heading_window).iter().any(|bound| bound.as_str().unwrap().contains(':'));
                    let are_whole_months = !is_weekday_row
                        && !is_cut_at_a_time
                        && sides.iter().all(|[first, last]| first.day() == 1 && *last == last.last_of_month());
                    // A change of the clocks adds or removes one hour.
                    let count_clock_changes = |[first, last]: [Date; 2]| {
                        let [start, end] =
                            [first, last + 1.day()].map(|day| zone.to_timestamp(day.at(0, 0, 0, 0)).unwrap());
                        zone.following(start).take_while(|change| change.timestamp() < end).count() as i64
                    };
                    let day_difference =
                        (sides[0][1] - sides[0][0]).get_days() - (sides[1][1] - sides[1][0]).get_days();
                    let daily_revenue = if args["group_by"] == "hour" { 100 } else { 2400 };
                    let expected = if are_whole_months { i64::from(day_difference) * daily_revenue } else { 0 };
                    let tolerance = 100 * sides.map(count_clock_changes).iter().sum::<i64>();
                    let change = changes[index].as_i64().unwrap();
                    prop_assert!((change - expected).abs() <= tolerance, "at {now} in {zone_name}: {row}");
                }
                Ok(())
            });
        }
    }
    assert!(zero_count > 5000, "only {zero_count} rows were compared");
}
