//! Prints function calls, with their sort keys and windows.

use sqlparser::ast::*;

use super::printer::{
    DATE_PARTS, Printer, build_unsupported_error, ensure_supported, find_allowed_word, get_unqualified_name,
};
use crate::error::Result;

pub(super) const FUNCTIONS: &str = "
    abs ceiling coalesce concat exp greatest initcap least left length ln log lower ltrim mod nullif pow power regexp_replace
    replace reverse right round rtrim sign sqrt starts_with strpos trunc upper char_length div
    avg corr count covar_pop covar_samp grouping max min stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance
    percentile_cont percentile_disc
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
    current_date current_timestamp date date_trunc";

impl Printer<'_> {
    pub(super) fn print_call(&mut self, function: &Function) -> Result<String> {
        let Function {
            name,
            uses_odbc_syntax: false,
            parameters: FunctionArguments::None,
            args,
            within_group,
            filter,
            null_treatment: None,
            over,
        } = function
        else {
            return Err(build_unsupported_error("kind of call"));
        };
        let name = find_allowed_word(
            [FUNCTIONS, self.dialect.get_grammar().functions],
            &get_unqualified_name(name)?.value,
            "function",
        )?;
        let mut text = match args {
            FunctionArguments::None if name.starts_with("current_") => name.to_owned(),
            FunctionArguments::List(list) => format!("{name}({})", self.print_arguments(name, list)?),
            _ => return Err(build_unsupported_error("kind of call")),
        };
        if !within_group.is_empty() {
            text += &format!(" WITHIN GROUP (ORDER BY {})", self.print_list(within_group, Self::print_sort_key)?);
        }
        if let Some(filter) = filter {
            text += &format!(" FILTER (WHERE {})", self.print_expression(filter)?);
        }
        Ok(match over {
            None => text,
            Some(WindowType::NamedWindow(name)) => format!("{text} OVER {}", self.resolve_name(name)?.1),
            Some(WindowType::WindowSpec(spec)) => format!("{text} OVER {}", self.print_window(spec)?),
        })
    }

    fn print_arguments(
        &mut self,
        function: &str,
        FunctionArgumentList { duplicate_treatment, args, clauses }: &FunctionArgumentList,
    ) -> Result<String> {
        let takes_part = self.dialect.get_grammar().has_bare_date_parts
            && ["_trunc", "_diff", "last_day"].iter().any(|end| function.ends_with(end));
        let mut printed = Vec::new();
        for (index, argument) in args.iter().enumerate() {
            printed.push(match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if function == "count" => "*".to_owned(),
                FunctionArg::Unnamed(FunctionArgExpr::Expr(part @ (Expr::Identifier(_) | Expr::Function(_))))
                    if takes_part && index == 1 + usize::from(function.ends_with("_diff")) =>
                {
                    find_allowed_word([DATE_PARTS, ""], &part.to_string(), "date part")?.to_owned()
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => self.print_expression(value)?,
                _ => return Err(build_unsupported_error("kind of argument")),
            });
        }
        let order = match &clauses[..] {
            [] => String::new(),
            [FunctionArgumentClause::OrderBy(keys)] => self.print_clause("ORDER BY", keys, Self::print_sort_key)?,
            _ => return Err(build_unsupported_error("clause in a call")),
        };
        let distinct = if *duplicate_treatment == Some(DuplicateTreatment::Distinct) { "DISTINCT " } else { "" };
        Ok(format!("{distinct}{}{order}", printed.join(", ")))
    }

    pub(super) fn print_sort_key(
        &mut self,
        OrderByExpr { expr, options: OrderByOptions { sort, nulls_first }, with_fill }: &OrderByExpr,
    ) -> Result<String> {
        ensure_supported(with_fill.is_none() && !matches!(sort, Some(OrderBySort::Using(_))), "kind of ORDER BY")?;
        let direction = if *sort == Some(OrderBySort::Desc) { " DESC" } else { "" };
        let nulls = nulls_first.map_or("", |first| if first { " NULLS FIRST" } else { " NULLS LAST" });
        Ok(format!("{}{direction}{nulls}", self.print_expression(expr)?))
    }

    pub(super) fn print_window(
        &mut self,
        WindowSpec { window_name, partition_by, order_by, window_frame }: &WindowSpec,
    ) -> Result<String> {
        let mut text = window_name.as_ref().map(|name| self.resolve_name(name)).transpose()?.unwrap_or_default().1;
        text += &(self.print_clause("PARTITION BY", partition_by, Self::print_expression)?
            + &self.print_clause("ORDER BY", order_by, Self::print_sort_key)?);
        if let Some(WindowFrame { units, start_bound, end_bound }) = window_frame {
            let units = find_allowed_word(["ROWS RANGE GROUPS", ""], &units.to_string(), "kind of window")?;
            let end = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
            text += &format!(
                " {units} BETWEEN {} AND {}",
                self.print_frame_bound(start_bound)?,
                self.print_frame_bound(end)?
            );
        }
        Ok(format!("({text})"))
    }

    fn print_frame_bound(&mut self, bound: &WindowFrameBound) -> Result<String> {
        let (distance, side) = match bound {
            WindowFrameBound::CurrentRow => return Ok("CURRENT ROW".to_owned()),
            WindowFrameBound::Preceding(distance) => (distance, "PRECEDING"),
            WindowFrameBound::Following(distance) => (distance, "FOLLOWING"),
        };
        Ok(format!(
            "{} {side}",
            distance.as_deref().map_or(Ok("UNBOUNDED".to_owned()), |distance| self.print_expression(distance))?
        ))
    }
}
