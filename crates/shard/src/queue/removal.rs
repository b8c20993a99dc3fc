//! How messages leave a queue or come back to it: settling, retries, dead-lettering, overflow and purging.

use super::{Context, Departure, Queue};
use crate::death::Reason;
use crate::envelope::after;
use crate::index::{At, Entry, State};
use crate::storage::Fact;
use crate::{Message, MessageId, Outcome, Overflow, QueueKind, Tally};

impl Queue {
    /// Returns whether that recorded anything. `advance` must follow.
    #[inline]
    pub(crate) fn settle(&mut self, id: MessageId, outcome: Outcome, cx: &mut Context) -> bool {
        if outcome == Outcome::Accepted {
            self.count(Tally::Acknowledged);
        }
        if self.settings.kind == QueueKind::Stream || outcome == Outcome::Late {
            return false;
        }
        let Some((at, entry)) = self.find(id, &mut cx.storage) else { return false };
        match outcome {
            Outcome::Accepted => self.remove(at, &entry, cx),
            Outcome::Rejected => self.kill(at, &entry, Reason::Rejected, cx),
            _ => self.requeue(at, entry, outcome, cx),
        }
        entry.journalled
    }

    fn requeue(&mut self, at: At, mut entry: Entry, outcome: Outcome, cx: &mut Context) {
        (entry.state, entry.returned) = (State::Ready, true);
        if outcome != Outcome::Released && self.settings.counts_attempts() {
            entry.attempts = entry.attempts.saturating_add(1);
            if self.settings.delivery_limit.is_some_and(|limit| entry.attempts > limit) {
                return self.kill(at, &entry, Reason::DeliveryLimit, cx);
            }
            let wait =
                self.settings.retry.as_ref().map_or(0, |retry| retry.wait_millis(outcome, entry.attempts));
            (entry.state, entry.time) =
                if wait == 0 { (State::Ready, 0) } else { (State::Waiting, after(cx.now, wait)) };
            if entry.journalled {
                let (id, attempts, retry_at) = (entry.id(), entry.attempts, entry.time);
                cx.storage.journal.record(&Fact::Attempted { queue: self.id, id, attempts, retry_at });
                // So that no consumer sees a count that a crash could take back.
                (entry.gated, self.gate) = (true, cx.storage.journal.open_ticket());
            }
        }
        self.lane(entry.lane).update(at, |old| *old = entry);
        self.wake_by(entry.wake());
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, at: At, entry: &Entry, cx: &mut Context) {
        if entry.journalled {
            cx.storage.journal.record_removal(self.id, entry.id(), 1);
        }
        self.lane(entry.lane).remove(at, &mut cx.storage);
        if entry.group != 0 {
            self.pass_key_on(entry, cx);
        }
    }

    pub(super) fn pass_key_on(&mut self, from: &Entry, cx: &mut Context) {
        let mut owner = from.id();
        while let Some(heir) = self.groups.release(from.group, owner) {
            if let Some((at, _)) =
                self.find(heir, &mut cx.storage).filter(|(_, entry)| entry.state == State::Parked)
            {
                return self.lane(heir.lane()).update(at, |entry| entry.state = State::Ready);
            }
            owner = heir;
        }
    }

    /// Dead-letters a message, or drops it if the queue has no exchange for that.
    pub(super) fn kill(&mut self, at: At, entry: &Entry, reason: Reason, cx: &mut Context) {
        let reason = entry.doom.unwrap_or(reason);
        let has_waited = entry.doom.is_some() && entry.state == State::Waiting;
        self.doomed -= u64::from(has_waited);
        if self.settings.dead_letter.is_some() {
            // Once some wait for the disk, later ones wait behind them, so that dead letters keep their order.
            if cx.is_congested() || (!has_waited && self.doomed > 0) {
                return self.doom(at, entry, reason, cx);
            }
            let Some(message) = self.fetch(at, entry, false, cx) else { return };
            self.depart(message, Some(reason), entry, cx);
            self.count(Tally::DEAD_LETTERED[reason as usize]);
        } else {
            self.count(reason.dropped());
        }
        self.remove(at, entry, cx);
    }

