//! Hold many idle connections open, each with a channel.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use leveret_amqp_client::Connection;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::process::raise_file_limit;
use crate::progress::Phase;
use crate::report::{Measurement, Metric};
use crate::stopwatch::Stopwatch;
use crate::trial::{Trial, connect};

/// Well below the usual listen backlog of 128, past which a connection waits a second to be retried.
const OPENING_AT_ONCE: usize = 32;
const SPARE_FILES: u64 = 32;
const HOLD: Duration = Duration::from_secs(1);

pub(super) async fn run(trial: &Trial<'_>, count: u32) -> Result<Measurement> {
    let limit = raise_file_limit();
    ensure!(
        u64::from(count) + SPARE_FILES <= limit,
        "{count} connections need more than the limit of {limit} open files"
    );

    trial.progress.enter(Phase::Measuring);
    let (release, released) = watch::channel(());
    let (mut opening, mut held) = (JoinSet::new(), JoinSet::new());
    let stopwatch = Stopwatch::start(trial.broker);
    while held.len() < count as usize {
        while opening.len() < OPENING_AT_ONCE.min(count as usize - held.len()) {
            let server = trial.broker.server.clone();
            opening.spawn_local(async move { connect(&server).await });
        }
        let opened = opening.join_next().await.expect("one was just started")?;
        let connection = opened.with_context(|| format!("after {} connections", held.len()))?;
        held.spawn_local(hold(connection, released.clone()));
        trial.progress.add(1);
    }
    let mut measurement = Measurement::default();
    stopwatch.record(Metric::Connections, count.into(), &mut measurement);
    tokio::time::sleep(HOLD).await;
    trial.record_memory(&mut measurement);

    trial.progress.enter(Phase::CleaningUp);
    drop(release);
    while let Some(result) = held.join_next().await {
        result??;
        trial.progress.add(1);
    }
    Ok(measurement)
}

/// Keeps up the heartbeats, and notices if the broker drops the connection to save memory.
async fn hold(mut connection: Connection, mut released: watch::Receiver<()>) -> Result<()> {
    tokio::select! {
        event = connection.next_event() => bail!("an idle connection received {:?}", event?),
        _ = released.changed() => Ok(connection.close().await?),
    }
}
