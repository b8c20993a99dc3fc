//! Transactions. They are gathered in memory, and committed as one batch.

use std::sync::atomic::Ordering::Relaxed;

use leveret_shard::Commands;

use super::channel::{Channel, Mode};
use super::{Peer, Session, settle};
use crate::Error;

pub(super) struct Transaction {
    pub(super) commands: Commands,
    pub(super) message_bytes: usize,
    /// Whether a full queue refused one of its messages.
    pub(super) refused: bool,
}

impl Default for Transaction {
    fn default() -> Self {
        Self { commands: Commands::transaction(), message_bytes: 0, refused: false }
    }
}

impl Session {
    pub fn select_transactions(&mut self, channel: u16) -> Result<(), Error> {
        match &mut self.channels.at(channel).mode {
            Mode::Confirming(_) => {
                return Err(Error::Precondition("cannot switch from confirm to tx mode".into()));
            }
            Mode::Transactional(_) => {}
            mode @ Mode::Plain => *mode = Mode::Transactional(Box::default()),
        }
        self.channels.at(channel).status.transactional.store(true, Relaxed);
        Ok(())
    }

    pub(super) fn take_transaction(&mut self, channel: u16) -> Result<Transaction, Error> {
        let Mode::Transactional(transaction) = &mut self.channels.at(channel).mode else {
            return Err(Error::Precondition("channel is not transactional".into()));
        };
        let transaction = std::mem::take(&mut **transaction);
        self.transaction_bytes -= transaction.message_bytes;
        Ok(transaction)
    }

    /// Executes the transaction as one batch, and holds the output until that is committed.
    pub fn commit(&mut self, channel: u16, peer: &mut impl Peer) -> Result<(), Error> {
        let mut commands = self.take_transaction(channel)?.commands;
        let Channel { ledger, status, .. } = self.channels.at(channel);
        ledger.commit(|settle| {
            settle::count(status, &settle);
            self.subscriptions.settled(settle.consumer);
            commands.settle(settle);
        });
        status.unacknowledged.set(ledger.open());
        let mut ticket = Default::default();
        self.exchange_with(false, peer, |session, shard, catalog| {
            let executed = shard.execute(session.link, &mut commands, catalog);
            ticket = executed.published.max(executed.settled);
            shard.await_commit(session.link, ticket);
            session.pacing = Some(executed.published > shard.committed());
        });
        self.hold(ticket, peer);
        if self.take_transaction(channel)?.refused {
            return Err(Error::Precondition("partial tx completion".into()));
        }
        Ok(())
    }

    pub fn rollback(&mut self, channel: u16) -> Result<(), Error> {
        self.take_transaction(channel)?;
        self.channels.at(channel).ledger.rollback();
        Ok(())
    }
}
