//! The shard's view of its clients: their consumers, their credit and the events that wait for them.
//! None of this is journalled.

use std::collections::VecDeque;
use std::task::Waker;

use crate::{Consume, ConsumerSlot, Delivery, Event, IdMap, LinkId, QueueId, Ticket};

/// How much is delivered to a link before it must say that it has room again.
/// It is several times what a publisher gets to send in one turn, so that consumers keep ahead.
const CREDIT_BYTES: isize = 768 << 10;
/// What a delivery costs beyond its record.
const DELIVERY_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ConsumerId {
    pub(crate) link: LinkId,
    pub(crate) slot: ConsumerSlot,
}

#[derive(Clone, Default)]
pub(crate) struct Consumer {
    /// `None` once it is cancelled.
    pub(crate) queue: Option<QueueId>,
    pub(crate) options: Consume,
    pub(crate) unacked: u32,
    /// Whether it is in its queue's rotation.
    pub(crate) listed: bool,
    /// Whether the last that was heard of it is that a delivery timed out.
    pub(crate) overdue: bool,
    /// The next offset, for a stream.
    pub(crate) cursor: u64,
    starved: bool,
}

/// A prefetch limit that all consumers of a channel share.
struct Window {
    limit: u32,
    used: u32,
}

#[derive(Default)]
struct Link {
    /// `None` while the slot is free.
    waker: Option<Waker>,
    /// Whether it is sure to collect its events without being woken.
    awake: bool,
    events: Vec<Event>,
    credit: isize,
    /// What `credit` would be without the deliveries among the events.
    credit_when_collected: isize,
    /// The latest batch whose commit wakes it.
    awaited: Ticket,
    paused: bool,
    consumers: Vec<Consumer>,
    windows: IdMap<u16, Window>,
    /// Consumers that had messages waiting, and lacked only credit or room in a window.
    starved: Vec<ConsumerSlot>,
}

#[derive(Default)]
pub(crate) struct Links {
    links: Vec<Link>,
    free: Vec<LinkId>,
    /// Links to wake when a batch commits, in the order of the batches.
    waiters: VecDeque<(Ticket, LinkId)>,
    /// Links to wake when the disk has caught up.
    paused: Vec<LinkId>,
    pub(crate) to_wake: Vec<Waker>,
}

impl Links {
    pub(crate) fn attach(&mut self, waker: Waker) -> LinkId {
        let id = self.free.pop().unwrap_or_else(|| {
            self.links.push(Link::default());
            LinkId(self.links.len() as u32 - 1)
        });
        *self.link(id) = Link { waker: Some(waker), ..Link::default() };
        id
    }

    pub(crate) fn detach(&mut self, id: LinkId) {
        *self.link(id) = Link::default();
        self.free.push(id);
    }

    #[inline]
    fn link(&mut self, id: LinkId) -> &mut Link {
        &mut self.links[id.0 as usize]
    }

    #[inline]
    pub(crate) fn consumer(&mut self, id: ConsumerId) -> &mut Consumer {
        &mut self.link(id.link).consumers[id.slot as usize]
    }

    pub(crate) fn add_consumer(&mut self, id: ConsumerId, queue: QueueId, options: Consume, cursor: u64) {
        let link = self.link(id.link);
        link.consumers.resize(link.consumers.len().max(id.slot as usize + 1), Consumer::default());
        let consumer = &mut link.consumers[id.slot as usize];
        *consumer = Consumer {
            queue: Some(queue),
            options,
            cursor,
            starved: consumer.starved,
            ..Consumer::default()
        };
    }

    /// A `limit` of zero removes the window.
    pub(crate) fn set_window(&mut self, id: LinkId, channel: u16, limit: u32) {
        let link = self.link(id);
        if limit == 0 {
            link.windows.remove(&channel);
        } else {
            let sharing = link.consumers.iter().filter(|consumer| consumer.options.channel == channel);
            link.windows
                .insert(channel, Window { limit, used: sharing.map(|consumer| consumer.unacked).sum() });
        }
    }

