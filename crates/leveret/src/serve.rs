//! `leveret serve`: opens the data directory and the listeners, runs the workers, and stops on a signal.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use leveret_broker::{Broker, Defaults, FirstUser, Options, Rules, Workers};
use leveret_config::{Config, Flags, Loaded};
use leveret_http::Api;
use leveret_log::LogError;
use leveret_log::disk::{Dir, OsDisk};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::listeners::Listeners;
use crate::logging::{self, LogFile};
use crate::{http_listener, machine, management};

/// Everything that was confirmed is on disk already, so a stop that takes longer may be cut short.
const STOP_TIME: Duration = Duration::from_secs(20);
const UNSAFE: &str = "stopping, since nothing more can be made safe";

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
    // HTTP has a thread of its own, so that a long list stalls no messages.
    let http = Builder::new_multi_thread().worker_threads(1).thread_name("http").enable_all().build()?;
    let result = runtime.block_on(serve(config, dir, log_file, http.handle()));
    http.shutdown_background();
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

fn defaults(config: &Config) -> anyhow::Result<Defaults> {
    let (user, node_name) = (config.default_user.clone(), format!("leveret@{}", machine::host_name()));
    let first_user = FirstUser {
        name: user.name,
        password: user.password.reveal().to_owned(),
        tags: user.tags,
        vhost: config.default_vhost.clone(),
        permissions: [user.configure, user.write, user.read],
    };
    first_user.check().context("invalid default_user, default_vhost or default_permissions")?;
    Ok(Defaults {
        cluster_name: config.cluster_name.clone().unwrap_or_else(|| node_name.clone()),
        node_name,
        loopback_users: config.loopback_users.clone(),
        max_body_bytes: config.limits.message_bytes,
        consumer_timeout_millis: config.limits.consumer_timeout.map(|time| time.as_millis() as u64),
        queue_type: config.default_queue_type,
        sample_millis: config.statistics_interval.as_millis() as u64,
        // As in RabbitMQ, definitions bring their own users.
        first_user: config.definitions.is_none().then_some(first_user),
    })
}

/// Dropping the result closes the listeners, and leaves their connections open.
fn accept(listeners: Listeners, api: &Arc<Api>, config: &Config, http: &Handle) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    for listener in listeners.amqp {
        tasks.spawn(leveret_amqp::serve(listener, api.broker.clone(), config.amqp.settings.clone()));
    }
    let routers: [fn(Arc<Api>, bool) -> Router; 2] = [leveret_http::api_router, leveret_http::metrics_router];
    for (listeners, router) in [listeners.management, listeners.prometheus].into_iter().zip(routers) {
        for listener in listeners {
            let (api, is_local) = (api.clone(), listener.address().ip().is_loopback());
            let serving = async move {
                let router = router(api, is_local);
                // Building it leaves garbage, which an idle thread would keep.
                mimalloc::collect(true);
                http_listener::serve(listener, router).await
            };
            tasks.spawn_on(serving, http);
        }
    }
    tasks.spawn_on(api.broker.clone().run_sampler(), http);
    tasks
}

async fn serve(
    config: Config,
    dir: Dir,
    log_file: Option<Arc<LogFile>>,
    http: &Handle,
) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // From here on SIGHUP does not end the process, whether or not there is anything to reload.
    let hangup = signal(SignalKind::hangup())?;
    if let Some(log_file) = log_file {
        tokio::spawn(log_file.reopen_on(hangup));
    }
    let max_connections = machine::max_connections();
    let total_memory_bytes = config.limits.total_memory_bytes.map_or_else(machine::total_memory_bytes, Ok)?;
    let memory_limit_bytes = config.limits.memory.bytes(total_memory_bytes);
    let options = Options {
        disk_free_bytes: config.limits.disk_free.map(|amount| amount.bytes(total_memory_bytes)),
        is_memory_short: Box::new(machine::memory_check(memory_limit_bytes)?),
        defaults: defaults(&config)?,
        ..Options::default()
    };
    let (broker, workers) = Broker::open(dir.clone(), options, machine::now)?;
    let listeners = Listeners::open(&config, max_connections, http).await?;
    let mut endings = start(workers)?;
    tokio::spawn(broker.clone().run_timers());
    if let Some(definitions) = &config.definitions {
        tokio::select! {
            Some(ending) = endings.recv() => return ending.context(UNSAFE),
            imported = management::import(&broker, definitions) => imported?,
        }
    }
    if !broker.rules(Rules::has_administrator) {
        tracing::warn!("no user is an administrator; --definitions can add one");
    }
    let api = management::api(broker.clone(), &config, &listeners, memory_limit_bytes)?;

    let (version, data) = (env!("CARGO_PKG_VERSION"), dir.path().display());
    // A closed standard output is no reason not to serve.
    let _ = writeln!(std::io::stdout(), "Leveret {version}\n{}  Data  {data}", listeners.banner());
    let accepting = accept(listeners, &api, &config, http);

    tokio::select! {
        Some(ending) = endings.recv() => return ending.context(UNSAFE),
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
