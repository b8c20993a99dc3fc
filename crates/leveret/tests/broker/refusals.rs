//! An argument or a header of the wrong type or range is refused with 406 and its name.

use leveret_amqp_client::Close;

use crate::harness::*;

const STREAM: (&str, Value) = ("x-queue-type", text("stream"));
const RETRY: (&str, Value) = ("x-delayed-retry-type", text("all"));
const RETRY_MIN: (&str, Value) = ("x-delayed-retry-min", Value::I32(10));

#[track_caller]
fn assert_names(result: Result<(), Close>, name: &str) {
    let close = result.expect_err(name);
    assert!(close.code == 406 && close.text.contains(name), "{name}: {close}");
}

/// In each case, the first argument is the wrong one.
#[tokio::test]
async fn wrong_arguments_of_a_queue() {
    let broker = Broker::start();
    let too_long = "x".repeat(256);
    let cases: &[Arguments] = &[
        &[("x-queue-type", text("lazy"))],
        &[("x-queue-type", Value::I32(1))],
        &[("x-message-ttl", text("1000"))],
        &[("x-message-ttl", Value::I32(-1))],
        &[("x-message-ttl", Value::I64(i64::MAX))],
        &[("x-message-ttl", Value::F64(1.5))],
        &[("x-expires", Value::I32(0))],
        &[("x-max-length", Value::I64(-1))],
        &[("x-max-length-bytes", Value::Bool(true))],
        &[("x-overflow", text("drop-tail"))],
        &[("x-max-priority", Value::I32(256))],
        &[("x-dead-letter-exchange", Value::I32(1))],
        &[("x-dead-letter-exchange", text(&too_long))],
        &[("x-dead-letter-routing-key", text("without an exchange"))],
        &[("x-dead-letter-strategy", text("exactly-once"))],
        &[("x-single-active-consumer", text("true"))],
        &[("x-delivery-limit", text("3"))],
        &[("x-delivery-limit", Value::I32(-2))],
        &[("x-delayed-retry-type", text("sometimes")), RETRY_MIN],
        &[RETRY],
        &[RETRY_MIN],
        &[("x-delayed-retry-min", Value::I32(0)), RETRY],
        &[("x-delayed-retry-max", Value::I32(9)), RETRY, RETRY_MIN],
        &[("x-delayed-retry-factor", Value::F64(0.5)), RETRY, RETRY_MIN],
        &[("x-delayed-retry-factor", Value::F64(f64::NAN)), RETRY, RETRY_MIN],
        &[("x-delayed-retry-factor", text("2")), RETRY, RETRY_MIN],
        &[("x-group-header", text(""))],
        &[("x-group-header", Value::Bool(true))],
        &[("x-message-deduplication", Value::I32(1))],
        &[("x-message-deduplication", Value::Bool(true))],
        &[("x-cache-ttl", Value::I32(-1)), ("x-message-deduplication", Value::Bool(true))],
        &[("x-consumer-timeout", Value::I32(0))],
        &[("x-max-age", text("1h"))],
        &[("x-max-age", text("1 week")), STREAM],
        &[("x-max-age", text("99999999999999999Y")), STREAM],
        &[("x-max-priority", Value::I32(5)), STREAM],
    ];
    for arguments in cases {
        assert_names(broker.connect().await.try_declare("wrong", arguments).await, arguments[0].0);
    }
    assert_eq!(broker.connect().await.try_count("wrong").await.unwrap_err().code, 404);
}

#[tokio::test]
async fn wrong_arguments_of_an_exchange() {
    let broker = Broker::start();
    let cases = [
        ("direct", "alternate-exchange", Value::I32(1)),
        ("x-delayed-message", "x-delayed-type", text("x-delayed-message")),
        ("x-delayed-message", "x-delayed-type", Value::Bool(true)),
        ("x-consistent-hash", "hash-header", Value::I32(1)),
        ("x-consistent-hash", "hash-property", text("priority")),
    ];
    for (kind, name, value) in cases {
        assert_names(
            broker.connect().await.declare_exchange_as("wrong", kind, true, &[(name, value)]).await,
            name,
        );
    }
}

#[tokio::test]
async fn wrong_arguments_of_a_consumer() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("classic", &[]).await;
    client.declare("stream", &[STREAM]).await;
    let cases = [
        ("classic", "x-priority", text("high")),
        ("classic", "x-consumer-timeout", Value::I32(-1)),
        ("classic", "x-stream-offset", text("first")),
        ("stream", "x-stream-offset", text("middle")),
        ("stream", "x-stream-offset", Value::I32(-1)),
        ("stream", "x-stream-offset", Value::Bool(true)),
    ];
    for (queue, name, value) in cases {
        assert_names(broker.connect().await.try_consume(queue, 1, &[(name, value)]).await, name);
    }
}

#[tokio::test]
async fn wrong_headers_of_a_message() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare_exchange("later", "x-delayed-message", &[("x-delayed-type", text("fanout"))]).await;
    client.declare("q", &[]).await;
    client.bind("q", "later", "", &[]).await;
    let headers = [
        ("x-delay", text("soon")),
        ("x-delay", Value::F64(f64::NAN)),
        ("x-deliver-after", text("100")),
        ("x-deliver-after", Value::I32(-1)),
        ("x-deliver-at", Value::Bool(true)),
        ("x-deliver-at", Value::I64(-1)),
        ("x-deduplication-header", Value::Table(Default::default())),
        ("CC", text("q")),
        ("BCC", Value::I32(1)),
    ];
    let headers = headers.map(|(name, value)| (name, transient("").header(name, value)));
    let expirations = ["", "soon", "-1", "1.5", "99999999999999999999"];
    let expirations = expirations.map(|millis| ("expiration", transient("").expiration(millis)));
    for (name, message) in headers.into_iter().chain(expirations) {
        let mut publisher = broker.connect().await;
        publisher.post("later", "", &message);
        assert_names(Err(publisher.closed().await), name);
    }
    assert_eq!(client.count("q").await, 0);
}
