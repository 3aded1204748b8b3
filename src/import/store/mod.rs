//! The imported database: the four base tables, and beside them every version of every order.

mod bulk;
mod channels;
mod customer_journal;
mod customers;
mod database;
mod history;
mod merge;
mod orders;
mod products;
mod removal;
mod surplus;
mod versions;

pub use self::channels::{ChannelRequest, resolve_store};
pub use self::database::{Database, OpenMode};
pub use self::history::{ImportSource, list_imports};
pub use self::merge::{BadOrderPolicy, MergeOutcome, MergeRequest, merge_export};
pub use self::products::{list_known_products, store_product_master};
pub use self::removal::{delete_unused_rows, remove_import, undo_last_run};
