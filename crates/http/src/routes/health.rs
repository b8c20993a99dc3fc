//! Health checks. Each answers 200, or 503 with its reason.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use leveret_broker::{Name, Outcome, QueueDefinition};
use serde_json::{Value, json};
use utoipa_axum::routes;

use crate::Api;
use crate::call::Call;
use crate::failure::{self, Failure, Reply};
use crate::openapi::{Aliases, Routes};

pub(super) fn routes() -> Routes {
    let serving = [
        "/api/health/checks/ready-to-serve-clients",
        "/api/health/checks/virtual-hosts",
        "/api/health/checks/node-is-quorum-critical",
        "/api/health/checks/node-is-mirror-sync-critical",
        "/api/health/checks/quorum-queues-without-elected-leaders",
        "/api/health/checks/metadata-store/initialized",
        "/api/health/checks/metadata-store/initialized/with-data",
        "/api/healthchecks/node",
    ];
    Routes::new()
        .aliased(routes!(alarms), &["/api/health/checks/local-alarms"])
        .aliased(routes!(in_service), &serving)
        .routes(routes!(connection_limit))
        .routes(routes!(port_listener))
        .routes(routes!(protocol_listener))
        .routes(routes!(certificate_expiration))
        .routes(routes!(aliveness))
}

pub(crate) fn healthy() -> Response {
    verdict(None, json!({}))
}

/// `details` is an object.
fn verdict(problem: Option<&str>, mut details: Value) -> Response {
    details["status"] = if problem.is_some() { "failed" } else { "ok" }.into();
    let Some(reason) = problem else { return failure::json(&details) };
    details["reason"] = reason.into();
    (StatusCode::SERVICE_UNAVAILABLE, failure::json(&details)).into_response()
}

/// Fails while memory or disk space is low. It needs no login.
#[utoipa::path(get, path = "/api/health/checks/alarms", security(()), responses((status = 200), (status = 503)))]
async fn alarms(State(api): State<Arc<Api>>) -> Response {
    let Some(shortage) = api.broker.shortage() else { return healthy() };
    let resources = api.broker.resources();
    let raised = [("memory", resources.is_memory_short), ("disk", resources.is_disk_short)].into_iter();
    let alarms = raised
        .filter(|(_, on)| *on)
        .map(|(resource, _)| json!({"node": api.node_name(), "resource": resource}));
    verdict(Some(shortage.reason()), json!({"alarms": alarms.collect::<Vec<_>>()}))
}

/// Fails once the broker is stopping. A lone node that answers has recovered everything, and leads every queue.
#[utoipa::path(get, path = "/api/health/checks/is-in-service", responses((status = 200), (status = 503)))]
async fn in_service(call: Call) -> Response {
    verdict(call.broker().is_stopping().then_some("the broker is stopping"), json!({}))
}

/// Fails while new clients would have to wait.
#[utoipa::path(get, path = "/api/health/checks/below-node-connection-limit", responses((status = 200), (status = 503)))]
async fn connection_limit(call: Call) -> Response {
    let (connections, limit) = (call.broker().connections().len(), call.api.node.max_connections);
    let problem = (connections >= limit).then_some("node connection limit is reached");
    verdict(problem, json!({"connections": connections, "limit": limit}))
}

/// Fails unless something listens on the port.
#[utoipa::path(get, path = "/api/health/checks/port-listener/{port}", responses((status = 200), (status = 503)))]
async fn port_listener(call: Call) -> Reply {
    let port: u16 =
        call.param("port").parse().map_err(|_| Failure::bad_request("the port is not a number"))?;
    let ports: Vec<_> = call.api.node.listeners.iter().map(|listener| listener.address.port()).collect();
    Ok(match ports.contains(&port) {
        true => verdict(None, json!({"port": port})),
        false => verdict(Some("No active listener"), json!({"missing": port, "ports": ports})),
    })
}

/// Fails unless there is a listener for each of the protocols, which commas separate.
#[utoipa::path(get, path = "/api/health/checks/protocol-listener/{protocols}", responses((status = 200), (status = 503)))]
async fn protocol_listener(call: Call) -> Response {
    let protocols: Vec<_> = call.api.node.listeners.iter().map(|listener| listener.protocol).collect();
    let wanted = call.param("protocols").to_ascii_lowercase();
    let wanted = wanted.split(',').map(|name| match name {
        "amqp091" | "amqp0-9-1" => "amqp",
        "amqps" => "amqp/ssl",
        "prometheus" => "http/prometheus",
        name => name,
    });
    let missing: Vec<_> = wanted.filter(|name| !protocols.contains(name)).collect();
    match missing.is_empty() {
        true => verdict(None, json!({"protocols": protocols})),
        false => verdict(Some("No active listener"), json!({"missing": missing, "protocols": protocols})),
    }
}

/// Fails if a listener's certificate expires within so many `days`, `weeks`, `months` or `years`.
#[utoipa::path(get, path = "/api/health/checks/certificate-expiration/{within}/{unit}", responses((status = 200), (status = 503)))]
async fn certificate_expiration(call: Call) -> Reply {
    let units = [("days", 1), ("weeks", 7), ("months", 30), ("years", 365)];
    let days = units.into_iter().find(|(name, _)| *name == call.param("unit")).map(|(_, days)| days);
    let days =
        days.zip(call.param("within").parse::<u16>().ok()).map(|(days, count)| days * u64::from(count));
    let days =
        days.ok_or_else(|| Failure::bad_request("expected a number of days, weeks, months or years"))?;
    let horizon = SystemTime::now() + Duration::from_secs(days * 86_400);
    let listeners = call.api.node.listeners.iter();
    let expiring =
        listeners.filter(|listener| listener.tls.as_ref().is_some_and(|tls| tls.expires_at() <= horizon));
    let expired: Vec<_> = expiring
        .map(|listener| json!({"node": call.api.node_name(), "protocol": listener.protocol, "port": listener.address.port()}))
        .collect();
    Ok(if expired.is_empty() {
        healthy()
    } else {
        verdict(Some("Certificates expiring"), json!({"expired": expired}))
    })
}

/// Sends a message through the queue `aliveness-test`, which goes away a minute later.
#[utoipa::path(get, path = "/api/aliveness-test/{vhost}", responses((status = 200), (status = 503)))]
async fn aliveness(call: Call) -> Reply {
    const QUEUE: &str = "aliveness-test";
    let arguments = [("x-expires", leveret_fields::Value::I64(60_000))].into_iter().collect();
    let queue = QueueDefinition { name: Name::from(QUEUE), arguments, ..Default::default() };
    // It may have come from RabbitMQ, with other arguments.
    if call.broker().queues(&call.vhosts()?, Some(QUEUE)).is_empty() {
        call.errand()?.run(|session, answers| session.declare_queue(queue, answers)).await?;
    }
    call.errand()?.publish(("", QUEUE), Default::default(), b"test_message").await?;
    let fetched = call.errand()?.get(QUEUE, 1, Outcome::Accepted).await?;
    Ok(verdict(fetched.is_empty().then_some("the message did not come back"), json!({})))
}
