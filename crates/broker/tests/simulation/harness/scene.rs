//! A broker and one client, for tests that read as a scenario. Each call runs the workers until it has its answer.

use leveret_broker::{Outcome, QueueCounts};
use leveret_fields::{Table, Value};

use super::{Client, Delivered, Event, Letter, Machine, Node, queue};

pub(crate) struct Scene {
    pub(crate) client: Client,
    pub(crate) node: Node,
    pub(crate) machine: Machine,
}

impl Scene {
    pub(crate) fn start(machine: &Machine) -> Self {
        let mut node = machine.start();
        node.settle();
        Self { client: Client::connect(&node), node, machine: machine.clone() }
    }

    pub(crate) fn stop(self) {
        self.node.stop(self.client);
    }

    pub(crate) fn lose_power(self) -> Self {
        let machine = self.machine.clone();
        drop(self);
        machine.disk.lose_power();
        Self::start(&machine)
    }

    /// What the client sees once the broker has done all that it can without time passing.
    pub(crate) fn see(&mut self) -> Vec<Event> {
        self.client.exchange();
        for _ in 0..3 {
            self.node.round();
            if self.client.is_woken() {
                self.client.exchange();
            }
        }
        self.client.see()
    }

    pub(crate) fn deliveries(&mut self) -> Vec<Delivered> {
        let delivery = |event| if let Event::Delivered(delivered) = event { Some(delivered) } else { None };
        self.see().into_iter().filter_map(delivery).collect()
    }

    pub(crate) fn declare(&mut self, name: &str, arguments: &[(&str, Value<'_>)]) {
        self.client.session.declare_queue(queue(name, arguments), &mut self.client.output).unwrap();
        self.see();
    }

    /// Returns whether it was admitted and confirmed.
    pub(crate) fn try_publish(&mut self, letter: &Letter) -> bool {
        self.client.publish(Client::CHANNEL, letter)
            && self.see().iter().any(|event| matches!(event, Event::Confirmed(id) if *id == letter.id))
    }

    pub(crate) fn publish(&mut self, letters: impl IntoIterator<Item = Letter>) {
        for letter in letters {
            assert!(self.try_publish(&letter), "{letter:?} is not confirmed");
        }
    }

    /// Consumes and acknowledges what the queue has ready.
    pub(crate) fn drain(&mut self, queue: &str) -> Vec<u64> {
        const CHANNEL: u16 = 2;
        self.client.session.open_channel(CHANNEL).unwrap();
        self.client.session.set_prefetch(CHANNEL, 16, false);
        self.client.consume(CHANNEL, queue, false, Table::EMPTY);
        let mut ids = Vec::new();
        loop {
            let deliveries = self.deliveries();
            let Some(last) = deliveries.last() else { break };
            self.client.session.settle(CHANNEL, last.tag, true, Outcome::Accepted).unwrap();
            ids.extend(deliveries.iter().map(|delivered| delivered.id));
        }
        self.client.close_channel(CHANNEL);
        self.see();
        ids
    }

    pub(crate) fn counts(&self, queue: &str) -> QueueCounts {
        self.client.session.check_queue(queue).unwrap()
    }
}
