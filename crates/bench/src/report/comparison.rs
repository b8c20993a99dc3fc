//! Two brokers side by side: medians, ratios and targets. The first broker is the one being judged.

use std::collections::BTreeSet;

use serde::Serialize;

use super::metric::rounded;
use super::{Goal, Measurement, Metric, Outcome, Target};
use crate::statistics::median;
use crate::workload::Workload;

const IDLE: Target = Target { metric: Metric::MemoryBefore, goal: Goal::AtMost(5.0) };

/// All rounds of one workload, for each broker.
pub(crate) struct Contest {
    pub(crate) workload: Workload,
    pub(crate) outcomes: [Vec<Outcome>; 2],
}

impl Contest {
    /// One bad round voids the rest: a rate means nothing if messages were lost.
    fn median(&self, side: usize, metric: Metric) -> Option<f64> {
        median(
            self.outcomes[side]
                .iter()
                .map(|outcome| outcome.measurement()?.get(metric))
                .collect::<Option<_>>()?,
        )
    }

    fn status(&self, side: usize) -> &'static str {
        match self.outcomes[side].iter().find(|outcome| outcome.measurement().is_none()) {
            Some(Outcome::Refused { .. }) => "refused",
            Some(Outcome::Unsupported(_)) => "unsupported",
            Some(_) => "failed",
            None => "ok",
        }
    }

    /// Rates, whatever has a target, and memory where the workload is about it.
    fn headline_metrics(&self) -> BTreeSet<Metric> {
        let measured =
            self.outcomes.iter().flatten().filter_map(Outcome::measurement).flat_map(Measurement::metrics);
        let paced = self.workload.kind.is_paced();
        let mut metrics: BTreeSet<_> = measured
            .filter(|&metric| match metric {
                Metric::PeakMemory => self.workload.kind.runs_once(),
                Metric::P50 | Metric::P99 => paced,
                _ => metric.is_rate(),
            })
            .collect();
        if metrics.is_empty() {
            metrics.insert(self.workload.targets.first().map_or(Metric::Deliveries, |target| target.metric));
        }
        metrics
    }
}

/// Pairs are in the order of `brokers`.
#[derive(Serialize)]
struct Row<'a> {
    workload: &'static str,
    metric: Metric,
    brokers: &'a [String; 2],
    status: [&'static str; 2],
    median: [Option<f64>; 2],
    ratio: Option<f64>,
    /// To the first broker's own rate in the workload that the target names.
    own_ratio: Option<f64>,
    target: Option<String>,
    met: Option<bool>,
    broker_cpu_us_each: [Option<f64>; 2],
}

pub(crate) struct Comparison {
    names: [String; 2],
    idle_memory: [Option<f64>; 2],
    contests: Vec<Contest>,
}

impl Comparison {
    pub(crate) fn new(names: [String; 2], idle_memory: [Option<f64>; 2]) -> Self {
        Self { names, idle_memory, contests: Vec::new() }
    }

    pub(crate) fn push(&mut self, contest: Contest) {
        self.contests.push(contest);
    }

    /// One line for each row of the table.
    pub(crate) fn to_json(&self) -> serde_json::Result<String> {
        self.rows().iter().map(|row| Ok(serde_json::to_string(row)? + "\n")).collect()
    }

    pub(crate) fn to_markdown(&self) -> String {
        let rows = self.rows();
        let with_cpu = rows.iter().any(|row| row.broker_cpu_us_each != [None; 2]);
        let columns = if with_cpu { 8 } else { 7 };
        let line = |cells: [&str; 8]| format!("| {} |\n", cells[..columns].join(" | "));

        let [ours, theirs] = &self.names;
        let mut table =
            line(["Workload", "Measure", ours, theirs, "Ratio", "Target", "Result", "Broker CPU, each"]);
        table += &line(["---", "---", "--:", "--:", "--:", "--:", "---", "--:"]);
        for row in rows {
            let [ours, theirs] = [0, 1].map(|side| match (row.median[side], row.status[side]) {
                (Some(value), _) => row.metric.format(value),
                (None, "ok") => String::new(),
                (None, status) => status.into(),
            });
            let ratio = row.ratio.map_or(String::new(), |ratio| match ratio {
                ..1.0 if !row.metric.is_rate() => format!("1/{}", rounded(ratio.recip())),
                _ => format!("{} ×", rounded(ratio)),
            });
            let verdict = row.met.map_or("", |met| if met { "met" } else { "**missed**" });
            let result =
                row.own_ratio.map_or(verdict.into(), |own| format!("{verdict} ({} ×)", rounded(own)));
            let cpu = match row.broker_cpu_us_each {
                [None, None] => String::new(),
                both => {
                    both.map(|cpu| cpu.map_or("?".into(), |cpu| Metric::BrokerCpu.format(cpu))).join(" / ")
                }
            };
            let (workload, target) = (format!("`{}`", row.workload), row.target.unwrap_or_default());
            table += &line([&workload, row.metric.label(), &ours, &theirs, &ratio, &target, &result, &cpu]);
        }
        table
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for contest in &self.contests {
            let medians = |metric| [0, 1].map(|side| contest.median(side, metric));
            let status = [0, 1].map(|side| contest.status(side));
            for (index, metric) in contest.headline_metrics().into_iter().enumerate() {
                let target = contest.workload.targets.iter().copied().find(|target| target.metric == metric);
                let mut row = self.row(contest.workload.name, metric, status, medians(metric), target);
                if index == 0 {
                    row.broker_cpu_us_each = medians(Metric::BrokerCpu);
                }
                rows.push(row);
            }
        }
        if self.idle_memory != [None; 2] {
            rows.push(self.row("idle", IDLE.metric, ["ok"; 2], self.idle_memory, Some(IDLE)));
        }
        rows
    }

