//! Reads the journal back, and tells damage from a torn, unsynced end. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::header::{
    FILE_HEADER_BYTES, RECORD_HEADER_BYTES, RecordHeader, Stamp, file_header, marker, salt_of,
};
use crate::disk::{Dir, File};
use crate::{Damage, FileId, FileKind, LogError, Place, Position};

pub struct Record {
    pub stamp: Stamp,
    pub place: Place,
    pub payload: Bytes,
}

pub enum Found {
    Record(Record),
    /// Something that was synced cannot be read. The bytes are what is left of its payload, and cannot be trusted.
    Gap(Damage, Bytes),
    /// One or more segments in a row.
    Missing(Damage),
}

/// How the newest segment ends.
pub struct Ending {
    pub(super) tail: Tail,
    /// Up to here it is known to have been synced.
    pub(super) synced: u32,
    /// Up to here its records are whole.
    pub(super) offset: u32,
    /// Where the last of the torn records after that ends. What follows is padding, or is left from an earlier use.
    pub(super) torn_end: Option<u32>,
}

impl Ending {
    pub fn torn(&self) -> Option<Damage> {
        let path = self.tail.file.path().to_owned();
        self.torn_end.map(|_| Damage {
            path,
            offset: self.offset.into(),
            problem: "the last write is incomplete",
        })
    }
}

/// A segment's bytes from some offset to its end.
pub(super) struct Tail {
    pub(super) file: File,
    pub(super) from: Position,
    bytes: Bytes,
}

impl Tail {
    fn read(dir: &Dir, from: Position) -> Result<Self, LogError> {
        let file = dir.open(&from.file().name())?;
        let size = file.size()?;
        if size >= FILE_HEADER_BYTES.into() {
            let header = file.read(0, FILE_HEADER_BYTES as usize)?;
            if header[..8] == file_header(from.file())[..8] {
                file.check_version(u32::from_le_bytes(std::array::from_fn(|byte| header[8 + byte])))?;
            }
        }
        let bytes = match size.checked_sub(from.offset.into()) {
            Some(len) => file.read(from.offset.into(), len as usize)?.into(),
            None if from.offset == FILE_HEADER_BYTES => Bytes::new(),
            None => return Err(file.damaged(size, "the file ends before its checkpoint")),
        };
        Ok(Self { file, from, bytes })
    }

    pub(super) fn rest(&self, offset: u32) -> &[u8] {
        &self.bytes[(offset - self.from.offset) as usize..]
    }

    fn header(&self, salt: u64, offset: u32) -> Option<RecordHeader> {
        RecordHeader::decode(salt, Position { offset, ..self.from }, self.rest(offset))
    }

    fn record(&self, salt: u64, offset: u32) -> Option<(RecordHeader, Record)> {
        let header = self.header(salt, offset)?;
        let place = Place { file: self.from.file(), offset: offset + RECORD_HEADER_BYTES, len: header.len };
        let payload = self.rest(place.offset).get(..header.len as usize)?;
        let record = Record { stamp: header.stamp, place, payload: self.bytes.slice_ref(payload) };
        (crc32fast::hash(payload) == header.checksum).then_some((header, record))
    }

    /// The headers that survive at or after `offset`.
    fn headers_from(&self, salt: u64, offset: u32) -> impl Iterator<Item = RecordHeader> {
        let marker = marker(salt, self.from.segment);
        let found = memchr::memmem::find_iter(self.rest(offset), &marker).into_owned();
        found.filter_map(move |at| self.header(salt, offset + at as u32))
    }

    /// What stands where the payload of the unreadable record at `offset` was, given the next header.
    fn remains(&self, salt: u64, offset: u32, next: Option<u32>) -> Bytes {
        let len = self.header(salt, offset).map(|header| header.len);
        let len = len.or(next.map(|next| (next - offset).saturating_sub(RECORD_HEADER_BYTES))).unwrap_or(0);
        let payload = self.rest(offset).get(RECORD_HEADER_BYTES as usize..).unwrap_or_default();
        self.bytes.slice_ref(&payload[..payload.len().min(len as usize)])
    }
}

fn segments(dir: &Dir) -> Result<impl Iterator<Item = u64>, LogError> {
    Ok(dir.files()?.into_iter().filter(|file| file.kind() == FileKind::Segment).map(FileId::number))
}

