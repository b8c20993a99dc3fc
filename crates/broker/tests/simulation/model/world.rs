//! One seed's story: several runs of a broker that each end in a crash or a stop, and then a drain.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use leveret_broker::{Outcome, QueueCounts};
use leveret_fields::TableBuf;

use super::Family;
use super::oracle::{CopyId, Oracle, Promise};
use super::stream::{STREAM, Stream};
use crate::harness::{Client, Event, Machine, Node, text};

const RUNS: u64 = 8;
pub(super) const ROOMY_BYTES: u64 = 1 << 40;

/// How often each thing of interest happened, so that a test can insist that it did.
#[derive(Debug, Default)]
pub(crate) struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub(crate) fn add(&mut self, what: &str, count: u64) {
        *self.0.entry(what.to_owned()).or_default() += count;
    }

    pub(crate) fn expect(&self, minimums: &[(&str, u64)]) {
        for (what, minimum) in minimums {
            assert!(self.0.get(*what) >= Some(minimum), "fewer than {minimum} of {what:?} in {self:#?}");
        }
    }
}

/// What lasts from one run of the broker to the next.
pub(crate) struct World<'a> {
    pub(super) random: Rng,
    pub(super) machine: Machine,
    pub(super) oracle: Oracle,
    pub(super) stream: Option<Stream>,
    pub(super) next_id: u64,
    pub(super) tally: &'a mut Tally,
    trace: DefaultHasher,
}

/// One run of the broker. A single client takes all deliveries, so that their order is known.
pub(super) struct Run<'a, 'b> {
    pub(super) world: &'a mut World<'b>,
    pub(super) publisher: Client,
    pub(super) consumer: Client,
    pub(super) node: Node,
    /// The consumer's channels. A number is never used again, and every fourth is transactional.
    pub(super) channels: Vec<u16>,
    /// The deliveries that the consumer has seen and not settled.
    pub(super) unsettled: BTreeSet<(u16, u64)>,
    /// What the consumer has removed since it last closed a channel.
    pub(super) acknowledged: Vec<CopyId>,
    pub(super) promises: Vec<Option<Promise>>,
}

impl<'b> World<'b> {
    pub(crate) fn new(seed: u64, families: Vec<Family>, tally: &'b mut Tally) -> Self {
        let mut random = Rng::with_seed(seed);
        let stream = families[0].dead_letters.then(|| Stream::new(&mut random));
        let (machine, oracle) = (Machine::new(random.u64(..)), Oracle::new(families));
        Self { random, machine, oracle, stream, next_id: 0, tally, trace: DefaultHasher::new() }
    }

    /// Returns a digest of all that the clients saw.
    pub(crate) fn play(mut self) -> u64 {
        let mut node = self.machine.start();
        for _ in 0..RUNS {
            let mut run = Run::new(&mut self, node);
            run.act_at_random();
            if run.world.random.u8(..8) == 0 {
                run.stop();
            } else {
                run.crash();
            }
            let crashes;
            (node, crashes) = self.machine.recover(&mut self.random);
            self.tally.add("crash", crashes);
            self.tally.add("crash in recovery", crashes);
            self.tally.add("start from a checkpoint", self.machine.shard_files("checkpoint").len() as u64);
        }
        let mut run = Run::new(&mut self, node);
        if run.world.random.bool() {
            run.act_at_random();
        }
        run.drain();
        self.trace.finish()
    }
}

impl<'a, 'b> Run<'a, 'b> {
    pub(super) fn new(world: &'a mut World<'b>, node: Node) -> Self {
        let (mut publisher, consumer) = (Client::connect(&node), Client::connect(&node));
        for family in &world.oracle.families {
            assert!(
                family.durable || publisher.session.check_queue(&family.name).is_err(),
                "{family:?} survived"
            );
            family.declare(&mut publisher);
        }
        world.stream.iter().for_each(|stream| stream.declare(&mut publisher));
        let (channels, unsettled, acknowledged, promises) = Default::default();
        let mut run = Self { world, publisher, consumer, node, channels, unsettled, acknowledged, promises };
        (2..6).for_each(|channel| run.open_channel(channel));
        run
    }

    pub(super) fn now(&self) -> u64 {
        self.world.machine.now()
    }

    pub(super) fn promise(&mut self, promise: Promise) -> usize {
        self.promises.push(Some(promise));
        self.promises.len() - 1
    }

    pub(super) fn exchange_consumer(&mut self) {
        self.world.oracle.requeue(None, self.now());
        self.consumer.exchange();
        self.observe();
    }

    /// Lets each client run for as long as it has a reason to.
    pub(super) fn poll(&mut self) {
        loop {
            let is_overdue = self.world.oracle.holds.next_deadline() <= self.now();
            if self.consumer.is_woken() || self.consumer.session.has_commands() || is_overdue {
                self.exchange_consumer();
            } else if self.publisher.is_woken() {
                self.publisher.exchange();
            } else {
                return self.observe();
            }
        }
    }

