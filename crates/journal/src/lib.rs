//! A journal takes batches in and says how far they are committed. It is a Raft group, today of one member,
//! and the only crate that knows openraft.

mod copy;
mod inspection;
mod journal;
mod raft;
mod recovery;
mod saved;
mod syncs;
mod writer;

pub use copy::{Frozen, is_group_file};
pub use inspection::{Flaw, Inspection, found_group};
pub use journal::{Journal, JournalError, Submitter};
pub use recovery::{Opened, Recovery};
pub use syncs::SyncTimes;
pub use writer::Writer;
