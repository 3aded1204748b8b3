//! The labels of one dimension: which spellings form one group, and which a filter matches.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};

use foldhash::HashMap;
use itertools::Itertools;
use rust_decimal::Decimal;

use super::filter::{Condition, Filter, GroupKey, NULL_KEY, Predicate};
use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::model::dimension::Collation;
use crate::types::dictionary::{Dictionary, NONE};
use crate::types::pseudonym::{has_contact_details, has_pseudonym};
use crate::types::statuses::{StatusClass, UNSHIPPED, is_unshipped};
use crate::types::text::{fold_label, format_list, normalize_nfkc, quote_text};

const ID_ADVICE: &str = "Use an id exactly as another tool returned it.";

/// Gives each stored spelling a code, from 1; `NONE` is a blank. A group's code is that of its first spelling.
pub struct LabelDictionary {
    collation: Collation,
    spellings: Dictionary,
    /// By spelling code. It is empty under `Collation::Exact`, where each spelling is its own group.
    group_codes: Vec<u32>,
    /// By group code: the spelling that is shown.
    display_codes: Vec<u32>,
    groups_by_key: HashMap<String, u32>,
}

impl LabelDictionary {
    pub fn new(collation: Collation) -> Self {
        let codes = if collation == Collation::Exact { Vec::new() } else { vec![NONE] };
        Self {
            collation,
            spellings: Dictionary::default(),
            group_codes: codes.clone(),
            display_codes: codes,
            groups_by_key: HashMap::default(),
        }
    }

