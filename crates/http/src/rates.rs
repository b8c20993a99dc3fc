//! Counts with their rates and, on request, their recent history.

use leveret_broker::{Broker, Figures, Millis, Series, Tally, Trend};
use serde::Serialize;
use utoipa::ToSchema;

use crate::call::Call;
use crate::failure::Failure;

/// An age and a step.
type Window = Option<(Millis, Millis)>;

/// The history that a query asks for. Lists have none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Windows {
    pub(crate) lengths: Window,
    pub(crate) messages: Window,
    pub(crate) data: Window,
}

impl Call {
    pub(crate) fn windows(&self) -> Result<Windows, Failure> {
        let window = |name: &str| {
            let seconds = |suffix| self.query.parse::<std::num::NonZeroU32>(&format!("{name}_{suffix}"));
            let millis = |seconds: std::num::NonZeroU32| u64::from(seconds.get()) * 1000;
            Ok::<_, Failure>(seconds("age")?.map(millis).zip(seconds("incr")?.map(millis)))
        };
        Ok(Windows {
            lengths: window("lengths")?,
            messages: window("msg_rates")?,
            data: window("data_rates")?,
        })
    }
}

#[derive(Clone, Serialize, ToSchema)]
struct Sample {
    sample: u64,
    timestamp: u64,
}

#[derive(Clone, Serialize, ToSchema)]
pub(crate) struct Details {
    /// The change for each second, between the last two samples.
    rate: f64,
    #[serde(flatten)]
    history: Option<Box<History>>,
}

#[derive(Clone, Serialize, ToSchema)]
struct History {
    /// Newest first.
    samples: Vec<Sample>,
    avg: f64,
    avg_rate: f64,
}

/// The past of one or more things, added up.
pub(crate) struct Past {
    latest: Vec<Trend>,
    window: Option<Vec<Trend>>,
}

impl Past {
    pub(crate) fn of(broker: &Broker, series: &[Series], window: Window) -> Self {
        let trends = |window| series.iter().map(|&series| broker.trend(series, window)).collect();
        Self { latest: trends(None), window: window.map(|window| trends(Some(window))) }
    }

    fn details(&self, read: fn(&Figures) -> u64) -> Details {
        let sample = |trends: &[Trend], index: usize| Sample {
            sample: trends.iter().map(|trend| read(&trend[index].1)).sum(),
            timestamp: trends.first().map_or(0, |trend| trend[index].0),
        };
        let rate = |new: &Sample, old: &Sample| {
            let seconds = (new.timestamp - old.timestamp).max(1) as f64 / 1000.0;
            ((new.sample as f64 - old.sample as f64) / seconds * 10.0).round() / 10.0
        };
        let history = self.window.as_ref().map(|trends| {
            let count = trends.first().map_or(1, Vec::len);
            let samples: Vec<_> = (0..count).map(|index| sample(trends, index)).collect();
            let avg = samples.iter().map(|sample| sample.sample as f64).sum::<f64>() / count as f64;
            Box::new(History { avg, avg_rate: rate(&samples[0], &samples[count - 1]), samples })
        });
        Details { rate: rate(&sample(&self.latest, 0), &sample(&self.latest, 1)), history }
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident { $($count:ident $details:ident = $read:expr,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Serialize, ToSchema)]
        pub(crate) struct $name {
            $($count: u64, $details: Details,)*
        }

        impl $name {
            pub(crate) fn new(now: &Figures, past: &Past) -> Self {
                $(let $count: fn(&Figures) -> u64 = $read;)*
                Self { $($count: $count(now), $details: past.details($count),)* }
            }
        }
    )*};
}

pub(crate) const DELIVERIES: [Tally; 4] =
    [Tally::Delivered, Tally::DeliveredNoAck, Tally::Fetched, Tally::FetchedNoAck];

counters! {
    /// Delayed messages count in `messages`, as RabbitMQ's retries do.
    Lengths {
        messages messages_details = |f| f.ready + f.unacknowledged + f.delayed,
        messages_ready messages_ready_details = |f| f.ready,
        messages_unacknowledged messages_unacknowledged_details = |f| f.unacknowledged,
    }
    MessageStats {
        publish publish_details = |f| f.traffic[Tally::Published],
        confirm confirm_details = |f| f.traffic[Tally::Confirmed],
        return_unroutable return_unroutable_details = |f| f.traffic[Tally::Returned],
        drop_unroutable drop_unroutable_details = |f| f.traffic[Tally::Unroutable],
        deliver deliver_details = |f| f.traffic[Tally::Delivered],
        deliver_no_ack deliver_no_ack_details = |f| f.traffic[Tally::DeliveredNoAck],
        get get_details = |f| f.traffic[Tally::Fetched],
        get_no_ack get_no_ack_details = |f| f.traffic[Tally::FetchedNoAck],
        get_empty get_empty_details = |f| f.traffic[Tally::FetchedNothing],
        deliver_get deliver_get_details = |f| DELIVERIES.iter().map(|&tally| f.traffic[tally]).sum(),
        redeliver redeliver_details = |f| f.traffic[Tally::Redelivered],
        ack ack_details = |f| f.traffic[Tally::Acknowledged],
    }
    ExchangeStats {
        publish_in publish_in_details = |f| f.received,
        publish_out publish_out_details = |f| f.sent,
    }
    Octets {
        recv_oct recv_oct_details = |f| f.received,
        send_oct send_oct_details = |f| f.sent,
    }
    ChurnRates {
        connection_created connection_created_details = |f| f.churn.connections_opened,
        connection_closed connection_closed_details = |f| f.churn.connections_closed,
        channel_created channel_created_details = |f| f.churn.channels_opened,
        channel_closed channel_closed_details = |f| f.churn.channels_closed,
        queue_declared queue_declared_details = |f| f.churn.queues_declared,
        queue_created queue_created_details = |f| f.churn.queues_created,
        queue_deleted queue_deleted_details = |f| f.churn.queues_deleted,
    }
}
