//! Appends batches to segments and syncs them.

use std::io::IoSlice;
use std::sync::Arc;

use parking_lot::Mutex;

use super::header::{RecordHeader, Stamp, file_header};
use crate::disk::{Dir, File};
use crate::{Batch, FileId, LogError, Position};

/// A sync that grows the file also has to commit file system metadata, which about doubles its time. So a small
/// write at the end of a new file is followed by zeros, and the next few hundred syncs find their blocks there.
const ZEROS: [u8; 4096] = [0; 4096];
const SMALL_WRITE_BYTES: u64 = 32 << 10;

/// Segments that nothing refers to any more, waiting to be written over.
#[derive(Clone)]
pub struct Spares {
    pub(crate) files: Arc<Mutex<Vec<FileId>>>,
    /// An earlier segment may be a spare whose rename a crash undid. It would then hold valid records of the very
    /// segment that is written next.
    pub(crate) first_reusable: FileId,
}

impl Spares {
    /// For a journal that was recovered up to `end`.
    pub fn new(end: Position) -> Self {
        Self { files: Arc::default(), first_reusable: end.file() }
    }
}

struct Active {
    file: File,
    segment: u64,
    size: u64,
    synced: u32,
}

pub struct SegmentWriter {
    dir: Dir,
    salt: u64,
    spares: Spares,
    zero_ahead_blocks: usize,
    active: Option<Active>,
    end: Position,
    name_unsynced: bool,
}

impl SegmentWriter {
    /// Continues after `end`, as `recover` returned it.
    pub fn new(dir: Dir, salt: u64, end: Position, segment_bytes: u32, spares: Spares) -> Self {
        let zero_ahead_blocks = segment_bytes as usize / 16 / ZEROS.len();
        Self { dir, salt, spares, zero_ahead_blocks, active: None, end, name_unsynced: false }
    }

    /// Where the last batch that was written whole ends.
    pub fn end(&self) -> Position {
        self.end
    }

    /// Writes batches that follow each other. After a shortage the call may be repeated with the same batches.
    pub fn append(&mut self, batches: &[(Stamp, Batch)]) -> Result<(), LogError> {
        let written = batches.partition_point(|(_, batch)| batch.end() <= self.end);
        for run in batches[written..].chunk_by(|(_, a), (_, b)| a.start.segment == b.start.segment) {
            self.append_to_one_segment(run)?;
        }
        Ok(())
    }

    fn append_to_one_segment(&mut self, run: &[(Stamp, Batch)]) -> Result<(), LogError> {
        let (first, end) = (&run[0].1, run[run.len() - 1].1.end());
        assert_eq!(first.follows, self.end, "a batch must follow its predecessor");
        let (salt, zero_ahead_blocks) = (self.salt, self.zero_ahead_blocks);
        let active = self.activate(first.start)?;

        let mut headers = Vec::new();
        for (stamp, batch) in run {
            let mut checksum = crc32fast::Hasher::new();
            batch.chunks.iter().for_each(|chunk| checksum.update(chunk));
            let (len, checksum, follows) = (batch.len, checksum.finalize(), batch.follows.offset);
            RecordHeader {
                stamp: *stamp,
                offset: batch.start.offset,
                len,
                checksum,
                synced: active.synced,
                follows,
            }
            .encode(salt, batch.start.segment, &mut headers);
        }
        let file_header = file_header(end.file());
        let opens_file = first.start != first.follows;
        let mut parts: Vec<_> = opens_file.then(|| IoSlice::new(&file_header)).into_iter().collect();
        for ((_, batch), header) in run.iter().zip(headers.chunks(headers.len() / run.len())) {
            parts.push(IoSlice::new(header));
            parts.extend(batch.chunks.iter().map(|chunk| IoSlice::new(chunk)));
        }
        let (from, to) = (if opens_file { 0 } else { first.start.offset.into() }, u64::from(end.offset));
        active.file.write_all_at(&mut parts, from)?;

        if to > active.size {
            active.size = to;
            let mut zeros = vec![IoSlice::new(&ZEROS); zero_ahead_blocks];
            // The zeros only save time, so a disk that has no room for them does without.
            if to - from < SMALL_WRITE_BYTES && active.file.write_all_at(&mut zeros, to).is_ok() {
                active.size += (zero_ahead_blocks * ZEROS.len()) as u64;
            }
        }
        self.end = end;
        Ok(())
    }

    fn activate(&mut self, start: Position) -> Result<&mut Active, LogError> {
        if self.active.as_ref().is_none_or(|active| active.segment != start.segment) {
            // Recovery relies on this: a segment that has a successor is complete.
            self.sync()?;
            let name = start.file().name();
            let is_new = start.segment != self.end.segment;
            if is_new {
                // Locked throughout, so that the collector never sees a spare's name that is about to go.
                let mut spares = self.spares.files.lock();
                spares.pop().map(|spare| self.dir.rename(&spare.name(), &name)).transpose()?;
            }
            let file = self.dir.open_or_create(&name)?;
            let synced = if is_new { 0 } else { self.end.offset };
            self.active = Some(Active { size: file.size()?, file, segment: start.segment, synced });
            self.name_unsynced = is_new;
        }
        Ok(self.active.as_mut().expect("it was just opened"))
    }

    pub fn sync(&mut self) -> Result<(), LogError> {
        let Some(active) = self.active.as_mut().filter(|active| active.segment == self.end.segment) else {
            return Ok(());
        };
        if active.synced < self.end.offset {
            active.file.sync()?;
            active.synced = self.end.offset;
        }
        if self.name_unsynced {
            self.dir.sync()?;
            self.name_unsynced = false;
        }
        Ok(())
    }
}
