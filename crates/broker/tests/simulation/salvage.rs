//! A check names damage and changes nothing. A salvage keeps the rest, invents nothing, and admits to every loss.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use leveret_broker::{Outcome, Report};
use leveret_fields::{Table, Value};
use leveret_log::LogError;

use crate::harness::{Letter, Machine, SHARD_DIR, Scene, binding, for_each_seed};
use crate::model::{Family, Tally, World};

const QUEUES: [&str; 4] = ["plain", "priorities", "delayed", "deduplicated"];
const DELAY_MILLIS: u64 = 3_600_000;

type Copies = BTreeSet<(&'static str, u64)>;

/// Queues with a past: acknowledgements, compaction, checkpoints, and a journal after the last of them.
/// Returns the copies that are owed, and those that were acknowledged.
fn live_a_while(machine: &Machine, random: &mut Rng) -> (Copies, Copies) {
    let mut scene = Scene::start(machine);
    scene.declare("plain", &[]);
    scene.declare("priorities", &[("x-max-priority", Value::I64(3))]);
    scene.declare("delayed", &[]);
    let window = Value::I64(2 * DELAY_MILLIS.cast_signed());
    scene.declare("deduplicated", &[("x-message-deduplication", Value::Bool(true)), ("x-cache-ttl", window)]);
    for queue in &QUEUES[..2] {
        scene.client.session.bind(binding("amq.fanout", queue), &mut scene.client.output).unwrap();
    }
    let (mut owed, mut acknowledged) = (Copies::new(), Copies::new());
    for id in 0..random.u64(40..160) {
        let queue = QUEUES[random.usize(..QUEUES.len())];
        let letter =
            Letter { padding: random.usize(..400), priority: random.u8(..4), ..Letter::to(queue, id) };
        owed.insert((queue, id));
        scene.publish([match queue {
            "delayed" => letter.with("x-deliver-after", DELAY_MILLIS - random.u64(..1000)),
            "deduplicated" => letter.with("x-deduplication-header", id),
            _ if random.bool() => letter,
            _ => {
                owed.extend([("plain", id), ("priorities", id)]);
                Letter { exchange: "amq.fanout", ..letter }
            }
        }]);
        if queue != "delayed" && random.bool() {
            scene.client.get(1, queue, true);
            let taken = (queue, scene.deliveries()[0].id);
            acknowledged.extend(owed.take(&taken));
        }
        if random.u8(..50) == 0 {
            scene.node.rest();
        }
    }
    // Damage to a journal's last write looks like a crash, so those writes are of no importance.
    for id in 0..3 {
        scene.declare(&format!("{id:x<200}"), &[]);
        scene.publish([Letter { padding: 300, ..Letter::to(&format!("{id:x<200}"), id) }]);
    }
    (owed, acknowledged)
}

/// Flips a bit, zeroes a run, cuts a file short or removes it.
fn harm(machine: &Machine, group: &str, random: &mut Rng) {
    let dir = machine.dir.subdir(group).unwrap();
    let names = dir.list().unwrap();
    let name = &names[random.usize(..names.len())];
    let file = dir.open(name).unwrap();
    // The version comes before this, and a changed one is refused as a newer format.
    let Some(offset) = random.choice(12..file.size().unwrap() as usize) else { return };
    let (offset, rest) = (offset as u64, file.size().unwrap() as usize - offset);
    // Nothing but the newest segment itself says how far a journal went.
    let may_shrink = Some(name) != names.iter().rfind(|name| name.ends_with(".segment"));
    match random.u8(..6) {
        0 if may_shrink => dir.remove(name).unwrap(),
        1 if may_shrink => file.truncate(offset).unwrap(),
        2 => file.write(&vec![0; rest.min(200)], offset).unwrap(),
        _ => file.write(&[file.read(offset, 1).unwrap()[0] ^ 1 << random.u8(..8)], offset).unwrap(),
    }
}

/// Also checks that a check says the same, and that the copy is durable and clean.
fn salvage(machine: &Machine) -> (Report, Machine) {
    let target = machine.blank(0);
    let report = machine.check(Some(&target)).unwrap();
    assert_eq!(machine.check(None).unwrap().to_string(), report.to_string());
    target.disk.lose_power();
    let after = target.check(None).unwrap();
    assert!(after.damage.is_empty() && after.torn.is_empty(), "{after}");
    assert_eq!((after.queues, after.messages), (report.queues, report.messages));
    (report, target)
}

/// What comes out of the queues, and whether it is flagged.
fn contents(machine: &Machine) -> BTreeMap<(&'static str, u64), bool> {
    machine.pass(DELAY_MILLIS + 1);
    let (mut scene, mut found) = (Scene::start(machine), BTreeMap::new());
    for queue in QUEUES {
        scene.client.consume(1, queue, false, Table::EMPTY);
        while let deliveries @ [.., last] = &scene.deliveries()[..] {
            assert!(deliveries.iter().all(|each| found.insert((queue, each.id), each.redelivered).is_none()));
            scene.client.session.settle(1, last.tag, true, Outcome::Accepted).unwrap();
        }
    }
    found
}

#[track_caller]
fn assert_says(report: &Report, words: &str) {
    assert!(report.to_string().contains(words), "{report}");
}

#[test]
fn a_crash_is_no_damage_and_its_salvage_keeps_every_promise() {
    let mut tally = Tally::default();
    if for_each_seed(100, |seed| World::new(seed, Family::mixed(seed), &mut tally).play_with_salvages()) {
        tally.expect(&[("message copied", 5000), ("torn tail", 5)]);
    }
}

#[test]
fn whatever_happens_to_the_shard_each_loss_and_each_repeat_is_admitted() {
    let mut tally = Tally::default();
    let ran_all = for_each_seed(200, |seed| {
        let (machine, mut random) = (Machine::new(seed), Rng::with_seed(seed));
        let (owed, acknowledged) = live_a_while(&machine, &mut random);
        (0..random.u8(1..4)).for_each(|_| harm(&machine, SHARD_DIR, &mut random));

        let (report, target) = salvage(&machine);
        let found = contents(&target);
        for (copy, &flagged) in found.iter().filter(|(copy, _)| !owed.contains(copy)) {
            assert!(acknowledged.contains(copy) && flagged && report.is_loss_uncounted, "{copy:?}: {report}");
            tally.add("repeat", 1);
        }
        let lost: Vec<_> = owed.iter().filter(|copy| !found.contains_key(copy)).collect();
        if !report.is_loss_uncounted {
            let named =
                |(queue, _): &&(&str, u64)| report.to_string().contains(&format!("'{queue}' in vhost '/'"));
            let fillers = report.to_string().matches("xxx' in vhost").count();
            assert!(
                lost.iter().all(named) && lost.len() + fillers == report.lost_messages as usize,
                "{lost:?}: {report}"
            );
        }
        assert!((found.len()..=found.len() + 3).contains(&(report.messages as usize)), "{report}");
        assert!(!report.damage.is_empty() || machine.try_start().is_ok(), "a start finds more than a check");
        for words in
            ["Lost from", "index page", "fingerprint", "synced record", "/raft", "/checkpoint", "missing"]
        {
            tally.add(words, report.to_string().contains(words).into());
        }
    });
    if ran_all {
        let kinds =
            ["repeat", "Lost from", "index page", "fingerprint", "synced record", "/raft", "/checkpoint"];
        tally.expect(&kinds.map(|kind| (kind, 5)));
    }
}

#[test]
fn whatever_happens_to_the_catalog_no_message_is_lost() {
    let mut tally = Tally::default();
    let ran_all = for_each_seed(100, |seed| {
        let (machine, mut random) = (Machine::new(seed), Rng::with_seed(seed));
        let (owed, _) = live_a_while(&machine, &mut random);
        (0..random.u8(1..3)).for_each(|_| harm(&machine, "catalog", &mut random));

        let (report, target) = salvage(&machine);
        assert_eq!(report.messages, owed.len() as u64 + 3, "{report}");
        Scene::start(&target).node.rest();
        assert_eq!(target.check(None).unwrap().messages, report.messages);
        assert_eq!(report.damage.is_empty(), machine.try_start().is_ok(), "{report}");
        tally.add("orphan", report.to_string().contains("in vhost 'salvaged'").into());
    });
    if ran_all {
        tally.expect(&[("orphan", 10)]);
    }
}

fn with_orders(count: u64) -> (Machine, Scene) {
    let machine = Machine::new(0);
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    scene.publish((0..count).map(|id| Letter::to("orders", id)));
    (machine, scene)
}

#[test]
fn a_damaged_batch_costs_only_its_own_messages() {
    let (machine, _) = with_orders(5);
    machine.disk.corrupt(b"message 2 ");
    let (report, target) = salvage(&machine);
    assert_says(&report, "It seems to have added 1 message to queue 'orders' in vhost '/'");
    assert_eq!(Scene::start(&target).drain("orders"), [0, 1, 3, 4]);
}

#[test]
fn lost_index_pages_are_rebuilt_from_the_journal() {
    let (machine, mut scene) = with_orders(200);
    scene.publish((200..230).map(|id| Letter::to("orders", id).with("x-deliver-after", 60_000)));
    scene.stop();
    let dir = machine.dir.subdir(SHARD_DIR).unwrap();
    machine.shard_files(".pack").iter().for_each(|pack| dir.remove(pack).unwrap());

    let (report, target) = salvage(&machine);
    assert_says(&report, "The journal gives back");
    machine.pass(61_000);
    assert_eq!(Scene::start(&target).drain("orders"), (0..230).collect::<Vec<_>>());
}

#[test]
fn raft_files_and_checkpoints_are_no_loss_while_the_journals_are_whole() {
    let (machine, scene) = with_orders(200);
    scene.stop();
    for (group, name) in [("catalog", "raft"), (SHARD_DIR, "raft"), (SHARD_DIR, "checkpoint")] {
        machine.dir.subdir(group).unwrap().open(name).unwrap().truncate(17).unwrap();
    }
    let (report, target) = salvage(&machine);
    assert_eq!((report.damage.len(), report.is_loss_uncounted), (3, false), "{report}");
    assert_eq!(Scene::start(&target).drain("orders"), (0..200).collect::<Vec<_>>());
}

#[test]
fn a_name_that_was_declared_again_proves_a_lost_deletion() {
    let mut machine = Machine::new(0);
    machine.file_bytes = 1 << 20;
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    scene.publish([Letter::to("orders", 0)]);
    // A deletion holds no name to search for, so it is found by the bytes that it changes.
    let segment = machine.dir.subdir("catalog").unwrap().open("000000000001.segment").unwrap();
    let before = segment.read(0, 2000).unwrap();
    scene.client.session.delete_queue("orders", false, false, &mut scene.client.output).unwrap();
    scene.see();
    scene.declare("orders", &[]);
    scene.publish([Letter::to("orders", 1)]);
    drop(scene);
    let start = segment.read(0, 2000).unwrap().iter().zip(before).position(|(new, old)| *new != old).unwrap();
    segment.write(&[0; 8], start as u64).unwrap();

    let (report, target) = salvage(&machine);
    assert_says(&report, "An earlier queue 'orders' in vhost '/' is deleted");
    assert_eq!(Scene::start(&target).drain("orders"), [1]);
}

#[test]
fn a_salvaged_directory_does_not_start_empty_without_its_checkpoint() {
    let (_, target) = salvage(&with_orders(5).0);
    target.dir.subdir(SHARD_DIR).unwrap().remove("checkpoint").unwrap();
    assert!(matches!(target.try_start(), Err(LogError::Damaged { .. })));
    assert_says(&target.check(None).unwrap(), "checkpoint: the file is missing");
}
