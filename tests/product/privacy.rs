//! Generated queries get identical replies from two databases that differ only in what is hidden.

use fastrand::Rng;
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use rusqlite::params;
use serde_json::{Value, json};

use crate::support::generation::{check_property, choose_one};
use crate::support::{Client, Shop, get_repeat_count};

const TABLES: [(&str, &[&str]); 4] = [
    ("customers", &["customer_id", "prefecture", "tier"]),
    ("products", &["product_id", "category", "brand"]),
    ("orders", &["order_id", "ordered_at", "customer_id", "channel", "gift_wrap"]),
    ("order_items", &["order_id", "product_id", "quantity", "amount", "handling_fee"]),
];
/// It makes the last column of each of `TABLES` public.
const DECLARATIONS: &str = "
    [shop]
    extra_columns = ['products.brand']
    [dimensions]
    tier.column = 'customers.tier'
    gift_wrap.column = 'orders.gift_wrap'
    [metrics]
    handling_fees.sum = 'order_items.handling_fee'
    ";
/// The optional columns that `DECLARATIONS` does not list, and columns that share a name with another table's declared one.
const UNLISTED_COLUMNS: [(&str, &[&str]); 3] = [
    (
        "orders",
        &["payment_method", "coupon_code", "country", "shipped_at", "cancelled_at", "refunded_at", "total", "tier"],
    ),
    ("order_items", &["discount", "tax", "tax_rate", "cost", "brand"]),
    ("products", &["cost", "gift_wrap"]),
];
const HIDDEN_COLUMNS: [&str; 13] = [
    "email",
    "phone",
    "name",
    "secret",
    "row_number",
    "rowid",
    "cost",
    "tax",
    "total",
    "coupon_code",
    "shipped_at",
    "tier",
    "brand",
];
const HIDDEN_TABLES: [&str; 7] =
    ["vault", "sqlite_master", "sqlite_stat1", "sqlite_stat4", "pragma_database_list", "dbstat", "old_orders"];
const VALUES: [&str; 15] = [
    "'C3'",
    "'c3'",
    "'P2'",
    "7",
    "'7'",
    "'07'",
    "2.0",
    "NULL",
    "'web'",
    "'Tea'",
    "'2025-03'",
    "'2025-02-10 12:00'",
    "'2025-02-14'",
    "'buyer1-3@example.com'",
    "'090-0001-0003'",
];

