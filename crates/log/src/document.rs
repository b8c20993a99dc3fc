//! Small files that are replaced whole and atomically: checkpoints and Raft's own state.
//!
//! Layout: `LEVERETD`, the format version (u32), the CRC-32 of the content (u32), the content.

use std::io::IoSlice;

use bytes::Bytes;

use crate::disk::Dir;
use crate::{FORMAT_VERSION, LogError};

const MAGIC: &[u8; 8] = b"LEVERETD";
const HEADER_BYTES: usize = 16;

/// Replaces the file with the concatenation of `parts`, durably.
pub fn save(dir: &Dir, name: &str, parts: &[&[u8]]) -> Result<(), LogError> {
    let mut checksum = crc32fast::Hasher::new();
    parts.iter().for_each(|part| checksum.update(part));
    let header = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &checksum.finalize().to_le_bytes()].concat();
    let mut slices: Vec<_> = [&header[..]].iter().chain(parts).map(|part| IoSlice::new(part)).collect();

    let draft = format!("{name}.new");
    let file = dir.open_or_create(&draft)?;
    file.truncate(0)?;
    file.write_all_at(&mut slices, 0)?;
    file.sync()?;
    dir.rename(&draft, name)?;
    dir.sync()
}

pub fn load(dir: &Dir, name: &str) -> Result<Option<Bytes>, LogError> {
    let Some(file) = dir.open_if_present(name)? else { return Ok(None) };
    let bytes = Bytes::from(file.read(0, file.size()? as usize)?);
    if bytes.len() < HEADER_BYTES || !bytes.starts_with(MAGIC) {
        return Err(file.damaged(0, "it does not start as a Leveret file does"));
    }
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
    file.check_version(word(8))?;
    if word(12) != crc32fast::hash(&bytes[HEADER_BYTES..]) {
        return Err(file.damaged(HEADER_BYTES as u64, "the checksum does not match"));
    }
    Ok(Some(bytes.slice(HEADER_BYTES..)))
}
