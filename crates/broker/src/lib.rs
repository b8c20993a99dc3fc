//! The broker as every front end sees it: a catalog of names, the routing between them, and sessions.
//!
//! Each rule (a check, a limit, the meaning of an argument) is written here once. Nothing here knows a wire
//! format or a reply code.

mod access;
mod arguments;
mod backup;
mod broker;
mod catalog;
mod change;
mod check;
mod core;
mod error;
mod keeper;
mod name;
mod pressure;
mod recovery;
mod session;

pub use access::User;
pub use backup::{Backup, BackupError, restore, verify_backup};
pub use broker::{Broker, Consensus, Options, Workers};
pub use catalog::{BindingDefinition, Destination, ExchangeDefinition, QueueDefinition};
pub use check::{Finding, Report, check};
pub use error::Error;
pub use keeper::Keeper;
pub use leveret_shard::{Delivery, Limits, Message, Millis, NEVER, Outcome, QueueCounts};
pub use name::Name;
pub use pressure::Shortage;
pub use session::{
    Admission, Barrier, ChannelMap, Fetched, MAX_BODY_BYTES, Peer, Publication, Session, Subscribe,
};
