//! The series about the node as a whole.

use std::fmt::Result;

use leveret_broker::{SyncTimes, Tally, Totals};
use prometheus_client::encoding::NoLabelSet;
use prometheus_client::metrics::MetricType;

use super::Endpoint;
use super::families::Families;
use crate::rates::DELIVERIES;
use crate::{Api, RABBITMQ_VERSION, VERSION};

/// What clients do: RabbitMQ's name after `rabbitmq_global_messages_`, its name after `rabbitmq_channel_`, and help.
const CLIENT_COUNTERS: [(Tally, &str, &str, &str); 11] = [
    (Tally::Published, "received", "messages_published", "Messages that clients published"),
    (Tally::Confirmed, "confirmed", "messages_confirmed", "Publishes that were confirmed"),
    (
        Tally::Returned,
        "unroutable_returned",
        "messages_unroutable_returned",
        "Unroutable messages that were returned",
    ),
    (
        Tally::Unroutable,
        "unroutable_dropped",
        "messages_unroutable_dropped",
        "Unroutable messages that were dropped",
    ),
    (
        Tally::Delivered,
        "delivered_consume_manual_ack",
        "messages_delivered_ack",
        "Deliveries that need an ack",
    ),
    (
        Tally::DeliveredNoAck,
        "delivered_consume_auto_ack",
        "messages_delivered",
        "Deliveries that need no ack",
    ),
    (Tally::Fetched, "delivered_get_manual_ack", "get_ack", "Gets that need an ack"),
    (Tally::FetchedNoAck, "delivered_get_auto_ack", "get", "Gets that need no ack"),
    (Tally::FetchedNothing, "get_empty", "get_empty", "Gets that found no message"),
    (Tally::Redelivered, "redelivered", "messages_redelivered", "Deliveries that were flagged as repeated"),
    (Tally::Acknowledged, "acknowledged", "messages_acked", "Deliveries that were acknowledged"),
];
pub(super) const DROPS: [(Tally, &str); 6] = [
    (Tally::DroppedRejected, "rejected"),
    (Tally::DroppedExpired, "expired"),
    (Tally::DroppedOverflow, "maxlen"),
    (Tally::DroppedDeliveryLimit, "delivery_limit"),
    (Tally::DroppedDuplicate, "duplicate"),
    (Tally::DroppedUnroutable, "unroutable_later"),
];

/// RabbitMQ's dashboards join every series with these.
pub(super) fn identity(out: &mut Families<'_>, api: &Api, endpoint: Endpoint) -> Result {
    let endpoint = match endpoint {
        Endpoint::Aggregated => "aggregated",
        Endpoint::PerObject => "per-object",
        Endpoint::Detailed => "detailed",
    };
    let (node, cluster) = (api.node_name(), api.broker.cluster_name());
    let labels = [("rabbitmq_node", &*node), ("rabbitmq_cluster", &cluster), ("rabbitmq_endpoint", endpoint)];
    out.labelled("rabbitmq_identity_info", "The node and its cluster", [(labels, 1)])?;
    let labels = [("rabbitmq_version", RABBITMQ_VERSION), ("leveret_version", VERSION)];
    out.labelled("rabbitmq_build_info", "The level of compatibility, and the version", [(labels, 1)])
}

