//! Fills an empty directory so that it counts as data only once it is whole.
//!
//! The directory may be a mount point, which cannot be renamed into place. So a marker file comes first and goes last.

use crate::LogError;
use crate::disk::Dir;

const MARKER: &str = "incomplete";
/// A new ext4 volume has this.
const LOST_AND_FOUND: &str = "lost+found";

/// Removes what it wrote if it is dropped before `finish`.
pub struct Staging {
    dir: Dir,
    subdirs: Vec<Dir>,
    is_finished: bool,
}

impl Staging {
    pub fn begin(dir: Dir) -> Result<Self, LogError> {
        Self::refuse_incomplete(&dir)?;
        if dir.list()?.iter().any(|name| name != LOST_AND_FOUND) {
            return Err(LogError::Occupied { path: dir.path().to_owned() });
        }
        dir.open_or_create(MARKER)?;
        let staging = Self { dir, subdirs: Vec::new(), is_finished: false };
        staging.dir.sync()?;
        Ok(staging)
    }

    pub fn refuse_incomplete(dir: &Dir) -> Result<(), LogError> {
        match dir.open_if_present(MARKER)? {
            Some(_) => Err(LogError::Incomplete { path: dir.path().to_owned() }),
            None => Ok(()),
        }
    }

    pub fn subdir(&mut self, name: &str) -> Result<Dir, LogError> {
        let subdir = self.dir.subdir(name)?;
        self.subdirs.push(subdir.clone());
        Ok(subdir)
    }

    /// The caller has synced the files' bytes.
    pub fn finish(mut self) -> Result<(), LogError> {
        self.subdirs.iter().try_for_each(Dir::sync)?;
        self.dir.remove(MARKER)?;
        // With the marker gone, a clean-up that stopped halfway would leave a part that looks whole.
        self.is_finished = true;
        self.dir.sync()
    }

    fn undo(&mut self) -> Result<(), LogError> {
        for subdir in self.subdirs.drain(..) {
            subdir.remove_all()?;
        }
        self.dir.sync()?;
        self.dir.remove(MARKER)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_finished {
            // If this fails too, the marker stays and says so.
            let _ = self.undo();
        }
    }
}
