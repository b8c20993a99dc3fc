//! Virtual hosts.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use leveret_broker::{Edit, Name, QueueType, Totals, VhostSettings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call};
use crate::failure::{Failure, Reply, found};
use crate::input::{Flag, Json, Tags, given};
use crate::listing::Listed;
use crate::openapi::Routes;
use crate::rates::{Lengths, MessageStats, Past, Windows};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(show, put, delete)).routes(routes!(protect, unprotect))
}

/// What is left out stays as it is.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
pub(crate) struct VhostMetadata {
    description: Option<String>,
    tags: Option<Tags>,
    #[serde(alias = "defaultqueuetype", skip_serializing_if = "Option::is_none")]
    default_queue_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    protected_from_deletion: Option<Flag>,
    #[serde(skip_serializing)]
    tracing: Option<Flag>,
}

impl VhostMetadata {
    pub(crate) fn of(settings: &VhostSettings) -> Self {
        Self {
            description: Some(settings.description.clone()),
            tags: Some(Tags(settings.tags.clone())),
            default_queue_type: settings.default_queue_type.map(|kind| kind.name().to_owned()),
            protected_from_deletion: settings.protected_from_deletion.then_some(Flag(true)),
            tracing: None,
        }
    }

    pub(crate) fn apply(self, old: VhostSettings) -> Result<VhostSettings, String> {
        let unknown = |name| format!("default_queue_type '{name}' is not classic, quorum or stream");
        let kind = given(self.default_queue_type.as_deref());
        let kind = kind.map(|name| QueueType::from_name(name).ok_or_else(|| unknown(name))).transpose()?;
        Ok(VhostSettings {
            description: self.description.unwrap_or(old.description),
            tags: self.tags.map_or(old.tags, |tags| tags.0),
            default_queue_type: kind.or(old.default_queue_type),
            tracing: self.tracing.map_or(old.tracing, |flag| flag.0),
            protected_from_deletion: self
                .protected_from_deletion
                .map_or(old.protected_from_deletion, |flag| flag.0),
        })
    }
}

#[derive(Clone, Serialize, ToSchema)]
struct Vhost {
    name: String,
    #[serde(flatten)]
    fields: VhostMetadata,
    metadata: VhostMetadata,
    tracing: bool,
    cluster_state: BTreeMap<String, &'static str>,
    #[serde(flatten)]
    lengths: Lengths,
    message_stats: MessageStats,
}

impl Listed for Vhost {
    fn names(&self) -> (&str, &str) {
        ("", &self.name)
    }
}

fn describe(call: &Call, windows: Windows) -> Result<Vec<Vhost>, Failure> {
    let (broker, names) = (call.broker(), call.monitored_vhosts()?);
    let (_, totals) = broker.totals();
    let describe = |name: &Name, totals: &Totals| {
        let settings = broker.rules(|rules| Some(rules.vhosts.get(name)?.settings.clone()))?;
        let kind = settings.default_queue_type.unwrap_or(broker.defaults().queue_type);
        let metadata = VhostMetadata {
            default_queue_type: Some(kind.name().to_owned()),
            protected_from_deletion: Some(Flag(settings.protected_from_deletion)),
            ..VhostMetadata::of(&settings)
        };
        let past = |window| Past::of(broker, &[totals.series], window);
        Some(Vhost {
            name: name.to_string(),
            fields: metadata.clone(),
            metadata,
            tracing: settings.tracing,
            cluster_state: [(call.api.node_name(), "running")].into(),
            lengths: Lengths::new(&totals.figures(), &past(windows.lengths)),
            message_stats: MessageStats::new(&totals.figures(), &past(windows.messages)),
        })
    };
    Ok(names.iter().filter_map(|name| describe(name, totals.get(name)?)).collect())
}

/// Lists vhosts.
#[utoipa::path(get, path = "/api/vhosts", responses((status = 200, body = [Vhost])))]
async fn list(call: Call) -> Reply {
    call.list(describe(&call, Windows::default())?)
}

/// Shows a vhost.
#[utoipa::path(get, path = "/api/vhosts/{vhost}", responses((status = 200, body = Vhost)))]
async fn show(call: Call) -> Reply {
    call.show(&found(describe(&call, call.windows()?)?.pop())?)
}

/// Creates or changes a vhost. Its creator may do anything in it.
#[utoipa::path(put, path = "/api/vhosts/{vhost}", request_body = VhostMetadata)]
async fn put(call: Administrator, Json(body): Json<VhostMetadata>) -> Reply {
    let name = Name::from(call.param("vhost"));
    call.put(|rules| {
        let old = rules.vhosts.get(&name).map(|vhost| vhost.settings.clone());
        let existed = old.is_some();
        let settings = Some(body.apply(old.unwrap_or_default()).map_err(Failure::bad_request)?);
        let mut edits = vec![Edit::Vhost { name: name.clone(), settings }];
        if !existed && rules.users.contains_key(&call.user.name) {
            edits.push(Edit::grant_everything(name, call.user.name.clone()));
        }
        Ok((edits, existed))
    })
    .await
}

/// Deletes a vhost with all that is in it, and closes its connections.
#[utoipa::path(delete, path = "/api/vhosts/{vhost}")]
async fn delete(call: Administrator) -> Reply {
    let name = call.vhost()?;
    let deletion = call.put(|rules| {
        if found(rules.vhosts.get(&name))?.settings.protected_from_deletion {
            let reason = format!("vhost '{name}' is protected from deletion");
            return Err(Failure::new(StatusCode::PRECONDITION_FAILED, "precondition_failed", reason));
        }
        Ok((vec![Edit::Vhost { name, settings: None }], true))
    });
    deletion.await
}

async fn set_protection(call: &Call, protected_from_deletion: bool) -> Reply {
    let name = call.vhost()?;
    call.put(|rules| {
        let settings =
            VhostSettings { protected_from_deletion, ..found(rules.vhosts.get(&name))?.settings.clone() };
        Ok((vec![Edit::Vhost { name, settings: Some(settings) }], true))
    })
    .await
}

/// Protects a vhost from deletion.
#[utoipa::path(post, path = "/api/vhosts/{vhost}/deletion/protection")]
async fn protect(call: Administrator) -> Reply {
    set_protection(&call, true).await
}

/// Lets a vhost be deleted again.
#[utoipa::path(delete, path = "/api/vhosts/{vhost}/deletion/protection")]
async fn unprotect(call: Administrator) -> Reply {
    set_protection(&call, false).await
}
