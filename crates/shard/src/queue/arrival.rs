//! How messages enter a queue: past deduplication and length limits.

use super::{Context, Queue};
use crate::death::Reason;
use crate::envelope::{DEDUPLICATION_HEADER, after, fingerprint};
use crate::index::{Entry, State};
use crate::storage::{BodyId, Fact, Stored};
use crate::{Envelope, Message, Millis, NEVER, Overflow, QueueKind, Tally};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Publisher,
    Transaction,
    /// These two have no publisher to refuse, so a full queue makes them wait.
    DelayedExchange,
    DeadLetter,
}

/// A message on its way into its queues, each of which uses up one share of its body.
pub(crate) struct Arrival {
    pub(crate) body: BodyId,
    pub(crate) body_bytes: u32,
    pub(crate) envelope: Envelope,
    pub(crate) origin: Origin,
    /// Its place in the journal, once a queue has recorded it.
    pub(crate) stored: Stored,
    /// Whether its confirm must wait for what has been recorded so far.
    pub(crate) needs_commit: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Verdict {
    Taken,
    Refused,
}

impl Queue {
    /// A delayed-message exchange keeps everything, since a message may be on its way to a quorum queue.
    #[inline]
    pub(crate) fn journals(&self, persistent: bool) -> bool {
        self.id.is_durable() && (persistent || self.settings.kind != QueueKind::Classic)
    }

    /// `advance` must follow.
    #[inline]
    pub(crate) fn offer(&mut self, arrival: &mut Arrival, cx: &mut Context) -> Verdict {
        let Arrival { body, body_bytes, envelope, origin, .. } = *arrival;
        let settings = &*self.settings;
        let ttl = envelope.ttl.unwrap_or(NEVER).min(settings.ttl_millis.unwrap_or(NEVER));
        let mut entry = Entry {
            body: Some(body),
            body_bytes,
            expires: if settings.kind == QueueKind::Stream { NEVER } else { ttl },
            lane: settings.lane(envelope.priority),
            returned: envelope.returned,
            ..Entry::default()
        };
        let mut due = envelope.due(cx.now);
        let mut seen = None;
        if settings.group_header.is_some()
            || settings.deduplication_millis.is_some()
            || settings.kind == QueueKind::Delay
        {
            seen = self.read_headers(cx.storage.bodies.get(body), origin, cx.now, &mut entry, &mut due);
        }
        // The window outlives a restart, so the messages that it vouches for must too.
        let journalled = self.journals(envelope.persistent || seen.is_some());
        entry.journalled = journalled;
        entry.gated =
            envelope.gated || (journalled && (settings.is_strict() || origin == Origin::Transaction));
        if envelope.gated && !journalled {
            self.gate = cx.storage.journal.latest_ticket();
        }
        if let Some((fingerprint, _)) = seen
            && self.seen.get_or_insert_default().contains(fingerprint, cx.now)
        {
            // The original may be uncommitted still, and this confirm vouches for it.
            arrival.needs_commit |= journalled;
            cx.storage.bodies.release(body);
            self.count(Tally::DroppedDuplicate);
            return Verdict::Taken;
        }

        let mut verdict = Verdict::Taken;
        let mut delayed = due > cx.now;
        if self.settings.overflow != Overflow::DropHead && self.is_full_for(body_bytes) {
            let dead_letters = self.settings.overflow == Overflow::RejectPublishAndDeadLetter;
            if dead_letters && self.settings.dead_letter.is_some() {
                (verdict, delayed, seen) = (Verdict::Refused, false, None);
            } else if matches!(origin, Origin::Publisher | Origin::Transaction) {
                cx.storage.bodies.release(body);
                self.count(Tally::Refused);
                return Verdict::Refused;
            } else if !delayed {
                (delayed, due) = (true, 0);
            }
        }
        self.count(if verdict == Verdict::Taken { Tally::Published } else { Tally::Refused });
        if let Some((fingerprint, until)) = seen {
            self.remember(fingerprint, until, cx);
        }
        if journalled {
            if !arrival.stored.exists() {
                arrival.stored = cx.storage.journal.record_message(cx.storage.bodies.get(body));
            }
            entry.stored = arrival.stored;
            arrival.needs_commit = true;
        }
        if delayed {
            entry.gated |= journalled && origin != Origin::Publisher;
            self.delay(entry, due, cx);
        } else {
            self.enqueue(entry, verdict == Verdict::Refused, cx);
        }
        verdict
    }

