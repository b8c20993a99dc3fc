//! How long syncs take.

use std::time::Duration;

/// A histogram. The last count is of the syncs that took longer than every bound.
#[derive(Clone, Copy, Debug, Default)]
pub struct SyncTimes {
    pub counts: [u64; Self::BOUNDS_MICROS.len() + 1],
    pub total: Duration,
}

impl SyncTimes {
    pub const BOUNDS_MICROS: [u64; 12] =
        [100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000];

    pub(crate) fn add(&mut self, time: Duration) {
        self.counts[Self::BOUNDS_MICROS.partition_point(|&bound| Duration::from_micros(bound) < time)] += 1;
        self.total += time;
    }
}
