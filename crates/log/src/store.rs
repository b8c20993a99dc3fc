//! Reads any place, and appends to packs and scratch files.
//!
//! An append only assigns the place and cannot fail; `flush` does the writing, on another thread. Until then
//! reads are served from memory.

use std::collections::BTreeMap;
use std::io::IoSlice;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::disk::{Dir, File};
use crate::segment::{FILE_HEADER_BYTES, file_header};
use crate::{FileId, FileKind, LogError, Place};

const OPEN_FILES: usize = 64;

/// The file of one kind that is being appended to. It exists only once something was appended.
#[derive(Clone, Copy)]
struct Head {
    file: FileId,
    size: u32,
}

impl Head {
    fn roll(&mut self) {
        if self.size > 0 {
            *self = Self { file: FileId::new(self.file.kind(), self.file.number() + 1), size: 0 };
        }
    }
}

struct State {
    pack: Head,
    scratch: Head,
    /// By file and offset.
    unwritten: BTreeMap<(FileId, u32), Bytes>,
    unsynced: Vec<(FileId, File)>,
    open: HashMap<FileId, File>,
}

impl State {
    fn head(&mut self, kind: FileKind) -> &mut Head {
        match kind {
            FileKind::Pack => &mut self.pack,
            FileKind::Scratch => &mut self.scratch,
            FileKind::Segment => unreachable!("segments are written by the journal"),
        }
    }
}

pub struct Store {
    pub(crate) dir: Dir,
    pub(crate) file_bytes: u32,
    state: Mutex<State>,
    unwritten_bytes: AtomicUsize,
}

impl Store {
    /// Deletes the scratch files of an earlier run, and goes on as `new` does.
    pub fn open(dir: Dir, file_bytes: u32, last_pack: u64) -> Result<Self, LogError> {
        let mut scratch = dir.files()?.into_iter().filter(|file| file.kind() == FileKind::Scratch);
        scratch.try_for_each(|file| dir.remove(&file.name()))?;
        Self::new(dir, file_bytes, last_pack)
    }

    /// Changes no file before `flush`. New packs are numbered after `last_pack` and after any on disk.
    pub fn new(dir: Dir, file_bytes: u32, last_pack: u64) -> Result<Self, LogError> {
        let packs = dir.files()?.into_iter().filter(|file| file.kind() == FileKind::Pack);
        let last_pack = packs.map(FileId::number).fold(last_pack, u64::max);
        let state = State {
            pack: Head { file: FileId::new(FileKind::Pack, last_pack + 1), size: 0 },
            scratch: Head { file: FileId::new(FileKind::Scratch, 1), size: 0 },
            unwritten: BTreeMap::new(),
            unsynced: Vec::new(),
            open: HashMap::default(),
        };
        Ok(Self { dir, file_bytes, state: Mutex::new(state), unwritten_bytes: AtomicUsize::new(0) })
    }

