//! The standard workloads, and Leveret's targets on them.

use anyhow::{Context, Result};

use crate::report::{Goal, Metric, Target};
use crate::workload::{
    Acknowledge, Assurance, BacklogPart, Delay, Flow, Kind, Mark, QueueKind, Routing, Workload,
};

pub(crate) const LEGEND: &str = "\
\"Safe\" is persistent messages in durable queues, confirms with up to 5,000 outstanding, prefetch 1,000 and
one ack for each message. \"Transient\" is transient messages and queues, no confirms, and auto-ack.
There is one producer, one consumer and one queue unless stated.

With no names, everything runs but the workloads that fill a queue first. The name `all` adds those too,
except for the two halves of `backlog`. A broker that ignores a feature is reported as \"unsupported\".";

fn transient(body_bytes: u32) -> Flow {
    Flow {
        body_bytes,
        headers: 0,
        mark: None,
        persistent: false,
        durable: false,
        producers: 1,
        consumers: 1,
        queues: 1,
        queue_kind: QueueKind::Plain,
        routing: Routing::Direct,
        assurance: Assurance::None,
        acknowledge: Acknowledge::Auto,
        reject_every: None,
        rate: None,
        in_flight: None,
    }
}

fn safe(body_bytes: u32) -> Flow {
    Flow {
        persistent: true,
        durable: true,
        assurance: Assurance::Confirms { window: 5_000 },
        acknowledge: Acknowledge::Each { prefetch: 1_000 },
        ..transient(body_bytes)
    }
}

fn workload(name: &'static str, summary: &'static str, kind: Kind, targets: &[(Metric, Goal)]) -> Workload {
    let targets = targets.iter().map(|&(metric, goal)| Target { metric, goal }).collect();
    Workload { name, summary, kind, targets }
}

fn throughput() -> [Workload; 15] {
    let steady = |name, times, summary, flow| {
        workload(name, summary, Kind::Steady(flow), &[(Metric::Deliveries, Goal::Times(times))])
    };
    let unconfirmed =
        |window, body_bytes| Flow { assurance: Assurance::Confirms { window }, ..safe(body_bytes) };
    let many_waiting = Flow { producers: 64, ..unconfirmed(1, 256) };
    let work = Flow { consumers: 8, acknowledge: Acknowledge::Each { prefetch: 1 }, ..transient(256) };
    let fanout = Flow { queues: 50, consumers: 5, routing: Routing::Fanout, ..safe(1024) };
    let topic = Flow { queues: 100, routing: Routing::Topic { bindings: 10_000 }, ..transient(256) };
    let spread = Flow { queues: 1_000, ..safe(256) };
    let transactions = Flow { assurance: Assurance::Transactions { messages: 100 }, ..safe(256) };
    let priority = Flow { queue_kind: QueueKind::Priority { levels: 10 }, ..safe(256) };
    let dead_letter = Flow { queue_kind: QueueKind::BehindTtl { milliseconds: 1 }, ..safe(256) };
    let quorum = Flow { queue_kind: QueueKind::Quorum, ..safe(1024) };
    [
        steady("transient-16", 60.0, "transient, 16 B", transient(16)),
        steady("transient-1k", 20.0, "transient, 1 KiB", transient(1024)),
        steady("durable-16", 40.0, "safe, 16 B", safe(16)),
        steady("durable-1k", 22.0, "safe, 1 KiB", safe(1024)),
        steady("durable-64k", 1.4, "safe, 64 KiB, 200 unconfirmed", unconfirmed(200, 64 << 10)),
        steady("confirm-1", 3.4, "safe, 256 B, waits for each confirm", unconfirmed(1, 256)),
        steady("confirm-1x64", 6.0, "confirm-1 with 64 producers", many_waiting),
        steady("work-prefetch-1", 11.0, "transient, 256 B, 8 consumers that ack with prefetch 1", work),
        steady("fanout-50", 45.0, "safe, 1 KiB, copied to 50 queues, 5 consumers", fanout),
        steady("topic-10k", 50.0, "transient, 256 B, 10,000 wildcard bindings, 100 queues", topic),
        steady("queues-1000", 50.0, "safe, 256 B, spread over 1,000 queues", spread),
        steady("tx-100", 13.0, "safe, 256 B, a commit for every 100 in place of confirms", transactions),
        steady("priority", 200.0, "safe, 256 B, 10 priorities", priority),
        steady("dead-letter", 27.0, "safe, 256 B, through a queue with a 1 ms TTL", dead_letter),
        steady("quorum-1k", 15.0, "durable-1k on a quorum queue", quorum),
    ]
}

