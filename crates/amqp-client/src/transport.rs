//! The socket, its two buffers and heartbeats. Knows nothing of methods.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use leveret_amqp_codec::encode_heartbeat;
use leveret_net::Stream;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::task::unconstrained;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::Error;

/// Reads start small and double while they come back full, so an idle connection stays cheap.
const FIRST_READ_BYTES: usize = 1 << 10;
const MAX_READ_BYTES: usize = 256 << 10;

/// The timer ticks twice an interval, and the specification gives a silent peer two intervals.
const MAX_SILENT_TICKS: u32 = 4;

pub(crate) struct Transport {
    socket: Stream,
    pub(crate) input: BytesMut,
    pub(crate) output: BytesMut,
    /// TLS may hold back what has left `output`.
    needs_flush: bool,
    read_bytes: usize,
    heartbeat: Option<Interval>,
    wrote_since_tick: bool,
    silent_ticks: u32,
}

impl Transport {
    pub(crate) fn new(socket: Stream) -> Self {
        Self {
            socket,
            input: BytesMut::new(),
            output: BytesMut::new(),
            needs_flush: false,
            read_bytes: FIRST_READ_BYTES,
            heartbeat: None,
            wrote_since_tick: false,
            silent_ticks: 0,
        }
    }

    pub(crate) fn has_output(&self) -> bool {
        !self.output.is_empty() || self.needs_flush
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
            let wrote = if self.has_output() { self.poll_write(cx) } else { Poll::Pending };
            match self.poll_read(cx) {
                // What arrived may be the close that explains a failed write.
                Poll::Ready(read) => Poll::Ready(read),
                Poll::Pending => wrote.map_err(Error::Io),
            }
        })
        .await
    }

    pub(crate) fn write_without_waiting(&mut self) {
        let write = unconstrained(poll_fn(|cx| self.poll_write(cx)));
        // What is not written stays, and the next transfer meets the same error.
        let _ = pin!(write).poll(&mut Context::from_waker(Waker::noop()));
    }

    fn poll_write(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.output.advance(written),
            }
            (self.wrote_since_tick, self.needs_flush) = (true, true);
        }
        ready!(Pin::new(&mut self.socket).poll_flush(cx))?;
        self.needs_flush = false;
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
