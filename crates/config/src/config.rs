//! The result, as plain data.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use leveret_broker::QueueType;
use leveret_net::{Address, TcpOptions, TlsOptions};
use tracing::level_filters::LevelFilter;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub data_dir: PathBuf,
    pub cluster_name: Option<String>,
    pub amqp: Amqp,
    pub management: Management,
    pub prometheus: Prometheus,
    pub limits: Limits,
    pub default_queue_type: QueueType,
    pub default_vhost: String,
    pub default_user: DefaultUser,
    /// Those who may connect from loopback only.
    pub loopback_users: Vec<String>,
    pub definitions: Option<Definitions>,
    pub statistics_interval: Duration,
    pub log: Log,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listeners {
    pub plain: Vec<Address>,
    pub tls: Option<TlsListeners>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TlsListeners {
    pub addresses: Vec<Address>,
    pub options: TlsOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Amqp {
    pub listeners: Listeners,
    pub tcp: TcpOptions,
    pub max_connections: Option<usize>,
    pub settings: leveret_amqp::Settings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Management {
    pub listeners: Listeners,
    /// Empty, or with a slash at its start and none at its end.
    pub path_prefix: String,
    /// `*` stands for any.
    pub cors_origins: Vec<String>,
    pub cors_max_age: Duration,
    /// Further `Host` names that a loopback listener answers to, in lower case.
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prometheus {
    /// For metrics alone. There are none by default.
    pub listeners: Listeners,
    pub per_object_metrics: bool,
    pub needs_login: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub memory: Amount,
    /// `None` leaves it to the size of the disk.
    pub disk_free: Option<Amount>,
    /// Stands in for what the machine or its cgroup has.
    pub total_memory_bytes: Option<u64>,
    pub message_bytes: u64,
    pub consumer_timeout: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Bytes(u64),
    TimesMemory(f64),
}

impl Amount {
    pub fn bytes(self, total_memory_bytes: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::TimesMemory(factor) => (total_memory_bytes as f64 * factor) as u64,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct DefaultUser {
    pub name: String,
    pub password: Secret,
    pub tags: Vec<String>,
    /// Patterns, for the default vhost.
    pub configure: String,
    pub write: String,
    pub read: String,
}

/// It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definitions {
    /// A file or a directory, which exists.
    pub path: PathBuf,
    pub skip_if_unchanged: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    pub console: Option<LogOutput>,
    pub file: Option<(PathBuf, LogOutput)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogOutput {
    pub level: LevelFilter,
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}
