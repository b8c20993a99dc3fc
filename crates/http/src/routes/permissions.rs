//! Permissions and topic permissions.

use leveret_broker::{Edit, Name, Pattern, Rules, VhostRules};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call};
use crate::failure::{Failure, Reply, found};
use crate::input::Json;
use crate::listing::Listed;
use crate::openapi::{Aliases, Routes};

pub(super) fn routes() -> Routes {
    let topic_lists = ["/api/vhosts/{vhost}/topic-permissions", "/api/users/{user}/topic-permissions"];
    Routes::new()
        .aliased(routes!(list), &["/api/vhosts/{vhost}/permissions", "/api/users/{user}/permissions"])
        .routes(routes!(show, put, delete))
        .aliased(routes!(list_topics), &topic_lists)
        .routes(routes!(show_topics, put_topic))
        .aliased(routes!(delete_topics), &["/api/topic-permissions/{vhost}/{user}/{exchange}"])
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct Permission {
    #[serde(default)]
    user: String,
    #[serde(default)]
    vhost: String,
    configure: String,
    write: String,
    read: String,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct TopicPermission {
    #[serde(default)]
    user: String,
    #[serde(default)]
    vhost: String,
    exchange: String,
    write: String,
    read: String,
}

fn source(pattern: &Pattern) -> String {
    pattern.source().to_owned()
}

impl Permission {
    pub(crate) fn all_in<'a>((vhost, rules): (&'a Name, &'a VhostRules)) -> impl Iterator<Item = Self> {
        rules.permissions.iter().map(move |(user, granted)| {
            let [configure, write, read] = [&granted.configure, &granted.write, &granted.read].map(source);
            Self { user: user.to_string(), vhost: vhost.to_string(), configure, write, read }
        })
    }

    pub(crate) fn edit(self) -> Edit {
        let patterns = Some([self.configure, self.write, self.read]);
        Edit::Permission { vhost: (*self.vhost).into(), user: (*self.user).into(), patterns }
    }
}

impl TopicPermission {
    pub(crate) fn all_in<'a>((vhost, rules): (&'a Name, &'a VhostRules)) -> impl Iterator<Item = Self> {
        rules.topic_permissions.iter().flat_map(move |(user, exchanges)| {
            exchanges.iter().map(move |(exchange, granted)| {
                let [user, vhost, exchange] = [user, vhost, exchange].map(Name::to_string);
                Self { user, vhost, exchange, write: source(&granted.write), read: source(&granted.read) }
            })
        })
    }

    pub(crate) fn edit(self) -> Edit {
        let [vhost, user, exchange] = [&*self.vhost, &self.user, &self.exchange].map(Name::from);
        Edit::TopicPermission { vhost, user, exchange, patterns: Some([self.write, self.read]) }
    }
}

impl Listed for Permission {
    fn names(&self) -> (&str, &str) {
        (&self.vhost, &self.user)
    }
}

impl Listed for TopicPermission {
    fn names(&self) -> (&str, &str) {
        (&self.vhost, &self.user)
    }
}

/// Those of the vhost and the user in the path, as far as it names them.
fn matching<T: Listed>(
    call: &Call,
    all_in: impl Fn((&Name, &VhostRules)) -> Vec<T>,
) -> Result<Vec<T>, Failure> {
    let (vhosts, user) = (call.vhosts()?, call.optional("user"));
    call.broker().rules(|rules| {
        user.map(|user| found(rules.users.get(user.as_bytes()))).transpose()?;
        let all = vhosts.iter().filter_map(|name| rules.vhosts.get_key_value(name)).flat_map(all_in);
        Ok(all.filter(|item| user.is_none_or(|user| item.names().1 == user)).collect())
    })
}

fn permissions(call: &Call) -> Result<Vec<Permission>, Failure> {
    matching(call, |vhost| Permission::all_in(vhost).collect())
}

fn topic_permissions(call: &Call) -> Result<Vec<TopicPermission>, Failure> {
    matching(call, |vhost| TopicPermission::all_in(vhost).collect())
}

