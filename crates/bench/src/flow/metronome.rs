//! Wakes paced producers on time.
//!
//! Tokio's timers round up to a millisecond, which would turn an even 10,000 messages a second into
//! bursts of ten, and spinning would take a core from the broker. A sleeping thread does neither.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::sync::Notify;

/// Faster rates send several messages on each beat. The longest beat bounds the thread's life after a drop.
const SHORTEST_BEAT: Duration = Duration::from_micros(50);
const LONGEST_BEAT: Duration = Duration::from_millis(10);

/// Stops when dropped.
pub(super) struct Metronome {
    stopped: Arc<AtomicBool>,
}

impl Metronome {
    pub(super) fn start(origin: Instant, rate: u32, listeners: Arc<Notify>) -> io::Result<Self> {
        let beat =
            Duration::from_nanos(1_000_000_000_u64.div_ceil(rate.into())).clamp(SHORTEST_BEAT, LONGEST_BEAT);
        let metronome = Self { stopped: Arc::default() };
        let stopped = Arc::clone(&metronome.stopped);
        thread::Builder::new().name("metronome".into()).spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                // Beats are counted from the origin, so that oversleeping does not add up.
                let into_beat = origin.elapsed().as_nanos() % beat.as_nanos();
                thread::sleep(beat - Duration::from_nanos(into_beat as u64));
                listeners.notify_waiters();
            }
        })?;
        Ok(metronome)
    }
}

impl Drop for Metronome {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}
