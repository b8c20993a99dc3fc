//! A disk in memory that misbehaves from a seed.
//!
//! The fault model:
//! - When power is lost, each unsynced sector of a file is kept or dropped on its own, an unsynced change of
//!   size is kept, dropped or cut short, and each unsynced change to a directory is kept or dropped on its own.
//!   A sector and a rename are atomic.
//! - A failed sync loses a part of what it should have written and marks all of it clean, as Linux does: reads
//!   still see the data, and a second sync succeeds without writing it.
//! - A write may be short, and one that exceeds the capacity fails.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::{Access, Disk, RawFile, Space};

const SECTOR: usize = 512;

#[derive(Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: BTreeSet<usize>,
}

impl Inode {
    /// Moves the dirty sectors that `keep` chooses to the platter.
    fn write_back(&mut self, size: usize, mut keep: impl FnMut() -> bool) {
        self.durable.resize(size, 0);
        for sector in std::mem::take(&mut self.dirty) {
            let range = sector * SECTOR..((sector + 1) * SECTOR).min(size).min(self.cached.len());
            if keep() && !range.is_empty() {
                self.durable[range.clone()].copy_from_slice(&self.cached[range]);
            }
        }
    }

    fn soil(&mut self, from: usize, to: usize) {
        self.dirty.extend(from / SECTOR..to.div_ceil(SECTOR));
    }
}

/// A change to a directory: the name that goes, and the name that comes.
struct Relink {
    unlink: Option<PathBuf>,
    link: Option<(PathBuf, usize)>,
}

impl Relink {
    fn dir(&self) -> Option<&Path> {
        self.unlink.as_ref().or(self.link.as_ref().map(|(path, _)| path))?.parent()
    }

    fn apply(&self, names: &mut BTreeMap<PathBuf, usize>) {
        if let Some(path) = &self.unlink {
            names.remove(path);
        }
        names.extend(self.link.clone());
    }
}

struct State {
    random: fastrand::Rng,
    inodes: Vec<Inode>,
    dirs: BTreeSet<PathBuf>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced: Vec<Relink>,
    capacity: u64,
    changes_left: Option<u64>,
    syncs_until_failure: Option<u64>,
    bytes_read: u64,
}

impl State {
    fn used(&self) -> u64 {
        self.names.values().map(|&inode| self.inodes[inode].cached.len() as u64).sum()
    }

    fn relink(&mut self, change: Relink) {
        change.apply(&mut self.names);
        self.unsynced.push(change);
    }

    fn resize(&mut self, inode: usize, size: usize) -> io::Result<()> {
        let old = self.inodes[inode].cached.len();
        if size > old && self.used() + (size - old) as u64 > self.capacity {
            return Err(ErrorKind::StorageFull.into());
        }
        self.inodes[inode].cached.resize(size, 0);
        if size > old {
            self.inodes[inode].soil(old, size);
        }
        Ok(())
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
    }

    fn sync_fails(&mut self) -> bool {
        let fails = self.syncs_until_failure == Some(0);
        self.syncs_until_failure = self.syncs_until_failure.and_then(|left| left.checked_sub(1));
        fails
    }
}

#[derive(Clone)]
pub struct SimDisk(Arc<Mutex<State>>);

