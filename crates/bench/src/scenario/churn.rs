//! Short-lived clients, one after another: connect, declare and bind a temporary queue, close.

use std::time::Duration;

use anyhow::{Result, bail};
use leveret_amqp_codec::Method;
use leveret_fields::Table;

use crate::progress::Phase;
use crate::report::{Measurement, Metric};
use crate::stopwatch::Stopwatch;
use crate::trial::{CHANNEL, Trial};

/// A closed connection holds its port for up to a minute. With these limits three rounds fit in the
/// 16,000 ephemeral ports of macOS, and easily in Linux's 28,000.
const MAX_WARMUP_CLIENTS: u64 = 200;
const MAX_CLIENTS: u64 = 5_000;

pub(super) async fn run(trial: &Trial<'_>) -> Result<Measurement> {
    visit(trial).await?;
    trial.progress.enter(Phase::WarmingUp);
    repeat(trial, MAX_WARMUP_CLIENTS, trial.timing.warmup).await?;

    trial.progress.enter(Phase::Measuring);
    let (clients, stopwatch) = repeat(trial, MAX_CLIENTS, trial.timing.window).await?;
    let mut measurement = Measurement::default();
    stopwatch.record(Metric::Connections, clients, &mut measurement);
    trial.record_memory(&mut measurement);
    Ok(measurement)
}

async fn repeat(trial: &Trial<'_>, max_clients: u64, duration: Duration) -> Result<(u64, Stopwatch)> {
    let (mut clients, stopwatch) = (0, Stopwatch::start(trial.broker));
    while clients < max_clients && stopwatch.elapsed() < duration {
        visit(trial).await?;
        clients += 1;
        trial.progress.add(1);
    }
    Ok((clients, stopwatch))
}

async fn visit(trial: &Trial<'_>) -> Result<()> {
    let mut connection = trial.connect().await?;
    let arguments = Table::EMPTY;
    let declare = Method::QueueDeclare {
        queue: b"",
        passive: false,
        durable: false,
        exclusive: true,
        auto_delete: true,
        no_wait: false,
        arguments,
    };
    let reply = connection.call(CHANNEL, declare).await?;
    let Method::QueueDeclareOk { queue, .. } = reply.method() else {
        bail!("the broker answered queue.declare with {}", reply.method().name());
    };
    let bind =
        Method::QueueBind { queue, exchange: b"amq.direct", routing_key: queue, no_wait: false, arguments };
    connection.call(CHANNEL, bind).await?;
    Ok(connection.close().await?)
}
