//! A queue with some mix of features, and the queue that takes its dead letters. Every feature that removes
//! messages comes with a dead-letter queue, so only a client can take a message out of a family.

use fastrand::Rng;
use leveret_broker::QueueDefinition;
use leveret_fields::Value;

use crate::harness::{Client, binding, delayed_exchange, queue, text};

pub(super) const FAN_OUT: &str = "amq.fanout";
pub(super) const DELAYED: &str = "later";
pub(super) const KEY_HEADER: &str = "key";

#[derive(Clone, Debug, Default)]
pub(crate) struct Family {
    pub(super) name: String,
    pub(super) durable: bool,
    pub(super) quorum: bool,
    pub(super) dead_letters: bool,
    /// The dead-letter queue rejects publishes at this length.
    dead_length: Option<u64>,
    pub(super) ttl: Option<u64>,
    pub(super) max_length: Option<u64>,
    pub(super) max_bytes: Option<u64>,
    pub(super) overflow: Option<&'static str>,
    max_priority: Option<u64>,
    single_active: bool,
    pub(super) delivery_limit: Option<u64>,
    /// The first wait, which each attempt doubles up to `MAX_RETRY_MILLIS`.
    retry_millis: Option<u64>,
    pub(super) keyed: bool,
    pub(super) deduplication: Option<u64>,
    pub(super) timeout: Option<u64>,
}

const MAX_RETRY_MILLIS: u64 = 300;

impl Family {
    /// Two durable queues, a quorum queue and a transient one.
    pub(crate) fn plain() -> Vec<Self> {
        let family = |number| Self {
            name: format!("q{number}"),
            durable: number < 3,
            quorum: number == 2,
            ..Self::default()
        };
        (0..4).map(family).collect()
    }

    pub(crate) fn mixed(seed: u64) -> Vec<Self> {
        let random = &mut Rng::with_seed(!seed);
        Self::plain().into_iter().map(|plain| plain.with_features(random)).collect()
    }

    fn with_features(self, random: &mut Rng) -> Self {
        let mut sometimes =
            |one_in: u8, from: u64, to: u64| (random.u8(..one_in) == 0).then(|| random.u64(from..to));
        Self {
            dead_letters: true,
            dead_length: sometimes(2, 1, 6),
            ttl: sometimes(4, 0, 1500),
            max_length: sometimes(3, 1, 40),
            max_bytes: sometimes(6, 500, 8000),
            overflow: sometimes(2, 0, 2).map(|mode| ["reject-publish", "reject-publish-dlx"][mode as usize]),
            max_priority: sometimes(3, 1, 10),
            // Without a limit of its own, a quorum queue that has dead letters gets the default of 20.
            delivery_limit: sometimes(3, 0, 4).or(self.quorum.then_some(20)),
            retry_millis: sometimes(2, 1, 100),
            deduplication: sometimes(2, 50, 3000),
            timeout: sometimes(3, 20, 400),
            single_active: random.u8(..6) == 0,
            keyed: random.bool(),
            ..self
        }
    }

    pub(super) fn dead_name(&self) -> String {
        format!("{}.dead", self.name)
    }

    pub(super) fn queues(&self) -> Vec<String> {
        [self.name.clone()].into_iter().chain(self.dead_letters.then(|| self.dead_name())).collect()
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.max_length.is_some() || self.max_bytes.is_some()
    }

    pub(super) fn counts_attempts(&self) -> bool {
        self.quorum || self.delivery_limit.is_some() || self.retry_millis.is_some()
    }

    pub(super) fn retry_wait(&self, attempt: u64) -> u64 {
        self.retry_millis.map_or(0, |first| (first << (attempt - 1).min(16)).min(MAX_RETRY_MILLIS))
    }

    fn arguments<'a>(&'a self, dead_name: &'a str) -> Vec<(&'static str, Value<'a>)> {
        let number = |number: Option<u64>| number.map(|number| Value::I64(number.cast_signed()));
        let arguments = [
            ("x-queue-type", self.quorum.then_some(text("quorum"))),
            ("x-dead-letter-exchange", self.dead_letters.then_some(text(""))),
            ("x-dead-letter-routing-key", self.dead_letters.then_some(text(dead_name))),
            ("x-message-ttl", number(self.ttl)),
            ("x-max-length", number(self.max_length)),
            ("x-max-length-bytes", number(self.max_bytes)),
            ("x-overflow", self.overflow.map(text)),
            ("x-max-priority", number(self.max_priority)),
            ("x-single-active-consumer", Some(Value::Bool(self.single_active))),
            ("x-delivery-limit", number(self.delivery_limit)),
            ("x-delayed-retry-type", self.retry_millis.and(Some(text("all")))),
            ("x-delayed-retry-min", number(self.retry_millis)),
            ("x-delayed-retry-max", number(self.retry_millis.and(Some(MAX_RETRY_MILLIS)))),
            ("x-delayed-retry-factor", number(self.retry_millis.and(Some(2)))),
            ("x-group-header", self.keyed.then_some(text(KEY_HEADER))),
            ("x-message-deduplication", Some(Value::Bool(self.deduplication.is_some()))),
            ("x-cache-ttl", number(self.deduplication)),
            ("x-consumer-timeout", number(self.timeout)),
        ];
        arguments.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    pub(super) fn declare(&self, Client { session, output, .. }: &mut Client) {
        let mut declare = |name: &str, arguments: &[(&str, Value<'_>)]| {
            let definition = QueueDefinition { durable: self.durable, ..queue(name, arguments) };
            session.declare_queue(definition, output).unwrap();
        };
        let dead_name = self.dead_name();
        if self.dead_letters {
            let length = Value::I64(self.dead_length.map_or(i64::MAX, u64::cast_signed));
            declare(&dead_name, &[("x-max-length", length), ("x-overflow", text("reject-publish"))]);
        }
        declare(&self.name, &self.arguments(&dead_name));
        session.declare_exchange(delayed_exchange(DELAYED), output).unwrap();
        for exchange in [FAN_OUT, DELAYED] {
            session.bind(binding(exchange, &self.name), output).unwrap();
        }
    }
}
