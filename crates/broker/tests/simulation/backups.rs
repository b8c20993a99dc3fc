//! A backup has what a crash would have left, costs the broker nothing once it ends, and is restored whole or not at all.

use std::io::Read;

use leveret_broker::{Backup, BackupError, restore, verify_backup};
use leveret_log::LogError;
use leveret_log::archive::ArchiveError;

use crate::harness::{Letter, Machine, Scene, for_each_seed};
use crate::model::{Family, Tally, World};

fn with_backlog(seed: u64, count: u64) -> Scene {
    let mut scene = Scene::start(&Machine::new(seed));
    scene.declare("orders", &[]);
    scene.publish((0..count).map(|id| Letter { padding: 1000, ..Letter::to("orders", id) }));
    scene
}

fn read(mut backup: Backup) -> Result<Vec<u8>, String> {
    let mut archive = Vec::new();
    backup.read_to_end(&mut archive).map(|_| archive).map_err(|error| error.to_string())
}

fn restored(archive: &[u8]) -> Scene {
    let machine = Machine::new(1);
    restore(archive, machine.dir.clone()).unwrap();
    Scene::start(&machine)
}

/// A backup that is all that keeps the files of 300 messages.
fn backup_of_a_drained_queue() -> (Scene, Backup) {
    let mut scene = with_backlog(0, 300);
    let backup = scene.node.broker.backup().unwrap();
    scene.drain("orders");
    scene.node.rest();
    assert!(scene.machine.disk.used_bytes() > 300_000);
    (scene, backup)
}

#[track_caller]
fn assert_space_is_back(scene: &mut Scene) {
    scene.node.settle();
    assert!(scene.machine.disk.used_bytes() < 60_000, "{:?}", scene.machine.shard_files(""));
}

#[test]
fn a_backup_under_load_keeps_the_promises_of_a_crash() {
    let mut tally = Tally::default();
    let families = |seed| if seed % 3 == 0 { Family::plain() } else { Family::mixed(seed) };
    if for_each_seed(150, |seed| World::new(seed, families(seed), &mut tally).play_with_backups()) {
        tally.expect(&[
            ("message copied", 10_000),
            ("backup begun in a compaction", 20),
            ("read in a compaction", 200),
            ("segment collected meanwhile", 200),
        ]);
    }
}

#[test]
fn a_backup_keeps_only_the_files_that_it_has_yet_to_read() {
    let (mut scene, mut backup) = backup_of_a_drained_queue();
    let mut archive = vec![0; backup.total_bytes() as usize / 4 * 3];
    backup.read_exact(&mut archive).unwrap();
    scene.node.settle();
    assert!(scene.machine.disk.used_bytes() < 200_000);

    backup.read_to_end(&mut archive).unwrap();
    assert_space_is_back(&mut scene);
    assert_eq!(restored(&archive).drain("orders"), (0..300).collect::<Vec<_>>());
}

#[test]
fn a_backup_that_is_dropped_lets_go() {
    let (mut scene, backup) = backup_of_a_drained_queue();
    drop(backup);
    assert_space_is_back(&mut scene);
}

#[test]
fn a_backup_may_be_slow_but_fails_once_it_stalls() {
    let (mut scene, mut backup) = backup_of_a_drained_queue();
    for _ in 0..3 {
        backup.read_exact(&mut [0; 1000]).unwrap();
        scene.node.round();
        scene.machine.pass(50_000);
        scene.node.round();
    }
    scene.machine.pass(10_000);
    assert_space_is_back(&mut scene);
    assert!(read(backup).unwrap_err().contains("not read for too long"));
}

#[test]
fn a_backup_gives_way_before_it_blocks_publishers() {
    let (mut scene, backup) = backup_of_a_drained_queue();
    scene.machine.disk.set_capacity(scene.machine.disk.used_bytes() + 1000);
    assert_space_is_back(&mut scene);
    scene.publish([Letter::to("orders", 0)]);
    assert!(read(backup).unwrap_err().contains("needs the disk space"));
}

#[test]
fn a_disk_that_is_full_of_live_messages_can_be_backed_up() {
    let mut scene = with_backlog(0, 300);
    scene.node.rest();
    scene.machine.disk.set_capacity(scene.machine.disk.used_bytes());
    let backup = scene.node.broker.backup().unwrap();
    scene.node.rest();
    assert!(scene.node.broker.shortage().is_some());
    assert_eq!(restored(&read(backup).unwrap()).counts("orders").ready, 300);
}

