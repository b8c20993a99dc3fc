//! The order that a flow is promised, and the keys that one such promise is about.

use super::Stamp;
use crate::workload::{Flow, Mark, QueueKind};

pub(super) enum Order {
    /// Each consumer sees a lane in the order of publishing.
    Published,
    /// The same, but for the messages that consumers requeue.
    UnlessRejected { every: u32 },
    /// All consumers together see each key in order. Holds one more than each key's highest sequence.
    ByKey { keys: Keys, frontiers: Vec<u64> },
    /// Due times decide, and they are checked apart.
    Any,
}

impl Order {
    pub(super) fn promised(flow: &Flow) -> Self {
        match (flow.queue_kind, flow.mark, flow.reject_every) {
            _ if flow.is_delayed() => Self::Any,
            (QueueKind::Keyed, Some(Mark::Key { keys }), _) => {
                let keys = Keys::new(keys, flow.lanes());
                Self::ByKey { keys, frontiers: vec![0; (keys.lanes * keys.per_lane) as usize] }
            }
            (_, _, Some(every)) => Self::UnlessRejected { every },
            _ => Self::Published,
        }
    }

    /// Whether the message may come now. `lane_frontier` belongs to the consumer that got it.
    #[inline]
    pub(super) fn admits(&mut self, stamp: Stamp, lane_frontier: &mut u64) -> bool {
        let frontier = match self {
            Self::Any => return true,
            Self::UnlessRejected { every } if stamp.is_one_in(*every) => return true,
            Self::Published | Self::UnlessRejected { .. } => lane_frontier,
            Self::ByKey { keys, frontiers } => &mut frontiers[keys.of(stamp) as usize],
        };
        let in_order = stamp.sequence >= *frontier;
        *frontier = (stamp.sequence + 1).max(*frontier);
        in_order
    }
}

/// Derives a message's key from its stamp, so that consumers need not parse headers.
///
/// Lanes share no keys, because nothing orders the messages of two producers.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    lanes: u64,
    per_lane: u64,
}

impl Keys {
    pub(crate) fn new(keys: u32, lanes: u32) -> Self {
        Self { lanes: lanes.into(), per_lane: keys.div_ceil(lanes).into() }
    }

    /// Random and not in turn, or a key would never be in flight twice and nothing would have to wait.
    #[inline]
    pub(crate) fn of(self, stamp: Stamp) -> u64 {
        u64::from(stamp.lane) * self.per_lane + fastrand::Rng::with_seed(stamp.sequence).u64(..self.per_lane)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog;

    fn stamp(sequence: u64) -> Stamp {
        Stamp { lane: 0, sequence, due_nanos: 0 }
    }

    #[test]
    fn each_flow_is_held_to_its_own_promise() {
        let keys = Keys::new(100_000, 1);
        let same_key = (1..).find(|&sequence| keys.of(stamp(sequence)) == keys.of(stamp(0))).unwrap();
        let cases = [
            ("keyed-plain", [1, 0], false),
            ("keyed", [1, 0], true),
            ("keyed", [same_key, 0], false),
            ("retry", [101, 100], true),
            ("retry", [100, 99], true),
            ("retry", [102, 101], false),
            ("delayed", [2, 1], true),
        ];
        for (workload, sequences, in_order) in cases {
            let (mut order, mut frontier) = (Order::promised(&catalog::flow(workload)), 0);
            let admitted = sequences.map(|sequence| order.admits(stamp(sequence), &mut frontier));
            assert_eq!(admitted, [true, in_order], "{workload} {sequences:?}");
        }
    }
}