    pub(super) fn observe(&mut self) {
        let now = self.now();
        let World { oracle, stream, tally, trace, .. } = &mut *self.world;
        for delivered in self.consumer.output.sent.drain(..).filter(|delivered| delivered.queue != STREAM) {
            oracle.sent(&delivered, now);
            tally.add(delivered.death.as_deref().unwrap_or("delivery"), 1);
            tally.add("delivery after a failed attempt", u64::from(delivered.note > 0));
        }
        for id in self.publisher.output.refused.drain(..) {
            oracle.refuse(&[id]);
            tally.add("refusal", 1);
        }
        for event in self.publisher.see().into_iter().chain(self.consumer.see()) {
            match event {
                Event::Delivered(delivered) => {
                    (now, delivered.id, delivered.channel, delivered.redelivered).hash(trace);
                    match stream.as_mut().filter(|_| delivered.queue == STREAM) {
                        Some(stream) => stream.seen(&delivered),
                        None => oracle.seen(&delivered),
                    }
                    if !delivered.no_ack && self.channels.contains(&delivered.channel) {
                        self.unsettled.insert((delivered.channel, delivered.tag));
                    }
                }
                Event::Confirmed(id) => match stream
                    .as_mut()
                    .filter(|stream| stream.published.contains_key(&id))
                {
                    Some(stream) => _ = stream.confirmed.insert(id),
                    None => oracle.keep(&Promise { published: oracle.copies_of(id), ..Promise::default() }),
                },
                Event::Reply(number) => oracle.keep(&self.promises[number].take().unwrap()),
            }
        }
    }

    pub(super) fn crash(mut self) -> &'a mut World<'b> {
        if self.world.random.u8(..4) > 0 {
            self.world.machine.plan_fault(&mut self.world.random, 24);
            self.act_until_failure();
        }
        self.poll();
        let World { machine, tally, oracle, .. } = self.world;
        tally.add("crash", 1);
        tally.add("crash in a disk operation", u64::from(!self.node.failed.is_empty()));
        tally.add("crash in a compaction", self.node.compacting.into());
        tally.add(
            "crash with transient messages paged out",
            u64::from(!machine.shard_files("scratch").is_empty()),
        );
        tally.add("crash on a full disk", self.node.broker.shortage().is_some().into());
        let is_atomic = |promise: &&Promise| promise.atomic;
        tally.add("crash in a transaction", self.promises.iter().flatten().filter(is_atomic).count() as u64);
        oracle.restart(self.promises.into_iter().flatten());
        self.world
    }

    fn stop(mut self) {
        self.world.machine.disk.set_capacity(ROOMY_BYTES);
        self.poll();
        self.node.stop((self.publisher, self.consumer));
        self.world.oracle.stop();
        self.world.oracle.restart(std::iter::empty());
    }

    fn is_drained(&self, queues: &[String]) -> bool {
        let is_empty = |name: &String| {
            let counts = self.publisher.session.check_queue(name).unwrap();
            counts == QueueCounts { consumers: counts.consumers, ..QueueCounts::default() }
        };
        !self.publisher.is_waiting() && !self.consumer.is_waiting() && queues.iter().all(is_empty)
    }

    /// Consumers that are there stay, since a new one would get a stalled queue moving again.
    pub(super) fn drain(mut self) {
        self.world.machine.disk.set_capacity(ROOMY_BYTES);
        self.poll();
        let queues: Vec<_> = self.world.oracle.families.iter().flat_map(Family::queues).collect();
        for name in &queues {
            if self.consumer.output.consumers.values().all(|(_, queue, _)| queue != name) {
                self.consume(name);
            }
        }
        let delays_end = self.now() + super::actions::MAX_DELAY_MILLIS + 10;
        for round in 0.. {
            self.node.round();
            self.poll();
            let was_idle = self.unsettled.is_empty();
            while let Some(&(channel, tag)) = self.unsettled.last() {
                self.settle(channel, tag, true, Outcome::Accepted);
            }
            self.poll();
            if was_idle && round % 4 == 0 && self.now() > delays_end && self.is_drained(&queues) {
                break;
            }
            let counts =
                || queues.iter().map(|name| self.publisher.session.check_queue(name)).collect::<Vec<_>>();
            assert!(round < 5000, "stalled with {:#?} in {:#?}", counts(), self.world.oracle.families);
            self.world.machine.pass(if was_idle { 20 } else { 1 });
        }
        self.world.oracle.check_nothing_is_owed();
        self.read_stream();
    }

    fn read_stream(&mut self) {
        let Some(stream) = &mut self.world.stream else { return };
        self.node.settle();
        let mut reader = Client::connect(&self.node);
        reader.session.set_prefetch(Client::CHANNEL, 1000, false);
        let arguments = TableBuf::default().with("x-stream-offset", text("first"));
        reader.consume(Client::CHANNEL, STREAM, false, arguments.as_table());
        reader.exchange();
        reader.output.sent.iter().for_each(|delivered| stream.seen(delivered));
        stream.check(&reader.output.sent, self.world.machine.now());
        self.world.tally.add("message retained in a stream", reader.output.sent.len() as u64);
    }
}
