//! The type and the arguments of an exchange.

use leveret_fields::{Table, Value};
use leveret_routing::ExchangeKind;

use super::Arguments;
use crate::Error;

const DELAYED: &str = "x-delayed-message";
const DELAYED_TYPE: &str = "x-delayed-type";
pub(super) const ALTERNATE: &str = "alternate-exchange";

/// The part of a message that a consistent-hash exchange goes by.
#[derive(Clone)]
pub(crate) enum HashOn {
    RoutingKey,
    Header(Box<[u8]>),
    MessageId,
    CorrelationId,
    Timestamp,
}

pub(crate) enum Matching {
    Bindings(ExchangeKind),
    Hash(HashOn),
}

pub(crate) struct Behaviour {
    pub(crate) matching: Matching,
    pub(crate) delays: bool,
}

impl Arguments<'_> {
    pub(crate) fn exchange_behaviour(&self, kind: &str) -> Result<Behaviour, Error> {
        let delays = kind == DELAYED;
        let matching = if delays {
            let inner = self.typed(DELAYED_TYPE, Value::as_str)?.unwrap_or_default();
            self.matching(inner)?
                .ok_or_else(|| self.invalid(DELAYED_TYPE, "it must be an existing exchange type"))?
        } else {
            self.matching(kind)?
                .ok_or_else(|| Error::Precondition(format!("unknown exchange type '{kind}'")))?
        };
        self.short_text(ALTERNATE)?;
        Ok(Behaviour { matching, delays })
    }

    fn matching(&self, kind: &str) -> Result<Option<Matching>, Error> {
        if kind != "x-consistent-hash" {
            return Ok(ExchangeKind::from_name(kind).map(Matching::Bindings));
        }
        if let Some(header) = self.header_name("hash-header")? {
            self.forbid("hash-property", "hash-header and hash-property are mutually exclusive")?;
            return Ok(Some(Matching::Hash(HashOn::Header(header))));
        }
        let properties = [
            ("message_id", &HashOn::MessageId),
            ("correlation_id", &HashOn::CorrelationId),
            ("timestamp", &HashOn::Timestamp),
        ];
        Ok(Some(Matching::Hash(
            self.choice("hash-property", &properties)?.map_or(HashOn::RoutingKey, Clone::clone),
        )))
    }

    pub(crate) fn check_same_exchange(&self, kind: &str, current: Table<'_>) -> Result<(), Error> {
        self.check_same(current, if kind == DELAYED { &[ALTERNATE, DELAYED_TYPE] } else { &[ALTERNATE] })
    }
}
