//! Reads the text files that the operator edits.

use std::io;
use std::path::Path;

/// Reads the text file at `path` as UTF-8, or in the encoding that its byte order mark specifies.
#[expect(clippy::disallowed_methods, reason = "reads the operator's files")]
pub fn read_text(path: &Path) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&std::fs::read(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not UTF-8 text; save it as UTF-8")),
    }
}
