//! Deletes the private databases of earlier versions of the program. They hold customers' details and are never read again.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

/// Deletes each sibling of `version_directory` that is named after an earlier version. A later version's is kept, since
/// that may be running too.
pub fn delete_earlier_versions(version_directory: &Path) {
    let Some((parent, current)) = version_directory.parent().zip(parse_version(version_directory)) else { return };
    for path in fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if parse_version(&path).is_some_and(|version| version < current)
            && let Err(error) = fs::remove_dir_all(&path)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("cannot delete {}, which holds an earlier version's customer data: {error}", path.display());
        }
    }
}

/// Parses the last component of `path` as `MAJOR.MINOR.PATCH`, followed by whether it is a final release.
fn parse_version(path: &Path) -> Option<([u64; 3], bool)> {
    let name = path.file_name()?.to_str()?;
    let numbers: Option<Vec<u64>> = name.split(['-', '+']).next()?.split('.').map(|part| part.parse().ok()).collect();
    Some((numbers?.try_into().ok()?, !name.contains('-')))
}
