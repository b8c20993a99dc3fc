//! Checks a user's permissions against the catalog as it is now.

use foldhash::HashMap;
use leveret_shard::Message;

use crate::catalog::{Catalog, ExchangeKey, VhostKey, copy_keys};
use crate::error::Subject;
use crate::rules::Pattern;
use crate::{Error, Name, Permission};

const MAX_CLEARED_EXCHANGES: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Right {
    Configure,
    Write,
    Read,
}

/// A user in a vhost.
#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) user: Name,
    pub(crate) vhost: VhostKey,
    pub(crate) vhost_name: Name,
}

impl Seat {
    pub(crate) fn queue<'a>(&'a self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Subject<'a> {
        Subject::queue(&self.vhost_name, name)
    }

    pub(crate) fn exchange<'a>(&'a self, name: &'a (impl AsRef<[u8]> + ?Sized)) -> Subject<'a> {
        Subject::exchange(&self.vhost_name, name)
    }

    /// There is none once the vhost is deleted, even if another has taken its name.
    fn permission<'a>(&self, catalog: &'a Catalog) -> Option<&'a Permission> {
        catalog.vhosts.get(self.vhost)?;
        catalog.rules.vhosts[&self.vhost_name].permissions.get(&self.user)
    }

    /// Checks that the user may use the vhost at all.
    pub(crate) fn enter(&self, catalog: &Catalog) -> Result<(), Error> {
        let Self { user, vhost_name, .. } = self;
        let refused =
            || Error::AccessRefused(format!("access to vhost '{vhost_name}' refused for user '{user}'"));
        self.permission(catalog).map(drop).ok_or_else(refused)
    }

    pub(crate) fn require(
        &self,
        catalog: &Catalog,
        right: Right,
        mut subject: Subject<'_>,
    ) -> Result<(), Error> {
        if subject.kind == "exchange" && subject.name.is_empty() {
            subject.name = b"amq.default";
        }
        let (word, pattern) = match (right, self.permission(catalog)) {
            (Right::Configure, granted) => ("configure", granted.map(|granted| &granted.configure)),
            (Right::Write, granted) => ("write", granted.map(|granted| &granted.write)),
            (Right::Read, granted) => ("read", granted.map(|granted| &granted.read)),
        };
        if pattern.is_some_and(|pattern| pattern.matches(subject.name)) {
            return Ok(());
        }
        Err(Error::AccessRefused(format!("{word} access to {subject} refused for user '{}'", self.user)))
    }

    /// The routing keys that the user may write or read through an exchange, if they are restricted.
    pub(crate) fn topics<'a>(
        &self,
        catalog: &'a Catalog,
        right: Right,
        key: ExchangeKey,
    ) -> Option<&'a Pattern> {
        let exchange = Some(&catalog.exchanges[key]).filter(|exchange| exchange.index.is_topic())?;
        let rules = catalog.rules.vhosts[&self.vhost_name].topic_permissions.get(&self.user)?;
        let rule = rules.get(&exchange.definition.name)?;
        Some(if matches!(right, Right::Write) { &rule.write } else { &rule.read })
            .filter(|pattern| !pattern.matches_everything())
    }

    #[inline]
    pub(crate) fn require_topic(&self, topics: &Pattern, exchange: &[u8], key: &[u8]) -> Result<(), Error> {
        if topics.matches(key) {
            return Ok(());
        }
        let (key, exchange, user) = (String::from_utf8_lossy(key), self.exchange(exchange), &self.user);
        Err(Error::AccessRefused(format!("access to topic '{key}' in {exchange} refused for user '{user}'")))
    }
}

/// Remembers where a session may publish, until the rules change.
#[derive(Default)]
pub(crate) struct Clearance {
    rules_version: u64,
    /// Each with its restriction on routing keys.
    exchanges: HashMap<ExchangeKey, Option<Pattern>>,
}

impl Clearance {
    /// Finds the message's exchange, if the user may publish it there.
    #[inline]
    pub(crate) fn check(
        &mut self,
        seat: &Seat,
        catalog: &Catalog,
        message: &Message,
    ) -> Result<ExchangeKey, Error> {
        let found = catalog.exchange_key(seat.vhost, message.exchange());
        let is_current = self.rules_version == catalog.rules_version;
        let known = found.as_ref().ok().filter(|_| is_current).and_then(|key| self.exchanges.get(key));
        let topics = match known {
            Some(topics) => topics,
            None => self.clear(seat, catalog, message.exchange())?,
        };
        if let Some(topics) = topics {
            seat.require_topic(topics, message.exchange(), message.routing_key())?;
            if message.has_copies() {
                copy_keys(message.headers())
                    .try_for_each(|key| seat.require_topic(topics, message.exchange(), key))?;
            }
        }
        found
    }

    #[cold]
    fn clear(&mut self, seat: &Seat, catalog: &Catalog, name: &[u8]) -> Result<&Option<Pattern>, Error> {
        seat.require(catalog, Right::Write, seat.exchange(name))?;
        let key = catalog.exchange_key(seat.vhost, name)?;
        if catalog.exchanges[key].definition.internal {
            return Err(Error::AccessRefused(format!("cannot publish to internal {}", seat.exchange(name))));
        }
        if self.rules_version != catalog.rules_version || self.exchanges.len() >= MAX_CLEARED_EXCHANGES {
            self.rules_version = catalog.rules_version;
            self.exchanges.clear();
        }
        Ok(self.exchanges.entry(key).or_insert(seat.topics(catalog, Right::Write, key).cloned()))
    }
}
