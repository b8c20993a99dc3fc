//! The core of AMQP 0-9-1, in brief.

use crate::harness::*;

#[tokio::test]
async fn each_type_of_exchange_selects_its_messages() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    let cases: [(&str, &str, Arguments, &[&str]); 4] = [
        ("direct", "eu.order", &[], &["eu.order"]),
        ("fanout", "ignored", &[], &["eu.order", "us.order", "eu.order.late"]),
        ("topic", "*.order", &[], &["eu.order", "us.order"]),
        ("headers", "", &[("x-match", text("all")), ("about", text("us.order"))], &["us.order"]),
    ];
    for (kind, binding_key, arguments, expected) in cases {
        client.declare_exchange(kind, kind, &[]).await;
        client.declare(kind, &[]).await;
        client.bind(kind, kind, binding_key, arguments).await;
        for key in ["eu.order", "us.order", "eu.order.late"] {
            client.publish_to(kind, key, transient(key).header("about", text(key))).await;
        }
        assert_eq!(client.drain(kind).await, expected, "{kind}");
    }
}

#[tokio::test]
async fn what_is_not_acknowledged_comes_back_in_its_place() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("jobs", &[]).await;
    client.publish_all("jobs", ["acked", "held", "rejected", "untouched"].map(persistent)).await;
    client.consume("jobs", 3).await;
    let [acked, _held, rejected] = [client.receive().await, client.receive().await, client.receive().await];
    client.ack(&acked);
    client.reject(&rejected);
    client.close().await;

    let mut client = broker.connect().await;
    let held = client.get("jobs").await.unwrap();
    assert_eq!((held.text(), held.redelivered), ("held", true));
    assert_eq!(client.drain("jobs").await, ["untouched"]);
}

#[tokio::test]
async fn prefetch_limits_what_a_consumer_holds() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("jobs", &[]).await;
    client.publish_all("jobs", ["1", "2", "3", "4", "5"].map(transient)).await;
    client.consume("jobs", 2).await;
    let [first, _second] = [client.receive().await, client.receive().await];
    assert_eq!(client.count("jobs").await, 3);

    client.ack(&first);
    assert_eq!(client.receive().await.text(), "3");
    assert_eq!(client.count("jobs").await, 2);
}

#[tokio::test]
async fn a_prefetch_for_each_consumer_ends_the_shared_one() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("jobs", &[]).await;
    client.publish_all("jobs", ["1", "2", "3", "4", "5"].map(transient)).await;
    client.call(Method::BasicQos { prefetch_size: 0, prefetch_count: 2, global: true }).await;
    client.consume("jobs", 4).await;
    assert_eq!(client.count("jobs").await, 1);
}

#[tokio::test]
async fn consumers_take_turns() {
    let broker = Broker::start();
    let (mut first, mut second) = (broker.connect().await, broker.connect().await);
    first.declare("jobs", &[]).await;
    first.consume("jobs", 0).await;
    second.consume("jobs", 0).await;
    first.publish_all("jobs", ["1", "2", "3", "4"].map(transient)).await;

    let mut shares = [first.take_texts(2).await, second.take_texts(2).await];
    shares.sort();
    assert_eq!(shares, [["1", "3"], ["2", "4"]]);
}

#[tokio::test]
async fn a_higher_priority_goes_first() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("jobs", &[("x-max-priority", Value::I32(5))]).await;
    let jobs = [("low", 1), ("high", 5), ("none", 0), ("capped", 9)];
    client.publish_all("jobs", jobs.map(|(body, priority)| persistent(body).priority(priority))).await;
    assert_eq!(client.drain("jobs").await, ["high", "capped", "low", "none"]);
}

#[tokio::test]
async fn a_full_queue_refuses_by_a_negative_confirm() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("one", &[("x-max-length", Value::I32(1)), ("x-overflow", text("reject-publish"))]).await;
    client.publish("one", persistent("fits")).await;
    client.post("", "one", &persistent("too many"));
    assert_eq!(client.confirm().await, Err(2));
    assert_eq!(client.drain("one").await, ["fits"]);
}

#[tokio::test]
async fn an_unroutable_message_is_returned_before_its_confirm() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.post("amq.direct", "nowhere", &persistent("lost"));

    let returned = client.event(|_| true).await;
    assert!(matches!(returned.method(), Method::BasicReturn { reply_code: 312, .. }), "{returned:?}");
    assert_eq!(returned.body(), b"lost");
    assert_eq!(client.confirm().await, Ok(1));
}

#[tokio::test]
async fn a_transaction_takes_effect_only_when_committed() {
    let broker = Broker::start();
    let (mut client, mut observer) = (broker.connect_plain().await, broker.connect().await);
    observer.declare("in", &[]).await;
    observer.declare("out", &[]).await;
    observer.publish("in", persistent("job")).await;
    client.call(Method::TxSelect).await;
    let job = client.get("in").await.unwrap();

    for (result, end) in [("discarded", Method::TxRollback), ("kept", Method::TxCommit)] {
        client.ack(&job);
        client.post("", "out", &persistent(result));
        assert_eq!(client.count("out").await, 0);
        client.call(end).await;
    }
    client.close().await;
    assert_eq!(observer.drain("out").await, ["kept"]);
    assert_eq!(observer.count("in").await, 0);
}

#[tokio::test]
async fn an_exclusive_queue_belongs_to_its_connection() {
    let broker = Broker::start();
    let mut owner = broker.connect().await;
    owner.declare_as("mine", &["exclusive"], &[]).await.unwrap();
    assert_eq!(broker.connect().await.try_count("mine").await.unwrap_err().code, 405);

    owner.close().await;
    assert_eq!(broker.connect().await.try_count("mine").await.unwrap_err().code, 404);
}

#[tokio::test]
async fn a_consumer_is_told_when_its_queue_is_deleted() {
    let broker = Broker::start();
    let mut consumer = broker.connect().await;
    consumer.declare("jobs", &[]).await;
    consumer.consume("jobs", 0).await;
    broker.connect().await.delete("jobs").await;
    assert!(matches!(consumer.event(|_| true).await.method(), Method::BasicCancel { .. }));
}
