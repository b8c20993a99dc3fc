//! openraft's view of the log. Entries stay in memory until they are applied; after that they belong to the
//! snapshot, which is the checkpoint together with the segments that follow it.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use leveret_log::Stamp;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{EntryPayload, LogState, RaftLogReader, Vote};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Types, log_id, stamp};
use crate::saved::{RaftState, SavedMembership, SavedVote};
use crate::writer::{Inbox, Job};

struct Tail {
    state: RaftState,
    entries: VecDeque<EntryOf<Types>>,
    last: Option<LogIdOf<Types>>,
    purged: Option<LogIdOf<Types>>,
}

impl Tail {
    fn push(&mut self, entry: EntryOf<Types>) -> Job {
        let stamp = stamp(&entry.log_id);
        if let EntryPayload::Membership(members) = &entry.payload {
            let (voters, nodes) =
                (members.get_joint_config().clone(), members.nodes().map(|(id, _)| *id).collect());
            self.state.membership = Some(SavedMembership { stamp, voters, nodes });
        }
        let job = if let EntryPayload::Normal(batch) = &entry.payload {
            Job::Append(stamp, batch.clone())
        } else {
            self.state.last_entry = Some(stamp);
            Job::SaveRaft(self.state.clone())
        };
        self.last = Some(entry.log_id);
        self.entries.push_back(entry);
        job
    }
}

#[derive(Clone)]
pub(super) struct LogStore {
    tail: Arc<Mutex<Tail>>,
    inbox: Arc<Inbox>,
}

impl LogStore {
    pub(super) fn new(state: RaftState, recovered: Option<Stamp>, inbox: Arc<Inbox>) -> Self {
        let last = recovered.map(log_id);
        Self {
            tail: Arc::new(Mutex::new(Tail { state, entries: VecDeque::new(), last, purged: last })),
            inbox,
        }
    }

    pub(super) fn release(&self, applied_index: u64) {
        let entries = &mut self.tail.lock().entries;
        while entries.pop_front_if(|entry| entry.log_id.index <= applied_index).is_some() {}
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        Ok(self
            .tail
            .lock()
            .entries
            .iter()
            .filter(|entry| range.contains(&entry.log_id.index))
            .cloned()
            .collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        let vote = self.tail.lock().state.vote;
        Ok(vote.map(|vote| Vote { committed: vote.committed, ..Vote::new(vote.term, vote.leader) }))
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let tail = self.tail.lock();
        Ok(LogState { last_purged_log_id: tail.purged, last_log_id: tail.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        let (done, saved) = oneshot::channel();
        let state = {
            let state = &mut self.tail.lock().state;
            let (term, leader) = (vote.leader_id.term, vote.leader_id.node_id);
            state.vote = Some(SavedVote { term, leader, committed: vote.committed });
            state.clone()
        };
        self.inbox.send([Job::SaveRaft(state), Job::Notify(Box::new(move || _ = done.send(())))]);
        saved.await.map_err(|_| io::Error::other("the disk writer has stopped"))
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        let mut tail = self.tail.lock();
        let notify = Job::Notify(Box::new(move || flushed.io_completed(Ok(()))));
        self.inbox.send(entries.into_iter().map(|entry| tail.push(entry)).chain([notify]));
        Ok(())
    }

    async fn truncate_after(&mut self, _: Option<LogIdOf<Types>>) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only another leader can overwrite entries"))
    }

    /// Moves a marker. Segments hold message bodies, and go only when no checkpoint refers to them.
    async fn purge(&mut self, up_to: LogIdOf<Types>) -> io::Result<()> {
        self.tail.lock().purged = Some(up_to);
        Ok(())
    }
}
