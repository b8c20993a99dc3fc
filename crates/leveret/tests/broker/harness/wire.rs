//! A raw socket, for what a client library would not send, or would not leave unread.

use bytes::{Buf, BytesMut};
use leveret_amqp_client::{Close, Error};
use leveret_amqp_codec::{Frame, FrameKind, PROTOCOL_HEADER};
use leveret_fields::Table;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Broker, Method, in_time};

pub(crate) fn frame(kind: FrameKind, channel: u16, payload: &[u8]) -> Vec<u8> {
    let mut out = BytesMut::new();
    Frame { kind, channel, payload }.encode(&mut out);
    out.into()
}

pub(crate) struct Wire {
    pub(crate) socket: TcpStream,
    input: BytesMut,
}

impl Wire {
    pub(crate) async fn connect(broker: &Broker) -> Self {
        let socket = TcpStream::connect(broker.amqp_address()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        Self { socket, input: BytesMut::new() }
    }

    pub(crate) fn encode(channel: u16, method: Method<'_>) -> Vec<u8> {
        let mut out = BytesMut::new();
        method.encode(channel, &mut out);
        out.into()
    }

    /// All that a client says up to the opening of channel 1.
    pub(crate) fn handshake(channel_max: u16, frame_max: u32, heartbeat: u16) -> Vec<Vec<u8>> {
        let start_ok = Method::ConnectionStartOk {
            client_properties: Table::EMPTY,
            mechanism: b"PLAIN",
            response: b"\0guest\0guest",
            locale: b"en_US",
        };
        vec![
            PROTOCOL_HEADER.to_vec(),
            Self::encode(0, start_ok),
            Self::encode(0, Method::ConnectionTuneOk { channel_max, frame_max, heartbeat }),
            Self::encode(0, Method::ConnectionOpen { virtual_host: b"/" }),
            Self::encode(1, Method::ChannelOpen),
        ]
    }

    /// Logged in, with channel 1 open.
    pub(crate) async fn open(broker: &Broker, channel_max: u16, frame_max: u32, heartbeat: u16) -> Self {
        let mut wire = Self::connect(broker).await;
        wire.write(&Self::handshake(channel_max, frame_max, heartbeat).concat()).await;
        wire.find(|_, method| (method == Method::ChannelOpenOk).then_some(())).await;
        wire
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) {
        in_time(self.socket.write_all(bytes)).await.unwrap();
    }

    /// Reads up to the first method that `pick` takes.
    pub(crate) async fn find<T>(&mut self, pick: impl Fn(u16, Method<'_>) -> Option<T>) -> T {
        loop {
            let Some(frame) = Frame::parse(&self.input, usize::MAX).unwrap() else {
                self.input.reserve(1 << 16);
                assert_ne!(in_time(self.socket.read_buf(&mut self.input)).await.unwrap(), 0, "it hung up");
                continue;
            };
            let method = (frame.kind == FrameKind::Method).then(|| Method::decode(frame.payload).unwrap());
            let picked = method.and_then(|method| pick(frame.channel, method));
            self.input.advance(frame.wire_len());
            if let Some(picked) = picked {
                return picked;
            }
        }
    }

    /// The channel that the broker closes next, zero being the connection, and why.
    pub(crate) async fn closed(&mut self) -> (u16, Close) {
        self.find(|channel, method| Some((channel, Error::from_close(channel, &method)?.close()?.clone())))
            .await
    }

    /// What arrives until the broker hangs up, which it may do with a reset.
    pub(crate) async fn rest(mut self) -> Vec<u8> {
        let mut rest = self.input.to_vec();
        let _ = in_time(self.socket.read_to_end(&mut rest)).await;
        rest
    }
}
