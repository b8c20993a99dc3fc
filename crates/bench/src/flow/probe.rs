//! Finds out whether a broker has the feature that a flow is about.
//!
//! Brokers ignore arguments and headers that they do not know, so without this we would report the speed
//! of a plain queue under the feature's name. Each feature holds back a message that a plain queue would
//! hand out, and that is what we look for.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use leveret_amqp_codec::Method;

use super::Topology;
use super::template::Template;
use crate::check::Stamp;
use crate::report::Unsupported;
use crate::trial::{CHANNEL, Trial};
use crate::workload::{Delay, Flow, Mark, QueueKind};

const COPIES: u64 = 2;

/// Fails with [`Unsupported`] if the feature is missing.
pub(crate) async fn require_feature(trial: &Trial<'_>, flow: &Flow) -> Result<()> {
    let Some((feature, flow)) = slowed(flow) else { return Ok(()) };
    let topology = Topology::new(&flow, &format!("{}.probe", trial.prefix));
    let mut connection = trial.connect().await?;
    topology.declare(trial, &mut connection).await?;

    let template = Template::new(&topology, connection.max_payload(), SystemTime::now())?;
    connection.call(CHANNEL, Method::ConfirmSelect { no_wait: false }).await?;
    for _ in 0..COPIES {
        let stamp = Stamp { lane: 0, sequence: 0, due_nanos: 0 };
        template.write(&template.routes[0], 0, stamp, connection.output());
        let answer = connection.next_event().await?;
        ensure!(matches!(answer.method(), Method::BasicAck { .. }), "a publish was answered with {answer:?}");
    }

    // A plain queue has each copy to give, and then whichever was rejected.
    let (queue, rejecting) = (topology.queue(0), flow.reject_every.is_some());
    let mut held_back = false;
    for _ in 0..COPIES + u64::from(rejecting) {
        let get = Method::BasicGet { queue: queue.as_bytes(), no_ack: false };
        match connection.call(CHANNEL, get).await?.method() {
            Method::BasicGetOk { delivery_tag, .. } if rejecting => {
                connection.send(CHANNEL, Method::BasicReject { delivery_tag, requeue: true });
            }
            Method::BasicGetOk { .. } => {}
            _ => held_back = true,
        }
    }
    connection.close().await?;
    ensure!(held_back, Unsupported { feature });
    Ok(())
}

/// The feature's name, and the flow with waits so long that the probe cannot outlast them.
fn slowed(flow: &Flow) -> Option<(&'static str, Flow)> {
    let milliseconds = Delay::FAR.min_milliseconds as u32;
    let (feature, queue_kind, mark) = match (flow.queue_kind, flow.mark) {
        (kind @ QueueKind::Keyed, mark) => ("x-group-header", kind, mark),
        (QueueKind::Deduplicating { .. }, mark) => {
            ("x-message-deduplication", QueueKind::Deduplicating { milliseconds }, mark)
        }
        (QueueKind::Retrying { .. }, mark) => {
            ("x-delayed-retry-type", QueueKind::Retrying { milliseconds }, mark)
        }
        (kind, Some(Mark::DeliverAfter(_))) => {
            ("x-deliver-after", kind, Some(Mark::DeliverAfter(Delay::FAR)))
        }
        (kind, Some(Mark::DeliverAt(_))) => ("x-deliver-at", kind, Some(Mark::DeliverAt(Delay::FAR))),
        _ => return None,
    };
    Some((feature, Flow { queue_kind, mark, queues: 1, ..flow.clone() }))
}
