//! What clients, workers, the clock and the disk do at random. Each action tells the oracle what it asked for.

use leveret_broker::Outcome;
use leveret_fields::{TableBuf, Value};

use super::family::{DELAYED, FAN_OUT, KEY_HEADER};
use super::oracle::{Post, Promise};
use super::stream::STREAM;
use super::world::{ROOMY_BYTES, Run, World};
use crate::harness::{Client, Letter, Worker};

pub(super) const MAX_DELAY_MILLIS: u64 = 1000;

fn is_transactional(channel: u16) -> bool {
    channel.is_multiple_of(4)
}

impl World<'_> {
    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn any_family(&mut self) -> usize {
        self.random.usize(..self.oracle.families.len())
    }

    /// Returns a message, and the families that it goes to.
    fn compose(&mut self) -> (Post, Vec<usize>) {
        self.next_id += 1;
        let family = self.any_family();
        let mut targets = vec![family];
        let mut post = Post { at: self.machine.now(), ..Post::default() };
        let mut letter = Letter {
            persistent: !self.one_in(4),
            padding: if self.one_in(150) { 9000 } else { self.random.usize(..300) },
            ..Letter::to(&self.oracle.families[family].name, self.next_id)
        };
        if self.one_in(5) {
            (letter.exchange, targets) = (FAN_OUT, (0..self.oracle.families.len()).collect());
        }
        if self.oracle.families[family].dead_letters {
            letter.priority = [0, 0, 3, 9][self.random.usize(..4)];
            letter.ttl = self.one_in(5).then(|| self.random.u64(..600).saturating_sub(50));
            post.key = (!self.one_in(4)).then(|| self.random.u64(..5));
            post.fingerprint = self.one_in(3).then(|| self.random.u64(..20));
            if self.one_in(4) {
                let longest = if self.random.bool() { 20 } else { MAX_DELAY_MILLIS };
                post.delay = self.random.u64(1..longest);
                post.via_delayed_exchange = self.one_in(3) && self.oracle.families[family].durable;
                letter = if post.via_delayed_exchange {
                    (letter.exchange, targets, post.fingerprint) = (DELAYED, vec![family], None);
                    letter.with("x-delay", post.delay)
                } else if self.random.bool() {
                    letter.with("x-deliver-after", post.delay)
                } else {
                    letter.with("x-deliver-at", post.at + post.delay)
                };
            }
        }
        let headers = [(KEY_HEADER, post.key), ("x-deduplication-header", post.fingerprint)];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        post.letter = headers.fold(letter, |letter, (name, value)| letter.with(name, value));
        (post, targets)
    }

    /// Publishes a few messages, and returns the ids of those that were not blocked.
    fn publish(&mut self, client: &mut Client, channel: u16) -> Vec<u64> {
        let mut ids = Vec::new();
        for _ in 0..self.random.u8(1..6) {
            let (post, targets) = self.compose();
            if client.publish(channel, &post.letter) {
                ids.push(post.letter.id);
                targets.into_iter().for_each(|family| self.oracle.publish(family, post.clone()));
            }
        }
        ids
    }
}

impl Run<'_, '_> {
    /// The mix differs from run to run, so that some build backlogs and others work them off.
    pub(super) fn act_at_random(&mut self) {
        let publishing = self.world.random.u32(1..14);
        for _ in 0..self.world.random.u32(..400) {
            self.act(publishing);
        }
    }

    /// Goes on a little after the failure, as a process does while it exits.
    pub(super) fn act_until_failure(&mut self) {
        for _ in 0..100 {
            if self.node.failed.is_empty() {
                self.act(10);
            }
        }
        (0..self.world.random.u8(..12)).for_each(|_| self.act(10));
    }

