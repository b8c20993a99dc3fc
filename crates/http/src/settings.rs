//! What the API is told about the process that it runs in.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use leveret_broker::Broker;
use leveret_net::Tls;

pub struct Settings {
    /// Empty, or with a slash at its start and none at its end.
    pub path_prefix: String,
    /// The web pages that may use the API.
    pub allowed_origins: Vec<String>,
    pub cors_max_age: Duration,
    /// Names besides `localhost` under which a listener on loopback may be addressed.
    pub allowed_hosts: Vec<String>,
    pub metrics_per_object: bool,
    pub metrics_need_login: bool,
}

impl Settings {
    pub(crate) fn allows_origin(&self, origin: &[u8]) -> bool {
        self.allowed_origins.iter().any(|allowed| allowed.as_bytes() == origin || allowed == "*")
    }
}

pub struct ListenerInfo {
    /// RabbitMQ's name for it, such as `amqp/ssl`.
    pub protocol: &'static str,
    pub address: SocketAddr,
    pub tls: Option<Tls>,
}

pub struct Node {
    pub started: Instant,
    pub data_dir: String,
    pub listeners: Vec<ListenerInfo>,
    pub memory_limit_bytes: u64,
    pub max_files: u64,
    /// Of clients that speak a messaging protocol.
    pub max_connections: usize,
    /// The process's resident bytes, and its open files.
    pub usage: Box<dyn Fn() -> (u64, u64) + Send + Sync>,
}

pub struct Api {
    pub broker: Broker,
    pub settings: Settings,
    pub node: Node,
}

impl Api {
    pub(crate) fn node_name(&self) -> String {
        self.broker.defaults().node_name.clone()
    }
}
