//! What an operator chooses about AMQP connections.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Only a proposal: the client's answer counts. Zero proposes none.
    pub heartbeat_seconds: u16,
    /// Zero sets no limit.
    pub channel_max: u16,
    /// At least the protocol's minimum of 4096.
    pub frame_max: u32,
    /// For the TLS handshake, and again for AMQP's.
    pub handshake_timeout: Duration,
    /// In the order in which they are offered.
    pub mechanisms: Vec<Mechanism>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heartbeat_seconds: 60,
            channel_max: 2047,
            frame_max: 128 << 10,
            handshake_timeout: Duration::from_secs(10),
            mechanisms: vec![Mechanism::Plain, Mechanism::AmqPlain],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    AmqPlain,
    /// Offered only to a client that has presented a verified certificate.
    External,
}

impl Mechanism {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::AmqPlain => "AMQPLAIN",
            Self::External => "EXTERNAL",
        }
    }
}
