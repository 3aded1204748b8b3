//! The secret key of the installation's pseudonyms, kept in the home directory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::platform;
use crate::types::pseudonym::{Pseudonymizer, SecretKey, generate_key};

const FILE_NAME: &str = "pseudonym.key";

/// Returns a pseudonymizer that reads its key from `home` on first use, and creates it there if it is missing.
pub fn open_pseudonymizer(home: PathBuf) -> Pseudonymizer {
    Pseudonymizer::new(move || {
        load_or_create_key(&home).unwrap_or_else(|error| {
            tracing::warn!("cannot use {FILE_NAME} in {}, so pseudonyms change on restart: {error}", home.display());
            generate_key()
        })
    })
}

#[expect(clippy::disallowed_methods, reason = "reads the key file")]
fn load_or_create_key(home: &Path) -> io::Result<SecretKey> {
    let path = home.join(FILE_NAME);
    if !path.exists() {
        platform::create_private_dir(home)?;
        let mut temporary_file = tempfile::NamedTempFile::new_in(home)?;
        temporary_file.write_all(&generate_key())?;
        temporary_file.as_file().sync_all()?;
        // If another process was first, its key is the one that is read below.
        drop(temporary_file.persist_noclobber(&path));
    }
    std::fs::read(path)?.try_into().map_err(|_| io::Error::other("it is not 32 bytes long"))
}
