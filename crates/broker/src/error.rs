//! Why a request is refused. The texts are RabbitMQ's, since clients and people search for them.

use std::fmt;

use leveret_shard::InvalidMessage;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    AccessRefused(String),
    /// The queue is exclusive to another connection.
    #[error("{0}")]
    Locked(String),
    /// The request is invalid, or contradicts what exists.
    #[error("{0}")]
    Precondition(String),
    /// The client broke a rule that a correct one never breaks.
    #[error("{0}")]
    NotAllowed(String),
    #[error("{0}")]
    NotSupported(String),
    /// The request may work later.
    #[error("{0}")]
    Unavailable(String),
}

impl From<InvalidMessage> for Error {
    fn from(error: InvalidMessage) -> Self {
        Self::Precondition(error.to_string())
    }
}

/// A queue or an exchange, as error texts name it.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) kind: &'static str,
    pub(crate) name: &'a [u8],
    pub(crate) vhost: &'a str,
}

impl<'a> Subject<'a> {
    pub(crate) fn queue(vhost: &'a str, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { kind: "queue", name: name.as_ref(), vhost }
    }

    pub(crate) fn exchange(vhost: &'a str, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { kind: "exchange", name: name.as_ref(), vhost }
    }

    #[cold]
    pub(crate) fn not_found(self) -> Error {
        Error::NotFound(format!("no {self}"))
    }

    /// Names that start with `amq.` are the broker's to give.
    pub(crate) fn check_prefix(self) -> Result<(), Error> {
        if !self.name.starts_with(b"amq.") {
            return Ok(());
        }
        let name = String::from_utf8_lossy(self.name);
        Err(Error::AccessRefused(format!("{} name '{name}' contains reserved prefix 'amq.*'", self.kind)))
    }

    pub(crate) fn inequivalent(
        self,
        key: &str,
        received: impl fmt::Display,
        current: impl fmt::Display,
    ) -> Error {
        Error::Precondition(format!(
            "inequivalent arg '{key}' for {self}: received {received} but current is {current}"
        ))
    }

    /// Checks one field of a repeated declaration.
    pub(crate) fn check_same<T: PartialEq + fmt::Display>(
        self,
        key: &str,
        received: T,
        current: T,
    ) -> Result<(), Error> {
        if received == current {
            return Ok(());
        }
        Err(self.inequivalent(key, format_args!("'{received}'"), format_args!("'{current}'")))
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} '{}' in vhost '{}'", self.kind, String::from_utf8_lossy(self.name), self.vhost)
    }
}
