//! Decides what follows from a change to the catalog, records it, and keeps the shard in step.

use leveret_log::BatchBuilder;
use leveret_shard::{QueueId, Shard};

use crate::catalog::{Catalog, ExchangeKey, Fact, SessionId, VhostKey};
use crate::{BindingDefinition, Error, Name, QueueDefinition, QueueType};

pub(crate) struct Change<'a> {
    pub(crate) catalog: &'a mut Catalog,
    pub(crate) batch: &'a mut BatchBuilder,
    pub(crate) shard: &'a mut Shard,
}

impl Change<'_> {
    pub(crate) fn record(&mut self, fact: &Fact, durable: bool) -> Result<(), Error> {
        self.catalog.apply(fact)?;
        if durable {
            fact.encode(self.batch.tail());
        }
        self.tell_shard();
        Ok(())
    }

    fn tell_shard(&mut self) {
        for (id, settings) in std::mem::take(&mut self.catalog.touched) {
            match settings {
                Some(settings) => self.shard.configure_queue(id, settings),
                None => self.shard.delete_queue(id),
            }
        }
    }

    fn vhost_name(&self, vhost: VhostKey) -> Name {
        self.catalog.vhosts[vhost].name.clone()
    }

    pub(crate) fn add_queue(
        &mut self,
        vhost: VhostKey,
        queue: QueueDefinition,
        kind: QueueType,
        owner: Option<SessionId>,
    ) -> Result<QueueId, Error> {
        let (fact, durable) = self.catalog.queue_added(vhost, queue, kind)?;
        let id = self.catalog.next_queue_id(durable);
        self.record(&fact, durable)?;
        owner.into_iter().for_each(|owner| self.catalog.set_owner(id, owner));
        Ok(id)
    }

    /// Returns whether the binding is durable.
    pub(crate) fn bind(&mut self, vhost: VhostKey, binding: BindingDefinition) -> Result<bool, Error> {
        let resolved = self.catalog.resolve(vhost, &binding)?;
        let durable = self.catalog.is_durable(&resolved);
        if !self.catalog.exchanges[resolved.source].bindings.contains(&resolved) {
            self.record(&Fact::Bound { vhost: self.vhost_name(vhost), binding }, durable)?;
        }
        Ok(durable)
    }

    pub(crate) fn unbind(&mut self, vhost: VhostKey, binding: BindingDefinition) {
        let Ok(resolved) = self.catalog.resolve(vhost, &binding) else { return };
        if self.catalog.exchanges[resolved.source].bindings.contains(&resolved) {
            let durable = self.catalog.is_durable(&resolved);
            self.record(&Fact::Unbound { vhost: self.vhost_name(vhost), binding }, durable)
                .expect("it is bound");
            self.delete_unbound(vec![resolved.source]);
        }
    }

    /// A tap may have gone with its source already.
    pub(crate) fn delete_queue(&mut self, id: QueueId) {
        let Some(queue) = self.catalog.queues.get(&id) else { return };
        let sources = queue.inbound.iter().map(|binding| binding.source).collect();
        self.record(&Fact::QueueRemoved { id }, id.is_durable()).expect("removing a queue cannot fail");
        self.delete_unbound(sources);
    }

    pub(crate) fn delete_exchange(&mut self, key: ExchangeKey) {
        let sources = self.remove_exchange(key);
        self.delete_unbound(sources);
    }

    /// Returns the exchanges that were bound to it.
    fn remove_exchange(&mut self, key: ExchangeKey) -> Vec<ExchangeKey> {
        let exchange = &self.catalog.exchanges[key];
        let sources = exchange.inbound.iter().map(|binding| binding.source).collect();
        let fact = Fact::ExchangeRemoved {
            vhost: self.vhost_name(exchange.vhost),
            name: exchange.definition.name.clone(),
        };
        self.record(&fact, exchange.definition.durable).expect("it exists");
        sources
    }

    /// Deletes those of `sources` that are auto-delete and have just lost their last binding, and so on.
    fn delete_unbound(&mut self, mut sources: Vec<ExchangeKey>) {
        while let Some(key) = sources.pop() {
            if self
                .catalog
                .exchanges
                .get(key)
                .is_some_and(|source| source.definition.auto_delete && source.bindings.is_empty())
            {
                sources.extend(self.remove_exchange(key));
            }
        }
    }

    /// Ends every change.
    pub(crate) fn conclude(&mut self, spare_abandoned: bool) {
        self.catalog.apply_policies();
        self.tell_shard();
        for id in self.shard.take_abandoned() {
            if !spare_abandoned && self.shard.is_abandoned(id) {
                self.delete_queue(id);
            }
        }
    }
}
