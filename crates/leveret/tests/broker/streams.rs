//! A stream is read, not drained, and keeps what its retention says.

use crate::harness::*;

const STREAM: (&str, Value) = ("x-queue-type", text("stream"));

async fn read_from(broker: &Broker, offset: Value<'_>) -> Client {
    let mut reader = broker.connect().await;
    reader.try_consume("events", 100, &[("x-stream-offset", offset)]).await.unwrap();
    reader
}

async fn next_offset(reader: &mut Client) -> u64 {
    let event = reader.take().await;
    let offset = event.integer_header("x-stream-offset").unwrap().cast_unsigned();
    assert_eq!(number_of(event.body()), offset);
    offset
}

fn events(offsets: std::ops::Range<u64>) -> impl Iterator<Item = Message> {
    offsets.map(|offset| transient(numbered(offset, 1000)))
}

#[tokio::test]
async fn readers_start_where_they_ask_even_after_a_crash() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("events", &[STREAM]).await;
    client.publish_all("events", events(0..5)).await;
    assert_eq!(next_offset(&mut read_from(&broker, text("first")).await).await, 0);

    broker.kill_and_restart();

    let starts = [
        (text("first"), 0),
        (Value::I64(2), 2),
        (text("last"), 4),
        (text("next"), 5),
        (text("1h"), 0),
        (Value::Timestamp(1), 0),
    ];
    let mut readers = Vec::new();
    for (start, first) in starts {
        readers.push((read_from(&broker, start).await, first));
    }
    broker.connect().await.publish_all("events", events(5..6)).await;
    for (mut reader, first) in readers {
        for offset in first..6 {
            assert_eq!(next_offset(&mut reader).await, offset);
        }
    }
}

#[tokio::test]
async fn retention_by_size_drops_the_oldest_for_good() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("events", &[STREAM, ("x-max-length-bytes", Value::I32(10_000))]).await;
    client.publish_all("events", events(0..100)).await;
    assert_eq!(next_offset(&mut read_from(&broker, text("first")).await).await, 90);

    broker.kill_and_restart();

    assert_eq!(next_offset(&mut read_from(&broker, Value::I64(0)).await).await, 90);
}

#[tokio::test]
async fn retention_by_age_goes_on_after_a_crash_and_reuses_no_offset() {
    let mut broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("events", &[STREAM, ("x-max-age", text("1s"))]).await;
    client.publish_all("events", events(0..10)).await;

    broker.kill_and_restart();
    broker.connect().await.await_count("events", 0).await;
    broker.kill_and_restart();

    let mut client = broker.connect().await;
    client.await_count("events", 0).await;
    let mut reader = read_from(&broker, text("first")).await;
    client.publish_all("events", events(10..11)).await;
    assert_eq!(next_offset(&mut reader).await, 10);
}

#[tokio::test]
async fn a_reader_waits_for_an_offset_that_is_yet_to_come() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("events", &[STREAM]).await;
    let mut reader = read_from(&broker, Value::I64(3)).await;
    client.publish_all("events", events(0..5)).await;
    assert_eq!(next_offset(&mut reader).await, 3);
}
