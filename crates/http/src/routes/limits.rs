//! The limits of vhosts and of users.

use leveret_broker::{Edit, Name, Quotas, UserDefinition};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call};
use crate::failure::{Reply, found};
use crate::input::{Integer, Json};
use crate::listing::Listed;
use crate::openapi::{Aliases, Routes};

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list_of_vhosts), &["/api/vhost-limits/{vhost}"])
        .routes(routes!(put_for_vhost, delete_for_vhost))
        .aliased(routes!(list_of_users), &["/api/user-limits/{user}"])
        .routes(routes!(put_for_user, delete_for_user))
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Holder {
    Vhost(String),
    User(String),
}

#[derive(Clone, Serialize, ToSchema)]
struct Limits {
    #[serde(flatten)]
    holder: Holder,
    #[schema(value_type = BTreeMap<String, i64>)]
    value: Quotas,
}

impl Listed for Limits {
    fn names(&self) -> (&str, &str) {
        let (Holder::Vhost(name) | Holder::User(name)) = &self.holder;
        ("", name)
    }
}

impl Limits {
    fn of(holder: Holder, quotas: &Quotas) -> Option<Self> {
        (!quotas.is_empty()).then(|| Self { holder, value: quotas.clone() })
    }
}

#[derive(Deserialize, ToSchema)]
struct Limit {
    /// Negative for no limit.
    value: Integer,
}

fn changed(call: &Call, quotas: &Quotas, limit: Option<Limit>) -> Quotas {
    let (mut quotas, name) = (quotas.clone(), Name::from(call.param("name")));
    quotas.remove(&name);
    quotas.extend(limit.map(|limit| (name, limit.value.0)));
    quotas
}

async fn set_for_vhost(call: &Call, limit: Option<Limit>) -> Reply {
    let vhost = call.vhost()?;
    call.put(|rules| {
        let quotas = changed(call, &found(rules.vhosts.get(&vhost))?.quotas, limit);
        Ok((vec![Edit::VhostQuotas { vhost, quotas }], true))
    })
    .await
}

async fn set_for_user(call: &Call, limit: Option<Limit>) -> Reply {
    let name = Name::from(call.param("user"));
    call.put(|rules| {
        let old = found(rules.users.get(&name))?;
        let user = UserDefinition { quotas: changed(call, &old.quotas, limit), ..old.clone() };
        Ok((vec![Edit::User { name, user: Some(user) }], true))
    })
    .await
}

/// Lists the limits of vhosts.
#[utoipa::path(get, path = "/api/vhost-limits", responses((status = 200, body = [Limits])))]
async fn list_of_vhosts(call: Call) -> Reply {
    let vhosts = call.monitored_vhosts()?;
    call.list(call.broker().rules(|rules| {
        let limits =
            |name: &Name| Limits::of(Holder::Vhost(name.to_string()), &rules.vhosts.get(name)?.quotas);
        vhosts.iter().filter_map(limits).collect()
    }))
}

/// Sets a vhost's `max-connections` or `max-queues`.
#[utoipa::path(put, path = "/api/vhost-limits/{vhost}/{name}", request_body = Limit)]
async fn put_for_vhost(call: Administrator, Json(limit): Json<Limit>) -> Reply {
    set_for_vhost(&call, Some(limit)).await
}

/// Removes a vhost's limit.
#[utoipa::path(delete, path = "/api/vhost-limits/{vhost}/{name}")]
async fn delete_for_vhost(call: Administrator) -> Reply {
    set_for_vhost(&call, None).await
}

/// Lists the limits of users.
#[utoipa::path(get, path = "/api/user-limits", responses((status = 200, body = [Limits])))]
async fn list_of_users(call: Call) -> Reply {
    let wanted = call.optional("user");
    let shown = |name: &Name| {
        wanted.is_none_or(|wanted| wanted == &**name) && (call.is_monitor() || *name == call.user.name)
    };
    call.list(call.broker().rules(|rules| {
        let users = rules.users.iter().filter(|(name, _)| shown(name));
        users.filter_map(|(name, user)| Limits::of(Holder::User(name.to_string()), &user.quotas)).collect()
    }))
}

/// Sets a user's `max-connections` or `max-channels`.
#[utoipa::path(put, path = "/api/user-limits/{user}/{name}", request_body = Limit)]
async fn put_for_user(call: Administrator, Json(limit): Json<Limit>) -> Reply {
    set_for_user(&call, Some(limit)).await
}

/// Removes a user's limit.
#[utoipa::path(delete, path = "/api/user-limits/{user}/{name}")]
async fn delete_for_user(call: Administrator) -> Reply {
    set_for_user(&call, None).await
}
