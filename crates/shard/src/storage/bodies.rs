//! The messages that are in memory. One that went to many queues is held, counted and spilled once.

use std::num::NonZeroU32;

use super::Stored;
use crate::{IdMap, Message};

/// A slot and the allocator's rounding.
const OVERHEAD_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BodyId(NonZeroU32);

struct Slot {
    message: Option<Message>,
    shares: u32,
}

#[derive(Default)]
pub(crate) struct Bodies {
    slots: Vec<Slot>,
    free: Vec<BodyId>,
    bytes: usize,
    /// Where a shared message already went. Nothing keeps those files, so this is forgotten at each checkpoint.
    spilled: IdMap<BodyId, Stored>,
}

impl Bodies {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    fn slot(&mut self, id: BodyId) -> &mut Slot {
        &mut self.slots[id.0.get() as usize - 1]
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, message: Message, shares: u32) -> BodyId {
        self.bytes += message.0.len() + OVERHEAD_BYTES;
        let slot = Slot { message: Some(message), shares };
        if let Some(id) = self.free.pop() {
            *self.slot(id) = slot;
            return id;
        }
        self.slots.push(slot);
        BodyId(NonZeroU32::new(self.slots.len() as u32).expect("it was just pushed"))
    }

    #[inline]
    pub(crate) fn get(&self, id: BodyId) -> &Message {
        self.slots[id.0.get() as usize - 1].message.as_ref().expect("the caller has a share")
    }

    /// Gives up a share, and returns the message if that was the last.
    #[inline(always)]
    pub(crate) fn release(&mut self, id: BodyId) -> Option<Message> {
        let slot = self.slot(id);
        slot.shares -= 1;
        let message = slot.message.take_if(|_| slot.shares == 0)?;
        self.bytes -= message.0.len() + OVERHEAD_BYTES;
        self.free.push(id);
        if !self.spilled.is_empty() {
            self.spilled.remove(&id);
        }
        Some(message)
    }

    /// Exchanges a share for the message.
    #[inline(always)]
    pub(crate) fn take(&mut self, id: BodyId) -> Message {
        self.release(id).unwrap_or_else(|| self.get(id).clone())
    }

    pub(super) fn spilled(&self, id: BodyId) -> Option<Stored> {
        self.spilled.get(&id).copied()
    }

    pub(super) fn set_spilled(&mut self, id: BodyId, stored: Stored) {
        if self.slot(id).shares > 1 {
            self.spilled.insert(id, stored);
        }
    }

    pub(crate) fn forget_spills(&mut self) {
        self.spilled = IdMap::default();
    }

    pub(crate) fn trim(&mut self) {
        if self.bytes == 0 {
            *self = Self::default();
        }
    }
}
