//! Framing: a seven-byte head (type, channel, size), the payload and an end marker.

use bytes::BytesMut;

/// What a client sends first, and what a server answers to a version that it does not speak.
pub const PROTOCOL_HEADER: [u8; 8] = *b"AMQP\x00\x00\x09\x01";
pub const FRAME_HEAD_LEN: usize = 7;
pub const FRAME_END: u8 = 0xce;
/// What a frame adds to its payload. A negotiated `frame_max` includes it.
pub const FRAME_OVERHEAD: usize = FRAME_HEAD_LEN + 1;
/// The frame size that every peer must accept, by the specification.
pub const FRAME_MIN_SIZE: usize = 4096;
pub const HEARTBEAT_FRAME: [u8; FRAME_OVERHEAD] = [FrameKind::Heartbeat as u8, 0, 0, 0, 0, 0, 0, FRAME_END];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("unknown frame type {0}")]
    UnknownType(u8),
    #[error("a frame payload of {size} bytes is over the limit of {max}")]
    TooLarge { size: usize, max: usize },
    #[error("a frame ends with {0:#04x} instead of 0xce")]
    BadEnd(u8),
}

/// The start of a frame, for a reader that must know how much is to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameHead {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload_len: usize,
}

impl FrameHead {
    /// `None` means that fewer than seven bytes have arrived.
    #[inline]
    pub fn parse(buf: &[u8], max_payload: usize) -> Result<Option<Self>, FrameError> {
        let Some(&[kind, c0, c1, s0, s1, s2, s3]) = buf.first_chunk() else { return Ok(None) };
        let kind = match kind {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            unknown => return Err(FrameError::UnknownType(unknown)),
        };
        let payload_len = u32::from_be_bytes([s0, s1, s2, s3]) as usize;
        if payload_len > max_payload {
            return Err(FrameError::TooLarge { size: payload_len, max: max_payload });
        }
        Ok(Some(Self { kind, channel: u16::from_be_bytes([c0, c1]), payload_len }))
    }

    #[inline]
    pub fn wire_len(&self) -> usize {
        self.payload_len.saturating_add(FRAME_OVERHEAD)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The frame at the start of `buf`, or `None` if it is incomplete.
    ///
    /// Type and size are judged from the head alone, so nothing is buffered for a frame that we refuse.
    #[inline]
    pub fn parse(buf: &'a [u8], max_payload: usize) -> Result<Option<Self>, FrameError> {
        let Some(FrameHead { kind, channel, payload_len }) = FrameHead::parse(buf, max_payload)? else {
            return Ok(None);
        };
        match buf[FRAME_HEAD_LEN..].split_at_checked(payload_len) {
            Some((payload, [FRAME_END, ..])) => Ok(Some(Self { kind, channel, payload })),
            Some((_, [end, ..])) => Err(FrameError::BadEnd(*end)),
            _ => Ok(None),
        }
    }

    /// How far to advance past this frame.
    #[inline]
    pub fn wire_len(&self) -> usize {
        self.payload.len() + FRAME_OVERHEAD
    }

    #[inline(always)]
    pub fn encode(&self, out: &mut BytesMut) {
        out.reserve(self.wire_len());
        out.extend_from_slice(&frame_head(self.kind, self.channel, self.payload.len()));
        out.extend_from_slice(self.payload);
        out.extend_from_slice(&[FRAME_END]);
    }
}

/// The head of a frame on its own, for vectored writes. The payload and [`FRAME_END`] must follow.
#[inline]
pub fn frame_head(kind: FrameKind, channel: u16, payload_len: usize) -> [u8; FRAME_HEAD_LEN] {
    let [c0, c1] = channel.to_be_bytes();
    let [s0, s1, s2, s3] = u32::try_from(payload_len).expect("payloads are split by frame_max").to_be_bytes();
    [kind as u8, c0, c1, s0, s1, s2, s3]
}

#[inline]
pub fn encode_heartbeat(out: &mut BytesMut) {
    out.extend_from_slice(&HEARTBEAT_FRAME);
}
