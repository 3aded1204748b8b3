//! Recovers the routing fields of a line that cannot be decoded, in constant memory.
//!
//! A JSON parser stops at the first error, but clients may write `id` after `params`. This scanner tracks only strings
//! and nesting, so it gets past invalid values, any depth and any length.

use serde::de::DeserializeOwned;

/// A longer field is truncated, and then does not parse.
const MAX_FIELD_BYTES: usize = 8 << 10;
/// The keys that are kept from the message itself and from its `params`.
const KEYS_BY_DEPTH: [&[&str]; 2] = [&["id", "method", "result", "error"], &["name", "_meta"]];

/// The size and the routing fields of one line.
#[derive(Default)]
pub struct Envelope {
    pub byte_count: usize,
    /// The number of commas and opening brackets, which bounds the number of values that a parser would allocate.
    pub value_count: usize,
    /// Each key with its raw JSON value.
    fields: Vec<(&'static str, Vec<u8>)>,
}

/// Builds an `Envelope` from a line that arrives in chunks.
#[derive(Default)]
pub struct EnvelopeScanner {
    envelope: Envelope,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// The `"key": value` text being read at each depth.
    members: [Vec<u8>; 2],
}

impl Envelope {
    pub fn from_line(line: &[u8]) -> Self {
        let mut scanner = EnvelopeScanner::default();
        scanner.scan_bytes(line);
        scanner.into_envelope()
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.fields.iter().any(|field| field.0 == key)
    }

    pub fn parse_field<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_slice(&self.fields.iter().find(|field| field.0 == key)?.1).ok()
    }

    pub fn count_retained_bytes(&self) -> usize {
        self.fields.iter().map(|field| field.1.len()).sum()
    }
}

impl EnvelopeScanner {
    pub fn scan_bytes(&mut self, bytes: &[u8]) {
        self.envelope.byte_count = self.envelope.byte_count.saturating_add(bytes.len());
        bytes.iter().for_each(|&byte| self.scan_byte(byte));
    }

    pub fn into_envelope(self) -> Envelope {
        self.envelope
    }

    fn scan_byte(&mut self, byte: u8) {
        let ends_member = !self.is_in_string && matches!(byte, b',' | b'}' | b']');
        for index in 0..self.depth.min(KEYS_BY_DEPTH.len()) {
            if ends_member && index + 1 == self.depth {
                self.finish_member(index);
            } else if self.members[index].len() < MAX_FIELD_BYTES {
                self.members[index].push(byte);
            }
        }
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' | b',' => {
                self.depth = self.depth.saturating_add(usize::from(byte != b','));
                self.envelope.value_count = self.envelope.value_count.saturating_add(1);
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn finish_member(&mut self, index: usize) {
        let member = self.members[index].trim_ascii_start();
        let field = KEYS_BY_DEPTH[index].iter().find_map(|&key| {
            let after_key = member.strip_prefix(b"\"")?.strip_prefix(key.as_bytes())?.strip_prefix(b"\"")?;
            Some((key, after_key.trim_ascii_start().strip_prefix(b":")?))
        });
        if let Some((key, value)) = field.filter(|(key, _)| !self.envelope.has_field(key)) {
            self.envelope.fields.push((key, value.to_vec()));
        }
        self.members[index].clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_past_invalid_values_at_any_chunk_size() {
        let line = br#"{"method" : "tools/call", "params": {"arguments": {"id": 1, "name": "\\\"}],", "n": NaN}, "name": "run_sql"}, "id": "a,b"}"#;
        for chunk_size in 1..=line.len() {
            let mut scanner = EnvelopeScanner::default();
            line.chunks(chunk_size).for_each(|chunk| scanner.scan_bytes(chunk));
            let envelope = scanner.into_envelope();
            let fields = ["method", "name", "id"].map(|key| envelope.parse_field::<String>(key).unwrap());
            assert_eq!(fields, ["tools/call", "run_sql", "a,b"]);
            assert_eq!((envelope.byte_count, envelope.value_count), (line.len(), 8));
        }
    }

    #[test]
    fn a_truncated_id_is_not_reported() {
        assert!(!Envelope::from_line(br#"{"method":"ping","id":12"#).has_field("id"));
    }
}
