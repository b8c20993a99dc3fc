//! Declares, binds, purges and deletes. A reply about something durable is held until that is on disk.

use leveret_shard::{QueueCounts, QueueId, QueueKind};

use super::consume::REPLY_TO;
use super::{Barrier, Peer, Session};
use crate::arguments::Arguments;
use crate::catalog::{Catalog, Queue, default_exchange};
use crate::change::Change;
use crate::error::Subject;
use crate::{BindingDefinition, Destination, Error, ExchangeDefinition, Name, QueueDefinition};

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
        peer: &mut impl Peer,
        work: impl FnOnce(&mut Change<'_>) -> Result<(T, bool), Error>,
    ) -> Result<T, Error> {
        let (result, durable) = self.core.change(work)?;
        if durable {
            let catalog = self.core.names.read().batch.follows();
            self.core.await_catalog(catalog, &self.waker);
            peer.hold(Barrier { catalog, ..Barrier::default() });
        }
        Ok(result)
    }

    pub(super) fn usable_queue<'a>(
        &self,
        catalog: &'a Catalog,
        name: &str,
    ) -> Result<(QueueId, &'a Queue), Error> {
        let id = catalog.queue_id(self.vhost, name)?;
        let queue = &*catalog.queues[&id];
        match queue.owner {
            Some(owner) if owner != self.id => Err(locked(Subject::queue(&self.vhost_name, name))),
            _ => Ok((id, queue)),
        }
    }

    pub fn check_exchange(&self, name: &str) -> Result<(), Error> {
        refuse_default(name)?;
        self.core.names.read().catalog.exchange_key(self.vhost, name.as_bytes()).map(drop)
    }

    pub fn declare_exchange(&self, exchange: ExchangeDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        refuse_default(&exchange.name)?;
        let subject = Subject::exchange(&self.vhost_name, &exchange.name);
        let arguments = Arguments { table: exchange.arguments.as_table(), subject };
        let delays = arguments.exchange_behaviour(&exchange.kind)?.delays;
        self.change(peer, |change| {
            if let Ok(key) = change.catalog.exchange_key(self.vhost, exchange.name.as_ref()) {
                let current = &change.catalog.exchanges[key].definition;
                subject.check_same("type", &exchange.kind, &current.kind)?;
                subject.check_same("durable", exchange.durable, current.durable)?;
                subject.check_same("auto_delete", exchange.auto_delete, current.auto_delete)?;
                subject.check_same("internal", exchange.internal, current.internal)?;
                arguments.check_same_exchange(&exchange.kind, current.arguments.as_table())?;
            } else {
                subject.check_prefix()?;
                change.add_exchange(self.vhost, exchange.clone(), delays)?;
            }
            Ok(((), exchange.durable))
        })
    }

    pub fn delete_exchange(&self, name: &str, if_unused: bool, peer: &mut impl Peer) -> Result<(), Error> {
        refuse_default(name)?;
        let subject = Subject::exchange(&self.vhost_name, name);
        subject
            .check_prefix()
            .map_err(|_| Error::AccessRefused(format!("deletion of system {subject} not allowed")))?;
        self.change(peer, |change| {
            if let Ok(key) = change.catalog.exchange_key(self.vhost, name.as_bytes()) {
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
            // Anyone may ask whether a requester still listens.
            let id = match name.starts_with(REPLY_TO) {
                true => names.catalog.queue_id(self.vhost, name)?,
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
        Subject::queue(&self.vhost_name, &queue.name).check_prefix()?;
        if queue.name.is_empty() {
            queue.name = Name::generate("amq.gen-");
        }
        let subject = Subject::queue(&self.vhost_name, &queue.name);
        let arguments = Arguments { table: queue.arguments.as_table(), subject };
        let kind = arguments.queue_settings(&self.vhost_name, &queue)?.kind;
        self.change(peer, |change| {
            let id = if let Ok(id) = change.catalog.queue_id(self.vhost, &queue.name) {
                let current = &change.catalog.queues[&id];
                if current.owner != queue.exclusive.then_some(self.id) {
                    return Err(locked(subject));
                }
                subject.check_same("durable", queue.durable && !queue.exclusive, id.is_durable())?;
                subject.check_same("auto_delete", queue.auto_delete, current.definition.auto_delete)?;
                arguments.check_same_queue(
                    kind,
                    current.settings.kind,
                    current.definition.arguments.as_table(),
                )?;
                change.shard.touch(id);
                id
            } else {
                let flaws = [
                    (queue.auto_delete, "auto-delete"),
                    (queue.exclusive, "exclusive-owner"),
                    (!queue.durable, "non-durable"),
                ];
                if let Some((_, flaw)) =
                    flaws.iter().find(|&&(present, _)| present && kind != QueueKind::Classic)
                {
                    return Err(Error::Precondition(format!("invalid property '{flaw}' for {subject}")));
                }
                let id = change.add_queue(self.vhost, queue.clone())?;
                if queue.exclusive {
                    change.catalog.set_owner(id, self.id);
                }
                id
            };
            Ok(((queue.name.clone(), change.shard.counts(id)), id.is_durable()))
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
        self.change(peer, |change| {
            let id = match self.usable_queue(change.catalog, name) {
                Err(Error::NotFound(_)) => return Ok((0, true)),
                found => found?.0,
            };
            let (counts, subject) = (change.shard.counts(id), Subject::queue(&self.vhost_name, name));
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
            let (id, queue) = self.usable_queue(&names.catalog, name)?;
            if queue.settings.kind == QueueKind::Stream {
                let subject = Subject::queue(&self.vhost_name, name);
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

    fn check_ends(binding: &BindingDefinition) -> Result<(), Error> {
        refuse_default(&binding.source)?;
        match &binding.destination {
            Destination::Exchange(name) => refuse_default(name),
            Destination::Queue(_) => Ok(()),
        }
    }

    pub fn bind(&self, binding: BindingDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        Self::check_ends(&binding)?;
        self.change(peer, |change| {
            change.catalog.exchange_key(self.vhost, binding.source.as_ref())?;
            if let Destination::Queue(name) = &binding.destination {
                self.usable_queue(change.catalog, name)?;
            }
            Ok(((), change.bind(self.vhost, binding)?))
        })
    }

    pub fn unbind(&self, binding: BindingDefinition, peer: &mut impl Peer) -> Result<(), Error> {
        Self::check_ends(&binding)?;
        self.change(peer, |change| {
            change.unbind(self.vhost, binding);
            Ok(((), true))
        })
    }
}
