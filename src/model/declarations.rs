//! Turns the operator's declarations into entries like the built-in ones.
//!
//! Entries refer to each other through `&'static`, so that the built-in ones can be constants. The declared ones are
//! leaked to match, once, as the config is read only at start-up.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::column::{Column, DataType, Visibility, is_personal_column_name};
use super::dimension::{BUILT_IN_DIMENSIONS, Dimension, KeyExpr, build_folded};
use super::expr::Expr;
use super::measure::{Aggregation, Measure};
use super::metric::{BUILT_IN_METRICS, Formula, Metric};
use crate::config::{Config, DimensionDeclaration, MetricDeclaration, MetricUnit};
use crate::types::table::Table;
use crate::types::text::{find_nearest_name, format_list};

/// Keeps each table within the 64 columns whose use SQLite reports, and the tool list small.
const MAX_DECLARATIONS: usize = 40;
const MAX_NAME_LENGTH: usize = 40;
const MAX_DESCRIPTION_CHARS: usize = 300;
/// Hosts cut a server's instructions at about 2,000 characters, and the server's own come first.
const MAX_INSTRUCTION_CHARS: usize = 1000;
/// A formula that names its operands twice at each level would otherwise grow exponentially.
const MAX_FORMULA_MEASURES: usize = 64;
/// The other column names of results. Names that start with `previous_` are reserved too.
const RESERVED_NAMES: [&str; 10] = [
    "cumulative_share",
    "abc_class",
    "placed_orders",
    "quantity",
    "product_id",
    "revenue_change",
    "revenue_change_pct",
    "quantity_change",
    "date_from",
    "date_to",
];
/// A column with one of these words in its name is taken for personal, whichever table it is in.
const PERSONAL_WORDS: [&str; 12] =
    ["email", "mail", "phone", "tel", "fax", "address", "street", "birthday", "zip", "zipcode", "postal", "postcode"];
/// So is one that ends in `name` after one of these.
const PERSON_WORDS: [&str; 13] = [
    "customer",
    "buyer",
    "recipient",
    "user",
    "first",
    "last",
    "full",
    "given",
    "family",
    "bill",
    "billing",
    "ship",
    "shipping",
];

/// The operator's entries.
#[derive(Default)]
pub(super) struct Declarations {
    /// Each column that the config names, with the key that does.
    pub columns: Vec<(String, Column)>,
    pub dimensions: Vec<Dimension>,
    pub metrics: Vec<Metric>,
}

impl Declarations {
    pub fn new(config: &Config) -> Result<Self> {
        let count = config.dimensions.len() + config.metrics.len();
        ensure!(
            count <= MAX_DECLARATIONS,
            "[dimensions] and [metrics] have {count} entries; keep at most {MAX_DECLARATIONS}"
        );
        let instruction_chars = config.shop.instructions.as_ref().map_or(0, |text| text.chars().count());
        ensure!(
            instruction_chars <= MAX_INSTRUCTION_CHARS,
            "shop.instructions has {instruction_chars} characters; shorten it to {MAX_INSTRUCTION_CHARS}"
        );
        let mut declarations = Self::default();
        for name in &config.shop.extra_columns {
            declarations.add_extra_column(name).context("shop.extra_columns")?;
        }
        // Metrics come first, so that a column that is also a dimension is numeric.
        for name in config.metrics.keys() {
            declarations.resolve_metric(config, name, &mut Vec::new())?;
        }
        for (name, declaration) in &config.dimensions {
            let dimension =
                declarations.build_dimension(name, declaration).with_context(|| format!("dimensions.{name}"))?;
            declarations.dimensions.push(dimension);
        }
        Ok(declarations)
    }

    fn add_extra_column(&mut self, name: &str) -> Result<()> {
        let built_in = Table::ALL.iter().flat_map(|&table| Column::list_built_in(table));
        let optional = built_in.filter(|column| column.visibility == Visibility::Optional);
        let Some(&column) = optional.clone().find(|column| column.to_string().eq_ignore_ascii_case(name.trim())) else {
            bail!(
                "{name:?} is not an optional column; use one of {}, or declare it under [dimensions] or [metrics]",
                format_list(optional.map(Column::to_string))
            );
        };
        self.columns.push(("shop.extra_columns".to_owned(), column));
        Ok(())
    }

