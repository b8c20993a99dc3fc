//! Picks the files that make up a running group, for a backup.

use leveret_log::archive::Part;
use leveret_log::disk::{Dir, File};
use leveret_log::{FileId, FileKind, Hold, LogError, Position};

use crate::Journal;
use crate::saved::{CHECKPOINT_FILE, RAFT_FILE};

/// A checkpoint, and a hold on all that it and the journal after it need.
pub struct Frozen {
    dir: Dir,
    hold: Hold,
    checkpoint: Option<File>,
}

impl Journal {
    /// `None` if too many backups are running.
    pub fn freeze(&self) -> Result<Option<Frozen>, LogError> {
        // The hold comes first: only a later checkpoint can make the files of this one unused.
        let Some(hold) = self.holds.take() else { return Ok(None) };
        Ok(Some(Frozen {
            dir: self.dir.clone(),
            hold,
            checkpoint: self.dir.open_if_present(CHECKPOINT_FILE)?,
        }))
    }
}

impl Frozen {
    /// `end` is what the journal had committed at some moment since it was frozen.
    pub fn cut(self, name: &'static str, end: Position) -> Result<Part, LogError> {
        let Self { dir, hold, checkpoint } = self;
        // Opened last, so that its vote is no older than any batch up to `end`.
        let documents = [(CHECKPOINT_FILE, checkpoint), (RAFT_FILE, dir.open_if_present(RAFT_FILE)?)];
        let documents = documents.into_iter().filter_map(|(name, file)| Some((name, file?))).collect();
        Ok(Part { name, dir, hold, documents, end })
    }
}

/// Whether a group's part of a backup can have a file of this name.
pub fn is_group_file(name: &str) -> bool {
    [RAFT_FILE, CHECKPOINT_FILE].contains(&name)
        || FileId::from_name(name).is_some_and(|file| file.kind() != FileKind::Scratch)
}