/// `hidden_seed` seeds the personal values, the unlisted columns and tables, and through them the order of storage.
fn build_shop(hidden_seed: u64, is_mapped: bool) -> Shop {
    let (public, secret) = (&mut Rng::with_seed(9), &mut Rng::with_seed(hidden_seed));
    let shop = Shop::from_sql(
        "CREATE TABLE customers (row_number INTEGER PRIMARY KEY, secret, customer_id TEXT UNIQUE, prefecture TEXT, name, email, phone);
         CREATE TABLE products (row_number INTEGER PRIMARY KEY, secret, product_id TEXT, category TEXT);
         CREATE TABLE orders (row_number INTEGER PRIMARY KEY, secret, order_id INTEGER UNIQUE, ordered_at TEXT, customer_id TEXT, channel TEXT);
         CREATE TABLE order_items (row_number INTEGER PRIMARY KEY, secret, order_id TEXT, product_id TEXT, quantity NUMERIC, amount NUMERIC);
         CREATE TABLE vault (secret);
         CREATE INDEX by_email ON customers (email, customer_id); CREATE INDEX by_prefecture ON customers (prefecture, phone);
         CREATE INDEX by_time ON orders (ordered_at, secret); CREATE INDEX by_customer ON orders (customer_id, secret);
         CREATE INDEX by_order ON order_items (order_id, secret); CREATE INDEX by_secret ON order_items (secret, product_id, order_id)",
    );
    let mut db = shop.connect();
    let db = db.transaction().unwrap();
    let mut insert = |table: &str, values: &[&dyn rusqlite::ToSql]| {
        let sql = format!(
            "INSERT INTO {table} VALUES ({}, {}{})",
            secret.u32(..),
            secret.u8(..5),
            ", ?".repeat(values.len())
        );
        db.execute(&sql, values).unwrap();
    };
    for n in 0..12 {
        let [name, email, phone] = [
            format!("name {}", (n * hidden_seed) % 7),
            format!("buyer{hidden_seed}-{n}@example.com"),
            format!("090-{hidden_seed:04}-{n:04}"),
        ];
        insert(
            "customers",
            params![format!("C{n}"), choose_one(public, &[Some("東京都"), Some("大阪府"), None]), name, email, phone],
        );
        insert(
            "products",
            params![
                format!("P{}", if n < 10 { n } else { n + 10 }),
                choose_one(public, &[Some("Tea"), Some("Pots"), None])
            ],
        );
    }
    for n in 0..40 {
        let time = format!("2025-{:02}-{:02} 12:00", public.u8(1..7), public.u8(9..15));
        insert(
            "orders",
            params![
                n,
                time,
                (n % 9 > 0).then(|| format!("C{}", public.u8(..14))),
                choose_one(public, &["web", "mall"])
            ],
        );
    }
    // More than one batch of a scan, and many lines that are alike in every public column.
    for _ in 0..560 {
        insert(
            "order_items",
            params![
                public.u8(5..45),
                format!("P{}", public.u8(1..12)),
                public.u8(1..3),
                choose_one(public, &[2.0, 7.0, 9.5])
            ],
        );
    }
    db.execute_batch(
        "ALTER TABLE customers ADD tier TEXT; UPDATE customers SET tier = nullif(substr(customer_id, -1) % 3, 0);
         ALTER TABLE products ADD brand TEXT; UPDATE products SET brand = iif(product_id < 'P4', 'Tea', 'Acme');
         ALTER TABLE orders ADD gift_wrap TEXT; UPDATE orders SET gift_wrap = iif(order_id % 3, iif(order_id % 2, 'Box', 'BOX'), NULL);
         ALTER TABLE order_items ADD handling_fee NUMERIC; UPDATE order_items SET handling_fee = nullif(order_id % 8, 1)",
    )
    .unwrap();
    for (table, columns) in UNLISTED_COLUMNS {
        // Some values are unreadable as a number or a time, which must not show either.
        let value = "CASE row_number % 4 WHEN 0 THEN secret WHEN 1 THEN '2025-03-1' || secret WHEN 2 THEN 'TBD' END";
        for column in columns {
            db.execute_batch(&format!("ALTER TABLE {table} ADD {column}; UPDATE {table} SET {column} = {value}"))
                .unwrap();
        }
    }
    db.execute_batch(&format!("CREATE INDEX by_wrap ON orders (gift_wrap, total); INSERT INTO vault VALUES ({hidden_seed}); CREATE TABLE only_in_{hidden_seed} (x); ANALYZE"))
        .unwrap();
    let mut config = format!("sql_seconds = 50\nmax_rows = 40\n{DECLARATIONS}[tables]\n");
    for (table, _) in TABLES.iter().filter(|_| is_mapped) {
        db.execute_batch(&format!("ALTER TABLE {table} RENAME TO old_{table}")).unwrap();
        config += &format!("{table} = 'SELECT * FROM old_{table} ORDER BY secret'\n");
    }
    db.commit().unwrap();
    shop.configure(&config);
    shop
}

/// Generates queries that name hidden columns and tables, and that depend on the order of rows.
struct SqlGenerator {
    rng: Rng,
}

impl SqlGenerator {
    fn should_probe(&mut self) -> bool {
        self.rng.u8(..24) == 0
    }

    fn generate_column(&mut self, scope: &[(String, &[&str])]) -> String {
        let (alias, columns) = &scope[self.rng.usize(..scope.len())];
        format!(
            "{alias}.{}",
            if self.should_probe() {
                choose_one(&mut self.rng, &HIDDEN_COLUMNS)
            } else {
                choose_one(&mut self.rng, columns)
            }
        )
    }

