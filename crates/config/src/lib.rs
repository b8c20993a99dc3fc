//! The broker's configuration: flags over variables over `rabbitmq.conf` files over defaults.
//!
//! It checks values and says where each came from. It opens no listener and knows nothing of a running broker.

mod config;
mod entry;
mod files;
mod flags;
mod leftovers;
mod load;
mod reader;
mod sections;
mod substitution;
mod syntax;
mod values;
mod variables;

pub use config::{
    Amount, Amqp, Config, DefaultUser, Definitions, Limits, Listeners, Log, LogFormat, LogOutput, Management,
    Prometheus, Secret, TlsListeners,
};
pub use entry::{Remark, Source};
pub use flags::Flags;
pub use load::{ConfigError, Loaded, load};
pub use reader::Setting;
