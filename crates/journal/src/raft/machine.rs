//! openraft's view of the state machine. The leader applied each fact when it recorded it, so applying an
//! entry here only releases what was waiting for the commit.

use std::io;

use futures_util::{Stream, StreamExt};
use leveret_log::Position;
use openraft::storage::{EntryResponder, RaftStateMachine, Snapshot, SnapshotMeta};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use tokio::sync::watch;

use super::log_store::LogStore;
use super::{Applied, Types, log_id, stamp};

pub(super) struct Machine {
    log: LogStore,
    membership: StoredMembershipOf<Types>,
    progress: watch::Sender<Applied>,
    on_commit: Box<dyn Fn(Position) + Send + Sync>,
}

impl Machine {
    pub(super) fn new(
        log: LogStore,
        membership: StoredMembershipOf<Types>,
        progress: watch::Sender<Applied>,
        on_commit: Box<dyn Fn(Position) + Send + Sync>,
    ) -> Self {
        Self { log, membership, progress, on_commit }
    }

    fn files(&self) -> Files {
        let last_log_id = self.progress.borrow().stamp.map(log_id);
        Files(SnapshotMeta { last_log_id, last_membership: self.membership.clone() })
    }
}

/// The group's files as they stand are a snapshot of everything applied, so there is nothing to build.
pub(super) struct Files(SnapshotMetaOf<Types>);

impl RaftSnapshotBuilder<Types> for Files {
    type SnapshotData = ();

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, ()>> {
        Ok(Snapshot { meta: self.0.clone(), snapshot: () })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = ();
    type SnapshotBuilder = Files;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let Files(meta) = self.files();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut applied = *self.progress.borrow();
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            applied.stamp = Some(stamp(&entry.log_id));
            match entry.payload {
                EntryPayload::Normal(batch) => applied.position = batch.end(),
                EntryPayload::Membership(members) => {
                    self.membership = StoredMembership::new(Some(entry.log_id), members)
                }
                EntryPayload::Blank => {}
            }
            if let Some(responder) = responder {
                responder.send(());
            }
        }
        self.progress.send_replace(applied);
        (self.on_commit)(applied.position);
        self.log.release(applied.stamp.map_or(0, |stamp| stamp.index));
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Files {
        self.files()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, (): ()) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only another leader can send a snapshot"))
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, ()>>> {
        self.files().build_snapshot().await.map(Some)
    }
}
