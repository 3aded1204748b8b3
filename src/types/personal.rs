//! Customers' personal data, which can be output only in masked form.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::Serialize;

use super::unicode::normalize_nfkc;

/// A personal value. It cannot be printed, logged or serialised; only its mask can.
pub struct Personal(Option<String>);

// The masked form of a `Personal`. A doc comment would become a description in the output schema.
#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Masked(String);

impl Personal {
    /// Wraps a value read from a personal column.
    pub fn new(stored: Option<String>) -> Self {
        Self(stored)
    }

    /// Masks the value as a name, keeping at most its first character.
    pub fn into_masked_name(self) -> Option<Masked> {
        self.apply_mask(mask_name)
    }

    /// Masks the value as an e-mail address, keeping at most two characters and a common domain.
    pub fn into_masked_email(self) -> Option<Masked> {
        self.apply_mask(mask_email)
    }

    /// Masks the value as a phone number, keeping at most its last four digits.
    pub fn into_masked_phone(self) -> Option<Masked> {
        self.apply_mask(mask_phone)
    }

    fn apply_mask(self, mask: fn(&str) -> String) -> Option<Masked> {
        self.0.map(|value| Masked(mask(&normalize_nfkc(&value))))
    }
}

/// The text that replaces masked characters.
pub const MASK: &str = "***";

/// Domains that are too common to identify a person, and so are not masked.
const COMMON_DOMAINS: &[&str] = &[
    "example.com",
    "example.net",
    "example.org",
    "example.jp",
    "example.co.jp",
    "example.ne.jp",
    "gmail.com",
    "yahoo.co.jp",
    "ymail.ne.jp",
    "yahoo.com",
    "icloud.com",
    "me.com",
    "outlook.com",
    "outlook.jp",
    "hotmail.com",
    "hotmail.co.jp",
    "live.jp",
    "docomo.ne.jp",
    "ezweb.ne.jp",
    "au.com",
    "softbank.ne.jp",
    "i.softbank.jp",
];

fn mask_name(name: &str) -> String {
    let mut letters = name.chars().filter(|c| c.is_alphanumeric());
    match (letters.next(), letters.count()) {
        (Some(first), 2..) => format!("{first}{MASK}"),
        _ => MASK.to_owned(),
    }
}

fn mask_email(address: &str) -> String {
    let Some((local, domain)) = address.rsplit_once('@') else { return MASK.to_owned() };
    let domain = COMMON_DOMAINS.iter().find(|common| common.eq_ignore_ascii_case(domain)).unwrap_or(&MASK);
    match local.chars().collect::<Vec<_>>()[..] {
        [first, _, _, _, _, .., last] => format!("{first}{MASK}{last}@{domain}"),
        [first, _, _, ..] => format!("{first}{MASK}@{domain}"),
        _ => format!("{MASK}@{domain}"),
    }
}

fn mask_phone(number: &str) -> String {
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    let unmasked = if digits.len() >= 10 { &digits[digits.len() - 4..] } else { "****" };
    format!("***-****-{unmasked}")
}

/// Masks the e-mail addresses and phone numbers in `text`. Order ids and dates are unchanged.
pub fn mask_contact_details(text: &str) -> Cow<'_, str> {
    static EMAIL: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[\w.%+-]+@[\w-]+(\.[\w-]+)+"));
    static NUMBERS: LazyLock<Regex> =
        LazyLock::new(|| compile_regex(r"([A-Za-z]-)?[+(]*\d[\d()‐−ー–.-]*( [(\d][\d()‐−ー–.-]*)*"));

    if !text.contains(['@', '＠']) && text.chars().filter(|c| c.is_numeric()).count() < 10 {
        return text.into();
    }
    let normalized = normalize_nfkc(text);
    let without_emails = EMAIL.replace_all(&normalized, |captures: &Captures| mask_email(&captures[0]));
    let masked = NUMBERS.replace_all(&without_emails, |captures: &Captures| mask_phone_numbers(&captures[0]));
    if masked == normalized { text.into() } else { masked.into_owned().into() }
}

