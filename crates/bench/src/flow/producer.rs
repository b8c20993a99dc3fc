//! One publishing connection.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::{Buf, BytesMut};
use leveret_amqp_client::{Connection, Error};
use leveret_amqp_codec::{Frame, FrameKind, Method};

use super::shared::{Shared, Tally};
use crate::check::{Seen, Stamp};
use crate::trial::CHANNEL;
use crate::workload::Assurance;

/// Large enough to make the system call cheap, and small enough to stay in the cache.
const WRITE_BYTES: usize = 256 << 10;

pub(super) struct Producer {
    shared: Rc<Shared>,
    index: u32,
    /// How many messages to publish, unless stopped sooner.
    quota: u64,
    /// What a rate is counted from.
    origin: Instant,
    next_route: usize,
    published: u64,
    /// Acked, nacked or committed.
    answered: u64,
    /// RabbitMQ confirms out of order when messages go to different queues.
    answers: Seen,
    committing: bool,
}

impl Producer {
    pub(super) fn new(shared: Rc<Shared>, index: u32, quota: u64, origin: Instant) -> Self {
        Self {
            shared,
            index,
            quota,
            origin,
            next_route: 0,
            published: 0,
            answered: 0,
            answers: Seen::default(),
            committing: false,
        }
    }

    pub(super) async fn prepare(connection: &mut Connection, assurance: Assurance) -> Result<(), Error> {
        let select = match assurance {
            Assurance::None => return Ok(()),
            Assurance::Confirms { .. } => Method::ConfirmSelect { no_wait: false },
            Assurance::Transactions { .. } => Method::TxSelect,
        };
        connection.call(CHANNEL, select).await.map(drop)
    }

    pub(super) async fn run(mut self, mut connection: Connection) -> Result<Connection> {
        let shared = Rc::clone(&self.shared);
        let max_payload = connection.max_payload();
        loop {
            let (input, output) = connection.buffers();
            let held_back = {
                let tally = &mut shared.tally.borrow_mut();
                self.read_answers(input, max_payload, tally)?;
                if output.is_empty() {
                    if self.is_out_of_work(tally) && self.answered == self.published {
                        tally.producing -= 1;
                        tally.last_event_at = Instant::now();
                        break;
                    }
                    self.write_batch(output, tally);
                }
                output.is_empty() && self.window() > 0
            };
            if held_back {
                tokio::select! {
                    biased;
                    () = shared.resume.notified() => {}
                    result = connection.transfer() => result?,
                }
                continue;
            }
            connection.transfer().await?;
            if self.window() > 0 {
                // The socket may never fill, and the consumers share this thread.
                tokio::task::yield_now().await;
            }
        }
        Ok(connection)
    }

    fn is_out_of_work(&self, tally: &Tally) -> bool {
        tally.stopping || self.published == self.quota
    }

    /// How many messages may leave before the broker must answer.
    fn window(&self) -> u64 {
        let unanswered = self.published - self.answered;
        match self.shared.flow.assurance {
            Assurance::None => u64::MAX,
            Assurance::Confirms { window } => u64::from(window) - unanswered,
            Assurance::Transactions { .. } if self.committing => 0,
            Assurance::Transactions { messages } => u64::from(messages) - unanswered,
        }
    }

    /// How many messages the rate calls for. Producers take turns, so that together they are even.
    fn due(&self, now: Instant) -> u64 {
        let flow = &self.shared.flow;
        let Some(rate) = flow.rate else { return u64::MAX };
        let by_all = ((now - self.origin).as_nanos() * u128::from(rate) / 1_000_000_000) as u64;
        share(by_all, flow.producers, self.index).saturating_sub(self.published)
    }

    fn write_batch(&mut self, output: &mut BytesMut, tally: &mut Tally) {
        let Shared { flow, template, .. } = &*self.shared;
        let now = Instant::now();
        let due_nanos = self.shared.nanos(now);
        let remaining = if tally.stopping { 0 } else { self.quota - self.published };
        let room = tally.room() / flow.copies();
        let fitting = WRITE_BYTES.div_ceil(template.wire_len()) as u64;
        let count = remaining.min(room).min(fitting).min(self.window()).min(self.due(now));

        for serial in tally.published..tally.published + count {
            let route = &template.routes[self.next_route];
            self.next_route =
                if self.next_route + 1 == template.routes.len() { 0 } else { self.next_route + 1 };
            let lane = tally.ledger.lane(self.index, route.queue, route.priority);
            template.write(
                route,
                serial,
                Stamp { lane, sequence: tally.ledger.publish(lane, 1), due_nanos },
                output,
            );
        }
        self.published += count;
        tally.published += count;

        match flow.assurance {
            Assurance::None => {
                self.answered += count;
                tally.accepted += count;
            }
            Assurance::Transactions { .. } if !self.committing && self.published > self.answered => {
                // Without room, commit early: nothing can be delivered, and so make room, before that.
                self.committing = self.window() == 0 || self.is_out_of_work(tally) || count == room;
                if self.committing {
                    Method::TxCommit.encode(CHANNEL, output);
                }
            }
            _ => {}
        }
    }

    fn read_answers(&mut self, input: &mut BytesMut, max_payload: usize, tally: &mut Tally) -> Result<()> {
        let mut rest = &input[..];
        while let Some(frame) = Frame::parse(rest, max_payload)? {
            rest = &rest[frame.wire_len()..];
            if frame.kind != FrameKind::Method {
                continue;
            }
            match Method::decode(frame.payload)? {
                Method::BasicAck { delivery_tag, multiple } => {
                    tally.accepted += self.answer(delivery_tag, multiple)?
                }
                Method::BasicNack { delivery_tag, multiple, .. } => {
                    self.answer(delivery_tag, multiple)?;
                }
                Method::TxCommitOk => {
                    tally.accepted += self.published - self.answered;
                    (self.answered, self.committing) = (self.published, false);
                }
                other => Error::from_close(frame.channel, &other).map_or(Ok(()), Err)?,
            }
        }
        input.advance(input.len() - rest.len());
        Ok(())
    }

    /// Returns how many messages this answers.
    #[inline]
    fn answer(&mut self, tag: u64, multiple: bool) -> Result<u64> {
        ensure!(
            (1..=self.published).contains(&tag),
            "the broker confirmed message {tag} of {}",
            self.published
        );
        let count =
            if multiple { self.answers.insert_below(tag) } else { self.answers.insert(tag - 1).into() };
        self.answered += count;
        ensure!(multiple || count == 1, "the broker confirmed message {tag} twice");
        ensure!(self.answered <= self.published, "the broker sent confirms that were not asked for");
        Ok(count)
    }
}

/// What taker `index` gets when `total` things are dealt out in turn.
pub(super) fn share(total: u64, takers: u32, index: u32) -> u64 {
    total / u64::from(takers) + u64::from(u64::from(index) < total % u64::from(takers))
}
