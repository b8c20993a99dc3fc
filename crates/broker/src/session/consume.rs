//! Consumers, single fetches, and the deliveries that come of them.

use leveret_fields::Table;
use leveret_shard::{Consume, ConsumerSlot, Delivery, NEVER, Outcome, QueueId, QueueKind, Settle};

use super::{Nobody, Peer, Session};
use crate::arguments::Arguments;
use crate::error::Subject;
use crate::{Error, Name, QueueDefinition};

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

pub(super) struct Subscription {
    pub(super) channel: u16,
    pub(super) queue: QueueId,
    pub(super) no_ack: bool,
    tag: Name,
    timeout_millis: Option<u64>,
    /// Its unsettled deliveries, and one more until it is cancelled.
    references: u32,
}

#[derive(Default)]
pub(super) struct Subscriptions {
    slots: Vec<Subscription>,
    free: Vec<ConsumerSlot>,
}

impl Subscriptions {
    fn next_slot(&self) -> ConsumerSlot {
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
        let tag = if request.tag.is_empty() { Name::generate("amq.ctag-") } else { request.tag.into() };
        if self.channels.at(channel).consumers.contains_key(&tag) {
            return Err(Error::NotAllowed(format!("attempt to reuse consumer tag '{tag}'")));
        }
        let address =
            (request.queue == REPLY_TO).then(|| self.add_reply_queue(channel, request.no_ack)).transpose()?;
        let name = address.as_deref().unwrap_or(request.queue);
        let (slot, prefetch) = (self.subscriptions.next_slot(), self.channels.at(channel).prefetch);
        let Subscribe { no_ack, exclusive, .. } = request;

        let added = self.core.turn(|shard, names| {
            let (id, queue) = self.usable_queue(&names.catalog, name)?;
            let subject = Subject::queue(&self.vhost_name, name);
            let arguments = Arguments { table: request.arguments, subject };
            let (priority, start) =
                (arguments.consumer_priority()?, arguments.stream_start(queue.settings.kind, shard.now())?);
            let timeout_millis = arguments.consumer_timeout()?.or(queue.settings.consumer_timeout_millis);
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
            shard.consume(self.link, slot, id, options).map_err(in_use)?;
            Ok((id, timeout_millis))
        });
        if let (Err(_), Some(address)) = (&added, &address) {
            self.delete_queue(address, false, false, &mut Nobody)?;
        }
        let (queue, timeout_millis) = added?;
        self.subscriptions.insert(Subscription {
            channel,
            queue,
            no_ack,
            tag: tag.clone(),
            timeout_millis,
            references: 1,
        });
        let channel = self.channels.at(channel);
        channel.consumers.insert(tag.clone(), slot);
        if let Some(address) = address {
            channel.reply_to = Some((slot, address));
        }
        Ok(tag)
    }

    fn add_reply_queue(&mut self, channel: u16, no_ack: bool) -> Result<Name, Error> {
        if self.channels.at(channel).reply_to.is_some() {
            return Err(Error::Precondition("reply consumer already set".into()));
        }
        if !no_ack {
            return Err(Error::Precondition("reply consumer cannot acknowledge".into()));
        }
        let name = Name::generate(&format!("{REPLY_TO}."));
        let queue =
            QueueDefinition { name: name.clone(), exclusive: true, auto_delete: true, ..Default::default() };
        self.core.change(|change| {
            change.add_queue(self.vhost, queue).map(|id| change.catalog.set_owner(id, self.id))
        })?;
        Ok(name)
    }

    /// What was delivered before the consumer ended is passed on first. An unknown tag is no error.
    pub fn cancel(&mut self, channel: u16, tag: &str, peer: &mut impl Peer) {
        if let Some(slot) = self.channels.at(channel).consumers.remove(tag.as_bytes()) {
            self.exchange_with(false, peer, |session, shard, _| shard.cancel(session.link, slot));
            self.forget(channel, slot);
        }
    }

    pub(super) fn cancelled(&mut self, slot: ConsumerSlot, peer: &mut impl Peer) {
        let Subscription { channel, ref tag, .. } = *self.subscriptions.get(slot);
        let tag = tag.clone();
        if self.channels.at(channel).consumers.remove(&tag).is_some() {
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
        let ledger = &mut self.channels.at(subscription.channel).ledger;
        let tag = ledger.next_tag();
        if !subscription.no_ack {
            let deadline = subscription.timeout_millis.map_or(NEVER, |millis| self.now + millis + 1);
            let (queue, message) = (subscription.queue, delivery.id);
            ledger
                .enter(Settle { queue, message, consumer: Some(slot), outcome: Outcome::Released }, deadline);
            subscription.references += 1;
            self.next_timeout = self.next_timeout.min(deadline);
        }
        peer.deliver(subscription.channel, &subscription.tag, tag, delivery);
    }

    /// Takes one message from a queue. If it may not be seen yet, the peer's output is held.
    pub fn get(
        &mut self,
        channel: u16,
        name: &str,
        no_ack: bool,
        peer: &mut impl Peer,
    ) -> Result<Option<Fetched>, Error> {
        let fetched = self.core.turn(|shard, names| {
            let (id, queue) = self.usable_queue(&names.catalog, name)?;
            if queue.settings.kind == QueueKind::Stream {
                let subject = Subject::queue(&self.vhost_name, name);
                return Err(Error::NotSupported(format!(
                    "basic.get not supported by stream queues {subject}"
                )));
            }
            let deadline =
                queue.settings.consumer_timeout_millis.map_or(NEVER, |millis| shard.now() + millis + 1);
            let Some(delivery) = shard.get(id, no_ack, &names.catalog) else { return Ok(None) };
            shard.await_commit(self.link, delivery.gate);
            let removal = if no_ack && id.is_durable() { shard.latest_ticket() } else { Default::default() };
            Ok(Some((id, delivery, shard.counts(id).ready, deadline, removal)))
        })?;
        let Some((queue, delivery, remaining, deadline, removal)) = fetched else { return Ok(None) };
        self.recorded = self.recorded.max(removal);
        self.hold(delivery.gate, peer);
        let ledger = &mut self.channels.at(channel).ledger;
        let tag = ledger.next_tag();
        if !no_ack {
            ledger.enter(
                Settle { queue, message: delivery.id, consumer: None, outcome: Outcome::Released },
                deadline,
            );
            self.next_timeout = self.next_timeout.min(deadline);
        }
        Ok(Some(Fetched { tag, delivery, remaining }))
    }
}
