//! Keeps the cache within its budget, and moves the survivors out of files that are mostly dead.

use leveret_log::FileId;

use super::Shard;
use crate::QueueId;
use crate::index::Eviction;
use crate::storage::Victims;

/// A compaction in progress. It goes queue by queue, so that each queue's messages end up together.
pub struct Compaction {
    victims: Victims,
    queues: Vec<QueueId>,
}

impl Shard {
    /// Whatever their backlogs, a queue that is being filled needs a part of a page, and a consumer needs a whole
    /// one and some read-ahead. With less, each message would cost a page's writing and reading.
    fn cache_budget(&self) -> usize {
        const MAX_QUEUES: usize = 32_768;
        const MAX_CONSUMERS: usize = 2048;
        let (limits, queues) = (self.cx.storage.limits, self.watch.warm.len());
        let consumers = self.consumer_count.min(queues).min(MAX_CONSUMERS);
        limits.cache_bytes + limits.page_entries * (20 * queues.min(MAX_QUEUES) + 160 * consumers)
    }

    pub(super) fn limit_cache(&mut self) {
        let budget = self.cache_budget();
        let share = budget / 4 / self.consumer_count.min(self.watch.warm.len()).max(1);
        self.cx.storage.read_ahead_bytes = share.min(256 << 10) as u32;
        self.fit_cache(budget);
    }

    fn fit_cache(&mut self, budget: usize) {
        if self.cx.storage.cached_bytes() > budget {
            for level in [Eviction::Cold, Eviction::Bodies, Eviction::Everything] {
                if self.cx.storage.cached_bytes() > budget / 2 {
                    self.evict(level);
                }
            }
        }
    }

    pub(super) fn evict(&mut self, level: Eviction) {
        self.watch.warm.retain(|id| {
            self.queues.get_mut(id).is_some_and(|queue| {
                queue.warm = queue.evict(level, &mut self.cx.storage);
                queue.warm
            })
        });
    }

    /// Gives back the memory that idle queues keep for their next message. If nothing has been written for a while, the
    /// allowances for busy queues go too.
    pub fn trim(&mut self, is_idle: bool) {
        self.evict(Eviction::Trim);
        if is_idle {
            self.fit_cache(self.cx.storage.limits.cache_bytes);
        }
        self.cx.storage.bodies.trim();
        self.cx.departures.shrink_to_fit();
        self.queues.shrink_to(2 * self.queues.len());
    }

    pub fn start_compaction(&self, victims: impl IntoIterator<Item = FileId>) -> Compaction {
        Compaction { victims: victims.into_iter().collect(), queues: self.queue_ids() }
    }

    /// Moves a bounded amount, and says whether there is more. This records no fact: the next checkpoint has the
    /// new places, and the old files stay until it is durable.
    pub fn compact(&mut self, compaction: &mut Compaction) -> bool {
        let mut budget = self.cx.storage.limits.cache_bytes / 16;
        while let Some(id) = compaction.queues.last() {
            if let Some(queue) = self.queues.get_mut(id) {
                queue.compact(&compaction.victims, &mut budget, &mut self.cx.storage);
            }
            if budget == 0 {
                return true;
            }
            compaction.queues.pop();
        }
        false
    }
}
