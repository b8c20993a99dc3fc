//! What can go wrong on disk, always with the file's name.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use rustix::io::Errno;

use crate::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// Apart from `Io` because it is never retried: the kernel may have dropped the data and cleared the error.
    #[error("cannot sync {}: {cause}", path.display())]
    Sync { path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged at offset {offset}: {problem} (`leveret check` tells what is affected, and can salvage the rest)",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u64, problem: &'static str },
    #[error(
        "{} has format version {found}, and this Leveret reads up to {FORMAT_VERSION}: run a newer release",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{} is missing, or is no data directory of Leveret", path.display())]
    NoData { path: PathBuf },
    #[error("{} is not empty", path.display())]
    Occupied { path: PathBuf },
    #[error("{} holds a restore or a salvage that did not finish: empty it, and run that again", path.display())]
    Incomplete { path: PathBuf },
}

/// Bytes that are not as they were written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub path: PathBuf,
    pub offset: u64,
    pub problem: &'static str,
}

impl Damage {
    pub const MISSING: &str = "the file is missing";

    pub(crate) fn into_error(self) -> LogError {
        LogError::Damaged { path: self.path, offset: self.offset, problem: self.problem }
    }
}

impl LogError {
    /// For the failure to read something that must exist. A failure that says nothing about the data stays one.
    pub fn into_damage(self) -> Result<Damage, Self> {
        match self {
            Self::Damaged { path, offset, problem } => Ok(Damage { path, offset, problem }),
            Self::Io { path, cause, .. } if cause.kind() == ErrorKind::NotFound => {
                Ok(Damage { path, offset: 0, problem: Damage::MISSING })
            }
            Self::Io { path, cause, .. } if Errno::from_io_error(&cause) == Some(Errno::IO) => {
                Ok(Damage { path, offset: 0, problem: "the disk cannot read a part of the file" })
            }
            other => Err(other),
        }
    }

    pub fn is_disk_full(&self) -> bool {
        matches!(self.kind(), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
    }

    pub fn is_not_found(&self) -> bool {
        self.kind() == Some(ErrorKind::NotFound)
    }

    /// Whether the same call may succeed later, once space or file descriptors are free again.
    pub fn is_shortage(&self) -> bool {
        let errno = match self {
            Self::Io { cause, .. } => Errno::from_io_error(cause),
            _ => None,
        };
        self.is_disk_full() || matches!(errno, Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
    }

    fn kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Io { cause, .. } => Some(cause.kind()),
            _ => None,
        }
    }
}
