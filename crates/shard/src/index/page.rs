//! A run of a lane's entries. It is in memory, on disk, or both if it has not changed since it was written.

use leveret_log::Usage;

use super::{Counts, Entry, State};
use crate::storage::{Image, Storage, Victims};
use crate::{Millis, NEVER};

/// How much of the cache to give up. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Eviction {
    /// Empty pages.
    Trim,
    /// Pages that are neither being read nor being filled.
    Cold,
    Bodies,
    Everything,
}

pub(super) struct Page {
    /// The sequence numbers that it covers.
    pub(super) first: u64,
    pub(super) end: u64,
    pub(super) counts: Counts,
    /// No later than any entry's `wake`.
    pub(super) wake: Millis,
    /// Sorted by sequence number. Empty while the page is on disk only.
    pub(super) entries: Vec<Entry>,
    pub(super) image: Option<Box<Image>>,
}

impl Page {
    pub(super) fn new(first: u64) -> Self {
        Self { first, end: first, counts: Counts::default(), wake: NEVER, entries: Vec::new(), image: None }
    }

    pub(super) fn restored(first: u64, end: u64, image: Image) -> Self {
        let counts = Counts::ready(image.journalled.into(), image.journalled_bytes);
        Self { first, end, counts, wake: image.expires, entries: Vec::new(), image: Some(Box::new(image)) }
    }

    #[inline]
    pub(super) fn is_loaded(&self) -> bool {
        !self.entries.is_empty() || self.image.is_none()
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.image.as_ref().is_some_and(|image| image.unreadable)
    }

    /// If the page cannot be read, it stays empty and leaves the lane's counts.
    #[inline]
    pub(super) fn load(&mut self, lane: &mut Counts, storage: &mut Storage) {
        if !self.is_loaded() {
            self.read(lane, storage);
        }
    }

    #[cold]
    fn read(&mut self, lane: &mut Counts, storage: &mut Storage) {
        match self.image.as_mut().filter(|image| !image.unreadable).and_then(|image| image.read(storage)) {
            Some(entries) => self.set_entries(entries, storage),
            None => lane.merge(&std::mem::take(&mut self.counts), -1),
        }
    }

    /// Replaces the entries, and gives up the messages that the old ones had cached.
    pub(super) fn set_entries(&mut self, entries: Vec<Entry>, storage: &mut Storage) {
        self.entries.iter_mut().for_each(|entry| storage.release(entry));
        storage.index_bytes += entries.capacity() * size_of::<Entry>();
        storage.index_bytes -= self.entries.capacity() * size_of::<Entry>();
        self.entries = entries;
    }

    #[cold]
    pub(super) fn grow(&mut self, at_least: usize, storage: &mut Storage) {
        let before = self.entries.capacity();
        self.entries
            .reserve_exact(before.max(at_least).min(storage.limits.page_entries - self.entries.len()));
        storage.index_bytes += (self.entries.capacity() - before) * size_of::<Entry>();
    }

    /// The index of the first entry at or after `seq`.
    #[inline]
    pub(super) fn index_of(&self, seq: u64) -> usize {
        let dense = seq.saturating_sub(self.first) as usize;
        match self.entries.get(dense) {
            Some(entry) if entry.seq == seq => dense,
            _ => self.entries.partition_point(|entry| entry.seq < seq),
        }
    }

    fn write(&mut self, storage: &mut Storage) {
        if self.image.is_none() && self.counts.live() > 0 {
            self.image = Some(Box::new(Image::write(&mut self.entries, storage)));
        }
    }

    pub(super) fn unload(&mut self, storage: &mut Storage) {
        self.write(storage);
        self.first = self.first_live();
        self.set_entries(Vec::new(), storage);
    }

    pub(super) fn drop_bodies(&mut self, storage: &mut Storage) {
        storage.spill(&mut self.entries);
        self.entries.iter_mut().for_each(|entry| storage.release(entry));
    }

    pub(super) fn first_live(&self) -> u64 {
        self.live_entries().next().map_or(self.first, |entry| entry.seq)
    }

    fn live_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.state != State::Gone)
    }

    /// Counts the files that the page needs, and returns its image if any of it survives a restart.
    pub(super) fn save(&mut self, usage: &mut Usage, storage: &mut Storage) -> Option<&Image> {
        if self.image.is_none() && self.live_entries().any(|entry| entry.journalled) {
            self.write(storage);
        }
        match &self.image {
            Some(image) => image.add_usage(usage),
            None => {
                let places =
                    self.live_entries().filter(|entry| entry.stored.exists()).map(|entry| entry.stored.place);
                places.for_each(|place| usage.add(place.file, place.len.into()));
            }
        }
        self.image.as_deref().filter(|image| image.journalled > 0)
    }

    /// Moves what the page has in `victims` elsewhere, and returns how many bytes that took.
    pub(super) fn compact(
        &mut self,
        victims: &Victims,
        budget: usize,
        lane: &mut Counts,
        storage: &mut Storage,
    ) -> usize {
        if self.image.as_ref().is_some_and(|image| !image.refers_to(victims)) {
            return 0;
        }
        let was_loaded = self.is_loaded();
        self.load(lane, storage);
        let mut moved = storage.relocate(&mut self.entries, victims, budget);
        if moved > 0 || self.image.as_ref().is_some_and(|image| image.lies_in(victims) && !image.unreadable) {
            self.image = None;
            moved += size_of_val(&self.entries[..]);
        }
        if !was_loaded {
            self.unload(storage);
        }
        moved
    }
}
