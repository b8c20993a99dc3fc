//! What a header's value decides: order within a key, and which messages are duplicates.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::harness::*;

const BY_CUSTOMER: (&str, Value) = ("x-group-header", text("customer"));

/// The first letter is the key.
fn keyed(body: &str) -> Message {
    persistent(body).header("customer", text(&body[..1]))
}

fn identified(body: &str, identity: &str) -> Message {
    persistent(body).header("x-deduplication-header", text(identity))
}

async fn declare_deduplicating(client: &mut Client, window_millis: i64) {
    let window = ("x-cache-ttl", Value::I64(window_millis));
    client.declare("once", &[("x-message-deduplication", Value::Bool(true)), window]).await;
}

#[tokio::test]
async fn a_stuck_key_blocks_no_other_and_keeps_its_order_across_a_crash() {
    let mut broker = Broker::start();
    let (mut stuck, mut worker) = (broker.connect().await, broker.connect().await);
    stuck.declare("orders", &[BY_CUSTOMER]).await;
    stuck.publish_all("orders", ["a1", "a2", "b1", "a3", "b2"].map(keyed)).await;
    assert_eq!(stuck.get("orders").await.unwrap().text(), "a1");
    assert_eq!(worker.drain("orders").await, ["b1", "b2"]);
    worker.close().await;

    broker.kill_and_restart();

    let mut worker = broker.connect().await;
    for expected in ["a1", "a2", "a3"] {
        let order = worker.get("orders").await.unwrap();
        assert_eq!(order.text(), expected);
        assert!(worker.get("orders").await.is_none(), "two of one key at a time");
        worker.ack(&order);
    }
}

#[tokio::test]
async fn each_key_stays_in_order_through_retries() {
    const KEYS: u64 = 7;
    const COUNT: u64 = 2100;
    let broker = Broker::start();
    let mut client = broker.connect().await;
    let retry = [("x-delayed-retry-type", text("all")), ("x-delayed-retry-min", Value::I32(1))];
    client.declare("orders", &[BY_CUSTOMER, retry[0], retry[1]]).await;
    let order = |number| transient(numbered(number, 8)).header("customer", Value::U8((number % KEYS) as u8));
    client.publish_all("orders", (0..COUNT).map(order)).await;
    for _ in 0..3 {
        client.consume("orders", 5).await;
    }

    let (mut next, mut done, mut rng) = (HashMap::new(), 0, fastrand::Rng::with_seed(1));
    while done < COUNT {
        let order = client.receive().await;
        let number = number_of(order.body());
        let expected = next.entry(number % KEYS).or_insert(number % KEYS);
        assert_eq!(number, *expected);
        if rng.u8(..5) == 0 {
            client.requeue(&order);
        } else {
            client.ack(&order);
            (*expected, done) = (number + KEYS, done + 1);
        }
    }
}

#[tokio::test]
async fn a_duplicate_is_confirmed_and_dropped_even_after_a_crash() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    declare_deduplicating(&mut client, HOUR_MILLIS).await;
    let messages =
        [identified("first", "a"), identified("again", "a"), persistent("plain"), persistent("plain")];
    client.publish_all("once", messages).await;
    assert_eq!(client.drain("once").await, ["first", "plain", "plain"]);
    client.close().await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.publish_all("once", [identified("yet again", "a"), identified("other", "b")]).await;
    assert_eq!(client.drain("once").await, ["other"]);
}

#[tokio::test]
async fn an_identity_is_forgotten_after_its_window() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    declare_deduplicating(&mut client, 200).await;
    let start = Instant::now();
    eventually(async || {
        client.publish("once", identified("same", "a")).await;
        client.count("once").await == 2
    })
    .await;
    assert!(start.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn the_window_never_outlives_a_transient_message_that_it_vouches_for() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    declare_deduplicating(&mut client, HOUR_MILLIS).await;
    let first = transient("first").header("x-deduplication-header", text("a"));
    client.publish_all("once", [first, identified("again", "a")]).await;

    broker.kill_and_restart();

    assert_eq!(broker.connect().await.drain("once").await, ["first"]);
}
