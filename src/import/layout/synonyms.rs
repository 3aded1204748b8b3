//! The usual English and Japanese headers and status words.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex_lite::Regex;
use serde::Deserialize;

use super::definition::Status;
use super::field::Field;
use super::header::{Header, normalize_header};

pub static SYNONYMS: LazyLock<Synonyms> = LazyLock::new(Synonyms::load);

/// Matches the part of a normalised header that says whether it includes tax. Group 1 means that it does.
static TAX_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let included = r"税込み?|(?:including|incl?\.?|with)(?:tax|vat|gst)|(?:tax|vat|gst)incl(?:uded|usive)?";
    let excluded = r"税抜き?|税別|(?:excluding|excl?\.?|ex\.?|without|before|pre)(?:tax|vat|gst)|(?:tax|vat|gst)excl(?:uded|usive)?";
    Regex::new(&format!(r"[(\[]?(?:({included})|{excluded})[)\]]?")).expect("the pattern is a constant")
});
/// Matches a currency, a counter or a tax rate at the end of a normalised header. A multiple such as `(千円)` is no unit.
static UNIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[(\[](?:[a-z]{3}|[$€£¥₹₩円個点]|ドル|[\d.]+%|)[)\]]|[\d.]+%|usd|eur|gbp|jpy)$")
        .expect("the pattern is a constant")
});

/// `data/synonyms.toml`, in which each list is separated by commas and in order of preference.
#[derive(Deserialize)]
struct SynonymFile {
    headers: BTreeMap<Field, String>,
    statuses: BTreeMap<Status, String>,
    time_of_day: String,
    money_words: String,
    channel_words: String,
}

pub struct Synonyms {
    /// By normalised header: its field, and its rank among that field's synonyms.
    headers: HashMap<String, (Field, usize)>,
    pub statuses: BTreeMap<Status, Vec<String>>,
    time_of_day: Vec<String>,
    pub money_words: Vec<String>,
    pub channel_words: Vec<String>,
}

impl Synonyms {
    fn load() -> Self {
        let file: SynonymFile = toml::from_str(include_str!("../../../data/synonyms.toml")).expect("the file is valid");
        let split_list = |list: &str| list.split(',').map(|item| item.trim().to_owned()).collect::<Vec<_>>();
        let headers = file.headers.iter().flat_map(|(&field, list)| {
            split_list(list)
                .into_iter()
                .enumerate()
                .map(move |(rank, name)| (simplify_key(&normalize_header(&name)), (field, rank)))
        });
        Self {
            headers: headers.collect(),
            statuses: file.statuses.iter().map(|(&status, list)| (status, split_list(list))).collect(),
            time_of_day: split_list(&file.time_of_day),
            money_words: split_list(&file.money_words),
            channel_words: split_list(&file.channel_words),
        }
    }

    /// Returns the field and rank of the header with this `key`, apart from its unit and its tax label. A column that
    /// includes tax ranks first, and one that excludes it last.
    pub fn find_field(&self, key: &str) -> Option<(Field, usize)> {
        let find_exact = |key: &str| self.headers.get(&simplify_key(key)).copied();
        let name = TAX_LABEL.replace(key, "");
        let (field, rank) = find_exact(&name).or_else(|| find_exact(&UNIT.replace(&name, "")))?;
        let tier = match parse_tax_label(key) {
            Some(true) => 0,
            None => 1,
            Some(false) => 2,
        };
        Some((field, tier * self.headers.len() + rank))
    }

    /// Returns the index of a column that holds only the time of day.
    pub fn find_time_of_day(&self, header: &Header) -> Option<usize> {
        self.time_of_day.iter().find_map(|name| header.find_column(name))
    }
}

/// Returns whether the column with this `key` includes tax, if its header says.
pub fn parse_tax_label(key: &str) -> Option<bool> {
    TAX_LABEL.captures(key).map(|groups| groups.get(1).is_some())
}

fn simplify_key(key: &str) -> String {
    key.replace(['.', '(', ')', '/', ':'], "")
}
