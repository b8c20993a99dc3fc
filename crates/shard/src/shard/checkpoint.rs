//! A checkpoint lists each durable queue's index pages. Pages that have not changed are not written again.

use std::sync::Arc;

use leveret_log::{FileKind, Position, Store, Usage};

use super::{Shard, Watch};
use crate::queue::{Context, Queue};
use crate::storage::{Storage, put, take};
use crate::{IdMap, Limits, QueueId, Settings};

/// It may be published once `position` is committed and the store is synced.
pub struct Checkpoint {
    pub position: Position,
    pub state: Vec<u8>,
    pub usage: Usage,
}

/// A checkpoint that was read back.
#[derive(Default)]
pub struct Restored {
    pub last_pack: u64,
    queues: IdMap<QueueId, Box<Queue>>,
    unset: Arc<Settings>,
}

impl Restored {
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut restored = Self { last_pack: take(&mut bytes)?, ..Self::default() };
        while !bytes.is_empty() {
            let id = take(&mut bytes)?;
            restored.queues.insert(id, Box::new(Queue::restore(id, restored.unset.clone(), &mut bytes)?));
        }
        Some(restored)
    }
}

impl Shard {
    /// `replay` and then `lead` must follow.
    pub fn restore(Restored { mut queues, unset, .. }: Restored, store: Arc<Store>, limits: Limits) -> Self {
        let storage = Storage::new(store, limits);
        queues.values_mut().filter_map(|queue| queue.seen.as_mut()).for_each(|seen| seen.load(&storage));
        let (links, departures, abandoned, targets, retired) = Default::default();
        let cx = Context { now: 0, storage, links, departures, departing_bytes: 0 };
        Self { queues, cx, watch: Watch::default(), unset, abandoned, consumer_count: 0, targets, retired }
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        let storage = &mut self.cx.storage;
        let position = storage.journal.cut();
        let mut usage = Usage::new(&storage.store, position);
        storage.bodies.forget_spills();
        let mut queues = Vec::new();
        for (id, queue) in &mut self.queues {
            let start = queues.len();
            put(&mut queues, id);
            queue.save(&mut queues, &mut usage, storage);
            if !id.is_durable() {
                queues.truncate(start);
            }
        }
        let mut last_pack = Vec::new();
        put(&mut last_pack, &storage.store.head(FileKind::Pack).0.number());
        queues.splice(..0, last_pack);
        Checkpoint { position, state: queues, usage }
    }

    /// Moves the journal on to a new segment, so that the current one can be collected.
    pub fn roll_segment(&mut self) {
        self.cx.storage.journal.roll();
    }
}
