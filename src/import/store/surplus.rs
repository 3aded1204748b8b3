//! Rows without an order id are numbered `TIME-N`. An export with fewer rows of a time than another gets an ignored
//! version of each further number, so that it removes those rows if it is the newer.

use anyhow::Result;

use super::versions::{NumberedVersion, Version, VersionTable, hash_state};
use crate::import::parser::ParsedExport;
use crate::import::record::OrderState;

impl VersionTable<'_> {
    /// If `number` is new, gives it an ignored version for each other import that has the preceding number.
    pub fn insert_absent_versions(&mut self, number: &str, import: i64) -> Result<()> {
        let Some((time, row_number @ 2..)) = split_number(number) else { return Ok(()) };
        let preceding_number = format!("{time}-{}", row_number - 1);
        let (None, Some(preceding)) = (self.find_order(number)?, self.find_order(&preceding_number)?) else {
            return Ok(());
        };
        if preceding.is_removed_by_user {
            return Ok(());
        }
        let (_, versions) = self.read_versions(&preceding_number, &preceding)?;
        let build_entry = |other: &Version| {
            let (version, number) = (build_absent_version(other.import), number.to_owned());
            NumberedVersion { preferred_id: number.clone(), number, hash: hash_state(&version.state), version }
        };
        let absent: Vec<_> = versions.iter().filter(|version| version.import != import).map(build_entry).collect();
        let (first, others) = absent.split_at(absent.len().min(1));
        self.insert_orders(first)?;
        self.insert_repetitions(others)
    }

    /// If `number` is the last of its time in `export`, gives each stored number after it an ignored version for
    /// `import`. Returns their states before and after.
    pub fn supersede_surplus_rows(
        &mut self,
        number: &str,
        import: i64,
        export: &ParsedExport,
    ) -> Result<Vec<[OrderState; 2]>> {
        let mut changes = Vec::new();
        let Some((time, row_number)) = split_number(number) else { return Ok(changes) };
        let later_numbers = (row_number + 1..).map(|later| format!("{time}-{later}"));
        for number in later_numbers.take_while(|number| !export.has_order(number)) {
            let Some(stored) = self.find_order(&number)? else { break };
            if !stored.is_removed_by_user {
                let (current, mut versions) = self.read_versions(&number, &stored)?;
                versions.push(build_absent_version(import));
                let resolution = self.replace_versions(&number, &stored, &current, &number, versions)?;
                changes.extend(resolution.map(|resolution| [current, resolution.state]));
            }
        }
        Ok(changes)
    }
}

fn split_number(number: &str) -> Option<(&str, u32)> {
    let (time, row_number) = number.rsplit_once('-')?;
    Some((time, row_number.parse().ok()?))
}

fn build_absent_version(import: i64) -> Version {
    Version { import, updated_at: None, state: OrderState::Ignored }
}
