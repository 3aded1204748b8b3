//! Seeded shops whose rows are valid edge cases, with every optional column and some for declarations.

use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::{DateTime, date};
use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, params_from_iter};

use super::generation::Sampler;
use super::{INDEXES, Shop, TABLES};

pub const ORDER_COUNT: i64 = 500;
const TIME_FORMATS: [&str; 7] = ["%F %R", "%F %R", "%FT%T", "%FT%TZ", "%F %T-04:00", "%F", "%Y/%-m/%-d %-H:%M"];

// Labels are separated by `|`, and `NULL` is a null.
const PREFECTURES: &str = "東京都|東京|京都府|京都|北海道|NULL";
const CHANNELS: &str = "web|web|楽天|Amazon|amazon |ＡＭＡＺＯＮ|shop||NULL";
const STATUSES: &str = "completed|completed|completed|completed|Completed|COMPLETED|ｃｏｍｐｌｅｔｅｄ|shipped|Pending|cancelled|キャンセル|returned|refunded";

/// How a shop stores its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// It has keys, indexes and times that sort as text.
    Indexed,
    /// It has no keys, and ids of mixed types.
    Untyped,
    /// As `Indexed`, with only values that a warehouse's timestamp and numeric types accept.
    Typed,
}

type Row = Vec<(&'static str, SqlValue)>;

/// Returns an `Indexed` shop for an even `seed`, and an `Untyped` one for an odd `seed`.
pub fn build_shop(seed: u64) -> Shop {
    build_shop_with_storage(seed, if seed.is_multiple_of(2) { Storage::Indexed } else { Storage::Untyped })
}

pub fn build_shop_with_storage(seed: u64, storage: Storage) -> Shop {
    let shop = Shop::from_sql(&match storage {
        Storage::Untyped => {
            TABLES.replace(" TEXT PRIMARY KEY", "").replace("order_id      TEXT", "order_id").replace("NUMERIC", "")
        }
        _ => format!("{TABLES}{INDEXES}"),
    });
    let mut generator = RowGenerator { sampler: Sampler::new(seed), storage };
    let mut connection = shop.connect();
    let db = connection.transaction().unwrap();
    insert_rows(&db, "customers", (0..50).map(|number| generator.draw_customer(number)).collect());
    insert_rows(&db, "products", (0..14).map(|number| generator.draw_product(number)).collect());
    insert_rows(&db, "orders", (0..ORDER_COUNT).map(|number| generator.draw_order(number)).collect());
    insert_rows(&db, "order_items", (0..ORDER_COUNT).flat_map(|number| generator.draw_lines(number)).collect());
    // Some customers place two orders in the same minute, one line has no order, and an order's lines are not adjacent.
    db.execute_batch(
        "UPDATE orders SET (ordered_at, customer_id) =
             (SELECT ordered_at, customer_id FROM orders AS earlier WHERE earlier.rowid = orders.rowid - 95)
         WHERE rowid BETWEEN 96 AND 135;
         INSERT INTO order_items (order_id, product_id, quantity, unit_price) VALUES ('orphan', 'P2', 1, 777);
         CREATE TEMP TABLE lines AS SELECT * FROM order_items ORDER BY unit_price;
         DELETE FROM order_items;
         INSERT INTO order_items SELECT * FROM lines",
    )
    .unwrap();
    db.commit().unwrap();
    shop
}

/// Inserts `rows`, after adding those of their columns that `table` lacks.
fn insert_rows(db: &Connection, table: &str, rows: Vec<Row>) {
    let names = rows[0].iter().map(|(name, _)| *name).collect_vec();
    for name in names.iter().filter(|name| !db.column_exists(None, table, name).unwrap()) {
        db.execute_batch(&format!("ALTER TABLE {table} ADD {name}")).unwrap();
    }
    let sql = format!("INSERT INTO {table} ({}) VALUES ({})", names.join(", "), vec!["?"; names.len()].join(", "));
    let mut statement = db.prepare(&sql).unwrap();
    for row in rows {
        statement.execute(params_from_iter(row.into_iter().map(|(_, value)| value))).unwrap();
    }
}

struct RowGenerator {
    sampler: Sampler,
    storage: Storage,
}

impl RowGenerator {
    fn draw_label(&mut self, options: &str) -> SqlValue {
        let label = self.sampler.choose(&options.split('|').collect_vec());
        (label != "NULL").then(|| label.to_owned()).into()
    }

    /// Returns one of `options`, or null, with equal probabilities.
    fn draw_number<T: Copy + Into<SqlValue>>(&mut self, options: &[T]) -> SqlValue {
        options.get(self.sampler.draw(0..=options.len())).copied().into()
    }

    fn draw_order_id(&mut self, number: i64) -> SqlValue {
        if self.sampler.draw_one_in(2) { number.into() } else { number.to_string().into() }
    }

    fn format_time(&mut self, time: DateTime) -> SqlValue {
        let formats = match self.storage {
            Storage::Typed => &["%F %T"],
            Storage::Indexed => &TIME_FORMATS[..6],
            Storage::Untyped => &TIME_FORMATS,
        };
        time.strftime(self.sampler.choose(formats)).to_string().into()
    }

    fn draw_later_time(&mut self, time: DateTime, null_denominator: u32) -> SqlValue {
        let later = time + self.sampler.draw(0..24 * 20_i64).hours();
        if self.sampler.draw_one_in(null_denominator) { SqlValue::Null } else { self.format_time(later) }
    }

    fn draw_customer(&mut self, number: i64) -> Row {
        vec![
            ("customer_id", format!("C{number}").into()),
            ("prefecture", self.draw_label(PREFECTURES)),
            ("email", format!("buyer{number}@example.com").into()),
            ("tier", self.draw_label("Gold|GOLD|silver|ｓｉｌｖｅｒ|bronze|NULL")),
            ("age", self.draw_number(&[19, 34, 35, 71])),
        ]
    }

    fn draw_product(&mut self, number: i64) -> Row {
        vec![
            ("product_id", format!("P{number}").into()),
            ("product_name", format!("{} {}", self.sampler.choose(&["Item", "ITEM", "Ｓｅｔ"]), number % 9).into()),
            ("category", self.draw_label("Tea|TEA|食器|ギフト|ｷﾞﾌﾄ|NULL")),
            ("unit_price", 0.into()),
            ("brand", self.draw_label("Acme|ＡＣＭＥ|Kiku| kiku||NULL")),
            ("cost", self.draw_number(&[0.0, 420.0, 99.99])),
            ("supplier", self.draw_label("North|north|South|NULL")),
            ("weight", self.draw_number(&[0.125, 2.0, 30.0])),
        ]
    }

    fn draw_order(&mut self, number: i64) -> Row {
        let time = date(2024, 1, 1).at(0, self.sampler.choose(&[0, 30, 59]), 0, 0)
            + self.sampler.draw(0..730 * 24_i64).hours();
        // Some are guests, and some are not in the customers table.
        let customer_id = (!self.sampler.draw_one_in(8)).then(|| format!("C{}", self.sampler.draw(0..60)));
        let status = if self.sampler.draw_one_in(20) { "NULL|on_hold" } else { STATUSES };
        vec![
            ("order_id", self.draw_order_id(number)),
            ("ordered_at", self.format_time(time)),
            ("customer_id", customer_id.into()),
            ("channel", self.draw_label(CHANNELS)),
            ("status", self.draw_label(status)),
            ("shipping_fee", self.draw_number(&[0.0, 550.0, 99.5])),
            ("prefecture", self.draw_label("NULL|NULL|NULL||沖縄県|東京都")),
            ("refunded", self.draw_number(&[0.0, 550.0, 99.5])),
            ("is_test", self.sampler.draw_one_in(25).into()),
            ("payment_method", self.draw_label("card|Card|ｃａｒｄ|コンビニ|ｺﾝﾋﾞﾆ|cod|NULL")),
            ("coupon_code", self.draw_label("NULL|NULL||SALE10|sale10|O'HARA_5%")),
            ("country", self.draw_label("JP|jp|US|NULL")),
            ("shipped_at", self.draw_later_time(time, 4)),
            ("cancelled_at", self.draw_later_time(time, 2)),
            ("refunded_at", self.draw_later_time(time, 2)),
            ("total", self.draw_number(&[0.0, 1980.0, 12_345.67])),
            ("gift_wrap", self.draw_label("Ribbon|ribbon |のし|Box|ＢＯＸ| |NULL")),
            ("points_used", self.draw_number(&[0, 5, 40, 300])),
        ]
    }

    fn draw_lines(&mut self, order_number: i64) -> Vec<Row> {
        let is_free = self.sampler.draw_one_in(6);
        (0..self.sampler.choose(&[0, 1, 1, 1, 2, 3, 6])).map(|_| self.draw_line(order_number, is_free)).collect()
    }

    fn draw_line(&mut self, order_number: i64, is_free: bool) -> Row {
        let unit_price = match self.sampler.draw(0..3) {
            0 if self.storage != Storage::Typed => "1,980".to_owned().into(),
            1 => (f64::from(self.sampler.draw(1..99_999)) / 100.0).into(),
            _ => self.sampler.draw(1..5000_i64).into(),
        };
        let amount = self.sampler.draw_one_in(4).then(|| f64::from(self.sampler.draw(-500..9000)) / 2.0);
        vec![
            ("order_id", self.draw_order_id(order_number)),
            ("product_id", format!("P{}", self.sampler.draw(2..17)).into()),
            ("quantity", self.sampler.choose(&[1.0, 1.0, 2.0, 0.5, -1.0]).into()),
            ("unit_price", unit_price),
            ("amount", if is_free { Some(0.0) } else { amount }.into()),
            ("discount", self.draw_number(&[0.0, 100.0, 12.5])),
            ("tax", self.draw_number(&[0.0, 74.0, 9.09])),
            ("tax_rate", self.draw_number(&[8.0, 10.0, 5.5])),
            ("cost", self.draw_number(&[333.3333])),
            ("size", self.draw_label("S|s|M|Ｍ|XL|NULL")),
            ("handling_fee", self.draw_number(&[0.0, 30.0, -7.25])),
        ]
    }
}
