//! Valid traffic with seeded damage. The broker must neither panic nor hang, and must start again on what it
//! has stored.

use bytes::BytesMut;
use fastrand::Rng;
use leveret_amqp_codec::{FRAME_HEAD_LEN, encode_content};
use leveret_fields::{ArrayBuf, Properties};
use tokio::io::AsyncWriteExt;

use crate::harness::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const EXCHANGE_TYPES: [&str; 6] =
    ["direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message"];
const QUEUE_FEATURES: [Arguments; 12] = [
    &[("x-message-ttl", Value::I64(2))],
    &[("x-expires", Value::I64(20))],
    &[("x-max-length", Value::I64(1))],
    &[("x-overflow", text("reject-publish-dlx"))],
    &[("x-dead-letter-exchange", text("amq.fanout"))],
    &[("x-max-priority", Value::I64(3))],
    &[("x-single-active-consumer", Value::Bool(true))],
    &[("x-delivery-limit", Value::I64(1))],
    &[("x-delayed-retry-type", text("all")), ("x-delayed-retry-min", Value::I64(1))],
    &[("x-group-header", text("key"))],
    &[("x-message-deduplication", Value::Bool(true)), ("x-cache-ttl", Value::I64(5))],
    &[("x-consumer-timeout", Value::I64(1))],
];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a [u8] {
    choices[rng.usize(..choices.len())].as_bytes()
}

fn declarations(rng: &mut Rng, name: &[u8]) -> Vec<Vec<u8>> {
    let features = QUEUE_FEATURES.into_iter().filter(|_| rng.u8(..4) == 0).flatten().copied();
    let (features, delayed) =
        (features.collect::<TableBuf>(), TableBuf::new().with("x-delayed-type", text("topic")));
    let (queue, exchange, passive, no_wait) = (name, name, false, rng.bool());
    let methods = [
        Method::QueueDelete { queue, if_unused: false, if_empty: false, no_wait },
        Method::ExchangeDelete { exchange, if_unused: false, no_wait },
        Method::QueueDeclare {
            queue,
            passive,
            durable: rng.bool(),
            exclusive: rng.u8(..8) == 0,
            auto_delete: rng.u8(..8) == 0,
            no_wait,
            arguments: features.as_table(),
        },
        Method::ExchangeDeclare {
            exchange,
            kind: pick(rng, &EXCHANGE_TYPES),
            passive,
            durable: rng.bool(),
            auto_delete: false,
            internal: false,
            no_wait,
            arguments: delayed.as_table(),
        },
        Method::QueueBind { queue, exchange, routing_key: b"1", no_wait, arguments: Default::default() },
        Method::QueueBind {
            queue,
            exchange: b"amq.fanout",
            routing_key: b"",
            no_wait,
            arguments: Default::default(),
        },
    ];
    methods.map(|method| Wire::encode(1, method)).into()
}

fn message(rng: &mut Rng, channel: u16) -> Vec<u8> {
    let copies = ArrayBuf::new().with(text("a"));
    let headers = [
        ("key", Value::I32(rng.i32(0..2))),
        ("x-delay", Value::I32(2)),
        ("x-deliver-after", Value::I64(1)),
        ("x-deduplication-header", Value::U8(rng.u8(..3))),
        ("BCC", Value::Array(copies.as_array())),
    ];
    let headers: TableBuf = headers.into_iter().filter(|_| rng.u8(..3) == 0).collect();
    let properties = Properties {
        headers: Some(headers.as_table()),
        delivery_mode: Some(rng.u8(1..=2)),
        priority: Some(rng.u8(..5)),
        expiration: (rng.u8(..4) == 0).then(|| pick(rng, &["0", "1"])),
        ..Properties::default()
    };
    let (exchange, routing_key) =
        if rng.bool() { (&b""[..], pick(rng, &NAMES)) } else { (pick(rng, &NAMES), &b"1"[..]) };
    let (mut out, mut encoded) = (BytesMut::new(), Vec::new());
    properties.encode(&mut encoded);
    Method::BasicPublish { exchange, routing_key, mandatory: rng.bool(), immediate: false }
        .encode(channel, &mut out);
    encode_content(channel, &encoded, &vec![7; rng.usize(..40)], 16, &mut out);
    out.into()
}

