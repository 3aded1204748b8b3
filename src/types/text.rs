//! Normalization, quoting and formatting of text.

use itertools::Itertools;

use super::personal::mask_contact_details;
pub use super::unicode::normalize_nfkc;

/// Returns `text` normalized and lower-cased, so that labels compare equal regardless of case and width.
pub fn fold_label(text: &str) -> String {
    normalize_nfkc(text).to_lowercase()
}

/// Quotes untrusted `text` for a message, with contact details masked, truncated to 80 characters.
pub fn quote_text(text: &str) -> String {
    // Masking precedes truncation, because a truncated address would not match the pattern.
    quote_prefix(&mask_contact_details(text), 80)
}

/// Quotes a stored order id without masking: it is public unless it is an e-mail address. Pass the message to
/// `ToolError::from_masked`. The limit is that of an `order_id` argument.
pub fn quote_order_id(order_id: &str) -> String {
    if order_id.contains(['@', '＠']) { quote_text(order_id) } else { quote_prefix(order_id, 1000) }
}

fn quote_prefix(text: &str, max_chars: usize) -> String {
    let truncated = text.char_indices().nth(max_chars).map(|(end, _)| format!("{}…", &text[..end]));
    serde_json::Value::from(truncated.as_deref().unwrap_or(text)).to_string()
}

/// Joins the first 60 `items` with commas, followed by the count of the rest.
pub fn format_list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const MAX_ITEMS: usize = 60;
    let mut items = items.into_iter();
    let joined = items.by_ref().take(MAX_ITEMS).map(|item| item.as_ref().to_owned()).join(", ");
    match items.count() {
        0 if joined.is_empty() => "none".to_owned(),
        0 => joined,
        omitted_count => format!("{joined} and {omitted_count} more"),
    }
}

/// Returns the one of `candidates` with the highest Jaro-Winkler similarity to `input`.
pub fn find_nearest_name<'a>(input: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |name: &str| strsim::jaro_winkler(input, name);
    candidates.into_iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

/// Returns whether `c` is a control character or a bidirectional formatting character.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes each character of `text` for which `is_terminal_control` is true.
pub fn escape_control_chars(text: &str) -> String {
    text.chars().map(|c| if is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
