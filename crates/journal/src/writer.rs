//! The group's disk work, done in order on one thread. One sync covers whatever arrived during the last.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use leveret_log::disk::Dir;
use leveret_log::{Batch, LogError, Reserve, SegmentWriter, Stamp};
use parking_lot::{Condvar, Mutex};

use crate::SyncTimes;
use crate::saved::{self, RAFT_FILE, RaftState};

const SHORTAGE_RETRY: Duration = Duration::from_millis(100);

pub(crate) enum Job {
    Append(Stamp, Batch),
    SaveRaft(RaftState),
    /// Called once everything before it is durable.
    Notify(Box<dyn FnOnce() + Send>),
}

#[derive(Default)]
pub(crate) struct Inbox {
    jobs: Mutex<Vec<Job>>,
    arrived: Condvar,
    pub(crate) stalled: AtomicBool,
    pub(crate) sync_times: Mutex<SyncTimes>,
    closed: AtomicBool,
}

impl Inbox {
    pub(crate) fn send(&self, jobs: impl IntoIterator<Item = Job>) {
        self.jobs.lock().extend(jobs);
        self.arrived.notify_one();
    }

    pub(crate) fn close(&self) {
        let _jobs = self.jobs.lock();
        self.closed.store(true, Relaxed);
        self.arrived.notify_one();
    }
}

pub struct Writer {
    dir: Dir,
    segments: SegmentWriter,
    reserve: Arc<Reserve>,
    inbox: Arc<Inbox>,
    jobs: VecDeque<Job>,
    batches: Vec<(Stamp, Batch)>,
    waiting: Vec<Box<dyn FnOnce() + Send>>,
}

impl Writer {
    pub(crate) fn new(dir: Dir, segments: SegmentWriter, reserve: Arc<Reserve>) -> Self {
        let (jobs, batches, waiting) = Default::default();
        Self { dir, segments, reserve, inbox: Arc::default(), jobs, batches, waiting }
    }

    pub(crate) fn inbox(&self) -> Arc<Inbox> {
        self.inbox.clone()
    }

    /// Works until the journal is dropped. After an error nothing more is committed.
    pub fn run(mut self) -> Result<(), LogError> {
        while !self.inbox.closed.load(Relaxed) {
            self.step()?;
            let mut jobs = self.inbox.jobs.lock();
            if self.inbox.stalled.load(Relaxed) {
                self.inbox.arrived.wait_for(&mut jobs, SHORTAGE_RETRY);
            } else if jobs.is_empty() && !self.inbox.closed.load(Relaxed) {
                self.inbox.arrived.wait(&mut jobs);
            }
        }
        Ok(())
    }

    /// Does the work that has arrived. What a shortage of space or descriptors prevents is kept for the next step.
    pub fn step(&mut self) -> Result<(), LogError> {
        self.jobs.extend(self.inbox.jobs.lock().drain(..));
        let result = self.reserve.clone().spend_on(|| self.work());
        let stalled = result.as_ref().is_err_and(LogError::is_shortage);
        self.inbox.stalled.store(stalled, Relaxed);
        if stalled { Ok(()) } else { result }
    }

    fn work(&mut self) -> Result<(), LogError> {
        loop {
            while let Some(job) = self.jobs.pop_front_if(|job| !matches!(job, Job::SaveRaft(_))) {
                match job {
                    Job::Append(stamp, batch) => self.batches.push((stamp, batch)),
                    Job::Notify(notify) => self.waiting.push(notify),
                    Job::SaveRaft(_) => unreachable!("it stays in the queue until it is saved"),
                }
            }
            let start = Instant::now();
            self.segments.append(&self.batches)?;
            self.segments.sync()?;
            let time = start.elapsed();
            self.waiting.drain(..).for_each(|notify| notify());
            if !self.batches.is_empty() {
                self.inbox.sync_times.lock().add(time);
            }
            self.batches.clear();
            let Some(Job::SaveRaft(state)) = self.jobs.front() else { return Ok(()) };
            saved::save(&self.dir, RAFT_FILE, state, &[])?;
            self.jobs.pop_front();
        }
    }
}
