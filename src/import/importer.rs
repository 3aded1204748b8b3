//! Imports files into an open database.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;

use super::layout::{ColumnMap, Columns, Field, infer_layout};
use super::options::ImportOptions;
use super::parser::{KnownLocale, ParsedExport, UnknownLocale, resolve_locale};
use super::reader::{
    JoinSources, LoadedTable, SourceTable, TableFinder, TableReader, TableRole, UnrelatedFile, join_tables,
    parse_product_master,
};
use super::store::{
    BadOrderPolicy, ChannelRequest, Database, ImportSource, MergeOutcome, MergeRequest, merge_export, resolve_store,
    store_product_master,
};
use crate::config::{Locale, ShopConfig, TimezoneOrigin};
use crate::types::calendar::LocalDateTime;
use crate::types::money::Currency;
use crate::types::text::{format_list, quote_text};

/// Imports the files of one run.
pub struct Importer<'a> {
    database: &'a Database,
    shop: &'a ShopConfig,
    pub(super) options: &'a ImportOptions,
    pub(super) finder: TableFinder,
    /// What the options and the config file say.
    configured_locale: KnownLocale,
    pub(super) policy: BadOrderPolicy,
    pub(super) run: i64,
    now: LocalDateTime,
    /// It goes through each file's bytes twice: as the file is read, and as its orders are stored.
    pub(super) progress: &'a ProgressBar,
}

/// One file to import.
pub(super) struct InputFile {
    pub path: PathBuf,
    /// What the database and messages call it.
    pub name: String,
    pub channel: Option<String>,
}

/// What became of one table or file.
pub struct FileReport {
    pub name: String,
    /// It is `None` unless the table holds orders.
    pub outcome: Option<MergeOutcome>,
    pub messages: Vec<String>,
    /// Whether the messages tell of orders that were not read.
    pub has_unread_orders: bool,
}

/// A table that needs another to be imported, or that another may need.
struct PendingTable<'f> {
    file: &'f InputFile,
    table: LoadedTable,
    /// Whether its file has a complete table too, so that it may be unrelated.
    is_incidental: bool,
}

impl<'a> Importer<'a> {
    /// Fails if the options or the config file contradict the database's currency or time zone.
    pub fn new(
        database: &'a Database,
        shop: &'a ShopConfig,
        options: &'a ImportOptions,
        now: LocalDateTime,
        progress: &'a ProgressBar,
    ) -> Result<Self> {
        ensure!(
            shop.stored_timezone().is_none(),
            "imported times are stored in shop time; remove shop.stored_timezone from the config file"
        );
        let (configured_currency, configured_zone) = shop.get_configured_locale();
        let (currency, zone) =
            (options.currency.or(configured_currency), options.timezone.as_ref().or(configured_zone));
        let has_conflict = configured_currency.is_some_and(|own| Some(own) != currency)
            || configured_zone.zip(zone).is_some_and(|(own, zone)| own.name() != zone.name());
        ensure!(
            !has_conflict,
            "--currency or --timezone differs from [shop] in the config file, with which the database would be served; change one of them"
        );
        if let Some(stored) = database.read_locale()? {
            ensure!(stored.is_compatible_with(currency, zone), "{stored} Use those, or import into a new database");
            if let Some(zone) = zone {
                database.write_locale(Some(&Locale {
                    timezone: zone.clone(),
                    timezone_origin: TimezoneOrigin::Stated,
                    ..stored
                }))?;
            }
        }
        Ok(Self {
            finder: options.build_finder()?,
            configured_locale: KnownLocale {
                currency,
                timezone: zone.map(|zone| (zone.clone(), TimezoneOrigin::Stated)),
            },
            policy: if options.skip_bad_orders { BadOrderPolicy::Skip } else { BadOrderPolicy::Fail },
            run: database.query_row("SELECT coalesce(max(run), 0) + 1 FROM imports", [], |row| row.get(0))?,
            database,
            shop,
            options,
            now,
            progress,
        })
    }

