//! Unicode normalization.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Trims `text` and applies NFKC, which converts full-width characters to their ASCII forms.
pub fn normalize_nfkc(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    if text.is_ascii() { text.into() } else { text.nfkc().collect::<String>().into() }
}