#[test]
fn only_a_few_backups_run_at_once() {
    let scene = with_backlog(0, 1);
    let mut running: Vec<_> = (0..4).map(|_| scene.node.broker.backup().unwrap()).collect();
    assert!(matches!(scene.node.broker.backup(), Err(BackupError::Busy)));
    running.pop();
    assert!(scene.node.broker.backup().is_ok());
}

#[test]
fn every_cut_and_every_flipped_byte_is_refused_and_leaves_nothing() {
    let archive = read(with_backlog(0, 1).node.broker.backup().unwrap()).unwrap();
    let machine = Machine::new(0);
    let refuse = |bytes: &[u8]| {
        assert!(verify_backup(bytes).is_err());
        let error = restore(bytes, machine.dir.clone()).unwrap_err();
        assert_eq!(machine.dir.list().unwrap(), [""; 0]);
        error
    };
    for at in 0..archive.len() {
        assert!(matches!(refuse(&archive[..at]), ArchiveError::Truncated(_)));
        let mut flipped = archive.clone();
        flipped[at] ^= 2;
        match refuse(&flipped) {
            ArchiveError::Foreign => assert!(at < 8),
            ArchiveError::NewerFormat(_) => assert!((8..12).contains(&at)),
            _ => assert!(at >= 12),
        }
    }
    assert!(matches!(refuse(&[&archive[..], b"x"].concat()), ArchiveError::Damaged { .. }));
}

/// Lays out empty members as the manual describes.
fn archive_of(names: &[&str]) -> Vec<u8> {
    let total = 24 + names.iter().map(|name| 17 + name.len() as u64).sum::<u64>();
    let header = [&b"LEVERETB"[..], &1_u32.to_le_bytes(), &total.to_le_bytes()].concat();
    let members =
        names.iter().flat_map(|name| [[&[name.len() as u8], name.as_bytes(), &[0; 8]].concat(), vec![]]);
    let mut checksum = crc32fast::Hasher::new();
    let checked = |fields: Vec<u8>| {
        checksum.update(&fields);
        fields.into_iter().chain(checksum.clone().finalize().to_le_bytes())
    };
    [header].into_iter().chain(members).flat_map(checked).collect()
}

#[test]
fn only_the_files_of_a_data_directory_are_restored() {
    let strangers = [
        "",
        "raft",
        "/shard-0/raft",
        "../raft",
        "shard-0/../../raft",
        "shard-0/",
        "shard-1/raft",
        "shard-0/1.segment",
        "shard-0/000000000001.scratch",
        "catalog/raft",
    ];
    let machine = Machine::new(0);
    for name in strangers {
        let error = restore(&archive_of(&["catalog/raft", name])[..], machine.dir.clone());
        assert!(matches!(&error, Err(ArchiveError::Stranger(named)) if named == name), "{name}: {error:?}");
    }
    restore(&archive_of(&["catalog/raft", "shard-0/000000000001.pack"])[..], machine.dir.clone()).unwrap();
}

#[test]
fn an_interrupted_restore_leaves_all_or_nothing_or_a_refusal() {
    let mut scene = with_backlog(0, 20);
    scene.node.rest();
    let archive = read(scene.node.broker.backup().unwrap()).unwrap();
    let mut tally = Tally::default();
    let ran_all = for_each_seed(200, |seed| {
        let machine = Machine::new(seed);
        machine.disk.halt_after(seed % 50);
        let succeeded = restore(&archive[..], machine.dir.clone()).is_ok();
        machine.disk.lose_power();
        let outcome = match machine.check(None) {
            Ok(_) => {
                assert_eq!(Scene::start(&machine).drain("orders").len(), 20);
                "all"
            }
            Err(LogError::NoData { .. }) => "nothing",
            Err(_) => {
                assert!(matches!(machine.try_start(), Err(LogError::Incomplete { .. })));
                "refusal"
            }
        };
        assert!(!succeeded || outcome == "all");
        tally.add(outcome, 1);
    });
    if ran_all {
        tally.expect(&[("all", 1), ("nothing", 1), ("refusal", 1)]);
    }
}
