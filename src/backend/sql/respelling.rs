//! Makes free SQL show a label as `describe_schema` lists it, so that a filter by the listed value finds every row.

use itertools::Itertools;

use super::ast::{SqlExpr, SqlType};
use super::schema::Schema;
use crate::model::column::Column;
use crate::query::labels::LabelDictionary;
use crate::types::text::quote_text;

/// The stored spellings of one column that differ from their labels.
pub struct Respelling {
    pub column: Column,
    /// Each spelling comes with its label. It is never empty.
    pairs: Vec<(String, String)>,
}

impl Respelling {
    /// Returns `None` if each spelling in `dictionary` is its own label.
    pub fn new(column: Column, dictionary: &LabelDictionary) -> Option<Self> {
        let get_pair = |code| {
            let (spelling, label) =
                (dictionary.get_spelling(code)?, dictionary.get_label(dictionary.get_group_key(code))?);
            (spelling != label).then(|| (spelling.into_owned(), label.into_owned()))
        };
        let pairs = (1..dictionary.count_codes()).filter_map(get_pair).sorted().collect_vec();
        (!pairs.is_empty()).then_some(Self { column, pairs })
    }

    /// Returns the label of a row whose column has the value `stored`.
    pub fn build_label(&self, schema: &Schema, stored: SqlExpr) -> SqlExpr {
        let build_branch = |(spelling, label): &(String, String)| {
            (schema.build_id_predicate(self.column, &[spelling]), SqlExpr::Parameter(label.clone()))
        };
        SqlExpr::case(self.pairs.iter().map(build_branch), stored.cast(SqlType::Text))
    }

    /// Returns the note for a query that reads the column, and may have filtered by a stored spelling.
    pub fn format_note(&self) -> String {
        let [spelling, label] = [&self.pairs[0].0, &self.pairs[0].1].map(|text| quote_text(text));
        format!(
            "{} has the spellings that describe_schema lists, such as {label} for {spelling}. Filter by those.",
            self.column
        )
    }
}
