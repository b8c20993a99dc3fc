//! Encodes the frames of a delivery in one piece. It gives the same bytes as `Method::encode` and
//! `ContentHeader::encode`, only faster: space is taken once, and short fields need no call to `memcpy`.

use bytes::BytesMut;

use crate::method::Layout;
use crate::methods::layout::BasicDeliver;
use crate::{BASIC_CLASS, FRAME_END, FRAME_OVERHEAD, FrameKind, frame_head};

/// `basic.deliver` and its content header. The three names must fit short strings.
pub struct DeliveryHead<'a> {
    pub consumer_tag: &'a [u8],
    pub delivery_tag: u64,
    pub redelivered: bool,
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    pub properties: &'a [u8],
    pub body_size: u64,
}

struct Cursor<'a>(&'a mut [u8]);

impl Cursor<'_> {
    #[inline(always)]
    fn fixed<const N: usize>(&mut self, bytes: [u8; N]) {
        let (place, rest) = std::mem::take(&mut self.0).split_first_chunk_mut().expect("space was measured");
        (*place, self.0) = (bytes, rest);
    }

    #[inline(always)]
    fn bytes(&mut self, from: &[u8]) {
        /// Copies a slice of `N` to `2 * N` bytes as two pieces that may overlap.
        #[inline(always)]
        fn ends<const N: usize>(to: &mut [u8], from: &[u8]) {
            to[..N].copy_from_slice(&from[..N]);
            to[from.len() - N..].copy_from_slice(&from[from.len() - N..]);
        }
        let to = self.0.split_off_mut(..from.len()).expect("space was measured");
        match from.len() {
            0 => {}
            1 => to[0] = from[0],
            2..4 => ends::<2>(to, from),
            4..8 => ends::<4>(to, from),
            8..16 => ends::<8>(to, from),
            16..=32 => ends::<16>(to, from),
            _ => to.copy_from_slice(from),
        }
    }

    #[inline(always)]
    fn short_string(&mut self, text: &[u8]) {
        self.fixed([text.len() as u8]);
        self.bytes(text);
    }
}

impl DeliveryHead<'_> {
    /// Appends the two frames. The body's frames must follow.
    #[inline(always)]
    pub fn encode(&self, channel: u16, out: &mut BytesMut) {
        let method_len = 16 + self.consumer_tag.len() + self.exchange.len() + self.routing_key.len();
        let header_len = 12 + self.properties.len();
        let start = out.len();
        out.resize(start + method_len + header_len + 2 * FRAME_OVERHEAD, 0);
        let mut cursor = Cursor(&mut out[start..]);

        cursor.fixed(frame_head(FrameKind::Method, channel, method_len));
        cursor.fixed(
            (u32::from(BasicDeliver::ID.class) << 16 | u32::from(BasicDeliver::ID.method)).to_be_bytes(),
        );
        cursor.short_string(self.consumer_tag);
        cursor.fixed(self.delivery_tag.to_be_bytes());
        cursor.fixed([self.redelivered.into()]);
        cursor.short_string(self.exchange);
        cursor.short_string(self.routing_key);
        cursor.fixed([FRAME_END]);

        cursor.fixed(frame_head(FrameKind::Header, channel, header_len));
        cursor.fixed((u32::from(BASIC_CLASS) << 16).to_be_bytes());
        cursor.fixed(self.body_size.to_be_bytes());
        cursor.bytes(self.properties);
        cursor.fixed([FRAME_END]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ContentHeader, Method};

    #[test]
    fn it_agrees_with_the_general_encoders_at_every_length() {
        let text: Vec<u8> = (1..=255).collect();
        for len in 0..=255 {
            let (consumer_tag, exchange, routing_key) = (&text[..len], &text[len..], &text[..len / 3]);
            let (properties, delivery_tag, redelivered, body_size) =
                (&text[len / 2..len], u64::MAX / 3, len % 2 == 0, 1 << 33);
            let (mut fast, mut general) = (BytesMut::from("x"), BytesMut::from("x"));
            DeliveryHead {
                consumer_tag,
                delivery_tag,
                redelivered,
                exchange,
                routing_key,
                properties,
                body_size,
            }
            .encode(258, &mut fast);
            Method::BasicDeliver { consumer_tag, delivery_tag, redelivered, exchange, routing_key }
                .encode(258, &mut general);
            ContentHeader { class: BASIC_CLASS, body_size, properties }.encode(258, &mut general);
            assert_eq!(fast, general, "length {len}");
        }
    }
}