fn vhost_in<'a>(call: &Call, rules: &'a Rules) -> Option<&'a VhostRules> {
    rules.vhosts.get(call.param("vhost").as_bytes())
}

/// Lists permissions.
#[utoipa::path(get, path = "/api/permissions", responses((status = 200, body = [Permission])))]
async fn list(call: Administrator) -> Reply {
    call.list(permissions(&call)?)
}

/// Shows a user's permission in a vhost.
#[utoipa::path(get, path = "/api/permissions/{vhost}/{user}", responses((status = 200, body = Permission)))]
async fn show(call: Administrator) -> Reply {
    call.show(&found(permissions(&call)?.pop())?)
}

/// Sets a user's permission in a vhost. It applies at once to open channels.
#[utoipa::path(put, path = "/api/permissions/{vhost}/{user}", request_body = Permission)]
async fn put(call: Administrator, Json(body): Json<Permission>) -> Reply {
    let (vhost, user) = (call.param("vhost").to_owned(), call.param("user").to_owned());
    call.put(|rules| {
        let existed =
            vhost_in(&call, rules).is_some_and(|vhost| vhost.permissions.contains_key(user.as_bytes()));
        Ok((vec![Permission { vhost, user, ..body }.edit()], existed))
    })
    .await
}

/// Takes a user's permission in a vhost away.
#[utoipa::path(delete, path = "/api/permissions/{vhost}/{user}")]
async fn delete(call: Administrator) -> Reply {
    let [vhost, user] = ["vhost", "user"].map(|name| Name::from(call.param(name)));
    call.delete(|rules| {
        vhost_in(&call, rules)?.permissions.get(&user)?;
        Some(vec![Edit::Permission { vhost, user, patterns: None }])
    })
    .await
}

/// Lists topic permissions.
#[utoipa::path(get, path = "/api/topic-permissions", responses((status = 200, body = [TopicPermission])))]
async fn list_topics(call: Administrator) -> Reply {
    call.list(topic_permissions(&call)?)
}

/// Lists a user's topic permissions in a vhost, of which there must be some.
#[utoipa::path(get, path = "/api/topic-permissions/{vhost}/{user}", responses((status = 200, body = [TopicPermission])))]
async fn show_topics(call: Administrator) -> Reply {
    call.list(found(Some(topic_permissions(&call)?).filter(|all| !all.is_empty()))?)
}

/// Restricts a user's routing keys in one topic exchange.
#[utoipa::path(put, path = "/api/topic-permissions/{vhost}/{user}", request_body = TopicPermission)]
async fn put_topic(call: Administrator, Json(body): Json<TopicPermission>) -> Reply {
    let (vhost, user) = (call.param("vhost").to_owned(), call.param("user").to_owned());
    call.put(|rules| {
        let own = vhost_in(&call, rules).and_then(|vhost| vhost.topic_permissions.get(user.as_bytes()));
        let existed = own.is_some_and(|own| own.contains_key(body.exchange.as_bytes()));
        Ok((vec![TopicPermission { vhost, user, ..body }.edit()], existed))
    })
    .await
}

/// Removes a user's topic permissions in a vhost, for one exchange or for all.
#[utoipa::path(delete, path = "/api/topic-permissions/{vhost}/{user}")]
async fn delete_topics(call: Administrator) -> Reply {
    let [vhost, user] = ["vhost", "user"].map(|name| Name::from(call.param(name)));
    call.delete(|rules| {
        let exchanges = vhost_in(&call, rules)?.topic_permissions.get(&user)?.keys();
        let named =
            exchanges.filter(|name| call.optional("exchange").is_none_or(|wanted| wanted == &***name));
        let removal = |exchange: &Name| {
            let (vhost, user, exchange) = (vhost.clone(), user.clone(), exchange.clone());
            Edit::TopicPermission { vhost, user, exchange, patterns: None }
        };
        Some(named.map(removal).collect::<Vec<_>>()).filter(|edits| !edits.is_empty())
    })
    .await
}
