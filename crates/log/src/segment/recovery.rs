//! Reads the journal's tail back after a stop. It trims a torn, unsynced end and nothing else.

use bytes::Bytes;

use super::header::{FILE_HEADER_BYTES, RECORD_HEADER_BYTES, RecordHeader, Stamp, file_header, marker};
use crate::disk::{Dir, File};
use crate::{FileId, FileKind, LogError, Place, Position};

pub struct Record {
    pub stamp: Stamp,
    pub place: Place,
    pub payload: Bytes,
}

/// A segment's bytes from some offset to its end.
struct Tail {
    file: File,
    from: Position,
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

    fn rest(&self, offset: u32) -> &[u8] {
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
    fn headers_from(&self, salt: u64, offset: u32) -> Vec<RecordHeader> {
        let marker = marker(salt, self.from.segment);
        let found = memchr::memmem::find_iter(self.rest(offset), &marker);
        found.filter_map(|at| self.header(salt, offset + at as u32)).collect()
    }
}

/// Gives `replay` each record after `checkpoint`, makes them all durable, and returns where they end.
pub fn recover(
    dir: &Dir,
    salt: u64,
    checkpoint: Position,
    mut replay: impl FnMut(Record) -> Result<(), LogError>,
) -> Result<Position, LogError> {
    let files = dir.list()?.into_iter().filter_map(|name| FileId::from_name(&name));
    let newest = files.filter(|file| file.kind() == FileKind::Segment).map(FileId::number).max();
    let newest = newest.unwrap_or(0).max(checkpoint.segment);
    let mut end = checkpoint;
    for segment in checkpoint.segment.max(1)..=newest {
        let from = if segment == end.segment { end } else { Position { segment, offset: FILE_HEADER_BYTES } };
        let tail = Tail::read(dir, from).map_err(|error| match error.is_not_found() {
            true => dir.damaged(&from.file().name(), 0, "the file is missing"),
            false => error,
        })?;
        let (mut offset, mut synced) = (from.offset, from.offset);
        let lost_before = |end: Position| {
            dir.damaged(&end.file().name(), end.offset.into(), "a synced record is unreadable")
        };
        if tail.header(salt, offset).is_some_and(|first| first.follows != end.offset) {
            return Err(lost_before(end));
        }
        while let Some((header, record)) = tail.record(salt, offset) {
            (offset, synced) = (record.place.end(), synced.max(header.synced));
            end = Position { segment, offset };
            replay(record)?;
        }
        let survivors = tail.headers_from(salt, offset);
        if segment == newest {
            if survivors.iter().any(|header| header.synced > offset) {
                return Err(lost_before(Position { segment, offset }));
            }
            if !survivors.is_empty() {
                keep_torn_bytes(dir, &tail, offset, &survivors);
            }
            seal(dir, &tail, synced, offset, !survivors.is_empty())?;
        } else if end.segment != segment {
            return Err(lost_before(from));
        } else if !survivors.is_empty() {
            // A segment that has a successor was synced to its end, even if that successor is empty.
            return Err(lost_before(end));
        }
    }
    dir.sync()?;
    Ok(end)
}

fn keep_torn_bytes(dir: &Dir, tail: &Tail, offset: u32, survivors: &[RecordHeader]) {
    // What follows the torn records is padding, or is left from the file's earlier use.
    let end = survivors
        .iter()
        .map(|header| header.offset + RECORD_HEADER_BYTES + header.len)
        .max()
        .unwrap_or(offset);
    let torn = &tail.rest(offset)[..tail.rest(offset).len().min((end - offset) as usize)];
    let name = format!("{}.torn-{offset}", tail.from.file().name());
    let copy = dir.open_or_create(&name).and_then(|file| file.write(torn, 0));
    let path = dir.path().join(name);
    match copy {
        Ok(()) => {
            tracing::warn!(copy = %path.display(), "trimmed the journal's last write, which was incomplete")
        }
        Err(error) => {
            tracing::warn!(%error, "trimmed the journal's last write, which was incomplete; no copy was kept")
        }
    }
}

/// Makes the newest segment durable up to `end`, with no record beyond.
fn seal(dir: &Dir, tail: &Tail, synced: u32, end: u32, torn: bool) -> Result<(), LogError> {
    if end == FILE_HEADER_BYTES {
        return dir.remove(&tail.from.file().name());
    }
    if torn {
        tail.file.truncate(end.into())?;
    }
    // After a failed sync the page cache shows bytes that the disk lacks, and calls them clean. Only writing
    // them again makes the next sync mean something.
    if synced == FILE_HEADER_BYTES {
        tail.file.write(&file_header(tail.from.file()), 0)?;
    }
    tail.file.write(&tail.rest(synced)[..(end - synced) as usize], synced.into())?;
    tail.file.sync()
}