    /// Sets the entry's key and due time, and returns its fingerprint for deduplication with the window's end.
    fn read_headers(
        &self,
        message: &Message,
        origin: Origin,
        now: Millis,
        entry: &mut Entry,
        due: &mut Millis,
    ) -> Option<([u8; 16], Millis)> {
        let headers = message.headers();
        if self.settings.kind == QueueKind::Delay {
            *due = after(now, Envelope::exchange_delay(headers).unwrap_or(0).max(1));
        }
        if let Some(name) = &self.settings.group_header {
            entry.group = fingerprint(headers, name).map_or(0, |key| (key as u64).max(1));
        }
        // A dead letter that comes back for another try is no duplicate of itself.
        let window = self.settings.deduplication_millis.filter(|_| origin != Origin::DeadLetter)?;
        Some((fingerprint(headers, DEDUPLICATION_HEADER.as_bytes())?.to_le_bytes(), after(now, window)))
    }

    fn remember(&mut self, fingerprint: [u8; 16], until: Millis, cx: &mut Context) {
        if self.id.is_durable() {
            cx.storage.journal.record(&Fact::Seen { queue: self.id, fingerprint, until });
        }
        self.seen.get_or_insert_default().insert(fingerprint, until, self.id.is_durable(), &mut cx.storage);
        self.wake_by(until);
    }

    /// Those that wait for room are due at time zero, and no one may overtake them.
    fn is_full_for(&self, body_bytes: u32) -> bool {
        let counts = self.counts();
        self.timers.as_ref().is_some_and(|timers| timers.wake() == 0)
            || self
                .settings
                .is_exceeded_by(counts.queued() + 1, counts.queued_bytes() + u64::from(body_bytes))
    }

    #[inline(always)]
    fn enqueue(&mut self, mut entry: Entry, overflows: bool, cx: &mut Context) {
        let now_or_never = entry.expires == 0;
        entry.start_ttl(cx.now);
        entry.seq = self.lane(entry.lane).next_seq;
        if self.settings.kind == QueueKind::Stream {
            entry.time = cx.now;
        }
        if entry.journalled {
            let Entry { expires, time, group, .. } = entry;
            let expires = (expires != NEVER).then_some(expires);
            cx.storage.journal.record(&Fact::Enqueued {
                queue: self.id,
                id: entry.id(),
                expires,
                time,
                group,
            });
        }
        let id = entry.id();
        self.push(entry, cx);
        // Delivering is cheaper in runs, so it is left to the end of the turn wherever that gives the same result.
        if !overflows && (now_or_never || self.settings.has_priorities() || self.settings.is_bounded()) {
            self.advance(cx);
        }
        if (overflows || now_or_never)
            && let Some((at, entry)) =
                self.find(id, &mut cx.storage).filter(|(_, entry)| entry.state != State::Held)
        {
            self.kill(at, &entry, if overflows { Reason::Overflow } else { Reason::Expired }, cx);
        }
    }

    /// Adds an entry to its lane, after the fact that says so.
    #[inline(always)]
    pub(super) fn push(&mut self, entry: Entry, cx: &mut Context) {
        if entry.returned && entry.journalled {
            cx.storage.journal.record(&Fact::Attempted {
                queue: self.id,
                id: entry.id(),
                attempts: 0,
                retry_at: entry.time,
            });
        }
        let (queue, lane) = (self.id, self.lane(entry.lane));
        lane.ages.arrive(entry.seq, cx.now);
        if entry.journalled && !std::mem::replace(&mut lane.ages.recorded, true) {
            cx.storage.journal.record(&Fact::Aged { queue, from: entry.id(), time: cx.now });
        }
        lane.push(entry, &mut cx.storage);
        self.wake_by(self.settings.max_age_millis.map_or(entry.expires, |age| after(cx.now, age)));
    }
}
