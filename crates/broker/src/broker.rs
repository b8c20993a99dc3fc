//! Opens a data directory, and hands out sessions and the workers that must run beside them.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use leveret_journal::{JournalError, Opened, Recovery, Submitter, Writer};
use leveret_log::disk::Dir;
use leveret_log::{Collector, LogError, Reserve, Store};
use leveret_shard::{Limits, Millis, Restored, Shard};
use parking_lot::{Mutex, RwLock};

use crate::catalog::{Catalog, Fact};
use crate::core::{Core, Names, Queues};
use crate::keeper::Files;
use crate::{Error, Keeper, Session, Shortage, User, access};

pub struct Options {
    /// Publishers that use the disk are blocked below this. The default is 128 MiB, or an eighth of a small disk.
    pub disk_free_bytes: Option<u64>,
    /// Asked several times a second. While it says yes, publishers are blocked.
    pub is_memory_short: Box<dyn FnMut() -> bool + Send>,
    /// The size at which a segment or a pack is ended. The pace of checkpoints and the reserve follow from it.
    pub file_bytes: u32,
    pub checkpoint_millis: u64,
    pub limits: Limits,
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
        }
    }
}

#[derive(Clone)]
pub struct Broker(Arc<Core>);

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

fn recover_catalog(
    dir: &Dir,
    file_bytes: u32,
    reserve: Arc<Reserve>,
) -> Result<(Catalog, usize, Opened), LogError> {
    let mut recovery = Recovery::begin(dir.clone())?;
    let mut catalog = recovery.restore(|bytes| {
        let mut catalog = Catalog::default();
        catalog.replay(bytes).map(|()| catalog)
    })?;
    let mut replayed_bytes = 0;
    let opened = recovery.replay(file_bytes, reserve, |record| {
        replayed_bytes += record.payload.len();
        catalog
            .replay(&record.payload)
            .ok_or_else(|| dir.damaged_at(record.place, "a batch cannot be applied"))
    })?;
    Ok((catalog, replayed_bytes, opened))
}

/// Gives the shard's queues their settings, and drops those that the catalog has deleted.
fn reconcile(shard: &mut Shard, catalog: &Catalog, catalog_dir: &Dir) -> Result<(), LogError> {
    let wanted: BTreeMap<_, _> = catalog.all_queues().collect();
    for id in shard.queue_ids().into_iter().filter(|id| !wanted.contains_key(id)) {
        // The shard is never ahead of the catalog, so the catalog has lost something. Nothing is deleted for that.
        if id.number() >= catalog.next_queue_id(true).number() {
            return Err(catalog_dir.damaged("", 0, "it does not know a queue that the shard holds"));
        }
        shard.delete_queue(id);
    }
    // In the order of their ids, so that the same files always give the same broker.
    wanted.into_iter().for_each(|(id, settings)| shard.open_queue(id, settings));
    Ok(())
}

impl Broker {
    /// Recovers what `dir` holds. The caller must have it to itself. `clock` tells Unix time.
    pub fn open(
        dir: Dir,
        options: Options,
        clock: impl Fn() -> Millis + Send + Sync + 'static,
    ) -> Result<(Self, Workers), LogError> {
        let reserve = Arc::new(Reserve::new(dir.clone(), 2 * u64::from(options.file_bytes))?);
        let (catalog_dir, shard_dir) = (dir.subdir("catalog")?, dir.subdir("shard-0")?);
        let (catalog, unsaved_bytes, names) =
            recover_catalog(&catalog_dir, options.file_bytes / 16, reserve.clone())?;

        let mut recovery = Recovery::begin(shard_dir.clone())?;
        let restored = recovery.restore(Restored::decode)?;
        let store = Arc::new(Store::open(shard_dir, options.file_bytes, restored.last_pack)?);
        let mut shard = Shard::restore(restored, store.clone(), options.limits);
        let queues = recovery.replay(options.file_bytes, reserve.clone(), |record| shard.replay(record))?;
        shard.lead(queues.batch);
        shard.begin(clock());
        reconcile(&mut shard, &catalog, &catalog_dir)?;

        let shard_submitter = queues.submitter.follow(&names.journal);
        let core = Arc::new(Core {
            names: RwLock::new(Names { catalog, batch: names.batch, unsaved_bytes }),
            queues: Mutex::new(Queues { shard, armed: 0, nudged_at_bytes: 0, turns: 0 }),
            catalog_journal: names.journal,
            shard_journal: queues.journal,
            catalog_waiters: Mutex::default(),
            clock: Box::new(clock),
            timer: Default::default(),
            keeper: Default::default(),
            pressure: Default::default(),
            stopping: false.into(),
            sessions: 0.into(),
            catalog_version: 0.into(),
        });
        core.change(|change| {
            if change.catalog.vhosts.is_empty() {
                change
                    .record(Fact::VhostAdded { vhost: "/".into() }, true)
                    .expect("a new vhost fits any catalog");
            }
        });

        let catalog_store = Arc::new(Store::open(catalog_dir, options.file_bytes / 16, 0)?);
        let collector = Collector::new(store.clone(), queues.spares);
        let catalog_collector = Collector::new(catalog_store.clone(), names.spares);
        let mut keeper = Keeper::new(
            core.clone(),
            Files { dir, store, reserve, collector, catalog_store, catalog_collector },
            options,
        );
        keeper.measure()?;
        let consensus = Consensus { core: core.clone(), catalog: names.submitter, shard: shard_submitter };
        Ok((Self(core), Workers { writers: [names.writer, queues.writer], keeper, consensus }))
    }

    /// The error is for the log; a client must not learn which part was wrong.
    pub fn authenticate(&self, user: &[u8], password: &[u8], from: IpAddr) -> Result<User, &'static str> {
        access::authenticate(user, password, from)
    }

    /// `waker` is woken whenever the session's `exchange` has something to do.
    pub fn open_session(&self, user: User, vhost: &str, waker: Waker) -> Result<Session, Error> {
        Session::open(self.0.clone(), user, vhost, waker)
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
