//! A queue's messages that are not in a lane yet, by due time: those that are delayed, and dead letters that
//! wait for room.
//!
//! New ones are kept sorted in memory. They are written out as sorted pages, and a page is read back when its
//! first entry is next. So pages overlap in time, and each rewrite merges them.

use std::collections::BTreeMap;

use leveret_log::Usage;

use super::{Entry, Mark};
use crate::storage::{Image, Storage, Victims, put, take};
use crate::{Millis, NEVER};

/// The due time, and a number that keeps messages with the same one in order.
pub(crate) type TimerKey = (Millis, u64);

/// An entry in a B-tree that is about two thirds full.
const HOT_ENTRY_BYTES: usize = (size_of::<TimerKey>() + size_of::<Entry>()) * 3 / 2;

pub(super) struct Cold {
    pub(super) count: u32,
    pub(super) image: Image,
}

#[derive(Default)]
pub(crate) struct Timers {
    hot: BTreeMap<TimerKey, Entry>,
    /// By the key of the first entry.
    pub(super) cold: BTreeMap<TimerKey, Cold>,
    pub(super) unreadable: Vec<(TimerKey, Cold)>,
    /// The page that the last flush left short, which the next one fills up.
    short: Option<TimerKey>,
    pub(crate) next_seq: u64,
    pub(crate) len: u64,
    pub(crate) mark: Mark,
}

impl Timers {
    /// The entry's `time` and `seq` are its key.
    pub(crate) fn insert(&mut self, entry: Entry, storage: &mut Storage) {
        self.next_seq = self.next_seq.max(entry.seq + 1);
        self.len += 1;
        self.insert_hot(entry, storage);
    }

    fn insert_hot(&mut self, entry: Entry, storage: &mut Storage) {
        storage.index_bytes += HOT_ENTRY_BYTES;
        self.hot.insert((entry.time, entry.seq), entry);
    }

    /// No later than the first due time.
    pub(crate) fn wake(&self) -> Millis {
        self.hot
            .keys()
            .next()
            .into_iter()
            .chain(self.cold.keys().next())
            .map(|key| key.0)
            .min()
            .unwrap_or(NEVER)
    }

    fn load(&mut self, key: TimerKey, storage: &mut Storage) {
        let Some(mut cold) = self.cold.remove(&key) else { return };
        match cold.image.read(storage) {
            Some(entries) => entries.into_iter().for_each(|entry| self.insert_hot(entry, storage)),
            None => {
                self.len -= u64::from(cold.count);
                self.unreadable.push((key, cold));
            }
        }
    }

    /// The first entry, if it is due.
    pub(crate) fn first_due(&mut self, now: Millis, storage: &mut Storage) -> Option<&Entry> {
        while let Some(&key) = self.cold.keys().next()
            && key.0 <= now
            && self.hot.keys().next().is_none_or(|&hot| key < hot)
        {
            self.load(key, storage);
        }
        self.hot.values().next().filter(|entry| entry.time <= now)
    }

    pub(crate) fn remove(&mut self, key: TimerKey, storage: &mut Storage) -> Option<Entry> {
        while !self.hot.contains_key(&key) {
            let page = *self.cold.keys().next().filter(|&&page| page <= key)?;
            self.load(page, storage);
        }
        storage.index_bytes -= HOT_ENTRY_BYTES;
        self.len -= 1;
        self.hot.remove(&key)
    }

    /// Keeps a removed entry, whose message cannot be read, for the next start.
    pub(crate) fn set_aside(&mut self, entry: Entry, storage: &mut Storage) {
        self.unreadable
            .push(((entry.time, entry.seq), Cold { count: 1, image: write(&mut [entry], storage) }));
    }

    fn take_hot(&mut self, storage: &mut Storage) -> impl Iterator<Item = Entry> + use<> {
        storage.index_bytes -= self.hot.len() * HOT_ENTRY_BYTES;
        std::mem::take(&mut self.hot).into_values()
    }

    pub(crate) fn clear(&mut self, storage: &mut Storage) {
        self.take_hot(storage).for_each(|mut entry| storage.release(&mut entry));
        *self = Self { next_seq: self.next_seq, mark: std::mem::take(&mut self.mark), ..Self::default() };
    }

    pub(crate) fn is_loaded(&self) -> bool {
        !self.hot.is_empty()
    }

    /// Writes out everything that is in memory.
    pub(crate) fn flush(&mut self, storage: &mut Storage) {
        if let Some(short) = self.short.take_if(|_| !self.hot.is_empty()) {
            self.load(short, storage);
        }
        let mut entries = self.take_hot(storage).peekable();
        while let Some(first) = entries.peek() {
            let key = (first.time, first.seq);
            let mut page: Vec<_> = entries.by_ref().take(storage.limits.page_entries).collect();
            self.short = (page.len() < storage.limits.page_entries).then_some(key);
            self.cold.insert(key, Cold { count: page.len() as u32, image: write(&mut page, storage) });
        }
    }

    pub(crate) fn compact(&mut self, victims: &Victims, budget: &mut usize, storage: &mut Storage) {
        self.flush(storage);
        for cold in self.cold.values_mut().filter(|cold| cold.image.refers_to(victims)) {
            if *budget > 0
                && let Some(mut entries) = cold.image.read(storage)
            {
                let moved = storage.relocate(&mut entries, victims, *budget);
                if moved > 0 || cold.image.lies_in(victims) {
                    cold.image = write(&mut entries, storage);
                    *budget = budget.saturating_sub(moved + size_of_val(&entries[..]));
                }
            }
        }
    }

    pub(crate) fn save(&mut self, out: &mut Vec<u8>, usage: &mut Usage, storage: &mut Storage) {
        if self.hot.values().any(|entry| entry.journalled || entry.stored.exists()) {
            self.flush(storage);
        }
        put(out, &(self.next_seq, self.mark.recorded()));
        for (key, cold) in self.cold.iter().chain(self.unreadable.iter().map(|(key, cold)| (key, cold))) {
            cold.image.add_usage(usage);
            if cold.image.journalled > 0 {
                put(out, &Some((key, &cold.image)));
            }
        }
        put(out, &None::<()>);
    }

    pub(crate) fn restore(bytes: &mut &[u8]) -> Option<Self> {
        let (next_seq, mark) = take(bytes)?;
        let mut timers = Self { next_seq, mark: Mark::at(mark), ..Self::default() };
        while let Some((key, image)) = take::<Option<(TimerKey, Image)>>(bytes)? {
            timers.len += u64::from(image.journalled);
            timers.cold.insert(key, Cold { count: image.journalled, image });
        }
        Some(timers)
    }
}

fn write(entries: &mut [Entry], storage: &mut Storage) -> Image {
    let image = Image::write(entries, storage);
    entries.iter_mut().for_each(|entry| storage.release(entry));
    image
}
