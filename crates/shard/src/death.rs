//! Turns a message into a dead letter, with RabbitMQ's `x-death` history and its rule against cycles.

use leveret_fields::{ArrayBuf, Properties, Table, TableBuf, Value};
use serde::{Deserialize, Serialize};

use crate::message::{HAS_BCC, HAS_COPIES, HAS_DIED};
use crate::{DeadLetter, Draft, Message, Millis, Tally};

const HISTORY: &[u8] = b"x-death";
const FIRST_DEATH: [&str; 3] = ["x-first-death-reason", "x-first-death-queue", "x-first-death-exchange"];
const LAST_DEATH: [&str; 3] = ["x-last-death-reason", "x-last-death-queue", "x-last-death-exchange"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reason {
    Rejected,
    Expired,
    Overflow,
    DeliveryLimit,
}

impl Reason {
    pub(crate) fn dropped(self) -> Tally {
        match self {
            Self::Rejected => Tally::DroppedRejected,
            Self::Expired => Tally::DroppedExpired,
            Self::Overflow => Tally::DroppedOverflow,
            Self::DeliveryLimit => Tally::DroppedDeliveryLimit,
        }
    }

    fn value(self) -> Value<'static> {
        Value::Text(match self {
            Self::Rejected => b"rejected",
            Self::Expired => b"expired",
            Self::Overflow => b"maxlen",
            Self::DeliveryLimit => b"delivery_limit",
        })
    }
}

/// The latest death comes first. A history that the publisher supplied is not believed.
fn history<'a>(message: &Message, headers: Table<'a>) -> impl Iterator<Item = Table<'a>> + Clone + use<'a> {
    let deaths = message.has(HAS_DIED).then(|| headers.get(HISTORY)?.as_array()).flatten();
    deaths.unwrap_or_default().iter().filter_map(|death| death.as_table())
}

/// The queues that a dead letter left since a client last rejected it. Entering one again would start a loop
/// that no client takes part in.
pub(crate) fn closed_queues(letter: &Message) -> impl Iterator<Item = &[u8]> + Clone {
    history(letter, letter.headers())
        .take_while(|death| death.get("reason") != Some(Reason::Rejected.value()))
        .filter_map(|death| death.get("queue")?.as_bytes())
}

pub(crate) fn dead_letter(
    message: &Message,
    queue: &str,
    reason: Reason,
    to: &DeadLetter,
    now: Millis,
) -> Message {
    let properties = message.properties();
    let old = properties.headers.unwrap_or_default();
    let summary = [reason.value(), Value::Text(queue.as_bytes()), Value::Text(message.exchange())];

    let is_same =
        |death: &Table<'_>| death.get("reason") == Some(summary[0]) && death.get("queue") == Some(summary[1]);
    let latest = match history(message, old).find(is_same) {
        Some(death) => count_again(death),
        None => first_of_its_kind(message, &properties, summary, now),
    };
    let earlier = history(message, old).filter(|death| !is_same(death));
    let deaths: ArrayBuf = [latest.as_table()].into_iter().chain(earlier).map(Value::Table).collect();

    let first = if message.has(HAS_DIED) { &[][..] } else { &FIRST_DEATH };
    let is_replaced = |key: &[u8]| {
        key == HISTORY
            || first.iter().chain(&LAST_DEATH).any(|name| name.as_bytes() == key)
            || (to.routing_key.is_some() && key == b"BCC")
    };
    let mut headers = TableBuf::with_capacity(old.as_bytes().len() + 512);
    headers.extend(old.iter().filter(|(key, _)| !is_replaced(key)));
    headers.push(HISTORY, Value::Array(deaths.as_array()));
    headers.extend(first.iter().zip(summary).chain(LAST_DEATH.iter().zip(summary)));

    let mut encoded = Vec::with_capacity(headers.as_table().as_bytes().len() + 64);
    Properties { headers: Some(headers.as_table()), expiration: None, ..properties }.encode(&mut encoded);
    let flags = HAS_DIED | if to.routing_key.is_none() { message.0[0] & (HAS_BCC | HAS_COPIES) } else { 0 };
    let key = to.routing_key.as_deref().unwrap_or(message.routing_key());
    let mut letter = Draft::new(flags, &to.exchange, key, &encoded, message.body().len());
    letter.extend(message.body());
    letter.finish()
}

fn count_again(death: Table<'_>) -> TableBuf {
    let fields = death.iter().map(|(key, value)| match value {
        Value::I64(count) if key == b"count" => (key, Value::I64(count + 1)),
        _ => (key, value),
    });
    fields.collect()
}

fn first_of_its_kind(
    message: &Message,
    properties: &Properties<'_>,
    summary: [Value<'_>; 3],
    now: Millis,
) -> TableBuf {
    let copies = properties
        .headers
        .filter(|_| message.has_copies())
        .and_then(|headers| headers.get("CC")?.as_array())
        .unwrap_or_default();
    let copies = copies.iter().filter(|key| key.as_bytes().is_some());
    let keys: ArrayBuf = [Value::Text(message.routing_key())].into_iter().chain(copies).collect();
    let [reason, queue, exchange] = summary;
    let mut death = TableBuf::with_capacity(192)
        .with("count", Value::I64(1))
        .with("reason", reason)
        .with("queue", queue)
        .with("time", Value::Timestamp(now / 1000))
        .with("exchange", exchange)
        .with("routing-keys", Value::Array(keys.as_array()));
    death.extend(properties.expiration.map(|millis| ("original-expiration", Value::Text(millis))));
    death
}

pub(crate) fn has_died(message: &Message) -> bool {
    message.has(HAS_DIED)
}
