//! Consumers, single fetches, and the deliveries that come of them.

use std::sync::Arc;

use leveret_fields::Table;
use leveret_shard::{
    Consume, ConsumerSlot, Delivery, NEVER, Outcome, QueueId, QueueKind, Settle, Shard, Tally,
};

use super::{Peer, Session};
use crate::access::{Right, Seat};
use crate::arguments::Arguments;
use crate::catalog::{Catalog, Queue, default_exchange};
use crate::{ConsumerStatus, Destination, Error, Name};

/// The pseudo-queue of direct reply-to. Consuming from it makes a real queue, which only that consumer can use.
pub(super) const REPLY_TO: &str = "amq.rabbitmq.reply-to";

pub struct Subscribe<'a> {
    pub queue: &'a str,
    /// Empty to have the broker choose one.
    pub tag: &'a str,
    pub no_ack: bool,
    pub exclusive: bool,
    pub arguments: Table<'a>,
}

pub struct Fetched {
    pub tag: u64,
    pub delivery: Delivery,
    pub remaining: u64,
}

/// What a consumer needs the right to read.
pub(super) enum Reads {
    Queue,
    Replies,
    Tap(Destination),
}

impl Reads {
    pub(super) fn check(&self, seat: &Seat, catalog: &Catalog, queue: &str) -> Result<(), Error> {
        match self {
            Self::Queue => seat.require(catalog, Right::Read, seat.queue(queue)),
            Self::Replies => seat.enter(catalog),
            Self::Tap(Destination::Queue(name)) => seat.require(catalog, Right::Read, seat.queue(name)),
            // It carries the messages of every queue, and no one can bind to it either.
            Self::Tap(Destination::Exchange(name)) if name.is_empty() => Err(default_exchange()),
            Self::Tap(Destination::Exchange(name)) => {
                seat.require(catalog, Right::Read, seat.exchange(name))?;
                // It sees every routing key.
                match seat.topics(catalog, Right::Read, catalog.exchange_key(seat.vhost, name.as_ref())?) {
                    Some(_) => Err(Error::AccessRefused(format!(
                        "access to all topics in {} refused for user '{}'",
                        seat.exchange(name),
                        seat.user
                    ))),
                    None => Ok(()),
                }
            }
        }
    }
}

pub(super) struct Subscription {
    pub(super) channel: u16,
    pub(super) queue: QueueId,
    pub(super) no_ack: bool,
    consumer: Arc<ConsumerStatus>,
    reads: Reads,
    own_timeout_millis: Option<u64>,
    /// Its unsettled deliveries, and one more until it is cancelled.
    references: u32,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    slots: Vec<Subscription>,
    free: Vec<ConsumerSlot>,
}

impl Subscriptions {
    pub(super) fn next_slot(&self) -> ConsumerSlot {
        self.free.last().copied().unwrap_or(self.slots.len() as ConsumerSlot)
    }

    fn insert(&mut self, subscription: Subscription) {
        match self.free.pop() {
            Some(slot) => self.slots[slot as usize] = subscription,
            None => self.slots.push(subscription),
        }
    }

    #[inline]
    pub(super) fn get(&mut self, slot: ConsumerSlot) -> &mut Subscription {
        &mut self.slots[slot as usize]
    }

    #[inline]
    pub(super) fn settled(&mut self, consumer: Option<ConsumerSlot>) {
        consumer.into_iter().for_each(|slot| self.end(slot));
    }

    /// Drops one reference.
    #[inline]
    pub(super) fn end(&mut self, slot: ConsumerSlot) {
        self.get(slot).references -= 1;
        if self.get(slot).references == 0 {
            self.free.push(slot);
        }
    }
}

impl Session {
    /// Returns the consumer's tag. Its deliveries start with the next `exchange`.
    pub fn consume(&mut self, channel: u16, request: Subscribe<'_>) -> Result<Name, Error> {
        match request.queue {
            REPLY_TO => self.consume_replies(channel, request),
            _ => self.subscribe(channel, request, Reads::Queue),
        }
    }