    fn build_dimension(&mut self, name: &str, declaration: &DimensionDeclaration) -> Result<Dimension> {
        self.check_name(name)?;
        let column = self.resolve_column(&format!("dimensions.{name}.column"), &declaration.column, DataType::Label)?;
        let key = match column.data_type {
            DataType::Label => KeyExpr::Label(build_folded(leak([column]))),
            DataType::Money | DataType::Number => KeyExpr::Number(leak(Expr::Column(column))),
            data_type => bail!(
                "{column} is of type {}; name a text or number column, or derive one in [tables]",
                <&str>::from(data_type)
            ),
        };
        Ok(Dimension::from_key(name.to_owned().leak(), key)
            .with_description(leak_description(&declaration.description)?))
    }

    /// `path` holds the names of the metrics that are waiting for this one.
    fn resolve_metric(&mut self, config: &Config, name: &str, path: &mut Vec<String>) -> Result<Metric> {
        if let Some(metric) = self.metrics.iter().find(|metric| metric.name == name) {
            return Ok(*metric);
        }
        let Some(declaration) = config.metrics.get(name) else {
            let known =
                BUILT_IN_METRICS.iter().map(|metric| metric.name).chain(config.metrics.keys().map(String::as_str));
            let hint = find_nearest_name(name, known).unwrap_or_default();
            return BUILT_IN_METRICS
                .iter()
                .find(|metric| metric.name == name)
                .copied()
                .with_context(|| format!("there is no metric {name:?}; the nearest is {hint:?}"));
        };
        ensure!(
            !path.iter().any(|waiting| waiting == name),
            "the metrics {} → {name} form a cycle; define one of them from a column",
            path.join(" → ")
        );
        path.push(name.to_owned());
        let metric = self.build_metric(config, name, declaration, path).with_context(|| format!("metrics.{name}"))?;
        path.pop();
        self.metrics.push(metric);
        Ok(metric)
    }

    fn build_metric(
        &mut self,
        config: &Config,
        name: &str,
        declaration: &MetricDeclaration,
        path: &mut Vec<String>,
    ) -> Result<Metric> {
        self.check_name(name)?;
        let MetricDeclaration { sum, avg, min, max, ratio, difference, unit, description } = declaration;
        let of_columns = [("sum", sum), ("avg", avg), ("min", min), ("max", max)]
            .into_iter()
            .filter_map(|(key, column)| Some((key, column.as_ref()?)));
        let of_metrics = [("ratio", ratio), ("difference", difference)]
            .into_iter()
            .filter_map(|(key, names)| Some((key, names.as_ref()?)));
        let mut operands = Vec::new();
        let formula = match (&of_columns.collect_vec()[..], &of_metrics.collect_vec()[..]) {
            (&[(operation, column)], []) => {
                let data_type = if *unit == MetricUnit::Money { DataType::Money } else { DataType::Number };
                build_column_formula(
                    operation,
                    self.resolve_column(&format!("metrics.{name}.{operation}"), column, data_type)?,
                )?
            }
            ([], &[(operation, names)]) => {
                operands = names.iter().map(|operand| self.resolve_metric(config, operand, path)).try_collect()?;
                build_binary_formula(operation, &operands, *unit)?
            }
            _ => bail!("give exactly one of sum, avg, min, max, ratio and difference"),
        };
        Ok(Metric {
            companion: operands.iter().find_map(|operand| operand.companion),
            caveat: operands.iter().find_map(|operand| operand.caveat),
            ..Metric::new(name.to_owned().leak(), *unit, leak(formula)).with_description(leak_description(description)?)
        })
    }

    /// Returns the column that `path` names. One that the model does not know yet gets `data_type`.
    fn resolve_column(&mut self, key: &str, path: &str, data_type: DataType) -> Result<Column> {
        let path = path.trim().to_ascii_lowercase();
        let parts = path
            .split_once('.')
            .and_then(|(table, name)| Some((*Table::ALL.iter().find(|own| own.name() == table)?, name)));
        let Some((table, name)) = parts.filter(|(_, name)| is_identifier(name)) else {
            bail!(
                "{path:?} is not a column; write TABLE.COLUMN with one of customers, products, orders and order_items, and put expressions and other names in [tables]"
            );
        };
        ensure!(
            !is_personal_name(name),
            "{path} is a personal column, which the model may never see; derive a coarser one in [tables]"
        );
        let mut known = Column::list_built_in(table).iter().chain(self.columns.iter().map(|(_, column)| column));
        let known = known.find(|column| column.table == table && column.name == name).copied();
        let column = known.unwrap_or_else(|| Column {
            table,
            name: name.to_owned().leak(),
            data_type,
            visibility: Visibility::Optional,
        });
        ensure!(
            column.is_public(),
            "{path} is only used to validate the data; select it under another name in [tables]"
        );
        if column.visibility == Visibility::Optional {
            self.columns.push((key.to_owned(), column));
        }
        Ok(column)
    }

