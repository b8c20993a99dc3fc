//! The disk holds little more than the live messages, and a start reads little of them.

use leveret_fields::Value;

use crate::harness::{Client, Letter, Machine, Scene, binding, delayed_exchange, for_each_seed, text};

fn letters(queue: &str, ids: std::ops::Range<u64>) -> impl Iterator<Item = Letter> {
    ids.map(move |id| Letter { padding: 400, persistent: id % 4 != 3, ..Letter::to(queue, id) })
}

/// Leaves out the reserve, whose size is fixed.
fn used_bytes(machine: &Machine) -> u64 {
    machine.disk.used_bytes() - machine.dir.open("reserve").unwrap().size().unwrap()
}

#[track_caller]
fn assert_shrinks_to(scene: &mut Scene, live_bytes: u64) {
    scene.node.rest();
    let (used, allowed) = (used_bytes(&scene.machine), 2 * live_bytes + u64::from(scene.machine.file_bytes));
    assert!(used <= allowed, "{used} bytes, not {allowed}, in {:?}", scene.machine.shard_files(""));
}

#[test]
fn old_messages_in_a_slow_queue_pin_no_files() {
    for_each_seed(6, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("slow", &[]);
        scene.declare("fast", &[]);
        for id in 0..40 {
            scene.publish([Letter::to("slow", id)].into_iter().chain(letters("fast", 0..40)));
            assert_eq!(scene.drain("fast").len(), 40);
            let used = used_bytes(&scene.machine);
            assert!(
                used < 100_000 + 12 * u64::from(scene.machine.file_bytes),
                "{used} bytes while it is busy"
            );
        }
        // With pages this small, each message also has some 30 bytes of the checkpoint.
        assert_shrinks_to(&mut scene, 40 * 180);
        assert_eq!(scene.lose_power().drain("slow"), (0..40).collect::<Vec<_>>());
    });
}

#[test]
fn delayed_messages_and_fingerprints_pin_no_files() {
    for_each_seed(6, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        let (on, window) = (Value::Bool(true), Value::I64(3_600_000));
        scene.declare("slow", &[("x-message-deduplication", on), ("x-cache-ttl", window)]);
        scene.declare("fast", &[]);
        let slow =
            |id| Letter::to("slow", id).with("x-deduplication-header", id).with("x-deliver-after", 60_000);
        for id in 0..20 {
            scene.publish([slow(id)].into_iter().chain(letters("fast", 0..40)));
            scene.drain("fast");
        }
        assert_shrinks_to(&mut scene, 20 * 250);

        let mut scene = scene.lose_power();
        scene.publish((0..20).map(slow));
        scene.machine.pass(61_000);
        assert_eq!(scene.drain("slow"), (0..20).collect::<Vec<_>>());
    });
}

#[test]
fn a_large_message_pins_no_more_than_itself() {
    let mut scene = Scene::start(&Machine::new(0));
    scene.declare("slow", &[]);
    scene.declare("fast", &[]);
    let padding = 3 * scene.machine.file_bytes as usize;
    scene.client.publish(Client::CHANNEL, &Letter { padding, ..Letter::to("slow", 0) });
    scene.publish([Letter { padding: 10 * padding, ..Letter::to("fast", 1) }]);
    assert_eq!(scene.drain("fast"), [1]);
    assert_shrinks_to(&mut scene, padding as u64);
    assert_eq!(scene.lose_power().drain("slow"), [0]);
}

#[test]
fn space_comes_back_however_messages_go() {
    let ways: [fn(&mut Scene); 4] = [
        |scene| _ = scene.drain("backlog"),
        |Scene { client, .. }| _ = client.session.purge_queue("backlog", &mut client.output),
        |Scene { client, .. }| _ = client.session.delete_queue("backlog", false, false, &mut client.output),
        |scene| scene.machine.pass(3_600_001),
    ];
    for_each_seed(16, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("backlog", &[("x-message-ttl", Value::I64(3_600_000))]);
        scene.publish(letters("backlog", 0..400));
        if seed & 4 == 0 {
            scene = scene.lose_power();
        }
        scene.node.rest();
        assert!(used_bytes(&scene.machine) > 300 * 400);
        ways[seed as usize % ways.len()](&mut scene);
        assert_shrinks_to(&mut scene, 0);
    });
}

#[test]
fn a_shared_transient_message_outlives_the_file_that_another_queue_spilled_it_to() {
    for_each_seed(20, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        for name in ["busy", "quiet"] {
            scene.declare(name, &[]);
            scene.client.session.bind(binding("amq.fanout", name), &mut scene.client.output).unwrap();
        }
        let small = |queue, id| Letter { persistent: false, padding: 0, ..Letter::to(queue, id) };
        scene.publish(
            (0..100)
                .map(|id| Letter { exchange: if id == 20 { "amq.fanout" } else { "" }, ..small("busy", id) }),
        );
        scene.client.session.purge_queue("busy", &mut scene.client.output).unwrap();
        scene.node.rest();
        scene.publish(letters("quiet", 21..60));
        assert_eq!(scene.drain("quiet"), (20..60).collect::<Vec<_>>());
    });
}

#[test]
fn a_stream_keeps_on_disk_only_what_it_retains() {
    let mut scene = Scene::start(&Machine::new(0));
    scene.declare("events", &[("x-queue-type", text("stream")), ("x-max-length-bytes", Value::I64(10_000))]);
    scene.publish(letters("events", 0..1000));
    assert_shrinks_to(&mut scene, 12_000);
    assert_eq!(scene.lose_power().counts("events").ready, 10_000 / 416);
}

#[test]
fn churn_of_queues_and_exchanges_leaves_nothing_behind() {
    let mut scene = Scene::start(&Machine::new(0));
    for id in 0..300 {
        let name = format!("queue-{id}");
        scene.declare(&name, &[]);
        let client = &mut scene.client;
        client.session.declare_exchange(delayed_exchange("later"), &mut client.output).unwrap();
        client.session.bind(binding("later", &name), &mut client.output).unwrap();
        let delayed = Letter { exchange: "later", ..Letter::to(&name, id) }.with("x-delay", 3_600_000);
        scene.publish([Letter::to(&name, id), delayed]);
        let client = &mut scene.client;
        client.session.delete_exchange("later", false, &mut client.output).unwrap();
        client.session.delete_queue(&name, false, false, &mut client.output).unwrap();
    }
    assert_shrinks_to(&mut scene, 0);
}

#[test]
fn a_start_does_not_read_the_backlog() {
    const COUNT: u64 = 2000;
    for_each_seed(3, |seed| {
        let machine = Machine::new(seed);
        let mut scene = Scene::start(&machine);
        scene.declare("backlog", &[]);
        scene.declare("delayed", &[]);
        scene.publish((0..COUNT).map(|id| Letter { padding: 2000, ..Letter::to("backlog", id) }));
        scene.publish((0..200).map(|id| Letter::to("delayed", id).with("x-deliver-after", 3_600_000)));

        let before = machine.disk.bytes_read();
        let mut scene = scene.lose_power();
        scene.node.rest();
        let read = machine.disk.bytes_read() - before;
        assert!(read < COUNT * 2000 / 20, "{read} bytes were read");
        assert_eq!((scene.counts("backlog").ready, scene.counts("delayed").delayed), (COUNT, 200));
        assert_eq!(scene.drain("backlog"), (0..COUNT).collect::<Vec<_>>());
    });
}
