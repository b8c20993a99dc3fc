//! `leveret bench api`: times the management API of two brokers while each holds many queues.

use std::io::{Write, stdout};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use leveret_cli::{ApiPath, Client, Connection, Method};
use serde_json::{Value, json};

use crate::statistics::median;

const QUEUES_PER_IMPORT: u32 = 10_000;
const PAGES: [(&str, &[(&str, &str)]); 3] = [
    ("A page of 100 queues", &[]),
    ("The same, the longest first", &[("sort", "messages"), ("sort_reverse", "true")]),
    ("The same, by a regular expression", &[("name", "^q.*7$"), ("use_regex", "true")]),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The HTTP API to compare with
    #[arg(long, value_name = "URL")]
    against: String,
    /// Where that broker serves /metrics, if not on the same port
    #[arg(long, value_name = "URL")]
    against_metrics: Option<String>,
    /// Queues to import into a vhost of its own, each with a binding, 10,000 at a time
    #[arg(long, default_value_t = 100_000, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    queues: u32,
    /// Rounds to take the median of
    #[arg(long, default_value_t = 3, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    #[command(flatten)]
    connection: Connection,
}

/// Runs `work` for both sides in turn, and prints a row with the medians.
fn row(label: &str, rounds: u32, work: impl Fn(usize, u32) -> Result<()>) -> Result<()> {
    let mut millis: [Vec<f64>; 2] = Default::default();
    for round in 0..rounds {
        for side in if round % 2 == 0 { [0, 1] } else { [1, 0] } {
            let start = Instant::now();
            work(side, round)
                .with_context(|| format!("{label}, on the {} broker", ["first", "second"][side]))?;
            millis[side].push(start.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [ours, theirs] = millis.map(|millis| median(millis).expect("there is a round"));
    Ok(writeln!(stdout(), "| {label} | {ours:.1} | {theirs:.1} | {:.1} |", theirs / ours)?)
}

fn definitions(numbers: std::ops::Range<u32>) -> Vec<u8> {
    let queue = |number| json!({"name": format!("q{number}"), "durable": true, "auto_delete": false, "arguments": {}});
    let binding = |number| {
        json!({"source": "amq.topic", "destination": format!("q{number}"), "destination_type": "queue",
            "routing_key": format!("region.{number}.*"), "arguments": {}})
    };
    let (queues, bindings): (Value, Value) =
        (numbers.clone().map(queue).collect(), numbers.map(binding).collect());
    json!({"queues": queues, "bindings": bindings}).to_string().into()
}

fn measure(args: &Args, apis: &[Client; 2], vhost: &str) -> Result<()> {
    let scraped = args.connection.at(args.against_metrics.as_ref().unwrap_or(&args.against)).client()?;
    let (rounds, starts) = (args.rounds.into(), (0..args.queues).step_by(QUEUES_PER_IMPORT as usize));
    let files: Vec<_> =
        starts.map(|first| definitions(first..args.queues.min(first + QUEUES_PER_IMPORT))).collect();
    writeln!(
        stdout(),
        "| With {} queues | First, ms | Second, ms | Ratio |\n| --- | --: | --: | --: |",
        args.queues
    )?;
    let label = format!("Importing {} with bindings", args.queues.min(QUEUES_PER_IMPORT));
    row(&label, files.len() as u32, |side, round| {
        let path = ApiPath::new(&["definitions", vhost]);
        Ok(apis[side].send(Method::POST, &path, Some(&files[round as usize])).map(drop)?)
    })?;
    for (label, query) in PAGES {
        let page = ApiPath::new(&["queues", vhost]).query("page", "1").query("page_size", "100");
        let page = query.iter().fold(page, |page, (key, value)| page.query(key, value));
        row(label, rounds, |side, _| {
            let counted = apis[side].get(&page)?["total_count"].take();
            ensure!(counted == args.queues, "it counts {counted} queues");
            Ok(())
        })?;
    }
    row("The overview", rounds, |side, _| Ok(apis[side].get(&ApiPath::new(&["overview"])).map(drop)?))?;
    for (label, path) in
        [("A scrape", &["metrics"][..]), ("A scrape of each queue", &["metrics", "per-object"])]
    {
        row(label, rounds, |side, _| {
            let mut body = [&apis[0], &scraped][side].stream(&ApiPath::outside(path))?.body;
            Ok(std::io::copy(&mut body, &mut std::io::sink()).map(drop)?)
        })?;
    }
    Ok(())
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let apis = [args.connection.client()?, args.connection.at(&args.against).client()?];
    let vhost = format!("leveret-bench-{:08x}", fastrand::u32(..));
    let for_both = |method: Method, body: Option<&[u8]>| {
        let sent =
            apis.each_ref().map(|api| api.send(method.clone(), &ApiPath::new(&["vhosts", &vhost]), body));
        sent.into_iter().try_for_each(|sent| sent.map(drop))
    };
    let measured =
        for_both(Method::PUT, Some(b"{}")).map_err(Into::into).and_then(|()| measure(args, &apis, &vhost));
    let deleted = for_both(Method::DELETE, None).with_context(|| format!("cannot delete the vhost {vhost}"));
    measured.and(deleted)
}
