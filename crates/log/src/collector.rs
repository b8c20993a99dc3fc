//! Removes the files that a published checkpoint no longer needs, and picks those worth compacting.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use crate::{FileId, FileKind, Holds, LogError, Position, Spares, Store};

/// Enough to cover the segments written between two checkpoints.
const MAX_SPARES: usize = 6;

/// How many bytes of each file were referred to at one moment.
pub struct Usage {
    live: HashMap<FileId, u64>,
    /// The files that were being appended to. They and all later ones may have gained references since.
    heads: [FileId; 3],
}

impl Usage {
    pub fn new(store: &Store, journal: Position) -> Self {
        let heads = [journal.file(), store.head(FileKind::Pack).0, store.head(FileKind::Scratch).0];
        Self { live: HashMap::default(), heads }
    }

    pub fn add(&mut self, file: FileId, bytes: u64) {
        *self.live.entry(file).or_default() += bytes;
    }

    pub fn live_bytes(&self, file: FileId) -> u64 {
        self.live.get(&file).copied().unwrap_or(0)
    }

    fn is_sealed(&self, file: FileId) -> bool {
        file < self.heads[file.kind() as usize]
    }
}

struct Sealed {
    size: u64,
    live: u64,
}

pub struct Collector {
    store: Arc<Store>,
    spares: Spares,
    holds: Holds,
    /// The unused files that a backup has yet to copy, with their sizes.
    deferred: BTreeMap<FileId, u64>,
    sealed: HashMap<FileId, Sealed>,
    watching: bool,
}

impl Collector {
    pub fn new(store: Arc<Store>, holds: Holds) -> Self {
        Self {
            store,
            spares: holds.spares.clone(),
            holds,
            deferred: BTreeMap::new(),
            sealed: HashMap::default(),
            watching: false,
        }
    }

    /// Removes or recycles the unused files, given the usage at a checkpoint that is now durable.
    ///
    /// Returns the files that are at least half dead and are not dying quickly by themselves, emptiest first,
    /// with their live bytes.
    pub fn collect(&mut self, usage: &Usage) -> Result<Vec<(FileId, u64)>, LogError> {
        let dir = self.store.dir.clone();
        let mut victims = Vec::new();
        self.watching = false;
        // The journal renames a spare whenever it likes, so those are left alone even if the listing shows them.
        let spares = self.spares.files.lock().clone();
        for file in dir.files()?.into_iter().filter(|file| usage.is_sealed(*file) && !spares.contains(file)) {
            let live = usage.live_bytes(file);
            if live == 0 {
                self.sealed.remove(&file);
                self.store.forget(file);
                self.discard(file)?;
            } else if let Some(known) = self.sealed.get_mut(&file) {
                let dying = live < known.live - known.live / 4;
                known.live = live;
                match (live <= known.size / 2, dying) {
                    (true, false) => victims.push((file, live)),
                    (sparse, _) => self.watching |= sparse,
                }
            } else {
                let size = dir.open(&file.name())?.size()?;
                self.sealed.insert(file, Sealed { size, live });
                self.watching |= live <= size / 2;
            }
        }
        victims.sort_by_key(|&(file, live)| (live, file));
        Ok(victims)
    }

    /// Whether another checkpoint could name a victim even though nothing changes.
    pub fn is_watching(&self) -> bool {
        self.watching
    }

    /// Removes the unused files that backups have let go of, and returns the bytes that they still keep.
    pub fn sweep(&mut self) -> Result<u64, LogError> {
        for file in self.deferred.keys().copied().collect::<Vec<_>>() {
            let claims = self.holds.claims.lock();
            if !claims.keep(file) {
                self.remove(file)?;
                self.deferred.remove(&file);
            }
        }
        Ok(self.deferred.values().sum())
    }

    pub fn holds(&self) -> &Holds {
        &self.holds
    }

    fn discard(&mut self, file: FileId) -> Result<(), LogError> {
        // Locked throughout, so that a new hold finds the file either gone or safe.
        let claims = self.holds.claims.lock();
        if claims.keep(file) {
            self.deferred.insert(file, self.store.dir.open(&file.name())?.size()?);
            return Ok(());
        }
        self.deferred.remove(&file);
        // A segment that one huge message stretched would keep its size for as long as it was recycled.
        let ordinary =
            || Ok(self.store.dir.open(&file.name())?.size()? <= 2 * u64::from(self.store.file_bytes));
        if file.kind() == FileKind::Segment && file >= self.spares.first_reusable && ordinary()? {
            let mut spares = self.spares.files.lock();
            if spares.len() < MAX_SPARES {
                spares.push(file);
                return Ok(());
            }
        }
        self.remove(file)
    }

    fn remove(&self, file: FileId) -> Result<(), LogError> {
        match self.store.dir.remove(&file.name()) {
            Err(error) if error.is_not_found() => Ok(()),
            removed => removed,
        }
    }

    /// Gives the spare segments' space back.
    pub fn release_spares(&self) -> Result<(), LogError> {
        // A hold that began meanwhile would take them for files to keep.
        let _claims = self.holds.claims.lock();
        let spares = std::mem::take(&mut *self.spares.files.lock());
        spares.into_iter().try_for_each(|file| self.remove(file))
    }
}
