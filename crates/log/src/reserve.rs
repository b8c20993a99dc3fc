//! A file that holds disk space back, so that acknowledgements, checkpoints and compaction can finish, and the
//! broker can start, even when something else has filled the disk.

use parking_lot::Mutex;

use crate::LogError;
use crate::disk::Dir;

const NAME: &str = "reserve";
/// It is given up in slices, so that whatever filled the disk cannot take all of it at once.
const SLICES: u64 = 64;

pub struct Reserve {
    dir: Dir,
    full_bytes: u64,
    changing: Mutex<()>,
}

impl Reserve {
    /// Touches no file: `replenish` creates it. A small disk gives at most an eighth of itself.
    pub fn new(dir: Dir, bytes: u64) -> Result<Self, LogError> {
        let full_bytes = bytes.min(dir.space()?.total_bytes / 8);
        Ok(Self { dir, full_bytes, changing: Mutex::new(()) })
    }

    /// Grows the file to its full size if that leaves `keep_free_bytes`, and says whether it has that size.
    pub fn replenish(&self, keep_free_bytes: u64) -> Result<bool, LogError> {
        let _changing = self.changing.lock();
        let file = self.dir.open_or_create(NAME)?;
        let missing = self.full_bytes.saturating_sub(file.size()?);
        if missing > 0 {
            if self.dir.space()?.free_bytes < missing + keep_free_bytes {
                return Ok(false);
            }
            file.allocate(self.full_bytes)?;
        }
        Ok(true)
    }

    /// Runs `write`, and again with one more slice given up for as long as it finds the disk full.
    pub fn spend_on<T>(&self, mut write: impl FnMut() -> Result<T, LogError>) -> Result<T, LogError> {
        loop {
            match write() {
                Err(error) if error.is_disk_full() && self.give_up_slice().unwrap_or(false) => {}
                result => return result,
            }
        }
    }

    fn give_up_slice(&self) -> Result<bool, LogError> {
        let _changing = self.changing.lock();
        let file = self.dir.open(NAME)?;
        let size = file.size()?;
        file.truncate(size.saturating_sub((self.full_bytes / SLICES).max(4096)))?;
        Ok(size > 0)
    }
}