    pub fn append(&self, kind: FileKind, bytes: Bytes) -> Place {
        let mut state = self.state.lock();
        let mut head = *state.head(kind);
        if head.size >= self.file_bytes {
            head.roll();
        }
        let header = (head.size == 0).then(|| Bytes::copy_from_slice(&file_header(head.file)));
        let mut place = Place::default();
        for bytes in header.into_iter().chain([bytes]) {
            place = Place { file: head.file, offset: head.size, len: bytes.len() as u32 };
            head.size = place.end();
            self.unwritten_bytes.fetch_add(bytes.len(), Relaxed);
            state.unwritten.insert((place.file, place.offset), bytes);
        }
        *state.head(kind) = head;
        place
    }

    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten_bytes.load(Relaxed)
    }

    /// The file of this kind that the next append goes to, and its size so far.
    pub fn head(&self, kind: FileKind) -> (FileId, u32) {
        let head = *self.state.lock().head(kind);
        (head.file, head.size.saturating_sub(FILE_HEADER_BYTES))
    }

    /// Ends the current file of this kind, so that it can be collected.
    pub fn roll(&self, kind: FileKind) {
        self.state.lock().head(kind).roll();
    }

    pub fn read(&self, place: Place) -> Result<Bytes, LogError> {
        let mut bytes = vec![0; place.len as usize];
        let mut written_end = place.end();
        if place.file.kind() != FileKind::Segment {
            let state = self.state.lock();
            let parts = state.unwritten.range((place.file, 0)..(place.file, place.end())).rev();
            for (&(_, offset), data) in
                parts.take_while(|((_, offset), data)| offset + data.len() as u32 > place.offset)
            {
                let (from, to) = (offset.max(place.offset), (offset + data.len() as u32).min(place.end()));
                let source = &data[(from - offset) as usize..(to - offset) as usize];
                bytes[(from - place.offset) as usize..][..source.len()].copy_from_slice(source);
                written_end = from;
            }
        }
        if written_end > place.offset {
            let written = &mut bytes[..(written_end - place.offset) as usize];
            self.file(place.file, false)?.read_exact_at(written, place.offset.into())?;
        }
        Ok(bytes.into())
    }

    /// Reads a place and checks it against its CRC-32.
    pub fn read_checked(&self, place: Place, checksum: u32) -> Result<Bytes, LogError> {
        let bytes = self.read(place)?;
        if crc32fast::hash(&bytes) != checksum {
            return Err(self.damaged(place, "the checksum does not match"));
        }
        Ok(bytes)
    }

    pub fn damaged(&self, place: Place, problem: &'static str) -> LogError {
        self.dir.damaged_at(place, problem)
    }

    fn file(&self, id: FileId, create: bool) -> Result<File, LogError> {
        if let Some(file) = self.state.lock().open.get(&id) {
            return Ok(file.clone());
        }
        let file = if create { self.dir.open_or_create(&id.name()) } else { self.dir.open(&id.name()) }?;
        let open = &mut self.state.lock().open;
        if open.len() >= OPEN_FILES {
            // The map's order is random, which suits both scans and scattered reads.
            open.extract_if(|_, _| true).next();
        }
        open.insert(id, file.clone());
        Ok(file)
    }

    pub(crate) fn forget(&self, file: FileId) {
        self.state.lock().open.remove(&file);
    }

    /// Writes what was appended before the call. One thread at a time may do this; after a shortage it may try again.
    pub fn flush(&self) -> Result<(), LogError> {
        let place = |(file, offset), bytes: &Bytes| Place { file, offset, len: bytes.len() as u32 };
        let work: Vec<_> = self
            .state
            .lock()
            .unwritten
            .iter()
            .map(|(&at, bytes)| (place(at, bytes), bytes.clone()))
            .collect();
        for run in work.chunk_by(|(a, _), (b, _)| a.file == b.file) {
            let (first, end) = (run[0].0, run[run.len() - 1].0.end());
            let file = self.file(first.file, true)?;
            let mut parts: Vec<_> = run.iter().map(|(_, bytes)| IoSlice::new(bytes)).collect();
            file.write_all_at(&mut parts, first.offset.into())?;

            let mut state = self.state.lock();
            state.unwritten.retain(|&(file, offset), _| file != first.file || offset >= end);
            self.unwritten_bytes.fetch_sub((end - first.offset) as usize, Relaxed);
            if first.file.kind() == FileKind::Pack && state.unsynced.iter().all(|(id, _)| *id != first.file) {
                state.unsynced.push((first.file, file));
            }
        }
        Ok(())
    }

    /// Makes every pack durable as far as it was flushed. Only the thread that flushes may do this.
    pub fn sync(&self) -> Result<(), LogError> {
        let unsynced = self.state.lock().unsynced.clone();
        if !unsynced.is_empty() {
            unsynced.iter().try_for_each(|(_, file)| file.sync())?;
            self.dir.sync()?;
            self.state.lock().unsynced.clear();
        }
        Ok(())
    }
}
