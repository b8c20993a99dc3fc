//! The first bytes of every body, which say which message it is and when it should arrive.

const SEQUENCE_BITS: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    /// The producer, with the queue and priority that it aimed at: what AMQP keeps in order. 24 bits.
    pub(crate) lane: u32,
    /// Counts from zero in each lane. 40 bits last two days at five million a second.
    pub(crate) sequence: u64,
    /// When it left, or for a delayed message when it is due. Latency counts from here.
    pub(crate) due_nanos: u64,
}

impl Stamp {
    pub(crate) const LEN: usize = 16;

    /// Picks the same messages for the consumer that rejects them and the check that excuses them.
    #[inline]
    pub(crate) fn is_one_in(self, every: u32) -> bool {
        self.sequence.is_multiple_of(every.into())
    }

    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        let identity = u64::from(self.lane) << SEQUENCE_BITS | self.sequence;
        (u128::from(identity) << 64 | u128::from(self.due_nanos)).to_le_bytes()
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: [u8; Self::LEN]) -> Self {
        let all = u128::from_le_bytes(bytes);
        let identity = (all >> 64) as u64;
        Self {
            lane: (identity >> SEQUENCE_BITS) as u32,
            sequence: identity & ((1 << SEQUENCE_BITS) - 1),
            due_nanos: all as u64,
        }
    }
}
