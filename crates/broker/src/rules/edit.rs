//! What operators change. This is a disk format, in postcard's encoding: variants may only be added at the end.

use std::collections::BTreeMap;

use leveret_fields::TableBuf;
use serde::{Deserialize, Serialize};

use crate::{Name, Password, QueueType};

/// By RabbitMQ's names, such as `max-connections`. A negative value is no limit.
pub type Quotas = BTreeMap<Name, i64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VhostSettings {
    pub description: String,
    pub tags: Vec<Name>,
    /// Without one, the broker's default applies.
    pub default_queue_type: Option<QueueType>,
    /// Whether the firehose is on.
    pub tracing: bool,
    pub protected_from_deletion: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UserDefinition {
    pub password: Password,
    pub tags: Vec<Name>,
    pub quotas: Quotas,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    User,
    Operator,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApplyTo {
    #[default]
    All,
    Exchanges,
    Queues,
    ClassicQueues,
    QuorumQueues,
    Streams,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyDefinition {
    pub pattern: String,
    pub apply_to: ApplyTo,
    pub priority: i64,
    pub keys: TableBuf,
}

/// Sets one thing, or with `None` removes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    Vhost {
        name: Name,
        settings: Option<VhostSettings>,
    },
    VhostQuotas {
        vhost: Name,
        quotas: Quotas,
    },
    User {
        name: Name,
        user: Option<UserDefinition>,
    },
    /// The patterns are for configuring, writing and reading.
    Permission {
        vhost: Name,
        user: Name,
        patterns: Option<[String; 3]>,
    },
    /// The patterns are for writing and reading.
    TopicPermission {
        vhost: Name,
        user: Name,
        exchange: Name,
        patterns: Option<[String; 2]>,
    },
    Policy {
        vhost: Name,
        tier: Tier,
        name: Name,
        policy: Option<PolicyDefinition>,
    },
    /// The value is the one entry of its table.
    GlobalParameter {
        name: Name,
        value: Option<TableBuf>,
    },
}

impl Edit {
    pub fn grant_everything(vhost: Name, user: Name) -> Self {
        Self::Permission { vhost, user, patterns: Some([".*"; 3].map(String::from)) }
    }
}
