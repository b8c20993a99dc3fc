//! What Leveret sets out to reach.

use super::Metric;
use super::metric::rounded;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) metric: Metric,
    pub(crate) goal: Goal,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Goal {
    /// At least this many times the other broker's figure.
    Times(f64),
    /// At most the other broker's figure divided by this.
    OneIn(f64),
    /// In the metric's unit.
    AtMost(f64),
    /// At least this many times our own deliveries a second in the named workload.
    TimesOwn(f64, &'static str),
}

impl Target {
    pub(super) fn describe(self) -> String {
        match self.goal {
            Goal::Times(factor) => format!("{} ×", rounded(factor)),
            Goal::OneIn(divisor) => format!("1/{}", rounded(divisor)),
            Goal::AtMost(limit) => self.metric.format(limit),
            Goal::TimesOwn(factor, workload) => format!("{} × own `{workload}`", rounded(factor)),
        }
    }

    /// The workload whose rate this is measured against.
    pub(crate) fn yardstick(self) -> Option<&'static str> {
        if let Goal::TimesOwn(_, workload) = self.goal { Some(workload) } else { None }
    }

    /// `None` if the figure to compare with is missing.
    pub(super) fn is_met(self, ours: f64, theirs: Option<f64>, own_rate: Option<f64>) -> Option<bool> {
        Some(match self.goal {
            Goal::Times(factor) => ours >= theirs? * factor,
            Goal::OneIn(divisor) => ours <= theirs? / divisor,
            Goal::AtMost(limit) => ours <= limit,
            Goal::TimesOwn(factor, _) => ours >= own_rate? * factor,
        })
    }
}
