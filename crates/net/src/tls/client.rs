//! The client's side of TLS.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::pem::{IdentityFiles, PemFile};
use super::{Identity, TlsError, ciphers};
use crate::Stream;
use crate::read_ahead::ReadAhead;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectorOptions {
    /// Who may sign the server's certificate. `None` trusts the system's roots.
    pub authorities: Option<PathBuf>,
    pub identity: Option<Identity>,
}

/// It always verifies the server's certificate and name.
#[derive(Clone)]
pub struct Connector(TlsConnector);

impl Connector {
    pub fn load(options: &ConnectorOptions) -> Result<Self, TlsError> {
        let roots = match &options.authorities {
            Some(path) => PemFile::read_authorities(path)?.roots()?,
            None => system_roots()?,
        };
        let provider = ciphers::provider(None);
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|_| TlsError::NoCiphers)?
            .with_root_certificates(roots);
        let config = match &options.identity {
            Some(identity) => {
                let certified = IdentityFiles::read(identity)?.certified_key(&provider)?;
                config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
            }
            None => config.with_no_client_auth(),
        };
        Ok(Self(Arc::new(config).into()))
    }

    /// `host` is the name or the IP address that the server's certificate must have.
    pub async fn connect(&self, host: &str, socket: TcpStream) -> io::Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Stream::encrypted(self.0.connect(name, ReadAhead::new(socket)).await?))
    }
}

fn system_roots() -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() { Err(TlsError::NoSystemRoots) } else { Ok(roots) }
}