    pub(super) fn subscribe(
        &mut self,
        channel: u16,
        request: Subscribe<'_>,
        reads: Reads,
    ) -> Result<Name, Error> {
        let tag = if request.tag.is_empty() { Name::generate("amq.ctag-") } else { request.tag.into() };
        let status = self.channels.at(channel).status.clone();
        if status.consumers.lock().contains_key(&tag) {
            return Err(Error::NotAllowed(format!("attempt to reuse consumer tag '{tag}'")));
        }
        let (slot, prefetch) = (self.subscriptions.next_slot(), status.prefetch.get() as u32);
        let Subscribe { queue: name, no_ack, exclusive, .. } = request;

        let (consumer, own_timeout_millis) = self.core.turn(|shard, names| {
            reads.check(&self.seat, &names.catalog, name)?;
            let (queue_id, queue) = self.usable_queue(&names.catalog, name)?;
            let subject = self.seat.queue(name);
            let arguments = Arguments { table: request.arguments, subject };
            let (priority, start) =
                (arguments.consumer_priority()?, arguments.stream_start(queue.settings.kind, shard.now())?);
            let own_timeout_millis = arguments.consumer_timeout()?;
            if queue.settings.kind == QueueKind::Stream && no_ack {
                return Err(Error::NotSupported(format!(
                    "automatic acknowledgement not supported by stream {subject}"
                )));
            }
            if queue.settings.kind == QueueKind::Stream && prefetch == 0 {
                return Err(Error::Precondition(format!(
                    "consumer prefetch count is not set for stream {subject}"
                )));
            }
            let options = Consume { channel, prefetch, no_ack, exclusive, priority, start };
            let in_use = |_| Error::AccessRefused(format!("{subject} in exclusive use"));
            shard.consume(self.link, slot, queue_id, options).map_err(in_use)?;
            let consumer = ConsumerStatus {
                tag: tag.clone(),
                queue: queue.definition.name.clone(),
                no_ack,
                exclusive,
                prefetch,
                arguments: request.arguments.to_buf(),
                timeout_millis: Default::default(),
                queue_id,
                slot,
            };
            consumer.timeout_millis.set(own_timeout_millis.or(self.timeout_in(queue)).unwrap_or(0));
            Ok((Arc::new(consumer), own_timeout_millis))
        })?;
        status.consumers.lock().insert(tag.clone(), consumer.clone());
        let queue = consumer.queue_id;
        self.subscriptions.insert(Subscription {
            channel,
            queue,
            no_ack,
            consumer,
            reads,
            own_timeout_millis,
            references: 1,
        });
        Ok(tag)
    }

    fn timeout_in(&self, queue: &Queue) -> Option<u64> {
        queue.settings.consumer_timeout_millis.or(self.core.defaults.consumer_timeout_in(queue.kind))
    }

    /// Brings the consumers in line with rules that have changed.
    #[cold]
    pub(super) fn review(&mut self, shard: &mut Shard, catalog: &Catalog) {
        self.rules_version = catalog.rules_version;
        self.tracing = catalog.vhosts.get(self.seat.vhost).is_some_and(|vhost| vhost.tracing);
        for consumer in self.presence.channels().iter().flat_map(|channel| channel.consumers()) {
            let Subscription { reads, own_timeout_millis, .. } =
                &self.subscriptions.slots[consumer.slot as usize];
            if reads.check(&self.seat, catalog, &consumer.queue).is_err() {
                shard.expel(self.link, consumer.slot);
            } else if let Some(queue) = catalog.queues.get(&consumer.queue_id) {
                consumer.timeout_millis.set(own_timeout_millis.or(self.timeout_in(queue)).unwrap_or(0));
            }
        }
    }

