//! Policies and operator policies.

use leveret_broker::{ApplyTo, Edit, Name, Policies, PolicyDefinition, Tier, VhostRules};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::{Administrator, Call, Policymaker};
use crate::failure::{Failure, Reply, found};
use crate::fields::Fields;
use crate::input::{Integer, Json, given};
use crate::listing::Listed;
use crate::openapi::{Aliases, Routes};

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/policies/{vhost}"])
        .routes(routes!(show, put, delete))
        .aliased(routes!(list_operators), &["/api/operator-policies/{vhost}"])
        .routes(routes!(show_operators, put_operators, delete_operators))
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct PolicyBody {
    pattern: String,
    /// `all`, `exchanges`, `queues`, `classic_queues`, `quorum_queues` or `streams`.
    #[serde(rename = "apply-to", default, deserialize_with = "apply_to")]
    #[schema(value_type = String)]
    apply_to: ApplyTo,
    definition: Fields,
    #[serde(default)]
    priority: Integer,
}

fn apply_to<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ApplyTo, D::Error> {
    let word = Option::<String>::deserialize(deserializer)?;
    given(word.as_deref()).map_or(Ok(ApplyTo::All), |word| ApplyTo::deserialize(word.into_deserializer()))
}

impl PolicyBody {
    pub(crate) fn edit(self, vhost: Name, tier: Tier, name: &str) -> Edit {
        let Self { pattern, apply_to, definition, priority } = self;
        let policy = Some(PolicyDefinition { pattern, apply_to, priority: priority.0, keys: definition.0 });
        Edit::Policy { vhost, tier, name: name.into(), policy }
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct Policy {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) vhost: String,
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) body: PolicyBody,
}

impl Policy {
    pub(crate) fn all_in<'a>(
        vhost: &'a str,
        rules: &'a VhostRules,
        tier: Tier,
    ) -> impl Iterator<Item = Self> {
        rules.policies(tier).values().map(move |policy| {
            let PolicyDefinition { pattern, apply_to, priority, keys } = policy.definition.clone();
            let body =
                PolicyBody { pattern, apply_to, definition: Fields(keys), priority: Integer(priority) };
            Self { vhost: vhost.to_owned(), name: policy.name.to_string(), body }
        })
    }
}

impl Listed for Policy {
    fn names(&self) -> (&str, &str) {
        (&self.vhost, &self.name)
    }
}

/// The policies in force for a queue or an exchange.
#[derive(Clone, Serialize, ToSchema)]
pub(super) struct Governed {
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    operator_policy: Option<String>,
    effective_policy_definition: Fields,
}

impl Governed {
    pub(super) fn new(policies: &Policies) -> Self {
        let [policy, operator_policy] =
            policies.0.each_ref().map(|policy| Some(policy.as_ref()?.name.to_string()));
        let is_governed = policy.is_some() || operator_policy.is_some();
        let effective_policy_definition =
            if is_governed { Fields(policies.merged()) } else { Fields::default() };
        Self { policy, operator_policy, effective_policy_definition }
    }
}

fn matching(call: &Call, tier: Tier) -> Result<Vec<Policy>, Failure> {
    let (vhosts, name) = (call.vhosts()?, call.optional("name"));
    Ok(call.broker().rules(|rules| {
        let vhosts = vhosts.iter().filter_map(|vhost| rules.vhosts.get_key_value(vhost));
        let all = vhosts.flat_map(|(vhost, rules)| Policy::all_in(vhost, rules, tier));
        all.filter(|policy| name.is_none_or(|name| name == policy.name)).collect()
    }))
}

pub(super) async fn set(call: &Call, tier: Tier, body: PolicyBody) -> Reply {
    let (vhost, name) = (call.vhost()?, call.param("name"));
    call.put(|rules| {
        let existed = found(rules.vhosts.get(&vhost))?.policies(tier).contains_key(name.as_bytes());
        Ok((vec![body.edit(vhost, tier, name)], existed))
    })
    .await
}

pub(super) async fn remove(call: &Call, tier: Tier) -> Reply {
    let (vhost, name) = (call.vhost()?, Name::from(call.param("name")));
    call.delete(|rules| {
        rules.vhosts.get(&vhost)?.policies(tier).get(&name)?;
        Some(vec![Edit::Policy { vhost, tier, name, policy: None }])
    })
    .await
}

/// Lists policies.
#[utoipa::path(get, path = "/api/policies", responses((status = 200, body = [Policy])))]
async fn list(call: Call) -> Reply {
    call.list(matching(&call, Tier::User)?)
}

/// Shows a policy.
#[utoipa::path(get, path = "/api/policies/{vhost}/{name}", responses((status = 200, body = Policy)))]
async fn show(call: Call) -> Reply {
    call.show(&found(matching(&call, Tier::User)?.pop())?)
}

/// Sets a policy. It is in force when this is answered.
#[utoipa::path(put, path = "/api/policies/{vhost}/{name}", request_body = PolicyBody)]
async fn put(call: Policymaker, Json(body): Json<PolicyBody>) -> Reply {
    set(&call, Tier::User, body).await
}

/// Deletes a policy.
#[utoipa::path(delete, path = "/api/policies/{vhost}/{name}")]
async fn delete(call: Policymaker) -> Reply {
    remove(&call, Tier::User).await
}

/// Lists operator policies.
#[utoipa::path(get, path = "/api/operator-policies", responses((status = 200, body = [Policy])))]
async fn list_operators(call: Call) -> Reply {
    call.list(matching(&call, Tier::Operator)?)
}

/// Shows an operator policy.
#[utoipa::path(get, path = "/api/operator-policies/{vhost}/{name}", responses((status = 200, body = Policy)))]
async fn show_operators(call: Call) -> Reply {
    call.show(&found(matching(&call, Tier::Operator)?.pop())?)
}

/// Sets an operator policy. It is in force when this is answered.
#[utoipa::path(put, path = "/api/operator-policies/{vhost}/{name}", request_body = PolicyBody)]
async fn put_operators(call: Administrator, Json(body): Json<PolicyBody>) -> Reply {
    set(&call, Tier::Operator, body).await
}

/// Deletes an operator policy.
#[utoipa::path(delete, path = "/api/operator-policies/{vhost}/{name}")]
async fn delete_operators(call: Administrator) -> Reply {
    remove(&call, Tier::Operator).await
}
