//! The `[tables]` table, and the preset's tables that it does not replace.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;

use super::preset::PresetDefinition;
use crate::types::table::Table;

/// Maps another schema to each base table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableMappings {
    customers: Option<String>,
    products: Option<String>,
    orders: Option<String>,
    order_items: Option<String>,
    /// The preset's main definition, followed by one for each other way in which its product stores orders.
    #[serde(skip)]
    pub(super) preset: Vec<PresetDefinition>,
}

/// The SQL behind one base table.
#[derive(Clone, Debug)]
pub enum Mapping {
    /// The operator's own SELECT, without a trailing semicolon.
    Select(String),
    Preset(PresetTable),
}

/// The parts of a SELECT, so that a statement need name only the columns that it reads.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PresetTable {
    pub from: String,
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// The expression of each column, by name.
    pub columns: BTreeMap<String, String>,
}

/// An engine's names for the types that a preset writes as `{decimal}` and `{text}`.
#[derive(Clone, Copy)]
pub struct TypeNames {
    pub decimal: &'static str,
    pub text: &'static str,
}

impl TableMappings {
    fn get_own_select(&self, table: Table) -> Option<&str> {
        let select = match table {
            Table::Customers => &self.customers,
            Table::Products => &self.products,
            Table::Orders => &self.orders,
            Table::OrderItems => &self.order_items,
        };
        select.as_deref().map(|select| select.trim().trim_end_matches(';'))
    }

    pub fn is_mapped(&self, table: Table) -> bool {
        self.get_own_select(table).is_some() || self.is_from_preset(table)
    }

    pub fn is_from_preset(&self, table: Table) -> bool {
        self.get_own_select(table).is_none()
            && self.preset.first().is_some_and(|it| it.tables.contains_key(table.name()))
    }

    /// Returns whether no table is mapped.
    pub fn is_empty(&self) -> bool {
        !Table::ALL.iter().any(|&table| self.is_mapped(table))
    }

    /// Returns each table's mapping, indexed by table. `has_row` runs a SELECT that tells how the source stores orders.
    pub fn resolve<E>(
        &self,
        types: TypeNames,
        mut has_row: impl FnMut(&str) -> Result<bool, E>,
    ) -> Result<[Option<Mapping>; 4], E> {
        let mut definitions = Vec::new();
        for definition in &self.preset {
            if definition.condition.as_deref().map_or(Ok(true), &mut has_row)? {
                definitions.push(definition);
            }
        }
        let expand = |sql: &String| sql.replace("{decimal}", types.decimal).replace("{text}", types.text);
        Ok(std::array::from_fn(|index| {
            if let Some(select) = self.get_own_select(Table::ALL[index]) {
                return Some(Mapping::Select(select.to_owned()));
            }
            let table = definitions.iter().rev().find_map(|it| it.tables.get(Table::ALL[index].name()))?;
            Some(Mapping::Preset(PresetTable {
                from: expand(&table.from),
                condition: table.condition.as_ref().map(expand),
                columns: table.columns.iter().map(|(name, sql)| (name.clone(), expand(sql))).collect(),
            }))
        }))
    }
}

impl Mapping {
    /// Returns a SELECT of all of its columns.
    pub fn to_select(&self) -> String {
        match self {
            Self::Select(select) => select.clone(),
            Self::Preset(PresetTable { from, condition, columns }) => {
                let columns = columns.iter().map(|(name, sql)| format!("{sql} AS {name}")).join(",\n");
                format!("SELECT {columns}\nFROM {from}{}", condition.iter().map(|it| format!("\nWHERE {it}")).join(""))
            }
        }
    }
}
