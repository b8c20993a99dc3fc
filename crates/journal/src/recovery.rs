//! Opens a group's directory: the checkpoint, then the batches after it.

use std::sync::Arc;

use bytes::Bytes;
use leveret_log::disk::Dir;
use leveret_log::{BatchBuilder, Holds, LogError, Record, Reserve, SegmentWriter, Spares};

use crate::saved::{self, CHECKPOINT_FILE, CheckpointHead, RaftState};
use crate::{Journal, Submitter, Writer};

pub struct Recovery {
    dir: Dir,
    raft: RaftState,
    head: CheckpointHead,
    checkpoint: Option<Bytes>,
}

/// A recovered journal. It accepts batches at once, and commits them when `submitter` and `writer` run.
pub struct Opened {
    pub journal: Journal,
    pub submitter: Submitter,
    pub writer: Writer,
    pub batch: BatchBuilder,
    pub holds: Holds,
}

impl Recovery {
    pub fn begin(dir: Dir) -> Result<Self, LogError> {
        let raft = RaftState::load(&dir)?;
        // A rename that the last run left unsynced must not be undone after we have acted on it.
        dir.sync()?;
        let (head, checkpoint) = saved::load(&dir, CHECKPOINT_FILE)?.unzip();
        Ok(Self { dir, raft, head: head.unwrap_or_default(), checkpoint })
    }

    /// Builds the owner's state from the checkpoint; `decode` returns `None` for bytes that it cannot read.
    pub fn restore<T: Default>(&mut self, decode: impl FnOnce(&[u8]) -> Option<T>) -> Result<T, LogError> {
        saved::decode(&self.dir, self.checkpoint.take(), decode)
    }

    /// Hands `apply` every batch after the checkpoint. A sole voter can lose none of the entries on its own
    /// disk, so all of them count as committed without waiting for an election.
    pub fn replay(
        self,
        segment_bytes: u32,
        reserve: Arc<Reserve>,
        mut apply: impl FnMut(&Record) -> Result<(), LogError>,
    ) -> Result<Opened, LogError> {
        let Self { dir, raft, head, .. } = self;
        let mut last = head.applied.max(raft.last_entry);
        let end = leveret_log::recover(&dir, raft.salt, head.position, |record| {
            last = last.max(Some(record.stamp));
            apply(&record)
        })?;
        let spares = Spares::new(end);
        let segments = SegmentWriter::new(dir.clone(), raft.salt, end, segment_bytes, spares.clone());
        let writer = Writer::new(dir.clone(), segments, reserve.clone());
        let holds = Holds::new(spares);
        let (journal, submitter) = Journal::new(dir, holds.clone(), reserve, raft, last, end, writer.inbox());
        Ok(Opened { journal, submitter, writer, batch: BatchBuilder::new(end, segment_bytes), holds })
    }
}
