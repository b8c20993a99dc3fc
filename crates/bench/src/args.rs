//! The command line, and how its flags change a workload.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::TypedValueParser;
use clap::value_parser;
use leveret_amqp_client::Url;

use crate::catalog;
use crate::tls_files::TlsFiles;
use crate::workload::{Acknowledge, Assurance, Flow, Kind, Mark, Timing, Workload};

const DEFAULT_URL: &str = "amqp://127.0.0.1:5672";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the workloads
    List,
    /// Run workloads against two brokers in alternating rounds, and print the ratios as Markdown
    Compare(Box<Compare>),
    /// Time imports, lists and scrapes on the HTTP API of two brokers, and print the ratios as Markdown
    Api(Box<crate::api::Args>),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Compare {
    /// The broker to compare with; the targets are ratios to RabbitMQ
    #[arg(long, value_name = "URL", value_parser = UrlParser)]
    pub(crate) against: Url,
    /// The process id of that broker
    #[arg(long, value_name = "PID")]
    pub(crate) against_pid: Option<u32>,
    /// Rounds to take the median of; the workloads about memory run once
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub(crate) rounds: u16,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Workloads to run, from `list`, or `all` [default: all but those that fill a queue first]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// The broker, as amqp://USER:PASSWORD@HOST:PORT/VHOST, or amqps:// for TLS
    // The global `url` of `bench api` has another type.
    #[arg(id = "amqp_url", long = "url", value_name = "URL", default_value = DEFAULT_URL, value_parser = UrlParser)]
    pub(crate) url: Url,
    /// The broker's process id, to report its CPU time and memory (Linux, same machine)
    #[arg(long)]
    pub(crate) pid: Option<u32>,
    /// Length of the timed window
    #[arg(long, alias = "duration", default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// Seconds of load before the timed window
    #[arg(long, default_value = "1", value_name = "SECONDS", value_parser = seconds)]
    warmup: Duration,
    /// Print one JSON object for each workload
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) tls: TlsFiles,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Changing a workload")]
struct Overrides {
    /// Size of a body; its first 16 bytes identify the message
    #[arg(long, value_name = "BYTES", value_parser = value_parser!(u32).range(16..=512 << 20))]
    size: Option<u32>,
    /// Producers, each with its own connection
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    producers: Option<u32>,
    /// Consumers, each with its own connection
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    consumers: Option<u32>,
    /// Queues, also those of `declare`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    queues: Option<u32>,
    /// Acknowledge each message, with this prefetch limit; 0 is auto-ack
    #[arg(long, value_name = "N")]
    prefetch: Option<u16>,
    /// Unconfirmed messages allowed for each producer; 0 turns confirms off
    #[arg(long, value_name = "N")]
    confirm: Option<u32>,
    /// Whether messages are persistent; true also makes queues durable
    #[arg(long, value_name = "BOOL")]
    persistent: Option<bool>,
    /// Whether queues are durable
    #[arg(long, value_name = "BOOL")]
    durable: Option<bool>,
    /// Messages published each second by all producers together; 0 is as fast as possible
    #[arg(long, value_name = "N")]
    rate: Option<u32>,
    /// String headers on each message
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(..=1_000))]
    headers: Option<u16>,
    /// Distinct keys in `keyed` and `keyed-plain`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    keys: Option<u32>,
    /// Deliveries that may be outstanding before producers pause [default: 100000, or 256 MiB if less]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    in_flight: Option<u32>,
    /// Messages in a workload that fills a queue first
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1 << 39))]
    messages: Option<u64>,
    /// Connections that `connections` opens [default: 10000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000_000))]
    connections: Option<u32>,
}

impl Options {
    pub(crate) fn timing(&self) -> Result<Timing> {
        ensure!(!self.seconds.is_zero(), "--seconds must be more than zero");
        Ok(Timing { warmup: self.warmup, window: self.seconds })
    }

