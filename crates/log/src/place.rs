//! Addresses on disk.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A part of the journal. Offsets in it are chosen by the leader, so they are the same on every replica.
    Segment,
    /// Index pages and compacted bodies; synced before a checkpoint refers to it.
    Pack,
    /// Transient data that did not fit in memory; never synced, and deleted at start.
    Scratch,
}

impl FileKind {
    const ALL: [Self; 3] = [Self::Segment, Self::Pack, Self::Scratch];

    fn extension(self) -> &'static str {
        match self {
            Self::Segment => "segment",
            Self::Pack => "pack",
            Self::Scratch => "scratch",
        }
    }
}

/// A file's kind and number. Numbers start at 1 and only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(u64);

impl FileId {
    pub const fn new(kind: FileKind, number: u64) -> Self {
        Self(number << 2 | kind as u64)
    }

    pub fn kind(self) -> FileKind {
        match self.0 & 3 {
            0 => FileKind::Segment,
            1 => FileKind::Pack,
            _ => FileKind::Scratch,
        }
    }

    pub fn number(self) -> u64 {
        self.0 >> 2
    }

    pub(crate) fn name(self) -> String {
        format!("{:012}.{}", self.number(), self.kind().extension())
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let (number, extension) = name.split_once('.')?;
        let kind = FileKind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
        Some(Self::new(kind, number.parse().ok()?)).filter(|file| file.name() == name)
    }
}

/// A run of bytes in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: FileId,
    pub offset: u32,
    pub len: u32,
}

impl Place {
    pub fn end(self) -> u32 {
        self.offset + self.len
    }

    /// Where in the journal the bytes end, if that is where they are.
    pub fn position(self) -> Option<Position> {
        (self.file.kind() == FileKind::Segment)
            .then(|| Position { segment: self.file.number(), offset: self.end() })
    }
}

/// A point in the journal. The default lies before the first segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: u64,
    pub offset: u32,
}

impl Position {
    pub fn file(self) -> FileId {
        FileId::new(FileKind::Segment, self.segment)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.segment, self.offset)
    }
}
