//! What PostgreSQL's system catalogue says about the tables and about the account's privileges.

use itertools::Itertools;
use tokio_postgres::types::Type as Oid;

use crate::backend::context::QueryContext;
use crate::backend::sql::ast::{Field, SqlType};
use crate::backend::sql::driver::SqlDriver;
use crate::backend::sql::render::Statement;
use crate::backend::sql::rows::Row;
use crate::backend::sql::schema::{Relation, Schema, SourceColumn};
use crate::backend::sql::validator::iter_allowed_functions;
use crate::error::Result;
use crate::model::column::Column;
use crate::types::table::Table;

const TABLE_NAME: Field = Field(0);
const COLUMN_NAME: Field = Field(1);
const TYPE_OID: Field = Field(2);
const IS_READABLE: Field = Field(3);
/// Whether the column is a unique key by itself or, for `order_item_id`, with `order_id`.
const IS_UNIQUE: Field = Field(4);
const IS_INDEXED: Field = Field(5);
/// Whether the table is a view, or has an index on an expression.
const HAS_OPAQUE_ORDER: Field = Field(6);

/// It returns a row with the fields above for each column of the table `$1`.
const COLUMNS_SQL: &str = "
    SELECT format('%I.%I', n.nspname, c.relname), a.attname::text, coalesce(nullif(t.typbasetype, 0), t.oid)::text,
           has_column_privilege(c.oid, a.attnum, 'SELECT')::text,
           EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL
                   AND a.attnum IN (i.indkey[0], i.indkey[i.indnkeyatts - 1])
                AND (i.indnkeyatts = 1 OR i.indnkeyatts = 2 AND lower(a.attname) = 'order_item_id' AND EXISTS (
                     SELECT FROM pg_attribute o WHERE o.attrelid = c.oid AND lower(o.attname) = 'order_id'
                     AND o.attnum IN (i.indkey[0], i.indkey[1])))
                AND (c.relkind = 'p' OR NOT c.relhassubclass))::text,
           EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey))::text,
           (c.relkind <> 'r' OR EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indexprs IS NOT NULL))::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.oid = to_regclass($1) ORDER BY a.attnum";

/// `$1` lists the functions that `run_sql` may call, if the search path cannot be pinned. Extensions such as pg_cron and
/// pg_net let every role write to their own tables, which hold none of the shop's data.
const UNSAFE_PRIVILEGES_SQL: &str = "
    WITH own AS (
        SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^(pg_|information_schema$)'
        AND has_schema_privilege(n.oid, 'USAGE'))
    SELECT 'is a superuser, or can become one or reach the server''s files' WHERE EXISTS (
        SELECT FROM pg_roles WHERE pg_has_role(oid, 'MEMBER') AND (rolsuper OR rolcreaterole OR rolname ~ '^pg_.*_server_'))
    UNION ALL (
        SELECT format('can write to %s', oid::regclass) FROM own WHERE NOT pg_is_in_recovery()
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = own.oid AND deptype = 'e')
        AND (has_table_privilege(oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(oid, 'INSERT, UPDATE')) ORDER BY 1 LIMIT 3)
    UNION ALL (
        SELECT format('can read %s.%I', own.oid::regclass, attname) FROM own JOIN pg_attribute ON attrelid = own.oid
        WHERE attnum > 0 AND NOT attisdropped AND has_column_privilege(own.oid, attnum, 'SELECT') AND (attname ~* 'e_?mail|phone'
              OR (attname ~* '^name$' AND own.oid = to_regclass('customers'))) ORDER BY 1 LIMIT 6)
    UNION ALL (
        SELECT format('has a custom %s on its search path, which [tables] needs', name) FROM (
            SELECT oid, 'operator ' || oprname AS name FROM pg_operator WHERE pg_operator_is_visible(oid) AND oprnamespace <> 11
            UNION ALL SELECT oid, 'function ' || proname FROM pg_proc
            WHERE pronamespace <> 11 AND proname = ANY (string_to_array($1, ' ')) AND pg_function_is_visible(oid)) custom
        WHERE $1 <> '' AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = custom.oid AND deptype = 'e') LIMIT 3)";

