//! The keys of a policy, and how they combine with a queue's or an exchange's own arguments.
//!
//! A key is its argument's name without `x-`. Of limits the lowest counts, wherever it comes from. Otherwise an
//! argument beats an operator policy, which beats a policy.

use leveret_fields::{Table, TableBuf, Value};
use leveret_shard::Settings;

use super::exchange::ALTERNATE;
use super::{Arguments, interval};
use crate::error::Subject;
use crate::{Error, Name, Policies, QueueDefinition, QueueType, Tier};

const LIMITS: &[&str] = &[
    "expires",
    "message-ttl",
    "max-length",
    "max-length-bytes",
    "max-age",
    "delivery-limit",
    "consumer-timeout",
];
/// Keys that make sense only together are side by side.
const FEATURES: &[&[&str]] = &[
    &["dead-letter-exchange", "dead-letter-routing-key"],
    &["delayed-retry-type", "delayed-retry-min", "delayed-retry-max", "delayed-retry-factor"],
    &["message-deduplication", "cache-ttl"],
    &["overflow"],
    &["max-priority"],
    &["single-active-consumer"],
    &["group-header"],
];
/// RabbitMQ passes over a policy that has a key for other types of queue, and operators rely on that. These are
/// such keys, apart from those that have a meaning for the type here.
const NOT_FOR_CLASSIC: &[&str] = &[
    "max-age",
    "dead-letter-strategy",
    "max-in-memory-length",
    "max-in-memory-bytes",
    "target-group-size",
    "initial-cluster-size",
    "stream-max-segment-size-bytes",
];
const NOT_FOR_QUORUM: &[&str] = &[
    "max-age",
    "queue-mode",
    "queue-master-locator",
    "initial-cluster-size",
    "stream-max-segment-size-bytes",
];
const FOR_STREAMS: &[&str] = &[
    "max-length-bytes",
    "max-age",
    "message-deduplication",
    "cache-ttl",
    "consumer-timeout",
    "queue-version",
    "queue-leader-locator",
    "initial-cluster-size",
    "stream-max-segment-size-bytes",
    "stream-filter-size-bytes",
    ALTERNATE,
];
/// RabbitMQ's ways to tune its storage and replication. They are accepted, and change nothing.
const WITHOUT_EFFECT: &[&str] = &[
    "dead-letter-strategy",
    "queue-mode",
    "queue-version",
    "queue-leader-locator",
    "queue-master-locator",
    "max-in-memory-length",
    "max-in-memory-bytes",
    "target-group-size",
    "initial-cluster-size",
    "stream-max-segment-size-bytes",
    "stream-filter-size-bytes",
    "ha-mode",
    "ha-params",
    "ha-sync-mode",
    "ha-sync-batch-size",
    "ha-promote-on-shutdown",
    "ha-promote-on-failure",
];

fn groups() -> impl Iterator<Item = &'static [&'static str]> {
    LIMITS.chunks(1).chain(FEATURES.iter().copied())
}

fn is_queue_key(key: &str) -> bool {
    groups().flatten().chain(WITHOUT_EFFECT).any(|known| *known == key)
}

fn argument(key: &str) -> String {
    format!("x-{key}")
}

/// Whether a policy with these keys can apply to a queue of this type.
pub(crate) fn suits(keys: Table<'_>, kind: QueueType) -> bool {
    keys.iter().all(|(key, _)| {
        let is_in = |list: &[&str]| list.iter().any(|known| known.as_bytes() == key);
        match kind {
            QueueType::Classic => !is_in(NOT_FOR_CLASSIC),
            QueueType::Quorum => !is_in(NOT_FOR_QUORUM) && !key.starts_with(b"ha-"),
            QueueType::Stream => is_in(FOR_STREAMS),
        }
    })
}

/// A declaration keeps the arguments that it does not know. A change in place has no reason to, and must not seem
/// to work when a name is misspelt.
pub(crate) fn check_changes(
    changes: Table<'_>,
    current: Table<'_>,
    subject: Subject<'_>,
) -> Result<(), Error> {
    let is_known = |key: &str| key == "queue-type" || is_queue_key(key);
    changes.iter().filter(|(key, _)| current.get(key).is_none()).try_for_each(|(key, _)| {
        let key = String::from_utf8_lossy(key);
        let advice = match key.strip_prefix("x-") {
            Some(name) if is_known(name) => return Ok(()),
            None if is_known(&key) => format!("; use 'x-{key}'"),
            _ => String::new(),
        };
        Err(Error::Precondition(format!("unknown argument '{key}' for {subject}{advice}")))
    })
}

