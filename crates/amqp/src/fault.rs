//! The one place where an error gets its reply code.

use std::fmt::Display;

use bytes::BytesMut;
use leveret_amqp_codec::{FrameError, Method, MethodError, MethodId, ReplyCode};
use leveret_broker::Error;

/// Closes a channel, or the connection if its code says so.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) code: ReplyCode,
    pub(crate) text: String,
    pub(crate) method: MethodId,
}

impl Fault {
    #[cold]
    pub(crate) fn new(code: ReplyCode, text: impl Display) -> Self {
        Self { code, text: format!("{code} - {text}"), method: MethodId::default() }
    }

    pub(crate) fn caused_by(self, method: MethodId) -> Self {
        Self { method, ..self }
    }

    /// Channel 0 closes the connection.
    pub(crate) fn encode(&self, channel: u16, out: &mut BytesMut) {
        let (reply_code, reply_text) = (self.code.code(), self.text.as_bytes());
        let MethodId { class: class_id, method: method_id } = self.method;
        match channel {
            0 => Method::ConnectionClose { reply_code, reply_text, class_id, method_id }.encode(0, out),
            _ => Method::ChannelClose { reply_code, reply_text, class_id, method_id }.encode(channel, out),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::NotFound(_) => ReplyCode::NotFound,
            Error::AccessRefused(_) => ReplyCode::AccessRefused,
            Error::Locked(_) => ReplyCode::ResourceLocked,
            Error::Precondition(_) => ReplyCode::PreconditionFailed,
            Error::NotAllowed(_) => ReplyCode::NotAllowed,
            Error::NotSupported(_) => ReplyCode::NotImplemented,
            Error::Unavailable(_) => ReplyCode::ResourceError,
        };
        Self::new(code, error)
    }
}

impl From<FrameError> for Fault {
    fn from(error: FrameError) -> Self {
        Self::new(ReplyCode::FrameError, error)
    }
}

impl From<MethodError> for Fault {
    fn from(error: MethodError) -> Self {
        let code = match error {
            MethodError::Unknown { .. } => ReplyCode::CommandInvalid,
            MethodError::Malformed { .. } => ReplyCode::FrameError,
        };
        Self::new(code, error).caused_by(error.id())
    }
}
