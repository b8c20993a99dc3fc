//! Bindings.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use leveret_broker::{BindingDefinition, Destination, Name};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::Call;
use crate::failure::{Failure, Reply, done, found};
use crate::fields::Fields;
use crate::input::Json;
use crate::listing::Listed;
use crate::openapi::{Aliases, Routes};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/bindings/{vhost}"])
        .routes(routes!(list_of_queue))
        .routes(routes!(list_of_exchange))
        .routes(routes!(list_between, bind))
        .routes(routes!(show, unbind))
}

#[derive(Clone, Copy, Deserialize, Serialize, ToSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
enum DestinationType {
    Queue,
    Exchange,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
pub(crate) struct BindingRecord {
    source: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) vhost: String,
    destination: String,
    destination_type: DestinationType,
    #[serde(default)]
    routing_key: String,
    #[serde(default)]
    arguments: Fields,
}

impl BindingRecord {
    pub(crate) fn new(vhost: &str, binding: BindingDefinition) -> Self {
        let (destination_type, destination) = match &binding.destination {
            Destination::Queue(name) => (DestinationType::Queue, name),
            Destination::Exchange(name) => (DestinationType::Exchange, name),
        };
        let [source, vhost, destination, routing_key] =
            [&binding.source, vhost, destination, &binding.key].map(str::to_owned);
        Self {
            source,
            vhost,
            destination,
            destination_type,
            routing_key,
            arguments: Fields(binding.arguments),
        }
    }

    pub(crate) fn definition(self) -> BindingDefinition {
        let [source, name, key] = [&*self.source, &self.destination, &self.routing_key].map(Name::from);
        let destination = match self.destination_type {
            DestinationType::Queue => Destination::Queue(name),
            DestinationType::Exchange => Destination::Exchange(name),
        };
        BindingDefinition { source, destination, key, arguments: self.arguments.0 }
    }

    pub(crate) fn order(&self) -> impl Ord + use<> {
        let arguments = self.arguments_as_json();
        (
            self.source.clone(),
            self.destination_type,
            self.destination.clone(),
            self.routing_key.clone(),
            arguments,
        )
    }

    fn arguments_as_json(&self) -> String {
        serde_json::to_string(&self.arguments).expect("plain data serialises")
    }

    /// Tools keep this, so it is the same in every release, and without arguments the same as RabbitMQ's.
    fn properties_key(&self) -> String {
        let key = utf8_percent_encode(&self.routing_key, ESCAPED).to_string().replace("%20", "+");
        match (key.is_empty(), self.arguments.0.is_empty()) {
            (true, true) => "~".to_owned(),
            (false, true) => key,
            (_, false) => {
                format!("{key}~{:016x}", xxhash_rust::xxh3::xxh3_64(self.arguments_as_json().as_bytes()))
            }
        }
    }
}

#[derive(Clone, Serialize, ToSchema)]
struct Binding {
    #[serde(flatten)]
    record: BindingRecord,
    /// Names the binding among those with the same ends.
    properties_key: String,
}

impl Binding {
    fn new(vhost: &str, binding: BindingDefinition) -> Self {
        let record = BindingRecord::new(vhost, binding);
        Self { properties_key: record.properties_key(), record }
    }
}

impl Listed for Binding {
    fn names(&self) -> (&str, &str) {
        (&self.record.vhost, &self.record.source)
    }
}

/// With the default exchange's, which binds every queue by its name.
fn matching(
    call: &Call,
    source: Option<&str>,
    destination: Option<&Destination>,
) -> Result<Vec<Binding>, Failure> {
    let mut all = Vec::new();
    for vhost in call.vhosts()? {
        let stated = call.broker().bindings(&vhost, source, destination);
        let mut bindings =
            if call.optional("vhost").is_some() { found(stated)? } else { stated.unwrap_or_default() };
        let queues = match (source.unwrap_or_default(), destination) {
            ("", None) => call.broker().queues(std::slice::from_ref(&vhost), None),
            ("", Some(Destination::Queue(name))) => {
                call.broker().queues(std::slice::from_ref(&vhost), Some(name))
            }
            _ => Vec::new(),
        };
        bindings.extend(queues.into_iter().map(|queue| BindingDefinition {
            source: Name::default(),
            destination: Destination::Queue(queue.name.clone()),
            key: queue.name,
            arguments: Default::default(),
        }));
        all.extend(bindings.into_iter().map(|binding| Binding::new(&vhost, binding)));
    }
    all.sort_by_cached_key(|binding| binding.record.order());
    Ok(all)
}

