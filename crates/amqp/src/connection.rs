//! Drives an engine with a socket and a timer. One round is one read, one exchange with the shard and one write.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use leveret_amqp_codec::ReplyCode;
use leveret_broker::Broker;
use leveret_net::Stream;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, Sleep};

use crate::engine::{Engine, Phase};
use crate::fault::Fault;
use crate::handshake::Opened;

/// Reads start small, and grow while they come back full.
const MIN_READ_BYTES: usize = 512;
const MAX_READ_BYTES: usize = 192 << 10;
/// A read may hold many messages. Consumers get their turn in between, so that they keep ahead of a publisher.
const EFFORT_PER_TURN: usize = 2048;
/// How often a connection that is busy, blocked or closing looks at the clock.
const BUSY_TICK: Duration = Duration::from_millis(250);
const IDLE_TICK: Duration = Duration::from_secs(3600);
/// How often a connection that is not read is written to, since only a failed write can show that its client is
/// gone. A client that wants no heartbeats must ignore them.
const PROBE_PERIOD: Duration = Duration::from_secs(1);
/// How long a closing connection waits for a client that neither answers nor reads.
const CLOSE_TIME: Duration = Duration::from_secs(10);
const CLOSE_TIME_AT_SHUTDOWN: Duration = Duration::from_secs(1);

/// When bytes last went one way. Traffic only sets a flag, and the timer turns that into a time.
struct Activity {
    since_tick: bool,
    last: Instant,
}

impl Activity {
    fn tick(&mut self, now: Instant) -> bool {
        let active = std::mem::take(&mut self.since_tick);
        self.last = if active { now } else { self.last };
        active
    }
}

pub(crate) struct Connection {
    stream: Stream,
    broker: Broker,
    engine: Engine,
    input: BytesMut,
    read_bytes: usize,
    heard: Activity,
    spoke: Activity,
    /// Whether its buffers are given back and its timer is slow.
    idle: bool,
    closing_since: Option<Instant>,
    input_ended: bool,
    output_ended: bool,
}

impl Connection {
    pub(crate) fn new(stream: Stream, peer: SocketAddr, broker: Broker, opened: Opened) -> Self {
        let (engine, input) = (Engine::new(opened.session, opened.terms, peer), opened.input);
        let [heard, spoke] = [(); 2].map(|()| Activity { since_tick: false, last: Instant::now() });
        Self {
            stream,
            broker,
            engine,
            input,
            read_bytes: MIN_READ_BYTES,
            heard,
            spoke,
            idle: false,
            closing_since: None,
            input_ended: false,
            output_ended: false,
        }
    }

