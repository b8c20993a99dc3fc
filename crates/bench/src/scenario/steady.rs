//! Warm up, count deliveries for a timed window, then drain and check.

use anyhow::Result;

use crate::flow::{Topology, Traffic};
use crate::progress::Phase;
use crate::report::{Measurement, Metric};
use crate::stopwatch::Stopwatch;
use crate::trial::Trial;
use crate::workload::Flow;

pub(super) async fn run(trial: &Trial<'_>, flow: &Flow) -> Result<Measurement> {
    let topology = Topology::new(flow, &trial.prefix);
    let mut control = trial.connect().await?;
    topology.declare(trial, &mut control).await?;
    let mut traffic = Traffic::new(trial, &topology, control.max_payload())?;
    control.close().await?;
    traffic.start_consumers().await?;
    traffic.start_producers(None).await?;

    trial.progress.enter(Phase::WarmingUp);
    traffic.run_for(trial.timing.warmup).await?;

    trial.progress.enter(Phase::Measuring);
    traffic.take_latency_nanos();
    let (stopwatch, delivered_before) = (Stopwatch::start(trial.broker), traffic.delivered());
    traffic.run_for(trial.timing.window).await?;
    let mut measurement = Measurement::default();
    stopwatch.record(Metric::Deliveries, traffic.delivered() - delivered_before, &mut measurement);
    let latency_nanos = traffic.take_latency_nanos();
    for (metric, fraction) in
        [(Metric::P50, 0.5), (Metric::P99, 0.99), (Metric::P999, 0.999), (Metric::Max, 1.0)]
    {
        measurement.set(metric, latency_nanos.quantile(fraction).map(|nanos| nanos as f64 / 1e3));
    }
    trial.record_memory(&mut measurement);

    trial.progress.enter(Phase::Draining);
    traffic.stop_producers();
    traffic.drain().await?;
    measurement.faults = traffic.finish().await?;
    Ok(measurement)
}
