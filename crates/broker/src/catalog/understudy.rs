//! A stand-in for the catalog, on which additions can be tried out.
//!
//! It has the rules and the vhosts, and borrows a queue or an exchange only when that is mentioned. So an import
//! costs what it holds, not what the broker does. It needs no bindings, since none can stand in an addition's way.

use super::{Catalog, Fact};
use crate::{Destination, Edit, Name};

impl Catalog {
    pub(crate) fn understudy(&self) -> Self {
        let mut copy = Self::default();
        for (name, rules) in &self.rules.vhosts {
            let edit = Edit::Vhost { name: name.clone(), settings: Some(rules.settings.clone()) };
            copy.edit(&edit).expect("the original took it");
            copy.vhosts[copy.vhost_keys[name]].queue_count = self.vhosts[self.vhost_keys[name]].queue_count;
        }
        Self { rules: self.rules.clone(), next_numbers: self.next_numbers, ..copy }
    }

    /// Copies what `original` has under that name, unless it is here already.
    pub(crate) fn borrow(&mut self, original: &Self, vhost: &Name, wanted: &Destination) {
        let (Some(&theirs), Some(&ours)) = (original.vhost_keys.get(vhost), self.vhost_keys.get(vhost))
        else {
            return;
        };
        let (source, copy, vhost) = (&original.vhosts[theirs], &self.vhosts[ours], vhost.clone());
        let queue_count = copy.queue_count;
        let fact = match wanted {
            Destination::Queue(name) if !copy.queues.contains_key(name) => {
                source.queues.get(name).map(|&id| {
                    let queue = &original.queues[&id];
                    Fact::QueueAdded { vhost, queue: queue.definition.clone(), kind: queue.kind, id }
                })
            }
            Destination::Exchange(name) if !copy.exchanges.contains_key(name) => {
                source.exchanges.get(name).map(|&key| Fact::ExchangeAdded {
                    vhost,
                    exchange: original.exchanges[key].definition.clone(),
                    delay_queue: None,
                })
            }
            _ => None,
        };
        fact.inspect(|fact| self.apply(fact).expect("the original took it"));
        self.vhosts[ours].queue_count = queue_count;
    }
}
