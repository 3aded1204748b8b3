//! The location of the shop's database.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, bail, ensure};

use crate::platform;

/// The database that `--db` specifies, or the demo shop.
pub enum Location {
    Demo(PathBuf),
    File(PathBuf),
    /// A directory of exports, and the private database that is kept in step with it.
    Directory {
        path: PathBuf,
        database: PathBuf,
    },
    Mysql(SecretUrl),
    Postgres(SecretUrl),
    BigQuery(Dataset),
}

/// A connection URL. It may contain a password, so it implements neither `Display` nor `Debug`.
pub struct SecretUrl(String);

/// A BigQuery dataset.
#[derive(Clone)]
pub struct Dataset {
    pub project: String,
    pub name: String,
}

impl Location {
    /// Parses the value of `--db`. A value without a URL scheme is a file path.
    pub fn parse(input: OsString) -> Result<Self> {
        let Some((scheme, rest)) = input.to_str().and_then(|text| text.trim().split_once("://")) else {
            return Ok(Self::File(absolute(platform::expand_tilde(input))?));
        };
        match scheme.to_ascii_lowercase().as_str() {
            "mysql" | "mariadb" => Ok(Self::Mysql(SecretUrl(format!("mysql://{rest}")))),
            "postgres" | "postgresql" => Ok(Self::Postgres(SecretUrl(format!("postgres://{rest}")))),
            "bigquery" => {
                let is_identifier = |part: &str, extra_chars: &str| {
                    !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || extra_chars.contains(c))
                };
                let parts = rest.trim_end_matches('/').split_once('/');
                let parts = parts.filter(|(project, name)| is_identifier(project, "-.:") && is_identifier(name, "_"));
                let (project, name) = parts.context("name a BigQuery dataset as bigquery://PROJECT/DATASET")?;
                Ok(Self::BigQuery(Dataset { project: project.to_owned(), name: name.to_owned() }))
            }
            _ => bail!(
                "the database must be a SQLite file's path, mysql://…, postgres://… or bigquery://PROJECT/DATASET"
            ),
        }
    }

    /// Returns the value for `--db`, or `None` for the demo shop. Fails if the URL contains a password.
    pub(super) fn to_argument(&self) -> Result<Option<String>> {
        Ok(Some(match self {
            Self::Demo(_) => return Ok(None),
            Self::File(file) | Self::Directory { path: file, .. } => {
                file.to_str().context("the database's path is not Unicode")?.to_owned()
            }
            Self::Mysql(SecretUrl(url)) | Self::Postgres(SecretUrl(url)) => {
                let has_password = url.contains("password=")
                    || url.rsplit_once('@').is_some_and(|(user, _)| user.matches(':').count() > 1);
                let variable = self.get_password_variable().unwrap_or_default();
                ensure!(
                    !has_password,
                    "leave the password out of the URL, and give it to the server in the variable {variable}"
                );
                url.clone()
            }
            Self::BigQuery(_) => self.to_string(),
        }))
    }

    /// Returns the name of the environment variable that can hold the database's password.
    pub fn get_password_variable(&self) -> Option<&'static str> {
        match self {
            Self::Mysql(_) => Some("MYSQL_PWD"),
            Self::Postgres(_) => Some("PGPASSWORD"),
            _ => None,
        }
    }

    /// Returns the path of a SQLite database, or `None` for any other engine.
    pub fn as_file_path(&self) -> Option<&Path> {
        if let Self::Demo(file) | Self::File(file) | Self::Directory { database: file, .. } = self {
            Some(file)
        } else {
            None
        }
    }

    /// Returns whether this is the demo shop.
    pub fn is_demo(&self) -> bool {
        matches!(self, Self::Demo(_))
    }
}

impl SecretUrl {
    /// Returns the URL, including any password.
    #[cfg(any(feature = "postgres", feature = "mysql"))]
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Demo(file) => write!(f, "{} (fictional demo data)", file.display()),
            Self::File(file) => file.display().fmt(f),
            Self::Directory { path, .. } => write!(f, "{} (a directory of exports)", path.display()),
            Self::Mysql(SecretUrl(url)) | Self::Postgres(SecretUrl(url)) => {
                // A password that was not percent-encoded could be in any other part.
                let host_and_path = url
                    .rsplit_once('@')
                    .filter(|(before, _)| !before.contains('?'))
                    .map(|(_, host_and_path)| host_and_path);
                write!(
                    f,
                    "{}://{}",
                    url.split(':').next().unwrap_or_default(),
                    host_and_path.and_then(|host_and_path| host_and_path.split('?').next()).unwrap_or("…")
                )
            }
            Self::BigQuery(Dataset { project, name }) => write!(f, "bigquery://{project}/{name}"),
        }
    }
}
