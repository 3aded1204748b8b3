//! Prints queries, and tracks the tables and names that they bring into scope.

use itertools::Itertools;
use sqlparser::ast::*;

use super::printer::{Printer, ScopedRelation, build_unsupported_error, ensure_supported, get_unqualified_name};
use crate::error::Result;
use crate::query::sql::build_not_select_error;
use crate::types::table::Table as ModelTable;

/// The SQL text of a query, and the names of its columns.
type PrintedQuery = (String, Vec<String>);

impl Printer<'_> {
    /// The first part of a recursive CTE's body names its columns for the rest.
    pub(super) fn print_query(&mut self, query: &Query, is_recursive_cte: bool) -> Result<PrintedQuery> {
        let Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        ensure_supported(
            locks.is_empty()
                && for_clause.is_none()
                && settings.is_none()
                && format_clause.is_none()
                && pipe_operators.is_empty(),
            "clause",
        )?;
        let scope = (self.ctes.len(), self.relations.len());
        let recursive_cte = self.ctes.len().checked_sub(1).filter(|_| is_recursive_cte);
        let mut text =
            with.as_ref().map_or(Ok(String::new()), |with| self.descend(|printer| printer.print_with(with)))?;
        let (body, columns) = self.descend(|printer| printer.print_body(body, recursive_cte))?;
        text += &body;
        match order_by {
            None => {}
            Some(OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => {
                text += &self.print_clause("ORDER BY", keys, Self::print_sort_key)?
            }
            Some(_) => return Err(build_unsupported_error("kind of ORDER BY")),
        }
        let (limit, offset) = match (limit_clause, fetch) {
            (None, None) => (None, None),
            (Some(LimitClause::LimitOffset { limit, offset, limit_by }), None) if limit_by.is_empty() => {
                (limit.as_ref(), offset.as_ref())
            }
            (None, Some(Fetch { with_ties: false, percent: false, quantity: Some(rows) })) => (Some(rows), None),
            _ => return Err(build_unsupported_error("kind of LIMIT")),
        };
        text += &(self.print_optional("LIMIT", limit)?
            + &self.print_optional("OFFSET", offset.map(|offset| &offset.value))?);
        self.ctes.truncate(scope.0);
        self.relations.truncate(scope.1);
        Ok((text, columns))
    }

    fn print_with(&mut self, With { with_token: _, recursive, cte_tables }: &With) -> Result<String> {
        let ctes = self.print_list(
            cte_tables,
            |printer, Cte { alias, query, from, materialized: _, closing_paren_token: _ }| {
                let (declared, _, columns) = printer.resolve_alias(alias, Vec::new())?;
                let is_reserved = declared.name.starts_with("pg_")
                    || ModelTable::ALL.iter().any(|table| table.name() == declared.name);
                ensure_supported(from.is_none() && !is_reserved, "name for a CTE")?;
                let cte_index = printer.ctes.len();
                printer.ctes.extend(recursive.then(|| declared.clone()));
                let (body, query_columns) = printer.print_query(query, *recursive)?;
                printer.ctes.truncate(cte_index);
                let (named, name, _) = printer.resolve_alias(alias, query_columns)?;
                printer.ctes.push(named);
                Ok(format!("{}{columns} AS ({body})", printer.get_cte_name(cte_index, name)))
            },
        )?;
        Ok(format!("WITH {}{ctes} ", if *recursive { "RECURSIVE " } else { "" }))
    }

    fn get_cte_name(&self, cte_index: usize, printed: String) -> String {
        // The new name cannot shadow a table that a mapping reads.
        if self.renames_ctes { format!("user_cte_{cte_index}") } else { printed }
    }

    /// Leaves a plain SELECT's relations in scope, for its ORDER BY.
    fn print_body(&mut self, body: &SetExpr, recursive_cte: Option<usize>) -> Result<PrintedQuery> {
        match body {
            SetExpr::Select(select) => self.print_select(select),
            SetExpr::Query(query) => {
                self.print_query(query, false).map(|(text, columns)| (format!("({text})"), columns))
            }
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let scope = self.relations.len();
                let (left, columns) = self.descend(|printer| printer.print_body(left, recursive_cte))?;
                self.relations.truncate(scope);
                if let Some(cte) = recursive_cte.and_then(|cte_index| self.ctes.get_mut(cte_index)) {
                    cte.columns.extend(columns.iter().skip(cte.columns.len()).cloned());
                }
                let (right, _) = self.descend(|printer| printer.print_body(right, None))?;
                self.relations.truncate(scope);
                let operator = match op {
                    SetOperator::Union => "UNION",
                    SetOperator::Except => "EXCEPT",
                    SetOperator::Intersect => "INTERSECT",
                    _ => return Err(build_unsupported_error("set operation")),
                };
                ensure_supported(
                    matches!(set_quantifier, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None),
                    "set operation",
                )?;
                Ok((
                    format!(
                        "{left} {operator} {} {right}",
                        if *set_quantifier == SetQuantifier::All { "ALL" } else { "DISTINCT" }
                    ),
                    columns,
                ))
            }
            SetExpr::Values(Values { explicit_row: false, value_keyword: false, rows }) => {
                let columns: Vec<String> = (1..=rows.first().map_or(0, |row| row.content.len()))
                    .map(|number| format!("column{number}"))
                    .collect();
                self.defined_names.extend(columns.iter().cloned());
                Ok((
                    format!("VALUES {}", self.print_list(rows, |printer, row| printer.print_tuple(&row.content))?),
                    columns,
                ))
            }
            SetExpr::Table(_) | SetExpr::Values(_) => Err(build_unsupported_error("kind of query")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(build_not_select_error())
            }
        }
    }

    fn print_select(&mut self, select: &Select) -> Result<PrintedQuery> {
        let Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers: None,
            top: None,
            top_before_distinct: _,
            projection,
            exclude: None,
            into: None,
            from,
            lateral_views,
            prewhere: None,
            selection,
            connect_by,
            group_by: GroupByExpr::Expressions(groups, group_modifiers),
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode: None,
            flavor: SelectFlavor::Standard,
        } = select
        else {
            return Err(if select.into.is_some() {
                build_not_select_error()
            } else {
                build_unsupported_error("clause")
            });
        };
        let extras = [
            lateral_views.len(),
            connect_by.len(),
            group_modifiers.len(),
            cluster_by.len(),
            distribute_by.len(),
            sort_by.len(),
        ];
        ensure_supported(extras == [0; 6] && !projection.is_empty(), "clause")?;
        let scope = self.relations.len();
        let from = self.print_clause("FROM", from, Self::print_joins)?;
        let distinct = match distinct {
            None | Some(Distinct::All) => String::new(),
            Some(Distinct::Distinct) => "DISTINCT ".to_owned(),
            Some(Distinct::On(keys)) => format!("DISTINCT ON {} ", self.print_tuple(keys)?),
        };
        let (items, columns): (Vec<_>, Vec<_>) =
            projection.iter().map(|item| self.print_select_item(item, scope)).collect::<Result<_>>()?;
        let columns = columns.concat();
        let window = |printer: &mut Self, NamedWindowDefinition(name, window): &NamedWindowDefinition| match window {
            NamedWindowExpr::WindowSpec(spec) => {
                Ok(format!("{} AS {}", printer.resolve_name(name)?.1, printer.print_window(spec)?))
            }
            NamedWindowExpr::NamedWindow(_) => Err(build_unsupported_error("kind of window")),
        };
        let rest = [
            self.print_optional("WHERE", selection.as_ref())?,
            self.print_clause("GROUP BY", groups, Self::print_expression)?,
            self.print_optional("HAVING", having.as_ref())?,
            self.print_optional("QUALIFY", qualify.as_ref())?,
            self.print_clause("WINDOW", named_window, window)?,
        ];
        Ok((format!("SELECT {distinct}{}{from}{}", items.join(", "), rest.concat()), columns))
    }

    fn print_select_item(&mut self, item: &SelectItem, scope: usize) -> Result<PrintedQuery> {
        let (text, columns) = match item {
            SelectItem::UnnamedExpr(value) => {
                let name = match value {
                    Expr::Identifier(name) => Some(name),
                    Expr::CompoundIdentifier(parts) => parts.last(),
                    Expr::Function(function) => function.name.0.last().and_then(ObjectNamePart::as_ident),
                    _ => None,
                };
                let name =
                    name.map(|name| self.resolve_name(name)).transpose()?.map(|(name, _)| name).unwrap_or_default();
                self.defined_names.extend(matches!(value, Expr::Function(_)).then(|| name.clone()));
                return Ok((self.print_expression(value)?, vec![name]));
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                let (name, printed) = self.resolve_name(alias)?;
                self.defined_names.push(name.clone());
                return Ok((format!("{} AS {printed}", self.print_expression(expr)?), vec![name]));
            }
            SelectItem::Wildcard(options) if *options == WildcardAdditionalOptions::default() => {
                ("*".to_owned(), self.relations[scope..].iter().flat_map(|relation| relation.columns.clone()).collect())
            }
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options)
                if *options == WildcardAdditionalOptions::default() =>
            {
                let (relation, printed) = self.find_relation(get_unqualified_name(name)?)?;
                (format!("{printed}.*"), relation.columns.clone())
            }
            _ => return Err(build_unsupported_error("kind of column")),
        };
        ensure_supported(columns.len() <= 500, "number of columns")?;
        self.used_names.extend(columns.iter().filter(|name| !name.is_empty()).map(|name| (None, name.clone())));
        Ok((text, columns))
    }

    pub(super) fn find_relation(&self, name: &Ident) -> Result<(&ScopedRelation, String)> {
        let (name, printed) = self.resolve_name(name)?;
        Ok((
            self.relations
                .iter()
                .rfind(|relation| relation.name == name)
                .ok_or_else(|| self.build_unknown_error("table", &name))?,
            printed,
        ))
    }

    fn print_joins(&mut self, TableWithJoins { relation, joins }: &TableWithJoins) -> Result<String> {
        let mut text = self.descend(|printer| printer.print_table_factor(relation))?;
        for Join { relation, global, join_operator } in joins {
            let (kind, constraint) = match join_operator {
                _ if *global => return Err(build_unsupported_error("kind of join")),
                JoinOperator::Join(on) | JoinOperator::Inner(on) => ("", on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (" LEFT", on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (" RIGHT", on),
                JoinOperator::FullOuter(on) => (" FULL", on),
                JoinOperator::CrossJoin(on) => (" CROSS", on),
                _ => return Err(build_unsupported_error("kind of join")),
            };
            let relation = self.descend(|printer| printer.print_table_factor(relation))?;
            text += &match constraint {
                JoinConstraint::On(condition) => {
                    format!("{kind} JOIN {relation} ON {}", self.print_expression(condition)?)
                }
                JoinConstraint::Using(names) => {
                    format!(
                        "{kind} JOIN {relation} USING ({})",
                        self.print_list(names, |printer, name| printer.print_column(get_unqualified_name(name)?))?
                    )
                }
                JoinConstraint::Natural => {
                    let columns = self.relations.iter().flat_map(|relation| &relation.columns);
                    let shared = columns.duplicates().filter(|name| self.defined_names.contains(name));
                    self.used_names.extend(shared.map(|name| (None, name.clone())));
                    format!(" NATURAL{kind} JOIN {relation}")
                }
                JoinConstraint::None if kind == " CROSS" => format!("{kind} JOIN {relation}"),
                _ => return Err(build_unsupported_error("kind of join")),
            };
        }
        Ok(text)
    }

    fn print_table_factor(&mut self, factor: &TableFactor) -> Result<String> {
        let ((source, columns), table, alias, own_name) = match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                with_hints,
                version: None,
                with_ordinality: false,
                partitions,
                json_path: None,
                sample: None,
                index_directives,
                inheritance: None,
            } if with_hints.is_empty() && partitions.is_empty() && index_directives.is_empty() => {
                let own_name = get_unqualified_name(name)?;
                let (printed, table) = self.print_table(own_name)?;
                (printed, table, alias, Some(own_name.clone()))
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let (text, columns) = self.print_query(subquery, false)?;
                ((format!("{}({text})", if *lateral { "LATERAL " } else { "" }), columns), None, alias, None)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return Ok(format!("({})", self.print_joins(table_with_joins)?));
            }
            _ => return Err(build_unsupported_error("source of rows")),
        };
        let name = own_name.unwrap_or_else(|| Ident::new(format!("subquery_{}", self.relations.len())));
        let implied = TableAlias { explicit: true, name, columns: Vec::new(), at: None };
        let (relation, name, columns) = self.resolve_alias(alias.as_ref().unwrap_or(&implied), columns)?;
        // With every name in scope once, no qualified name can mean to the engine what it does not mean here.
        ensure_supported(
            self.relations.iter().all(|other| other.name != relation.name || other.columns == relation.columns),
            "reuse of an alias for another table",
        )?;
        self.relations.push(ScopedRelation { table, ..relation });
        Ok(format!("{source} AS {name}{columns}"))
    }

    fn print_table(&mut self, name: &Ident) -> Result<(PrintedQuery, Option<ModelTable>)> {
        let (name, printed) = self.resolve_name(name)?;
        if let Some(cte_index) = self.ctes.iter().rposition(|cte| cte.name == name) {
            return Ok(((self.get_cte_name(cte_index, printed), self.ctes[cte_index].columns.clone()), None));
        }
        let table = self
            .available
            .iter_tables()
            .find(|table| table.name() == name)
            .ok_or_else(|| self.build_unknown_error("table", &name))?;
        let columns: Vec<String> =
            self.available.list_exposed(table).iter().map(|column| column.name.to_owned()).collect();
        self.defined_names.extend(columns.iter().cloned());
        self.tables.push(table);
        Ok(((self.table_sql.get(&table).map_or(table.name(), String::as_str).to_owned(), columns), Some(table)))
    }

    /// Returns the relation that an alias defines, its printed name, and its printed list of columns.
    fn resolve_alias(
        &mut self,
        TableAlias { explicit: _, name, columns, at }: &TableAlias,
        query_columns: Vec<String>,
    ) -> Result<(ScopedRelation, String, String)> {
        ensure_supported(at.is_none() && columns.iter().all(|column| column.data_type.is_none()), "kind of alias")?;
        let (name, printed) = self.resolve_name(name)?;
        let (declared, list): (Vec<_>, Vec<_>) =
            columns.iter().map(|column| self.resolve_name(&column.name)).collect::<Result<_>>()?;
        self.defined_names.extend(declared.iter().cloned());
        let list = if list.is_empty() { String::new() } else { format!(" ({})", list.join(", ")) };
        // `*` gives a column of USING once, and is counted twice here, so positions would not be the engine's.
        ensure_supported(
            declared.is_empty() || query_columns.iter().filter(|name| !name.is_empty()).all_unique(),
            "list of column names",
        )?;
        let renamed = query_columns.iter().take(declared.len()).filter(|name| self.defined_names.contains(name));
        self.used_names.extend(renamed.map(|name| (None, name.clone())));
        let rest = query_columns.into_iter().skip(declared.len());
        Ok((ScopedRelation { name, table: None, columns: declared.into_iter().chain(rest).collect() }, printed, list))
    }
}
