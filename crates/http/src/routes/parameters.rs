//! Runtime parameters. Those of a vhost are another view of its limits and its operator policies.

use leveret_broker::{Edit, Name, Quotas, Rules, Tier, VhostRules};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::policies::{self, Policy, PolicyBody};
use super::users::quotas;
use crate::call::{Administrator, Call, Policymaker};
use crate::failure::{Failure, Reply, done, found};
use crate::fields::{to_json, unwrap, wrap};
use crate::input::Json;
use crate::listing::Listed;
use crate::openapi::{Aliases, Routes};

const LIMITS: &str = "vhost-limits";
const OPERATOR_POLICY: &str = "operator_policy";

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/parameters/{component}", "/api/parameters/{component}/{vhost}"])
        .routes(routes!(show, put, delete))
        .routes(routes!(list_globals))
        .routes(routes!(show_global, put_global, delete_global))
        .routes(routes!(show_cluster_name, put_cluster_name))
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct Parameter {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) vhost: String,
    #[serde(default)]
    component: String,
    #[serde(default)]
    name: String,
    value: Value,
}

impl Parameter {
    pub(crate) fn all_in<'a>(vhost: &'a str, rules: &'a VhostRules) -> impl Iterator<Item = Self> {
        let parameter = move |component: &str, name, value| Self {
            vhost: vhost.to_owned(),
            component: component.to_owned(),
            name,
            value,
        };
        let limits = (!rules.quotas.is_empty())
            .then(|| parameter(LIMITS, "limits".to_owned(), to_json(&rules.quotas)));
        let policies = Policy::all_in(vhost, rules, Tier::Operator);
        policies
            .map(move |policy| parameter(OPERATOR_POLICY, policy.name, to_json(&policy.body)))
            .chain(limits)
    }

    pub(crate) fn edit(self, vhost: Name) -> Result<Edit, String> {
        let invalid = |error: serde_json::Error| format!("value: {error}");
        match &*self.component {
            LIMITS => Ok(Edit::VhostQuotas {
                vhost,
                quotas: quotas(serde_json::from_value(self.value).map_err(invalid)?)?,
            }),
            OPERATOR_POLICY => {
                let body: PolicyBody = serde_json::from_value(self.value).map_err(invalid)?;
                Ok(body.edit(vhost, Tier::Operator, &self.name))
            }
            other => Err(format!(
                "the component '{other}' is not supported; there are {LIMITS} and {OPERATOR_POLICY}"
            )),
        }
    }
}

impl Listed for Parameter {
    fn names(&self) -> (&str, &str) {
        (&self.vhost, &self.name)
    }
}

fn matching(call: &Call) -> Result<Vec<Parameter>, Failure> {
    let (vhosts, fits) =
        (call.vhosts()?, |part, value: &str| call.optional(part).is_none_or(|wanted| wanted == value));
    Ok(call.broker().rules(|rules| {
        let vhosts = vhosts.iter().filter_map(|vhost| rules.vhosts.get_key_value(vhost));
        let all = vhosts.flat_map(|(vhost, rules)| Parameter::all_in(vhost, rules));
        all.filter(|parameter| fits("component", &parameter.component) && fits("name", &parameter.name))
            .collect()
    }))
}

/// Lists the parameters of vhosts.
#[utoipa::path(get, path = "/api/parameters", responses((status = 200, body = [Parameter])))]
async fn list(call: Policymaker) -> Reply {
    call.list(matching(&call)?)
}

/// Shows a vhost's parameter.
#[utoipa::path(get, path = "/api/parameters/{component}/{vhost}/{name}", responses((status = 200, body = Parameter)))]
async fn show(call: Policymaker) -> Reply {
    call.show(&found(matching(&call)?.pop())?)
}

