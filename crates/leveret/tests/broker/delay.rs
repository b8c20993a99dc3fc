//! Delayed messages come when they are due, and never before.

use std::time::{Duration, Instant, SystemTime};

use crate::harness::*;

async fn declare_delayed_exchange(client: &mut Client) {
    client.declare_exchange("later", "x-delayed-message", &[("x-delayed-type", text("direct"))]).await;
    client.declare("due", &[]).await;
    client.bind("due", "later", "key", &[]).await;
}

fn unix_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis().try_into().unwrap()
}

#[tokio::test]
async fn a_delayed_exchange_holds_each_message_for_its_own_time() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    declare_delayed_exchange(&mut client).await;
    client.consume("due", 0).await;
    let start = Instant::now();
    for (body, millis) in [("far", 100_000 * HOUR_MILLIS), ("now", 0), ("soon", 300)] {
        client.publish_to("later", "key", persistent(body).header("x-delay", Value::I64(millis))).await;
    }

    assert_eq!(client.take().await.text(), "now");
    let soon = client.take().await;
    assert_eq!((soon.text(), soon.integer_header("x-delay").map(i64::abs)), ("soon", Some(300)));
    assert!(start.elapsed() >= Duration::from_millis(300));
}

#[tokio::test]
async fn headers_delay_a_message_through_any_exchange() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("due", &[]).await;
    client.consume("due", 0).await;
    client.publish("due", transient("far").header("x-deliver-after", Value::I64(i64::MAX))).await;
    client.publish("due", transient("past").header("x-deliver-at", Value::I64(1))).await;
    assert_eq!(client.take().await.text(), "past");

    for header in ["x-deliver-after", "x-deliver-at"] {
        let due = unix_millis() + 200;
        let value = if header == "x-deliver-at" { due } else { 200 };
        client.publish("due", transient(header).header(header, Value::I64(value))).await;
        assert_eq!(client.take().await.text(), header);
        assert!(unix_millis() >= due, "{header} came early");
    }
}

#[tokio::test]
async fn delays_survive_a_crash_and_end_once() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    declare_delayed_exchange(&mut client).await;
    let start = Instant::now();
    for header in ["x-delay", "x-deliver-after"] {
        client.publish_to("later", "key", persistent("far").header(header, Value::I64(HOUR_MILLIS))).await;
        client.publish_to("later", "key", persistent(header).header(header, Value::I64(1000))).await;
    }

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.consume("due", 0).await;
    let mut bodies = client.take_texts(1).await;
    assert!(start.elapsed() >= Duration::from_millis(1000));
    bodies.extend(client.take_texts(1).await);
    bodies.sort();
    assert_eq!(bodies, ["x-delay", "x-deliver-after"]);
    client.close().await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.publish_to("later", "key", persistent("last").header("x-delay", Value::I64(1))).await;
    client.consume("due", 0).await;
    assert_eq!(client.take().await.text(), "last");
}

#[tokio::test]
async fn a_durable_exchange_keeps_a_transient_message_for_a_quorum_queue() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    declare_delayed_exchange(&mut client).await;
    client.declare("safe", &[("x-queue-type", text("quorum"))]).await;
    client.bind("safe", "later", "safe", &[]).await;
    client.publish_to("later", "safe", transient("kept").header("x-delay", Value::I64(500))).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.consume("safe", 1).await;
    assert_eq!(client.take().await.text(), "kept");
}
