//! Holds messages back until they are due and there is room, then admits them or sends them on.

use super::{Context, Queue};
use crate::index::Entry;
use crate::storage::Fact;
use crate::{Millis, NEVER, Overflow, QueueKind, Ticket};

/// How many delayed messages are admitted before other work gets its turn.
const ADMISSIONS_PER_TURN: usize = 4096;

impl Queue {
    pub(super) fn delay(&mut self, mut entry: Entry, due: Millis, cx: &mut Context) {
        let timers = self.timers.get_or_insert_default();
        (entry.time, entry.seq) = (due, timers.next_seq);
        if entry.journalled {
            let Entry { lane, group, expires, .. } = entry;
            let ttl = (expires != NEVER).then_some(expires);
            cx.storage.journal.record(&Fact::Delayed {
                queue: self.id,
                timer: (due, entry.seq),
                lane,
                ttl,
                group,
            });
            cx.storage.release(&mut entry);
        }
        timers.insert(entry, &mut cx.storage);
        self.wake_by(due.max(cx.now));
    }

    /// Moves delayed messages that are due into their lanes, as far as there is room.
    pub(super) fn admit_due(&mut self, cx: &mut Context) {
        for _ in 0..ADMISSIONS_PER_TURN {
            let Some(timers) = &mut self.timers else { return };
            let Some(&Entry { time, seq, body_bytes, .. }) = timers.first_due(cx.now, &mut cx.storage) else {
                let wake = timers.wake();
                return self.wake_by(wake);
            };
            if self.settings.kind == QueueKind::Delay && cx.is_congested() {
                break;
            }
            if self.settings.overflow != Overflow::DropHead {
                // Whatever makes room advances the queue. A message over the byte limit gets an empty queue.
                let counts = self.counts();
                let bytes =
                    if counts.queued() == 0 { 0 } else { counts.queued_bytes() + u64::from(body_bytes) };
                if self.settings.is_exceeded_by(counts.queued() + 1, bytes) {
                    return;
                }
            }
            let timers = self.timers.as_mut().expect("they were just asked");
            let mut entry = timers.remove((time, seq), &mut cx.storage).expect("it is the first");
            if entry.journalled {
                // Until its admission is committed, a crash puts it back here, and only this mark covers it.
                let (queue, mark) = (self.id, &mut timers.mark);
                let fact = |below| Fact::TimersMarked { queue, below };
                entry.returned |= time != 0 && mark.was_delivered_before_start(time);
                entry.gated |=
                    time == 0 || mark.cover(time, cx.now, &mut cx.storage.journal, fact) != Ticket::default();
                self.wake = self.wake.min(mark.wake());
            }
            if self.settings.kind == QueueKind::Delay {
                self.forward(entry, cx);
            } else {
                self.admit(entry, cx);
            }
        }
        self.wake_by(cx.now + 1);
    }

    fn admit(&mut self, entry: Entry, cx: &mut Context) {
        let (timer, seq) = ((entry.time, entry.seq), self.lane(entry.lane).next_seq);
        if entry.journalled {
            cx.storage.journal.record(&Fact::Admitted { queue: self.id, timer, seq, now: cx.now });
            self.gate = cx.storage.journal.open_ticket();
        }
        let mut entry = entry.admitted(seq, cx.now);
        entry.gated |= entry.journalled && self.settings.is_strict();
        self.push(entry, cx);
        self.dispatch(cx);
    }

    fn forward(&mut self, entry: Entry, cx: &mut Context) {
        match cx.storage.fetch(&mut [entry], false) {
            Ok(message) => {
                if entry.journalled {
                    cx.storage
                        .journal
                        .record(&Fact::Forwarded { queue: self.id, timer: (entry.time, entry.seq) });
                }
                self.depart(message, None, &entry, cx);
            }
            Err(error) => {
                tracing::error!(%error, exchange = ?self.settings.name, "skipping an unreadable delayed message");
                self.timers.get_or_insert_default().set_aside(entry, &mut cx.storage);
            }
        }
    }
}
