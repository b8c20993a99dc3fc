//! Verifies all that a replayed shard refers to, and copies what is intact.

use std::collections::BTreeMap;
use std::sync::Arc;

use leveret_log::{Damage, LogError, Store};

use super::Shard;
use crate::queue::Queue;
use crate::storage::{Fact, Sieve, Storage, take};
use crate::{Loss, QueueId};

pub struct Salvage<'a> {
    /// Without one, all is verified and nothing is copied.
    pub target: Option<Arc<Store>>,
    /// Whether facts were lost, so that any message may have been delivered.
    pub flag_all: bool,
    /// Replays all that is left of the journal into an empty shard. Called only if an index page is damaged.
    pub replay_history: &'a dyn Fn() -> Result<Shard, LogError>,
    pub report: &'a mut dyn FnMut(QueueId, Damage, Loss),
}

pub struct Sifted {
    /// The intact messages of each queue.
    pub messages: BTreeMap<QueueId, u64>,
    /// If there was a target: a checkpoint's state that refers to it alone. The target is synced.
    pub state: Option<Vec<u8>>,
}

/// What the journal says without the checkpoint.
pub(crate) struct History<'a> {
    replay: &'a dyn Fn() -> Result<Shard, LogError>,
    shard: Option<Shard>,
}

impl History<'_> {
    pub(crate) fn ask<T>(
        &mut self,
        id: QueueId,
        question: impl FnOnce(&mut Queue, &mut Storage) -> T,
    ) -> Result<T, LogError> {
        let shard = match &mut self.shard {
            Some(shard) => shard,
            none => none.insert((self.replay)()?),
        };
        let (queue, storage) = shard.recovering(id);
        let answer = question(queue, storage);
        shard.limit_cache();
        Ok(answer)
    }
}

impl Shard {
    /// Follows `replay`, in place of `lead`.
    pub fn sift(mut self, salvage: Salvage<'_>) -> Result<Sifted, LogError> {
        let Salvage { target, flag_all, replay_history, report } = salvage;
        let mut target = target.map(|store| Storage::new(store, self.cx.storage.limits));
        let mut history = History { replay: replay_history, shard: None };
        let mut messages = BTreeMap::new();
        for (id, queue) in self.queues.iter_mut().collect::<BTreeMap<_, _>>() {
            let report = &mut |damage, loss| report(*id, damage, loss);
            let mut sieve = Sieve { source: &mut self.cx.storage, target, flag_all, kept: 0, report };
            queue.sift(&mut sieve, &mut history)?;
            messages.insert(*id, sieve.kept);
            target = sieve.target;
        }
        let Some(target) = target else { return Ok(Sifted { messages, state: None }) };
        self.cx.storage = target;
        let state = Some(self.checkpoint().state);
        self.cx.storage.store.flush()?;
        self.cx.storage.store.sync()?;
        Ok(Sifted { messages, state })
    }
}

/// What a damaged batch seems to have done to a queue.
#[derive(Clone, Copy, Default)]
pub struct Guess {
    pub added: u64,
    pub removed: u64,
}

/// Reads a batch that fails its checksum as far as it decodes. The result is for people, and nothing may rely on it.
pub fn guess_batch(mut bytes: &[u8]) -> BTreeMap<QueueId, Guess> {
    let mut guesses = BTreeMap::<_, Guess>::new();
    while let Some(fact) = take(&mut bytes) {
        match fact {
            Fact::Message { len } => bytes = bytes.get(len as usize..).unwrap_or_default(),
            Fact::Enqueued { queue, .. } | Fact::Delayed { queue, .. } => {
                guesses.entry(queue).or_default().added += 1
            }
            Fact::Forwarded { queue, .. } => guesses.entry(queue).or_default().removed += 1,
            Fact::Removed { queue, count, .. } => {
                guesses.entry(queue).or_default().removed += count.min(u32::MAX.into());
            }
            _ => {}
        }
    }
    guesses
}
