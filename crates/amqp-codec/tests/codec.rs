use std::collections::BTreeSet;

use bytes::BytesMut;
use fastrand::Rng;
use leveret_amqp_codec::*;
use leveret_fields::{FieldError, MAX_DEPTH, TableBuf, Value};

fn encoded(method: Method, channel: u16) -> BytesMut {
    let mut out = BytesMut::new();
    method.encode(channel, &mut out);
    out
}

fn known_ids() -> Vec<MethodId> {
    let all = (0..=90).flat_map(|class| (0..=120).map(move |method| MethodId { class, method }));
    all.filter(|id| id.name().is_some()).collect()
}

/// Mostly zeros, so that the lengths in it often add up to a valid method.
fn random_payload(rng: &mut Rng, id: MethodId) -> Vec<u8> {
    let arguments = (0..rng.usize(..24)).map(|_| if rng.u8(..4) == 0 { rng.u8(..4) } else { 0 });
    id.class.to_be_bytes().into_iter().chain(id.method.to_be_bytes()).chain(arguments).collect()
}

#[test]
fn frequent_methods_have_the_specified_bytes() {
    let cases: [(Method, &[u8]); 3] = [
        (
            Method::BasicPublish { exchange: b"x", routing_key: b"key", mandatory: false, immediate: true },
            b"\x01\0\x07\0\0\0\x0d\0\x3c\0\x28\0\0\x01x\x03key\x02\xce",
        ),
        (
            Method::BasicDeliver {
                consumer_tag: b"c",
                delivery_tag: 258,
                redelivered: true,
                exchange: b"",
                routing_key: b"k",
            },
            b"\x01\0\x07\0\0\0\x12\0\x3c\0\x3c\x01c\0\0\0\0\0\0\x01\x02\x01\0\x01k\xce",
        ),
        (
            Method::BasicAck { delivery_tag: 9, multiple: true },
            b"\x01\0\x07\0\0\0\x0d\0\x3c\0\x50\0\0\0\0\0\0\0\x09\x01\xce",
        ),
    ];
    for (method, wire) in cases {
        assert_eq!(encoded(method, 7), wire);
        assert_eq!(Method::decode(Frame::parse(wire, 64).unwrap().unwrap().payload), Ok(method));
    }
}

#[test]
fn any_payload_is_refused_or_round_trips() {
    let rng = &mut Rng::with_seed(1);
    let mut decoded = BTreeSet::new();
    for id in known_ids() {
        for _ in 0..3_000 {
            let payload = random_payload(rng, id);
            let method = match Method::decode(&payload) {
                Ok(method) => method,
                Err(error) => {
                    assert!(matches!(error, MethodError::Malformed { .. }) && error.id() == id);
                    continue;
                }
            };
            assert_eq!((method.id(), Some(method.name())), (id, id.name()));
            let wire = encoded(method, 3);
            let frame = Frame::parse(&wire, 64).unwrap().unwrap();
            assert_eq!((frame.kind, frame.channel, frame.wire_len()), (FrameKind::Method, 3, wire.len()));
            assert_eq!(Method::decode(frame.payload), Ok(method));
            decoded.insert(method.name());
        }
    }
    assert_eq!(decoded.len(), known_ids().len());
}

#[test]
fn unknown_and_malformed_methods_are_told_apart() {
    let malformed = |class, method, cause| MethodError::Malformed { id: MethodId { class, method }, cause };
    let cases: [(&[u8], MethodError); 4] = [
        (b"\0\x3c\0\x29", MethodError::Unknown { id: MethodId { class: 60, method: 41 } }),
        (b"\0\x3c\0", malformed(0, 0, FieldError::Truncated)),
        (b"\0\x3c\0\x50\0", malformed(60, 80, FieldError::Truncated)),
        (b"\0\x5a\0\x0a\0", malformed(90, 10, FieldError::TrailingBytes)),
    ];
    for (payload, error) in cases {
        assert_eq!(Method::decode(payload), Err(error));
    }
}

#[test]
fn tables_in_methods_have_a_depth_limit() {
    let deep = (0..MAX_DEPTH)
        .fold(TableBuf::new(), |inner, _| TableBuf::new().with("", Value::Table(inner.as_table())));
    let wire = encoded(
        Method::QueueUnbind { queue: b"", exchange: b"", routing_key: b"", arguments: deep.as_table() },
        1,
    );
    let error = Method::decode(Frame::parse(&wire, FRAME_MIN_SIZE).unwrap().unwrap().payload).unwrap_err();
    assert!(matches!(error, MethodError::Malformed { cause: FieldError::TooDeep, .. }));
}

#[test]
fn long_reply_texts_are_cut() {
    let close = |reply_text| Method::ChannelClose { reply_code: 404, reply_text, class_id: 1, method_id: 2 };
    assert_eq!(encoded(close(&[b'a'; 300]), 1), encoded(close(&[b'a'; 255]), 1));
}

#[test]
fn bad_frames_are_refused_as_early_as_possible() {
    let cases: [(&[u8], FrameError); 3] = [
        (b"\x04\0\0\0\0\0\0", FrameError::UnknownType(4)),
        (b"\x03\0\0\0\0\0\x11", FrameError::TooLarge { size: 17, max: 16 }),
        (b"\x08\0\0\0\0\0\0\xcd", FrameError::BadEnd(0xcd)),
    ];
    for (wire, error) in cases {
        assert_eq!(Frame::parse(wire, 16), Err(error));
        assert_eq!(Frame::parse(&wire[..wire.len() - 1], 16), Ok(None));
    }
    assert_eq!(Frame::parse(b"\x03\0\0\xff\xff\xff\xff", usize::MAX), Ok(None));
    assert_eq!(Frame::parse(&HEARTBEAT_FRAME, 0).unwrap().unwrap().kind, FrameKind::Heartbeat);
}

#[test]
fn arbitrary_bytes_never_panic() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..50_000 {
        let bytes: Vec<u8> =
            (0..rng.usize(..20)).map(|_| [0, 0, 1, FRAME_END, rng.u8(..)][rng.usize(..5)]).collect();
        if let Ok(Some(frame)) = Frame::parse(&bytes, 8) {
            assert!(frame.wire_len() <= bytes.len());
        }
        let _ = (Method::decode(&bytes), ContentHeader::decode(&bytes));
    }
}

#[test]
fn content_is_split_at_the_frame_limit() {
    for (size, body_frames) in [(0, 0), (1, 1), (16, 1), (17, 2), (48, 3)] {
        let body: Vec<u8> = (0..size).collect();
        let mut wire = BytesMut::new();
        encode_content(5, b"\0\0", &body, 16, &mut wire);

        let mut rest = &wire[..];
        let mut payloads = Vec::new();
        while let Some(frame) = Frame::parse(rest, 16).unwrap() {
            payloads.push(frame.payload);
            rest = &rest[frame.wire_len()..];
        }
        let header = ContentHeader { class: BASIC_CLASS, body_size: size.into(), properties: b"\0\0" };
        assert_eq!(ContentHeader::decode(payloads[0]), Ok(header));
        assert_eq!((payloads.len() - 1, payloads[1..].concat()), (body_frames, body));
    }
}
