//! Elapsed time, and the CPU time that the broker and we spend in it.

use std::time::{Duration, Instant};

use crate::process::Process;
use crate::report::{Measurement, Metric};
use crate::trial::Broker;

pub(crate) struct Stopwatch {
    started: Instant,
    broker: Option<(Process, Duration)>,
    own_cpu: Option<Duration>,
}

impl Stopwatch {
    pub(crate) fn start(broker: &Broker) -> Self {
        let broker = broker.process.and_then(|process| Some((process, process.cpu_time()?)));
        Self { broker, own_cpu: Process::own().cpu_time(), started: Instant::now() }
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Records the rate of `count` things as `metric`, and what they cost.
    pub(crate) fn record(&self, metric: Metric, count: u64, measurement: &mut Measurement) {
        measurement.set(metric, count as f64 / self.elapsed().as_secs_f64());
        self.record_cpu(count, measurement);
    }

    pub(crate) fn record_cpu(&self, count: u64, measurement: &mut Measurement) {
        let since = |process: Process, before| Some(process.cpu_time()?.checked_sub(before)?.as_secs_f64());
        let broker = self.broker.and_then(|(process, before)| since(process, before));
        let own = self.own_cpu.and_then(|before| since(Process::own(), before));
        measurement.set(Metric::BrokerCpu, broker.map(|seconds| seconds * 1e6 / count as f64));
        measurement.set(Metric::BenchCpu, own.map(|seconds| seconds * 100.0 / self.elapsed().as_secs_f64()));
    }
}
