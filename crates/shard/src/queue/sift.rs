//! A queue's part in a check or a salvage.

use leveret_log::LogError;

use super::Queue;
use crate::shard::History;
use crate::storage::Sieve;

impl Queue {
    pub(crate) fn sift(&mut self, sieve: &mut Sieve<'_>, history: &mut History<'_>) -> Result<(), LogError> {
        let id = self.id;
        for (lane, number) in self.lanes.iter_mut().zip(0..=u8::MAX) {
            lane.sift(sieve, |range| {
                history.ask(id, |queue, storage| queue.lane(number).flagged_entries(range, storage))
            })?;
        }
        if let Some(timers) = &mut self.timers {
            timers.sift(sieve, || {
                history.ask(id, |queue, storage| {
                    queue.timers.get_or_insert_default().take_flagged_entries(storage)
                })
            })?;
        }
        self.seen.iter_mut().try_for_each(|seen| seen.sift(sieve))
    }
}
