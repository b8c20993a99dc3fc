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
    #[error("{} is not empty", path.display())]
    Occupied { path: PathBuf },
    #[error("{} holds a restore or a salvage that did not finish: empty it, and run that again", path.display())]
    Incomplete { path: PathBuf },
}

impl LogError {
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
