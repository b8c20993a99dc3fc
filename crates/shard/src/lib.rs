//! The state machines of many queues that share one journal.
//!
//! A shard takes commands and the time, and gives back events and batches of facts. It has no socket, thread
//! or clock, knows exchanges only through [`Routes`], and reaches the disk only through the log's `Store`.

mod command;
mod death;
mod envelope;
mod ids;
mod index;
mod link;
mod message;
mod queue;
mod settings;
mod shard;
mod storage;
mod traffic;

pub use command::{Commands, Consume, Delivery, Event, Outcome, Receipt, Settle, StreamStart};
pub use envelope::{Envelope, InvalidMessage, MAX_TTL_MILLIS, fingerprint};
pub use ids::{ConsumerSlot, LinkId, MessageId, Millis, NEVER, QueueId, Ticket};
pub use message::{Draft, Message};
pub use settings::{DeadLetter, Overflow, QueueKind, Retry, Settings};
pub use shard::{
    Checkpoint, Compaction, ExclusiveUse, Executed, QueueCounts, QueueState, Restored, Routes, Shard,
};
pub use shard::{Guess, Salvage, Sifted, guess_batch};
pub use storage::{Limits, Loss};
pub use traffic::{Tally, Traffic};

/// For keys that we choose. Its order is the same in every run, so a seed replays a simulation exactly.
type IdMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
