//! Collects the errors and warnings that `check` reports.

use itertools::Itertools;

use crate::model::column::{Column, order_items, orders};
use crate::pipeline::CallPipeline;
use crate::query::data_quality::Fault;
use crate::query::inspection::Inspection;
use crate::query::scope::SourceMetadata;
use crate::types::table::Table;
use crate::types::text::{format_list, quote_order_id, quote_text};

/// The messages of the report's last section.
#[derive(Default)]
pub struct Faults {
    /// The faults that make some calls fail.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

/// Adds a message to `faults` for each data problem in `inspection` and `metadata`.
pub fn find_faults(pipeline: &CallPipeline, metadata: &SourceMetadata, inspection: &Inspection, faults: &mut Faults) {
    let shop = &pipeline.settings.config.shop;
    let format_examples = |keys: &[String], table: Table| {
        let quote = if table.is_required() { quote_order_id } else { quote_text };
        format!("{}, such as {}", keys.len(), format_list(keys.iter().unique().take(5).map(|key| quote(key))))
    };
    for (column, count) in &inspection.contact_details {
        faults.warnings.push(format!(
"{column} is visible to the model and seems to hold e-mail addresses or phone numbers (values: {count}); the usual forms are shown as pseudonyms, but map it to something else"
));
    }
    for (column, parent, keys) in &inspection.orphans {
        let effect = if *parent == Table::Orders { "in no report" } else { "still counted" };
        faults.warnings.push(format!(
            "orphan rows, whose {column} is not in {} ({effect}): {}",
            parent.name(),
            format_examples(keys, *parent)
        ));
    }
    for (fault, keys) in &inspection.faults {
        let problem = match *fault {
            Fault::Duplicate(Table::OrderItems) => {
                format!("orders with a duplicate {}, which would multiply revenue", order_items::ORDER_ITEM_ID)
            }
            Fault::Duplicate(table) => format!("duplicate {}, which would multiply revenue", Column::get_key(table)),
            Fault::ForeignCurrency => format!("orders with another currency in {}", orders::CURRENCY),
            Fault::MismatchedLine => {
                format!("orders with a line that spells their id differently in {}", order_items::ORDER_ID)
            }
            Fault::InvalidValue(column) | Fault::InvalidAmount(column) => {
                format!(
                    "{} with an unreadable {column}",
                    if column.table.is_required() { "orders" } else { column.table.name() }
                )
            }
        };
        let list = if shop.skip_unreadable && fault.is_skippable() { &mut faults.warnings } else { &mut faults.errors };
        list.push(format!("{problem}: {}", format_examples(keys, fault.get_table())));
    }
    if !inspection.lineless_orders.is_empty() {
        faults.warnings.push(format!(
            "counted orders with no lines, and so no value: {}",
            format_examples(&inspection.lineless_orders, Table::Orders)
        ));
    }
    if metadata.covered_days.is_none() {
        faults.warnings.push("there are no orders".to_owned());
    } else if !metadata.has_counted_status(shop, metadata.columns.get_default_basis(shop)) {
        faults.errors.push("no order has a revenue status; set shop.revenue_statuses".to_owned());
    }
}
