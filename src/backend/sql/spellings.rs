//! The cache of the distinct values of label columns.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::batch::Batch;
use super::reader::SourceReader;
use crate::error::Result;
use crate::model::column::Column;

/// The distinct values of one column that are not blank.
pub type Spellings = Arc<[String]>;

/// Each column's spellings, with the time at which they were read.
#[derive(Default)]
pub struct SpellingCache(Mutex<HashMap<Column, (Instant, Spellings)>>);

impl SpellingCache {
    /// Returns the spellings of each of `columns`. One statement reads those that are older than `max_age`.
    pub fn get_or_load(
        &self,
        reader: &SourceReader,
        columns: &[Column],
        max_age: Duration,
    ) -> Result<HashMap<Column, Spellings>> {
        let (mut spellings, mut batch, mut pending) = (HashMap::default(), Batch::default(), Vec::new());
        for &column in columns {
            let entry = self.0.lock().get(&column).cloned();
            if let Some((_, cached)) = entry.filter(|(loaded_at, _)| loaded_at.elapsed() < max_age) {
                spellings.insert(column, cached);
            } else {
                let mut select = reader.schema.select_from(column.table);
                let field =
                    select.add_group(reader.schema.dialect.build_binary_collation(reader.schema.build_text(column)));
                pending.push((column, batch.add_select(select), field));
            }
        }
        let result = reader.run_batch(&batch)?;
        for (column, select, field) in pending {
            let values = result.iter_rows(select).filter_map(|row| row.get_label(field));
            spellings.insert(column, self.insert(column, values));
        }
        Ok(spellings)
    }

    /// Stores all the spellings that `column` has now.
    pub fn insert<'a>(&self, column: Column, values: impl Iterator<Item = &'a str>) -> Spellings {
        let spellings: Spellings = values.map(String::from).collect();
        self.0.lock().insert(column, (Instant::now(), spellings.clone()));
        spellings
    }

    /// Drops the spellings of `columns`.
    pub fn invalidate(&self, columns: &[Column]) {
        self.0.lock().retain(|column, _| !columns.contains(column));
    }
}
