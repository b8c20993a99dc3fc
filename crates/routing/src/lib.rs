//! Binding indexes: given a message's routing key and headers, which destinations does it go to?
//!
//! A [`Router`] is the index of one exchange. It knows nothing of names, permissions or what a destination
//! is, and it cannot list its bindings: the caller keeps those.

mod canonical;
mod destinations;
mod direct;
mod error;
mod headers;
mod kind;
mod matches;
mod rendezvous;
mod router;
mod shrink;
mod topic;
mod trie;

pub use error::BindingError;
pub use kind::ExchangeKind;
pub use rendezvous::Rendezvous;
pub use router::Router;