    fn check_name(&self, name: &str) -> Result<()> {
        check_identifier(name)?;
        let dimensions = BUILT_IN_DIMENSIONS.iter().map(|dimension| dimension.name);
        let mut taken = BUILT_IN_METRICS
            .iter()
            .chain(&self.metrics)
            .map(|metric| metric.name)
            .chain(dimensions)
            .chain(RESERVED_NAMES);
        let is_reserved =
            name.starts_with("previous_") || is_personal_column_name(name) || taken.any(|taken| taken == name);
        ensure!(!is_reserved, "the name {name:?} is reserved or already in use; rename it");
        Ok(())
    }
}

fn build_column_formula(operation: &str, column: Column) -> Result<Formula> {
    ensure!(column.is_numeric(), "{column} is of type {}; name a column of numbers", <&str>::from(column.data_type));
    let input = leak(Expr::Column(column));
    let build_formula = |aggregation| Formula::Measure(Measure::new(aggregation));
    Ok(match operation {
        "min" => build_formula(Aggregation::Min(input)),
        "max" => build_formula(Aggregation::Max(input)),
        "avg" => {
            let [sum, count] =
                [input, leak(Expr::IsPresent(input))].map(|input| leak(build_formula(Aggregation::Sum(input))));
            Formula::Divide(sum, count)
        }
        _ if column.table.is_required() => build_formula(Aggregation::Sum(input)),
        _ => bail!(
            "a sum of {column} would count each row once for every sale; select the value into orders or order_items in [tables]"
        ),
    })
}

fn build_binary_formula(operation: &str, operands: &[Metric], unit: MetricUnit) -> Result<Formula> {
    let [first, second] = operands else { bail!("{operation} takes the names of two metrics") };
    if let Some(operand) = operands.iter().find(|operand| operand.window.is_some()) {
        bail!("{} depends on the other rows of a report; use revenue instead", operand.name);
    }
    let formula = match (operation, unit) {
        ("difference", _) => {
            ensure!(
                first.unit == second.unit,
                "{} and {} have different units; subtract metrics of one unit",
                first.name,
                second.name
            );
            Formula::Subtract(first.formula, second.formula)
        }
        (_, MetricUnit::Percent) => Formula::Percentage(first.formula, second.formula),
        _ => Formula::Divide(first.formula, second.formula),
    };
    ensure!(
        formula.list_measures().len() <= MAX_FORMULA_MEASURES,
        "it is nested too deeply; compute a part of it in [tables]"
    );
    Ok(formula)
}

/// Fails unless `name` can be that of a dimension, metric, saved query or parameter.
pub fn check_identifier(name: &str) -> Result<()> {
    ensure!(
        is_identifier(name),
        "a name has at most {MAX_NAME_LENGTH} lower-case letters, digits and underscores, and starts with a letter; rename it"
    );
    Ok(())
}

fn is_identifier(name: &str) -> bool {
    name.len() <= MAX_NAME_LENGTH
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn is_personal_name(name: &str) -> bool {
    let words = name.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect_vec();
    matches!(words[..], ["name"])
        || words.iter().any(|word| PERSONAL_WORDS.contains(word))
        || words
            .join("_")
            .strip_suffix("name")
            .and_then(|prefix| prefix.split_terminator('_').next_back())
            .is_some_and(|word| PERSON_WORDS.contains(&word))
}

fn leak_description(description: &Option<String>) -> Result<&'static str> {
    let description = description.clone().unwrap_or_default();
    ensure!(
        description.chars().count() <= MAX_DESCRIPTION_CHARS,
        "the description is longer than {MAX_DESCRIPTION_CHARS} characters; shorten it"
    );
    Ok(description.leak())
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