    /// Returns the code of a spelling, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, spelling: Option<&[u8]>) -> u32 {
        let code = self.spellings.intern(spelling);
        if self.collation != Collation::Exact && code as usize == self.group_codes.len() {
            self.assign_group(code);
        }
        code
    }

    /// Returns the number of codes, including `NONE`.
    pub fn count_codes(&self) -> u32 {
        self.spellings.count_codes()
    }

    pub fn count_bytes(&self) -> usize {
        self.spellings.count_bytes() + self.groups_by_key.len() * 64
    }

    #[inline]
    pub fn get_group_code(&self, spelling_code: u32) -> u32 {
        self.group_codes.get(spelling_code as usize).copied().unwrap_or(spelling_code)
    }

    /// Returns the key of the group that holds a spelling.
    #[inline]
    pub fn get_group_key(&self, spelling_code: u32) -> GroupKey {
        Some(self.get_group_code(spelling_code)).filter(|&code| code != NONE).map_or(NULL_KEY, GroupKey::from)
    }

    /// Returns a spelling as it is stored.
    pub fn get_spelling(&self, code: u32) -> Option<Cow<'_, str>> {
        self.spellings.get_text(code)
    }

    /// Returns the bytes of a spelling, which are empty for `NONE`.
    pub fn get_spelling_bytes(&self, code: u32) -> &[u8] {
        self.spellings.get_bytes(code)
    }

    pub fn find_spelling(&self, spelling: &[u8]) -> Option<u32> {
        self.spellings.find_code(spelling)
    }

    /// Returns the label that a group is shown with. Among its spellings it is the longest, then the first by bytes, so
    /// that it does not depend on the order in which they were read.
    pub fn get_label(&self, key: GroupKey) -> Option<Cow<'_, str>> {
        let code = u32::try_from(key).ok()?;
        let spelling = self.get_spelling(self.display_codes.get(code as usize).copied().unwrap_or(code))?;
        Some(match self.collation {
            Collation::Exact => spelling,
            Collation::Lowercase => fold_label(&spelling).into(),
            Collation::Folded | Collation::Prefecture => spelling.trim().to_owned().into(),
        })
    }

    /// Returns each group's label, sorted.
    pub fn list_labels(&self) -> Vec<Cow<'_, str>> {
        let groups = (1..self.count_codes()).filter(|&code| self.get_group_code(code) == code);
        groups.filter_map(|code| self.get_label(code.into())).sorted_unstable().collect()
    }

    /// Orders groups by label, with null last, so that ties fall the same way however the data was read.
    pub fn compare_groups(&self, a: GroupKey, b: GroupKey) -> Ordering {
        match [a, b].map(u32::try_from) {
            [Ok(a), Ok(b)] if self.collation == Collation::Exact => {
                self.spellings.get_bytes(a).cmp(self.spellings.get_bytes(b))
            }
            [Ok(_), Ok(_)] => self.get_label(a).cmp(&self.get_label(b)),
            [a, b] => a.is_err().cmp(&b.is_err()),
        }
    }

    /// Returns, for each spelling code, whether `filter` holds. Fails if it names a value that the shop never had.
    pub fn match_labels(&self, filter: &Filter, shop: &ShopConfig) -> Result<Vec<bool>> {
        let codes = 0..self.count_codes();
        let predicate = match &filter.condition {
            Condition::OnKeys(predicate) => {
                return Ok(codes.map(|code| predicate.matches_key(self.get_group_key(code))).collect());
            }
            Condition::OnLabels(predicate) => predicate,
        };
        // Matching the stored form of a contact detail would confirm a guess at it.
        let match_each = |holds: &dyn Fn(&str) -> bool| {
            let get_shown = |code| {
                Some(fold_label(&shop.pseudonymizer.replace_contacts(&self.get_label(self.get_group_key(code))?)))
            };
            codes.clone().map(|code| get_shown(code).is_some_and(|label| holds(&label))).collect()
        };
        Ok(match predicate {
            Predicate::In(values) | Predicate::NotIn(values) => {
                let is_negated = matches!(predicate, Predicate::NotIn(_));
                let mut matches = vec![is_negated; codes.len()];
                for value in values {
                    let groups = match self.list_unshipped_statuses(value, shop) {
                        Some(groups) => groups,
                        None => self.find_group(value, filter.argument, shop)?.into_iter().collect(),
                    };
                    groups.into_iter().for_each(|group| matches[group as usize] = !is_negated);
                }
                self.group_codes.iter().enumerate().for_each(|(code, &group)| matches[code] = matches[group as usize]);
                matches
            }
            Predicate::Contains(parts) => {
                let parts = parts.iter().map(|part| fold_label(part)).collect_vec();
                match_each(&|label| parts.iter().any(|part| label.contains(part)))
            }
            Predicate::AtLeast(bound) => {
                match_each(&|label| compare_to_bound(label, bound).is_some_and(Ordering::is_ge))
            }
            Predicate::AtMost(bound) => {
                match_each(&|label| compare_to_bound(label, bound).is_some_and(Ordering::is_le))
            }
            Predicate::IsNull => codes.map(|code| self.get_group_code(code) == NONE).collect(),
            Predicate::NotNull => codes.map(|code| self.get_group_code(code) != NONE).collect(),
        })
    }

    /// Returns the group codes that `typed` stands for, if it is `unshipped`, these are statuses, and none has that name.
    pub fn list_unshipped_statuses(&self, typed: &str, shop: &ShopConfig) -> Option<Vec<u32>> {
        let is_alias = self.collation == Collation::Lowercase
            && fold_label(typed) == UNSHIPPED
            && !self.groups_by_key.contains_key(UNSHIPPED);
        let groups = self.groups_by_key.iter().filter(|(status, _)| is_unshipped(status, shop.classify_status(status)));
        is_alias.then(|| groups.map(|(_, &group)| group).collect())
    }

    /// Returns the code of the group that `typed` names, or `None` for a listed status that no order has yet.
    fn find_group(&self, typed: &str, argument: &str, shop: &ShopConfig) -> Result<Option<u32>> {
        if has_contact_details(typed) {
            let problem = format!("`{argument}`: an e-mail address or phone number cannot be looked up. {ID_ADVICE}");
            return Err(ToolError::new(ErrorCode::PersonalData, problem));
        }
        let matches_pseudonym = |&code: &u32| {
            self.get_label(code.into()).is_some_and(|label| shop.pseudonymizer.matches_pseudonym(&label, typed))
        };
        let by_pseudonym = has_pseudonym(typed).then(|| (1..self.count_codes()).find(matches_pseudonym)).flatten();
        match by_pseudonym
            .map(|code| self.get_group_code(code))
            .or_else(|| self.groups_by_key.get(&self.build_key(typed)).copied())
        {
            Some(group) => Ok(Some(group)),
            None if self.collation == Collation::Exact => self.find_id(typed, argument).map(Some),
            None if self.collation == Collation::Lowercase && self.is_unused_status(typed, shop) => Ok(None),
            None => {
                let labels = self.list_labels();
                let shown = format_list(labels.iter().map(|label| shop.pseudonymizer.replace_contacts(label)));
                Err(ToolError::from_invalid_argument(
                    argument,
                    format!("this shop has never had {}. Valid values: {shown}.", quote_text(typed)),
                ))
            }
        }
    }

    /// Finds an id exactly, else by a unique match that ignores case, width and a leading `#`.
    fn find_id(&self, typed: &str, argument: &str) -> Result<u32> {
        if let Some(code) = self.find_spelling(typed.as_bytes()) {
            return Ok(code);
        }
        let spellings = list_id_spellings(typed);
        let is_similar = |&code: &u32| {
            spellings.iter().any(|spelling| self.spellings.get_bytes(code).eq_ignore_ascii_case(spelling.as_bytes()))
        };
        let problem = match (1..self.count_codes()).filter(is_similar).at_most_one() {
            Ok(Some(code)) => return Ok(code),
            Ok(None) => "this shop has no",
            Err(_) => "several ids differ only in case or a leading # from",
        };
        Err(ToolError::new(ErrorCode::NotFound, format!("`{argument}`: {problem} {}. {ID_ADVICE}", quote_text(typed))))
    }

    /// Returns whether `status` is in a list, and no status that occurs could be the shop's own word for it.
    fn is_unused_status(&self, status: &str, shop: &ShopConfig) -> bool {
        let class = shop.classify_status(status);
        let is_distinct = |other: StatusClass| !other.is_empty() && !other.intersects(class);
        !class.is_empty() && self.groups_by_key.keys().all(|other| is_distinct(shop.classify_status(other)))
    }

    #[cold]
    fn assign_group(&mut self, code: u32) {
        let key = self.build_key(&self.get_spelling(code).unwrap_or_default());
        let group = if key.is_empty() { NONE } else { *self.groups_by_key.entry(key).or_insert(code) };
        self.group_codes.push(group);
        self.display_codes.push(code);
        let get_rank = |&code: &u32| {
            self.get_spelling(code)
                .map(|spelling| (Reverse(spelling.trim().chars().count()), spelling.trim().to_owned()))
        };
        self.display_codes[group as usize] = std::cmp::min_by_key(self.display_codes[group as usize], code, get_rank);
    }

    fn build_key(&self, label: &str) -> String {
        let folded = fold_label(label);
        // 京都 is a whole name, so a suffix counts only after two characters.
        match folded.strip_suffix(['都', '府', '県']) {
            Some(stem) if self.collation == Collation::Prefecture && stem.chars().count() >= 2 => stem.to_owned(),
            _ => folded,
        }
    }
}

/// Returns the ids that `typed` may mean, ignoring case: itself with and without a leading `#`.
pub fn list_id_spellings(typed: &str) -> [String; 2] {
    let normalized = normalize_nfkc(typed);
    let bare = normalized.strip_prefix('#').unwrap_or(&normalized);
    [bare.to_owned(), format!("#{bare}")]
}

/// Compares as numbers if `bound` is one, which no other label meets, and otherwise as text.
fn compare_to_bound(label: &str, bound: &str) -> Option<Ordering> {
    let bound = fold_label(bound);
    match bound.parse::<Decimal>() {
        Ok(bound) => Some(label.parse::<Decimal>().ok()?.cmp(&bound)),
        Err(_) => Some(label.cmp(&bound)),
    }
}
