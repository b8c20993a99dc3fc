//! The messages and definitions that tests send.

use leveret_broker::{BindingDefinition, Destination, ExchangeDefinition, QueueDefinition};
use leveret_fields::{TableBuf, Value};

#[derive(Clone, Debug, Default)]
pub(crate) struct Letter {
    pub(crate) id: u64,
    pub(crate) exchange: &'static str,
    pub(crate) routing_key: String,
    pub(crate) persistent: bool,
    pub(crate) padding: usize,
    pub(crate) priority: u8,
    pub(crate) ttl: Option<u64>,
    pub(crate) headers: TableBuf,
}

impl Letter {
    /// A persistent message for one queue.
    pub(crate) fn to(queue: &str, id: u64) -> Self {
        Self { id, routing_key: queue.to_owned(), persistent: true, padding: 100, ..Self::default() }
    }

    pub(crate) fn with(mut self, header: &str, number: u64) -> Self {
        self.headers.push(header, Value::I64(number.cast_signed()));
        self
    }
}

/// A body names its message and its own length, so that a consumer can check every byte.
pub(super) fn body(id: u64, padding: usize) -> Vec<u8> {
    let mut body = format!("message {id} {padding} ").into_bytes();
    body.resize(body.len() + padding, id as u8);
    body
}

pub(super) fn id_of(received: &[u8]) -> u64 {
    let mut words = received.split(|&byte| byte == b' ').skip(1);
    let mut number = || str::from_utf8(words.next()?).ok()?.parse::<u64>().ok();
    let (id, padding) = number().zip(number()).expect("a body that a test wrote");
    assert!(received == body(id, padding as usize), "the body of message {id} has changed");
    id
}

pub(crate) fn text(text: &str) -> Value<'_> {
    Value::Text(text.as_bytes())
}

pub(crate) fn queue(name: &str, arguments: &[(&str, Value<'_>)]) -> QueueDefinition {
    let arguments = arguments.iter().copied().collect();
    QueueDefinition { name: name.into(), durable: true, arguments, ..QueueDefinition::default() }
}

pub(crate) fn delayed_exchange(name: &str) -> ExchangeDefinition {
    ExchangeDefinition {
        name: name.into(),
        kind: "x-delayed-message".into(),
        durable: true,
        arguments: TableBuf::default().with("x-delayed-type", text("direct")),
        ..ExchangeDefinition::default()
    }
}

/// Its key is the queue's name.
pub(crate) fn binding(exchange: &str, queue: &str) -> BindingDefinition {
    let (destination, arguments) = (Destination::Queue(queue.into()), TableBuf::default());
    BindingDefinition { source: exchange.into(), destination, key: queue.into(), arguments }
}
