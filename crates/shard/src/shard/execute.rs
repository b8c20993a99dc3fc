//! Executes a link's publishes and settlements, and routes the messages that they drive out of queues.

use super::{Routes, Shard};
use crate::command::{Command, Publish};
use crate::link::ConsumerId;
use crate::queue::{Arrival, Departure, Origin, Verdict};
use crate::storage::Stored;
use crate::{
    Commands, Envelope, Event, LinkId, Message, Outcome, QueueId, QueueKind, Settle, Tally, Ticket, death,
};

/// The batches that commands wait for; the default where they recorded nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executed {
    pub published: Ticket,
    pub settled: Ticket,
}

#[derive(Default)]
struct Placement {
    refused: bool,
    needs_commit: bool,
    /// The message, if none of its queues exists.
    homeless: Option<Message>,
}

impl Shard {
    /// Empties `commands`. Everything that they record goes into one batch.
    pub fn execute(&mut self, link: LinkId, commands: &mut Commands, routes: &impl Routes) -> Executed {
        let origin = if commands.transactional { Origin::Transaction } else { Origin::Publisher };
        let (mut published, mut settled, mut any_settled) = (false, false, false);
        let mut just_settled = false;
        let mut targets = &commands.targets[..];
        for command in commands.list.drain(..) {
            match command {
                Command::Publish(Publish { message, envelope, receipt, target_count }) => {
                    if std::mem::take(&mut just_settled) || !self.cx.departures.is_empty() {
                        self.quiesce(routes);
                    }
                    let own = targets.split_off(..target_count as usize).expect("targets were counted");
                    let placement = self.place(message, envelope, origin, own);
                    published |= placement.needs_commit;
                    if placement.refused {
                        self.cx.links.send(link, Event::Refused(receipt));
                    } else if let Some(message) = placement.homeless.filter(|_| receipt.mandatory) {
                        self.cx.links.send(link, Event::Unroutable(receipt, message));
                    }
                }
                // Queues advance after a run of these, so that requeued messages go out in their order.
                Command::Settle(settle) => {
                    settled |= self.settle(link, settle);
                    (any_settled, just_settled) = (true, true);
                }
            }
        }
        commands.targets.clear();
        if any_settled {
            self.relieve(link);
        }
        self.quiesce(routes);
        let ticket = |recorded| if recorded { self.latest_ticket() } else { Ticket::default() };
        Executed { published: ticket(published), settled: ticket(settled) }
    }

    #[inline]
    fn settle(&mut self, link: LinkId, settle: Settle) -> bool {
        let consumer = settle.consumer.map(|slot| ConsumerId { link, slot });
        if let Some(consumer) = consumer.filter(|_| settle.outcome != Outcome::Late) {
            self.cx.links.settle(consumer);
        }
        let recorded = self.with(settle.queue, |queue, cx| {
            if let Some(consumer) = consumer {
                queue.consumers.heard_from(consumer, settle.outcome == Outcome::TimedOut, &mut cx.links);
            }
            queue.settle(settle.message, settle.outcome, cx)
        });
        recorded.unwrap_or(false)
    }

    /// A queue may have been deleted since the message was routed.
    #[inline(always)]
    fn place(
        &mut self,
        message: Message,
        envelope: Envelope,
        origin: Origin,
        targets: &[QueueId],
    ) -> Placement {
        let mut placement = Placement::default();
        if targets.is_empty() {
            return Placement { homeless: Some(message), ..placement };
        }
        if let [id] = targets
            && let Some(queue) = self.queues.get_mut(id)
            && let Some(consumer) = queue.direct_consumer(&envelope, &mut self.cx)
        {
            queue.hand_over(consumer, message, &mut self.cx);
            return placement;
        }
        let body_bytes = message.body().len() as u32;
        let body = self.cx.storage.bodies.insert(message, targets.len() as u32);
        let mut arrival =
            Arrival { body, body_bytes, envelope, origin, stored: Stored::default(), needs_commit: false };
        let mut found = false;
        for id in targets {
            if let Some(queue) = self.queues.get_mut(id) {
                found = true;
                placement.refused |= queue.offer(&mut arrival, &mut self.cx) == Verdict::Refused;
                self.watch.stir(queue);
            } else {
                placement.homeless = self.cx.storage.bodies.release(body).filter(|_| !found);
            }
        }
        Placement { needs_commit: arrival.needs_commit, ..placement }
    }

    /// Advances the queues that were stirred and routes what leaves them, until nothing more moves.
    #[inline]
    pub(super) fn quiesce(&mut self, routes: &impl Routes) {
        while !self.watch.stirred.is_empty() || !self.cx.departures.is_empty() {
            self.advance_stirred();
            while let Some(departure) = self.cx.departures.pop_front() {
                self.cx.departing_bytes -= departure.message.0.len();
                self.reroute(departure, routes);
            }
        }
    }

    fn advance_stirred(&mut self) {
        let mut stirred = std::mem::take(&mut self.watch.stirred);
        for id in stirred.drain(..) {
            if let Some(queue) = self.queues.get_mut(&id) {
                queue.stirred = false;
                queue.advance(&mut self.cx);
                self.watch.note(queue);
            }
        }
        self.watch.stirred = stirred;
    }

    fn reroute(
        &mut self,
        Departure { message, from, death, journalled, gated, returned }: Departure,
        routes: &impl Routes,
    ) {
        let mut targets = std::mem::take(&mut self.targets);
        let properties = message.properties();
        let persistent = journalled || properties.is_persistent();
        let mut plain = Envelope::plain(persistent, properties.priority);
        plain.gated = gated;
        if let (Some(reason), Some(to)) = (death, &from.dead_letter) {
            let letter = death::dead_letter(&message, &from.name, reason, to, self.cx.now);
            routes.route(&from.vhost, &to.exchange, &letter, false, &mut targets);
            let closed = death::closed_queues(&letter);
            let is_open = |name: &str| closed.clone().all(|closed| closed != name.as_bytes());
            targets.retain(|id| {
                self.queues.get(id).is_some_and(|queue| {
                    queue.settings.kind == QueueKind::Delay || is_open(&queue.settings.name)
                })
            });
            drop(closed);
            self.place(letter, plain, Origin::DeadLetter, &targets);
        } else {
            routes.route(&from.vhost, from.name.as_bytes(), &message, true, &mut targets);
            // A dead letter's own delay is over, and it must not be taken for a duplicate of itself.
            let (mut envelope, origin) = match death::has_died(&message) {
                true => (plain, Origin::DeadLetter),
                false => (Envelope::read(&properties).unwrap_or(plain), Origin::DelayedExchange),
            };
            (envelope.gated, envelope.returned) = (gated, returned);
            self.place(message, envelope, origin, &targets);
        }
        let is_home = |id| self.queues.get(id).is_some_and(|queue| !queue.settings.is_tap);
        self.retired[Tally::DroppedUnroutable] += u64::from(!targets.iter().any(is_home));
        targets.clear();
        self.targets = targets;
    }
}
