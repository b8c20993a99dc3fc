//! Produces an archive from files that are in use, as fast as it is read.

use std::collections::VecDeque;
use std::io::{self, Read};

use crc32fast::Hasher;

use super::{HEADER_BYTES, MAGIC, MEMBER_BYTES};
use crate::disk::{Dir, File};
use crate::{FORMAT_VERSION, FileId, Hold, LogError, Position};

/// One directory's share of an archive.
pub struct Part {
    pub name: &'static str,
    pub dir: Dir,
    pub hold: Hold,
    /// These are replaced by a rename, so an open one stays as it is.
    pub documents: Vec<(&'static str, File)>,
    /// Where its journal is cut.
    pub end: Position,
}

enum Source {
    Open(File),
    /// Opened for each read, so that a backup that has stalled keeps no space through a descriptor.
    Held {
        part: usize,
        file: FileId,
    },
}

struct Member {
    name: String,
    size: u64,
    source: Source,
}

pub struct Writer {
    parts: Vec<Part>,
    members: VecDeque<Member>,
    /// How much of the first member has been read.
    offset: u64,
    /// Headers and checksums that come before it.
    framing: VecDeque<u8>,
    checksum: Hasher,
    total_bytes: u64,
}

impl Writer {
    pub fn new(mut parts: Vec<Part>) -> Result<Self, LogError> {
        let mut members = VecDeque::new();
        for (index, part) in parts.iter_mut().enumerate() {
            // Documents go first, which closes them early.
            for (name, file) in part.documents.drain(..) {
                let (name, size) = (format!("{}/{name}", part.name), file.size()?);
                members.push_front(Member { name, size, source: Source::Open(file) });
            }
            members.extend(part.hold.narrow(&part.dir, part.end)?.into_iter().map(|(file, size)| {
                let name = format!("{}/{}", part.name, file.name());
                Member { name, size, source: Source::Held { part: index, file } }
            }));
        }
        let sizes = members.iter().map(|member| MEMBER_BYTES + member.name.len() as u64 + member.size);
        let total_bytes = HEADER_BYTES + sizes.sum::<u64>();
        let (framing, checksum) = Default::default();
        let mut writer = Self { parts, members, offset: 0, framing, checksum, total_bytes };
        writer.frame(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &total_bytes.to_le_bytes()].concat());
        writer.announce_member();
        Ok(writer)
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    /// Queues `fields` and the checksum after them.
    fn frame(&mut self, fields: &[u8]) {
        self.checksum.update(fields);
        self.framing.extend(fields);
        self.framing.extend(self.checksum.clone().finalize().to_le_bytes());
    }

    fn announce_member(&mut self) {
        self.offset = 0;
        match self.members.front() {
            Some(Member { name, size, .. }) => {
                self.frame(&[&[name.len() as u8], name.as_bytes(), &size.to_le_bytes()].concat());
            }
            None => self.parts.clear(),
        }
    }

    fn read_member(&self, member: &Member, buffer: &mut [u8]) -> io::Result<()> {
        let read = match &member.source {
            Source::Open(file) => file.read_exact_at(buffer, self.offset),
            Source::Held { part, file } => self.parts[*part]
                .dir
                .open(&file.name())
                .and_then(|file| file.read_exact_at(buffer, self.offset)),
        };
        // After the read, since a file that is no longer held may have been written over meanwhile.
        self.parts.iter().try_for_each(|part| part.hold.renew()).map_err(io::Error::other)?;
        read.map_err(io::Error::other)
    }
}

impl Read for Writer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.framing.is_empty()
            && let Some(member) = self.members.front()
        {
            let len = (member.size - self.offset).min(buffer.len() as u64) as usize;
            self.read_member(member, &mut buffer[..len])?;
            self.checksum.update(&buffer[..len]);
            self.offset += len as u64;
            if self.offset == member.size {
                if let Source::Held { part, file } = member.source {
                    self.parts[part].hold.release(file);
                }
                self.members.pop_front();
                self.frame(&[]);
                self.announce_member();
            }
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
        }
        self.framing.read(buffer)
    }
}
