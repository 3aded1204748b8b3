//! The hash chain. A line ends in `,"hash":"…"}`, the SHA-256 of all its bytes before that; among them is `prev`,
//! the hash of the line before. A partial line left by a crash is hashed into the next line as `torn`.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const GENESIS_HASH: &str = "0000000000000000000000000000000000000000000000000000000000000000";
const HASH_PREFIX: &[u8] = b",\"hash\":\"";
const HASH_SUFFIX: &[u8] = b"\"}";

/// The fields that chain a line to the bytes before it.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct Link {
    #[serde(skip_serializing_if = "Option::is_none")]
    torn: Option<String>,
    prev: String,
    #[serde(skip)]
    needs_newline: bool,
}

impl Link {
    /// Returns the link for the next line. It reads back only to the last complete line, however long the log is.
    pub fn read_from_tail(file: &mut File, length: u64) -> io::Result<Self> {
        let mut window_bytes = 128;
        loop {
            let start = length.saturating_sub(window_bytes);
            let mut tail = vec![0; (length - start) as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut tail)?;
            let needs_newline = tail.last().is_some_and(|&byte| byte != b'\n');
            tail.extend(needs_newline.then_some(b'\n'));
            let lines: Vec<&[u8]> = tail.split_inclusive(|&byte| byte == b'\n').collect();
            let last_complete =
                lines.iter().enumerate().rev().find_map(|(index, line)| Some((index, split_hash(line)?.1)));
            if last_complete.is_some() || start == 0 {
                let torn = lines[last_complete.map_or(0, |(index, _)| index + 1)..].concat();
                return Ok(Self {
                    needs_newline,
                    ..Self::new(last_complete.map_or(GENESIS_HASH, |(_, hash)| hash), &torn)
                });
            }
            window_bytes *= 16;
        }
    }

    /// Returns the link for the first line of a log.
    pub fn genesis() -> Self {
        Self::new(GENESIS_HASH, &[])
    }

    /// Returns the hash of the last complete line.
    pub fn into_head(self) -> String {
        self.prev
    }

    fn new(prev: &str, torn: &[u8]) -> Self {
        Self { torn: (!torn.is_empty()).then(|| compute_sha256(torn)), prev: prev.to_owned(), needs_newline: false }
    }

    /// Returns the bytes to append and the new line's hash.
    pub fn encode_line(&self, line: &impl Serialize) -> io::Result<(Vec<u8>, String)> {
        #[derive(Serialize)]
        struct Linked<'a, T> {
            #[serde(flatten)]
            line: T,
            #[serde(flatten)]
            link: &'a Link,
        }
        let mut body = serde_json::to_vec(&Linked { line, link: self })?;
        body.pop();
        let (hash, separator) = (compute_sha256(&body), &b"\n"[..self.needs_newline.into()]);
        Ok(([separator, &body, HASH_PREFIX, hash.as_bytes(), HASH_SUFFIX, b"\n"].concat(), hash))
    }
}

/// Returns the hashed bytes and the stated hash of a complete line. `args` cannot end a torn line this way: a key named
/// `hash` is renamed when it is recorded.
fn split_hash(line: &[u8]) -> Option<(&[u8], &str)> {
    let without_suffix = line.strip_suffix(b"\n").unwrap_or(line).strip_suffix(HASH_SUFFIX)?;
    let (body, hash) = without_suffix.split_at_checked(without_suffix.len().checked_sub(GENESIS_HASH.len())?)?;
    Some((body.strip_suffix(HASH_PREFIX)?, str::from_utf8(hash).ok()?))
}

fn compute_sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The result of verifying one log file.
pub enum VerificationResult {
    Intact {
        line_count: u64,
        head: String,
        /// The numbers of the lines that a crash truncated.
        torn: Vec<u64>,
        /// The last hash of the archived log that precedes this one.
        continues: Option<String>,
    },
    Broken {
        line: u64,
        reason: &'static str,
    },
}

/// Checks every hash and link in `log`, and passes each valid hash to `on_hash`.
pub fn verify_chain(mut log: impl BufRead, mut on_hash: impl FnMut(&str)) -> io::Result<VerificationResult> {
    #[derive(Deserialize)]
    struct Rotation {
        continues: Option<String>,
    }
    let (mut head, mut line_count, mut continues) = (GENESIS_HASH.to_owned(), 0, None);
    let (mut line, mut line_number, mut torn, mut fragment, mut fragment_start_line) =
        (Vec::new(), 0, Vec::new(), Vec::new(), 0);
    while log.read_until(b'\n', &mut line)? > 0 {
        line_number += 1;
        match split_hash(&line) {
            None => {
                fragment_start_line = if fragment.is_empty() { line_number } else { fragment_start_line };
                fragment.extend(&line);
                torn.push(line_number);
            }
            Some((body, hash)) => {
                let broken = |line, reason| Ok(VerificationResult::Broken { line, reason });
                let is_linked =
                    serde_json::from_slice(&line).is_ok_and(|link: Link| link == Link::new(&head, &fragment));
                match (compute_sha256(body) == hash, is_linked) {
                    (true, true) => {}
                    (_, false) if !fragment.is_empty() => {
                        return broken(fragment_start_line, "it was edited or inserted");
                    }
                    (false, _) => return broken(line_number, "it was edited"),
                    (true, false) => {
                        return broken(
                            line_number,
                            "it does not follow the line before: lines were removed, inserted or reordered",
                        );
                    }
                }
                if line_count == 0 {
                    continues = serde_json::from_slice::<Rotation>(&line)?.continues;
                }
                on_hash(hash);
                (head, line_count) = (hash.to_owned(), line_count + 1);
                fragment.clear();
            }
        }
        line.clear();
    }
    // A crash leaves the start of a line, and no newline after it.
    if fragment.ends_with(b"\n") || fragment.iter().zip(br#"{"ts":""#).any(|(found, expected)| found != expected) {
        return Ok(VerificationResult::Broken {
            line: fragment_start_line,
            reason: "it was edited or added by something else",
        });
    }
    Ok(VerificationResult::Intact { line_count, head, torn, continues })
}
