//! How one trial ended.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::Metric;
use crate::check::Faults;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Measurement {
    #[serde(flatten)]
    values: BTreeMap<Metric, f64>,
    pub(crate) faults: Faults,
}

impl Measurement {
    /// A value that could not be measured, or is a share of nothing, is left out.
    pub(crate) fn set(&mut self, metric: Metric, value: impl Into<Option<f64>>) {
        self.values.extend(value.into().filter(|value| value.is_finite()).map(|value| (metric, value)));
    }

    pub(crate) fn get(&self, metric: Metric) -> Option<f64> {
        self.values.get(&metric).copied()
    }

    pub(crate) fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.values.keys().copied()
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            self.values.iter().map(|(metric, &value)| format!("{} {}", metric.label(), metric.format(value)));
        f.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}

/// The broker accepts an argument or header, but does not act on it.
#[derive(Clone, Copy, Debug, Serialize, thiserror::Error)]
#[error("the broker ignores {feature}")]
pub(crate) struct Unsupported {
    pub(crate) feature: &'static str,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub(crate) enum Outcome {
    Ok(Measurement),
    /// It ran to the end, but messages were mishandled.
    Faulty(Measurement),
    /// The broker turned down the set-up, probably for lack of a feature.
    Refused {
        reason: String,
    },
    Unsupported(Unsupported),
    Failed {
        reason: String,
    },
}

impl From<Measurement> for Outcome {
    fn from(measurement: Measurement) -> Self {
        if measurement.faults.any() { Self::Faulty(measurement) } else { Self::Ok(measurement) }
    }
}

impl Outcome {
    /// The figures, if they can be trusted.
    pub(crate) fn measurement(&self) -> Option<&Measurement> {
        if let Self::Ok(measurement) = self { Some(measurement) } else { None }
    }

    pub(crate) fn is_failure(&self) -> bool {
        matches!(self, Self::Faulty(_) | Self::Failed { .. })
    }

    pub(crate) fn to_json(&self, workload: &str) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Line<'a> {
            workload: &'a str,
            #[serde(flatten)]
            outcome: &'a Outcome,
        }
        serde_json::to_string(&Line { workload, outcome: self })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ok(measurement) => measurement.fmt(f),
            Self::Faulty(measurement) => write!(f, "FAILED: {} ({measurement})", measurement.faults),
            Self::Refused { reason } => write!(f, "refused: {reason}"),
            Self::Unsupported(reason) => write!(f, "unsupported: {reason}"),
            Self::Failed { reason } => write!(f, "FAILED: {reason}"),
        }
    }
}
