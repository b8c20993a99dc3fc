//! Decides what follows from a change to the catalog, records it, and keeps the shard in step.

use leveret_log::BatchBuilder;
use leveret_shard::{QueueId, Shard};

use crate::catalog::{Catalog, ExchangeKey, Fact, VhostKey};
use crate::{BindingDefinition, Error, ExchangeDefinition, Name, QueueDefinition};

pub(crate) struct Change<'a> {
    pub(crate) catalog: &'a mut Catalog,
    pub(crate) batch: &'a mut BatchBuilder,
    pub(crate) shard: &'a mut Shard,
}

impl Change<'_> {
    pub(crate) fn record(&mut self, fact: Fact, durable: bool) -> Result<(), Error> {
        self.catalog.apply(&fact)?;
        if durable {
            fact.encode(self.batch.tail());
        }
        Ok(())
    }

    fn vhost_name(&self, vhost: VhostKey) -> Name {
        self.catalog.vhosts[vhost].name.clone()
    }

    pub(crate) fn add_exchange(
        &mut self,
        vhost: VhostKey,
        exchange: ExchangeDefinition,
        delays: bool,
    ) -> Result<(), Error> {
        let (name, durable) = (exchange.name.clone(), exchange.durable);
        let delay_queue = delays.then(|| self.catalog.next_queue_id(durable));
        self.record(Fact::ExchangeAdded { vhost: self.vhost_name(vhost), exchange, delay_queue }, durable)?;
        if let Some((id, settings)) =
            &self.catalog.exchanges[self.catalog.exchange_key(vhost, name.as_ref())?].delay_queue
        {
            self.shard.open_queue(*id, settings.clone());
        }
        Ok(())
    }

    /// An exclusive queue ends with its connection, so it is never durable.
    pub(crate) fn add_queue(&mut self, vhost: VhostKey, queue: QueueDefinition) -> Result<QueueId, Error> {
        let id = self.catalog.next_queue_id(queue.durable && !queue.exclusive);
        self.record(Fact::QueueAdded { vhost: self.vhost_name(vhost), queue, id }, id.is_durable())?;
        self.shard.open_queue(id, self.catalog.queues[&id].settings.clone());
        Ok(id)
    }

    /// Returns whether the binding is durable.
    pub(crate) fn bind(&mut self, vhost: VhostKey, binding: BindingDefinition) -> Result<bool, Error> {
        let resolved = self.catalog.resolve(vhost, &binding)?;
        let durable = self.catalog.is_durable(&resolved);
        if !self.catalog.exchanges[resolved.source].bindings.contains(&resolved) {
            self.record(Fact::Bound { vhost: self.vhost_name(vhost), binding }, durable)?;
        }
        Ok(durable)
    }

    pub(crate) fn unbind(&mut self, vhost: VhostKey, binding: BindingDefinition) {
        let Ok(resolved) = self.catalog.resolve(vhost, &binding) else { return };
        if self.catalog.exchanges[resolved.source].bindings.contains(&resolved) {
            let durable = self.catalog.is_durable(&resolved);
            self.record(Fact::Unbound { vhost: self.vhost_name(vhost), binding }, durable)
                .expect("it is bound");
            self.delete_unbound(vec![resolved.source]);
        }
    }

    pub(crate) fn delete_queue(&mut self, id: QueueId) {
        let sources = self.catalog.queues[&id].inbound.iter().map(|binding| binding.source).collect();
        self.record(Fact::QueueRemoved { id }, id.is_durable()).expect("removing a queue cannot fail");
        self.shard.delete_queue(id);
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
        exchange.delay_queue.iter().for_each(|(id, _)| self.shard.delete_queue(*id));
        let fact = Fact::ExchangeRemoved {
            vhost: self.vhost_name(exchange.vhost),
            name: exchange.definition.name.clone(),
        };
        self.record(fact, exchange.definition.durable).expect("it exists");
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

    pub(crate) fn delete_abandoned(&mut self, spare_them: bool) {
        for id in self.shard.take_abandoned() {
            if !spare_them && self.shard.is_abandoned(id) {
                self.delete_queue(id);
            }
        }
    }
}
