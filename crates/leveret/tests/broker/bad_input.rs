//! Bad input closes its own channel or connection, with the right code.

use bytes::BytesMut;
use leveret_amqp_codec::{ContentHeader, FrameKind, PROTOCOL_HEADER, frame_head};
use leveret_fields::MAX_DEPTH;
use tokio::io::AsyncReadExt;

use crate::harness::*;

fn publish() -> Vec<u8> {
    Wire::encode(
        1,
        Method::BasicPublish { exchange: b"", routing_key: b"q", mandatory: false, immediate: false },
    )
}

fn header(body_size: u64, properties: &[u8]) -> Vec<u8> {
    let mut out = BytesMut::new();
    ContentHeader { class: 60, body_size, properties }.encode(1, &mut out);
    out.into()
}

/// A table that makes the one which holds it `depth` deep.
fn nested(depth: usize) -> TableBuf {
    (2..depth).fold(TableBuf::new(), |inner, _| TableBuf::new().with("in", Value::Table(inner.as_table())))
}

#[tokio::test]
async fn each_violation_gets_its_code_and_harms_no_one_else() {
    const CONNECTION: u16 = 0;
    const CHANNEL: u16 = 1;
    let broker = Broker::start();
    let mut bystander = broker.connect().await;
    bystander.declare("q", &[]).await;
    let open = |channel| Wire::encode(channel, Method::ChannelOpen);
    let body = |bytes| frame(FrameKind::Body, 1, bytes);
    let ack = Wire::encode(1, Method::BasicAck { delivery_tag: 9, multiple: false });
    let cases = [
        ("a frame over the limit", vec![frame_head(FrameKind::Body, 1, 4097).to_vec()], CONNECTION, 501),
        ("an unknown type of frame", vec![vec![9, 0, 1, 0, 0, 0, 0, 0xce]], CONNECTION, 501),
        ("a wrong end of frame", vec![vec![8, 0, 0, 0, 0, 0, 0, 0]], CONNECTION, 501),
        ("a truncated method", vec![frame(FrameKind::Method, 1, &[0, 50, 0, 10, 0])], CONNECTION, 501),
        ("an unknown method", vec![frame(FrameKind::Method, 1, &[0, 99, 0, 99])], CONNECTION, 503),
        ("a channel that is not open", vec![Wire::encode(2, Method::TxSelect)], CONNECTION, 504),
        ("a channel opened twice", vec![open(1)], CONNECTION, 504),
        ("too many channels", vec![open(2), open(3)], CONNECTION, 530),
        ("a body without a publish", vec![body(b"x")], CONNECTION, 505),
        ("a method within a message", vec![publish(), header(1, &[0, 0]), publish()], CONNECTION, 505),
        ("more body than declared", vec![publish(), header(1, &[0, 0]), body(b"xx")], CONNECTION, 505),
        ("truncated properties", vec![publish(), header(0, &[0x80, 0, 5])], CONNECTION, 501),
        ("a body over the limit", vec![publish(), header(128 * MIB + 1, &[0, 0])], CHANNEL, 406),
        ("the largest body size", vec![publish(), header(u64::MAX, &[0, 0])], CHANNEL, 406),
        ("an unknown delivery tag", vec![ack], CHANNEL, 406),
    ];
    for (what, frames, scope, code) in cases {
        let mut wire = Wire::open(&broker, 2, 4096, 0).await;
        wire.write(&frames.concat()).await;
        let (closed, close) = wire.closed().await;
        assert_eq!((closed, close.code), (scope, code), "{what}: {close}");

        bystander.publish("q", transient(what)).await;
        assert_eq!(bystander.drain("q").await, [what]);
    }
}

#[tokio::test]
async fn a_channel_error_leaves_the_connection_working() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    client.declare("q", &[]).await;
    client.post("missing", "q", &transient("refused"));
    client.post("", "q", &transient("discarded with the channel"));
    assert_eq!(client.closed().await.code, 404);

    client.call(Method::ChannelOpen).await;
    client.post("", "q", &transient("taken"));
    assert_eq!(client.drain("q").await, ["taken"]);
}

