//! A client that works on one channel at a time, and panics at whatever a scenario does not expect.

use std::collections::VecDeque;

use leveret_amqp_client::{Close, Connection, Error, Event};
use leveret_fields::Table;

use super::{Message, Method, Received, TableBuf, Value, eventually, in_time};

pub(crate) type Arguments<'a> = &'a [(&'a str, Value<'a>)];

/// How many publishes `publish_all` leaves unconfirmed.
const WINDOW: u64 = 256;

fn table(arguments: Arguments<'_>) -> TableBuf {
    arguments.iter().copied().collect()
}

pub(crate) struct Client {
    pub(crate) connection: Connection,
    pub(crate) channel: u16,
    published: u64,
    /// Events that came while another kind was awaited.
    waiting: VecDeque<Event>,
}

/// The connection, and its channel.
impl Client {
    pub(crate) async fn open(url: &str) -> Self {
        let connection = Connection::open(&url.parse().unwrap()).await.unwrap();
        let mut client = Self { connection, channel: 0, published: 0, waiting: VecDeque::new() };
        client.open_channel().await;
        client
    }

    /// Moves to a new channel, and returns the number of the one before.
    pub(crate) async fn open_channel(&mut self) -> u16 {
        self.published = 0;
        std::mem::replace(&mut self.channel, in_time(self.connection.open_channel()).await.unwrap())
    }

    pub(crate) async fn close_channel(&mut self) {
        self.call(Method::ChannelClose { reply_code: 200, reply_text: b"", class_id: 0, method_id: 0 }).await;
    }

    /// The answer also means that what this client has settled is on disk.
    pub(crate) async fn close(self) {
        in_time(self.connection.close()).await.unwrap();
    }

    /// Leaves with the next request or wait.
    pub(crate) fn send(&mut self, method: Method<'_>) {
        self.connection.send(self.channel, method);
    }

    pub(crate) async fn flush(&mut self) {
        in_time(self.connection.flush()).await.unwrap();
    }

    pub(crate) async fn try_call(&mut self, method: Method<'_>) -> Result<Event, Close> {
        in_time(self.connection.call(self.channel, method)).await.map_err(reason)
    }

    pub(crate) async fn call(&mut self, method: Method<'_>) -> Event {
        self.try_call(method).await.unwrap()
    }

    pub(crate) async fn event(&mut self, wanted: impl Fn(Method<'_>) -> bool) -> Event {
        if let Some(at) = self.waiting.iter().position(|event| wanted(event.method())) {
            return self.waiting.remove(at).unwrap();
        }
        loop {
            let event = in_time(self.connection.next_event()).await.unwrap();
            if wanted(event.method()) {
                return event;
            }
            self.waiting.push_back(event);
        }
    }

    /// Waits until the broker closes the channel or the connection.
    pub(crate) async fn closed(&mut self) -> Close {
        loop {
            if let Err(error) = in_time(self.connection.next_event()).await {
                return reason(error);
            }
        }
    }
}

fn reason(error: Error) -> Close {
    error.close().unwrap_or_else(|| panic!("{error}")).clone()
}

/// Queues, exchanges and bindings.
impl Client {
    pub(crate) async fn try_declare(&mut self, queue: &str, arguments: Arguments<'_>) -> Result<(), Close> {
        self.declare_as(queue, &["durable"], arguments).await
    }

    /// A durable queue.
    pub(crate) async fn declare(&mut self, queue: &str, arguments: Arguments<'_>) {
        self.try_declare(queue, arguments).await.unwrap();
    }

    /// The `flags` are among `durable`, `exclusive` and `auto-delete`.
    pub(crate) async fn declare_as(
        &mut self,
        queue: &str,
        flags: &[&str],
        arguments: Arguments<'_>,
    ) -> Result<(), Close> {
        let (queue, arguments) = (queue.as_bytes(), table(arguments));
        let [durable, exclusive, auto_delete] =
            ["durable", "exclusive", "auto-delete"].map(|flag| flags.contains(&flag));
        let (passive, no_wait, arguments) = (false, false, arguments.as_table());
        self.try_call(Method::QueueDeclare {
            queue,
            passive,
            durable,
            exclusive,
            auto_delete,
            no_wait,
            arguments,
        })
        .await
        .map(drop)
    }

    /// How many messages are ready. A refusal closes the channel.
    pub(crate) async fn try_count(&mut self, queue: &str) -> Result<u32, Close> {
        let declare = Method::QueueDeclare {
            queue: queue.as_bytes(),
            passive: true,
            durable: false,
            exclusive: false,
            auto_delete: false,
            no_wait: false,
            arguments: Table::EMPTY,
        };
        match self.try_call(declare).await?.method() {
            Method::QueueDeclareOk { message_count, .. } => Ok(message_count),
            other => panic!("unexpected {other:?}"),
        }
    }

    pub(crate) async fn count(&mut self, queue: &str) -> u32 {
        self.try_count(queue).await.unwrap()
    }

    pub(crate) async fn await_count(&mut self, queue: &str, count: u32) {
        eventually(async || self.count(queue).await == count).await;
    }

    pub(crate) async fn delete(&mut self, queue: &str) {
        let queue = queue.as_bytes();
        self.call(Method::QueueDelete { queue, if_unused: false, if_empty: false, no_wait: false }).await;
    }