fn latency_and_scale() -> [Workload; 7] {
    let backlog = |part| Kind::Backlog { flow: safe(256), messages: 5_000_000, part };
    let fill = (Metric::Fill, Goal::TimesOwn(2.0, "durable-1k"));
    let drain = (Metric::Drain, Goal::TimesOwn(2.0, "durable-1k"));
    let memory = |mebibytes| (Metric::PeakMemory, Goal::AtMost(mebibytes));
    [
        workload(
            "latency",
            "safe, 256 B, an even 10,000 a second",
            Kind::Steady(Flow { rate: Some(10_000), ..safe(256) }),
            &[(Metric::P50, Goal::OneIn(25.0)), (Metric::P99, Goal::OneIn(10.0))],
        ),
        workload(
            "connections",
            "10,000 connections with a channel each",
            Kind::Connections { count: 10_000 },
            &[memory(50.0)],
        ),
        workload(
            "declare",
            "10,000 durable queues, declared one at a time",
            Kind::Declare { queues: 10_000 },
            &[(Metric::Declares, Goal::Times(7.0)), memory(20.0)],
        ),
        workload(
            "churn",
            "connect, declare and bind a temporary queue, close; one at a time",
            Kind::Churn,
            &[(Metric::Connections, Goal::Times(25.0))],
        ),
        workload(
            "backlog",
            "safe, 256 B: fill a queue with 5,000,000, then drain it",
            backlog(BacklogPart::Both),
            &[fill, drain, memory(32.0)],
        ),
        workload(
            "backlog-fill",
            "fill the backlog and leave it",
            backlog(BacklogPart::Fill),
            &[fill, memory(32.0)],
        ),
        workload(
            "backlog-drain",
            "wait for the broker, then drain what backlog-fill left; give both the same flags",
            backlog(BacklogPart::Drain),
            &[drain, memory(32.0)],
        ),
    ]
}

/// Each feature follows its yardstick: the same messages and consumers on a plain queue.
fn queue_features() -> [Workload; 6] {
    let plain = |name, summary, flow: &Flow| workload(name, summary, Kind::Steady(flow.clone()), &[]);
    let half_of = |yardstick, name, summary, queue_kind, flow: &Flow| {
        let kind = Kind::Steady(Flow { queue_kind, ..flow.clone() });
        workload(name, summary, kind, &[(Metric::Deliveries, Goal::TimesOwn(0.5, yardstick))])
    };
    let keyed = &Flow { mark: Some(Mark::Key { keys: 100_000 }), consumers: 4, ..safe(256) };
    let unique = &Flow { mark: Some(Mark::Identity), ..safe(256) };
    let rejected = &Flow { reject_every: Some(100), ..safe(256) };
    // Short enough that identities also expire within a run of the usual length.
    let deduplicating = QueueKind::Deduplicating { milliseconds: 3_000 };
    let retrying = QueueKind::Retrying { milliseconds: 10 };
    [
        plain("keyed-plain", "safe, 256 B, one of 100,000 keys in a header, 4 consumers", keyed),
        half_of("keyed-plain", "keyed", "keyed-plain, in order for each key", QueueKind::Keyed, keyed),
        plain("dedup-plain", "safe, 256 B, a unique identity in a header", unique),
        half_of("dedup-plain", "dedup", "dedup-plain, deduplicated over 3 s", deduplicating, unique),
        plain("retry-plain", "safe, 256 B, one in 100 rejected once and requeued", rejected),
        half_of("retry-plain", "retry", "retry-plain, with 10 ms before each retry", retrying, rejected),
    ]
}

