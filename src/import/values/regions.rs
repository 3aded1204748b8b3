//! One spelling for each prefecture.

use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

use crate::types::text::{fold_label, normalize_nfkc};

/// In the order of their ISO codes.
const PREFECTURES: &str = include_str!("../../../data/prefectures.txt");
/// The states and provinces of the United States, Canada and Australia, and some usual names of countries.
const FOREIGN_REGIONS: &str = include_str!("../../../data/regions.txt");

/// Returns a prefecture in kanji, or a foreign state or country as it is. Anything else may be a name or part of an
/// address, and is dropped.
pub fn normalize_region(typed: &str) -> Option<String> {
    let folded = fold_label(typed);
    let code = folded.strip_prefix("jp").and_then(|code| code.trim_start_matches('-').parse().ok());
    let letters: String = folded.nfd().filter(char::is_ascii_alphabetic).collect();
    let short_vowels = letters.replace("ou", "o").replace("oo", "o").replace("gumma", "gunma");
    let is_match = |&(number, (kanji, latin)): &(u32, (&str, &str))| {
        let suffix = short_vowels.strip_prefix(latin);
        code == Some(number)
            || folded.starts_with(kanji)
            || folded == kanji[..kanji.len() - '県'.len_utf8()]
            || matches!(suffix, Some("" | "to" | "fu" | "ken" | "pref" | "prefecture"))
    };
    let known = (1..).zip(PREFECTURES.lines().filter_map(|line| line.split_once(' '))).find(is_match);
    match known {
        Some((_, (kanji, _))) => Some(kanji.to_owned()),
        None => {
            (is_region_code(&normalize_nfkc(typed)) || is_foreign_region(&folded)).then(|| normalize_nfkc(typed).into())
        }
    }
}

/// Returns whether `text` is two or three letters in one case. A capitalised word such as `Ken` is more likely a name.
fn is_region_code(text: &str) -> bool {
    let bytes = text.trim().as_bytes();
    (2..=3).contains(&bytes.len())
        && (bytes.iter().all(u8::is_ascii_uppercase) || bytes.iter().all(u8::is_ascii_lowercase))
}

/// Returns whether `folded` is a listed state or province, or a country.
fn is_foreign_region(folded: &str) -> bool {
    static COUNTRIES: LazyLock<Vec<String>> =
        LazyLock::new(|| iso_country::data::all().iter().map(|country| country.name.to_lowercase()).collect());
    let is_country = |name: &String| {
        name.strip_prefix(folded)
            .is_some_and(|rest| rest.is_empty() || [" of ", " (", ", "].iter().any(|start| rest.starts_with(start)))
    };
    FOREIGN_REGIONS.split([',', '\n']).any(|name| !folded.is_empty() && name.trim().eq_ignore_ascii_case(folded))
        || COUNTRIES.iter().any(is_country)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefectures_are_spelled_one_way_and_addresses_are_dropped() {
        for typed in ["東京都", "東京", " Tokyo-to", "Tōkyō", "TOUKYOU", "JP-13", "JP13", "東京都新宿区1-2-3"]
        {
            assert_eq!(normalize_region(typed).as_deref(), Some("東京都"), "{typed}");
        }
        assert_eq!(
            ["京都", "JP-47", "Kōchi", "New York"].map(|typed| normalize_region(typed).unwrap()),
            ["京都府", "沖縄県", "高知県", "New York"]
        );
        assert_eq!(["", "新宿区", "Taro Yamada", "Ken"].map(normalize_region), [None, None, None, None]);
    }
}
