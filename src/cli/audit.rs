//! `audit`: searches, verifies and rotates the log.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use strum::VariantNames;

use super::render;
use crate::audit::{self, AuditLog, Clock, INTENT, OK, VerificationResult};
use crate::config::Settings;
use crate::config::ShopConfig;
use crate::error::ErrorCode;
use crate::model::cell::Cell;
use crate::types::calendar::LocalDateTime;
use crate::types::period::Period;
use crate::types::text::{fold_label, format_list, quote_text};
use crate::types::time_parser::parse_date;

const REFUSED: &str = "refused";
const LONGEST_ARGUMENTS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// From this time, day or period on, in shop time: "2025-06-01 09:00", 2025-06, yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Up to this time, or the end of this day or period
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long)]
    user: Option<String>,
    /// ok, refused (for any reason), or one refusal code
    #[arg(long, hide_possible_values = true, value_parser = PossibleValuesParser::new([&[OK, REFUSED, INTENT], ErrorCode::VARIANTS].concat()))]
    outcome: Option<String>,
    /// One order's history: every call that names it
    #[arg(long, value_name = "ORDER_ID")]
    order: Option<String>,
    /// Show only the last N matches
    #[arg(long, value_name = "N", default_value_t = 1000)]
    last: usize,
    /// Print the lines as they are stored
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check that no line was edited, removed or reordered, and print the head hash
    Verify {
        /// A head hash that was kept earlier, and must still be in the log
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
    },
    /// Put the log aside under a dated name, and start a new one that is chained to it
    Rotate,
}

#[derive(Deserialize)]
struct Line {
    ts: Timestamp,
    user: String,
    client: String,
    tool: String,
    args: Value,
    outcome: String,
    order_id: Option<String>,
}

pub fn run(settings: &Settings, clock: Clock, args: Args) -> Result<()> {
    let log = AuditLog::new(settings, clock);
    let files =
        log.list_files().with_context(|| format!("there is no audit log at {}", settings.audit_log.display()))?;
    match &args.action {
        None => search(&files, &args, &settings.config.shop, clock()),
        Some(Action::Verify { head }) => verify(&files, head.as_deref()),
        Some(Action::Rotate) => {
            let archive = log.rotate().context("cannot rotate the audit log")?;
            Ok(writeln!(io::stdout(), "The lines so far are in {}", archive.display())?)
        }
    }
}

fn open(file: &Path) -> Result<impl BufRead> {
    File::open(file).map(BufReader::new).with_context(|| format!("cannot read {}", file.display()))
}

fn search(files: &[impl AsRef<Path>], args: &Args, shop: &ShopConfig, now: Timestamp) -> Result<()> {
    let since = args.since.as_deref().map(|typed| span(typed, shop, now)).transpose()?.map(|[start, _]| start);
    let until = args.until.as_deref().map(|typed| span(typed, shop, now)).transpose()?.map(|[_, end]| end);
    let is_wanted = |line: &Line| {
        let (at, is) = (shop.to_shop_time(line.ts), |wanted: &Option<String>, own: &str| {
            wanted.as_ref().is_none_or(|wanted| fold_label(wanted) == fold_label(own))
        });
        let is_refused = ![OK, INTENT].contains(&line.outcome.as_str());
        since.is_none_or(|since| at >= since)
            && until.is_none_or(|until| at <= until)
            && is(&args.tool, &line.tool)
            && is(&args.user, &line.user)
            && (is(&args.outcome, &line.outcome) || (is_refused && is(&args.outcome, REFUSED)))
            && args.order.as_ref().is_none_or(|id| line.names_order(&fold_label(id)))
    };
    let (mut shown, mut matches, mut damaged) = (VecDeque::new(), 0, 0);
    for file in files {
        for text in open(file.as_ref())?.split(b'\n') {
            let text = text?;
            match serde_json::from_slice(&text) {
                Ok(line) if is_wanted(&line) => {
                    matches += 1;
                    shown.push_back((line, text));
                    shown.drain(..shown.len().saturating_sub(args.last));
                }
                Ok(_) => {}
                Err(_) => damaged += 1,
            }
        }
    }
    let mut out = io::stdout().lock();
    if args.json {
        shown.iter().try_for_each(|(_, text)| writeln!(out, "{}", render::json(&String::from_utf8_lossy(text))))?;
    } else {
        let rows = shown.iter().map(|(line, _)| line.row(shop)).collect_vec();
        let header = ["time", "user", "client", "tool", "outcome", "arguments"].map(String::from);
        writeln!(out, "{}", render::table(header, &rows))?;
    }
    if matches > shown.len() {
        writeln!(io::stderr(), "These are the last {} of {matches} matches; raise --last for more.", shown.len())?;
    }
    if damaged > 0 {
        writeln!(io::stderr(), "Lines that could not be read: {damaged}. Run `audit verify`.")?;
    }
    Ok(())
}

