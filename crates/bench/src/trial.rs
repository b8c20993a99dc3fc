//! One run of one workload against one broker. However it ends, what it declared is deleted.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, bail};
use leveret_amqp_client::{Connection, Error, Server};
use leveret_amqp_codec::Method;
use leveret_fields::Table;

use crate::process::Process;
use crate::progress::{Phase, Progress};
use crate::report::{Measurement, Metric, Outcome};
use crate::scenario;
use crate::workload::{Timing, Workload};

/// Every connection has this one channel.
pub(crate) const CHANNEL: u16 = 1;

const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Broker {
    pub(crate) server: Server,
    pub(crate) process: Option<Process>,
}

impl Broker {
    pub(crate) fn memory(&self) -> Option<f64> {
        self.process?.memory_mebibytes()
    }
}

pub(crate) async fn connect(server: &Server) -> Result<Connection, Error> {
    let mut connection = Connection::open_to(server).await?;
    assert_eq!(connection.open_channel().await?, CHANNEL, "the client counts channels from one");
    Ok(connection)
}

#[derive(Clone)]
pub(crate) enum Resource {
    Queue(String),
    Exchange(String),
}

impl Resource {
    pub(crate) async fn delete(&self, connection: &mut Connection) -> Result<(), Error> {
        let method = match self {
            Self::Queue(name) => Method::QueueDelete {
                queue: name.as_bytes(),
                if_unused: false,
                if_empty: false,
                no_wait: false,
            },
            Self::Exchange(name) => {
                Method::ExchangeDelete { exchange: name.as_bytes(), if_unused: false, no_wait: false }
            }
        };
        connection.call(CHANNEL, method).await.map(drop)
    }
}

pub(crate) struct Trial<'a> {
    pub(crate) broker: &'a Broker,
    pub(crate) timing: Timing,
    pub(crate) progress: Progress,
    /// Starts the names of queues and exchanges, so that runs sharing a broker do not meet.
    pub(crate) prefix: String,
    declared: RefCell<Vec<Resource>>,
    peak_memory: Cell<Option<f64>>,
}

impl<'a> Trial<'a> {
    /// Fails only when interrupted: whatever the broker does is an outcome.
    pub(crate) async fn run(
        workload: &Workload,
        broker: &'a Broker,
        timing: Timing,
        label: &str,
    ) -> Result<Outcome> {
        let trial = Self {
            broker,
            timing,
            progress: Progress::default(),
            prefix: format!("bench.{:06x}", fastrand::u32(..1 << 24)),
            declared: RefCell::default(),
            peak_memory: Cell::default(),
        };
        let memory_before = broker.memory();
        let result = trial.supervise(label, scenario::run(&workload.kind, &trial)).await;
        let phase = trial.progress.phase();
        let cleaned = trial.supervise(label, trial.clean_up()).await;
        if let Some(Err(error)) = &cleaned {
            eprintln!("{label}: queues that it declared may be left behind: {error:#}");
        }
        let (Some(result), Some(_)) = (result, cleaned) else { bail!("interrupted") };
        Ok(match result {
            Ok(mut measurement) => {
                measurement.set(Metric::MemoryBefore, memory_before);
                Outcome::from(measurement)
            }
            Err(error) => match (error.downcast_ref(), error.downcast_ref().and_then(Error::close)) {
                (Some(&unsupported), _) => Outcome::Unsupported(unsupported),
                (_, Some(close)) if phase == Phase::SettingUp => {
                    Outcome::Refused { reason: close.to_string() }
                }
                _ => Outcome::Failed { reason: format!("{error:#}") },
            },
        })
    }

    pub(crate) async fn connect(&self) -> Result<Connection, Error> {
        connect(&self.broker.server).await
    }

    /// Notes something to delete at the end. Call it before declaring, in case the reply never comes.
    pub(crate) fn own(&self, resource: Resource) {
        self.declared.borrow_mut().push(resource);
    }

    /// Leaves everything declared so far on the broker.
    pub(crate) fn disown_all(&self) {
        self.declared.take();
    }

    pub(crate) async fn declare_queue(
        &self,
        connection: &mut Connection,
        name: &str,
        durable: bool,
        arguments: Table<'_>,
    ) -> Result<(), Error> {
        self.own(Resource::Queue(name.into()));
        let queue = name.as_bytes();
        let declare = Method::QueueDeclare {
            queue,
            passive: false,
            durable,
            exclusive: false,
            auto_delete: false,
            no_wait: false,
            arguments,
        };
        connection.call(CHANNEL, declare).await?;
        self.progress.add(1);
        Ok(())
    }

    /// Records the broker's memory now and at its peak. Call it while the load is still in place.
    pub(crate) fn record_memory(&self, measurement: &mut Measurement) {
        measurement.set(Metric::EndMemory, self.sample_memory());
        measurement.set(Metric::PeakMemory, self.peak_memory.get());
    }

    fn sample_memory(&self) -> Option<f64> {
        let now = self.broker.memory()?;
        self.peak_memory.set(Some(self.peak_memory.get().map_or(now, |peak| peak.max(now))));
        Some(now)
    }

    /// `None` means Ctrl-C.
    async fn supervise<T>(&self, label: &str, work: impl Future<Output = Result<T>>) -> Option<Result<T>> {
        let sample_memory = async {
            while self.sample_memory().is_some() {
                tokio::time::sleep(MEMORY_SAMPLE_INTERVAL).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            result = work => Some(result),
            stall = self.progress.watch(label) => Some(Err(stall)),
            Ok(()) = tokio::signal::ctrl_c() => None,
            never = sample_memory => never,
        }
    }

    async fn clean_up(&self) -> Result<()> {
        let declared = self.declared.take();
        if declared.is_empty() {
            return Ok(());
        }
        self.progress.enter(Phase::CleaningUp);
        // A fresh connection, because a failure may have taken the others.
        let mut connection = self.connect().await?;
        for resource in declared {
            resource.delete(&mut connection).await?;
            self.progress.add(1);
        }
        Ok(connection.close().await?)
    }
}
