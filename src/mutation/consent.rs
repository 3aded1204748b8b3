//! Getting a yes for one deletion of one order, as it was shown.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::image::Fingerprint;
use crate::backend::RunMode;
use crate::config::MutationConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::platform;

/// Puts a question to the person, and says whether they agreed within the time given.
type Ask = Box<dyn Fn(&str, Duration) -> bool + Send>;

/// How a call can reach the person behind it.
#[derive(Default)]
pub enum ConfirmationChannel {
    #[default]
    Nobody,
    /// While the call waits.
    Now(Ask),
    /// The call ends with a question, and is made again with the answer.
    Later(Option<Answer>),
}

pub struct Answer {
    /// Given out with the question.
    pub token: String,
    pub agreed: bool,
}

/// A yes. It cannot be copied, and deleting uses it up.
#[must_use]
pub struct Confirmed(Fingerprint);

pub struct Consent {
    /// A ticket is an empty file, so that it outlives a command and only one taker can remove it.
    tickets: PathBuf,
    rules: MutationConfig,
    run_mode: RunMode,
    session: OnceLock<String>,
    /// A waiting question holds a thread, so there is one at a time.
    asking: Mutex<()>,
}

/// The token of the ticket that a preview leaves. Those of questions are never empty.
const PREVIEWED: &str = "";

impl Confirmed {
    pub fn covers(self, order: &Fingerprint) -> Result<()> {
        if self.0 == *order {
            Ok(())
        } else {
            Err(not_confirmed("The order has changed since it was shown. Preview it again."))
        }
    }
}

impl Consent {
    pub fn new(home: &Path, rules: MutationConfig, run_mode: RunMode) -> Self {
        Self { tickets: home.join("approvals"), rules, run_mode, session: OnceLock::new(), asking: Mutex::default() }
    }

    pub fn preview(&self, order: Fingerprint, preview: &str) -> ToolError {
        let next = "Show this to the user. If they agree, call again with confirm: true (the JSON boolean).";
        self.issue(&order, PREVIEWED).err().unwrap_or_else(|| {
            ToolError::from_masked(
                ErrorCode::ConfirmationRequired,
                format!("Nothing was deleted. This would delete {preview}. {next}"),
            )
        })
    }

    pub fn obtain(&self, order: Fingerprint, preview: &str, asker: &ConfirmationChannel) -> Result<Confirmed> {
        const NO_YES: &str = "The user did not agree. Do not try again unless they ask.";
        let question = format!("Delete {preview}?");
        let (is_confirmed, otherwise) = match asker {
            ConfirmationChannel::Nobody if self.rules.require_human => {
                (false, "This shop requires a person's own consent, and this client cannot ask for it.")
            }
            ConfirmationChannel::Nobody => (
                self.redeem(&order, PREVIEWED),
                "This order has not just been previewed as it now is. Call without confirm, and show the user the preview.",
            ),
            ConfirmationChannel::Now(ask) => match self.asking.try_lock() {
                Some(_turn) => {
                    let (asked, allowed) = (Instant::now(), self.rules.consent_seconds);
                    (ask(&question, allowed) && asked.elapsed() <= allowed, NO_YES)
                }
                None => (false, "Another deletion is waiting for the user's answer. Delete one order at a time."),
            },
            ConfirmationChannel::Later(None) => {
                let token = random_token()?;
                self.issue(&order, &token)?;
                return Err(ToolError::from_confirmation_prompt(question, token));
            }
            ConfirmationChannel::Later(Some(Answer { token, agreed })) => match token != PREVIEWED
                && self.redeem(&order, token)
            {
                true => (*agreed, NO_YES),
                false => (false, "The approval is unknown, used or expired, or the order has changed. Start again."),
            },
        };
        if is_confirmed { Ok(Confirmed(order)) } else { Err(not_confirmed(otherwise)) }
    }

    fn issue(&self, order: &Fingerprint, token: &str) -> Result<()> {
        let ticket = self.ticket(order, token)?;
        let write = || -> io::Result<()> {
            platform::create_private_dir(&self.tickets)?;
            for old in fs::read_dir(&self.tickets)?.flatten().map(|entry| entry.path()) {
                if old == ticket || !is_younger(&old, MutationConfig::MAX_CONSENT_TTL) {
                    let _ = fs::remove_file(old);
                }
            }
            platform::build_private_file_options().create(true).append(true).open(&ticket).map(drop)
        };
        write().map_err(super::undo::cannot_write)
    }

    fn redeem(&self, order: &Fingerprint, token: &str) -> bool {
        self.ticket(order, token).is_ok_and(|ticket| {
            let is_fresh = is_younger(&ticket, self.rules.consent_seconds);
            fs::remove_file(ticket).is_ok() && is_fresh
        })
    }

    /// What one server was shown is no consent in another. Commands share theirs.
    fn ticket(&self, order: &Fingerprint, token: &str) -> Result<PathBuf> {
        let fresh = if self.run_mode == RunMode::Session { random_token()? } else { String::new() };
        let holder = self.session.get_or_init(|| fresh);
        Ok(self.tickets.join(hex::encode(Sha256::digest(format!("{holder}/{order}/{token}")))))
    }
}

fn is_younger(file: &Path, age: Duration) -> bool {
    // A file's time can be a clock tick ahead of the system's.
    let elapsed = |time: std::time::SystemTime| time.elapsed().unwrap_or_else(|ahead| ahead.duration());
    file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| elapsed(time) <= age)
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|_| ToolError::new_internal())?;
    Ok(hex::encode(bytes))
}

fn not_confirmed(reason: &str) -> ToolError {
    ToolError::new(ErrorCode::NotConfirmed, format!("Nothing was deleted. {reason}"))
}