    pub(super) fn depart(&self, message: Message, death: Option<Reason>, entry: &Entry, cx: &mut Context) {
        cx.departing_bytes += message.0.len();
        let (from, Entry { journalled, gated, returned, .. }) = (self.settings.clone(), *entry);
        let (gated, returned) = if death.is_some() { (journalled, false) } else { (gated, returned) };
        cx.departures.push_back(Departure { message, from, death, journalled, gated, returned });
    }

    /// Puts off a dead letter. It is made to expire, so that after a restart it dies instead of being delivered.
    #[cold]
    fn doom(&mut self, at: At, entry: &Entry, reason: Reason, cx: &mut Context) {
        if entry.journalled && entry.doom.is_none() {
            cx.storage.journal.record(&Fact::Doomed { queue: self.id, id: entry.id(), reason });
        }
        self.doomed += 1;
        self.lane(entry.lane).update(at, |entry| {
            (entry.state, entry.doom, entry.expires) = (State::Waiting, Some(reason), 0);
        });
        self.wake_by(cx.now);
    }

    /// Drops the oldest messages of the highest priority, as RabbitMQ does, until the queue is within its limits.
    /// A lowered limit can leave any number of them, so `tick` takes a large excess in parts, and meanwhile each
    /// arrival drops only a little more than it brings.
    pub(super) fn drop_overflow(&mut self, cx: &mut Context) {
        const PAGES_PER_TURN: usize = 128;
        if self.settings.overflow != Overflow::DropHead {
            return;
        }
        for _ in 0..if self.is_shedding { 2 } else { PAGES_PER_TURN * cx.storage.limits.page_entries } {
            let counts = self.counts();
            if !self.settings.is_exceeded_by(counts.queued(), counts.queued_bytes()) {
                return;
            }
            let lane = self
                .lanes
                .iter_mut()
                .rfind(|lane| lane.counts.queued() > 0)
                .expect("some lane holds the excess");
            let head = match lane.counts[State::Parked] {
                0 => lane.first_ready(&mut cx.storage),
                _ => lane.seek(0, [State::Ready, State::Parked], &mut cx.storage),
            };
            if let Some(at) = head {
                let entry = *lane.entry(at);
                self.kill(at, &entry, Reason::Overflow, cx);
            }
        }
        self.is_shedding = true;
        self.wake_by(cx.now);
    }

    /// Drops a bounded number of a stream's messages that are older than `age`, and wakes for the next.
    pub(super) fn drop_aged(&mut self, age: u64, cx: &mut Context) {
        const MAX_MESSAGES: usize = 8192;
        for _ in 0..MAX_MESSAGES {
            let Some(at) = self.lane(0).first_ready(&mut cx.storage) else { return };
            let entry = *self.lane(0).entry(at);
            if after(entry.time, age) > cx.now {
                return self.wake_by(after(entry.time, age));
            }
            self.kill(at, &entry, Reason::Expired, cx);
        }
        self.wake_by(cx.now);
    }

    /// Removes every message that no consumer holds, and returns how many there were.
    pub(crate) fn purge(&mut self, cx: &mut Context) -> u64 {
        let (queue, count) = (self.id, self.counts().queued() + self.delayed());
        for (lane, number) in self.lanes.iter_mut().zip(0..=u8::MAX) {
            lane.remove_range(0..lane.next_seq, &mut cx.storage, |run, storage| {
                if queue.is_durable() {
                    storage.journal.record_removal(
                        queue,
                        MessageId::new(number, run.start),
                        run.end - run.start,
                    );
                }
            });
        }
        if let Some(timers) = &mut self.timers {
            timers.clear(&mut cx.storage);
            if queue.is_durable() {
                cx.storage.journal.record(&Fact::TimersCleared { queue });
            }
        }
        self.doomed = 0;
        let lanes = &mut self.lanes;
        self.groups
            .purge(|owner| lanes[usize::from(owner.lane())].find(owner.seq(), &mut cx.storage).is_some());
        count
    }
}
