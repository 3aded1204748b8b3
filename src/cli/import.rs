//! The `import` command and its summary.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use super::progress::create_progress_bar;
use super::render;
use crate::audit::Clock;
use crate::config::{Location, Settings};
use crate::export::CsvWriter;
use crate::import::{
    Database, ExportDirectory, FileReport, ImportOptions, Importer, MASTER_HEADERS, OpenMode, list_imports,
    list_known_products, undo_last_run,
};
use crate::platform;
use crate::types::money::{Currency, Fixed};
use crate::types::text::{escape_control_chars, format_list, quote_order_id};

/// The summary in `--help`, which a flattened struct's doc comment would otherwise replace.
pub const ABOUT: &str = "Load order exports from Shopify, Amazon, Rakuten, BASE, EC-CUBE, WooCommerce, Color Me, Etsy, Square or any other table";

#[derive(clap::Args)]
#[command(about = ABOUT)]
pub struct Args {
    /// CSV, TSV, .xlsx, .xls or ZIP exports. Where they overlap, the newest wins
    #[arg(value_name = "FILE", required_unless_present_any = ["products", "action"])]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: ImportOptions,
    /// A product master: names, categories, brands, costs and aliases
    #[arg(long, value_name = "FILE")]
    products: Option<PathBuf>,
    /// Write a product master to fill in, with what is known
    #[arg(long, value_name = "FILE", group = "action", conflicts_with_all = ["files", "products"])]
    products_template: Option<PathBuf>,
    /// Show the imports so far
    #[arg(long, group = "action", conflicts_with_all = ["files", "products"])]
    list: bool,
    /// Take back the last import command
    #[arg(long, group = "action", conflicts_with_all = ["files", "products"])]
    undo: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(settings: &Settings, clock: Clock, args: &Args) -> Result<()> {
    let is_query = args.list || args.products_template.is_some();
    let path = match &settings.database {
        Location::File(path) => path,
        Location::Directory { path, database } if is_query => {
            ExportDirectory::new(path, database, &settings.config.shop)
                .sync_database(settings.get_shop_time(clock()))?;
            database
        }
        Location::Directory { .. } => bail!(
            "--db names a directory, whose exports are imported when it is served; put the files in it, or name a SQLite file"
        ),
        _ => bail!("name the SQLite file to import into, such as --db shop.db"),
    };
    ensure!(is_query || !settings.read_only, "nothing can be imported while MCP_READ_ONLY or --read-only is set");
    let describe_failure =
        || format!("cannot {} {}", if is_query || args.undo { "use" } else { "import into" }, path.display());
    let database =
        Database::open(path, if is_query || args.undo { OpenMode::Existing } else { OpenMode::ExistingOrNew })
            .with_context(describe_failure)?;
    let mut text = if let Some(template_path) = &args.products_template {
        write_products_template(&database, template_path)?
    } else if args.list {
        format_import_list(&database)?
    } else if args.undo {
        escape_control_chars(&format!(
            "Taken back: {}",
            undo_last_run(&database).with_context(describe_failure)?.join(", ")
        ))
    } else {
        let (progress, shop) = (create_progress_bar(0), &settings.config.shop);
        let importer = Importer::new(&database, shop, &args.options, settings.get_shop_time(clock()), &progress)
            .with_context(describe_failure)?;
        let reports = importer.import_paths(&args.files, args.products.as_ref()).context("nothing was imported")?;
        progress.finish_and_clear();
        let currency = database.read_locale()?.map_or(shop.currency, |locale| locale.currency);
        format!(
            "{} Revenue is goods after discounts, tax included, on the {} basis.",
            format_reports(&reports, currency),
            shop.get_default_basis(true)
        )
    };
    if args.dry_run {
        text += "\nThis was a dry run, so nothing was changed.";
    } else if !is_query {
        database.commit().with_context(describe_failure)?;
        text += &format!(
            "\n{} {}",
            if args.undo { "Updated" } else { "Imported into" },
            escape_control_chars(&path.to_string_lossy())
        );
    }
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn format_reports(reports: &[FileReport], currency: Currency) -> String {
    let format_money =
        |amount: Fixed| format!("{} {}", render::scalar(&currency.format_amount(amount)), currency.code());
    let (mut rows, mut lines, mut revenue_change) = (Vec::new(), Vec::new(), Fixed::ZERO);
    for FileReport { name, outcome, messages, .. } in reports {
        lines.extend(messages.iter().map(|message| format!("{name}: {message}")));
        let Some(outcome) = outcome else { continue };
        let (file_name, days) =
            (name.rsplit(std::path::is_separator).next().unwrap_or(name), outcome.days.map(|days| days.to_string()));
        rows.push([
            file_name.into(),
            outcome.channel.as_str().into(),
            outcome.added_count.into(),
            outcome.updated_count.into(),
            Value::from(days),
            currency.format_amount(outcome.revenue),
        ]);
        revenue_change += outcome.revenue_change;
        lines.extend(outcome.previous_channel.iter().map(|previous| {
            format!("{name}: these are the orders of channel {previous:?}, which is now called {:?}", outcome.channel)
        }));
        lines.extend(
            outcome
                .unused_rows
                .iter()
                .map(|(reason, row_count)| format!("{name}: rows set aside ({reason}): {row_count}")),
        );
        lines.extend(outcome.flagged_orders.iter().map(|(reason, numbers)| {
            format!(
                "{name}: {} {} ({reason}): {}",
                numbers.len(),
                if numbers.len() == 1 { "order" } else { "orders" },
                format_list(numbers.iter().map(|number| quote_order_id(number)))
            )
        }));
        if !outcome.set_aside.is_empty() {
            let value = format_money(outcome.set_aside.iter().map(|(_, amount, _)| *amount).sum());
            lines.push(format!(
                "{name}: orders set aside: {}, whose readable lines come to {value}. Reports of their dates say so.",
                outcome.set_aside.len()
            ));
            lines.extend(
                outcome
                    .set_aside
                    .iter()
                    .map(|(number, _, problem)| format!("  order {}, {problem}", quote_order_id(number))),
            );
        }
    }
    lines.push(format!("Change in revenue: {}.", format_money(revenue_change)));
    let table = (!rows.is_empty()).then(|| {
        render::table(["file", "channel", "orders added", "updated", "dates", "revenue"].map(String::from), &rows)
    });
    table.into_iter().chain(lines.iter().map(|line| escape_control_chars(line))).join("\n")
}

fn format_import_list(database: &Database) -> Result<String> {
    let rows = list_imports(database)?.into_iter().map(|import| {
        let channel = import.channel.unwrap_or_else(|| "(product master)".to_owned());
        [
            import.run.into(),
            import.imported_at.into(),
            import.file.into(),
            channel.into(),
            import.days.into(),
            import.row_count.into(),
            Value::from(import.set_aside_count),
        ]
    });
    Ok(render::table(
        ["run", "imported at", "file", "channel", "dates", "orders or products", "set aside"].map(String::from),
        &rows.collect_vec(),
    ))
}

fn write_products_template(database: &Database, path: &Path) -> Result<String> {
    // A spreadsheet would drop the leading zeros of an id, and round a long one.
    let protect_id = |id: String| {
        if id.bytes().all(|byte| byte.is_ascii_digit()) && (id.starts_with('0') || id.len() > 11) {
            format!("'{id}")
        } else {
            id
        }
    };
    let rows = list_known_products(database)?.into_iter().map(|product| {
        json!([
            protect_id(product.id),
            product.name,
            product.category,
            product.brand,
            product.cost.map(Fixed::to_json),
            protect_id(product.aliases.join("|"))
        ])
    });
    let rows = rows.collect_vec();
    let file = platform::build_private_file_options().write(true).create_new(true).open(platform::expand_tilde(path));
    let file =
        file.with_context(|| format!("cannot create {}; an existing file is never overwritten", path.display()))?;
    CsvWriter::new(file)?.finish(&json!({"columns": MASTER_HEADERS, "rows": rows}))?;
    Ok(format!(
        "Wrote {} {} to {}. Fill it in, and load it with `import --products`.",
        rows.len(),
        if rows.len() == 1 { "product" } else { "products" },
        path.display()
    ))
}
