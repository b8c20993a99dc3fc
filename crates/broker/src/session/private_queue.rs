//! Consumers for which the broker makes a queue of its own: of direct replies, and of taps.

use std::sync::atomic::Ordering::Relaxed;

use leveret_fields::{Table, TableBuf, Value};

use super::consume::{REPLY_TO, Reads};
use super::{Session, Subscribe};
use crate::catalog::{TAP_PREFIX, Target};
use crate::{Destination, Error, Name, QueueDefinition, QueueType};

/// A tap that is read too slowly skips messages, and slows no one.
const TAP_MESSAGES: i64 = 10_000;
const TAP_BYTES: i64 = 128 << 20;

impl Session {
    pub(super) fn consume_replies(&mut self, channel: u16, request: Subscribe<'_>) -> Result<Name, Error> {
        if self.channels.at(channel).reply_to.is_some() {
            return Err(Error::Precondition("reply consumer already set".into()));
        }
        if !request.no_ack {
            return Err(Error::Precondition("reply consumer cannot acknowledge".into()));
        }
        let (slot, address) = (self.subscriptions.next_slot(), Name::generate(&format!("{REPLY_TO}.")));
        let request = Subscribe { queue: &address, ..request };
        let tag = self.consume_private(channel, request, TableBuf::new(), Reads::Replies)?;
        self.channels.at(channel).reply_to = Some((slot, address));
        Ok(tag)
    }

    pub(super) fn tap(&mut self, channel: u16, source: &Destination) -> Result<(), Error> {
        self.channels.at(channel).status.is_tap.store(true, Relaxed);
        let queue = &Name::generate(TAP_PREFIX);
        let request = Subscribe { queue, tag: "", no_ack: true, exclusive: true, arguments: Table::EMPTY };
        let limits =
            [("x-max-length", Value::I64(TAP_MESSAGES)), ("x-max-length-bytes", Value::I64(TAP_BYTES))];
        self.consume_private(channel, request, limits.into_iter().collect(), Reads::Tap(source.clone()))
            .map(drop)
    }

    fn consume_private(
        &mut self,
        channel: u16,
        request: Subscribe<'_>,
        arguments: TableBuf,
        reads: Reads,
    ) -> Result<Name, Error> {
        let name = request.queue.into();
        let queue = QueueDefinition { name, exclusive: true, auto_delete: true, arguments, durable: false };
        let id = self.core.change(|change| {
            reads.check(&self.seat, change.catalog, request.queue)?;
            let source: Option<Target> = match &reads {
                Reads::Tap(source) => Some(change.catalog.target(self.seat.vhost, source)?),
                _ => None,
            };
            if let Reads::Tap(Destination::Queue(name)) = &reads {
                self.usable_queue(change.catalog, name)?;
            }
            let id = change.add_queue(self.seat.vhost, queue, QueueType::Classic, Some(self.presence.id))?;
            change.catalog.taps.extend(source.map(|source| (source, id)));
            Ok::<_, Error>(id)
        })?;
        self.subscribe(channel, request, reads)
            .inspect_err(|_| self.core.change(|change| change.delete_queue(id)))
    }
}
