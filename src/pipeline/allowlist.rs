//! The list of enabled tools. The file is read for every request, and if it is invalid no tool is enabled.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::config::{Settings, read_text};
use crate::platform;
use crate::tools::{JsonObject, Tool, ToolRegistry};
use crate::types::text::{format_list, quote_text};

const DEFAULT_ALLOWLIST: &str = include_str!("../../allowlist.json");
const MAX_FILE_BYTES: u64 = 64 << 10;

/// The allowlist file.
pub struct Allowlist {
    path: PathBuf,
}

/// The tools that the allowlist enabled when it was read.
pub struct EnabledTools<'a> {
    pub tools: Vec<&'a Tool>,
    /// Why the file is invalid, or which of its names are unknown.
    pub problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AllowlistFile {
    tools: Vec<String>,
}

impl Allowlist {
    /// Locates the allowlist. On the first start in a home directory, writes the default list there.
    pub fn install(settings: &Settings) -> Self {
        let default_path = settings.home.join("allowlist.json");
        let configured_path = settings.allowlist_file.as_ref();
        if let Err(error) =
            initialize_home(&settings.home, Some(&default_path).filter(|&path| Some(path) != configured_path))
        {
            tracing::warn!("cannot set up {}: {error}", settings.home.display());
        }
        Self { path: configured_path.cloned().unwrap_or(default_path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the file and looks up its names in `registry`.
    pub fn read_tools<'a>(&self, registry: &'a ToolRegistry) -> EnabledTools<'a> {
        match self.read_names() {
            Ok(names) => {
                let unknown_names: Vec<_> = names
                    .iter()
                    .filter(|name| registry.find_tool(name).is_none())
                    .map(|name| quote_text(name))
                    .collect();
                EnabledTools {
                    tools: registry.iter().filter(|tool| names.iter().any(|name| name == tool.name)).collect(),
                    problem: (!unknown_names.is_empty()).then(|| {
                        format!("The allowlist names tools that do not exist: {}.", format_list(unknown_names))
                    }),
                }
            }
            Err(error) => EnabledTools {
                tools: Vec::new(),
                problem: Some(format!("No tool is enabled, because the allowlist {error:#}.")),
            },
        }
    }

    fn read_names(&self) -> anyhow::Result<Vec<String>> {
        // Reading a pipe or a device could block for ever.
        let metadata = self.path.metadata().context("is missing or cannot be read")?;
        ensure!(metadata.is_file() && metadata.len() <= MAX_FILE_BYTES, "is not a file of at most 64 KiB");
        let text = read_text(&self.path).context("cannot be read")?;
        // Parsed as an object first, because serde also accepts an array for a struct.
        let file = serde_json::from_str::<JsonObject>(&text)
            .and_then(|object| serde_json::from_value::<AllowlistFile>(object.into()));
        Ok(file.context(r#"is not of the form {"tools": ["describe_schema", …]}"#)?.tools)
    }
}

impl EnabledTools<'_> {
    /// Returns whether the tool called `name` is enabled.
    pub fn contains(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    /// Returns the names of the enabled tools.
    pub fn list_names(&self) -> Vec<&'static str> {
        self.tools.iter().map(|tool| tool.name).collect()
    }
}

fn initialize_home(home: &Path, allowlist: Option<&PathBuf>) -> io::Result<()> {
    let marker = home.join(".initialized");
    if marker.exists() {
        return Ok(());
    }
    platform::create_private_dir(home)?;
    if let Some(path) = allowlist {
        // Written atomically, so that a server that starts concurrently never reads a partial file.
        let mut temporary_file = tempfile::NamedTempFile::new_in(home)?;
        temporary_file.write_all(DEFAULT_ALLOWLIST.as_bytes())?;
        match temporary_file.persist_noclobber(path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => return Err(failure.error),
            _ => {}
        }
    }
    platform::build_private_file_options().create(true).append(true).open(marker).map(drop)
}