    /// Imports the orders in `paths`, and then the product master at `master_path`.
    pub fn import_paths(&self, paths: &[PathBuf], master_path: Option<&PathBuf>) -> Result<Vec<FileReport>> {
        let build_input = |path: &PathBuf| InputFile {
            path: path.clone(),
            name: path.display().to_string(),
            channel: self.options.channel.clone(),
        };
        self.progress.set_length(paths.iter().map(|path| get_file_size(path) * 2).sum());
        let mut reports = self.import_files(&paths.iter().map(build_input).collect_vec())?;
        if let Some(file) = master_path.map(build_input) {
            reports.push(self.import_master(&file).with_context(|| format!("because of {}", file.name))?);
        }
        Ok(reports)
    }

    pub(super) fn import_files(&self, files: &[InputFile]) -> Result<Vec<FileReport>> {
        let (mut reports, mut pending, mut customer_lists) = (Vec::new(), Vec::new(), Vec::new());
        let scanner =
            TableReader { finder: &self.finder, options: &self.options.read, progress: &ProgressBar::hidden() };
        let join_sources =
            JoinSources::scan_files(&scanner, files.iter().filter(|_| files.len() > 1).map(|file| &*file.path));
        let mut queue: VecDeque<_> = files.iter().map(|file| (file, files.len() > 1)).collect();
        while let Some((file, can_wait)) = queue.pop_front() {
            match self.read_file(file, join_sources, &mut reports) {
                Ok(tables) => pending.extend(tables),
                // A later file may show the currency or the time zone.
                Err(error) if can_wait && error.is::<UnknownLocale>() => queue.push_back((file, false)),
                Err(error) if can_wait && matches!(error.downcast_ref(), Some(UnrelatedFile::Customers)) => {
                    customer_lists.push(FileReport::from_customer_list(&file.name))
                }
                Err(error) => return Err(error.context(format!("because of {}", file.name))),
            }
        }
        self.import_pending_tables(pending, &mut reports)?;
        ensure!(
            !reports.is_empty() || customer_lists.is_empty(),
            "the files list only customers; give the files of orders"
        );
        reports.extend(customer_lists);
        Ok(reports)
    }

    pub(super) fn import_master(&self, file: &InputFile) -> Result<FileReport> {
        let (finder, mut tables) =
            (TableFinder { layouts: Vec::new(), is_layout_named: false, overrides: Vec::new() }, Vec::new());
        let reader = TableReader { finder: &finder, options: &self.options.read, progress: self.progress };
        reader.visit_tables(&file.path, &mut |table| {
            LoadedTable::load(file.name.clone(), table, &finder).map(|table| tables.push(table))
        })?;
        let table = tables
            .iter()
            .find(|table| table.role == TableRole::Products)
            .context("it is not a product master; `import --products-template FILE` writes one")?;
        self.store_master(file, table)
    }

