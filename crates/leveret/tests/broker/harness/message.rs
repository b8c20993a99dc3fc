//! Messages to publish, and messages that have arrived.

use leveret_amqp_client::Event;
use leveret_fields::Properties;

use super::{Method, TableBuf, Value};

pub(crate) const fn text(text: &str) -> Value<'_> {
    Value::Text(text.as_bytes())
}

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub(super) body: Vec<u8>,
    persistent: bool,
    headers: TableBuf,
    expiration: Option<String>,
    priority: Option<u8>,
}

pub(crate) fn transient(body: impl Into<Vec<u8>>) -> Message {
    Message { body: body.into(), ..Message::default() }
}

pub(crate) fn persistent(body: impl Into<Vec<u8>>) -> Message {
    Message { persistent: true, ..transient(body) }
}

impl Message {
    pub(crate) fn header(self, name: &str, value: Value<'_>) -> Self {
        Self { headers: self.headers.with(name, value), ..self }
    }

    pub(crate) fn expiration(self, millis: impl ToString) -> Self {
        Self { expiration: Some(millis.to_string()), ..self }
    }

    pub(crate) fn priority(self, priority: u8) -> Self {
        Self { priority: Some(priority), ..self }
    }

    pub(super) fn properties(&self) -> Properties<'_> {
        Properties {
            delivery_mode: self.persistent.then_some(2),
            headers: (!self.headers.is_empty()).then(|| self.headers.as_table()),
            expiration: self.expiration.as_deref().map(str::as_bytes),
            priority: self.priority,
            ..Properties::default()
        }
    }
}

/// A body whose every byte follows from its number. Its period is odd, so a misplaced frame or page shows.
pub(crate) fn numbered(number: u64, bytes: usize) -> Vec<u8> {
    let mut body = [&number.to_be_bytes()[..], b"leveret"].concat().repeat(bytes.div_ceil(15));
    body.truncate(bytes);
    body
}

/// Also checks that the body is intact.
pub(crate) fn number_of(body: &[u8]) -> u64 {
    let number = u64::from_be_bytes(*body.first_chunk().unwrap());
    assert!(body == numbered(number, body.len()), "message {number} is damaged");
    number
}

#[derive(Debug)]
pub(crate) struct Received {
    pub(crate) tag: u64,
    pub(crate) redelivered: bool,
    event: Event,
}

impl Received {
    pub(super) fn from_event(event: Event) -> Option<Self> {
        match event.method() {
            Method::BasicDeliver { delivery_tag: tag, redelivered, .. }
            | Method::BasicGetOk { delivery_tag: tag, redelivered, .. } => {
                Some(Self { tag, redelivered, event })
            }
            _ => None,
        }
    }

    pub(crate) fn body(&self) -> &[u8] {
        self.event.body()
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(self.body()).unwrap()
    }

    pub(crate) fn header(&self, name: &str) -> Option<Value<'_>> {
        self.event.properties().headers?.get(name)
    }

    pub(crate) fn integer_header(&self, name: &str) -> Option<i64> {
        self.header(name)?.as_i64()
    }
}
