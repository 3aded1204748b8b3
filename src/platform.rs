//! Everything that differs between operating systems.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

#[cfg(unix)]
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The variable that names the user's directory, and gcloud's subdirectory in it.
#[cfg(feature = "bigquery")]
pub const GCLOUD_DIRECTORY: (&str, &str) =
    if cfg!(windows) { ("APPDATA", "gcloud") } else { ("HOME", ".config/gcloud") };

/// Returns the path of Claude Desktop's config file.
pub fn get_claude_desktop_config_path() -> anyhow::Result<PathBuf> {
    let directories = etcetera::base_strategy::choose_native_strategy()?;
    let directory = if cfg!(target_os = "macos") { directories.data_dir() } else { directories.config_dir() };
    Ok(directory.join("Claude").join("claude_desktop_config.json"))
}

/// Creates a directory that only this user can access. On Windows, the user's data directory already is one.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Returns options that make a new file readable by this user only.
pub fn build_private_file_options() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Returns whether the `-wal` and `-shm` files that SQLite would create beside this database would belong to its owner.
/// As root, SQLite changes their owner itself.
pub fn creates_files_as_owner_of(database: &Metadata) -> bool {
    #[cfg(unix)]
    return [0, std::os::unix::fs::MetadataExt::uid(database)].contains(&rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    return database.is_file();
}

/// Expands a leading `~`, which reaches the program as it is when a client starts it without a shell.
pub fn expand_tilde(path: impl AsRef<Path>) -> PathBuf {
    shellexpand::path::tilde(path.as_ref()).into_owned()
}

/// Returns the directory that contains `path`.
pub fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a directory's entries durable. Windows cannot open a directory, and journals its entries itself.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// The device and inode, which distinguish a file from one that has replaced it at the same path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FileId(u64, u64);

/// Returns the identity of the file. It is never opened on Unix, where closing it would release SQLite's locks.
pub fn get_file_id(path: &Path, metadata: &Metadata) -> io::Result<FileId> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let _ = path;
        Ok(FileId(metadata.dev(), metadata.ino()))
    }
    #[cfg(windows)]
    {
        let _ = metadata;
        match file_id::get_low_res_file_id(path)? {
            file_id::FileId::LowRes { volume_serial_number, file_index } => {
                Ok(FileId(volume_serial_number.into(), file_index))
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

/// Returns whether the open file whose metadata is `opened` is still the file at `path`.
pub fn is_same_file(opened: &Metadata, path: &Path) -> bool {
    let Ok(current) = path.metadata() else { return false };
    if cfg!(unix) {
        get_file_id(path, opened).ok() == get_file_id(path, &current).ok()
    } else {
        opened.len() == current.len()
    }
}

/// Returns the path of this program, even if an upgrade has replaced its file since it started.
pub fn get_executable_path() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if cfg!(target_os = "linux") && !path.exists() { "/proc/self/exe".into() } else { path })
}

/// Makes glibc keep a few freed megabytes. Otherwise a report with many groups spends most of its time in page faults.
pub fn configure_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 4 << 20), (libc::M_TRIM_THRESHOLD, 16 << 20)] {
        // SAFETY: it only sets a threshold, and no other thread is running yet.
        #[expect(unsafe_code)]
        unsafe {
            libc::mallopt(parameter, bytes)
        };
    }
}

/// Duplicates the stderr handle as a `File`.
pub fn duplicate_stderr() -> io::Result<File> {
    #[cfg(unix)]
    return std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned().map(File::from);
    #[cfg(windows)]
    return std::os::windows::io::AsHandle::as_handle(&io::stderr()).try_clone_to_owned().map(File::from);
}

/// Limits the size and number of this process's files, and forbids a core dump. Windows has no such limits.
pub fn set_resource_limits(max_file_bytes: u64, max_open_files: u64) -> io::Result<()> {
    #[cfg(unix)]
    for (resource, limit) in
        [(Resource::Fsize, max_file_bytes), (Resource::Nofile, max_open_files), (Resource::Core, 0)]
    {
        let maximum = getrlimit(resource).maximum;
        setrlimit(resource, Rlimit { current: Some(maximum.map_or(limit, |it| it.min(limit))), maximum })?;
    }
    #[cfg(not(unix))]
    let _ = (max_file_bytes, max_open_files);
    Ok(())
}