fn destination(call: &Call) -> Result<Destination, Failure> {
    match call.param("type") {
        "q" => Ok(Destination::Queue(call.param("destination").into())),
        "e" => Ok(Destination::Exchange(call.exchange("destination").into())),
        _ => Err(Failure::not_found()),
    }
}

fn between(call: &Call) -> Result<Vec<Binding>, Failure> {
    matching(call, Some(call.exchange("source")), Some(&destination(call)?))
}

fn named(call: &Call) -> Result<Binding, Failure> {
    let mut bindings = between(call)?;
    // RabbitMQ also takes a key that has lost a level of escaping on its way.
    let (wanted, is_plain) = (call.param("key"), |binding: &Binding| binding.record.arguments.0.is_empty());
    let exact = bindings.iter().position(|binding| binding.properties_key == wanted);
    let loose =
        || bindings.iter().position(|binding| is_plain(binding) && binding.record.routing_key == wanted);
    let index = found(exact.or_else(loose))?;
    Ok(bindings.swap_remove(index))
}

/// Lists bindings.
#[utoipa::path(get, path = "/api/bindings", responses((status = 200, body = [Binding])))]
async fn list(call: Call) -> Reply {
    call.list(matching(&call, None, None)?)
}

/// Lists a queue's bindings.
#[utoipa::path(get, path = "/api/queues/{vhost}/{name}/bindings", responses((status = 200, body = [Binding])))]
async fn list_of_queue(call: Call) -> Reply {
    call.list(matching(&call, None, Some(&Destination::Queue(call.param("name").into())))?)
}

/// Lists the bindings whose `source` or `destination` an exchange is.
#[utoipa::path(get, path = "/api/exchanges/{vhost}/{name}/bindings/{end}", responses((status = 200, body = [Binding])))]
async fn list_of_exchange(call: Call) -> Reply {
    let name = call.exchange("name");
    call.list(match call.param("end") {
        "source" => matching(&call, Some(name), None)?,
        "destination" => matching(&call, None, Some(&Destination::Exchange(name.into())))?,
        _ => return Err(Failure::not_found()),
    })
}

/// Lists the bindings from an exchange to a queue (`q`) or an exchange (`e`).
#[utoipa::path(get, path = "/api/bindings/{vhost}/e/{source}/{type}/{destination}", responses((status = 200, body = [Binding])))]
async fn list_between(call: Call) -> Reply {
    call.list(between(&call)?)
}

#[derive(Deserialize, ToSchema)]
struct BindingBody {
    routing_key: Option<String>,
    #[serde(default)]
    arguments: Fields,
}

/// Binds a queue (`q`) or an exchange (`e`).
#[utoipa::path(
    post,
    path = "/api/bindings/{vhost}/e/{source}/{type}/{destination}",
    request_body = BindingBody,
    responses((status = 201, description = "`Location` ends with the binding's `properties_key`"))
)]
async fn bind(call: Call, Json(body): Json<BindingBody>) -> Reply {
    let (source, key) = (call.exchange("source").into(), (*body.routing_key.unwrap_or_default()).into());
    let binding =
        BindingDefinition { source, destination: destination(&call)?, key, arguments: body.arguments.0 };
    let key = Binding::new("", binding.clone()).properties_key;
    call.errand()?.run(|session, answers| session.bind(binding, answers)).await?;
    let [destination, key] = [call.param("destination"), &key].map(|part| utf8_percent_encode(part, ESCAPED));
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("{destination}/{key}"))]).into_response())
}

/// Shows a binding, by its `properties_key`.
#[utoipa::path(get, path = "/api/bindings/{vhost}/e/{source}/{type}/{destination}/{key}", responses((status = 200, body = Binding)))]
async fn show(call: Call) -> Reply {
    call.show(&named(&call)?)
}

/// Removes a binding, by its `properties_key`.
#[utoipa::path(delete, path = "/api/bindings/{vhost}/e/{source}/{type}/{destination}/{key}")]
async fn unbind(call: Call) -> Reply {
    let binding = named(&call)?.record.definition();
    call.errand()?.run(|session, answers| session.unbind(binding, answers)).await?;
    done()
}
