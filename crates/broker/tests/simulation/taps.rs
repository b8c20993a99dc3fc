//! Someone who watches a queue holds nothing up.

use std::net::Ipv4Addr;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use leveret_broker::{Destination, Errand};

use crate::harness::{Letter, Machine, Scene};

#[test]
fn a_stop_does_not_wait_for_a_tap_that_is_behind() {
    let machine = Machine::new(0);
    let mut scene = Scene::start(&machine);
    scene.declare("orders", &[]);
    let guest = scene.node.broker.identify("simulation", b"guest", Ipv4Addr::LOCALHOST.into()).unwrap();
    let mut errand = Errand::new(&scene.node.broker, &guest, "/").unwrap();
    errand.tap(&Destination::Queue("orders".into())).unwrap();
    scene.publish((0..3).map(|id| Letter::to("orders", id)));

    scene.stop();
    let next = pin!(errand.tapped()).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(next, Poll::Ready(None)), "{next:?}");
    drop(errand);
    assert_eq!(Scene::start(&machine).drain("orders"), [0, 1, 2]);
}
