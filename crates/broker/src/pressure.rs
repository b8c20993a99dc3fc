//! Whether memory or disk space is short. The keeper measures, and publishers ask.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::Gauge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shortage {
    Memory,
    Disk,
}

impl Shortage {
    /// RabbitMQ's words for it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Memory => "low on memory",
            Self::Disk => "low on disk",
        }
    }
}

#[derive(Default)]
pub(crate) struct Pressure {
    memory: AtomicBool,
    disk: AtomicBool,
    /// The largest message that the disk can take.
    disk_room_bytes: AtomicU64,
    pub(crate) disk_free_bytes: Gauge,
    pub(crate) disk_limit_bytes: Gauge,
}

impl Pressure {
    fn flag(&self, shortage: Shortage) -> &AtomicBool {
        match shortage {
            Shortage::Memory => &self.memory,
            Shortage::Disk => &self.disk,
        }
    }

    #[inline]
    pub(crate) fn is_short(&self, shortage: Shortage) -> bool {
        self.flag(shortage).load(Relaxed)
    }

    /// Returns whether that is news.
    pub(crate) fn set(&self, shortage: Shortage, short: bool) -> bool {
        let changed = self.flag(shortage).swap(short, Relaxed) != short;
        match (changed, short) {
            (true, true) => tracing::warn!("{}: blocking the publishers concerned", shortage.reason()),
            (true, false) => tracing::info!("no longer {}: publishers may go on", shortage.reason()),
            (false, _) => {}
        }
        changed
    }

    pub(crate) fn set_disk_room(&self, bytes: u64) {
        self.disk_room_bytes.store(bytes, Relaxed);
    }

    pub(crate) fn disk_has_room_for(&self, bytes: u64) -> bool {
        bytes < self.disk_room_bytes.load(Relaxed)
    }
}
