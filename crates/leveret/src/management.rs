//! Sets up the HTTP API, and imports the configured definitions.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use leveret_broker::Broker;
use leveret_config::{Config, Definitions};
use leveret_http::{Api, Node, Settings};

use crate::listeners::Listeners;
use crate::machine;

pub(crate) fn api(
    broker: Broker,
    config: &Config,
    listeners: &Listeners,
    memory_limit_bytes: u64,
) -> anyhow::Result<Arc<Api>> {
    let management = config.management.clone();
    let settings = Settings {
        path_prefix: management.path_prefix,
        allowed_origins: management.cors_origins,
        cors_max_age: management.cors_max_age,
        allowed_hosts: management.allowed_hosts,
        metrics_per_object: config.prometheus.per_object_metrics,
        metrics_need_login: config.prometheus.needs_login,
    };
    let node = Node {
        started: Instant::now(),
        data_dir: std::path::absolute(&config.data_dir)?.display().to_string(),
        listeners: listeners.describe(),
        max_connections: listeners.max_amqp_connections,
        memory_limit_bytes,
        max_files: machine::max_files(),
        usage: Box::new(machine::usage()?),
    };
    Ok(Arc::new(Api { broker, settings, node }))
}

/// A directory stands for its `.json` files.
fn read_files(path: &Path) -> std::io::Result<Vec<(String, Vec<u8>)>> {
    let mut paths = vec![path.to_owned()];
    if path.is_dir() {
        paths = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")));
        paths.sort();
    }
    paths.into_iter().map(|path| Ok((path.display().to_string(), std::fs::read(path)?))).collect()
}

pub(crate) async fn import(
    broker: &Broker,
    Definitions { path, skip_if_unchanged }: &Definitions,
) -> anyhow::Result<()> {
    let files =
        read_files(path).with_context(|| format!("cannot read the definitions in {}", path.display()))?;
    anyhow::ensure!(!files.is_empty(), "there is no .json file of definitions in {}", path.display());
    let imported = leveret_http::import_definitions(broker, files, *skip_if_unchanged).await;
    imported.map_err(anyhow::Error::msg).context("no definitions were imported")
}
