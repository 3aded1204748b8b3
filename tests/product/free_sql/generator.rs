//! Generates queries whose rows SQL defines, whatever the plan.

use fastrand::Rng;
use itertools::Itertools;

use crate::support::generation::choose_one;

pub const TABLES: [(&str, &[&str]); 4] = [
    ("customers", &["customer_id", "prefecture", "signed_up_on"]),
    ("products", &["product_id", "product_name", "category", "unit_price"]),
    ("orders", &["order_id", "customer_id", "ordered_at", "channel", "shipping_fee"]),
    ("order_items", &["order_id", "product_id", "quantity", "unit_price", "order_item_id"]),
];
const VALUES: &str = "NULL;7;'7';'07';7.0;' 7';'7.0';12;'12';0;-1;2;2.5;'2.5';500;9e99;'1e1';x'37';'';'C3';'c3';'C3 ';'P2';'web';'WEB';\
    'Tea';'tea';'東京都';'2025-03';'2025-02-10 12:00';'2025-02-14';2025;CAST(7 AS TEXT);CAST('7' AS INTEGER);(SELECT 7);('0' || '7')";
const COMPARISONS: [&str; 10] = ["=", "=", "=", "<", "<=", ">", ">=", "<>", "IS", "IS NOT"];
const COLLATIONS: [&str; 8] = ["", "", "", "", "", " COLLATE NOCASE", " COLLATE RTRIM", " COLLATE BINARY"];

type Scope = Vec<(String, &'static [&'static str])>;

pub struct QueryGenerator {
    rng: Rng,
    alias_count: usize,
}

