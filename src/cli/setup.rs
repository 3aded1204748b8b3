//! `setup`: how to tell Claude Code and Claude Desktop about this server, with the settings now in force.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::config::{Settings, read_text};
use crate::platform;

const PASSWORD_PLACEHOLDER: &str = "YOUR_PASSWORD";

#[derive(clap::Args)]
pub struct Args {
    /// Add the entry to Claude Desktop's config, keeping the others and a backup
    #[arg(long)]
    write: bool,
    /// What the hosts call this server; each shop needs its own
    #[arg(long, default_value = "ec-orders")]
    name: String,
    /// [default: where Claude Desktop keeps it]
    #[arg(long, value_name = "FILE")]
    desktop_config: Option<PathBuf>,
}

pub fn run(settings: &Settings, Args { write, name, desktop_config }: Args) -> Result<()> {
    let program = std::env::current_exe()?.to_str().context("this program's path is not Unicode")?.to_owned();
    let args = settings.to_flags()?;
    let file = desktop_config.map_or_else(platform::get_claude_desktop_config_path, Ok)?;
    // The host does not inherit this terminal's variables, and the password itself is never printed or written.
    let password_variable = settings.database.get_password_variable().filter(|name| std::env::var_os(name).is_some());
    let mut entry = json!({"command": program, "args": args});
    if let Some(variable) = password_variable {
        entry["env"] = json!({variable: PASSWORD_PLACEHOLDER});
    }
    let mut out = io::stdout().lock();
    if password_variable.is_some() {
        writeln!(out, "Put the database's password in place of {PASSWORD_PLACEHOLDER}.\n")?;
    }
    if write {
        let backup =
            add_entry(&file, &name, &entry).with_context(|| format!("{} is left as it was", file.display()))?;
        writeln!(out, "Added {name} to {}. Restart Claude Desktop.", file.display())?;
        return Ok(backup.map_or(Ok(()), |backup| writeln!(out, "The file as it was is in {}", backup.display()))?);
    }
    let variable = password_variable.map(|variable| format!("{variable}={PASSWORD_PLACEHOLDER}"));
    let options = variable.iter().flat_map(|variable| ["--env", variable]);
    let words = ["claude", "mcp", "add", &name].into_iter().chain(options).chain(["--", &program]);
    let line: Vec<_> =
        words.chain(args.iter().map(String::as_str)).map(|word| shell_escape::escape(word.into())).collect();
    let entry = json!({"mcpServers": {&name: entry}});
    writeln!(out, "For Claude Code, run:\n\n{}\n", line.join(" "))?;
    Ok(writeln!(
        out,
        "For Claude Desktop, repeat this command with --write, or add this to {}:\n\n{entry:#}",
        file.display()
    )?)
}

/// Returns the backup, if there was a file.
#[expect(clippy::disallowed_methods, reason = "the backup is named after the current time")]
fn add_entry(file: &Path, name: &str, new_entry: &Value) -> Result<Option<PathBuf>> {
    // Through a link, so that it stays one.
    let (existing, mut backup) = (file.canonicalize().ok(), None);
    let text = existing.as_deref().map(read_text).transpose()?.filter(|text| !text.trim().is_empty());
    let mut config: Value =
        serde_json::from_str(text.as_deref().unwrap_or("{}")).context("it is not valid JSON; correct it first")?;
    let mut entry = &mut config;
    for key in ["mcpServers", name] {
        entry = entry
            .as_object_mut()
            .context("it does not have the form of a Claude Desktop config")?
            .entry(key)
            .or_insert(json!({}));
    }
    ensure!(entry.is_object(), "its entry {name} is not an object");
    (entry["command"], entry["args"]) = (new_entry["command"].clone(), new_entry["args"].clone());
    for (variable, placeholder) in new_entry["env"].as_object().into_iter().flatten() {
        ensure!(entry["env"].is_null() || entry["env"].is_object(), "the env of its entry {name} is not an object");
        // A password that has been filled in stays.
        if entry["env"][variable].is_null() {
            entry["env"][variable] = placeholder.clone();
        }
    }

    let file = existing.as_deref().unwrap_or(file);
    platform::create_private_dir(platform::get_parent_directory(file))?;
    if existing.is_some() {
        std::fs::copy(
            file,
            backup.insert(file.with_extension(Timestamp::now().strftime("backup-%Y%m%dT%H%M%S%.3f.json").to_string())),
        )?;
    }
    let mut temporary_file = tempfile::NamedTempFile::new_in(platform::get_parent_directory(file))?;
    writeln!(temporary_file, "{config:#}")?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(file)?;
    Ok(backup)
}
