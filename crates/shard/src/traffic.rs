//! Counts of what happens to messages, since the start.

use std::ops::{AddAssign, Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    Published,
    /// To a consumer that acknowledges, and to one that does not.
    Delivered,
    DeliveredNoAck,
    Fetched,
    FetchedNoAck,
    FetchedNothing,
    Redelivered,
    Acknowledged,
    Confirmed,
    /// Unroutable, and returned or not.
    Returned,
    Unroutable,
    /// Refused by a full queue.
    Refused,
    /// Dead-lettered, for each of the reasons.
    LetteredRejected,
    LetteredExpired,
    LetteredOverflow,
    LetteredDeliveryLimit,
    /// Discarded by a queue that has no dead-letter exchange, for the same.
    DroppedRejected,
    DroppedExpired,
    DroppedOverflow,
    DroppedDeliveryLimit,
    /// A dead letter or a delayed message that its exchange had no queue for.
    DroppedUnroutable,
    DroppedDuplicate,
}

impl Tally {
    pub const COUNT: usize = Self::DroppedDuplicate as usize + 1;
    pub const DEAD_LETTERED: [Self; 4] =
        [Self::LetteredRejected, Self::LetteredExpired, Self::LetteredOverflow, Self::LetteredDeliveryLimit];

    #[inline(always)]
    pub fn delivered(no_ack: bool) -> Self {
        if no_ack { Self::DeliveredNoAck } else { Self::Delivered }
    }

    pub fn fetched(no_ack: bool) -> Self {
        if no_ack { Self::FetchedNoAck } else { Self::Fetched }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic(pub [u64; Tally::COUNT]);

impl Index<Tally> for Traffic {
    type Output = u64;

    #[inline(always)]
    fn index(&self, tally: Tally) -> &u64 {
        &self.0[tally as usize]
    }
}

impl IndexMut<Tally> for Traffic {
    #[inline(always)]
    fn index_mut(&mut self, tally: Tally) -> &mut u64 {
        &mut self.0[tally as usize]
    }
}

impl AddAssign<&Self> for Traffic {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours += theirs);
    }
}
