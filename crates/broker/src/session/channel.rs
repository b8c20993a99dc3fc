//! A channel's state, its modes of publishing, and how it closes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use leveret_shard::{Commands, ConsumerSlot, Delivery, Event, Millis, Outcome, Settle, Tally};

use super::ledger::Ledger;
use super::transaction::Transaction;
use super::{Peer, Session};
use crate::{ChannelStatus, Error, Name};

pub(super) struct Channel {
    pub(super) mode: Mode,
    pub(super) ledger: Ledger,
    pub(super) status: Arc<ChannelStatus>,
    /// The consumer of direct replies, and the address that reaches it.
    pub(super) reply_to: Option<(ConsumerSlot, Name)>,
}

impl Channel {
    /// Returns the delivery's tag. One that is `pending` stays in the ledger until it is settled.
    #[inline(always)]
    pub(super) fn hand_out(
        &mut self,
        tally: Tally,
        delivery: &Delivery,
        pending: Option<(Settle, Millis)>,
    ) -> u64 {
        let tag = self.ledger.next_tag();
        self.status.count(tally, 1);
        if delivery.redelivered {
            self.status.count(Tally::Redelivered, 1);
        }
        if let Some((settle, deadline)) = pending {
            self.ledger.enter(settle, deadline);
            self.status.unacknowledged.set(self.ledger.open());
        }
        tag
    }
}

#[derive(Default)]
pub(super) enum Mode {
    #[default]
    Plain,
    Confirming(Confirms),
    Transactional(Box<Transaction>),
}

impl Mode {
    pub(super) fn transaction(&mut self) -> Option<&mut Commands> {
        if let Self::Transactional(transaction) = self { Some(&mut transaction.commands) } else { None }
    }
}

/// Each count is the number of the last publish that got so far.
#[derive(Default)]
pub(super) struct Confirms {
    pub(super) published: u64,
    pub(super) executed: u64,
    confirmed: u64,
    refused: VecDeque<u64>,
}

impl Confirms {
    pub(super) fn refuse(&mut self, number: u64) {
        self.refused.push_back(number);
    }

    /// The last publish up to `last` that has no answer yet, and how many numbers lead up to it.
    pub(super) fn confirm_up_to(&mut self, last: u64, status: &ChannelStatus) -> Option<(u64, u64)> {
        let refused = self.refused.drain(..self.refused.partition_point(|&number| number <= last));
        status.count(Tally::Confirmed, last - self.confirmed - refused.len() as u64);
        let open = last
            - refused.rev().zip((0..=last).rev()).take_while(|(number, end)| number == end).count() as u64;
        let before = std::mem::replace(&mut self.confirmed, last);
        (open > before).then(|| (open, open - before))
    }
}

impl Session {
    pub fn open_channel(&mut self, number: u16) -> Result<(), Error> {
        let rules = &self.core.names.read().catalog.rules;
        let status = self.core.register.lock().open_channel(&self.presence, number, rules)?;
        let (mode, ledger, reply_to) = Default::default();
        self.channels.insert(number, Channel { mode, ledger, status, reply_to });
        Ok(())
    }

    pub fn select_confirms(&mut self, channel: u16) -> Result<(), Error> {
        match &mut self.channels.at(channel).mode {
            Mode::Transactional(_) => {
                return Err(Error::Precondition("cannot switch from tx to confirm mode".into()));
            }
            Mode::Confirming(_) => {}
            mode @ Mode::Plain => *mode = Mode::Confirming(Confirms::default()),
        }
        self.channels.at(channel).status.confirming.store(true, Relaxed);
        Ok(())
    }

    /// A `prefetch` of zero means no limit. A `shared` one applies to the channel's consumers together, at once.
    /// As in RabbitMQ, one that is not shared ends the shared one.
    pub fn set_prefetch(&mut self, number: u16, prefetch: u32, shared: bool) {
        let status = &self.channels.at(number).status;
        let window = if shared { prefetch } else { 0 };
        if !shared {
            status.prefetch.set(prefetch.into());
        }
        if status.shared_prefetch.get() != 0 || window != 0 {
            status.shared_prefetch.set(window.into());
            self.core.turn(|shard, _| shard.set_window(self.link, number, window));
        }
    }

    /// `numbers` must be sorted. Cancels the channels' consumers and requeues what they hold, in one step, so
    /// that no newer message overtakes those. The output is held until what the session has published and settled
    /// is committed.
    pub fn close_channels(&mut self, numbers: &[u16], peer: &mut impl Peer) {
        if numbers.is_empty() {
            return;
        }
        let outcome = if self.core.is_stopping() { Outcome::Released } else { Outcome::Failed };
        self.exchange_with(false, peer, |session, shard, catalog| {
            for number in numbers {
                let channel = session.channels.at(*number);
                channel
                    .status
                    .consumers()
                    .iter()
                    .for_each(|consumer| shard.cancel(session.link, consumer.slot));
                channel.ledger.release_all(outcome, |settle| {
                    session.subscriptions.settled(settle.consumer);
                    session.commands.settle(settle);
                });
            }
            shard.retain_events(session.link, |event| {
                let Event::Delivery(slot, delivery) = event else { return true };
                let subscription = session.subscriptions.get(*slot);
                let unsent = !subscription.no_ack && numbers.binary_search(&subscription.channel).is_ok();
                if unsent {
                    let (queue, message) = (subscription.queue, delivery.id);
                    session.commands.settle(Settle {
                        queue,
                        message,
                        consumer: Some(*slot),
                        outcome: Outcome::Released,
                    });
                }
                !unsent
            });
            // Requeueing changes nothing that a crash would not, so only earlier batches are waited for.
            let recorded = session.recorded;
            session.execute(shard, catalog);
            session.recorded = recorded;
            shard.await_commit(session.link, recorded);
            let windows = numbers.iter().filter(|number| {
                session
                    .channels
                    .get(**number)
                    .is_some_and(|channel| channel.status.shared_prefetch.get() != 0)
            });
            windows.for_each(|&number| shard.set_window(session.link, number, 0));
        });
        self.hold(self.recorded, peer);
        // What is left unconfirmed is committed by the time that the client sees this.
        let (closing, open) =
            self.unconfirmed.drain(..).partition(|batch| numbers.binary_search(&batch.channel).is_ok());
        self.unconfirmed = open;
        VecDeque::into_iter(closing).for_each(|batch| self.send_confirm(&batch, peer));
        for &number in numbers {
            let _ = self.take_transaction(number);
            let channel = self.channels.remove(number).expect("it was just used");
            channel.status.consumers().iter().for_each(|consumer| self.subscriptions.end(consumer.slot));
            self.core.register.lock().close_channel(&self.presence, &channel.status);
        }
    }
}
