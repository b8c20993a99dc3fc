//! What a session shows of itself to others, and the register of all sessions.
//!
//! Only the session writes its counters, so counting is a plain store, and whoever reads sees current values.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use foldhash::HashMap;
use leveret_fields::TableBuf;
use leveret_shard::{ConsumerSlot, LinkId, Millis, QueueId, Tally, Traffic};
use parking_lot::Mutex;

use crate::access::Seat;
use crate::catalog::{SessionId, VhostKey};
use crate::rules::reached;
use crate::{Churn, Error, Name, Rules};

/// What a front end knows of a client's connection.
pub struct Origin {
    pub protocol: &'static str,
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub mechanism: &'static str,
    pub client_properties: TableBuf,
    pub heartbeat_seconds: u16,
    pub frame_max: u32,
    pub channel_max: u16,
    /// By the names that RabbitMQ reports them under. Empty without TLS.
    pub tls: Vec<(&'static str, String)>,
}

impl Origin {
    pub fn new(protocol: &'static str, peer: SocketAddr, local: SocketAddr) -> Self {
        let (mechanism, client_properties, heartbeat_seconds, frame_max, channel_max, tls) =
            Default::default();
        Self {
            protocol,
            peer,
            local,
            mechanism,
            client_properties,
            heartbeat_seconds,
            frame_max,
            channel_max,
            tls,
        }
    }

    pub fn name(&self) -> String {
        format!("{} -> {}", self.peer, self.local)
    }
}

/// A number with a single writer.
#[derive(Default)]
pub struct Gauge(AtomicU64);

impl Gauge {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub fn add(&self, amount: u64) {
        self.set(self.get() + amount);
    }
}

pub struct ConsumerStatus {
    pub tag: Name,
    pub queue: Name,
    pub no_ack: bool,
    pub exclusive: bool,
    pub prefetch: u32,
    pub arguments: TableBuf,
    /// Zero for none.
    pub timeout_millis: Gauge,
    pub(crate) queue_id: QueueId,
    pub(crate) slot: ConsumerSlot,
}

#[derive(Default)]
pub struct ChannelStatus {
    pub number: u16,
    /// Tells it from earlier channels with its number.
    pub(crate) serial: u64,
    pub unacknowledged: Gauge,
    pub unconfirmed: Gauge,
    pub prefetch: Gauge,
    pub shared_prefetch: Gauge,
    pub confirming: AtomicBool,
    pub transactional: AtomicBool,
    /// What a tap is sent is no traffic.
    pub(crate) is_tap: AtomicBool,
    pub(crate) consumers: Mutex<HashMap<Name, Arc<ConsumerStatus>>>,
    traffic: [Gauge; Tally::COUNT],
}

impl ChannelStatus {
    #[inline(always)]
    pub(crate) fn count(&self, tally: Tally, amount: u64) {
        self.traffic[tally as usize].add(amount);
    }

    pub fn traffic(&self) -> Traffic {
        if self.is_tap.load(Relaxed) {
            return Traffic::default();
        }
        Traffic(self.traffic.each_ref().map(Gauge::get))
    }

    pub fn consumers(&self) -> Vec<Arc<ConsumerStatus>> {
        let mut consumers: Vec<_> = self.consumers.lock().values().cloned().collect();
        consumers.sort_unstable_by_key(|consumer| consumer.slot);
        consumers
    }

    pub fn consumer_count(&self) -> usize {
        self.consumers.lock().len()
    }
}

pub struct Presence {
    pub(crate) id: SessionId,
    pub(crate) seat: Seat,
    pub(crate) link: LinkId,
    pub(crate) waker: Waker,
    /// `None` for a session that serves one request of the HTTP API.
    pub(crate) origin: Option<Origin>,
    pub since: Millis,
    pub received_bytes: Gauge,
    pub sent_bytes: Gauge,
    pub blocked: AtomicBool,
    dismissal: OnceLock<String>,
    /// In order of number.
    channels: Mutex<Vec<Arc<ChannelStatus>>>,
}

impl Presence {
    pub(crate) fn new(
        id: SessionId,
        seat: Seat,
        (link, waker): (LinkId, Waker),
        origin: Option<Origin>,
        since: Millis,
    ) -> Self {
        let (received_bytes, sent_bytes, blocked, dismissal, channels) = Default::default();
        Self {
            id,
            seat,
            link,
            waker,
            origin,
            since,
            received_bytes,
            sent_bytes,
            blocked,
            dismissal,
            channels,
        }
    }

    pub fn user(&self) -> &Name {
        &self.seat.user
    }

    pub fn vhost(&self) -> &Name {
        &self.seat.vhost_name
    }

    /// Only sessions that have one are shown outside the broker.
    pub fn origin(&self) -> &Origin {
        self.origin.as_ref().expect("it is a client's connection")
    }

    pub fn channels(&self) -> Vec<Arc<ChannelStatus>> {
        self.channels.lock().clone()
    }

