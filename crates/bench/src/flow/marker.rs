//! The header that differs from message to message: a key, an identity or a due time.
//!
//! Each ends in eight bytes that are overwritten in the encoded frame, so no message is encoded afresh.

use std::time::{Duration, SystemTime};

use leveret_fields::Value;

use crate::check::{Keys, Stamp};
use crate::workload::{Delay, Mark};

pub(super) const KEY_HEADER: &str = "customer";

/// What stands for the value until then. Nothing else in our frames looks like it.
pub(super) const BLANK: [u8; 8] = [0xff; 8];

const NANOS_PER_MILLISECOND: u64 = 1_000_000;

pub(super) enum Marker {
    Key(Keys),
    Identity,
    DeliverAfter(Delay),
    DeliverAt { delay: Delay, epoch_unix_nanos: u64 },
}

impl Marker {
    /// `epoch` is the time from which stamps count.
    pub(super) fn new(mark: Mark, lanes: u32, epoch: SystemTime) -> Self {
        match mark {
            Mark::Key { keys } => Self::Key(Keys::new(keys, lanes)),
            Mark::Identity => Self::Identity,
            Mark::DeliverAfter(delay) => Self::DeliverAfter(delay),
            Mark::DeliverAt(delay) => {
                let since_1970 = epoch.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO);
                Self::DeliverAt { delay, epoch_unix_nanos: since_1970.as_nanos() as u64 }
            }
        }
    }

    pub(super) fn blank_header(&self) -> (&'static str, Value<'static>) {
        let number = Value::I64(i64::from_be_bytes(BLANK));
        match self {
            Self::Key(_) => (KEY_HEADER, Value::Text(b"key-\xff\xff\xff\xff\xff\xff\xff\xff")),
            // As long as a UUID, which is what applications use.
            Self::Identity => (
                "x-deduplication-header",
                Value::Text(b"00000000-0000-4000-8000-0000\xff\xff\xff\xff\xff\xff\xff\xff"),
            ),
            Self::DeliverAfter(_) => ("x-deliver-after", number),
            Self::DeliverAt { .. } => ("x-deliver-at", number),
        }
    }

    /// The bytes that replace the blank in the flow's message number `serial`. Puts any delay in the stamp.
    #[inline]
    pub(super) fn fill(&self, serial: u64, stamp: &mut Stamp) -> [u8; 8] {
        let pick = |delay: Delay| {
            fastrand::Rng::with_seed(serial).u64(delay.min_milliseconds..=delay.max_milliseconds)
        };
        match *self {
            Self::Key(keys) => text(keys.of(*stamp)),
            Self::Identity => text(serial),
            Self::DeliverAfter(delay) => {
                let milliseconds = pick(delay);
                stamp.due_nanos += milliseconds * NANOS_PER_MILLISECOND;
                milliseconds.to_be_bytes()
            }
            Self::DeliverAt { delay, epoch_unix_nanos } => {
                let unix_milliseconds =
                    (epoch_unix_nanos + stamp.due_nanos).div_ceil(NANOS_PER_MILLISECOND) + pick(delay);
                stamp.due_nanos = unix_milliseconds * NANOS_PER_MILLISECOND - epoch_unix_nanos;
                unix_milliseconds.to_be_bytes()
            }
        }
    }
}

/// The low 40 bits, in base 32.
#[inline]
fn text(number: u64) -> [u8; 8] {
    std::array::from_fn(|index| {
        b"0123456789abcdefghijklmnopqrstuv"[(number >> (35 - 5 * index)) as usize % 32]
    })
}
