//! Declares, binds, purges and deletes. A reply about something durable is held until that is on disk.

use leveret_fields::{Table, TableBuf};
use leveret_shard::{QueueCounts, QueueId, QueueKind};

use super::consume::REPLY_TO;
use super::{Barrier, Peer, Session};
use crate::access::Right;
use crate::arguments::{Arguments, check_changes};
use crate::catalog::{Catalog, Fact, Queue, default_exchange};
use crate::change::Change;
use crate::error::Subject;
use crate::{BindingDefinition, Destination, Error, ExchangeDefinition, Name, QueueDefinition};

const DEAD_LETTER_EXCHANGE: &str = "x-dead-letter-exchange";
const DEAD_LETTER_KEY: &str = "x-dead-letter-routing-key";

fn refuse_default(exchange: &str) -> Result<(), Error> {
    if exchange.is_empty() { Err(default_exchange()) } else { Ok(()) }
}

fn locked(subject: Subject<'_>) -> Error {
    Error::Locked(format!(
        "cannot obtain exclusive access to locked {subject}. It could be originally declared on another connection \
         or the exclusive property value does not match that of the original declaration."
    ))
}

impl Session {
    /// `work` also says whether its result relies on the catalog's journal. That holds too if it only repeats a
    /// change that someone else has made, and that may not be committed yet.
    fn change<T>(
        &self,
        (right, subject): (Right, Subject<'_>),
        peer: &mut impl Peer,
        work: impl FnOnce(&mut Change<'_>) -> Result<(T, bool), Error>,
    ) -> Result<T, Error> {
        let (result, durable) = self
            .core
            .change(|change| self.seat.require(change.catalog, right, subject).and_then(|()| work(change)))?;
        if durable {
            let catalog = self.core.names.read().batch.follows();
            self.core.await_catalog(catalog, &self.presence.waker);
            peer.hold(Barrier { catalog, ..Barrier::default() });
        }
        Ok(result)
    }

    pub(super) fn usable_queue<'a>(
        &self,
        catalog: &'a Catalog,
        name: &str,
    ) -> Result<(QueueId, &'a Queue), Error> {
        let id = catalog.queue_id(self.seat.vhost, name)?;
        let queue = &*catalog.queues[&id];
        match queue.owner {
            Some(owner) if owner != self.presence.id => Err(locked(self.seat.queue(name))),
            _ => Ok((id, queue)),
        }
    }

    pub(super) fn readable_queue<'a>(
        &self,
        catalog: &'a Catalog,
        name: &str,
    ) -> Result<(QueueId, &'a Queue), Error> {
        self.seat.require(catalog, Right::Read, self.seat.queue(name))?;
        self.usable_queue(catalog, name)
    }

    /// An argument that names an exchange sends messages there, which takes the rights that a binding does.
    fn check_outlet(
        &self,
        catalog: &Catalog,
        from: Subject<'_>,
        arguments: Table<'_>,
        key: &str,
    ) -> Result<(), Error> {
        let Some(exchange) = arguments.get(key).and_then(|name| name.as_bytes()) else { return Ok(()) };
        self.seat.require(catalog, Right::Read, from)?;
        self.seat.require(catalog, Right::Write, self.seat.exchange(exchange))
    }

    pub fn check_exchange(&self, name: &str) -> Result<(), Error> {
        refuse_default(name)?;
        let catalog = &self.core.names.read().catalog;
        self.seat.enter(catalog)?;
        catalog.exchange_key(self.seat.vhost, name.as_bytes()).map(drop)
    }

