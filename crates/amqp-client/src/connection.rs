//! A logged-in connection: calls and their replies, events, and the buffers beneath them.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use leveret_amqp_codec::{FRAME_OVERHEAD, Frame, Method, ReplyCode, encode_content};
use leveret_fields::{Properties, Table, TableBuf};

use crate::event::Assembler;
use crate::login::{FRAME_MAX, log_in};
use crate::transport::Transport;
use crate::{Error, Event, Server, Url};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Connection {
    pub(crate) transport: Transport,
    pub(crate) server_properties: TableBuf,
    pub(crate) max_payload: usize,
    pub(crate) channel_max: u16,
    last_channel: u16,
    assembler: Assembler,
    /// Events that arrived during a call. Only the caller's prefetch limit bounds them.
    set_aside: VecDeque<Event>,
}

impl Connection {
    /// Connects and logs in. For many connections over TLS, a [`Server`] reads the certificates only once.
    pub async fn open(url: &Url) -> Result<Self, Error> {
        Self::open_to(&Server::new(url.clone())?).await
    }

    pub async fn open_to(server: &Server) -> Result<Self, Error> {
        let open = async {
            let mut connection = Self {
                transport: Transport::new(server.connect().await?),
                server_properties: TableBuf::new(),
                max_payload: FRAME_MAX as usize - FRAME_OVERHEAD,
                channel_max: 0,
                last_channel: 0,
                assembler: Assembler::default(),
                set_aside: VecDeque::new(),
            };
            log_in(&mut connection, server.url()).await?;
            Ok(connection)
        };
        tokio::time::timeout(LOGIN_TIMEOUT, open).await.unwrap_or(Err(Error::LoginTimedOut))
    }

