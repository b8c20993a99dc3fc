//! Samples of counts, for rates and charts. A sample is kept only when something has changed, and old ones are
//! thinned, so that what is idle costs next to nothing.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use leveret_shard::{Millis, QueueId};

use super::Figures;
use crate::Broker;
use crate::catalog::{ExchangeKey, SessionId, VhostKey};

const MINUTE: Millis = 60_000;
const MAX_SAMPLES: u64 = 2000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Key {
    #[default]
    Node,
    Vhost(VhostKey),
    Queue(QueueId),
    Exchange(ExchangeKey),
    Connection(SessionId),
    Channel(SessionId, u64),
}

impl Key {
    /// Up to each age, one sample is kept for each step.
    fn retention(self) -> &'static [(Millis, Millis)] {
        match self {
            Self::Node | Self::Vhost(_) => {
                &[(10 * MINUTE, 1), (60 * MINUTE, MINUTE), (24 * 60 * MINUTE, 30 * MINUTE)]
            }
            Self::Queue(_) | Self::Exchange(_) => &[(MINUTE, 1), (10 * MINUTE, MINUTE)],
            Self::Connection(_) | Self::Channel(..) => &[(MINUTE, 1)],
        }
    }
}

/// Names the history of one thing. The default is the node's.
#[derive(Clone, Copy, Default)]
pub struct Series(pub(super) Key);

/// Figures at even steps back from the last sampling, newest first. There are at least two.
pub type Trend = Vec<(Millis, Figures)>;

/// Oldest first. Most figures are small, so they are kept encoded.
#[derive(Default)]
struct Samples {
    list: VecDeque<(Millis, Box<[u8]>)>,
    /// The last sampling at which its subject existed.
    seen: Millis,
}

impl Samples {
    fn at(&self, time: Millis) -> Figures {
        let index = self.list.partition_point(|&(taken, _)| taken <= time).checked_sub(1);
        index.map_or_else(Figures::default, |index| {
            postcard::from_bytes(&self.list[index].1).expect("we encoded it")
        })
    }

    /// Of the samples in one step the last stays, and so does the last of those that are too old.
    fn thin(&mut self, retention: &[(Millis, Millis)], now: Millis) {
        let slot = |time: Millis| {
            retention
                .iter()
                .find(|&&(age, _)| now.saturating_sub(time) <= age)
                .map(|&(_, step)| (step, time / step))
        };
        for index in (1..self.list.len()).rev() {
            if slot(self.list[index - 1].0) == slot(self.list[index].0) {
                self.list.remove(index - 1);
            }
        }
        self.list.shrink_to(2 * self.list.len());
    }
}

#[derive(Default)]
pub(crate) struct History {
    series: HashMap<Key, Samples>,
    /// The times of the last two samplings.
    times: [Millis; 2],
}

impl History {
    fn note(&mut self, now: Millis, current: Vec<(Key, Figures)>) {
        // The clock may be set back, and the samples must stay in order.
        let now = now.max(self.times[0] + 1);
        self.times = [now, self.times[0]];
        for (key, figures) in current.into_iter().filter(|(_, figures)| *figures != Figures::default()) {
            let samples = self.series.entry(key).or_default();
            if samples.at(now) != figures {
                samples.list.reserve_exact(1);
                samples
                    .list
                    .push_back((now, postcard::to_stdvec(&figures).expect("plain data serialises").into()));
            }
            samples.thin(key.retention(), now);
            samples.seen = now;
        }
        self.series.retain(|_, samples| samples.seen == now);
        self.series.shrink_to(2 * self.series.len());
    }
}

impl Broker {
    /// Samples on time, for ever.
    pub async fn run_sampler(self) {
        let mut ticks = tokio::time::interval(Duration::from_millis(self.0.defaults.sample_millis));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.sample();
        }
    }

    fn sample(&self) {
        let (node, vhosts) = self.totals();
        let totals = vhosts.values().chain([&node]);
        let mut current: Vec<_> = totals.map(|totals| (totals.series.0, totals.figures())).collect();
        current.extend(
            self.0.queues.lock().shard.states().map(|(id, _, state)| (Key::Queue(id), (&state).into())),
        );
        let exchanges = |catalog: &crate::catalog::Catalog| {
            let figures =
                catalog.exchanges.iter().map(|(key, exchange)| (Key::Exchange(key), exchange.figures()));
            figures.filter(|(_, figures)| figures.received > 0).collect::<Vec<_>>()
        };
        current.extend(exchanges(&self.0.names.read().catalog));
        for connection in self.connections() {
            current.push((connection.series().0, connection.figures()));
            for channel in connection.channels() {
                let figures = Figures { traffic: channel.traffic(), ..Figures::default() };
                current.push((connection.channel_series(&channel).0, figures));
            }
        }
        self.0.history.lock().note(self.now(), current);
    }

    /// The last two samples, or with a `window` of an age and a step those that cover it.
    pub fn trend(&self, Series(key): Series, window: Option<(Millis, Millis)>) -> Trend {
        let history = self.0.history.lock();
        let (samples, [last, previous]) = (history.series.get(&key), history.times);
        let (age, step) = window.unwrap_or((0, last - previous));
        let times = (0..=(age / step.max(1)).clamp(1, MAX_SAMPLES))
            .map(|n| last.saturating_sub(n.saturating_mul(step)));
        // Samplings are a little uneven, and a step that ends just before one should not miss it.
        let slack = if window.is_some() { self.0.defaults.sample_millis / 2 } else { 0 };
        times
            .map(|time| (time, samples.map_or_else(Figures::default, |samples| samples.at(time + slack))))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_thinned_and_forgotten() {
        let (mut history, key) = (History::default(), Key::Queue(QueueId::new(0, true)));
        let note = |history: &mut History, seconds: u64, ready| {
            history.note(seconds * 1000, vec![(key, Figures { ready, ..Figures::default() })]);
        };
        (1..=720).for_each(|n| note(&mut history, 5 * n, n));
        let samples = &history.series[&key];
        assert_eq!(
            [3600, 3595, 3540, 3299].map(|seconds| samples.at(seconds * 1000).ready),
            [720, 719, 708, 659]
        );
        assert!(samples.list.len() <= 24, "{}", samples.list.len());

        (721..=1000).for_each(|n| note(&mut history, 5 * n, 720));
        assert_eq!(history.series[&key].list.len(), 1);
        history.note(6_000_000, Vec::new());
        assert!(history.series.is_empty());
    }
}
