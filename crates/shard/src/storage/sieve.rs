//! Verifies pages and messages, and copies those that are intact into another store.

use bytes::Bytes;
use leveret_log::{Damage, FileKind, LogError};

use super::{Image, Storage, Stored};
use crate::index::Entry;

/// What one damage costs one queue.
#[derive(Clone, Copy)]
pub enum Loss {
    Message,
    /// An index page of so many messages. `rebuilt` entries of its range were found again in the journal.
    Page {
        messages: u64,
        rebuilt: u64,
    },
    /// So many fingerprints of a deduplication window.
    Fingerprints(u64),
}

pub(crate) struct Sieve<'a> {
    pub(crate) source: &'a mut Storage,
    /// Without one, all is verified and nothing is copied.
    pub(crate) target: Option<Storage>,
    pub(crate) flag_all: bool,
    /// How many messages have passed.
    pub(crate) kept: u64,
    pub(crate) report: &'a mut dyn FnMut(Damage, Loss),
}

/// Sets damage apart from the failures that end a check.
fn or_damage<T>(read: Result<T, LogError>) -> Result<Result<T, Damage>, LogError> {
    read.map_or_else(|error| error.into_damage().map(Err), |value| Ok(Ok(value)))
}

impl Sieve<'_> {
    pub(crate) fn read_page(&self, image: &Image) -> Result<Result<Vec<Entry>, Damage>, LogError> {
        or_damage(image.try_read(self.source))
    }

    /// Drops the entries whose messages are damaged. Returns the page of the rest in the target.
    pub(crate) fn pass_page(&mut self, entries: Vec<Entry>) -> Result<Option<(Entry, Image)>, LogError> {
        let mut intact = Vec::with_capacity(entries.len());
        for entry in entries {
            if let Some(stored) = self.pass(entry.stored, Loss::Message)? {
                intact.push(Entry { stored, returned: entry.returned || self.flag_all, ..entry });
            }
        }
        self.kept += intact.len() as u64;
        let (first, target) = (intact.first().copied(), self.target.as_mut());
        Ok(first.zip(target).map(|(first, target)| (first, Image::write(&mut intact, target))))
    }

    /// Where the bytes are afterwards, unless they are damaged.
    pub(crate) fn pass(&mut self, stored: Stored, loss: Loss) -> Result<Option<Stored>, LogError> {
        match or_damage(self.source.store.read_checked(stored.place, stored.checksum))? {
            Ok(bytes) => self.copy(stored, bytes).map(Some),
            Err(damage) => {
                (self.report)(Damage { offset: stored.place.offset.into(), ..damage }, loss);
                Ok(None)
            }
        }
    }

    fn copy(&mut self, stored: Stored, bytes: Bytes) -> Result<Stored, LogError> {
        let Some(target) = &mut self.target else { return Ok(stored) };
        let place = target.append(FileKind::Pack, bytes);
        if target.pending_bytes() > target.limits.pending_bytes {
            // A pack stays open until it is synced.
            target.store.flush()?;
            target.store.sync()?;
        }
        Ok(Stored { place, ..stored })
    }
}
