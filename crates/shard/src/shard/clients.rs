//! What a link asks for one at a time: consumers, prefetch windows and single messages.

use std::task::Waker;

use super::{Routes, Shard};
use crate::link::ConsumerId;
use crate::queue::Queue;
use crate::{Consume, ConsumerSlot, Delivery, Event, LinkId, NEVER, QueueId, QueueKind, Tally, Ticket};

/// The queue has an exclusive consumer, or cannot have one.
#[derive(Debug)]
pub struct ExclusiveUse;

impl Shard {
    /// `waker` is woken when the link has events, and when a batch that it awaits commits.
    pub fn attach(&mut self, waker: Waker) -> LinkId {
        self.cx.links.attach(waker)
    }

    /// The link must have cancelled its consumers and settled their deliveries.
    pub fn detach(&mut self, link: LinkId) {
        self.cx.links.detach(link);
    }

    pub fn wake_links(&mut self) {
        self.cx.links.wake_all();
    }

    /// Starts a turn that ends with `collect`, so that the link need not be woken meanwhile.
    pub fn expect(&mut self, link: LinkId) {
        self.cx.links.expect(link);
    }

    /// Renews the link's credit for deliveries, of which the events that it has not collected use a part.
    pub fn refill(&mut self, link: LinkId, routes: &impl Routes) {
        self.cx.links.refill(link);
        self.relieve(link);
        self.quiesce(routes);
    }

    /// The caller must settle each delivery that it removes.
    pub fn retain_events(&mut self, link: LinkId, keep: impl FnMut(&Event) -> bool) {
        self.cx.links.retain_events(link, keep);
    }

    /// Swaps the link's events into the empty `events`, and says whether it is out of credit.
    pub fn collect(&mut self, link: LinkId, events: &mut Vec<Event>) -> bool {
        self.cx.links.collect(link, events)
    }

    /// Gives back an idle link's buffer.
    pub fn trim_link(&mut self, link: LinkId) {
        self.cx.links.trim(link);
    }

    /// Hurries a batch, and wakes the link once it is committed.
    pub fn await_commit(&mut self, link: LinkId, ticket: Ticket) {
        self.cx.storage.journal.hurry(ticket);
        if ticket > self.committed() {
            self.cx.links.await_commit(link, ticket);
        }
    }

    /// Whether a link that publishes must wait for the disk to catch up; if so, it is woken then. One that does
    /// not use the journal waits only for what was paged out.
    pub fn must_pause(&mut self, link: LinkId, journals: bool) -> bool {
        let storage = &self.cx.storage;
        let pending = if journals { storage.pending_bytes() } else { storage.store.unwritten_bytes() };
        let congested = pending > storage.limits.pending_bytes;
        if congested {
            self.cx.links.pause(link);
        }
        congested
    }

    /// Gives the link's starved consumers another chance, before any other.
    pub(super) fn relieve(&mut self, link: LinkId) {
        for slot in self.cx.links.take_starved(link) {
            let id = ConsumerId { link, slot };
            if let Some(queue) =
                self.cx.links.consumer(id).queue.and_then(|queue| self.queues.get_mut(&queue))
            {
                queue.consumers.relist(id, &mut self.cx.links);
                queue.advance(&mut self.cx);
                self.watch.note(queue);
            }
        }
    }

    /// The queue must exist.
    pub fn consume(
        &mut self,
        link: LinkId,
        slot: ConsumerSlot,
        queue: QueueId,
        mut options: Consume,
    ) -> Result<(), ExclusiveUse> {
        let id = ConsumerId { link, slot };
        let added = self.with(queue, |queue, cx| {
            let single_active = queue.settings.single_active_consumer;
            // RabbitMQ refuses the combination in a classic queue only.
            options.exclusive &= !single_active || queue.settings.kind == QueueKind::Classic;
            if queue.consumers.exclusive
                || (options.exclusive && (queue.consumers.len() > 0 || single_active))
            {
                return Err(ExclusiveUse);
            }
            if single_active && queue.settings.kind == QueueKind::Classic {
                options.priority = 0;
            }
            let is_stream = queue.settings.kind == QueueKind::Stream;
            let cursor = if is_stream { queue.start_offset(options.start, cx) } else { 0 };
            cx.links.add_consumer(id, queue.id, options, cursor);
            queue.consumers.add(id, &mut cx.links);
            Ok(())
        });
        added.expect("the catalog has this queue")?;
        self.consumer_count += 1;
        Ok(())
    }

    /// Deliveries that are already among the link's events stay there.
    pub fn cancel(&mut self, link: LinkId, slot: ConsumerSlot) {
        let id = ConsumerId { link, slot };
        let Some(queue) = self.cx.links.consumer(id).queue.take() else { return };
        self.consumer_count -= 1;
        self.with(queue, |queue, cx| {
            queue.consumers.remove(id, &mut cx.links);
            if queue.consumers.len() == 0 {
                queue.make_marks_exact(NEVER, cx);
                queue.touch(cx.now);
            }
        });
        self.abandoned.extend(self.is_abandoned(queue).then_some(queue));
    }

    /// Cancels a consumer, and tells its link as if the queue were deleted.
    pub fn expel(&mut self, link: LinkId, slot: ConsumerSlot) {
        if self.cx.links.consumer(ConsumerId { link, slot }).queue.is_some() {
            self.cancel(link, slot);
            self.cx.links.send(link, Event::Cancelled(slot));
        }
    }

    /// Limits what all consumers of a channel hold together; zero means no limit.
    pub fn set_window(&mut self, link: LinkId, channel: u16, limit: u32) {
        self.cx.links.set_window(link, channel, limit);
        self.relieve(link);
    }

    pub fn get(&mut self, id: QueueId, no_ack: bool, routes: &impl Routes) -> Option<Delivery> {
        self.with(id, |queue, cx| queue.touch(cx.now));
        self.with(id, Queue::advance);
        loop {
            let (delivery, more) =
                self.with(id, |queue, cx| (queue.take_next(no_ack, cx), queue.has_ready()))?;
            if delivery.is_some() || !more {
                let tally = if delivery.is_some() { Tally::fetched(no_ack) } else { Tally::FetchedNothing };
                self.with(id, |queue, _| queue.count(tally));
                return delivery;
            }
            self.finish(routes);
        }
    }
}
