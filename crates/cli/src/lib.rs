//! The commands that manage a running broker.
//!
//! They know the management HTTP API and nothing of the broker's insides, so they also work on RabbitMQ.

mod address;
mod client;
mod commands;
mod connection;
mod error;
mod input;
mod output;
mod path;
mod session;
mod table;
mod tls;

pub use client::{Client, Download};
pub use commands::{Command, run};
pub use connection::Connection;
pub use error::Error;
pub use path::ApiPath;
pub use ureq::http::Method;
