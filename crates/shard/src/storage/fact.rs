//! The facts that a batch holds, in postcard's encoding. Variants and fields may only be added at the end.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::death::Reason;
use crate::index::TimerKey;
use crate::{MessageId, Millis, QueueId};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Fact {
    /// A record of this length follows. It is the message that the next facts enqueue or delay.
    Message {
        len: u32,
    },
    Enqueued {
        queue: QueueId,
        id: MessageId,
        expires: Option<Millis>,
        time: Millis,
        group: u64,
    },
    /// Held back until it is due and the queue has room. Its time to live starts then.
    Delayed {
        queue: QueueId,
        timer: TimerKey,
        lane: u8,
        ttl: Option<u64>,
        group: u64,
    },
    /// A delayed message entered its lane.
    Admitted {
        queue: QueueId,
        timer: TimerKey,
        seq: u64,
        now: Millis,
    },
    /// A delayed message left for an exchange.
    Forwarded {
        queue: QueueId,
        timer: TimerKey,
    },
    /// Every delayed message was purged.
    TimersCleared {
        queue: QueueId,
    },
    /// Whatever the lane still held of `count` sequence numbers, starting at `from`.
    Removed {
        queue: QueueId,
        from: MessageId,
        count: u64,
    },
    /// The lane's messages before this one may have been delivered.
    Marked {
        queue: QueueId,
        below: MessageId,
    },
    Attempted {
        queue: QueueId,
        id: MessageId,
        attempts: u32,
        retry_at: Millis,
    },
    Seen {
        queue: QueueId,
        fingerprint: [u8; 16],
        until: Millis,
    },
    /// The message is to be dead-lettered once the journal has room for it.
    Doomed {
        queue: QueueId,
        id: MessageId,
        reason: Reason,
    },
    /// The delayed messages that are due before this may have been delivered.
    TimersMarked {
        queue: QueueId,
        below: Millis,
    },
    /// The lane's messages from this one on arrived no earlier.
    Aged {
        queue: QueueId,
        from: MessageId,
        time: Millis,
    },
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    /// These are varints of a few bytes, for which a call to `memcpy` costs more than the loop.
    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        bytes.iter().for_each(|&byte| self.0.push(byte));
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn put(out: &mut Vec<u8>, value: &impl Serialize) {
    postcard::serialize_with_flavor(value, Append(out)).expect("plain data serialises");
}

#[inline]
pub(crate) fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}
