//! What a session shows of itself to others.
//!
//! Only the session writes its counters, so counting is a plain store, and whoever reads sees current values.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use foldhash::HashMap;
use leveret_fields::TableBuf;
use leveret_shard::{ConsumerSlot, LinkId, Millis, QueueId, Tally, Traffic};
use parking_lot::Mutex;

use crate::Name;
use crate::access::Seat;
use crate::catalog::SessionId;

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
    pub(crate) traffic: [Gauge; Tally::COUNT],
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
    pub(crate) channels: Mutex<Vec<Arc<ChannelStatus>>>,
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
