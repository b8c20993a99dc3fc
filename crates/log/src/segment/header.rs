//! The headers of files and records. All numbers are little-endian.

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};

use crate::{FORMAT_VERSION, FileId, Position};

pub(crate) const FILE_HEADER_BYTES: u32 = 16;
pub(crate) const RECORD_HEADER_BYTES: u32 = 56;

/// Starts every segment, pack and scratch file: `LEVERET`, the kind, the format version, four zero bytes.
pub(crate) fn file_header(file: FileId) -> [u8; FILE_HEADER_BYTES as usize] {
    let mut header = *b"LEVERET\0\0\0\0\0\0\0\0\0";
    header[7] = file.kind() as u8;
    header[8..12].copy_from_slice(&FORMAT_VERSION.to_le_bytes());
    header
}

/// Identifies a record to the consensus layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    pub index: u64,
    pub term: u64,
    pub leader: u64,
}

/// Starts every record of one segment. It depends on the log's secret salt and on the segment's number, so
/// neither a message body nor what is left in a recycled file can pass as a record.
pub(super) fn marker(salt: u64, segment: u64) -> [u8; 8] {
    ((salt ^ segment.wrapping_mul(0x9E37_79B9_7F4A_7C15) << 1) | 1).to_le_bytes()
}

/// A salt under which `bytes` are an intact header at that position. Making a marker is its own inverse.
pub(super) fn salt_of(at: Position, bytes: &[u8]) -> Option<u64> {
    let salt = u64::from_le_bytes(marker(u64::from_le_bytes(*bytes.first_chunk()?), at.segment));
    RecordHeader::decode(salt, at, bytes).map(|_| salt)
}

pub(super) struct RecordHeader {
    pub(super) stamp: Stamp,
    pub(super) offset: u32,
    pub(super) len: u32,
    pub(super) checksum: u32,
    /// The segment was synced up to here when the record was written, so a bad record below is damage.
    pub(super) synced: u32,
    /// Where the preceding record ended, in this segment or the one before.
    pub(super) follows: u32,
}

impl RecordHeader {
    pub(super) fn encode(&self, salt: u64, segment: u64, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_slice(&marker(salt, segment));
        [self.stamp.index, self.stamp.term, self.stamp.leader]
            .into_iter()
            .for_each(|word| out.put_u64_le(word));
        [self.offset, self.len, self.checksum, self.synced, self.follows]
            .into_iter()
            .for_each(|word| out.put_u32_le(word));
        out.put_u32_le(crc32fast::hash(&out[start..]));
    }

    pub(super) fn decode(salt: u64, at: Position, bytes: &[u8]) -> Option<Self> {
        let (fields, checksum) = bytes.get(..RECORD_HEADER_BYTES as usize)?.split_last_chunk::<4>()?;
        let mut rest = fields.strip_prefix(&marker(salt, at.segment))?;
        let stamp = Stamp { index: rest.get_u64_le(), term: rest.get_u64_le(), leader: rest.get_u64_le() };
        let intact =
            rest.get_u32_le() == at.offset && crc32fast::hash(fields) == u32::from_le_bytes(*checksum);
        let [len, checksum, synced, follows] = std::array::from_fn(|_| rest.get_u32_le());
        intact.then_some(Self { stamp, offset: at.offset, len, checksum, synced, follows })
    }
}
