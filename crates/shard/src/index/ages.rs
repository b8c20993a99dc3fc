//! When a lane's messages arrived, roughly. A time for each message would cost the journal more than it is worth.

use serde::{Deserialize, Serialize};

use crate::Millis;

const STEP_MILLIS: u64 = 1000;
const MAX_MARKS: usize = 64;

/// Each mark is a sequence number and its time. A message is no older than the last mark at or before it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ages {
    marks: Vec<(u64, Millis)>,
    #[serde(skip)]
    next_mark: Millis,
    /// Whether the journal has the last mark.
    #[serde(skip)]
    pub(crate) recorded: bool,
}

impl Ages {
    #[inline(always)]
    pub(crate) fn arrive(&mut self, seq: u64, now: Millis) {
        if now >= self.next_mark {
            self.mark(seq, now);
        }
    }

    #[cold]
    pub(crate) fn mark(&mut self, seq: u64, now: Millis) {
        // Transient messages may have used higher numbers before a restart.
        self.marks.truncate(self.marks.partition_point(|&(first, _)| first < seq));
        if self.marks.len() >= MAX_MARKS {
            // The mark goes whose loss adds the least to an age, in proportion.
            let error = |&index: &usize| {
                let (before, time) = (self.marks[index - 1].1, self.marks[index].1);
                time.abs_diff(before) * 1024 / now.abs_diff(time).max(1)
            };
            self.marks.remove((1..self.marks.len()).min_by_key(error).expect("there are many"));
        }
        self.marks.push((seq, now));
        (self.next_mark, self.recorded) = (now + STEP_MILLIS, false);
    }

    pub(crate) fn arrival(&self, seq: u64) -> Option<Millis> {
        let index = self.marks.partition_point(|&(first, _)| first <= seq);
        self.marks.get(index.saturating_sub(1)).map(|&(_, time)| time)
    }

    /// Forgets what concerns only messages before `first`, or everything if there is none.
    pub(crate) fn trim(&mut self, first: Option<u64>) {
        let Some(first) = first else { return *self = Self::default() };
        self.marks.drain(..self.marks.partition_point(|&(seq, _)| seq <= first).saturating_sub(1));
    }
}