    pub fn server_properties(&self) -> Table<'_> {
        self.server_properties.as_table()
    }

    /// The largest frame payload that was agreed.
    pub fn max_payload(&self) -> usize {
        self.max_payload
    }

    /// Opens the next channel, counting from 1. To reuse a number, `call` with `channel.open`.
    pub async fn open_channel(&mut self) -> Result<u16, Error> {
        if self.last_channel == self.channel_max {
            return Err(Error::OutOfChannels(self.channel_max));
        }
        self.last_channel += 1;
        self.expect(self.last_channel, Method::ChannelOpen, Method::ChannelOpenOk).await?;
        Ok(self.last_channel)
    }

    /// Queues a method. It leaves with the next `call`, `flush`, `next_event` or `transfer` that has to wait.
    #[inline]
    pub fn send(&mut self, channel: u16, method: Method<'_>) {
        method.encode(channel, self.output());
    }

    /// Queues a message that is not mandatory.
    pub fn publish(
        &mut self,
        channel: u16,
        exchange: &[u8],
        routing_key: &[u8],
        properties: &Properties<'_>,
        body: &[u8],
    ) {
        self.send(
            channel,
            Method::BasicPublish { exchange, routing_key, mandatory: false, immediate: false },
        );
        self.send_content(channel, properties, body);
    }

    /// Queues the content that must follow a `basic.publish`.
    pub fn send_content(&mut self, channel: u16, properties: &Properties<'_>, body: &[u8]) {
        let mut encoded = Vec::new();
        properties.encode(&mut encoded);
        encode_content(channel, &encoded, body, self.max_payload, self.output());
    }

    /// Writes everything that is queued.
    pub async fn flush(&mut self) -> Result<(), Error> {
        while self.transport.has_output() {
            self.transfer().await.map_err(|error| self.explain(error))?;
        }
        Ok(())
    }

    /// Sends a method and waits for its reply.
    pub async fn call(&mut self, channel: u16, method: Method<'_>) -> Result<Event, Error> {
        self.send(channel, method);
        self.reply(channel).await
    }

    /// Waits for the next reply on `channel`; other events are kept for `next_event`.
    ///
    /// A close of that channel or of the connection is acknowledged and becomes the error.
    pub async fn reply(&mut self, channel: u16) -> Result<Event, Error> {
        let is_reply = |event: &Event| event.channel() == channel && !is_unsolicited(&event.method());
        if let Some(event) = self.set_aside.iter().position(is_reply).and_then(|at| self.set_aside.remove(at))
        {
            return unless_close(event);
        }
        loop {
            let event = self.receive().await?;
            if is_reply(&event) || matches!(event.method(), Method::ConnectionClose { .. }) {
                return unless_close(event);
            }
            self.set_aside.push_back(event);
        }
    }

    /// Waits for a delivery, confirm, return or anything else that no call took. Safe to cancel.
    ///
    /// A close of any channel or of the connection is acknowledged and becomes the error.
    pub async fn next_event(&mut self) -> Result<Event, Error> {
        match self.set_aside.pop_front() {
            Some(event) => unless_close(event),
            None => unless_close(self.receive().await?),
        }
    }

    /// Says goodbye and waits for the broker's answer, which shows that it has read everything before.
    pub async fn close(mut self) -> Result<(), Error> {
        let reply_code = ReplyCode::Success.code();
        let close = Method::ConnectionClose { reply_code, reply_text: b"", class_id: 0, method_id: 0 };
        self.expect(0, close, Method::ConnectionCloseOk).await
    }

    /// Bytes to be written. Only whole frames may be appended.
    #[inline]
    pub fn output(&mut self) -> &mut BytesMut {
        &mut self.transport.output
    }

    /// The unparsed input and the output, for callers that handle frames themselves.
    ///
    /// They must advance the input by whole frames, and will not see events that a call has set aside.
    #[inline]
    pub fn buffers(&mut self) -> (&mut BytesMut, &mut BytesMut) {
        (&mut self.transport.input, &mut self.transport.output)
    }

    /// Writes and reads until bytes have arrived or the last of the output has left. Sends heartbeats
    /// when they are due. Safe to cancel.
    pub async fn transfer(&mut self) -> Result<(), Error> {
        self.transport.transfer().await
    }

    /// Writes as much of the output as the socket takes at once. A failure shows in the next `transfer`.
    pub fn write_without_waiting(&mut self) {
        self.transport.write_without_waiting();
    }

    pub(crate) async fn expect(
        &mut self,
        channel: u16,
        method: Method<'_>,
        reply: Method<'_>,
    ) -> Result<(), Error> {
        let event = self.call(channel, method).await?;
        if event.method() == reply { Ok(()) } else { Err(Error::Unexpected(event.method().name())) }
    }

    async fn receive(&mut self) -> Result<Event, Error> {
        loop {
            if let Some(event) = self.parse_event()? {
                match event.method() {
                    Method::ChannelClose { .. } => self.send(event.channel(), Method::ChannelCloseOk),
                    Method::ConnectionClose { .. } => {
                        self.send(0, Method::ConnectionCloseOk);
                        // Only a courtesy: the broker may be gone already.
                        self.write_without_waiting();
                    }
                    _ => {}
                }
                return Ok(event);
            }
            self.transfer().await?;
        }
    }

    fn parse_event(&mut self) -> Result<Option<Event>, Error> {
        while let Some(frame) = Frame::parse(&self.transport.input, self.max_payload)? {
            let (event, len) = (self.assembler.push(frame)?, frame.wire_len());
            self.transport.input.advance(len);
            if event.is_some() {
                return Ok(event);
            }
        }
        Ok(None)
    }

    /// Prefers the broker's reason, if it is among the unparsed input, to the socket's `error`.
    fn explain(&mut self, error: Error) -> Error {
        while let Ok(Some(event)) = self.parse_event() {
            match Error::from_close(event.channel(), &event.method()) {
                Some(reason @ Error::ConnectionClosed(_)) => return reason,
                _ => self.set_aside.push_back(event),
            }
        }
        error
    }
}

fn unless_close(event: Event) -> Result<Event, Error> {
    Error::from_close(event.channel(), &event.method()).map_or(Ok(event), Err)
}

fn is_unsolicited(method: &Method<'_>) -> bool {
    matches!(
        method,
        Method::BasicDeliver { .. }
            | Method::BasicReturn { .. }
            | Method::BasicAck { .. }
            | Method::BasicNack { .. }
            | Method::BasicCancel { .. }
            | Method::ChannelFlow { .. }
            | Method::ConnectionBlocked { .. }
            | Method::ConnectionUnblocked
    )
}
