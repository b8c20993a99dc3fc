//! Keeps the collector away from the files that a backup has yet to copy.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;

use crate::disk::Dir;
use crate::{FileId, FileKind, LogError, Position, Spares};

/// Each backup takes a few file descriptors out of those that connections leave.
const MAX_HOLDS: usize = 4;

/// Why a hold was ended by the files' owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Revoked {
    #[error("the backup was given up, because it was not read for too long")]
    Stalled,
    #[error("the backup was given up, because the broker needs the disk space that it kept")]
    DiskShort,
}

#[derive(Default)]
struct Claim {
    /// `None` stands for all of them, while the backup finds out which it needs.
    files: Option<HashSet<FileId>>,
    /// When the owner first saw that it has not been renewed since.
    idle_since: Option<u64>,
    revoked: Option<Revoked>,
}

#[derive(Default)]
pub(crate) struct Claims {
    by_number: BTreeMap<u64, Claim>,
}

impl Claims {
    fn standing(&self) -> impl Iterator<Item = &Claim> {
        self.by_number.values().filter(|claim| claim.revoked.is_none())
    }

    pub(crate) fn keep(&self, file: FileId) -> bool {
        self.standing().any(|claim| claim.files.as_ref().is_none_or(|files| files.contains(&file)))
    }
}

/// The holds on one directory's files.
#[derive(Clone)]
pub struct Holds {
    /// Locked before the spares.
    pub(crate) claims: Arc<Mutex<Claims>>,
    pub(crate) spares: Spares,
}

impl Holds {
    pub fn new(spares: Spares) -> Self {
        Self { claims: Arc::default(), spares }
    }

    /// From now on no file is removed or becomes a spare. `None` if there are too many holds already.
    pub fn take(&self) -> Option<Hold> {
        let mut claims = self.claims.lock();
        (claims.standing().count() < MAX_HOLDS).then(|| {
            let number = claims.by_number.last_key_value().map_or(0, |(last, _)| last + 1);
            claims.by_number.insert(number, Claim::default());
            Hold { claims: self.claims.clone(), number, spares: self.spares.files.lock().clone() }
        })
    }

    pub fn revoke_stalled(&self, now_millis: u64, patience_millis: u64) {
        for claim in self.claims.lock().by_number.values_mut() {
            if now_millis.saturating_sub(*claim.idle_since.get_or_insert(now_millis)) >= patience_millis {
                claim.revoked.get_or_insert(Revoked::Stalled);
            }
        }
    }

    pub fn revoke_for_space(&self) {
        for claim in self.claims.lock().by_number.values_mut() {
            claim.revoked.get_or_insert(Revoked::DiskShort);
        }
    }
}

/// Lets go of its files when it is dropped.
pub struct Hold {
    claims: Arc<Mutex<Claims>>,
    number: u64,
    /// These were spares already, so the journal may write over them at any time.
    spares: Vec<FileId>,
}

impl Hold {
    fn with<T>(&self, work: impl FnOnce(&mut Claim) -> T) -> T {
        work(self.claims.lock().by_number.get_mut(&self.number).expect("only its hold removes a claim"))
    }

    /// Keeps only the packs and the journal up to `end`, and returns those files with the bytes that count.
    pub(crate) fn narrow(&self, dir: &Dir, end: Position) -> Result<Vec<(FileId, u64)>, LogError> {
        let mut files = dir.files()?;
        files.retain(|file| match file.kind() {
            FileKind::Segment => *file <= end.file() && !self.spares.contains(file),
            FileKind::Pack => true,
            FileKind::Scratch => false,
        });
        self.with(|claim| claim.files = Some(files.iter().copied().collect()));
        let size = |file: FileId| {
            if file == end.file() { Ok(end.offset.into()) } else { dir.open(&file.name())?.size() }
        };
        files.into_iter().map(|file| Ok((file, size(file)?))).collect()
    }

    pub(crate) fn release(&self, file: FileId) {
        self.with(|claim| claim.files.as_mut().map(|files| files.remove(&file)));
    }

    /// Shows that the backup is moving. If this succeeds, all that was read before it was still held.
    pub(crate) fn renew(&self) -> Result<(), Revoked> {
        self.with(|claim| {
            claim.idle_since = None;
            claim.revoked.map_or(Ok(()), Err)
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.claims.lock().by_number.remove(&self.number);
    }
}
