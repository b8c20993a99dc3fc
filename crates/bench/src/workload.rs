//! What a workload is, as plain data.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::report::Target;

/// Producers pause at this many outstanding deliveries, or bytes, so that any broker drains in bounded
/// time. It is 20 ms of work at five million messages a second.
const IN_FLIGHT_DELIVERIES: u64 = 100_000;
const IN_FLIGHT_BYTES: u64 = 256 << 20;

/// Bounds the memory of the loss and order check, and keeps lane numbers within a stamp.
const MAX_TRACKS: u64 = 1 << 22;

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    pub(crate) kind: Kind,
    pub(crate) targets: Vec<Target>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Producers and consumers run together for a timed window.
    Steady(Flow),
    /// Producers finish before consumers start.
    Backlog {
        flow: Flow,
        messages: u64,
        part: BacklogPart,
    },
    Connections {
        count: u32,
    },
    Declare {
        queues: u32,
    },
    Churn,
}

impl Kind {
    /// Whether the rate is given, which leaves latency as the thing measured.
    pub(crate) fn is_paced(&self) -> bool {
        matches!(self, Self::Steady(Flow { rate: Some(_), .. }))
    }

    /// Whether it is about memory, which a second round would inherit from the first.
    pub(crate) fn runs_once(&self) -> bool {
        match self {
            Self::Backlog { flow, .. } => flow.queue_kind != QueueKind::Stream,
            Self::Connections { .. } | Self::Declare { .. } => true,
            Self::Steady(_) | Self::Churn => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BacklogPart {
    Both,
    /// Leaves the backlog on the broker, for `Drain`.
    Fill,
    Drain,
    /// Fills with messages that are not due, and checks that a consumer gets none.
    Hold,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timing {
    pub(crate) warmup: Duration,
    pub(crate) window: Duration,
}

/// Messages on their way from producers through queues to consumers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flow {
    pub(crate) body_bytes: u32,
    pub(crate) headers: u16,
    pub(crate) mark: Option<Mark>,
    pub(crate) persistent: bool,
    pub(crate) durable: bool,
    pub(crate) producers: u32,
    pub(crate) consumers: u32,
    pub(crate) queues: u32,
    pub(crate) queue_kind: QueueKind,
    pub(crate) routing: Routing,
    pub(crate) assurance: Assurance,
    pub(crate) acknowledge: Acknowledge,
    /// Consumers requeue one message in this many, the first time that they get it.
    pub(crate) reject_every: Option<u32>,
    /// Publishes a second, over all producers.
    pub(crate) rate: Option<u32>,
    pub(crate) in_flight: Option<u32>,
}

/// A header whose value differs from message to message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    /// One of this many keys, at random.
    Key { keys: u32 },
    /// A value that never repeats.
    Identity,
    /// `x-deliver-after`.
    DeliverAfter(Delay),
    /// `x-deliver-at`, which needs the broker's clock to agree with ours.
    DeliverAt(Delay),
}

/// The bounds of a random delay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Delay {
    pub(crate) min_milliseconds: u64,
    pub(crate) max_milliseconds: u64,
}

impl Delay {
    /// From an hour to 30 days: no run sees such a message come due.
    pub(crate) const FAR: Self = Self { min_milliseconds: 3_600_000, max_milliseconds: 30 * 86_400_000 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum QueueKind {
    Plain,
    Priority {
        levels: u8,
    },
    Quorum,
    /// Messages reach each queue by expiring from another one in front of it.
    BehindTtl {
        milliseconds: u32,
    },
    /// Consumers read it from the first message.
    Stream,
    /// Delivers the messages of each `Mark::Key` one at a time.
    Keyed,
    /// Remembers each `Mark::Identity` this long.
    Deduplicating {
        milliseconds: u32,
    },
    /// Holds a requeued message back this long the first time.
    Retrying {
        milliseconds: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Routing {
    /// The default exchange, to each queue in turn.
    Direct,
    Fanout,
    /// As many routing keys as bindings, each matching one of them.
    Topic {
        bindings: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Assurance {
    None,
    Confirms {
        window: u32,
    },
    /// The producer waits for each commit.
    Transactions {
        messages: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Acknowledge {
    Auto,
    /// One ack frame for each message, never `multiple`.
    Each {
        prefetch: u16,
    },
}

impl Flow {
    pub(crate) fn priorities(&self) -> u32 {
        if let QueueKind::Priority { levels } = self.queue_kind { levels.into() } else { 1 }
    }

    /// One for each producer, queue and priority: the units within which AMQP keeps order.
    pub(crate) fn lanes(&self) -> u32 {
        self.queues * self.producers * self.priorities()
    }

    pub(crate) fn is_delayed(&self) -> bool {
        matches!(self.mark, Some(Mark::DeliverAfter(_) | Mark::DeliverAt(_)))
    }

    /// Deliveries for each publish.
    pub(crate) fn copies(&self) -> u64 {
        if self.routing == Routing::Fanout { self.queues.into() } else { 1 }
    }

    /// How many deliveries may be outstanding. At least one publish always fits.
    pub(crate) fn in_flight_limit(&self) -> u64 {
        let standard = IN_FLIGHT_DELIVERIES.min(IN_FLIGHT_BYTES / u64::from(self.body_bytes));
        self.in_flight.map_or(standard, u64::from).max(self.copies())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let tracks =
            u64::from(self.queues.max(self.consumers)) * u64::from(self.producers * self.priorities());
        ensure!(
            tracks <= MAX_TRACKS,
            "too many pairs of a producer and a queue or consumer to check their order"
        );
        ensure!(
            self.acknowledge != Acknowledge::Auto
                || (self.reject_every.is_none() && self.queue_kind != QueueKind::Keyed),
            "rejecting and ordering by key need acknowledgements, so --prefetch cannot be 0"
        );
        ensure!(
            self.queue_kind != QueueKind::Stream || self.consumers <= self.queues,
            "every consumer of a stream gets every message, so give each its own with --queues"
        );
        Ok(())
    }
}
