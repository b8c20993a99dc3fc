//! Starts, watches and stops the producers and consumers of one flow.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use leveret_amqp_client::Connection;
use tokio::task::JoinSet;

use super::Topology;
use super::consumer::Consumer;
use super::metronome::Metronome;
use super::producer::{Producer, share};
use super::shared::{Shared, Tally};
use super::template::Template;
use crate::check::{Faults, Ledger};
use crate::progress::Phase;
use crate::statistics::Histogram;
use crate::trial::Trial;

const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// After this long without a delivery or a confirm, what is still missing counts as lost.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it drops every connection.
pub(crate) struct Traffic<'a> {
    trial: &'a Trial<'a>,
    topology: &'a Topology,
    shared: Rc<Shared>,
    tasks: JoinSet<Result<()>>,
    metronome: Option<Metronome>,
    /// How much of the work the trial's progress has been told about.
    reported: u64,
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(trial: &'a Trial<'a>, topology: &'a Topology, max_payload: usize) -> Result<Self> {
        let (flow, epoch) = (topology.flow.clone(), Instant::now());
        // Read second, so that the gap between the two clocks can never make a delivery look early.
        let wall_epoch = SystemTime::now();
        let tally = Tally {
            ledger: Ledger::new(&flow),
            latency_nanos: Histogram::default(),
            in_flight_limit: flow.in_flight_limit(),
            published: 0,
            accepted: 0,
            subscribed: 0,
            producing: 0,
            stopping: false,
            first_delivery_at: None,
            last_event_at: epoch,
        };
        let template = Template::new(topology, max_payload, wall_epoch)?;
        let shared = Shared {
            flow,
            template,
            tally: RefCell::new(tally),
            resume: Default::default(),
            finish: Default::default(),
            epoch,
        };
        Ok(Self {
            trial,
            topology,
            shared: Rc::new(shared),
            tasks: JoinSet::new(),
            metronome: None,
            reported: 0,
        })
    }

    /// Returns once all are subscribed, with the moment at which they asked.
    pub(crate) async fn start_consumers(&mut self) -> Result<Instant> {
        let (consumers, queues) = (self.shared.flow.consumers, self.shared.flow.queues);
        let mut connections = Vec::new();
        for _ in 0..consumers {
            connections.push(self.trial.connect().await?);
        }
        // Whichever are fewer, consumers or queues, are dealt out to the others in turn.
        let (subscriptions, started) = (consumers.max(queues), Instant::now());
        for (index, mut connection) in (0..).zip(connections) {
            let own = (index..subscriptions).step_by(consumers as usize).map(|n| n % queues);
            let own = own.map(|queue| (queue, self.topology.queue(queue)));
            let consumer = Consumer::subscribe(Rc::clone(&self.shared), &mut connection, own);
            self.spawn(consumer.run(connection));
        }
        while self.shared.tally.borrow().subscribed < subscriptions {
            self.wait(LOOK_INTERVAL).await?;
        }
        Ok(started)
    }

    /// Publishes until stopped, or else a backlog of `messages`, to which no in-flight limit applies.
    /// Returns the moment at which publishing began.
    pub(crate) async fn start_producers(&mut self, messages: Option<u64>) -> Result<Instant> {
        let shared = Rc::clone(&self.shared);
        let mut connections = Vec::new();
        for _ in 0..shared.flow.producers {
            let mut connection = self.trial.connect().await?;
            Producer::prepare(&mut connection, shared.flow.assurance).await?;
            connections.push(connection);
        }
        let (tally, origin) = (&mut *shared.tally.borrow_mut(), Instant::now());
        tally.producing = shared.flow.producers;
        if messages.is_some() {
            tally.in_flight_limit = u64::MAX;
        }
        if let Some(rate) = shared.flow.rate {
            self.metronome = Some(Metronome::start(origin, rate, shared.resume.clone())?);
        }
        for (index, connection) in (0..).zip(connections) {
            let quota = messages.map_or(u64::MAX, |messages| share(messages, shared.flow.producers, index));
            self.spawn(Producer::new(Rc::clone(&shared), index, quota, origin).run(connection));
        }
        Ok(origin)
    }

    /// Expects the backlog that `start_producers` published in an earlier run.
    pub(crate) fn expect_backlog(&self, messages: u64) {
        let Shared { flow, template, tally, .. } = &*self.shared;
        let ledger = &mut tally.borrow_mut().ledger;
        for producer in 0..flow.producers {
            let quota = share(messages, flow.producers, producer);
            for (index, route) in (0..).zip(&template.routes) {
                let lane = ledger.lane(producer, route.queue, route.priority);
                ledger.publish(lane, share(quota, template.routes.len() as u32, index));
            }
        }
    }

    pub(crate) async fn run_for(&mut self, duration: Duration) -> Result<()> {
        let end = Instant::now() + duration;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.wait(left.min(LOOK_INTERVAL)).await?;
        }
        Ok(())
    }

    pub(crate) fn stop_producers(&self) {
        self.shared.tally.borrow_mut().stopping = true;
        self.shared.resume.notify_waiters();
    }

    /// Waits until every publish is answered, and returns when that was.
    pub(crate) async fn await_producers(&mut self) -> Result<Instant> {
        while self.shared.tally.borrow().producing > 0 {
            self.wait(LOOK_INTERVAL).await?;
        }
        Ok(self.shared.tally.borrow().last_event_at)
    }

    /// Waits until nothing is owed or the broker has gone quiet, and returns when the last message came.
    pub(crate) async fn drain(&mut self) -> Result<Instant> {
        let state = |tally: &Tally| (tally.producing, tally.ledger.outstanding(), tally.accepted);
        let (mut before, mut changed_at) = (None, Instant::now());
        loop {
            let now = state(&self.shared.tally.borrow());
            if before.replace(now) != Some(now) {
                changed_at = Instant::now();
            }
            if matches!(now, (0, 0, _)) || changed_at.elapsed() > PATIENCE {
                return Ok(self.shared.tally.borrow().last_event_at);
            }
            self.wait(LOOK_INTERVAL).await?;
        }
    }

    /// Closes the connections and gives the verdict.
    pub(crate) async fn finish(mut self) -> Result<Faults> {
        self.shared.finish.notify_waiters();
        // A producer that is still there is stuck, and would never close.
        if self.shared.tally.borrow().producing == 0 {
            while let Some(result) = self.tasks.join_next().await {
                result??;
            }
        }
        let tally = self.shared.tally.borrow();
        Ok(Faults { unconfirmed: tally.published - tally.accepted, ..tally.ledger.faults() })
    }

    pub(crate) fn delivered(&self) -> u64 {
        self.shared.tally.borrow().ledger.delivered()
    }

    pub(crate) fn first_delivery_at(&self) -> Option<Instant> {
        self.shared.tally.borrow().first_delivery_at
    }

    /// The latencies since the last call.
    pub(crate) fn take_latency_nanos(&self) -> Histogram {
        std::mem::take(&mut self.shared.tally.borrow_mut().latency_nanos)
    }

    fn spawn(&mut self, task: impl Future<Output = Result<Connection>> + 'static) {
        self.tasks.spawn_local(async { Ok(task.await?.close().await?) });
    }

    /// Lets the tasks run, and fails as soon as one of them does.
    async fn wait(&mut self, duration: Duration) -> Result<()> {
        tokio::select! {
            Some(result) = self.tasks.join_next() => result??,
            () = tokio::time::sleep(duration) => {}
        }
        let tally = self.shared.tally.borrow();
        let done = match self.trial.progress.phase() {
            Phase::Filling => tally.accepted,
            _ => tally.ledger.delivered(),
        };
        self.trial.progress.add(done.saturating_sub(std::mem::replace(&mut self.reported, done)));
        Ok(())
    }
}