fn request(rng: &mut Rng, channel: u16) -> Vec<u8> {
    let (queue, no_ack, no_wait) = (pick(rng, &NAMES), rng.u8(..4) == 0, rng.bool());
    let (no_local, exclusive, arguments) = (false, false, Default::default());
    let method = match rng.u8(..24) {
        0..10 => return message(rng, channel),
        10..13 => Method::BasicGet { queue, no_ack },
        13..15 => {
            Method::BasicConsume { queue, consumer_tag: b"", no_local, no_ack, exclusive, no_wait, arguments }
        }
        15 => Method::BasicQos { prefetch_size: 0, prefetch_count: rng.u16(..3), global: rng.bool() },
        16 => Method::BasicAck { delivery_tag: 0, multiple: true },
        17..19 => Method::BasicNack { delivery_tag: 0, multiple: true, requeue: rng.bool() },
        19 => Method::BasicRecover { requeue: true },
        20 => Method::QueuePurge { queue, no_wait },
        21 => return declarations(rng, queue).concat(),
        _ => {
            let end = if rng.bool() { Method::TxCommit } else { Method::TxRollback };
            return Wire::encode(2, end);
        }
    };
    Wire::encode(channel, method)
}

/// Channel 1 has confirms, and channel 2 transactions.
fn conversation(rng: &mut Rng) -> Vec<Vec<u8>> {
    let mut steps = Wire::handshake(0, 0, 0);
    let modes =
        [(1, Method::ConfirmSelect { no_wait: false }), (2, Method::ChannelOpen), (2, Method::TxSelect)];
    steps.extend(modes.map(|(channel, method)| Wire::encode(channel, method)));
    steps.extend(NAMES.iter().flat_map(|name| declarations(rng, name.as_bytes())));
    steps.extend((0..80).map(|_| {
        let channel = rng.u16(1..=2);
        request(rng, channel)
    }));
    steps
}

fn damage(rng: &mut Rng, steps: &mut Vec<Vec<u8>>) {
    let (at, other) = (rng.usize(..steps.len()), rng.usize(..steps.len()));
    let len = steps[at].len();
    match rng.u8(..8) {
        0 => drop(steps.remove(at)),
        1 => steps.insert(at, steps[other].clone()),
        2 => steps.swap(at, other),
        3 => steps[at].truncate(rng.usize(1..=len)),
        4 => steps[at][rng.usize(..len)] ^= 1 << rng.u8(..8),
        // Most damage spares the framing, so that it reaches what lies behind.
        _ => {
            steps[at][rng.usize(FRAME_HEAD_LEN.min(len - 1)..len)] = [0, 1, 0x7f, 0x80, 0xff][rng.usize(..5)]
        }
    }
}

async fn converse(broker: &Broker, seed: u64) {
    println!("seed {seed}");
    let mut rng = Rng::with_seed(seed);
    let mut steps = conversation(&mut rng);
    (0..rng.u8(..4)).for_each(|_| damage(&mut rng, &mut steps));
    let mut wire = Wire::connect(broker).await;
    // The broker may hang up at any point.
    let _ = in_time(wire.socket.write_all(&steps.concat())).await;
    let _ = wire.socket.shutdown().await;
    wire.rest().await;
}

#[tokio::test]
async fn the_broker_serves_on_after_damaged_traffic() {
    let mut broker = Broker::start();
    broker.connect().await.declare("bystander", &[]).await;
    for round in 0..4 {
        for seed in round * 100..(round + 1) * 100 {
            converse(&broker, seed).await;
        }
        broker.connect().await.publish("bystander", persistent(round.to_string())).await;
        broker.kill_and_restart();
    }
    assert_eq!(broker.connect().await.drain("bystander").await, ["0", "1", "2", "3"]);
}