    fn generate_condition(&mut self, scope: &[(String, &[&str])], depth: u8) -> String {
        let (column, value, other) =
            (self.generate_column(scope), choose_one(&mut self.rng, &VALUES), choose_one(&mut self.rng, &VALUES));
        match self.rng.u8(..if depth == 0 { 7 } else { 12 }) {
            0 | 1 => format!("{column} = {value}"),
            2 => format!("{column} {} {value}", choose_one(&mut self.rng, &["<", ">=", ">", "<=", "<>", "IS"])),
            3 => format!("{column} IN ({value}, {other}, 8)"),
            4 => format!("{column} BETWEEN '2025-02-10 12:00' AND '2025-03'"),
            5 => format!("{column} = {value} COLLATE NOCASE"),
            // Fails with a message that quotes the first row it meets.
            6 if self.should_probe() => format!("json_extract('{{}}', {column})"),
            6 => format!("{column} IS NOT NULL"),
            7..10 => format!(
                "({} {} {})",
                self.generate_condition(scope, depth - 1),
                choose_one(&mut self.rng, &["AND", "OR", "OR"]),
                self.generate_condition(scope, depth - 1)
            ),
            _ => format!("{column} {}IN ({})", choose_one(&mut self.rng, &["", "NOT "]), self.generate_select(1, 0)),
        }
    }

