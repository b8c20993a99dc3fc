//! Clients' connections. A monitor sees all of them, and any other user their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::HeaderMap;
use leveret_broker::Presence;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::call::Call;
use crate::failure::{Failure, Reply, done, found};
use crate::fields::Fields;
use crate::listing::Rows;
use crate::openapi::{Aliases, Routes};
use crate::rates::{Octets, Past, Windows};

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/vhosts/{vhost}/connections", "/api/connections/username/{user}"])
        .routes(routes!(show))
        .aliased(routes!(close), &["/api/connections/username/{user}"])
}

#[derive(Clone, Serialize, ToSchema)]
pub(super) struct ConnectionDetails {
    pub(super) name: String,
    pub(super) peer_host: String,
    pub(super) peer_port: u16,
}

impl ConnectionDetails {
    pub(super) fn new(connection: &Presence) -> Self {
        let origin = connection.origin();
        Self { name: origin.name(), peer_host: origin.peer.ip().to_string(), peer_port: origin.peer.port() }
    }
}

#[derive(Serialize, ToSchema)]
struct Connection {
    #[serde(flatten)]
    details: ConnectionDetails,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_provided_name: Option<String>,
    host: String,
    port: u16,
    node: String,
    vhost: String,
    user: String,
    /// `running` or `blocked`.
    state: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    protocol: &'static str,
    auth_mechanism: &'static str,
    connected_at: u64,
    /// The heartbeat, in seconds.
    timeout: u16,
    frame_max: u32,
    channel_max: u16,
    channels: usize,
    client_properties: Fields,
    ssl: bool,
    /// `ssl_protocol`, `ssl_cipher`, `peer_cert_subject` and so on.
    #[serde(flatten)]
    tls: BTreeMap<&'static str, String>,
    #[serde(flatten)]
    octets: Octets,
}

pub(super) fn state(connection: &Presence) -> &'static str {
    if connection.blocked.load(Relaxed) { "blocked" } else { "running" }
}

fn describe(call: &Call, connection: &Presence, windows: Windows) -> Connection {
    let origin = connection.origin();
    let own_name = origin.client_properties.as_table().get("connection_name");
    Connection {
        details: ConnectionDetails::new(connection),
        user_provided_name: own_name.and_then(|name| name.as_str()).map(str::to_owned),
        host: origin.local.ip().to_string(),
        port: origin.local.port(),
        node: call.api.node_name(),
        vhost: connection.vhost().to_string(),
        user: connection.user().to_string(),
        state: state(connection),
        kind: "network",
        protocol: origin.protocol,
        auth_mechanism: origin.mechanism,
        connected_at: connection.since,
        timeout: origin.heartbeat_seconds,
        frame_max: origin.frame_max,
        channel_max: origin.channel_max,
        channels: connection.channels().len(),
        client_properties: Fields(origin.client_properties.clone()),
        ssl: !origin.tls.is_empty(),
        tls: origin.tls.iter().cloned().collect(),
        octets: Octets::new(
            &connection.figures(),
            &Past::of(call.broker(), &[connection.series()], windows.data),
        ),
    }
}

/// Those that the user may see, of the vhost, the user or the connection in the path.
pub(super) fn matching(call: &Call) -> Result<Vec<Arc<Presence>>, Failure> {
    call.monitored_vhosts()?;
    let fits = |part, value: &str| call.optional(part).is_none_or(|wanted| wanted == value);
    let mut connections = call.broker().connections();
    connections.retain(|connection| {
        (call.is_monitor() || *connection.user() == call.user.name)
            && fits("vhost", connection.vhost())
            && fits("user", connection.user())
            && call.optional("connection").is_none_or(|name| name == connection.origin().name())
    });
    if call.optional("connection").is_some() && connections.is_empty() {
        return Err(Failure::not_found());
    }
    Ok(connections)
}

struct Connections<'a>(&'a Call);

impl Rows for Connections<'_> {
    type Row = (String, Arc<Presence>);
    type Item = Connection;

    fn names((name, connection): &Self::Row) -> (&str, &str) {
        (connection.vhost(), name)
    }

    fn describe(&self, rows: &[Self::Row]) -> Vec<Connection> {
        rows.iter().map(|(_, connection)| describe(self.0, connection, Windows::default())).collect()
    }
}

/// Lists connections.
#[utoipa::path(get, path = "/api/connections", responses((status = 200, body = [Connection])))]
async fn list(call: Call) -> Reply {
    let rows = matching(&call)?.into_iter().map(|connection| (connection.origin().name(), connection));
    call.list_rows(&Connections(&call), rows.collect())
}

/// Shows a connection.
#[utoipa::path(get, path = "/api/connections/{connection}", responses((status = 200, body = Connection)))]
async fn show(call: Call) -> Reply {
    call.show(&describe(&call, &matching(&call)?[0], call.windows()?))
}

/// Closes a connection, or all of a user's. The client is told the header `X-Reason`.
#[utoipa::path(delete, path = "/api/connections/{connection}")]
async fn close(call: Call, headers: HeaderMap) -> Reply {
    let connections = matching(&call)?;
    let owner = call.optional("user").or(connections.first().map(|connection| &**connection.user()));
    if found(owner)? != &*call.user.name {
        call.require_administrator()?;
    }
    let reason = headers.get("x-reason").map(|reason| String::from_utf8_lossy(reason.as_bytes()));
    let reason = reason.unwrap_or("Closed via management plugin".into());
    connections.iter().for_each(|connection| connection.dismiss(reason.to_string()));
    done()
}
