//! What a queue knows about one message.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::death::Reason;
use crate::storage::{BodyId, Stored};
use crate::{MessageId, Millis, NEVER};

/// The leader's own knowledge: after a restart, every entry is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum State {
    Ready,
    /// Behind an earlier message with the same key.
    Parked,
    /// Until its `time` for a retry, or until the journal has room for its doom.
    Waiting,
    /// Delivered and not yet settled, or unreadable.
    Held,
    Gone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) seq: u64,
    /// A live entry has a place, a cached body or both.
    pub(crate) stored: Stored,
    pub(crate) body: Option<BodyId>,
    pub(crate) body_bytes: u32,
    pub(crate) attempts: u32,
    /// The first moment at which it has expired. Until a delayed message is admitted, its time to live.
    pub(crate) expires: Millis,
    /// When it became or becomes available; zero where that does not matter.
    pub(crate) time: Millis,
    /// Its ordering key's fingerprint, or zero.
    pub(crate) group: u64,
    pub(crate) lane: u8,
    pub(crate) state: State,
    pub(crate) journalled: bool,
    /// Whether its delivery waits for the facts about it to commit.
    pub(crate) gated: bool,
    pub(crate) returned: bool,
    /// Why it is to be dead-lettered as soon as the journal has room.
    pub(crate) doom: Option<Reason>,
}

impl Default for Entry {
    #[inline]
    fn default() -> Self {
        Self {
            seq: 0,
            stored: Stored::default(),
            body: None,
            body_bytes: 0,
            attempts: 0,
            expires: NEVER,
            time: 0,
            group: 0,
            lane: 0,
            state: State::Ready,
            journalled: false,
            gated: false,
            returned: false,
            doom: None,
        }
    }
}

impl Entry {
    #[inline]
    pub(crate) fn id(&self) -> MessageId {
        MessageId::new(self.lane, self.seq)
    }

    /// When the queue must next look at it unprompted.
    #[inline]
    pub(crate) fn wake(&self) -> Millis {
        match self.state {
            State::Ready | State::Parked => self.expires,
            State::Waiting => self.expires.min(self.time),
            State::Held | State::Gone => NEVER,
        }
    }

    /// Starts the time to live that `expires` holds. The tick that `now` falls in does not count.
    #[inline]
    pub(crate) fn start_ttl(&mut self, now: Millis) {
        self.expires = self.expires.saturating_add(now + 1);
    }

    /// What a delayed message becomes in its lane.
    pub(crate) fn admitted(mut self, seq: u64, now: Millis) -> Self {
        self.start_ttl(now);
        Self { seq, time: now, ..self }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    by_state: [u64; 5],
    /// The bodies of the entries that are ready or parked, and of those that are held.
    queued_bytes: u64,
    held_bytes: u64,
}

impl Counts {
    pub(super) fn ready(count: u64, queued_bytes: u64) -> Self {
        Self { by_state: [count, 0, 0, 0, 0], queued_bytes, held_bytes: 0 }
    }

    /// What clients know as a queue's length.
    #[inline]
    pub(crate) fn queued(&self) -> u64 {
        self[State::Ready] + self[State::Parked]
    }

    #[inline]
    pub(crate) fn queued_bytes(&self) -> u64 {
        self.queued_bytes
    }

    pub(crate) fn held_bytes(&self) -> u64 {
        self.held_bytes
    }

    #[inline]
    pub(crate) fn live(&self) -> u64 {
        self.queued() + self[State::Waiting] + self[State::Held]
    }

    #[inline]
    pub(super) fn change(&mut self, state: State, body_bytes: u32, by: i64) {
        self.by_state[state as usize] = self.by_state[state as usize].wrapping_add_signed(by);
        let bytes = match state {
            State::Ready | State::Parked => &mut self.queued_bytes,
            State::Held => &mut self.held_bytes,
            State::Waiting | State::Gone => return,
        };
        *bytes = bytes.wrapping_add_signed(by * i64::from(body_bytes));
    }

    pub(crate) fn merge(&mut self, other: &Self, by: i64) {
        let add = |ours: &mut u64, theirs: u64| *ours = ours.wrapping_add_signed(by * theirs.cast_signed());
        self.by_state.iter_mut().zip(other.by_state).for_each(|(ours, theirs)| add(ours, theirs));
        add(&mut self.queued_bytes, other.queued_bytes);
        add(&mut self.held_bytes, other.held_bytes);
    }
}

impl Index<State> for Counts {
    type Output = u64;

    #[inline]
    fn index(&self, state: State) -> &u64 {
        &self.by_state[state as usize]
    }
}
