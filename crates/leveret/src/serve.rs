//! `leveret serve`: opens the data directory and the listeners, runs the workers, and stops on a signal.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use leveret_broker::{Broker, Options, Workers};
use leveret_config::{Config, Flags, Loaded};
use leveret_log::LogError;
use leveret_log::disk::{Dir, OsDisk};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::listeners::Listeners;
use crate::logging::{self, LogFile};
use crate::{health, http_listener, machine};

/// Everything that was confirmed is on disk already, so a stop that takes longer may be cut short.
const STOP_TIME: Duration = Duration::from_secs(20);

pub(crate) fn run(flags: &Flags) -> anyhow::Result<()> {
    let Loaded { config, warnings, .. } = leveret_config::load(flags, std::env::vars_os())?;
    let log_file = logging::start(&config.log)?;
    for warning in warnings {
        tracing::warn!("{warning}");
    }

    let dir =
        Dir::create(Arc::new(OsDisk), std::path::absolute(&config.data_dir).context("invalid data_dir")?)?;
    let _lock = machine::lock(dir.path())?;
    let runtime = runtime()?;
    let result = runtime.block_on(serve(config, dir, log_file));
    runtime.shutdown_background();
    result
}

/// One core is left to the threads that write and sync.
fn runtime() -> std::io::Result<Runtime> {
    match std::thread::available_parallelism().map_or(1, usize::from) {
        // This scheduler runs tasks strictly in turn, so a consumer's task serves many publishers with one write.
        ..=2 => Builder::new_current_thread().enable_all().build(),
        cores => {
            Builder::new_multi_thread().worker_threads(cores - 1).thread_name("network").enable_all().build()
        }
    }
}

/// Starts the workers. Each reports how it ended; only the keeper ever ends well.
fn start(
    Workers { writers, keeper, consensus }: Workers,
) -> anyhow::Result<mpsc::UnboundedReceiver<anyhow::Result<()>>> {
    let (ended, endings) = mpsc::unbounded_channel();
    let spawn = |name: &str, work: Box<dyn FnOnce() -> Result<(), LogError> + Send>| {
        let ended = ended.clone();
        std::thread::Builder::new()
            .name(name.to_owned())
            .spawn(move || ended.send(work().map_err(Into::into)))
    };
    for writer in writers {
        spawn("journal", Box::new(|| writer.run()))?;
    }
    spawn("keeper", Box::new(|| keeper.run()))?;
    tokio::spawn(async move { ended.send(consensus.run().await.map_err(Into::into)) });
    Ok(endings)
}

fn broker_options(config: &Config) -> anyhow::Result<Options> {
    let limits = &config.limits;
    let total_memory_bytes = limits.total_memory_bytes.map_or_else(machine::total_memory_bytes, Ok)?;
    Ok(Options {
        disk_free_bytes: limits.disk_free.map(|amount| amount.bytes(total_memory_bytes)),
        is_memory_short: Box::new(machine::memory_check(limits.memory.bytes(total_memory_bytes))?),
        ..Options::default()
    })
}

/// Dropping the result closes the listeners, and leaves their connections open.
fn accept(listeners: Listeners, broker: &Broker, config: &Config) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    for listener in listeners.amqp {
        tasks.spawn(leveret_amqp::serve(listener, broker.clone(), config.amqp.settings.clone()));
    }
    let router = health::router(broker.clone());
    for listener in listeners.management.into_iter().chain(listeners.prometheus) {
        tasks.spawn(http_listener::serve(listener, router.clone()));
    }
    tasks
}

async fn serve(config: Config, dir: Dir, log_file: Option<Arc<LogFile>>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // From here on SIGHUP does not end the process, whether or not there is anything to reload.
    let hangup = signal(SignalKind::hangup())?;
    if let Some(log_file) = log_file {
        tokio::spawn(log_file.reopen_on(hangup));
    }
    let max_connections = machine::max_connections();
    let (broker, workers) = Broker::open(dir.clone(), broker_options(&config)?, machine::now)?;
    let listeners = Listeners::open(&config, max_connections).await?;
    let mut endings = start(workers)?;
    tokio::spawn(broker.clone().run_timers());

    let (version, data) = (env!("CARGO_PKG_VERSION"), dir.path().display());
    // A closed standard output is no reason not to serve.
    let _ = writeln!(std::io::stdout(), "Leveret {version}\n{}  Data  {data}", listeners.banner());
    let accepting = accept(listeners, &broker, &config);

    tokio::select! {
        Some(ending) = endings.recv() => return ending.context("stopping, since nothing more can be made safe"),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    drop(accepting);
    broker.stop();
    match tokio::time::timeout(STOP_TIME, endings.recv()).await {
        Ok(ending) => ending.unwrap_or(Ok(())),
        Err(_) => anyhow::bail!(
            "clients or the disk did not finish within {STOP_TIME:?}; nothing confirmed is lost"
        ),
    }
}