/// Gives `visit` all that follows `checkpoint`, and goes on past damage for as long as `visit` does not fail.
/// Returns where the last record ends.
pub fn scan(
    dir: &Dir,
    salt: u64,
    checkpoint: Position,
    visit: impl FnMut(Found) -> Result<(), LogError>,
) -> Result<(Position, Option<Ending>), LogError> {
    let mut expected = checkpoint.segment.max(1);
    let present: BTreeSet<_> = segments(dir)?.filter(|&segment| segment >= expected).collect();
    let mut scanner = Scanner { dir, salt, end: checkpoint, in_gap: false, visit };
    if present.is_empty() && checkpoint.segment > 0 {
        scanner.missing(expected, 1)?;
    }
    let mut ending = None;
    for &segment in &present {
        if segment > expected {
            scanner.missing(expected, segment - expected)?;
        }
        expected = segment + 1;
        let start = Position { segment, offset: FILE_HEADER_BYTES };
        match Tail::read(dir, start.max(checkpoint)) {
            Ok(tail) => ending = scanner.segment(tail, present.last() == Some(&segment))?,
            Err(error) => scanner.report(Found::Gap(error.into_damage()?, Bytes::new()))?,
        }
    }
    Ok((scanner.end, ending))
}

struct Scanner<'a, V> {
    dir: &'a Dir,
    salt: u64,
    end: Position,
    /// Whether damage was reported since `end`.
    in_gap: bool,
    visit: V,
}

impl<V: FnMut(Found) -> Result<(), LogError>> Scanner<'_, V> {
    fn report(&mut self, found: Found) -> Result<(), LogError> {
        self.in_gap = !matches!(found, Found::Record(_));
        (self.visit)(found)
    }

    fn missing(&mut self, first: u64, count: u64) -> Result<(), LogError> {
        let path = self.dir.path().join(FileId::new(FileKind::Segment, first).name());
        let problem = if count == 1 { Damage::MISSING } else { "the file is missing, and so is the next" };
        self.report(Found::Missing(Damage { path, offset: 0, problem }))
    }

    fn unreadable(&mut self, at: Position, remains: Bytes) -> Result<(), LogError> {
        let (path, problem) = (self.dir.path().join(at.file().name()), "a synced record is unreadable");
        self.report(Found::Gap(Damage { path, offset: at.offset.into(), problem }, remains))
    }

    fn segment(&mut self, tail: Tail, is_newest: bool) -> Result<Option<Ending>, LogError> {
        let (salt, Position { segment, mut offset }) = (self.salt, tail.from);
        let mut synced = offset;
        if !self.in_gap && tail.header(salt, offset).is_some_and(|first| first.follows != self.end.offset) {
            self.unreadable(self.end, Bytes::new())?;
        }
        loop {
            while let Some((header, record)) = tail.record(salt, offset) {
                (offset, synced) = (record.place.end(), synced.max(header.synced));
                self.end = Position { segment, offset };
                self.report(Found::Record(record))?;
            }
            let survivors = || tail.headers_from(salt, offset);
            if is_newest && survivors().all(|header| header.synced <= offset) {
                let torn_end =
                    survivors().map(|header| header.offset + RECORD_HEADER_BYTES + header.len).max();
                return Ok(Some(Ending { tail, synced, offset, torn_end }));
            }
            // A segment that has a successor was synced to its end, even if that successor is empty.
            if self.end.segment == segment && survivors().next().is_none() {
                return Ok(None);
            }
            let next = survivors().map(|header| header.offset).find(|&next| next > offset);
            self.unreadable(Position { segment, offset }, tail.remains(salt, offset, next))?;
            let Some(next) = next else { return Ok(None) };
            offset = next;
        }
    }
}

/// Works a journal's salt out from the first record of each segment.
pub fn recover_salt(dir: &Dir) -> Result<Option<u64>, LogError> {
    let mut votes = BTreeMap::<u64, Vec<u64>>::new();
    for segment in segments(dir)? {
        let at = Position { segment, offset: FILE_HEADER_BYTES };
        let file = dir.open(&at.file().name());
        match file.and_then(|file| file.read(at.offset.into(), RECORD_HEADER_BYTES as usize)) {
            Ok(header) => {
                salt_of(at, &header).into_iter().for_each(|salt| votes.entry(salt).or_default().push(segment))
            }
            Err(error) => _ = error.into_damage()?,
        }
    }
    // The newest segment may be a spare that was renamed and not yet written, and then gives a wrong answer.
    let best = votes.into_iter().max_by_key(|(_, segments)| (segments.len(), std::cmp::Reverse(segments[0])));
    Ok(best.map(|(salt, _)| salt))
}
