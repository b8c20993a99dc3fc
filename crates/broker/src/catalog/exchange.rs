//! One exchange, and the index that finds its matching bindings.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use leveret_fields::Table;
use leveret_routing::{ExchangeKind, Rendezvous, Router};
use leveret_shard::{Message, QueueId, Settings, fingerprint};
use xxhash_rust::xxh3::xxh3_64;

use super::{Binding, Bindings, ExchangeDefinition, Target, VhostKey};
use crate::arguments::{HashOn, Matching};
use crate::{Error, Policies};

pub(crate) enum Index {
    /// The default exchange, which knows every queue by its name.
    QueueNames,
    Bindings(Router<Target>),
    Hash(Rendezvous<Target>, HashOn),
}

pub(crate) struct Exchange {
    pub(crate) vhost: VhostKey,
    pub(crate) definition: ExchangeDefinition,
    pub(crate) index: Index,
    pub(crate) policies: Policies,
    pub(super) alternate: Option<Box<[u8]>>,
    /// Where a delayed-message exchange keeps what is not due yet.
    pub(crate) delay_queue: Option<(QueueId, Arc<Settings>)>,
    pub(crate) bindings: Bindings,
    pub(crate) inbound: Bindings,
    /// The messages that clients published to it, and the copies that those became.
    pub(crate) traffic: [AtomicU64; 2],
}

impl Exchange {
    pub(super) fn set_policies(&mut self, policies: Policies) {
        self.alternate = policies.alternate_exchange(self.definition.arguments.as_table());
        self.policies = policies;
    }
}

impl Index {
    pub(super) fn new(matching: Matching) -> Self {
        match matching {
            Matching::Bindings(kind) => Self::Bindings(Router::new(kind)),
            Matching::Hash(on) => Self::Hash(Rendezvous::default(), on),
        }
    }

    /// Changes nothing if the binding makes no sense for this type of exchange.
    pub(super) fn bind(&mut self, binding: &Binding, target_name: &[u8]) -> Result<(), Error> {
        let key = binding.key.as_bytes();
        match self {
            Self::QueueNames => Err(default_exchange()),
            Self::Bindings(router) => router
                .bind(binding.target, key, binding.arguments.as_table())
                .map_err(|error| Error::Precondition(error.to_string())),
            Self::Hash(shares, _) => {
                let invalid = || {
                    Error::Precondition(format!(
                        "The binding key must be an integer greater than 0: {}",
                        binding.key
                    ))
                };
                shares.bind(
                    binding.target,
                    xxh3_64(target_name),
                    Rendezvous::<Target>::weight(key).ok_or_else(invalid)?,
                );
                Ok(())
            }
        }
    }

    pub(super) fn unbind(&mut self, binding: &Binding) {
        let key = binding.key.as_bytes();
        match self {
            Self::QueueNames => unreachable!("it has no bindings"),
            Self::Bindings(router) => router.unbind(binding.target, key, binding.arguments.as_table()),
            Self::Hash(shares, _) => {
                shares.unbind(binding.target, Rendezvous::<Target>::weight(key).expect("it was bound"))
            }
        }
    }

    pub(crate) fn is_topic(&self) -> bool {
        matches!(self, Self::Bindings(router) if router.kind() == ExchangeKind::Topic)
    }

    pub(super) fn reads_headers(&self) -> bool {
        matches!(self, Self::Bindings(router) if router.kind() == ExchangeKind::Headers)
    }

    /// Not for the default exchange.
    #[inline]
    pub(super) fn route(&self, message: &Message, key: &[u8], headers: Table<'_>, out: &mut Vec<Target>) {
        match self {
            Self::QueueNames => unreachable!("the vhost knows the names"),
            Self::Bindings(router) => router.route(key, headers, out),
            Self::Hash(shares, on) => out.extend(shares.route(hash(message, on))),
        }
    }
}

/// Messages that lack the value all go the same way.
fn hash(message: &Message, on: &HashOn) -> u64 {
    match on {
        HashOn::RoutingKey => xxh3_64(message.routing_key()),
        HashOn::Header(name) => fingerprint(message.headers(), name).unwrap_or(0) as u64,
        HashOn::MessageId => xxh3_64(message.properties().message_id.unwrap_or_default()),
        HashOn::CorrelationId => xxh3_64(message.properties().correlation_id.unwrap_or_default()),
        HashOn::Timestamp => xxh3_64(&message.properties().timestamp.unwrap_or(0).to_le_bytes()),
    }
}

pub(crate) fn default_exchange() -> Error {
    Error::AccessRefused("operation not permitted on the default exchange".to_owned())
}
