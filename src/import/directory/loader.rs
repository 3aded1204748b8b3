//! Imports a directory's files, each in a savepoint, and records what became of each.

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use itertools::Itertools;

use super::advice::adapt_advice;
use super::join::{JoinGroup, JoinTraits};
use super::listing::ListedFile;
use crate::import::importer::{FileReport, Importer};
use crate::import::reader::{LoadedTable, TableReader, TableRole, UnrelatedFile, join_tables};
use crate::import::store::Database;
use crate::types::text::format_list;

/// A listed file, with its part in a join.
#[derive(Clone, Copy)]
pub struct PlannedFile<'a> {
    pub file: &'a ListedFile,
    pub traits: JoinTraits,
    /// It is `None` for a file that is imported by itself.
    pub group: Option<&'a JoinGroup<'a>>,
}

pub struct FileLoader<'a> {
    pub database: &'a Database,
    pub importer: &'a Importer<'a>,
}

/// The tables of a join group.
#[derive(Default)]
struct GroupTables<'a> {
    tables: Vec<LoadedTable>,
    /// For each table, the name of its file.
    file_names: Vec<&'a str>,
    /// By file name, for the files that could not be read.
    problems: HashMap<&'a str, String>,
}

impl FileLoader<'_> {
    /// Imports each of `files` or records why it cannot be, and returns those that failed.
    pub fn load_files<'f>(&self, files: &[PlannedFile<'f>]) -> Result<Vec<PlannedFile<'f>>> {
        let (mut failed, mut groups) = (Vec::new(), HashMap::default());
        for &planned in files {
            let PlannedFile { file, traits, group } = planned;
            let result = self.database.run_in_savepoint(|| match group {
                Some(group) => {
                    self.import_joined_file(file, groups.entry(&group.stamp).or_insert_with(|| self.load_group(group)))
                }
                None => self.import_file(file),
            })?;
            let (problem, has_failed) = match result {
                Ok(omission) => (omission, false),
                Err(error) if error.is::<rusqlite::Error>() => return Err(error).context(file.name.clone()),
                Err(error) if error.is::<UnrelatedFile>() && !file.is_product_master() => (None, false),
                Err(error) => (Some(format_problem(&error, &file.name)), true),
            };
            failed.extend(has_failed.then_some(planned));
            self.database.prepare_cached("REPLACE INTO import_files VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute((
                &file.name,
                file.format_stamp(),
                file.find_channel(),
                problem,
                has_failed,
                traits.bits(),
                group.map(|group| &group.stamp),
            ))?;
        }
        Ok(failed)
    }

    /// Returns a message if part of `file` looks like orders and was not read.
    fn import_file(&self, file: &ListedFile) -> Result<Option<String>> {
        if let Some(problem) = &file.problem {
            return Err(anyhow!("{problem}"));
        } else if file.is_product_master() {
            return self.importer.import_master(&file.to_input()).map(|_| None);
        }
        let reports = self.importer.import_files(&[file.to_input()])?;
        let format_report = |report: &FileReport| format!("{}: {}", report.name, report.messages.join("; "));
        let omissions = reports.iter().filter(|report| report.has_unread_orders).map(format_report).join(". ");
        Ok((!omissions.is_empty()).then(|| {
            format!("only part of it was read. {omissions}. Correct that table's headers, or remove it from the file")
        }))
    }

    /// Imports the lines of `file`. For a file of orders, returns a message if some of them have no lines.
    fn import_joined_file(&self, file: &ListedFile, group: &GroupTables) -> Result<Option<String>> {
        if let Some(problem) = group.problems.get(file.name.as_str()) {
            return Err(anyhow!("{problem}"));
        }
        let mut rows_without_lines = Vec::new();
        for (table, _) in group.tables.iter().zip(&group.file_names).filter(|(_, name)| **name == file.name) {
            match table.role {
                TableRole::Orders => rows_without_lines.extend(table.list_rows_without_lines(&group.tables)),
                TableRole::Products => {}
                TableRole::Lines | TableRole::OrderLines => join_tables(table, &group.tables, None, |joined, map| {
                    self.importer.import_table(&file.to_input(), table.name.clone(), joined, Some(map)).map(drop)
                })?,
            }
        }
        Ok((!rows_without_lines.is_empty()).then(|| {
            let rows = format_list(rows_without_lines.iter().map(u32::to_string));
            format!("some of its orders have no lines in any file (rows {rows}); add the file that has their lines")
        }))
    }

    fn load_group<'g>(&self, group: &JoinGroup<'g>) -> GroupTables<'g> {
        let Importer { finder, options, progress, .. } = self.importer;
        let (reader, mut loaded) = (TableReader { finder, options: &options.read, progress }, GroupTables::default());
        for file in &group.files {
            let mut tables = Vec::new();
            let result = reader.visit_tables(&file.path, &mut |table| {
                let mut table = LoadedTable::load(file.name.clone(), table, finder)?;
                // Exports overlap, and the newest wins.
                table.replaces_earlier = true;
                tables.push(table);
                Ok(())
            });
            match result {
                Ok(_) => {
                    loaded.file_names.extend(tables.iter().map(|_| file.name.as_str()));
                    loaded.tables.extend(tables);
                }
                Err(error) => _ = loaded.problems.insert(&file.name, format!("{error:#}")),
            }
        }
        loaded
    }
}

fn format_problem(error: &anyhow::Error, file_name: &str) -> String {
    let causes = error.chain().map(ToString::to_string);
    adapt_advice(&causes.skip_while(|cause| *cause == format!("because of {file_name}")).join(": "))
}
