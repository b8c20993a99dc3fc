//! Sums over a vhost and over the node.

use foldhash::HashMap;
use leveret_journal::SyncTimes;
use leveret_shard::{Millis, QueueCounts, QueueKind, QueueState, Traffic};
use serde::{Deserialize, Serialize};

use super::Series;
use super::history::Key;
use crate::catalog::{VhostKey, is_hidden};
use crate::{Broker, ChannelStatus, Name, Presence, Shortage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Churn {
    pub connections_opened: u64,
    pub connections_closed: u64,
    pub channels_opened: u64,
    pub channels_closed: u64,
    pub queues_declared: u64,
    pub queues_created: u64,
    pub queues_deleted: u64,
}

/// The numbers whose history is kept. What does not apply to something is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figures {
    pub traffic: Traffic,
    pub ready: u64,
    pub unacknowledged: u64,
    pub delayed: u64,
    /// A connection's bytes, or an exchange's messages.
    pub received: u64,
    pub sent: u64,
    pub churn: Churn,
}

impl From<&QueueState> for Figures {
    fn from(&QueueState { counts, traffic, .. }: &QueueState) -> Self {
        let QueueCounts { ready, unacknowledged, delayed, .. } = counts;
        Self { traffic, ready, unacknowledged, delayed, ..Self::default() }
    }
}

impl Presence {
    pub fn figures(&self) -> Figures {
        Figures { received: self.received_bytes.get(), sent: self.sent_bytes.get(), ..Figures::default() }
    }

    pub fn series(&self) -> Series {
        Series(Key::Connection(self.id))
    }

    pub fn channel_series(&self, channel: &ChannelStatus) -> Series {
        Series(Key::Channel(self.id, channel.serial))
    }
}

#[derive(Clone, Default)]
pub struct Totals {
    /// What clients have done, on their channels.
    pub traffic: Traffic,
    /// What the queues have counted.
    pub queue_traffic: Traffic,
    pub counts: QueueCounts,
    pub oldest: Option<Millis>,
    pub connections: u64,
    pub channels: u64,
    pub unconfirmed: u64,
    pub queues: u64,
    pub exchanges: u64,
    pub received_bytes: u64,
    pub sent_bytes: u64,
    pub churn: Churn,
    pub series: Series,
}

impl Totals {
    pub fn figures(&self) -> Figures {
        let state = QueueState { counts: self.counts, traffic: self.traffic, oldest: None };
        Figures { churn: self.churn, ..Figures::from(&state) }
    }

    fn add_queues(&mut self, state: &QueueState) {
        self.counts += &state.counts;
        self.queue_traffic += &state.traffic;
        self.oldest = self.oldest.into_iter().chain(state.oldest).min();
    }

    pub fn add(&mut self, other: &Self) {
        self.add_queues(&QueueState {
            counts: other.counts,
            traffic: other.queue_traffic,
            oldest: other.oldest,
        });
        self.traffic += &other.traffic;
        self.connections += other.connections;
        self.channels += other.channels;
        self.unconfirmed += other.unconfirmed;
        self.queues += other.queues;
        self.exchanges += other.exchanges;
        self.received_bytes += other.received_bytes;
        self.sent_bytes += other.sent_bytes;
    }
}

pub struct Resources {
    pub disk_free_bytes: u64,
    pub disk_limit_bytes: u64,
    pub is_disk_short: bool,
    pub is_memory_short: bool,
    /// Of the journal of messages.
    pub sync_times: SyncTimes,
}

impl Broker {
    /// For the node, and for each vhost. The node's counters include what is gone.
    pub fn totals(&self) -> (Totals, HashMap<Name, Totals>) {
        let names = self.0.names.read();
        let (mut node, mut vhosts) = (Totals::default(), HashMap::<VhostKey, Totals>::default());
        for (key, vhost) in &names.catalog.vhosts {
            let (queues, exchanges) = (vhost.queue_count as u64, vhost.exchanges.len() as u64);
            vhosts.insert(
                key,
                Totals { queues, exchanges, series: Series(Key::Vhost(key)), ..Totals::default() },
            );
        }
        {
            let shard = &self.0.queues.lock().shard;
            node.queue_traffic = shard.retired_traffic();
            for (_, settings, state) in shard.states() {
                if settings.kind == QueueKind::Delay || !is_hidden(&settings.name) {
                    let key = names.catalog.vhost_keys[settings.vhost.as_bytes()];
                    vhosts.get_mut(&key).expect("each was entered").add_queues(&state);
                }
            }
        }
        let mut register = self.0.register.lock();
        register.forget_vhosts(|key| vhosts.contains_key(&key));
        for (key, traffic) in &register.retired {
            vhosts.get_mut(key).unwrap_or(&mut node).traffic += traffic;
        }
        for session in register.sessions.values() {
            let (totals, listed) =
                (vhosts.get_mut(&session.seat.vhost).unwrap_or(&mut node), session.origin.is_some());
            totals.connections += u64::from(listed);
            totals.received_bytes += session.received_bytes.get();
            totals.sent_bytes += session.sent_bytes.get();
            for channel in session.channels() {
                totals.channels += u64::from(listed);
                totals.unconfirmed += channel.unconfirmed.get();
                totals.traffic += &channel.traffic();
            }
        }
        let Churn { queues_declared, queues_created, queues_deleted, .. } = names.catalog.churn;
        node.churn = Churn { queues_declared, queues_created, queues_deleted, ..register.churn };
        node.received_bytes += register.retired_bytes[0];
        node.sent_bytes += register.retired_bytes[1];
        vhosts.values().for_each(|vhost| node.add(vhost));
        (
            node,
            vhosts
                .into_iter()
                .map(|(key, totals)| (names.catalog.vhosts[key].name.clone(), totals))
                .collect(),
        )
    }

    pub fn resources(&self) -> Resources {
        let pressure = &self.0.pressure;
        Resources {
            disk_free_bytes: pressure.disk_free_bytes.get(),
            disk_limit_bytes: pressure.disk_limit_bytes.get(),
            is_disk_short: pressure.is_short(Shortage::Disk),
            is_memory_short: pressure.is_short(Shortage::Memory),
            sync_times: self.0.shard_journal.sync_times(),
        }
    }

    /// The global parameter's value if it is text, and otherwise the configured name.
    pub fn cluster_name(&self) -> String {
        let set = self.rules(|rules| {
            let (_, value) = rules.global_parameters.get(&b"cluster_name"[..])?.as_table().iter().next()?;
            value.as_str().map(str::to_owned)
        });
        set.unwrap_or_else(|| self.0.defaults.cluster_name.clone())
    }
}
