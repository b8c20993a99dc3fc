//! Reads a stopped group as recovery does, but changes nothing and goes on past damage.

use leveret_log::disk::Dir;
use leveret_log::{BatchBuilder, Damage, Found, LogError, Position, Record, SegmentWriter, Spares, Stamp};

use crate::saved::{self, CHECKPOINT_FILE, CheckpointHead, RAFT_FILE, RaftState};

pub enum Flaw<'a> {
    /// This costs nothing, unless the salt is gone with it: then the journal cannot be read.
    Raft { has_salt: bool },
    /// The whole journal was replayed instead. That is as good only if none of it has been collected.
    Checkpoint { is_journal_whole: bool },
    /// Batches are lost. `remains` is what is left of one, and cannot be trusted.
    Batches { remains: &'a [u8] },
    /// No damage: a crash interrupted a write that nothing relied on yet.
    Torn,
}

pub struct Inspection {
    dir: Dir,
    salt: Option<u64>,
    raft_damage: Option<Damage>,
    /// `Ok(None)` if there is no such file.
    checkpoint: Result<Option<Position>, Damage>,
}

impl Inspection {
    /// Also returns the owner's state as of the checkpoint, or the default if that cannot be read.
    pub fn begin<T: Default>(
        dir: Dir,
        decode: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Result<(Self, T), LogError> {
        let (salt, raft_damage) = match RaftState::load(&dir) {
            Ok(raft) => (Some(raft.salt), None),
            Err(error) => (leveret_log::recover_salt(&dir)?, Some(error.into_damage()?)),
        };
        let loaded = saved::load::<CheckpointHead>(&dir, CHECKPOINT_FILE).and_then(|checkpoint| {
            let (head, bytes) = checkpoint.unzip();
            Ok((head.map(|head| head.position), saved::decode(&dir, bytes, decode)?))
        });
        let (checkpoint, state) = match loaded {
            Ok((position, state)) => (Ok(position), state),
            Err(error) => (Err(error.into_damage()?), T::default()),
        };
        Ok((Self { dir, salt, raft_damage, checkpoint }, state))
    }

    /// Hands `apply` every readable batch after the checkpoint. A batch that it fails on counts as damaged.
    pub fn replay(
        &self,
        mut apply: impl FnMut(&Record) -> Result<(), LogError>,
        mut report: impl FnMut(Damage, Flaw<'_>),
    ) -> Result<(), LogError> {
        if let Some(damage) = &self.raft_damage {
            report(damage.clone(), Flaw::Raft { has_salt: self.salt.is_some() });
        }
        let from = self.checkpoint.clone().ok().flatten();
        let (mut has_missing, mut has_records) = (false, false);
        let visit = |found| {
            match found {
                Found::Record(record) => {
                    has_records = true;
                    if let Err(error) = apply(&record) {
                        report(error.into_damage()?, Flaw::Batches { remains: &[] });
                    }
                }
                // Without a checkpoint, the segments that were rightly collected cannot be told from others.
                Found::Missing(_) if from.is_none() => has_missing = true,
                Found::Missing(damage) => report(damage, Flaw::Batches { remains: &[] }),
                Found::Gap(damage, remains) => report(damage, Flaw::Batches { remains: &remains }),
            }
            Ok(())
        };
        if let Some(salt) = self.salt {
            let (_, ending) = leveret_log::scan(&self.dir, salt, from.unwrap_or_default(), visit)?;
            ending.and_then(|ending| ending.torn()).into_iter().for_each(|torn| report(torn, Flaw::Torn));
        }
        let absent =
            Damage { path: self.dir.path().join(CHECKPOINT_FILE), offset: 0, problem: Damage::MISSING };
        if let Some(damage) = self.checkpoint.clone().err().or(has_missing.then_some(absent)) {
            report(damage, Flaw::Checkpoint { is_journal_whole: has_records && !has_missing });
        }
        Ok(())
    }

    /// Hands `apply` every batch that is still on disk, those before the checkpoint included.
    pub fn replay_history(&self, apply: impl FnMut(&Record) -> Result<(), LogError>) -> Result<(), LogError> {
        let unsaved =
            Self { dir: self.dir.clone(), salt: self.salt, raft_damage: None, checkpoint: Ok(None) };
        unsaved.replay(apply, |_, _| {})
    }
}

/// Writes, into a directory that has no journal, a new group whose owner starts from `state`.
pub fn found_group(dir: &Dir, state: &[u8]) -> Result<(), LogError> {
    let raft = RaftState::new();
    saved::save(dir, RAFT_FILE, &raft, &[])?;
    // It starts with the second segment, so that it can never be mistaken for whole without its checkpoint.
    let before = Position { segment: 1, offset: 0 };
    let batch = BatchBuilder::new(before, 0).finish();
    let head = CheckpointHead { position: batch.end(), applied: None };
    let mut segments = SegmentWriter::new(dir.clone(), raft.salt, before, 0, Spares::new(before));
    segments.append(&[(Stamp { index: 0, term: 0, leader: 0 }, batch)])?;
    segments.sync()?;
    saved::save(dir, CHECKPOINT_FILE, &head, state)
}
