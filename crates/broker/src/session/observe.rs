//! Copies of messages for those who watch: taps on a queue or an exchange, and RabbitMQ's firehose.

use leveret_fields::{ArrayBuf, Properties, TableBuf, Value};
use leveret_shard::{Commands, Delivery, Envelope, Message, QueueId, Receipt, Routes};

use super::Session;
use crate::catalog::{Catalog, TRACE_EXCHANGE};

impl Session {
    /// Follows the routing of a message that `search.observed` is set for.
    #[cold]
    pub(super) fn observe_publish(&mut self, channel: u16, message: &Message) {
        let core = self.core.clone();
        let catalog = &core.names.read().catalog;
        let names = self.search.queues.iter().filter_map(|id| catalog.queues.get(id));
        let names: ArrayBuf = names.map(|queue| Value::Text(queue.definition.name.as_ref())).collect();
        let detail = ("routed_queues", Value::Array(names.as_array()));
        let trace = self.trace(catalog, channel, [b"publish.", message.exchange()].concat(), message, detail);
        let tapped = (!self.search.taps.is_empty()).then(|| (message.clone(), self.search.taps.clone()));
        let commands = self.channels.at(channel).mode.transaction().unwrap_or(&mut self.commands);
        trace.into_iter().chain(tapped).for_each(|copy| send(commands, copy));
    }

    #[cold]
    pub(super) fn observe_delivery(&mut self, channel: u16, queue: QueueId, delivery: &Delivery) {
        let core = self.core.clone();
        let catalog = &core.names.read().catalog;
        let Some(queue) = catalog.queues.get(&queue).filter(|queue| !queue.settings.is_tap) else { return };
        let key = [b"deliver.", queue.definition.name.as_bytes()].concat();
        let detail = ("redelivered", Value::I32(delivery.redelivered.into()));
        if let Some(copy) = self.trace(catalog, channel, key, &delivery.message, detail) {
            send(&mut self.commands, copy);
            self.presence.waker.wake_by_ref();
        }
    }

    fn trace(
        &self,
        catalog: &Catalog,
        channel: u16,
        key: Vec<u8>,
        message: &Message,
        detail: (&str, Value<'_>),
    ) -> Option<(Message, Vec<QueueId>)> {
        let vhost = catalog.vhosts.get(self.seat.vhost).filter(|vhost| vhost.tracing)?;
        if message.exchange() == TRACE_EXCHANGE.as_bytes() {
            return None;
        }
        let connection = self.presence.origin.as_ref().map_or("HTTP API".to_owned(), |origin| origin.name());
        let keys = ArrayBuf::new().with(Value::Text(message.routing_key()));
        let common = TableBuf::new()
            .with("exchange_name", Value::Text(message.exchange()))
            .with("routing_keys", Value::Array(keys.as_array()))
            .with("node", Value::Text(self.core.defaults.node_name.as_bytes()))
            .with("vhost", Value::Text(vhost.name.as_ref()))
            .with("connection", Value::Text(connection.as_bytes()))
            .with("channel", Value::I32(channel.into()))
            .with("user", Value::Text(self.seat.user.as_ref()))
            .with(detail.0, detail.1);
        let encode = |properties: Properties<'_>| {
            let headers = common.clone().with("properties", Value::Table(properties.to_table().as_table()));
            let mut encoded = Vec::new();
            Properties { headers: Some(headers.as_table()), ..Default::default() }.encode(&mut encoded);
            // The original's headers may be too deep to be nested any further.
            Properties::parse(&encoded).is_ok().then_some(encoded)
        };
        let properties = message.properties();
        let encoded = encode(properties).or_else(|| encode(Properties { headers: None, ..properties }))?;
        let key = leveret_fields::clip_short(&key);
        let mut draft =
            Envelope::default().draft(TRACE_EXCHANGE.as_bytes(), key, &encoded, message.body().len());
        draft.extend(message.body());
        let (trace, mut queues) = (draft.finish(), Vec::new());
        catalog.route(&vhost.name, TRACE_EXCHANGE.as_bytes(), &trace, false, &mut queues);
        (!queues.is_empty()).then_some((trace, queues))
    }
}

/// The receipt's channel 0 stands for a message whose fate no client hears of.
fn send(commands: &mut Commands, (message, queues): (Message, Vec<QueueId>)) {
    commands.publish(message, Envelope::default(), Receipt::default(), &queues);
}
