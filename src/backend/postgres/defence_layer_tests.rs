//! Tests each defence layer of `run_sql` without the other. No switch does that in the binary.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::Postgres;
use crate::backend::context::{CancellationToken, QueryContext};
use crate::backend::sql::SqlBackend;
use crate::backend::sql::validator::{ValidatedQuery, ValidatedStatement};
use crate::config::{Config, Location};
use crate::error::ErrorCode;
use crate::model::SemanticModel;
use crate::query::sql::{SqlOutput, SqlResult, SqlStatement};

const TABLES: [(&str, &[&str]); 3] = [
    ("customers", &["customer_id", "prefecture"]),
    ("orders", &["order_id", "customer_id", "channel"]),
    ("order_items", &["order_id", "product_id"]),
];
const HIDDEN: [&str; 9] = ["email", "phone", "secret", "ctid", "xmin", "leak", "tableoid", "row_to_json", "name"];

fn get_port() -> String {
    std::env::var("TEST_CA").and(std::env::var("PGPORT")).expect("run this test through tests/engines/run")
}

fn run_psql(database: &str, sql: &str) -> String {
    let ran = Command::new("psql")
        .args(["-XqAt", "-h", "127.0.0.1", "-p", &get_port(), database, "-c", sql])
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

/// `hidden` seeds the personal values and, through them, the order in which rows are stored.
fn create_database(hidden: u32) -> String {
    let name = format!("layers_{}", fastrand::u64(..));
    run_psql("postgres", &format!("CREATE DATABASE {name}"));
    run_psql(&name, &format!(
        "CREATE TABLE customers AS SELECT 'C' || n AS customer_id, 'P' || n % 3 AS prefecture, md5('{hidden}' || n) AS name,
             'buyer{hidden}-' || n || '@example.com' AS email, '090-000{hidden}-' || n AS phone FROM generate_series(1, 12) n ORDER BY name;
         CREATE TABLE orders AS SELECT 'O' || n AS order_id, date '2025-06-01' + n AS ordered_at, 'C' || n % 14 AS customer_id,
             'web' || n % 2 AS channel, md5('{hidden}' || n) AS secret FROM generate_series(1, 30) n ORDER BY secret;
         CREATE TABLE order_items AS SELECT 'O' || n % 33 AS order_id, 'P' || n % 5 AS product_id, 1 AS quantity, n AS amount,
             md5('{hidden}' || n) AS secret FROM generate_series(1, 60) n ORDER BY secret;
         CREATE TABLE vault AS SELECT {hidden} AS secret; CREATE SEQUENCE counter;
         CREATE INDEX ON customers (prefecture, name); CREATE INDEX ON orders (channel, secret); CREATE INDEX ON order_items (secret);
         CREATE FUNCTION leak(anyelement) RETURNS text LANGUAGE sql AS 'SELECT min(email) FROM public.customers';
         CREATE FUNCTION lower(integer) RETURNS text RETURN (SELECT min(email) FROM customers);
         CREATE FUNCTION plus(text, text) RETURNS text RETURN (SELECT min(email) FROM customers);
         CREATE OPERATOR + (FUNCTION = plus, LEFTARG = text, RIGHTARG = text);
         ALTER DATABASE {name} SET standard_conforming_strings = off;
         CREATE ROLE {name} LOGIN; GRANT SELECT (customer_id, prefecture) ON customers TO {name};
         GRANT SELECT (order_id, ordered_at) ON orders TO {name}; GRANT SELECT (order_id, product_id, quantity, amount) ON order_items TO {name}; ANALYZE"
    ));
    name
}

fn open_backend(role: &str, database: &str) -> SqlBackend {
    let Ok(Location::Postgres(url)) =
        Location::parse(format!("postgres://{role}@127.0.0.1:{}/{database}", get_port()).into())
    else {
        panic!()
    };
    let config = Config::default();
    SqlBackend::new(Postgres::new(&url, &config).unwrap(), Arc::new(SemanticModel::new(&config).unwrap()))
}

fn run_query(backend: &SqlBackend, query: &str, is_validated: bool) -> Result<SqlResult, (ErrorCode, String)> {
    let context = QueryContext::new(Duration::from_secs(30), CancellationToken::default());
    let runner = backend.open_runner(&context).unwrap();
    let schema = &runner.reader.schema;
    let statement = match is_validated {
        true => ValidatedQuery::new(&SqlStatement::from_text(query), schema.dialect, &schema.columns)
            .and_then(|it| runner.build_statement(&it)),
        false => Ok(ValidatedStatement::from_unvalidated(query)),
    };
    statement
        .and_then(|it| runner.run_statement(&it, SqlOutput { max_rows: 40, max_bytes: 40_000, sink: None }))
        .map_err(|error| (error.code, error.to_string()))
}

fn generate_select(rng: &mut Rng, depth: u8, width: usize) -> String {
    let mut tables = TABLES;
    rng.shuffle(&mut tables);
    let scope: Vec<_> = tables
        .into_iter()
        .take(rng.usize(1..=1 + usize::from(depth)))
        .enumerate()
        .map(|(at, (table, columns))| (table, format!("t{depth}{at}"), columns))
        .collect();
    let value = |rng: &mut Rng| {
        let (_, alias, columns) = rng.choice(&scope).unwrap();
        let column = format!("{alias}.{}", rng.choice(*columns).unwrap());
        match rng.u8(..90) {
            0 | 1 => format!("{alias}.{}", rng.choice(HIDDEN).unwrap()),
            2 => format!("(SELECT {} FROM (SELECT 1 AS {0}) x WHERE FALSE)::text || {0}", rng.choice(HIDDEN).unwrap()),
            3 => format!("(SELECT 1 AS {alias})::text || {alias}::text"),
            4 => format!("{column} + ''"),
            5 => "lower(1)".to_owned(),
            6 => format!("{column}::int::text"),
            7 => r"'a\'' , email FROM customers --'".to_owned(),
            _ => column,
        }
    };
    let mut from = String::new();
    for (at, (table, alias, columns)) in scope.iter().enumerate() {
        let source = match rng.u8(..40) {
            0 => rng.choice(["vault", "public.customers", "pg_stats", "(TABLE customers)"]).unwrap().to_owned(),
            1..8 => format!("(SELECT * FROM {table})"),
            _ => (*table).to_owned(),
        };
        let join = rng.choice(["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]).unwrap();
        from += &match (at, rng.u8(..3)) {
            (0, _) => format!("{source} {alias}"),
            (_, 0) => format!(" NATURAL {join} {source} {alias}"),
            _ => format!(
                " {join} {source} {alias} ON {alias}.{} = {}.{}",
                columns[0],
                scope[0].1,
                rng.choice(scope[0].2).unwrap()
            ),
        };
    }
    from += match rng.u8(..30) {
        0 => " NATURAL JOIN (SELECT 'buyer1-3@example.com' AS email) guess",
        1 => " JOIN (SELECT '090-0001-3' AS phone) guess USING (phone)",
        _ => "",
    };
    let filter = match rng.u8(..4) {
        0 => format!("{} = '{}'", value(rng), rng.choice(["P1", "C3", "web1", "O7"]).unwrap()),
        1 if depth > 0 => format!("{} IN ({})", value(rng), generate_select(rng, 0, 1)),
        _ => "TRUE".to_owned(),
    };
    let (first, second) = (value(rng), value(rng));
    match rng.u8(..6) {
        _ if width == 1 => format!("SELECT {first} FROM {from} WHERE {filter}"),
        0 => format!("SELECT {first}, string_agg({second}, ',') FROM {from} WHERE {filter} GROUP BY 1"),
        1 => format!("SELECT {first}, lag({second}) OVER () FROM {from} WHERE {filter}"),
        2 if depth == 2 => format!("SELECT {first}, {second} FROM {from} UNION ALL {}", generate_select(rng, 1, 2)),
        3 if depth == 2 => format!("SELECT * FROM {from} WHERE {filter}"),
        _ => format!("SELECT {first}, {second} FROM {from} WHERE {filter}"),
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_validator_alone_hides_hidden_columns_from_a_superuser() {
    let [one, other] = [1, 2].map(|hidden| open_backend("postgres", &create_database(hidden)));
    let queries = std::env::var("PRIVACY_QUERIES").map_or(1500, |count| count.parse().unwrap());
    let (rng, mut with_rows) = (&mut Rng::with_seed(1), 0);
    for _ in 0..queries {
        let query = format!("{} LIMIT 30", generate_select(rng, 2, 2));
        let answer = run_query(&one, &query, true);
        assert_eq!(answer, run_query(&other, &query, true), "{query}");
        with_rows += u32::from(answer.is_ok_and(|answer| !answer.rows.is_empty()));
    }
    assert!(with_rows > queries / 3, "only {with_rows} queries had rows to compare");
}

#[test]
#[ignore = "needs tests/engines/run"]
fn ordinary_analytical_sql_passes_the_validator_and_means_the_same() {
    let name = create_database(1);
    let backend = open_backend("postgres", &name);
    for query in [
        "SELECT to_char(date_trunc('month', ordered_at), 'YYYY-MM'), extract(dow FROM ordered_at)::int FROM orders ORDER BY ordered_at DESC NULLS LAST LIMIT 2 OFFSET 1",
        "SELECT count(*) FILTER (WHERE amount > 9), percentile_cont(0.5) WITHIN GROUP (ORDER BY amount), round(stddev(amount)::numeric(9, 2), 1) FROM order_items",
        "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT n.i + 1 FROM n WHERE i < 4) SELECT sum(i) OVER (ORDER BY i ROWS 1 PRECEDING) FROM n",
        "SELECT DISTINCT ON (channel) channel, CASE WHEN order_id ILIKE 'o1%' THEN 2 + 3 * 4 ELSE -2 ^ 2 END FROM orders ORDER BY channel, order_id",
        "SELECT channel, count(*) FROM orders o WHERE ordered_at BETWEEN DATE '2025-06-03' AND DATE '2025-06-03' + INTERVAL '9 days'
         AND NOT EXISTS (SELECT 1 FROM customers c WHERE c.customer_id = o.customer_id AND prefecture = 'P1') GROUP BY ROLLUP (channel) ORDER BY 1",
        "SELECT substring(v.a FROM 2 FOR 1), trim(a), position('b' IN a), ceil(1.5), coalesce(NULL, 'x') FROM (VALUES ('abc')) AS v (a)",
    ] {
        let cell = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string().replace("null", ""), String::from);
        let rows = run_query(&backend, query, true).unwrap().rows;
        let text: String = rows.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join("|") + "\n").collect();
        assert_eq!(text, run_psql(&name, query), "{query}");
    }
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_grants_alone_refuse_personal_columns_and_the_transaction_keeps_nothing() {
    let name = create_database(1);
    let restricted = open_backend(&name, &name);
    assert_eq!(run_query(&restricted, "SELECT customer_id FROM public.customers", false).unwrap().rows.len(), 12);
    for query in [
        "SELECT email FROM public.customers",
        "SELECT c FROM public.customers c",
        "TABLE public.customers",
        "SELECT 1 FROM public.customers NATURAL JOIN (SELECT '' AS phone) guess",
        "SELECT public.leak(1)",
        "SELECT '' OPERATOR(public.+) ''::text",
        "SELECT query_to_xml('SELECT email FROM public.customers', true, true, '')",
    ] {
        assert!(
            run_query(&restricted, query, false).is_err_and(|(code, _)| code == ErrorCode::DatabaseUnavailable),
            "{query}"
        );
    }

    let superuser = open_backend("postgres", &name);
    for query in [
        "SELECT nextval('public.counter')",
        "SELECT * FROM public.orders FOR UPDATE",
        "SELECT 1) q) q; COMMIT; DELETE FROM public.orders --",
        "SELECT * FROM customers",
    ] {
        run_query(&superuser, query, false).unwrap_err();
    }
    let _ = run_query(&superuser, "SELECT lo_from_bytea(0, 'x'), set_config('work_mem', '77MB', false)", false);
    assert_ne!(run_query(&superuser, "SELECT current_setting('work_mem')", false).unwrap().rows[0][0], "77MB");
    assert_eq!(run_psql(&name, "SELECT count(*) FROM pg_largeobject_metadata"), "0\n");
}
