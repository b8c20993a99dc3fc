//! The things we measure, with their names and units.

use serde::Serialize;

/// In the order in which they are shown. The JSON names carry the units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum Metric {
    #[serde(rename = "deliveries_per_second")]
    Deliveries,
    #[serde(rename = "fill_per_second")]
    Fill,
    #[serde(rename = "drain_per_second")]
    Drain,
    #[serde(rename = "declares_per_second")]
    Declares,
    #[serde(rename = "connections_per_second")]
    Connections,
    #[serde(rename = "first_delivery_us")]
    FirstDelivery,
    #[serde(rename = "latency_p50_us")]
    P50,
    #[serde(rename = "latency_p99_us")]
    P99,
    #[serde(rename = "latency_p999_us")]
    P999,
    #[serde(rename = "latency_max_us")]
    Max,
    /// For each delivery, queue or connection: whatever the workload's rate counts.
    #[serde(rename = "broker_cpu_us_each")]
    BrokerCpu,
    #[serde(rename = "memory_before_mib")]
    MemoryBefore,
    #[serde(rename = "memory_peak_mib")]
    PeakMemory,
    #[serde(rename = "memory_end_mib")]
    EndMemory,
    /// Of one core. Near 100, the figures may be our limit and not the broker's.
    #[serde(rename = "bench_cpu_percent")]
    BenchCpu,
}

impl Metric {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Deliveries => "deliveries",
            Self::Fill => "fill",
            Self::Drain => "drain",
            Self::Declares => "declares",
            Self::Connections => "connections",
            Self::FirstDelivery => "first delivery",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::P999 => "p99.9",
            Self::Max => "max",
            Self::BrokerCpu => "broker CPU",
            Self::MemoryBefore => "memory before",
            Self::PeakMemory => "peak memory",
            Self::EndMemory => "memory at end",
            Self::BenchCpu => "bench CPU",
        }
    }

    pub(crate) fn is_rate(self) -> bool {
        matches!(self, Self::Deliveries | Self::Fill | Self::Drain | Self::Declares | Self::Connections)
    }

    pub(crate) fn format(self, value: f64) -> String {
        match self {
            Self::Deliveries | Self::Fill | Self::Drain | Self::Declares | Self::Connections => {
                format!("{}/s", abbreviate(value))
            }
            Self::FirstDelivery | Self::P50 | Self::P99 | Self::P999 | Self::Max | Self::BrokerCpu => {
                scaled(value, [" µs", " ms", " s"])
            }
            Self::MemoryBefore | Self::PeakMemory | Self::EndMemory => format!("{} MiB", rounded(value)),
            Self::BenchCpu => format!("{value:.0}%"),
        }
    }
}

/// Such as `22.4k`.
pub(crate) fn abbreviate(value: f64) -> String {
    scaled(value, ["", "k", "M"])
}

fn scaled(value: f64, [ones, thousands, millions]: [&str; 3]) -> String {
    match value {
        ..999.5 => rounded(value) + ones,
        ..999_500.0 => rounded(value / 1e3) + thousands,
        _ => rounded(value / 1e6) + millions,
    }
}

/// Three digits are already more than a benchmark repeats.
pub(super) fn rounded(value: f64) -> String {
    let digits = match value {
        ..1.0 => format!("{value:.3}"),
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => return format!("{value:.0}"),
    };
    digits.trim_end_matches('0').trim_end_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let cases = [
            (0.0, "0"),
            (0.0712, "0.071"),
            (10.0, "10"),
            (720.0, "720"),
            (999.7, "1k"),
            (22_449.0, "22.4k"),
            (4.7e6, "4.7M"),
        ];
        for (value, text) in cases {
            assert_eq!(abbreviate(value), text);
        }
    }
}
