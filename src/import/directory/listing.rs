//! Lists the files of a directory that may hold orders.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::import::importer::InputFile;
use crate::import::reader::TableReader;
use crate::types::text::fold_label;

const MAX_DEPTH: usize = 5;
/// A larger directory is somebody's home directory rather than one of exports.
const MAX_ENTRIES: usize = 20_000;
const SYSTEM_DIRECTORIES: [&str; 4] = ["__MACOSX", "lost+found", "$RECYCLE.BIN", "System Volume Information"];
const MASTER_FILE_STEM: &str = "products";
/// A subdirectory with such a name holds copies or old files of the enclosing channel.
const ARCHIVE_NAMES: [&str; 10] =
    ["archive", "archives", "backup", "backups", "old", "アーカイブ", "バックアップ", "過去", "過去分", "旧"];
const MONTH_NAMES: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The state of a directory. Two listings are equal only if no file was added, removed or modified in between.
#[derive(Default, PartialEq)]
pub struct Listing {
    pub files: Vec<ListedFile>,
    directory_times: Vec<SystemTime>,
    entry_count: usize,
}

#[derive(PartialEq)]
pub struct ListedFile {
    pub path: PathBuf,
    /// Its path within the directory, with `/` between the parts.
    pub name: String,
    pub modified: SystemTime,
    /// For a subdirectory that could not be listed, the reason.
    pub problem: Option<String>,
    size: u64,
    /// A change makes a file that could not be opened be tried again.
    permissions: fs::Permissions,
}

impl Listing {
    pub fn read(directory: &Path) -> io::Result<Self> {
        let mut listing = Self::default();
        listing.add_directory(directory, "", 0)?;
        Ok(listing)
    }

    fn add_directory(&mut self, directory: &Path, prefix: &str, depth: usize) -> io::Result<()> {
        if depth > MAX_DEPTH {
            return Err(io::Error::other(format!("it is more than {MAX_DEPTH} levels deep")));
        }
        self.directory_times.push(directory.metadata()?.modified()?);
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            self.entry_count += 1;
            if self.entry_count > MAX_ENTRIES {
                return Err(io::Error::other(format!(
                    "it has more than {MAX_ENTRIES} files; name a directory that holds only exports"
                )));
            }
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_table = TableReader::is_table_file_name(&name);
            // A file can vanish between the listing and this call.
            let metadata = match entry.file_type()? {
                kind if name.starts_with('.')
                    || SYSTEM_DIRECTORIES.contains(&name.as_str())
                    || (kind.is_file() && !is_table) =>
                {
                    continue;
                }
                kind if kind.is_symlink() => entry.path().metadata(),
                _ => entry.metadata(),
            };
            let Ok(metadata) = metadata else { continue };
            let (path, name, permissions) = (entry.path(), format!("{prefix}{name}"), metadata.permissions());
            if metadata.is_dir() {
                match self.add_directory(&path, &format!("{name}/"), depth + 1) {
                    Err(error) if self.entry_count <= MAX_ENTRIES => {
                        let problem = Some(format!("this directory cannot be listed: {error}"));
                        self.files.push(ListedFile {
                            path,
                            name: name + "/",
                            modified: UNIX_EPOCH,
                            problem,
                            size: 0,
                            permissions,
                        });
                    }
                    result => result?,
                }
            } else if metadata.is_file() && is_table {
                self.files.push(ListedFile {
                    path,
                    name,
                    modified: metadata.modified()?,
                    problem: None,
                    size: metadata.len(),
                    permissions,
                });
            }
        }
        Ok(())
    }
}

impl ListedFile {
    /// Returns a text that changes when the file does.
    pub fn format_stamp(&self) -> String {
        format!("{}:{}", self.size, self.modified.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos())
    }

    /// Returns the name of its outermost subdirectory that is neither a date nor an archive.
    pub fn find_channel(&self) -> Option<&str> {
        self.name
            .rsplit_once('/')?
            .0
            .split('/')
            .find(|name| !is_date_name(name) && !ARCHIVE_NAMES.contains(&&*fold_label(name)))
    }

    pub fn to_input(&self) -> InputFile {
        InputFile { path: self.path.clone(), name: self.name.clone(), channel: self.find_channel().map(String::from) }
    }

    pub fn is_product_master(&self) -> bool {
        self.path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(MASTER_FILE_STEM))
    }
}

/// Returns whether `name` is such as `2025`, `2025-06`, `2025年6月`, `FY2025 Q1` or `June 2025`.
fn is_date_name(name: &str) -> bool {
    let is_date_word = |word: &str| {
        ["", "q", "h", "w", "fy", "年", "年度", "月", "月分", "日", "令和"].contains(&word)
            || MONTH_NAMES.iter().any(|month| word.len() >= 3 && month.starts_with(word))
    };
    fold_label(name).split(|c: char| c.is_ascii_digit() || " -_.~".contains(c)).all(is_date_word)
}
