//! Resolves the global flags, the environment and the config file into `Settings`.

use std::ffi::OsString;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

use super::file::Config;
use super::location::Location;
use super::pseudonym_key::open_pseudonymizer;
use crate::platform;
use crate::types::calendar::LocalDateTime;
use crate::types::time_parser::parse_local_time;

const AUDIT_LOG_FILE_NAME: &str = "audit.jsonl";

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingsFlags {
    /// Folder for settings, the audit log and the demo shop [default: your data folder]
    #[arg(long, global = true, env = "EC_MCP_HOME", value_name = "DIR")]
    home: Option<OsString>,
    /// A SQLite file, a directory of exports, mysql://…, postgres://… or bigquery://PROJECT/DATASET [default: the demo shop]
    #[arg(long, global = true, env = "EC_MCP_DB", value_name = "DATABASE", hide_env_values = true)]
    db: Option<OsString>,
    /// A directory of exports, in place of --db
    #[arg(long, global = true, env = "EC_MCP_EXPORTS", value_name = "DIR")]
    exports: Option<OsString>,
    /// [default: config.toml in the home, if there]
    #[arg(long, global = true, env = "EC_MCP_CONFIG", value_name = "FILE")]
    config: Option<OsString>,
    /// The tools that are switched on [default: allowlist.json in the home]
    #[arg(long, global = true, env = "EC_MCP_ALLOWLIST", value_name = "FILE")]
    allowlist: Option<OsString>,
    /// [default: audit.jsonl in the home]
    #[arg(long, global = true, env = "EC_MCP_AUDIT_LOG", value_name = "FILE")]
    audit_log: Option<OsString>,
    /// Report as if it were this time in the shop, for demonstrations and tests [default: the clock]
    #[arg(long, global = true, env = "EC_MCP_NOW", value_name = "TIME")]
    now: Option<String>,
    /// No tool may change data, whatever the allowlist says [env: MCP_READ_ONLY]
    #[arg(long, global = true)]
    read_only: bool,
}

/// The resolved flags, environment variables and config file.
pub struct Settings {
    pub home: PathBuf,
    pub database: Location,
    pub config_file: Option<PathBuf>,
    pub config: Config,
    /// The path from `--allowlist`. If it is `None`, the file in `home` is used.
    pub allowlist_file: Option<PathBuf>,
    pub audit_log: PathBuf,
    pub read_only: bool,
    /// Replaces the clock for reports and the demo shop, never for the audit log.
    pub fixed_now: Option<LocalDateTime>,
}

impl Settings {
    /// Makes the paths in `flags` absolute, applies the defaults and loads the config file.
    pub fn resolve(flags: SettingsFlags) -> Result<Self> {
        // Hosts pass options that were left blank as empty variables.
        let resolve_path = |flag: Option<OsString>| {
            flag.filter(|value| !value.is_empty()).map(platform::expand_tilde).map(absolute).transpose()
        };
        let home = match resolve_path(flags.home)? {
            Some(home) => home,
            None => etcetera::base_strategy::choose_native_strategy()
                .context("cannot find your data folder; name one with EC_MCP_HOME")?
                .data_dir()
                .join(env!("CARGO_PKG_NAME")),
        };
        // A dangling symlink counts as present, because falling back to the defaults would change the figures.
        let default_config_file = Some(home.join("config.toml")).filter(|file| file.symlink_metadata().is_ok());
        let config_file = resolve_path(flags.config)?.or(default_config_file);
        let mut config = match &config_file {
            Some(file) => {
                Config::load(file).with_context(|| format!("cannot use the config file {}", file.display()))?
            }
            None => Config::default(),
        };
        let location = flags.db.filter(|value| !value.is_empty()).map(Location::parse).transpose()?;
        // A bundle's picker takes either files or directories, so each needs a setting of its own.
        let location = match resolve_path(flags.exports)? {
            Some(path) => {
                ensure!(
                    location.is_none(),
                    "both a database (EC_MCP_DB, --db) and a directory of exports (EC_MCP_EXPORTS, --exports) are set; clear one"
                );
                ensure!(path.is_dir(), "{} is not a directory; check EC_MCP_EXPORTS or --exports", path.display());
                Some(Location::File(path))
            }
            None => location,
        };
        let database = match location {
            None => Location::Demo(home.join("demo.db")),
            Some(Location::File(path)) if path.is_dir() => {
                Location::Directory { database: build_private_database_path(&home, &path, &config)?, path }
            }
            Some(location) => location,
        };

        config.shop.pseudonymizer = open_pseudonymizer(home.clone());
        let parse_now = |text: String| {
            let time = parse_local_time(text.as_bytes(), &config.shop.timezone.0, None);
            time.with_context(|| format!("--now: {text:?} is not a time such as \"2025-06-01 09:00\""))
        };
        let fixed_now = flags.now.filter(|text| !text.is_empty()).map(parse_now).transpose()?;
        let read_only_variable = std::env::var_os("MCP_READ_ONLY").unwrap_or_default();
        Ok(Self {
            fixed_now,
            database,
            config_file,
            config,
            allowlist_file: resolve_path(flags.allowlist)?,
            audit_log: resolve_path(flags.audit_log)?.unwrap_or_else(|| home.join(AUDIT_LOG_FILE_NAME)),
            read_only: flags.read_only
                || !["", "0", "false"].iter().any(|off| read_only_variable.eq_ignore_ascii_case(off)),
            home,
        })
    }

    /// Returns the time in the shop at `instant`, unless `--now` fixes it.
    pub fn get_shop_time(&self, instant: jiff::Timestamp) -> LocalDateTime {
        self.fixed_now.unwrap_or_else(|| self.config.shop.to_shop_time(instant))
    }

    /// Returns the flags that reproduce these settings in any working directory, without environment variables.
    pub fn to_flags(&self) -> Result<Vec<String>> {
        let audit_log = Some(&self.audit_log).filter(|&log| *log != self.home.join(AUDIT_LOG_FILE_NAME));
        let paths = [
            ("--home", Some(&self.home)),
            ("--config", self.config_file.as_ref()),
            ("--allowlist", self.allowlist_file.as_ref()),
            ("--audit-log", audit_log),
        ];
        let mut flags: Vec<String> =
            self.database.to_argument()?.into_iter().flat_map(|database| ["--db".to_owned(), database]).collect();
        for (flag, path) in paths.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
            flags.extend([flag, path.to_str().context("a path is not Unicode")?].map(String::from));
        }
        flags.extend(self.read_only.then(|| "--read-only".to_owned()));
        Ok(flags)
    }
}

/// Returns where the database for the exports in `directory` is kept. Stored amounts and times depend on the configured
/// currency and time zone, and on the program's version, so each combination has its own.
fn build_private_database_path(home: &Path, directory: &Path, config: &Config) -> Result<PathBuf> {
    let (currency, timezone) = config.shop.get_configured_locale();
    let key = format!("{:?}", (directory.canonicalize()?, currency.map(|it| it.code()), timezone.map(|it| it.name())));
    let version_directory = home.join("directories").join(env!("CARGO_PKG_VERSION"));
    Ok(version_directory.join(hex::encode(&Sha256::digest(key)[..8])).with_extension("db"))
}