pub(super) fn write(out: &mut Families<'_>, api: &Api, totals: &Totals) -> Result {
    let (resources, (memory, files), churn) = (api.broker.resources(), (api.node.usage)(), totals.churn);
    let delivered = DELIVERIES.iter().map(|&tally| totals.traffic[tally]).sum();
    let singles = [
        ("connections", "Open connections", totals.connections),
        ("channels", "Open channels", totals.channels),
        ("consumers", "Consumers", totals.counts.consumers),
        ("global_consumers", "Consumers", totals.counts.consumers),
        ("channel_consumers", "Consumers", totals.counts.consumers),
        ("channel_messages_unacked", "Messages that consumers hold", totals.counts.unacknowledged),
        ("channel_messages_unconfirmed", "Publishes that wait for their confirm", totals.unconfirmed),
        ("queues", "Queues", totals.queues),
        ("connections_opened_total", "Connections that were opened", churn.connections_opened),
        ("connections_closed_total", "Connections that were closed", churn.connections_closed),
        ("channels_opened_total", "Channels that were opened", churn.channels_opened),
        ("channels_closed_total", "Channels that were closed", churn.channels_closed),
        ("queues_declared_total", "Declarations of queues", churn.queues_declared),
        ("queues_created_total", "Queues that were created", churn.queues_created),
        ("queues_deleted_total", "Queues that were deleted", churn.queues_deleted),
        ("connection_incoming_bytes_total", "Bytes from clients", totals.received_bytes),
        ("connection_outgoing_bytes_total", "Bytes to clients", totals.sent_bytes),
        (
            "global_messages_routed_total",
            "Messages that entered a queue",
            totals.queue_traffic[Tally::Published],
        ),
        ("global_messages_delivered_total", "Deliveries and gets", delivered),
        ("process_resident_memory_bytes", "Memory in use", memory),
        ("resident_memory_limit_bytes", "Publishers are blocked above this", api.node.memory_limit_bytes),
        ("disk_space_available_bytes", "Free space for the data directory", resources.disk_free_bytes),
        ("disk_space_available_limit_bytes", "Publishers are blocked below this", resources.disk_limit_bytes),
        ("process_open_fds", "Open files and sockets", files),
        ("process_max_fds", "The limit on open files and sockets", api.node.max_files),
        ("alarms_memory_used_watermark", "Whether memory is low", resources.is_memory_short.into()),
        ("alarms_free_disk_space_watermark", "Whether disk space is low", resources.is_disk_short.into()),
        ("erlang_uptime_seconds", "Time since the start", api.node.started.elapsed().as_secs()),
    ];
    singles
        .into_iter()
        .try_for_each(|(name, help, value)| out.single(&format!("rabbitmq_{name}"), help, value))?;
    for (tally, global, channel, help) in CLIENT_COUNTERS {
        out.single(&format!("rabbitmq_global_messages_{global}_total"), help, totals.traffic[tally])?;
        out.single(&format!("rabbitmq_channel_{channel}_total"), help, totals.traffic[tally])?;
    }
    losses(out, totals)?;
    logins(out, api)?;
    sync_times(out, &resources.sync_times)
}

fn losses(out: &mut Families<'_>, totals: &Totals) -> Result {
    let counted = totals.queue_traffic;
    for (&(dropped, reason), lettered) in DROPS.iter().zip(Tally::DEAD_LETTERED) {
        let series = [("disabled", dropped), ("at_least_once", lettered)];
        let series = series.map(|(strategy, tally)| ([("dead_letter_strategy", strategy)], counted[tally]));
        let name = format!("rabbitmq_global_messages_dead_lettered_{reason}_total");
        out.labelled(&name, "Messages that left their queue for this reason", series)?;
    }
    let drops = DROPS.map(|(tally, reason)| ([("reason", reason)], counted[tally]));
    let unroutable = ([("reason", "unroutable")], totals.traffic[Tally::Unroutable]);
    let drops = drops.into_iter().chain([unroutable]);
    out.labelled("leveret_messages_dropped_total", "Messages that were discarded", drops)?;
    out.single(
        "leveret_messages_refused_total",
        "Messages that a full queue refused",
        counted[Tally::Refused],
    )
}

fn logins(out: &mut Families<'_>, api: &Api) -> Result {
    let logins = api.broker.logins();
    for (suffix, succeeded, failed) in [("", 1, 1), ("_succeeded", 1, 0), ("_failed", 0, 1)] {
        let count = |logins: &leveret_broker::Logins| succeeded * logins.succeeded + failed * logins.failed;
        let series = logins.iter().map(|(&protocol, logins)| ([("protocol", protocol)], count(logins)));
        out.labelled(&format!("rabbitmq_auth_attempts{suffix}_total"), "Logins", series)?;
    }
    Ok(())
}

fn sync_times(out: &mut Families<'_>, times: &SyncTimes) -> Result {
    let bounds =
        SyncTimes::BOUNDS_MICROS.map(|micros| micros as f64 / 1e6).into_iter().chain([f64::INFINITY]);
    let buckets: Vec<_> = bounds.zip(times.counts).collect();
    let help = "Time to write and sync a group of messages";
    let mut histogram =
        out.0.encode_descriptor("leveret_sync_duration_seconds", help, None, MetricType::Histogram)?;
    histogram.encode_histogram::<NoLabelSet>(
        times.total.as_secs_f64(),
        times.counts.iter().sum(),
        &buckets,
        None,
    )
}