    fn generate_select(&mut self, width: usize, depth: u8) -> String {
        let (mut from, mut scope) = (String::new(), Vec::<(String, &[&str])>::new());
        let mut tables = TABLES;
        self.rng.shuffle(&mut tables);
        for (table, columns) in tables.into_iter().take(self.rng.usize(1..=1 + usize::from(depth))) {
            let alias = format!("t{depth}{}", scope.len());
            let source = match self.rng.u8(..6) {
                _ if self.should_probe() => choose_one(&mut self.rng, &HIDDEN_TABLES).to_owned(),
                0 => format!("main.{table}"),
                1 => format!("(SELECT {} FROM {table})", columns.join(", ")),
                _ => table.to_owned(),
            };
            let join =
                choose_one(&mut self.rng, &["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "CROSS JOIN"]);
            let shared = scope
                .iter()
                .find_map(|(other, own)| Some((other, columns.iter().find(|column| own.contains(column))?)));
            from += &match (shared, self.rng.u8(..4)) {
                _ if scope.is_empty() => format!("{source} {alias}"),
                (Some(_), 0) => format!(" NATURAL {join} {source} {alias}"),
                (Some((_, column)), 1) => format!(" {join} {source} {alias} USING ({column})"),
                (Some((other, column)), _) => {
                    format!(" {join} {source} {alias} ON {alias}.{column} = {other}.{column}")
                }
                (None, _) => {
                    format!(" {join} {source} {alias} ON {alias}.{} = {}", columns[0], self.generate_column(&scope))
                }
            };
            scope.push((alias, columns));
        }
        if self.should_probe() || self.should_probe() {
            let (column, guess) =
                (choose_one(&mut self.rng, &HIDDEN_COLUMNS), choose_one(&mut self.rng, &[VALUES[13], VALUES[14], "1"]));
            let guessed = format!("JOIN (SELECT {guess} AS {column})");
            from +=
                &if self.rng.bool() { format!(" NATURAL {guessed}") } else { format!(" {guessed} USING ({column})") };
        }
        let filter = if self.rng.u8(..4) > 0 {
            format!(" WHERE {}", self.generate_condition(&scope, depth))
        } else {
            String::new()
        };
        let columns = (0..width).map(|_| self.generate_column(&scope)).collect_vec();
        match self.rng.u8(..6) {
            0 if width > 1 => format!("SELECT {0}, count(*) FROM {from}{filter} GROUP BY {0}", columns[0]),
            1 if width > 1 => {
                format!("SELECT {}, group_concat({}) FROM {from}{filter}", columns[0], columns[1])
            }
            2 if width > 1 => {
                format!("SELECT {}, lag({}) OVER () FROM {from}{filter}", columns[0], columns[1])
            }
            3 => format!("SELECT DISTINCT {} FROM {from}{filter}", columns.join(", ")),
            _ => format!("SELECT {} FROM {from}{filter}", columns.join(", ")),
        }
    }

    fn generate_query(&mut self) -> String {
        let first = self.generate_select(2, 2);
        let all = match self.rng.u8(..5) {
            0 => format!(
                "{first} {} {}",
                choose_one(&mut self.rng, &["UNION", "UNION ALL", "EXCEPT", "INTERSECT"]),
                self.generate_select(2, 1)
            ),
            _ => first,
        };
        // An order with ties leaves the rest to the plan.
        let order = choose_one(&mut self.rng, &["", "", "", " ORDER BY 1", " ORDER BY 2 DESC"]);
        format!("{all}{order} LIMIT 99 OFFSET {}", choose_one(&mut self.rng, &[0, 0, 0, 5, 500]))
    }
}

/// The grammar is recursive and tracks aliases, so it is driven by a generated seed and is not shrunk.
fn build_sql_strategy() -> impl Strategy<Value = String> {
    any::<u64>().no_shrink().prop_map(move |seed| SqlGenerator { rng: Rng::with_seed(seed) }.generate_query())
}

/// Returns the response that both `clients` give, and fails if they differ.
fn call_both(clients: &mut [Client; 2], tool: &str, args: &Value) -> Result<Value, TestCaseError> {
    let ids = clients.each_mut().map(|client| client.send_call(tool, args.clone()));
    let [first, second] = [0, 1].map(|index| clients[index].receive_response(ids[index]));
    prop_assert_eq!(&first, &second);
    Ok(first)
}

#[test]
fn hidden_data_has_no_effect_on_run_sql() {
    let query_count = get_repeat_count("PRIVACY_QUERIES", 1500) / 2;
    for is_mapped in [false, true] {
        let shops = [1, 2].map(|hidden_seed| build_shop(hidden_seed, is_mapped));
        let (mut clients, mut nonempty_count) = (shops.each_ref().map(Shop::serve), 0);
        check_property(is_mapped.into(), query_count, build_sql_strategy(), |query| {
            let response = call_both(&mut clients, "run_sql", &json!({"query": query}))?;
            nonempty_count += u64::from(response["result"]["structuredContent"]["rows"][0].is_array());
            Ok(())
        });
        assert!(nonempty_count > query_count / 4, "only {nonempty_count} queries had rows to compare");
    }
}

/// Generates calls of the other read tools. About one name in four needs a hidden column.
fn build_call_strategy() -> impl Strategy<Value = (&'static str, Value)> {
    let choose_name = |public: &'static [&'static str], hidden: &'static [&'static str]| prop_oneof![6 => select(public), 2 => select(hidden)];
    let field = choose_name(
        &["tier", "gift_wrap", "brand", "product", "customer", "order_sequence", "first_channel"],
        &["payment_method", "coupon_code", "country", "tax_rate", "email", "secret"],
    );
    let metric = choose_name(
        &["handling_fees", "median_order_value", "cumulative_revenue", "customers"],
        &["gross_profit", "revenue_without_cost", "tax", "discounts", "total_charged", "days_to_ship"],
    );
    let date_field = choose_name(&["ordered_at"], &["shipped_at", "refunded_at"]);
    let condition =
        (field.clone(), select(&["in", "not_in", "contains", "gte"][..]), select(&["1", "2", "box", "tea", "TBD"][..]));
    let conditions =
        vec(condition.prop_map(|(field, op, value)| json!({"field": field, "op": op, "values": [value]})), 0..2);
    (0..11, field, metric, date_field, conditions, 0..40_u32).prop_map(
        |(kind, field, metric, date_field, conditions, order_id)| match kind {
            0 => ("get_order", json!({"order_id": order_id.to_string()})),
            1 => ("search_orders", json!({"where": conditions, "date_field": date_field})),
            2 => ("top_products", json!({"where": conditions, "sort_by": metric})),
            3 => ("period_report", json!({"period": "2025-03", "date_field": date_field, "target": 900})),
            4 => {
                let group_by = ["cohort", "first_channel", "first_product", "first_category"][order_id as usize % 4];
                ("customer_report", json!({"where": conditions, "group_by": group_by, "within_days": order_id + 1}))
            }
            5 => ("customer_report", json!({"where": conditions, "view": "retention"})),
            6 => {
                let view = ["rfm", "list"][order_id as usize % 2];
                ("customer_report", json!({"where": conditions, "view": view, "date_field": date_field, "limit": 5}))
            }
            7 => {
                let level = ["product", "category"][order_id as usize % 2];
                ("product_affinity", json!({"where": conditions, "level": level, "date_field": date_field}))
            }
            8 => ("top_products", json!({"where": conditions, "metrics": [metric], "min_orders": order_id})),
            _ => ("sales_summary", json!({"where": conditions, "group_by": field, "metrics": [metric]})),
        },
    )
}

