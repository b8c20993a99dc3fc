//! Passes each index through a sieve. Afterwards it refers to the sieve's target, and is good only for a checkpoint.
//!
//! The entries of a damaged page are asked of the caller, who may find them in the journal. They come back flagged,
//! since a fact that removed one may be in a segment that is gone.

use std::collections::BTreeMap;
use std::ops::Range;

use leveret_log::LogError;

use super::seen::RECORD_BYTES;
use super::timers::Cold;
use super::{Entry, Lane, Seen, State, TimerKey, Timers};
use crate::storage::{Loss, Sieve, Storage};

impl Lane {
    pub(crate) fn sift(
        &mut self,
        sieve: &mut Sieve<'_>,
        mut rebuild: impl FnMut(Range<u64>) -> Result<Vec<Entry>, LogError>,
    ) -> Result<(), LogError> {
        for page in &mut self.pages {
            page.unload(sieve.source);
            let Some(image) = page.image.take() else { continue };
            let entries = match sieve.read_page(&image)? {
                Ok(entries) => entries,
                Err(damage) => {
                    let entries = rebuild(page.first..page.end)?;
                    let (messages, rebuilt) = (image.journalled.into(), entries.len() as u64);
                    (sieve.report)(damage, Loss::Page { messages, rebuilt });
                    entries
                }
            };
            page.image = sieve.pass_page(entries)?.map(|(_, image)| Box::new(image));
        }
        Ok(())
    }

    pub(crate) fn flagged_entries(&mut self, range: Range<u64>, storage: &mut Storage) -> Vec<Entry> {
        let mut entries: Vec<Entry> = Vec::new();
        while let Some(at) =
            self.seek(entries.last().map_or(range.start, |last| last.seq + 1), [State::Ready], storage)
            && self.entry(at).seq < range.end
        {
            entries.push(Entry { returned: true, ..*self.entry(at) });
        }
        entries
    }
}

fn key(entry: &Entry) -> TimerKey {
    (entry.time, entry.seq)
}

impl Timers {
    fn take_pages(&mut self, storage: &mut Storage) -> BTreeMap<TimerKey, Cold> {
        self.flush(storage);
        std::mem::take(&mut self.cold).into_iter().chain(self.unreadable.drain(..)).collect()
    }

    pub(crate) fn sift(
        &mut self,
        sieve: &mut Sieve<'_>,
        rebuild: impl FnOnce() -> Result<BTreeMap<TimerKey, Entry>, LogError>,
    ) -> Result<(), LogError> {
        let pages = self.take_pages(sieve.source);
        let mut damaged = Vec::new();
        for (&first, cold) in &pages {
            match sieve.read_page(&cold.image)? {
                Ok(entries) => self.keep(entries, sieve)?,
                Err(damage) => damaged.push((first, cold.image.journalled, damage)),
            }
        }
        let Some((lowest, ..)) = damaged.first() else { return Ok(()) };
        // Pages overlap in time, so the damaged ones held whatever no other holds.
        let mut strays = rebuild()?.split_off(lowest);
        for cold in pages.values() {
            sieve.read_page(&cold.image)?.iter().flatten().for_each(|entry| _ = strays.remove(&key(entry)));
        }
        let (mut strays, last) = (strays.into_values(), damaged.len() - 1);
        for (number, (_, messages, damage)) in damaged.into_iter().enumerate() {
            let share = if number == last { usize::MAX } else { messages as usize };
            let entries: Vec<_> = strays.by_ref().take(share).collect();
            (sieve.report)(damage, Loss::Page { messages: messages.into(), rebuilt: entries.len() as u64 });
            self.keep(entries, sieve)?;
        }
        Ok(())
    }

    fn keep(&mut self, entries: Vec<Entry>, sieve: &mut Sieve<'_>) -> Result<(), LogError> {
        if let Some((first, image)) = sieve.pass_page(entries)? {
            self.cold.insert(key(&first), Cold { count: image.journalled, image });
        }
        Ok(())
    }

    pub(crate) fn take_flagged_entries(&mut self, storage: &mut Storage) -> BTreeMap<TimerKey, Entry> {
        let pages = self.take_pages(storage).into_values().filter_map(|mut cold| cold.image.read(storage));
        pages.flatten().map(|entry| (key(&entry), Entry { returned: true, ..entry })).collect()
    }
}

impl Seen {
    pub(crate) fn sift(&mut self, sieve: &mut Sieve<'_>) -> Result<(), LogError> {
        self.flush(true, sieve.source);
        for (until, chunk) in std::mem::take(&mut self.chunks) {
            let loss = Loss::Fingerprints(u64::from(chunk.place.len) / RECORD_BYTES as u64);
            self.chunks.extend(sieve.pass(chunk, loss)?.map(|chunk| (until, chunk)));
        }
        Ok(())
    }
}
