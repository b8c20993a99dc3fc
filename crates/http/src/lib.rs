//! The HTTP front end: RabbitMQ's management API, definitions and Prometheus metrics.
//!
//! A user's tags are judged here. Everything that a permission governs goes through a broker session, as it does
//! for any other protocol.

mod browser;
mod call;
mod definitions;
mod failure;
mod fields;
mod input;
mod listing;
mod metrics;
mod openapi;
mod rates;
mod router;
mod routes;
mod settings;

pub use definitions::import_definitions;
use leveret_broker::RABBITMQ_VERSION;
pub use router::{api_router, metrics_router};
pub use settings::{Api, ListenerInfo, Node, Settings};

const VERSION: &str = env!("CARGO_PKG_VERSION");
