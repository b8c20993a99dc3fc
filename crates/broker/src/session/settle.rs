//! Acknowledgements, rejections, recovery and timeouts.

use leveret_shard::{Millis, NEVER, Outcome, Settle, Tally};

use super::Session;
use super::channel::{Channel, Mode};
use crate::{ChannelStatus, Error};

#[inline]
pub(super) fn count(status: &ChannelStatus, settle: &Settle) {
    status.count(Tally::Acknowledged, (settle.outcome == Outcome::Accepted).into());
}

impl Session {
    /// With `multiple`, also every earlier delivery; tag zero then stands for all.
    #[inline]
    pub fn settle(&mut self, channel: u16, tag: u64, multiple: bool, outcome: Outcome) -> Result<(), Error> {
        let state = self.channels.at(channel);
        match state.mode {
            Mode::Transactional(_) => state.ledger.stage(tag, multiple, outcome),
            _ => self.settle_now(channel, tag, multiple, outcome),
        }
    }

    #[inline]
    fn settle_now(&mut self, channel: u16, tag: u64, multiple: bool, outcome: Outcome) -> Result<(), Error> {
        let Channel { ledger, status, .. } = self.channels.at(channel);
        ledger.settle(tag, multiple, outcome, |settle| {
            count(status, &settle);
            self.subscriptions.settled(settle.consumer);
            self.commands.settle(settle);
        })?;
        status.unacknowledged.set(ledger.open());
        Ok(())
    }

    /// Requeues everything that the channel holds, at once even in a transaction.
    pub fn recover(&mut self, channel: u16) {
        self.settle_now(channel, 0, true, Outcome::Returned).expect("tag zero is always known");
    }

    pub(super) fn time_out(&mut self, now: Millis) {
        if now < self.next_timeout {
            return;
        }
        let ledgers = self.channels.iter_mut().map(|(_, channel)| &mut channel.ledger);
        let deadlines = ledgers.map(|ledger| ledger.time_out(now, |settle| self.commands.settle(settle)));
        self.next_timeout = deadlines.min().unwrap_or(NEVER);
    }
}
