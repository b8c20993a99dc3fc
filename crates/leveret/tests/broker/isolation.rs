//! One bad client hurts only itself, and clients that have left cost nothing.

use bytes::BytesMut;
use leveret_amqp_codec::encode_content;

use crate::harness::*;

#[tokio::test]
async fn a_consumer_that_never_reads_harms_no_one_else() {
    const COUNT: u64 = 2000;
    let broker = Broker::start();
    let idle = broker.memory_bytes();
    let (mut deaf, mut client) = (broker.connect().await, broker.connect().await);
    deaf.declare("jobs", &[]).await;
    deaf.consume("jobs", 0).await;

    client.publish_all("jobs", (0..COUNT).map(|number| persistent(numbered(number, 64 << 10)))).await;
    assert!(broker.memory_bytes() < idle + 80 * MIB, "from {idle} bytes to {}", broker.memory_bytes());
    assert!(u64::from(client.count("jobs").await) > COUNT / 2, "it was given what it cannot take");

    let mut missing: std::collections::HashSet<_> = (0..COUNT).collect();
    client.consume("jobs", 10).await;
    for _ in 0..COUNT / 2 {
        assert!(missing.remove(&number_of(client.take().await.body())));
    }
    drop(deaf);
    while !missing.is_empty() {
        assert!(missing.remove(&number_of(client.take().await.body())));
    }
}

/// A client with blocking I/O reads nothing until it has written its whole message.
#[tokio::test]
async fn a_client_can_publish_while_a_large_delivery_waits_for_it() {
    let broker = Broker::start();
    let (mut client, large) = (broker.connect().await, numbered(1, 40 << 20));
    client.declare("in", &[]).await;
    client.declare("out", &[]).await;
    client.publish("in", transient(large.clone())).await;

    let mut worker = Wire::open(&broker, 0, 0, 0).await;
    let consume = Method::BasicConsume {
        queue: b"in",
        consumer_tag: b"",
        no_local: false,
        no_ack: false,
        exclusive: false,
        no_wait: false,
        arguments: Default::default(),
    };
    worker.write(&Wire::encode(1, consume)).await;
    client.await_count("in", 0).await;
    let mut result = BytesMut::new();
    Method::BasicPublish { exchange: b"", routing_key: b"out", mandatory: false, immediate: false }
        .encode(1, &mut result);
    encode_content(1, &[0, 0], &large, 1 << 16, &mut result);
    worker.write(&result).await;

    client.consume("out", 0).await;
    assert!(client.take().await.body() == large);
}

#[tokio::test]
async fn what_a_client_sent_before_it_vanished_takes_effect() {
    let broker = Broker::start();
    let mut client = broker.connect_plain().await;
    client.declare("orders", &[]).await;
    (0..1000).for_each(|number| client.post("", "orders", &persistent(numbered(number, 100))));
    client.flush().await;
    drop(client);

    let mut client = broker.connect().await;
    client.consume("orders", 0).await;
    for number in 0..1000 {
        assert_eq!(number_of(client.take().await.body()), number);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn idle_http_connections_do_not_use_up_the_open_files() {
    let broker = Broker::start();
    broker.limit_open_files(80);
    let mut idlers = Vec::new();
    for _ in 0..100 {
        idlers.push(broker.connect_http().await);
    }

    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    // Enough to need a new segment.
    client.publish_all("orders", (0..20).map(|number| persistent(numbered(number, 1 << 20)))).await;
    assert_eq!(client.count("orders").await, 20);
}

/// Every round uses new names, and large arguments so that keeping any of them shows.
async fn churn(broker: &Broker, resident: &mut Client, rounds: std::ops::Range<u32>) {
    let padding = "x".repeat(16 << 10);
    let padding = [("padding", text(&padding))];
    for round in rounds {
        let (mut visitor, name) = (broker.connect().await, format!("{round:0200}"));
        visitor.declare_as(&name, &["exclusive"], &padding).await.unwrap();
        visitor.bind(&name, "amq.topic", &name, &padding).await;
        visitor.consume(&name, 1).await;
        visitor.publish_all(&name, [1, 2].map(|number| transient(numbered(number, 16 << 10)))).await;
        // Half of them leave without a word.
        if round % 2 == 0 {
            visitor.close().await;
        }

        let name = format!("{round:0201}");
        resident.open_channel().await;
        resident.declare_as(&name, &["auto-delete"], &padding).await.unwrap();
        resident.bind(&name, "amq.headers", "", &padding).await;
        resident.consume(&name, 1).await;
        resident.close_channel().await;
    }
}

#[tokio::test]
async fn memory_does_not_grow_with_churn() {
    let broker = Broker::start();
    let mut resident = broker.connect().await;
    churn(&broker, &mut resident, 0..200).await;
    let warm = broker.memory_bytes();
    churn(&broker, &mut resident, 200..1200).await;
    eventually(async || broker.memory_bytes() < warm + 6 * MIB).await;
}