/// Returns whether `mask_contact_details` would change `text`.
pub fn has_masked_contact_details(text: &str) -> bool {
    matches!(mask_contact_details(text), Cow::Owned(_))
}

fn compile_regex(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}

/// Masks each phone number in `numbers`, where one may span several space-separated tokens.
fn mask_phone_numbers(numbers: &str) -> String {
    let words: Vec<&str> = numbers.split(' ').collect();
    let (mut rest, mut masked) = (&words[..], Vec::new());
    while let Some(&word) = rest.first() {
        let phone = (1..=rest.len().min(5)).find(|&count| is_phone(&rest[..count].join(" ")));
        masked.push(phone.map_or_else(|| word.to_owned(), |count| mask_phone(&rest[..count].concat())));
        rest = &rest[phone.unwrap_or(1)..];
    }
    masked.join(" ")
}

fn is_phone(text: &str) -> bool {
    let groups: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()).collect();
    let lengths: Vec<usize> = groups.iter().map(|group| group.len()).collect();
    let digits: usize = lengths.iter().sum();
    let is_id = text.starts_with(char::is_alphabetic) && groups.len() == 1;
    let is_fraction = text.contains('.') && groups.len() == 2;
    // No area code starts with 0, so a second 0 means a zero-padded id.
    let has_trunk_prefix = groups.first().is_some_and(|first| matches!(first.as_bytes(), [b'0', b'1'..=b'9', ..]));
    let domestic = has_trunk_prefix && (10..=11).contains(&digits);
    // Excludes the minutes of a time followed by a date.
    let domestic = domestic && (lengths.last() >= Some(&3) || lengths == [2; 5]);
    let international = (text.starts_with('+') && (10..=15).contains(&digits)) || has_japanese_country_code(&groups);
    !is_id && !is_fraction && (domestic || international || lengths == [3, 3, 4] || lengths == [1, 3, 3, 4])
}

/// Matches 81 without a `+`, then a landline or a mobile or IP number. Other 12-digit numbers are often barcodes.
fn has_japanese_country_code(groups: &[&str]) -> bool {
    let digits = groups.concat();
    match digits.as_bytes() {
        [b'8', b'1', b'5'..=b'9', b'0', subscriber @ ..] if subscriber.len() == 8 => true,
        [b'8', b'1', b'1'..=b'9', rest @ ..] => rest.len() == 8,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_hide_most_characters() {
        assert_eq!(mask_email("buyer00012@example.com"), "b***2@example.com");
        assert_eq!(mask_email("taro@tiny-firm.co.jp"), "t***@***");
        assert_eq!(mask_email("ab@x.jp"), "***@***");
        assert_eq!(mask_phone("090-1234-5678"), "***-****-5678");
        assert_eq!(mask_phone("12-3456"), "***-****-****");
        assert_eq!(mask_name("佐藤 葵"), "佐***");
        assert_eq!(mask_name("林　愛"), "***");
    }

    #[test]
    fn only_contact_details_are_masked_in_free_text() {
        for phone in [
            "090-1234-5678",
            "09012345678",
            "０９０－１２３４－５６７８",
            "+81 90 1234 5678",
            "819012345678",
            "81-90-1234-5678",
            "81312345678",
            "0312345678",
            "(03) 1234-5678",
            "415.555.5678",
        ] {
            assert_eq!(mask_contact_details(&format!("call {phone} 2 times")), "call ***-****-5678 2 times", "{phone}");
        }
        assert_eq!(mask_contact_details("宛先buyer00012＠example.comです"), "宛先b***2@example.comです");
        for unmasked in [
            "250-1234567-1234567",
            "123456-20250601-0123456789",
            "ORD-0123456789",
            "0000012345",
            "00000012345",
            "812345678901",
            "8190123456789",
            "2025-06-01 09:00 2025-06-30",
            "0.123456789",
        ] {
            assert_eq!(mask_contact_details(unmasked), unmasked);
        }
    }
}
