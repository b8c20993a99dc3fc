//! A stream with retention: an offset that was seen always names the same message, and only the oldest go.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use leveret_broker::Millis;
use leveret_fields::Value;

use crate::harness::{Client, Delivered, queue, text};

pub(super) const STREAM: &str = "stream";

#[derive(Clone, Default)]
pub(super) struct Stream {
    max_length: u64,
    max_age_seconds: u64,
    pub(super) published: BTreeMap<u64, Millis>,
    pub(super) confirmed: BTreeSet<u64>,
    ids_by_offset: BTreeMap<u64, u64>,
}

impl Stream {
    pub(super) fn new(random: &mut Rng) -> Self {
        Self { max_length: random.u64(5..80), max_age_seconds: random.u64(1..30), ..Self::default() }
    }

    pub(super) fn declare(&self, Client { session, output, .. }: &mut Client) {
        let (length, age) = (Value::I64(self.max_length.cast_signed()), format!("{}s", self.max_age_seconds));
        let arguments =
            [("x-queue-type", text("stream")), ("x-max-length", length), ("x-max-age", text(&age))];
        session.declare_queue(queue(STREAM, &arguments), output).unwrap();
    }

    pub(super) fn seen(&mut self, &Delivered { id, note: offset, .. }: &Delivered) {
        assert_eq!(
            *self.ids_by_offset.entry(offset).or_insert(id),
            id,
            "offset {offset} was given out twice"
        );
        let before = self.ids_by_offset.range(..offset).next_back().is_none_or(|(_, &other)| other < id);
        let after = self.ids_by_offset.range(offset + 1..).next().is_none_or(|(_, &other)| other > id);
        assert!(before && after, "message {id} is out of order at offset {offset}");
    }

    /// `content` is what a reader got from the first offset on.
    pub(super) fn check(&self, content: &[Delivered], now: Millis) {
        assert!(content.windows(2).all(|pair| pair[0].note + 1 == pair[1].note), "a gap in {content:?}");
        let ids: Vec<_> = content.iter().map(|delivered| delivered.id).collect();
        let is_young = |id: &u64| now <= self.published[id] + 1000 * self.max_age_seconds;
        assert!(
            ids.len() as u64 <= self.max_length && ids.iter().all(is_young),
            "too much is retained: {ids:?}"
        );
        let oldest = if ids.len() as u64 == self.max_length { ids[0] } else { 0 };
        let lost = self.confirmed.range(oldest..).find(|id| is_young(id) && !ids.contains(id));
        assert_eq!(lost, None, "the stream holds only {ids:?}");
    }
}
