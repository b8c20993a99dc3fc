//! What was published, set against what was delivered.
//!
//! AMQP keeps order only among messages from one producer to one queue at one priority, which we call a
//! lane, and only as one consumer sees them. So order is checked for each subscription, while loss and
//! duplication are checked for each queue, across the consumers that share it.

use std::fmt;

use serde::Serialize;

use super::order::Order;
use super::{Seen, Stamp};
use crate::workload::{Flow, Routing};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Faults {
    pub(crate) lost: u64,
    pub(crate) duplicated: u64,
    pub(crate) reordered: u64,
    /// Delivered before it was due.
    pub(crate) early: u64,
    /// Changed on the way, in the wrong queue, or never published.
    pub(crate) damaged: u64,
    /// Nacked, or never answered.
    pub(crate) unconfirmed: u64,
}

impl Faults {
    pub(crate) fn any(&self) -> bool {
        *self != Self::default()
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.lost, "lost"),
            (self.duplicated, "duplicated"),
            (self.reordered, "reordered"),
            (self.early, "early"),
            (self.damaged, "damaged"),
            (self.unconfirmed, "unconfirmed"),
        ];
        let found =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        f.write_str(&found.collect::<Vec<_>>().join(", "))
    }
}

pub(crate) struct Ledger {
    priorities: u32,
    lanes_per_queue: u32,
    /// With a fanout exchange all queues carry the same lanes.
    fanout: bool,
    copies: u64,
    /// For each lane, how many messages it has had.
    published: Vec<u64>,
    /// For each queue and each of its lanes.
    seen: Vec<Seen>,
    order: Order,
    expected: u64,
    delivered: u64,
    faults: Faults,
}

/// One consumer's view of one queue.
pub(crate) struct Subscription {
    first_lane: u32,
    first_seen: usize,
    /// For each of the queue's lanes, one more than the highest sequence so far.
    frontier: Vec<u64>,
}

impl Ledger {
    pub(crate) fn new(flow: &Flow) -> Self {
        let lanes_per_queue = flow.producers * flow.priorities();
        let tracks = flow.lanes() as usize;
        Self {
            priorities: flow.priorities(),
            lanes_per_queue,
            fanout: flow.routing == Routing::Fanout,
            copies: flow.copies(),
            published: vec![0; tracks],
            seen: vec![Seen::default(); tracks],
            order: Order::promised(flow),
            expected: 0,
            delivered: 0,
            faults: Faults::default(),
        }
    }

    #[inline]
    pub(crate) fn lane(&self, producer: u32, queue: u32, priority: u8) -> u32 {
        self.first_lane(queue) + producer * self.priorities + u32::from(priority)
    }

    pub(crate) fn subscribe(&self, queue: u32) -> Subscription {
        Subscription {
            first_lane: self.first_lane(queue),
            first_seen: (queue * self.lanes_per_queue) as usize,
            frontier: vec![0; self.lanes_per_queue as usize],
        }
    }

    /// Notes `count` more messages in a lane, and returns the sequence of the first.
    #[inline]
    pub(crate) fn publish(&mut self, lane: u32, count: u64) -> u64 {
        let published = &mut self.published[lane as usize];
        *published += count;
        self.expected += count * self.copies;
        *published - count
    }

    #[inline]
    pub(crate) fn deliver(&mut self, subscription: &mut Subscription, stamp: Stamp) {
        let Stamp { lane, sequence, .. } = stamp;
        let index = lane.wrapping_sub(subscription.first_lane) as usize;
        let frontier = subscription.frontier.get_mut(index);
        let Some(frontier) = frontier.filter(|_| sequence < self.published[lane as usize]) else {
            return self.note_damaged();
        };
        if !self.seen[subscription.first_seen + index].insert(sequence) {
            self.faults.duplicated += 1;
            return;
        }
        self.delivered += 1;
        self.faults.reordered += u64::from(!self.order.admits(stamp, frontier));
    }

