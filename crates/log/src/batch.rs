//! A batch of bytes for the journal. Its position is fixed before it is written, so whatever it holds has
//! a `Place` from the moment it is added.

use std::fmt;

use bytes::Bytes;

use crate::segment::{FILE_HEADER_BYTES, RECORD_HEADER_BYTES};
use crate::{Place, Position};

/// Bytes at least this long are kept by reference; copying shorter ones is cheaper than a longer vectored write.
const SHARE_FROM_BYTES: usize = 8 << 10;
/// Copied bytes are gathered in chunks of about this size, so that a growing batch is never moved.
const CHUNK_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Batch {
    /// Where the batch before this one ended. A batch is valid only right after its predecessor.
    pub follows: Position,
    /// Where its record starts: at `follows`, or at the start of the next segment.
    pub start: Position,
    pub(crate) chunks: Vec<Bytes>,
    pub(crate) len: u32,
}

impl Batch {
    pub fn end(&self) -> Position {
        Position { offset: self.start.offset + RECORD_HEADER_BYTES + self.len, ..self.start }
    }

    pub fn payload_bytes(&self) -> usize {
        self.len as usize
    }

    /// A place that `BatchBuilder::append` gave out for this batch.
    pub fn read(&self, place: Place) -> Bytes {
        find(&self.chunks, self.start, place).expect("the place lies in the batch")
    }
}

/// No place spans two chunks. An error holds the place's offset past the last chunk.
fn find(chunks: &[Bytes], start: Position, place: Place) -> Result<Bytes, usize> {
    let mut offset = (place.offset - start.offset - RECORD_HEADER_BYTES) as usize;
    for chunk in chunks {
        if offset < chunk.len() {
            return Ok(chunk.slice(offset..offset + place.len as usize));
        }
        offset -= chunk.len();
    }
    Err(offset)
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}", self.len, self.start)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub struct BatchBuilder {
    segment_bytes: u32,
    follows: Position,
    start: Position,
    chunks: Vec<Bytes>,
    chunked_bytes: usize,
    tail: Vec<u8>,
}

impl BatchBuilder {
    /// Starts after `end`. A segment ends with the batch that takes it past `segment_bytes`.
    pub fn new(end: Position, segment_bytes: u32) -> Self {
        let (follows, start, chunks, tail) = (end, end, Vec::new(), Vec::new());
        let mut builder = Self { segment_bytes, follows, start, chunks, chunked_bytes: 0, tail };
        if end.segment == 0 || end.offset >= segment_bytes {
            builder.start_segment();
        }
        builder
    }

    /// Makes the batch, which must be empty, the first of a new segment.
    pub fn start_segment(&mut self) {
        assert!(self.is_empty(), "places in the batch have been handed out");
        self.start = Position { segment: self.follows.segment + 1, offset: FILE_HEADER_BYTES };
    }

    pub fn len(&self) -> usize {
        self.chunked_bytes + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the last finished batch ended.
    pub fn follows(&self) -> Position {
        self.follows
    }

    fn offset(&self) -> u32 {
        let len = u32::try_from(self.len()).expect("admission keeps batches far below 4 GiB");
        self.start.offset + RECORD_HEADER_BYTES + len
    }

    /// The end of the batch, for appending small values.
    #[inline]
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.tail
    }

    #[inline]
    pub fn append(&mut self, bytes: &Bytes) -> Place {
        let place = Place { file: self.start.file(), offset: self.offset(), len: bytes.len() as u32 };
        if bytes.len() >= SHARE_FROM_BYTES {
            self.close_chunk();
            self.chunked_bytes += bytes.len();
            self.chunks.push(bytes.clone());
        } else {
            if self.tail.len() + bytes.len() > CHUNK_BYTES - SHARE_FROM_BYTES / 8 {
                self.close_chunk();
                self.tail.reserve(CHUNK_BYTES);
            }
            self.tail.extend_from_slice(bytes);
        }
        place
    }

    /// A place that `append` gave out since the last `finish`.
    pub fn read(&self, place: Place) -> Bytes {
        find(&self.chunks, self.start, place)
            .unwrap_or_else(|offset| Bytes::copy_from_slice(&self.tail[offset..][..place.len as usize]))
    }

    fn close_chunk(&mut self) {
        if !self.tail.is_empty() {
            self.chunked_bytes += self.tail.len();
            self.chunks.push(std::mem::take(&mut self.tail).into());
        }
    }

    /// Ends the batch, which may be empty, and starts the next.
    pub fn finish(&mut self) -> Batch {
        self.close_chunk();
        let chunks = std::mem::take(&mut self.chunks);
        let batch = Batch { follows: self.follows, start: self.start, chunks, len: self.len() as u32 };
        *self = Self::new(batch.end(), self.segment_bytes);
        batch
    }
}
