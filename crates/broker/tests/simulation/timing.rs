//! What is due happens on time with no client to prompt it, and a restart in between changes nothing.

use leveret_broker::Outcome;
use leveret_fields::{Table, TableBuf, Value};

use crate::harness::{Client, Letter, Machine, Scene, for_each_seed, text};

/// Odd seeds recover from a checkpoint, and even ones from the journal's tail.
fn restart(scene: Scene, seed: u64) -> Scene {
    if seed.is_multiple_of(2) {
        return scene.lose_power();
    }
    let machine = scene.machine.clone();
    scene.stop();
    Scene::start(&machine)
}

fn pass(scene: &mut Scene, millis: u64) {
    scene.machine.pass(millis);
    scene.node.settle();
}

#[test]
fn messages_expire_on_time_at_any_position() {
    for_each_seed(4, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("dead", &[]);
        scene.declare(
            "waiting",
            &[("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))],
        );
        let ttl = |id: u64| 10 * (1 + id * 37 % 100);
        scene.publish((0..100).map(|id| Letter { ttl: Some(ttl(id)), ..Letter::to("waiting", id) }));

        let mut scene = restart(scene, seed);
        pass(&mut scene, 1);
        for expired in 0..100 {
            pass(&mut scene, 9);
            assert_eq!(scene.counts("dead").ready, expired);
            pass(&mut scene, 1);
            assert_eq!(scene.counts("dead").ready, expired + 1);
        }
        assert!(scene.drain("dead").into_iter().map(ttl).is_sorted());
    });
}

#[test]
fn delayed_messages_become_ready_on_time() {
    for_each_seed(4, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("later", &[]);
        let (start, delay) = (scene.machine.now(), |id: u64| 10 * (1 + id * 37 % 100));
        scene.publish((0..100).map(|id| Letter::to("later", id).with("x-deliver-at", start + delay(id))));

        for due in 0..100 {
            if due % 40 == 0 {
                scene = restart(scene, seed);
            }
            pass(&mut scene, 9);
            assert_eq!(scene.counts("later").ready, due);
            pass(&mut scene, 1);
            assert_eq!(scene.counts("later").ready, due + 1);
        }
        assert!(scene.drain("later").into_iter().map(delay).is_sorted());
    });
}

#[test]
fn a_retry_keeps_its_count_its_wait_and_its_key() {
    for_each_seed(4, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        let (kind, min) = (("x-delayed-retry-type", text("all")), ("x-delayed-retry-min", Value::I64(1000)));
        scene.declare("jobs", &[kind, min, ("x-group-header", text("key"))]);
        scene.publish([(1, 7), (2, 7), (3, 8)].map(|(id, key)| Letter::to("jobs", id).with("key", key)));
        scene.client.get(Client::CHANNEL, "jobs", false);
        scene.client.session.settle(Client::CHANNEL, 1, false, Outcome::Failed).unwrap();
        scene.client.close_channel(Client::CHANNEL);
        scene.see();

        let mut scene = restart(scene, seed);
        scene.client.consume(Client::CHANNEL, "jobs", true, Table::EMPTY);
        let mut after = |millis| {
            scene.machine.pass(millis);
            scene.deliveries().iter().map(|delivered| (delivered.id, delivered.note)).collect::<Vec<_>>()
        };
        assert_eq!(after(1000), [(3, 0)]);
        assert_eq!(after(1), [(1, 1), (2, 0)]);
    });
}

/// A busy queue records its deliveries ahead of time, which says nothing of a message that is not in it yet.
#[test]
fn a_delayed_message_that_a_busy_queue_delivered_comes_back_flagged() {
    let mut scene = Scene::start(&Machine::new(0));
    scene.declare("busy", &[]);
    scene.client.consume(Client::CHANNEL, "busy", false, Table::EMPTY);
    scene.publish([Letter::to("busy", 0).with("x-deliver-after", 1)]);
    scene.publish((1..200).map(|id| Letter::to("busy", id)));
    scene.machine.pass(2);
    scene.node.broker.tick();
    scene.client.exchange();
    let was_seen = !scene.client.see().is_empty();

    let mut scene = scene.lose_power();
    scene.client.consume(Client::CHANNEL, "busy", false, Table::EMPTY);
    let last = scene.deliveries().pop().unwrap();
    assert_eq!(last.id, 0);
    assert!(last.redelivered || !was_seen);
}

#[test]
fn a_limit_far_below_the_backlog_is_reached_in_several_turns() {
    const COUNT: u64 = 3000;
    for_each_seed(2, |seed| {
        let mut scene = Scene::start(&Machine::new(seed));
        scene.declare("dead", &[]);
        scene.declare(
            "long",
            &[("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))],
        );
        let letter = |id| Letter { padding: 0, ..Letter::to("long", id) };
        scene.publish((0..COUNT).map(letter));

        let limit = TableBuf::new().with("x-max-length", Value::I64(10));
        scene.client.session.change_queue("long", limit.as_table(), &mut scene.client.output).unwrap();
        (COUNT..COUNT + 5).for_each(|id| assert!(scene.client.publish(Client::CHANNEL, &letter(id))));
        scene.client.exchange();
        assert!((COUNT / 2..COUNT).contains(&scene.counts("long").ready));
        scene.see();

        let (mut scene, mut turns) = (restart(scene, seed), 0..1000);
        while scene.counts("long").messages() > 10 {
            assert!(turns.next().is_some(), "the excess stays");
            pass(&mut scene, 1);
        }
        assert_eq!([scene.drain("dead"), scene.drain("long")].concat(), Vec::from_iter(0..COUNT + 5));
    });
}
