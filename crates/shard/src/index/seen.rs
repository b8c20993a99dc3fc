//! A queue's deduplication window: the fingerprints that it has seen, and until when each counts.
//!
//! Look-ups use a table in memory. The order of expiry is kept on disk, in chunks that a checkpoint refers to.

use std::collections::VecDeque;

use foldhash::HashMap;
use leveret_log::Usage;

use crate::storage::{Storage, Stored, Victims, put, take};
use crate::{Millis, NEVER};

type Fingerprint = [u8; 16];
pub(super) const RECORD_BYTES: usize = size_of::<Fingerprint>() + size_of::<Millis>();
/// Growing a table stalls the shard, so the window is spread over many that each stay small.
const TABLES: usize = 64;
/// How many fingerprints are looked at for each that expires. About a sixth of those in memory are then stale.
const SWEPT_PER_EXPIRY: usize = 3;

#[derive(Default)]
pub(crate) struct Seen {
    tables: Vec<HashMap<Fingerprint, Millis>>,
    /// Those of `fresh`. They enter the tables in one run, in which the processor's cache misses overlap.
    recent: HashMap<Fingerprint, Millis>,
    next_swept: usize,
    sweep_credit: usize,
    /// Each with the last expiry in it.
    pub(super) chunks: VecDeque<(Millis, Stored)>,
    /// The records that are in no chunk yet, and the last expiry among them.
    fresh: Vec<u8>,
    fresh_until: Millis,
}

fn records(bytes: &[u8]) -> impl Iterator<Item = (Fingerprint, Millis)> {
    bytes.as_chunks::<RECORD_BYTES>().0.iter().map(|record| {
        let (fingerprint, until) = (record.first_chunk(), record.last_chunk());
        (
            *fingerprint.expect("a record starts with one"),
            Millis::from_le_bytes(*until.expect("and ends with this")),
        )
    })
}

fn read(chunk: Stored, storage: &Storage) -> Option<bytes::Bytes> {
    storage
        .read(chunk)
        .map_err(|error| tracing::error!(%error, "a part of a deduplication window is unreadable"))
        .ok()
}

impl Seen {
    fn table(&mut self, fingerprint: Fingerprint) -> &mut HashMap<Fingerprint, Millis> {
        self.tables.resize_with(TABLES, HashMap::default);
        &mut self.tables[usize::from(fingerprint[0]) % TABLES]
    }

    pub(crate) fn contains(&mut self, fingerprint: Fingerprint, now: Millis) -> bool {
        let is_current =
            |table: &HashMap<_, Millis>| table.get(&fingerprint).is_some_and(|&until| now < until);
        is_current(self.table(fingerprint)) || is_current(&self.recent)
    }

    pub(crate) fn insert(
        &mut self,
        fingerprint: Fingerprint,
        until: Millis,
        durable: bool,
        storage: &mut Storage,
    ) {
        self.recent.insert(fingerprint, until);
        self.fresh.extend_from_slice(&fingerprint);
        self.fresh.extend_from_slice(&until.to_le_bytes());
        self.fresh_until = self.fresh_until.max(until);
        if self.fresh.len() >= 2 * storage.limits.page_entries * RECORD_BYTES {
            self.flush(durable, storage);
        }
    }

    pub(super) fn flush(&mut self, durable: bool, storage: &mut Storage) {
        if !self.fresh.is_empty() {
            for (fingerprint, until) in std::mem::take(&mut self.recent) {
                self.table(fingerprint).insert(fingerprint, until);
            }
            self.chunks
                .push_back((self.fresh_until, storage.write(durable, std::mem::take(&mut self.fresh))));
        }
    }

    pub(crate) fn wake(&self) -> Millis {
        let fresh = if self.fresh.is_empty() { NEVER } else { self.fresh_until };
        self.chunks.front().map_or(fresh, |&(until, _)| until)
    }

    /// Forgets the oldest chunks whose time has passed. Their fingerprints are swept out a table at a time, since
    /// looking up each would miss the processor's cache.
    pub(crate) fn expire(&mut self, now: Millis) {
        const MAX_CHUNKS: usize = 16;
        for _ in 0..MAX_CHUNKS {
            let Some((_, chunk)) = self.chunks.pop_front_if(|(until, _)| *until <= now) else { break };
            self.sweep_credit += SWEPT_PER_EXPIRY * chunk.place.len as usize / RECORD_BYTES;
        }
        while let Some(table) =
            self.tables.get_mut(self.next_swept).filter(|table| table.len() < self.sweep_credit)
        {
            self.sweep_credit -= table.len() + 1;
            table.retain(|_, until| now < *until);
            if table.len() < table.capacity() / 8 {
                table.shrink_to(2 * table.len());
            }
            self.next_swept = (self.next_swept + 1) % TABLES;
        }
        if self.chunks.is_empty() && self.fresh_until <= now {
            *self = Self::default();
        }
    }

    pub(crate) fn compact(
        &mut self,
        victims: &Victims,
        budget: &mut usize,
        durable: bool,
        storage: &mut Storage,
    ) {
        for (_, chunk) in self.chunks.iter_mut().filter(|(_, chunk)| victims.contains(&chunk.place.file)) {
            if *budget > 0
                && let Some(bytes) = read(*chunk, storage)
            {
                *budget = budget.saturating_sub(bytes.len());
                *chunk = storage.write(durable, bytes.into());
            }
        }
    }

    pub(crate) fn save(
        &mut self,
        out: &mut Vec<u8>,
        usage: &mut Usage,
        durable: bool,
        storage: &mut Storage,
    ) {
        if durable {
            self.flush(durable, storage);
        }
        self.chunks.iter().for_each(|(_, chunk)| usage.add(chunk.place.file, chunk.place.len.into()));
        put(out, &self.chunks);
    }

    /// `load` must follow.
    pub(crate) fn restore(bytes: &mut &[u8]) -> Option<Self> {
        Some(Self { chunks: take(bytes)?, ..Self::default() })
    }

    pub(crate) fn load(&mut self, storage: &Storage) {
        for (until, chunk) in self.chunks.clone() {
            self.fresh_until = self.fresh_until.max(until);
            for (fingerprint, until) in records(&read(chunk, storage).unwrap_or_default()) {
                self.table(fingerprint).insert(fingerprint, until);
            }
        }
    }
}
