//! A thin AMQP 0-9-1 client: it logs in, keeps the connection alive, and otherwise says what it is told to.
//!
//! There is no background task, so bytes move only while a method of [`Connection`] is awaited. Callers
//! choose between owned [`Event`]s and, where every nanosecond counts, parsing the buffers in place.
//!
//! ```no_run
//! # use leveret_amqp_client::{Connection, Error};
//! # use leveret_amqp_codec::Method;
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let mut connection = Connection::open(&"amqp://localhost".parse()?).await?;
//! let channel = connection.open_channel().await?;
//! connection.publish(channel, b"", b"orders", &Default::default(), b"one");
//! let reply = connection.call(channel, Method::BasicGet { queue: b"orders", no_ack: true }).await?;
//! assert_eq!(reply.body(), b"one");
//! connection.close().await?;
//! # Ok(())
//! # }
//! ```

mod connection;
mod error;
mod event;
mod login;
mod server;
mod transport;
mod url;

pub use connection::Connection;
pub use error::{Close, Error};
pub use event::Event;
pub use server::Server;
pub use url::{Url, UrlError};
