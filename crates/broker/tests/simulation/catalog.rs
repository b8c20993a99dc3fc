//! After a crash, the catalog is as it stood after some request, and no earlier than the last that was answered.

use std::collections::BTreeSet;

use fastrand::Rng;
use leveret_broker::{ExchangeDefinition, QueueDefinition};

use crate::harness::{Client, Event, Letter, Machine, Node, Scene, Worker, binding, for_each_seed, queue};

/// The last of each is transient.
const EXCHANGES: [&str; 3] = ["x0", "x1", "x2"];
const QUEUES: [&str; 4] = ["q0", "q1", "q2", "q3"];

fn is_durable(name: &str) -> bool {
    !["x2", "q3"].contains(&name)
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Topology {
    names: BTreeSet<&'static str>,
    bindings: BTreeSet<(&'static str, &'static str)>,
}

impl Topology {
    fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.names.retain(|name| keep(name));
        self.bindings.retain(|(exchange, queue)| keep(exchange) && keep(queue));
    }

    fn change(&mut self, random: &mut Rng, Client { session, output, .. }: &mut Client) {
        let (exchange, name) = (random.choice(EXCHANGES).unwrap(), random.choice(QUEUES).unwrap());
        match random.u8(..12) {
            0 => {
                session.delete_exchange(exchange, false, output).unwrap();
                self.retain(|other| other != exchange);
            }
            1 => {
                session.delete_queue(name, false, false, output).unwrap();
                self.retain(|other| other != name);
            }
            2 | 3 => {
                session.unbind(binding(exchange, name), output).unwrap();
                self.bindings.remove(&(exchange, name));
            }
            4..9 if self.names.contains(exchange) && self.names.contains(name) => {
                session.bind(binding(exchange, name), output).unwrap();
                self.bindings.insert((exchange, name));
            }
            _ if random.bool() => {
                let definition = QueueDefinition { durable: is_durable(name), ..queue(name, &[]) };
                session.declare_queue(definition, output).unwrap();
                self.names.insert(name);
            }
            _ => {
                let (name, kind, durable) = (exchange.into(), "direct".into(), is_durable(exchange));
                session
                    .declare_exchange(
                        ExchangeDefinition { name, kind, durable, ..Default::default() },
                        output,
                    )
                    .unwrap();
                self.names.insert(exchange);
            }
        }
    }

    /// Finds the bindings by sending a transient message along each.
    fn probe(node: &mut Node) -> Self {
        node.settle();
        let mut client = Client::connect(node);
        let exchanges = EXCHANGES.into_iter().filter(|name| client.session.check_exchange(name).is_ok());
        let queues = QUEUES.into_iter().filter(|name| client.session.check_queue(name).is_ok());
        let (exchanges, queues): (Vec<_>, Vec<_>) = (exchanges.collect(), queues.collect());
        let mut bindings = BTreeSet::new();
        for (&exchange, &queue) in
            exchanges.iter().flat_map(|exchange| queues.iter().map(move |queue| (exchange, queue)))
        {
            client.publish(Client::CHANNEL, &Letter { exchange, persistent: false, ..Letter::to(queue, 0) });
            client.exchange();
            client.get(Client::CHANNEL, queue, true);
            bindings.extend(client.output.sent.pop().map(|_| (exchange, queue)));
        }
        Self { names: exchanges.into_iter().chain(queues).collect(), bindings }
    }
}

/// Returns the states in which the crash that follows may leave the catalog.
fn run(machine: &Machine, mut node: Node, mut topology: Topology, random: &mut Rng) -> Vec<Topology> {
    let mut client = Client::connect(&node);
    let (mut states, mut answered) = (vec![topology.clone()], 0);
    machine.plan_fault(random, 80);
    for _ in 0..random.u8(..) {
        match random.u8(..4) {
            0 => node.round(),
            1 => node.step(random.choice(Worker::ROUND).unwrap()),
            _ => {
                topology.change(random, &mut client);
                client.reply(states.len());
                states.push(topology.clone());
            }
        }
        if client.is_woken() {
            client.exchange();
        }
        if let Some(Event::Reply(number)) = client.see().pop() {
            answered = number;
        }
    }
    states.iter_mut().for_each(|state| state.retain(is_durable));
    states.split_off(answered)
}

#[test]
fn answered_declarations_bindings_and_deletions_hold() {
    for_each_seed(200, |seed| {
        let (machine, random) = (Machine::new(seed), &mut Rng::with_seed(seed));
        let (mut node, mut topology) = (machine.start(), Topology::default());
        for _ in 0..8 {
            let allowed = run(&machine, node, topology, random);
            node = machine.recover(random).0;
            topology = Topology::probe(&mut node);
            assert!(allowed.contains(&topology), "{topology:?} is none of {allowed:#?}");
        }
        assert!(machine.dir.subdir("catalog").unwrap().open("checkpoint").is_ok(), "no checkpoint was saved");
    });
}

#[test]
fn a_deletion_that_a_crash_undoes_costs_no_message() {
    let machine = Machine::new(0);
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    scene.publish((0..100).map(|id| Letter::to("orders", id)));
    scene.client.session.delete_queue("orders", false, false, &mut scene.client.output).unwrap();
    for _ in 0..5 {
        machine.pass(machine.checkpoint_millis);
        let others = Worker::ROUND.into_iter().filter(|&worker| worker != Worker::CatalogWriter);
        others.for_each(|worker| scene.node.step(worker));
    }
    assert_eq!(scene.lose_power().drain("orders"), (0..100).collect::<Vec<_>>());
}

#[test]
fn a_first_start_survives_a_crash_at_any_step() {
    for_each_seed(200, |seed| {
        let (machine, random) = (Machine::new(seed), &mut Rng::with_seed(seed));
        machine.plan_fault(random, 60);
        if let Ok(mut node) = machine.try_start() {
            node.settle();
        }
        let mut node = machine.recover(random).0;
        let mut client = Client::connect(&node);
        client.session.declare_queue(queue("first", &[]), &mut client.output).unwrap();
        client.publish(Client::CHANNEL, &Letter::to("first", 1));
        client.exchange();
        node.settle();
        client.exchange();
        assert!(matches!(client.see()[..], [Event::Confirmed(1)]));
    });
}