/// Sets a vhost's parameter, of the component `vhost-limits` or `operator_policy`.
#[utoipa::path(put, path = "/api/parameters/{component}/{vhost}/{name}", request_body = Parameter)]
async fn put(call: Administrator, Json(body): Json<Parameter>) -> Reply {
    let (component, name) = (call.param("component").to_owned(), call.param("name").to_owned());
    let edit = Parameter { component, name, ..body }.edit(call.vhost()?).map_err(Failure::bad_request)?;
    let existed = !matching(&call)?.is_empty();
    call.put(|_| Ok((vec![edit], existed))).await
}

/// Deletes a vhost's parameter.
#[utoipa::path(delete, path = "/api/parameters/{component}/{vhost}/{name}")]
async fn delete(call: Administrator) -> Reply {
    if found(matching(&call)?.pop())?.component == OPERATOR_POLICY {
        return policies::remove(&call, Tier::Operator).await;
    }
    let edit = Edit::VhostQuotas { vhost: call.vhost()?, quotas: Quotas::new() };
    call.delete(|_| Some(vec![edit])).await
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct GlobalParameter {
    #[serde(default)]
    name: String,
    pub(super) value: Value,
}

impl GlobalParameter {
    pub(crate) fn all(rules: &Rules) -> impl Iterator<Item = Self> {
        rules
            .global_parameters
            .iter()
            .map(|(name, value)| Self { name: name.to_string(), value: unwrap(value) })
    }

    pub(super) fn named(call: &Call, name: &str) -> Option<Self> {
        call.broker().rules(|rules| Self::all(rules).find(|parameter| parameter.name == name))
    }

    pub(crate) fn edit(self) -> Result<Edit, String> {
        Ok(Edit::GlobalParameter { name: (*self.name).into(), value: Some(wrap(self.value)?) })
    }

    async fn put(self, call: &Call) -> Reply {
        let name = self.name.clone();
        let edit = self.edit().map_err(Failure::bad_request)?;
        call.put(|rules| Ok((vec![edit], rules.global_parameters.contains_key(name.as_bytes())))).await
    }
}

impl Listed for GlobalParameter {
    fn names(&self) -> (&str, &str) {
        ("", &self.name)
    }
}

/// Lists global parameters.
#[utoipa::path(get, path = "/api/global-parameters", responses((status = 200, body = [GlobalParameter])))]
async fn list_globals(call: Policymaker) -> Reply {
    call.list(call.broker().rules(|rules| GlobalParameter::all(rules).collect()))
}

/// Shows a global parameter.
#[utoipa::path(get, path = "/api/global-parameters/{name}", responses((status = 200, body = GlobalParameter)))]
async fn show_global(call: Policymaker) -> Reply {
    call.show(&found(GlobalParameter::named(&call, call.param("name")))?)
}

/// Sets a global parameter to any value.
#[utoipa::path(put, path = "/api/global-parameters/{name}", request_body = GlobalParameter)]
async fn put_global(call: Policymaker, Json(body): Json<GlobalParameter>) -> Reply {
    GlobalParameter { name: call.param("name").to_owned(), ..body }.put(&call).await
}

/// Deletes a global parameter.
#[utoipa::path(delete, path = "/api/global-parameters/{name}")]
async fn delete_global(call: Policymaker) -> Reply {
    let name = Name::from(call.param("name"));
    call.delete(|rules| {
        rules.global_parameters.get(&name).map(|_| vec![Edit::GlobalParameter { name, value: None }])
    })
    .await
}

#[derive(Deserialize, Serialize, ToSchema)]
struct ClusterName {
    name: String,
}

/// Shows the cluster's name.
#[utoipa::path(get, path = "/api/cluster-name", responses((status = 200, body = ClusterName)))]
async fn show_cluster_name(call: Call) -> Reply {
    call.show(&ClusterName { name: call.broker().cluster_name() })
}

/// Sets the cluster's name.
#[utoipa::path(put, path = "/api/cluster-name", request_body = ClusterName)]
async fn put_cluster_name(call: Administrator, Json(body): Json<ClusterName>) -> Reply {
    GlobalParameter { name: "cluster_name".to_owned(), value: body.name.into() }.put(&call).await.and(done())
}
