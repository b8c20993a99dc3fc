//! The background work on files: writing what was paged out, checkpoints, collection and compaction. It also
//! watches memory and free space.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use leveret_log::disk::Dir;
use leveret_log::{Collector, FileId, FileKind, LogError, Position, Reserve, Store, Usage};
use leveret_shard::{Checkpoint, Compaction, Millis, Shard};

use crate::core::Core;
use crate::{Options, Shortage};

const IDLE_WAIT: Duration = Duration::from_millis(250);
const COMMIT_WAIT: Duration = Duration::from_millis(1);
/// A backup that is not read for this long loses its files.
const BACKUP_STALL_MILLIS: u64 = 60_000;
const MEMORY_PERIOD_MILLIS: u64 = 100;

/// A checkpoint that waits for the journals to commit what it includes.
struct Pending {
    checkpoint: Checkpoint,
    catalog: Position,
    /// Whether nothing was written since the checkpoint before.
    quiet: bool,
}

pub(crate) struct Files {
    pub(crate) dir: Dir,
    pub(crate) store: Arc<Store>,
    pub(crate) reserve: Arc<Reserve>,
    pub(crate) collector: Collector,
    pub(crate) catalog_store: Arc<Store>,
    pub(crate) catalog_collector: Collector,
}

#[derive(Default)]
struct Last {
    time: Millis,
    turns: u64,
    written_bytes: u64,
    /// The position, length and hash of the state that was saved.
    saved: (Position, usize, u128),
    catalog_bytes: usize,
    memory_time: Millis,
}

pub struct Keeper {
    core: Arc<Core>,
    files: Files,
    options: Options,
    last: Last,
    pending: Option<Pending>,
    pending_catalog: Option<(Position, Vec<u8>)>,
    compaction: Option<Compaction>,
    /// Victims that a compaction could not empty, because something in them is unreadable.
    compacted: HashSet<FileId>,
    /// Whether another checkpoint would free something, even if nothing happens.
    unfinished: bool,
    stalled: bool,
    /// The size of the files that only backups need.
    held_bytes: u64,
}

impl Keeper {
    pub(crate) fn new(core: Arc<Core>, files: Files, options: Options) -> Self {
        let last = Last { time: (core.clock)(), ..Last::default() };
        let (pending, pending_catalog, compaction, compacted) = Default::default();
        Self {
            core,
            files,
            options,
            last,
            pending,
            pending_catalog,
            compaction,
            compacted,
            unfinished: true,
            stalled: false,
            held_bytes: 0,
        }
    }

    /// Whether the broker has stopped and its last sessions are gone. A tap has nothing to save, and its reader may
    /// be stuck, so it is not waited for.
    pub fn may_finish(&self) -> bool {
        self.core.is_stopping() && self.core.register.lock().sessions.values().all(|session| session.is_tap())
    }

    /// Works until it `may_finish`, then saves final checkpoints.
    pub fn run(mut self) -> Result<(), LogError> {
        while !self.may_finish() {
            let wait = self.step()?;
            let mut pending = self.core.keeper.pending.lock();
            if !*pending && !wait.is_zero() {
                self.core.keeper.signal.wait_for(&mut pending, wait);
            }
            *pending = false;
        }
        self.finish();
        while self.step()? != IDLE_WAIT {
            std::thread::sleep(COMMIT_WAIT);
        }
        Ok(())
    }

    /// Cuts checkpoints of everything. Once `step` has published them, the next start has nothing to replay.
    pub fn finish(&mut self) {
        self.compaction = None;
        self.cut_checkpoint();
        self.cut_catalog_checkpoint();
    }

    /// Does a bounded piece of work, and says how long the next can wait. A shortage only postpones it.
    pub fn step(&mut self) -> Result<Duration, LogError> {
        let worked = self.work();
        self.stalled = worked.as_ref().is_err_and(LogError::is_shortage);
        self.measure()?;
        if self.stalled { Ok(IDLE_WAIT) } else { worked }
    }

    /// A turn that the keeper does not take for a sign of activity.
    fn turn<T>(&mut self, work: impl FnOnce(&mut Shard) -> T) -> T {
        self.last.turns += 1;
        self.core.turn(|shard, _| work(shard))
    }

