//! AMQP field tables and basic properties, as views over the bytes that a peer sent.
//!
//! Bytes are validated once, where they enter; reading a view afterwards cannot fail and allocates
//! nothing. Order, duplicate keys and integer widths survive, because nothing is converted. This crate
//! knows nothing of frames or methods, so that routing and queues can use it without the protocol.

mod array;
mod error;
mod properties;
mod table;
mod value;
mod wire;

pub use array::{Array, ArrayBuf, Items};
pub use error::FieldError;
pub use properties::Properties;
pub use table::{Entries, MAX_DEPTH, Table, TableBuf};
pub use value::Value;
pub use wire::{Reader, clip_short, put_long_bytes, put_short_bytes, put_table};
