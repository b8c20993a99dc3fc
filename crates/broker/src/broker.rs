//! Opens a data directory, and hands out sessions and the workers that must run beside them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use leveret_journal::{JournalError, Submitter, Writer};
use leveret_log::LogError;
use leveret_log::disk::Dir;
use leveret_shard::{Limits, Millis};
use parking_lot::{Mutex, RwLock};

use crate::catalog::Fact;
use crate::core::{Core, Queues};
use crate::recovery::{Recovered, recover};
use crate::{Defaults, Error, Keeper, Origin, Session, Shortage, User};

pub struct Options {
    /// Publishers that use the disk are blocked below this. The default is 128 MiB, or an eighth of a small disk.
    pub disk_free_bytes: Option<u64>,
    /// Asked several times a second. While it says yes, publishers are blocked.
    pub is_memory_short: Box<dyn FnMut() -> bool + Send>,
    /// The size at which a segment or a pack is ended. The pace of checkpoints and the reserve follow from it.
    pub file_bytes: u32,
    pub checkpoint_millis: u64,
    pub limits: Limits,
    /// Its first user must have passed its `check`.
    pub defaults: Defaults,
}

impl Default for Options {
    fn default() -> Self {
        let is_memory_short = Box::new(|| false);
        Self {
            disk_free_bytes: None,
            is_memory_short,
            file_bytes: 16 << 20,
            checkpoint_millis: 2000,
            limits: Limits::default(),
            defaults: Defaults::default(),
        }
    }
}

#[derive(Clone)]
pub struct Broker(pub(crate) Arc<Core>);

/// Nothing commits until these run: each writer and the keeper on a thread, and the consensus as a task.
pub struct Workers {
    pub writers: [Writer; 2],
    pub keeper: Keeper,
    pub consensus: Consensus,
}

pub struct Consensus {
    core: Arc<Core>,
    catalog: Submitter,
    shard: Submitter,
}

impl Consensus {
    /// Runs both Raft groups, and returns only if one fails.
    pub async fn run(self) -> Result<(), JournalError> {
        let (for_catalog, for_shard) = (self.core.clone(), self.core);
        let catalog = self.catalog.run(move |position| for_catalog.commit_catalog(position));
        let shard = self.shard.run(move |position| for_shard.turn(|shard, _| shard.commit(position)));
        tokio::try_join!(catalog, shard).map(drop)
    }
}

impl Broker {
    /// Recovers what `dir` holds. The caller must have it to itself. `clock` tells Unix time.
    pub fn open(
        dir: Dir,
        options: Options,
        clock: impl Fn() -> Millis + Send + Sync + 'static,
    ) -> Result<(Self, Workers), LogError> {
        let Recovered { names, shard, journals, submitters, writers, files } =
            recover(dir, &options, clock())?;
        let ([catalog_journal, shard_journal], [catalog, shard_submitter]) = (journals, submitters);
        let core = Arc::new(Core {
            names: RwLock::new(names),
            queues: Mutex::new(Queues { shard, armed: 0, nudged_at_bytes: 0, turns: 0 }),
            catalog_journal,
            shard_journal,
            catalog_waiters: Mutex::default(),
            clock: Box::new(clock),
            timer: Default::default(),
            keeper: Default::default(),
            pressure: Default::default(),
            stopping: false.into(),
            sessions: 0.into(),
            register: Mutex::default(),
            history: Mutex::default(),
            gate: Default::default(),
            defaults: options.defaults.clone(),
            catalog_version: 0.into(),
        });
        core.change(|change| {
            for edit in core.defaults.opening_edits(&change.catalog.rules) {
                change.record(&Fact::Edited(edit), true).expect("the first user was checked");
            }
        });

        let mut keeper = Keeper::new(core.clone(), files, options);
        keeper.measure()?;
        let consensus = Consensus { core: core.clone(), catalog, shard: shard_submitter };
        Ok((Self(core), Workers { writers, keeper, consensus }))
    }

    pub fn now(&self) -> Millis {
        (self.0.clock)()
    }

    pub fn defaults(&self) -> &Defaults {
        &self.0.defaults
    }

    /// `waker` is woken whenever the session's `exchange` has something to do.
    pub fn open_session(
        &self,
        user: &User,
        vhost: &str,
        origin: Origin,
        waker: Waker,
    ) -> Result<Session, Error> {
        Session::open(self.0.clone(), user, vhost, Some(origin), waker)
    }

    /// Does the work whose time has come, and returns when to call again.
    pub fn tick(&self) -> Millis {
        self.0.turn(|shard, names| shard.tick(&names.catalog));
        let mut queues = self.0.queues.lock();
        queues.armed = queues.shard.next_wake();
        queues.armed
    }

    /// Calls `tick` on time, for ever.
    pub async fn run_timers(self) {
        // Deadlines are on the wall clock, which can jump while we sleep on a steady one.
        const LONGEST_SLEEP_MILLIS: u64 = 1000;
        let mut wake = self.tick();
        loop {
            match wake.saturating_sub((self.0.clock)()) {
                0 => {
                    wake = self.tick();
                    tokio::task::yield_now().await;
                }
                millis => {
                    let sleep = Duration::from_millis(millis.min(LONGEST_SLEEP_MILLIS));
                    let _ = tokio::time::timeout(sleep, self.0.timer.notified()).await;
                    wake = self.0.queues.lock().armed;
                }
            }
        }
    }

    pub fn shortage(&self) -> Option<Shortage> {
        [Shortage::Memory, Shortage::Disk].into_iter().find(|&shortage| self.0.pressure.is_short(shortage))
    }

    /// Tells every session to end. When all are dropped, the keeper saves final checkpoints and returns.
    pub fn stop(&self) {
        self.0.stopping.store(true, Relaxed);
        self.0.turn(|shard, _| shard.wake_links());
        self.0.keeper.give();
    }

    pub fn is_stopping(&self) -> bool {
        self.0.is_stopping()
    }
}