#[tokio::test]
async fn tables_nest_up_to_a_limit() {
    let broker = Broker::start();
    let mut client = broker.connect().await;
    let (deepest, too_deep) = (nested(MAX_DEPTH), nested(MAX_DEPTH + 1));
    let (deepest, too_deep) = (Value::Table(deepest.as_table()), Value::Table(too_deep.as_table()));
    client.declare("q", &[("deep", deepest)]).await;
    client.publish("q", transient("").header("deep", deepest)).await;
    assert_eq!(client.get("q").await.unwrap().header("deep"), Some(deepest));

    assert_eq!(broker.connect().await.try_declare("r", &[("deep", too_deep)]).await.unwrap_err().code, 501);
    client.post("", "q", &transient("").header("deep", too_deep));
    assert_eq!(client.closed().await.code, 501);
}

#[tokio::test]
async fn a_reply_text_is_cut_between_characters() {
    let broker = Broker::start();
    for padding in ["", "x", "xx"] {
        let name = format!("{padding}{}", "€".repeat(84));
        let close = broker.connect().await.try_count(&name).await.unwrap_err();
        assert!(close.code == 404 && !close.text.contains(char::REPLACEMENT_CHARACTER), "{close}");
    }
}

#[tokio::test]
async fn another_protocol_is_answered_with_our_header() {
    let broker = Broker::start();
    let mut wire = Wire::connect(&broker).await;
    wire.write(b"GET / HTTP/1.1\r\n\r\n").await;
    assert_eq!(wire.rest().await, PROTOCOL_HEADER);
}

#[tokio::test]
async fn a_bad_handshake_is_refused_with_its_reason() {
    let broker = Broker::start();
    let replaced = |step: usize, bytes: Vec<u8>| {
        let mut steps = Wire::handshake(0, 0, 0);
        steps[step] = bytes;
        steps
    };
    let wrong_password = Method::ConnectionStartOk {
        client_properties: Default::default(),
        mechanism: b"PLAIN",
        response: b"\0guest\0wrong",
        locale: b"en_US",
    };
    let cases = [
        ("a wrong password", replaced(1, Wire::encode(0, wrong_password)), 403),
        ("a huge frame before login", replaced(1, frame_head(FrameKind::Method, 0, 1 << 30).to_vec()), 501),
        ("no login", replaced(1, Vec::new()), 503),
        ("frames too small", Wire::handshake(0, 4095, 0), 530),
        ("frames too large", Wire::handshake(0, 131_073, 0), 530),
        ("too many channels", Wire::handshake(2048, 0, 0), 530),
        (
            "an unknown vhost",
            replaced(3, Wire::encode(0, Method::ConnectionOpen { virtual_host: b"no" })),
            530,
        ),
    ];
    for (what, steps, code) in cases {
        let mut wire = Wire::connect(&broker).await;
        wire.write(&steps.concat()).await;
        let (closed, close) = wire.closed().await;
        assert_eq!((closed, close.code), (0, code), "{what}: {close}");
    }
}

#[tokio::test]
async fn silent_peers_are_dropped() {
    let broker = Broker::start();
    let (mute, mut stalled) = (Wire::connect(&broker).await, Wire::connect(&broker).await);
    stalled.write(&PROTOCOL_HEADER).await;
    let without_heartbeats = Wire::open(&broker, 0, 0, 1).await;
    let mut mute_http = broker.connect_http().await;
    let mut patient = broker.connect().await;

    assert!(without_heartbeats.rest().await.starts_with(&frame(FrameKind::Heartbeat, 0, &[])));
    assert!(mute.rest().await.is_empty());
    stalled.rest().await;
    assert_eq!(in_time(mute_http.read(&mut [0])).await.unwrap(), 0);
    patient.declare("still served", &[]).await;
}
