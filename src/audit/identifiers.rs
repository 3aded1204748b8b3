//! Recognises argument and column names that stand for personal data. A model guesses names that do not exist, such
//! as `customer_name`, so the semantic model's personal columns are not enough.

use itertools::Itertools;

const PERSONAL_WORDS: &[&str] = &[
    "name",
    "names",
    "firstname",
    "lastname",
    "fullname",
    "surname",
    "username",
    "nickname",
    "kana",
    "furigana",
    "email",
    "emails",
    "mail",
    "phone",
    "phones",
    "telephone",
    "tel",
    "mobile",
    "fax",
    "address",
    "addr",
    "street",
    "zip",
    "zipcode",
    "postal",
    "postcode",
];
/// Japanese has no word separators, so these match as substrings.
const PERSONAL_TERMS_JA: &[&str] =
    &["氏名", "名前", "顧客名", "者名", "宛名", "フリガナ", "メール", "電話", "住所", "郵便番号"];
/// A word that makes the `name` after it public, as in `product_name`.
const PUBLIC_QUALIFIERS: &[&str] = &[
    "product",
    "item",
    "category",
    "channel",
    "status",
    "prefecture",
    "shop",
    "store",
    "table",
    "column",
    "tool",
    "day",
    "weekday",
    "month",
    "period",
    "metric",
];
/// Personal when they are the whole identifier; `customer_id` is public.
const PERSON_NOUNS: &[&str] = &["customer", "buyer", "recipient", "contact"];

/// Returns whether `identifier` names personal data.
pub fn is_personal_identifier(identifier: &str) -> bool {
    let words = split_words(identifier);
    let is_qualified = |index: usize| {
        words[index].starts_with("name") && index > 0 && PUBLIC_QUALIFIERS.contains(&words[index - 1].as_str())
    };
    words.iter().positions(|word| PERSONAL_WORDS.contains(&word.as_str())).any(|index| !is_qualified(index))
        || PERSON_NOUNS.iter().any(|noun| noun.eq_ignore_ascii_case(identifier))
        || (!identifier.is_ascii() && PERSONAL_TERMS_JA.iter().any(|term| identifier.contains(term)))
}

/// Splits snake_case and camelCase into lowercase words, without digits: `name01` gives `name`.
fn split_words(identifier: &str) -> Vec<String> {
    let parts = identifier.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words = parts.flat_map(|part| part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_are_classified_by_their_words() {
        for personal in
            ["NAME", "customer_name", "buyerName", "name01", "e-mail", "ship_address_1", "customer", "注文者名"]
        {
            assert!(is_personal_identifier(personal), "{personal}");
        }
        for public in ["product_name", "channelName", "customer_id", "customers", "hotel", "renamed", "商品名", ""] {
            assert!(!is_personal_identifier(public), "{public}");
        }
    }
}
