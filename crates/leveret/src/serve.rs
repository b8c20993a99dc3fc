//! `leveret serve`: opens the data directory and the listeners, runs the workers, and stops on a signal.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use leveret_broker::{Broker, Options, Workers};
use leveret_log::LogError;
use leveret_log::disk::{Dir, OsDisk};
use leveret_net::{Address, ConnectionLimit, Listener, TcpOptions};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::{health, http_listener, machine};

/// Everything that was confirmed is on disk already, so a stop that takes longer may be cut short.
const STOP_TIME: Duration = Duration::from_secs(20);
/// These come out of the descriptors that AMQP clients may not take.
const MAX_HTTP_CONNECTIONS: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where queues and messages are kept. It is created if it is missing
    #[arg(long, value_name = "DIR", default_value = "leveret-data")]
    data_dir: PathBuf,
    /// Where to listen for AMQP 0-9-1. Port 0 takes any free port
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:5672")]
    amqp: Address,
    /// Where to listen for HTTP
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:15672")]
    http: Address,
    /// Block publishers while the process uses more memory than this, such as 2GiB [default: 60% of the machine's or
    /// the container's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<u64>,
    /// Block the publishers that use the disk while it has less free than this [default: 128MiB, or an eighth of a
    /// smaller disk]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    disk_free_limit: Option<u64>,
}

fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::parse_size(text)
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let levels = Targets::new().with_target("leveret", LevelFilter::INFO).with_default(LevelFilter::ERROR);
    let log = tracing_subscriber::fmt::layer()
        .with_target(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(log.with_filter(levels)).init();

    let dir =
        Dir::create(Arc::new(OsDisk), std::path::absolute(&args.data_dir).context("invalid --data-dir")?)?;
    let _lock = machine::lock(dir.path())?;
    let runtime = runtime()?;
    let result = runtime.block_on(serve(args, dir));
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

async fn listen(address: &Address, what: &str, max_connections: usize) -> anyhow::Result<Listener> {
    let options = TcpOptions::default();
    let bind = Listener::bind(address, &options, None, ConnectionLimit::new(max_connections));
    bind.await.with_context(|| format!("cannot listen for {what} on {address}"))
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

async fn serve(args: Args, dir: Dir) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let max_connections = machine::max_connections();
    let is_memory_short = Box::new(machine::memory_check(args.memory_limit)?);
    let options = Options { disk_free_bytes: args.disk_free_limit, is_memory_short, ..Options::default() };
    let (broker, workers) = Broker::open(dir.clone(), options, machine::now)?;
    let amqp = listen(&args.amqp, "AMQP", max_connections).await?;
    let http = listen(&args.http, "HTTP", MAX_HTTP_CONNECTIONS).await?;
    let mut endings = start(workers)?;
    tokio::spawn(broker.clone().run_timers());

    let (version, data) = (env!("CARGO_PKG_VERSION"), dir.path().display());
    let (amqp_address, http_address) = (amqp.address(), http.address());
    // A closed standard output is no reason not to serve.
    let _ = writeln!(
        std::io::stdout(),
        "Leveret {version}\n  AMQP  amqp://{amqp_address}\n  HTTP  http://{http_address}/health\n  Data  {data}"
    );
    let amqp = tokio::spawn(leveret_amqp::serve(amqp, broker.clone(), leveret_amqp::Settings::default()));
    let http = tokio::spawn(http_listener::serve(http, health::router(broker.clone())));

    tokio::select! {
        Some(ending) = endings.recv() => return ending.context("stopping, since nothing more can be made safe"),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    amqp.abort();
    http.abort();
    broker.stop();
    match tokio::time::timeout(STOP_TIME, endings.recv()).await {
        Ok(ending) => ending.unwrap_or(Ok(())),
        Err(_) => anyhow::bail!(
            "clients or the disk did not finish within {STOP_TIME:?}; nothing confirmed is lost"
        ),
    }
}
