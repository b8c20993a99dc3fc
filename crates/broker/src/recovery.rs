//! Rebuilds the catalog and the shard from a data directory.

use std::collections::BTreeMap;
use std::sync::Arc;

use leveret_journal::{Journal, Opened, Recovery, Submitter, Writer};
use leveret_log::disk::Dir;
use leveret_log::{Collector, Damage, LogError, Reserve, Staging, Store};
use leveret_shard::{Millis, Restored, Shard};

use crate::Options;
use crate::catalog::Catalog;
use crate::core::Names;
use crate::keeper::Files;

pub(crate) const CATALOG_DIR: &str = "catalog";
pub(crate) const SHARD_DIR: &str = "shard-0";
pub(crate) const UNKNOWN_QUEUE: &str = "it does not know a queue that the shard holds";

/// Each pair is the catalog's, then the shard's.
pub(crate) struct Recovered {
    pub(crate) names: Names,
    pub(crate) shard: Shard,
    pub(crate) journals: [Journal; 2],
    pub(crate) submitters: [Submitter; 2],
    pub(crate) writers: [Writer; 2],
    pub(crate) files: Files,
}

pub(crate) fn recover(dir: Dir, options: &Options, now: Millis) -> Result<Recovered, LogError> {
    Staging::refuse_incomplete(&dir)?;
    let reserve = Arc::new(Reserve::new(dir.clone(), 2 * u64::from(options.file_bytes))?);
    let catalog_dir = dir.subdir(CATALOG_DIR)?;
    // Both are made before either has a file.
    if !dir.list()?.iter().any(|name| name == SHARD_DIR) && !catalog_dir.list()?.is_empty() {
        return Err(dir.damaged(SHARD_DIR, 0, Damage::MISSING));
    }
    let shard_dir = dir.subdir(SHARD_DIR)?;
    let (catalog, unsaved_bytes, names) =
        recover_catalog(&catalog_dir, options.file_bytes / 16, reserve.clone())?;

    let mut recovery = Recovery::begin(shard_dir.clone())?;
    let restored = recovery.restore(Restored::decode)?;
    let store = Arc::new(Store::open(shard_dir, options.file_bytes, restored.last_pack)?);
    let mut shard = Shard::restore(restored, store.clone(), options.limits);
    let queues = recovery.replay(options.file_bytes, reserve.clone(), |record| shard.replay(record))?;
    shard.lead(queues.batch);
    shard.begin(now);
    reconcile(&mut shard, &catalog, &catalog_dir)?;

    let catalog_store = Arc::new(Store::open(catalog_dir, options.file_bytes / 16, 0)?);
    let collector = Collector::new(store.clone(), queues.holds);
    let catalog_collector = Collector::new(catalog_store.clone(), names.holds);
    Ok(Recovered {
        names: Names { catalog, batch: names.batch, unsaved_bytes },
        shard,
        submitters: [names.submitter, queues.submitter.follow(&names.journal)],
        journals: [names.journal, queues.journal],
        writers: [names.writer, queues.writer],
        files: Files { dir, store, reserve, collector, catalog_store, catalog_collector },
    })
}

pub(crate) fn decode_catalog(checkpoint: &[u8]) -> Option<Catalog> {
    let mut catalog = Catalog::default();
    catalog.replay(checkpoint).map(|()| catalog)
}

fn recover_catalog(
    dir: &Dir,
    file_bytes: u32,
    reserve: Arc<Reserve>,
) -> Result<(Catalog, usize, Opened), LogError> {
    let mut recovery = Recovery::begin(dir.clone())?;
    let mut catalog = recovery.restore(decode_catalog)?;
    let mut replayed_bytes = 0;
    let opened = recovery.replay(file_bytes, reserve, |record| {
        replayed_bytes += record.payload.len();
        catalog
            .replay(&record.payload)
            .ok_or_else(|| dir.damaged_at(record.place, "a batch cannot be applied"))
    })?;
    catalog.apply_policies();
    catalog.touched.clear();
    catalog.churn = Default::default();
    Ok((catalog, replayed_bytes, opened))
}

/// Gives the shard's queues their settings, and drops those that the catalog has deleted.
fn reconcile(shard: &mut Shard, catalog: &Catalog, catalog_dir: &Dir) -> Result<(), LogError> {
    let wanted: BTreeMap<_, _> = catalog.all_queues().collect();
    for id in shard.queue_ids().into_iter().filter(|id| !wanted.contains_key(id)) {
        // The shard is never ahead of the catalog, so the catalog has lost something. Nothing is deleted for that.
        if id.number() >= catalog.next_queue_id(true).number() {
            return Err(catalog_dir.damaged("", 0, UNKNOWN_QUEUE));
        }
        shard.delete_queue(id);
    }
    // In the order of their ids, so that the same files always give the same broker.
    wanted.into_iter().for_each(|(id, settings)| shard.open_queue(id, settings));
    Ok(())
}
