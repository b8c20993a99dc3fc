//! Applies facts, on the leader and in recovery. A fact that is refused changes nothing.

use std::sync::Arc;

use foldhash::HashMap;
use leveret_shard::{QueueId, QueueKind, Settings};

use super::exchange::Index;
use super::{
    Binding, BindingDefinition, Bindings, Catalog, Destination, Exchange, ExchangeDefinition, Fact, Queue,
    QueueDefinition, Target, Vhost, VhostKey,
};
use crate::arguments::Arguments;
use crate::error::Subject;
use crate::{Error, Name};

/// Name, type, and whether it is internal.
const PREDECLARED: [(&str, &str, bool); 8] = [
    ("", "direct", false),
    ("amq.direct", "direct", false),
    ("amq.fanout", "fanout", false),
    ("amq.topic", "topic", false),
    ("amq.headers", "headers", false),
    ("amq.match", "headers", false),
    ("amq.rabbitmq.trace", "topic", true),
    ("amq.rabbitmq.log", "topic", true),
];

pub(super) fn is_predeclared(name: &str) -> bool {
    PREDECLARED.iter().any(|&(known, ..)| known == name)
}

impl Catalog {
    pub(crate) fn apply(&mut self, fact: &Fact) -> Result<(), Error> {
        match fact {
            Fact::VhostAdded { vhost } => self.add_vhost(vhost)?,
            Fact::ExchangeAdded { vhost, exchange, delay_queue } => {
                self.add_exchange(self.vhost_key(vhost)?, exchange, *delay_queue)?
            }
            Fact::ExchangeRemoved { vhost, name } => self.remove_exchange(self.vhost_key(vhost)?, name)?,
            Fact::QueueAdded { vhost, queue, id } => self.add_queue(self.vhost_key(vhost)?, queue, *id)?,
            Fact::QueueRemoved { id } => self.remove_queue(*id),
            Fact::Bound { vhost, binding } => self.bind(self.vhost_key(vhost)?, binding)?,
            Fact::Unbound { vhost, binding } => self.unbind(&self.resolve(self.vhost_key(vhost)?, binding)?),
            Fact::QueueNumbersUsed { below } => self.next_numbers[1] = *below,
        }
        Ok(())
    }

    pub(crate) fn vhost_key(&self, name: &str) -> Result<VhostKey, Error> {
        self.vhost_keys
            .get(name.as_bytes())
            .copied()
            .ok_or_else(|| Error::NotAllowed(format!("vhost {name} not found")))
    }

    fn add_vhost(&mut self, name: &Name) -> Result<(), Error> {
        let vhost = self.vhosts.insert(Vhost {
            name: name.clone(),
            exchanges: HashMap::default(),
            queues: HashMap::default(),
        });
        self.vhost_keys.insert(name.clone(), vhost);
        PREDECLARED.into_iter().try_for_each(|(name, kind, internal)| {
            let (name, kind) = (name.into(), kind.into());
            self.add_exchange(
                vhost,
                &ExchangeDefinition { name, kind, durable: true, internal, ..Default::default() },
                None,
            )
        })
    }

    fn use_number(&mut self, id: QueueId) {
        let next = &mut self.next_numbers[usize::from(id.is_durable())];
        *next = (*next).max(id.number() + 1);
    }

    fn add_exchange(
        &mut self,
        vhost: VhostKey,
        definition: &ExchangeDefinition,
        delay_queue: Option<QueueId>,
    ) -> Result<(), Error> {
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
        let key = self.exchanges.insert(Exchange {
            vhost,
            definition: definition.clone(),
            index: if name.is_empty() { Index::QueueNames } else { Index::new(behaviour.matching) },
            alternate: behaviour.alternate,
            delay_queue,
            bindings: Bindings::default(),
            inbound: Bindings::default(),
        });
        self.vhosts[vhost].exchanges.insert(name, key);
        Ok(())
    }

    fn remove_exchange(&mut self, vhost: VhostKey, name: &Name) -> Result<(), Error> {
        let key = self.exchange_key(vhost, name.as_ref())?;
        let exchange = &self.exchanges[key];
        let bindings: Vec<_> = exchange.bindings.iter().chain(&exchange.inbound).cloned().collect();
        bindings.iter().for_each(|binding| self.unbind(binding));
        self.exchanges.remove(key);
        self.vhosts[vhost].exchanges.remove(name);
        Ok(())
    }

    fn add_queue(&mut self, vhost: VhostKey, definition: &QueueDefinition, id: QueueId) -> Result<(), Error> {
        let vhost_name = &self.vhosts[vhost].name;
        let arguments = Arguments {
            table: definition.arguments.as_table(),
            subject: Subject::queue(vhost_name, &definition.name),
        };
        let settings = Arc::new(arguments.queue_settings(vhost_name, definition)?);
        self.use_number(id);
        self.vhosts[vhost].queues.insert(definition.name.clone(), id);
        let queue = Queue {
            vhost,
            definition: definition.clone(),
            settings,
            owner: None,
            inbound: Bindings::default(),
        };
        self.queues.insert(id, Box::new(queue));
        Ok(())
    }

    fn remove_queue(&mut self, id: QueueId) {
        let Some(queue) = self.queues.remove(&id) else { return };
        queue.inbound.iter().for_each(|binding| self.unbind(binding));
        self.vhosts[queue.vhost].queues.remove(&queue.definition.name);
        if let Some(owned) = queue.owner.and_then(|owner| self.owned.get_mut(&owner)) {
            owned.remove(&id);
        }
    }

    fn inbound(&mut self, target: Target) -> Option<&mut Bindings> {
        match target {
            Target::Queue(id) => self.queues.get_mut(&id).map(|queue| &mut queue.inbound),
            Target::Exchange(key) => self.exchanges.get_mut(key).map(|exchange| &mut exchange.inbound),
        }
    }

    fn bind(&mut self, vhost: VhostKey, definition: &BindingDefinition) -> Result<(), Error> {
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
