//! The handle through which a group's owner submits batches and saves checkpoints, and the task behind it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use leveret_log::disk::Dir;
use leveret_log::{Batch, Holds, LogError, Position, Reserve, Stamp};
use tokio::sync::{mpsc, watch};

use crate::SyncTimes;
use crate::raft::{Applied, Group};
use crate::saved::{self, CHECKPOINT_FILE, CheckpointHead, RaftState};
use crate::writer::Inbox;

#[derive(Debug, thiserror::Error)]
#[error("the journal's Raft group has stopped: {0}")]
pub struct JournalError(pub(crate) String);

enum Request {
    Write { batch: Batch, after: Position },
    Snapshot,
}

pub struct Journal {
    pub(crate) dir: Dir,
    pub(crate) holds: Holds,
    reserve: Arc<Reserve>,
    requests: mpsc::UnboundedSender<Request>,
    applied: watch::Receiver<Applied>,
    inbox: Arc<Inbox>,
}

impl Journal {
    pub(crate) fn new(
        dir: Dir,
        holds: Holds,
        reserve: Arc<Reserve>,
        raft: RaftState,
        stamp: Option<Stamp>,
        position: Position,
        inbox: Arc<Inbox>,
    ) -> (Self, Submitter) {
        let (requests, received) = mpsc::unbounded_channel();
        let (progress, applied) = watch::channel(Applied { stamp, position });
        let submitter =
            Submitter { requests: received, raft, progress, inbox: inbox.clone(), upstream: None };
        (Self { dir, holds, reserve, requests, applied, inbox }, submitter)
    }

    /// Queues a batch, to be written once the upstream journal has committed `after`. The caller bounds the
    /// bytes that are uncommitted.
    pub fn submit(&self, batch: Batch, after: Position) {
        // The submitter is gone only after a failure, which it has reported, and then nothing may commit.
        let _ = self.requests.send(Request::Write { batch, after });
    }

    pub fn committed(&self) -> Position {
        self.applied.borrow().position
    }

    /// Whether writes are waiting for disk space or file descriptors.
    pub fn is_stalled(&self) -> bool {
        self.inbox.stalled.load(Relaxed)
    }

    /// Each time covers the write and the sync of one group of batches.
    pub fn sync_times(&self) -> SyncTimes {
        *self.inbox.sync_times.lock()
    }

    /// Publishes the owner's state as of `position`, which must be committed. Blocks until it is durable.
    pub fn save_checkpoint(&self, position: Position, state: &[u8]) -> Result<(), LogError> {
        let applied = *self.applied.borrow();
        assert!(position <= applied.position, "a checkpoint may hold committed facts only");
        let head = CheckpointHead { position, applied: applied.stamp };
        self.reserve.spend_on(|| saved::save(&self.dir, CHECKPOINT_FILE, &head, state))?;
        let _ = self.requests.send(Request::Snapshot);
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.inbox.close();
    }
}

/// Runs the Raft group and feeds it the submitted batches in order.
pub struct Submitter {
    requests: mpsc::UnboundedReceiver<Request>,
    raft: RaftState,
    progress: watch::Sender<Applied>,
    inbox: Arc<Inbox>,
    upstream: Option<watch::Receiver<Applied>>,
}

impl Submitter {
    /// Keeps this journal from ever being ahead of `upstream`, whose facts its batches rely on.
    pub fn follow(mut self, upstream: &Journal) -> Self {
        self.upstream = Some(upstream.applied.clone());
        self
    }

    /// Runs until the journal is dropped, and calls `on_commit` whenever more is committed.
    pub async fn run(
        mut self,
        on_commit: impl Fn(Position) + Send + Sync + 'static,
    ) -> Result<(), JournalError> {
        let group = Group::lead(self.raft, self.inbox, self.progress, Box::new(on_commit)).await?;
        loop {
            let request = tokio::select! {
                biased;
                request = self.requests.recv() => request,
                error = group.stopped() => return Err(error),
            };
            match request {
                Some(Request::Write { batch, after }) => {
                    if let Some(upstream) = &mut self.upstream
                        && upstream.wait_for(|applied| applied.position >= after).await.is_err()
                    {
                        break;
                    }
                    group.write(batch).await?;
                }
                Some(Request::Snapshot) => group.snapshot().await?,
                None => break,
            }
        }
        group.shut_down().await;
        Ok(())
    }
}
