//! Takes the journal up again after a stop. It trims a torn, unsynced end and nothing else.

use super::header::{FILE_HEADER_BYTES, file_header};
use super::scan::{Ending, Found, Record, scan};
use crate::disk::Dir;
use crate::{LogError, Position};

/// Gives `replay` each record after `checkpoint`, makes them all durable, and returns where they end.
pub fn recover(
    dir: &Dir,
    salt: u64,
    checkpoint: Position,
    mut replay: impl FnMut(Record) -> Result<(), LogError>,
) -> Result<Position, LogError> {
    let (end, ending) = scan(dir, salt, checkpoint, |found| match found {
        Found::Record(record) => replay(record),
        Found::Gap(damage, _) | Found::Missing(damage) => Err(damage.into_error()),
    })?;
    if let Some(ending) = ending {
        keep_torn_bytes(dir, &ending);
        seal(dir, &ending)?;
    }
    dir.sync()?;
    Ok(end)
}

fn keep_torn_bytes(dir: &Dir, &Ending { ref tail, offset, torn_end, .. }: &Ending) {
    let Some(end) = torn_end else { return };
    let torn = &tail.rest(offset)[..tail.rest(offset).len().min((end - offset) as usize)];
    let name = format!("{}.torn-{offset}", tail.from.file().name());
    let copy = dir.open_or_create(&name).and_then(|file| file.write(torn, 0));
    let path = dir.path().join(name);
    match copy {
        Ok(()) => {
            tracing::warn!(copy = %path.display(), "trimmed the journal's last write, which was incomplete")
        }
        Err(error) => {
            tracing::warn!(%error, "trimmed the journal's last write, which was incomplete; no copy was kept")
        }
    }
}

/// Makes the newest segment durable up to `end`, with no record beyond.
fn seal(dir: &Dir, &Ending { ref tail, synced, offset: end, torn_end }: &Ending) -> Result<(), LogError> {
    if end == FILE_HEADER_BYTES {
        return dir.remove(&tail.from.file().name());
    }
    if torn_end.is_some() {
        tail.file.truncate(end.into())?;
    }
    // After a failed sync the page cache shows bytes that the disk lacks, and calls them clean. Only writing
    // them again makes the next sync mean something.
    if synced == FILE_HEADER_BYTES {
        tail.file.write(&file_header(tail.from.file()), 0)?;
    }
    tail.file.write(&tail.rest(synced)[..(end - synced) as usize], synced.into())?;
    tail.file.sync()
}
