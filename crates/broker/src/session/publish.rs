//! Checks, admits and routes the messages that a client publishes.

use std::sync::atomic::Ordering::Relaxed;

use leveret_fields::Properties;
use leveret_shard::{Commands, Draft, Envelope, Message, Receipt, Tally};

use super::Session;
use super::channel::Mode;
use super::consume::REPLY_TO;
use crate::access::{Clearance, Seat};
use crate::catalog::{Catalog, Search};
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
        let max_bytes = self.core.defaults.max_body_bytes;
        if body_bytes > max_bytes {
            let text = format!("message size {body_bytes} is larger than configured max size {max_bytes}");
            return Err(Error::Precondition(text));
        }
        let envelope = Envelope::read(properties)?;
        if let Some(claimed) = properties.user_id.filter(|&claimed| claimed != self.seat.user.as_bytes()) {
            self.check_impersonator(claimed)?;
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

    fn check_impersonator(&self, claimed: &[u8]) -> Result<(), Error> {
        let (users, user) = (&self.core.names.read().catalog.rules.users, &self.seat.user);
        if users.get(user).is_some_and(|user| user.tags.iter().any(|tag| &**tag == "impersonator")) {
            return Ok(());
        }
        let claimed = String::from_utf8_lossy(claimed);
        Err(Error::Precondition(format!(
            "user_id property set to '{claimed}' but authenticated user was '{user}'"
        )))
    }

    #[cold]
    fn would_use_disk(&mut self, bodiless: Message, persistent: bool) -> Result<bool, Error> {
        self.core.turn(|shard, names| {
            route(&names.catalog, (&self.seat, &mut self.clearance), &bodiless, &mut self.search)?;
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
            route(
                &self.core.names.read().catalog,
                (&self.seat, &mut self.clearance),
                &message,
                &mut self.search,
            )?;
            self.search.keep_answer(version, &message);
        }
        let copies = self.search.queues.len();
        self.effort += if envelope.persistent { PERSISTENT_EFFORT * (1 + copies) } else { copies.max(1) };
        match self.routed.last_mut() {
            Some((key, [count, made])) if *key == self.search.exchange => {
                (*count, *made) = (*count + 1, *made + copies as u64)
            }
            _ => self.routed.push((self.search.exchange, [1, copies as u64])),
        }
        if self.search.observed {
            self.observe_publish(number, &message);
        }
        let mut receipt = Receipt { channel: number, number: 0, mandatory };
        let channel = self.channels.at(number);
        channel.status.count(Tally::Published, 1);
        if copies == 0 {
            channel.status.count(if mandatory { Tally::Returned } else { Tally::Unroutable }, 1);
        }
        match &mut channel.mode {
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
fn route(
    catalog: &Catalog,
    (seat, clearance): (&Seat, &mut Clearance),
    message: &Message,
    search: &mut Search,
) -> Result<(), Error> {
    let exchange = clearance.check(seat, catalog, message)?;
    Ok(catalog.route_from(exchange, message, false, search)?)
}