    pub(crate) fn workloads(&self) -> Result<Vec<Workload>> {
        let mut workloads = catalog::select(&self.workloads)?;
        for workload in &mut workloads {
            let standard = workload.kind.clone();
            self.overrides.apply(&mut workload.kind)?;
            // A target says nothing about a different workload, nor against a different yardstick.
            let mut changed = workload.kind != standard;
            for name in workload.targets.iter().filter_map(|target| target.yardstick()) {
                changed |= self.overrides.changes(&catalog::find(name)?.kind);
            }
            if changed {
                workload.targets.clear();
            }
        }
        Ok(workloads)
    }
}

impl Overrides {
    fn changes(&self, standard: &Kind) -> bool {
        let mut kind = standard.clone();
        self.apply(&mut kind).is_err() || kind != *standard
    }

    fn apply(&self, kind: &mut Kind) -> Result<()> {
        match kind {
            Kind::Steady(flow) => return self.apply_to_flow(flow),
            Kind::Backlog { flow, messages, .. } => {
                set(messages, self.messages);
                self.apply_to_flow(flow)?;
            }
            Kind::Connections { count } => set(count, self.connections),
            Kind::Declare { queues } => set(queues, self.queues),
            Kind::Churn => {}
        }
        Ok(())
    }

    fn apply_to_flow(&self, flow: &mut Flow) -> Result<()> {
        set(&mut flow.body_bytes, self.size);
        set(&mut flow.producers, self.producers);
        set(&mut flow.consumers, self.consumers);
        set(&mut flow.queues, self.queues);
        set(&mut flow.headers, self.headers);
        set(&mut flow.persistent, self.persistent);
        set(&mut flow.durable, self.durable.or(self.persistent.filter(|&persistent| persistent)));
        set(&mut flow.rate, self.rate.map(|rate| (rate > 0).then_some(rate)));
        set(&mut flow.in_flight, self.in_flight.map(Some));
        if let Some(Mark::Key { keys }) = &mut flow.mark {
            set(keys, self.keys);
        }
        match self.prefetch {
            Some(0) => flow.acknowledge = Acknowledge::Auto,
            Some(prefetch) => flow.acknowledge = Acknowledge::Each { prefetch },
            None => {}
        }
        match self.confirm {
            Some(0) => flow.assurance = Assurance::None,
            Some(window) => flow.assurance = Assurance::Confirms { window },
            None => {}
        }
        flow.validate()
    }
}

fn set<T>(setting: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *setting = value;
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, at most 86400")
}

/// clap's own parser would echo a malformed URL, password and all.
#[derive(Clone)]
struct UrlParser;

impl TypedValueParser for UrlParser {
    type Value = Url;

    fn parse_ref(&self, _: &clap::Command, _: Option<&clap::Arg>, text: &OsStr) -> Result<Url, clap::Error> {
        let invalid = |error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{error}\n"));
        text.to_string_lossy().parse().map_err(invalid)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        args: Args,
    }

    fn parse(line: &str) -> Result<Vec<Workload>> {
        Cli::try_parse_from(line.split(' '))?.args.options.workloads()
    }

    #[test]
    fn only_a_changed_workload_loses_its_target() {
        let workloads = parse("bench durable-16 durable-1k --size 16").unwrap();
        assert_eq!(workloads[0].kind, workloads[1].kind);
        assert!(!workloads[0].targets.is_empty() && workloads[1].targets.is_empty());
    }

    #[test]
    fn mistakes_are_refused_without_showing_a_password() {
        let lines = [
            "bench nonesuch",
            "bench --size 15",
            "bench retry --prefetch 0",
            "bench stream-replay --consumers 2",
            "bench --seconds NaN",
            "bench priority --queues 100000 --producers 1000",
            "bench --url amqp://user:secret@host:port",
        ];
        for line in lines {
            assert!(!parse(line).unwrap_err().to_string().contains("secret"), "{line}");
        }
    }
}