    /// Whether the consumer can take a message. If not, it comes back through `settle` or `take_starved`.
    #[inline(always)]
    pub(crate) fn has_room(&mut self, id: ConsumerId) -> bool {
        let link = self.link(id.link);
        let consumer = &mut link.consumers[id.slot as usize];
        let Consume { channel, prefetch, no_ack, .. } = consumer.options;
        if prefetch != 0 && consumer.unacked >= prefetch {
            return false;
        }
        let shut = !no_ack && link.windows.get(&channel).is_some_and(|window| window.used >= window.limit);
        let starved = shut || link.credit <= 0;
        if starved && !std::mem::replace(&mut consumer.starved, true) {
            link.starved.push(id.slot);
        }
        !starved
    }

    #[inline(always)]
    pub(crate) fn deliver(&mut self, id: ConsumerId, delivery: Delivery) {
        let link = self.link(id.link);
        let consumer = &mut link.consumers[id.slot as usize];
        if !consumer.options.no_ack {
            consumer.unacked += 1;
            if let Some(window) = link.windows.get_mut(&consumer.options.channel) {
                window.used += 1;
            }
        }
        link.credit -= (delivery.message.0.len() + DELIVERY_BYTES).cast_signed();
        self.await_commit(id.link, delivery.gate);
        self.send(id.link, Event::Delivery(id.slot, delivery));
    }

    #[inline]
    pub(crate) fn settle(&mut self, id: ConsumerId) {
        let link = self.link(id.link);
        let consumer = &mut link.consumers[id.slot as usize];
        consumer.unacked -= 1;
        if let Some(window) = link.windows.get_mut(&consumer.options.channel) {
            window.used -= 1;
        }
    }

    pub(crate) fn refill(&mut self, id: LinkId) {
        let link = self.link(id);
        link.credit = CREDIT_BYTES - (link.credit_when_collected - link.credit);
        link.credit_when_collected = CREDIT_BYTES;
    }

    pub(crate) fn retain_events(&mut self, id: LinkId, keep: impl FnMut(&Event) -> bool) {
        self.link(id).events.retain(keep);
    }

    /// The consumers that may have room again. The first goes last, so that each gets its turn at scarce credit.
    pub(crate) fn take_starved(&mut self, id: LinkId) -> Vec<ConsumerSlot> {
        let link = self.link(id);
        if link.credit <= 0 || link.starved.is_empty() {
            return Vec::new();
        }
        link.starved.rotate_left(1);
        link.starved.iter().for_each(|&slot| link.consumers[slot as usize].starved = false);
        std::mem::take(&mut link.starved)
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, id: LinkId, event: Event) {
        self.link(id).events.push(event);
        self.wake(id);
    }

    #[inline]
    pub(crate) fn wake(&mut self, id: LinkId) {
        let link = &mut self.links[id.0 as usize];
        if !std::mem::replace(&mut link.awake, true) {
            self.to_wake.extend(link.waker.clone());
        }
    }

    /// Of those that wait for one batch, the last to ask is woken first. That is its publisher, who cannot go on
    /// until then, rather than the consumers of what was published.
    #[inline]
    pub(crate) fn await_commit(&mut self, id: LinkId, ticket: Ticket) {
        if ticket > self.link(id).awaited {
            self.link(id).awaited = ticket;
            self.waiters.insert(self.waiters.partition_point(|&(other, _)| other < ticket), (ticket, id));
        }
    }

    pub(crate) fn commit(&mut self, committed: Ticket) {
        while let Some((_, id)) = self.waiters.pop_front_if(|(ticket, _)| *ticket <= committed) {
            self.wake(id);
        }
    }

    pub(crate) fn pause(&mut self, id: LinkId) {
        if !std::mem::replace(&mut self.link(id).paused, true) {
            self.paused.push(id);
        }
    }

    pub(crate) fn resume_paused(&mut self) {
        for id in std::mem::take(&mut self.paused) {
            self.link(id).paused = false;
            self.wake(id);
        }
    }

    pub(crate) fn wake_all(&mut self) {
        (0..self.links.len() as u32).for_each(|index| self.wake(LinkId(index)));
    }

    pub(crate) fn expect(&mut self, id: LinkId) {
        self.link(id).awake = true;
    }

    /// Swaps the link's events into the empty `events`, and says whether it is out of credit.
    pub(crate) fn collect(&mut self, id: LinkId, events: &mut Vec<Event>) -> bool {
        let link = self.link(id);
        (link.awake, link.credit_when_collected) = (false, link.credit);
        std::mem::swap(&mut link.events, events);
        link.credit <= 0
    }

    pub(crate) fn trim(&mut self, id: LinkId) {
        self.link(id).events.shrink_to_fit();
    }
}
