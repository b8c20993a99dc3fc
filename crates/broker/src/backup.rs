//! Copies a running broker into an archive, and an archive into a new data directory.
//!
//! A backup is the files that a crash would have left at one moment, so a restored broker starts as after any crash.

use std::io::Read;

use leveret_journal::is_group_file;
pub use leveret_log::archive::Writer as Backup;
use leveret_log::archive::{ArchiveError, Reader};
use leveret_log::disk::Dir;
use leveret_log::{LogError, Staging};

use crate::Broker;
use crate::recovery::{CATALOG_DIR, SHARD_DIR};

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("too many backups are running")]
    Busy,
    #[error(transparent)]
    Disk(#[from] LogError),
}

impl Broker {
    /// Has all that is committed now. This call and each read wait for the disk.
    pub fn backup(&self) -> Result<Backup, BackupError> {
        let (catalog_journal, shard_journal) = (&self.0.catalog_journal, &self.0.shard_journal);
        let catalog = catalog_journal.freeze()?.ok_or(BackupError::Busy)?;
        let shard = shard_journal.freeze()?.ok_or(BackupError::Busy)?;
        // The shard is cut first, so that it is not ahead of the catalog. The lock keeps a deletion that relies on
        // later facts of the shard from coming between the two.
        let names = self.0.names.read();
        let (shard_end, catalog_end) = (shard_journal.committed(), catalog_journal.committed());
        drop(names);
        Ok(Backup::new(vec![catalog.cut(CATALOG_DIR, catalog_end)?, shard.cut(SHARD_DIR, shard_end)?])?)
    }
}

/// Reads an archive to its end, and fails unless it is whole.
pub fn verify_backup(archive: impl Read) -> Result<(), ArchiveError> {
    let mut reader = Reader::new(archive)?;
    while let Some(member) = reader.next_member()? {
        reader.content(member, |_, _| Ok(()))?;
    }
    Ok(())
}

/// Fills `dir`, which must be empty and which the caller must have to itself.
pub fn restore(archive: impl Read, dir: Dir) -> Result<(), ArchiveError> {
    let mut staging = Staging::begin(dir)?;
    let mut reader = Reader::new(archive)?;
    let groups = [(CATALOG_DIR, staging.subdir(CATALOG_DIR)?), (SHARD_DIR, staging.subdir(SHARD_DIR)?)];
    while let Some(member) = reader.next_member()? {
        let stranger = || ArchiveError::Stranger(member.name.clone());
        let (group, name) = member.name.split_once('/').ok_or_else(stranger)?;
        let (_, dir) = groups.iter().find(|(known, _)| *known == group).ok_or_else(stranger)?;
        if !is_group_file(name) || dir.open_if_present(name)?.is_some() {
            return Err(stranger());
        }
        let file = dir.open_or_create(name)?;
        reader.content(member, |bytes, offset| file.write(bytes, offset))?;
        file.sync()?;
    }
    Ok(staging.finish()?)
}
