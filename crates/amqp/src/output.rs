//! What is to be sent to a client, in order. Small things are copied together, large bodies are shared, and a
//! barrier holds back everything behind it.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};
use leveret_amqp_codec::{
    BASIC_CLASS, ContentHeader, DeliveryHead, FRAME_END, FRAME_OVERHEAD, FrameKind, HEARTBEAT_FRAME, Method,
    ReplyCode, encode_body, frame_head,
};
use leveret_broker::{Barrier, Delivery, Message, Peer};

use crate::handshake::Terms;

const SHARE_FROM_BYTES: usize = 8 << 10;

pub(crate) struct Output {
    chunks: VecDeque<Bytes>,
    /// Follows the chunks.
    pub(crate) tail: BytesMut,
    chunked_bytes: usize,
    /// No less than what the bodies of unsent deliveries take.
    delivered_bytes: usize,
    sent_bytes: u64,
    /// Each with the count of bytes before it, since the connection opened.
    barriers: VecDeque<(u64, Barrier)>,
    properties: Vec<u8>,
    max_payload: usize,
    wants_cancels: bool,
}

impl Output {
    pub(crate) fn new(terms: &Terms) -> Self {
        let (chunks, tail, barriers, properties) = Default::default();
        let (max_payload, wants_cancels) = (terms.frame_max - FRAME_OVERHEAD, terms.wants_cancels);
        Self {
            chunks,
            tail,
            chunked_bytes: 0,
            delivered_bytes: 0,
            sent_bytes: 0,
            barriers,
            properties,
            max_payload,
            wants_cancels,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.chunked_bytes + self.tail.len()
    }

    /// What waits apart from deliveries, which have a bound of their own.
    pub(crate) fn answer_bytes(&self) -> usize {
        self.len() - self.delivered_bytes
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, channel: u16, method: Method<'_>) {
        method.encode(channel, &mut self.tail);
    }

    pub(crate) fn send_content(&mut self, channel: u16, message: &Message, added: Option<(&str, i64)>) {
        let (properties, body_size) =
            (message.visible_properties(added, &mut self.properties), message.body().len() as u64);
        ContentHeader { class: BASIC_CLASS, body_size, properties }.encode(channel, &mut self.tail);
        self.send_body(channel, message);
    }

    #[inline(always)]
    fn send_body(&mut self, channel: u16, message: &Message) {
        let body = message.body();
        if body.len() < SHARE_FROM_BYTES {
            encode_body(channel, body, self.max_payload, &mut self.tail);
        } else {
            self.share_body(channel, message.share_body());
        }
    }

    fn share_body(&mut self, channel: u16, mut body: Bytes) {
        while !body.is_empty() {
            let part = body.split_to(body.len().min(self.max_payload));
            self.tail.extend_from_slice(&frame_head(FrameKind::Body, channel, part.len()));
            self.chunked_bytes += self.tail.len() + part.len();
            self.chunks.extend([self.tail.split().freeze(), part]);
            self.tail.extend_from_slice(&[FRAME_END]);
        }
    }

    /// Unless something else is being sent. It goes ahead of a barrier, which a slow disk may hold for long.
    pub(crate) fn send_heartbeat(&mut self) {
        if self.len() == 0 || self.barriers.front().is_some_and(|&(before, _)| before == self.sent_bytes) {
            self.chunks.push_front(Bytes::from_static(&HEARTBEAT_FRAME));
            self.chunked_bytes += HEARTBEAT_FRAME.len();
            self.barriers.iter_mut().for_each(|(before, _)| *before += HEARTBEAT_FRAME.len() as u64);
        }
    }

    pub(crate) fn lift_barriers(&mut self, has_passed: impl Fn(Barrier) -> bool) {
        while self.barriers.pop_front_if(|(_, barrier)| has_passed(*barrier)).is_some() {}
    }

    /// Fills `slices` with what may be sent now, and returns how many that took.
    pub(crate) fn sendable<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let mut left =
            self.barriers.front().map_or(self.len(), |&(before, _)| (before - self.sent_bytes) as usize);
        let mut count = 0;
        for (part, slice) in self.chunks.iter().map(|chunk| &chunk[..]).chain([&self.tail[..]]).zip(slices) {
            if left == 0 {
                break;
            }
            *slice = IoSlice::new(&part[..part.len().min(left)]);
            left -= slice.len();
            count += 1;
        }
        count
    }

    pub(crate) fn advance(&mut self, mut bytes: usize) {
        self.sent_bytes += bytes as u64;
        self.chunked_bytes = self.chunked_bytes.saturating_sub(bytes);
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= bytes) {
            bytes -= chunk.len();
        }
        match self.chunks.front_mut() {
            Some(chunk) => chunk.advance(bytes),
            None if bytes == self.tail.len() => self.tail.clear(),
            None => self.tail.advance(bytes),
        }
        self.delivered_bytes = self.delivered_bytes.min(self.len());
    }

    pub(crate) fn trim(&mut self) {
        if self.len() == 0 {
            (self.chunks, self.tail, self.properties) = Default::default();
            self.barriers.shrink_to_fit();
        }
    }
}

impl Peer for Output {
    fn hold(&mut self, barrier: Barrier) {
        self.barriers.push_back((self.sent_bytes + self.len() as u64, barrier));
    }

    #[inline(always)]
    fn deliver(&mut self, channel: u16, consumer: &str, delivery_tag: u64, delivery: &Delivery) {
        let message = &delivery.message;
        let head = DeliveryHead {
            consumer_tag: consumer.as_bytes(),
            delivery_tag,
            redelivered: delivery.redelivered,
            exchange: message.exchange(),
            routing_key: message.routing_key(),
            properties: message.visible_properties(delivery.added_header(), &mut self.properties),
            body_size: message.body().len() as u64,
        };
        head.encode(channel, &mut self.tail);
        self.send_body(channel, message);
        self.delivered_bytes += message.body().len();
    }

    fn cancelled(&mut self, channel: u16, consumer: &str) {
        if self.wants_cancels {
            self.send(channel, Method::BasicCancel { consumer_tag: consumer.as_bytes(), no_wait: true });
        }
    }

    fn unroutable(&mut self, channel: u16, message: &Message) {
        let (reply_code, reply_text) = (ReplyCode::NoRoute.code(), ReplyCode::NoRoute.name().as_bytes());
        let (exchange, routing_key) = (message.exchange(), message.routing_key());
        self.send(channel, Method::BasicReturn { reply_code, reply_text, exchange, routing_key });
        self.send_content(channel, message, None);
    }

    fn refused(&mut self, channel: u16, delivery_tag: u64) {
        self.send(channel, Method::BasicNack { delivery_tag, multiple: false, requeue: false });
    }

    fn confirmed(&mut self, channel: u16, delivery_tag: u64, count: u64) {
        self.send(channel, Method::BasicAck { delivery_tag, multiple: count > 1 });
    }
}
