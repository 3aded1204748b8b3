//! The two changes that can be made to a shop's data, and their undoing.
//!
//! A change is put on record, made in one transaction, and saved for undoing before that transaction commits.

mod consent;
mod constraints;
mod foreign_keys;
mod image;
mod imported_ids;
mod intent;
mod plan;
mod restore;
mod service;
mod undo;
mod writer;

pub use self::consent::{Answer, ConfirmationChannel};
pub use self::intent::Intent;
pub use self::plan::RestorePlan;
pub use self::restore::{ListedRecord, RecordSelector, RecordState, Restored};
pub use self::service::{MutationContext, MutationService};
