//! What the producers and consumers of one flow have in common.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Notify;

use super::template::Template;
use crate::check::Ledger;
use crate::statistics::Histogram;
use crate::workload::Flow;

pub(super) struct Shared {
    pub(super) flow: Flow,
    pub(super) template: Template,
    /// Borrowed for a whole batch at a time, and never across an `await`.
    pub(super) tally: RefCell<Tally>,
    /// Wakes the producers that wait for something other than the broker: room, their turn, or the end.
    pub(super) resume: Arc<Notify>,
    /// Tells consumers to close.
    pub(super) finish: Notify,
    pub(super) epoch: Instant,
}

pub(super) struct Tally {
    pub(super) ledger: Ledger,
    pub(super) latency_nanos: Histogram,
    pub(super) in_flight_limit: u64,
    pub(super) published: u64,
    /// Confirmed or committed, or merely sent if the flow asks for neither.
    pub(super) accepted: u64,
    pub(super) subscribed: u32,
    pub(super) producing: u32,
    pub(super) stopping: bool,
    pub(super) first_delivery_at: Option<Instant>,
    /// When a delivery last arrived or a producer last finished.
    pub(super) last_event_at: Instant,
}

impl Shared {
    #[inline]
    pub(super) fn nanos(&self, instant: Instant) -> u64 {
        (instant - self.epoch).as_nanos() as u64
    }
}

impl Tally {
    /// How many more deliveries may be outstanding.
    ///
    /// A little counts as none, or a producer at the limit would make a system call for each delivery.
    pub(super) fn room(&self) -> u64 {
        let room = self.in_flight_limit.saturating_sub(self.ledger.outstanding());
        if room < self.in_flight_limit / 64 { 0 } else { room }
    }
}
