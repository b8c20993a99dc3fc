//! Method frames: two ids, then the arguments that the table in `methods` lays out.

use std::fmt;

use bytes::BytesMut;
use leveret_fields::FieldError;

use crate::argument::{ArgumentReader, ArgumentWriter, Measure, Sink};
use crate::methods::layout::{BasicAck, BasicDeliver, BasicPublish};
use crate::{FRAME_END, FRAME_OVERHEAD, FrameKind, Method, frame_head};

/// The default, zero and zero, is what a close says when no method caused it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MethodId {
    pub class: u16,
    pub method: u16,
}

impl fmt::Display for MethodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{}.{}", self.class, self.method),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MethodError {
    #[error("unknown method {id}")]
    Unknown { id: MethodId },
    /// The id is the default if the payload is too short to hold one.
    #[error("malformed method {id}: {cause}")]
    Malformed { id: MethodId, cause: FieldError },
}

impl MethodError {
    pub fn id(&self) -> MethodId {
        match *self {
            Self::Unknown { id } | Self::Malformed { id, .. } => id,
        }
    }
}

// The three methods that come once per message are inlined into the caller, where the match on the
// variant folds away. The rest stay behind one call, to keep that code small.
impl<'a> Method<'a> {
    /// Decodes the payload of a method frame, validating any tables wholly.
    #[inline(always)]
    pub fn decode(payload: &'a [u8]) -> Result<Self, MethodError> {
        let Some((&[c0, c1, m0, m1], arguments)) = payload.split_first_chunk() else {
            return Err(MethodError::Malformed { id: MethodId::default(), cause: FieldError::Truncated });
        };
        match (MethodId { class: u16::from_be_bytes([c0, c1]), method: u16::from_be_bytes([m0, m1]) }) {
            BasicPublish::ID => decode_as::<BasicPublish>(arguments),
            BasicDeliver::ID => decode_as::<BasicDeliver>(arguments),
            BasicAck::ID => decode_as::<BasicAck>(arguments),
            id => Self::decode_any(id, arguments),
        }
    }

    /// A well-formed `basic.publish` or `basic.ack`. Having no other outcome, the result can stay in registers.
    #[inline(always)]
    pub fn decode_publish_or_ack(payload: &'a [u8]) -> Option<Self> {
        let (&[c0, c1, m0, m1], arguments) = payload.split_first_chunk()?;
        let mut reader = ArgumentReader::new(arguments);
        let method =
            match (MethodId { class: u16::from_be_bytes([c0, c1]), method: u16::from_be_bytes([m0, m1]) }) {
                BasicPublish::ID => BasicPublish::read(&mut reader).ok()?,
                BasicAck::ID => BasicAck::read(&mut reader).ok()?,
                _ => return None,
            };
        reader.finish().ok().map(|()| method)
    }

    /// Appends a whole frame. Short strings are cut at 255 bytes.
    #[inline(always)]
    pub fn encode(&self, channel: u16, out: &mut BytesMut) {
        match self {
            Self::BasicPublish { .. } => encode_as::<BasicPublish>(self, channel, out),
            Self::BasicAck { .. } => encode_as::<BasicAck>(self, channel, out),
            _ => self.encode_any(channel, out),
        }
    }

    /// Whether a content header and a body follow.
    #[inline]
    pub fn has_content(&self) -> bool {
        matches!(
            self,
            Self::BasicPublish { .. }
                | Self::BasicReturn { .. }
                | Self::BasicDeliver { .. }
                | Self::BasicGetOk { .. }
        )
    }
}

/// One row of the table.
pub(crate) trait Layout {
    const ID: MethodId;
    fn read<'a>(reader: &mut ArgumentReader<'a>) -> Result<Method<'a>, FieldError>;
    fn write(method: &Method<'_>, writer: &mut ArgumentWriter<'_, impl Sink>);
}

#[inline(always)]
pub(crate) fn decode_as<L: Layout>(arguments: &[u8]) -> Result<Method<'_>, MethodError> {
    let malformed = |cause| MethodError::Malformed { id: L::ID, cause };
    let mut reader = ArgumentReader::new(arguments);
    let method = L::read(&mut reader).map_err(malformed)?;
    reader.finish().map_err(malformed)?;
    Ok(method)
}

#[inline(always)]
pub(crate) fn encode_as<L: Layout>(method: &Method<'_>, channel: u16, out: &mut BytesMut) {
    let ([c0, c1], [m0, m1]) = (L::ID.class.to_be_bytes(), L::ID.method.to_be_bytes());
    let mut payload = Measure(size_of::<MethodId>());
    write_arguments::<L>(method, &mut payload);
    let [h0, h1, h2, h3, h4, h5, h6] = frame_head(FrameKind::Method, channel, payload.0);

    out.reserve(payload.0 + FRAME_OVERHEAD);
    out.put(&[h0, h1, h2, h3, h4, h5, h6, c0, c1, m0, m1]);
    write_arguments::<L>(method, out);
    out.put(&[FRAME_END]);
}

#[inline(always)]
fn write_arguments<L: Layout>(method: &Method<'_>, sink: &mut impl Sink) {
    let mut writer = ArgumentWriter::new(sink);
    L::write(method, &mut writer);
    writer.flush_bits();
}
