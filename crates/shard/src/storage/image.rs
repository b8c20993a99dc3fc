//! An index page on disk, and the summary of it that stays in memory and in checkpoints.

use leveret_log::{FileId, FileKind, LogError, Place, Usage};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Storage, Stored, Victims, put, take};
use crate::index::{Entry, State};
use crate::{Millis, NEVER};

/// Which of an entry's fields differ from the usual, and so follow it.
const JOURNALLED: u8 = 1;
const JUMPS: u8 = 2;
const EXTRAS: u8 = 4;
const HISTORY: u8 = 8;

/// Immutable: a page that changes is written anew.
#[derive(Serialize, Deserialize)]
pub(crate) struct Image {
    stored: Stored,
    /// The entries that survive a restart, the bytes of their bodies, and the first expiry among them.
    pub(crate) journalled: u32,
    pub(crate) journalled_bytes: u64,
    pub(crate) expires: Millis,
    /// The bytes that its messages take in each file.
    files: SmallVec<[(FileId, u64); 2]>,
    /// Whether an earlier run wrote it, so that its transient entries and their states are void.
    #[serde(skip, default = "yes")]
    restored: bool,
    #[serde(skip)]
    pub(crate) unreadable: bool,
}

fn yes() -> bool {
    true
}

impl Image {
    /// Writes the live entries, first giving each message a place.
    pub(crate) fn write(entries: &mut [Entry], storage: &mut Storage) -> Self {
        storage.spill(entries);
        let mut image = Self {
            stored: Stored::default(),
            journalled: 0,
            journalled_bytes: 0,
            expires: NEVER,
            files: SmallVec::new(),
            restored: false,
            unreadable: false,
        };
        let mut out = Vec::with_capacity(entries.len() * 16);
        let mut previous = Entry::default();
        for entry in entries.iter().filter(|entry| entry.state != State::Gone) {
            image.count(entry);
            encode(entry, &previous, &mut out);
            previous = *entry;
        }
        image.stored = storage.write(image.journalled > 0, out);
        image
    }

    fn count(&mut self, entry: &Entry) {
        if entry.journalled {
            self.journalled += 1;
            self.journalled_bytes += u64::from(entry.body_bytes);
            self.expires = self.expires.min(entry.expires);
        }
        let Place { file, len, .. } = entry.stored.place;
        match self.files.iter_mut().rfind(|(known, _)| *known == file) {
            Some((_, bytes)) => *bytes += u64::from(len),
            None => self.files.push((file, len.into())),
        }
    }

    /// A page that cannot be read is logged and kept, and its entries are out of reach until the next start.
    pub(crate) fn read(&mut self, storage: &Storage) -> Option<Vec<Entry>> {
        let entries = self.try_read(storage);
        self.unreadable = entries.is_err();
        let complain =
            |error| tracing::error!(%error, messages = self.journalled, "skipping an unreadable index page");
        entries.map_err(complain).ok()
    }

    pub(super) fn try_read(&self, storage: &Storage) -> Result<Vec<Entry>, LogError> {
        let undecodable = || storage.store.damaged(self.stored.place, "an index page cannot be decoded");
        self.decode(&storage.read(self.stored)?).ok_or_else(undecodable)
    }

    fn decode(&self, mut bytes: &[u8]) -> Option<Vec<Entry>> {
        let mut entries = Vec::with_capacity(self.journalled as usize);
        let mut entry = Entry::default();
        while !bytes.is_empty() {
            entry = decode(&entry, &mut bytes)?;
            if !self.restored {
                entries.push(entry);
            } else if entry.journalled {
                entries.push(Entry { state: State::Ready, ..entry });
            }
        }
        Some(entries)
    }

    fn files(&self) -> impl Iterator<Item = (FileId, u64)> {
        let current = |(file, _): &(FileId, u64)| !self.restored || file.kind() != FileKind::Scratch;
        self.files
            .iter()
            .copied()
            .filter(current)
            .chain([(self.stored.place.file, self.stored.place.len.into())])
    }

    pub(crate) fn add_usage(&self, usage: &mut Usage) {
        self.files().for_each(|(file, bytes)| usage.add(file, bytes));
    }

    pub(crate) fn lies_in(&self, victims: &Victims) -> bool {
        victims.contains(&self.stored.place.file)
    }

    pub(crate) fn refers_to(&self, victims: &Victims) -> bool {
        !self.unreadable && self.files().any(|(file, _)| victims.contains(&file))
    }
}

/// Numbers are relative to the previous entry, so that a plain message takes about ten bytes.
fn encode(entry: &Entry, previous: &Entry, out: &mut Vec<u8>) {
    let (place, before) = (entry.stored.place, previous.stored.place);
    let jumps = place.file != before.file || place.offset < before.end();
    let extras = (entry.expires, entry.time, entry.group, entry.lane)
        != (previous.expires, previous.time, previous.group, previous.lane);
    let history = (entry.state, entry.attempts, entry.returned, entry.doom, entry.gated)
        != (previous.state, previous.attempts, previous.returned, previous.doom, previous.gated);
    let flag = |set, flag| if set { flag } else { 0 };
    out.push(
        flag(entry.journalled, JOURNALLED)
            | flag(jumps, JUMPS)
            | flag(extras, EXTRAS)
            | flag(history, HISTORY),
    );
    out.extend_from_slice(&entry.stored.checksum.to_le_bytes());
    let gap = if jumps { place.offset } else { place.offset - before.end() };
    put(out, &(delta(entry.seq, previous.seq), gap, place.len, place.len - entry.body_bytes));
    if jumps {
        put(out, &place.file);
    }
    if extras {
        put(
            out,
            &(
                delta(entry.expires, previous.expires),
                delta(entry.time, previous.time),
                entry.group,
                entry.lane,
            ),
        );
    }
    if history {
        put(out, &(entry.state, entry.attempts, entry.returned, entry.doom, entry.gated));
    }
}

fn delta(value: u64, previous: u64) -> i64 {
    value.wrapping_sub(previous).cast_signed()
}

fn decode(previous: &Entry, bytes: &mut &[u8]) -> Option<Entry> {
    let (&[flags, checksum @ ..], rest) = bytes.split_first_chunk::<5>()?;
    *bytes = rest;
    let (step, gap, len, head_bytes): (i64, u32, u32, u32) = take(bytes)?;
    let before = previous.stored.place;
    let (file, offset) =
        if flags & JUMPS == 0 { (before.file, before.end() + gap) } else { (take(bytes)?, gap) };
    let mut entry = Entry {
        seq: previous.seq.wrapping_add_signed(step),
        stored: Stored { place: Place { file, offset, len }, checksum: u32::from_le_bytes(checksum) },
        body_bytes: len - head_bytes,
        journalled: flags & JOURNALLED != 0,
        ..*previous
    };
    if flags & EXTRAS != 0 {
        let (expires, time);
        (expires, time, entry.group, entry.lane) = take(bytes)?;
        entry.expires = entry.expires.wrapping_add_signed(expires);
        entry.time = entry.time.wrapping_add_signed(time);
    }
    if flags & HISTORY != 0 {
        (entry.state, entry.attempts, entry.returned, entry.doom, entry.gated) = take(bytes)?;
    }
    Some(entry)
}
