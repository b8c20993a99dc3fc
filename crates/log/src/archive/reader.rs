//! Takes an archive apart, and believes nothing in it before its checksum.

use std::io::{ErrorKind, Read};

use crc32fast::Hasher;

use super::{ArchiveError, MAGIC};
use crate::{FORMAT_VERSION, LogError};

const CHUNK_BYTES: usize = 256 << 10;

/// Its name is whatever the archive says. `Reader::content` must be called before the next is asked for.
pub struct Member {
    pub name: String,
    size: u64,
}

pub struct Reader<R> {
    input: R,
    offset: u64,
    total_bytes: u64,
    checksum: Hasher,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<Self, ArchiveError> {
        let mut reader = Self { input, offset: 0, total_bytes: 0, checksum: Hasher::new() };
        if reader.field()? != *MAGIC {
            return Err(ArchiveError::Foreign);
        }
        // A later version may lay out the rest differently.
        let version = u32::from_le_bytes(reader.field()?);
        if version > FORMAT_VERSION {
            return Err(ArchiveError::NewerFormat(version));
        }
        reader.total_bytes = u64::from_le_bytes(reader.field()?);
        reader.verify()?;
        Ok(reader)
    }

    pub fn next_member(&mut self) -> Result<Option<Member>, ArchiveError> {
        if self.offset >= self.total_bytes {
            let is_end = self.offset == self.total_bytes && self.read_some(&mut [0])? == 0;
            return if is_end { Ok(None) } else { Err(self.damaged("it goes on past its end")) };
        }
        let mut name = vec![0; self.field::<1>()?[0].into()];
        self.take(&mut name)?;
        let size = u64::from_le_bytes(self.field()?);
        self.verify()?;
        Ok(Some(Member { name: String::from_utf8_lossy(&name).into_owned(), size }))
    }

    /// Gives `write` the member's bytes piece by piece, with their offsets. They are good only if this succeeds.
    pub fn content(
        &mut self,
        member: Member,
        mut write: impl FnMut(&[u8], u64) -> Result<(), LogError>,
    ) -> Result<(), ArchiveError> {
        let len_at = |offset: u64| (member.size - offset).min(CHUNK_BYTES as u64) as usize;
        let mut buffer = vec![0; len_at(0)];
        for offset in (0..member.size).step_by(CHUNK_BYTES) {
            let chunk = &mut buffer[..len_at(offset)];
            self.take(chunk)?;
            write(chunk, offset)?;
        }
        self.verify()
    }

    fn read_some(&mut self, buffer: &mut [u8]) -> Result<usize, ArchiveError> {
        loop {
            match self.input.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => return read.inspect(|&len| self.offset += len as u64).map_err(ArchiveError::Stream),
            }
        }
    }

    fn fill(&mut self, mut buffer: &mut [u8]) -> Result<(), ArchiveError> {
        while !buffer.is_empty() {
            match self.read_some(buffer)? {
                0 => return Err(ArchiveError::Truncated(self.offset)),
                len => buffer = &mut buffer[len..],
            }
        }
        Ok(())
    }

    /// Reads bytes that the next checksum covers.
    fn take(&mut self, buffer: &mut [u8]) -> Result<(), ArchiveError> {
        self.fill(buffer)?;
        self.checksum.update(buffer);
        Ok(())
    }

    fn field<const N: usize>(&mut self) -> Result<[u8; N], ArchiveError> {
        let mut bytes = [0; N];
        self.take(&mut bytes).map(|()| bytes)
    }

    fn verify(&mut self) -> Result<(), ArchiveError> {
        let mut stated = [0; 4];
        self.fill(&mut stated)?;
        if u32::from_le_bytes(stated) != self.checksum.clone().finalize() {
            return Err(self.damaged("a checksum does not match"));
        }
        Ok(())
    }

    fn damaged(&self, problem: &'static str) -> ArchiveError {
        ArchiveError::Damaged { offset: self.offset, problem }
    }
}