    pub fn declare_exchange(&self, exchange: ExchangeDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        refuse_default(&exchange.name)?;
        let (subject, table) = (self.seat.exchange(&exchange.name), exchange.arguments.as_table());
        let delays = Arguments { table, subject }.exchange_behaviour(&exchange.kind)?.delays;
        self.change((Right::Configure, subject), peer, |change| {
            if let Ok(key) = change.catalog.exchange_key(self.seat.vhost, exchange.name.as_ref()) {
                change.catalog.exchanges[key].check_same(&exchange, subject)?;
            } else {
                subject.check_prefix()?;
                self.check_outlet(change.catalog, subject, table, "alternate-exchange")?;
                let (fact, durable) =
                    change.catalog.exchange_added(self.seat.vhost, exchange.clone(), delays);
                change.record(&fact, durable)?;
            }
            Ok(((), exchange.durable))
        })
    }

    pub fn delete_exchange(&self, name: &str, if_unused: bool, peer: &mut impl Peer) -> Result<(), Error> {
        refuse_default(name)?;
        let subject = self.seat.exchange(name);
        subject
            .check_prefix()
            .map_err(|_| Error::AccessRefused(format!("deletion of system {subject} not allowed")))?;
        self.change((Right::Configure, subject), peer, |change| {
            if let Ok(key) = change.catalog.exchange_key(self.seat.vhost, name.as_bytes()) {
                if if_unused && !change.catalog.exchanges[key].bindings.is_empty() {
                    return Err(Error::Precondition(format!("{subject} in use")));
                }
                change.delete_exchange(key);
            }
            Ok(((), true))
        })
    }

    /// Counts as use of the queue.
    pub fn check_queue(&self, name: &str) -> Result<QueueCounts, Error> {
        if name == REPLY_TO {
            return Ok(QueueCounts { consumers: 1, ..QueueCounts::default() });
        }
        self.core.turn(|shard, names| {
            self.seat.enter(&names.catalog)?;
            // Anyone may ask whether a requester still listens.
            let id = match name.starts_with(REPLY_TO) {
                true => names.catalog.queue_id(self.seat.vhost, name)?,
                false => self.usable_queue(&names.catalog, name)?.0,
            };
            shard.touch(id);
            Ok(shard.counts(id))
        })
    }

    pub fn declare_queue(
        &self,
        mut queue: QueueDefinition,
        peer: &mut impl Peer,
    ) -> Result<(Name, QueueCounts), Error> {
        if queue.name.starts_with(REPLY_TO) {
            return self.check_queue(&queue.name).map(|counts| (queue.name, counts));
        }
        self.seat.queue(&queue.name).check_prefix()?;
        if queue.name.is_empty() {
            queue.name = Name::generate("amq.gen-");
        }
        let (subject, owner) = (self.seat.queue(&queue.name), queue.exclusive.then_some(self.presence.id));
        self.change((Right::Configure, subject), peer, |change| {
            let kind = change.catalog.type_for(self.seat.vhost, &queue, self.core.defaults.queue_type)?;
            let id = if let Ok(id) = change.catalog.queue_id(self.seat.vhost, &queue.name) {
                let current = &change.catalog.queues[&id];
                if current.owner != owner {
                    return Err(locked(subject));
                }
                current.check_same(id, &queue, kind, subject)?;
                change.shard.touch(id);
                id
            } else {
                self.check_outlet(change.catalog, subject, queue.arguments.as_table(), DEAD_LETTER_EXCHANGE)?;
                change.add_queue(self.seat.vhost, queue.clone(), kind, owner)?
            };
            change.catalog.churn.queues_declared += 1;
            Ok(((queue.name.clone(), change.shard.counts(id)), id.is_durable()))
        })
    }

