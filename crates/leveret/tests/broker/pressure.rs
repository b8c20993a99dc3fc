//! Low memory or disk blocks the publishers concerned, and no one else, until it is over.

use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::harness::*;

async fn expect_blocked(client: &mut Client, reason: &str) {
    let is_news =
        |method: Method<'_>| matches!(method, Method::ConnectionBlocked { .. } | Method::BasicAck { .. });
    assert_eq!(client.event(is_news).await.method(), Method::ConnectionBlocked { reason: reason.as_bytes() });
}

async fn expect_unblocked(client: &mut Client) {
    client.event(|method| method == Method::ConnectionUnblocked).await;
}

async fn await_alarm(broker: &Broker, reason: &str) {
    eventually(async || broker.http_get("/api/health/checks/alarms").await.contains(reason)).await;
}

fn start_low_on_disk() -> Broker {
    Broker::start_with(&["--disk-free-limit", "1000PB"])
}

#[tokio::test]
async fn low_disk_blocks_only_publishers_that_need_the_disk() {
    let broker = start_low_on_disk();
    let (mut blocked, mut other) = (broker.connect().await, broker.connect().await);
    blocked.declare("orders", &[]).await;
    blocked.post("", "orders", &persistent("waits"));
    expect_blocked(&mut blocked, "low on disk").await;

    other.publish("orders", transient("passes")).await;
    assert_eq!(other.drain("orders").await, ["passes"]);
    assert!(broker.http_get("/health").await.contains(" 200 OK"));
    assert!(broker.http_get("/api/health/checks/alarms").await.contains(" 503 "));
}

#[tokio::test]
async fn a_blocked_connection_still_acknowledges_uses_other_channels_and_closes() {
    let broker = start_low_on_disk();
    let mut client = broker.connect().await;
    client.declare("in", &[]).await;
    client.declare("out", &[]).await;
    client.publish_all("in", ["1", "2", "3"].map(transient)).await;
    client.consume("in", 1).await;
    client.post("", "out", &persistent("result"));
    expect_blocked(&mut client, "low on disk").await;

    assert_eq!(client.take_texts(3).await, ["1", "2", "3"]);
    client.open_channel().await;
    assert_eq!(client.count("out").await, 0);
    client.close().await;

    let mut client = broker.connect().await;
    assert_eq!(client.count("in").await, 0);
    assert_eq!(client.drain("out").await, ["result"], "the close overtook a publish");
}

#[tokio::test]
async fn a_blocked_connection_is_closed_by_sigterm() {
    let mut broker = Broker::start_with(&["--memory-limit", "1"]);
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    client.post("", "orders", &persistent("waits"));
    expect_blocked(&mut client, "low on memory").await;

    broker.send_sigterm();
    assert_eq!(client.closed().await.code, 320);
    drop(client);
    assert!(broker.exit_status().await.success());
    broker.restart();
    assert_eq!(broker.connect().await.drain("orders").await, ["waits"]);
}

#[tokio::test]
async fn publishers_go_on_when_the_disk_has_room_again() {
    // Others write to this disk too, so the limit lies far from both levels. The ballast is never written.
    const MARGIN_BYTES: u64 = 1024 * MIB;
    let disk = statvfs(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let limit = (disk.f_bavail * disk.f_frsize).checked_sub(MARGIN_BYTES).expect("this test needs 2 GiB");
    let broker = Broker::start_with(&["--disk-free-limit", &limit.to_string()]);
    let mut client = broker.connect().await;
    client.declare("orders", &[]).await;
    client.publish("orders", persistent("before")).await;

    let ballast = tempfile::tempfile_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fallocate(&ballast, FallocateFlags::empty(), 0, 2 * MARGIN_BYTES).unwrap();
    await_alarm(&broker, "low on disk").await;
    client.post("", "orders", &persistent("during"));
    expect_blocked(&mut client, "low on disk").await;

    drop(ballast);
    expect_unblocked(&mut client).await;
    assert_eq!(client.confirm().await, Ok(2));
    assert_eq!(client.drain("orders").await, ["before", "during"]);
}

#[tokio::test]
async fn publishers_go_on_when_memory_is_free_again() {
    let broker = Broker::start_with(&["--memory-limit", "80MiB"]);
    let (mut hoarder, mut client) = (broker.connect_plain().await, broker.connect().await);
    client.declare("orders", &[]).await;
    // An open transaction is held in memory.
    hoarder.call(Method::TxSelect).await;
    hoarder.post("", "orders", &transient(vec![1; 100 << 20]));
    hoarder.count("orders").await;
    await_alarm(&broker, "low on memory").await;

    // More than the broker reads ahead on a blocked connection.
    (0..40).for_each(|number| client.post("", "orders", &persistent(numbered(number, 100_000))));
    expect_blocked(&mut client, "low on memory").await;

    hoarder.call(Method::TxRollback).await;
    expect_unblocked(&mut client).await;
    client.consume("orders", 0).await;
    for number in 0..40 {
        assert_eq!(number_of(client.take().await.body()), number);
    }
}

#[tokio::test]
async fn memory_that_small_messages_took_is_given_back() {
    let broker = Broker::start_with(&["--memory-limit", "64MiB"]);
    let mut hoarder = broker.connect_plain().await;
    hoarder.declare("orders", &[]).await;
    hoarder.call(Method::TxSelect).await;
    (0..25_000).for_each(|number| hoarder.post("", "orders", &transient(numbered(number, 4096))));
    let mut client = broker.connect().await;
    tokio::select! {
        () = await_alarm(&broker, "low on memory") => {}
        close = hoarder.closed() => panic!("{close}"),
    }
    client.post("", "orders", &persistent("waits"));
    expect_blocked(&mut client, "low on memory").await;

    drop(hoarder);
    expect_unblocked(&mut client).await;
    assert_eq!(client.confirm().await, Ok(1));
}

#[tokio::test]
async fn a_blocked_client_that_vanishes_gives_up_what_it_held() {
    let broker = start_low_on_disk();
    let mut client = broker.connect().await;
    client.declare("jobs", &[]).await;
    client.declare("results", &[]).await;
    client.publish("jobs", transient("held")).await;
    let mut worker = Client::open(&format!("{}?heartbeat=0", broker.url())).await;
    worker.get("jobs").await.unwrap();
    // More than the broker reads ahead, so that it never reaches the end of the stream.
    worker.post("", "results", &persistent(vec![0; 1100 << 10]));
    expect_blocked(&mut worker, "low on disk").await;
    worker.flush().await;

    drop(worker);
    client.await_count("jobs", 1).await;
}
