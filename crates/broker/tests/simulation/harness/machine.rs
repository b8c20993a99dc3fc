//! What outlives a broker: its disk, its clock and its configuration.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use leveret_broker::{Broker, Limits, Millis, Options, Report, check};
use leveret_log::LogError;
use leveret_log::disk::{Dir, SimDisk};

use super::Node;

pub(crate) const SHARD_DIR: &str = "shard-0";

#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) disk: SimDisk,
    pub(crate) dir: Dir,
    pub(crate) file_bytes: u32,
    pub(crate) checkpoint_millis: u64,
    limits: Limits,
    clock: Arc<AtomicU64>,
}

impl Machine {
    /// Sizes are so small that a few dozen messages fill files, pages and the cache.
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let disk = SimDisk::new(random.u64(..));
        let file_bytes = 4096 << random.u32(..3);
        Self {
            dir: Dir::create(Arc::new(disk.clone()), "/data".into()).unwrap(),
            disk,
            file_bytes,
            checkpoint_millis: random.u64(20..200),
            limits: Limits {
                cache_bytes: random.usize(1024..8192),
                page_entries: random.usize(4..=8),
                pending_bytes: file_bytes as usize / 2,
            },
            clock: Arc::new(AtomicU64::new(1_800_000_000_000)),
        }
    }

    /// Another with the same configuration and clock, and an empty disk.
    pub(crate) fn blank(&self, seed: u64) -> Self {
        let Self { disk, dir, .. } = Self::new(seed);
        Self { disk, dir, ..self.clone() }
    }

    pub(crate) fn now(&self) -> Millis {
        self.clock.load(Relaxed)
    }

    pub(crate) fn pass(&self, millis: u64) {
        self.clock.fetch_add(millis, Relaxed);
    }

    fn options(&self) -> Options {
        Options {
            disk_free_bytes: Some(4 * u64::from(self.file_bytes)),
            file_bytes: self.file_bytes,
            checkpoint_millis: self.checkpoint_millis,
            limits: self.limits,
            ..Options::default()
        }
    }

    /// Any change to this machine's disk would fail it.
    pub(crate) fn check(&self, salvage: Option<&Self>) -> Result<Report, LogError> {
        let dir = Dir::view(Arc::new(self.disk.clone()), self.dir.path().to_owned());
        self.disk.halt_after(0);
        let report = check(&dir, salvage.map(|target| target.dir.clone()), &self.options());
        self.disk.resume();
        report
    }

    pub(crate) fn try_start(&self) -> Result<Node, LogError> {
        let (options, clock) = (self.options(), self.clock.clone());
        let (broker, workers) = Broker::open(self.dir.clone(), options, move || clock.load(Relaxed))?;
        Ok(Node::new(self.clone(), broker, workers))
    }

    pub(crate) fn start(&self) -> Node {
        self.try_start().unwrap_or_else(|error| panic!("the broker does not start: {error}"))
    }

    /// Starts a broker after a crash, sometimes after further crashes in recovery, and says how many of those.
    pub(crate) fn recover(&self, random: &mut Rng) -> (Node, u64) {
        for crashes in 0.. {
            if random.bool() {
                self.disk.lose_power()
            } else {
                self.disk.resume()
            }
            if random.u8(..3) > 0 {
                return (self.start(), crashes);
            }
            self.plan_fault(random, 12);
            match self.try_start() {
                Ok(mut node) => node.settle(),
                Err(error) => assert!(error.to_string().contains("simulated"), "{error}"),
            }
        }
        unreachable!("the range has no end")
    }

    /// Makes one of the next `changes` to the disk the last, or fails a sync among them.
    pub(crate) fn plan_fault(&self, random: &mut Rng, changes: u64) {
        if random.u8(..3) == 0 {
            self.disk.fail_sync_after(random.u64(..changes / 2));
        } else {
            self.disk.halt_after(random.u64(..changes));
        }
    }

    /// The names of the shard's files that end in `suffix`.
    pub(crate) fn shard_files(&self, suffix: &str) -> Vec<String> {
        let names = self.dir.subdir(SHARD_DIR).unwrap().list().unwrap();
        names.into_iter().filter(|name| name.ends_with(suffix)).collect()
    }
}
