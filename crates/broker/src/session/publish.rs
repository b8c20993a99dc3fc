//! Checks, admits and routes the messages that a client publishes.

use std::sync::atomic::Ordering::Relaxed;

use leveret_fields::Properties;
use leveret_shard::{Commands, Draft, Envelope, Message, Receipt};

use super::Session;
use super::channel::Mode;
use super::consume::REPLY_TO;
use crate::catalog::{Catalog, Search, VhostKey};
use crate::error::Subject;
use crate::{Error, Shortage};

pub const MAX_BODY_BYTES: u64 = 128 << 20;
/// What a session's open transactions may hold together. They are in memory until they commit.
const MAX_TRANSACTION_BYTES: usize = 256 << 20;
/// A larger body could fill the disk between two measurements of it.
const LARGE_BODY_BYTES: u64 = 1 << 20;
/// About how much more work a persistent message is than a transient one.
const PERSISTENT_EFFORT: usize = 6;

/// A message that was admitted, and whose body is arriving.
pub struct Publication {
    pub draft: Draft,
    envelope: Envelope,
}

pub enum Admission {
    Open(Publication),
    /// Ask again a little later.
    Blocked(Shortage),
}

impl Session {
    /// Judges a message before its body is read. `encoded` are the bytes that `properties` were parsed from.
    /// The last messages of a client that is `leaving` are taken despite a shortage, if the disk has any room.
    #[inline(always)]
    pub fn admit(
        &mut self,
        channel: u16,
        (exchange, routing_key): (&[u8], &[u8]),
        (properties, encoded): (&Properties<'_>, &[u8]),
        body_bytes: u64,
        leaving: bool,
    ) -> Result<Admission, Error> {
        if body_bytes > MAX_BODY_BYTES {
            let text =
                format!("message size {body_bytes} is larger than configured max size {MAX_BODY_BYTES}");
            return Err(Error::Precondition(text));
        }
        let envelope = Envelope::read(properties)?;
        if let Some(claimed) = properties.user_id.filter(|&claimed| claimed != self.user.name.as_bytes()) {
            let (claimed, user) = (String::from_utf8_lossy(claimed), self.user.name);
            return Err(Error::Precondition(format!(
                "user_id property set to '{claimed}' but authenticated user was '{user}'"
            )));
        }
        let pressure = &self.core.pressure;
        if pressure.is_short(Shortage::Memory) && !leaving {
            return Ok(Admission::Blocked(Shortage::Memory));
        }
        let is_short = pressure.is_short(Shortage::Disk);
        if (is_short || body_bytes > LARGE_BODY_BYTES)
            && ((is_short && !leaving) || !pressure.disk_has_room_for(body_bytes))
            && self.would_use_disk(
                envelope.draft(exchange, routing_key, encoded, 0).finish(),
                envelope.persistent,
            )?
        {
            return Ok(Admission::Blocked(Shortage::Disk));
        }
        let draft = if properties.reply_to == Some(REPLY_TO.as_bytes()) {
            envelope.draft(
                exchange,
                routing_key,
                &self.with_reply_address(channel, encoded)?,
                body_bytes as usize,
            )
        } else {
            envelope.draft(exchange, routing_key, encoded, body_bytes as usize)
        };
        Ok(Admission::Open(Publication { draft, envelope }))
    }

    #[cold]
    fn would_use_disk(&mut self, bodiless: Message, persistent: bool) -> Result<bool, Error> {
        self.core.turn(|shard, names| {
            route(&names.catalog, self.vhost, &bodiless, &mut self.search)?;
            Ok(shard.would_use_disk(&self.search.queues, persistent))
        })
    }

    fn with_reply_address(&mut self, channel: u16, encoded: &[u8]) -> Result<Vec<u8>, Error> {
        let properties = Properties::parse(encoded).expect("they were just parsed");
        let missing = || Error::Precondition("fast reply consumer does not exist".into());
        let (_, address) = self.channels.at(channel).reply_to.as_ref().ok_or_else(missing)?;
        let mut encoded = Vec::new();
        Properties { reply_to: Some(address.as_bytes()), ..properties }.encode(&mut encoded);
        Ok(encoded)
    }

    /// The publication's body must be complete.
    #[inline(always)]
    pub fn publish(
        &mut self,
        number: u16,
        Publication { draft, envelope }: Publication,
        mandatory: bool,
    ) -> Result<(), Error> {
        let message = draft.finish();
        let version = self.core.catalog_version.load(Relaxed);
        if !self.search.has_answer(version, &message) {
            route(&self.core.names.read().catalog, self.vhost, &message, &mut self.search)?;
            self.search.keep_answer(version, &message);
        }
        let copies = self.search.queues.len();
        self.effort += if envelope.persistent { PERSISTENT_EFFORT * (1 + copies) } else { copies.max(1) };
        let mut receipt = Receipt { channel: number, number: 0, mandatory };
        match &mut self.channels.at(number).mode {
            Mode::Plain => {}
            Mode::Confirming(confirms) => {
                if confirms.published == confirms.executed {
                    self.publishing.push(number);
                }
                confirms.published += 1;
                receipt.number = confirms.published;
            }
            Mode::Transactional(transaction) => {
                let bytes = Commands::bytes_of(&message, &self.search.queues);
                if self.transaction_bytes + bytes > MAX_TRANSACTION_BYTES {
                    let text =
                        format!("open transactions may hold {MAX_TRANSACTION_BYTES} bytes on one connection");
                    return Err(Error::Precondition(text));
                }
                self.transaction_bytes += bytes;
                transaction.message_bytes += bytes;
                transaction.commands.publish(message, envelope, receipt, &self.search.queues);
                return Ok(());
            }
        }
        self.pacing.get_or_insert(false);
        self.commands.publish(message, envelope, receipt, &self.search.queues);
        Ok(())
    }
}

#[inline]
fn route(catalog: &Catalog, vhost: VhostKey, message: &Message, search: &mut Search) -> Result<(), Error> {
    let exchange = catalog.exchange_key(vhost, message.exchange())?;
    if catalog.exchanges[exchange].definition.internal {
        let subject = Subject::exchange(&catalog.vhosts[vhost].name, message.exchange());
        return Err(Error::AccessRefused(format!("cannot publish to internal {subject}")));
    }
    Ok(catalog.route_from(exchange, message, false, search)?)
}
