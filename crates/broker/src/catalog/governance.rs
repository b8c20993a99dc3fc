//! Keeps vhosts, queues and exchanges in step with the rules.

use std::sync::Arc;

use foldhash::HashMap;
use leveret_fields::TableBuf;
use leveret_shard::{QueueId, Settings};

use super::{Catalog, ExchangeDefinition, Vhost, VhostKey};
use crate::{Edit, Error, Name, Policies, QueueDefinition, QueueType};

pub(crate) const TRACE_EXCHANGE: &str = "amq.rabbitmq.trace";
pub(crate) const TAP_PREFIX: &str = "amq.rabbitmq.tap.";
/// Name, type, and whether it is internal.
const PREDECLARED: [(&str, &str, bool); 8] = [
    ("", "direct", false),
    ("amq.direct", "direct", false),
    ("amq.fanout", "fanout", false),
    ("amq.topic", "topic", false),
    ("amq.headers", "headers", false),
    ("amq.match", "headers", false),
    (TRACE_EXCHANGE, "topic", true),
    ("amq.rabbitmq.log", "topic", true),
];

pub fn is_predeclared(exchange: &str) -> bool {
    PREDECLARED.iter().any(|&(known, ..)| known == exchange)
}

/// The queues behind direct replies and taps are the broker's own. No policy, quota or list includes them.
pub(crate) fn is_hidden(queue: &str) -> bool {
    queue.starts_with("amq.rabbitmq.")
}

impl Catalog {
    pub(super) fn edit(&mut self, edit: &Edit) -> Result<(), Error> {
        self.rules.apply(edit)?;
        self.rules_version += 1;
        match edit {
            Edit::Vhost { name, settings: Some(settings) } => {
                let key = self.vhost_key(name).unwrap_or_else(|_| self.add_vhost(name));
                self.vhosts[key].tracing = settings.tracing;
            }
            Edit::Vhost { name, settings: None } => self.remove_vhost(self.vhost_key(name)?),
            Edit::User { name, user: Some(_) } => {
                _ = self.user_serials.entry(name.clone()).or_insert(self.rules_version)
            }
            Edit::User { name, user: None } => _ = self.user_serials.remove(name),
            Edit::Policy { vhost, .. } => self.policies_changed.push(self.vhost_key(vhost)?),
            _ => {}
        }
        Ok(())
    }

    fn add_vhost(&mut self, name: &Name) -> VhostKey {
        let (exchanges, queues) = (HashMap::default(), HashMap::default());
        let vhost = self.vhosts.insert(Vhost {
            name: name.clone(),
            exchanges,
            queues,
            queue_count: 0,
            tracing: false,
        });
        self.vhost_keys.insert(name.clone(), vhost);
        for (name, kind, internal) in PREDECLARED {
            let (name, kind) = (name.into(), kind.into());
            let exchange = ExchangeDefinition { name, kind, durable: true, internal, ..Default::default() };
            self.add_exchange(vhost, &exchange, None).expect("these are valid");
        }
        vhost
    }

    fn remove_vhost(&mut self, key: VhostKey) {
        let queues: Vec<_> = self.vhosts[key].queues.values().copied().collect();
        queues.into_iter().for_each(|id| self.remove_queue(id));
        let exchanges: Vec<_> = self.vhosts[key].exchanges.values().copied().collect();
        exchanges.into_iter().for_each(|exchange| self.remove_exchange(exchange));
        self.vhost_keys.remove(&self.vhosts.remove(key).expect("it was just used").name);
    }

    pub(super) fn policies_for(&self, vhost: VhostKey, name: &str, queue: Option<QueueType>) -> Policies {
        if name.is_empty() || (queue.is_some() && is_hidden(name)) {
            return Policies::default();
        }
        self.rules.vhosts[&self.vhosts[vhost].name].choose_policies(name, queue)
    }

    /// Gives each queue and exchange the policies that now match it. It follows a whole run of facts, so that an
    /// import looks at each queue once.
    pub(crate) fn apply_policies(&mut self) {
        let mut vhosts = std::mem::take(&mut self.policies_changed);
        vhosts.sort_unstable();
        vhosts.dedup();
        vhosts.retain(|&vhost| self.vhosts.contains_key(vhost));
        for vhost in vhosts {
            for (name, &key) in &self.vhosts[vhost].exchanges {
                let policies = self.policies_for(vhost, name, None);
                self.exchanges[key].set_policies(policies);
            }
            // Queues come in few kinds, and reading arguments takes far longer than a look-up.
            let mut known = HashMap::default();
            for (name, id) in &self.vhosts[vhost].queues {
                let policies = self.policies_for(vhost, name, Some(self.queues[id].kind));
                let queue = self.queues.get_mut(id).expect("its vhost lists it");
                if queue.policies == policies {
                    continue;
                }
                let (definition, kind) = (&queue.definition, queue.kind);
                let likeness =
                    (policies.identity(), kind, definition.auto_delete, definition.arguments.clone());
                let model = known.entry(likeness).or_insert_with(|| {
                    let settings = policies.queue_settings(&self.vhosts[vhost].name, definition, kind);
                    settings.expect("its own arguments were valid before")
                });
                let settings = Settings { name: name.0.clone(), ..model.clone() };
                queue.policies = policies;
                if settings != *queue.settings {
                    queue.settings = Arc::new(settings);
                    self.touched.push((*id, Some(queue.settings.clone())));
                }
            }
        }
    }

    pub(super) fn set_arguments(&mut self, id: QueueId, arguments: &TableBuf) -> Result<(), Error> {
        let queue = self.queues.get_mut(&id).ok_or_else(|| Error::NotFound("no such queue".into()))?;
        let definition = QueueDefinition { arguments: arguments.clone(), ..queue.definition.clone() };
        let settings =
            queue.policies.queue_settings(&self.vhosts[queue.vhost].name, &definition, queue.kind)?;
        queue.settings = Arc::new(settings);
        let former = std::mem::replace(&mut queue.definition, definition).arguments;
        queue.remember_arguments(former);
        self.touched.push((id, Some(queue.settings.clone())));
        self.rules_version += 1;
        Ok(())
    }
}