    pub(super) fn act(&mut self, publishing: u32) {
        if self.world.random.u32(..100) < publishing {
            return self.publish();
        }
        match self.world.random.u32(..1000) {
            0..250 => self.node.step(Worker::ROUND[self.world.random.usize(..Worker::ROUND.len())]),
            250..400 => self.node.round(),
            400..500 => self.poll(),
            500..620 => self.pass_time(),
            620..830 => self.settle_any(),
            830..880 => self.get(),
            880..925 => self.consume_any(),
            925..945 => self.cancel(),
            945..965 => self.close_channel(),
            965..985 => self.transact(),
            985..990 => self.reopen_publisher(),
            990..993 => self.clear(),
            993 => self.world.machine.disk.set_capacity(self.world.machine.disk.used_bytes()),
            _ => self.world.machine.disk.set_capacity(ROOMY_BYTES),
        }
    }

    /// Clients run first, so that the oracle learns of each delivery in the millisecond in which it was made.
    fn pass_time(&mut self) {
        self.poll();
        let longest = if self.world.one_in(4) { 200 } else { 8 };
        self.world.machine.pass(self.world.random.u64(1..longest));
    }

    fn publish(&mut self) {
        let world = &mut *self.world;
        world.publish(&mut self.publisher, Client::CHANNEL);
        if let Some(stream) = &mut world.stream {
            world.next_id += 1;
            let letter = Letter { persistent: world.random.bool(), ..Letter::to(STREAM, world.next_id) };
            if self.publisher.publish(Client::CHANNEL, &letter) {
                stream.published.insert(letter.id, world.machine.now());
            }
        }
        self.publisher.exchange();
    }

    fn reopen_publisher(&mut self) {
        self.publisher.close_channel(Client::CHANNEL);
        assert!(self.publisher.output.unanswered.is_empty(), "a close has overtaken confirms");
        self.publisher.open_first_channel();
        self.publisher.exchange();
    }

    pub(super) fn open_channel(&mut self, channel: u16) {
        let session = &mut self.consumer.session;
        session.open_channel(channel).unwrap();
        if is_transactional(channel) {
            session.select_transactions(channel).unwrap();
        }
        if self.world.one_in(4) {
            session.set_prefetch(channel, self.world.random.u32(1..10), true);
        }
        self.channels.push(channel);
    }

    fn any_channel(&mut self) -> u16 {
        self.channels[self.world.random.usize(..self.channels.len())]
    }

    fn any_queue(&mut self) -> String {
        let family = self.world.any_family();
        self.world.random.choice(self.world.oracle.families[family].queues()).unwrap()
    }

    fn get(&mut self) {
        let (channel, queue) = (self.any_channel(), self.any_queue());
        self.poll();
        self.consumer.get(channel, &queue, self.world.one_in(4));
        self.observe();
        self.exchange_consumer();
    }

    fn consume_any(&mut self) {
        let queue = if self.world.stream.is_some() && self.world.one_in(8) {
            STREAM.into()
        } else {
            self.any_queue()
        };
        self.consume(&queue);
    }

    pub(super) fn consume(&mut self, queue: &str) {
        let channel = self.any_channel();
        let (argument, no_ack) = match queue {
            STREAM => (("x-stream-offset", Value::I64(self.world.random.i64(0..100))), false),
            _ => (("x-priority", Value::I64(self.world.random.i64(0..2))), self.world.one_in(12)),
        };
        self.poll();
        self.consumer.session.set_prefetch(channel, self.world.random.u32(1..8), false);
        self.consumer.consume(channel, queue, no_ack, TableBuf::from_iter([argument]).as_table());
        self.exchange_consumer();
    }

    fn cancel(&mut self) {
        self.poll();
        if let Some(tag) = self.world.random.choice(self.consumer.output.consumers.keys()).cloned() {
            self.consumer.cancel(&tag);
            self.exchange_consumer();
        }
    }

    /// The reply vouches for the acknowledgements and rejections before it.
    fn close_channel(&mut self) {
        let channel = self.any_channel();
        self.poll();
        self.world.oracle.requeue(Some(channel), self.now());
        self.consumer.close_channel(channel);
        let removed = std::mem::take(&mut self.acknowledged);
        let rejected = self.world.oracle.select(|copy| copy.history.rejected);
        let reply = self.promise(Promise { removed, rejected, ..Promise::default() });
        self.consumer.reply(reply);
        self.channels.retain(|&open| open != channel);
        self.unsettled.retain(|&(open, _)| open != channel);
        self.open_channel(channel + 4);
        self.observe();
        self.exchange_consumer();
    }

