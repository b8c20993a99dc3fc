//! Users.

use leveret_broker::{Broker, Edit, Name, Password, Quotas, Rules, UserDefinition};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call};
use crate::failure::{Failure, Reply, found};
use crate::fields::Fields;
use crate::input::{Json, Secret, Tags, given};
use crate::listing::Listed;
use crate::openapi::Routes;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(list_without_permissions))
        .routes(routes!(show, put, delete))
        .routes(routes!(delete_many))
        .routes(routes!(whoami))
}

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct User {
    name: String,
    password_hash: String,
    hashing_algorithm: &'static str,
    tags: Tags,
    #[schema(value_type = BTreeMap<String, i64>)]
    limits: Quotas,
}

impl User {
    pub(crate) fn new(
        name: &Name,
        user: &UserDefinition,
        hash: fn(&Password) -> (&'static str, String),
    ) -> Self {
        let (hashing_algorithm, password_hash) = hash(&user.password);
        let (tags, limits) = (Tags(user.tags.clone()), user.quotas.clone());
        Self { name: name.to_string(), password_hash, hashing_algorithm, tags, limits }
    }
}

impl Listed for User {
    fn names(&self) -> (&str, &str) {
        ("", &self.name)
    }
}

/// What is left out stays as it is. An empty `password` or `password_hash` removes the password.
#[derive(Deserialize, ToSchema)]
pub(crate) struct UserBody {
    #[serde(default)]
    pub(crate) name: String,
    password: Option<Secret>,
    password_hash: Option<Secret>,
    hashing_algorithm: Option<String>,
    tags: Option<Tags>,
    limits: Option<Fields>,
}

/// A body whose password has been hashed.
pub(crate) struct UserChange {
    password: Option<Password>,
    tags: Option<Tags>,
    quotas: Option<Quotas>,
}

impl UserBody {
    pub(crate) async fn hash(self, broker: &Broker) -> Result<UserChange, String> {
        let has_hash = self.password_hash.as_ref().is_some_and(|hash| !hash.0.is_empty());
        let password =
            match (self.password.filter(|plain| !(has_hash && plain.0.is_empty())), self.password_hash) {
                (Some(_), _) if has_hash => {
                    return Err("give a password or a password_hash, not both".to_owned());
                }
                (Some(plain), _) => Some(broker.hash_password(plain.0).await),
                (None, Some(hash)) => Some(
                    Password::import(given(self.hashing_algorithm.as_deref()), &hash.0)
                        .map_err(|error| error.to_string())?,
                ),
                (None, None) => None,
            };
        Ok(UserChange { password, tags: self.tags, quotas: self.limits.map(quotas).transpose()? })
    }
}

pub(crate) fn quotas(Fields(limits): Fields) -> Result<Quotas, String> {
    let quotas = limits.as_table().iter().map(|(name, limit)| {
        let name = Name::from(&*String::from_utf8_lossy(name));
        let limit = limit.as_i64().ok_or_else(|| format!("the limit '{name}' is not an integer"))?;
        Ok((name, limit))
    });
    quotas.collect()
}

impl UserChange {
    pub(crate) fn edit(self, name: Name, rules: &Rules) -> Edit {
        let old = rules.users.get(&name).cloned().unwrap_or_default();
        // A tool that writes back what it has read must not replace a slow hash with a quick one.
        let is_new =
            |new: &Password| ![old.password.export(), old.password.describe()].contains(&new.export());
        let user = UserDefinition {
            password: self.password.filter(is_new).unwrap_or(old.password),
            tags: self.tags.map_or(old.tags, |tags| tags.0),
            quotas: self.quotas.unwrap_or(old.quotas),
        };
        Edit::User { name, user: Some(user) }
    }
}

fn describe(call: &Call, keep: impl Fn(&Rules, &Name) -> bool) -> Vec<User> {
    call.broker().rules(|rules| {
        let users = rules.users.iter().filter(|(name, _)| keep(rules, name));
        users.map(|(name, user)| User::new(name, user, Password::describe)).collect()
    })
}

/// Lists users.
#[utoipa::path(get, path = "/api/users", responses((status = 200, body = [User])))]
async fn list(call: Administrator) -> Reply {
    call.list(describe(&call, |_, _| true))
}

/// Lists the users who may use no vhost.
#[utoipa::path(get, path = "/api/users/without-permissions", responses((status = 200, body = [User])))]
async fn list_without_permissions(call: Administrator) -> Reply {
    call.list(describe(&call, |rules, name| {
        !rules.vhosts.values().any(|vhost| vhost.permissions.contains_key(name))
    }))
}

/// Shows a user.
#[utoipa::path(get, path = "/api/users/{user}", responses((status = 200, body = User)))]
async fn show(call: Administrator) -> Reply {
    call.show(&found(describe(&call, |_, name| &**name == call.param("user")).pop())?)
}

/// Creates or changes a user.
#[utoipa::path(put, path = "/api/users/{user}", request_body = UserBody)]
async fn put(call: Administrator, Json(body): Json<UserBody>) -> Reply {
    let (name, change) = (Name::from(call.param("user")), body.hash(call.broker()).await);
    let change = change.map_err(Failure::bad_request)?;
    call.put(|rules| {
        let existed = rules.users.contains_key(&name);
        Ok((vec![change.edit(name, rules)], existed))
    })
    .await
}

fn removal(rules: &Rules, name: &str) -> Option<Edit> {
    rules.users.contains_key(name.as_bytes()).then(|| Edit::User { name: name.into(), user: None })
}

/// Deletes a user, and closes their connections.
#[utoipa::path(delete, path = "/api/users/{user}")]
async fn delete(call: Administrator) -> Reply {
    call.delete(|rules| Some(vec![removal(rules, call.param("user"))?])).await
}

#[derive(Deserialize, ToSchema)]
struct Users {
    users: Vec<String>,
}

/// Deletes those of several users who exist.
#[utoipa::path(post, path = "/api/users/bulk-delete", request_body = Users)]
async fn delete_many(call: Administrator, Json(body): Json<Users>) -> Reply {
    call.delete(|rules| Some(body.users.iter().filter_map(|name| removal(rules, name)).collect())).await
}

#[derive(Serialize, ToSchema)]
struct Caller {
    name: String,
    tags: Tags,
    is_internal_user: bool,
}

/// Shows the user who asks.
#[utoipa::path(get, path = "/api/whoami", responses((status = 200, body = Caller)))]
async fn whoami(call: Call) -> Reply {
    call.show(&Caller {
        name: call.user.name.to_string(),
        tags: Tags(call.user.tags.clone()),
        is_internal_user: true,
    })
}
