//! What `check` learns from the tables themselves.

use super::data_quality::Fault;
use crate::model::column::Column;
use crate::types::table::Table;

/// The findings of a scan of the source.
#[derive(Default)]
pub struct Inspection {
    /// The database's tables and views that are not served under their own name.
    pub other_tables: Vec<String>,
    /// The names of each table's columns that do not exist for the model.
    pub unlisted_columns: Vec<(Table, Vec<String>)>,
    /// Each public column that seems to hold contact details, with the number of such values.
    pub contact_details: Vec<(Column, usize)>,
    /// Each column that refers to another table, with that table and the values that it lacks, if there are any.
    pub orphans: Vec<(Column, Table, Vec<String>)>,
    /// Each fault that occurs, with the keys that `Fault::to_error` would name.
    pub faults: Vec<(Fault, Vec<String>)>,
    /// The ids of the orders that the default basis counts and that have no lines.
    pub lineless_orders: Vec<String>,
    /// Why the account is not fit for `run_sql`, and the statements that would create one that is.
    pub account_problems: Vec<String>,
}
