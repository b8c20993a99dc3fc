//! What the shard tells about its queues. Nothing here counts as use of a queue.

use super::Shard;
use crate::index::State;
use crate::link::ConsumerId;
use crate::queue::Queue;
use crate::{ConsumerSlot, LinkId, Millis, QueueId, Settings, Traffic};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueCounts {
    pub ready: u64,
    pub delayed: u64,
    pub unacknowledged: u64,
    pub consumers: u64,
    /// Of the bodies.
    pub ready_bytes: u64,
    pub unacknowledged_bytes: u64,
}

impl QueueCounts {
    pub fn messages(&self) -> u64 {
        self.ready + self.unacknowledged + self.delayed
    }
}

impl std::ops::AddAssign<&Self> for QueueCounts {
    fn add_assign(&mut self, other: &Self) {
        self.ready += other.ready;
        self.delayed += other.delayed;
        self.unacknowledged += other.unacknowledged;
        self.consumers += other.consumers;
        self.ready_bytes += other.ready_bytes;
        self.unacknowledged_bytes += other.unacknowledged_bytes;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct QueueState {
    pub counts: QueueCounts,
    pub traffic: Traffic,
    /// When the oldest message that is not delayed arrived.
    pub oldest: Option<Millis>,
}

fn counts(queue: &Queue) -> QueueCounts {
    let counts = queue.counts();
    QueueCounts {
        ready: counts.queued(),
        delayed: queue.delayed(),
        unacknowledged: counts[State::Held],
        consumers: queue.consumers.len() as u64,
        ready_bytes: counts.queued_bytes(),
        unacknowledged_bytes: counts.held_bytes(),
    }
}

fn state(queue: &Queue) -> QueueState {
    let traffic = queue.traffic.as_deref().copied().unwrap_or_default();
    QueueState { counts: counts(queue), traffic, oldest: queue.oldest() }
}

impl Shard {
    pub fn counts(&self, id: QueueId) -> QueueCounts {
        self.queues.get(&id).map_or_else(QueueCounts::default, |queue| counts(queue))
    }

    pub fn state(&self, id: QueueId) -> QueueState {
        self.queues.get(&id).map_or_else(QueueState::default, |queue| state(queue))
    }

    /// Leaves out the queues whose state is the default, as far as that is quick to see.
    pub fn states(&self) -> impl Iterator<Item = (QueueId, &Settings, QueueState)> {
        let used = self.queues.values().filter(|queue| !queue.is_blank() || queue.consumers.len() > 0);
        used.map(|queue| (queue.id, &*queue.settings, state(queue)))
    }

    /// What belongs to no queue, or to one that was deleted.
    pub fn retired_traffic(&self) -> Traffic {
        self.retired
    }

    /// Whether a consumer may get messages, which in a queue with a single active consumer only one does.
    pub fn is_active(&self, id: QueueId, link: LinkId, slot: ConsumerSlot) -> bool {
        self.queues.get(&id).is_some_and(|queue| {
            !queue.settings.single_active_consumer
                || queue.consumers.active() == Some(ConsumerId { link, slot })
        })
    }
}
