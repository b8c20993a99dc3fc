//! The catalog on disk. A checkpoint and a batch are both a run of facts.

use super::{
    Binding, BindingDefinition, Catalog, Destination, Fact, QueueDefinition, Target, is_predeclared,
};

impl Fact {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        postcard::to_io(self, out).expect("plain data serialises");
    }

    pub(crate) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let fact;
        (fact, *bytes) = postcard::take_from_bytes(bytes).ok()?;
        Some(fact)
    }
}

impl Catalog {
    /// `None` if the bytes are not facts that fit this catalog.
    pub(crate) fn replay(&mut self, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            self.apply(&Fact::decode(&mut bytes)?).ok()?;
            self.touched.clear();
        }
        Some(())
    }

    /// The facts that rebuild everything durable.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let rules = self.rules.edits().into_iter().map(Fact::Edited);
        rules.chain(self.durable_topology()).for_each(|fact| fact.encode(&mut out));
        out
    }

    fn durable_topology(&self) -> impl Iterator<Item = Fact> {
        let vhost_name = |key| self.vhosts[key].name.clone();
        let exchanges = self.exchanges.values().filter(|exchange| exchange.definition.durable);
        let declared = exchanges.clone().filter(|exchange| !is_predeclared(&exchange.definition.name));
        let declared = declared.map(move |exchange| Fact::ExchangeAdded {
            vhost: vhost_name(exchange.vhost),
            exchange: exchange.definition.clone(),
            delay_queue: exchange.delay_queue.as_ref().map(|&(id, _)| id),
        });
        let queues = self.queues.iter().filter(|(id, _)| id.is_durable());
        let queues = queues.flat_map(move |(&id, queue)| {
            let mut versions = queue.former_arguments.iter().chain([&queue.definition.arguments]).cloned();
            let arguments = versions.next().expect("there is the current one");
            let first = QueueDefinition { arguments, ..queue.definition.clone() };
            let added =
                Fact::QueueAdded { vhost: vhost_name(queue.vhost), queue: first, kind: queue.kind, id };
            [added].into_iter().chain(versions.map(move |arguments| Fact::ArgumentsChanged { id, arguments }))
        });
        let bindings =
            exchanges.flat_map(|exchange| &exchange.bindings).filter(|binding| self.is_durable(binding));
        // Their order decides in which order a message reaches its queues, which must not depend on a hash.
        let mut bindings: Vec<_> = bindings.collect();
        bindings.sort_unstable_by_key(|binding| binding.target);
        let bindings = bindings.into_iter().map(move |binding| Fact::Bound {
            vhost: vhost_name(self.exchanges[binding.source].vhost),
            binding: self.describe(binding),
        });
        declared.chain(queues).chain(bindings).chain([Fact::QueueNumbersUsed { below: self.next_numbers[1] }])
    }

    pub(crate) fn describe(&self, binding: &Binding) -> BindingDefinition {
        let destination = match binding.target {
            Target::Queue(id) => Destination::Queue(self.queues[&id].definition.name.clone()),
            Target::Exchange(key) => Destination::Exchange(self.exchanges[key].definition.name.clone()),
        };
        let source = self.exchanges[binding.source].definition.name.clone();
        BindingDefinition {
            source,
            destination,
            key: binding.key.clone(),
            arguments: binding.arguments.clone(),
        }
    }
}
