//! What a link sends to the shard in bulk, and what comes back.

use crate::{ConsumerSlot, Envelope, Message, MessageId, Millis, QueueId, Ticket};

/// Tells the publisher which of its messages an event is about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt {
    pub channel: u16,
    pub number: u64,
    pub mandatory: bool,
}

/// How a delivery ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// Dead-letter it, or drop it.
    Rejected,
    /// Requeue it: the consumer gave it back.
    Returned,
    /// Requeue it: the consumer failed on it or went away.
    Failed,
    /// Requeue it as failed, and prefer other consumers until this one settles something.
    TimedOut,
    /// The consumer has settled a delivery that had timed out. That shows only that it is alive.
    Late,
    /// Requeue it and count no attempt: the consumer is not to blame.
    Released,
}

#[derive(Clone, Copy, Debug)]
pub struct Settle {
    pub queue: QueueId,
    pub message: MessageId,
    /// `None` for a message that was fetched.
    pub consumer: Option<ConsumerSlot>,
    pub outcome: Outcome,
}

pub(crate) struct Publish {
    pub(crate) message: Message,
    pub(crate) envelope: Envelope,
    pub(crate) receipt: Receipt,
    /// How many of `Commands::targets` are this message's.
    pub(crate) target_count: u32,
}

pub(crate) enum Command {
    Publish(Publish),
    Settle(Settle),
}

/// Commands that the shard executes in order, and records in one atomic batch.
#[derive(Default)]
pub struct Commands {
    pub(crate) list: Vec<Command>,
    pub(crate) targets: Vec<QueueId>,
    pub(crate) transactional: bool,
}

impl Commands {
    /// Commands whose messages are delivered only once all of them are committed.
    pub fn transaction() -> Self {
        Self { transactional: true, ..Self::default() }
    }

    #[inline(always)]
    pub fn publish(&mut self, message: Message, envelope: Envelope, receipt: Receipt, targets: &[QueueId]) {
        self.targets.extend(targets.iter().copied());
        self.list.push(Command::Publish(Publish {
            message,
            envelope,
            receipt,
            target_count: targets.len() as u32,
        }));
    }

    #[inline(always)]
    pub fn settle(&mut self, settle: Settle) {
        self.list.push(Command::Settle(settle));
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// About what a publish takes in memory, and what it adds to a batch.
    pub fn bytes_of(message: &Message, targets: &[QueueId]) -> usize {
        size_of::<Command>() + message.0.len() + 2 * size_of_val(targets)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StreamStart {
    First,
    Last,
    #[default]
    Next,
    Offset(u64),
    Time(Millis),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Consume {
    pub channel: u16,
    /// Zero for no limit.
    pub prefetch: u32,
    pub no_ack: bool,
    pub exclusive: bool,
    pub priority: i64,
    pub start: StreamStart,
}

/// What the queue adds to a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    None,
    EarlierAttempts(u32),
    StreamOffset,
}

#[derive(Debug)]
pub struct Delivery {
    pub id: MessageId,
    pub message: Message,
    pub redelivered: bool,
    pub(crate) note: Note,
    /// The client must not see the delivery before this is committed.
    pub gate: Ticket,
}

impl Delivery {
    /// The header that carries the queue's note.
    #[inline]
    pub fn added_header(&self) -> Option<(&'static str, i64)> {
        match self.note {
            Note::None => None,
            Note::EarlierAttempts(count) => Some(("x-delivery-count", count.into())),
            Note::StreamOffset => Some(("x-stream-offset", self.id.seq().cast_signed())),
        }
    }
}

#[derive(Debug)]
pub enum Event {
    Delivery(ConsumerSlot, Delivery),
    /// The consumer's queue was deleted.
    Cancelled(ConsumerSlot),
    /// A mandatory message reached no queue.
    Unroutable(Receipt, Message),
    /// A full queue refused the message.
    Refused(Receipt),
}
