//! The arguments of a queue.

use leveret_fields::{Table, Value};
use leveret_shard::{DeadLetter, MAX_TTL_MILLIS, Overflow, QueueKind, Retry, Settings};

use super::{Arguments, interval};
use crate::catalog::TAP_PREFIX;
use crate::{Error, Name, QueueDefinition, QueueType};

const TYPE: &str = "x-queue-type";
const TYPES: [(&str, QueueType); 3] =
    [("classic", QueueType::Classic), ("quorum", QueueType::Quorum), ("stream", QueueType::Stream)];
/// As in RabbitMQ, a repeated declaration need not agree on this one.
const CONSUMER_TIMEOUT: &str = "x-consumer-timeout";
const QUORUM_DELIVERY_LIMIT: u32 = 20;

/// These concern messages that leave when they are consumed, which a stream's never do.
const NOT_FOR_STREAMS: &[&str] = &[
    "x-dead-letter-exchange",
    "x-dead-letter-routing-key",
    "x-dead-letter-strategy",
    "x-overflow",
    "x-max-priority",
    "x-single-active-consumer",
    "x-delivery-limit",
    "x-delayed-retry-type",
    "x-delayed-retry-min",
    "x-delayed-retry-max",
    "x-delayed-retry-factor",
    "x-group-header",
];
const FOR_ALL: &[&str] = &[
    "x-expires",
    "x-message-ttl",
    "x-max-age",
    "x-max-length",
    "x-max-length-bytes",
    "x-message-deduplication",
    "x-cache-ttl",
    "x-queue-mode",
    "x-queue-leader-locator",
];
/// RabbitMQ's ways to tune its storage and replication. They are checked, and change nothing.
const IGNORED_COUNTS: &[&str] = &[
    "x-max-in-memory-length",
    "x-max-in-memory-bytes",
    "x-quorum-initial-group-size",
    "x-quorum-target-group-size",
    "x-initial-cluster-size",
    "x-stream-max-segment-size-bytes",
    "x-stream-filter-size-bytes",
];

impl QueueType {
    pub fn name(self) -> &'static str {
        TYPES[self as usize].0
    }

    pub fn from_name(name: &str) -> Option<Self> {
        TYPES.into_iter().find(|&(known, _)| known == name).map(|(_, kind)| kind)
    }
}