    fn settle_any(&mut self) {
        let Some(&(channel, tag)) = self.world.random.choice(&self.unsettled) else { return };
        let outcomes = [Outcome::Rejected, Outcome::Returned, Outcome::Failed];
        let outcome = outcomes.get(self.world.random.usize(..8)).filter(|_| !is_transactional(channel));
        let multiple = self.world.one_in(3);
        self.settle(channel, tag, multiple, outcome.copied().unwrap_or(Outcome::Accepted));
    }

    pub(super) fn settle(&mut self, channel: u16, tag: u64, multiple: bool, outcome: Outcome) {
        // Deliveries that the oracle has not heard of yet were made before this settlement.
        if self.consumer.is_woken() || is_transactional(channel) {
            self.poll();
        }
        self.consumer.session.settle(channel, tag, multiple, outcome).unwrap();
        let (first, now) = (if multiple { 0 } else { tag }, self.now());
        let covered = self.unsettled.extract_if((channel, first)..=(channel, tag), |_| true);
        let removed =
            covered.filter_map(|delivery| self.world.oracle.settle(delivery, outcome, now)).collect();
        if is_transactional(channel) {
            self.commit(channel, Vec::new(), removed);
        } else {
            self.acknowledged.extend::<Vec<_>>(removed);
        }
    }

    fn transact(&mut self) {
        let channel = *self.channels.iter().find(|&&channel| is_transactional(channel)).unwrap();
        self.poll();
        let deliveries: Vec<_> =
            self.unsettled.range((channel, 0)..(channel + 1, 0)).copied().take(3).collect();
        for &(channel, tag) in &deliveries {
            self.consumer.session.settle(channel, tag, false, Outcome::Accepted).unwrap();
        }
        if self.world.one_in(6) {
            // The oracle has never heard of this message, and so fails if it turns up.
            self.consumer.publish(channel, &self.world.compose().0.letter);
            return self.consumer.session.rollback(channel).unwrap();
        }
        self.unsettled.retain(|delivery| !deliveries.contains(delivery));
        let (now, oracle) = (self.now(), &mut self.world.oracle);
        let removed = deliveries
            .iter()
            .filter_map(|&delivery| oracle.settle(delivery, Outcome::Accepted, now))
            .collect();
        let messages = self.world.publish(&mut self.consumer, channel);
        self.commit(channel, messages, removed);
    }

    fn commit(&mut self, channel: u16, messages: Vec<u64>, removed: Vec<(usize, u64)>) {
        let oracle = &mut self.world.oracle;
        if self.consumer.session.commit(channel, &mut self.consumer.output).is_ok() {
            let published = messages.iter().flat_map(|&id| oracle.copies_of(id)).collect();
            let reply = self.promise(Promise { published, removed, atomic: true, ..Promise::default() });
            self.consumer.reply(reply);
        } else {
            oracle.refuse(&messages);
        }
        self.observe();
        self.exchange_consumer();
    }

    /// Purges a family, or deletes it and declares it again.
    fn clear(&mut self) {
        let (index, delete) = (self.world.any_family(), self.world.random.bool());
        self.poll();
        // A deletion may survive a crash that an earlier transaction does not, and hide how that ended.
        for transaction in self.promises.iter_mut().flatten().filter(|promise| promise.atomic) {
            transaction.removed.retain(|&(family, _)| family != index);
        }
        let promise = self.world.oracle.clear(index, delete, self.now());
        let reply = self.promise(promise);
        let family = &self.world.oracle.families[index];
        let Client { session, output, .. } = &mut self.publisher;
        for name in family.queues() {
            if delete {
                session.delete_queue(&name, false, false, output)
            } else {
                session.purge_queue(&name, output)
            }
            .unwrap();
        }
        self.publisher.reply(reply);
        family.declare(&mut self.publisher);
        self.publisher.exchange();
        self.world.tally.add(if delete { "deletion" } else { "purge" }, 1);
    }
}
