//! How a queue behaves. Settings come from the catalog, already validated; replay never reads them.

use std::sync::Arc;

use crate::Outcome;

/// Selects defaults and what clients can observe. There is one implementation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueKind {
    #[default]
    Classic,
    Quorum,
    Stream,
    /// Holds the messages of the delayed-message exchange of the same name, and has them routed when due.
    Delay,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    DropHead,
    RejectPublish,
    RejectPublishAndDeadLetter,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeadLetter {
    pub exchange: Box<[u8]>,
    pub routing_key: Option<Box<[u8]>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub when_failed: bool,
    pub when_returned: bool,
    pub min_millis: u64,
    pub max_millis: u64,
    /// Without one, the wait grows linearly.
    pub factor: Option<f64>,
}

impl Retry {
    /// The wait after a message's `attempt`th delivery ended in `outcome`.
    pub(crate) fn wait_millis(&self, outcome: Outcome, attempt: u32) -> u64 {
        if !(if outcome == Outcome::Returned { self.when_returned } else { self.when_failed }) {
            return 0;
        }
        let scale = self.factor.map_or(attempt.into(), |factor| factor.powf(f64::from(attempt) - 1.0));
        // The cast saturates.
        ((self.min_millis as f64 * scale).ceil() as u64).min(self.max_millis)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub vhost: Arc<str>,
    pub name: Arc<str>,
    pub kind: QueueKind,
    pub auto_delete: bool,
    /// It gets copies for someone who watches, which count in no total.
    pub is_tap: bool,
    pub ttl_millis: Option<u64>,
    /// A stream's retention. Unlike a time to live, a change applies to the messages that it has.
    pub max_age_millis: Option<u64>,
    pub unused_millis: Option<u64>,
    pub max_length: Option<u64>,
    pub max_bytes: Option<u64>,
    pub overflow: Overflow,
    pub dead_letter: Option<DeadLetter>,
    pub max_priority: u8,
    pub single_active_consumer: bool,
    pub delivery_limit: Option<u32>,
    pub retry: Option<Retry>,
    pub group_header: Option<Box<[u8]>>,
    pub deduplication_millis: Option<u64>,
    pub consumer_timeout_millis: Option<u64>,
}

impl Settings {
    /// Whether it delivers only what is committed.
    pub(crate) fn is_strict(&self) -> bool {
        matches!(self.kind, QueueKind::Quorum | QueueKind::Stream)
    }

    /// Whether it takes every message, and looks into none.
    pub(crate) fn is_plain(&self) -> bool {
        self.kind == QueueKind::Classic
            && self.overflow == Overflow::DropHead
            && self.group_header.is_none()
            && self.deduplication_millis.is_none()
    }

    pub(crate) fn counts_attempts(&self) -> bool {
        self.kind == QueueKind::Quorum || self.delivery_limit.is_some() || self.retry.is_some()
    }

    /// Whether it has RabbitMQ's two quorum priorities, which share deliveries two to one.
    pub(crate) fn has_fair_priorities(&self) -> bool {
        self.kind == QueueKind::Quorum && self.max_priority == 0
    }

    pub(crate) fn has_priorities(&self) -> bool {
        self.max_priority > 0
    }

    pub(crate) fn lane(&self, priority: u8) -> u8 {
        if self.has_fair_priorities() { u8::from(priority > 4) } else { priority.min(self.max_priority) }
    }

    pub(crate) fn is_bounded(&self) -> bool {
        self.max_length.is_some() || self.max_bytes.is_some()
    }

    pub(crate) fn is_exceeded_by(&self, length: u64, bytes: u64) -> bool {
        self.max_length.is_some_and(|max| length > max) || self.max_bytes.is_some_and(|max| bytes > max)
    }
}
