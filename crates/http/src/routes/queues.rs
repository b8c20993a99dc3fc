//! Queues.

use std::collections::BTreeMap;

use leveret_broker::{
    Figures, Name, QueueDefinition, QueueHandle, QueueReport, QueueType, Source, Tier, Traffic,
};
use leveret_fields::Value;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::channels::{self, Consumer};
use super::connections::ConnectionDetails;
use super::policies::Governed;
use crate::call::{Administrator, Call};
use crate::failure::{Failure, Reply, done, found, stored};
use crate::fields::{Field, Fields, to_json};
use crate::input::{Flag, Json, given};
use crate::listing::{Rows, SortKey};
use crate::openapi::{Aliases, Routes};
use crate::rates::{Lengths, MessageStats, Past, Windows};

const TYPE: &str = "x-queue-type";

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/queues/detailed", "/api/queues/{vhost}"])
        .routes(routes!(show, put, change, delete))
        .routes(routes!(purge))
        .routes(routes!(rebalance))
}

#[derive(Deserialize, Serialize, ToSchema)]
pub(crate) struct QueueRecord {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) vhost: String,
    /// By default true in definitions, and false in a PUT.
    durable: Option<Flag>,
    #[serde(default)]
    auto_delete: Flag,
    /// The same as the argument `x-queue-type`, which wins.
    #[serde(rename = "type", skip_serializing)]
    kind: Option<String>,
    #[serde(default)]
    arguments: Fields,
}

impl QueueRecord {
    /// It states its type, so that it keeps that wherever it is imported.
    pub(crate) fn export(vhost: &str, queue: &QueueReport) -> Self {
        let QueueDefinition { name, durable, auto_delete, arguments, .. } = &queue.definition;
        let others = arguments.as_table().iter().filter(|(key, _)| *key != TYPE.as_bytes());
        let kind = (TYPE.as_bytes(), Value::Text(queue.kind.name().as_bytes()));
        let arguments = Fields::sorted(others.chain([kind]).collect::<leveret_fields::TableBuf>().as_table());
        let (durable, auto_delete) = (Some(Flag(*durable)), Flag(*auto_delete));
        Self { name: name.to_string(), vhost: vhost.to_owned(), durable, auto_delete, kind: None, arguments }
    }