    /// Imports the complete tables of `file` that `join_sources` add nothing to, and returns the others.
    fn read_file<'f>(
        &self,
        file: &'f InputFile,
        join_sources: JoinSources,
        reports: &mut Vec<FileReport>,
    ) -> Result<Vec<PendingTable<'f>>> {
        let (reader, mut tables, report_count) = (
            TableReader { finder: &self.finder, options: &self.options.read, progress: self.progress },
            Vec::new(),
            reports.len(),
        );
        let skipped_parts = reader.visit_tables(&file.path, &mut |table| {
            let name = table.part_name.as_ref().map_or(file.name.clone(), |part| format!("{} ({part})", file.name));
            match self.finder.classify_table(&table.header, table.layout) {
                TableRole::OrderLines if !join_sources.applies_to(&table, &self.finder) => {
                    reports.push(self.import_table(file, name, table, None)?)
                }
                _ => tables.push(LoadedTable::load(name, table, &self.finder)?),
            }
            Ok(())
        })?;
        let is_incidental = reports.len() > report_count;
        reports.extend(skipped_parts.iter().map(|part| {
            FileReport::from_message(
                &file.name,
                format!("{} was not read, because it has no header of orders", quote_text(&part.name)),
            )
            .with_unread_orders(part.looks_like_orders)
        }));
        Ok(tables.into_iter().map(|table| PendingTable { file, table, is_incidental }).collect())
    }

    /// Joins each table of lines to the tables of orders and products. Without one, a table of orders is imported with a
    /// line for each, and a table of products as the master.
    fn import_pending_tables(&self, pending: Vec<PendingTable>, reports: &mut Vec<FileReport>) -> Result<()> {
        let (incidental, pending): (Vec<_>, Vec<_>) = pending.into_iter().partition(|it| it.is_incidental);
        reports.extend(incidental.iter().map(|it| {
            FileReport::from_message(
                &it.table.name,
                "it was not read, because it lacks a date, a product or a price".to_owned(),
            )
            .with_unread_orders(it.table.looks_like_lines())
        }));
        let has_lines = pending.iter().any(|it| it.table.role == TableRole::Lines);
        let (customer_lists, pending): (Vec<_>, Vec<_>) =
            pending.into_iter().partition(|it| has_lines && it.table.is_customer_list());
        reports.extend(customer_lists.iter().map(|it| FileReport::from_customer_list(&it.table.name)));
        let (files, tables): (Vec<_>, Vec<_>) = pending.into_iter().map(|it| (it.file, it.table)).unzip();
        let (layout, has_complete_tables) = (
            self.finder.layouts.first().filter(|_| self.finder.is_layout_named),
            reports.iter().any(|report| report.outcome.is_some()),
        );
        for (file, table) in files.into_iter().zip(&tables) {
            let has_amounts =
                [Field::UnitPrice, Field::Amount, Field::Charged].iter().any(|field| table.map.contains_key(field));
            let report = match table.role {
                TableRole::Orders | TableRole::Products if has_lines => {
                    Ok(FileReport::from_joined_table(table, &tables))
                }
                TableRole::Products if has_complete_tables => self.store_master(file, table),
                TableRole::Products => Err(table.build_no_orders_error()),
                TableRole::Orders if has_complete_tables && !has_amounts => Err(anyhow!(
                    "it has no lines, and the other files have their own dates, so nothing is joined to it; leave it out"
                )),
                _ => join_tables(table, if has_lines { &tables } else { &[] }, layout, |joined, map| {
                    self.import_table(file, table.name.clone(), joined, Some(map))
                }),
            };
            reports.push(report.with_context(|| format!("because of {}", table.name))?);
        }
        Ok(())
    }

    /// `column_map` is given for a joined table.
    pub(super) fn import_table(
        &self,
        file: &InputFile,
        name: String,
        mut table: SourceTable,
        column_map: Option<ColumnMap>,
    ) -> Result<FileReport> {
        let (header, overrides, mut messages) = (std::mem::take(&mut table.header), &self.finder.overrides, Vec::new());
        let layout = match table.layout.cloned() {
            Some(mut layout) => {
                layout.apply_overrides(overrides);
                layout
            }
            None => {
                let layout = infer_layout(
                    &header,
                    column_map.unwrap_or_else(|| self.finder.map_columns(&header, None)),
                    overrides,
                    table.rows.get_sample(),
                )?;
                // Nobody confirms the columns of a directory's file, and a list of expenses has dates and amounts too.
                ensure!(
                    self.policy != BadOrderPolicy::SkipFew
                        || [Field::OrderId, Field::Quantity].iter().any(|field| layout.columns.contains_key(field)),
                    "it has no column for an order number or a quantity, so it may not be orders; add one, or move it out of the directory"
                );
                messages.push(format!(
                    "columns taken (correct one with --column FIELD=HEADER): {}",
                    layout.format_columns()
                ));
                messages.extend(layout.list_caveats(&header, table.rows.get_sample()));
                layout
            }
        };
        if let Some(missing) =
            overrides.iter().find(|it| !it.header.is_empty() && !layout.has_source(&header, it.field))
        {
            bail!("it has no column {}, which --column names for {}", quote_text(&missing.header), missing.field);
        }
        messages.extend(
            table
                .encoding
                .filter(|&encoding| encoding != encoding_rs::UTF_8)
                .map(|encoding| format!("read as {} (--encoding changes that)", encoding.name())),
        );
        let channel = ChannelRequest {
            name: file.channel.as_ref().or(layout.channel.as_ref()).unwrap_or(&layout.name).trim().to_owned(),
            is_named: file.channel.is_some(),
        };
        let columns = Columns::new(layout, header)?;

        let stored_locale = self.database.read_locale()?;
        let known_locale = stored_locale.as_ref().map_or(self.configured_locale.clone(), |stored| KnownLocale {
            currency: Some(stored.currency),
            timezone: Some((stored.timezone.clone(), stored.timezone_origin)),
        });
        let locale = resolve_locale(&known_locale, &columns, table.rows.get_sample())?;
        self.database.write_locale(Some(&locale))?;
        if stored_locale.is_none_or(|stored| stored.timezone.name() != locale.timezone.name()) {
            messages.push(locale.format_summary());
        }
        let export = ParsedExport::parse(
            columns,
            table,
            &locale,
            &self.options.parse,
            self.configured_locale.currency.is_some(),
        )?;
        messages.extend(export.get_unterminated_row().map(|row| {
            format!("row {row} ends in a number without a line end; check that the file was not cut off there")
        }));
        let (store, channel) = resolve_store(self.database, &export, channel)?;
        let mut shop = self.shop.clone();
        shop.adopt_locale(&locale);
        let (source, progress) = (&self.build_source(file)?, (self.progress, get_file_size(&file.path)));
        let outcome = merge_export(
            self.database,
            MergeRequest { export: &export, source, store, channel, shop: &shop, policy: self.policy, progress },
        )?;
        Ok(FileReport { name, outcome: Some(outcome), messages, has_unread_orders: false })
    }

    fn store_master(&self, file: &InputFile, table: &LoadedTable) -> Result<FileReport> {
        let currency = self.database.read_locale()?.map(|locale| locale.currency).or(self.configured_locale.currency);
        let products = parse_product_master(table, currency.unwrap_or(Currency::YEN))?;
        store_product_master(self.database, &self.build_source(file)?, &products)?;
        Ok(FileReport::from_message(
            &table.name,
            format!("products in the master, which applies to past orders too: {}", products.len()),
        ))
    }

    fn build_source(&self, file: &InputFile) -> Result<ImportSource> {
        let modified_at =
            file.path.metadata()?.modified()?.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_nanos() as i64);
        Ok(ImportSource { run: self.run, imported_at: self.now, file: file.name.clone(), modified_at })
    }
}

impl FileReport {
    fn from_message(name: &str, message: String) -> Self {
        Self { name: name.to_owned(), outcome: None, messages: vec![message], has_unread_orders: false }
    }

    fn from_customer_list(name: &str) -> Self {
        Self::from_message(name, format!("it was not read, because {}", UnrelatedFile::Customers))
    }

    fn with_unread_orders(self, has_unread_orders: bool) -> Self {
        Self { has_unread_orders, ..self }
    }

    /// Reports a `table` of orders or products that is joined to the lines among `tables`.
    fn from_joined_table(table: &LoadedTable, tables: &[LoadedTable]) -> Self {
        let mut report = Self::from_message(&table.name, "it was joined to the lines".to_owned());
        if table.role == TableRole::Orders
            && let rows @ [_, ..] = &table.list_rows_without_lines(tables)[..]
        {
            let numbers = format_list(rows.iter().map(u32::to_string));
            report
                .messages
                .push(format!("orders without lines, which were not imported: {} (rows {numbers})", rows.len()));
        }
        report
    }
}

fn get_file_size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}
