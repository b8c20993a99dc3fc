//! Expiry at any position, and dead-lettering that loses nothing.

use crate::harness::*;

const TO_DEAD: [(&str, Value); 2] =
    [("x-dead-letter-exchange", text("")), ("x-dead-letter-routing-key", text("dead"))];

#[tokio::test]
async fn a_message_expires_behind_one_that_does_not() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("dead", &[]).await;
    client.declare("waiting", &TO_DEAD).await;
    client.consume("dead", 0).await;
    let messages =
        [persistent("head").expiration(HOUR_MILLIS), persistent("middle").expiration(50), persistent("tail")];
    client.publish_all("waiting", messages).await;

    let letter = client.take().await;
    assert_eq!(letter.text(), "middle");
    let death =
        letter.header("x-death").and_then(|deaths| deaths.as_array()?.iter().next()?.as_table()).unwrap();
    let fields = ["reason", "queue", "original-expiration"].map(|name| death.get(name).unwrap());
    assert_eq!(fields, ["expired", "waiting", "50"].map(text));
    assert_eq!(client.drain("waiting").await, ["head", "tail"]);
}

#[tokio::test]
async fn a_message_expires_after_a_crash_without_any_traffic() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("dead", &[]).await;
    client.declare("waiting", &TO_DEAD).await;
    client.publish_all("waiting", [persistent("stays"), persistent("expires").expiration(700)]).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.consume("dead", 0).await;
    assert_eq!(client.take().await.text(), "expires");
    assert_eq!(client.drain("waiting").await, ["stays"]);
}

#[tokio::test]
async fn dead_letters_wait_for_a_full_target_even_across_a_crash() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("dead", &[("x-max-length", Value::I32(2)), ("x-overflow", text("reject-publish"))]).await;
    client.declare("jobs", &TO_DEAD).await;
    let bodies = ["1", "2", "3", "4", "5", "6"];
    client.publish_all("jobs", bodies.map(persistent)).await;
    while let Some(job) = client.get("jobs").await {
        client.reject(&job);
    }
    assert_eq!(client.count("dead").await, 2);
    client.close().await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    assert_eq!((client.count("jobs").await, client.count("dead").await), (0, 2));
    client.consume("dead", 1).await;
    assert_eq!(client.take_texts(6).await, bodies);
}

#[tokio::test]
async fn a_crash_in_the_middle_of_dead_lettering_loses_and_repeats_nothing() {
    const COUNT: u32 = 3000;
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("dead", &[]).await;
    client.declare("waiting", &TO_DEAD).await;
    let message = |number: u32| persistent(numbered(number.into(), 500)).expiration(number * 7 % 1000);
    client.publish_all("waiting", (0..COUNT).map(message)).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.await_count("waiting", 0).await;
    client.await_count("dead", COUNT).await;
    client.consume("dead", 0).await;
    let mut seen = std::collections::HashSet::new();
    for _ in 0..COUNT {
        assert!(seen.insert(number_of(client.take().await.body())));
    }
}

#[tokio::test]
async fn a_new_routing_key_leaves_the_cc_header_without_effect() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("dead", &[]).await;
    client.declare("copy", &[]).await;
    client.declare("work", &TO_DEAD).await;
    let keys = leveret_fields::ArrayBuf::new().with(text("copy"));
    client.publish("work", persistent("a").header("CC", Value::Array(keys.as_array()))).await;
    client.consume("work", 1).await;
    let delivery = client.receive().await;
    client.reject(&delivery);

    assert_eq!(client.get("dead").await.unwrap().header("CC"), Some(Value::Array(keys.as_array())));
    assert_eq!(client.count("copy").await, 1);
}
