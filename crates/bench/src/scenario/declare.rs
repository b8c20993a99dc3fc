//! Declare many durable queues, waiting for each.

use anyhow::Result;
use leveret_fields::Table;

use crate::progress::Phase;
use crate::report::{Measurement, Metric};
use crate::stopwatch::Stopwatch;
use crate::trial::Trial;

pub(super) async fn run(trial: &Trial<'_>, queues: u32) -> Result<Measurement> {
    let mut connection = trial.connect().await?;
    trial.progress.enter(Phase::Measuring);
    let stopwatch = Stopwatch::start(trial.broker);
    for queue in 0..queues {
        trial
            .declare_queue(&mut connection, &format!("{}.{queue}", trial.prefix), true, Table::EMPTY)
            .await?;
    }
    let mut measurement = Measurement::default();
    stopwatch.record(Metric::Declares, queues.into(), &mut measurement);
    trial.record_memory(&mut measurement);
    connection.close().await?;
    Ok(measurement)
}
