//! The queues, exchange and bindings of a flow, and the routing keys that reach them.

use anyhow::Result;
use leveret_amqp_client::Connection;
use leveret_amqp_codec::Method;
use leveret_fields::{Table, TableBuf, Value};

use super::marker::KEY_HEADER;
use crate::trial::{CHANNEL, Resource, Trial};
use crate::workload::{Flow, QueueKind, Routing};

pub(crate) struct Topology {
    pub(super) flow: Flow,
    prefix: String,
}

impl Topology {
    pub(crate) fn new(flow: &Flow, prefix: &str) -> Self {
        Self { flow: flow.clone(), prefix: prefix.into() }
    }

    pub(super) fn exchange(&self) -> &str {
        if self.flow.routing == Routing::Direct { "" } else { &self.prefix }
    }

    /// The name of a queue that consumers read.
    pub(super) fn queue(&self, queue: u32) -> String {
        format!("{}.{queue}", self.prefix)
    }

    /// The name of the queue that publishes for `queue` go to first.
    fn entrance(&self, queue: u32) -> String {
        match self.flow.queue_kind {
            QueueKind::BehindTtl { .. } => format!("{}.ttl", self.queue(queue)),
            _ => self.queue(queue),
        }
    }

    /// The keys that producers use in turn, each with the queue that it leads to.
    pub(super) fn routing_keys(&self) -> Vec<(String, u32)> {
        let queues = self.flow.queues;
        match self.flow.routing {
            Routing::Direct => (0..queues).map(|queue| (self.entrance(queue), queue)).collect(),
            Routing::Fanout => vec![(String::new(), 0)],
            Routing::Topic { bindings } => (0..bindings).map(|n| (topic(n).0, n % queues)).collect(),
        }
    }

    /// The queues that consumers read.
    pub(crate) fn queues(&self) -> impl Iterator<Item = Resource> {
        (0..self.flow.queues).map(|queue| Resource::Queue(self.queue(queue)))
    }

    pub(crate) async fn declare(&self, trial: &Trial<'_>, connection: &mut Connection) -> Result<()> {
        for queue in 0..self.flow.queues {
            self.declare_queue(trial, connection, queue).await?;
        }
        let (kind, bindings) = match self.flow.routing {
            Routing::Direct => return Ok(()),
            Routing::Fanout => ("fanout", self.flow.queues),
            Routing::Topic { bindings } => ("topic", bindings),
        };
        let exchange = self.exchange().as_bytes();
        trial.own(Resource::Exchange(self.exchange().into()));
        let declare = Method::ExchangeDeclare {
            exchange,
            kind: kind.as_bytes(),
            passive: false,
            durable: self.flow.durable,
            auto_delete: false,
            internal: false,
            no_wait: false,
            arguments: Table::EMPTY,
        };
        connection.call(CHANNEL, declare).await?;

        // All requests leave before the first reply is awaited: this part is not what is measured.
        for n in 0..bindings {
            let queue = self.entrance(n % self.flow.queues);
            let pattern = if self.flow.routing == Routing::Fanout { String::new() } else { topic(n).1 };
            let (queue, routing_key) = (queue.as_bytes(), pattern.as_bytes());
            connection.send(
                CHANNEL,
                Method::QueueBind { queue, exchange, routing_key, no_wait: false, arguments: Table::EMPTY },
            );
        }
        for _ in 0..bindings {
            connection.reply(CHANNEL).await?;
            trial.progress.add(1);
        }
        Ok(())
    }

    async fn declare_queue(&self, trial: &Trial<'_>, connection: &mut Connection, queue: u32) -> Result<()> {
        let (name, durable) = (self.queue(queue), self.flow.durable);
        let mut arguments = TableBuf::new();
        match self.flow.queue_kind {
            QueueKind::Plain => {}
            QueueKind::Priority { levels } => arguments.push("x-max-priority", Value::I32(levels.into())),
            QueueKind::Quorum => arguments.push("x-queue-type", Value::Text(b"quorum")),
            QueueKind::Stream => arguments.push("x-queue-type", Value::Text(b"stream")),
            QueueKind::Keyed => arguments.push("x-group-header", Value::Text(KEY_HEADER.as_bytes())),
            QueueKind::Deduplicating { milliseconds } => {
                arguments.push("x-message-deduplication", Value::Bool(true));
                arguments.push("x-cache-ttl", Value::I64(milliseconds.into()));
            }
            QueueKind::Retrying { milliseconds } => {
                arguments.push("x-delayed-retry-type", Value::Text(b"all"));
                arguments.push("x-delayed-retry-min", Value::I64(milliseconds.into()));
                arguments.push("x-delayed-retry-max", Value::I64(i64::from(milliseconds) * 10));
            }
            QueueKind::BehindTtl { milliseconds } => {
                let expiring = TableBuf::new()
                    .with("x-message-ttl", Value::I64(milliseconds.into()))
                    .with("x-dead-letter-exchange", Value::Text(b""))
                    .with("x-dead-letter-routing-key", Value::Text(name.as_bytes()));
                trial.declare_queue(connection, &self.entrance(queue), durable, expiring.as_table()).await?;
            }
        }
        Ok(trial.declare_queue(connection, &name, durable, arguments.as_table()).await?)
    }
}

/// A routing key, and a wildcard pattern that matches it and no other key.
fn topic(n: u32) -> (String, String) {
    let (region, service) = (n / 100, n % 100);
    let pattern = match n % 3 {
        0 => format!("r{region}.s{service}.*"),
        1 => format!("r{region}.s{service}.#"),
        _ => format!("r{region}.*.e{n}"),
    };
    (format!("r{region}.s{service}.e{n}"), pattern)
}