    pub(crate) async fn declare_exchange_as(
        &mut self,
        exchange: &str,
        kind: &str,
        durable: bool,
        arguments: Arguments<'_>,
    ) -> Result<(), Close> {
        let arguments = table(arguments);
        let declare = Method::ExchangeDeclare {
            exchange: exchange.as_bytes(),
            kind: kind.as_bytes(),
            passive: false,
            durable,
            auto_delete: false,
            internal: false,
            no_wait: false,
            arguments: arguments.as_table(),
        };
        self.try_call(declare).await.map(drop)
    }

    /// A durable exchange.
    pub(crate) async fn declare_exchange(&mut self, exchange: &str, kind: &str, arguments: Arguments<'_>) {
        self.declare_exchange_as(exchange, kind, true, arguments).await.unwrap();
    }

    pub(crate) async fn bind(&mut self, queue: &str, exchange: &str, key: &str, arguments: Arguments<'_>) {
        let ([queue, exchange, routing_key], arguments) =
            ([queue, exchange, key].map(str::as_bytes), table(arguments));
        let arguments = arguments.as_table();
        self.call(Method::QueueBind { queue, exchange, routing_key, no_wait: false, arguments }).await;
    }
}

/// Publishing.
impl Client {
    /// Waits for nothing. Every message is mandatory, so that a scenario can look for its return.
    pub(crate) fn post(&mut self, exchange: &str, key: &str, message: &Message) {
        let (exchange, routing_key) = (exchange.as_bytes(), key.as_bytes());
        self.send(Method::BasicPublish { exchange, routing_key, mandatory: true, immediate: false });
        self.connection.send_content(self.channel, &message.properties(), &message.body);
        self.published += 1;
    }

    /// The number of the last publish that the next confirm covers, or that it refuses.
    pub(crate) async fn confirm(&mut self) -> Result<u64, u64> {
        let event = self.event(|method| matches!(method, Method::BasicAck { .. } | Method::BasicNack { .. }));
        match event.await.method() {
            Method::BasicAck { delivery_tag, .. } => Ok(delivery_tag),
            Method::BasicNack { delivery_tag, .. } => Err(delivery_tag),
            _ => unreachable!("only these were awaited"),
        }
    }

    pub(crate) async fn publish_to(&mut self, exchange: &str, key: &str, message: Message) {
        self.post(exchange, key, &message);
        assert_eq!(self.confirm().await, Ok(self.published));
    }

    pub(crate) async fn publish(&mut self, queue: &str, message: Message) {
        self.publish_to("", queue, message).await;
    }

    pub(crate) async fn publish_all(&mut self, queue: &str, messages: impl IntoIterator<Item = Message>) {
        let mut confirmed = self.published;
        for message in messages {
            self.post("", queue, &message);
            while self.published - confirmed > WINDOW {
                confirmed = self.confirm().await.unwrap();
            }
        }
        while confirmed < self.published {
            confirmed = self.confirm().await.unwrap();
        }
    }
}

/// Consuming.
impl Client {
    /// A `prefetch` of zero means no limit.
    pub(crate) async fn try_consume(
        &mut self,
        queue: &str,
        prefetch: u16,
        arguments: Arguments<'_>,
    ) -> Result<(), Close> {
        self.call(Method::BasicQos { prefetch_size: 0, prefetch_count: prefetch, global: false }).await;
        let arguments = table(arguments);
        let consume = Method::BasicConsume {
            queue: queue.as_bytes(),
            consumer_tag: b"",
            no_local: false,
            no_ack: false,
            exclusive: false,
            no_wait: false,
            arguments: arguments.as_table(),
        };
        self.try_call(consume).await.map(drop)
    }

    pub(crate) async fn consume(&mut self, queue: &str, prefetch: u16) {
        self.try_consume(queue, prefetch, &[]).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> Received {
        Received::from_event(self.event(|method| matches!(method, Method::BasicDeliver { .. })).await)
            .unwrap()
    }

    /// Receives and acknowledges.
    pub(crate) async fn take(&mut self) -> Received {
        let received = self.receive().await;
        self.ack(&received);
        received
    }

    pub(crate) async fn take_texts(&mut self, count: usize) -> Vec<String> {
        let mut texts = Vec::new();
        while texts.len() < count {
            texts.push(self.take().await.text().to_owned());
        }
        texts
    }

    pub(crate) async fn get(&mut self, queue: &str) -> Option<Received> {
        Received::from_event(self.call(Method::BasicGet { queue: queue.as_bytes(), no_ack: false }).await)
    }

    /// Gets and acknowledges whatever is ready.
    pub(crate) async fn drain(&mut self, queue: &str) -> Vec<String> {
        let mut texts = Vec::new();
        while let Some(received) = self.get(queue).await {
            self.ack(&received);
            texts.push(received.text().to_owned());
        }
        texts
    }

    pub(crate) fn ack(&mut self, received: &Received) {
        self.send(Method::BasicAck { delivery_tag: received.tag, multiple: false });
    }

    pub(crate) fn requeue(&mut self, received: &Received) {
        self.send(Method::BasicReject { delivery_tag: received.tag, requeue: true });
    }

    pub(crate) fn reject(&mut self, received: &Received) {
        self.send(Method::BasicReject { delivery_tag: received.tag, requeue: false });
    }
}
