//! Tells a table's buyers apart. Among millions that is bound by memory latency, so it runs on a second thread.

use std::borrow::Cow;
use std::sync::mpsc::{SyncSender, sync_channel};

use crate::types::dictionary::{Dictionary, NONE, StringArena};
use crate::types::text::fold_label;

const MENTIONS_PER_CHUNK: usize = 1024;
const MAX_QUEUED_CHUNKS: usize = 64;
/// The member id, and the name, e-mail address and phone number.
const TEXTS_PER_MENTION: u32 = 4;

/// What identifies a buyer. The value is the first byte of the identity's key.
#[derive(Clone, Copy, PartialEq)]
pub enum IdentityKind {
    /// An id in one store, which may be shown.
    Member = 0,
    /// A name, or an id that may be a contact detail, in one store.
    PrivateMember = 1,
    /// An e-mail address, which is the same person in every store.
    Email = 2,
}

/// The buyer of one order.
#[derive(Clone, Copy)]
pub struct BuyerMention(u32);

/// The distinct identities of a table's buyers, each with a code from 1.
#[derive(Default)]
pub struct Buyers {
    /// By mention: the codes of its member id and its e-mail address, of which one may be `NONE`.
    pub links: Vec<[u32; 2]>,
    identities: Dictionary,
    /// The name, e-mail address and phone number of each identity, as first mentioned.
    details: StringArena,
}

/// Sends mentions to the thread that indexes them.
pub struct BuyerCollector {
    chunk: MentionChunk,
    mention_count: u32,
    sender: SyncSender<MentionChunk>,
}

#[derive(Default)]
struct MentionChunk {
    member_kinds: Vec<IdentityKind>,
    texts: StringArena,
}

impl Buyers {
    /// Returns the result of `parse`, and the buyers that it mentioned.
    pub fn collect_during<T>(parse: impl FnOnce(&mut BuyerCollector) -> T) -> (T, Self) {
        let (sender, chunks) = sync_channel(MAX_QUEUED_CHUNKS);
        let mut buyers = Self::default();
        let result = std::thread::scope(|scope| {
            scope.spawn(|| chunks.into_iter().for_each(|chunk| buyers.add_chunk(&chunk)));
            let mut collector = BuyerCollector { chunk: MentionChunk::default(), mention_count: 0, sender };
            let result = parse(&mut collector);
            collector.send_chunk();
            result
        });
        (result, buyers)
    }

    /// Returns the number of codes, including `NONE`.
    pub fn count_codes(&self) -> u32 {
        self.identities.count_codes()
    }

    /// Returns the code of the mention's member id, or else of its e-mail address.
    pub fn get_code(&self, mention: BuyerMention) -> u32 {
        let [member, email] = self.links[mention.0 as usize];
        if member == NONE { email } else { member }
    }

    /// Returns a key by which identities sort by kind and then by text.
    pub fn get_sort_key(&self, code: u32) -> &[u8] {
        self.identities.get_bytes(code)
    }

    pub fn get_identity(&self, code: u32) -> (IdentityKind, Cow<'_, str>) {
        let (kind, text) = self.identities.get_bytes(code).split_at(1);
        (
            [IdentityKind::Member, IdentityKind::PrivateMember, IdentityKind::Email][usize::from(kind[0])],
            String::from_utf8_lossy(text),
        )
    }

    /// Returns the name, e-mail address and phone number that came with an identity.
    pub fn get_details(&self, code: u32) -> [Option<Cow<'_, str>>; 3] {
        [0, 1, 2].map(|index| Some(self.details.get_text((code - 1) * 3 + index)).filter(|text| !text.is_empty()))
    }

    fn add_chunk(&mut self, chunk: &MentionChunk) {
        let mut key = Vec::new();
        for (start, &member_kind) in (0..).step_by(TEXTS_PER_MENTION as usize).zip(&chunk.member_kinds) {
            let email =
                Some(chunk.texts.get_text(start + 2)).filter(|email| email.contains(['@', '＠'])).unwrap_or_default();
            let link =
                [(member_kind, chunk.texts.get_text(start)), (IdentityKind::Email, email)].map(|(kind, text)| {
                    let (text, next_code) = (
                        if kind == IdentityKind::Member { text } else { fold_label(&text).into() },
                        self.count_codes(),
                    );
                    key.clear();
                    key.extend([kind as u8].iter().chain(text.as_bytes()));
                    let code = self.identities.intern((!text.is_empty()).then_some(&key));
                    if code == next_code {
                        (start + 1..start + TEXTS_PER_MENTION)
                            .for_each(|index| _ = self.details.push(chunk.texts.get_bytes(index)));
                    }
                    code
                });
            self.links.push(link);
        }
    }
}

impl BuyerCollector {
    /// `details` are the name, e-mail address and phone number. Either `member` or the address must be given.
    pub fn add_mention(&mut self, member_kind: IdentityKind, member: &str, details: [&str; 3]) -> BuyerMention {
        self.chunk.member_kinds.push(member_kind);
        [member].iter().chain(&details).for_each(|text| _ = self.chunk.texts.push(text.as_bytes()));
        if self.chunk.member_kinds.len() == MENTIONS_PER_CHUNK {
            self.send_chunk();
        }
        self.mention_count += 1;
        BuyerMention(self.mention_count - 1)
    }

    /// Sending fails only if the other thread has panicked, which its scope propagates.
    fn send_chunk(&mut self) {
        _ = self.sender.send(std::mem::take(&mut self.chunk));
    }
}
