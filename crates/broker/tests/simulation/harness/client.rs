//! A session with what a front end would put around it. It runs only when it is woken or has asked for
//! something, so a missing wake-up is a stall, and it sees nothing that lies behind a barrier.

use std::collections::{BTreeMap, VecDeque};
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Wake;

use leveret_broker::{Admission, Barrier, Delivery, Message, Peer, Session, Subscribe};
use leveret_fields::{Properties, Table};

use super::letter::{body, id_of};
use super::{Letter, Node};

#[derive(Clone, Debug)]
pub(crate) struct Delivered {
    pub(crate) channel: u16,
    pub(crate) tag: u64,
    pub(crate) queue: String,
    pub(crate) no_ack: bool,
    pub(crate) id: u64,
    pub(crate) redelivered: bool,
    /// The count of earlier attempts, or the offset in a stream.
    pub(crate) note: u64,
    pub(crate) death: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Event {
    Delivered(Delivered),
    Confirmed(u64),
    /// Stands for the reply to the request before `Client::reply`.
    Reply(usize),
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pending: VecDeque<Result<Event, Barrier>>,
    /// Every delivery that has left its queue, whether or not the client may see it yet.
    pub(crate) sent: Vec<Delivered>,
    /// The same for the messages that were refused.
    pub(crate) refused: Vec<u64>,
    /// The channel, the queue and `no_ack`, by consumer tag.
    pub(crate) consumers: BTreeMap<String, (u16, String, bool)>,
    /// Message ids by publish number.
    pub(crate) unanswered: BTreeMap<u64, u64>,
}

impl Output {
    fn push(&mut self, channel: u16, queue: String, no_ack: bool, tag: u64, delivery: &Delivery) {
        let death = delivery.message.headers().get("x-first-death-reason");
        let delivered = Delivered {
            channel,
            tag,
            queue,
            no_ack,
            id: id_of(delivery.message.body()),
            redelivered: delivery.redelivered,
            note: delivery.added_header().map_or(0, |(_, number)| number.cast_unsigned()),
            death: death.and_then(|reason| reason.as_str()).map(str::to_owned),
        };
        self.sent.push(delivered.clone());
        self.pending.push_back(Ok(Event::Delivered(delivered)));
    }
}

impl Peer for Output {
    fn hold(&mut self, barrier: Barrier) {
        self.pending.push_back(Err(barrier));
    }

    fn deliver(&mut self, channel: u16, consumer: &str, tag: u64, delivery: &Delivery) {
        let (_, queue, no_ack) = self.consumers[consumer].clone();
        self.push(channel, queue, no_ack, tag, delivery);
    }

    fn cancelled(&mut self, _: u16, consumer: &str) {
        self.consumers.remove(consumer).expect("a consumer is cancelled once");
    }

    fn unroutable(&mut self, _: u16, _: &Message) {
        unreachable!("no publish is mandatory");
    }

    fn refused(&mut self, _: u16, number: u64) {
        let id = self.unanswered.remove(&number).expect("a publish is answered once");
        self.refused.push(id);
    }

    fn confirmed(&mut self, _: u16, last: u64, count: u64) {
        assert!(self.unanswered.contains_key(&last), "a publish is answered once");
        let ids = (last + 1 - count..=last).filter_map(|number| self.unanswered.remove(&number));
        self.pending.extend(ids.map(|id| Ok(Event::Confirmed(id))));
    }
}

pub(crate) struct Client {
    pub(crate) session: Session,
    pub(crate) output: Output,
    woken: Arc<Flag>,
    published: u64,
    subscribed: u64,
}

impl Client {
    /// The channel that is open from the start, and the only one in confirm mode.
    pub(crate) const CHANNEL: u16 = 1;

    pub(crate) fn connect(node: &Node) -> Self {
        let woken = Arc::new(Flag::default());
        let user = node.broker.identify("simulation", b"guest", Ipv4Addr::LOCALHOST.into()).unwrap();
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let origin = leveret_broker::Origin::new("simulation", address, address);
        let session = node.broker.open_session(&user, "/", origin, woken.clone().into()).unwrap();
        let mut client = Self { session, output: Output::default(), woken, published: 0, subscribed: 0 };
        client.open_first_channel();
        client
    }

    pub(crate) fn open_first_channel(&mut self) {
        self.session.open_channel(Self::CHANNEL).unwrap();
        self.session.select_confirms(Self::CHANNEL).unwrap();
        self.published = 0;
    }

    pub(crate) fn is_woken(&self) -> bool {
        self.woken.0.load(Relaxed)
    }

    pub(crate) fn exchange(&mut self) {
        self.woken.0.store(false, Relaxed);
        self.session.exchange(true, &mut self.output);
    }

    pub(crate) fn reply(&mut self, number: usize) {
        self.output.pending.push_back(Ok(Event::Reply(number)));
    }

    /// What reaches the client now.
    pub(crate) fn see(&mut self) -> Vec<Event> {
        let has_passed = |item: &mut Result<Event, Barrier>| {
            item.as_ref().err().is_none_or(|&barrier| self.session.has_passed(barrier))
        };
        std::iter::from_fn(|| self.output.pending.pop_front_if(has_passed)).flatten().collect()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        !self.output.pending.is_empty() || !self.output.unanswered.is_empty()
    }

    /// Returns false if a shortage blocks it.
    pub(crate) fn publish(&mut self, channel: u16, letter: &Letter) -> bool {
        let (body, ttl) = (body(letter.id, letter.padding), letter.ttl.map(|millis| millis.to_string()));
        let properties = Properties {
            delivery_mode: letter.persistent.then_some(2),
            priority: Some(letter.priority),
            expiration: ttl.as_ref().map(String::as_bytes),
            headers: Some(letter.headers.as_table()),
            ..Properties::default()
        };
        let mut encoded = Vec::new();
        properties.encode(&mut encoded);
        let address = (letter.exchange.as_bytes(), letter.routing_key.as_bytes());
        let admission =
            self.session.admit(channel, address, (&properties, &encoded), body.len() as u64, false);
        let Admission::Open(mut publication) = admission.unwrap() else { return false };
        publication.draft.extend(&body);
        self.session.publish(channel, publication, false).unwrap();
        if channel == Self::CHANNEL {
            self.published += 1;
            self.output.unanswered.insert(self.published, letter.id);
        }
        true
    }

    pub(crate) fn consume(&mut self, channel: u16, queue: &str, no_ack: bool, arguments: Table<'_>) {
        self.subscribed += 1;
        let tag = self.subscribed.to_string();
        self.session
            .consume(channel, Subscribe { queue, tag: &tag, no_ack, exclusive: false, arguments })
            .unwrap();
        self.output.consumers.insert(tag, (channel, queue.to_owned(), no_ack));
    }

    pub(crate) fn cancel(&mut self, tag: &str) {
        self.session.cancel(self.output.consumers[tag].0, tag, &mut self.output);
        self.output.consumers.remove(tag);
    }

    pub(crate) fn close_channel(&mut self, channel: u16) {
        self.session.close_channels(&[channel], &mut self.output);
        self.output.consumers.retain(|_, (own, ..)| *own != channel);
    }

    pub(crate) fn get(&mut self, channel: u16, queue: &str, no_ack: bool) {
        if let Some(fetched) = self.session.get(channel, queue, no_ack, &mut self.output).unwrap() {
            self.output.push(channel, queue.to_owned(), no_ack, fetched.tag, &fetched.delivery);
        }
    }
}
