//! Applies facts, on the leader and in recovery. A fact that is refused changes nothing.

use std::sync::Arc;

use leveret_shard::{QueueId, QueueKind, Settings};

use super::exchange::Index;
use super::{
    Binding, BindingDefinition, Bindings, Catalog, Destination, Exchange, ExchangeDefinition, ExchangeKey,
    Fact, Queue, QueueDefinition, QueueType, Target, VhostKey, is_hidden,
};
use crate::arguments::Arguments;
use crate::error::Subject;
use crate::{Error, Policies};

impl Catalog {
    pub(crate) fn apply(&mut self, fact: &Fact) -> Result<(), Error> {
        match fact {
            Fact::Edited(edit) => self.edit(edit)?,
            Fact::ExchangeAdded { vhost, exchange, delay_queue } => {
                self.add_exchange(self.vhost_key(vhost)?, exchange, *delay_queue)?
            }
            Fact::ExchangeRemoved { vhost, name } => {
                self.remove_exchange(self.exchange_key(self.vhost_key(vhost)?, name.as_ref())?)
            }
            Fact::QueueAdded { vhost, queue, kind, id } => {
                self.add_queue(self.vhost_key(vhost)?, queue, *kind, *id)?
            }
            Fact::QueueRemoved { id } => self.remove_queue(*id),
            Fact::Bound { vhost, binding } => self.bind(self.vhost_key(vhost)?, binding)?,
            Fact::Unbound { vhost, binding } => self.unbind(&self.resolve(self.vhost_key(vhost)?, binding)?),
            Fact::QueueNumbersUsed { below } => self.next_numbers[1] = *below,
            Fact::ArgumentsChanged { id, arguments } => self.set_arguments(*id, arguments)?,
        }
        Ok(())
    }

    pub(crate) fn vhost_key(&self, name: &str) -> Result<VhostKey, Error> {
        self.vhost_keys
            .get(name.as_bytes())
            .copied()
            .ok_or_else(|| Error::NotAllowed(format!("vhost {name} not found")))
    }

    fn use_number(&mut self, id: QueueId) {
        let next = &mut self.next_numbers[usize::from(id.is_durable())];
        *next = (*next).max(id.number() + 1);
    }

    pub(super) fn add_exchange(
        &mut self,
        vhost: VhostKey,
        definition: &ExchangeDefinition,
        delay_queue: Option<QueueId>,
    ) -> Result<(), Error> {
        definition.name.check_length("exchange")?;
        let (vhost_name, name) = (self.vhosts[vhost].name.clone(), definition.name.clone());
        let arguments = Arguments {
            table: definition.arguments.as_table(),
            subject: Subject::exchange(&vhost_name, &name),
        };
        let behaviour = arguments.exchange_behaviour(&definition.kind)?;
        let delay_queue = delay_queue.map(|id| {
            self.use_number(id);
            (
                id,
                Arc::new(Settings {
                    vhost: vhost_name.0,
                    name: name.0.clone(),
                    kind: QueueKind::Delay,
                    ..Settings::default()
                }),
            )
        });
        self.touched.extend(delay_queue.clone().map(|(id, settings)| (id, Some(settings))));
        let key = self.exchanges.insert(Exchange {
            vhost,
            definition: definition.clone(),
            index: if name.is_empty() { Index::QueueNames } else { Index::new(behaviour.matching) },
            policies: Policies::default(),
            alternate: None,
            delay_queue,
            bindings: Bindings::default(),
            inbound: Bindings::default(),
            traffic: Default::default(),
        });
        let policies = self.policies_for(vhost, &name, None);
        self.exchanges[key].set_policies(policies);
        self.vhosts[vhost].exchanges.insert(name, key);
        Ok(())
    }

    pub(super) fn remove_exchange(&mut self, key: ExchangeKey) {
        let exchange = &self.exchanges[key];
        let bindings: Vec<_> = exchange.bindings.iter().chain(&exchange.inbound).cloned().collect();
        bindings.iter().for_each(|binding| self.unbind(binding));
        let exchange = self.exchanges.remove(key).expect("it was just read");
        self.vhosts[exchange.vhost].exchanges.remove(&exchange.definition.name);
        self.touched.extend(exchange.delay_queue.map(|(id, _)| (id, None)));
        self.remove_taps(Target::Exchange(key));
    }

    fn add_queue(
        &mut self,
        vhost: VhostKey,
        definition: &QueueDefinition,
        kind: QueueType,
        id: QueueId,
    ) -> Result<(), Error> {
        definition.name.check_length("queue")?;
        let policies = self.policies_for(vhost, &definition.name, Some(kind));
        let settings = Arc::new(policies.queue_settings(&self.vhosts[vhost].name, definition, kind)?);
        self.use_number(id);
        self.vhosts[vhost].queues.insert(definition.name.clone(), id);
        if !is_hidden(&definition.name) {
            self.vhosts[vhost].queue_count += 1;
            self.churn.queues_created += 1;
        }
        self.touched.push((id, Some(settings.clone())));
        let (definition, (former_arguments, owner, inbound)) = (definition.clone(), Default::default());
        let queue = Queue { vhost, definition, kind, former_arguments, policies, settings, owner, inbound };
        self.queues.insert(id, Box::new(queue));
        Ok(())
    }

    pub(super) fn remove_queue(&mut self, id: QueueId) {
        let Some(queue) = self.queues.remove(&id) else { return };
        queue.inbound.iter().for_each(|binding| self.unbind(binding));
        self.vhosts[queue.vhost].queues.remove(&queue.definition.name);
        if !is_hidden(&queue.definition.name) {
            self.vhosts[queue.vhost].queue_count -= 1;
            self.churn.queues_deleted += 1;
        }
        if let Some(owned) = queue.owner.and_then(|owner| self.owned.get_mut(&owner)) {
            owned.remove(&id);
        }
        self.touched.push((id, None));
        self.taps.retain(|&(_, tap)| tap != id);
        self.remove_taps(Target::Queue(id));
    }

    fn remove_taps(&mut self, source: Target) {
        while let Some(&(_, tap)) = self.taps.iter().find(|(tapped, _)| *tapped == source) {
            self.remove_queue(tap);
        }
    }

    fn inbound(&mut self, target: Target) -> Option<&mut Bindings> {
        match target {
            Target::Queue(id) => self.queues.get_mut(&id).map(|queue| &mut queue.inbound),
            Target::Exchange(key) => self.exchanges.get_mut(key).map(|exchange| &mut exchange.inbound),
        }
    }

    fn bind(&mut self, vhost: VhostKey, definition: &BindingDefinition) -> Result<(), Error> {
        definition.key.check_length("routing key")?;
        let binding = Arc::new(self.resolve(vhost, definition)?);
        let (Destination::Queue(target_name) | Destination::Exchange(target_name)) = &definition.destination;
        let source = &mut self.exchanges[binding.source];
        if !source.bindings.contains(&binding) {
            source.index.bind(&binding, target_name.as_ref())?;
            source.bindings.insert(binding.clone());
            self.inbound(binding.target).expect("it was just resolved").insert(binding);
        }
        Ok(())
    }

    fn unbind(&mut self, binding: &Binding) {
        let source = &mut self.exchanges[binding.source];
        if source.bindings.remove(binding) {
            source.index.unbind(binding);
            if source.bindings.len() < source.bindings.capacity() / 8 {
                source.bindings.shrink_to_fit();
            }
            self.inbound(binding.target).map(|inbound| inbound.remove(binding));
        }
    }
}
