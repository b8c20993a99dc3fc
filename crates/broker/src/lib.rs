//! The broker as every front end sees it: a catalog of names, the routing between them, and sessions.
//!
//! Each rule (a check, a limit, the meaning of an argument) is written here once. Nothing here knows a wire
//! format or a reply code.

mod access;
mod admin;
mod arguments;
mod backup;
mod broker;
mod catalog;
mod change;
mod check;
mod core;
mod defaults;
mod error;
mod keeper;
mod name;
mod presence;
mod pressure;
mod recovery;
mod register;
mod report;
mod rules;
mod session;

pub use access::{Logins, Password, Refusal, User};
pub use admin::Entry;
pub use arguments::{Setting, Source};
pub use backup::{Backup, BackupError, restore, verify_backup};
pub use broker::{Broker, Consensus, Options, Workers};
pub use catalog::{
    BindingDefinition, Destination, ExchangeDefinition, QueueDefinition, QueueType, is_predeclared,
};
pub use check::{Finding, Report, check};
pub use defaults::{ADMINISTRATOR, Defaults, FirstUser};
pub use error::Error;
pub use keeper::Keeper;
pub use leveret_journal::SyncTimes;
pub use leveret_shard::{
    Delivery, Limits, Message, Millis, NEVER, Outcome, QueueCounts, QueueState, Tally, Traffic,
};
pub use name::Name;
pub use presence::{ChannelStatus, ConsumerStatus, Gauge, Origin, Presence};
pub use pressure::Shortage;
pub use report::{
    Churn, ExchangeReport, Figures, QueueHandle, QueueReport, Resources, Series, Totals, Trend,
};
pub use rules::{
    ApplyTo, Edit, Pattern, Permission, Policies, Policy, PolicyDefinition, Quotas, Rules, Tier,
    TopicPermission, UserDefinition, VhostRules, VhostSettings,
};
pub use session::{
    Admission, Answers, Barrier, ChannelMap, Errand, Fetched, MAX_BODY_BYTES, Peer, Publication, Session,
    Subscribe,
};

/// Clients and tools switch features on by RabbitMQ's version, so this states the level of compatibility.
pub const RABBITMQ_VERSION: &str = "4.2.5";
