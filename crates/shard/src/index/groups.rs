//! Ordering by key: each key belongs to one message at a time, from its first delivery until it leaves the queue.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::MessageId;

struct Group {
    owner: MessageId,
    /// Some may have left the queue since they were parked.
    parked: VecDeque<MessageId>,
}

#[derive(Default)]
pub(crate) struct Groups(HashMap<u64, Group>);

impl Groups {
    /// Gives the key to the message, or parks the message behind the key's owner and returns false.
    pub(crate) fn claim(&mut self, key: u64, id: MessageId) -> bool {
        let group = self.0.entry(key).or_insert(Group { owner: id, parked: VecDeque::new() });
        if group.owner != id {
            group.parked.push_back(id);
        }
        group.owner == id
    }

    /// Notes that a message has left. If it owned its key, returns the new owner.
    pub(crate) fn release(&mut self, key: u64, id: MessageId) -> Option<MessageId> {
        let Entry::Occupied(mut slot) = self.0.entry(key) else { return None };
        let group = slot.get_mut();
        if group.owner != id {
            // Expiry and overflow take parked messages from the front, so a stuck key's list stays short.
            group.parked.pop_front_if(|first| *first == id);
            return None;
        }
        let Some(heir) = group.parked.pop_front() else {
            slot.remove();
            return None;
        };
        group.owner = heir;
        Some(heir)
    }

    /// Forgets every parked message, and the keys whose owner is not `alive`.
    pub(crate) fn purge(&mut self, mut alive: impl FnMut(MessageId) -> bool) {
        self.0.retain(|_, group| alive(group.owner));
        self.0.values_mut().for_each(|group| group.parked = VecDeque::new());
    }

    pub(crate) fn trim(&mut self) {
        self.0.shrink_to(2 * self.0.len());
    }
}
