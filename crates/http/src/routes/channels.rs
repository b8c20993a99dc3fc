//! Channels and consumers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use leveret_broker::{ChannelStatus, ConsumerStatus, Figures, Presence, Traffic};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::connections::{self, ConnectionDetails};
use crate::call::Call;
use crate::failure::{Failure, Reply, found};
use crate::fields::Fields;
use crate::listing::{Listed, Rows};
use crate::openapi::{Aliases, Routes};
use crate::rates::{MessageStats, Past, Windows};

pub(super) fn routes() -> Routes {
    Routes::new()
        .aliased(routes!(list), &["/api/vhosts/{vhost}/channels", "/api/connections/{connection}/channels"])
        .routes(routes!(show))
        .aliased(routes!(list_consumers), &["/api/consumers/{vhost}"])
}

#[derive(Serialize, ToSchema)]
struct Channel {
    name: String,
    number: u16,
    node: String,
    vhost: String,
    user: String,
    state: &'static str,
    connection_details: ConnectionDetails,
    confirm: bool,
    transactional: bool,
    consumer_count: usize,
    prefetch_count: u64,
    global_prefetch_count: u64,
    messages_unacknowledged: u64,
    messages_unconfirmed: u64,
    /// Absent until something has happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    message_stats: Option<MessageStats>,
    /// Absent in lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    consumer_details: Option<Vec<Consumer>>,
}

#[derive(Clone, Serialize, ToSchema)]
pub(super) struct Consumer {
    pub(super) consumer_tag: String,
    queue: QueueDetails,
    channel_details: ChannelDetails,
    ack_required: bool,
    pub(super) exclusive: bool,
    pub(super) active: bool,
    /// `up`, or `waiting` behind a single active consumer.
    activity_status: &'static str,
    prefetch_count: u32,
    /// In milliseconds; 0 for none.
    consumer_timeout: u64,
    arguments: Fields,
}

#[derive(Clone, Serialize, ToSchema)]
struct QueueDetails {
    name: String,
    vhost: String,
}

#[derive(Clone, Serialize, ToSchema)]
struct ChannelDetails {
    name: String,
    number: u16,
    connection_name: String,
    peer_host: String,
    peer_port: u16,
    node: String,
    user: String,
}

impl Listed for Consumer {
    fn names(&self) -> (&str, &str) {
        (&self.queue.vhost, &self.queue.name)
    }
}

fn name(connection: &Presence, channel: &ChannelStatus) -> String {
    format!("{} ({})", connection.origin().name(), channel.number)
}

fn describe_consumer(
    call: &Call,
    connection: &Presence,
    channel: &ChannelStatus,
    consumer: &ConsumerStatus,
) -> Consumer {
    let ConnectionDetails { name: connection_name, peer_host, peer_port } =
        ConnectionDetails::new(connection);
    let (name, node, user) = (name(connection, channel), call.api.node_name(), connection.user().to_string());
    let active = call.broker().is_active(connection, consumer);
    Consumer {
        consumer_tag: consumer.tag.to_string(),
        queue: QueueDetails { name: consumer.queue.to_string(), vhost: connection.vhost().to_string() },
        channel_details: ChannelDetails {
            name,
            number: channel.number,
            connection_name,
            peer_host,
            peer_port,
            node,
            user,
        },
        ack_required: !consumer.no_ack,
        exclusive: consumer.exclusive,
        active,
        activity_status: if active { "up" } else { "waiting" },
        prefetch_count: consumer.prefetch,
        consumer_timeout: consumer.timeout_millis.get(),
        arguments: Fields(consumer.arguments.clone()),
    }
}

pub(super) fn consumers(
    call: &Call,
    connections: &[Arc<Presence>],
    keep: impl Fn(&ConsumerStatus) -> bool,
) -> Vec<Consumer> {
    let mut all = Vec::new();
    for connection in connections {
        for channel in connection.channels() {
            let kept =
                channel.consumers().into_iter().filter(|consumer| consumer.is_listed() && keep(consumer));
            all.extend(kept.map(|consumer| describe_consumer(call, connection, &channel, &consumer)));
        }
    }
    all
}

type Row = (String, Arc<Presence>, Arc<ChannelStatus>);

fn describe(call: &Call, (name, connection, channel): &Row, windows: Windows) -> Channel {
    let figures = Figures { traffic: channel.traffic(), ..Figures::default() };
    let past = || Past::of(call.broker(), &[connection.channel_series(channel)], windows.messages);
    Channel {
        name: name.clone(),
        number: channel.number,
        node: call.api.node_name(),
        vhost: connection.vhost().to_string(),
        user: connection.user().to_string(),
        state: connections::state(connection),
        connection_details: ConnectionDetails::new(connection),
        confirm: channel.confirming.load(Relaxed),
        transactional: channel.transactional.load(Relaxed),
        consumer_count: channel.consumer_count(),
        prefetch_count: channel.prefetch.get(),
        global_prefetch_count: channel.shared_prefetch.get(),
        messages_unacknowledged: channel.unacknowledged.get(),
        messages_unconfirmed: channel.unconfirmed.get(),
        message_stats: (figures.traffic != Traffic::default()).then(|| MessageStats::new(&figures, &past())),
        consumer_details: None,
    }
}

struct Channels<'a>(&'a Call);

impl Rows for Channels<'_> {
    type Row = Row;
    type Item = Channel;

    fn names((name, connection, _): &Row) -> (&str, &str) {
        (connection.vhost(), name)
    }

    fn describe(&self, rows: &[Row]) -> Vec<Channel> {
        rows.iter().map(|row| describe(self.0, row, Windows::default())).collect()
    }
}

fn rows(call: &Call) -> Result<Vec<Row>, Failure> {
    let of = |connection: Arc<Presence>| {
        let channels = connection.channels().into_iter();
        channels.map(move |channel| (name(&connection, &channel), connection.clone(), channel))
    };
    Ok(connections::matching(call)?.into_iter().flat_map(of).collect())
}

/// Lists channels.
#[utoipa::path(get, path = "/api/channels", responses((status = 200, body = [Channel])))]
async fn list(call: Call) -> Reply {
    call.list_rows(&Channels(&call), rows(&call)?)
}

/// Shows a channel, with its consumers.
#[utoipa::path(get, path = "/api/channels/{name}", responses((status = 200, body = Channel)))]
async fn show(call: Call) -> Reply {
    let row @ (_, connection, channel) =
        &found(rows(&call)?.into_iter().find(|row| row.0 == call.param("name")))?;
    let listed = channel.consumers().into_iter().filter(|consumer| consumer.is_listed());
    let consumers = listed.map(|consumer| describe_consumer(&call, connection, channel, &consumer));
    call.show(&Channel {
        consumer_details: Some(consumers.collect()),
        ..describe(&call, row, call.windows()?)
    })
}

/// Lists consumers.
#[utoipa::path(get, path = "/api/consumers", responses((status = 200, body = [Consumer])))]
async fn list_consumers(call: Call) -> Reply {
    let (vhosts, mut connections) = (call.monitored_vhosts()?, call.broker().connections());
    connections.retain(|connection| vhosts.binary_search(connection.vhost()).is_ok());
    call.list(consumers(&call, &connections, |_| true))
}
