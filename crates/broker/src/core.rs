//! The state that all sessions and workers share, and the two ways into it.
//!
//! The catalog's lock is always taken before the shard's, and that before the register's. Each is held for a
//! batch of work, never across a wait for a client or for a sync.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use leveret_journal::Journal;
use leveret_log::{BatchBuilder, Position};
use leveret_shard::{Millis, Shard};
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};
use tokio::sync::Notify;

use crate::Defaults;
use crate::access::Gate;
use crate::catalog::Catalog;
use crate::change::Change;
use crate::pressure::Pressure;
use crate::register::Register;
use crate::report::History;

/// The keeper is woken whenever this much more has gone to the disk.
const NUDGE_BYTES: u64 = 1 << 20;

pub(crate) struct Names {
    pub(crate) catalog: Catalog,
    pub(crate) batch: BatchBuilder,
    /// What the catalog has journalled since its last checkpoint.
    pub(crate) unsaved_bytes: usize,
}

pub(crate) struct Queues {
    pub(crate) shard: Shard,
    /// When the timer task will next tick.
    pub(crate) armed: Millis,
    pub(crate) nudged_at_bytes: u64,
    /// Counts turns, so that the keeper can tell whether anything may have changed.
    pub(crate) turns: u64,
}

/// Wakes a thread, and is remembered if that is not waiting.
#[derive(Default)]
pub(crate) struct Nudge {
    pub(crate) pending: Mutex<bool>,
    pub(crate) signal: Condvar,
}

impl Nudge {
    pub(crate) fn give(&self) {
        *self.pending.lock() = true;
        self.signal.notify_one();
    }
}

pub(crate) struct Core {
    pub(crate) names: RwLock<Names>,
    pub(crate) queues: Mutex<Queues>,
    pub(crate) catalog_journal: Journal,
    pub(crate) shard_journal: Journal,
    pub(crate) catalog_waiters: Mutex<Vec<(Position, Waker)>>,
    pub(crate) clock: Box<dyn Fn() -> Millis + Send + Sync>,
    pub(crate) timer: Notify,
    pub(crate) keeper: Nudge,
    pub(crate) pressure: Pressure,
    pub(crate) stopping: AtomicBool,
    pub(crate) sessions: AtomicU64,
    pub(crate) register: Mutex<Register>,
    pub(crate) history: Mutex<History>,
    pub(crate) gate: Gate,
    pub(crate) defaults: Defaults,
    /// Changes before the catalog does.
    pub(crate) catalog_version: AtomicU64,
}

impl Core {
    /// Works on the shard, with the catalog standing still.
    pub(crate) fn turn<T>(&self, work: impl FnOnce(&mut Shard, &Names) -> T) -> T {
        let names = self.names.read();
        let mut queues = self.begin();
        let result = work(&mut queues.shard, &names);
        let has_abandoned = queues.shard.has_abandoned();
        self.finish(queues, &names);
        drop(names);
        if has_abandoned {
            self.change(|_| {});
        }
        result
    }

    /// Changes the catalog and the shard together. The catalog's facts go into one batch.
    pub(crate) fn change<T>(&self, work: impl FnOnce(&mut Change<'_>) -> T) -> T {
        self.change_locked(&mut self.names.write(), work)
    }

    pub(crate) fn change_locked<T>(&self, names: &mut Names, work: impl FnOnce(&mut Change<'_>) -> T) -> T {
        self.catalog_version.fetch_add(1, Relaxed);
        let mut queues = self.begin();
        let mut change =
            Change { catalog: &mut names.catalog, batch: &mut names.batch, shard: &mut queues.shard };
        let result = work(&mut change);
        // Consumers that leave because the broker stops have not abandoned their queues.
        change.conclude(self.is_stopping());
        if !names.batch.is_empty() {
            names.unsaved_bytes += names.batch.len();
            self.catalog_journal.submit(names.batch.finish(), Position::default());
        }
        self.finish(queues, names);
        result
    }

    fn begin(&self) -> MutexGuard<'_, Queues> {
        let mut queues = self.queues.lock();
        queues.shard.begin((self.clock)());
        queues.turns += 1;
        queues
    }

    fn finish(&self, mut guard: MutexGuard<'_, Queues>, names: &Names) {
        let queues = &mut *guard;
        queues.shard.finish(&names.catalog);
        queues.shard.take_batches().for_each(|batch| self.shard_journal.submit(batch, names.batch.follows()));
        let (journalled, paged) = queues.shard.written_bytes();
        if journalled + paged >= queues.nudged_at_bytes + NUDGE_BYTES {
            queues.nudged_at_bytes = journalled + paged;
            self.keeper.give();
        }
        let wake = queues.shard.next_wake();
        if wake < queues.armed {
            queues.armed = wake;
            self.timer.notify_one();
        }
        queues.shard.take_wakers().for_each(Waker::wake);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// Wakes `waker` once the catalog has committed `position`. Returns false instead if it already has.
    pub(crate) fn await_catalog(&self, position: Position, waker: &Waker) -> bool {
        let mut waiters = self.catalog_waiters.lock();
        let must_wait = position > self.catalog_journal.committed();
        if must_wait {
            waiters.push((position, waker.clone()));
        }
        must_wait
    }

    pub(crate) fn commit_catalog(&self, committed: Position) {
        let mut waiters = self.catalog_waiters.lock();
        waiters.extract_if(.., |(position, _)| *position <= committed).for_each(|(_, waker)| waker.wake());
    }
}