    pub(crate) fn note_early(&mut self) {
        self.faults.early += 1;
    }

    pub(crate) fn note_damaged(&mut self) {
        self.faults.damaged += 1;
    }

    /// Deliveries so far, not counting duplicates.
    pub(crate) fn delivered(&self) -> u64 {
        self.delivered
    }

    /// Deliveries still owed.
    #[inline]
    pub(crate) fn outstanding(&self) -> u64 {
        self.expected - self.delivered
    }

    /// The verdict, if nothing more is to come.
    pub(crate) fn faults(&self) -> Faults {
        Faults { lost: self.outstanding(), ..self.faults }
    }

    #[inline]
    fn first_lane(&self, queue: u32) -> u32 {
        if self.fanout { 0 } else { queue * self.lanes_per_queue }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog;

    /// Which consumer got it; then the queue, priority and sequence that it was published with.
    type Delivery = (usize, u32, u8, u64);

    /// Publishes two messages for each `(queue, priority)`; consumer `n` reads `consumed[n]`.
    fn check(workload: &str, lanes: &[(u32, u8)], consumed: &[u32], deliveries: &[Delivery]) -> String {
        let mut ledger = Ledger::new(&Flow { queues: 2, ..catalog::flow(workload) });
        for &(queue, priority) in lanes {
            ledger.publish(ledger.lane(0, queue, priority), 2);
        }
        let mut subscriptions: Vec<_> = consumed.iter().map(|&queue| ledger.subscribe(queue)).collect();
        for &(consumer, queue, priority, sequence) in deliveries {
            let stamp = Stamp { lane: ledger.lane(0, queue, priority), sequence, due_nanos: 7 };
            ledger.deliver(&mut subscriptions[consumer], Stamp::from_bytes(stamp.to_bytes()));
        }
        ledger.faults().to_string()
    }

    #[test]
    fn each_fault_is_found() {
        let cases: [(&[u64], &str); 7] = [
            (&[0, 1], ""),
            (&[0], "1 lost"),
            (&[1], "1 lost"),
            (&[1, 0], "1 reordered"),
            (&[0, 1, 0], "1 duplicated"),
            (&[0, 0], "1 lost, 1 duplicated"),
            (&[0, 1, 1 << 39], "1 damaged"),
        ];
        for (sequences, verdict) in cases {
            let deliveries: Vec<_> = sequences.iter().map(|&sequence| (0, 0, 0, sequence)).collect();
            assert_eq!(check("durable-16", &[(0, 0)], &[0], &deliveries), verdict);
        }
    }

    #[test]
    fn competing_consumers_may_overtake_but_not_share() {
        let check = |deliveries| check("durable-16", &[(0, 0)], &[0, 0], deliveries);
        assert_eq!(check(&[(1, 0, 0, 1), (0, 0, 0, 0)]), "");
        assert_eq!(check(&[(0, 0, 0, 0), (1, 0, 0, 0), (1, 0, 0, 1)]), "1 duplicated");
    }

    #[test]
    fn priorities_may_overtake() {
        let deliveries = [(0, 0, 9, 0), (0, 0, 9, 1), (0, 0, 0, 0), (0, 0, 0, 1)];
        assert_eq!(check("priority", &[(0, 0), (0, 9)], &[0], &deliveries), "");
    }

    #[test]
    fn a_fanout_owes_every_queue_a_copy() {
        let deliveries = [(0, 0, 0, 0), (0, 0, 0, 1), (1, 0, 0, 0)];
        assert_eq!(check("fanout-50", &[(0, 0)], &[0, 1], &deliveries), "1 lost");
    }

    #[test]
    fn the_wrong_queue_does_not_count() {
        let deliveries = [(0, 1, 0, 0), (1, 1, 0, 1), (0, 5_000, 0, 0)];
        assert_eq!(check("topic-10k", &[(1, 0)], &[0, 1], &deliveries), "1 lost, 2 damaged");
    }
}
