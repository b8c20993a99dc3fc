//! The overview, and the node. Fields that mean nothing here have a neutral value, since tools insist on them.

use leveret_broker::Totals;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::parameters::GlobalParameter;
use crate::call::{Call, Monitor};
use crate::failure::{Failure, Reply, found, json};
use crate::listing::Listed;
use crate::openapi::Routes;
use crate::rates::{ChurnRates, Lengths, MessageStats, Past};
use crate::{RABBITMQ_VERSION, VERSION};

const EXCHANGE_TYPES: [(&str, &str); 6] = [
    ("direct", "Routes by the whole routing key"),
    ("fanout", "Routes to every binding"),
    ("headers", "Routes by headers"),
    ("topic", "Routes by patterns of words"),
    ("x-consistent-hash", "Spreads messages over its bindings by a hash"),
    ("x-delayed-message", "Holds messages for their x-delay, then routes them"),
];
const ERLANG_VERSION: &str = "0.0.0";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(overview))
        .routes(routes!(version))
        .routes(routes!(list))
        .routes(routes!(show))
        .routes(routes!(memory))
        .routes(routes!(login_attempts))
}

#[derive(Clone, Serialize, ToSchema)]
struct Versions {
    /// The level of compatibility.
    rabbitmq_version: &'static str,
    product_name: &'static str,
    product_version: &'static str,
    erlang_version: &'static str,
    erlang_full_version: &'static str,
    rates_mode: &'static str,
    exchange_types: Vec<ExchangeType>,
    #[schema(value_type = Vec<Object>)]
    contexts: [(); 0],
}

#[derive(Clone, Serialize, ToSchema)]
struct ExchangeType {
    name: &'static str,
    description: &'static str,
    enabled: bool,
}

fn versions() -> Versions {
    Versions {
        rabbitmq_version: RABBITMQ_VERSION,
        product_name: "Leveret",
        product_version: VERSION,
        erlang_version: ERLANG_VERSION,
        erlang_full_version: ERLANG_VERSION,
        rates_mode: "basic",
        exchange_types: EXCHANGE_TYPES
            .map(|(name, description)| ExchangeType { name, description, enabled: true })
            .into(),
        contexts: [],
    }
}

#[derive(Serialize, ToSchema)]
struct Overview {
    #[serde(flatten)]
    versions: Versions,
    management_version: &'static str,
    cluster_name: String,
    #[schema(value_type = Object)]
    cluster_tags: Map<String, Value>,
    #[schema(value_type = Object)]
    node_tags: Map<String, Value>,
    node: String,
    default_queue_type: &'static str,
    disable_stats: bool,
    enable_queue_totals: bool,
    is_op_policy_updating_enabled: bool,
    statistics_db_event_queue: u64,
    /// These three cover the vhosts that the user may see.
    object_totals: ObjectTotals,
    queue_totals: Lengths,
    message_stats: MessageStats,
    churn_rates: ChurnRates,
    /// Empty unless the user is a monitor.
    listeners: Vec<Listener>,
}

#[derive(Serialize, ToSchema)]
struct ObjectTotals {
    connections: u64,
    channels: u64,
    consumers: u64,
    exchanges: u64,
    queues: u64,
}

#[derive(Serialize, ToSchema)]
struct Listener {
    node: String,
    protocol: &'static str,
    ip_address: String,
    port: u16,
    tls: bool,
}

/// Shows versions, totals and rates.
#[utoipa::path(get, path = "/api/overview", responses((status = 200, body = Overview)))]
async fn overview(call: Call) -> Reply {
    let (broker, windows) = (call.broker(), call.windows()?);
    let (node, vhosts) = broker.totals();
    let (mut totals, mut series) = (node.clone(), vec![node.series]);
    if !call.is_monitor() {
        let own = call.vhosts()?;
        let own = || own.iter().filter_map(|name| vhosts.get(name));
        (totals, series) = (Totals::default(), own().map(|vhost| vhost.series).collect());
        own().for_each(|vhost| totals.add(vhost));
    }
    let Totals { connections, channels, exchanges, queues, .. } = totals;
    let listeners = call.api.node.listeners.iter().filter(|_| call.is_monitor()).map(|listener| Listener {
        node: call.api.node_name(),
        protocol: listener.protocol,
        ip_address: listener.address.ip().to_string(),
        port: listener.address.port(),
        tls: listener.tls.is_some(),
    });
    let cluster_tags =
        GlobalParameter::named(&call, "cluster_tags").and_then(|tags| tags.value.as_object().cloned());
    call.show(&Overview {
        versions: versions(),
        management_version: RABBITMQ_VERSION,
        cluster_name: broker.cluster_name(),
        cluster_tags: cluster_tags.unwrap_or_default(),
        node_tags: Map::new(),
        node: call.api.node_name(),
        default_queue_type: broker.defaults().queue_type.name(),
        disable_stats: false,
        enable_queue_totals: false,
        is_op_policy_updating_enabled: true,
        statistics_db_event_queue: 0,
        object_totals: ObjectTotals {
            connections,
            channels,
            consumers: totals.counts.consumers,
            exchanges,
            queues,
        },
        queue_totals: Lengths::new(&totals.figures(), &Past::of(broker, &series, windows.lengths)),
        message_stats: MessageStats::new(&totals.figures(), &Past::of(broker, &series, windows.messages)),
        churn_rates: ChurnRates::new(&node.figures(), &Past::of(broker, &[node.series], None)),
        listeners: listeners.collect(),
    })
}

