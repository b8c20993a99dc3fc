//! What is there after `kill -9`.

use leveret_amqp_client::Error;

use crate::harness::*;

#[tokio::test]
async fn durable_things_survive_a_crash_and_transient_ones_do_not() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare_exchange("events", "topic", &[]).await;
    client.declare_exchange_as("fleeting", "fanout", false, &[]).await.unwrap();
    client.declare("orders", &[]).await;
    client.bind("orders", "events", "order.*", &[]).await;
    client.declare_as("transient", &[], &[]).await.unwrap();
    client.declare_as("exclusive", &["durable", "exclusive"], &[]).await.unwrap();
    client.declare("deleted", &[]).await;
    client.delete("deleted").await;
    client.publish_all("orders", [persistent("one"), transient("gone"), persistent("two")]).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.publish_to("events", "order.new", persistent("three")).await;
    assert_eq!(client.drain("orders").await, ["one", "two", "three"]);
    for queue in ["transient", "exclusive", "deleted"] {
        assert_eq!(broker.connect().await.try_count(queue).await.unwrap_err().code, 404, "{queue}");
    }
    client.post("fleeting", "", &transient(""));
    assert_eq!(client.closed().await.code, 404);
}

#[tokio::test]
async fn settled_messages_stay_gone_and_held_ones_return_flagged() {
    let mut broker = Broker::start();
    let (mut holder, mut worker) = (broker.connect().await, broker.connect().await);
    holder.declare("jobs", &[]).await;
    holder.publish_all("jobs", ["held", "acked", "rejected", "untouched"].map(persistent)).await;
    holder.get("jobs").await.unwrap();
    let (acked, rejected) = (worker.get("jobs").await.unwrap(), worker.get("jobs").await.unwrap());
    worker.ack(&acked);
    worker.reject(&rejected);
    worker.close().await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    let held = client.get("jobs").await.unwrap();
    assert_eq!((held.text(), held.redelivered), ("held", true));
    assert_eq!(client.drain("jobs").await, ["untouched"]);
}

#[tokio::test]
async fn neither_a_purged_queue_nor_a_redeclared_one_gets_its_old_messages_back() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    for queue in ["purged", "redeclared"] {
        client.declare(queue, &[]).await;
        client.publish(queue, persistent("old")).await;
    }
    client.call(Method::QueuePurge { queue: b"purged", no_wait: false }).await;
    client.delete("redeclared").await;
    client.declare("redeclared", &[]).await;
    client.publish("redeclared", persistent("new")).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    assert_eq!(client.count("purged").await, 0);
    assert_eq!(client.drain("redeclared").await, ["new"]);
}

#[tokio::test]
async fn a_committed_transaction_survives_and_an_open_one_leaves_no_trace() {
    let mut broker = Broker::start();
    let mut client = broker.connect_plain().await;
    client.declare("ledger", &[]).await;
    client.call(Method::TxSelect).await;
    client.post("", "ledger", &persistent("debit"));
    client.post("", "ledger", &persistent("credit"));
    client.call(Method::TxCommit).await;
    let debit = client.get("ledger").await.unwrap();
    client.ack(&debit);
    client.post("", "ledger", &persistent("uncommitted"));
    assert_eq!(client.count("ledger").await, 1);

    broker.kill_and_restart();

    assert_eq!(broker.connect().await.drain("ledger").await, ["debit", "credit"]);
}

/// Publishes numbered messages from `first` on, while it consumes the queue `busy`, and kills the broker with
/// hundreds in flight once `confirms` have come. Returns how many were confirmed in all.
async fn publish_until_killed(broker: &mut Broker, first: u64, confirms: u64) -> u64 {
    let mut client = broker.connect().await;
    client.consume("busy", 100).await;
    let (mut published, mut confirmed, mut killed) = (0, 0, false);
    loop {
        while !killed && published < confirmed + 500 {
            let number = first + published;
            client.post("amq.fanout", "", &persistent(numbered(number, 16 + number as usize * 37 % 8000)));
            published += 1;
        }
        match in_time(client.connection.next_event()).await {
            Ok(event) => match event.method() {
                Method::BasicAck { delivery_tag, .. } => confirmed = delivery_tag,
                Method::BasicDeliver { delivery_tag, .. } => {
                    client.send(Method::BasicAck { delivery_tag, multiple: false });
                }
                other => panic!("unexpected {other:?}"),
            },
            Err(Error::HungUp | Error::Io(_)) if killed => return confirmed,
            Err(error) => panic!("{error}"),
        }
        if confirmed >= confirms && !killed {
            broker.kill();
            killed = true;
        }
    }
}

#[tokio::test]
async fn crashes_under_load_lose_and_reorder_no_confirmed_message() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    for (queue, kind) in [("classic", "classic"), ("quorum", "quorum"), ("busy", "classic")] {
        client.declare(queue, &[("x-queue-type", text(kind))]).await;
        client.bind(queue, "amq.fanout", "", &[]).await;
    }

    // Each round goes on from what survived, so that the queues must hold every number once.
    let mut stored = 0;
    for confirms in [1, 700, 9000, 50, 2500, 4000] {
        let confirmed = stored + publish_until_killed(&mut broker, stored, confirms).await;
        broker.restart();
        let mut client = broker.connect().await;
        stored = client.count("classic").await.into();
        assert!(stored >= confirmed, "{confirmed} were confirmed, and {stored} are left");
        assert_eq!(u64::from(client.count("quorum").await), stored, "a message reached only one queue");
    }

    for queue in ["classic", "quorum"] {
        let mut client = broker.connect().await;
        client.consume(queue, 500).await;
        for number in 0..stored {
            assert_eq!(number_of(client.take().await.body()), number, "{queue}");
        }
    }
}
