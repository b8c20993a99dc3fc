//! Writes families of series.

use std::fmt::Result;

use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, NoLabelSet};
use prometheus_client::metrics::MetricType;

pub(super) struct Families<'a>(pub(super) DescriptorEncoder<'a>);

impl Families<'_> {
    /// A name that ends with `_total` is a counter's, and any other a gauge's.
    pub(super) fn labelled<L: EncodeLabelSet>(
        &mut self,
        name: &str,
        help: &str,
        series: impl IntoIterator<Item = (L, u64)>,
    ) -> Result {
        let counter = name.strip_suffix("_total");
        let kind = if counter.is_some() { MetricType::Counter } else { MetricType::Gauge };
        let mut family = self.0.encode_descriptor(counter.unwrap_or(name), help, None, kind)?;
        series.into_iter().try_for_each(|(labels, value)| {
            let mut series = family.encode_family(&labels)?;
            match counter {
                Some(_) => series.encode_counter::<NoLabelSet, _, u64>(&value, None),
                None => series.encode_gauge(&value.cast_signed()),
            }
        })
    }

    pub(super) fn single(&mut self, name: &str, help: &str, value: u64) -> Result {
        match name.strip_suffix("_total") {
            Some(name) => self
                .0
                .encode_descriptor(name, help, None, MetricType::Counter)?
                .encode_counter::<NoLabelSet, _, u64>(&value, None),
            None => self
                .0
                .encode_descriptor(name, help, None, MetricType::Gauge)?
                .encode_gauge(&value.cast_signed()),
        }
    }
}