/// Describes the table or view that has the name of `table` on the search path, if there is one.
pub fn find_table(driver: &dyn SqlDriver, table: Table, context: &QueryContext) -> Result<Option<Relation>> {
    let statement = Statement { text: COLUMNS_SQL.to_owned(), params: vec![table.name().to_owned()] };
    let rows = driver.run_statement(&statement, context)?;
    let get_string = |row: Row, field| row.get_text(field).unwrap_or_default().to_owned();
    let is_true = |row: Row, field| row.get_text(field) == Some("true");
    let is_identity = |name: &str| Column::list_identity(table).iter().any(|it| it.name.eq_ignore_ascii_case(name));
    let build_column = |row: Row| SourceColumn {
        name: get_string(row, COLUMN_NAME),
        sql_type: Oid::from_oid(row.get_count(TYPE_OID)).as_ref().map_or(SqlType::Other, convert_type),
        is_readable: is_true(row, IS_READABLE),
        is_indexed: is_true(row, IS_INDEXED),
    };
    let first_row = rows.iter().next();
    Ok(first_row.map(|first_row| Relation {
        sql: get_string(first_row, TABLE_NAME),
        columns: rows.iter().map(build_column).collect(),
        has_unique_key: rows.iter().any(|row| is_true(row, IS_UNIQUE) && is_identity(&get_string(row, COLUMN_NAME))),
        has_opaque_order: is_true(first_row, HAS_OPAQUE_ORDER),
    }))
}

/// Describes each privilege that `run_sql` must not have. If `is_mapped`, the search path cannot be pinned.
pub fn find_unsafe_privileges(
    driver: &dyn SqlDriver,
    schema: &Schema,
    is_mapped: bool,
    context: &QueryContext,
) -> Result<Vec<String>> {
    let functions = if is_mapped { iter_allowed_functions(schema.dialect).join(" ") } else { String::new() };
    let statement = Statement { text: UNSAFE_PRIVILEGES_SQL.to_owned(), params: vec![functions] };
    let rows = driver.run_statement(&statement, context)?;
    let has_mapped_customers = is_mapping(schema.get_relation(Table::Customers));
    let mapped = schema.columns.iter_stored(Table::Customers).filter(|it| it.is_personal() && has_mapped_customers);
    let mapped = mapped.map(|column| format!("can read {}, which [tables] maps", column.name));
    Ok(rows.iter().flat_map(Row::iter_texts).flatten().map(String::from).chain(mapped).collect())
}

/// Returns the lines of a script that creates a role which can read only what is not personal.
pub fn build_account_script(schema: &Schema) -> Vec<String> {
    let mut lines = [
        "To switch it on, run this as an administrator, set a password, and connect as ec_orders:",
        "CREATE ROLE ec_orders LOGIN;",
        "ALTER ROLE ec_orders SET temp_file_limit = '1GB';",
    ]
    .map(String::from)
    .to_vec();
    for table in schema.columns.iter_tables() {
        let (relation, name) = (schema.get_relation(table), table.name());
        let columns = schema.columns.iter_stored(table).filter(|column| !column.is_personal());
        let columns = columns.filter_map(|column| schema.find_source_column(column));
        let columns = columns.map(|column| schema.dialect.quote_identifier(&column.name)).join(", ");
        let namespace = relation.sql.split_once('.').filter(|_| !is_mapping(relation)).map(|(namespace, _)| namespace);
        let usage_grant = match namespace {
            Some(namespace) => format!("GRANT USAGE ON SCHEMA {namespace} TO ec_orders;"),
            None => "CREATE SCHEMA IF NOT EXISTS ec_orders; GRANT USAGE ON SCHEMA ec_orders TO ec_orders;".to_owned(),
        };
        if !lines.contains(&usage_grant) {
            lines.push(usage_grant);
        }
        if namespace.is_some() {
            lines.push(format!("GRANT SELECT ({columns}) ON {} TO ec_orders;", relation.sql));
        } else {
            lines.push(format!("CREATE VIEW ec_orders.{name} AS SELECT {columns} FROM ("));
            lines.extend(relation.sql.lines().skip(1).map(|line| format!("  {line}")));
            lines.push(format!("AS t; GRANT SELECT ON ec_orders.{name} TO ec_orders; -- and take it out of [tables]"));
        }
    }
    lines
}

/// Returns the type that the executor treats a PostgreSQL type as.
pub fn convert_type(oid: &Oid) -> SqlType {
    match *oid {
        Oid::INT2 | Oid::INT4 | Oid::INT8 => SqlType::Integer,
        Oid::NUMERIC => SqlType::Decimal,
        Oid::FLOAT4 => SqlType::Single,
        Oid::FLOAT8 => SqlType::Float,
        Oid::TEXT | Oid::VARCHAR | Oid::BPCHAR => SqlType::Text,
        Oid::BOOL => SqlType::Boolean,
        Oid::DATE => SqlType::Date,
        Oid::TIMESTAMP => SqlType::Civil,
        Oid::TIMESTAMPTZ => SqlType::Instant,
        _ => SqlType::Other,
    }
}

fn is_mapping(relation: &Relation) -> bool {
    relation.sql.starts_with('(')
}
