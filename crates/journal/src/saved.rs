//! The two small files of a group, `raft` and `checkpoint`, as they stand on disk.

use std::collections::BTreeSet;

use bytes::Bytes;
use leveret_log::disk::Dir;
use leveret_log::{Damage, LogError, Position, Stamp, document};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) const RAFT_FILE: &str = "raft";
pub(crate) const CHECKPOINT_FILE: &str = "checkpoint";

/// Raft's vote and its own entries. They are kept out of the segments so that a batch's offset depends on the
/// batches before it alone, and the leader knows it before anything is written.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RaftState {
    pub(crate) salt: u64,
    pub(crate) vote: Option<SavedVote>,
    /// The latest entry that is not a batch.
    pub(crate) last_entry: Option<Stamp>,
    pub(crate) membership: Option<SavedMembership>,
}

impl RaftState {
    /// For a group that is yet to be founded.
    pub(crate) fn new() -> Self {
        // With its top bit set it always encodes to the same length, so a seed replays a simulation exactly.
        let salt = getrandom::u64().expect("the operating system supplies random numbers") | 1 << 63;
        Self { salt, vote: None, last_entry: None, membership: None }
    }

    pub(crate) fn load(dir: &Dir) -> Result<Self, LogError> {
        match load(dir, RAFT_FILE)? {
            Some((raft, _)) => Ok(raft),
            // This file is the first to be written. Without its salt, every record would look torn.
            None if dir.list()?.iter().any(|name| name.ends_with(".segment") || name == CHECKPOINT_FILE) => {
                Err(dir.damaged(RAFT_FILE, 0, Damage::MISSING))
            }
            None => Ok(Self::new()),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SavedVote {
    pub(crate) term: u64,
    pub(crate) leader: u64,
    pub(crate) committed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedMembership {
    pub(crate) stamp: Stamp,
    pub(crate) voters: Vec<BTreeSet<u64>>,
    pub(crate) nodes: Vec<u64>,
}

/// Precedes the owner's state in a checkpoint.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct CheckpointHead {
    /// The state includes exactly the batches up to here.
    pub(crate) position: Position,
    /// An entry that was applied when the checkpoint was saved, no earlier than the batch at `position`.
    pub(crate) applied: Option<Stamp>,
}

pub(crate) fn save(dir: &Dir, name: &str, head: &impl Serialize, rest: &[u8]) -> Result<(), LogError> {
    document::save(dir, name, &[&postcard::to_stdvec(head).expect("plain data serialises"), rest])
}

pub(crate) fn load<T: DeserializeOwned>(dir: &Dir, name: &str) -> Result<Option<(T, Bytes)>, LogError> {
    let decode = |bytes: Bytes| match postcard::take_from_bytes(&bytes) {
        Ok((head, rest)) => Ok((head, bytes.slice_ref(rest))),
        Err(_) => Err(dir.damaged(name, 0, "its content cannot be decoded")),
    };
    document::load(dir, name)?.map(decode).transpose()
}

/// The owner's state in a checkpoint, if there is one.
pub(crate) fn decode<T: Default>(
    dir: &Dir,
    checkpoint: Option<Bytes>,
    decode: impl FnOnce(&[u8]) -> Option<T>,
) -> Result<T, LogError> {
    let Some(bytes) = checkpoint else { return Ok(T::default()) };
    decode(&bytes).ok_or_else(|| dir.damaged(CHECKPOINT_FILE, 0, "its content cannot be decoded"))
}