impl SimDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: fastrand::Rng::with_seed(seed),
            inodes: Vec::new(),
            dirs: BTreeSet::new(),
            names: BTreeMap::new(),
            durable_names: BTreeMap::new(),
            unsynced: Vec::new(),
            capacity: 1 << 40,
            changes_left: None,
            syncs_until_failure: None,
            bytes_read: 0,
        })))
    }

    /// Lets this many more changes through; every later one fails, as if the process had died there.
    pub fn halt_after(&self, changes: u64) {
        self.0.lock().changes_left = Some(changes);
    }

    /// Lets this many more syncs succeed, and fails the next.
    pub fn fail_sync_after(&self, syncs: u64) {
        self.0.lock().syncs_until_failure = Some(syncs);
    }

    /// Ends the planned faults and keeps the page cache, as a restart after `kill -9` does.
    pub fn resume(&self) {
        let mut state = self.0.lock();
        (state.changes_left, state.syncs_until_failure) = (None, None);
    }

    pub fn lose_power(&self) {
        self.resume();
        let State { random, inodes, names, durable_names, unsynced, .. } = &mut *self.0.lock();
        let odds = [0.0, 0.5, 0.9, 1.0][random.usize(..4)];
        for change in unsynced.drain(..).filter(|_| random.bool()) {
            change.apply(durable_names);
        }
        // Of two names that dropped changes left on one file, the earlier goes, as a file system check would have it.
        let by_inode: BTreeMap<_, _> =
            durable_names.iter().map(|(path, &inode)| (inode, path.clone())).collect();
        *durable_names = by_inode.into_iter().map(|(inode, path)| (path, inode)).collect();
        names.clone_from(durable_names);
        for inode in inodes {
            let (old, new) = (inode.durable.len(), inode.cached.len());
            let size = [old, new, random.usize(old.min(new)..=old.max(new))][random.usize(..3)];
            inode.write_back(size, || random.f64() < odds);
            inode.cached.clone_from(&inode.durable);
        }
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.0.lock().capacity = bytes;
    }

    pub fn used_bytes(&self) -> u64 {
        self.0.lock().used()
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.lock().bytes_read
    }

    /// Flips a bit wherever a file holds `needle`, and returns those files.
    pub fn corrupt(&self, needle: &[u8]) -> Vec<PathBuf> {
        let State { inodes, names, .. } = &mut *self.0.lock();
        let hit = names.iter().filter_map(|(path, &inode)| {
            let inode = &mut inodes[inode];
            let at = memchr::memmem::find(&inode.cached, needle)?;
            inode.cached[at] ^= 1;
            inode.durable.clone_from(&inode.cached);
            Some(path.clone())
        });
        hit.collect()
    }

    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        if let Some(left) = &mut state.changes_left {
            *left =
                left.checked_sub(1).ok_or_else(|| io::Error::other("the simulated machine has stopped"))?;
        }
        Ok(state)
    }
}

impl Disk for SimDisk {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.change()?.dirs.insert(path.to_owned());
        Ok(())
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.change()?.dirs.remove(path);
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        state.dirs.get(dir).ok_or(ErrorKind::NotFound)?;
        let inside = state.names.keys().chain(&state.dirs).filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let state = &mut *self.change()?;
        if state.sync_fails() {
            return Err(io::Error::other("simulated sync failure"));
        }
        for change in state.unsynced.extract_if(.., |change| change.dir() == Some(dir)) {
            change.apply(&mut state.durable_names);
        }
        Ok(())
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Arc<dyn RawFile>> {
        let existing = self.0.lock().inode(path);
        let inode = match existing {
            Err(_) if access == Access::Create => {
                let mut state = self.change()?;
                state.inodes.push(Inode::default());
                let inode = state.inodes.len() - 1;
                state.relink(Relink { unlink: None, link: Some((path.to_owned(), inode)) });
                inode
            }
            existing => existing?,
        };
        Ok(Arc::new(SimFile { disk: self.clone(), inode }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        let inode = state.inode(from)?;
        state.relink(Relink { unlink: Some(from.to_owned()), link: Some((to.to_owned(), inode)) });
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        state.inode(path)?;
        state.relink(Relink { unlink: Some(path.to_owned()), link: None });
        Ok(())
    }

    fn space(&self, _dir: &Path) -> io::Result<Space> {
        let state = self.0.lock();
        Ok(Space { free_bytes: state.capacity.saturating_sub(state.used()), total_bytes: state.capacity })
    }
}

struct SimFile {
    disk: SimDisk,
    inode: usize,
}

impl RawFile for SimFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.bytes_read += buffer.len() as u64;
        let range = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(state.inodes[self.inode].cached.get(range).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, parts: &[IoSlice<'_>], offset: u64) -> io::Result<usize> {
        let mut state = self.disk.change()?;
        let mut bytes = parts.iter().map(|part| &**part).collect::<Vec<&[u8]>>().concat();
        if state.random.u8(..16) == 0 {
            bytes.truncate(state.random.usize(1..=bytes.len()));
        }
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        let size = end.max(state.inodes[self.inode].cached.len());
        state.resize(self.inode, size)?;
        state.inodes[self.inode].cached[start..end].copy_from_slice(&bytes);
        state.inodes[self.inode].soil(start, end);
        Ok(bytes.len())
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().inodes[self.inode].cached.len() as u64)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.change()?.resize(self.inode, size as usize)
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        self.truncate(size.max(self.size()?))
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.change()?;
        let fails = state.sync_fails();
        let inode = &mut state.inodes[self.inode];
        inode.write_back(inode.cached.len(), || !fails || state.random.bool());
        if fails { Err(io::Error::other("simulated sync failure")) } else { Ok(()) }
    }
}