/// Shows the version of RabbitMQ that this is compatible with.
#[utoipa::path(get, path = "/api/version", responses((status = 200, body = String)))]
async fn version(_: Call) -> Reply {
    Ok(json(&RABBITMQ_VERSION))
}

#[derive(Clone, Serialize, ToSchema)]
struct Node {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    running: bool,
    being_drained: bool,
    partitions: Vec<String>,
    #[serde(flatten)]
    versions: Versions,
    os_pid: String,
    /// In milliseconds.
    uptime: u64,
    processors: usize,
    db_dir: String,
    mem_used: u64,
    mem_limit: u64,
    mem_alarm: bool,
    disk_free: u64,
    disk_free_limit: u64,
    disk_free_alarm: bool,
    fd_used: u64,
    fd_total: u32,
    sockets_used: usize,
    sockets_total: usize,
    proc_used: u64,
    proc_total: u64,
    run_queue: u64,
    #[schema(value_type = Vec<Object>)]
    applications: [(); 0],
    /// The plugins of RabbitMQ whose features are built in.
    enabled_plugins: Vec<&'static str>,
}

impl Listed for Node {
    fn names(&self) -> (&str, &str) {
        ("", &self.name)
    }
}

/// The path may name it.
fn describe(call: &Call) -> Result<Node, Failure> {
    let name =
        found(Some(call.api.node_name()).filter(|own| call.optional("name").is_none_or(|name| name == own)))?;
    let (node, resources) = (&call.api.node, call.broker().resources());
    let ((mem_used, fd_used), fd_total) = ((node.usage)(), node.max_files.try_into().unwrap_or(u32::MAX));
    Ok(Node {
        name,
        kind: "disc",
        running: true,
        being_drained: false,
        partitions: Vec::new(),
        versions: versions(),
        os_pid: std::process::id().to_string(),
        uptime: node.started.elapsed().as_millis() as u64 + 1,
        processors: std::thread::available_parallelism().map_or(1, usize::from),
        db_dir: node.data_dir.clone(),
        mem_used,
        mem_limit: node.memory_limit_bytes,
        mem_alarm: resources.is_memory_short,
        disk_free: resources.disk_free_bytes,
        disk_free_limit: resources.disk_limit_bytes,
        disk_free_alarm: resources.is_disk_short,
        fd_used,
        fd_total,
        sockets_used: call.broker().connections().len(),
        sockets_total: node.max_connections,
        proc_used: 0,
        // Monitors divide by it.
        proc_total: 1,
        run_queue: 0,
        applications: [],
        enabled_plugins: vec![
            "rabbitmq_consistent_hash_exchange",
            "rabbitmq_delayed_message_exchange",
            "rabbitmq_management",
            "rabbitmq_prometheus",
        ],
    })
}

/// Lists nodes.
#[utoipa::path(get, path = "/api/nodes", responses((status = 200, body = [Node])))]
async fn list(call: Monitor) -> Reply {
    call.list(vec![describe(&call)?])
}

/// Shows a node.
#[utoipa::path(get, path = "/api/nodes/{name}", responses((status = 200, body = Node)))]
async fn show(call: Monitor) -> Reply {
    call.show(&describe(&call)?)
}

/// Says that there is no breakdown of memory by Erlang's categories.
#[utoipa::path(get, path = "/api/nodes/{name}/memory", responses((status = 200, body = Object)))]
async fn memory(call: Monitor) -> Reply {
    describe(&call).map(|_| json(&serde_json::json!({"memory": "not_available"})))
}

#[derive(Serialize, ToSchema)]
struct LoginAttempts {
    protocol: &'static str,
    auth_attempts: u64,
    auth_attempts_succeeded: u64,
    auth_attempts_failed: u64,
}

/// Counts logins, by protocol.
#[utoipa::path(get, path = "/api/auth/attempts/{name}", responses((status = 200, body = [LoginAttempts])))]
async fn login_attempts(call: Monitor) -> Reply {
    describe(&call)?;
    let attempts = call.broker().logins().into_iter().map(|(protocol, logins)| LoginAttempts {
        protocol,
        auth_attempts: logins.succeeded + logins.failed,
        auth_attempts_succeeded: logins.succeeded,
        auth_attempts_failed: logins.failed,
    });
    Ok(json(&attempts.collect::<Vec<_>>()))
}
