//! The socket, its two buffers and heartbeats. Knows nothing of methods.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use leveret_amqp_codec::encode_heartbeat;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::{Error, Url};

/// Reads start small and double while they come back full, so an idle connection stays cheap.
const FIRST_READ_BYTES: usize = 1 << 10;
const MAX_READ_BYTES: usize = 256 << 10;

/// The timer ticks twice an interval, and the specification gives a silent peer two intervals.
const MAX_SILENT_TICKS: u32 = 4;

pub(crate) struct Transport {
    socket: TcpStream,
    pub(crate) input: BytesMut,
    pub(crate) output: BytesMut,
    read_bytes: usize,
    heartbeat: Option<Interval>,
    wrote_since_tick: bool,
    silent_ticks: u32,
}

impl Transport {
    pub(crate) async fn connect(url: &Url) -> Result<Self, Error> {
        let socket = TcpStream::connect((url.host.as_str(), url.port))
            .await
            .map_err(|cause| Error::Connect { address: url.address(), cause })?;
        socket.set_nodelay(true).map_err(Error::Io)?;
        Ok(Self {
            socket,
            input: BytesMut::new(),
            output: BytesMut::new(),
            read_bytes: FIRST_READ_BYTES,
            heartbeat: None,
            wrote_since_tick: false,
            silent_ticks: 0,
        })
    }

    pub(crate) fn start_heartbeats(&mut self, interval: Duration) {
        let mut timer = interval_at(Instant::now() + interval / 2, interval / 2);
        // Time during which nobody polled us says nothing about the broker.
        timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.heartbeat = Some(timer);
    }

    /// Returns once bytes have arrived or the last of the output has left.
    pub(crate) async fn transfer(&mut self) -> Result<(), Error> {
        poll_fn(|cx| {
            self.poll_heartbeat(cx)?;
            // Always both: a broker may stop reading until we take what it has written.
            let wrote = if self.output.is_empty() { Poll::Pending } else { self.poll_write(cx) };
            match self.poll_read(cx) {
                // What arrived may be the close that explains a failed write.
                Poll::Ready(read) => Poll::Ready(read),
                Poll::Pending => wrote.map_err(Error::Io),
            }
        })
        .await
    }

    pub(crate) fn write_without_waiting(&mut self) {
        if !self.output.is_empty()
            && let Ok(written) = self.socket.try_write(&self.output)
        {
            self.wrote_since_tick = true;
            self.output.advance(written);
        }
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.output.advance(written),
            }
            self.wrote_since_tick = true;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.input.reserve(self.read_bytes);
        let read = ready!(pin!(self.socket.read_buf(&mut self.input)).poll(cx)).map_err(Error::Io)?;
        if read == 0 {
            return Poll::Ready(Err(Error::HungUp));
        }
        if read >= self.read_bytes {
            self.read_bytes = MAX_READ_BYTES.min(self.read_bytes * 2);
        }
        self.silent_ticks = 0;
        Poll::Ready(Ok(()))
    }

    fn poll_heartbeat(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        let Some(timer) = &mut self.heartbeat else { return Ok(()) };
        while timer.poll_tick(cx).is_ready() {
            self.silent_ticks += 1;
            if self.silent_ticks > MAX_SILENT_TICKS {
                return Err(Error::HeartbeatMissed);
            }
            if !std::mem::take(&mut self.wrote_since_tick) && self.output.is_empty() {
                encode_heartbeat(&mut self.output);
            }
        }
        Ok(())
    }
}
