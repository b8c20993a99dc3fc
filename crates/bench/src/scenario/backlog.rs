//! Fill a queue with nobody consuming, then drain it. The halves can run apart, with a restart between.

use std::time::{Duration, Instant};

use anyhow::Result;
use leveret_amqp_client::{Connection, Error};

use crate::flow::{Topology, Traffic};
use crate::progress::Phase;
use crate::report::{Measurement, Metric};
use crate::stopwatch::Stopwatch;
use crate::trial::Trial;
use crate::workload::{BacklogPart, Flow};

/// A fixed name, by which the second half finds what the first left.
const LASTING_PREFIX: &str = "bench.backlog";
const HOLD: Duration = Duration::from_secs(1);
const RECONNECT_INTERVAL: Duration = Duration::from_millis(2);

pub(super) async fn run(
    trial: &Trial<'_>,
    flow: &Flow,
    messages: u64,
    part: BacklogPart,
) -> Result<Measurement> {
    let began = Instant::now();
    let lasting = matches!(part, BacklogPart::Fill | BacklogPart::Drain);
    let topology = Topology::new(flow, if lasting { LASTING_PREFIX } else { &trial.prefix });
    let mut control =
        if part == BacklogPart::Drain { await_broker(trial).await? } else { trial.connect().await? };
    if part == BacklogPart::Fill {
        // An earlier fill that was never drained would look like duplicates.
        for queue in topology.queues() {
            queue.delete(&mut control).await?;
        }
    }
    if part != BacklogPart::Drain {
        topology.declare(trial, &mut control).await?;
    }
    let mut traffic = Traffic::new(trial, &topology, control.max_payload())?;
    control.close().await?;

    let mut measurement = Measurement::default();
    let stopwatch = Stopwatch::start(trial.broker);
    let rate = |count: u64, start: Instant, end: Instant| count as f64 / (end - start).as_secs_f64();
    if part == BacklogPart::Drain {
        traffic.expect_backlog(messages);
    } else {
        let start = traffic.start_producers(Some(messages)).await?;
        trial.progress.enter(Phase::Filling);
        measurement.set(Metric::Fill, rate(messages, start, traffic.await_producers().await?));
    }
    let draining = matches!(part, BacklogPart::Both | BacklogPart::Drain);
    if draining {
        trial.progress.enter(Phase::Draining);
        let start = traffic.start_consumers().await?;
        let end = traffic.drain().await?;
        measurement.set(Metric::Drain, rate(traffic.delivered(), start, end));
    }
    stopwatch.record_cpu(messages, &mut measurement);
    if part == BacklogPart::Hold {
        trial.progress.enter(Phase::Measuring);
        traffic.start_consumers().await?;
        traffic.run_for(HOLD).await?;
    }
    trial.record_memory(&mut measurement);
    if part == BacklogPart::Drain {
        let waited = traffic.first_delivery_at().map(|first| (first - began).as_secs_f64() * 1e6);
        measurement.set(Metric::FirstDelivery, waited);
        topology.queues().for_each(|queue| trial.own(queue));
    }

    measurement.faults = traffic.finish().await?;
    if !draining {
        // Undelivered on purpose.
        measurement.faults.lost = 0;
    }
    if part == BacklogPart::Fill {
        trial.disown_all();
    }
    Ok(measurement)
}

/// Retries while nothing listens. The trial's watch for stalls bounds the wait.
async fn await_broker(trial: &Trial<'_>) -> Result<Connection, Error> {
    trial.progress.enter(Phase::Waiting);
    loop {
        match trial.connect().await {
            Err(Error::Connect { cause, .. }) if cause.kind() == std::io::ErrorKind::ConnectionRefused => {
                tokio::time::sleep(RECONNECT_INTERVAL).await;
            }
            result => return result,
        }
    }
}
