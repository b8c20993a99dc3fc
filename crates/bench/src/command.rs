//! The forms of the command: run, list, compare, and the API's.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use leveret_amqp_client::{Connection, Server, Url};

use crate::args::{Args, Command, Compare, Options};
use crate::catalog;
use crate::process::{Process, raise_file_limit};
use crate::report::{Comparison, Contest, Outcome};
use crate::trial::{Broker, Trial};
use crate::workload::{BacklogPart, Kind, Workload};

/// Runs the command on a runtime of its own.
///
/// Fails if a workload broke off, or a message was lost, duplicated or reordered. A workload that a
/// broker refuses or lacks and a missed target are results, not failures.
pub fn run(args: Args) -> Result<()> {
    raise_file_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let failures = tokio::task::LocalSet::new().block_on(&runtime, async {
        match args.command {
            None => measure(&args.options).await,
            Some(Command::Compare(compare_args)) => compare(&compare_args).await,
            Some(Command::Api(api_args)) => crate::api::run(&api_args).map(|()| 0),
            Some(Command::List) => list().map(|()| 0),
        }
    })?;
    ensure!(failures == 0, "{failures} of the runs failed");
    Ok(())
}

fn list() -> Result<()> {
    for Workload { name, summary, .. } in catalog::all() {
        writeln!(stdout(), "{name:<16} {summary}")?;
    }
    Ok(writeln!(stdout(), "\n{}", catalog::LEGEND)?)
}

/// Returns the number of failures, as does `compare`.
async fn measure(options: &Options) -> Result<usize> {
    let (workloads, timing) = (options.workloads()?, options.timing()?);
    let broker = broker(&options.url, options.pid, options)?;
    // Draining alone waits for a broker that is still starting, and times that.
    if !matches!(workloads[0].kind, Kind::Backlog { part: BacklogPart::Drain, .. }) {
        introduce(&broker).await?;
    }

    let mut failures = 0;
    for workload in &workloads {
        let outcome = Trial::run(workload, &broker, timing, workload.name).await?;
        failures += usize::from(outcome.is_failure());
        if options.json {
            writeln!(stdout(), "{}", outcome.to_json(workload.name)?)?;
        } else {
            writeln!(stdout(), "{:<16} {outcome}", workload.name)?;
        }
    }
    Ok(failures)
}

async fn compare(args: &Compare) -> Result<usize> {
    let options = &args.options;
    let (workloads, timing) = (catalog::with_yardsticks(&options.workloads()?)?, options.timing()?);
    let brokers =
        [broker(&options.url, options.pid, options)?, broker(&args.against, args.against_pid, options)?];
    let idle_memory = brokers.each_ref().map(Broker::memory);
    let mut names = [introduce(&brokers[0]).await?, introduce(&brokers[1]).await?];
    if names[0] == names[1] {
        names = [0, 1].map(|side| format!("{} at {}", names[side], brokers[side].server.url().address()));
    }

    let mut comparison = Comparison::new(names.clone(), idle_memory);
    let mut failures = 0;
    for workload in workloads {
        let rounds = if workload.kind.runs_once() { 1 } else { args.rounds };
        let mut outcomes: [Vec<Outcome>; 2] = Default::default();
        for round in 1..=rounds {
            // Taking turns to go first cancels drift, and any work that one leaves for the other's time.
            for side in if round % 2 == 1 { [0, 1] } else { [1, 0] } {
                if outcomes[side].iter().any(|outcome| outcome.measurement().is_none()) {
                    continue;
                }
                let label = format!("{} {round}/{rounds} {}", workload.name, names[side]);
                let outcome = Trial::run(&workload, &brokers[side], timing, &label).await?;
                eprintln!("{label}: {outcome}");
                failures += usize::from(outcome.is_failure());
                outcomes[side].push(outcome);
            }
        }
        comparison.push(Contest { workload, outcomes });
    }
    write!(stdout(), "{}", if options.json { comparison.to_json()? } else { comparison.to_markdown() })?;
    Ok(failures)
}

fn broker(url: &Url, pid: Option<u32>, options: &Options) -> Result<Broker> {
    Ok(Broker {
        server: Server::new(options.tls.apply(url.clone()))?,
        process: pid.map(Process::find).transpose()?,
    })
}

/// Logs in once, so that a wrong URL is one error and not one for each workload. Returns the product's name.
async fn introduce(broker: &Broker) -> Result<String> {
    let connection = Connection::open_to(&broker.server).await?;
    let property = |key| connection.server_properties().get(key)?.as_str();
    let name = format!("{} {}", property("product").unwrap_or("broker"), property("version").unwrap_or(""));
    // Leveret gives RabbitMQ's name as its product, for the sake of clients that go by it.
    let name = property("platform")
        .filter(|platform| platform.starts_with("Leveret"))
        .unwrap_or(name.trim())
        .to_owned();
    let memory = broker.memory().map(|idle| format!(", {idle:.1} MiB when idle")).unwrap_or_default();
    eprintln!("{name} at {}{memory}", broker.server.url());
    connection.close().await?;
    Ok(name)
}
