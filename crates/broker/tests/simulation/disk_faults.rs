//! Failed syncs, slow disks and full disks.

use leveret_broker::{Outcome, Shortage};

use crate::harness::{Client, Letter, Machine, Scene, Worker, for_each_seed, text};

const CAPACITY_BYTES: u64 = 1 << 19;

#[test]
fn nothing_is_confirmed_after_a_failed_sync() {
    for_each_seed(40, |seed| {
        let machine = Machine::new(seed);
        let mut scene = Scene::start(&machine);
        scene.declare("orders", &[]);
        scene.publish((0..seed).map(|id| Letter::to("orders", id)));

        machine.disk.fail_sync_after(0);
        assert!(!scene.try_publish(&Letter::to("orders", seed)));
        assert!(!scene.try_publish(&Letter::to("orders", seed + 1)));
        assert_eq!(scene.client.output.unanswered.len(), 2);

        // The page cache still shows what the disk dropped, so the next run must not build on that unwritten.
        drop(scene);
        let mut scene = Scene::start(&machine);
        scene.publish([Letter::to("orders", seed + 2)]);
        let mut ids = scene.lose_power().drain("orders");
        ids.retain(|&id| id != seed);
        assert_eq!(ids, (0..seed).chain([seed + 2]).collect::<Vec<_>>());
    });
}

#[test]
fn dead_letters_wait_for_a_slow_disk_quietly_and_in_order() {
    for_each_seed(6, |seed| {
        let machine = Machine::new(seed);
        let mut scene = Scene::start(&machine);
        scene.declare("dead", &[]);
        scene.declare(
            "orders",
            &[("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))],
        );
        scene.publish((0..500).map(|id| Letter { ttl: Some(1), ..Letter::to("orders", id) }));

        let mut used_without_writer = || {
            for _ in 0..20 {
                machine.pass(1);
                assert!((0..100).any(|_| scene.node.broker.tick() > machine.now()), "the timer spins");
                scene.node.step(Worker::Keeper);
            }
            machine.disk.used_bytes()
        };
        used_without_writer();
        assert_eq!(used_without_writer(), used_without_writer());
        assert!(scene.counts("dead").ready < 500, "nothing had to wait");

        scene.node.rest();
        assert_eq!(scene.drain("dead"), (0..500).collect::<Vec<_>>());
    });
}

#[test]
fn a_rejection_whose_dead_letter_waits_for_the_disk_survives_a_crash() {
    for_each_seed(6, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("dead", &[]);
        scene.declare(
            "orders",
            &[("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))],
        );
        scene.publish((0..300).map(|id| Letter::to("orders", id)));
        (0..300).for_each(|_| scene.client.get(Client::CHANNEL, "orders", false));
        scene.see();
        scene.client.session.settle(Client::CHANNEL, 0, true, Outcome::Rejected).unwrap();
        scene.client.close_channel(Client::CHANNEL);
        for worker in [Worker::Consensus, Worker::ShardWriter, Worker::Consensus] {
            scene.node.step(worker);
        }
        scene.client.exchange();
        scene.client.see();
        assert!(!scene.client.is_waiting(), "the close has no answer");
        assert!(scene.counts("dead").ready < 300, "nothing had to wait");

        let mut scene = scene.lose_power();
        assert_eq!(scene.drain("orders"), []);
        scene.node.rest();
        assert_eq!(scene.drain("dead"), (0..300).collect::<Vec<_>>());
    });
}

fn small_disk(seed: u64) -> Scene {
    let machine = Machine::new(seed);
    machine.disk.set_capacity(CAPACITY_BYTES);
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    scene.declare("chatter", &[]);
    scene
}

/// Another program takes every free byte.
fn fill(machine: &Machine) {
    let file = machine.dir.open_or_create("other").unwrap();
    file.allocate(file.size().unwrap() + machine.dir.space().unwrap().free_bytes).unwrap();
    file.sync().unwrap();
    machine.dir.sync().unwrap();
}

#[test]
fn a_backlog_that_fills_the_disk_blocks_its_publisher_until_it_is_drained() {
    for_each_seed(6, |seed| {
        let mut scene = small_disk(seed);
        let letter = |id| Letter { padding: 500, ..Letter::to("orders", id) };
        let count = (0..).take_while(|&id| scene.try_publish(&letter(id))).count() as u64;
        assert!(count * 500 > CAPACITY_BYTES / 2, "only {count} messages fit");
        assert!(!scene.client.is_waiting(), "a message was admitted and not confirmed");
        assert_eq!(scene.node.broker.shortage(), Some(Shortage::Disk));
        scene.publish([Letter { persistent: false, ..Letter::to("chatter", 0) }]);

        if seed % 2 == 0 {
            scene = scene.lose_power();
        }
        assert_eq!(scene.drain("orders"), (0..count).collect::<Vec<_>>());
        scene.node.rest();
        assert_eq!(scene.node.broker.shortage(), None);
        scene.publish([letter(count)]);
    });
}

#[test]
fn a_disk_that_another_program_fills_stops_neither_a_start_nor_a_drain() {
    for_each_seed(20, |seed| {
        let mut scene = small_disk(seed);
        scene.publish((0..200).map(|id| Letter::to("orders", id)));
        fill(&scene.machine);
        // This one is admitted before the broker notices.
        scene.publish([Letter::to("orders", 200)]);
        assert!(!scene.client.publish(Client::CHANNEL, &Letter::to("orders", 201)));

        fill(&scene.machine);
        let mut scene = scene.lose_power();
        assert_eq!(scene.drain("orders"), (0..=200).collect::<Vec<_>>());

        scene.machine.dir.remove("other").unwrap();
        scene.node.rest();
        scene.publish([Letter::to("orders", 202)]);
        assert_eq!(scene.lose_power().drain("orders"), [202]);
    });
}
