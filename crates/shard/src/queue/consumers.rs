//! Whose turn it is among a queue's consumers.

use std::collections::VecDeque;

use crate::link::{ConsumerId, Links};

#[derive(Clone, Copy)]
struct Ranked {
    id: ConsumerId,
    priority: i64,
}

#[derive(Default)]
pub(crate) struct Consumers {
    /// By priority and then by age.
    all: Vec<Ranked>,
    /// Those that may have room, by priority and then by turn.
    rotation: VecDeque<Ranked>,
    /// The one that got the last message, in a queue with a single active consumer.
    active: Option<ConsumerId>,
    /// How many are overdue. Those are passed over unless all are.
    overdue: usize,
    pub(crate) exclusive: bool,
    pub(crate) ever_had_one: bool,
}

impl Consumers {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn get(&self, index: usize) -> ConsumerId {
        self.all[index].id
    }

    /// The one that a queue with a single active consumer serves, or will serve first.
    pub(crate) fn active(&self) -> Option<ConsumerId> {
        self.active.or(self.all.first().map(|ranked| ranked.id))
    }

    pub(crate) fn add(&mut self, id: ConsumerId, links: &mut Links) {
        let options = links.consumer(id).options;
        self.rank(Ranked { id, priority: options.priority });
        (self.exclusive, self.ever_had_one) = (options.exclusive, true);
        self.relist(id, links);
    }

    pub(crate) fn remove(&mut self, id: ConsumerId, links: &mut Links) {
        self.overdue -= usize::from(links.consumer(id).overdue);
        self.all.retain(|other| other.id != id);
        self.rotation.retain(|other| other.id != id);
        self.active.take_if(|active| *active == id);
        self.exclusive = false;
        self.relist_if_all_overdue(links);
    }

    /// Follows the end of one of a consumer's deliveries.
    #[inline]
    pub(crate) fn heard_from(&mut self, id: ConsumerId, overdue: bool, links: &mut Links) {
        let consumer = links.consumer(id);
        if consumer.overdue != overdue && consumer.queue.is_some() {
            consumer.overdue = overdue;
            self.overdue = if overdue { self.overdue + 1 } else { self.overdue - 1 };
            if overdue {
                // It loses its seniority, so that a single active consumer's role does not come back to it.
                self.all.retain(|other| other.id != id);
                self.rank(Ranked { id, priority: consumer.options.priority });
                self.relist_if_all_overdue(links);
            }
        }
        self.relist(id, links);
    }

    fn rank(&mut self, ranked: Ranked) {
        self.all.insert(self.all.partition_point(|other| other.priority >= ranked.priority), ranked);
    }

    fn relist_if_all_overdue(&mut self, links: &mut Links) {
        if self.overdue == self.all.len() {
            (0..self.all.len()).for_each(|index| self.relist(self.all[index].id, links));
        }
    }

    #[inline(always)]
    fn is_passed_over(&self, id: ConsumerId, links: &mut Links) -> bool {
        self.overdue > 0 && self.overdue < self.all.len() && links.consumer(id).overdue
    }

    /// Puts a consumer back into the rotation, unless it is there or is cancelled.
    #[inline]
    pub(crate) fn relist(&mut self, id: ConsumerId, links: &mut Links) {
        let consumer = links.consumer(id);
        if consumer.queue.is_some() && !std::mem::replace(&mut consumer.listed, true) {
            self.enter(Ranked { id, priority: consumer.options.priority });
        }
    }

    fn enter(&mut self, ranked: Ranked) {
        if self.rotation.back().is_none_or(|last| last.priority >= ranked.priority) {
            self.rotation.push_back(ranked);
        } else {
            self.rotation
                .insert(self.rotation.partition_point(|other| other.priority >= ranked.priority), ranked);
        }
    }

    /// The consumer that gets the next message.
    #[inline(always)]
    pub(super) fn next(&mut self, single_active: bool, links: &mut Links) -> Option<ConsumerId> {
        if single_active {
            return self.next_active(links);
        }
        loop {
            let id = self.rotation.front()?.id;
            if !self.is_passed_over(id, links) && links.has_room(id) {
                return Some(id);
            }
            links.consumer(id).listed = false;
            self.rotation.pop_front();
        }
    }

    /// A consumer with a higher priority takes over once the active one has settled everything.
    fn next_active(&mut self, links: &mut Links) -> Option<ConsumerId> {
        let best = self.all.iter().find(|ranked| !self.is_passed_over(ranked.id, links))?.id;
        if self.active.is_some_and(|active| active != best && links.consumer(active).unacked > 0) {
            return None;
        }
        self.active = Some(best);
        links.has_room(best).then_some(best)
    }

    /// Ends the turn of the consumer that `next` returned.
    #[inline]
    pub(super) fn rotate(&mut self) {
        if self.rotation.len() > 1 {
            let served = self.rotation.pop_front().expect("there are several");
            self.enter(served);
        }
    }
}
