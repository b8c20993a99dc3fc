//! The exchange types.

/// How an exchange compares a message with its bindings.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ExchangeKind {
    /// The routing key equals the binding key.
    Direct,
    /// Every binding matches.
    Fanout,
    /// The binding key is a pattern of dotted words, in which `*` is one word and `#` is any number.
    Topic,
    /// The binding's arguments are conditions on the message's headers.
    Headers,
}

impl ExchangeKind {
    /// The kind that `exchange.declare` calls `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Direct, Self::Fanout, Self::Topic, Self::Headers].into_iter().find(|kind| kind.name() == name)
    }

    /// What `exchange.declare` calls this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Fanout => "fanout",
            Self::Topic => "topic",
            Self::Headers => "headers",
        }
    }
}