impl Arguments<'_> {
    /// The type that was asked for, if any.
    pub(crate) fn queue_type(&self) -> Result<Option<QueueType>, Error> {
        // RabbitMQ takes this for its default.
        if self.table.get(TYPE) == Some(Value::Text(b"undefined")) {
            return Ok(None);
        }
        self.choice(TYPE, &TYPES)
    }

    pub(crate) fn queue_settings(
        &self,
        vhost: &Name,
        queue: &QueueDefinition,
        kind: QueueType,
    ) -> Result<Settings, Error> {
        self.subject.check_same(TYPE, self.queue_type()?.unwrap_or(kind).name(), kind.name())?;
        let kind = match kind {
            QueueType::Classic => QueueKind::Classic,
            QueueType::Quorum => QueueKind::Quorum,
            QueueType::Stream => QueueKind::Stream,
        };
        if kind == QueueKind::Stream {
            NOT_FOR_STREAMS
                .iter()
                .chain(&[CONSUMER_TIMEOUT])
                .try_for_each(|key| self.forbid(key, "streams do not support it"))?;
        } else {
            self.forbid("x-max-age", "only streams support it; use x-message-ttl")?;
        }
        self.check_ignored()?;
        let dead_letter = self.dead_letter()?;
        let delivery_limit = match self.integer("x-delivery-limit", -1..=i64::MAX)? {
            Some(limit) => u32::try_from(limit).ok(),
            // No default may discard a message.
            None => (kind == QueueKind::Quorum && dead_letter.is_some()).then_some(QUORUM_DELIVERY_LIMIT),
        };
        let overflows = [
            ("drop-head", Overflow::DropHead),
            ("reject-publish", Overflow::RejectPublish),
            ("reject-publish-dlx", Overflow::RejectPublishAndDeadLetter),
        ];
        let ttl = self.millis("x-message-ttl", 0)?;
        Ok(Settings {
            vhost: vhost.0.clone(),
            name: queue.name.0.clone(),
            kind,
            auto_delete: queue.auto_delete,
            is_tap: queue.name.starts_with(TAP_PREFIX),
            ttl_millis: ttl,
            max_age_millis: ttl
                .filter(|_| kind == QueueKind::Stream)
                .into_iter()
                .chain(self.max_age()?)
                .min(),
            unused_millis: self.millis("x-expires", 1)?,
            max_length: self.count("x-max-length")?,
            max_bytes: self.count("x-max-length-bytes")?,
            overflow: self.choice("x-overflow", &overflows)?.unwrap_or_default(),
            dead_letter,
            max_priority: self.integer("x-max-priority", 0..=255)?.unwrap_or(0) as u8,
            single_active_consumer: self.flag("x-single-active-consumer")?,
            delivery_limit,
            retry: self.retry()?,
            group_header: self.header_name("x-group-header")?,
            deduplication_millis: self.deduplication()?,
            consumer_timeout_millis: self.consumer_timeout()?,
        })
    }

    fn check_ignored(&self) -> Result<(), Error> {
        IGNORED_COUNTS.iter().try_for_each(|key| self.count(key).map(drop))?;
        self.integer("x-queue-version", 1..=2)?;
        let one_of =
            |key, names: &[&str]| self.choice(key, &names.iter().map(|&name| (name, ())).collect::<Vec<_>>());
        one_of("x-queue-mode", &["default", "lazy"])?;
        one_of("x-dead-letter-strategy", &["at-most-once", "at-least-once"])?;
        one_of(
            "x-queue-leader-locator",
            &["client-local", "balanced", "random", "least-leaders", "min-masters"],
        )
        .map(drop)
    }

    fn dead_letter(&self) -> Result<Option<DeadLetter>, Error> {
        let routing_key = self.short_text("x-dead-letter-routing-key")?;
        let Some(exchange) = self.short_text("x-dead-letter-exchange")? else {
            return self.forbid("x-dead-letter-routing-key", "routing_key_but_no_dlx_defined").map(|()| None);
        };
        Ok(Some(DeadLetter { exchange, routing_key }))
    }

    fn max_age(&self) -> Result<Option<u64>, Error> {
        let read = |text| {
            interval(text)
                .filter(|&millis| millis > 0)
                .ok_or_else(|| self.invalid("x-max-age", "invalid_max_age"))
        };
        self.typed("x-max-age", Value::as_str)?.map(read).transpose()
    }

    pub(super) fn header_name(&self, key: &str) -> Result<Option<Box<[u8]>>, Error> {
        match self.short_text(key)? {
            Some(name) if name.is_empty() => Err(self.invalid(key, "expected the name of a header")),
            name => Ok(name),
        }
    }

    pub(crate) fn consumer_timeout(&self) -> Result<Option<u64>, Error> {
        self.millis(CONSUMER_TIMEOUT, 1)
    }

    fn deduplication(&self) -> Result<Option<u64>, Error> {
        match (self.flag("x-message-deduplication")?, self.millis("x-cache-ttl", 1)?) {
            (true, None) => Err(self.invalid("x-cache-ttl", "x-message-deduplication needs it")),
            (enabled, window) => Ok(window.filter(|_| enabled)),
        }
    }

    fn retry(&self) -> Result<Option<Retry>, Error> {
        const KEYS: [&str; 4] =
            ["x-delayed-retry-type", "x-delayed-retry-min", "x-delayed-retry-max", "x-delayed-retry-factor"];
        let [kind, min, max, factor] = KEYS;
        let kinds = [
            ("disabled", (false, false)),
            ("all", (true, true)),
            ("failed", (true, false)),
            ("returned", (false, true)),
        ];
        let (min_millis, max_millis) = (self.millis(min, 1)?, self.millis(max, 1)?.unwrap_or(MAX_TTL_MILLIS));
        let scale = self.typed(factor, Value::as_f64)?;
        if scale.is_some_and(|scale| !(1.0..f64::INFINITY).contains(&scale)) {
            return Err(self.invalid(factor, "expected a number that is at least 1"));
        }
        if min_millis.is_some_and(|min_millis| min_millis > max_millis) {
            return Err(self.invalid(max, format_args!("less than {min}")));
        }
        match self.choice(kind, &kinds)? {
            None => KEYS
                .iter()
                .try_for_each(|key| self.forbid(key, format_args!("it needs {kind}")))
                .map(|()| None),
            Some((false, false)) => Ok(None),
            Some((when_failed, when_returned)) => {
                let min_millis =
                    min_millis.ok_or_else(|| self.invalid(min, format_args!("{kind} needs it")))?;
                Ok(Some(Retry { when_failed, when_returned, min_millis, max_millis, factor: scale }))
            }
        }
    }

    pub(crate) fn check_same_queue(&self, current: Table<'_>) -> Result<(), Error> {
        self.check_same(current, FOR_ALL)?;
        self.check_same(current, NOT_FOR_STREAMS)
    }
}
