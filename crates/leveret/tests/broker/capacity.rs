//! Memory does not follow the backlog, and disk follows live data.

use std::ops::Range;

use crate::harness::*;

const BODY_BYTES: usize = 4096;
/// 160 MiB, where the cache holds 10.
const BACKLOG: u64 = 40_000;
const MEMORY_ALLOWANCE_BYTES: u64 = 80 * MIB;

fn thousands() -> impl Iterator<Item = Range<u64>> {
    (0..BACKLOG).step_by(1000).map(|first| first..first + 1000)
}

/// Returns the most memory that the broker was seen to use.
async fn fill(broker: &Broker, message: fn(Vec<u8>) -> Message) -> u64 {
    let (mut client, mut peak) = (broker.connect().await, 0);
    client.declare("backlog", &[]).await;
    for numbers in thousands() {
        client.publish_all("backlog", numbers.map(|number| message(numbered(number, BODY_BYTES)))).await;
        peak = broker.memory_bytes().max(peak);
    }
    peak
}

/// Checks every message, and returns the most memory that the broker was seen to use.
async fn drain(broker: &Broker) -> u64 {
    let (mut client, mut peak) = (broker.connect().await, 0);
    client.consume("backlog", 500).await;
    for numbers in thousands() {
        for number in numbers {
            assert!(client.take().await.body() == numbered(number, BODY_BYTES), "expected message {number}");
        }
        peak = broker.memory_bytes().max(peak);
    }
    client.close().await;
    peak
}

fn assert_bounded(idle: u64, peaks: [u64; 2]) {
    assert!(peaks.iter().all(|&peak| peak < idle + MEMORY_ALLOWANCE_BYTES), "from {idle} bytes to {peaks:?}");
}

#[tokio::test]
async fn a_persistent_backlog_is_not_kept_in_memory() {
    let mut broker = Broker::start();
    let (idle, filling) = (broker.memory_bytes(), fill(&broker, persistent).await);
    broker.kill_and_restart();
    assert_bounded(idle, [filling, drain(&broker).await]);
}

#[tokio::test]
async fn a_transient_backlog_is_not_kept_in_memory_and_leaves_no_files() {
    let broker = Broker::start();
    let (idle, empty_bytes) = (broker.memory_bytes(), broker.disk_bytes());
    assert_bounded(idle, [fill(&broker, transient).await, drain(&broker).await]);
    eventually(async || broker.disk_bytes() < empty_bytes + 20 * MIB).await;
}

#[tokio::test]
async fn old_messages_in_a_slow_queue_do_not_pin_the_disk() {
    let mut broker = Broker::start();
    let (mut client, empty_bytes) = (broker.connect().await, broker.disk_bytes());
    client.declare("slow", &[]).await;
    client.declare("fast", &[]).await;
    // One for each segment.
    let old = ["1", "2", "3", "4", "5", "6"];
    for body in old {
        client.publish("slow", persistent(body)).await;
        client.publish_all("fast", (0..256).map(|number| persistent(numbered(number, 64 << 10)))).await;
    }
    assert!(broker.disk_bytes() > empty_bytes + 64 * MIB);

    client.consume("fast", 100).await;
    for _ in 0..old.len() * 256 {
        client.take().await;
    }
    client.close().await;
    eventually(async || broker.disk_bytes() < empty_bytes + 20 * MIB).await;

    broker.kill_and_restart();
    let mut client = broker.connect().await;
    assert_eq!(client.drain("slow").await, old);
    assert_eq!(client.count("fast").await, 0);
}

#[tokio::test]
async fn a_body_of_128_mib_survives_a_crash() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("large", &[]).await;
    let body = numbered(7, 128 << 20);
    client.publish("large", persistent(body.clone())).await;
    client.publish("large", persistent("after")).await;

    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.consume("large", 0).await;
    assert!(client.take().await.body() == body);
    assert_eq!(client.take().await.text(), "after");
}