/// The first and last moment of what was typed.
fn span(typed: &str, shop: &ShopConfig, now: Timestamp) -> Result<[LocalDateTime; 2]> {
    let today = shop.to_shop_time(now).day;
    let days = parse_date(typed).map(|day| [day; 2]).or_else(|| {
        Period::parse(typed, today, shop.fiscal_year_start).ok().map(|period| [period.days.first, period.days.last])
    });
    match days {
        Some([first, last]) => {
            Ok([LocalDateTime { day: first, second: 0 }, LocalDateTime { day: last, second: 86_399 }])
        }
        None => match Cell::Text(typed.as_bytes()).parse_time(&shop.with_stored_timezone(None)) {
            Ok(at) => Ok([at; 2]),
            Err(_) => Err(anyhow!(
                "{} is not a time, day or period such as \"2025-06-01 09:00\" or yesterday",
                quote_text(typed)
            )),
        },
    }
}

impl Line {
    fn names_order(&self, folded_id: &str) -> bool {
        let typed = &self.args["order_id"];
        let typed = typed.as_str().map_or_else(|| typed.to_string(), str::to_owned);
        let query = self.args["query"].as_str().unwrap_or_default();
        let mut words = query
            .split(['\'', '"', ' ', ',', '(', ')', '=', ';', '\n'])
            .chain([&*typed])
            .chain(self.args["as"].as_str())
            .chain(self.order_id.as_deref());
        words.any(|word| fold_label(word) == folded_id)
    }

    fn row(&self, shop: &ShopConfig) -> [Value; 6] {
        let mut args = self.args.to_string();
        if let Some((end, _)) = args.char_indices().nth(LONGEST_ARGUMENTS) {
            args.replace_range(end.., "…");
        }
        let time = shop.to_shop_time(self.ts).to_civil().strftime("%F %T").to_string();
        [&time, &self.user, &self.client, &self.tool, &self.outcome, &args].map(|text| Value::from(text.as_str()))
    }
}

fn verify(files: &[impl AsRef<Path>], kept_head: Option<&str>) -> Result<()> {
    let (mut out, mut last_head, mut has_kept_head) = (io::stdout().lock(), None, false);
    for file in files.iter().map(AsRef::as_ref) {
        let name = file.display();
        match audit::verify_chain(open(file)?, |hash| has_kept_head |= kept_head == Some(hash))? {
            VerificationResult::Broken { line, reason } => bail!("{name}: line {line} is bad: {reason}"),
            VerificationResult::Intact { line_count: lines, head, torn, continues } => {
                match (&last_head, continues) {
                    (None, Some(earlier)) => {
                        writeln!(out, "The log before {name} is not here. Its head was {earlier}")?
                    }
                    (None, None) => {}
                    (last, continues) => {
                        ensure!(
                            *last == continues,
                            "{name}: line 1 is bad: it does not follow the end of the log before it"
                        )
                    }
                }
                writeln!(out, "{name}: intact, {lines} lines")?;
                if !torn.is_empty() {
                    writeln!(out, "  cut short by a crash: line {}", format_list(torn.iter().map(u64::to_string)))?;
                }
                last_head = Some(head);
            }
        }
    }
    ensure!(
        kept_head.is_none() || has_kept_head,
        "that head is not in the log: it was cut short or written anew since"
    );
    Ok(writeln!(out, "head: {}", last_head.unwrap_or_default())?)
}
