//! Names for queues, messages, links, batches and moments.

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
pub type Millis = u64;
pub const NEVER: Millis = Millis::MAX;

/// Never reissued, so that a redeclared queue inherits nothing. Durable queues are numbered apart from the
/// others, whose numbers no journal remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueueId(u64);

impl QueueId {
    pub fn new(number: u64, durable: bool) -> Self {
        Self(number << 1 | u64::from(durable))
    }

    pub fn number(self) -> u64 {
        self.0 >> 1
    }

    pub fn is_durable(self) -> bool {
        self.0 & 1 == 1
    }
}

/// A message's lane and its sequence number there. It survives restarts and compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageId(u64);

impl MessageId {
    pub(crate) fn new(lane: u8, seq: u64) -> Self {
        Self(seq << 8 | u64::from(lane))
    }

    pub(crate) fn lane(self) -> u8 {
        self.0 as u8
    }

    pub(crate) fn seq(self) -> u64 {
        self.0 >> 8
    }
}

/// One client's connection to the shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId(pub(crate) u32);

/// A consumer's number on its link. The client keeps these small, and reuses one only when its consumer is
/// cancelled and has settled everything.
pub type ConsumerSlot = u32;

/// The number of a batch since this start. The default is committed from the beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub(crate) u64);