    fn row(
        &self,
        workload: &'static str,
        metric: Metric,
        status: [&'static str; 2],
        median: [Option<f64>; 2],
        target: Option<Target>,
    ) -> Row<'_> {
        let own_rate = target.and_then(Target::yardstick).and_then(|name| {
            let yardstick = self.contests.iter().find(|contest| contest.workload.name == name)?;
            yardstick.median(0, Metric::Deliveries)
        });
        let [ours, theirs] = median;
        let ratio_to = |other: Option<f64>| Some(ours? / other?).filter(|ratio| ratio.is_finite());
        let met = target.and_then(|target| match ours {
            Some(ours) => target.is_met(ours, theirs, own_rate),
            None => (status[0] != "ok").then_some(false),
        });
        Row {
            workload,
            metric,
            brokers: &self.names,
            status,
            median,
            ratio: ratio_to(theirs),
            own_ratio: ratio_to(own_rate),
            target: target.map(Target::describe),
            met,
            broker_cpu_us_each: [None; 2],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog;
    use crate::report::Unsupported;

    fn rounds(metric: Metric, values: &[f64]) -> Vec<Outcome> {
        let round = |&value| {
            let mut measurement = Measurement::default();
            measurement.set(metric, value);
            // Nothing delivered stands for a round that lost messages.
            measurement.faults.lost = (value == 0.0).into();
            measurement.into()
        };
        values.iter().map(round).collect()
    }

    #[test]
    fn medians_are_held_against_targets() {
        let rates = |values| rounds(Metric::Deliveries, values);
        let contests = [
            ("durable-1k", [rates(&[1e3, 440e3, 9e6]), rates(&[30e3, 20e3, 10e3])]),
            ("tx-100", [rates(&[120e3]), rates(&[10e3])]),
            ("durable-16", [rates(&[9e6, 0.0]), rates(&[10e3, 10e3])]),
            ("priority", [vec![Outcome::Refused { reason: "no".into() }], rates(&[2e3])]),
            ("latency", [rounds(Metric::P50, &[100.0]), rounds(Metric::P50, &[4e3])]),
            ("backlog", [rounds(Metric::Fill, &[800e3]), rounds(Metric::Fill, &[40e3])]),
            ("keyed-plain", [rates(&[1e6]), rates(&[20e3])]),
            ("keyed", [rates(&[600e3]), vec![Outcome::Unsupported(Unsupported { feature: "keys" })]]),
        ];
        let mut comparison = Comparison::new(["A".into(), "B".into()], [Some(4.0), None]);
        for (name, outcomes) in contests {
            comparison.push(Contest { workload: catalog::find(name).unwrap(), outcomes });
        }
        let expected = "\
| Workload | Measure | A | B | Ratio | Target | Result |
| --- | --- | --: | --: | --: | --: | --- |
| `durable-1k` | deliveries | 440k/s | 20k/s | 22 × | 22 × | met |
| `tx-100` | deliveries | 120k/s | 10k/s | 12 × | 13 × | **missed** |
| `durable-16` | deliveries | failed | 10k/s |  | 40 × | **missed** |
| `priority` | deliveries | refused | 2k/s |  | 200 × | **missed** |
| `latency` | p50 | 100 µs | 4 ms | 1/40 | 1/25 | met |
| `backlog` | fill | 800k/s | 40k/s | 20 × | 2 × own `durable-1k` | **missed** (1.82 ×) |
| `keyed-plain` | deliveries | 1M/s | 20k/s | 50 × |  |  |
| `keyed` | deliveries | 600k/s | unsupported |  | 0.5 × own `keyed-plain` | met (0.6 ×) |
| `idle` | memory before | 4 MiB |  |  | 5 MiB | met |
";
        assert_eq!(comparison.to_markdown(), expected);
    }
}
