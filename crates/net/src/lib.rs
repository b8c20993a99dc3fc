//! Listeners and streams, with or without TLS. Knows nothing of what is said over them.

mod address;
mod listener;
mod read_ahead;
mod stream;
mod tls;

pub use address::{Address, AddressError};
pub use listener::{Accepted, ConnectionLimit, Endpoints, Listener, TcpOptions};
pub use stream::Stream;
pub use tls::{
    ClientCertificates, Connector, ConnectorOptions, Identity, LoginName, PeerCertificate, SanKind, Tls,
    TlsError, TlsOptions, TlsSession, TlsVersion, is_supported_cipher,
};
