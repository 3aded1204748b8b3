//! The shipped mappings for shop systems, which `shop.preset` selects.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

use super::mappings::PresetTable;

/// A shop system whose own database can be served.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, VariantArray, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Preset {
    EcCube,
    WooCommerce,
}

/// One file of a preset.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PresetDefinition {
    /// A SELECT that returns a row if these tables replace those of the main definition.
    pub condition: Option<String>,
    /// The defaults of `[shop]`.
    #[serde(default)]
    pub shop: toml::Table,
    pub tables: BTreeMap<String, PresetTable>,
}

impl Preset {
    /// Returns the main definition, followed by its alternatives. `prefix` defaults to the product's own.
    pub(super) fn load_definitions(self, prefix: Option<&str>) -> Result<Vec<PresetDefinition>> {
        let (files, default_prefix): (&[&str], _) = match self {
            Self::EcCube => (&[include_str!("../../data/presets/eccube.toml")], ""),
            Self::WooCommerce => (
                &[
                    include_str!("../../data/presets/woocommerce.toml"),
                    include_str!("../../data/presets/woocommerce_posts.toml"),
                ],
                "wp_",
            ),
        };
        let prefix = prefix.unwrap_or(default_prefix);
        ensure!(is_valid_prefix(prefix), "shop.table_prefix may have only ASCII letters, digits and underscores");
        Ok(files.iter().map(|text| toml::from_str(&text.replace("{prefix}", prefix))).try_collect()?)
    }

    /// Returns the name of a table that only this product has, without its prefix.
    pub fn get_marker_table(self) -> &'static str {
        match self {
            Self::EcCube => "dtb_order_item",
            Self::WooCommerce => "woocommerce_order_items",
        }
    }

    /// Returns the settings that would serve a database with these tables, if it is a known product's.
    pub fn suggest_settings(table_names: &[String]) -> Option<String> {
        let format_settings = |(preset, name): (&Self, &String)| {
            let prefix = name.strip_suffix(preset.get_marker_table()).filter(|prefix| is_valid_prefix(prefix))?;
            Some(format!("preset = \"{preset}\" and table_prefix = \"{prefix}\""))
        };
        let settings = Self::VARIANTS.iter().cartesian_product(table_names).filter_map(format_settings).join(", or ");
        Some(settings).filter(|settings| !settings.is_empty())
    }
}

fn is_valid_prefix(prefix: &str) -> bool {
    prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
