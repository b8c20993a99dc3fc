//! The frames that follow a method with content: one header, then as many body frames as it takes.

use bytes::BytesMut;
use leveret_fields::{FieldError, Reader};

use crate::{FRAME_END, FRAME_HEAD_LEN, FRAME_OVERHEAD, Frame, FrameKind, frame_head};

/// The only class that has content.
pub const BASIC_CLASS: u16 = 60;

/// Class, the unused weight, and body size.
const FIXED_LEN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    pub class: u16,
    pub body_size: u64,
    /// From the flags word on, not yet validated: that is `Properties::parse`'s job.
    pub properties: &'a [u8],
}

impl<'a> ContentHeader<'a> {
    #[inline(always)]
    pub fn decode(payload: &'a [u8]) -> Result<Self, FieldError> {
        let mut reader = Reader::new(payload);
        let [c0, c1, _, _, size @ ..] = reader.fixed::<FIXED_LEN>()?;
        Ok(Self {
            class: u16::from_be_bytes([c0, c1]),
            body_size: u64::from_be_bytes(size),
            properties: reader.rest(),
        })
    }

    /// Appends a whole frame.
    #[inline(always)]
    pub fn encode(&self, channel: u16, out: &mut BytesMut) {
        let payload_len = FIXED_LEN + self.properties.len();
        let mut start = [0; FRAME_HEAD_LEN + FIXED_LEN];
        let (head, fixed) = start.split_at_mut(FRAME_HEAD_LEN);
        head.copy_from_slice(&frame_head(FrameKind::Header, channel, payload_len));
        fixed[..2].copy_from_slice(&self.class.to_be_bytes());
        fixed[4..].copy_from_slice(&self.body_size.to_be_bytes());

        out.reserve(payload_len + FRAME_OVERHEAD);
        out.extend_from_slice(&start);
        out.extend_from_slice(self.properties);
        out.extend_from_slice(&[FRAME_END]);
    }
}

/// Appends one body frame.
#[inline(always)]
pub fn encode_body_frame(channel: u16, chunk: &[u8], out: &mut BytesMut) {
    Frame { kind: FrameKind::Body, channel, payload: chunk }.encode(out);
}

/// Appends a body in frames of at most `max_payload` bytes, which must not be zero. An empty body has none.
#[inline(always)]
pub fn encode_body(channel: u16, body: &[u8], max_payload: usize, out: &mut BytesMut) {
    for chunk in body.chunks(max_payload) {
        encode_body_frame(channel, chunk, out);
    }
}

/// Appends the header and body frames of a message.
#[inline]
pub fn encode_content(channel: u16, properties: &[u8], body: &[u8], max_payload: usize, out: &mut BytesMut) {
    ContentHeader { class: BASIC_CLASS, body_size: body.len() as u64, properties }.encode(channel, out);
    encode_body(channel, body, max_payload, out);
}
