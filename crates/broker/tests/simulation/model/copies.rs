//! Stories in which the broker moves from machine to machine. A copy must keep the promises of a crash.

use std::io::Read;

use leveret_broker::restore;

use super::world::{ROOMY_BYTES, Run, World};
use crate::harness::Machine;

const MOVES: u64 = 4;

impl World<'_> {
    /// Each run goes on from a backup of the one before.
    pub(crate) fn play_with_backups(self) {
        self.travel(|run| run.back_up());
    }

    /// Each run goes on from a salvage of what a crash left of the one before.
    pub(crate) fn play_with_salvages(self) {
        self.travel(|run| run.salvage());
    }

    fn travel(mut self, copy: fn(Run<'_, '_>)) {
        for _ in 0..MOVES {
            let node = self.machine.start();
            let mut run = Run::new(&mut self, node);
            run.act_at_random();
            copy(run);
            self.machine.disk.lose_power();
            let report = self.machine.check(None).unwrap();
            assert!(report.damage.is_empty() && report.torn.is_empty(), "{report}");
            self.tally.add("message copied", report.messages);
        }
        let node = self.machine.start();
        Run::new(&mut self, node).drain();
    }

    fn blank_machine(&mut self) -> Machine {
        self.machine.blank(self.random.u64(..))
    }
}

impl Run<'_, '_> {
    fn back_up(mut self) {
        loop {
            self.poll();
            let (mut oracle, stream) = (self.world.oracle.clone(), self.world.stream.clone());
            oracle.restart(self.promises.iter().flatten().cloned());
            let Some(archive) = self.read_backup_under_load() else { continue };
            let machine = self.world.blank_machine();
            restore(&archive[..], machine.dir.clone()).unwrap();
            (self.world.machine, self.world.oracle, self.world.stream) = (machine, oracle, stream);
            return;
        }
    }

    /// `None` if the disk filled up meanwhile, and the backup gave way.
    fn read_backup_under_load(&mut self) -> Option<Vec<u8>> {
        self.world.machine.disk.set_capacity(ROOMY_BYTES);
        self.world.tally.add("backup begun in a compaction", self.node.compacting.into());
        let (mut backup, mut archive) = (self.node.broker.backup().unwrap(), Vec::new());
        let before = self.world.machine.shard_files(".segment");
        let most = backup.total_bytes() / 8 + 2;
        while archive.len() as u64 != backup.total_bytes() {
            (0..self.world.random.u8(..30)).for_each(|_| self.act(6));
            self.world.tally.add("read in a compaction", self.node.compacting.into());
            if let Err(error) = backup.by_ref().take(self.world.random.u64(1..most)).read_to_end(&mut archive)
            {
                assert!(error.to_string().contains("needs the disk space"), "{error}");
                return None;
            }
        }
        assert_eq!(backup.read(&mut [0]).unwrap(), 0);
        let after = self.world.machine.shard_files(".segment");
        self.world.tally.add(
            "segment collected meanwhile",
            before.iter().filter(|name| !after.contains(name)).count() as u64,
        );
        Some(archive)
    }

    fn salvage(self) {
        let target = self.world.blank_machine();
        let world = self.crash();
        world.machine.disk.lose_power();
        let report = world.machine.check(Some(&target)).unwrap();
        assert!(report.damage.is_empty(), "a crash is taken for damage: {report}");
        world.tally.add("torn tail", report.torn.len() as u64);
        world.machine = target;
    }
}