    fn work(&mut self) -> Result<Duration, LogError> {
        self.sweep()?;
        if self.files.store.unwritten_bytes() > 0 {
            self.files.reserve.spend_on(|| self.files.store.flush())?;
            self.turn(|_| {});
        }
        let catalog_bytes = self.core.names.read().unsaved_bytes;
        if self.pending_catalog.is_none()
            && catalog_bytes > self.last.catalog_bytes.max(self.options.file_bytes as usize / 64)
        {
            self.cut_catalog_checkpoint();
        }
        self.publish_catalog_checkpoint()?;
        if let Some(mut compaction) = self.compaction.take() {
            self.compaction = self.turn(|shard| shard.compact(&mut compaction)).then_some(compaction);
            if self.compaction.is_none() {
                self.cut_checkpoint();
            }
        } else if self.pending.is_none() && self.is_checkpoint_due() {
            self.cut_checkpoint();
        }
        self.publish_checkpoint()?;
        let waits = self.pending.is_some() || self.pending_catalog.is_some();
        let stalled = self.core.shard_journal.is_stalled() || self.core.catalog_journal.is_stalled();
        Ok(match () {
            () if self.compaction.is_some() => Duration::ZERO,
            () if waits && !stalled => COMMIT_WAIT,
            () => IDLE_WAIT,
        })
    }

    /// Removes the files that were kept for backups, as far as those have moved on, ended or stalled.
    fn sweep(&mut self) -> Result<(), LogError> {
        let now = (self.core.clock)();
        self.held_bytes = 0;
        for collector in [&mut self.files.collector, &mut self.files.catalog_collector] {
            collector.holds().revoke_stalled(now, BACKUP_STALL_MILLIS);
            self.held_bytes += collector.sweep()?;
        }
        Ok(())
    }

    fn is_checkpoint_due(&self) -> bool {
        let now = (self.core.clock)();
        let queues = self.core.queues.lock();
        let (journalled, paged) = queues.shard.written_bytes();
        // A checkpoint must cost little beside what it saves from being replayed.
        let enough_bytes = (2 * u64::from(self.options.file_bytes)).max(8 * self.last.saved.1 as u64);
        let is_time = now.abs_diff(self.last.time) >= self.options.checkpoint_millis;
        !self.core.is_stopping()
            && (journalled + paged - self.last.written_bytes >= enough_bytes
                || (is_time && (self.unfinished || queues.turns != self.last.turns)))
    }

    fn cut_checkpoint(&mut self) {
        let written = |shard: &Shard| shard.written_bytes().0 + shard.written_bytes().1;
        let (checkpoint, catalog, written) =
            self.core.turn(|shard, names| (shard.checkpoint(), names.batch.follows(), written(shard)));
        self.pending = Some(Pending { checkpoint, catalog, quiet: written == self.last.written_bytes });
        (self.last.time, self.last.written_bytes) = ((self.core.clock)(), written);
        // If there was activity, some of it may have come after the cut.
        self.last.turns += 1;
        let turns = self.core.queues.lock().turns;
        self.unfinished = turns != std::mem::replace(&mut self.last.turns, turns);
    }

    fn publish_checkpoint(&mut self) -> Result<(), LogError> {
        let Some(Pending { checkpoint, catalog, .. }) = &self.pending else { return Ok(()) };
        // The checkpoint leaves out the queues that the catalog has deleted, so that must be durable too.
        if checkpoint.position > self.core.shard_journal.committed()
            || *catalog > self.core.catalog_journal.committed()
        {
            return Ok(());
        }
        let saved =
            (checkpoint.position, checkpoint.state.len(), xxhash_rust::xxh3::xxh3_128(&checkpoint.state));
        if saved != self.last.saved {
            let store = &self.files.store;
            self.files.reserve.spend_on(|| store.flush().and_then(|()| store.sync()))?;
            self.core.shard_journal.save_checkpoint(checkpoint.position, &checkpoint.state)?;
            self.last.saved = saved;
            self.turn(|_| {});
        }
        let Pending { checkpoint, quiet, .. } = self.pending.take().expect("it was just read");
        let victims = self.files.collector.collect(&checkpoint.usage)?;
        let short = self.core.pressure.is_short(Shortage::Disk);
        self.unfinished |= !quiet || self.files.collector.is_watching();
        if quiet || short {
            self.turn(|shard| shard.trim(quiet && !short));
            self.tidy(&checkpoint)?;
        }
        if !self.core.is_stopping() {
            self.choose_victims(victims)?;
        }
        Ok(())
    }

