//! One consuming connection, which may read many queues.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use bytes::{Buf, BytesMut};
use leveret_amqp_client::{Connection, Error};
use leveret_amqp_codec::{ContentHeader, Frame, FrameKind, Method, ReplyCode};
use leveret_fields::{TableBuf, Value};

use super::shared::{Shared, Tally};
use crate::check::{Stamp, Subscription};
use crate::trial::CHANNEL;
use crate::workload::{Acknowledge, QueueKind};

/// After a read this large there is probably more.
const BUSY_READ_BYTES: usize = 64 << 10;
/// Several times what a producer writes in its turn. With equal turns, a consumer that once fell behind would stay
/// there, and the run would measure the broker's disk.
const TURN_BYTES: usize = 1 << 20;

pub(super) struct Consumer {
    shared: Rc<Shared>,
    /// A consumer tag is an index into this, in decimal.
    subscriptions: Vec<Subscription>,
    arriving: Arriving,
    acknowledging: bool,
    closed: bool,
}

/// The delivery whose frames are being read.
#[derive(Default)]
struct Arriving {
    subscription: usize,
    delivery_tag: u64,
    redelivered: bool,
    size: usize,
    received: usize,
    stamp: [u8; Stamp::LEN],
    damaged: bool,
}

impl Arriving {
    /// Takes the next part of the body, wherever the broker chose to split it.
    #[inline]
    fn absorb(&mut self, chunk: &[u8], expected_body: &[u8]) {
        let filler = match chunk.split_first_chunk() {
            Some((stamp, filler)) if self.received == 0 => {
                self.stamp = *stamp;
                filler
            }
            _ => {
                let missing = &mut self.stamp[self.received.min(Stamp::LEN)..];
                let (stamp, filler) = chunk.split_at(missing.len().min(chunk.len()));
                missing[..stamp.len()].copy_from_slice(stamp);
                filler
            }
        };
        self.received += chunk.len();
        if !filler.is_empty() {
            self.damaged |= expected_body.get(self.received - filler.len()..self.received) != Some(filler);
        }
    }
}

impl Consumer {
    /// Queues the requests. `run` reads their replies, because deliveries may come in between.
    pub(super) fn subscribe(
        shared: Rc<Shared>,
        connection: &mut Connection,
        queues: impl Iterator<Item = (u32, String)>,
    ) -> Self {
        let acknowledging = shared.flow.acknowledge != Acknowledge::Auto;
        if let Acknowledge::Each { prefetch } = shared.flow.acknowledge {
            connection.send(
                CHANNEL,
                Method::BasicQos { prefetch_size: 0, prefetch_count: prefetch, global: false },
            );
        }
        let mut arguments = TableBuf::new();
        if shared.flow.queue_kind == QueueKind::Stream {
            arguments.push("x-stream-offset", Value::Text(b"first"));
        }
        let mut subscriptions = Vec::new();
        for (queue, name) in queues {
            let tag = subscriptions.len().to_string();
            let consume = Method::BasicConsume {
                queue: name.as_bytes(),
                consumer_tag: tag.as_bytes(),
                no_local: false,
                no_ack: !acknowledging,
                exclusive: false,
                no_wait: false,
                arguments: arguments.as_table(),
            };
            connection.send(CHANNEL, consume);
            subscriptions.push(shared.tally.borrow().ledger.subscribe(queue));
        }
        Self { shared, subscriptions, arriving: Arriving::default(), acknowledging, closed: false }
    }

    pub(super) async fn run(mut self, mut connection: Connection) -> Result<Connection> {
        let shared = Rc::clone(&self.shared);
        tokio::select! {
            biased;
            result = self.consume(&mut connection) => result?,
            () = shared.finish.notified() => {}
        }
        // Reading on to the close-ok catches any duplicates that trail the last message.
        let reply_code = ReplyCode::Success.code();
        connection
            .send(CHANNEL, Method::ChannelClose { reply_code, reply_text: b"", class_id: 0, method_id: 0 });
        self.acknowledging = false;
        self.consume(&mut connection).await?;
        Ok(connection)
    }