    pub(crate) fn definition(self, durable_by_default: bool) -> QueueDefinition {
        let mut arguments = self.arguments.0;
        if let Some(kind) = given(self.kind.as_deref()).filter(|_| arguments.as_table().get(TYPE).is_none()) {
            arguments.push(TYPE, Value::Text(kind.as_bytes()));
        }
        let (durable, auto_delete) =
            (self.durable.map_or(durable_by_default, |flag| flag.0), self.auto_delete.0);
        QueueDefinition {
            name: Name::without_line_breaks(&self.name),
            durable,
            exclusive: false,
            auto_delete,
            arguments,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Queue {
    name: String,
    vhost: String,
    #[serde(rename = "type")]
    kind: &'static str,
    durable: bool,
    auto_delete: bool,
    exclusive: bool,
    arguments: Fields,
    state: &'static str,
    node: String,
    #[serde(flatten)]
    replicas: Option<Replicas>,
    #[serde(flatten)]
    governed: Governed,
    /// A number, or `unlimited`.
    delivery_limit: serde_json::Value,
    consumers: u64,
    #[serde(flatten)]
    lengths: Lengths,
    messages_delayed: u64,
    message_bytes: u64,
    message_bytes_ready: u64,
    message_bytes_unacknowledged: u64,
    /// Of the messages that are not delayed.
    oldest_message_age_ms: Option<u64>,
    /// Absent until something has happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    message_stats: Option<MessageStats>,
}

#[derive(Serialize, ToSchema)]
struct Replicas {
    leader: String,
    members: Vec<String>,
    online: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct QueueInFull {
    #[serde(flatten)]
    queue: Queue,
    /// By policy key.
    effective_settings: BTreeMap<&'static str, EffectiveSetting>,
    consumer_details: Vec<Consumer>,
    exclusive_consumer_tag: Option<String>,
    single_active_consumer_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_pid_details: Option<ConnectionDetails>,
}

#[derive(Serialize, ToSchema)]
struct EffectiveSetting {
    value: serde_json::Value,
    /// `argument`, `policy`, `operator_policy` or `default`.
    source: &'static str,
    /// The policy's.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

fn describe(call: &Call, queue: &QueueReport, windows: Windows) -> Queue {
    let (definition, counts, node) = (&queue.definition, queue.state.counts, call.api.node_name());
    let (figures, past) =
        (Figures::from(&queue.state), |window| Past::of(call.broker(), &[queue.series], window));
    let replicas =
        || Replicas { leader: node.clone(), members: vec![node.clone()], online: vec![node.clone()] };
    Queue {
        name: definition.name.to_string(),
        vhost: queue.vhost.to_string(),
        kind: queue.kind.name(),
        durable: definition.durable,
        auto_delete: definition.auto_delete,
        exclusive: definition.exclusive,
        arguments: Fields(definition.arguments.clone()),
        state: "running",
        replicas: (queue.kind != QueueType::Classic).then(replicas),
        node,
        governed: Governed::new(&queue.policies),
        delivery_limit: queue.delivery_limit().map_or("unlimited".into(), Into::into),
        consumers: counts.consumers,
        lengths: Lengths::new(&figures, &past(windows.lengths)),
        messages_delayed: counts.delayed,
        message_bytes: counts.ready_bytes + counts.unacknowledged_bytes,
        message_bytes_ready: counts.ready_bytes,
        message_bytes_unacknowledged: counts.unacknowledged_bytes,
        oldest_message_age_ms: queue.state.oldest.map(|time| call.broker().now().saturating_sub(time)),
        message_stats: (figures.traffic != Traffic::default())
            .then(|| MessageStats::new(&figures, &past(windows.messages))),
    }
}

fn effective_settings(call: &Call, queue: &QueueReport) -> BTreeMap<&'static str, EffectiveSetting> {
    let settings = queue.settings(call.broker().defaults()).into_iter().map(|setting| {
        let (source, tier) = match setting.source {
            Source::Argument => ("argument", None),
            Source::Policy(tier @ Tier::User) => ("policy", Some(tier)),
            Source::Policy(tier @ Tier::Operator) => ("operator_policy", Some(tier)),
            Source::Default => ("default", None),
        };
        let name = tier.and_then(|tier| Some(queue.policies.0[tier as usize].as_ref()?.name.to_string()));
        (setting.key, EffectiveSetting { value: to_json(&Field(setting.value)), source, name })
    });
    settings.collect()
}

struct Queues<'a>(&'a Call);

impl Rows for Queues<'_> {
    type Row = QueueHandle;
    type Item = Queue;

    fn names(row: &QueueHandle) -> (&str, &str) {
        (&row.vhost, &row.name)
    }

    fn describe(&self, rows: &[QueueHandle]) -> Vec<Queue> {
        let reports = self.0.broker().describe_queues(rows);
        reports.iter().map(|queue| describe(self.0, queue, Windows::default())).collect()
    }

    fn sort_key(&self, row: &QueueHandle, field: &str) -> SortKey {
        let counts = || self.0.broker().queue_counts(row);
        SortKey::Number(match field {
            "messages" => counts().messages(),
            "messages_ready" => counts().ready,
            "messages_unacknowledged" => counts().unacknowledged,
            "consumers" => counts().consumers,
            _ => return self.described_key(row, field),
        } as f64)
    }
}

/// The queue that the path names.
pub(super) fn named(call: &Call) -> Result<QueueHandle, Failure> {
    found(call.broker().queues(&call.vhosts()?, Some(call.param("name"))).pop())
}

/// Lists queues.
#[utoipa::path(get, path = "/api/queues", responses((status = 200, body = [Queue])))]
async fn list(call: Call) -> Reply {
    call.list_rows(&Queues(&call), call.broker().queues(&call.vhosts()?, None))
}

/// Shows a queue, with its consumers and where each of its settings comes from.
#[utoipa::path(get, path = "/api/queues/{vhost}/{name}", responses((status = 200, body = QueueInFull)))]
async fn show(call: Call) -> Reply {
    let queue = found(call.broker().describe_queues(&[named(&call)?]).pop())?;
    let connections = if queue.state.counts.consumers > 0 { call.broker().connections() } else { Vec::new() };
    let consumers = channels::consumers(&call, &connections, |consumer| queue.has_consumer(consumer));
    let tag =
        |is_it: &dyn Fn(&Consumer) -> bool| Some(consumers.iter().find(|c| is_it(c))?.consumer_tag.clone());
    call.show(&QueueInFull {
        queue: describe(&call, &queue, call.windows()?),
        effective_settings: effective_settings(&call, &queue),
        exclusive_consumer_tag: tag(&|consumer| consumer.exclusive),
        single_active_consumer_tag: tag(&|consumer| consumer.active && queue.has_single_active_consumer()),
        consumer_details: consumers,
        owner_pid_details: queue.owner.as_deref().map(ConnectionDetails::new),
    })
}

/// Declares a queue.
#[utoipa::path(put, path = "/api/queues/{vhost}/{name}", request_body = QueueRecord)]
async fn put(call: Call, Json(body): Json<QueueRecord>) -> Reply {
    let (queue, existed) =
        (QueueRecord { name: call.param("name").to_owned(), ..body }, named(&call).is_ok());
    call.errand()?.run(|session, answers| session.declare_queue(queue.definition(false), answers)).await?;
    stored(existed)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct QueueChange {
    /// A null removes an argument. Those that are not named stay.
    arguments: Fields,
}

/// Changes a queue's arguments in place. Clients may go on declaring it with the old ones.
#[utoipa::path(patch, path = "/api/queues/{vhost}/{name}", request_body = QueueChange)]
async fn change(call: Call, Json(body): Json<QueueChange>) -> Reply {
    let (queue, changes) = (named(&call)?, body.arguments.0.as_table());
    call.errand()?.run(|session, answers| session.change_queue(&queue.name, changes, answers)).await?;
    done()
}

/// Deletes a queue.
#[utoipa::path(delete, path = "/api/queues/{vhost}/{name}", params(("if-empty" = Option<bool>, Query), ("if-unused" = Option<bool>, Query)))]
async fn delete(call: Call) -> Reply {
    let (queue, if_unused, if_empty) =
        (named(&call)?, call.query.flag("if-unused")?, call.query.flag("if-empty")?);
    call.errand()?
        .run(|session, answers| session.delete_queue(&queue.name, if_unused, if_empty, answers))
        .await?;
    done()
}

/// Removes the messages that no consumer holds.
#[utoipa::path(delete, path = "/api/queues/{vhost}/{name}/contents")]
async fn purge(call: Call) -> Reply {
    let queue = named(&call)?;
    call.errand()?.run(|session, answers| session.purge_queue(&queue.name, answers)).await?;
    done()
}

/// Spreads queues over the nodes, which with one node they are.
#[utoipa::path(post, path = "/api/rebalance/queues")]
async fn rebalance(_: Administrator) -> Reply {
    done()
}
