//! What queues need to know about a message, read and checked once where it enters.

use leveret_fields::{Properties, Table, Value};
use xxhash_rust::xxh3;

use crate::message::{HAS_BCC, HAS_COPIES};
use crate::{Draft, Millis};

/// The header that a delayed-message exchange reads.
const DELAY_HEADER: &str = "x-delay";
pub(crate) const DEDUPLICATION_HEADER: &str = "x-deduplication-header";
/// RabbitMQ's limit on a time to live: ten years.
pub const MAX_TTL_MILLIS: u64 = 315_360_000_000;

/// Displays as RabbitMQ's text, where it has one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidMessage {
    #[error("invalid expiration '{value}': {problem}")]
    Expiration { value: String, problem: String },
    #[error("invalid message: {{unacceptable_type_in_header,\"{header}\",{found}}}, expected {expected}")]
    HeaderType { header: String, found: &'static str, expected: &'static str },
    #[error("invalid message: {{value_negative_in_header,\"{header}\",{value}}}")]
    NegativeHeader { header: String, value: i64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope {
    pub persistent: bool,
    pub(crate) priority: u8,
    flags: u8,
    /// For a message that comes from another queue: a crash could put it back there, with no mark on it.
    pub(crate) gated: bool,
    /// For the same: that has happened, and it may have been delivered.
    pub(crate) returned: bool,
    pub(crate) ttl: Option<u64>,
    deliver_after: u64,
    deliver_at: Millis,
}

impl Envelope {
    #[inline(always)]
    pub fn read(properties: &Properties<'_>) -> Result<Self, InvalidMessage> {
        let mut envelope = Self::plain(properties.is_persistent(), properties.priority);
        envelope.ttl = properties.expiration.map(parse_expiration).transpose()?;
        if let Some(headers) = properties.headers {
            (envelope.flags, envelope.deliver_after, envelope.deliver_at) = Self::read_headers(headers)?;
        }
        Ok(envelope)
    }

    #[inline]
    pub(crate) fn plain(persistent: bool, priority: Option<u8>) -> Self {
        Self { persistent, priority: priority.unwrap_or(0), ..Self::default() }
    }

    fn read_headers(headers: Table<'_>) -> Result<(u8, u64, Millis), InvalidMessage> {
        let (mut flags, mut deliver_after, mut deliver_at) = (0, 0, 0);
        for (key, value) in headers {
            match key {
                b"CC" | b"BCC" => {
                    value.as_array().ok_or_else(|| wrong_type(key, value, "an array"))?;
                    flags |= HAS_COPIES | if key == b"BCC" { HAS_BCC } else { 0 };
                }
                b"x-deliver-after" => deliver_after = non_negative(key, value)?,
                b"x-deliver-at" => deliver_at = non_negative(key, value)?,
                _ if key == DEDUPLICATION_HEADER.as_bytes() => match value {
                    Value::Table(_) | Value::Array(_) => {
                        return Err(wrong_type(key, value, "a single value"));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Ok((flags, deliver_after, deliver_at))
    }

    /// Starts the message whose `properties`, in encoded form, this envelope was read from.
    #[inline(always)]
    pub fn draft(&self, exchange: &[u8], routing_key: &[u8], properties: &[u8], body_bytes: usize) -> Draft {
        Draft::new(self.flags, exchange, routing_key, properties, body_bytes)
    }

    /// When the message may be delivered. With both headers, the later moment counts.
    #[inline]
    pub(crate) fn due(&self, now: Millis) -> Millis {
        after(now, self.deliver_after).max(self.deliver_at)
    }

    /// How long a delayed-message exchange holds a message with these headers. The plugin negates the header
    /// of a message that has waited, and passes on at once whatever is not positive.
    pub fn exchange_delay(headers: Table<'_>) -> Result<u64, InvalidMessage> {
        let Some(value) = headers.get(DELAY_HEADER) else { return Ok(0) };
        // Clients send it as they find convenient, and the plugin takes all of these.
        let millis = match value {
            Value::F32(millis) if millis.is_finite() => Some(millis.ceil() as i64),
            Value::F64(millis) if millis.is_finite() => Some(millis.ceil() as i64),
            Value::Text(_) => value.as_str().and_then(|text| text.parse().ok()),
            _ => value.as_i64(),
        };
        Ok(millis
            .ok_or_else(|| wrong_type(DELAY_HEADER.as_bytes(), value, "a number of milliseconds"))?
            .max(0)
            .cast_unsigned())
    }
}

/// The first tick of the clock by which `millis` have surely passed, since `now` was rounded down.
#[inline]
pub(crate) fn after(now: Millis, millis: u64) -> Millis {
    if millis == 0 { now } else { now.saturating_add(millis).saturating_add(1) }
}

/// Identifies a header's value, the same in every release. A number equals its decimal text.
pub fn fingerprint(headers: Table<'_>, name: &[u8]) -> Option<u128> {
    Some(match headers.get(name)? {
        Value::Void => return None,
        Value::Text(bytes) | Value::Bytes(bytes) => xxh3::xxh3_128(bytes),
        other => xxh3::xxh3_128(other.to_string().as_bytes()),
    })
}

fn wrong_type(header: &[u8], value: Value<'_>, expected: &'static str) -> InvalidMessage {
    InvalidMessage::HeaderType {
        header: String::from_utf8_lossy(header).into(),
        found: value.type_name(),
        expected,
    }
}

fn non_negative(header: &[u8], value: Value<'_>) -> Result<u64, InvalidMessage> {
    let value = value.as_i64().ok_or_else(|| wrong_type(header, value, "an integer of milliseconds"))?;
    let negative =
        |_| InvalidMessage::NegativeHeader { header: String::from_utf8_lossy(header).into(), value };
    value.try_into().map_err(negative)
}

fn parse_expiration(text: &[u8]) -> Result<u64, InvalidMessage> {
    let text = String::from_utf8_lossy(text);
    let problem = match text.parse::<i128>() {
        Ok(millis) if millis < 0 => format!("{{value_negative,{millis}}}"),
        Ok(millis) if millis > MAX_TTL_MILLIS.into() => format!("{{value_too_large,{millis}}}"),
        Ok(millis) => return Ok(millis as u64),
        Err(_) => "no_integer".to_owned(),
    };
    Err(InvalidMessage::Expiration { value: text.into(), problem })
}
