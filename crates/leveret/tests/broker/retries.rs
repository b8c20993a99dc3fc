//! Retries with backoff, delivery limits and consumer timeouts, on classic queues as on quorum ones.

use std::time::{Duration, Instant};

use crate::harness::*;

const TO_DEAD: (&str, Value) = ("x-dead-letter-exchange", text("amq.fanout"));

async fn declare_dead(client: &mut Client) {
    client.declare("dead", &[]).await;
    client.bind("dead", "amq.fanout", "", &[]).await;
}

#[tokio::test]
async fn each_retry_waits_longer() {
    let broker = Broker::start();
    let backoff = [("x-delayed-retry-type", text("all")), ("x-delayed-retry-min", Value::I32(50))];
    let cases: [(&str, Arguments, [u64; 3]); 3] = [
        ("linear", &[], [50, 100, 150]),
        ("factor", &[("x-delayed-retry-factor", Value::F64(3.0))], [50, 150, 450]),
        // Without its cap, this one would outlast the test.
        (
            "capped",
            &[("x-delayed-retry-factor", Value::I32(100_000)), ("x-delayed-retry-max", Value::I32(80))],
            [50, 80, 80],
        ),
    ];
    for (queue, arguments, waits) in cases {
        let mut client = broker.connect().await;
        client.declare(queue, &[&backoff, arguments].concat()).await;
        client.publish(queue, persistent("job")).await;
        client.consume(queue, 1).await;
        let mut job = client.receive().await;
        for (millis, attempts) in waits.into_iter().zip(1..) {
            let failed = Instant::now();
            client.requeue(&job);
            job = client.receive().await;
            assert!(
                failed.elapsed() >= Duration::from_millis(millis),
                "{queue}: retry {attempts} came early"
            );
            assert_eq!(job.integer_header("x-delivery-count"), Some(attempts));
        }
    }
}

#[tokio::test]
async fn a_waiting_retry_holds_up_no_other_message_and_survives_a_crash() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client
        .declare("jobs", &[("x-delayed-retry-type", text("all")), ("x-delayed-retry-min", Value::I32(1500))])
        .await;
    client.publish_all("jobs", ["fails", "works"].map(persistent)).await;
    let (job, failed) = (client.get("jobs").await.unwrap(), Instant::now());
    client.requeue(&job);
    let next = client.get("jobs").await.unwrap();
    assert_eq!(next.text(), "works");
    client.ack(&next);
    client.close().await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.consume("jobs", 0).await;
    assert_eq!(client.take().await.text(), "fails");
    assert!(failed.elapsed() >= Duration::from_millis(1500));
}

#[tokio::test]
async fn attempts_count_towards_the_limit_across_crashes() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    declare_dead(&mut client).await;
    let kinds = ["classic", "quorum"];
    for kind in kinds {
        client
            .declare(kind, &[("x-queue-type", text(kind)), ("x-delivery-limit", Value::I32(2)), TO_DEAD])
            .await;
        client.publish(kind, persistent(kind)).await;
    }

    for attempts in 0..=2 {
        for kind in kinds {
            let job = client.get(kind).await.unwrap();
            assert_eq!(job.integer_header("x-delivery-count").unwrap_or(0), attempts, "{kind}");
            client.requeue(&job);
        }
        client.close().await;
        broker.kill_and_restart();
        client = broker.connect().await;
    }

    for kind in kinds {
        let letter = client.get("dead").await.unwrap();
        assert_eq!(
            (letter.text(), letter.header("x-first-death-reason")),
            (kind, Some(text("delivery_limit")))
        );
        assert_eq!(client.count(kind).await, 0);
    }
}

#[tokio::test]
async fn a_quorum_queue_has_a_default_limit_only_if_it_can_dead_letter() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    declare_dead(&mut client).await;
    let quorum = ("x-queue-type", text("quorum"));
    for (queue, arguments, left) in [("keeps", &[quorum][..], 1), ("gives up", &[quorum, TO_DEAD], 0)] {
        client.declare(queue, arguments).await;
        client.publish(queue, persistent(queue)).await;
        for _ in 0..=20 {
            let job = client.get(queue).await.unwrap();
            client.requeue(&job);
        }
        assert_eq!(client.count(queue).await, left, "{queue}");
    }
    assert_eq!(client.drain("dead").await, ["gives up"]);
}

#[tokio::test]
async fn an_overdue_delivery_is_requeued_alone_and_its_late_ack_is_harmless() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("timed", &[("x-consumer-timeout", Value::I32(100))]).await;
    client.declare("untimed", &[]).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.publish("untimed", persistent("long job")).await;
    client.publish("timed", persistent("overdue")).await;
    let start = Instant::now();
    let (long_job, overdue) = (client.get("untimed").await.unwrap(), client.get("timed").await.unwrap());
    broker.connect().await.await_count("timed", 1).await;
    assert!(start.elapsed() >= Duration::from_millis(100));
    assert_eq!(client.count("untimed").await, 0);

    client.ack(&overdue);
    client.ack(&long_job);
    let again = client.get("timed").await.unwrap();
    assert_eq!((again.text(), again.redelivered), ("overdue", true));
}

#[tokio::test]
async fn a_consumer_may_set_its_own_timeout() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("jobs", &[]).await;
    client.publish("jobs", persistent("job")).await;
    client.try_consume("jobs", 1, &[("x-consumer-timeout", Value::I32(50))]).await.unwrap();
    assert!(!client.receive().await.redelivered);
    assert!(client.receive().await.redelivered);
}

#[tokio::test]
async fn a_hung_consumer_is_passed_over_until_it_answers() {
    let broker = Broker::start();
    let (mut hung, mut healthy) = (broker.connect().await, broker.connect().await);
    hung.declare("jobs", &[("x-delivery-limit", Value::I32(1))]).await;
    let favourite = [("x-priority", Value::I32(9)), ("x-consumer-timeout", Value::I32(50))];
    hung.try_consume("jobs", 1, &favourite).await.unwrap();
    healthy.consume("jobs", 1).await;
    healthy.publish("jobs", persistent("a")).await;
    let overdue = hung.receive().await;

    assert_eq!(healthy.take().await.text(), "a");
    healthy.publish_all("jobs", ["b", "c"].map(persistent)).await;
    assert_eq!(healthy.take_texts(2).await, ["b", "c"]);

    hung.ack(&overdue);
    hung.publish("jobs", persistent("d")).await;
    assert_eq!(hung.receive().await.text(), "d");
}
