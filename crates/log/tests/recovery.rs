//! Segment recovery on a simulated disk, with what a whole broker seldom does: crashes at every roll, batches
//! whose offsets line up with those of an earlier use of the file, zeros written ahead, and damage anywhere.
//!
//! A failing test prints its seed, and `LEVERET_SEED=n` runs that seed alone.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use leveret_log::disk::{Dir, SimDisk};
use leveret_log::{
    BatchBuilder, Collector, Holds, LogError, Position, SegmentWriter, Spares, Stamp, Store, Usage, recover,
};

const SALT: u64 = 0x5A17;

fn for_each_seed(count: u64, test: impl Fn(Log) + std::panic::RefUnwindSafe) {
    let chosen = std::env::var("LEVERET_SEED").ok().map(|seed| seed.parse().expect("a whole number"));
    for seed in chosen.map_or(0..count, |seed| seed..seed + 1) {
        let passed = std::panic::catch_unwind(|| test(Log::new(seed))).is_ok();
        assert!(passed, "replay this failure with LEVERET_SEED={seed}");
    }
}

#[derive(Debug, PartialEq)]
struct Written {
    index: u64,
    end: Position,
    payload: Bytes,
}

struct Log {
    random: Rng,
    disk: SimDisk,
    dir: Dir,
    segment_bytes: u32,
    checkpoint: Position,
    /// The batches after the checkpoint, and how many of them are synced.
    written: Vec<Written>,
    synced: usize,
    next_index: u64,
}

impl Log {
    fn new(seed: u64) -> Self {
        let (mut random, disk) = (Rng::with_seed(seed), SimDisk::new(seed));
        let dir = Dir::create(Arc::new(disk.clone()), "/log".into()).unwrap();
        // Only the larger size has zeros written ahead.
        let segment_bytes = if random.u8(..4) == 0 { 64 << 10 } else { 1500 };
        let (checkpoint, written) = Default::default();
        Self { random, disk, dir, segment_bytes, checkpoint, written, synced: 0, next_index: 0 }
    }

    fn read(&self) -> Result<Vec<Written>, LogError> {
        let mut found = Vec::new();
        let end = recover(&self.dir, SALT, self.checkpoint, |record| {
            let end = record.place.position().unwrap();
            found.push(Written { index: record.stamp.index, end, payload: record.payload });
            Ok(())
        })?;
        assert_eq!(end, found.last().map_or(self.checkpoint, |last| last.end));
        Ok(found)
    }

    fn end(&self) -> Position {
        self.written.last().map_or(self.checkpoint, |last| last.end)
    }

    fn batch(&mut self, builder: &mut BatchBuilder) -> (Stamp, leveret_log::Batch) {
        if self.random.u8(..8) == 0 {
            builder.start_segment();
        }
        self.next_index += 1;
        let len = [0, 600, 600, 9000][self.random.usize(..if self.segment_bytes > 9000 { 4 } else { 3 })];
        let payload = Bytes::from(vec![self.next_index as u8 | 1; len]);
        builder.append(&payload);
        let batch = builder.finish();
        self.written.push(Written { index: self.next_index, end: batch.end(), payload });
        (Stamp { index: self.next_index, term: 1, leader: 1 }, batch)
    }

    /// Writes and syncs a few batches at a time. With `collecting`, old segments are recycled as it goes.
    fn write(&mut self, rounds: u32, collecting: bool) -> Result<(), LogError> {
        let spares = Spares::new(self.end());
        let store = Arc::new(Store::open(self.dir.clone(), self.segment_bytes, 0)?);
        let mut collector = Collector::new(store.clone(), Holds::new(spares.clone()));
        let mut writer = SegmentWriter::new(self.dir.clone(), SALT, self.end(), self.segment_bytes, spares);
        let mut builder = BatchBuilder::new(self.end(), self.segment_bytes);
        for _ in 0..rounds {
            if collecting && self.random.bool() {
                (self.checkpoint, self.synced) = (self.end(), 0);
                self.written.clear();
                collector.collect(&Usage::new(&store, self.checkpoint))?;
            }
            let batches: Vec<_> = (0..self.random.u8(1..4)).map(|_| self.batch(&mut builder)).collect();
            writer.append(&batches)?;
            writer.sync()?;
            self.synced = self.written.len();
        }
        Ok(())
    }

    fn plan_fault(&mut self) {
        match self.random.u8(..3) {
            0 => self.disk.fail_sync_after(self.random.u64(..6)),
            _ => self.disk.halt_after(self.random.u64(..16)),
        }
    }

    fn crash(&mut self) {
        if self.random.u8(..3) == 0 { self.disk.resume() } else { self.disk.lose_power() }
    }
}

#[test]
fn recovery_finds_every_synced_batch_and_nothing_from_an_earlier_use_of_a_file() {
    for_each_seed(400, |mut log| {
        for _ in 0..30 {
            log.plan_fault();
            log.write(100, true).expect_err("the planned fault comes");
            log.crash();
            if log.random.u8(..4) == 0 {
                log.plan_fault();
                let _interrupted = log.read();
                log.crash();
            }
            let found = log.read().unwrap();
            let ends = |batches: &[Written]| {
                batches.iter().map(|batch| (batch.index, batch.end)).collect::<Vec<_>>()
            };
            assert!(
                log.written.starts_with(&found),
                "{:?} is no prefix of {:?}",
                ends(&found),
                ends(&log.written)
            );
            assert!(found.len() >= log.synced, "a synced batch is lost");
            (log.synced, log.written) = (found.len(), found);
        }
    });
}

#[test]
fn damage_before_the_last_write_is_reported_and_nothing_is_trimmed() {
    for_each_seed(600, |mut log| {
        log.write(6, false).unwrap();
        let number = log.random.usize(..log.written.len());
        let (end, payload_bytes) = (log.written[number].end, log.written[number].payload.len() as u32);
        log.write(1, false).unwrap();
        // The damaged segment may be followed by one that a crash has left empty.
        if log.random.bool() {
            log.dir.open_or_create(&format!("{:012}.segment", log.end().segment + 1)).unwrap();
        }

        let name = format!("{:012}.segment", end.segment);
        let (file, offset) =
            (log.dir.open(&name).unwrap(), end.offset - log.random.u32(1..=payload_bytes + 56));
        let flip = || file.write(&[file.read(offset.into(), 1).unwrap()[0] ^ 4], offset.into()).unwrap();
        flip();
        let error = log.read().err();
        assert!(matches!(&error, Some(LogError::Damaged { path, .. }) if path.ends_with(&name)), "{error:?}");
        flip();
        assert!(log.read().unwrap() == log.written);
    });
}
