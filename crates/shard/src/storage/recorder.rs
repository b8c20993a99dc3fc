//! Gathers facts into batches, decides when to cut one, and knows which are committed.

use std::collections::VecDeque;

use bytes::Bytes;
use leveret_log::{Batch, BatchBuilder, Place, Position};

use super::{Fact, Stored, put};
use crate::{Message, MessageId, Millis, NEVER, QueueId, Ticket};

/// A batch of this size is worth writing while an earlier one is still being synced.
const FULL_BYTES: usize = 256 << 10;
/// How long facts that no one waits for, such as acknowledgements, wait for company.
const LINGER_MILLIS: u64 = 5;

pub(crate) struct Recorder {
    batch: BatchBuilder,
    /// A run of removals that the next may extend. It commutes with whatever is recorded meanwhile.
    removal: Option<(QueueId, MessageId, u64)>,
    /// The latest batch that someone waits for.
    awaited: Ticket,
    cut_by: Millis,
    committed: Ticket,
    committed_position: Position,
    in_flight: VecDeque<Batch>,
    in_flight_bytes: usize,
    /// How many of the latest batches in flight are yet to be submitted.
    unsubmitted: usize,
    pub(crate) written_bytes: u64,
}

impl Recorder {
    pub(super) fn new() -> Self {
        Self {
            batch: BatchBuilder::new(Position::default(), 0),
            removal: None,
            awaited: Ticket::default(),
            cut_by: NEVER,
            committed: Ticket::default(),
            committed_position: Position::default(),
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            unsubmitted: 0,
            written_bytes: 0,
        }
    }

    /// Continues a recovered journal.
    pub(crate) fn resume(&mut self, batch: BatchBuilder) {
        self.committed_position = batch.follows();
        self.batch = batch;
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, fact: &Fact) {
        put(self.batch.tail(), fact);
    }

    #[inline(always)]
    pub(crate) fn record_message(&mut self, message: &Message) -> Stored {
        self.record(&Fact::Message { len: message.0.len() as u32 });
        Stored { place: self.batch.append(&message.0), checksum: crc32fast::hash(&message.0) }
    }

    #[inline]
    pub(crate) fn record_removal(&mut self, queue: QueueId, from: MessageId, count: u64) {
        if let Some((open_queue, open, open_count)) = &mut self.removal
            && (*open_queue, MessageId::new(open.lane(), open.seq() + *open_count)) == (queue, from)
        {
            *open_count += count;
        } else {
            self.close_removal();
            self.removal = Some((queue, from, count));
        }
    }

    #[inline]
    fn close_removal(&mut self) {
        if let Some((queue, from, count)) = self.removal.take() {
            self.record(&Fact::Removed { queue, from, count });
        }
    }

    fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.removal.is_none()
    }

    /// The batch that is being gathered.
    #[inline]
    pub(crate) fn open_ticket(&self) -> Ticket {
        Ticket(self.committed.0 + self.in_flight.len() as u64 + 1)
    }

    /// Covers everything recorded so far.
    pub(crate) fn latest_ticket(&self) -> Ticket {
        Ticket(self.open_ticket().0 - u64::from(self.is_empty()))
    }

    pub(crate) fn committed(&self) -> Ticket {
        self.committed
    }

    #[inline]
    pub(crate) fn is_committed_at(&self, place: Place) -> bool {
        place.position().is_none_or(|end| end <= self.committed_position)
    }

    /// The batch that holds `place`, or a committed one.
    #[inline]
    pub(crate) fn ticket_of(&self, place: Place) -> Ticket {
        match place.position() {
            Some(end) if end > self.batch.follows() => self.open_ticket(),
            Some(end) if end > self.committed_position => Ticket(
                self.committed.0 + 1 + self.in_flight.partition_point(|batch| batch.end() < end) as u64,
            ),
            _ => Ticket::default(),
        }
    }

    pub(super) fn read_uncommitted(&self, place: Place) -> Option<Bytes> {
        let index = self.ticket_of(place).0.checked_sub(self.committed.0 + 1)?;
        Some(
            self.in_flight
                .get(index as usize)
                .map_or_else(|| self.batch.read(place), |batch| batch.read(place)),
        )
    }

    pub(super) fn uncommitted_bytes(&self) -> usize {
        self.in_flight_bytes + self.batch.len()
    }

    #[inline]
    pub(crate) fn hurry(&mut self, ticket: Ticket) {
        self.awaited = self.awaited.max(ticket);
    }

    /// When `cut_if_due` must run again, unless a commit comes first.
    pub(crate) fn deadline(&self) -> Millis {
        if self.in_flight.is_empty() { self.cut_by } else { NEVER }
    }

    /// One sync covers whatever arrived during the one before: no timer holds up a batch that someone waits for.
    pub(crate) fn cut_if_due(&mut self, now: Millis) {
        if !self.is_empty() {
            self.cut_by = self.cut_by.min(now + LINGER_MILLIS);
            let wanted = self.awaited == self.open_ticket() || now >= self.cut_by;
            if (wanted && self.in_flight.is_empty()) || self.batch.len() >= FULL_BYTES {
                self.finish_batch();
            }
        }
    }

    /// Returns the position that covers everything recorded.
    pub(crate) fn cut(&mut self) -> Position {
        if !self.is_empty() {
            self.finish_batch();
        }
        self.batch.follows()
    }

    /// Moves on to a new segment, so that the current one can be collected.
    pub(crate) fn roll(&mut self) {
        self.cut();
        self.batch.start_segment();
        self.finish_batch();
    }

    fn finish_batch(&mut self) {
        self.close_removal();
        let batch = self.batch.finish();
        self.in_flight_bytes += batch.payload_bytes();
        self.written_bytes += batch.payload_bytes() as u64;
        self.in_flight.push_back(batch);
        self.unsubmitted += 1;
        self.cut_by = NEVER;
    }

    pub(crate) fn take_unsubmitted(&mut self) -> impl Iterator<Item = Batch> {
        self.in_flight.range(self.in_flight.len() - std::mem::take(&mut self.unsubmitted)..).cloned()
    }

    pub(crate) fn commit(&mut self, position: Position) {
        while let Some(batch) = self.in_flight.pop_front_if(|batch| batch.end() <= position) {
            self.in_flight_bytes -= batch.payload_bytes();
            self.committed.0 += 1;
            self.committed_position = batch.end();
        }
    }
}