    pub(crate) fn is_tap(&self) -> bool {
        self.channels.lock().iter().any(|channel| channel.is_tap.load(Relaxed))
    }

    /// Tells the front end to close the connection.
    pub fn dismiss(&self, reason: String) {
        self.dismissal.get_or_init(|| reason);
        self.waker.wake_by_ref();
    }

    #[inline]
    pub fn dismissal(&self) -> Option<&str> {
        self.dismissal.get().map(|reason| &**reason)
    }
}

/// What a user or a vhost has open.
#[derive(Default)]
struct Use {
    connections: usize,
    channels: usize,
}

#[derive(Default)]
pub(crate) struct Register {
    pub(crate) sessions: BTreeMap<SessionId, Arc<Presence>>,
    by_user: HashMap<Name, Use>,
    by_vhost: HashMap<VhostKey, usize>,
    /// What closed channels have counted.
    pub(crate) retired: HashMap<VhostKey, Traffic>,
    /// What closed connections have received and sent.
    pub(crate) retired_bytes: [u64; 2],
    pub(crate) churn: Churn,
}

impl Register {
    pub(crate) fn enter(&mut self, presence: &Arc<Presence>, rules: &Rules) -> Result<(), Error> {
        let Seat { user, vhost, vhost_name } = &presence.seat;
        if presence.origin.is_some() {
            let refused = |whose: &str, limit| {
                Err(Error::NotAllowed(format!(
                    "access to vhost '{vhost_name}' refused for user '{user}': {whose}connection limit ({limit}) is reached"
                )))
            };
            let in_vhost = self.by_vhost.get(vhost).copied().unwrap_or(0);
            if let Some(limit) = reached(&rules.vhosts[vhost_name].quotas, "max-connections", in_vhost) {
                return refused("", limit);
            }
            let of_user = self.by_user.get(user).map_or(0, |used| used.connections);
            if let Some(limit) = reached(&rules.users[user].quotas, "max-connections", of_user) {
                return refused("user ", limit);
            }
            *self.by_vhost.entry(*vhost).or_default() += 1;
            self.by_user.entry(user.clone()).or_default().connections += 1;
            self.churn.connections_opened += 1;
        }
        self.sessions.insert(presence.id, presence.clone());
        Ok(())
    }

    /// Moves what the vhosts that are not `alive` have counted under the null key.
    pub(crate) fn forget_vhosts(&mut self, alive: impl Fn(VhostKey) -> bool) {
        let mut orphaned = Traffic::default();
        self.retired.extract_if(|&key, _| !alive(key)).for_each(|(_, traffic)| orphaned += &traffic);
        self.retired.insert(VhostKey::default(), orphaned);
    }

    /// Its channels must be closed.
    pub(crate) fn leave(&mut self, presence: &Presence) {
        self.sessions.remove(&presence.id);
        if presence.origin.is_some() {
            let Seat { user, vhost, .. } = &presence.seat;
            self.churn.connections_closed += 1;
            self.retired_bytes[0] += presence.received_bytes.get();
            self.retired_bytes[1] += presence.sent_bytes.get();
            self.by_user.get_mut(user).expect("it entered").connections -= 1;
            *self.by_vhost.get_mut(vhost).expect("it entered") -= 1;
            if self.by_user[user].connections == 0 {
                self.by_user.remove(user);
            }
            if self.by_vhost[vhost] == 0 {
                self.by_vhost.remove(vhost);
            }
        }
    }

    pub(crate) fn open_channel(
        &mut self,
        presence: &Presence,
        number: u16,
        rules: &Rules,
    ) -> Result<Arc<ChannelStatus>, Error> {
        let user = &presence.seat.user;
        if let Some(used) = self.by_user.get_mut(user).filter(|_| presence.origin.is_some()) {
            let quotas = rules.users.get(user).map(|user| &user.quotas);
            if let Some(limit) = quotas.and_then(|quotas| reached(quotas, "max-channels", used.channels)) {
                return Err(Error::NotAllowed(format!(
                    "number of channels opened for user '{user}' has reached the maximum allowed user limit of ({limit})"
                )));
            }
            used.channels += 1;
            self.churn.channels_opened += 1;
        }
        let status =
            Arc::new(ChannelStatus { number, serial: self.churn.channels_opened, ..Default::default() });
        let mut channels = presence.channels.lock();
        let index = channels.partition_point(|other| other.number < number);
        channels.insert(index, status.clone());
        Ok(status)
    }

    pub(crate) fn close_channel(&mut self, presence: &Presence, status: &ChannelStatus) {
        let mut channels = presence.channels.lock();
        let index = channels.partition_point(|other| other.number < status.number);
        channels.remove(index);
        *self.retired.entry(presence.seat.vhost).or_default() += &status.traffic();
        if let Some(used) = self.by_user.get_mut(&presence.seat.user).filter(|_| presence.origin.is_some()) {
            used.channels -= 1;
            self.churn.channels_closed += 1;
        }
    }
}
