//! The labels that one session knows, and how it learns those that its filters need.

use std::time::Duration;

use foldhash::HashMap;
use itertools::Itertools;

use super::ast::SqlExpr;
use super::reader::SourceReader;
use super::schema::FOREIGN_KEYS;
use super::spellings::SpellingCache;
use crate::error::Result;
use crate::model::column::Column;
use crate::model::dimension::{Collation, LabelSource};
use crate::query::filter::{Condition, Filter, GroupKey, Predicate};
use crate::query::labels::LabelDictionary;

/// A filter on a label with more spellings reads them again, instead of listing all of them in its statement.
const MAX_GUARDED_SPELLINGS: u32 = 200;

/// A dictionary for each label in use.
pub struct Dictionaries {
    by_source: HashMap<LabelSource, LabelDictionary>,
    empty: LabelDictionary,
}

impl Default for Dictionaries {
    fn default() -> Self {
        Self { by_source: HashMap::default(), empty: LabelDictionary::new(Collation::Exact) }
    }
}

impl Dictionaries {
    /// Returns the dictionary of `source`, which is empty if it is not in use.
    pub fn get(&self, source: LabelSource) -> &LabelDictionary {
        self.by_source.get(&source).unwrap_or(&self.empty)
    }

    /// Returns the dictionary of `source`, and creates it if necessary.
    pub fn get_mut(&mut self, source: LabelSource) -> &mut LabelDictionary {
        self.by_source.entry(source).or_insert_with(|| LabelDictionary::new(source.collation))
    }

    /// Returns whether `source` is in use.
    pub fn contains(&self, source: LabelSource) -> bool {
        self.by_source.contains_key(&source)
    }

    /// Adds a spelling, and returns the key of its group.
    pub fn intern(&mut self, source: LabelSource, spelling: Option<&str>) -> GroupKey {
        let dictionary = self.get_mut(source);
        let code = dictionary.intern(spelling.map(str::as_bytes));
        dictionary.get_group_key(code)
    }

    /// Returns the number of codes of each label other than an id.
    pub fn count_label_codes(&self) -> Vec<(LabelSource, u32)> {
        let labels = self.by_source.iter().filter(|(source, _)| source.collation != Collation::Exact);
        labels.map(|(source, dictionary)| (*source, dictionary.count_codes())).collect()
    }

    /// Returns whether the statement for a filter on `source` lets unknown spellings pass, and reports them.
    /// Any other filter needs spellings that were read during the call.
    pub fn is_guarded(&self, source: LabelSource) -> bool {
        source.collation != Collation::Exact
            && !source.columns.iter().any(|column| column.is_line_level())
            && self.get(source).count_codes() <= MAX_GUARDED_SPELLINGS
    }

    /// Adds all the spellings of `sources`, as they were at most `max_age` ago. Ids are left out.
    pub fn load_spellings(
        &mut self,
        reader: &SourceReader,
        cache: &SpellingCache,
        sources: &[LabelSource],
        max_age: Duration,
    ) -> Result<()> {
        let list_columns = |source: LabelSource| match source.collation {
            Collation::Exact => Vec::new(),
            _ => reader.schema.list_label_columns(source),
        };
        let columns = sources.iter().copied().flat_map(list_columns).unique().collect_vec();
        let spellings = cache.get_or_load(reader, &columns, max_age)?;
        for &source in sources {
            let dictionary = self.get_mut(source);
            for spelling in list_columns(source).iter().filter_map(|it| spellings.get(it)).flat_map(|it| it.iter()) {
                dictionary.intern(Some(spelling.as_bytes()));
            }
        }
        Ok(())
    }

    /// Adds the ids that `filter`, which is on `source`, could name or match.
    pub fn load_ids(&mut self, reader: &SourceReader, source: LabelSource, filter: &Filter) -> Result<()> {
        let Condition::OnLabels(predicate) = &filter.condition else { return Ok(()) };
        // The table that an id refers to comes first, as it has an index for it.
        let keys = FOREIGN_KEYS.iter().filter(|(column, _)| source.columns.contains(column));
        let columns = keys.map(|&(_, table)| Column::get_key(table)).chain(source.columns.iter().copied());
        let columns = columns.filter(|&column| reader.schema.columns.has(column)).collect_vec();
        match predicate {
            Predicate::IsNull | Predicate::NotNull => {}
            Predicate::In(ids) | Predicate::NotIn(ids) => {
                for &column in &columns {
                    let missing = self.list_missing_ids(source, ids);
                    if !missing.is_empty() {
                        let condition = reader.schema.build_id_predicate(column, &missing);
                        self.add_ids(source, reader.find_distinct_values(column, condition, Some(missing.len()))?);
                    }
                }
                for id in self.list_missing_ids(source, ids) {
                    let mut similar = columns.iter().map(|&column| reader.find_similar_ids(column, id));
                    let similar = similar.find(|ids| !ids.as_ref().is_ok_and(Vec::is_empty)).transpose()?;
                    self.add_ids(source, similar.unwrap_or_default());
                }
            }
            // These compare the folded pseudonym of each id, which SQL cannot compute.
            Predicate::Contains(_) | Predicate::AtLeast(_) | Predicate::AtMost(_) => {
                for column in columns {
                    self.add_ids(source, reader.find_distinct_values(column, SqlExpr::TRUE, None)?);
                }
            }
        }
        Ok(())
    }

    fn list_missing_ids<'a>(&self, source: LabelSource, ids: &'a [String]) -> Vec<&'a String> {
        ids.iter().filter(|id| self.get(source).find_spelling(id.as_bytes()).is_none()).collect()
    }

    fn add_ids(&mut self, source: LabelSource, ids: Vec<String>) {
        for id in ids.iter().filter(|id| !id.is_empty()) {
            self.intern(source, Some(id));
        }
    }
}