    pub(crate) async fn run(mut self: Box<Self>) {
        let mut timer = pin!(tokio::time::sleep(BUSY_TICK));
        if let Err(error) = poll_fn(|cx| self.poll(cx, timer.as_mut())).await {
            tracing::info!(peer = %self.engine.peer, %error, "lost a connection");
            self.finish_input();
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>, mut timer: Pin<&mut Sleep>) -> Poll<io::Result<()>> {
        if timer.is_elapsed() {
            let Some(next) = self.tick()? else { return Poll::Ready(Ok(())) };
            timer.as_mut().reset(next);
        }
        let (was_backed_up, was_reading) = (self.engine.is_backed_up(), self.wants_input());
        let has_leftovers = self.has_leftovers();
        let mut more_input = was_reading && (has_leftovers || self.read(cx)?);
        let dismissal =
            self.engine.session.dismissal().map(|reason| Fault::new(ReplyCode::ConnectionForced, reason));
        if self.input_ended || dismissal.is_some() {
            self.process(usize::MAX);
            self.engine.session.effort = 0;
        } else if was_reading || !has_leftovers {
            self.process(EFFORT_PER_TURN);
            more_input |= self.has_leftovers();
        }
        if self.engine.phase == Phase::Open && (self.input_ended || dismissal.is_some()) {
            self.engine.take_leave();
            if self.input_ended && self.engine.phase == Phase::Open {
                return Poll::Ready(Err(io::Error::new(
                    io::ErrorKind::UnexpectedEof,
                    "the client left without closing",
                )));
            }
            dismissal.inspect(|fault| self.engine.close(fault));
        }
        self.engine.exchange();
        let was_backed_up = was_backed_up || self.engine.is_backed_up();
        let is_flushed = self.write(cx)?;
        if self.engine.phase != Phase::Open && is_flushed && self.engine.output.len() == 0 {
            if self.input_ended {
                return Poll::Ready(Ok(()));
            }
            // The client closes first, so that nothing that it has yet to read is lost to a reset.
            if self.engine.phase == Phase::Closed && !self.output_ended {
                self.output_ended = Pin::new(&mut self.stream).poll_shutdown(cx).is_ready();
            }
        }
        self.set_timer(timer.as_mut());
        let resumes = (!was_reading || was_backed_up) && self.wants_input();
        let more_output = self.engine.session.is_out_of_credit() && self.engine.has_room();
        if timer.poll(cx).is_ready() || more_input || more_output || resumes {
            // Unlike a plain wake-up, this lets the runtime look at the other sockets first.
            let _ = pin!(tokio::task::yield_now()).poll(cx);
        }
        Poll::Pending
    }

    fn wants_input(&self) -> bool {
        !self.input_ended && !self.engine.is_held_up() && !self.engine.is_backed_up()
    }

    fn has_leftovers(&self) -> bool {
        self.engine.session.effort >= EFFORT_PER_TURN
    }

    fn process(&mut self, max_effort: usize) {
        let used = self.engine.process(&self.input, max_effort);
        if used == self.input.len() { self.input.clear() } else { self.input.advance(used) }
    }

    /// Reads until the socket is drained or the turn is used up, and says whether there may be more. The buffer
    /// may have room for more than that, and a publisher that filled it would outrun its consumers.
    fn read(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        let mut room = self.read_bytes;
        while self.stream.poll_read_ready(cx)?.is_ready() {
            self.input.reserve(room);
            match pin!(self.stream.read_buf(&mut (&mut self.input).limit(room))).poll(cx)? {
                Poll::Pending => break,
                Poll::Ready(0) => {
                    self.input_ended = true;
                    break;
                }
                Poll::Ready(bytes) => {
                    self.engine.session.presence().received_bytes.add(bytes as u64);
                    self.heard.since_tick = true;
                    room -= bytes;
                }
            }
            if room == 0 {
                self.read_bytes = (self.read_bytes * 4).min(MAX_READ_BYTES);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// After a failed write, the socket may still hold publishes and acknowledgements.
    fn finish_input(&mut self) {
        const MAX_READS: usize = 64;
        for _ in 0..MAX_READS {
            self.input.reserve(MAX_READ_BYTES);
            if self.input_ended || !self.stream.try_read_buf(&mut self.input).is_ok_and(|bytes| bytes > 0) {
                break;
            }
            self.process(usize::MAX);
        }
        self.engine.take_leave();
    }

    /// Says whether the stream has passed on all that it was given.
    fn write(&mut self, cx: &mut Context<'_>) -> io::Result<bool> {
        while self.engine.output.len() > 0 {
            let mut slices = [IoSlice::new(&[]); 128];
            let written = match self.engine.output.sendable(&mut slices) {
                0 => break,
                1 => Pin::new(&mut self.stream).poll_write(cx, &slices[0])?,
                count => Pin::new(&mut self.stream).poll_write_vectored(cx, &slices[..count])?,
            };
            let Poll::Ready(written) = written else { return Ok(false) };
            self.engine.output.advance(written);
            self.engine.session.presence().sent_bytes.add(written as u64);
            self.spoke.since_tick = true;
        }
        Ok(Pin::new(&mut self.stream).poll_flush(cx)?.is_ready())
    }

    fn set_timer(&mut self, timer: Pin<&mut Sleep>) {
        let wakes_up =
            self.idle && (self.heard.since_tick || self.spoke.since_tick || self.engine.phase != Phase::Open);
        self.idle &= !wakes_up;
        let timeout = self.engine.session.millis_to_timeout().map(Duration::from_millis);
        if let Some(wait) = timeout.into_iter().chain(wakes_up.then_some(BUSY_TICK)).min() {
            let deadline = Instant::now() + wait.min(IDLE_TICK);
            if deadline < timer.deadline() {
                timer.reset(deadline);
            }
        }
    }

    /// Returns the time of the next tick, or `None` if the connection is over.
    fn tick(&mut self) -> io::Result<Option<Instant>> {
        let now = Instant::now();
        // Heartbeats that we do not read cannot count against the client.
        self.heard.since_tick |=
            self.engine.is_held_up() || (self.engine.is_backed_up() && self.spoke.since_tick);
        let active = self.heard.tick(now) | self.spoke.tick(now);
        if self.engine.phase != Phase::Open {
            let patience = if self.broker.is_stopping() { CLOSE_TIME_AT_SHUTDOWN } else { CLOSE_TIME };
            let closing_since = *self.closing_since.get_or_insert(now);
            return Ok((now < closing_since.max(self.spoke.last) + patience).then_some(now + BUSY_TICK));
        }
        self.engine.retry_blocked();
        if self.engine.is_stash_full() && now >= self.spoke.last + PROBE_PERIOD {
            self.engine.output.send_heartbeat();
        }
        self.idle = !active && !self.engine.is_blocked();
        if self.idle {
            self.engine.trim();
            (self.input, self.read_bytes) = (self.input[..].into(), MIN_READ_BYTES);
        }
        let mut next = now + if self.idle { IDLE_TICK } else { BUSY_TICK };
        if let Some(interval) = self.engine.terms.heartbeat {
            if now >= self.heard.last + 2 * interval {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    format!("missed heartbeats, at an interval of {interval:?}"),
                ));
            }
            if now >= self.spoke.last + interval / 2 {
                self.engine.output.send_heartbeat();
                self.spoke.last = now;
            }
            next = next.min(self.spoke.last + interval / 2).min(self.heard.last + 2 * interval);
        }
        Ok(Some(next))
    }
}
