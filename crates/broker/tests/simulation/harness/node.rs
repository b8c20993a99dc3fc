//! A running broker whose workers move only when told to. Dropping it is a crash.

use std::time::Duration;

use leveret_broker::{Broker, Keeper, Workers};
use leveret_journal::{JournalError, Writer};
use leveret_log::LogError;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use super::Machine;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Worker {
    Timers,
    Consensus,
    CatalogWriter,
    ShardWriter,
    Keeper,
}

impl Worker {
    /// Takes a batch of either journal from its submission to its commit.
    pub(crate) const ROUND: [Self; 7] = [
        Self::Timers,
        Self::Consensus,
        Self::CatalogWriter,
        Self::Consensus,
        Self::ShardWriter,
        Self::Consensus,
        Self::Keeper,
    ];
}

pub(crate) struct Node {
    pub(crate) broker: Broker,
    pub(crate) compacting: bool,
    /// The workers that met a simulated fault. As their threads would, they have ended.
    pub(crate) failed: Vec<Worker>,
    machine: Machine,
    writers: [Writer; 2],
    keeper: Keeper,
    consensus: JoinHandle<Result<(), JournalError>>,
    runtime: Runtime,
}

impl Node {
    pub(super) fn new(
        machine: Machine,
        broker: Broker,
        Workers { writers, keeper, consensus }: Workers,
    ) -> Self {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let consensus = runtime.spawn(consensus.run());
        Self { broker, compacting: false, failed: Vec::new(), machine, writers, keeper, consensus, runtime }
    }

    pub(crate) fn step(&mut self, worker: Worker) {
        if !self.failed.contains(&worker)
            && let Err(error) = self.try_step(worker)
        {
            assert!(error.to_string().contains("simulated"), "{error}");
            self.failed.push(worker);
        }
    }

    fn try_step(&mut self, worker: Worker) -> Result<(), LogError> {
        match worker {
            Worker::Timers => _ = self.broker.tick(),
            Worker::Consensus => {
                // A paused runtime's clock moves only when every task is waiting.
                self.runtime.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
                if self.consensus.is_finished() {
                    panic!("consensus has ended: {:?}", self.runtime.block_on(&mut self.consensus));
                }
            }
            Worker::CatalogWriter => self.writers[0].step()?,
            Worker::ShardWriter => self.writers[1].step()?,
            Worker::Keeper => self.compacting = self.keeper.step()?.is_zero(),
        }
        Ok(())
    }

    pub(crate) fn round(&mut self) {
        Worker::ROUND.into_iter().for_each(|worker| self.step(worker));
    }

    /// Commits what has been submitted, even if an election must come first. No time passes.
    pub(crate) fn settle(&mut self) {
        (0..6).for_each(|_| self.round());
    }

    /// Lets enough checkpoints go by for all collection and compaction to finish.
    pub(crate) fn rest(&mut self) {
        for _ in 0..40 {
            self.machine.pass(self.machine.checkpoint_millis);
            self.round();
            self.round();
            let mut steps = 0..10_000;
            while self.compacting {
                assert!(steps.next().is_some(), "a compaction does not end");
                self.step(Worker::Keeper);
            }
        }
    }

    /// Ends as on SIGTERM. `clients` are dropped once the broker knows that it is stopping.
    pub(crate) fn stop<T>(mut self, clients: T) {
        self.broker.stop();
        drop(clients);
        assert!(self.keeper.may_finish(), "a session holds up the stop");
        self.keeper.finish();
        self.settle();
    }
}