#[test]
fn hidden_data_has_no_effect_on_the_other_tools() {
    let call_count = get_repeat_count("PRIVACY_QUERIES", 1500) / 3;
    for (is_mapped, limits) in [(false, ""), (true, ""), (false, "snapshot_mib = 0\n")] {
        let shops = [1, 2].map(|hidden_seed| build_shop(hidden_seed, is_mapped));
        for shop in &shops {
            let config = std::fs::read_to_string(shop.get_path("home/config.toml")).unwrap();
            shop.write_home_file("config.toml", &config.replace("[limits]\n", &format!("[limits]\n{limits}")));
        }
        let (mut clients, mut success_count) = (shops.each_ref().map(|shop| shop.serve_at("2026-01-01 12:00")), 0);
        call_both(&mut clients, "describe_schema", &json!({})).unwrap();
        check_property(4, call_count, build_call_strategy(), |(tool, args)| {
            let ids = clients.each_mut().map(|client| client.send_call(tool, args.clone()));
            let [first, second] = [0, 1].map(|index| {
                let mut result =
                    Client::parse_tool_result(clients[index].receive_response(ids[index])["result"].take());
                // `get_order` shows the first characters of personal values by design.
                if let Some(customer) =
                    result.as_mut().ok().and_then(|order| order.get_mut("customer")?.as_object_mut())
                {
                    customer.retain(|name, _| !["name", "email", "phone"].contains(&name.as_str()));
                }
                result
            });
            prop_assert_eq!(&first, &second);
            success_count += u64::from(first.is_ok());
            Ok(())
        });
        assert!(success_count > call_count / 3, "only {success_count} calls had results to compare");
    }
}

#[test]
fn hidden_data_has_no_effect_on_exports() {
    let shops = [1, 2].map(|hidden_seed| build_shop(hidden_seed, false).with_extra_tools(&["export_csv"]));
    let (mut clients, mut success_count) = (shops.each_ref().map(|shop| shop.serve_at("2026-01-01 12:00")), 0);
    let call_count = get_repeat_count("PRIVACY_QUERIES", 1500) / 10;
    let strategy = prop_oneof![
        // `get_order` shows the first characters of personal values by design.
        build_call_strategy().prop_filter("get_order", |(tool, _)| *tool != "get_order"),
        build_sql_strategy().prop_map(|query| ("run_sql", json!({"query": query}))),
    ];
    check_property(5, call_count, strategy, |(tool, args)| {
        let [first, second] = clients.each_mut().map(|client| {
            client
                .try_call("export_csv", json!({"tool": tool, "arguments": args}))
                .map(|mut result| (std::fs::read_to_string(result["path"].take().as_str().unwrap()).unwrap(), result))
        });
        prop_assert_eq!(&first, &second);
        success_count += u64::from(first.is_ok());
        Ok(())
    });
    assert!(success_count > call_count / 3, "only {success_count} calls had files to compare");
}
