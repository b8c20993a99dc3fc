//! The destinations bound at one place in an index: a counted set that reads as a slice.

use std::hash::Hash;
use std::slice;

use foldhash::HashMap;

use crate::shrink;

/// Bindings that differ only in what the exchange ignores land in the same place, so each destination is
/// counted, and stays until its last binding goes.
pub(crate) enum Destinations<D> {
    Empty,
    /// Most keys have one destination, which then needs no allocation.
    One {
        destination: D,
        bindings: u32,
    },
    Many(Box<Many<D>>),
}

/// At least two destinations. Routing copies `list`; `slots` spares binding and unbinding a search of it.
pub(crate) struct Many<D> {
    list: Vec<D>,
    slots: HashMap<D, Slot>,
}

struct Slot {
    position: u32,
    bindings: u32,
}

impl<D> Destinations<D> {
    pub(crate) fn as_slice(&self) -> &[D] {
        match self {
            Self::Empty => &[],
            Self::One { destination, .. } => slice::from_ref(destination),
            Self::Many(many) => &many.list,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Empty)
    }
}

impl<D: Copy + Eq + Hash> Destinations<D> {
    pub(crate) fn insert(&mut self, new: D) {
        match self {
            Self::Empty => *self = Self::One { destination: new, bindings: 1 },
            Self::One { destination, bindings } if *destination == new => *bindings += 1,
            Self::One { destination, bindings } => {
                let mut many = Many { list: Vec::new(), slots: HashMap::default() };
                many.add(*destination, *bindings);
                many.add(new, 1);
                *self = Self::Many(Box::new(many));
            }
            Self::Many(many) => many.add(new, 1),
        }
    }

    pub(crate) fn remove(&mut self, old: D) {
        match self {
            Self::One { destination, bindings } if *destination == old => {
                *bindings -= 1;
                if *bindings == 0 {
                    *self = Self::Empty;
                }
            }
            Self::Many(many) => {
                many.remove(old);
                if let [destination] = many.list[..] {
                    *self = Self::One { destination, bindings: many.slots[&destination].bindings };
                }
            }
            Self::Empty | Self::One { .. } => panic!("only a bound destination is unbound"),
        }
    }
}

impl<D: Copy + Eq + Hash> Many<D> {
    fn add(&mut self, destination: D, bindings: u32) {
        let slot = self.slots.entry(destination).or_insert_with(|| {
            let position = u32::try_from(self.list.len()).expect("a key has fewer than 2^32 destinations");
            self.list.push(destination);
            Slot { position, bindings: 0 }
        });
        slot.bindings += bindings;
    }

    fn remove(&mut self, destination: D) {
        let slot = self.slots.get_mut(&destination).expect("only a bound destination is unbound");
        slot.bindings -= 1;
        if slot.bindings > 0 {
            return;
        }
        let position = slot.position;
        self.slots.remove(&destination);
        self.list.swap_remove(position as usize);
        if let Some(moved) = self.list.get(position as usize) {
            self.slots.get_mut(moved).expect("every listed destination has a slot").position = position;
        }
        shrink::map(&mut self.slots);
        shrink::vec(&mut self.list);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_follows_the_number_of_destinations() {
        let mut destinations = Destinations::Empty;
        (0..10_000).for_each(|destination| destinations.insert(destination));

        (10..10_000).for_each(|destination| destinations.remove(destination));
        let Destinations::Many(many) = &destinations else { panic!("ten are left") };
        assert!(many.list.capacity() < 64 && many.slots.capacity() < 64);

        (1..10).for_each(|destination| destinations.remove(destination));
        assert!(matches!(destinations, Destinations::One { destination: 0, bindings: 1 }));
    }
}