    /// Gives back what is kept only for speed, and ends the files in use if they are mostly dead.
    fn tidy(&mut self, Checkpoint { position, usage, .. }: &Checkpoint) -> Result<(), LogError> {
        self.files.collector.release_spares()?;
        self.core.names.write().catalog.trim();
        let min_bytes = self.options.file_bytes / 16;
        let is_wasteful =
            |(file, size): (FileId, u32)| size > min_bytes && usage.live_bytes(file) <= u64::from(size) / 2;
        if is_wasteful((position.file(), position.offset)) {
            self.turn(Shard::roll_segment);
            self.unfinished = true;
        }
        for kind in [FileKind::Pack, FileKind::Scratch] {
            if is_wasteful(self.files.store.head(kind)) {
                self.files.store.roll(kind);
                self.unfinished = true;
            }
        }
        Ok(())
    }

    /// Takes as many as there is room to copy.
    fn choose_victims(&mut self, victims: Vec<(FileId, u64)>) -> Result<(), LogError> {
        self.compacted.retain(|file| victims.iter().any(|(victim, _)| victim == file));
        let fresh: Vec<_> = victims.into_iter().filter(|(file, _)| !self.compacted.contains(file)).collect();
        // A file that large messages have stretched may need a round to itself.
        let pace = fresh.first().map_or(0, |&(_, live)| live).max(2 * u64::from(self.options.file_bytes));
        let mut room = (self.files.dir.space()?.free_bytes / 2).min(pace);
        let fits = |&&(_, live): &&(FileId, u64)| room.checked_sub(live).map(|left| room = left).is_some();
        let chosen: Vec<_> = fresh.iter().take_while(fits).map(|&(file, _)| file).collect();
        self.unfinished |= !fresh.is_empty();
        if !chosen.is_empty() {
            self.compacted.extend(&chosen);
            self.compaction = Some(self.turn(|shard| shard.start_compaction(chosen)));
        }
        Ok(())
    }

    fn cut_catalog_checkpoint(&mut self) {
        // Writers must wait while it is encoded; publishers need not.
        let names = self.core.names.upgradable_read();
        self.pending_catalog = Some((names.batch.follows(), names.catalog.snapshot()));
        parking_lot::RwLockUpgradableReadGuard::upgrade(names).unsaved_bytes = 0;
    }

    fn publish_catalog_checkpoint(&mut self) -> Result<(), LogError> {
        let journal = &self.core.catalog_journal;
        if let Some((position, state)) =
            self.pending_catalog.as_ref().filter(|(position, _)| *position <= journal.committed())
        {
            journal.save_checkpoint(*position, state)?;
            self.files.catalog_collector.collect(&Usage::new(&self.files.catalog_store, *position))?;
            self.files.catalog_collector.release_spares()?;
            (self.last.catalog_bytes, self.pending_catalog) = (state.len(), None);
        }
        Ok(())
    }

    pub(crate) fn measure(&mut self) -> Result<(), LogError> {
        let pressure = &self.core.pressure;
        let space = self.files.dir.space()?;
        let limit = self.options.disk_free_bytes.unwrap_or((128 << 20).min(space.total_bytes / 8));
        pressure.disk_free_bytes.set(space.free_bytes);
        pressure.disk_limit_bytes.set(limit);
        let has_reserve = match self.files.reserve.replenish(limit.min(space.free_bytes) / 2) {
            Err(error) if error.is_shortage() => false,
            other => other?,
        };
        let stalled =
            self.stalled || self.core.shard_journal.is_stalled() || self.core.catalog_journal.is_stalled();
        // A backup gives way if it is what blocks publishers, or if the journals need every byte.
        let is_to_blame = space.free_bytes < limit && space.free_bytes + self.held_bytes >= limit;
        if self.held_bytes > 0 && (is_to_blame || stalled || !has_reserve) {
            self.files.collector.holds().revoke_for_space();
            self.files.catalog_collector.holds().revoke_for_space();
        }
        let news = pressure.set(Shortage::Disk, space.free_bytes < limit || !has_reserve || stalled);
        let margin = (limit / 2).min(2 * u64::from(self.options.file_bytes));
        pressure.set_disk_room(if stalled || !has_reserve {
            0
        } else {
            space.free_bytes.saturating_sub(margin)
        });

        let now = (self.core.clock)();
        if now.abs_diff(self.last.memory_time) >= MEMORY_PERIOD_MILLIS {
            self.last.memory_time = now;
            pressure.set(Shortage::Memory, (self.options.is_memory_short)());
        }
        if news {
            // Those that were paused go back to reading, and are blocked instead.
            self.turn(Shard::wake_links);
        }
        Ok(())
    }
}