pub(crate) fn check_policy(vhost: &Name, name: &Name, keys: Table<'_>) -> Result<(), Error> {
    let subject = Subject { kind: "policy", name: name.as_ref(), vhost };
    let (mut for_queues, mut for_streams) = (TableBuf::new(), TableBuf::new());
    for (key, value) in keys {
        match &*String::from_utf8_lossy(key) {
            ALTERNATE => drop(Arguments { table: keys, subject }.short_text(ALTERNATE)?),
            "max-age" => for_streams.push("x-max-age", value),
            key if is_queue_key(key) => for_queues.push(argument(key), value),
            key => {
                let advice = if key.starts_with("x-") { "; a policy's keys have no 'x-'" } else { "" };
                return Err(Error::Precondition(format!(
                    "'{key}' is not a recognised setting in {subject}{advice}"
                )));
            }
        }
    }
    if keys.is_empty() {
        return Err(Error::Precondition(format!("{subject} has no definition")));
    }
    // The exchange for a dead-letter routing key may come from the queue.
    for_queues.push("x-dead-letter-exchange", Value::Text(b""));
    [(for_queues, QueueType::Classic), (for_streams, QueueType::Stream)].iter().try_for_each(
        |(table, kind)| {
            let arguments = Arguments { table: table.as_table(), subject };
            arguments.queue_settings(vhost, &QueueDefinition::default(), *kind).map(drop)
        },
    )
}

/// Where a setting comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Argument,
    Policy(Tier),
    Default,
}

pub struct Setting<'a> {
    pub key: &'static str,
    pub value: Value<'a>,
    pub source: Source,
}

/// Lower for the candidate that wins. Of equals the first does.
fn rank(key: &str, value: &Value<'_>) -> u64 {
    match value.as_i64() {
        _ if !LIMITS.contains(&key) => 0,
        // A negative limit is none.
        Some(number) => number.cast_unsigned(),
        None => value.as_str().and_then(interval).unwrap_or(u64::MAX),
    }
}

impl Policies {
    fn offers(&self, key: &str) -> impl Iterator<Item = (Value<'_>, Source)> {
        [Tier::Operator, Tier::User].into_iter().filter_map(move |tier| {
            Some((self.0[tier as usize].as_ref()?.definition.keys.as_table().get(key)?, Source::Policy(tier)))
        })
    }

    /// Both policies as one.
    pub fn merged(&self) -> TableBuf {
        let keys = groups().flatten().chain(WITHOUT_EFFECT).chain(&[ALTERNATE]);
        keys.filter_map(|key| Some((key, self.offers(key).min_by_key(|(value, _)| rank(key, value))?.0)))
            .collect()
    }

    pub(crate) fn alternate_exchange(&self, arguments: Table<'_>) -> Option<Box<[u8]>> {
        let name = arguments.get(ALTERNATE).or_else(|| Some(self.offers(ALTERNATE).next()?.0))?;
        name.as_bytes().map(Into::into)
    }

    /// What is in force for a queue whose own arguments are valid. A policy's keys for a feature are passed over
    /// if they do not fit the queue, as a routing key for dead letters does not where there is no exchange for them.
    pub fn settings<'a>(&'a self, queue: &'a QueueDefinition, kind: QueueType) -> Vec<Setting<'a>> {
        let own = |key: &str| Some((queue.arguments.as_table().get(argument(key))?, Source::Argument));
        let setting = |key, (value, source)| Setting { key, value, source };
        let mut settings = Vec::new();
        for group in groups() {
            let best = |&key: &&'static str| {
                // As in RabbitMQ, a policy decides how a quorum queue overflows.
                let own = own(key).filter(|_| {
                    kind != QueueType::Quorum || key != "overflow" || self.offers(key).next().is_none()
                });
                Some(setting(
                    key,
                    own.into_iter().chain(self.offers(key)).min_by_key(|(value, _)| rank(key, value))?,
                ))
            };
            let combined: Vec<_> = group.iter().filter_map(best).collect();
            if combined.is_empty() || read(&combined, &Name::default(), queue, kind).is_ok() {
                settings.extend(combined);
            } else {
                settings.extend(group.iter().filter_map(|&key| Some(setting(key, own(key)?))));
            }
        }
        settings
    }

    /// The error is about the queue's own arguments.
    pub(crate) fn queue_settings(
        &self,
        vhost: &Name,
        queue: &QueueDefinition,
        kind: QueueType,
    ) -> Result<Settings, Error> {
        let subject = Subject::queue(vhost, &queue.name);
        let own =
            Arguments { table: queue.arguments.as_table(), subject }.queue_settings(vhost, queue, kind)?;
        if *self == Self::default() { Ok(own) } else { read(&self.settings(queue, kind), vhost, queue, kind) }
    }
}

fn read(
    settings: &[Setting<'_>],
    vhost: &Name,
    queue: &QueueDefinition,
    kind: QueueType,
) -> Result<Settings, Error> {
    let table: TableBuf = settings.iter().map(|setting| (argument(setting.key), setting.value)).collect();
    let subject = Subject::queue(vhost, &queue.name);
    Arguments { table: table.as_table(), subject }.queue_settings(vhost, queue, kind)
}
