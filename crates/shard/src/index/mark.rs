//! Remembers across a crash which of a lane's messages may have been delivered.
//!
//! A message leaves only once a mark above it is as durable as the message itself. A busy lane records its mark
//! ahead of its deliveries, so that they need not wait for a sync, and takes it back when it falls idle.
//! Delayed messages have a mark of their own, which counts in due times instead of sequence numbers.

use crate::storage::{Fact, Recorder};
use crate::{Millis, NEVER, Ticket};

const IDLE_MILLIS: u64 = 100;
/// This many batches in quick succession get an exact mark; after that its lead doubles with each.
const EXACT_BATCHES: u32 = 8;
const MAX_LEAD_BITS: u32 = 13;

#[derive(Default)]
pub(crate) struct Mark {
    /// What an earlier run may have delivered lies below this.
    inherited: u64,
    delivered: u64,
    committed: u64,
    recorded: u64,
    recorded_in: Ticket,
    recorded_at: Millis,
    streak: u32,
}

impl Mark {
    pub(crate) fn at(below: u64) -> Self {
        Self { inherited: below, delivered: below, committed: below, recorded: below, ..Self::default() }
    }

    /// Ends recovery. A mark that ran ahead of the lane says nothing about the messages to come.
    pub(crate) fn recover(&mut self, next_seq: u64) {
        self.inherited = self.inherited.min(next_seq);
        self.delivered = self.inherited;
    }

    pub(super) fn recorded(&self) -> u64 {
        self.recorded
    }

    #[inline]
    pub(crate) fn was_delivered_before_start(&self, seq: u64) -> bool {
        seq < self.inherited
    }

    fn lead(&self) -> u64 {
        (1 << self.streak.saturating_sub(EXACT_BATCHES).min(MAX_LEAD_BITS)) - 1
    }

    /// Notes a delivery, and returns the batch that holds its mark unless that is committed.
    #[inline(always)]
    pub(crate) fn cover(
        &mut self,
        seq: u64,
        now: Millis,
        journal: &mut Recorder,
        fact: impl FnOnce(u64) -> Fact,
    ) -> Ticket {
        self.delivered = self.delivered.max(seq + 1);
        if self.recorded_in <= journal.committed() {
            self.committed = self.recorded;
        }
        if seq >= self.recorded || (self.committed == self.recorded && seq + self.lead() / 2 >= self.recorded)
        {
            if now > self.recorded_at + IDLE_MILLIS {
                self.streak = 0;
            }
            self.streak = self.streak.saturating_add((self.recorded_in != journal.open_ticket()).into());
            self.record(self.delivered + self.lead(), now, journal, fact);
        }
        if seq < self.committed { Ticket::default() } else { self.recorded_in }
    }

    fn record(&mut self, below: u64, now: Millis, journal: &mut Recorder, fact: impl FnOnce(u64) -> Fact) {
        journal.record(&fact(below));
        (self.recorded, self.recorded_in, self.recorded_at) = (below, journal.open_ticket(), now);
        self.committed = self.committed.min(self.recorded);
    }

    /// When to take the lead back.
    #[inline]
    pub(crate) fn wake(&self) -> Millis {
        if self.recorded > self.delivered { self.recorded_at + IDLE_MILLIS } else { NEVER }
    }

    /// Takes the lead back, if its time comes `by` then.
    pub(crate) fn make_exact(
        &mut self,
        by: Millis,
        now: Millis,
        journal: &mut Recorder,
        fact: impl FnOnce(u64) -> Fact,
    ) {
        if self.recorded > self.delivered && self.wake() <= by {
            // A lane that merely slowed down goes on with a shorter lead.
            self.streak = self.streak.min(EXACT_BATCHES + MAX_LEAD_BITS).saturating_sub(2);
            self.record(self.delivered, now, journal, fact);
        }
    }
}
