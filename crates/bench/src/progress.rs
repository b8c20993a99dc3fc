//! How far a trial has come: written by the workload, shown on a terminal, and watched for stalls.

use std::cell::Cell;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use anyhow::anyhow;

use crate::report::abbreviate;

const REFRESH: Duration = Duration::from_millis(500);
const STALL: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Phase {
    Waiting,
    #[default]
    SettingUp,
    WarmingUp,
    Measuring,
    Filling,
    Draining,
    CleaningUp,
}

impl Phase {
    fn describe(self) -> &'static str {
        match self {
            Self::Waiting => "waiting for the broker",
            Self::SettingUp => "setting up",
            Self::WarmingUp => "warming up",
            Self::Measuring => "measuring",
            Self::Filling => "filling",
            Self::Draining => "draining",
            Self::CleaningUp => "cleaning up",
        }
    }
}

#[derive(Default)]
pub(crate) struct Progress {
    phase: Cell<Phase>,
    /// Messages, queues or connections, whichever the phase is about.
    count: Cell<u64>,
}

impl Progress {
    pub(crate) fn phase(&self) -> Phase {
        self.phase.get()
    }

    pub(crate) fn enter(&self, phase: Phase) {
        self.phase.set(phase);
        self.count.set(0);
    }

    pub(crate) fn add(&self, count: u64) {
        self.count.set(self.count.get() + count);
    }

    /// Keeps a status line up to date, and returns only if nothing happens for a long time.
    pub(crate) async fn watch(&self, label: &str) -> anyhow::Error {
        let line = stderr().is_terminal().then(StatusLine::default);
        let (mut before, mut looked_at, mut changed_at) = (self.state(), Instant::now(), Instant::now());
        loop {
            tokio::time::sleep(REFRESH).await;
            let ((phase, count), now) = (self.state(), Instant::now());
            if (phase, count) != before {
                changed_at = now;
            } else if now - changed_at > STALL {
                return anyhow!("nothing happened for {} s while {}", STALL.as_secs(), phase.describe());
            }
            if let Some(line) = &line {
                let mut text = format!("{label}: {}, {}", phase.describe(), abbreviate(count as f64));
                if phase == before.0 {
                    let rate = count.saturating_sub(before.1) as f64 / (now - looked_at).as_secs_f64();
                    text += &format!(" at {}/s", abbreviate(rate));
                }
                line.show(&text);
            }
            (before, looked_at) = ((phase, count), now);
        }
    }

    fn state(&self) -> (Phase, u64) {
        (self.phase.get(), self.count.get())
    }
}

/// Erased when dropped, so that results start on a clean line.
#[derive(Default)]
struct StatusLine;

impl StatusLine {
    fn show(&self, text: &str) {
        let _ = stderr().write_all(format!("\r{text}\x1b[K").as_bytes());
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.show("");
    }
}
