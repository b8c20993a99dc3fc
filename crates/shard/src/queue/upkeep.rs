//! What a queue does unprompted, and its part in eviction, compaction and checkpoints.

use std::sync::Arc;

use leveret_log::Usage;

use super::{Context, Queue};
use crate::death::Reason;
use crate::index::{Eviction, Lane, Seen, State, Timers};
use crate::storage::{Fact, Storage, Victims, put, take};
use crate::{MessageId, Millis, NEVER, QueueId, Settings};

impl Queue {
    /// Starts serving under these settings, after a declaration or a recovery.
    pub(crate) fn open(&mut self, settings: Arc<Settings>, now: Millis) {
        self.lanes.iter_mut().for_each(|lane| lane.mark.recover(lane.next_seq));
        self.timers.iter_mut().for_each(|timers| timers.mark.recover(now + 1));
        self.configure(settings, now);
    }

    /// Messages keep the expiry, the priority and the key that they got on arrival.
    pub(crate) fn configure(&mut self, settings: Arc<Settings>, now: Millis) {
        (self.settings, self.streak) = (settings, 0);
        self.touch(now);
        self.wake_by(if self.is_blank() { NEVER } else { now });
    }

    /// Restarts the time that an unused queue has left.
    pub(crate) fn touch(&mut self, now: Millis) {
        self.last_used = now;
        self.wake_by(self.abandoned_at());
    }

    fn abandoned_at(&self) -> Millis {
        match self.settings.unused_millis {
            _ if self.consumers.len() > 0 => NEVER,
            _ if self.settings.auto_delete && self.consumers.ever_had_one => 0,
            Some(millis) => self.last_used + millis + 1,
            None => NEVER,
        }
    }

    /// Whether the queue's settings say that it should be deleted.
    pub(crate) fn is_abandoned(&self, now: Millis) -> bool {
        self.abandoned_at() <= now
    }

    pub(crate) fn tick(&mut self, cx: &mut Context) {
        (self.wake, self.is_shedding) = (NEVER, false);
        self.make_marks_exact(cx.now, cx);
        // Looking at dead letters that the disk has no room for would only rewrite their pages.
        let must_wait = self.settings.dead_letter.is_some() && cx.is_congested();
        for number in (0..self.lanes.len()).rev() {
            let lane = &mut self.lanes[number];
            if lane.wake <= cx.now && !must_wait {
                for seq in lane.take_due(cx.now, &mut cx.storage) {
                    self.wake_entry(MessageId::new(number as u8, seq), cx);
                }
            }
        }
        if let Some(seen) = self.seen.as_mut().filter(|seen| seen.wake() <= cx.now) {
            seen.expire(cx.now);
        }
        if let Some(age) = self.settings.max_age_millis {
            self.drop_aged(age, cx);
        }
        self.advance(cx);
        let lanes = self.lanes.iter().map(|lane| lane.wake.min(lane.mark.wake()));
        let wake = lanes.chain(self.seen.as_ref().map(|seen| seen.wake())).min().unwrap_or(NEVER);
        self.wake_by(self.timers.as_ref().map_or(NEVER, |timers| timers.mark.wake()));
        self.wake_by(if must_wait { wake.max(cx.now + 1) } else { wake });
        if !self.is_abandoned(cx.now) {
            self.wake_by(self.abandoned_at());
        }
    }

    fn wake_entry(&mut self, id: MessageId, cx: &mut Context) {
        let Some((at, entry)) = self.find(id, &mut cx.storage) else { return };
        match entry.doom.or((entry.expires <= cx.now).then_some(Reason::Expired)) {
            Some(reason) => self.kill(at, &entry, reason, cx),
            None => self.lane(entry.lane).update(at, |entry| entry.state = State::Ready),
        }
    }

    /// Records exactly what was delivered, for the marks that are idle `by` then.
    pub(crate) fn make_marks_exact(&mut self, by: Millis, cx: &mut Context) {
        let (queue, journal) = (self.id, &mut cx.storage.journal);
        for (lane, number) in self.lanes.iter_mut().zip(0..=u8::MAX) {
            lane.mark.make_exact(by, cx.now, journal, |below| Fact::Marked {
                queue,
                below: MessageId::new(number, below),
            });
        }
        if let Some(timers) = &mut self.timers {
            timers.mark.make_exact(by, cx.now, journal, |below| Fact::TimersMarked { queue, below });
        }
    }

    /// Returns whether the queue still has anything in the cache.
    pub(crate) fn evict(&mut self, level: Eviction, storage: &mut Storage) -> bool {
        self.groups.trim();
        if let Some(timers) = self.timers.as_mut().filter(|_| level >= Eviction::Bodies) {
            timers.flush(storage);
        }
        let timers = self.timers.as_ref().is_some_and(|timers| timers.is_loaded());
        self.lanes.iter_mut().fold(timers, |loaded, lane| lane.evict(level, storage) | loaded)
    }

    /// Gives up its part of the cache.
    pub(crate) fn destroy(mut self: Box<Self>, storage: &mut Storage) {
        self.lanes.iter_mut().for_each(|lane| lane.clear(storage));
        self.timers.iter_mut().for_each(|timers| timers.clear(storage));
    }

    /// Moves the queue's data out of `victims`. If any `budget` is left, all of it has moved.
    pub(crate) fn compact(&mut self, victims: &Victims, budget: &mut usize, storage: &mut Storage) {
        self.lanes.iter_mut().for_each(|lane| lane.compact(victims, budget, storage));
        self.timers.iter_mut().for_each(|timers| timers.compact(victims, budget, storage));
        self.seen.iter_mut().for_each(|seen| seen.compact(victims, budget, self.id.is_durable(), storage));
    }

    pub(crate) fn save(&mut self, out: &mut Vec<u8>, usage: &mut Usage, storage: &mut Storage) {
        put(out, &(self.lanes.len(), self.timers.is_some(), self.seen.is_some()));
        self.lanes.iter_mut().for_each(|lane| lane.save(out, usage, storage));
        self.timers.iter_mut().for_each(|timers| timers.save(out, usage, storage));
        self.seen.iter_mut().for_each(|seen| seen.save(out, usage, self.id.is_durable(), storage));
    }

    pub(crate) fn restore(id: QueueId, unset: Arc<Settings>, bytes: &mut &[u8]) -> Option<Self> {
        let (lanes, has_timers, has_seen): (usize, bool, bool) = take(bytes)?;
        let mut queue = Self::new(id, unset);
        queue.lanes = (0..lanes).map(|_| Lane::restore(bytes)).collect::<Option<_>>()?;
        queue.lanes.shrink_to_fit();
        if has_timers {
            queue.timers = Some(Box::new(Timers::restore(bytes)?));
        }
        if has_seen {
            queue.seen = Some(Box::new(Seen::restore(bytes)?));
        }
        Some(queue)
    }
}
