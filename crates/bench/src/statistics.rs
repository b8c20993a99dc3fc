//! Percentiles of many latencies, and medians of a few rounds.

/// Each power of two is split into 2^7 buckets, which keeps a percentile within 0.4% of the truth.
const PRECISION_BITS: u32 = 7;
const BUCKETS: usize = ((u64::BITS - PRECISION_BITS + 1) << PRECISION_BITS) as usize;

/// Counts values in constant time and space.
#[derive(Clone)]
pub(crate) struct Histogram(Box<[u64]>);

impl Default for Histogram {
    fn default() -> Self {
        Self(vec![0; BUCKETS].into())
    }
}

impl Histogram {
    #[inline]
    pub(crate) fn record(&mut self, value: u64) {
        let shift = (value | 1 << PRECISION_BITS).ilog2() - PRECISION_BITS;
        self.0[((shift as usize) << PRECISION_BITS) + (value >> shift) as usize] += 1;
    }

    /// The least value that `fraction` of all values do not exceed.
    pub(crate) fn quantile(&self, fraction: f64) -> Option<u64> {
        let total: u64 = self.0.iter().sum();
        let rank = ((total as f64 * fraction).ceil() as u64).max(1);
        let mut so_far = 0;
        let bucket = self.0.iter().position(|count| {
            so_far += count;
            so_far >= rank
        })?;
        let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
        let lowest = ((bucket - (shift << PRECISION_BITS)) as u64) << shift;
        Some(lowest + (1 << shift) / 2)
    }
}

pub(crate) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let upper = values.get(values.len() / 2)?;
    Some(values[(values.len() - 1) / 2].midpoint(*upper))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_close_to_those_of_the_sorted_values() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut values: Vec<u64> = (0..10_000).map(|_| rng.u64(..) >> rng.u32(..64)).collect();
        values.extend([0, u64::MAX]);
        let mut histogram = Histogram::default();
        values.iter().for_each(|&value| histogram.record(value));
        values.sort_unstable();

        for fraction in [0.0001, 0.05, 0.15, 0.5, 0.99, 0.999, 1.0] {
            let exact = values[(values.len() as f64 * fraction).ceil() as usize - 1];
            assert!(histogram.quantile(fraction).unwrap().abs_diff(exact) <= exact / 256, "{fraction}");
        }
    }

    #[test]
    fn nothing_has_no_quantile_or_median() {
        assert_eq!((Histogram::default().quantile(0.5), median(Vec::new())), (None, None));
    }

    #[test]
    fn the_median_is_the_middle() {
        assert_eq!(median(vec![9.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), Some(3.0));
    }
}
