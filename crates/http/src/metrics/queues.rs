//! The series about queues: summed, or one for each queue.

use std::fmt::Result;

use leveret_broker::{Broker, Millis, QueueReport, QueueState, Tally, Totals};

use super::families::Families;
use super::node::DROPS;

/// The family that RabbitMQ's detailed endpoint has it in, the name, help, and the value at a time.
type Metric = (&'static str, &'static str, &'static str, fn(&QueueState, Millis) -> u64);

const COARSE: &str = "queue_coarse_metrics";
const FINE: &str = "queue_metrics";
const DELIVERY: &str = "queue_delivery_metrics";
const METRICS: [Metric; 18] = [
    (COARSE, "rabbitmq_queue_messages", "All messages", |q, _| q.counts.messages()),
    (COARSE, "rabbitmq_queue_messages_ready", "Messages that wait for a consumer", |q, _| q.counts.ready),
    (COARSE, "rabbitmq_queue_messages_unacked", "Messages that consumers hold", |q, _| {
        q.counts.unacknowledged
    }),
    ("queue_consumer_count", "rabbitmq_queue_consumers", "Consumers", |q, _| q.counts.consumers),
    (FINE, "rabbitmq_queue_messages_bytes", "Bodies that are ready or held", |q, _| {
        q.counts.ready_bytes + q.counts.unacknowledged_bytes
    }),
    (FINE, "rabbitmq_queue_messages_ready_bytes", "Bodies that are ready", |q, _| q.counts.ready_bytes),
    (FINE, "rabbitmq_queue_messages_unacked_bytes", "Bodies that are held", |q, _| {
        q.counts.unacknowledged_bytes
    }),
    (FINE, "leveret_queue_messages_delayed", "Messages that are not due yet", |q, _| q.counts.delayed),
    (
        FINE,
        "leveret_queue_oldest_message_age_seconds",
        "Age of the oldest message that is not delayed",
        |q, now| q.oldest.map_or(0, |time| now.saturating_sub(time) / 1000),
    ),
    (DELIVERY, "rabbitmq_queue_messages_published_total", "Messages that entered", |q, _| {
        q.traffic[Tally::Published]
    }),
    (DELIVERY, "rabbitmq_queue_messages_delivered_ack_total", "Deliveries that need an ack", |q, _| {
        q.traffic[Tally::Delivered]
    }),
    (DELIVERY, "rabbitmq_queue_messages_delivered_total", "Deliveries that need no ack", |q, _| {
        q.traffic[Tally::DeliveredNoAck]
    }),
    (DELIVERY, "rabbitmq_queue_get_ack_total", "Gets that need an ack", |q, _| q.traffic[Tally::Fetched]),
    (DELIVERY, "rabbitmq_queue_get_total", "Gets that need no ack", |q, _| q.traffic[Tally::FetchedNoAck]),
    (DELIVERY, "rabbitmq_queue_get_empty_total", "Gets that found nothing", |q, _| {
        q.traffic[Tally::FetchedNothing]
    }),
    (DELIVERY, "rabbitmq_queue_messages_redelivered_total", "Repeated deliveries", |q, _| {
        q.traffic[Tally::Redelivered]
    }),
    (DELIVERY, "rabbitmq_queue_messages_acked_total", "Acknowledgements", |q, _| {
        q.traffic[Tally::Acknowledged]
    }),
    (DELIVERY, "leveret_queue_messages_dropped_total", "Messages that were discarded", |q, _| {
        DROPS.iter().map(|&(tally, _)| q.traffic[tally]).sum()
    }),
];

pub(super) fn summed(out: &mut Families<'_>, broker: &Broker, totals: &Totals) -> Result {
    let all = QueueState { counts: totals.counts, traffic: totals.queue_traffic, oldest: totals.oldest };
    METRICS.iter().try_for_each(|(_, name, help, value)| out.single(name, help, value(&all, broker.now())))
}

/// With `families`, only those, and under the detailed endpoint's names. As in RabbitMQ, a queue has a counter
/// only once that has counted something.
pub(super) fn each(
    out: &mut Families<'_>,
    broker: &Broker,
    queues: &[QueueReport],
    families: Option<&[String]>,
) -> Result {
    let (now, wanted) =
        (broker.now(), |family: &str| families.is_none_or(|all| all.iter().any(|name| name == family)));
    for (family, name, help, value) in METRICS.iter().filter(|(family, ..)| wanted(family)) {
        let name = if families.is_some() { name.replacen('_', "_detailed_", 1) } else { (*name).to_owned() };
        let series = queues.iter().map(|queue| {
            ([("vhost", &*queue.vhost), ("queue", &*queue.definition.name)], value(&queue.state, now))
        });
        out.labelled(&name, help, series.filter(|&(_, value)| value > 0 || *family != DELIVERY))?;
    }
    Ok(())
}
