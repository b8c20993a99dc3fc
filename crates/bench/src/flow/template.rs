//! A flow's messages, encoded once. Publishing is copying them with a fresh stamp in between.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use leveret_amqp_codec::{BASIC_CLASS, ContentHeader, FRAME_HEAD_LEN, Method, encode_body};
use leveret_fields::{Properties, TableBuf, Value};

use super::Topology;
use super::marker::{BLANK, Marker};
use crate::check::Stamp;
use crate::trial::CHANNEL;
use crate::workload::QueueKind;

pub(super) struct Template {
    /// Producers take these in turn.
    pub(super) routes: Vec<Route>,
    /// The body, with anything where the stamp goes.
    pub(super) body: Vec<u8>,
    /// The body frames, from the end of the stamp on.
    after_stamp: BytesMut,
    marker: Option<Marker>,
}

pub(super) struct Route {
    pub(super) queue: u32,
    pub(super) priority: u8,
    /// The method frame, the header frame and the head of the first body frame.
    before_stamp: Box<[u8]>,
    /// Where in those the marker writes, if there is one.
    blank_at: usize,
}

impl Template {
    /// `epoch` is the time from which stamps count.
    pub(super) fn new(topology: &Topology, max_payload: usize, epoch: SystemTime) -> Result<Self> {
        let flow = &topology.flow;
        // Random, so that compression cannot flatter a broker; seeded, so that a later run can check it.
        let mut body = vec![0; flow.body_bytes as usize];
        fastrand::Rng::with_seed(0).fill(&mut body);
        let mut after_stamp = BytesMut::new();
        encode_body(CHANNEL, &body, max_payload, &mut after_stamp);
        let first_bytes = after_stamp.split_to(FRAME_HEAD_LEN + Stamp::LEN);

        let header = |n| (format!("header-{n}"), Value::Text(b"some header value"));
        let mut headers: TableBuf = (0..flow.headers).map(header).collect();
        let marker = flow.mark.map(|mark| Marker::new(mark, flow.lanes(), epoch));
        if let Some((name, blank)) = marker.as_ref().map(Marker::blank_header) {
            headers.push(name, blank);
        }
        let exchange = topology.exchange().as_bytes();
        let mut routes = Vec::new();
        for (key, queue) in topology.routing_keys() {
            for priority in 0..flow.priorities() as u8 {
                let mut properties = Vec::new();
                Properties {
                    headers: (!headers.is_empty()).then_some(headers.as_table()),
                    delivery_mode: flow.persistent.then_some(2),
                    priority: matches!(flow.queue_kind, QueueKind::Priority { .. }).then_some(priority),
                    ..Properties::default()
                }
                .encode(&mut properties);
                ensure!(
                    properties.len() < max_payload,
                    "the headers do not fit in one of the broker's frames"
                );

                let mut frames = BytesMut::new();
                Method::BasicPublish {
                    exchange,
                    routing_key: key.as_bytes(),
                    mandatory: false,
                    immediate: false,
                }
                .encode(CHANNEL, &mut frames);
                ContentHeader { class: BASIC_CLASS, body_size: body.len() as u64, properties: &properties }
                    .encode(CHANNEL, &mut frames);
                frames.extend_from_slice(&first_bytes[..FRAME_HEAD_LEN]);
                let blank_at = frames.windows(BLANK.len()).position(|bytes| bytes == BLANK).unwrap_or(0);
                routes.push(Route { queue, priority, before_stamp: frames[..].into(), blank_at });
            }
        }
        Ok(Self { routes, body, after_stamp, marker })
    }

    /// Roughly the bytes of one publish.
    pub(super) fn wire_len(&self) -> usize {
        self.routes[0].before_stamp.len() + Stamp::LEN + self.after_stamp.len()
    }

    /// `serial` counts the messages of all producers.
    #[inline]
    pub(super) fn write(&self, route: &Route, serial: u64, mut stamp: Stamp, out: &mut BytesMut) {
        let start = out.len();
        out.extend_from_slice(&route.before_stamp);
        if let Some(marker) = &self.marker {
            out[start + route.blank_at..][..BLANK.len()].copy_from_slice(&marker.fill(serial, &mut stamp));
        }
        out.extend_from_slice(&stamp.to_bytes());
        out.extend_from_slice(&self.after_stamp);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use leveret_amqp_codec::Frame;

    use super::*;
    use crate::catalog;
    use crate::workload::Flow;

    const EPOCH_UNIX_NANOS: u64 = 1_800_000_000_000_123_456;

    /// Publishes a message 5 ns after the epoch. Returns its headers and when its stamp says it is due.
    fn publish(workload: &str, serial: u64) -> (TableBuf, u64) {
        let topology = Topology::new(&Flow { headers: 2, ..catalog::flow(workload) }, "test");
        let epoch = SystemTime::UNIX_EPOCH + Duration::from_nanos(EPOCH_UNIX_NANOS);
        let (template, mut out) = (Template::new(&topology, 4096, epoch).unwrap(), BytesMut::new());
        template.write(
            &template.routes[0],
            serial,
            Stamp { lane: 0, sequence: serial, due_nanos: 5 },
            &mut out,
        );

        let mut rest = &out[..];
        let [_method, header, body] = [(); 3].map(|()| {
            let frame = Frame::parse(rest, 4096).unwrap().unwrap();
            rest = &rest[frame.wire_len()..];
            frame.payload
        });
        let properties = Properties::parse(ContentHeader::decode(header).unwrap().properties).unwrap();
        (properties.headers.unwrap().to_buf(), Stamp::from_bytes(*body.first_chunk().unwrap()).due_nanos)
    }

    #[test]
    fn a_stamp_is_due_exactly_when_its_header_says() {
        let cases = [
            ("delayed", "x-deliver-at", EPOCH_UNIX_NANOS as i64),
            ("delayed-pending", "x-deliver-after", -5),
        ];
        for (workload, header, header_at_epoch_nanos) in cases {
            let (headers, due_nanos) = publish(workload, 7);
            let milliseconds = headers.as_table().get(header).unwrap().as_i64().unwrap();
            assert_eq!(milliseconds * 1_000_000 - header_at_epoch_nanos, due_nanos as i64);
            assert!(due_nanos >= 100_000_000);
        }
    }

    #[test]
    fn an_identity_spells_the_serial() {
        let (headers, _) = publish("dedup", (1 << 35) + 63);
        let identity = headers.as_table().get("x-deduplication-header").unwrap().as_str();
        assert_eq!(identity, Some("00000000-0000-4000-8000-00001000001v"));
    }
}
