//! A connection's channels by number. Several look-ups per message make this worth an index instead of a hash.

pub struct ChannelMap<T> {
    /// Ends with the highest channel that is open.
    slots: Vec<Option<Box<T>>>,
    count: usize,
}

impl<T> Default for ChannelMap<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), count: 0 }
    }
}

impl<T> ChannelMap<T> {
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub fn get(&self, number: u16) -> Option<&T> {
        self.slots.get(usize::from(number))?.as_deref()
    }

    /// The channel must be open.
    #[inline(always)]
    pub fn at(&mut self, number: u16) -> &mut T {
        self.slots[usize::from(number)].as_mut().expect("the channel is open")
    }

    /// The channel must not be open.
    pub fn insert(&mut self, number: u16, channel: T) {
        let index = usize::from(number);
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        self.slots[index] = Some(Box::new(channel));
        self.count += 1;
    }

    pub fn remove(&mut self, number: u16) -> Option<T> {
        let channel = self.slots.get_mut(usize::from(number))?.take()?;
        self.count -= 1;
        while self.slots.pop_if(|slot| slot.is_none()).is_some() {}
        Some(*channel)
    }

    /// In order of number.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u16, &mut T)> {
        self.slots
            .iter_mut()
            .zip(0..=u16::MAX)
            .filter_map(|(slot, number)| Some((number, slot.as_deref_mut()?)))
    }
}
