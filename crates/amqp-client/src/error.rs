//! What can go wrong on a connection. No variant holds a password.

use std::{fmt, io};

use leveret_amqp_codec::{FrameError, Method, MethodError, MethodId};
use leveret_fields::FieldError;
use leveret_net::TlsError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: String, cause: io::Error },
    #[error("{0}")]
    Tls(TlsError),
    #[error("the connection failed: {0}")]
    Io(io::Error),
    #[error("the broker hung up")]
    HungUp,
    #[error("the broker sent nothing for two heartbeat intervals")]
    HeartbeatMissed,
    #[error("the broker did not complete the login in time")]
    LoginTimedOut,
    #[error("the server does not speak AMQP 0-9-1")]
    WrongProtocol,
    #[error("the broker does not offer the {wanted} login, only: {offered}")]
    LoginNotOffered { wanted: &'static str, offered: String },
    #[error("the broker closed the connection: {0}")]
    ConnectionClosed(Close),
    #[error("the broker closed channel {channel}: {close}")]
    ChannelClosed { channel: u16, close: Close },
    #[error("all {0} channel numbers are used")]
    OutOfChannels(u16),
    #[error("the broker sent {0} out of turn")]
    Unexpected(&'static str),
    #[error("the broker sent a bad frame: {0}")]
    Frame(FrameError),
    #[error("the broker sent a bad frame: {0}")]
    Method(MethodError),
    #[error("the broker sent a bad content header: {0}")]
    Header(FieldError),
}

impl Error {
    /// The error that `method` announces, if it is a close.
    pub fn from_close(channel: u16, method: &Method<'_>) -> Option<Self> {
        let close = |code, text, class, method| Close {
            code,
            text: String::from_utf8_lossy(text).into_owned(),
            cause: MethodId { class, method },
        };
        match *method {
            Method::ConnectionClose { reply_code, reply_text, class_id, method_id } => {
                Some(Self::ConnectionClosed(close(reply_code, reply_text, class_id, method_id)))
            }
            Method::ChannelClose { reply_code, reply_text, class_id, method_id } => {
                Some(Self::ChannelClosed {
                    channel,
                    close: close(reply_code, reply_text, class_id, method_id),
                })
            }
            _ => None,
        }
    }

    /// The broker's reason, if it closed the channel or the connection.
    pub fn close(&self) -> Option<&Close> {
        match self {
            Self::ConnectionClosed(close) | Self::ChannelClosed { close, .. } => Some(close),
            _ => None,
        }
    }
}

// Not `#[from]`: that would also make the cause a `source`, and reports would print it twice.
impl From<FrameError> for Error {
    fn from(cause: FrameError) -> Self {
        Self::Frame(cause)
    }
}

impl From<MethodError> for Error {
    fn from(cause: MethodError) -> Self {
        Self::Method(cause)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Close {
    pub code: u16,
    pub text: String,
    /// The method that the broker objects to, or the default if none.
    pub cause: MethodId,
}

impl fmt::Display for Close {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.text)
    }
}
