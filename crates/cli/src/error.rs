//! Why a command failed, and the exit code that tells a script so.

use std::io;
use std::path::Path;

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

/// No message holds a password or a control character.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name}: {cause}")]
    Local { name: String, cause: io::Error },
    #[error("{0}")]
    Unexpected(String),
    #[error("{0}")]
    Usage(String),
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("the broker refused user {user:?}: {reason}")]
    Refused { user: String, reason: String },
    #[error("not found: {0}")]
    NotFound(String),
    #[error("the broker rejected the request: {0}")]
    Rejected(String),
    #[error("the broker is unhealthy: {0}")]
    Unhealthy(String),
    #[error("no queue took the message with routing key {0:?}")]
    Unrouted(String),
}

impl Error {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Local { .. } | Self::Unexpected(_) => 1,
            // As clap does.
            Self::Usage(_) => 2,
            Self::Unreachable { .. } => 3,
            Self::Refused { .. } => 4,
            Self::NotFound(_) => 5,
            Self::Rejected(_) => 6,
            Self::Unhealthy(_) => 7,
            Self::Unrouted(_) => 8,
        }
    }

    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        Self::Local { name: format!("{path:?}"), cause }
    }
}