fn delays_and_streams() -> [Workload; 3] {
    // Within the usual warm-up, so that messages come due at the full rate throughout the timed window.
    let soon = Mark::DeliverAt(Delay { min_milliseconds: 100, max_milliseconds: 900 });
    let pending = Flow { mark: Some(Mark::DeliverAfter(Delay::FAR)), ..safe(256) };
    let stream = Flow { queue_kind: QueueKind::Stream, ..safe(256) };
    [
        workload(
            "delayed",
            "safe, 256 B, 10,000 come due each second; latency counts from the due time",
            Kind::Steady(Flow { mark: Some(soon), rate: Some(10_000), ..safe(256) }),
            &[(Metric::P99, Goal::AtMost(10_000.0))],
        ),
        workload(
            "delayed-pending",
            "safe, 256 B: fill a queue with 10,000,000 that are due in an hour to 30 days",
            Kind::Backlog { flow: pending, messages: 10_000_000, part: BacklogPart::Hold },
            &[(Metric::PeakMemory, Goal::AtMost(100.0))],
        ),
        workload(
            "stream-replay",
            "safe, 256 B: fill a stream with 1,000,000, then read it from the start",
            Kind::Backlog { flow: stream, messages: 1_000_000, part: BacklogPart::Both },
            &[(Metric::Drain, Goal::Times(10.0))],
        ),
    ]
}

pub(crate) fn all() -> impl Iterator<Item = Workload> {
    throughput().into_iter().chain(latency_and_scale()).chain(queue_features()).chain(delays_and_streams())
}

pub(crate) fn find(name: &str) -> Result<Workload> {
    let found = all().find(|workload| workload.name == name);
    found.with_context(|| format!("there is no workload `{name}`; `leveret bench list` names them"))
}

/// The named workloads. With no names, all but those that fill a queue, which can take a broker minutes.
pub(crate) fn select(names: &[String]) -> Result<Vec<Workload>> {
    let wanted = |workload: &Workload| match workload.kind {
        Kind::Backlog { part: BacklogPart::Fill | BacklogPart::Drain, .. } => false,
        Kind::Backlog { .. } => !names.is_empty(),
        _ => true,
    };
    if names.is_empty() || names == ["all"] {
        return Ok(all().filter(wanted).collect());
    }
    names.iter().map(|name| find(name)).collect()
}

/// Puts before each workload any missing one that its targets are measured against.
pub(crate) fn with_yardsticks(selected: &[Workload]) -> Result<Vec<Workload>> {
    let mut workloads = Vec::new();
    for workload in selected {
        for name in workload.targets.iter().filter_map(|target| target.yardstick()) {
            if selected.iter().chain(&workloads).all(|workload| workload.name != name) {
                workloads.push(find(name)?);
            }
        }
        workloads.push(workload.clone());
    }
    Ok(workloads)
}

#[cfg(test)]
pub(crate) fn flow(name: &str) -> Flow {
    match find(name).unwrap().kind {
        Kind::Steady(flow) | Kind::Backlog { flow, .. } => flow,
        other => panic!("{other:?} has no flow"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yardstick_is_added_once() {
        let names = ["keyed", "backlog-fill", "backlog-drain", "retry", "retry-plain"].map(String::from);
        let workloads = with_yardsticks(&select(&names).unwrap()).unwrap();
        let names: Vec<_> = workloads.iter().map(|workload| workload.name).collect();
        assert_eq!(
            names,
            ["keyed-plain", "keyed", "durable-1k", "backlog-fill", "backlog-drain", "retry", "retry-plain"]
        );
    }

    #[test]
    fn every_yardstick_exists() {
        assert_eq!(with_yardsticks(&all().collect::<Vec<_>>()).unwrap().len(), all().count());
    }
}