    async fn consume(&mut self, connection: &mut Connection) -> Result<()> {
        let max_payload = connection.max_payload();
        let mut turn_bytes = 0;
        while !self.closed {
            connection.transfer().await?;
            let (input, output) = connection.buffers();
            let busy = input.len() >= BUSY_READ_BYTES;
            turn_bytes = if busy { turn_bytes + input.len() } else { 0 };
            if !input.is_empty() {
                self.read_frames(input, output, max_payload)?;
            }
            if busy {
                connection.write_without_waiting();
            }
            if turn_bytes >= TURN_BYTES {
                turn_bytes = 0;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    fn read_frames(&mut self, input: &mut BytesMut, output: &mut BytesMut, max_payload: usize) -> Result<()> {
        let shared = Rc::clone(&self.shared);
        let tally = &mut *shared.tally.borrow_mut();
        let (body, now) = (&shared.template.body[..], Instant::now());
        let now_nanos = shared.nanos(now);
        let (delivered_before, was_full) = (tally.ledger.delivered(), tally.room() < shared.flow.copies());

        let mut rest = &input[..];
        while let Some(frame) = Frame::parse(rest, max_payload)? {
            rest = &rest[frame.wire_len()..];
            match frame.kind {
                FrameKind::Heartbeat => continue,
                FrameKind::Method => {
                    self.read_method(frame, tally)?;
                    continue;
                }
                FrameKind::Header => {
                    self.arriving.size = ContentHeader::decode(frame.payload)?.body_size as usize;
                    self.arriving.damaged = self.arriving.size != body.len();
                }
                FrameKind::Body => self.arriving.absorb(frame.payload, body),
            }
            if self.arriving.received >= self.arriving.size {
                self.complete(now_nanos, tally, output);
            }
        }
        input.advance(input.len() - rest.len());

        if tally.ledger.delivered() > delivered_before {
            tally.last_event_at = now;
            tally.first_delivery_at.get_or_insert(now);
            if was_full && tally.room() >= shared.flow.copies() {
                shared.resume.notify_waiters();
            }
        }
        Ok(())
    }

    #[inline]
    fn read_method(&mut self, frame: Frame<'_>, tally: &mut Tally) -> Result<()> {
        match Method::decode(frame.payload)? {
            Method::BasicDeliver { consumer_tag, delivery_tag, redelivered, .. } => {
                let subscription = decimal(consumer_tag).filter(|&index| index < self.subscriptions.len());
                let subscription = subscription.context("the broker delivered to an unknown consumer tag")?;
                self.arriving = Arriving { subscription, delivery_tag, redelivered, ..Arriving::default() };
            }
            Method::BasicConsumeOk { .. } => tally.subscribed += 1,
            Method::BasicCancel { .. } => bail!("the broker cancelled a consumer"),
            Method::ChannelCloseOk => self.closed = true,
            other => Error::from_close(frame.channel, &other).map_or(Ok(()), Err)?,
        }
        Ok(())
    }

    #[inline]
    fn complete(&mut self, now_nanos: u64, tally: &mut Tally, output: &mut BytesMut) {
        let Arriving { subscription, delivery_tag, redelivered, received, stamp, damaged, .. } =
            self.arriving;
        // A damaged message that can still be identified is not also counted as lost.
        if received >= Stamp::LEN {
            let stamp = Stamp::from_bytes(stamp);
            let flow = &self.shared.flow;
            if flow.reject_every.is_some_and(|every| stamp.is_one_in(every))
                && !redelivered
                && self.acknowledging
            {
                return Method::BasicReject { delivery_tag, requeue: true }.encode(CHANNEL, output);
            }
            // Only with a delay: the stamps of a backlog may count from an earlier run's epoch.
            if now_nanos < stamp.due_nanos && flow.is_delayed() {
                tally.ledger.note_early();
            }
            tally.ledger.deliver(&mut self.subscriptions[subscription], stamp);
            tally.latency_nanos.record(now_nanos.saturating_sub(stamp.due_nanos));
        }
        if damaged {
            tally.ledger.note_damaged();
        }
        if self.acknowledging {
            Method::BasicAck { delivery_tag, multiple: false }.encode(CHANNEL, output);
        }
    }
}

#[inline]
fn decimal(digits: &[u8]) -> Option<usize> {
    digits.iter().try_fold(0_usize, |number, &digit| {
        number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)? as usize)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_checked_however_it_is_split() {
        let expected: Vec<u8> = (0..40).collect();
        for chunk_len in 1..=40 {
            for changed in [0, 15, 16, 39] {
                let mut body = expected.clone();
                body[changed] = 0xff;
                let mut arriving = Arriving::default();
                body.chunks(chunk_len).for_each(|chunk| arriving.absorb(chunk, &expected));
                assert_eq!(arriving.stamp, body[..Stamp::LEN]);
                assert_eq!((arriving.received, arriving.damaged), (40, changed >= Stamp::LEN));
            }
        }
    }
}
