//! Damage is named and its file is kept. It stops a start only where nothing safe can be served.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use leveret_log::{FORMAT_VERSION, LogError};

use crate::harness::{Letter, Machine, SHARD_DIR, Scene};

fn with_messages(count: u64) -> (Machine, Scene) {
    let machine = Machine::new(0);
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    scene.publish((0..count).map(|id| Letter::to("orders", id)));
    (machine, scene)
}

/// Flips the lowest bit at `offset`, so that a second call is a repair.
fn flip(machine: &Machine, dir: &str, name: &str, offset: u64) -> PathBuf {
    let dir = machine.dir.subdir(dir).unwrap();
    let file = dir.open(name).unwrap();
    file.write(&[file.read(offset, 1).unwrap()[0] ^ 1], offset).unwrap();
    dir.path().join(name)
}

fn exists(machine: &Machine, path: &Path) -> bool {
    machine.shard_files("").iter().any(|name| path.ends_with(name))
}

#[track_caller]
fn damaged_path(machine: &Machine) -> PathBuf {
    match machine.try_start().err() {
        Some(LogError::Damaged { path, .. }) => path,
        other => panic!("the start ended with {other:?}"),
    }
}

struct Sink(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Drains the queue and lets the files be collected. Returns the messages and the errors that were logged.
fn drain_and_log(machine: &Machine) -> (Vec<u64>, String) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let sink = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::ERROR);
    let _guard =
        tracing::subscriber::set_default(subscriber.with_writer(move || Sink(sink.clone())).finish());
    let mut scene = Scene::start(machine);
    let ids = scene.drain("orders");
    scene.node.rest();
    scene.stop();
    (ids, String::from_utf8_lossy(&log.lock().unwrap()).into())
}

#[test]
fn a_damaged_record_that_was_synced_stops_the_start() {
    let (machine, scene) = with_messages(5);
    drop(scene);
    let hit = machine.disk.corrupt(b"message 2 ");
    let used = machine.disk.used_bytes();
    assert_eq!(hit, [damaged_path(&machine)]);
    assert_eq!(machine.disk.used_bytes(), used);

    machine.disk.corrupt(b"lessage 2 ");
    assert_eq!(Scene::start(&machine).drain("orders"), [0, 1, 2, 3, 4]);
}

#[test]
fn a_damaged_body_costs_only_its_message_and_only_until_it_is_repaired() {
    let (machine, scene) = with_messages(200);
    scene.stop();
    let hit = machine.disk.corrupt(b"message 50 ").remove(0);

    let (ids, log) = drain_and_log(&machine);
    assert_eq!(ids, (0..200).filter(|&id| id != 50).collect::<Vec<_>>());
    assert!(log.contains(hit.to_str().unwrap()) && log.contains("orders"), "{log}");
    assert!(exists(&machine, &hit));

    machine.disk.corrupt(b"lessage 50 ");
    assert_eq!(drain_and_log(&machine).0, [50]);
}

#[test]
fn a_damaged_index_page_costs_only_its_messages_and_only_until_it_is_repaired() {
    let (machine, scene) = with_messages(20);
    scene.stop();
    let pack = machine.shard_files(".pack").remove(0);
    let hit = flip(&machine, SHARD_DIR, &pack, 20);

    let (mut ids, log) = drain_and_log(&machine);
    assert!((12..20).contains(&ids.len()) && ids.is_sorted(), "{ids:?}");
    assert!(log.contains(hit.to_str().unwrap()), "{log}");

    flip(&machine, SHARD_DIR, &pack, 20);
    ids.extend(drain_and_log(&machine).0);
    ids.sort_unstable();
    assert_eq!(ids, (0..20).collect::<Vec<_>>());
}

#[test]
fn a_damaged_checkpoint_or_raft_file_stops_the_start() {
    let (machine, scene) = with_messages(200);
    scene.stop();
    for (dir, name) in
        [(SHARD_DIR, "checkpoint"), (SHARD_DIR, "raft"), ("catalog", "checkpoint"), ("catalog", "raft")]
    {
        for offset in [0, 12, 20] {
            assert_eq!(flip(&machine, dir, name, offset), damaged_path(&machine));
            flip(&machine, dir, name, offset);
        }
    }
    assert_eq!(Scene::start(&machine).drain("orders").len(), 200);
}

#[test]
fn a_missing_file_stops_the_start_and_costs_no_other() {
    let (machine, mut scene) = with_messages(200);
    scene.node.rest();
    scene.stop();
    let newest = machine.shard_files(".segment").pop().unwrap();

    for (dir, name) in [(SHARD_DIR, "raft"), (SHARD_DIR, &newest), ("catalog", "raft")] {
        let dir = machine.dir.subdir(dir).unwrap();
        dir.rename(name, "aside").unwrap();
        assert_eq!(damaged_path(&machine), dir.path().join(name));
        dir.rename("aside", name).unwrap();
    }
    assert_eq!(Scene::start(&machine).drain("orders").len(), 200);
}

#[test]
fn a_newer_format_is_refused() {
    let (machine, scene) = with_messages(200);
    scene.stop();
    let newest = machine.shard_files(".segment").pop().unwrap();
    for name in ["checkpoint", "raft", &newest] {
        let flipped = flip(&machine, SHARD_DIR, name, 9);
        let error = machine.try_start().err();
        let expected = (&flipped, FORMAT_VERSION + 256);
        assert!(
            matches!(&error, Some(LogError::NewerFormat { path, found }) if (path, *found) == expected),
            "{error:?}"
        );
        flip(&machine, SHARD_DIR, name, 9);
    }
}
