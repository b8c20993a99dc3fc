//! Applies committed facts over a checkpoint. It reads no clock and no settings, and knows no consumers.

use leveret_log::{BatchBuilder, LogError, Place, Record};

use super::Shard;
use crate::index::{Entry, Mark};
use crate::queue::Queue;
use crate::storage::{Fact, Storage, Stored, take};
use crate::{Message, NEVER, QueueId};

impl Shard {
    pub fn replay(&mut self, record: &Record) -> Result<(), LogError> {
        let mut rest = &record.payload[..];
        let mut message = Entry::default();
        while !rest.is_empty() {
            let undecodable = || self.cx.storage.store.damaged(record.place, "a batch cannot be decoded");
            match take(&mut rest).ok_or_else(undecodable)? {
                Fact::Message { len } => {
                    let place = Place { offset: record.place.end() - rest.len() as u32, len, ..record.place };
                    let bytes = rest.split_off(..len as usize).ok_or_else(undecodable)?;
                    let stored = Stored { place, checksum: crc32fast::hash(bytes) };
                    let body_bytes = Message::body_of(bytes).len() as u32;
                    message = Entry { stored, body_bytes, journalled: true, ..Entry::default() };
                }
                fact => self.apply(fact, message),
            }
        }
        self.limit_cache();
        Ok(())
    }

    pub(super) fn recovering(&mut self, id: QueueId) -> (&mut Queue, &mut Storage) {
        let queue = self.queues.entry(id).or_insert_with(|| Box::new(Queue::new(id, self.unset.clone())));
        self.watch.note(queue);
        (queue, &mut self.cx.storage)
    }

    /// A fact may concern an entry that is missing, because its page is unreadable.
    fn apply(&mut self, fact: Fact, message: Entry) {
        match fact {
            Fact::Message { .. } => unreachable!("the caller reads it"),
            Fact::Enqueued { queue, id, expires, time, group } => {
                let (queue, storage) = self.recovering(queue);
                let (seq, lane, expires) = (id.seq(), id.lane(), expires.unwrap_or(NEVER));
                queue.lane(lane).push(Entry { seq, lane, expires, time, group, ..message }, storage);
            }
            Fact::Delayed { queue, timer: (time, seq), lane, ttl, group } => {
                let (queue, storage) = self.recovering(queue);
                let entry = Entry { seq, lane, expires: ttl.unwrap_or(NEVER), time, group, ..message };
                queue.timers.get_or_insert_default().insert(entry, storage);
            }
            Fact::Admitted { queue, timer, seq, now } => {
                let (queue, storage) = self.recovering(queue);
                if let Some(entry) = queue.timers.get_or_insert_default().remove(timer, storage) {
                    queue.lane(entry.lane).push(entry.admitted(seq, now), storage);
                }
            }
            Fact::Forwarded { queue, timer } => {
                let (queue, storage) = self.recovering(queue);
                queue.timers.get_or_insert_default().remove(timer, storage);
            }
            Fact::TimersCleared { queue } => {
                let (queue, storage) = self.recovering(queue);
                queue.timers.get_or_insert_default().clear(storage);
            }
            Fact::Removed { queue, from, count } => {
                let (queue, storage) = self.recovering(queue);
                let lane = queue.lane(from.lane());
                lane.remove_range(from.seq()..from.seq() + count, storage, |_, _| {});
                // A purge also covers transient messages, whose numbers must not be used again.
                lane.next_seq = lane.next_seq.max(from.seq() + count);
            }
            Fact::Marked { queue, below } => {
                self.recovering(queue).0.lane(below.lane()).mark = Mark::at(below.seq())
            }
            Fact::Attempted { queue, id, attempts, retry_at } => {
                let (queue, storage) = self.recovering(queue);
                let lane = queue.lane(id.lane());
                if let Some(at) = lane.find(id.seq(), storage) {
                    lane.update(at, |entry| {
                        (entry.attempts, entry.time, entry.returned) = (attempts, retry_at, true)
                    });
                }
            }
            Fact::TimersMarked { queue, below } => {
                self.recovering(queue).0.timers.get_or_insert_default().mark = Mark::at(below);
            }
            Fact::Doomed { queue, id, reason } => {
                let (queue, storage) = self.recovering(queue);
                let lane = queue.lane(id.lane());
                if let Some(at) = lane.find(id.seq(), storage) {
                    lane.update(at, |entry| (entry.doom, entry.expires) = (Some(reason), 0));
                }
            }
            Fact::Aged { queue, from, time } => {
                self.recovering(queue).0.lane(from.lane()).ages.mark(from.seq(), time)
            }
            Fact::Seen { queue, fingerprint, until } => {
                let (queue, storage) = self.recovering(queue);
                queue.seen.get_or_insert_default().insert(fingerprint, until, true, storage);
            }
        }
    }

    /// Ends recovery: from now on the shard decides, and records into `batch`.
    pub fn lead(&mut self, batch: BatchBuilder) {
        self.cx.storage.journal.resume(batch);
    }
}