    /// What was delivered before the consumer ended is passed on first. An unknown tag is no error.
    pub fn cancel(&mut self, channel: u16, tag: &str, peer: &mut impl Peer) {
        let consumer = self.channels.at(channel).status.consumers.lock().remove(tag.as_bytes());
        if let Some(slot) = consumer.map(|consumer| consumer.slot) {
            self.exchange_with(false, peer, |session, shard, _| shard.cancel(session.link, slot));
            self.forget(channel, slot);
        }
    }

    pub(super) fn cancelled(&mut self, slot: ConsumerSlot, peer: &mut impl Peer) {
        let Subscription { channel, ref consumer, .. } = *self.subscriptions.get(slot);
        let tag = consumer.tag.clone();
        if self.channels.at(channel).status.consumers.lock().remove(&tag).is_some() {
            peer.cancelled(channel, &tag);
            self.forget(channel, slot);
        }
    }

    fn forget(&mut self, channel: u16, slot: ConsumerSlot) {
        self.channels.at(channel).reply_to.take_if(|(reply_slot, _)| *reply_slot == slot);
        self.subscriptions.end(slot);
    }

    #[inline(always)]
    pub(super) fn deliver(&mut self, slot: ConsumerSlot, delivery: &Delivery, peer: &mut impl Peer) {
        self.hold(delivery.gate, peer);
        let subscription = self.subscriptions.get(slot);
        let Subscription { channel, queue, no_ack, .. } = *subscription;
        let settle = Settle { queue, message: delivery.id, consumer: Some(slot), outcome: Outcome::Released };
        let pending = (!no_ack).then(|| {
            subscription.references += 1;
            let deadline = match subscription.consumer.timeout_millis.get() {
                0 => NEVER,
                millis => self.now + millis + 1,
            };
            self.next_timeout = self.next_timeout.min(deadline);
            (settle, deadline)
        });
        let tag = self.channels.at(channel).hand_out(Tally::delivered(no_ack), delivery, pending);
        peer.deliver(channel, &subscription.consumer.tag, tag, delivery);
        if self.tracing {
            self.observe_delivery(channel, queue, delivery);
        }
    }

    /// Takes one message from a queue. If it may not be seen yet, the peer's output is held.
    pub fn get(
        &mut self,
        channel: u16,
        name: &str,
        no_ack: bool,
        peer: &mut impl Peer,
    ) -> Result<Option<Fetched>, Error> {
        let mut tracing = false;
        let fetched = self.core.turn(|shard, names| {
            let (id, queue) = self.readable_queue(&names.catalog, name)?;
            tracing = names.catalog.vhosts[queue.vhost].tracing;
            if queue.settings.kind == QueueKind::Stream {
                let subject = self.seat.queue(name);
                return Err(Error::NotSupported(format!(
                    "basic.get not supported by stream queues {subject}"
                )));
            }
            let deadline = self.timeout_in(queue).map_or(NEVER, |millis| shard.now() + millis + 1);
            let Some(delivery) = shard.get(id, no_ack, &names.catalog) else { return Ok(None) };
            shard.await_commit(self.link, delivery.gate);
            let removal = if no_ack && id.is_durable() { shard.latest_ticket() } else { Default::default() };
            Ok(Some((id, delivery, shard.counts(id).ready, deadline, removal)))
        })?;
        let Some((queue, delivery, remaining, deadline, removal)) = fetched else {
            self.channels.at(channel).status.count(Tally::FetchedNothing, 1);
            return Ok(None);
        };
        self.recorded = self.recorded.max(removal);
        self.hold(delivery.gate, peer);
        let settle = Settle { queue, message: delivery.id, consumer: None, outcome: Outcome::Released };
        let pending = (!no_ack).then_some((settle, deadline));
        self.next_timeout = self.next_timeout.min(if no_ack { NEVER } else { deadline });
        let tag = self.channels.at(channel).hand_out(Tally::fetched(no_ack), &delivery, pending);
        if tracing {
            self.observe_delivery(channel, queue, &delivery);
        }
        Ok(Some(Fetched { tag, delivery, remaining }))
    }
}
