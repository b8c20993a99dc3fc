//! The AMQP 0-9-1 front end: bytes to requests on a broker session, and its events to bytes.

mod connection;
mod engine;
mod fault;
mod handshake;
mod listener;
mod output;
mod sasl;
mod settings;

pub use listener::serve;
pub use settings::{Mechanism, Settings};
