//! Tests the ways in which a validator that is built on a parser is known to leak.

use super::*;
use crate::config::Config;
use crate::model::SemanticModel;

fn validate_and_print(dialect: &dyn SqlDialect, query: &str) -> Result<String> {
    let (model, mut available) = (SemanticModel::new(&Config::default()).unwrap(), AvailableColumns::new(false));
    for &table in Table::ALL {
        let names = Column::list_built_in(table).iter().map(|column| column.name).collect_vec();
        model.add_source_table(&mut available, table, Some(&names))?;
    }
    let table_sql = Table::ALL.iter().map(|&table| (table, format!("<{}>", table.name()))).collect();
    let validated = ValidatedQuery::new(&crate::query::sql::SqlStatement::from_text(query), dialect, &available)?;
    print_statement(&mut Printer::new(dialect, &available, table_sql), &validated.query)
}

const REJECTED_QUERIES: &[&str] = &[
    "SELECT email FROM customers",
    "SELECT c.email FROM customers c",
    "SELECT c FROM customers c",
    "SELECT 1 FROM customers JOIN (SELECT 1) x USING (phone)",
    "SELECT * FROM shipments",
    "SELECT * FROM public.customers",
    "SELECT public.customers.customer_id FROM customers",
    "SELECT * FROM information_schema.tables",
    "SELECT * FROM (TABLE customers) t",
    "WITH t AS (TABLE customers) SELECT * FROM t",
    "SELECT 1 UNION TABLE customers",
    "SELECT * FROM orders, LATERAL pg_sleep(1)",
    "SELECT * FROM XMLTABLE('/a' PASSING 'x' COLUMNS a text)",
    "SELECT * FROM orders |> CALL f()",
    "SELECT * FROM unnest(ARRAY[1]) g",
    "WITH t AS (DELETE FROM orders RETURNING *) SELECT * FROM t",
    "WITH t AS (SELECT 1) DELETE FROM orders",
    "SELECT * FROM (WITH t AS (UPDATE orders SET status = '' RETURNING 1) SELECT 1) x",
    "SELECT * INTO copy FROM orders",
    "SELECT * FROM (SELECT * FROM orders FOR UPDATE) t",
    "SELECT (0.1::float8).pg_sleep",
    "SELECT g.pg_sleep, 1 AS pg_sleep FROM (SELECT 1 AS a) g",
    "SELECT (SELECT c.f FROM (SELECT 1 AS f) x) FROM customers c",
    "SELECT t.f FROM (SELECT * FROM (SELECT 1 AS f) x NATURAL JOIN (SELECT 1 AS f) y) t(p)",
    "SELECT (SELECT 1 FROM (SELECT 1 FROM (SELECT 1 AS f) c, (SELECT 1) x JOIN (SELECT 1) y ON c.f IS NULL) d) FROM customers c",
    "SELECT 'customers'::regclass",
    "SELECT customer_id OPERATOR(public.+) '' FROM customers",
    "SELECT customer_id <-> '' FROM customers",
    "SELECT 1 FROM orders ORDER BY 1 USING <",
    "WITH customers AS (SELECT * FROM customers) SELECT * FROM customers",
    "WITH pg_authid AS (SELECT * FROM pg_authid) SELECT 1",
    "WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a",
    "WITH vault AS (SELECT * FROM vault) SELECT * FROM vault",
    "SELECT * FROM (WITH vault AS (SELECT 1) SELECT 1) x, vault",
    "SELECT set_config('statement_timeout', '0', false)",
    "SELECT query_to_xml('select 1', true, true, '')",
    "SELECT lo_from_bytea(0, 'x'), pg_notify('a', 'b'), pg_advisory_lock(1)",
    "SELECT pg_read_file('x')",
    "SELECT repeat('x', 999999999)",
    "SELECT pg_catalog.lower('x')",
    "SELECT current_user",
    "SELECT $1",
    "SELECT @p1",
    "SELECT 1; COMMIT",
    "SET TRANSACTION READ WRITE",
    "COPY orders TO 'x'",
    "EXPLAIN SELECT 1",
    "CREATE TEMP FUNCTION f() AS (1); SELECT f()",
    "EXPORT DATA OPTIONS (uri = 'x') AS SELECT 1",
    "SELECT * FROM EXTERNAL_QUERY('c', 'SELECT 1')",
    "SELECT AI.GENERATE('x')",
    "SELECT * FROM ML.PREDICT(MODEL m, TABLE orders)",
    "SELECT * FROM `shop.orders_*`",
    "SELECT * FROM orders FOR SYSTEM_TIME AS OF '2020-01-01'",
    "",
];

fn assert_rejects_all(dialect: &dyn SqlDialect) {
    for query in REJECTED_QUERIES {
        assert!(validate_and_print(dialect, query).is_err(), "{query}");
    }
    for deep in [
        format!("SELECT 1{}", "+1".repeat(9000)),
        format!("SELECT 1{}", "+1".repeat(1900)),
        format!("SELECT {}1{}", "(".repeat(900), ")".repeat(900)),
    ] {
        validate_and_print(dialect, &deep).unwrap_err();
    }
    validate_and_print(dialect, &format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(900))).unwrap_err();
}

#[test]
#[cfg(feature = "postgres")]
fn validates_postgres_queries() {
    let dialect = &crate::backend::postgres::PostgresDialect;
    assert_rejects_all(dialect);
    validate_and_print(dialect, r#"SELECT 1 AS "a"" FROM customers --""#).unwrap_err();
    for (query, expected) in [
        (r"SELECT 'a\'' , email FROM customers --'", r"SELECT E'a\\'' , email FROM customers --'"),
        (
            "select - -1, '{}' || O.Channel /* x */ from Orders o;",
            r#"SELECT - - 1, '{}' || "o"."channel" FROM <orders> AS "o""#,
        ),
        (
            "WITH t AS (SELECT 1 n) SELECT t.n FROM t",
            r#"WITH user_cte_0 AS (SELECT 1 AS "n") SELECT "t"."n" FROM user_cte_0 AS "t""#,
        ),
    ] {
        assert_eq!(validate_and_print(dialect, query).unwrap(), expected);
    }
}

#[test]
#[cfg(feature = "bigquery")]
fn validates_bigquery_queries() {
    let dialect = &crate::backend::bigquery::BigQueryDialect;
    assert_rejects_all(dialect);
    validate_and_print(dialect, r"SELECT '\u3042'").unwrap_err();
    for (query, expected) in [
        (
            r#"SELECT 'a\' , email FROM customers --', "b\\", r'\d'"#,
            r"SELECT 'a\' , email FROM customers --', 'b\\', '\\d'",
        ),
        (
            "SELECT DATE_TRUNC(ordered_at, week(monday)) FROM orders",
            "SELECT date_trunc(`ordered_at`, WEEK(MONDAY)) FROM <orders> AS `orders`",
        ),
        ("SELECT DATE_SUB(CURRENT_DATE(), INTERVAL 7 DAY)", "SELECT date_sub(current_date(), INTERVAL 7 DAY)"),
    ] {
        assert_eq!(validate_and_print(dialect, query).unwrap(), expected);
    }
}