    /// Changes arguments in place. One that is void in `changes` is removed.
    pub fn change_queue(&self, name: &str, changes: Table<'_>, peer: &mut impl Peer) -> Result<(), Error> {
        let subject = self.seat.queue(name);
        self.change((Right::Configure, subject), peer, |change| {
            let (id, queue) = self.usable_queue(change.catalog, name)?;
            let current = queue.definition.arguments.as_table();
            check_changes(changes, current, subject)?;
            let kept = current.iter().filter(|(key, _)| changes.get(key).is_none());
            let set = changes.iter().filter(|(_, value)| *value != leveret_fields::Value::Void);
            let arguments: TableBuf = kept.chain(set).collect();
            // The routing key decides where dead letters go as much as the exchange does.
            if [DEAD_LETTER_EXCHANGE, DEAD_LETTER_KEY].iter().any(|key| changes.get(key).is_some()) {
                self.check_outlet(change.catalog, subject, arguments.as_table(), DEAD_LETTER_EXCHANGE)?;
            }
            if !arguments.as_table().equivalent(&current) {
                change.record(&Fact::ArgumentsChanged { id, arguments }, id.is_durable())?;
            }
            Ok(((), id.is_durable()))
        })
    }

    /// Returns how many messages it held that no consumer did.
    pub fn delete_queue(
        &self,
        name: &str,
        if_unused: bool,
        if_empty: bool,
        peer: &mut impl Peer,
    ) -> Result<u64, Error> {
        let subject = self.seat.queue(name);
        self.change((Right::Configure, subject), peer, |change| {
            let id = match self.usable_queue(change.catalog, name) {
                Err(Error::NotFound(_)) => return Ok((0, true)),
                found => found?.0,
            };
            let counts = change.shard.counts(id);
            if if_unused && counts.consumers > 0 {
                return Err(Error::Precondition(format!("{subject} in use")));
            }
            if if_empty && counts.ready + counts.delayed > 0 {
                return Err(Error::Precondition(format!("{subject} not empty")));
            }
            change.delete_queue(id);
            Ok((counts.ready + counts.delayed, id.is_durable()))
        })
    }

    pub fn purge_queue(&mut self, name: &str, peer: &mut impl Peer) -> Result<u64, Error> {
        let (count, ticket) = self.core.turn(|shard, names| {
            let (id, queue) = self.readable_queue(&names.catalog, name)?;
            if queue.settings.kind == QueueKind::Stream {
                let subject = self.seat.queue(name);
                return Err(Error::NotSupported(format!(
                    "queue.purge not supported by stream queues {subject}"
                )));
            }
            let count = shard.purge(id);
            let ticket = if id.is_durable() { shard.latest_ticket() } else { Default::default() };
            shard.await_commit(self.link, ticket);
            Ok((count, ticket))
        })?;
        self.hold(ticket, peer);
        Ok(count)
    }

    /// Binding and unbinding write to the destination, and read from the source with the key.
    fn change_binding(
        &self,
        binding: &BindingDefinition,
        peer: &mut impl Peer,
        work: impl FnOnce(&mut Change<'_>) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        binding.check_ends()?;
        let (seat, source) = (&self.seat, binding.source.as_ref());
        let destination = match &binding.destination {
            Destination::Queue(name) => seat.queue(name),
            Destination::Exchange(name) => seat.exchange(name),
        };
        self.change((Right::Write, destination), peer, |change| {
            seat.require(change.catalog, Right::Read, seat.exchange(source))?;
            let exchange = change.catalog.exchange_key(seat.vhost, source).ok();
            if let Some(topics) = exchange.and_then(|key| seat.topics(change.catalog, Right::Read, key)) {
                seat.require_topic(topics, source, binding.key.as_ref())?;
            }
            Ok(((), work(change)?))
        })
    }

    pub fn bind(&self, binding: BindingDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        self.change_binding(&binding, peer, |change| {
            change.catalog.exchange_key(self.seat.vhost, binding.source.as_ref())?;
            if let Destination::Queue(name) = &binding.destination {
                self.usable_queue(change.catalog, name)?;
            }
            change.bind(self.seat.vhost, binding.clone())
        })
    }

    pub fn unbind(&self, binding: BindingDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        self.change_binding(&binding, peer, |change| {
            change.unbind(self.seat.vhost, binding.clone());
            Ok(true)
        })
    }
}
