//! Chooses the next message, and hands it to a consumer.

use super::{Context, Queue};
use crate::command::Note;
use crate::death::Reason;
use crate::index::{At, Entry, State};
use crate::link::ConsumerId;
use crate::storage::Fact;
use crate::{Delivery, Envelope, Message, MessageId, QueueKind, StreamStart, Tally, Ticket};

/// How many messages that cannot be delivered are passed over before other work gets its turn.
const SKIPS_PER_TURN: usize = 8192;

impl Queue {
    #[inline]
    pub(crate) fn has_ready(&self) -> bool {
        self.lanes.iter().any(|lane| lane.counts[State::Ready] > 0)
    }

    #[inline]
    pub(super) fn dispatch(&mut self, cx: &mut Context) {
        if self.settings.kind == QueueKind::Stream {
            return (0..self.consumers.len()).for_each(|index| self.feed(self.consumers.get(index), cx));
        }
        while self.has_ready()
            && let Some(consumer) = self.consumers.next(self.settings.single_active_consumer, &mut cx.links)
            && let no_ack = cx.links.consumer(consumer).options.no_ack
            && let Some(delivery) = self.take_next(no_ack, cx)
        {
            self.count(Tally::delivered(no_ack));
            cx.links.deliver(consumer, delivery);
            self.consumers.rotate();
        }
    }

    /// The consumer that a message can go to without being indexed at all: the queue would not journal it, has
    /// nothing ahead of it and no rule about it, and the consumer whose turn it is does not acknowledge.
    #[inline(always)]
    pub(crate) fn direct_consumer(&mut self, envelope: &Envelope, cx: &mut Context) -> Option<ConsumerId> {
        if !self.settings.is_plain()
            || envelope.gated
            || envelope.returned
            || self.journals(envelope.persistent)
            || envelope.due(cx.now) > cx.now
            || self.has_ready()
        {
            return None;
        }
        let consumer = self.consumers.next(self.settings.single_active_consumer, &mut cx.links)?;
        cx.links.consumer(consumer).options.no_ack.then_some(consumer)
    }

    #[inline(always)]
    pub(crate) fn hand_over(&mut self, consumer: ConsumerId, message: Message, cx: &mut Context) {
        // No one can refer to the message afterwards, so it needs no number of its own.
        let (id, gate) = (MessageId::new(0, 0), Ticket::default());
        self.count(Tally::Published);
        self.count(Tally::DeliveredNoAck);
        cx.links.deliver(consumer, Delivery { id, message, redelivered: false, note: Note::None, gate });
        self.consumers.rotate();
    }

    /// The lane whose turn it is.
    #[inline]
    fn next_lane(&self) -> Option<usize> {
        let is_ready = |number: &usize| self.lanes[*number].counts[State::Ready] > 0;
        if self.streak >= 2 && is_ready(&0) {
            return Some(0);
        }
        (0..self.lanes.len()).rfind(is_ready)
    }

    /// `None` while `has_ready` means that the turn is over, and that the queue will wake for another.
    #[inline(always)]
    pub(crate) fn take_next(&mut self, no_ack: bool, cx: &mut Context) -> Option<Delivery> {
        for _ in 0..SKIPS_PER_TURN {
            let number = self.next_lane()?;
            let lane = &mut self.lanes[number];
            let Some(at) = lane.first_ready(&mut cx.storage) else { continue };
            let entry = *lane.entry(at);
            if entry.expires <= cx.now {
                self.kill(at, &entry, Reason::Expired, cx);
            } else if entry.group != 0 && !self.groups.claim(entry.group, entry.id()) {
                lane.update(at, |entry| entry.state = State::Parked);
            } else if entry.time > cx.now && entry.attempts > 0 {
                // A retry that was waiting before a restart.
                lane.update(at, |entry| entry.state = State::Waiting);
                self.wake_by(entry.time);
            } else if let Some(message) = self.fetch(at, &entry, !no_ack && !entry.stored.exists(), cx) {
                return Some(self.hand_out(at, &entry, message, no_ack, cx));
            }
        }
        self.wake_by(cx.now);
        None
    }

