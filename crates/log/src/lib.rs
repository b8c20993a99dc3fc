//! Everything that touches the disk: the journal's segments, the packs that hold what was paged out, and
//! the small files that are replaced whole. It knows bytes and places, never queues or Raft.

pub mod archive;
mod batch;
mod collector;
pub mod disk;
pub mod document;
mod error;
mod holds;
mod place;
mod reserve;
mod segment;
mod staging;
mod store;

pub use batch::{Batch, BatchBuilder};
pub use collector::{Collector, Usage};
pub use error::{Damage, LogError};
pub use holds::{Hold, Holds, Revoked};
pub use place::{FileId, FileKind, Place, Position};
pub use reserve::Reserve;
pub use segment::{Ending, Found, Record, SegmentWriter, Spares, Stamp, recover, recover_salt, scan};
pub use staging::Staging;
pub use store::Store;

/// The version of every file that this build writes. A file of a later version is refused.
pub const FORMAT_VERSION: u32 = 1;