impl QueryGenerator {
    /// Returns a query, and whether the order of its rows is defined.
    pub fn generate_query(seed: u64) -> (String, bool) {
        let mut generator = Self { rng: Rng::with_seed(seed), alias_count: 0 };
        let width = generator.rng.usize(1..=3);
        let mut sql = generator.generate_select(width, 2);
        if generator.rng.u8(..8) == 0 {
            let operator = generator.choose(&["UNION", "UNION ALL", "EXCEPT", "INTERSECT"]);
            sql = format!("{sql} {operator} {}", generator.generate_select(width, 1));
        }
        let is_ordered = generator.rng.bool();
        if is_ordered {
            let mut indexes = (1..=width).collect_vec();
            generator.rng.shuffle(&mut indexes);
            let directions = ["", "", "", " DESC", " DESC", " NULLS LAST", " DESC NULLS FIRST"];
            let terms = indexes.iter().map(|index| format!("{index}{}", generator.choose(&directions))).join(", ");
            sql +=
                &format!(" ORDER BY {terms}{}", generator.choose(&["", " LIMIT 1", " LIMIT 9 OFFSET 3", " LIMIT 300"]));
        }
        (sql, is_ordered)
    }

    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        choose_one(&mut self.rng, options)
    }

    fn generate_value(&mut self) -> &'static str {
        self.choose(&VALUES.split(';').collect_vec())
    }

    fn generate_column(&mut self, scope: &Scope) -> String {
        let (alias, columns) = &scope[self.rng.usize(..scope.len())];
        format!("{alias}.{}", self.choose(columns))
    }

    fn generate_expression(&mut self, scope: &Scope) -> String {
        let column = self.generate_column(scope);
        match self.rng.u8(..16) {
            0 => format!("typeof({column})"),
            1 => format!("{column} / 2"),
            2 => format!("coalesce({column}, '-') || ''"),
            _ => column,
        }
    }

    fn generate_condition(&mut self, scope: &Scope, depth: u8) -> String {
        let (column, [value, other]) = (self.generate_column(scope), [(); 2].map(|()| self.generate_value()));
        let (comparison, collation, not) =
            (self.choose(&COMPARISONS), self.choose(&COLLATIONS), self.choose(&["", "", "NOT "]));
        match self.rng.u8(..if depth == 0 { 9 } else { 16 }) {
            0..3 => format!("{column} {comparison} {value}{collation}"),
            3 => format!("{value} {comparison} {column}{collation}"),
            4 => format!("{column} {comparison} {}{collation}", self.generate_column(scope)),
            5 => format!("{column} {not}IN ({value}, {other}, 8)"),
            6 => format!("{column} {not}BETWEEN {value} AND {other}"),
            7 => format!("({column}, {}) {comparison} ({value}, {other})", self.generate_column(scope)),
            8 => format!("{column} IS {not}NULL"),
            9..13 => {
                let [first, second] = [(); 2].map(|()| self.generate_condition(scope, depth - 1));
                format!("({first} {} {second})", self.choose(&["AND", "OR"]))
            }
            13 => format!("{column} {not}IN ({})", self.generate_select(1, 0)),
            // A number on the right converts a text on the left.
            14 if self.rng.bool() => format!("{column} IN (SELECT quantity FROM order_items)"),
            kind => {
                let (from, inner) = self.generate_from(1);
                let condition = format!("{} {comparison} {column}{collation}", self.generate_column(&inner));
                match kind {
                    14 => format!("{not}EXISTS (SELECT 1 FROM {from} WHERE {condition})"),
                    _ => format!(
                        "(SELECT max({}) FROM {from} WHERE {condition}) > {value}",
                        self.generate_column(&inner)
                    ),
                }
            }
        }
    }

    fn generate_from(&mut self, table_count: usize) -> (String, Scope) {
        let (mut from, mut scope) = (String::new(), Scope::new());
        for _ in 0..table_count {
            let (table, columns) = self.choose(&TABLES);
            self.alias_count += 1;
            let alias = format!("t{}", self.alias_count);
            let source = match self.rng.u8(..8) {
                0 => format!("(SELECT {} FROM {table})", columns.join(", ")),
                1 => format!("(SELECT DISTINCT {} FROM {table})", columns.join(", ")),
                _ => table.to_owned(),
            };
            let join = self.choose(&[
                "JOIN",
                "JOIN",
                "JOIN",
                "LEFT JOIN",
                "LEFT JOIN",
                "RIGHT JOIN",
                "FULL JOIN",
                "CROSS JOIN",
            ]);
            let shared =
                scope.iter().find_map(|(other, own)| Some((other, columns.iter().find(|it| own.contains(it))?)));
            from += &match shared {
                _ if scope.is_empty() => format!("{source} {alias}"),
                Some((other, column)) if self.rng.u8(..6) > 0 => {
                    let (comparison, collation) = (self.choose(&["=", "=", "=", "IS"]), self.choose(&COLLATIONS));
                    format!(" {join} {source} {alias} ON {alias}.{column} {comparison} {other}.{column}{collation}")
                }
                _ => format!(" {join} {source} {alias} ON {alias}.{} = {}", columns[0], self.generate_column(&scope)),
            };
            scope.push((alias, columns));
        }
        (from, scope)
    }

    fn generate_select(&mut self, width: usize, depth: u8) -> String {
        let table_count = self.rng.usize(1..=1 + usize::from(depth));
        let (mut from, scope) = self.generate_from(table_count);
        if self.rng.u8(..5) > 0 {
            from += &format!(" WHERE {}", self.generate_condition(&scope, depth));
        }
        let mut values = (0..width).map(|_| self.generate_expression(&scope)).collect_vec();
        let [column, other] = [(); 2].map(|()| self.generate_column(&scope));
        let aggregates = ["count(*)", "count(DISTINCT # COLLATE NOCASE)", "min(#)", "max(#)", "total(length(#))"];
        let aggregate = self.choose(&aggregates).replace('#', &column);
        match self.rng.u8(..8) {
            0..3 => {
                values[width - 1] = aggregate;
                from.extend((width > 1).then(|| format!(" GROUP BY {}", (1..width).join(", "))));
            }
            3 => {
                let function = self.choose(&["rank()", "dense_rank()", "count(*)"]);
                let direction = self.choose(&["", " DESC"]);
                values[width - 1] = format!("{function} OVER (PARTITION BY {other} ORDER BY {column}{direction})");
            }
            4 => values[0].insert_str(0, "DISTINCT "),
            _ => {}
        }
        format!("SELECT {} FROM {from}", values.join(", "))
    }
}