    /// An unreadable message is logged and set aside until the next start, and its file is kept.
    #[inline(always)]
    pub(super) fn fetch(&mut self, at: At, entry: &Entry, keep: bool, cx: &mut Context) -> Option<Message> {
        match self.lane(entry.lane).fetch(at, keep, &mut cx.storage) {
            Ok(message) => Some(message),
            Err(error) => {
                tracing::error!(%error, vhost = ?self.settings.vhost, queue = ?self.settings.name, "skipping an unreadable message");
                self.lane(entry.lane).update(at, |entry| entry.state = State::Held);
                self.pass_key_on(entry, cx);
                None
            }
        }
    }

    #[inline(always)]
    fn hand_out(
        &mut self,
        at: At,
        entry: &Entry,
        message: Message,
        no_ack: bool,
        cx: &mut Context,
    ) -> Delivery {
        let gate =
            if entry.journalled || entry.gated { self.gate_delivery(entry, cx) } else { Ticket::default() };
        if self.settings.has_fair_priorities() {
            self.streak = if entry.lane == 0 { 0 } else { self.streak.saturating_add(1) };
        }
        let lane = self.lane(entry.lane);
        let redelivered = entry.returned || lane.mark.was_delivered_before_start(entry.seq);
        if no_ack {
            self.remove(at, entry, cx);
        } else {
            lane.update(at, |entry| entry.state = State::Held);
        }
        if redelivered {
            self.count(Tally::Redelivered);
        }
        let note = if entry.attempts > 0 { Note::EarlierAttempts(entry.attempts) } else { Note::None };
        Delivery { id: entry.id(), message, redelivered, note, gate }
    }

    #[inline]
    fn gate_delivery(&mut self, entry: &Entry, cx: &mut Context) -> Ticket {
        let (queue, journal) = (self.id, &mut cx.storage.journal);
        if !entry.journalled {
            journal.hurry(self.gate);
            return self.gate;
        }
        let enqueued_in = journal.ticket_of(entry.stored.place);
        let fact = |below| Fact::Marked { queue, below: MessageId::new(entry.lane, below) };
        let mark = &mut self.lane(entry.lane).mark;
        let (marked_in, wake) = (mark.cover(entry.seq, cx.now, journal, fact), mark.wake());
        self.wake_by(wake);
        // If the mark is no later than the message, no crash can keep the message without it.
        let mut gate = if marked_in > enqueued_in { marked_in } else { Ticket::default() };
        if entry.gated {
            gate = gate.max(enqueued_in).max(self.gate);
        }
        journal.hurry(gate);
        gate
    }

    /// The offset at which a new reader of this stream starts.
    pub(crate) fn start_offset(&mut self, start: StreamStart, cx: &mut Context) -> u64 {
        let lane = self.lane(0);
        match start {
            StreamStart::First => 0,
            StreamStart::Last => lane.next_seq.saturating_sub(1),
            StreamStart::Next => lane.next_seq,
            StreamStart::Offset(offset) => offset,
            StreamStart::Time(time) => lane.seq_at(time, &mut cx.storage),
        }
    }

    /// A stream's entries stay ready, and each reader has a cursor of its own.
    fn feed(&mut self, reader: ConsumerId, cx: &mut Context) {
        while cx.links.consumer(reader).cursor < self.lane(0).next_seq && cx.links.has_room(reader) {
            let (lane, cursor) = (&mut self.lanes[0], &mut cx.links.consumer(reader).cursor);
            let Some(at) = lane.seek(*cursor, [State::Ready], &mut cx.storage) else {
                *cursor = lane.next_seq;
                return;
            };
            let entry = *lane.entry(at);
            *cursor = entry.seq + 1;
            if let Some(message) = self.fetch(at, &entry, self.consumers.len() > 1, cx) {
                let gate = cx.storage.journal.ticket_of(entry.stored.place).max(self.gate);
                cx.storage.journal.hurry(gate);
                self.count(Tally::Delivered);
                cx.links.deliver(
                    reader,
                    Delivery { id: entry.id(), message, redelivered: false, note: Note::StreamOffset, gate },
                );
            }
        }
    }
}
